//! The render targets and culling state of one view group.

use std::num::NonZeroU32;

use cave_room::warp::ViewGroup;
use glam::{Mat4, UVec2};
use wgpu::{LoadOp, StoreOp, TextureUsages};

use super::output_pipelines::OutputPipelines;
use crate::bind_groups::BindGroupLayouts;
use crate::culling::{EarlyPass, EyeDepthBuffers, OcclusionCuller, SortedDrawList};
use crate::error::RenderError;
use crate::gpu::{DEPTH_FORMAT, FAR_DEPTH, Gpu, TextureOptions, ViewFormat, begin_depth_pass};
use crate::passes::{CulledScene, PointRasterizer, PointTargets, ViewUniforms};

/// They refer to one scene's buffers, so they cannot be used with another scene.
pub(crate) struct ViewGroupTargets {
    pub view_group: ViewGroup,
    /// One for each of `view_group.eye_offsets`.
    pub eyes: Vec<EyeTargets>,
    /// One for each eye, or with multiview one for both. The first has the uniforms of both eyes.
    pub passes: Vec<PassTargets>,
    pub occlusion_culler: OcclusionCuller,
    pub transparent_draws: SortedDrawList,
    /// Without them, all points are drawn as quads.
    pub point_targets: Option<PointTargets>,
}

/// One eye's layer of the attachments.
pub(crate) struct EyeTargets {
    /// The room-space camera of the last frame, with which a curved warp samples the colour.
    pub clip_from_room: Mat4,
    /// Binds the colour for the output pass, with sRGB decoding.
    pub(super) linear_bind_group: wgpu::BindGroup,
    /// Binds the colour for the output pass, without sRGB decoding. Absent if it stores linear
    /// values.
    pub(super) encoded_bind_group: Option<wgpu::BindGroup>,
    depth_buffer: wgpu::TextureView,
}

/// The uniforms and the attachments of the render passes that draw one eye, or both.
pub(crate) struct PassTargets {
    pub view_uniforms: ViewUniforms,
    multiview_mask: Option<NonZeroU32>,
    color_target: wgpu::TextureView,
    /// With MSAA, passes draw into this, and the late pass resolves it into `color_target`.
    multisampled_color_target: Option<wgpu::TextureView>,
    depth_buffer: wgpu::TextureView,
}

/// A pass of two-pass occlusion culling that draws colour.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EyePass {
    Early,
    Late { preceded_by: EarlyPass },
}

impl ViewGroupTargets {
    pub fn new(
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        culled: CulledScene,
        point_rasterizer: Option<&PointRasterizer>,
        view_format: ViewFormat,
        view_group: ViewGroup,
    ) -> Result<Self, RenderError> {
        let mut eyes = Vec::new();
        let mut passes = Vec::new();
        let eye_count = view_group.eye_offsets.len();
        while eyes.len() < eye_count {
            let view_uniforms = ViewUniforms::new(gpu, layouts, culled.scene)?;
            let pass = PassTargets::new(gpu, view_uniforms, view_group.size, view_format)?;
            let layers = 0..pass.color_target.texture().depth_or_array_layers();
            eyes.extend(layers.take(eye_count).map(|layer| EyeTargets::new(gpu, &pass, layer)));
            passes.push(pass);
        }
        let depth_buffers = EyeDepthBuffers {
            left: &eyes[0].depth_buffer,
            right: &eyes[eyes.len() - 1].depth_buffer,
        };
        let occlusion_culler =
            OcclusionCuller::new(gpu, culled.culler, culled.scene, depth_buffers, view_group.size)?;
        let point_targets = match point_rasterizer {
            Some(rasterizer) => rasterizer.create_targets(
                gpu,
                &passes[0].view_uniforms,
                view_group.size,
                eye_count,
            )?,
            None => None,
        };
        Ok(Self {
            point_targets,
            view_group,
            eyes,
            passes,
            occlusion_culler,
            transparent_draws: SortedDrawList::default(),
        })
    }
}

