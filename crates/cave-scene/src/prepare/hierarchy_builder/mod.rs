//! Builds the trees of the LOD hierarchy, and their aggregates.

#[cfg(test)]
mod tests;
mod tiles;

use std::collections::BTreeMap;

use cave_geometry::Aabb;
use glam::{DAffine3, DVec3, Vec2, Vec3};

use super::hierarchy::{Aggregate, LodHierarchy, Node};
use crate::bvh::{compute_size_class, sort_spatially};
use crate::load_guard::{check_cancellation, reserve_memory};
use crate::model::{Material, Model, Object, Topology, compute_max_scale};
use crate::prepare::lod::{
    MeshCluster, ProxyLevel, Splat, compute_polygon_bounds, merge_in_grid, pack_proxy_levels,
};
use crate::prepare::prototypes::{Prototype, Prototypes};
use crate::prepare::render_scene::RenderMesh;

const LEAF_PART_COUNT: usize = 32;
/// An aggregate has at most this many splats. A subtree with more parts than this has one.
const MAX_AGGREGATE_SPLATS: usize = 64;
/// The sizes of the parts in one tree differ by less than 2 to the power of this.
const OCTAVES_PER_TREE: u32 = 2;
/// An aggregate's error grows by this factor until it has few enough splats.
const ERROR_STEP: f32 = 1.25;
/// An aggregate of tiles starts at this fraction of their error, before any of them is a splat of its own.
const TILE_ERROR_FRACTION: f32 = 0.7;
/// A tile with at most this many indices is a plain box, so its aggregate replaces all of its proxy.
const MAX_PLAIN_BOX_INDICES: usize = 36;
/// The memory of the nodes and aggregates, for each part.
const BYTES_PER_PART: usize = 200;

/// An instance of a prototype that has a proxy.
#[derive(Clone, Copy)]
struct PartInstance {
    center: Vec3,
    proxy_object: u32,
    object_count: u32,
    /// Whether it is the only instance of its prototype, and so needs a draw command of its own.
    is_distinct: bool,
}

/// The properties that the parts of one tree share.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PartClass {
    unlit: bool,
    emissive_bits: [u32; 3],
    size_class: u32,
}

/// A node, and what its parent's aggregate is merged from.
struct Subtree {
    node: Node,
    /// Contains the parts in full detail.
    part_bounds: Aabb,
    splats: Vec<Splat>,
    error: f32,
    /// The aggregates of the subtree in postorder.
    aggregates: Vec<AggregateMesh>,
}

/// The LOD errors in metres from which one splat, or one tile, may replace a part.
struct PartErrors {
    splat_error: f32,
    tile_error: f32,
}

struct AggregateMesh {
    center: Vec3,
    metallic_roughness: Vec2,
    cluster: MeshCluster,
}

/// Builds the hierarchy over the instances of `prototypes`, and appends the aggregates to `meshes`
/// and to the objects of `model`.
pub(super) fn build_hierarchy(
    model: &mut Model,
    meshes: &mut Vec<RenderMesh>,
    prototypes: &mut Prototypes,
) -> LodHierarchy {
    let mut hierarchy = LodHierarchy::default();
    for (class, mut parts) in group_parts(model, meshes, &prototypes.list) {
        if parts.len() <= MAX_AGGREGATE_SPLATS {
            continue;
        }
        reserve_memory("the levels of detail", parts.len() * BYTES_PER_PART);
        sort_spatially(&mut parts, LEAF_PART_COUNT, |part| part.center);
        let Subtree { node: mut root, aggregates, .. } =
            build_subtree(&model.objects, meshes, &parts);

        let order = &mut hierarchy.object_order;
        let mut cursor = Cursor { proxy_object: order.len() as u32, ..Cursor::default() };
        order.extend(parts.iter().map(|part| part.proxy_object));
        cursor.other_object = order.len() as u32;
        order.extend(
            parts
                .iter()
                .flat_map(|part| part.proxy_object + 1..part.proxy_object + part.object_count),
        );
        cursor.aggregate = order.len() as u32;
        for AggregateMesh { center, metallic_roughness, cluster } in aggregates {
            let emissive = class.emissive_bits.map(f32::from_bits).into();
            let template = Material { unlit: class.unlit, emissive, ..Material::default() };
            let material = prototypes.materials.get_or_add(
                &mut model.materials,
                metallic_roughness,
                &template,
            );
            order.push(model.objects.len() as u32);
            let transform = DAffine3::from_translation(center.into());
            model.objects.push(Object { mesh: meshes.len(), transform });
            meshes.push(RenderMesh::from_cluster(Topology::Triangles, material, cluster));
        }
        cursor.assign_indices(&mut root);
        hierarchy.node_count += cursor.node_count;
        hierarchy.roots.push(root);
    }
    for mesh in meshes {
        mesh.cluster.proxy_summary = None;
    }
    hierarchy
}

