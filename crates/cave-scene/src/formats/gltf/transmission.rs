//! Approximates `KHR_materials_transmission` by alpha blending.

use serde_json::Value;

use super::extensions::read_f32_or;
use crate::formats::texture_baker::{Operation, Texel, TextureBaker};
use crate::{AlphaMode, Material, Texture, TextureSlot};

/// Makes `material` blended, unless it transmits nothing. The red channel of `texture` multiplies
/// the `transmissionFactor` of `extension`. Metals do not transmit.
pub(super) fn apply_transmission(
    material: &mut Material,
    extension: &Value,
    texture: Option<Texture>,
    baker: &mut TextureBaker,
) {
    let factor = read_f32_or(&extension["transmissionFactor"], 0.0);
    let Material { color, metallic, alpha_mode, alpha_cutoff, .. } = *material;
    let color_texture = material.texture(TextureSlot::BaseColor);
    let metallic_texture =
        material.texture(TextureSlot::MetallicRoughness).filter(|_| metallic > 0.0);
    if factor <= 0.0 || (metallic >= 1.0 && metallic_texture.is_none()) {
        return;
    }
    let compute_alpha = |[color_texel, transmission_texel, metallic_texel]: [Texel; 3]| {
        let alpha = color.w * color_texel.to_data().w;
        let coverage = match alpha_mode {
            AlphaMode::Opaque => 1.0,
            AlphaMode::Mask => f32::from(alpha >= alpha_cutoff),
            AlphaMode::Blend => alpha,
        };
        let dielectric_fraction = 1.0 - metallic * metallic_texel.to_data().z;
        let transmission = factor * transmission_texel.to_data().x * dielectric_fraction;
        coverage * Material::compute_transmissive_opacity(transmission)
    };
    material.alpha_mode = AlphaMode::Blend;
    let inputs = [color_texture, texture, metallic_texture];
    let parameters = [factor, color.w, metallic, f32::from(alpha_mode as u8), alpha_cutoff];
    let baked = baker.bake(Operation::new("transmission", &parameters), inputs, |texels| {
        texels[0].with_alpha(compute_alpha(texels))
    });
    material.color.w = if baked.is_some() { 1.0 } else { compute_alpha([Texel::WHITE; 3]) };
    *material.texture_mut(TextureSlot::BaseColor) = baked;
}
