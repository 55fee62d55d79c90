//! A scene's light sources on the GPU: the environment and the punctual lights.

use std::borrow::Cow;
use std::f32::consts::PI;

use cave_scene::{EnvironmentMap, Light, RenderScene};
use glam::{UVec2, Vec3};
use wgpu::{BufferUsages, FilterMode, TextureFormat, TextureUsages};

use crate::bind_groups::{BindGroupLayouts, LightingBindings};
use crate::error::RenderError;
use crate::gpu::{Gpu, TextureOptions};
use crate::shader_types::GpuLight;

/// Every light is evaluated for every pixel, so only this many of the brightest are used.
const MAX_LIGHT_COUNT: usize = 32;
/// Radiance is clamped to this, which is below the largest half-precision value of 65,504.
const MAX_RADIANCE: f32 = 6e4;

pub(crate) struct Lighting {
    /// If false, the shaders use the procedural sky.
    pub has_environment_map: bool,
    /// The number of punctual lights in use.
    pub light_count: usize,
    environment_map: wgpu::TextureView,
    prefiltered_environment_map: wgpu::TextureView,
    lights: wgpu::Buffer,
}

pub(crate) struct ShadowMapViews<'a> {
    pub near: &'a wgpu::TextureView,
    pub far: &'a wgpu::TextureView,
    pub dynamic: &'a wgpu::TextureView,
}

impl Lighting {
    pub fn new(gpu: &Gpu, scene: &RenderScene) -> Result<Self, RenderError> {
        let environment = scene.environment.as_ref();
        let black = EnvironmentMap { size: UVec2::ONE, pixels: vec![Vec3::ZERO] };
        let sky = environment.map_or(&black, |environment| &environment.sky);
        let prefiltered = environment.map_or(&black, |environment| &environment.prefiltered);
        let sky_mip_level_count = sky.size.max_element().ilog2() + 1;

        let mut lights: Vec<GpuLight> = scene.lights.iter().map(pack_light).collect();
        lights
            .sort_by(|left, right| right.color.element_sum().total_cmp(&left.color.element_sum()));
        lights.resize(MAX_LIGHT_COUNT, GpuLight::default());
        Ok(Self {
            has_environment_map: environment.is_some(),
            light_count: scene.lights.len().min(MAX_LIGHT_COUNT),
            environment_map: upload_environment_map(gpu, sky, sky_mip_level_count)?,
            prefiltered_environment_map: upload_environment_map(gpu, prefiltered, 1)?,
            lights: gpu.upload_buffer("lights", &lights, BufferUsages::STORAGE)?,
        })
    }

    pub fn create_bind_group(
        &self,
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        shadow_maps: &ShadowMapViews,
    ) -> wgpu::BindGroup {
        let environment_sampler = gpu.device.create_sampler(&wgpu::SamplerDescriptor {
            label: Some("environment map"),
            address_mode_u: wgpu::AddressMode::Repeat,
            mag_filter: FilterMode::Linear,
            min_filter: FilterMode::Linear,
            mipmap_filter: wgpu::MipmapFilterMode::Linear,
            ..Default::default()
        });
        let shadow_sampler = gpu.device.create_sampler(&wgpu::SamplerDescriptor {
            label: Some("shadow map"),
            mag_filter: FilterMode::Linear,
            min_filter: FilterMode::Linear,
            compare: Some(wgpu::CompareFunction::GreaterEqual),
            ..Default::default()
        });
        let bindings = LightingBindings {
            environment_map: &self.environment_map,
            prefiltered_environment_map: &self.prefiltered_environment_map,
            environment_sampler: &environment_sampler,
            lights: &self.lights,
            shadow_sampler: &shadow_sampler,
            near_shadow_map: shadow_maps.near,
            far_shadow_map: shadow_maps.far,
            dynamic_shadow_map: shadow_maps.dynamic,
        };
        gpu.create_bind_group(&layouts.lighting, &bindings)
    }
}

fn pack_light(light: &Light) -> GpuLight {
    let (reverse_direction, scale) = light.transform.z_axis.as_vec3().normalize_and_length();
    // Without a cone, these cosines give full intensity in every direction.
    let inner_cosine = light.cone.as_ref().map_or(-1.0, |cone| cone.inner_angle.cos());
    let outer_cosine = light.cone.as_ref().map_or(-2.0, |cone| cone.outer_angle.cos());
    let cone_scale = 1.0 / (inner_cosine - outer_cosine).max(1e-3);
    let inverse_range_squared =
        if light.is_directional { 0.0 } else { (light.range * scale).powi(-2).min(1e30) };
    // The inverse-square law would otherwise dim the lights of an enlarged model.
    let intensity_scale = if light.is_directional { 1.0 } else { scale * scale };
    GpuLight {
        position: light.transform.translation.as_vec3(),
        inverse_range_squared,
        reverse_direction,
        cone_scale,
        color: light.color / PI * intensity_scale,
        cone_offset: -outer_cosine * cone_scale,
        is_directional: light.is_directional.into(),
        padding: [0; 3],
    }
}

/// Uploads `map` in half precision, with mip levels that are downsampled on the CPU.
fn upload_environment_map(
    gpu: &Gpu,
    map: &EnvironmentMap,
    mip_level_count: u32,
) -> Result<wgpu::TextureView, RenderError> {
    let usage = TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST;
    let texture = gpu.create_texture_with_options(&TextureOptions {
        mip_level_count,
        ..TextureOptions::new("environment map", map.size, TextureFormat::Rgba16Float, usage)
    })?;
    let mut mip = Cow::Borrowed(map);
    for mip_level in 0..mip_level_count {
        if mip_level > 0 {
            mip = Cow::Owned(mip.downsample());
        }
        let texels: Vec<[u16; 4]> = mip.pixels.iter().copied().map(to_half_rgba).collect();
        gpu.write_texture(&texture, mip_level, bytemuck::cast_slice(&texels));
    }
    Ok(texture.create_view(&Default::default()))
}

fn to_half_rgba(radiance: Vec3) -> [u16; 4] {
    radiance.min(Vec3::splat(MAX_RADIANCE)).extend(1.0).to_array().map(meshopt::quantize_half)
}
