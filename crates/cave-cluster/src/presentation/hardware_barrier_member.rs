//! One window's membership of the hardware barrier.
//!
//! The driver pairs the members' presents in order, and knows no frame numbers. A window that
//! joined between two other members' presents would stay one frame apart from them. Windows
//! therefore join only in the frame in which the leader activates the barrier for all of them.

use super::messages::HardwareBarrierReport;

/// Why a window has left the hardware barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierExitCause {
    /// The leader deactivated the barrier.
    Deactivated,
    /// A present in the barrier was overdue. Any member may have delayed it.
    PresentTimeout,
    /// The window's own display stalled, or left the synchronized state otherwise.
    DisplayNotSynchronized,
    /// The swapchain was closed or had to be configured again.
    SwapchainReplaced,
}

#[derive(Default)]
pub(super) struct HardwareBarrierMember {
    /// Whether the leader has activated the barrier for this node.
    is_requested: bool,
    /// Whether the window joined at the last activation, and has not failed since.
    has_joined: bool,
    has_failed: bool,
    /// The event that ended the last membership.
    pub exit_cause: Option<BarrierExitCause>,
}

impl HardwareBarrierMember {
    /// Handles a frame for which the leader has activated the barrier.
    pub fn activate(&mut self, can_join: bool) {
        if !self.is_requested {
            self.has_joined = can_join;
        }
        self.is_requested = true;
    }

    /// Handles a frame without the barrier.
    pub fn deactivate(&mut self) {
        self.record_exit(BarrierExitCause::Deactivated);
        self.is_requested = false;
        self.has_failed = false;
    }

    /// Leaves the barrier until its next activation, which the leader makes at once.
    pub fn leave(&mut self) {
        self.record_exit(BarrierExitCause::SwapchainReplaced);
        self.has_joined = false;
    }

    /// Leaves the barrier, and makes the leader delay its next activation.
    pub fn record_failure(&mut self, cause: BarrierExitCause) {
        self.record_exit(cause);
        self.has_failed |= self.has_joined && self.is_requested;
        self.has_joined = false;
    }

    fn record_exit(&mut self, cause: BarrierExitCause) {
        if self.is_required(None) {
            self.exit_cause = Some(cause);
        }
    }

    /// Returns whether the swapchain must be in the barrier. `next_frame_setting` is the setting of
    /// the next released frame, if there is one; it precedes the current request.
    pub fn is_required(&self, next_frame_setting: Option<bool>) -> bool {
        self.has_joined && next_frame_setting.unwrap_or(self.is_requested)
    }

    pub fn create_report(&self, can_join: bool) -> HardwareBarrierReport {
        if self.has_failed {
            HardwareBarrierReport::Failed
        } else if self.is_required(None) {
            HardwareBarrierReport::Joined
        } else if can_join {
            HardwareBarrierReport::Joinable
        } else {
            HardwareBarrierReport::Unavailable
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exit_cause_is_the_first_event_after_joining() {
        let mut member = HardwareBarrierMember::default();
        member.activate(true);
        member.record_failure(BarrierExitCause::PresentTimeout);
        member.leave();
        member.deactivate();
        assert_eq!(member.exit_cause, Some(BarrierExitCause::PresentTimeout));

        member.activate(true);
        member.deactivate();
        member.record_failure(BarrierExitCause::DisplayNotSynchronized);
        assert_eq!(member.exit_cause, Some(BarrierExitCause::Deactivated));
    }
}
