//! Assigns a scene's images to layers of array textures, so that one batch can draw many materials.

use std::collections::{BTreeMap, BTreeSet};

use cave_scene::{
    ColorSpace, Material, PreparedImage, RenderScene, SamplerSettings, TexelEncoding, Texture,
};

use super::texture_array::{ArraySource, count_image_bytes};
use crate::settings::RenderSettings;

const TEXTURE_SLOT_COUNT: usize = 5;
/// A layer index must fit in one byte.
const MAX_LAYER_COUNT: usize = 256;
/// Every GPU can allocate a texture of this many bytes.
const MAX_ARRAY_SIZE: usize = 256 << 20;

/// A streamed array is replaced as a whole, and has the finest level that any of its layers needs.
const MAX_STREAMED_ARRAY_SIZE: usize = 8 << 20;

/// An array texture with a sampler.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TextureBinding {
    pub array_index: usize,
    pub sampler: SamplerSettings,
}

/// A material's binding for each `TextureSlot`.
pub(super) type TextureSet = [Option<TextureBinding>; TEXTURE_SLOT_COUNT];

/// Images of the same size, colour space, encoding and number of levels.
pub(super) struct TextureArray {
    /// For each layer, an index into the scene's images.
    pub image_indices: Vec<usize>,
}

#[derive(Default)]
pub(super) struct TextureArrayLayout {
    pub arrays: Vec<TextureArray>,
    /// The distinct sets of the scene's materials. They are sorted.
    pub texture_sets: Vec<TextureSet>,
    /// For each material, an index into `texture_sets`.
    pub set_indices: Vec<u32>,
    /// Whether only the mip levels that are needed are on the GPU.
    pub is_streamed: bool,
    /// The location of each of the scene's images.
    locations: Vec<LayerLocation>,
    /// For each format, the index of the newest array, which is the only one that may grow.
    newest_arrays: BTreeMap<ArrayFormat, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ArrayFormat {
    size: [u32; 2],
    color_space: ColorSpace,
    encoding: TexelEncoding,
    level_count: u32,
}

#[derive(Clone, Copy)]
struct LayerLocation {
    array_index: usize,
    layer: u8,
}

impl TextureArrayLayout {
    /// Assigns a layer to every image of `scene`.
    pub fn new(
        scene: &RenderScene,
        settings: &RenderSettings,
        has_block_compression: bool,
    ) -> Self {
        let count_bytes = |image| count_image_bytes(image, has_block_compression, 0);
        let byte_count: u64 = scene.images.iter().map(count_bytes).sum();
        let is_streamed =
            settings.lod_error > 0.0 && byte_count > settings.memory_budgets.texture_bytes;
        let mut layout = Self { is_streamed, ..Self::default() };
        for image in &scene.images {
            layout.push_image(image);
        }
        let sets =
            Vec::from_iter(scene.materials.iter().map(|material| layout.get_texture_set(material)));
        layout.texture_sets = Vec::from_iter(BTreeSet::from_iter(sets.iter().copied()));
        let find_index = |set| layout.texture_sets.partition_point(|other| other < set) as u32;
        layout.set_indices = sets.iter().map(find_index).collect();
        layout
    }

    /// `images` are those of the scene.
    pub fn create_sources(
        &self,
        images: &[PreparedImage],
        has_block_compression: bool,
    ) -> Vec<ArraySource> {
        let create_source = |array: &TextureArray| {
            let layers = array.image_indices.iter().map(|&index| images[index].clone());
            ArraySource::new(layers.collect(), has_block_compression)
        };
        self.arrays.iter().map(create_source).collect()
    }

    pub fn get_array_index(&self, image_index: usize) -> usize {
        self.locations[image_index].array_index
    }

    fn get_texture_set(&self, material: &Material) -> TextureSet {
        material.textures.map(|texture| {
            let Texture { image, sampler, .. } = texture?;
            Some(TextureBinding { array_index: self.get_array_index(image), sampler })
        })
    }

    /// Returns the array layer for each `TextureSlot`, or 0 for a slot without a texture.
    pub fn get_layers(&self, material: &Material) -> [u8; TEXTURE_SLOT_COUNT] {
        let get_layer = |texture: Texture| self.locations[texture.image].layer;
        material.textures.map(|texture| texture.map_or(0, get_layer))
    }

    fn push_image(&mut self, image: &PreparedImage) {
        let PreparedImage { size, color_space, encoding, .. } = *image;
        let format = ArrayFormat {
            size: size.into(),
            color_space,
            encoding,
            level_count: image.count_levels(),
        };
        // The image is decompressed for an adapter that cannot sample it.
        let decompressed_bytes = 4 * size.as_usizevec2().element_product();
        let max_size = if self.is_streamed { MAX_STREAMED_ARRAY_SIZE } else { MAX_ARRAY_SIZE };
        let max_layer_count = MAX_LAYER_COUNT.min(max_size / decompressed_bytes.max(1));
        let array_index = match self.newest_arrays.get(&format) {
            Some(&index) if self.arrays[index].image_indices.len() < max_layer_count => index,
            _ => {
                self.arrays.push(TextureArray { image_indices: Vec::new() });
                self.arrays.len() - 1
            }
        };
        self.newest_arrays.insert(format, array_index);
        let image_indices = &mut self.arrays[array_index].image_indices;
        let layer = image_indices.len() as u8;
        image_indices.push(self.locations.len());
        self.locations.push(LayerLocation { array_index, layer });
    }
}

#[cfg(test)]
mod tests {
    use image::RgbaImage;

    use super::*;

    fn create_image(color_space: ColorSpace, side: u32) -> PreparedImage {
        PreparedImage::without_compression(&RgbaImage::new(side, side), color_space)
    }

    fn get_array_contents(layout: &TextureArrayLayout) -> Vec<&[usize]> {
        layout.arrays.iter().map(|array| array.image_indices.as_slice()).collect()
    }

    #[test]
    fn images_share_an_array_only_with_equal_size_color_space_and_encoding() {
        let mut layout = TextureArrayLayout::default();
        let image = create_image(ColorSpace::Srgb, 4);
        layout.push_image(&image);
        layout.push_image(&create_image(ColorSpace::Srgb, 2));
        layout.push_image(&image);
        layout.push_image(&create_image(ColorSpace::Linear, 4));
        layout.push_image(&PreparedImage { encoding: TexelEncoding::Bc7, ..image });
        assert_eq!(get_array_contents(&layout), [&[0, 2][..], &[1], &[3], &[4]]);
    }

    #[test]
    fn full_array_is_followed_by_a_new_one() {
        let mut layout = TextureArrayLayout::default();
        for _ in 0..MAX_LAYER_COUNT + 2 {
            layout.push_image(&create_image(ColorSpace::Srgb, 1));
        }
        let layer_counts: Vec<_> =
            get_array_contents(&layout).into_iter().map(<[_]>::len).collect();
        assert_eq!(layer_counts, [MAX_LAYER_COUNT, 2]);
    }
}
