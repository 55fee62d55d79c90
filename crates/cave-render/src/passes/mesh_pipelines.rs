//! The pipelines that draw a scene's batches, specialized from `mesh.wgsl` and `points.wgsl`.

use cave_scene::{AlphaMode, PROXY_VERTEX_BYTES, Topology, UNTEXTURED_VERTEX_BYTES, Vertex};
use wgpu::{VertexBufferLayout, VertexStepMode, vertex_attr_array};

use crate::bind_groups::BindGroupLayouts;
use crate::gpu::{DepthAccess, Gpu, RenderPipelineBuilder, ViewFormat, create_depth_state};
use crate::gpu_scene::{PipelineKey, VertexFormat};
use crate::shader_types::GpuInstance;
use crate::shaders;

/// The layout of `InstanceInput` in `lib/instance.wgsl`.
const INSTANCE_LAYOUT: VertexBufferLayout = VertexBufferLayout {
    array_stride: size_of::<GpuInstance>() as u64,
    step_mode: VertexStepMode::Instance,
    attributes: &vertex_attr_array![
        5 => Float32x4, 6 => Float32x4, 7 => Float32x4,
        8 => Uint32, 9 => Unorm8x4, 10 => Uint32, 11 => Float32,
    ],
};

/// Position, normal, colour, two UV sets and tangent.
const TEXTURED_VERTEX_LAYOUT: VertexBufferLayout = VertexBufferLayout {
    array_stride: size_of::<Vertex>() as u64,
    step_mode: VertexStepMode::Vertex,
    attributes: &vertex_attr_array![
        0 => Float32x3, 1 => Unorm10_10_10_2, 3 => Unorm8x4, 2 => Float32x4,
        4 => Unorm10_10_10_2,
    ],
};

/// Position, normal and colour.
const UNTEXTURED_VERTEX_LAYOUT: VertexBufferLayout = VertexBufferLayout {
    array_stride: UNTEXTURED_VERTEX_BYTES as u64,
    step_mode: VertexStepMode::Vertex,
    attributes: &vertex_attr_array![0 => Float32x3, 1 => Unorm10_10_10_2, 3 => Unorm8x4],
};

/// Position, normal, colour, and a splat's rotation.
const PROXY_VERTEX_LAYOUT: VertexBufferLayout = VertexBufferLayout {
    array_stride: PROXY_VERTEX_BYTES as u64,
    step_mode: VertexStepMode::Vertex,
    attributes: &vertex_attr_array![
        0 => Float32x3, 1 => Unorm10_10_10_2, 3 => Unorm8x4, 4 => Snorm8x4,
    ],
};

// Depth is reversed, so a negative bias moves a surface away from the camera.
const AWAY_FROM_EYE_BIAS: wgpu::DepthBiasState =
    wgpu::DepthBiasState { constant: -16, slope_scale: -0.02, clamp: 0.0 };
const AWAY_FROM_SUN_BIAS: wgpu::DepthBiasState =
    wgpu::DepthBiasState { constant: 0, slope_scale: -1.5, clamp: 0.0 };

/// The specializations that apply to all of a scene's pipelines.
#[derive(Clone, Copy)]
pub(crate) struct MeshShaderOptions {
    pub view_format: ViewFormat,
    pub has_shadows: bool,
    pub has_dynamic_shadows: bool,
    pub has_environment_map: bool,
    pub has_fog: bool,
    pub light_count: usize,
}

/// How a pipeline treats the application's clip plane.
#[derive(Clone, Copy, PartialEq)]
enum ClipMode {
    Unclipped,
    Clipped,
    /// It draws the back faces of single-sided meshes in the section colour, so that clipped solids
    /// appear capped.
    BackfaceCap,
}

/// The pipelines for one [`PipelineKey`]. A batch is skipped in a pass whose pipeline is `None`.
pub(super) struct MeshPipelines {
    pub shaded: wgpu::RenderPipeline,
    /// Replaces `shaded` for batches with small triangles. It is absent while the scene is clipped.
    pub vertex_lit: Option<wgpu::RenderPipeline>,
    pub shadow_caster: Option<wgpu::RenderPipeline>,
    /// Draws only depth for occlusion culling. It is absent while the scene is clipped.
    pub occluder: Option<wgpu::RenderPipeline>,
    /// It is present only while the scene is clipped.
    pub backface_cap: Option<wgpu::RenderPipeline>,
}

pub(super) struct MeshPipelineFactory {
    gpu: Gpu,
    layouts: BindGroupLayouts,
    options: MeshShaderOptions,
    mesh_module: wgpu::ShaderModule,
}

impl MeshPipelineFactory {
    pub fn new(gpu: &Gpu, layouts: &BindGroupLayouts, options: MeshShaderOptions) -> Self {
        Self {
            gpu: gpu.clone(),
            layouts: layouts.clone(),
            options,
            mesh_module: shaders::MESH
                .create_view_module(&gpu.device, options.view_format.multiview_mask),
        }
    }

