//! Hierarchical levels of detail within one large mesh, after Karis, "Nanite: A Deep Dive"
//! (SIGGRAPH 2021).
//!
//! In each round, groups of neighbouring clusters are merged, simplified with their border locked,
//! and split again. All clusters of a group switch to their replacements together, so no cracks
//! open. meshopt's own builder is not used: it is single-threaded, and its clusters are too small
//! for one draw each.

use cave_geometry::Sphere;
use glam::{Quat, Vec3, Vec4};
use rayon::prelude::*;

use super::LodOptions;
use super::lod_chain::build_lod_chain;
use super::mesh_cluster::{MeshCluster, ParentLod};
use super::shared_positions::SharedPositions;
use super::simplify::{
    BorderMode, SimplifiedMesh, SimplifyTarget, compute_surface_area, is_useful_reduction,
    simplify_mesh,
};
use crate::bvh::sort_spatially;
use crate::load_guard::reserve_memory;
use crate::model::Mesh;

/// It must be a power of two, as must [`CLUSTERS_PER_GROUP`], because of how `sort_spatially` splits.
const TRIANGLES_PER_CLUSTER: usize = 512;
const CLUSTERS_PER_GROUP: usize = 8;
/// The largest error of one round, as a fraction of the group's diagonal. Without this limit,
/// halving a group that consists mostly of border would destroy its shape.
const MAX_RELATIVE_ERROR: f32 = 0.02;
/// The rounds are *coarse* once they have reduced the mesh by this factor, or one has stalled. They
/// no longer lock the mesh's own open edges, which would take ever more of the triangles.
const COARSE_REDUCTION: usize = 7;
/// Each level keeps a few groups around the head at any LOD error, so coarse rounds make smaller ones.
const TRIANGLES_PER_COARSE_CLUSTER: usize = 256;
/// The rounds end after this many of them have each removed less than a tenth of the triangles.
const MAX_STALLED_ROUNDS: usize = 2;
/// The clusters are sorted into new groups once in this many rounds, and the other rounds join whole
/// groups. A group's LOD sphere contains those of all groups that its clusters came from, so each
/// regrouping enlarges the spheres, and keeps more triangles around the head.
const ROUNDS_PER_REGROUPING: usize = 2;
/// Rotates the splitting planes, so that a border that was locked comes to lie inside a new group.
const ROTATION_PER_REGROUPING: Quat = Quat::from_xyzw(0.1, 0.5, 0.5, 0.7);

/// A cluster whose parent is not known yet.
struct PendingCluster {
    mesh: Mesh,
    lod_sphere: Vec4,
    error: f32,
}

impl PendingCluster {
    fn from_source_mesh(mesh: Mesh) -> Self {
        Self { lod_sphere: Sphere::around_box(&mesh.bounds).as_vec4(), error: 0.0, mesh }
    }

    fn finish(self, parent_lod: Option<ParentLod>, options: LodOptions) -> MeshCluster {
        let level = SimplifiedMesh { mesh: self.mesh, error: self.error };
        MeshCluster {
            lod_sphere: self.lod_sphere,
            parent_lod,
            ..MeshCluster::pack_levels(vec![level], options)
        }
    }
}

/// Neighbouring clusters that are simplified together.
type Group = Vec<PendingCluster>;

#[derive(Clone, Copy)]
struct RoundSettings<'a> {
    border_mode: BorderMode<'a>,
    /// The largest number of triangles in a new cluster.
    cluster_size: usize,
}

/// The outcome of one round for one group.
struct GroupResult {
    finished: Vec<MeshCluster>,
    /// The clusters that take part in the next round.
    pending: Group,
}

