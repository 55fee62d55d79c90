//! The third stage of a scene: meshes are split into the units that the GPU culls and draws, and
//! get levels of detail. The scene looks the same afterwards, but has more meshes and objects.

#[cfg(test)]
mod cache_tests;
mod components;
mod footprint;
mod fragmented_meshes;
mod hierarchy;
mod hierarchy_builder;
mod image_hash;
mod lod;
mod mesh_splitting;
mod oversized_meshes;
mod prototypes;
mod recentering;
mod render_scene;
#[cfg(test)]
mod tests;
mod textures;
mod transparent_meshes;

use std::collections::BTreeSet;

use cave_geometry::Aabb;
use cave_room::config::Config;
use rayon::prelude::*;

pub use self::footprint::SceneFootprint;
pub use self::hierarchy::{HierarchyQuery, LodHierarchy};
use self::hierarchy_builder::build_hierarchy;
use self::lod::{LodCache, LodInput, LodOptions, load_or_build_clusters};
pub use self::lod::{
    LodLevel, MAX_CLUSTER_POINTS, MAX_STREAMED_CLUSTER_BYTES, MeshCluster, PROXY_VERTEX_BYTES,
    ParentLod, UNTEXTURED_VERTEX_BYTES,
};
use self::mesh_splitting::{MeshSplits, count_instances};
use self::oversized_meshes::MAX_OVERSIZED_BYTES;
use self::prototypes::Prototypes;
pub use self::render_scene::{RenderMesh, RenderScene};
pub use self::textures::{ImageStrip, PreparedImage, TexelEncoding};
use crate::content::{CacheIndex, PreparedCache};
use crate::drawing::{ShapeLibrary, ShapeRanges};
use crate::model::{AlphaMode, Material, Model};
use crate::placement::PlacedScene;

/// A mesh with this many instances is not split, because each cluster of each instance has a
/// culling cost in every frame.
const HEAVY_INSTANCING_THRESHOLD: usize = 16;

/// The settings of [`prepare_scene`]. The default builds no levels of detail, compresses nothing and
/// uses no cache.
#[derive(Clone, Default)]
pub struct PrepareSettings {
    /// Whether meshes get simplified levels of detail.
    pub builds_lods: bool,
    /// Whether images are block-compressed where that is not visible.
    pub compresses_images: bool,
    /// The disk cache of prepared meshes and images. It is used only for scenes that were loaded from files.
    pub cache: Option<PreparedCache>,
}

impl PrepareSettings {
    /// Takes `view.lod_error` and `cluster.cache_gb` from `config`, and selects the user's cache.
    pub fn from_config(config: &Config) -> Self {
        Self {
            builds_lods: config.view.lod_error > 0.0,
            compresses_images: true,
            cache: Some(PreparedCache::new(CacheIndex::for_user(), config.cluster.cache_bytes)),
        }
    }
}

/// Converts `scene` to the form that the renderer uploads, adding the meshes of `shape_library` so
/// that an application's props can be drawn.
///
/// This can take many seconds, and can wait for another process that is filling the same cache.
/// A failure of the cache is logged, and only costs time.
pub fn prepare_scene(
    scene: PlacedScene,
    shape_library: Option<&ShapeLibrary>,
    settings: &PrepareSettings,
) -> RenderScene {
    let label = scene.to_label();
    let PlacedScene { mut model, environment, fog_density, manifest, .. } = scene;
    let shape_ranges = match shape_library {
        Some(library) => library.add_to_model(&mut model),
        None => ShapeRanges::default(),
    };
    let mut roles = MeshRoles::new(&model, &shape_ranges);
    let origin = recentering::recenter_scene(&mut model);
    recentering::recenter_meshes(&mut model, &roles.fixed_origin);

    let source_object_count = model.objects.len();
    let mut split_object_sources = Vec::new();
    let transparent_splits = transparent_meshes::split_meshes(&mut model, &roles.indivisible);
    transparent_splits.add_instances(&mut model, &mut split_object_sources);
    let fragment_splits = split_fragmented_meshes(&mut model, &mut roles, settings.builds_lods);
    fragment_splits.add_instances(&mut model, &mut split_object_sources);

    let cache = settings.cache.as_ref().filter(|_| label.is_some());
    let cache = cache.map(|entries| LodCache { entries, manifest: &manifest });
    let (mut meshes, cluster_splits, mut prototypes) =
        build_render_meshes(&mut model, &roles, settings.builds_lods, cache);
    cluster_splits.add_instances(&mut model, &mut split_object_sources);
    remove_unused_textures(&mut model.materials, &meshes);
    let source_images = std::mem::take(&mut model.images);
    let images = textures::prepare_images(
        source_images,
        &mut model.materials,
        settings.compresses_images,
        cache,
    );

    let loose_bounds = model
        .objects
        .par_iter()
        .map(|object| meshes[object.mesh].bounds.transformed(&object.transform))
        .reduce(|| Aabb::EMPTY, Aabb::union);
    let hierarchy = build_hierarchy(&mut model, &mut meshes, &mut prototypes);
    RenderScene {
        origin,
        label,
        loose_bounds,
        meshes,
        materials: model.materials,
        images,
        objects: model.objects.into(),
        orbiting_objects: model.orbiting_objects,
        rigs: model.rigs,
        lights: model.lights,
        environment,
        fog_density,
        parts: model.parts,
        split_object_sources,
        source_object_count,
        hierarchy,
        shape_ranges,
    }
}

