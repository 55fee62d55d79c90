//! Tells from a file's metadata that it has not been modified.

use std::fs::Metadata;
use std::time::{Duration, SystemTime};

use serde::Serialize;

/// A file system takes its times from a clock that advances at least this often.
const FINE_TIMESTAMP_STEP: Duration = Duration::from_millis(50);
/// The same limit for a file system that stores whole seconds. FAT stores even ones.
const COARSE_TIMESTAMP_STEP: Duration = Duration::from_millis(2050);

/// The metadata that changes with any write to a file, or with its replacement.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) struct FileStamp {
    pub(super) device: u64,
    pub(super) inode: u64,
    pub(super) byte_count: u64,
    pub(super) modified: SystemTime,
    /// The time of the last status change since the epoch. Unlike `modified`, it cannot be set.
    pub(super) changed: Duration,
}

impl FileStamp {
    /// Returns `None` if a write could leave the stamp unchanged, because the file has changed within
    /// the current step of the file system's clock, or because the platform has no change time.
    pub fn from_metadata(metadata: &Metadata) -> Option<Self> {
        #[expect(clippy::disallowed_methods, reason = "it is compared with a local file's time")]
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).ok()?;
        Self::read_fields(metadata).filter(|stamp| is_settled(stamp.changed, now))
    }

    #[cfg(unix)]
    fn read_fields(metadata: &Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;

        let changed_seconds = metadata.ctime().try_into().ok()?;
        Some(Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            byte_count: metadata.len(),
            modified: metadata.modified().ok()?,
            changed: Duration::new(changed_seconds, metadata.ctime_nsec().try_into().ok()?),
        })
    }

    #[cfg(not(unix))]
    fn read_fields(_metadata: &Metadata) -> Option<Self> {
        None
    }
}

/// Returns whether a write at `now` would get a later timestamp than `changed`.
fn is_settled(changed: Duration, now: Duration) -> bool {
    let step =
        if changed.subsec_nanos() == 0 { COARSE_TIMESTAMP_STEP } else { FINE_TIMESTAMP_STEP };
    now.saturating_sub(changed) > step
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamp_is_trusted_only_after_a_step_of_the_file_systems_clock() {
        for (changed_ms, now_ms, expected) in [
            (10_004, 10_010, false),
            (10_004, 10_100, true),
            (10_000, 11_900, false),
            (10_000, 12_100, true),
            (10_004, 5_000, false),
        ] {
            let [changed, now] = [changed_ms, now_ms].map(Duration::from_millis);
            assert_eq!(is_settled(changed, now), expected, "{changed:?}, {now:?}");
        }
    }
}
