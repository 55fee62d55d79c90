//! The monotonic clock. Clippy's `disallowed_methods` forbids reading the time anywhere else.

use std::time::Duration;

/// Returns `CLOCK_MONOTONIC`, which all processes on a machine share.
#[cfg(unix)]
pub fn now() -> Duration {
    read_clock(rustix::time::ClockId::Monotonic)
}

/// Returns the CPU time that the calling thread has used.
#[cfg(all(unix, feature = "sim"))]
pub fn thread_time() -> Duration {
    read_clock(rustix::time::ClockId::ThreadCPUTime)
}

#[cfg(unix)]
fn read_clock(clock: rustix::time::ClockId) -> Duration {
    let time = rustix::time::clock_gettime(clock);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Outside Unix, the thread time is the elapsed time, which includes time spent blocked.
#[cfg(all(not(unix), feature = "sim"))]
pub use now as thread_time;

/// Returns the time since the first call.
#[cfg(not(unix))]
#[expect(clippy::disallowed_methods, reason = "this function implements the clock")]
pub fn now() -> Duration {
    static START: std::sync::OnceLock<std::time::Instant> = std::sync::OnceLock::new();
    START.get_or_init(std::time::Instant::now).elapsed()
}
