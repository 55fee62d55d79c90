//! Converts glTF materials, and reads the images that they use.

use std::collections::BTreeMap;

use glam::{Affine2, Vec2, Vec3, Vec4};
use gltf::json::texture::{MagFilter, WrappingMode};
use gltf::json::validation::Checked::{self, Valid};
use gltf::json::{self, Index};
use serde::Deserialize;
use serde_json::Value;

use super::container::read_uri;
use super::document::Document;
use super::error::GltfError;
use super::extensions::{self, read_f32_or};
use super::specular_glossiness::apply_specular_glossiness;
use super::transmission::apply_transmission;
use crate::formats::dependency_search::DependencyKind;
use crate::formats::images::{EncodedImage, decode_images};
use crate::formats::resolver::FileResolver;
use crate::formats::texture_baker::{TextureBaker, free_unused_images};
use crate::{AlphaMode, Material, Model, SamplerSettings, Texture, TextureSlot, WrapMode};

/// A vertex has this many sets of texture coordinates.
const MAX_UV_MAPPING_COUNT: usize = 2;

/// How one UV set of a vertex is computed from a primitive's attributes.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct UvMapping {
    /// The `n` of the attribute `TEXCOORD_n`.
    pub source_set: u32,
    pub transform: Affine2,
}

/// Adds the materials and their images to `model`, followed by a default material for primitives
/// that have none. Returns the UV mappings of each added material.
pub(super) fn add_materials(
    model: &mut Model,
    document: &Document,
    resolver: &mut FileResolver,
) -> Result<Vec<Vec<UvMapping>>, GltfError> {
    let mut textures = TextureCollector::default();
    let mut mappings_by_material = Vec::new();
    let mut extensions_by_material = Vec::new();
    for source in &document.root.materials {
        // In JSON form, all kinds of texture reference and all extensions are read the same way.
        let properties = serde_json::to_value(source).map_err(|_| GltfError::InvalidAlphaMode)?;
        let mut material = convert_factors(source, &properties);
        let mut mappings = Vec::new();
        extensions_by_material.push(textures.assign_textures(
            &mut material,
            &properties,
            document,
            &mut mappings,
        )?);
        mappings_by_material.push(mappings);
        model.materials.push(material);
    }
    // The specification's default is a rough metal, which no author who omits a material intends.
    model.materials.push(Material::default());
    mappings_by_material.push(Vec::new());

    if mappings_by_material.iter().any(|mappings| mappings.len() > MAX_UV_MAPPING_COUNT) {
        model.warnings.push(
            "a material's textures use more than two UV mappings; the others use the first".into(),
        );
    }
    for mappings in &mut mappings_by_material {
        mappings.truncate(MAX_UV_MAPPING_COUNT);
    }
    decode_images(model, textures.read_images(document, resolver));
    let mut baker = TextureBaker::new(&mut model.images);
    for (material, extensions) in model.materials.iter_mut().zip(extensions_by_material) {
        extensions.apply(material, &mut baker);
    }
    free_unused_images(model);
    Ok(mappings_by_material)
}

/// Converts everything but the textures and [`ConvertedExtensions`].
/// `properties` is `source` in JSON form.
fn convert_factors(source: &json::Material, properties: &Value) -> Material {
    let pbr = &source.pbr_metallic_roughness;
    let extension_set = &properties["extensions"];
    let emissive_strength = &extension_set[extensions::EMISSIVE_STRENGTH]["emissiveStrength"];
    Material {
        color: Vec4::from(pbr.base_color_factor.0),
        emissive: Vec3::from(source.emissive_factor.0) * read_f32_or(emissive_strength, 1.0),
        metallic: pbr.metallic_factor.0,
        roughness: pbr.roughness_factor.0,
        normal_scale: read_f32_or(&properties["normalTexture"]["scale"], 1.0),
        occlusion_strength: read_f32_or(&properties["occlusionTexture"]["strength"], 1.0),
        alpha_mode: match source.alpha_mode {
            Valid(json::material::AlphaMode::Mask) => AlphaMode::Mask,
            Valid(json::material::AlphaMode::Blend) => AlphaMode::Blend,
            _ => AlphaMode::Opaque,
        },
        alpha_cutoff: source.alpha_cutoff.unwrap_or_default().0,
        double_sided: source.double_sided,
        unlit: extension_set.get(extensions::UNLIT).is_some(),
        textures: Default::default(),
    }
}

