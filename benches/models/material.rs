//! The materials of the generated assemblies.

use std::io::Cursor;

use glam::vec2;
use image::{ImageFormat, Rgba, RgbaImage};
use serde_json::{Value, json};
use strum::VariantArray;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, VariantArray)]
pub enum Material {
    Asphalt,
    Soil,
    Brick,
    Plaster,
    Concrete,
    Glass,
    DarkSteel,
    Aluminium,
    YellowPaint,
    RedPaint,
    BluePaint,
    Wood,
    Foliage,
    /// Double-sided.
    Leaf,
    /// Double-sided, and alpha-masked by texture 0. Its shapes must consist of quads only.
    LeafCard,
}

impl Material {
    fn get_linear_color(self) -> [f32; 3] {
        match self {
            Self::Asphalt => [0.1, 0.1, 0.11],
            Self::Soil => [0.16, 0.13, 0.07],
            Self::Brick => [0.38, 0.14, 0.09],
            Self::Plaster => [0.72, 0.64, 0.48],
            Self::Concrete => [0.48, 0.48, 0.46],
            Self::Glass => [0.05, 0.1, 0.17],
            Self::DarkSteel => [0.08, 0.09, 0.1],
            Self::Aluminium => [0.6, 0.62, 0.65],
            Self::YellowPaint => [0.75, 0.5, 0.03],
            Self::RedPaint => [0.5, 0.05, 0.04],
            Self::BluePaint => [0.05, 0.16, 0.45],
            Self::Wood => [0.2, 0.11, 0.05],
            Self::Foliage | Self::Leaf | Self::LeafCard => [0.09, 0.27, 0.05],
        }
    }

    pub fn to_gltf(self) -> Value {
        let [red, green, blue] = self.get_linear_color();
        let mut material = json!({
            "pbrMetallicRoughness": {
                "baseColorFactor": [red, green, blue, 1],
                "metallicFactor": 0,
            },
            "doubleSided": matches!(self, Self::Leaf | Self::LeafCard),
        });
        if self == Self::LeafCard {
            material["alphaMode"] = "MASK".into();
            material["pbrMetallicRoughness"]["baseColorTexture"] = json!({ "index": 0 });
        }
        material
    }
}

/// Returns the texture of [`Material::LeafCard`]: three rows of three leaves, white on transparent.
pub fn encode_leaf_card_png() -> Vec<u8> {
    const TEXELS_PER_LEAF: u32 = 42;
    let image = RgbaImage::from_fn(3 * TEXELS_PER_LEAF, 3 * TEXELS_PER_LEAF, |x, y| {
        let texel = vec2((x % TEXELS_PER_LEAF) as f32, (y % TEXELS_PER_LEAF) as f32);
        let offset = 2.0 * (texel + 0.5) / TEXELS_PER_LEAF as f32 - 1.0;
        let is_leaf = offset.x.abs() < 0.65 * (1.0 - offset.y * offset.y);
        Rgba([255, 255, 255, if is_leaf { 255 } else { 0 }])
    });
    let mut png = Cursor::new(Vec::new());
    image.write_to(&mut png, ImageFormat::Png).unwrap();
    png.into_inner()
}
