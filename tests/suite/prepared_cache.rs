//! The disk cache of prepared scenes, as `cave render` uses it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::samples::SampleTerrain;
use glam::DVec3;

use crate::render_fixture::assert_images_match;
use crate::support::TestSite;

/// A terrain with this many vertices along each side is large enough to be split and cached.
const TERRAIN_SIZE: u32 = 140;

fn create_site() -> TestSite {
    let walls = format_four_wall_config("resolution = [48, 48]");
    let site = TestSite::new(&format!("{walls}[scene]\nfile = 'a.glb'\nshadows = false\n"));
    SampleTerrain::new(TERRAIN_SIZE, DVec3::ZERO).save(&site.path("a.glb"));
    site
}

/// Returns the paths of the cache's entries, and asserts that they are those of one scene: its
/// clusters, and the rest.
#[track_caller]
fn list_entries(site: &TestSite) -> [PathBuf; 2] {
    let entries = fs::read_dir(site.path("cache/cave/prepared")).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.try_into().unwrap()
}

#[test]
fn second_render_reuses_the_entries() {
    let site = create_site();
    let expected_image = site.render("front");
    let list_inodes = || list_entries(&site).map(|path| path.metadata().unwrap().ino());
    let original_inodes = list_inodes();

    assert_images_match(&site.render("front"), &expected_image, 0);
    assert_eq!(list_inodes(), original_inodes, "an entry was rewritten");
}

#[test]
fn corrupt_entry_is_rebuilt() {
    let site = create_site();
    let expected_image = site.render("front");
    for entry_path in list_entries(&site) {
        let original_bytes = fs::read(&entry_path).unwrap();
        let mut flipped_bytes = original_bytes.clone();
        flipped_bytes[original_bytes.len() / 2] ^= 1;
        let truncated_bytes = &original_bytes[..original_bytes.len() / 3];

        for corrupt_bytes in [&flipped_bytes, truncated_bytes] {
            fs::write(&entry_path, corrupt_bytes).unwrap();
            assert_images_match(&site.render("front"), &expected_image, 0);
            let rebuilt_bytes = fs::read(&entry_path).unwrap();
            assert!(
                rebuilt_bytes == original_bytes,
                "after a corrupt entry of {} bytes, the entry has {} bytes that differ from the original",
                corrupt_bytes.len(),
                rebuilt_bytes.len()
            );
        }
    }
}

#[test]
fn entries_of_changed_model_evict_the_old_entries_when_cache_is_full() {
    let site = create_site();
    site.render("front");
    let old_paths = list_entries(&site);
    let scene_bytes: u64 = old_paths.iter().map(|path| path.metadata().unwrap().len()).sum();
    site.append_to_config(&format!("[cluster]\ncache_gb = {}", 1.1 * scene_bytes as f64 / 1e9));

    SampleTerrain::new(TERRAIN_SIZE + 1, DVec3::ZERO).save(&site.path("a.glb"));
    site.render("front");
    let new_paths = list_entries(&site);
    assert!(new_paths.iter().all(|path| !old_paths.contains(path)), "{old_paths:?}, {new_paths:?}");
}

#[test]
fn unwritable_cache_warns_and_renders_the_same_image() {
    let expected_image = create_site().render("front");
    let site = create_site();
    site.write("cache/cave", "a file where the directory belongs");

    let output = site.run_for_output("cave render front --out uncached.png");
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_contains_all(&stderr, &["prepared again", "cache/cave/prepared"]);
    let image = image::open(site.path("uncached.png")).unwrap().into_rgb8();
    assert_images_match(&image, &expected_image, 0);
}