/// The material extensions that are converted after the images have been decoded.
struct ConvertedExtensions {
    /// The material's `extensions` object.
    extension_set: Value,
    specular_glossiness_texture: Option<Texture>,
    transmission_texture: Option<Texture>,
}

impl ConvertedExtensions {
    fn apply(&self, material: &mut Material, baker: &mut TextureBaker) {
        let [specular_texture, transmission_texture] =
            [self.specular_glossiness_texture, self.transmission_texture]
                .map(|texture| texture.filter(|&texture| !baker.get_image(texture).is_empty()));
        if let Some(extension) = self.extension_set.get(extensions::SPECULAR_GLOSSINESS) {
            apply_specular_glossiness(material, extension, specular_texture, baker);
        }
        if let Some(extension) = self.extension_set.get(extensions::TRANSMISSION) {
            apply_transmission(material, extension, transmission_texture, baker);
        }
    }
}

/// Assigns model image indices to the glTF images that materials use, in the order of first use.
#[derive(Default)]
struct TextureCollector {
    model_index_by_source: BTreeMap<ImageSource, usize>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum ImageSource {
    Image { index: u32 },
    Missing { texture_index: u64 },
}

impl TextureCollector {
    /// Sets the textures of `material`, and appends their distinct UV mappings to `mappings`.
    fn assign_textures(
        &mut self,
        material: &mut Material,
        properties: &Value,
        document: &Document,
        mappings: &mut Vec<UvMapping>,
    ) -> Result<ConvertedExtensions, GltfError> {
        let extension_set = &properties["extensions"];
        let specular_glossiness = &extension_set[extensions::SPECULAR_GLOSSINESS];
        // With that extension, `pbrMetallicRoughness` is only a fallback for other viewers.
        let (base_color, metallic_roughness) = if specular_glossiness.is_null() {
            let pbr = &properties["pbrMetallicRoughness"];
            (&pbr["baseColorTexture"], &pbr["metallicRoughnessTexture"])
        } else {
            (&specular_glossiness["diffuseTexture"], &Value::Null)
        };
        let mut add_texture = |texture_info| self.add_texture(texture_info, document, mappings);
        for (slot, texture_info) in [
            (TextureSlot::BaseColor, base_color),
            (TextureSlot::Emissive, &properties["emissiveTexture"]),
            (TextureSlot::MetallicRoughness, metallic_roughness),
            (TextureSlot::Normal, &properties["normalTexture"]),
            (TextureSlot::Occlusion, &properties["occlusionTexture"]),
        ] {
            *material.texture_mut(slot) = add_texture(texture_info)?;
        }
        let transmission = &extension_set[extensions::TRANSMISSION];
        Ok(ConvertedExtensions {
            extension_set: extension_set.clone(),
            specular_glossiness_texture: add_texture(
                &specular_glossiness["specularGlossinessTexture"],
            )?,
            transmission_texture: add_texture(&transmission["transmissionTexture"])?,
        })
    }

    /// Returns `None` if `texture_info` is absent. A texture with a third or later entry of
    /// `mappings` uses the first UV set.
    fn add_texture(
        &mut self,
        texture_info: &Value,
        document: &Document,
        mappings: &mut Vec<UvMapping>,
    ) -> Result<Option<Texture>, GltfError> {
        let Some(index) = texture_info["index"].as_u64() else { return Ok(None) };
        let source: &json::Texture = document.get(Index::new(index as u32), "texture")?;
        let mapping = read_uv_mapping(texture_info);
        if !mappings.contains(&mapping) {
            mappings.push(mapping);
        }
        let sampler = match source.sampler {
            Some(index) => convert_sampler(document.get(index, "sampler")?),
            None => SamplerSettings::default(),
        };
        let image_source = match get_image_index(source) {
            Some(index) => ImageSource::Image { index },
            None => ImageSource::Missing { texture_index: index },
        };
        Ok(Some(Texture {
            image: self.add_image(image_source),
            sampler,
            uses_second_uv_set: mappings.get(1) == Some(&mapping),
        }))
    }

