//! The depth pyramid (hierarchical Z buffer) for occlusion culling. Each texel has the farthest
//! depth of a tile of pixels, for both eyes.

use glam::UVec2;
use wgpu::{TextureFormat, TextureUsages};

use crate::error::RenderError;
use crate::gpu::{
    Gpu, RenderPipelineBuilder, TextureOptions, begin_black_pass, declare_bind_group,
};
use crate::shader_types::DEPTH_TILE_SIZE;
use crate::shaders;

/// One channel for each eye.
const PYRAMID_FORMAT: TextureFormat = TextureFormat::Rg32Float;

declare_bind_group! {
    struct ReduceDepthBindings in FRAGMENT {
        0 => left_depth: DepthTexture,
        1 => right_depth: DepthTexture,
    }
}

declare_bind_group! {
    struct ReduceMipBindings in FRAGMENT {
        0 => previous_mip: UnfilterableTexture,
    }
}

/// The depth buffers of a view group. For a mono view, both are the same.
#[derive(Clone, Copy)]
pub(crate) struct EyeDepthBuffers<'a> {
    pub left: &'a wgpu::TextureView,
    pub right: &'a wgpu::TextureView,
}

pub(super) struct DepthPyramidPipelines {
    /// Writes mip level 0 from the depth buffers.
    reduce_depth: wgpu::RenderPipeline,
    reduce_depth_layout: wgpu::BindGroupLayout,
    /// Writes any later mip level from the previous one.
    reduce_mip: wgpu::RenderPipeline,
    reduce_mip_layout: wgpu::BindGroupLayout,
}

pub(super) struct DepthPyramid {
    /// A view of all mip levels.
    pub view: wgpu::TextureView,
    reductions: Vec<Reduction>,
}

/// The render pass that writes one mip level.
struct Reduction {
    target: wgpu::TextureView,
    pipeline: wgpu::RenderPipeline,
    source: wgpu::BindGroup,
}

impl DepthPyramidPipelines {
    /// `sample_count` is that of the depth buffers.
    pub fn new(gpu: &Gpu, sample_count: u32) -> Self {
        let module = shaders::DEPTH_PYRAMID.select_variant(sample_count).create_module(&gpu.device);
        let create_pipeline = |entry_point, layout: &wgpu::BindGroupLayout| {
            RenderPipelineBuilder {
                bind_group_layouts: &[layout],
                constants: vec![("SAMPLE_COUNT", sample_count.into())],
                fragment_entry_point: Some(entry_point),
                color_target: Some(PYRAMID_FORMAT.into()),
                ..RenderPipelineBuilder::fullscreen(entry_point, &module)
            }
            .build(gpu)
        };
        let reduce_depth_layout =
            gpu.create_multisampled_bind_group_layout::<ReduceDepthBindings>(sample_count);
        let reduce_mip_layout = gpu.create_bind_group_layout::<ReduceMipBindings>();
        Self {
            reduce_depth: create_pipeline("fs_reduce_depth", &reduce_depth_layout),
            reduce_depth_layout,
            reduce_mip: create_pipeline("fs_reduce_mip", &reduce_mip_layout),
            reduce_mip_layout,
        }
    }
}

impl DepthPyramid {
    /// `viewport_size` is the size of `depth_buffers` in pixels.
    pub fn new(
        gpu: &Gpu,
        pipelines: &DepthPyramidPipelines,
        depth_buffers: EyeDepthBuffers,
        viewport_size: UVec2,
    ) -> Result<Self, RenderError> {
        let size = viewport_size.map(|side| side.div_ceil(DEPTH_TILE_SIZE).next_power_of_two());
        // The occlusion test reads several texels along each axis, so it never needs the two
        // smallest levels.
        let mip_level_count = size.max_element().ilog2().saturating_sub(1).max(1);
        let usage = TextureUsages::TEXTURE_BINDING;
        let texture = gpu.create_texture_with_options(&TextureOptions {
            mip_level_count,
            ..TextureOptions::new("depth pyramid", size, PYRAMID_FORMAT, usage)
        })?;
        let create_mip_view = |mip_level| {
            texture.create_view(&wgpu::TextureViewDescriptor {
                base_mip_level: mip_level,
                mip_level_count: Some(1),
                ..Default::default()
            })
        };

        let bindings = ReduceDepthBindings {
            left_depth: depth_buffers.left,
            right_depth: depth_buffers.right,
        };
        let mut reductions = vec![Reduction {
            target: create_mip_view(0),
            pipeline: pipelines.reduce_depth.clone(),
            source: gpu.create_bind_group(&pipelines.reduce_depth_layout, &bindings),
        }];
        for mip_level in 1..mip_level_count {
            let bindings = ReduceMipBindings { previous_mip: &create_mip_view(mip_level - 1) };
            reductions.push(Reduction {
                target: create_mip_view(mip_level),
                pipeline: pipelines.reduce_mip.clone(),
                source: gpu.create_bind_group(&pipelines.reduce_mip_layout, &bindings),
            });
        }
        Ok(Self { view: texture.create_view(&Default::default()), reductions })
    }

    /// Records the passes that fill all mip levels from the depth buffers.
    pub fn build_levels(&self, encoder: &mut wgpu::CommandEncoder) {
        for reduction in &self.reductions {
            let mut pass = begin_black_pass(encoder, &reduction.target);
            pass.set_pipeline(&reduction.pipeline);
            pass.set_bind_group(0, &reduction.source, &[]);
            pass.draw(0..3, 0..1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::assert_bindings_match;

    #[test]
    fn bindings_match_wgsl() {
        let shader = shaders::DEPTH_PYRAMID.select_variant(1);
        assert_bindings_match::<ReduceDepthBindings>(shader, 0);
        assert_bindings_match::<ReduceMipBindings>(shader, 0);
    }
}
