//! The output pass's pipeline cache. A device has one, so that a new scene or a resized window
//! compiles no output shader again.

use std::sync::{Arc, Mutex, PoisonError};

use cave_room::warp::WarpVertex;
use glam::UVec2;

use crate::gpu::{Gpu, RenderPipelineBuilder, declare_bind_group, is_ten_bit_format};
use crate::shaders;

/// The layout of `WarpVertexInput` in `output.wgsl`.
const WARP_VERTEX_LAYOUT: wgpu::VertexBufferLayout = wgpu::VertexBufferLayout {
    array_stride: size_of::<WarpVertex>() as u64,
    step_mode: wgpu::VertexStepMode::Vertex,
    attributes: &wgpu::vertex_attr_array![
        0 => Float32x3, 1 => Float32x3, 2 => Float32x2, 3 => Float32x2, 4 => Float32,
    ],
};

declare_bind_group! {
    struct OutputBindings in VERTEX_FRAGMENT {
        0 => params: UniformBuffer,
        1 => blend_map: Texture,
        2 => black_level_map: Texture,
        3 => bilinear_sampler: Sampler,
    }
}

declare_bind_group! {
    struct ViewTextureBindings in FRAGMENT {
        0 => view_texture: Texture,
    }
}

declare_bind_group! {
    struct TextTextureBindings in FRAGMENT {
        0 => text_texture: Texture,
    }
}

/// The fragment shader of an output pipeline.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OutputShader {
    /// Copies the view's encoded pixels.
    Copy,
    WarpAndBlend,
    /// Like `WarpAndBlend`, with a test pattern and an overlay message.
    PatternAndOverlay,
}

/// The `override` constants of `output.wgsl`, which documents them.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct OutputShaderOptions {
    pub curved: bool,
    pub cropped: bool,
    pub interleaved: bool,
    pub has_vertex_intensity: bool,
    pub srgb: bool,
    pub blend_map_space: u8,
    pub black_level_map_space: u8,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct OutputPipelineKey {
    pub shader: OutputShader,
    pub options: OutputShaderOptions,
    pub format: wgpu::TextureFormat,
    /// An anaglyph's eyes write different channels.
    pub write_mask: wgpu::ColorWrites,
}

struct CachedPipeline {
    key: OutputPipelineKey,
    pipeline: wgpu::RenderPipeline,
}

pub(super) struct OutputPipelines {
    /// One black texel, which is bound in place of an absent map.
    pub black_texture: wgpu::TextureView,
    pub black_view_bind_group: wgpu::BindGroup,
    pub empty_text_bind_group: wgpu::BindGroup,
    pub bilinear_sampler: wgpu::Sampler,
    pub output_layout: wgpu::BindGroupLayout,
    view_texture_layout: wgpu::BindGroupLayout,
    text_texture_layout: wgpu::BindGroupLayout,
    module: wgpu::ShaderModule,
    cache: Mutex<Vec<CachedPipeline>>,
}

impl OutputPipelines {
    /// Returns the cache of the device of `gpu`.
    pub fn for_device(gpu: &Gpu) -> Arc<Self> {
        gpu.get_or_create_shared(|| Self::new(gpu))
    }

    fn new(gpu: &Gpu) -> Self {
        let view_texture_layout = gpu.create_bind_group_layout::<ViewTextureBindings>();
        let text_texture_layout = gpu.create_bind_group_layout::<TextTextureBindings>();
        let black_texture =
            gpu.upload_texture("black", UVec2::ONE, wgpu::TextureFormat::R8Unorm, &[0]);
        let view_bindings = ViewTextureBindings { view_texture: &black_texture };
        let text_bindings = TextTextureBindings { text_texture: &black_texture };
        Self {
            black_view_bind_group: gpu.create_bind_group(&view_texture_layout, &view_bindings),
            empty_text_bind_group: gpu.create_bind_group(&text_texture_layout, &text_bindings),
            black_texture,
            bilinear_sampler: gpu.create_bilinear_sampler(),
            output_layout: gpu.create_bind_group_layout::<OutputBindings>(),
            view_texture_layout,
            text_texture_layout,
            module: shaders::OUTPUT.create_module(&gpu.device),
            cache: Mutex::default(),
        }
    }

    pub fn bind_view_texture(
        &self,
        gpu: &Gpu,
        view_texture: &wgpu::TextureView,
    ) -> wgpu::BindGroup {
        gpu.create_bind_group(&self.view_texture_layout, &ViewTextureBindings { view_texture })
    }

    pub fn bind_text_texture(
        &self,
        gpu: &Gpu,
        text_texture: &wgpu::TextureView,
    ) -> wgpu::BindGroup {
        gpu.create_bind_group(&self.text_texture_layout, &TextTextureBindings { text_texture })
    }

    pub fn get_or_create_pipeline(
        &self,
        gpu: &Gpu,
        key: OutputPipelineKey,
    ) -> wgpu::RenderPipeline {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cached) = cache.iter().find(|cached| cached.key == key) {
            return cached.pipeline.clone();
        }
        let pipeline = self.create_pipeline(gpu, key);
        cache.push(CachedPipeline { key, pipeline: pipeline.clone() });
        pipeline
    }

    fn create_pipeline(&self, gpu: &Gpu, key: OutputPipelineKey) -> wgpu::RenderPipeline {
        let entry_point = match key.shader {
            OutputShader::Copy => "fs_copy",
            OutputShader::WarpAndBlend => "fs_warp_and_blend",
            OutputShader::PatternAndOverlay => "fs_pattern_and_overlay",
        };
        let options = key.options;
        RenderPipelineBuilder {
            bind_group_layouts: &[
                &self.output_layout,
                &self.view_texture_layout,
                &self.text_texture_layout,
            ],
            constants: vec![
                ("CURVED", options.curved.into()),
                ("CROPPED", options.cropped.into()),
                ("INTERLEAVED", options.interleaved.into()),
                ("HAS_VERTEX_INTENSITY", options.has_vertex_intensity.into()),
                ("TEN_BIT", is_ten_bit_format(key.format).into()),
                ("SRGB", options.srgb.into()),
                ("BLEND_MAP_SPACE", options.blend_map_space.into()),
                ("BLACK_LEVEL_MAP_SPACE", options.black_level_map_space.into()),
            ],
            vertex_buffers: &[Some(WARP_VERTEX_LAYOUT)],
            fragment_entry_point: Some(entry_point),
            color_target: Some(wgpu::ColorTargetState {
                write_mask: key.write_mask,
                ..key.format.into()
            }),
            ..RenderPipelineBuilder::new(entry_point, &self.module, "vs_warp")
        }
        .build(gpu)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::assert_bindings_match;

    #[test]
    fn bindings_match_wgsl() {
        assert_bindings_match::<OutputBindings>(&shaders::OUTPUT, 0);
        assert_bindings_match::<ViewTextureBindings>(&shaders::OUTPUT, 1);
        assert_bindings_match::<TextTextureBindings>(&shaders::OUTPUT, 2);
    }
}
