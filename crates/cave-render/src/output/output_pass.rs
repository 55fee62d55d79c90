//! The output pass for one projector: warping, edge blending, black level compensation, gamma
//! encoding and stereo packing. `shaders/output.wgsl` does the work.

use std::sync::Arc;

use cave_cluster::frame::{FrameState, TestPattern};
use cave_room::config::{ColorResponse, StereoMode};
use cave_room::warp::{BlendMap, ProjectorOutput, WarpKind};
use glam::{UVec2, Vec4, uvec2};
use wgpu::{BufferUsages, ColorWrites};

use super::output_pipelines::{
    OutputBindings, OutputPipelineKey, OutputPipelines, OutputShader, OutputShaderOptions,
};
use super::text_overlay::{FontSize, OverlayText, TextTextureCache};
use super::view_targets::{EyeTargets, ViewGroupTargets};
use crate::error::RenderError;
use crate::gpu::{Gpu, is_ten_bit_format};
use crate::shader_types::OutputUniform;

/// The exponent of the sRGB transfer function's power segment.
const SRGB_GAMMA: f64 = 2.4;
/// A warp vertex is outside the projector's area if a UV coordinate is farther than this from 0.5.
const MAX_UV_DISTANCE: f32 = 0.50001;
/// The frame number wraps at a multiple of both the counter's range and the sync bar's period.
const FRAME_NUMBER_MODULUS: u64 = 3_000_000;
/// The shader's value for the coordinate space of an absent map.
const NO_MAP_SPACE: u8 = 0;

/// Text that is drawn over a dimmed image.
#[derive(Clone, Copy, Debug)]
pub struct OverlayMessage<'a> {
    /// It is wrapped and centred.
    pub text: &'a str,
    /// From 0 for no effect, to 1 for fully visible text on a fully dimmed image.
    pub opacity: f32,
}

/// The line spacing of the grid pattern, in metres.
#[derive(Clone, Copy)]
pub(super) struct GridSpacing {
    minor: f32,
    major: f32,
}

impl GridSpacing {
    pub const METRIC: Self = Self { minor: 0.1, major: 1.0 };
    /// Three inches and one foot.
    pub const IMPERIAL: Self = Self { minor: 0.0762, major: 0.3048 };
}

/// The resources that draw one projector's image.
pub(super) struct OutputDraw {
    pub output: ProjectorOutput,
    pipelines: Arc<OutputPipelines>,
    vertices: wgpu::Buffer,
    indices: wgpu::Buffer,
    /// Whether the views' encoded pixels equal the signal, so that they can be copied.
    is_passthrough: bool,
    eyes: Vec<EyeDraw>,
}

struct EyeDraw {
    scene_pipeline: wgpu::RenderPipeline,
    /// For frames with a test pattern, an overlay message or a fade, or without a scene. It also
    /// replaces a copy from linear views.
    pattern_pipeline: wgpu::RenderPipeline,
    /// The fields that are the same in every frame.
    base_uniform: OutputUniform,
    facets: Vec<FacetUniforms>,
    text_cache: TextTextureCache,
}

/// The uniforms for one eye's view of one facet.
struct FacetUniforms {
    buffer: wgpu::Buffer,
    bind_group: wgpu::BindGroup,
    /// The contents of `buffer`, which is written only when they change.
    contents: OutputUniform,
}

/// A blend or black level map on the GPU.
struct UploadedMap {
    texture: wgpu::TextureView,
    /// A `BlendMapSpace`, or `NO_MAP_SPACE`.
    space: u8,
}

