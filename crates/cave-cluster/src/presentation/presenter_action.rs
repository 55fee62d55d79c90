//! What a display scheduler returns to its presenter.

use std::time::Duration;

use super::messages::ScanoutTiming;

/// The next task of a window's presenter. `Frame` is the content of a frame.
pub enum PresenterAction<Frame> {
    /// Create the swapchain, then call `DisplayScheduler::handle_configured`.
    Configure {
        /// Whether the swapchain is a member of the hardware barrier.
        hardware_barrier: bool,
    },
    /// Acquire an image and present this frame. `None` repeats the last frame, or is black.
    Present(Option<Frame>),
    /// Wait for the last present, and call `DisplayScheduler::handle_scanout` if it is shown.
    WaitForScanout {
        /// The time at which to stop waiting.
        deadline: Duration,
    },
    /// Wait until another method changes the scheduler.
    Sleep {
        /// The time at which to stop waiting.
        deadline: Duration,
    },
}

/// A released frame that has reached the display.
#[derive(Clone, Copy, Debug)]
pub struct ShownFrame {
    /// The time of the call to present.
    pub presented_at: Duration,
    /// The start of the refresh that showed the frame.
    pub scanout_time: Duration,
    /// `None` if the frame's release had no times.
    pub timing: Option<ScanoutTiming>,
}