/// Also selects the meshes that are split for streaming, which the new submeshes never are.
fn split_fragmented_meshes(
    model: &mut Model,
    roles: &mut MeshRoles,
    builds_lods: bool,
) -> MeshSplits {
    let mut options_by_mesh = select_lod_options(model, roles, builds_lods);
    // A moving mesh is not streamed, and its fragments would get no proxies.
    for &mesh_index in &roles.fixed_origin {
        options_by_mesh[mesh_index] = None;
    }
    roles.oversized = oversized_meshes::select_meshes(model, &options_by_mesh, MAX_OVERSIZED_BYTES);
    fragmented_meshes::split_meshes(model, &options_by_mesh)
}

/// The indices of the meshes whose use restricts how they may be changed.
struct MeshRoles {
    /// Skinned and morphed meshes, whose vertices are replaced in every frame.
    deformed: BTreeSet<usize>,
    /// The meshes of the shape library.
    shapes: BTreeSet<usize>,
    /// Meshes that must remain single meshes: the two kinds above, and those of orbiting objects.
    indivisible: BTreeSet<usize>,
    /// Meshes whose transforms are computed in every frame, so that their origin must not move.
    fixed_origin: BTreeSet<usize>,
    /// Meshes that are split so that they can be streamed.
    oversized: BTreeSet<usize>,
}

impl MeshRoles {
    fn new(model: &Model, shape_ranges: &ShapeRanges) -> Self {
        let mut animated = BTreeSet::new();
        let mut deformed = BTreeSet::new();
        for animated_object in model.rigs.iter().flat_map(|rig| &rig.animated_objects) {
            let mesh_index = model.objects[animated_object.object].mesh;
            animated.insert(mesh_index);
            if animated_object.is_deformed() {
                deformed.insert(mesh_index);
            }
        }
        let shapes: BTreeSet<_> = shape_ranges.meshes.clone().collect();
        let mut indivisible = &deformed | &shapes;
        indivisible.extend(model.orbiting_objects.iter().map(|orbiting| orbiting.object.mesh));
        let fixed_origin = &indivisible | &animated;
        Self { deformed, shapes, indivisible, fixed_origin, oversized: BTreeSet::new() }
    }
}

/// Moves the meshes out of `model` and converts each into one or more clusters. Appends the proxies.
fn build_render_meshes(
    model: &mut Model,
    roles: &MeshRoles,
    builds_lods: bool,
    cache: Option<LodCache>,
) -> (Vec<RenderMesh>, MeshSplits, Prototypes) {
    let mut render_meshes: Vec<_> = model.meshes.iter().map(RenderMesh::without_geometry).collect();
    let options_by_mesh = select_lod_options(model, roles, builds_lods);
    let mut prototypes = Prototypes::find(model, &options_by_mesh, &roles.fixed_origin);
    let mut used_mesh_indices = Vec::new();
    let mut inputs = Vec::new();
    for (mesh_index, mesh) in std::mem::take(&mut model.meshes).into_iter().enumerate() {
        if let Some(options) = options_by_mesh[mesh_index] {
            used_mesh_indices.push(mesh_index);
            inputs.push(LodInput { mesh, options });
        }
    }
    let proxy_inputs = prototypes.create_proxy_inputs(model, &render_meshes, &used_mesh_indices);

    let mut splits = MeshSplits::default();
    let mut clusters_by_mesh = load_or_build_clusters(inputs, &proxy_inputs, cache);
    let proxies = clusters_by_mesh.split_off(used_mesh_indices.len());
    for (mesh_index, clusters) in used_mesh_indices.into_iter().zip(clusters_by_mesh) {
        let RenderMesh { topology, material, .. } = render_meshes[mesh_index];
        let create_mesh = |cluster| RenderMesh::from_cluster(topology, material, cluster);
        let submeshes = clusters.into_iter().map(create_mesh).collect();
        splits.replace_mesh(&mut render_meshes, mesh_index, submeshes);
    }
    prototypes.attach_proxies(&mut render_meshes, &mut model.materials, proxies);
    (render_meshes, splits, prototypes)
}

/// Removes the textures of the materials that nothing is drawn with.
fn remove_unused_textures(materials: &mut [Material], meshes: &[RenderMesh]) {
    let mut is_used = vec![false; materials.len()];
    for mesh in meshes {
        is_used[mesh.material] |= !mesh.cluster.levels.is_empty();
    }
    for (material, is_used) in materials.iter_mut().zip(is_used) {
        if !is_used {
            material.textures.fill(None);
        }
    }
}

/// Returns the options of each mesh, or `None` for one that nothing draws.
fn select_lod_options(
    model: &Model,
    roles: &MeshRoles,
    builds_lods: bool,
) -> Vec<Option<LodOptions>> {
    let instance_counts = count_instances(model);
    let mut options_by_mesh = vec![None; model.meshes.len()];
    for (mesh_index, mesh) in model.meshes.iter().enumerate() {
        let instance_count = instance_counts[mesh_index];
        let is_indivisible = roles.indivisible.contains(&mesh_index);
        if instance_count == 0 && !is_indivisible {
            continue;
        }
        let material = &model.materials[mesh.material];
        let is_deformed = roles.deformed.contains(&mesh_index);
        let is_heavily_instanced =
            instance_count >= HEAVY_INSTANCING_THRESHOLD || roles.shapes.contains(&mesh_index);
        let is_blended = material.alpha_mode == AlphaMode::Blend;
        options_by_mesh[mesh_index] = Some(LodOptions {
            builds_lods,
            is_deformed,
            allows_splitting: !is_heavily_instanced && !is_indivisible && !is_blended,
            is_split_for_streaming: roles.oversized.contains(&mesh_index),
            keeps_uvs: is_deformed
                || material.alpha_mode == AlphaMode::Mask
                || material.textures.iter().any(Option::is_some),
            is_heavily_instanced,
        });
    }
    options_by_mesh
}
