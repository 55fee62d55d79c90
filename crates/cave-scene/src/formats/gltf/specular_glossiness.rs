//! Converts `KHR_materials_pbrSpecularGlossiness` to the metallic-roughness model.

use glam::{Vec3, Vec4};
use serde::Deserialize;
use serde_json::Value;

use super::extensions::read_f32_or;
use crate::formats::texture_baker::{Operation, Texel, TextureBaker};
use crate::{Material, Texture, TextureSlot};

/// The reflectance of a dielectric at normal incidence.
const DIELECTRIC_SPECULAR: f32 = 0.04;
/// The weights of the squared channels in a colour's perceived brightness.
const BRIGHTNESS_WEIGHTS: Vec3 = Vec3::new(0.299, 0.587, 0.114);

#[derive(Clone, Copy)]
struct SpecularGlossiness {
    diffuse: Vec3,
    specular: Vec3,
    glossiness: f32,
}

impl SpecularGlossiness {
    fn apply_texels(self, diffuse: Texel, specular_glossiness: Texel) -> Self {
        Self {
            diffuse: self.diffuse * diffuse.to_color(),
            specular: self.specular * specular_glossiness.to_color(),
            glossiness: self.glossiness * specular_glossiness.to_data().w,
        }
    }

    /// Returns the base colour that a dielectric needs for the same diffuse reflection.
    fn compute_dielectric_color(self) -> Vec3 {
        self.diffuse * (1.0 - self.specular.max_element()) / (1.0 - DIELECTRIC_SPECULAR)
    }

    /// Solves `diffuse = base * (1 - m)` and `specular = lerp(0.04, base, m)` for the metalness `m`.
    fn compute_metallic(self) -> f32 {
        let get_brightness = |color: Vec3| (color * color).dot(BRIGHTNESS_WEIGHTS).sqrt();
        let specular = get_brightness(self.specular);
        if specular <= DIELECTRIC_SPECULAR {
            return 0.0;
        }
        let linear_term =
            get_brightness(self.compute_dielectric_color()) + specular - 2.0 * DIELECTRIC_SPECULAR;
        let discriminant =
            linear_term.powi(2) + 4.0 * DIELECTRIC_SPECULAR * (specular - DIELECTRIC_SPECULAR);
        ((discriminant.sqrt() - linear_term) / (2.0 * DIELECTRIC_SPECULAR)).clamp(0.0, 1.0)
    }

    fn compute_base_color(self) -> Vec3 {
        let metallic = self.compute_metallic();
        let from_diffuse = self.compute_dielectric_color() / (1.0 - metallic).max(1e-4);
        let from_specular =
            (self.specular - DIELECTRIC_SPECULAR * (1.0 - metallic)) / metallic.max(1e-4);
        from_diffuse.lerp(from_specular, metallic * metallic).clamp(Vec3::ZERO, Vec3::ONE)
    }

    fn describe_operation(self, name: &'static str) -> Operation {
        let parameters = [self.diffuse.extend(0.0), self.specular.extend(self.glossiness)];
        Operation::new(name, parameters.map(|vector| vector.to_array()).as_flattened())
    }
}

/// Sets the colour, metalness and roughness of `material` from `extension`. The material's base
/// colour texture is the extension's `diffuseTexture`.
pub(super) fn apply_specular_glossiness(
    material: &mut Material,
    extension: &Value,
    specular_texture: Option<Texture>,
    baker: &mut TextureBaker,
) {
    let diffuse = Vec4::deserialize(&extension["diffuseFactor"]).unwrap_or(Vec4::ONE);
    let mut factors = SpecularGlossiness {
        diffuse: diffuse.truncate(),
        specular: Vec3::deserialize(&extension["specularFactor"]).unwrap_or(Vec3::ONE),
        glossiness: read_f32_or(&extension["glossinessFactor"], 1.0),
    };
    // If the texture could not be read, its usual factors of 1 would make the surface a mirror.
    if specular_texture.is_none() && extension.get("specularGlossinessTexture").is_some() {
        factors.specular = Vec3::splat(DIELECTRIC_SPECULAR);
        factors.glossiness = 1.0 - Material::default().roughness;
    }
    material.color = factors.compute_base_color().extend(diffuse.w);
    material.metallic = factors.compute_metallic();
    material.roughness = 1.0 - factors.glossiness;

    // A dielectric's base colour is proportional to its diffuse texture, which can stay as it is.
    let diffuse_texture = material.texture(TextureSlot::BaseColor);
    if specular_texture.is_none() && (diffuse_texture.is_none() || material.metallic == 0.0) {
        return;
    }
    material.color = Vec3::ONE.extend(diffuse.w);
    material.metallic = 1.0;
    material.roughness = 1.0;
    *material.texture_mut(TextureSlot::BaseColor) = baker.bake(
        factors.describe_operation("base colour"),
        [diffuse_texture, specular_texture],
        |[diffuse, specular]| {
            let base_color = factors.apply_texels(diffuse, specular).compute_base_color();
            Texel::from_color(base_color, diffuse.to_data().w)
        },
    );
    *material.texture_mut(TextureSlot::MetallicRoughness) = baker.bake(
        factors.describe_operation("metallic-roughness"),
        [specular_texture, diffuse_texture],
        |[specular, diffuse]| {
            let texel = factors.apply_texels(diffuse, specular);
            Texel::from_data(Vec4::new(1.0, 1.0 - texel.glossiness, texel.compute_metallic(), 1.0))
        },
    );
}