    pub fn create_unclipped_pipelines(
        &self,
        key: PipelineKey,
        has_small_triangles: bool,
    ) -> MeshPipelines {
        MeshPipelines {
            shaded: self.create_shaded_pipeline(key, ClipMode::Unclipped),
            vertex_lit: has_small_triangles.then(|| self.create_vertex_lit_pipeline(key)),
            shadow_caster: self.create_shadow_pipeline(key, ClipMode::Unclipped),
            occluder: is_opaque_surface(key).then(|| self.create_occluder_pipeline(key)),
            backface_cap: None,
        }
    }

    pub fn create_clipped_pipelines(&self, key: PipelineKey) -> MeshPipelines {
        let is_solid = is_opaque_surface(key) && !key.double_sided;
        MeshPipelines {
            shaded: self.create_shaded_pipeline(key, ClipMode::Clipped),
            vertex_lit: None,
            shadow_caster: self.create_shadow_pipeline(key, ClipMode::Clipped),
            occluder: None,
            backface_cap: is_solid.then(|| self.create_shaded_pipeline(key, ClipMode::BackfaceCap)),
        }
    }

    fn create_shaded_pipeline(
        &self,
        key: PipelineKey,
        clip_mode: ClipMode,
    ) -> wgpu::RenderPipeline {
        if key.topology == Topology::Points {
            return self.create_point_pipeline(key.alpha_mode);
        }
        self.build_lit_pipeline(self.describe_shaded_pipeline(key, clip_mode))
    }

    fn create_vertex_lit_pipeline(&self, key: PipelineKey) -> wgpu::RenderPipeline {
        let is_proxy = key.vertex_format == VertexFormat::Proxy;
        let fragment_entry_point =
            if key.double_sided { "fs_lit_both_sides" } else { "fs_lit_front" };
        self.build_lit_pipeline(RenderPipelineBuilder {
            vertex_entry_point: if is_proxy { "vs_lit_proxy" } else { "vs_lit_untextured" },
            fragment_entry_point: Some(fragment_entry_point),
            ..self.describe_shaded_pipeline(key, ClipMode::Unclipped)
        })
    }

    fn build_lit_pipeline(&self, builder: RenderPipelineBuilder) -> wgpu::RenderPipeline {
        let layouts = &self.layouts;
        let bind_group_layouts = &[&layouts.view, &layouts.material_textures, &layouts.lighting];
        RenderPipelineBuilder { bind_group_layouts, ..builder }.build(&self.gpu)
    }

