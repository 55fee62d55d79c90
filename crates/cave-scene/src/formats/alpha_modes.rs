//! Infers alpha modes from textures and vertex colours, for formats that do not declare one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use glam::{IVec2, UVec2};
use image::RgbaImage;
use rayon::prelude::*;

use crate::{AlphaMode, Material, Model, PackedColor, TextureSlot};

/// Some exporters declare an alpha and fill it with 0 or 1, out of 255, for an opaque model.
const MAX_PLACEHOLDER_ALPHA: u8 = 1;
/// A texel with a lower alpha is transparent, and one with a higher alpha is opaque. The margins
/// absorb compression noise.
const TRANSLUCENT_ALPHAS: RangeInclusive<u8> = 12..=247;
/// An image is blended if translucent areas cover more than one in this many of its visible texels.
const VISIBLE_TEXELS_PER_TRANSLUCENT_TEXEL: usize = 200;
/// The antialiased edge of a cut-out is at most twice this many texels wide, and two texels wider
/// for each [`IMAGE_SIDE_PER_EDGE_TEXEL`] texels of the image's side.
const BASE_EDGE_RADIUS: u32 = 3;
const IMAGE_SIDE_PER_EDGE_TEXEL: u32 = 512;
/// In a small image, the radius is at most the image's side divided by this.
const MIN_IMAGE_SIDE_PER_RADIUS: u32 = 8;

/// Makes a base colour image opaque if its alpha is zero everywhere, as in many 32-bit TGA and BMP
/// files.
pub(super) fn fill_unused_alpha(model: &mut Model) {
    let materials = model.materials.iter();
    for texture in materials.filter_map(|material| material.texture(TextureSlot::BaseColor)) {
        let image = &mut model.images[texture.image];
        if image.pixels().all(|pixel| pixel[3] == 0) {
            for pixel in image.pixels_mut() {
                pixel[3] = u8::MAX;
            }
        }
    }
}

/// Raises the alpha mode of each material to the one that its base colour texture needs.
pub(super) fn apply_texture_alpha(model: &mut Model) {
    let get_image = |material: &Material| Some(material.texture(TextureSlot::BaseColor)?.image);
    let image_indices: BTreeSet<_> = model.materials.iter().filter_map(get_image).collect();
    let mode_by_image: BTreeMap<_, _> = image_indices
        .into_par_iter()
        .map(|index| (index, classify_image(&model.images[index])))
        .collect();
    for material in &mut model.materials {
        if let Some(index) = get_image(material) {
            material.alpha_mode = material.alpha_mode.max(mode_by_image[&index]);
        }
    }
}

/// Returns whether the alpha channel of `image` has a texel that is not opaque.
pub(super) fn has_transparency(image: &RgbaImage) -> bool {
    image.pixels().any(|pixel| pixel[3] <= *TRANSLUCENT_ALPHAS.end())
}

/// A cut-out, such as foliage, is translucent only along its edges. It gets the alpha test, which
/// needs no sorting and casts shadows.
fn classify_image(image: &RgbaImage) -> AlphaMode {
    if !has_transparency(image) {
        return AlphaMode::Opaque;
    }
    let mut histogram = [0_usize; 256];
    for pixel in image.pixels() {
        histogram[usize::from(pixel[3])] += 1;
    }
    let count_texels = |alphas: RangeInclusive<u8>| -> usize {
        alphas.map(|alpha| histogram[usize::from(alpha)]).sum()
    };
    let (min_translucent, max_translucent) = TRANSLUCENT_ALPHAS.into_inner();
    let visible_count = count_texels(min_translucent..=u8::MAX);
    let translucent_count = count_texels(TRANSLUCENT_ALPHAS);
    let has_transparent_texels = visible_count < image.pixels().len();
    let is_blended = if count_texels(max_translucent + 1..=u8::MAX) == 0 {
        count_texels(1..=u8::MAX) > 0
    } else if has_transparent_texels {
        count_translucent_interior(image) * VISIBLE_TEXELS_PER_TRANSLUCENT_TEXEL > visible_count
    } else {
        translucent_count * VISIBLE_TEXELS_PER_TRANSLUCENT_TEXEL > visible_count
    };
    if is_blended { AlphaMode::Blend } else { AlphaMode::Mask }
}

/// Counts the translucent texels that are not on an edge: their surroundings are translucent too.
fn count_translucent_interior(image: &RgbaImage) -> usize {
    let size = UVec2::from(image.dimensions());
    let radius = (BASE_EDGE_RADIUS + size / IMAGE_SIDE_PER_EDGE_TEXEL)
        .min(size / MIN_IMAGE_SIDE_PER_RADIUS)
        .as_ivec2();
    let is_translucent = |position: IVec2| {
        let position = position.max(IVec2::ZERO).as_uvec2().min(size - 1);
        TRANSLUCENT_ALPHAS.contains(&image.get_pixel(position.x, position.y)[3])
    };
    let is_interior = |&center: &IVec2| {
        (-1..=1).all(|y| (-1..=1).all(|x| is_translucent(center + IVec2::new(x, y) * radius)))
    };
    image
        .enumerate_pixels()
        .filter(|(_, _, pixel)| TRANSLUCENT_ALPHAS.contains(&pixel[3]))
        .map(|(x, y, _)| UVec2::new(x, y).as_ivec2())
        .filter(is_interior)
        .count()
}

/// Makes `items` opaque if all of them would otherwise be invisible.
pub(super) fn replace_placeholder_alpha<T>(
    items: &mut [T],
    get_color: impl Fn(&mut T) -> &mut PackedColor,
) {
    if items.iter_mut().all(|item| get_color(item).0[3] <= MAX_PLACEHOLDER_ALPHA) {
        for PackedColor([.., alpha]) in items.iter_mut().map(get_color) {
            *alpha = u8::MAX;
        }
    }
}

/// Gives each mesh that has translucent vertices a blended copy of its material.
pub(super) fn apply_vertex_alpha(model: &mut Model) {
    let mut blended_by_original = BTreeMap::new();
    for mesh in &mut model.meshes {
        replace_placeholder_alpha(&mut mesh.vertices, |vertex| &mut vertex.color);
        if mesh.vertices.iter().any(|vertex| vertex.color.0[3] <= *TRANSLUCENT_ALPHAS.end()) {
            mesh.material = *blended_by_original.entry(mesh.material).or_insert_with(|| {
                let original = model.materials[mesh.material];
                model.materials.push(Material { alpha_mode: AlphaMode::Blend, ..original });
                model.materials.len() - 1
            });
        }
    }
}
