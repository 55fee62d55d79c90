//! Deforms a mesh on the CPU: morph targets first, then linear blend skinning.

use glam::{Mat3, Mat4, Vec3};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::model::vertex::Vertex;

/// The smallest number of vertices that is worth a parallel task.
const MIN_VERTICES_PER_TASK: usize = 4096;

/// Four of the skin joints that influence one vertex.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Influence {
    /// Indices into the object's [`Skin`](crate::Skin). An index that is out of range is ignored.
    pub joints: [u16; 4],
    /// The weight of each joint. The weights need not sum to one.
    pub weights: [f32; 4],
}

impl Influence {
    /// Loaders read at most this many joints for a vertex, which bounds a skin's memory.
    pub(crate) const MAX_JOINTS_PER_VERTEX: usize = 64;
}

/// The displacement of each vertex at a morph weight of one. Any list may be empty.
#[derive(Serialize, Deserialize)]
pub struct MorphTarget {
    /// The offset that is added to each vertex's position.
    pub positions: Vec<[f32; 3]>,
    /// The offset that is added to each vertex's normal.
    pub normals: Vec<[f32; 3]>,
    /// The offset that is added to the tangent of each vertex that has one.
    pub tangents: Vec<[f32; 3]>,
}

/// The rest pose of a mesh, with its skinning weights and morph targets.
#[derive(Serialize, Deserialize)]
pub struct Deformer {
    /// The undeformed vertices, in the order of the mesh's vertices.
    pub rest_vertices: Vec<Vertex>,
    /// Each set has one influence for each vertex. There is no set if the mesh is not skinned.
    pub influence_sets: Vec<Vec<Influence>>,
    /// The morph targets, in the order of a joint's morph weights.
    pub morph_targets: Vec<MorphTarget>,
}

impl Deformer {
    /// Returns the deformed vertices. `joint_matrices` has one matrix for each joint of the skin.
    pub(super) fn deform(&self, morph_weights: &[f32], joint_matrices: &[Mat4]) -> Vec<Vertex> {
        let active_targets: Vec<_> = self
            .morph_targets
            .iter()
            .zip(morph_weights)
            .filter(|(_, weight)| **weight != 0.0)
            .collect();
        let deform_vertex = |(index, vertex): (usize, &Vertex)| {
            let mut position = Vec3::from(vertex.position);
            let mut normal = vertex.normal();
            let mut tangent_offset = Vec3::ZERO;
            for &(target, &weight) in &active_targets {
                position += get_offset(&target.positions, index) * weight;
                normal += get_offset(&target.normals, index) * weight;
                tangent_offset += get_offset(&target.tangents, index) * weight;
            }
            let influences = self.influence_sets.iter().filter_map(|set| set.get(index));
            let skin_matrix: Mat4 =
                influences.map(|influence| blend_joint_matrices(influence, joint_matrices)).sum();
            let total_weight = skin_matrix.w_axis.w;
            let mut vertex = *vertex;
            if vertex.tangent != 0 && tangent_offset != Vec3::ZERO {
                vertex = vertex.with_tangent(vertex.tangent() + tangent_offset.extend(0.0));
            }
            // A vertex without any weight is not skinned.
            if total_weight > 0.0 {
                position = (skin_matrix * position.extend(1.0)).truncate() / total_weight;
                normal = (skin_matrix * normal.extend(0.0)).truncate();
                vertex = vertex.transform_tangent(Mat3::from_mat4(skin_matrix));
            }
            Vertex { position: position.into(), ..vertex.with_normal(normal) }
        };
        self.rest_vertices
            .par_iter()
            .enumerate()
            .with_min_len(MIN_VERTICES_PER_TASK)
            .map(deform_vertex)
            .collect()
    }
}

fn get_offset(offsets: &[[f32; 3]], vertex_index: usize) -> Vec3 {
    Vec3::from(offsets.get(vertex_index).copied().unwrap_or_default())
}

fn blend_joint_matrices(influence: &Influence, joint_matrices: &[Mat4]) -> Mat4 {
    let mut sum = Mat4::ZERO;
    for (&joint, &weight) in influence.joints.iter().zip(&influence.weights) {
        if let Some(&joint_matrix) = joint_matrices.get(usize::from(joint)) {
            sum += joint_matrix * weight;
        }
    }
    sum
}