fn group_parts(
    model: &Model,
    meshes: &[RenderMesh],
    prototypes: &[Prototype],
) -> BTreeMap<PartClass, Vec<PartInstance>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for prototype in prototypes {
        let Some(proxy_index) = meshes[prototype.meshes[0]].proxy else { continue };
        let RenderMesh { bounds, material, .. } = meshes[proxy_index];
        for &proxy_object in &prototype.proxy_objects {
            let transform = &model.objects[proxy_object as usize].transform;
            let size = (bounds.size().max_element() * compute_max_scale(transform.matrix3)) as f32;
            if !(size.powi(4).is_normal() && transform.matrix3.determinant().is_normal()) {
                continue;
            }
            let size_class = compute_size_class(size, OCTAVES_PER_TREE);
            let Material { unlit, emissive, .. } = model.materials[material];
            let emissive_bits = emissive.to_array().map(f32::to_bits);
            let class = PartClass { unlit, emissive_bits, size_class };
            groups.entry(class).or_default().push(PartInstance {
                center: transform.transform_point3(bounds.center()).as_vec3(),
                proxy_object,
                object_count: prototype.meshes.len() as u32,
                is_distinct: prototype.proxy_objects.len() == 1,
            });
        }
    }
    groups
}

/// `parts` are in the order of [`sort_spatially`]. A leaf's ranges get only their lengths.
fn build_subtree(objects: &[Object], meshes: &[RenderMesh], parts: &[PartInstance]) -> Subtree {
    if parts.len() <= LEAF_PART_COUNT {
        return build_leaf(objects, meshes, parts);
    }
    check_cancellation();
    let (lower_parts, upper_parts) = parts.split_at(parts.len().next_power_of_two() / 2);
    let (mut lower, upper) = rayon::join(
        || build_subtree(objects, meshes, lower_parts),
        || build_subtree(objects, meshes, upper_parts),
    );
    lower.splats.extend(upper.splats);
    lower.aggregates.extend(upper.aggregates);
    let mut subtree = Subtree {
        part_bounds: lower.part_bounds.union(upper.part_bounds),
        error: lower.error.max(upper.error),
        node: Node {
            bounds: lower.node.bounds.union(upper.node.bounds),
            proxy_objects: 0..0,
            other_objects: 0..0,
            proxy_error: lower.node.proxy_error.max(upper.node.proxy_error),
            aggregate: None,
            children: vec![lower.node, upper.node],
        },
        ..lower
    };
    if parts.len() > MAX_AGGREGATE_SPLATS {
        subtree.add_aggregate();
    }
    subtree
}

fn build_leaf(objects: &[Object], meshes: &[RenderMesh], parts: &[PartInstance]) -> Subtree {
    let other_count = parts.iter().map(|part| part.object_count - 1).sum();
    let mut node = Node {
        bounds: Aabb::EMPTY,
        proxy_objects: 0..parts.len() as u32,
        other_objects: 0..other_count,
        proxy_error: 0.0,
        aggregate: None,
        children: Vec::new(),
    };
    let mut part_bounds = Aabb::EMPTY;
    let mut splats = Vec::new();
    let mut bounding_boxes = Vec::new();
    let mut part_errors = Vec::new();
    for part in parts {
        let Object { mesh, transform } = &objects[part.proxy_object as usize];
        let Some(proxy) = meshes[*mesh].proxy.map(|index| &meshes[index]) else { continue };
        let MeshCluster { lod_sphere, levels, proxy_summary, .. } = &proxy.cluster;
        let scale = compute_max_scale(transform.matrix3);
        let center = transform.transform_point3(lod_sphere.truncate().into());
        let radius = DVec3::splat(scale * f64::from(lod_sphere.w));
        node.bounds = node.bounds.union(Aabb { min: center - radius, max: center + radius });
        node.bounds = node.bounds.union(proxy.compute_padded_bounds().transformed(transform));
        part_bounds = part_bounds.union(proxy.bounds.transformed(transform));
        node.proxy_error = node.proxy_error.max(scale * f64::from(levels[0].error));
        let Some(summary) = proxy_summary else { continue };
        splats.push(summary.splat.transform(&transform.as_affine3a()));
        bounding_boxes.push(transform.as_affine3a() * summary.mesh_from_cube);
        let is_plain = part.object_count == 1
            && meshes[*mesh].cluster.levels[0].range.len() <= MAX_PLAIN_BOX_INDICES;
        let splat_error = scale as f32 * levels[levels.len() - 1].error;
        let tile_error = if is_plain { scale as f32 * levels[0].error } else { splat_error };
        part_errors.push(PartErrors { splat_error, tile_error: TILE_ERROR_FRACTION * tile_error });
    }
    tiles::convert_tiles(&mut splats, &bounding_boxes);
    let error = part_errors.iter().map(|errors| errors.splat_error).fold(0.0, f32::max);
    let mut leaf = Subtree { node, part_bounds, splats, error, aggregates: Vec::new() };
    // The proxies of parts are not shaded as tiles, and distinct ones do not share a draw command.
    let tile_count = leaf.splats.iter().filter(|splat| splat.is_tile).count();
    let distinct_count = parts.iter().filter(|part| part.is_distinct).count();
    if 4 * tile_count > parts.len() || 2 * distinct_count > parts.len() {
        leaf.add_unmerged_aggregate(&part_errors);
    }
    leaf
}

