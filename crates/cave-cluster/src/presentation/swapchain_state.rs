//! Whether a window has a swapchain, and for how long it has been without one.

use std::time::Duration;

/// A window that takes longer to replace its swapchain is stalled.
pub(super) const CONFIGURATION_TIMEOUT: Duration = Duration::from_millis(250);
/// How long the room waits for a window that leaves the hardware barrier.
const BARRIER_EXIT_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum SwapchainState {
    #[default]
    Closed,
    Configured {
        hardware_barrier: bool,
    },
    Outdated {
        since: Duration,
    },
    /// It is outdated, and the driver may still count it as a member of the hardware barrier.
    LeavingBarrier {
        since: Duration,
    },
    /// The driver has blocked the presenter, and a new presenter opens a new window.
    Abandoned {
        since: Duration,
    },
}

impl SwapchainState {
    pub fn is_in_barrier(self) -> bool {
        self == Self::Configured { hardware_barrier: true }
    }

    pub fn invalidate(&mut self, now: Duration) {
        match *self {
            Self::Configured { hardware_barrier: true } => {
                *self = Self::LeavingBarrier { since: now }
            }
            Self::Configured { hardware_barrier: false } => *self = Self::Outdated { since: now },
            _ => {}
        }
    }

    pub fn is_stalled(self, now: Duration) -> bool {
        match self {
            Self::Outdated { since }
            | Self::LeavingBarrier { since }
            | Self::Abandoned { since } => now >= since + CONFIGURATION_TIMEOUT,
            Self::Closed | Self::Configured { .. } => false,
        }
    }

    /// Returns whether the next frame should wait, so that this window shows it with the others.
    pub fn delays_release(self, now: Duration) -> bool {
        match self {
            Self::LeavingBarrier { since } | Self::Abandoned { since } => {
                now < since + BARRIER_EXIT_TIMEOUT
            }
            _ => false,
        }
    }

    pub fn has_barrier_exit_timed_out(self, now: Duration) -> bool {
        matches!(self, Self::LeavingBarrier { .. }) && !self.delays_release(now)
    }
}