    fn describe_shaded_pipeline(
        &self,
        key: PipelineKey,
        clip_mode: ClipMode,
    ) -> RenderPipelineBuilder<'_> {
        let is_blended = key.alpha_mode == AlphaMode::Blend;
        let has_cutout_edges =
            key.alpha_mode == AlphaMode::Mask || clip_mode != ClipMode::Unclipped;
        let mut depth = create_depth_state(if is_blended {
            DepthAccess::Test
        } else {
            DepthAccess::TestAndWrite
        });
        if clip_mode == ClipMode::BackfaceCap {
            // Where two solids touch, the back face of one must not z-fight with the other.
            depth.bias = AWAY_FROM_EYE_BIAS;
        }
        RenderPipelineBuilder {
            fragment_entry_point: Some(if key.vertex_format == VertexFormat::Textured {
                "fs_textured"
            } else {
                "fs_untextured"
            }),
            color_target: Some(wgpu::ColorTargetState {
                blend: is_blended.then_some(wgpu::BlendState::ALPHA_BLENDING),
                ..self.options.view_format.color_format.into()
            }),
            depth: Some(depth),
            sample_count: self.options.view_format.sample_count,
            multiview_mask: self.options.view_format.multiview_mask,
            alpha_to_coverage: !is_blended
                && has_cutout_edges
                && self.options.view_format.sample_count > 1,
            ..self.describe_mesh_pipeline("mesh", key, clip_mode)
        }
    }

    /// The point shader always applies the clip plane, so it has no specializations.
    fn create_point_pipeline(&self, alpha_mode: AlphaMode) -> wgpu::RenderPipeline {
        let module = shaders::POINTS
            .create_view_module(&self.gpu.device, self.options.view_format.multiview_mask);
        RenderPipelineBuilder {
            bind_group_layouts: &[&self.layouts.view, &self.layouts.points],
            vertex_buffers: &[None, Some(INSTANCE_LAYOUT)],
            fragment_entry_point: Some("fs_point"),
            color_target: Some(self.options.view_format.color_format.into()),
            depth: Some(create_depth_state(DepthAccess::TestAndWrite)),
            sample_count: self.options.view_format.sample_count,
            multiview_mask: self.options.view_format.multiview_mask,
            alpha_to_coverage: alpha_mode == AlphaMode::Mask
                && self.options.view_format.sample_count > 1,
            ..RenderPipelineBuilder::new("points", &module, "vs_point")
        }
        .build(&self.gpu)
    }

    /// Returns `None` for geometry that casts no shadow.
    fn create_shadow_pipeline(
        &self,
        key: PipelineKey,
        clip_mode: ClipMode,
    ) -> Option<wgpu::RenderPipeline> {
        let can_cast = key.topology == Topology::Triangles && key.alpha_mode != AlphaMode::Blend;
        if !self.options.has_shadows || !can_cast {
            return None;
        }
        let fragment_entry_point = match (key.alpha_mode, clip_mode) {
            (AlphaMode::Mask, _) => Some("fs_shadow_alpha_mask"),
            (_, ClipMode::Unclipped) => None,
            _ => Some("fs_shadow_clipped"),
        };
        let double_sided_key = PipelineKey { double_sided: true, ..key };
        let mut builder = RenderPipelineBuilder {
            bind_group_layouts: &[&self.layouts.view, &self.layouts.material_textures],
            fragment_entry_point,
            depth: Some(wgpu::DepthStencilState {
                bias: AWAY_FROM_SUN_BIAS,
                ..create_depth_state(DepthAccess::TestAndWrite)
            }),
            ..self.describe_mesh_pipeline("shadow caster", double_sided_key, clip_mode)
        };
        builder.constants.push(("CULLS_BACK_SPLATS", false.into()));
        Some(builder.build(&self.gpu))
    }

    fn create_occluder_pipeline(&self, key: PipelineKey) -> wgpu::RenderPipeline {
        RenderPipelineBuilder {
            bind_group_layouts: &[&self.layouts.view, &self.layouts.material_textures],
            vertex_entry_point: "vs_depth_only",
            // The bias keeps rounding errors from making an object occlude its own surface.
            depth: Some(wgpu::DepthStencilState {
                bias: AWAY_FROM_EYE_BIAS,
                ..create_depth_state(DepthAccess::TestAndWrite)
            }),
            sample_count: self.options.view_format.sample_count,
            multiview_mask: self.options.view_format.multiview_mask,
            ..self.describe_mesh_pipeline("occluder", key, ClipMode::Unclipped)
        }
        .build(&self.gpu)
    }

    /// Describes the vertex stage, the primitives and the constants of a `mesh.wgsl` pipeline.
    fn describe_mesh_pipeline(
        &self,
        label: &'static str,
        key: PipelineKey,
        clip_mode: ClipMode,
    ) -> RenderPipelineBuilder<'_> {
        let options = &self.options;
        let constants = vec![
            ("HAS_BASE_COLOR_TEXTURE", key.has_base_color_texture.into()),
            ("HAS_SURFACE_TEXTURES", key.has_surface_textures.into()),
            ("ALPHA_MASK", (key.alpha_mode == AlphaMode::Mask).into()),
            ("ALPHA_BLEND", (key.alpha_mode == AlphaMode::Blend).into()),
            ("DOUBLE_SIDED", key.double_sided.into()),
            ("UNLIT", key.unlit.into()),
            ("HAS_FACES", (key.topology == Topology::Triangles).into()),
            ("MULTISAMPLED", (options.view_format.sample_count > 1).into()),
            ("HAS_SHADOWS", options.has_shadows.into()),
            ("HAS_DYNAMIC_SHADOWS", options.has_dynamic_shadows.into()),
            ("HAS_ENVIRONMENT_MAP", options.has_environment_map.into()),
            ("HAS_FOG", options.has_fog.into()),
            ("LIGHT_COUNT", options.light_count as f64),
            ("CLIPPED", (clip_mode != ClipMode::Unclipped).into()),
            ("BACKFACE_CAP", (clip_mode == ClipMode::BackfaceCap).into()),
        ];
        let (vertex_entry_point, vertex_buffers) = match key.vertex_format {
            VertexFormat::Textured => {
                ("vs_textured", const { &[Some(TEXTURED_VERTEX_LAYOUT), Some(INSTANCE_LAYOUT)] })
            }
            VertexFormat::Untextured => (
                "vs_untextured",
                const { &[Some(UNTEXTURED_VERTEX_LAYOUT), Some(INSTANCE_LAYOUT)] },
            ),
            VertexFormat::Proxy => {
                ("vs_proxy", const { &[Some(PROXY_VERTEX_LAYOUT), Some(INSTANCE_LAYOUT)] })
            }
        };
        RenderPipelineBuilder {
            vertex_buffers,
            constants,
            primitive: create_primitive_state(key, clip_mode),
            ..RenderPipelineBuilder::new(label, &self.mesh_module, vertex_entry_point)
        }
    }
}

fn is_opaque_surface(key: PipelineKey) -> bool {
    key.topology == Topology::Triangles && key.alpha_mode == AlphaMode::Opaque
}

fn create_primitive_state(key: PipelineKey, clip_mode: ClipMode) -> wgpu::PrimitiveState {
    let culled_face =
        if clip_mode == ClipMode::BackfaceCap { wgpu::Face::Front } else { wgpu::Face::Back };
    wgpu::PrimitiveState {
        topology: match key.topology {
            Topology::Lines => wgpu::PrimitiveTopology::LineList,
            Topology::Triangles | Topology::Points => wgpu::PrimitiveTopology::TriangleList,
        },
        front_face: if key.mirrored { wgpu::FrontFace::Cw } else { wgpu::FrontFace::Ccw },
        cull_mode: (!key.double_sided).then_some(culled_face),
        ..Default::default()
    }
}
