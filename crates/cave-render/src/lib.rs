//! Draws a frame state into textures with wgpu. It uses no window, socket, file or clock, so a
//! wall, `cave render`, `cave bench` and the simulator all produce the same pixels.
//!
//! For each view group (the eyes that look through one facet of a screen):
//!
//! 1. A bounding volume hierarchy on the CPU selects ranges of candidate objects.
//! 2. Compute passes cull the candidates, select their levels of detail, and write indirect draws
//!    that both eyes share.
//! 3. Each eye is shaded in linear light.
//! 4. The output pass warps, blends and encodes the eyes into the target.
//!
//! `renderer.rs` records these passes. Each directory imports only those above it in this table:
//!
//! | Directory | Contents |
//! |---|---|
//! | `gpu` | The device, buffers, textures, bind groups, pipeline builders and timestamp queries |
//! | `gpu_scene` | A scene's tables, geometry, textures and lights on the GPU |
//! | `culling` | Frustum and occlusion culling, LOD selection and the transparency sort |
//! | `passes` | The render passes of one eye, each with its own pipelines |
//! | `output` | Per-view render targets, and the output pass into a window or image |

mod bind_groups;
mod culling;
mod daylight;
mod debug_options;
mod debug_passes;
mod error;
mod glyph_layout;
mod gpu;
mod gpu_scene;
mod offscreen;
mod output;
mod passes;
mod renderer;
pub mod seams;
mod settings;
mod shader_types;
mod shaders;
mod streaming;
mod view_setup;

pub use culling::DrawStats;
pub use debug_options::{DebugOptions, ObjectColors, TexturedQuad};
pub use error::{LimitError, NO_DEVICE_MESSAGE, RenderError};
pub use gpu::{Gpu, GpuTimes, QueueGuard, QueueReservation, SubmissionId, begin_black_pass};
pub use offscreen::OffscreenTarget;
pub use output::{Compositor, OverlayMessage};
pub use renderer::{BACKDROP_COLOR, FrameStats, Renderer};
pub use settings::RenderSettings;
