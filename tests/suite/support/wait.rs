//! Polling with a deadline.

use std::thread;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

/// The deadline of every wait. It only turns a hang into a failure.
pub(super) const WAIT_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Returns `CLOCK_MONOTONIC`, the clock of the frame log's `ordered_ns` and `presented_ns`.
pub fn now() -> Duration {
    clock_gettime(ClockId::Monotonic).try_into().unwrap()
}

/// Returns [`now`] in the unit of the frame log's timestamps.
pub fn now_ns() -> u64 {
    now().as_nanos() as u64
}

/// Calls `poll` until it returns a value. Panics with `description` after [`WAIT_TIMEOUT`].
#[track_caller]
pub fn wait_until<T>(description: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let deadline = now() + WAIT_TIMEOUT;
    loop {
        if let Some(value) = poll() {
            return value;
        }
        assert!(now() < deadline, "timed out after {WAIT_TIMEOUT:?} waiting for: {description}");
        thread::sleep(POLL_INTERVAL);
    }
}

/// Calls `condition` until it returns true. Panics with `description` after [`WAIT_TIMEOUT`].
#[track_caller]
pub fn wait_until_true(description: &str, mut condition: impl FnMut() -> bool) {
    wait_until(description, || condition().then_some(()));
}
