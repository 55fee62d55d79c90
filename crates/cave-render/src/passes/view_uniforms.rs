//! The uniform buffer and bind group of the cameras of one render pass.

use cave_cluster::frame::EyeView;
use cave_geometry::{Camera, Plane};
use glam::{DMat4, DVec4, Mat4};

use crate::bind_groups::{BindGroupLayouts, ViewBindings};
use crate::error::RenderError;
use crate::gpu::Gpu;
use crate::gpu_scene::GpuScene;
use crate::shader_types::{ViewUniform, encode_plane};

/// How one shadow map is sampled. The default denotes an unused map.
#[derive(Clone, Copy, Default)]
pub(crate) struct ShadowProjection {
    pub clip_from_world: DMat4,
    /// The width of a texel in metres.
    pub texel_size: f64,
}

/// The parameters that all views of a frame share. Positions are in world space.
#[derive(Default)]
pub(crate) struct SharedViewParams {
    /// For the near, the far and the dynamic shadow map.
    pub shadow_projections: [ShadowProjection; 3],
    pub clip_plane: Option<Plane>,
    /// The fields that do not depend on the camera, and `head_position` in world space.
    pub uniform: ViewUniform,
}

pub(crate) struct ViewUniforms {
    buffer: wgpu::Buffer,
    bind_group: wgpu::BindGroup,
}

impl ViewUniforms {
    pub fn new(
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        scene: &GpuScene,
    ) -> Result<Self, RenderError> {
        let buffer = gpu.create_uniform_buffer::<ViewUniform>("view")?;
        let bindings = ViewBindings { view: &buffer, materials: &scene.materials };
        Ok(Self { bind_group: gpu.create_bind_group(&layouts.view, &bindings), buffer })
    }

    /// Writes the uniforms of a pass that draws `first_view`, and with multiview `second_view`.
    pub fn write_views(
        &self,
        gpu: &Gpu,
        first_view: &EyeView,
        second_view: &EyeView,
        shared: &SharedViewParams,
    ) {
        let cameras = [&first_view.camera, &second_view.camera];
        // The shaders subtract the rounded position, so the matrices must use it too.
        let eye_position = first_view.eye.as_vec3();
        let world_from_relative = DMat4::from_translation(eye_position.into());
        let shadows = shared.shadow_projections;
        let uniform = ViewUniform {
            clip_from_relative: cameras
                .map(|camera| (camera.clip_from_world() * world_from_relative).as_mat4()),
            shadow_from_relative: shadows
                .map(|shadow| (shadow.clip_from_world * world_from_relative).as_mat4()),
            shadow_texel_sizes: shadows.map(|shadow| shadow.texel_size as f32).into(),
            ray_from_clip: cameras.map(compute_ray_from_clip),
            second_eye_offset: (second_view.eye - eye_position.as_dvec3()).as_vec3(),
            eye_position,
            head_position: shared.uniform.head_position - eye_position,
            clip_plane: encode_plane(shared.clip_plane, eye_position.into()),
            ..shared.uniform
        };
        gpu.write_buffer(&self.buffer, 0, &[uniform]);
    }

    pub fn buffer(&self) -> &wgpu::Buffer {
        &self.buffer
    }

    pub fn bind_to_pass(&self, pass: &mut wgpu::RenderPass) {
        pass.set_bind_group(0, &self.bind_group, &[]);
    }
}

/// Returns the matrix that maps clip-space (x, y, 1, 0) to an unnormalized world-space direction.
fn compute_ray_from_clip(camera: &Camera) -> Mat4 {
    let [lower_left, lower_right, upper_right, _] =
        camera.corners_at(1.0).map(|corner| corner - camera.pose.position);
    DMat4::from_cols(
        (lower_right - lower_left).extend(0.0),
        (upper_right - lower_right).extend(0.0),
        (lower_left + upper_right).extend(0.0),
        DVec4::ZERO,
    )
    .as_mat4()
}
