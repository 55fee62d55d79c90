//! The states of a display, as `cave status` reports them.

use serde::{Deserialize, Serialize};

/// Whether and how a display takes part in the scan-out schedule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DisplayState {
    /// The window has no swapchain: its monitor is missing, or it has no pixels.
    #[default]
    Closed,
    /// The presenter measures the refresh period.
    Calibrating,
    /// Each frame is scheduled for one of the display's refreshes.
    Synchronized,
    /// Presents follow no regular refresh, so each frame is presented at once. The image can tear.
    NoVsync,
    /// The display is much slower than the room, and shows the newest frame at each refresh.
    Slow,
    /// The display has stopped refreshing, as a blanked one does. The room does not wait for it.
    Stalled,
}

impl DisplayState {
    /// Returns whether the display shows every frame together with the rest of the room.
    pub fn is_in_lock(self) -> bool {
        matches!(self, Self::Synchronized | Self::NoVsync)
    }
}
