//! Sends readiness and watchdog notifications to systemd. Outside systemd it has no effect.

use std::time::Duration;

use super::clock;

const NOTIFY_INTERVAL: Duration = Duration::from_secs(1);

/// A rate-limited sender of `READY=1` and `WATCHDOG=1`.
#[derive(Default)]
pub struct SystemdWatchdog {
    next_notification: Duration,
}

impl SystemdWatchdog {
    /// Reports that the node is ready and not hung, at most once per `NOTIFY_INTERVAL`.
    pub fn notify_alive(&mut self) {
        let now = clock::now();
        if now < self.next_notification {
            return;
        }
        self.next_notification = now + NOTIFY_INTERVAL;
        #[cfg(target_os = "linux")]
        {
            use sd_notify::NotifyState;
            _ = sd_notify::notify(&[NotifyState::Ready, NotifyState::Watchdog]);
        }
    }
}
