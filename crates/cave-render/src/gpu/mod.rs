//! A thin layer over wgpu that knows nothing of scenes or passes.

mod bind_group;
mod buffers;
mod device;
mod pipeline_builder;
mod queue;
mod queue_state;
mod render_pass;
mod textures;
mod timer;
mod upload;
mod upload_gate;

#[cfg(test)]
pub(crate) use bind_group::assert_bindings_match;
pub(crate) use bind_group::{
    AsBindingResource, BindGroupDefinition, Binding, BindingKind, declare_bind_group,
};
pub use device::Gpu;
pub(crate) use pipeline_builder::{ComputePipelineBuilder, RenderPipelineBuilder};
pub use queue::{QueueGuard, SubmissionId};
pub use render_pass::begin_black_pass;
pub(crate) use render_pass::{
    COLOR_FORMAT, DEPTH_FORMAT, DepthAccess, FAR_DEPTH, HIGH_PRECISION_COLOR_FORMAT,
    STEREO_MULTIVIEW_MASK, ViewFormat, begin_depth_pass, create_depth_state, is_ten_bit_format,
};
pub(crate) use textures::{TextureOptions, TextureRegion, create_encoded_view};
pub use timer::GpuTimes;
pub(crate) use timer::{GpuTimer, TimestampPoint};
pub(crate) use upload::{BufferBuilder, UPLOAD_CHUNK_SIZE};
pub use upload_gate::QueueReservation;
