//! Draws the wand's ray. `wand_ray.wgsl` generates its geometry from the view uniforms.

use cave_cluster::navigation::{NavigationState, RayState};
use glam::{Vec3, vec3};

use crate::bind_groups::BindGroupLayouts;
use crate::gpu::{DepthAccess, Gpu, RenderPipelineBuilder, ViewFormat, create_depth_state};
use crate::shader_types::ViewUniform;
use crate::shaders;

/// The number of quads around the ray, as in the shader.
const SEGMENT_COUNT: u32 = 8;
/// The number of quads along the ray, which is one less than the shader's number of rings.
const BAND_COUNT: u32 = 6;
const VERTICES_PER_QUAD: u32 = 6;

/// In room metres.
const RAY_RADIUS: f32 = 0.003;
/// The tip's radius grows by this for each metre of length, so that it is visible at any distance.
const TIP_RADIUS_PER_METRE: f32 = 0.008;

const BLUE: Vec3 = vec3(0.25, 0.6, 1.0);
const GREEN: Vec3 = vec3(0.1, 1.0, 0.2);
const ORANGE: Vec3 = vec3(1.0, 0.45, 0.05);

pub(crate) struct WandRayPass {
    pipeline: wgpu::RenderPipeline,
}

struct RayStyle {
    color: Vec3,
    tip_scale: f32,
}

impl WandRayPass {
    pub fn new(gpu: &Gpu, layouts: &BindGroupLayouts, view_format: ViewFormat) -> Self {
        let module = shaders::WAND_RAY.create_view_module(&gpu.device, view_format.multiview_mask);
        let builder = RenderPipelineBuilder {
            bind_group_layouts: &[&layouts.view],
            fragment_entry_point: Some("fs_wand_ray"),
            color_target: Some(view_format.color_format.into()),
            depth: Some(create_depth_state(DepthAccess::TestAndWrite)),
            sample_count: view_format.sample_count,
            multiview_mask: view_format.multiview_mask,
            ..RenderPipelineBuilder::new("wand ray", &module, "vs_wand_ray")
        };
        Self { pipeline: builder.build(gpu) }
    }

    pub fn draw_ray(&self, pass: &mut wgpu::RenderPass) {
        pass.set_pipeline(&self.pipeline);
        pass.draw(0..BAND_COUNT * SEGMENT_COUNT * VERTICES_PER_QUAD, 0..1);
    }
}

/// Sets the `wand_ray_` fields of `uniform`, whose `head_position` must be in world space.
pub(crate) fn set_wand_ray_uniforms(uniform: &mut ViewUniform, navigation: &NavigationState) {
    let Some(ray) = navigation.ray else {
        return;
    };
    let style = match ray.state {
        RayState::Miss => RayStyle { color: BLUE, tip_scale: 0.25 },
        RayState::Hit => RayStyle { color: BLUE, tip_scale: 1.0 },
        RayState::TeleportTarget => RayStyle { color: GREEN, tip_scale: 2.0 },
        RayState::Grabbing => RayStyle { color: ORANGE, tip_scale: 1.0 },
    };
    let world_from_room = navigation.world_from_room;
    let room_scale = world_from_room.scale as f32;
    let start = world_from_room.transform_point(ray.start.into());
    let end = world_from_room.transform_point(ray.end.into());
    let tip_radius = 2.0 * RAY_RADIUS + TIP_RADIUS_PER_METRE * ray.start.distance(ray.end);
    uniform.wand_ray_start = (start - uniform.head_position.as_dvec3()).as_vec3();
    uniform.wand_ray_vector = (end - start).as_vec3();
    uniform.wand_ray_radius = RAY_RADIUS * room_scale;
    uniform.wand_ray_tip_radius = style.tip_scale * tip_radius * room_scale;
    uniform.wand_ray_color = style.color;
}
