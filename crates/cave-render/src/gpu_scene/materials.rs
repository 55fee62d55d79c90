//! Packs materials for the mesh shader.

use cave_scene::{Material, TextureSlot};
use glam::uvec2;

use super::texture_layout::TextureArrayLayout;
use crate::error::RenderError;
use crate::gpu::Gpu;
use crate::shader_types::GpuMaterial;

// The layout of the table, as in `shaders/lib/material.wgsl`.
const MATERIALS_PER_ROW: usize = 1024;
const TEXELS_PER_MATERIAL: usize = size_of::<GpuMaterial>() / size_of::<[u32; 4]>();

/// Returns the texture that has a [`GpuMaterial`] for each of `materials`.
pub(super) fn upload_materials(
    gpu: &Gpu,
    materials: &[Material],
    texture_layout: &TextureArrayLayout,
) -> Result<wgpu::TextureView, RenderError> {
    let row_count = materials.len() / MATERIALS_PER_ROW + 1;
    let size = uvec2((MATERIALS_PER_ROW * TEXELS_PER_MATERIAL) as u32, row_count as u32);
    gpu.check_texture_size("materials", size)?;
    let mut table =
        Vec::from_iter(materials.iter().map(|material| pack_material(material, texture_layout)));
    table.resize(row_count * MATERIALS_PER_ROW, GpuMaterial::default());
    let format = wgpu::TextureFormat::Rgba32Uint;
    Ok(gpu.upload_texture("materials", size, format, bytemuck::cast_slice(&table)))
}

fn pack_material(material: &Material, texture_layout: &TextureArrayLayout) -> GpuMaterial {
    let [base_color_layer, other_layers @ ..] = texture_layout.get_layers(material);
    let mut second_uv_set_bits = 0;
    for (slot, texture) in material.textures.iter().enumerate() {
        if texture.is_some_and(|texture| texture.uses_second_uv_set) {
            second_uv_set_bits |= 1 << slot;
        }
    }
    // A slot without a texture samples white, which is not a neutral normal.
    let has_normal_map = material.texture(TextureSlot::Normal).is_some();
    GpuMaterial {
        base_color: material.color,
        emissive: material.emissive,
        flags: u32::from_le_bytes([
            second_uv_set_bits,
            base_color_layer,
            to_unorm8(material.metallic),
            to_unorm8(material.roughness),
        ]),
        normal_scale: if has_normal_map { material.normal_scale } else { 0.0 },
        occlusion_strength: material.occlusion_strength.clamp(0.0, 1.0),
        alpha_cutoff: material.alpha_cutoff,
        texture_layers: u32::from_le_bytes(other_layers),
    }
}

fn to_unorm8(fraction: f32) -> u8 {
    (fraction * 255.0).round() as u8
}