impl OutputDraw {
    /// `format` is that of the target, and must not do sRGB encoding.
    pub fn new(
        gpu: &Gpu,
        output: ProjectorOutput,
        format: wgpu::TextureFormat,
        grid_spacing: GridSpacing,
    ) -> Result<Self, RenderError> {
        let pipelines = OutputPipelines::for_device(gpu);
        let maps = output.compute_blend_maps();
        let blend_map = UploadedMap::new(gpu, &pipelines, maps.scale.as_deref())?;
        let black_level_map = UploadedMap::new(gpu, &pipelines, maps.lift.as_deref())?;
        let options = select_shader_options(&output, &blend_map, &black_level_map);
        let is_passthrough = !is_ten_bit_format(format) && can_copy_views(&output, &options);

        let mut eyes = Vec::new();
        for (eye_index, eye_offset) in output.eye_offsets().enumerate() {
            let write_mask = get_write_mask(output.stereo, eye_index);
            let get_pipeline = |shader| {
                let key = OutputPipelineKey { shader, options, format, write_mask };
                pipelines.get_or_create_pipeline(gpu, key)
            };
            let scene_shader =
                if is_passthrough { OutputShader::Copy } else { OutputShader::WarpAndBlend };
            let facets = (0..output.warp.facets.len())
                .map(|_| FacetUniforms::new(gpu, &pipelines, &blend_map, &black_level_map))
                .collect::<Result<_, _>>()?;
            eyes.push(EyeDraw {
                scene_pipeline: get_pipeline(scene_shader),
                pattern_pipeline: get_pipeline(OutputShader::PatternAndOverlay),
                base_uniform: create_base_uniform(&output, eye_index, eye_offset, grid_spacing),
                facets,
                text_cache: TextTextureCache::default(),
            });
        }
        let warp = &output.warp;
        Ok(Self {
            vertices: gpu.upload_buffer("warp vertices", &warp.vertices, BufferUsages::VERTEX)?,
            indices: gpu.upload_buffer("warp indices", &warp.indices, BufferUsages::INDEX)?,
            output,
            pipelines,
            is_passthrough,
            eyes,
        })
    }

    /// Draws the frame's test pattern, or else `views`. `views` has an element for each facet of
    /// the warp, or is empty for a black image. `pass` draws into the target's layer `layer_index`.
    ///
    /// Queued buffer writes all execute before the frame's passes, so an eye's uniforms must not
    /// depend on `layer_index`.
    pub fn draw_output(
        &mut self,
        gpu: &Gpu,
        pass: &mut wgpu::RenderPass,
        layer_index: usize,
        state: &FrameState,
        overlay: Option<OverlayMessage>,
        views: &[ViewGroupTargets],
    ) {
        let output = &self.output;
        let pattern = state.scene_state.settings.pattern;
        let has_linear_views = views.iter().any(|group| group.eyes[0].encoded_bind_group.is_none());
        let needs_pattern_shader = overlay.is_some()
            || pattern != TestPattern::Off
            || views.is_empty()
            || state.blackout_fade > 0.0
            || (self.is_passthrough && has_linear_views);
        let copies_views = self.is_passthrough && !needs_pattern_shader;
        pass.set_vertex_buffer(0, self.vertices.slice(..));
        pass.set_index_buffer(self.indices.slice(..), wgpu::IndexFormat::Uint32);
        let eye_indices = output.eye_indices_in_layer(layer_index);
        for (eye_index, eye) in self.eyes.iter_mut().enumerate() {
            if !eye_indices.contains(&eye_index) {
                continue;
            }
            let viewport = output.eye_viewport(eye_index);
            let origin = viewport.origin.as_vec2();
            let size = viewport.size.as_vec2();
            pass.set_viewport(origin.x, origin.y, size.x, size.y, 0.0, 1.0);

            let mut uniform = eye.base_uniform;
            uniform.interleave_parity =
                output.monitor_offset.dot(uniform.interleave_mask) + eye_index as u32;
            if needs_pattern_shader {
                set_pattern_uniforms(&mut uniform, state, overlay);
                let text = select_text(overlay, pattern, uniform.eye_offset, &output.caption);
                pass.set_pipeline(&eye.pattern_pipeline);
                pass.set_bind_group(2, eye.text_cache.get_or_rasterize(gpu, text), &[]);
            } else {
                pass.set_pipeline(&eye.scene_pipeline);
                pass.set_bind_group(2, &self.pipelines.empty_text_bind_group, &[]);
            }

            for (facet_index, facet) in output.warp.facets.iter().enumerate() {
                let view = views.get(facet_index).map(|group| &group.eyes[eye_index]);
                let view_bind_group = match view {
                    Some(EyeTargets { encoded_bind_group: Some(encoded), .. }) if copies_views => {
                        encoded
                    }
                    Some(view) => &view.linear_bind_group,
                    None => &self.pipelines.black_view_bind_group,
                };
                if let Some(view) = view
                    && output.warp.kind == WarpKind::Curved
                {
                    uniform.clip_from_room = view.clip_from_room;
                }
                let facet_uniforms = &mut eye.facets[facet_index];
                facet_uniforms.write_if_changed(gpu, &uniform);
                pass.set_bind_group(0, &facet_uniforms.bind_group, &[]);
                pass.set_bind_group(1, view_bind_group, &[]);
                pass.draw_indexed(facet.indices.clone(), 0, 0..1);
            }
        }
    }
}

