//! The interface that both swapchains implement.

use std::sync::Arc;
use std::time::Duration;

use cave_render::Gpu;
use glam::UVec2;

use crate::error::PresentError;
use crate::frame_image::{FrameImage, ImageLayout};

/// What the driver offers for one window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// Whether the driver reports scan-out. Otherwise it is inferred from the release of images.
    pub has_present_timing: bool,
    /// Whether [`SwapchainSettings::hardware_barrier`] may be set.
    pub supports_hardware_barrier: bool,
    /// At least 2 if the surface offers quad-buffer stereo.
    pub max_layer_count: u32,
    /// Whether the window presents on the queue that draws.
    pub shares_queue: bool,
}

/// The arguments of [`Swapchain::configure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SwapchainSettings {
    /// The window's size in pixels. The surface's own size takes precedence, where it has one.
    pub size: UVec2,
    /// 1, or 2 for quad-buffer stereo.
    pub layer_count: u32,
    /// Whether presents wait for every other member of the hardware barrier.
    pub hardware_barrier: bool,
}

impl SwapchainSettings {
    /// Fails if these settings need more than `capabilities`.
    pub(crate) fn check_support(
        &self,
        capabilities: Capabilities,
        gpu: &Gpu,
    ) -> Result<(), PresentError> {
        if self.layer_count == 0 {
            return Err(PresentError::InvalidUse("`layer_count` is 0"));
        }
        if self.layer_count > capabilities.max_layer_count {
            return Err(PresentError::StereoUnsupported { adapter_name: gpu.name() });
        }
        if self.hardware_barrier && !capabilities.supports_hardware_barrier {
            return Err(PresentError::BarrierUnsupported { adapter_name: gpu.name() });
        }
        Ok(())
    }
}

/// The state of the last present.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scanout {
    /// It has reached the display, and the time of the return is a measurement of when.
    Observed,
    /// Its scan-out cannot be observed, or has already been reported. The caller must allow time for
    /// it before the next present, or a copying driver's releases are attributed to later presents.
    Unknown,
    /// It did not reach the display within the timeout. The caller waits again.
    Pending,
}

/// FIFO presentation to one window.
pub trait Swapchain: Send {
    /// Returns what the driver offers for this window.
    fn capabilities(&self) -> Capabilities;

    /// Creates or replaces the images, and returns the layout to draw into. A pending present is
    /// abandoned, and the old images have left the hardware barrier on return.
    fn configure(&mut self, settings: SwapchainSettings) -> Result<ImageLayout, PresentError>;

    /// Waits for at most `timeout`, and returns whether an image is available for
    /// [`Self::present`]. It stays available until then.
    fn acquire(&mut self, timeout: Duration) -> Result<bool, PresentError>;

    /// Presents a copy of `image`, or black for `None`. An image of another layout is scaled, or
    /// replaced by black if the driver cannot. Some drivers block in this call until the flip.
    ///
    /// A clone of `image` is held until the copy has completed. [`Self::wait_for_scanout`] drops it
    /// at that moment.
    fn present(&mut self, image: Option<&Arc<FrameImage>>) -> Result<(), PresentError>;

    /// Waits for at most `timeout` until the last present has reached the display.
    fn wait_for_scanout(&mut self, timeout: Duration) -> Result<Scanout, PresentError>;
}
