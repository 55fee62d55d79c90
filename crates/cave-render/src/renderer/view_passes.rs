//! Records the passes that draw the eyes of one view group.

use cave_room::color::linear_from_bytes;

use super::{BACKDROP_COLOR, Renderer};
use crate::culling::EarlyPass;
use crate::gpu::TimestampPoint;
use crate::output::{EyePass, ViewGroupTargets};
use crate::passes::{QuadSide, UploadedQuads};

/// The index of the lighting bind group in `mesh.wgsl`.
const MESH_LIGHTING_GROUP: u32 = 2;

/// What the late pass draws besides the scene's objects.
pub(super) struct LatePassContents {
    pub shows_scene: bool,
    pub has_wand_ray: bool,
    pub textured_quads: Option<UploadedQuads>,
}

impl Renderer {
    /// Records two-pass occlusion culling and shading for all eyes of one view group.
    pub(super) fn draw_view_group(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        targets: &ViewGroupTargets,
        contents: &LatePassContents,
    ) {
        if let Some(point_targets) = &targets.point_targets {
            point_targets.clear_pixels(encoder);
        }
        self.draw_early_pass(encoder, targets);
        self.write_timestamp(encoder, TimestampPoint::CullingStart);
        if contents.shows_scene {
            targets.occlusion_culler.cull_late_pass(encoder, &self.culler);
        }
        self.write_timestamp(encoder, TimestampPoint::CullingEnd);
        if contents.shows_scene {
            self.rasterize_points(encoder, targets);
        }
        self.draw_late_pass(encoder, targets, contents);
        targets.occlusion_culler.refine_visibility(encoder, &self.culler);
    }

    fn draw_early_pass(&self, encoder: &mut wgpu::CommandEncoder, targets: &ViewGroupTargets) {
        let early_pass = targets.occlusion_culler.early_pass();
        if early_pass == EarlyPass::Disabled {
            return;
        }
        targets.occlusion_culler.cull_early_pass(encoder, &self.culler);
        if early_pass.draws_color() {
            self.rasterize_points(encoder, targets);
        }
        for (eye_index, pass_targets) in (0..).zip(&targets.passes) {
            if early_pass == EarlyPass::OccluderDepth {
                let mut pass = pass_targets.begin_occluder_pass(encoder);
                self.mesh_pass.draw_occluders(&mut pass, self.culled_scene());
            } else {
                let background = to_clear_color(self.scene_background());
                let mut pass = pass_targets.begin_color_pass(encoder, EyePass::Early, background);
                self.draw_opaque(&mut pass, targets, eye_index);
            }
        }
    }

    fn draw_late_pass(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        targets: &ViewGroupTargets,
        contents: &LatePassContents,
    ) {
        let eye_pass = EyePass::Late { preceded_by: targets.occlusion_culler.early_pass() };
        let background =
            if contents.shows_scene { self.scene_background() } else { BACKDROP_COLOR };
        for (eye_index, pass_targets) in (0..).zip(&targets.passes) {
            let mut pass =
                pass_targets.begin_color_pass(encoder, eye_pass, to_clear_color(background));
            if let Some(quads) = &contents.textured_quads {
                quads.draw_side(&mut pass, QuadSide::Front);
            }
            if contents.shows_scene {
                let culled = self.culled_scene();
                self.draw_opaque(&mut pass, targets, eye_index);
                if contents.has_wand_ray {
                    self.wand_ray_pass.draw_ray(&mut pass);
                }
                if let Some(sky_pass) = &self.sky_pass
                    && self.app_background.is_none()
                {
                    sky_pass.draw_sky(&mut pass, &self.lighting_bind_group);
                }
                self.mesh_pass.draw_transparent(&mut pass, culled, &targets.transparent_draws);
                self.label_pass.draw_labels(&mut pass);
            }
            if let Some(quads) = &contents.textured_quads {
                quads.draw_side(&mut pass, QuadSide::Back);
            }
        }
    }

    fn rasterize_points(&self, encoder: &mut wgpu::CommandEncoder, targets: &ViewGroupTargets) {
        if let Some(rasterizer) = &self.point_rasterizer
            && let Some(point_targets) = &targets.point_targets
        {
            rasterizer.rasterize_points(encoder, self.culled_scene(), point_targets);
        }
    }

    /// Draws the opaque objects of the last culling job, and all points rasterized so far.
    fn draw_opaque(&self, pass: &mut wgpu::RenderPass, targets: &ViewGroupTargets, eye_index: u32) {
        if let Some(point_targets) = &targets.point_targets {
            point_targets.draw_pixels(pass, eye_index);
        }
        pass.set_bind_group(MESH_LIGHTING_GROUP, &self.lighting_bind_group, &[]);
        self.mesh_pass.draw_opaque(pass, self.culled_scene());
    }

    /// Returns the sRGB clear colour. It is visible only where no sky is drawn.
    fn scene_background(&self) -> [u8; 3] {
        self.app_background.or(self.settings.scene.background).unwrap_or(BACKDROP_COLOR)
    }
}

fn to_clear_color(srgb: [u8; 3]) -> wgpu::Color {
    let linear = linear_from_bytes(srgb).as_dvec3();
    wgpu::Color { r: linear.x, g: linear.y, b: linear.z, a: 1.0 }
}