impl FacetUniforms {
    fn new(
        gpu: &Gpu,
        pipelines: &OutputPipelines,
        blend_map: &UploadedMap,
        black_level_map: &UploadedMap,
    ) -> Result<Self, RenderError> {
        let buffer = gpu.create_uniform_buffer::<OutputUniform>("output parameters")?;
        let bindings = OutputBindings {
            params: &buffer,
            blend_map: &blend_map.texture,
            black_level_map: &black_level_map.texture,
            bilinear_sampler: &pipelines.bilinear_sampler,
        };
        let bind_group = gpu.create_bind_group(&pipelines.output_layout, &bindings);
        Ok(Self { buffer, bind_group, contents: bytemuck::Zeroable::zeroed() })
    }

    fn write_if_changed(&mut self, gpu: &Gpu, uniform: &OutputUniform) {
        if bytemuck::bytes_of(&self.contents) != bytemuck::bytes_of(uniform) {
            self.contents = *uniform;
            gpu.write_buffer(&self.buffer, 0, &[self.contents]);
        }
    }
}

impl UploadedMap {
    fn new(
        gpu: &Gpu,
        pipelines: &OutputPipelines,
        map: Option<&BlendMap>,
    ) -> Result<Self, RenderError> {
        let Some(map) = map else {
            return Ok(Self { texture: pipelines.black_texture.clone(), space: NO_MAP_SPACE });
        };
        gpu.check_texture_size("blend map", map.size)?;
        let format = wgpu::TextureFormat::Rgb10a2Unorm;
        let texels = bytemuck::cast_slice(&map.texels);
        let texture = gpu.upload_texture("blend map", map.size, format, texels);
        Ok(Self { texture, space: map.space as u8 })
    }
}

fn select_shader_options(
    output: &ProjectorOutput,
    blend_map: &UploadedMap,
    black_level_map: &UploadedMap,
) -> OutputShaderOptions {
    let vertices = &output.warp.vertices;
    OutputShaderOptions {
        curved: output.warp.kind == WarpKind::Curved,
        cropped: vertices
            .iter()
            .any(|vertex| (vertex.uv - 0.5).abs().max_element() > MAX_UV_DISTANCE),
        interleaved: get_interleave_mask(output.stereo) != UVec2::ZERO,
        has_vertex_intensity: vertices.iter().any(|vertex| vertex.intensity != 1.0),
        srgb: output.response.gamma.is_none(),
        blend_map_space: blend_map.space,
        black_level_map_space: black_level_map.space,
    }
}

