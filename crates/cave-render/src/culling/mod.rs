//! Decides what is drawn, and in which order: frustum culling, occlusion culling and LOD selection
//! on the GPU, and the transparency sort on the CPU.

mod cull_bindings;
mod cull_buffers;
mod cull_job;
mod cull_pipelines;
mod depth_pyramid;
mod gpu_culling;
mod occlusion_culling;
mod transparency_sort;

pub use cull_job::DrawStats;
pub(crate) use cull_job::{ContainmentColors, CullJob, CullParams, OcclusionViews};
pub(crate) use depth_pyramid::EyeDepthBuffers;
pub(crate) use gpu_culling::GpuCuller;
pub(crate) use occlusion_culling::{EarlyPass, OcclusionCuller, OcclusionRequest};
pub(crate) use transparency_sort::SortedDrawList;