    fn add_image(&mut self, source: ImageSource) -> usize {
        let next_index = self.model_index_by_source.len();
        *self.model_index_by_source.entry(source).or_insert(next_index)
    }

    /// Reads the used images in file order, and returns them in the order of their model indices.
    fn read_images(
        self,
        document: &Document,
        resolver: &mut FileResolver,
    ) -> Vec<EncodedImage<GltfError>> {
        let mut image_by_model_index = BTreeMap::new();
        for (source, model_index) in self.model_index_by_source {
            let image = match source {
                ImageSource::Image { index } => EncodedImage {
                    name: describe_image(document, index),
                    bytes: read_image(document, Index::new(index), resolver),
                },
                ImageSource::Missing { texture_index } => EncodedImage {
                    name: texture_index.to_string(),
                    bytes: Err(GltfError::MissingTextureSource),
                },
            };
            image_by_model_index.insert(model_index, image);
        }
        image_by_model_index.into_values().collect()
    }
}

fn read_image(
    document: &Document,
    index: Index<json::Image>,
    resolver: &mut FileResolver,
) -> Result<Vec<u8>, GltfError> {
    let image = document.get(index, "image")?;
    match image.buffer_view {
        Some(view) => Ok(document.get_view_bytes(view)?.to_vec()),
        None => read_uri(image.uri.as_deref().unwrap_or_default(), DependencyKind::Image, resolver),
    }
}

/// Returns the index of the texture's image. WebP and KTX2 take precedence over the fallback image,
/// and AVIF, which is slow to decode, does not. An unknown extension's image is the last resort.
fn get_image_index(texture: &json::Texture) -> Option<u32> {
    let extension_set = texture.extensions.as_ref().map(|set| &set.others);
    let get_source = |extension: &Value| Some(extension["source"].as_u64()? as u32);
    let get_extension_source = |name: &str| get_source(extension_set?.get(name)?);
    // The `gltf` crate represents an absent `source` as `u32::MAX`.
    let core_source = Some(texture.source.value() as u32).filter(|&index| index != u32::MAX);
    get_extension_source(extensions::TEXTURE_WEBP)
        .or(get_extension_source(extensions::TEXTURE_BASISU))
        .or(core_source)
        .or(get_extension_source(extensions::TEXTURE_AVIF))
        .or_else(|| extension_set?.values().find_map(get_source))
}

/// Returns the image's file name, else its `name`, else its index.
fn describe_image(document: &Document, index: u32) -> String {
    let image = document.root.images.get(index as usize);
    let uri = image.and_then(|image| image.uri.clone()).filter(|uri| !uri.starts_with("data:"));
    uri.or_else(|| image?.name.clone()).unwrap_or_else(|| format!("image {index}"))
}

fn read_uv_mapping(texture_info: &Value) -> UvMapping {
    let extension = &texture_info["extensions"][extensions::TEXTURE_TRANSFORM];
    let scale = Vec2::deserialize(&extension["scale"]).unwrap_or(Vec2::ONE);
    let offset = Vec2::deserialize(&extension["offset"]).unwrap_or(Vec2::ZERO);
    // V points down, which reverses the direction of rotation.
    let angle = -read_f32_or(&extension["rotation"], 0.0);
    let source_set = extension["texCoord"].as_u64().or(texture_info["texCoord"].as_u64());
    UvMapping {
        source_set: source_set.unwrap_or(0) as u32,
        transform: Affine2::from_scale_angle_translation(scale, angle, offset),
    }
}

fn convert_sampler(sampler: &json::texture::Sampler) -> SamplerSettings {
    SamplerSettings {
        wrap_u: convert_wrap_mode(sampler.wrap_s),
        wrap_v: convert_wrap_mode(sampler.wrap_t),
        nearest_filter: sampler.mag_filter == Some(Valid(MagFilter::Nearest)),
    }
}

fn convert_wrap_mode(mode: Checked<WrappingMode>) -> WrapMode {
    match mode {
        Valid(WrappingMode::ClampToEdge) => WrapMode::Clamp,
        Valid(WrappingMode::MirroredRepeat) => WrapMode::Mirror,
        _ => WrapMode::Repeat,
    }
}