/// Returns whether the output needs no warping, scaling, blending or colour correction.
fn can_copy_views(output: &ProjectorOutput, options: &OutputShaderOptions) -> bool {
    // The projector's own black level takes effect only through the black level map.
    let response = ColorResponse { black_level: 0.0, ..output.response };
    output.warp.kind == WarpKind::Direct
        && output.is_unscaled()
        && options.blend_map_space == NO_MAP_SPACE
        && options.black_level_map_space == NO_MAP_SPACE
        && response == ColorResponse::IDEAL
}

/// Returns 1 for each axis along which the eyes alternate from pixel to pixel.
fn get_interleave_mask(stereo_mode: StereoMode) -> UVec2 {
    match stereo_mode {
        StereoMode::Rows => uvec2(0, 1),
        StereoMode::Columns => uvec2(1, 0),
        StereoMode::Checkerboard => uvec2(1, 1),
        _ => UVec2::ZERO,
    }
}

fn get_write_mask(stereo_mode: StereoMode, eye_index: usize) -> ColorWrites {
    match (stereo_mode, eye_index) {
        (StereoMode::Anaglyph, 0) => ColorWrites::RED,
        (StereoMode::Anaglyph, _) => ColorWrites::GREEN | ColorWrites::BLUE,
        _ => ColorWrites::ALL,
    }
}

fn create_base_uniform(
    output: &ProjectorOutput,
    eye_index: usize,
    eye_offset: f64,
    grid_spacing: GridSpacing,
) -> OutputUniform {
    let viewport = output.eye_viewport(eye_index);
    let area = &output.warp.area;
    let caption_hash = blake3::hash(output.caption.as_bytes());
    OutputUniform {
        gain: output.response.gain.as_vec3(),
        inverse_gamma: 1.0 / output.response.gamma.unwrap_or(SRGB_GAMMA) as f32,
        wall_area: Vec4::from((area.min.as_vec2(), area.size().as_vec2())),
        viewport_origin: viewport.origin.as_vec2(),
        inverse_viewport_size: viewport.size.as_vec2().recip(),
        interleave_mask: get_interleave_mask(output.stereo),
        eye_offset: eye_offset as f32,
        aspect_ratio: output.warp.aspect_ratio as f32,
        minor_grid_step: grid_spacing.minor,
        major_grid_step: grid_spacing.major,
        hue: f32::from(caption_hash.as_bytes()[0]) / 256.0,
        ..Default::default()
    }
}

/// Sets the fields that change from frame to frame with the pattern shader.
fn set_pattern_uniforms(
    uniform: &mut OutputUniform,
    state: &FrameState,
    overlay: Option<OverlayMessage>,
) {
    let settings = &state.scene_state.settings;
    // Squaring makes the fade perceptually about uniform.
    uniform.gain *= (1.0 - state.blackout_fade).powi(2);
    if settings.swap_eyes {
        uniform.eye_offset = -uniform.eye_offset;
    }
    uniform.pattern = settings.pattern as u32;
    uniform.frame_number = (state.number % FRAME_NUMBER_MODULUS) as u32;
    uniform.overlay_opacity = overlay.map_or(0.0, |overlay| overlay.opacity);
}

/// Returns the overlay's text if there is an overlay, and otherwise the pattern's text.
fn select_text<'a>(
    overlay: Option<OverlayMessage<'a>>,
    pattern: TestPattern,
    eye_offset: f32,
    caption: &'a str,
) -> OverlayText<'a> {
    if let Some(overlay) = overlay {
        return OverlayText { text: overlay.text, font_size: FontSize::Small };
    }
    match pattern {
        TestPattern::Eyes if eye_offset < 0.0 => {
            OverlayText { text: "L", font_size: FontSize::Huge }
        }
        TestPattern::Eyes if eye_offset > 0.0 => {
            OverlayText { text: "R", font_size: FontSize::Huge }
        }
        TestPattern::Eyes => OverlayText { text: "mono", font_size: FontSize::Large },
        _ => OverlayText { text: caption, font_size: FontSize::Large },
    }
}
