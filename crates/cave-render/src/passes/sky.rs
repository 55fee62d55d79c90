//! Draws the environment map or the procedural sky behind all opaque objects.

use crate::bind_groups::BindGroupLayouts;
use crate::gpu::{DepthAccess, Gpu, RenderPipelineBuilder, ViewFormat, create_depth_state};
use crate::gpu_scene::Lighting;
use crate::shaders;

pub(crate) struct SkyPass {
    pipeline: wgpu::RenderPipeline,
}

impl SkyPass {
    pub fn new(
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        lighting: &Lighting,
        view_format: ViewFormat,
    ) -> Self {
        let module = shaders::SKY.create_view_module(&gpu.device, view_format.multiview_mask);
        let builder = RenderPipelineBuilder {
            bind_group_layouts: &[&layouts.view, &layouts.lighting],
            constants: vec![("HAS_ENVIRONMENT_MAP", lighting.has_environment_map.into())],
            fragment_entry_point: Some("fs_sky"),
            color_target: Some(view_format.color_format.into()),
            depth: Some(create_depth_state(DepthAccess::Test)),
            sample_count: view_format.sample_count,
            multiview_mask: view_format.multiview_mask,
            ..RenderPipelineBuilder::fullscreen("sky", &module)
        };
        Self { pipeline: builder.build(gpu) }
    }

    pub fn draw_sky(&self, pass: &mut wgpu::RenderPass, lighting_bind_group: &wgpu::BindGroup) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(1, lighting_bind_group, &[]);
        pass.draw(0..3, 0..1);
    }
}
