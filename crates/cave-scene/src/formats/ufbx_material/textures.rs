//! Collects the images of ufbx materials, with their samplers and UV transforms.

use std::collections::{BTreeMap, BTreeSet};

use glam::{Affine2, Vec2, dvec2};

use crate::formats::images::EncodedImage;
use crate::formats::resolver::DependencyError;
use crate::{SamplerSettings, Texture, WrapMode};

/// Reads each image that the materials reference once, and assigns the image indices.
pub(super) struct TextureCollector<F> {
    read_image: F,
    images: Vec<EncodedImage<DependencyError>>,
    index_by_name: BTreeMap<String, usize>,
}

impl<F: FnMut(&str) -> Result<Vec<u8>, DependencyError>> TextureCollector<F> {
    pub fn new(read_image: F) -> Self {
        Self { read_image, images: Vec::new(), index_by_name: BTreeMap::new() }
    }

    pub fn into_images(self) -> Vec<EncodedImage<DependencyError>> {
        self.images
    }

    /// Adds the texture of the first of `maps` that names an image.
    pub fn add_first(&mut self, maps: &[&ufbx::MaterialMap]) -> Option<Texture> {
        maps.iter().find_map(|map| self.add_texture(map.texture.as_ref()?))
    }

    /// Returns `None` if `texture` names no image.
    pub fn add_texture(&mut self, texture: &ufbx::Texture) -> Option<Texture> {
        let file = get_file_texture(texture);
        // `clamp` is an option of an MTL map.
        let is_clamped =
            file.element.props.find_prop("clamp").is_some_and(|option| option.value_int != 0);
        let [wrap_u, wrap_v] = [file.wrap_u, file.wrap_v].map(|mode| {
            if is_clamped || mode == ufbx::WrapMode::Clamp {
                WrapMode::Clamp
            } else {
                WrapMode::Repeat
            }
        });
        let sampler = SamplerSettings { wrap_u, wrap_v, nearest_filter: false };
        let image = self.add_image(get_file_name(file)?, &file.content);
        Some(Texture { image, sampler, uses_second_uv_set: false })
    }

    /// `embedded_bytes` is empty if the image is a separate file.
    fn add_image(&mut self, name: &str, embedded_bytes: &[u8]) -> usize {
        if let Some(&index) = self.index_by_name.get(name) {
            return index;
        }
        let bytes = if embedded_bytes.is_empty() {
            (self.read_image)(name)
        } else {
            Ok(embedded_bytes.to_vec())
        };
        let index = self.images.len();
        self.images.push(EncodedImage { name: name.to_owned(), bytes });
        self.index_by_name.insert(name.to_owned(), index);
        index
    }

    /// Returns a warning that lists the properties of `sources` whose image was not added.
    pub fn list_ignored_maps(&self, sources: &[&ufbx::Material]) -> Option<String> {
        let mut property_names = BTreeSet::<&str>::new();
        for map in sources.iter().flat_map(|source| source.textures.iter()) {
            let name = get_file_name(get_file_texture(&map.texture));
            if !name.is_some_and(|name| self.index_by_name.contains_key(name)) {
                property_names.insert(&map.material_prop);
            }
        }
        let list = Vec::from_iter(property_names).join(", ");
        (!list.is_empty())
            .then(|| format!("the maps of these material properties are ignored: {list}"))
    }
}

/// Returns the first layer of a layered texture, and any other texture itself.
fn get_file_texture(texture: &ufbx::Texture) -> &ufbx::Texture {
    texture.file_textures.iter().next().map_or(texture, |file| file)
}

fn get_file_name(file: &ufbx::Texture) -> Option<&str> {
    let names = [&file.relative_filename, &file.absolute_filename];
    Some(names.into_iter().find(|name| !name.is_empty())?.trim_matches('"'))
}

/// Returns the transform from a mesh's texture coordinates, whose origin is at the bottom left, to
/// those of the material's base colour or opacity image, whose origin is at the top left.
pub(in crate::formats) fn compute_uv_transform(material: Option<&ufbx::Material>) -> Affine2 {
    let flip_v = Affine2::from_cols_array(&[1.0, 0.0, 0.0, -1.0, 0.0, 1.0]);
    let texture = material.and_then(|material| {
        material.pbr.base_color.texture.as_ref().or(material.pbr.opacity.texture.as_ref())
    });
    match texture {
        Some(texture) if texture.has_uv_transform => {
            let ufbx::Matrix { m00, m10, m01, m11, m03, m13, .. } = texture.texture_to_uv;
            let columns = [m00, m10, m01, m11, m03, m13].map(|element| element as f32);
            flip_v * Affine2::from_cols_array(&columns)
        }
        Some(texture) => flip_v * read_mtl_transform(texture),
        None => flip_v,
    }
}

/// Returns the transform of an MTL map's options `-s` (scale) and `-o` (offset).
fn read_mtl_transform(texture: &ufbx::Texture) -> Affine2 {
    let read_option = |name| {
        let option = texture.element.props.find_prop(name);
        option
            .map_or(Vec2::ZERO, |option| dvec2(option.value_vec4.x, option.value_vec4.y).as_vec2())
    };
    // An omitted component is read as zero.
    let scale = read_option("s").map(|factor| if factor == 0.0 { 1.0 } else { factor });
    Affine2::from_scale_angle_translation(scale, 0.0, read_option("o"))
}
