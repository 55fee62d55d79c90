//! A debounced, polling file watcher, used by the node's config reload and by the simulator.
//!
//! It polls the modification time, length and inode of each path, because editors save by renaming and
//! network file systems send no change notifications. Unlike the `notify` crate's `PollWatcher`, it
//! needs no thread, and it watches paths that do not exist yet.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::clock;

/// The metadata that identifies one version of a file.
#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    modified: SystemTime,
    length: u64,
    /// It changes when the file is replaced, or a symbolic link gets another target.
    inode: u64,
}

/// Returns `None` if `path` does not exist or is inaccessible.
fn read_version(path: &Path) -> Option<FileVersion> {
    let metadata = fs::metadata(path).ok()?;
    let inode = cfg_select! {
        unix => std::os::unix::fs::MetadataExt::ino(&metadata),
        _ => 0,
    };
    Some(FileVersion { modified: metadata.modified().ok()?, length: metadata.len(), inode })
}

struct WatchedFile {
    path: PathBuf,
    /// The version when the path was added, or when the last change was reported.
    baseline: Option<FileVersion>,
    last_polled: Option<FileVersion>,
}

/// Detects the modification, creation and deletion of a set of files.
#[derive(Default)]
pub struct FileWatcher {
    files: Vec<WatchedFile>,
    next_poll: Duration,
}

impl FileWatcher {
    /// The interval between polls, and therefore the debounce time.
    pub const POLL_INTERVAL: Duration = Duration::from_millis(150);

    /// Watches `paths` for changes from their current state.
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut watcher = Self::default();
        watcher.add_paths(paths);
        watcher
    }

    /// Also watches `paths` for changes from their current state.
    pub fn add_paths(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            let version = read_version(&path);
            self.files.push(WatchedFile { path, baseline: version, last_polled: version });
        }
    }

    /// Returns `true` once for each change, as soon as all files are the same in two consecutive
    /// polls. It does not block, and reads the file system at most once per `POLL_INTERVAL`.
    pub fn poll_change(&mut self) -> bool {
        self.poll_change_at(clock::now())
    }

    /// Returns the paths with an unreported change, without debouncing.
    #[cfg(any(feature = "sim", test))]
    pub fn find_changed_paths(&self) -> Vec<PathBuf> {
        let changed = self.files.iter().filter(|file| read_version(&file.path) != file.baseline);
        changed.map(|file| file.path.clone()).collect()
    }

    fn poll_change_at(&mut self, now: Duration) -> bool {
        if now < self.next_poll {
            return false;
        }
        self.next_poll = now + Self::POLL_INTERVAL;

        let mut is_stable = true;
        for file in &mut self.files {
            let version = read_version(&file.path);
            is_stable &= version == file.last_polled;
            file.last_polled = version;
        }
        if !is_stable {
            return false;
        }

        let mut has_changed = false;
        for file in &mut self.files {
            has_changed |= file.baseline != file.last_polled;
            file.baseline = file.last_polled;
        }
        has_changed
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    /// Watches the files `existing` and `missing` on a virtual clock.
    struct Fixture {
        directory: TempDir,
        watcher: FileWatcher,
        now: Duration,
    }

    impl Fixture {
        fn new() -> Self {
            let directory = tempfile::tempdir().unwrap();
            fs::write(directory.path().join("existing"), "1").unwrap();
            let paths = ["existing", "missing"].map(|name| directory.path().join(name));
            Self { directory, watcher: FileWatcher::new(paths), now: Duration::ZERO }
        }

        fn write_file(&self, name: &str, text: &str) {
            fs::write(self.directory.path().join(name), text).unwrap();
        }

        /// Returns the results of `COUNT` consecutive polls.
        fn poll<const COUNT: usize>(&mut self) -> [bool; COUNT] {
            std::array::from_fn(|_| {
                self.now += FileWatcher::POLL_INTERVAL;
                self.watcher.poll_change_at(self.now)
            })
        }
    }

    #[test]
    fn unchanged_files_report_no_change() {
        assert_eq!(Fixture::new().poll(), [false; 3]);
    }

    #[test]
    fn modification_is_reported_once() {
        let mut fixture = Fixture::new();
        fixture.write_file("existing", "22");
        assert_eq!(fixture.poll(), [false, true, false, false]);
    }

    #[cfg(unix)]
    #[test]
    fn replacement_with_equal_time_and_length_is_reported() {
        let mut fixture = Fixture::new();
        let path = fixture.directory.path().join("existing");
        let other_path = fixture.directory.path().join("other");
        fixture.write_file("other", "2");
        let modified = fs::metadata(&path).unwrap().modified().unwrap();
        fs::File::open(&other_path).unwrap().set_modified(modified).unwrap();
        fs::remove_file(&path).unwrap();
        std::os::unix::fs::symlink(other_path, path).unwrap();
        assert_eq!(fixture.poll(), [false, true]);
    }

    #[test]
    fn creation_is_reported() {
        let mut fixture = Fixture::new();
        fixture.write_file("missing", "1");
        assert_eq!(fixture.poll(), [false, true]);
    }

    #[test]
    fn deletion_is_reported() {
        let mut fixture = Fixture::new();
        fs::remove_file(fixture.directory.path().join("existing")).unwrap();
        assert_eq!(fixture.poll(), [false, true]);
    }

    #[test]
    fn change_is_not_reported_while_another_file_is_being_written() {
        let mut fixture = Fixture::new();
        fixture.write_file("existing", "22");
        for text in ["1", "22", "333"] {
            fixture.write_file("missing", text);
            assert_eq!(fixture.poll(), [false], "after writing {text:?}");
        }
        assert_eq!(fixture.poll(), [true]);
    }

    #[test]
    fn polls_within_one_interval_do_not_end_the_debounce_time() {
        let mut fixture = Fixture::new();
        fixture.write_file("existing", "22");
        let results = [0, 1, 2].map(|milliseconds| {
            fixture.watcher.poll_change_at(Duration::from_millis(milliseconds))
        });
        assert_eq!(results, [false; 3]);
    }

    #[test]
    fn changed_paths_are_found_without_polling() {
        let fixture = Fixture::new();
        fixture.write_file("missing", "1");
        assert_eq!(
            fixture.watcher.find_changed_paths(),
            [fixture.directory.path().join("missing")]
        );
    }
}
