//! Draws the application's text labels, as one quad for each glyph and one for each background.
//! `labels.wgsl` orients them towards the head.

use bytemuck::{Pod, Zeroable};
use cave_scene::{Label, MAX_LABEL_CHARACTERS};
use epaint::{Rect, vec2};
use glam::{DVec3, UVec2, Vec3};
use wgpu::BufferUsages;

use crate::bind_groups::BindGroupLayouts;
use crate::error::RenderError;
use crate::glyph_layout::{GlyphAtlas, TextLayout, TextStyle};
use crate::gpu::{DepthAccess, Gpu, RenderPipelineBuilder, ViewFormat, create_depth_state};
use crate::shaders;

// These lengths are in texels of the glyph atlas.
const LABEL_STYLE: TextStyle =
    TextStyle { font_size: 40.0, max_width: 1000.0, max_row_count: usize::MAX };
const BACKGROUND_PADDING: epaint::Vec2 = vec2(12.0, 4.0);
/// From a label's anchor to the bottom of its text.
const ANCHOR_GAP: f32 = 24.0;

const QUAD_LAYOUT: wgpu::VertexBufferLayout = wgpu::VertexBufferLayout {
    array_stride: size_of::<GlyphQuad>() as u64,
    step_mode: wgpu::VertexStepMode::Instance,
    attributes: &wgpu::vertex_attr_array![0 => Float32x3, 1 => Float32x4, 2 => Float32x4],
};

/// The shader's `QuadInput`, which documents the fields.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct GlyphQuad {
    anchor_from_head: Vec3,
    label_rect: [f32; 4],
    atlas_rect: [f32; 4],
}

pub(crate) struct LabelPass {
    pipeline: wgpu::RenderPipeline,
    /// Created for the first label.
    atlas: Option<GlyphAtlas>,
    atlas_bind_group: Option<wgpu::BindGroup>,
    quad_buffer: wgpu::Buffer,
    quad_count: u32,
}

impl LabelPass {
    pub fn new(
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        view_format: ViewFormat,
    ) -> Result<Self, RenderError> {
        let module = shaders::LABELS.create_view_module(&gpu.device, view_format.multiview_mask);
        let builder = RenderPipelineBuilder {
            bind_group_layouts: &[&layouts.view, &layouts.sampled_texture],
            vertex_buffers: &[Some(QUAD_LAYOUT)],
            primitive: wgpu::PrimitiveState {
                topology: wgpu::PrimitiveTopology::TriangleStrip,
                ..Default::default()
            },
            fragment_entry_point: Some("fs_label"),
            color_target: Some(wgpu::ColorTargetState {
                blend: Some(wgpu::BlendState::ALPHA_BLENDING),
                ..view_format.color_format.into()
            }),
            // The scene never hides a label, since a partly hidden one cannot be read.
            depth: Some(wgpu::DepthStencilState {
                depth_compare: Some(wgpu::CompareFunction::Always),
                ..create_depth_state(DepthAccess::Test)
            }),
            sample_count: view_format.sample_count,
            multiview_mask: view_format.multiview_mask,
            ..RenderPipelineBuilder::new("labels", &module, "vs_label")
        };
        Ok(Self {
            pipeline: builder.build(gpu),
            atlas: None,
            atlas_bind_group: None,
            quad_buffer: gpu.create_buffer(
                "label quads",
                MAX_LABEL_CHARACTERS * size_of::<GlyphQuad>(),
                BufferUsages::VERTEX | BufferUsages::COPY_DST,
            )?,
            quad_count: 0,
        })
    }

    /// Lays out `labels` back to front from `head_position`, and uploads their quads.
    pub fn upload_labels(
        &mut self,
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        labels: &[Label],
        head_position: DVec3,
    ) {
        self.quad_count = 0;
        let mut labels: Vec<&Label> =
            labels.iter().filter(|label| !label.text.is_empty()).collect();
        if labels.is_empty() {
            return;
        }
        let squared_distance = |label: &Label| label.position.distance_squared(head_position);
        labels.sort_by(|left, right| squared_distance(right).total_cmp(&squared_distance(left)));

        let atlas = self.atlas.get_or_insert_with(GlyphAtlas::new);
        atlas.begin_frame();
        let mut quads = Vec::new();
        for label in labels {
            let layout = atlas.layout_text(&label.text, &LABEL_STYLE);
            append_label_quads(&mut quads, &layout, (label.position - head_position).as_vec3());
        }
        if atlas.take_changed_flag() {
            let coverage = atlas.to_coverage_image();
            let size = UVec2::from(coverage.dimensions());
            let format = wgpu::TextureFormat::R8Unorm;
            let texture = gpu.upload_texture("glyph atlas", size, format, &coverage);
            self.atlas_bind_group = Some(layouts.bind_sampled_texture(gpu, &texture));
        }

        // The draw list limits characters, but one character may have several glyphs.
        let nearest_quads = &quads[quads.len().saturating_sub(MAX_LABEL_CHARACTERS)..];
        gpu.queue.write_buffer(&self.quad_buffer, 0, bytemuck::cast_slice(nearest_quads));
        self.quad_count = nearest_quads.len() as u32;
    }

    pub fn draw_labels(&self, pass: &mut wgpu::RenderPass) {
        if self.quad_count == 0 {
            return;
        }
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(1, self.atlas_bind_group.as_ref(), &[]);
        pass.set_vertex_buffer(0, self.quad_buffer.slice(..));
        pass.draw(0..4, 0..self.quad_count);
    }
}

/// Appends the background quad of one label, followed by its glyphs.
fn append_label_quads(quads: &mut Vec<GlyphQuad>, layout: &TextLayout, anchor_from_head: Vec3) {
    let anchor = vec2(0.0, layout.height() + ANCHOR_GAP);
    let background = layout.bounds().expand2(BACKGROUND_PADDING).translate(-anchor);
    quads.push(GlyphQuad {
        anchor_from_head,
        label_rect: pack_rect(background),
        atlas_rect: [0.0; 4],
    });
    for glyph in layout.glyphs() {
        let top_left = glyph.origin - anchor + glyph.bearing;
        let atlas_rect =
            [glyph.atlas_min.x, glyph.atlas_min.y, glyph.atlas_max.x, glyph.atlas_max.y];
        quads.push(GlyphQuad {
            anchor_from_head,
            label_rect: pack_rect(Rect::from_min_size(top_left, glyph.size)),
            atlas_rect: atlas_rect.map(f32::from),
        });
    }
}

fn pack_rect(rect: Rect) -> [f32; 4] {
    [rect.min.x, rect.min.y, rect.max.x, rect.max.y]
}