impl EyeTargets {
    fn new(gpu: &Gpu, pass: &PassTargets, layer: u32) -> Self {
        let create_layer_view = |texture: &wgpu::Texture, format| {
            texture.create_view(&wgpu::TextureViewDescriptor {
                format: Some(format),
                dimension: Some(wgpu::TextureViewDimension::D2),
                base_array_layer: layer,
                array_layer_count: Some(1),
                ..Default::default()
            })
        };
        let output_pipelines = OutputPipelines::for_device(gpu);
        let color_texture = pass.color_target.texture();
        let color_format = color_texture.format();
        let bind_color = |format| {
            output_pipelines.bind_view_texture(gpu, &create_layer_view(color_texture, format))
        };
        Self {
            clip_from_room: Mat4::IDENTITY,
            linear_bind_group: bind_color(color_format),
            encoded_bind_group: color_format
                .is_srgb()
                .then(|| bind_color(color_format.remove_srgb_suffix())),
            depth_buffer: create_layer_view(pass.depth_buffer.texture(), DEPTH_FORMAT),
        }
    }
}

impl PassTargets {
    fn new(
        gpu: &Gpu,
        view_uniforms: ViewUniforms,
        size: UVec2,
        view_format: ViewFormat,
    ) -> Result<Self, RenderError> {
        let ViewFormat { color_format, sample_count, multiview_mask } = view_format;
        let layer_count = multiview_mask.map_or(1, |mask| mask.count_ones().get());
        let create_target = |label, format, usage, sample_count| {
            let options = TextureOptions::new(label, size, format, usage);
            gpu.create_texture_view(&TextureOptions { sample_count, layer_count, ..options })
        };
        let color_usage = TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_SRC;
        let multisampled_color_target = (sample_count > 1).then(|| {
            create_target(
                "multisampled eye color",
                color_format,
                TextureUsages::empty(),
                sample_count,
            )
        });
        Ok(Self {
            view_uniforms,
            multiview_mask,
            color_target: create_target("eye color", color_format, color_usage, 1)?,
            multisampled_color_target: multisampled_color_target.transpose()?,
            depth_buffer: create_target(
                "eye depth",
                DEPTH_FORMAT,
                TextureUsages::TEXTURE_BINDING,
                sample_count,
            )?,
        })
    }

    /// Begins the depth-only pass of [`EarlyPass::OccluderDepth`].
    pub fn begin_occluder_pass<'a>(
        &self,
        encoder: &'a mut wgpu::CommandEncoder,
    ) -> wgpu::RenderPass<'a> {
        let mut pass =
            begin_depth_pass(encoder, "occluders", &self.depth_buffer, self.multiview_mask);
        self.view_uniforms.bind_to_pass(&mut pass);
        pass
    }

    /// Begins a pass with colour and depth. It keeps what the early pass drew, and clears the rest
    /// to `background` and the far plane.
    pub fn begin_color_pass<'a>(
        &self,
        encoder: &'a mut wgpu::CommandEncoder,
        eye_pass: EyePass,
        background: wgpu::Color,
    ) -> wgpu::RenderPass<'a> {
        let mut color_load = LoadOp::Clear(background);
        let mut depth_load = LoadOp::Clear(FAR_DEPTH);
        if let EyePass::Late { preceded_by } = eye_pass {
            if preceded_by.draws_color() {
                color_load = LoadOp::Load;
            }
            if preceded_by != EarlyPass::Disabled {
                depth_load = LoadOp::Load;
            }
        }
        let is_early = eye_pass == EyePass::Early;
        // After the late pass only `color_target` is read, and the depth if visibility is refined.
        let transient_store = if is_early { StoreOp::Store } else { StoreOp::Discard };
        let is_refined =
            matches!(eye_pass, EyePass::Late { preceded_by } if preceded_by.has_only_occluders());
        let depth_store = if is_refined { StoreOp::Store } else { transient_store };
        let color_attachment = match &self.multisampled_color_target {
            Some(multisampled) => wgpu::RenderPassColorAttachment {
                view: multisampled,
                depth_slice: None,
                resolve_target: (!is_early).then_some(&self.color_target),
                ops: wgpu::Operations { load: color_load, store: transient_store },
            },
            None => wgpu::RenderPassColorAttachment {
                view: &self.color_target,
                depth_slice: None,
                resolve_target: None,
                ops: wgpu::Operations { load: color_load, store: StoreOp::Store },
            },
        };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            label: Some(if is_early { "early pass" } else { "late pass" }),
            color_attachments: &[Some(color_attachment)],
            depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                view: &self.depth_buffer,
                depth_ops: Some(wgpu::Operations { load: depth_load, store: depth_store }),
                stencil_ops: None,
            }),
            multiview_mask: self.multiview_mask,
            ..Default::default()
        });
        self.view_uniforms.bind_to_pass(&mut pass);
        pass
    }
}
