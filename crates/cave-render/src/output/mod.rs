//! The render targets of a window's or image's views, and the output pass that combines them into
//! the projectors' signals: warping, edge blending, stereo packing, test patterns and overlay text.

mod compositor;
mod output_pass;
mod output_pipelines;
mod text_overlay;
mod view_targets;

pub use compositor::Compositor;
pub use output_pass::OverlayMessage;
pub(crate) use view_targets::{EyePass, ViewGroupTargets};
