//! Finds where each array texture is used, and how large its texels appear from the head.

use std::collections::BTreeMap;

use cave_geometry::{Aabb, Similarity};
use cave_scene::{
    AlphaMode, HierarchyQuery, Object, RenderMesh, RenderScene, TextureSlot, compute_max_scale,
};
use glam::DVec3;
use rayon::prelude::*;

use super::texture_layout::TextureArrayLayout;

/// The objects are divided into at most this many blocks, which bounds the time of a query.
const MAX_BLOCK_COUNT: usize = 2048;
/// Nothing counts as nearer to the head than this multiple of its texel size, so that a budget can
/// coarsen the textures of the bounds that contain the head too.
const MIN_DISTANCE_PER_TEXEL: f64 = 4.0;

/// The objects of one block that sample one array.
#[derive(Clone, Copy)]
struct ArrayUse {
    array_index: usize,
    bounds: Aabb,
    /// The largest side of a texel of level 0 on these objects, in metres.
    texel_size: f64,
}

/// It is empty if the textures are not streamed.
#[derive(Default)]
pub(crate) struct TextureIndex {
    objects_per_block: usize,
    /// For each block of consecutive static objects of the object table.
    blocks: Vec<Vec<ArrayUse>>,
    /// The uses of the parts that the application moves, at their new positions.
    moved_uses: Vec<ArrayUse>,
    /// For each array, whether it needs all its levels wherever the head is.
    pub is_pinned: Vec<bool>,
}

impl TextureIndex {
    /// `static_objects` has the scene's index of each static object of the table.
    pub(super) fn new(
        scene: &RenderScene,
        layout: &TextureArrayLayout,
        static_objects: &[u32],
    ) -> Self {
        if !layout.is_streamed {
            return Self::default();
        }
        let list_block_uses = |block: &[u32]| {
            let mut uses = BTreeMap::<usize, ArrayUse>::new();
            for &object_index in block {
                for added in list_uses(scene, layout, &scene.objects[object_index as usize]) {
                    let merged = uses.entry(added.array_index).or_insert(added);
                    merged.bounds = merged.bounds.union(added.bounds);
                    merged.texel_size = merged.texel_size.max(added.texel_size);
                }
            }
            uses.into_values().collect()
        };
        let objects_per_block = static_objects.len().div_ceil(MAX_BLOCK_COUNT).max(1);
        Self {
            objects_per_block,
            blocks: static_objects.par_chunks(objects_per_block).map(list_block_uses).collect(),
            moved_uses: Vec::new(),
            is_pinned: find_pinned_arrays(scene, layout),
        }
    }

    /// Replaces the moved objects. Each has its index in the object table and its transform.
    pub(super) fn set_moved_objects(&mut self, moved_objects: &[(u32, Similarity)]) {
        self.moved_uses.clear();
        let mut previous_move = None;
        for (object_index, transform) in moved_objects {
            let block_index = *object_index as usize / self.objects_per_block.max(1);
            if let Some(block) = self.blocks.get(block_index)
                && previous_move.replace((block_index, transform)) != Some((block_index, transform))
            {
                self.moved_uses.extend(block.iter().map(|array_use| ArrayUse {
                    array_index: array_use.array_index,
                    bounds: array_use.bounds.transformed(&transform.to_affine()),
                    texel_size: transform.scale * array_use.texel_size,
                }));
            }
        }
    }

    /// Returns, for each array, the largest angle in radians that a texel of level 0 subtends at
    /// `head_position`.
    pub fn compute_texel_angles(&self, head_position: DVec3) -> Vec<f64> {
        let mut angles = vec![0.0; self.is_pinned.len()];
        for &ArrayUse { array_index, bounds, texel_size } in self.iter_uses() {
            let nearest_point = head_position.max(bounds.min).min(bounds.max);
            let distance = nearest_point.distance(head_position);
            let angle = texel_size / distance.max(MIN_DISTANCE_PER_TEXEL * texel_size);
            angles[array_index] = angle.max(angles[array_index]);
        }
        angles
    }

    /// Sets the entry of `is_visible` of each array that the frusta of `query` may see.
    pub fn mark_visible_arrays(&self, query: &HierarchyQuery, is_visible: &mut [bool]) {
        for ArrayUse { array_index, bounds, .. } in self.iter_uses() {
            is_visible[*array_index] = is_visible[*array_index] || query.may_see_box(bounds);
        }
    }

    fn iter_uses(&self) -> impl Iterator<Item = &ArrayUse> {
        self.blocks.iter().flatten().chain(&self.moved_uses)
    }
}

fn list_uses(
    scene: &RenderScene,
    layout: &TextureArrayLayout,
    object: &Object,
) -> impl Iterator<Item = ArrayUse> {
    let mesh = &scene.meshes[object.mesh];
    scene.materials[mesh.material].textures.iter().flatten().map(move |texture| {
        let uv_scale = mesh.cluster.uv_scales[usize::from(texture.uses_second_uv_set)];
        let texel_size = (uv_scale / scene.images[texture.image].size.as_vec2()).max_element();
        // A texel of a palette covers at most the whole mesh.
        let texel_size = f64::from(texel_size).min(mesh.bounds.size().length());
        ArrayUse {
            array_index: layout.get_array_index(texture.image),
            bounds: mesh.bounds.transformed(&object.transform),
            texel_size: texel_size * compute_max_scale(object.transform.matrix3),
        }
    })
}

/// Moving meshes have no fixed position, and shadow maps sample alpha masks at any distance.
fn find_pinned_arrays(scene: &RenderScene, layout: &TextureArrayLayout) -> Vec<bool> {
    let animated_objects = scene.rigs.iter().flat_map(|rig| &rig.animated_objects);
    let moving_meshes = animated_objects
        .map(|animated| scene.objects[animated.object].mesh)
        .chain(scene.orbiting_objects.iter().map(|orbiting| orbiting.object.mesh))
        .chain(scene.shape_ranges.meshes.clone());
    let get_material = |mesh: &RenderMesh| &scene.materials[mesh.material];
    let moving_textures =
        moving_meshes.flat_map(|mesh_index| get_material(&scene.meshes[mesh_index]).textures);
    let masks = scene.materials.iter().filter(|material| material.alpha_mode == AlphaMode::Mask);
    let mask_textures = masks.map(|material| material.texture(TextureSlot::BaseColor));
    let mut is_pinned = vec![false; layout.arrays.len()];
    for texture in moving_textures.chain(mask_textures).flatten() {
        is_pinned[layout.get_array_index(texture.image)] = true;
    }
    is_pinned
}