/// Splits a triangle mesh into clusters and, if `options` asks for levels, adds the coarser ones.
pub(super) fn build_cluster_hierarchy(mesh: Mesh, options: LodOptions) -> Vec<MeshCluster> {
    let pending: Group = split_mesh(&mesh, TRIANGLES_PER_CLUSTER)
        .into_par_iter()
        .map(PendingCluster::from_source_mesh)
        .collect();
    drop(mesh);
    if !options.builds_lods {
        return pending.into_par_iter().map(|cluster| cluster.finish(None, options)).collect();
    }

    let mut finished = Vec::new();
    let mut groups = vec![pending];
    let source_triangle_count = count_triangles(&groups);
    let mut rotation = Quat::IDENTITY;
    let mut stalled_round_count = 0;
    let mut round_index = 0;
    while count_clusters(&groups) > CLUSTERS_PER_GROUP && stalled_round_count < MAX_STALLED_ROUNDS {
        let previous_triangle_count = count_triangles(&groups);
        let is_regrouped = round_index % ROUNDS_PER_REGROUPING == 0;
        let inputs = if is_regrouped { regroup(groups, rotation) } else { pair_groups(groups) };
        let is_coarse = previous_triangle_count * COARSE_REDUCTION <= source_triangle_count
            || stalled_round_count > 0;
        let results = simplify_groups(inputs, is_coarse, options);
        groups = Vec::new();
        for result in results {
            finished.extend(result.finished);
            groups.push(result.pending);
        }
        round_index += 1;
        if count_triangles(&groups) * 10 > previous_triangle_count * 9 {
            stalled_round_count += usize::from(is_regrouped);
            round_index = 0;
        }
        if is_regrouped {
            rotation *= ROTATION_PER_REGROUPING;
        }
    }
    finished.extend(finish_with_root(groups.into_iter().flatten().collect(), options));
    finished
}

fn count_clusters(groups: &[Group]) -> usize {
    groups.iter().map(Vec::len).sum()
}

fn count_triangles(groups: &[Group]) -> usize {
    groups.iter().flatten().map(|cluster| cluster.mesh.primitive_count()).sum()
}

fn find_shared_positions(groups: &[Group]) -> SharedPositions {
    SharedPositions::find(groups.iter().zip(0..).flat_map(|(group, group_index)| {
        let vertices = group.iter().flat_map(|cluster| &cluster.mesh.vertices);
        vertices.map(move |vertex| (vertex, group_index))
    }))
}

/// Sorts all clusters into new groups, between planes that are rotated by `rotation`.
fn regroup(groups: Vec<Group>, rotation: Quat) -> Vec<Group> {
    let mut clusters = Vec::from_iter(groups.into_iter().flatten());
    sort_spatially(&mut clusters, CLUSTERS_PER_GROUP, |cluster| {
        rotation * cluster.mesh.bounds.center().as_vec3()
    });
    clusters.into_par_iter().chunks(CLUSTERS_PER_GROUP).collect()
}

/// Joins each two consecutive groups, which `sort_spatially` has made neighbours.
fn pair_groups(groups: Vec<Group>) -> Vec<Group> {
    groups.into_par_iter().chunks(2).map(|pair| pair.into_iter().flatten().collect()).collect()
}

fn simplify_groups(groups: Vec<Group>, is_coarse: bool, options: LodOptions) -> Vec<GroupResult> {
    let shared_positions = is_coarse.then(|| find_shared_positions(&groups));
    let round = RoundSettings {
        border_mode: shared_positions.as_ref().map_or(BorderMode::Locked, BorderMode::Shared),
        cluster_size: if is_coarse { TRIANGLES_PER_COARSE_CLUSTER } else { TRIANGLES_PER_CLUSTER },
    };
    groups.into_par_iter().map(|group| simplify_group(group, round, options)).collect()
}

