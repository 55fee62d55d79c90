//! Caches the clusters of a scene's meshes, which take far longer to build than a model takes to load.
//! They do not depend on the scene's placement, so one entry serves all placements.

use std::time::Duration;

use rayon::prelude::*;

use super::LodInput;
use super::cluster_builder::build_clusters;
use super::mesh_cluster::MeshCluster;
use super::proxy::{PrototypeClusters, PrototypeMeshes, ProxyInputs};
use crate::content::{Manifest, PreparedCache};

/// A scene with fewer triangles and points than this is faster to prepare than to cache.
const MIN_CACHED_PRIMITIVES: usize = 20_000;
/// The time per primitive to wait for another process that holds the cache's lock. The wait is
/// limited because that process may be suspended.
const LOCK_TIMEOUT_PER_PRIMITIVE: Duration = Duration::from_micros(5);
/// The additional time to wait, which the proxies of a small scene may take.
const BASE_LOCK_TIMEOUT: Duration = Duration::from_secs(3);

/// The cache, and the scene under which its index lists a new entry.
#[derive(Clone, Copy)]
pub(in crate::prepare) struct LodCache<'a> {
    pub entries: &'a PreparedCache,
    pub manifest: &'a Manifest,
}

/// Returns the clusters of each of `inputs`, followed by those of `proxies`, from `cache` if
/// possible. A cache failure is logged.
pub(in crate::prepare) fn load_or_build_clusters(
    inputs: Vec<LodInput>,
    proxies: &ProxyInputs,
    cache: Option<LodCache>,
) -> Vec<Vec<MeshCluster>> {
    let Some(cache) = cache.filter(|_| count_primitives(&inputs) >= MIN_CACHED_PRIMITIVES) else {
        return build_all_clusters(inputs, proxies);
    };
    let lock_timeout =
        BASE_LOCK_TIMEOUT + LOCK_TIMEOUT_PER_PRIMITIVE.mul_f64(count_primitives(&inputs) as f64);
    let input_hash = hash_inputs(&inputs, proxies);
    let build = || build_all_clusters(inputs, proxies);
    cache.entries.load_or_build(cache.manifest, input_hash, lock_timeout, build)
}

fn count_primitives(inputs: &[LodInput]) -> usize {
    inputs.iter().map(|input| input.mesh.primitive_count()).sum()
}

fn build_all_clusters(inputs: Vec<LodInput>, proxies: &ProxyInputs) -> Vec<Vec<MeshCluster>> {
    let mut inputs = Vec::from_iter(inputs.into_iter().map(Some));
    let prototypes = proxies.take_prototypes(&mut inputs);
    let (mut clusters_by_mesh, prototype_clusters): (Vec<_>, Vec<_>) = rayon::join(
        || {
            inputs
                .into_par_iter()
                .map(|input| input.map(build_clusters).unwrap_or_default())
                .collect()
        },
        || prototypes.into_par_iter().map(PrototypeMeshes::build_clusters).collect(),
    );
    for PrototypeClusters { chains, proxy } in prototype_clusters {
        for (input_index, clusters) in chains {
            clusters_by_mesh[input_index] = clusters;
        }
        clusters_by_mesh.push(Vec::from_iter(proxy));
    }
    clusters_by_mesh
}

fn hash_inputs(inputs: &[LodInput], proxies: &ProxyInputs) -> blake3::Hash {
    let hashes: Vec<[u8; blake3::OUT_LEN]> =
        inputs.par_iter().map(|input| hash_input(input).into()).collect();
    let mut hasher = blake3::Hasher::new();
    proxies.update_hash(hasher.update(hashes.as_flattened()));
    hasher.finalize()
}

fn hash_input(LodInput { mesh, options }: &LodInput) -> blake3::Hash {
    let layout =
        (options, mesh.topology.indices_per_primitive(), mesh.vertices.len(), mesh.indices.len());
    blake3::Hasher::new()
        .update(&postcard::to_vec(&layout).unwrap_or_default())
        .update_rayon(bytemuck::cast_slice(&mesh.vertices))
        .update_rayon(bytemuck::cast_slice(&mesh.indices))
        .update_rayon(bytemuck::cast_slice(&mesh.points))
        .finalize()
}
