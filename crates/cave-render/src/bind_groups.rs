//! The bind groups that several passes share. Group indices go by rate of change: 0 for the view,
//! 1 for a batch's textures or points, and 2 for lighting.

use crate::gpu::{Gpu, declare_bind_group};

declare_bind_group! {
    /// One camera, and the scene's materials.
    struct ViewBindings in VERTEX_FRAGMENT {
        0 => view: UniformBuffer,
        1 => materials: UnsignedTexture,
    }
}

declare_bind_group! {
    /// The array textures of a batch of meshes.
    struct MaterialTextureBindings in FRAGMENT {
        0 => base_color_texture: TextureArray,
        1 => base_color_sampler: Sampler,
        2 => emissive_texture: TextureArray,
        3 => emissive_sampler: Sampler,
        4 => metallic_roughness_texture: TextureArray,
        5 => metallic_roughness_sampler: Sampler,
        6 => normal_texture: TextureArray,
        7 => normal_sampler: Sampler,
        8 => occlusion_texture: TextureArray,
        9 => occlusion_sampler: Sampler,
    }
}

declare_bind_group! {
    /// The points of a batch of point clouds.
    struct PointBindings in VERTEX | COMPUTE {
        0 => points: ReadOnlyBuffer,
    }
}

declare_bind_group! {
    /// The environment, the punctual lights and the shadow maps.
    struct LightingBindings in VERTEX_FRAGMENT {
        0 => environment_map: Texture,
        1 => prefiltered_environment_map: Texture,
        2 => environment_sampler: Sampler,
        3 => lights: ReadOnlyBuffer,
        4 => shadow_sampler: ComparisonSampler,
        5 => near_shadow_map: DepthTexture,
        6 => far_shadow_map: DepthTexture,
        7 => dynamic_shadow_map: DepthTexture,
    }
}

declare_bind_group! {
    /// One texture with a bilinear sampler.
    struct SampledTextureBindings in FRAGMENT {
        0 => source_texture: Texture,
        1 => source_sampler: Sampler,
    }
}

/// The layouts of the shared bind groups. Clones refer to the same GPU objects.
#[derive(Clone)]
pub(crate) struct BindGroupLayouts {
    pub view: wgpu::BindGroupLayout,
    pub material_textures: wgpu::BindGroupLayout,
    pub points: wgpu::BindGroupLayout,
    pub lighting: wgpu::BindGroupLayout,
    pub sampled_texture: wgpu::BindGroupLayout,
    bilinear_sampler: wgpu::Sampler,
}

impl BindGroupLayouts {
    pub fn new(gpu: &Gpu) -> Self {
        Self {
            view: gpu.create_bind_group_layout::<ViewBindings>(),
            material_textures: gpu.create_bind_group_layout::<MaterialTextureBindings>(),
            points: gpu.create_bind_group_layout::<PointBindings>(),
            lighting: gpu.create_bind_group_layout::<LightingBindings>(),
            sampled_texture: gpu.create_bind_group_layout::<SampledTextureBindings>(),
            bilinear_sampler: gpu.create_bilinear_sampler(),
        }
    }

    /// Creates a bind group of `texture` for the layout `sampled_texture`.
    pub fn bind_sampled_texture(&self, gpu: &Gpu, texture: &wgpu::TextureView) -> wgpu::BindGroup {
        let bindings = SampledTextureBindings {
            source_texture: texture,
            source_sampler: &self.bilinear_sampler,
        };
        gpu.create_bind_group(&self.sampled_texture, &bindings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::assert_bindings_match;
    use crate::shaders;

    #[test]
    fn bindings_match_wgsl() {
        assert_bindings_match::<ViewBindings>(&shaders::MESH, 0);
        assert_bindings_match::<MaterialTextureBindings>(&shaders::MESH, 1);
        assert_bindings_match::<LightingBindings>(&shaders::MESH, 2);
        assert_bindings_match::<ViewBindings>(&shaders::POINTS, 0);
        assert_bindings_match::<PointBindings>(&shaders::POINTS, 1);
        assert_bindings_match::<SampledTextureBindings>(&shaders::LABELS, 1);
        assert_bindings_match::<SampledTextureBindings>(&shaders::TEXTURED_QUAD, 1);
    }
}