/// Replaces a group by clusters with half as many triangles. If that fails, the group stays pending.
fn simplify_group(group: Group, round: RoundSettings, options: LodOptions) -> GroupResult {
    let merged = merge_clusters(&group);
    let triangle_count = merged.mesh.primitive_count();
    let target = SimplifyTarget {
        triangle_count: triangle_count / 2,
        max_relative_error: MAX_RELATIVE_ERROR,
        border_mode: round.border_mode,
    };
    let simplified = simplify_mesh(&merged.mesh, target);
    if !is_useful_reduction(&simplified.mesh, triangle_count, compute_surface_area(&merged.mesh)) {
        return GroupResult { finished: Vec::new(), pending: group };
    }
    let lod_sphere = merged.lod_sphere;
    let error = merged.error.hypot(simplified.error);
    let parent_lod = Some(ParentLod { sphere: lod_sphere, error });
    GroupResult {
        finished: group.into_iter().map(|cluster| cluster.finish(parent_lod, options)).collect(),
        pending: split_mesh(&simplified.mesh, round.cluster_size)
            .into_iter()
            .map(|mesh| PendingCluster { mesh, lod_sphere, error })
            .collect(),
    }
}

/// Finishes the last clusters, and adds one root cluster that replaces them all at a distance.
/// The root is a chain of levels in which the mesh's open borders may move too.
fn finish_with_root(clusters: Vec<PendingCluster>, options: LodOptions) -> Vec<MeshCluster> {
    let PendingCluster { mesh, lod_sphere, error } = merge_clusters(&clusters);
    // The first level of the chain is the geometry of `clusters` itself.
    let root_levels = build_lod_chain(SimplifiedMesh { mesh, error }, options).split_off(1);
    let parent_lod =
        root_levels.first().map(|level| ParentLod { sphere: lod_sphere, error: level.error });
    let mut finished: Vec<_> =
        clusters.into_par_iter().map(|cluster| cluster.finish(parent_lod, options)).collect();
    if !root_levels.is_empty() {
        finished.push(MeshCluster { lod_sphere, ..MeshCluster::pack_levels(root_levels, options) });
    }
    finished
}

/// Welds `clusters` into one, whose sphere contains theirs and whose error exceeds theirs.
fn merge_clusters(clusters: &[PendingCluster]) -> PendingCluster {
    let byte_count: usize = clusters.iter().map(|cluster| cluster.mesh.count_bytes()).sum();
    // A list that grows has up to twice the capacity that it needs.
    reserve_memory("the levels of detail", 2 * byte_count);
    let mut vertices = Vec::new();
    let mut indices = Vec::new();
    for cluster in clusters {
        let first_vertex = vertices.len() as u32;
        indices.extend(cluster.mesh.indices.iter().map(|index| index + first_vertex));
        vertices.extend_from_slice(&cluster.mesh.vertices);
    }

    let lods = clusters
        .iter()
        .map(|cluster| ParentLod { sphere: cluster.lod_sphere, error: cluster.error });
    let ParentLod { sphere, error } = ParentLod::enclose(lods);
    PendingCluster {
        mesh: Mesh::from_welded_vertices(&vertices, indices),
        lod_sphere: sphere,
        error,
    }
}

struct TriangleCentroid {
    /// Three times the centroid, which sorts the same way.
    corner_sum: Vec3,
    triangle_index: u32,
}

/// Splits a mesh into spatially compact submeshes of up to `cluster_size` triangles.
fn split_mesh(mesh: &Mesh, cluster_size: usize) -> Vec<Mesh> {
    let (triangles, _) = mesh.indices.as_chunks::<3>();
    let get_position = |&index: &u32| Vec3::from(mesh.vertices[index as usize].position);
    let centroid_bytes = triangles.len() * size_of::<TriangleCentroid>();
    reserve_memory("the levels of detail", mesh.count_bytes() + centroid_bytes);
    let mut centroids: Vec<_> = triangles
        .par_iter()
        .enumerate()
        .with_min_len(cluster_size)
        .map(|(triangle_index, triangle)| TriangleCentroid {
            corner_sum: triangle.iter().map(get_position).sum(),
            triangle_index: triangle_index as u32,
        })
        .collect();
    sort_spatially(&mut centroids, cluster_size, |centroid| centroid.corner_sum);
    centroids
        .par_chunks(cluster_size)
        .map(|cluster| {
            let indices =
                cluster.iter().flat_map(|centroid| triangles[centroid.triangle_index as usize]);
            mesh.extract_submesh(indices.collect())
        })
        .collect()
}
