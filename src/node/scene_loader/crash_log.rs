//! Remembers across restarts which scenes ended the process while it was loading them.
//!
//! The memory budget cannot foresee every failure, such as a crash in a driver. Without this record,
//! a node that its supervisor restarts would fetch the room's scene and crash again indefinitely.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use cave_room::config::NodeSettings;

/// One crash may have had another cause, such as a power failure.
const MAX_TOLERATED_CRASHES: u32 = 1;
/// How long after its start a node refuses a scene, for each further crash.
const REFUSAL_TIME_PER_CRASH: Duration = Duration::from_mins(5);

/// One node's directory of marker files. Each is named by a scene's key, and holds a crash count.
pub(super) struct CrashLog {
    directory: PathBuf,
    started_at: Duration,
    /// The markers that earlier processes left.
    crash_counts: BTreeMap<String, u32>,
}

impl CrashLog {
    pub fn open(cache_root: &Path, node: &NodeSettings, now: Duration) -> Self {
        let node_hash = blake3::hash(format!("{} {}", node.name, node.address).as_bytes());
        let directory = cache_root.join("loading").join(node_hash.to_hex().as_str());
        let mut crash_counts = BTreeMap::new();
        for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
            let count = fs::read_to_string(entry.path()).ok().and_then(|text| text.parse().ok());
            crash_counts.insert(entry.file_name().to_string_lossy().into(), count.unwrap_or(1));
        }
        Self { directory, started_at: now, crash_counts }
    }

    /// Runs `task`, and leaves a marker for `scene_key` if the process ends meanwhile. Fails without
    /// running it if that has happened repeatedly.
    pub fn run_with_marker<R>(
        &self,
        scene_key: &str,
        now: Duration,
        task: impl FnOnce() -> R,
    ) -> Result<R> {
        let crash_count = self.crash_counts.get(scene_key).copied().unwrap_or(0);
        let refusal_time =
            REFUSAL_TIME_PER_CRASH * crash_count.saturating_sub(MAX_TOLERATED_CRASHES);
        ensure!(
            now >= self.started_at + refusal_time,
            "this node's process ended {crash_count} times while it loaded the scene, probably for \
             lack of memory; the node refuses the scene for {} minutes, or until it is restarted",
            refusal_time.as_secs() / 60
        );
        let marker_path = self.directory.join(scene_key);
        // A disk that is full or read-only must not prevent the load.
        _ = fs::create_dir_all(&self.directory);
        _ = fs::write(&marker_path, crash_count.saturating_add(1).to_string());
        let result = task();
        _ = fs::remove_file(marker_path);
        Ok(result)
    }
}

impl Drop for CrashLog {
    /// After an orderly exit, the next process tries every scene again.
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.directory);
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{catch_unwind, resume_unwind};

    use cave_room::config::Config;
    use cave_test_support::assertions::assert_contains_all;
    use cave_test_support::configs::BOX_ROOM;
    use cave_test_support::directory::TestDirectory;

    use super::*;

    fn start_process(directory: &TestDirectory) -> CrashLog {
        let config_text = format!("{BOX_ROOM}[walls.front]");
        let config = Config::parse(&config_text, Path::new("cave.toml")).unwrap();
        CrashLog::open(directory.root(), &config.cluster.nodes[0], Duration::ZERO)
    }

    /// Simulates a process that ends in the middle of a load, without running any destructor.
    fn crash_while_loading(directory: &TestDirectory, scene_key: &str) {
        let log = start_process(directory);
        let crash = || resume_unwind(Box::new(()));
        let result = catch_unwind(|| log.run_with_marker::<()>(scene_key, Duration::ZERO, crash));
        assert!(result.is_err(), "the load was refused");
        std::mem::forget(log);
    }

    #[test]
    fn scene_is_refused_for_a_time_after_its_second_crash() {
        let directory = TestDirectory::empty();
        crash_while_loading(&directory, "large");
        crash_while_loading(&directory, "other");
        crash_while_loading(&directory, "large");
        let log = start_process(&directory);
        let error = log.run_with_marker("large", Duration::ZERO, || ()).unwrap_err();
        assert_contains_all(&error.to_string(), &["ended 2 times", "5 minutes"]);
        log.run_with_marker("other", Duration::ZERO, || ()).unwrap();
        log.run_with_marker("large", REFUSAL_TIME_PER_CRASH, || ()).unwrap();
    }

    #[test]
    fn orderly_exit_forgets_the_crashes() {
        let directory = TestDirectory::empty();
        crash_while_loading(&directory, "large");
        crash_while_loading(&directory, "large");
        drop(start_process(&directory));
        start_process(&directory).run_with_marker("large", Duration::ZERO, || ()).unwrap();
    }
}