impl Subtree {
    /// Merges the splats into an aggregate with the smallest error that the limit on splats allows.
    fn add_aggregate(&mut self) {
        let mut splats = merge_in_grid(&self.splats, self.error);
        while splats.len() > MAX_AGGREGATE_SPLATS {
            self.error *= ERROR_STEP;
            splats = merge_in_grid(&self.splats, self.error);
        }
        if splats.is_empty() {
            splats.push(Splat::merge(&self.splats));
        }
        self.splats = splats;
        self.attach_aggregate(self.error);
    }

    /// Gives a leaf an aggregate with one splat for each part.
    fn add_unmerged_aggregate(&mut self, part_errors: &[PartErrors]) {
        let select_error = |(splat, errors): (&Splat, &PartErrors)| {
            if splat.is_tile { errors.tile_error } else { errors.splat_error }
        };
        let errors = self.splats.iter().zip(part_errors).map(select_error);
        self.attach_aggregate(errors.fold(0.0, f32::max));
    }

    /// Makes the current splats the node's aggregate, from the LOD error `error`.
    fn attach_aggregate(&mut self, error: f32) {
        let splats = &self.splats;
        let center = self.node.bounds.center().as_vec3();
        let level = ProxyLevel {
            splats: splats
                .iter()
                .map(|splat| Splat { center: splat.center - center, ..*splat })
                .collect(),
            error,
            meshes: Vec::new(),
        };
        let bounds = level
            .splats
            .iter()
            .map(|splat| compute_polygon_bounds(splat, level.error))
            .fold(Aabb::EMPTY, Aabb::union);
        let translation = DAffine3::from_translation(center.into());
        self.node.bounds = self.node.bounds.union(bounds.transformed(&translation));
        let size = self.part_bounds.size() + f64::from(error);
        let face_areas = size.min_element() / size;
        self.node.aggregate = Some(Aggregate { object: 0, error: error.into(), face_areas });
        let mut cluster = pack_proxy_levels(&[level], bounds);
        // The hierarchy selects aggregates, so the GPU must accept them at any distance.
        cluster.levels[0].error = 0.0;
        self.aggregates.push(AggregateMesh {
            center,
            metallic_roughness: Splat::merge(splats).metallic_roughness,
            cluster,
        });
    }
}

/// The next position of each kind of object in [`LodHierarchy::object_order`].
#[derive(Default)]
struct Cursor {
    proxy_object: u32,
    other_object: u32,
    aggregate: u32,
    node_count: usize,
}

impl Cursor {
    fn assign_indices(&mut self, node: &mut Node) {
        let first_proxy_object = self.proxy_object;
        let first_other_object = self.other_object;
        for child in &mut node.children {
            self.assign_indices(child);
        }
        self.proxy_object += node.proxy_objects.len() as u32;
        self.other_object += node.other_objects.len() as u32;
        self.node_count += 1;
        node.proxy_objects = first_proxy_object..self.proxy_object;
        node.other_objects = first_other_object..self.other_object;
        if let Some(aggregate) = &mut node.aggregate {
            aggregate.object = self.aggregate;
            self.aggregate += 1;
        }
    }
}
