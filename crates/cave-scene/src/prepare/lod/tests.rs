use glam::Vec2;

use super::cluster_builder::build_clusters;
use super::{LodInput, LodOptions};
use crate::model::{Mesh, Topology, Vertex};

const OPTIONS: LodOptions = LodOptions {
    builds_lods: true,
    is_deformed: false,
    allows_splitting: true,
    is_split_for_streaming: false,
    keeps_uvs: true,
    is_heavily_instanced: false,
};

/// Returns a disc whose triangles all share its centre. It would simplify to a few triangles.
fn create_fan(triangle_count: u32) -> LodInput {
    let create_vertex = |position: Vec2| Vertex::from_position(position.extend(0.0));
    let mut vertices = vec![create_vertex(Vec2::ZERO)];
    let mut indices = Vec::new();
    for index in 0..triangle_count {
        let angle = std::f32::consts::TAU * index as f32 / triangle_count as f32;
        vertices.push(create_vertex(Vec2::from_angle(angle)));
        indices.extend([0, 1 + index, 1 + (index + 1) % triangle_count]);
    }
    LodInput { mesh: Mesh::new(Topology::Triangles, vertices, indices, 0), options: OPTIONS }
}

#[test]
fn small_fan_is_simplified() {
    let clusters = build_clusters(create_fan(1000));
    assert!(clusters[0].levels.len() > 1, "{:?}", clusters[0].levels);
}

#[test]
fn large_fan_bypasses_the_quadratic_simplifier_and_keeps_all_triangles() {
    for triangle_count in [5000, 100_000] {
        let clusters = build_clusters(create_fan(triangle_count));
        let levels = clusters.iter().flat_map(|cluster| &cluster.levels);
        let index_count: usize = levels.map(|level| level.range.len()).sum();
        assert_eq!(index_count, 3 * triangle_count as usize);
    }
}
