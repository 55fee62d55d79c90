//! An async timer with the precision of the system's clock. Tokio's own timers round up to a
//! millisecond and can be another late, which is a quarter of a refresh at 120 Hz.

use std::io;
use std::time::Duration;

#[cfg(target_os = "linux")]
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};

use super::clock;

/// A timer for deadlines on [`clock::now`].
#[cfg(target_os = "linux")]
pub struct PreciseTimer(tokio::io::unix::AsyncFd<std::os::fd::OwnedFd>);

#[cfg(target_os = "linux")]
impl PreciseTimer {
    /// Creates a timer on the current runtime.
    #[expect(deprecated, reason = "`OwnedFd` has the I/O safety that `AsyncFd::new` cannot check")]
    pub fn new() -> io::Result<Self> {
        let flags = TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC;
        let descriptor = timerfd_create(TimerfdClockId::Monotonic, flags)?;
        Ok(Self(tokio::io::unix::AsyncFd::new(descriptor)?))
    }

    /// Waits until `deadline`. The future may be dropped at any time.
    pub async fn sleep_until(&mut self, deadline: Duration) {
        // Tokio gets to run its other tasks even if the deadline has passed.
        tokio::task::coop::consume_budget().await;
        let it_value =
            Timespec { tv_sec: deadline.as_secs() as _, tv_nsec: deadline.subsec_nanos().into() };
        let setting = Itimerspec { it_interval: Timespec::default(), it_value };
        // These calls fail only for an invalid descriptor or a runtime that has shut down.
        _ = timerfd_settime(self.0.get_ref(), TimerfdTimerFlags::ABSTIME, &setting);
        // A readiness may remain from an earlier deadline.
        while clock::now() < deadline
            && let Ok(mut readiness) = self.0.readable().await
        {
            readiness.clear_ready();
        }
    }
}

/// A timer for deadlines on [`clock::now`]. Outside Linux, it is tokio's.
#[cfg(not(target_os = "linux"))]
pub struct PreciseTimer(());

#[cfg(not(target_os = "linux"))]
impl PreciseTimer {
    pub fn new() -> io::Result<Self> {
        Ok(Self(()))
    }

    pub async fn sleep_until(&mut self, deadline: Duration) {
        tokio::time::sleep(deadline.saturating_sub(clock::now())).await;
    }
}
