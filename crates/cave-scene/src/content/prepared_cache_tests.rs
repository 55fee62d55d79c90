use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use cave_test_support::directory::TestDirectory;
use serde::{Deserialize, Serialize};

use super::cache_directory::{list_files, seal_file};
use super::{CacheIndex, Manifest, PreparedCache};
use crate::bulk_data::SharedArray;

const INPUT_HASH: blake3::Hash = blake3::Hash::from_bytes([1; 32]);
const BUILD_HASH: blake3::Hash = blake3::Hash::from_bytes([2; 32]);
/// The size of `Value::unchecked_items`, which is at the end of the file.
const UNCHECKED_BYTES: usize = 8;

#[derive(Serialize, Deserialize)]
struct Value {
    name: String,
    #[serde(with = "crate::bulk_data::checksummed")]
    checked_items: SharedArray<u64>,
    unchecked_items: SharedArray<u32>,
}

fn open_cache(directory: &TestDirectory, build_hash: blake3::Hash) -> PreparedCache {
    let cache = PreparedCache::new(CacheIndex::new(directory.root().into()), u64::MAX);
    cache.set_build_hash(build_hash);
    cache
}

/// Stores a value, and returns the path of its entry.
fn store_value(directory: &TestDirectory) -> PathBuf {
    let build = || Value {
        name: "value".into(),
        checked_items: vec![1, 2].into(),
        unchecked_items: vec![3, 4].into(),
    };
    let cache = open_cache(directory, BUILD_HASH);
    cache.load_or_build(&Manifest::default(), INPUT_HASH, Duration::ZERO, build);
    list_files(&directory.path("prepared")).remove(0).path
}

/// Returns the fields of the stored value.
fn load_value(directory: &TestDirectory) -> Option<(String, Vec<u64>, Vec<u32>)> {
    let value: Value = open_cache(directory, BUILD_HASH).load(INPUT_HASH)?;
    Some((value.name, value.checked_items.to_vec(), value.unchecked_items.to_vec()))
}

#[test]
fn entry_is_used_only_by_the_build_that_stored_it() {
    let directory = TestDirectory::empty();
    store_value(&directory);
    assert_eq!(load_value(&directory), Some(("value".into(), vec![1, 2], vec![3, 4])));
    let other_cache = open_cache(&directory, blake3::hash(b"another executable"));
    assert!(other_cache.load::<Value>(INPUT_HASH).is_none());
}

#[test]
fn entry_that_was_written_to_is_not_used() {
    let directory = TestDirectory::empty();
    let path = store_value(&directory);
    let mut bytes = fs::read(&path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&path, bytes).unwrap();
    assert_eq!(load_value(&directory), None);
}

#[test]
fn truncation_or_damage_that_leaves_the_seal_intact_gives_no_wrong_value() {
    let directory = TestDirectory::empty();
    let path = store_value(&directory);
    let expected_value = load_value(&directory);
    let bytes = fs::read(&path).unwrap();
    let load_damaged = |damaged_bytes: &[u8]| {
        fs::write(&path, damaged_bytes).unwrap();
        seal_file(&path).unwrap();
        load_value(&directory)
    };
    for length in 0..bytes.len() {
        assert_eq!(load_damaged(&bytes[..length]), None, "length {length}");
    }
    for offset in 0..bytes.len() - UNCHECKED_BYTES {
        let mut damaged_bytes = bytes.clone();
        damaged_bytes[offset] ^= 0xff;
        // Damage to the padding has no effect.
        let value = load_damaged(&damaged_bytes);
        assert!(value.is_none() || value == expected_value, "offset {offset}: {value:?}");
    }
}
