//! Presents finished frames to windows, and reports when they reach the display.
//!
//! wgpu's surface has one layer, no present timing and no hardware barrier, so on Vulkan this crate
//! owns the swapchain. It is the only crate that uses `unsafe`.
//!
//! wgpu never sees a swapchain image. The frame thread draws into a [`FrameImage`], and waits for
//! the GPU. One presenter thread for each window then drives a [`Swapchain`], with at most one
//! present outstanding:
//!
//! 1. [`Swapchain::acquire`], until it returns `true`.
//! 2. [`Swapchain::present`], which copies the frame image.
//! 3. [`Swapchain::wait_for_scanout`], until it no longer returns [`Scanout::Pending`].

mod channel_swap;
mod device;
mod device_options;
mod error;
mod frame_image;
mod instance;
mod portable_swapchain;
mod surface;
mod swapchain;
// wgpu has no Vulkan backend on Apple's platforms.
#[cfg(not(target_vendor = "apple"))]
mod vulkan;

pub use device::PresentDevice;
pub use device_options::DeviceOptions;
pub use error::PresentError;
pub use frame_image::{FrameImage, ImageLayout};
pub use instance::create_instance;
pub use surface::Surface;
pub use swapchain::{Capabilities, Scanout, Swapchain, SwapchainSettings};
