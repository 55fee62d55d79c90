//! A map that any machine can write without coordination, and whose copies converge when merged.
//!
//! Each key is a multi-value register. A write replaces the versions that its author has seen.
//! Concurrent writes are all kept, and the one with the latest time is the key's value.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Identifies one write. Stamps are ordered by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Stamp {
    /// Microseconds since the Unix epoch, raised to exceed the time of every write that it replaces.
    time: u64,
    author_id: u64,
}

/// The source of writes. Each process has its own, so that a cloned or wiped disk repeats no stamp.
#[derive(Debug)]
pub struct Author {
    id: u64,
    name: String,
    time: u64,
}

impl Author {
    /// Creates an author with a random `id`. `name` identifies its machine in messages.
    pub fn new(id: u64, name: impl Into<String>) -> Self {
        Self { id, name: name.into(), time: 0 }
    }

    /// Sets the time of the following writes, in microseconds since the Unix epoch. It decides only
    /// between concurrent writes, so a wrong clock cannot undo a write.
    pub fn advance_clock(&mut self, time: u64) {
        self.time = self.time.max(time);
    }

    fn create_stamp(&mut self, replaced_time: u64) -> Stamp {
        self.time = self.time.max(replaced_time).saturating_add(1);
        Stamp { time: self.time, author_id: self.id }
    }
}

/// One write that no other has replaced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version<Value> {
    stamp: Stamp,
    /// The name of the write's [`Author`].
    pub author: String,
    /// The written value.
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Register<Value> {
    /// Ordered by stamp.
    versions: Vec<Version<Value>>,
    /// For each author, the time of its last write that this register has received.
    seen_times: BTreeMap<u64, u64>,
}

impl<Value: Clone> Register<Value> {
    fn new() -> Self {
        Self { versions: Vec::new(), seen_times: BTreeMap::new() }
    }

    fn has_seen(&self, stamp: Stamp) -> bool {
        self.seen_times.get(&stamp.author_id).is_some_and(|&time| time >= stamp.time)
    }

    fn has_replaced(&self, stamp: Stamp) -> bool {
        self.has_seen(stamp) && self.versions.iter().all(|version| version.stamp != stamp)
    }

    fn merge(&mut self, other: &Self) -> bool {
        let mut new_versions = other.versions.clone();
        new_versions.retain(|version| !self.has_seen(version.stamp));
        let previous_count = self.versions.len();
        self.versions.retain(|version| !other.has_replaced(version.stamp));
        let mut has_changed = self.versions.len() < previous_count;
        self.versions.extend(new_versions);
        self.versions.sort_by_key(|version| version.stamp);
        for (&author_id, &time) in &other.seen_times {
            if !self.has_seen(Stamp { time, author_id }) {
                self.seen_times.insert(author_id, time);
                has_changed = true;
            }
        }
        has_changed
    }
}

/// A replicated map with text keys. Keys are never removed; a value can record a deletion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplicatedMap<Value>(BTreeMap<String, Register<Value>>);

impl<Value> Default for ReplicatedMap<Value> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<Value: Clone + PartialEq> ReplicatedMap<Value> {
    /// Returns the concurrent versions of `key`. The last one is its value.
    pub fn get_versions(&self, key: &str) -> &[Version<Value>] {
        self.0.get(key).map_or(&[], |register| &register.versions)
    }

    /// Returns the value of `key`.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.get_versions(key).last().map(|version| &version.value)
    }

    /// Iterates over the keys and their values, in the order of the keys.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.keys().filter_map(|key| Some((key.as_str(), self.get(key)?)))
    }

    /// Returns whether both maps have the same keys and values, regardless of their history.
    pub fn has_same_values(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }

    /// Replaces all versions of `key` with `value`. Does nothing if they all equal it.
    pub fn write(&mut self, key: &str, value: Value, author: &mut Author) {
        let register = self.0.entry(key.into()).or_insert_with(Register::new);
        let has_value = register.versions.iter().all(|version| version.value == value);
        if has_value && !register.versions.is_empty() {
            return;
        }
        let replaced_time = register.seen_times.values().copied().max().unwrap_or_default();
        let stamp = author.create_stamp(replaced_time);
        register.seen_times.insert(stamp.author_id, stamp.time);
        register.versions = vec![Version { stamp, author: author.name.clone(), value }];
    }

    /// Adds the writes of `other`, and returns whether any was new.
    pub fn merge(&mut self, other: &Self) -> bool {
        let mut has_changed = false;
        for (key, register) in &other.0 {
            has_changed |= self.0.entry(key.clone()).or_insert_with(Register::new).merge(register);
        }
        has_changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write_at(map: &mut ReplicatedMap<u32>, author_id: u64, time: u64, value: u32) {
        let mut author = Author::new(author_id, "machine");
        author.advance_clock(time);
        map.write("key", value, &mut author);
    }

    fn list_values(map: &ReplicatedMap<u32>) -> Vec<u32> {
        map.get_versions("key").iter().map(|version| version.value).collect()
    }

    #[test]
    fn write_replaces_what_its_author_has_seen_despite_a_slow_clock() {
        let mut first = ReplicatedMap::default();
        write_at(&mut first, 1, 5000, 10);
        let mut second = first.clone();
        write_at(&mut second, 2, 7, 20);
        assert!(!second.merge(&first));
        assert!(first.merge(&second));
        assert_eq!(list_values(&first), [20]);
    }

    #[test]
    fn concurrent_writes_are_kept_and_the_later_one_is_the_value() {
        let mut first = ReplicatedMap::default();
        let mut second = ReplicatedMap::default();
        write_at(&mut first, 1, 200, 10);
        write_at(&mut second, 2, 100, 20);
        first.merge(&second);
        second.merge(&first);
        assert_eq!(first, second);
        assert_eq!(list_values(&first), [20, 10]);
        assert_eq!(first.get("key"), Some(&10));

        write_at(&mut second, 2, 100, 10);
        first.merge(&second);
        assert_eq!(list_values(&first), [10]);
    }
}
