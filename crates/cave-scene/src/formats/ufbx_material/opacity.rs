//! Reads the constant opacity and the opacity map of FBX and MTL materials.

use std::collections::BTreeMap;

use glam::Vec3;
use ufbx::ShaderType;

use super::{read_scalar, read_vector};
use crate::formats::alpha_modes::has_transparency;
use crate::formats::texture_baker::{Operation, TextureBaker};
use crate::{AlphaMode, Material, Model, Texture, TextureSlot};

const GREEN_CHANNEL: usize = 1;
const ALPHA_CHANNEL: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct OpacityMap {
    texture: Texture,
    /// The channel that the MTL option `-imfchan` selects.
    channel: Option<usize>,
    /// Whether white is transparent, as in the MTL statement `map_Tr`.
    is_inverted: bool,
}

/// Returns the opacity map of `source`, after passing its texture to `add_texture`.
pub(super) fn find_map(
    source: &ufbx::Material,
    add_texture: impl FnOnce(&ufbx::Texture) -> Option<Texture>,
) -> Option<OpacityMap> {
    let opacity_texture = find_opacity_texture(source);
    let transparency_map = source.textures.iter().find(|map| &*map.material_prop == "Tr");
    let texture = opacity_texture.or(transparency_map.map(|map| &*map.texture))?;
    let channel_option = texture.element.props.find_prop("imfchan");
    let channel = channel_option.and_then(|option| match option.value_str.as_bytes().first()? {
        b'l' => Some(GREEN_CHANNEL),
        letter => b"rgbm".iter().position(|channel| channel == letter),
    });
    Some(OpacityMap {
        texture: add_texture(texture)?,
        channel,
        is_inverted: opacity_texture.is_none(),
    })
}

/// Despite the names of the FBX properties, exporters connect textures in which white is opaque.
fn find_opacity_texture(source: &ufbx::Material) -> Option<&ufbx::Texture> {
    let fbx = &source.fbx;
    let maps = [&source.pbr.opacity, &fbx.transparency_color, &fbx.transparency_factor];
    maps.into_iter().find_map(|map| map.texture.as_deref())
}

/// Sets the alpha of each of `materials` to the constant opacity of its entry in `sources`.
pub(super) fn apply_constants(materials: &mut [Material], sources: &[&ufbx::Material]) {
    let opacities: Vec<_> = sources.iter().map(|source| read_opacity(source)).collect();
    // Nobody exports an invisible model, so this exporter has written transparency as opacity.
    if opacities.iter().all(|&opacity| opacity <= 0.0) {
        return;
    }
    for (material, opacity) in materials.iter_mut().zip(opacities) {
        if opacity < 1.0 {
            material.color.w = opacity.max(0.0);
            material.alpha_mode = AlphaMode::Blend;
        }
    }
}

fn read_opacity(source: &ufbx::Material) -> f32 {
    let property = source.element.props.find_prop("Opacity");
    let stated_opacity =
        read_scalar(&source.pbr.opacity).or(property.map(|property| property.value_vec4.x as f32));
    let has_map = find_opacity_texture(source).is_some();
    // Beside a map, exporters write zero as a placeholder.
    let opacity = stated_opacity.filter(|&opacity| opacity > 0.0 || !has_map).unwrap_or(1.0);
    match source.shader_type {
        ShaderType::WavefrontMtl | ShaderType::BlenderPhong => opacity,
        ShaderType::Unknown | ShaderType::FbxLambert | ShaderType::FbxPhong => {
            if opacity < 1.0 || has_map { opacity } else { 1.0 - read_fbx_transparency(source) }
        }
        _ => {
            let transmission = read_scalar(&source.pbr.transmission_factor).unwrap_or(0.0);
            opacity * Material::compute_transmissive_opacity(transmission)
        }
    }
}

/// Returns `TransparencyFactor` times `TransparentColor`. Maya varies the colour and 3ds Max the
/// factor. Some exporters leave the other one at its default, or set both to 1 for opaque surfaces.
fn read_fbx_transparency(source: &ufbx::Material) -> f32 {
    let factor = read_scalar(&source.fbx.transparency_factor).unwrap_or(1.0);
    let color = read_vector(&source.fbx.transparency_color).unwrap_or(Vec3::ZERO);
    let transparency =
        if color == Vec3::ZERO { factor } else { factor * color.element_sum() / 3.0 };
    if (0.0..1.0).contains(&transparency) { transparency } else { 0.0 }
}

/// Merges each material's entry of `maps` into the alpha channel of its base colour texture.
pub(super) fn apply_maps(model: &mut Model, maps: &[Option<OpacityMap>]) {
    let mut baker = TextureBaker::new(&mut model.images);
    let mut has_alpha_by_image = BTreeMap::new();
    for (material, map) in model.materials.iter_mut().zip(maps) {
        let color_map = material.texture(TextureSlot::BaseColor);
        let Some(map) = map.filter(|map| !baker.get_image(map.texture).is_empty()) else {
            continue;
        };
        // Where one image is both maps, only its alpha channel can be the opacity.
        let is_color_map = color_map.is_some_and(|texture| texture.image == map.texture.image);
        let uses_alpha = is_color_map
            || *has_alpha_by_image
                .entry(map.texture.image)
                .or_insert_with(|| has_transparency(baker.get_image(map.texture)));
        let channel = map.channel.unwrap_or(if uses_alpha { ALPHA_CHANNEL } else { GREEN_CHANNEL });
        if is_color_map && channel == ALPHA_CHANNEL {
            continue;
        }
        let is_inverted = map.is_inverted && channel != ALPHA_CHANNEL;
        let operation = Operation::new("opacity map", &[channel as f32, is_inverted.into()]);
        *material.texture_mut(TextureSlot::BaseColor) =
            baker.bake(operation, [color_map, Some(map.texture)], |[color, opacity]| {
                let value = opacity.to_data()[channel];
                color.with_alpha(if is_inverted { 1.0 - value } else { value })
            });
    }
}
