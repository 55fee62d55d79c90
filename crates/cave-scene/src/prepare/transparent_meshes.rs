//! Splits alpha-blended meshes so that sorting by object gives a correct image.
//!
//! Exporters cause two cases. They merge all transparent surfaces of a building into one mesh, whose
//! connected components must be sorted separately. They also mark whole trees and vehicles as
//! blended because of a few soft edges; the opaque texels of those are drawn first by an
//! alpha-tested copy, which writes depth.

use std::collections::{BTreeMap, BTreeSet};

use super::components::Components;
use super::lod::OPAQUE_ALPHA_CUTOFF;
use super::mesh_splitting::{MeshSplits, count_instances};
use crate::model::{AlphaMode, Material, Mesh, Model, TextureSlot, Topology};

/// Transparent objects are sorted in every frame, so splitting creates at most this many.
const MAX_SPLIT_OBJECTS: usize = 10_000;
/// The search for opaque texels examines one in this many.
const TEXEL_SAMPLE_STRIDE: usize = 7;

/// Splits the blended meshes of `model`, except those in `indivisible_meshes`.
pub(super) fn split_meshes(model: &mut Model, indivisible_meshes: &BTreeSet<usize>) -> MeshSplits {
    let alpha_test_materials = add_alpha_test_materials(model);
    let mut object_budget = MAX_SPLIT_OBJECTS;
    let mut splits = MeshSplits::default();
    for (mesh_index, instance_count) in count_instances(model).into_iter().enumerate() {
        let mesh = &model.meshes[mesh_index];
        if instance_count == 0
            || indivisible_meshes.contains(&mesh_index)
            || mesh.topology == Topology::Points
        {
            continue;
        }
        let is_blended = model.materials[mesh.material].alpha_mode == AlphaMode::Blend;
        if let Some(&material) = alpha_test_materials.get(&mesh.material) {
            let submeshes = vec![mesh.clone(), Mesh { material, ..mesh.clone() }];
            splits.replace_mesh(&mut model.meshes, mesh_index, submeshes);
        } else if is_blended
            && mesh.topology == Topology::Triangles
            && let Some(components) = split_components(mesh, object_budget / instance_count)
        {
            object_budget -= components.len() * instance_count;
            splits.replace_mesh(&mut model.meshes, mesh_index, components);
        }
    }
    splits
}

/// Appends an alpha-tested copy of each blended material that has opaque texels. Returns the index
/// of each copy by the index of its original.
fn add_alpha_test_materials(model: &mut Model) -> BTreeMap<usize, usize> {
    let mut copies = BTreeMap::new();
    for material_index in 0..model.materials.len() {
        let material = model.materials[material_index];
        if material.alpha_mode != AlphaMode::Blend || material.color.w != 1.0 {
            continue;
        }
        let Some(texture) = material.texture(TextureSlot::BaseColor) else { continue };
        let mut sampled_texels = model.images[texture.image].pixels().step_by(TEXEL_SAMPLE_STRIDE);
        if sampled_texels.any(|&image::Rgba([.., alpha])| alpha == u8::MAX) {
            copies.insert(material_index, model.materials.len());
            model.materials.push(Material {
                alpha_mode: AlphaMode::Mask,
                alpha_cutoff: OPAQUE_ALPHA_CUTOFF,
                ..material
            });
        }
    }
    copies
}

/// Returns the connected components of a triangle mesh, if their number is between 2 and
/// `max_count`. Vertices with equal positions count as connected.
fn split_components(mesh: &Mesh, max_count: usize) -> Option<Vec<Mesh>> {
    let mut components = Components::from_triangles(mesh);
    components.connect_equal_positions(mesh);
    if !(2..=max_count).contains(&components.count_components()) {
        return None;
    }
    let index_lists = components.into_index_lists(mesh).into_iter();
    Some(index_lists.map(|indices| mesh.extract_submesh(indices)).collect())
}
