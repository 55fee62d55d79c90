//! Converts the materials that ufbx reads from FBX and MTL files.

mod opacity;
mod textures;

use glam::{Vec3, dvec3};
use image::RgbaImage;

pub(super) use textures::compute_uv_transform;

use super::alpha_modes::{apply_texture_alpha, fill_unused_alpha};
use super::default_material::{ColorSource, DEFAULT_GREY, create_default_material};
use super::images::decode_images;
use super::resolver::DependencyError;
use super::texture_baker::free_unused_images;
use crate::{Material, Model, TextureSlot};
use textures::TextureCollector;

const DEFAULT_ROUGHNESS: f32 = 0.8;
const MIN_ROUGHNESS: f32 = 0.3;
/// An image is a normal map if blue exceeds red and green by more than this on average.
const NORMAL_MAP_BLUE_MARGIN: i64 = 40;
/// The stride in pixels for sampling that average. It is prime, to avoid aliasing with rows.
const NORMAL_MAP_SAMPLE_STRIDE: usize = 61;

/// Returns the index of the default material that [`add_materials`] appends after the file's own.
pub(super) fn get_default_material_index(
    file_material_count: usize,
    has_vertex_colors: bool,
) -> usize {
    file_material_count + usize::from(has_vertex_colors)
}

/// Fills the materials and images of an empty `model`: first `sources`, then the default materials
/// for meshes without and with vertex colours. `read_image` reads an image file by name.
pub(super) fn add_materials(
    model: &mut Model,
    sources: &[&ufbx::Material],
    read_image: impl FnMut(&str) -> Result<Vec<u8>, DependencyError>,
) {
    let mut textures = TextureCollector::new(read_image);
    let mut opacity_maps = Vec::new();
    for source in sources {
        let pbr = &source.pbr;
        let mut material = convert_factors(source);
        *material.texture_mut(TextureSlot::BaseColor) = textures.add_first(&[&pbr.base_color]);
        *material.texture_mut(TextureSlot::Emissive) = textures.add_first(&[&pbr.emission_color]);
        *material.texture_mut(TextureSlot::Normal) =
            textures.add_first(&[&pbr.normal_map, &source.fbx.bump]);
        opacity_maps.push(opacity::find_map(source, |texture| textures.add_texture(texture)));
        model.materials.push(material);
    }
    model.materials.push(create_default_material(ColorSource::Material));
    model.materials.push(create_default_material(ColorSource::Geometry));
    model.warnings.extend(textures.list_ignored_maps(sources));
    decode_images(model, textures.into_images());

    let mut height_map_count = 0;
    for material in &mut model.materials {
        // A bump map is as often a height map as a normal map.
        let normal_map = material.texture_mut(TextureSlot::Normal);
        if normal_map.take_if(|texture| !is_normal_map(&model.images[texture.image])).is_some() {
            height_map_count += 1;
        }
        if material.texture(TextureSlot::BaseColor).is_some() {
            // Exporters write an arbitrary colour beside a texture, often black, and other viewers
            // ignore it.
            material.color = Vec3::ONE.extend(material.color.w);
        }
    }
    if height_map_count > 0 {
        model.warnings.push(format!(
            "the bump maps of {height_map_count} material(s) are height maps, and are ignored"
        ));
    }
    fill_unused_alpha(model);
    opacity::apply_constants(&mut model.materials, sources);
    opacity::apply_maps(model, &opacity_maps);
    free_unused_images(model);
    apply_texture_alpha(model);
}

/// Converts everything but the textures and the opacity.
fn convert_factors(source: &ufbx::Material) -> Material {
    let pbr = &source.pbr;
    let default_emission =
        if pbr.emission_color.texture.is_some() { Vec3::ONE } else { Vec3::ZERO };
    let emission = read_vector(&pbr.emission_color).unwrap_or(default_emission);
    Material {
        color: read_vector(&pbr.base_color).unwrap_or(Vec3::splat(DEFAULT_GREY)).extend(1.0),
        emissive: emission * read_scalar(&pbr.emission_factor).unwrap_or(1.0),
        metallic: read_scalar(&pbr.metalness).unwrap_or(0.0),
        roughness: read_scalar(&pbr.roughness).unwrap_or(DEFAULT_ROUGHNESS).max(MIN_ROUGHNESS),
        ..create_default_material(ColorSource::Material)
    }
}

/// Returns the constant value of `map`, if it is set and finite.
fn read_vector(map: &ufbx::MaterialMap) -> Option<Vec3> {
    let ufbx::Vec4 { x, y, z, .. } = map.value_vec4;
    let value = dvec3(x, y, z).as_vec3();
    (map.has_value && value.is_finite()).then_some(value)
}

fn read_scalar(map: &ufbx::MaterialMap) -> Option<f32> {
    read_vector(map).map(|value| value.x)
}

/// Distinguishes a tangent-space normal map, which is mostly blue, from a grey height map.
fn is_normal_map(image: &RgbaImage) -> bool {
    let samples = image.pixels().step_by(NORMAL_MAP_SAMPLE_STRIDE);
    let blue_excess = samples.map(|&image::Rgba([red, green, blue, _])| {
        i64::from(blue) - i64::from(red.max(green)) - NORMAL_MAP_BLUE_MARGIN
    });
    blue_excess.sum::<i64>() > 0
}
