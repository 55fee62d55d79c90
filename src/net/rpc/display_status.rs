//! The part of a node's status that describes its displays. Changing these types requires a new
//! `PROTOCOL_VERSION`.

pub use cave_cluster::presentation::{DisplayState, ScanoutTiming};
use serde::{Deserialize, Serialize};

/// A window's membership of the hardware swap barrier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HardwareBarrierStatus {
    /// `cluster.swap_barrier` is `software`.
    #[default]
    Off,
    /// The driver does not offer `VK_NV_present_barrier` for this window.
    Unsupported,
    /// The window uses the software barrier until the leader activates the hardware barrier.
    Inactive,
    Active,
}

/// One window of a node.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DisplayStatus {
    /// The names of the walls that the window shows, separated by commas.
    pub walls: String,
    pub state: DisplayState,
    /// The measured refresh rate in Hz.
    pub refresh_rate: Option<f64>,
    /// Whether the driver reports scan-out times. Otherwise they are estimated from the times at
    /// which it releases swapchain images.
    pub has_present_timing: bool,
    pub hardware_barrier: HardwareBarrierStatus,
    /// Why the window has no swapchain, or too few layers, if the cause is an error.
    pub error: Option<String>,
}
