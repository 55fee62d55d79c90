//! The errors of surfaces and swapchains.

use std::time::Duration;

use ash::vk;
use cave_render::RenderError;

/// A failure to create, configure or present to a swapchain. After `OutOfDate`,
/// `StereoUnsupported` and `BarrierUnsupported` it can be configured again. After any other error
/// it should be dropped.
#[derive(Debug, thiserror::Error)]
pub enum PresentError {
    /// The swapchain is not configured, or no longer matches its window, or the window has no
    /// pixels.
    #[error("the swapchain is out of date")]
    OutOfDate,

    /// The surface has fewer layers than were requested.
    #[error(
        "{adapter_name} offers no quad-buffer stereo on this display; it needs an NVIDIA \
        RTX/Quadro professional card, X11 without a compositor, and the X option \"Stereo\" \
        (3 for DIN, 12 for HDMI 3D, 14 for in-band DisplayPort)"
    )]
    StereoUnsupported {
        /// The adapter that drives the surface.
        adapter_name: String,
    },

    /// The hardware barrier was requested, but the device or the surface lacks it.
    #[error("{adapter_name} offers no hardware barrier (VK_NV_present_barrier) on this display")]
    BarrierUnsupported {
        /// The adapter that drives the surface.
        adapter_name: String,
    },

    /// The adapter cannot present to the surface at all.
    #[error("{adapter_name} cannot present to this display: {reason}")]
    SurfaceUnsupported {
        /// The adapter that was tried.
        adapter_name: String,
        /// What the surface lacks.
        reason: &'static str,
    },

    /// No surface could be created for a window.
    #[error("cannot create a surface")]
    SurfaceCreation(#[from] wgpu::CreateSurfaceError),

    /// The window or its display server is gone.
    #[error("the surface is lost")]
    SurfaceLost,

    /// The caller broke a documented rule of this crate.
    #[error("invalid use of a swapchain: {0}")]
    InvalidUse(&'static str),

    /// The GPU did not complete the copy into a swapchain image.
    #[error("the copy to the swapchain did not complete within {timeout:?}")]
    CopyTimeout {
        /// The duration of the wait.
        timeout: Duration,
    },

    /// A Vulkan command failed.
    #[error("{command} failed: {result:?}")]
    Vulkan {
        /// The command's name.
        command: &'static str,
        /// Its error code.
        result: vk::Result,
    },

    /// wgpu rejected an operation on its surface.
    #[error("{message}")]
    Validation {
        /// wgpu's description of the error.
        message: String,
    },

    /// The device has failed, or its queue is locked.
    #[error(transparent)]
    Device(#[from] RenderError),
}
