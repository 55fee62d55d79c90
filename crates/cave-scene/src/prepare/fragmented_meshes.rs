//! Splits large meshes that consist of many separate fragments, such as all bolts of a plant, the
//! leaves of a hedge, or triangle soup.
//!
//! Edge collapse cannot merge fragments, so it leaves such a mesh costly at any distance. As small
//! meshes of neighbouring fragments they get proxies, and join the LOD hierarchy.

use std::collections::BTreeMap;

use glam::Vec3;
use rayon::prelude::*;

use super::components::Components;
use super::lod::{LodOptions, MAX_UNSPLIT_TRIANGLES, needs_splitting};
use super::mesh_splitting::MeshSplits;
use crate::bvh::{compute_size_class, sort_spatially};
use crate::model::{Mesh, Model, Topology, compute_bounds};

/// A connected component with at most this many triangles is a fragment.
const MAX_FRAGMENT_TRIANGLES: usize = 4096;
/// A mesh with fewer fragments than this is left whole.
const MIN_FRAGMENT_COUNT: usize = 256;
/// Edge collapse leaves about this many triangles of a fragment.
const RESIDUAL_TRIANGLES_PER_FRAGMENT: usize = 8;
/// It leaves at most this many triangles of a submesh.
const MAX_RESIDUAL_TRIANGLES: usize = 4096;
/// The sizes of the fragments in one submesh differ by less than 2 to the power of this.
const OCTAVES_PER_SIZE_CLASS: u32 = 3;

struct Fragment {
    center: Vec3,
    indices: Vec<u32>,
}

/// `options_by_mesh` has the options with which each mesh would be simplified.
pub(super) fn split_meshes(
    model: &mut Model,
    options_by_mesh: &[Option<LodOptions>],
) -> MeshSplits {
    let split_if_large = |(mesh, options): (&Mesh, &Option<LodOptions>)| {
        let is_large =
            options.is_some_and(|options| options.builds_lods && needs_splitting(mesh, options));
        if is_large && mesh.topology == Topology::Triangles { split_mesh(mesh) } else { None }
    };
    let results: Vec<_> =
        model.meshes.par_iter().zip(options_by_mesh).map(split_if_large).collect();
    let mut splits = MeshSplits::default();
    for (mesh_index, submeshes) in results.into_iter().enumerate() {
        if let Some(submeshes) = submeshes {
            splits.replace_mesh(&mut model.meshes, mesh_index, submeshes);
        }
    }
    splits
}

/// Returns one mesh of all large components if there are any, and meshes of fragments.
fn split_mesh(mesh: &Mesh) -> Option<Vec<Mesh>> {
    // Comparing positions takes far longer, and can only lower the number of components.
    let mut components = Components::from_triangles(mesh);
    if components.count_components() < MIN_FRAGMENT_COUNT {
        return None;
    }
    components.connect_equal_positions(mesh);
    if components.count_components() < MIN_FRAGMENT_COUNT {
        return None;
    }
    let (small_lists, large_lists): (Vec<_>, Vec<_>) = components
        .into_index_lists(mesh)
        .into_iter()
        .partition(|indices| indices.len() <= 3 * MAX_FRAGMENT_TRIANGLES);
    if small_lists.len() < MIN_FRAGMENT_COUNT {
        return None;
    }

    let mut fragments_by_size = BTreeMap::<u32, Vec<Fragment>>::new();
    for indices in small_lists {
        let bounds = compute_bounds(&indices, |&index| mesh.vertices[index as usize].position);
        let size_class =
            compute_size_class(bounds.size().max_element() as f32, OCTAVES_PER_SIZE_CLASS);
        let fragment = Fragment { center: bounds.center().as_vec3(), indices };
        fragments_by_size.entry(size_class).or_default().push(fragment);
    }
    let mut index_lists = Vec::from_iter((!large_lists.is_empty()).then(|| large_lists.concat()));
    for mut fragments in fragments_by_size.into_values() {
        sort_spatially(&mut fragments, 1, |fragment| fragment.center);
        group_fragments(&fragments, &mut index_lists);
    }
    Some(index_lists.into_par_iter().map(|indices| mesh.extract_submesh(indices)).collect())
}

/// Appends an index list for each compact group of `fragments`, which are sorted spatially.
fn group_fragments(fragments: &[Fragment], index_lists: &mut Vec<Vec<u32>>) {
    let triangle_counts = fragments.iter().map(|fragment| fragment.indices.len() / 3);
    let residual_counts =
        triangle_counts.clone().map(|count| count.min(RESIDUAL_TRIANGLES_PER_FRAGMENT));
    if triangle_counts.sum::<usize>() <= MAX_UNSPLIT_TRIANGLES
        && residual_counts.sum::<usize>() <= MAX_RESIDUAL_TRIANGLES
    {
        index_lists
            .push(fragments.iter().flat_map(|fragment| &fragment.indices).copied().collect());
    } else {
        let (lower, upper) = fragments.split_at(fragments.len().next_power_of_two() / 2);
        group_fragments(lower, index_lists);
        group_fragments(upper, index_lists);
    }
}
