//! Draws textured rectangles in world space. The simulator shows the walls' images with them.

use bytemuck::{Pod, Zeroable};
use glam::{DVec2, DVec3, Vec2, Vec3, dvec2};

use crate::bind_groups::BindGroupLayouts;
use crate::debug_options::TexturedQuad;
use crate::error::RenderError;
use crate::gpu::{DepthAccess, Gpu, RenderPipelineBuilder, ViewFormat, create_depth_state};
use crate::shaders;

/// The corners of a triangle strip, in a rectangle's own coordinates.
const CORNERS: [DVec2; 4] = [DVec2::ZERO, DVec2::X, DVec2::Y, DVec2::ONE];

const VERTEX_LAYOUT: wgpu::VertexBufferLayout = wgpu::VertexBufferLayout {
    array_stride: size_of::<QuadVertex>() as u64,
    step_mode: wgpu::VertexStepMode::Vertex,
    attributes: &wgpu::vertex_attr_array![0 => Float32x3, 1 => Float32x2],
};

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct QuadVertex {
    position: Vec3,
    uv: Vec2,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum QuadSide {
    /// It is opaque.
    Front,
    /// It is translucent, so that a wall does not hide the room from outside.
    Back,
}

pub(crate) struct TexturedQuadPass {
    front_pipeline: wgpu::RenderPipeline,
    back_pipeline: wgpu::RenderPipeline,
}

/// The quads of one frame.
pub(crate) struct UploadedQuads {
    front_pipeline: wgpu::RenderPipeline,
    back_pipeline: wgpu::RenderPipeline,
    vertices: wgpu::Buffer,
    textures: Vec<wgpu::BindGroup>,
}

impl TexturedQuadPass {
    pub fn new(gpu: &Gpu, layouts: &BindGroupLayouts, view_format: ViewFormat) -> Self {
        let module =
            shaders::TEXTURED_QUAD.create_view_module(&gpu.device, view_format.multiview_mask);
        let create_pipeline = |side| {
            let is_back = side == QuadSide::Back;
            let depth_access = if is_back { DepthAccess::Test } else { DepthAccess::TestAndWrite };
            RenderPipelineBuilder {
                bind_group_layouts: &[&layouts.view, &layouts.sampled_texture],
                vertex_buffers: &[Some(VERTEX_LAYOUT)],
                primitive: wgpu::PrimitiveState {
                    topology: wgpu::PrimitiveTopology::TriangleStrip,
                    cull_mode: Some(if is_back { wgpu::Face::Front } else { wgpu::Face::Back }),
                    ..Default::default()
                },
                fragment_entry_point: Some("fs_textured_quad"),
                color_target: Some(wgpu::ColorTargetState {
                    blend: is_back.then_some(wgpu::BlendState::ALPHA_BLENDING),
                    ..view_format.color_format.into()
                }),
                depth: Some(create_depth_state(depth_access)),
                sample_count: view_format.sample_count,
                multiview_mask: view_format.multiview_mask,
                ..RenderPipelineBuilder::new("textured quad", &module, "vs_textured_quad")
            }
            .build(gpu)
        };
        Self {
            front_pipeline: create_pipeline(QuadSide::Front),
            back_pipeline: create_pipeline(QuadSide::Back),
        }
    }

    /// Uploads `quads`, with positions relative to `scene_origin`.
    pub fn upload_quads(
        &self,
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        quads: &[TexturedQuad],
        scene_origin: DVec3,
    ) -> Result<UploadedQuads, RenderError> {
        let mut vertices = Vec::new();
        let mut textures = Vec::new();
        for quad in quads {
            vertices.extend(CORNERS.map(|corner| QuadVertex {
                position: (quad.rectangle.point(corner) - scene_origin).as_vec3(),
                uv: dvec2(corner.x, 1.0 - corner.y).as_vec2(),
            }));
            textures.push(layouts.bind_sampled_texture(gpu, quad.texture));
        }
        Ok(UploadedQuads {
            front_pipeline: self.front_pipeline.clone(),
            back_pipeline: self.back_pipeline.clone(),
            vertices: gpu.upload_buffer("textured quads", &vertices, wgpu::BufferUsages::VERTEX)?,
            textures,
        })
    }
}

impl UploadedQuads {
    /// Draws the quads whose `side` faces the camera.
    pub fn draw_side(&self, pass: &mut wgpu::RenderPass, side: QuadSide) {
        pass.set_pipeline(match side {
            QuadSide::Front => &self.front_pipeline,
            QuadSide::Back => &self.back_pipeline,
        });
        pass.set_vertex_buffer(0, self.vertices.slice(..));
        for (quad_index, texture) in self.textures.iter().enumerate() {
            let first_vertex = (quad_index * CORNERS.len()) as u32;
            pass.set_bind_group(1, texture, &[]);
            pass.draw(first_vertex..first_vertex + CORNERS.len() as u32, 0..1);
        }
    }
}
