//! Physically based materials, in the metallic-roughness model of glTF.

use glam::{Vec3, Vec4};
use serde::{Deserialize, Serialize};

/// How a material's alpha is interpreted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AlphaMode {
    /// Alpha is ignored.
    Opaque,
    /// Fragments whose alpha is below [`Material::alpha_cutoff`] are discarded.
    Mask,
    /// The surface is alpha-blended over the background.
    Blend,
}

/// How texture coordinates outside the range from 0 to 1 are mapped into it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum WrapMode {
    /// The image repeats.
    #[default]
    Repeat,
    /// The image repeats, mirrored at each edge.
    Mirror,
    /// The edge texels extend outwards.
    Clamp,
}

/// The sampler state of a texture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SamplerSettings {
    /// The horizontal wrap mode.
    pub wrap_u: WrapMode,
    /// The vertical wrap mode.
    pub wrap_v: WrapMode,
    /// Whether magnification uses nearest-neighbour filtering instead of linear filtering.
    pub nearest_filter: bool,
}

/// A material's reference to an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Texture {
    /// The index of the image in the scene's images.
    pub image: usize,
    /// How the image is sampled.
    pub sampler: SamplerSettings,
    /// Whether it is sampled with the vertices' second set of texture coordinates.
    pub uses_second_uv_set: bool,
}

/// The role of a texture in a material.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextureSlot {
    /// The base colour in sRGB, with alpha.
    BaseColor,
    /// The emitted colour in sRGB.
    Emissive,
    /// Roughness in the green channel, and metalness in the blue channel.
    MetallicRoughness,
    /// A tangent-space normal map: red points to the image's right, green to its top, and blue out
    /// of the surface.
    Normal,
    /// Ambient occlusion in the red channel.
    Occlusion,
}

impl TextureSlot {
    /// All slots, in the order of [`Material::textures`].
    pub const ALL: [Self; 5] =
        [Self::BaseColor, Self::Emissive, Self::MetallicRoughness, Self::Normal, Self::Occlusion];
}

/// The transfer function of an image's colour channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ColorSpace {
    /// The values are proportional to the quantity that they store.
    Linear,
    /// The values are sRGB colours.
    Srgb,
}

impl ColorSpace {
    pub(crate) fn from_slot(slot: TextureSlot) -> Self {
        match slot {
            TextureSlot::BaseColor | TextureSlot::Emissive => Self::Srgb,
            TextureSlot::MetallicRoughness | TextureSlot::Normal | TextureSlot::Occlusion => {
                Self::Linear
            }
        }
    }
}

/// The appearance of a surface. Colours are linear, and each texture multiplies its factors.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Material {
    /// The base colour, as RGBA.
    pub color: Vec4,
    /// The emitted radiance.
    pub emissive: Vec3,
    /// The metalness, from 0 to 1.
    pub metallic: f32,
    /// The perceptual roughness, from 0 to 1.
    pub roughness: f32,
    /// How alpha is interpreted.
    pub alpha_mode: AlphaMode,
    /// The alpha threshold of [`AlphaMode::Mask`].
    pub alpha_cutoff: f32,
    /// Whether back faces are drawn.
    pub double_sided: bool,
    /// Whether the base colour is displayed without lighting.
    pub unlit: bool,
    /// The factor for the X and Y components of the normal map.
    pub normal_scale: f32,
    /// The weight of the occlusion texture, from 0 to 1.
    pub occlusion_strength: f32,
    /// The textures, indexed by [`TextureSlot`].
    pub textures: [Option<Texture>; 5],
}

/// A rough, white, opaque dielectric.
impl Default for Material {
    fn default() -> Self {
        Self {
            color: Vec4::ONE,
            emissive: Vec3::ZERO,
            metallic: 0.0,
            roughness: 0.8,
            alpha_mode: AlphaMode::Opaque,
            alpha_cutoff: 0.5,
            double_sided: false,
            unlit: false,
            normal_scale: 1.0,
            occlusion_strength: 1.0,
            textures: [None; 5],
        }
    }
}

impl Material {
    /// Returns the opacity that approximates a `transmission` from 0 to 1 by alpha blending.
    /// Refraction would sample the image behind the surface, which ends at the edge of a wall.
    pub(crate) fn compute_transmissive_opacity(transmission: f32) -> f32 {
        /// The opacity that a fully transmissive surface loses. The rest shows its reflections.
        const MAX_TRANSPARENCY: f32 = 0.8;
        1.0 - MAX_TRANSPARENCY * transmission.clamp(0.0, 1.0)
    }

    /// Returns the texture in `slot`.
    pub fn texture(&self, slot: TextureSlot) -> Option<Texture> {
        self.textures[slot as usize]
    }

    /// Returns a mutable reference to the texture in `slot`.
    pub fn texture_mut(&mut self, slot: TextureSlot) -> &mut Option<Texture> {
        &mut self.textures[slot as usize]
    }

    /// Adjusts the textures for images that were appended after `offset` other images.
    pub(crate) fn offset_image_indices(&mut self, offset: usize) {
        for texture in self.textures.iter_mut().flatten() {
            texture.image += offset;
        }
    }
}
