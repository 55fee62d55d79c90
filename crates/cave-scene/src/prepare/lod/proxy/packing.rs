//! Packs the levels of a proxy or an aggregate into the vertex format of `shaders/lib/splat.wgsl`.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use cave_geometry::{Aabb, Sphere};
use glam::{Mat3, Quat, Vec3, Vec4};

use super::level::ProxyLevel;
use crate::model::PackedColor;
use crate::prepare::lod::mesh_cluster::{LodLevel, MeshCluster, measure_edge_length, pack_indices};
use crate::prepare::lod::splat::{MIN_ONE_SIDED_LENGTH, Splat};

/// The stride of the vertices of proxies and aggregates.
pub const PROXY_VERTEX_BYTES: usize = size_of::<ProxyVertex>();

/// A half extent is stored as its binary logarithm times this, plus [`EXTENT_CODE_BIAS`].
const EXTENT_CODES_PER_OCTAVE: f32 = 24.0;
const EXTENT_CODE_BIAS: f32 = 512.0;
const MAX_EXTENT_CODE: f32 = 1023.0;
/// The shader enlarges a splat's polygon by at most this factor, √3, to the box's projected area.
const MAX_POLYGON_SCALE: f32 = 1.74;
/// The quantized extents are less than this multiple of the exact ones.
const EXTENT_TOLERANCE: f32 = 1.02;
/// The quantized rotation moves a corner by less than this fraction of its distance from the centre.
const ROTATION_TOLERANCE: f32 = 0.02;
const FACE_CODE_FACTOR: u8 = 8;
/// Only the two faces along Z are exposed.
const TILE_FACE_CODE: u8 = 11;

/// The shape in which a splat is drawn.
struct Polygon {
    /// Indices into the shader's list of corners.
    corners: Range<u8>,
    indices: &'static [u32],
    /// The largest coordinate of a corner, in half extents.
    max_coordinate: f32,
}

const QUAD: Polygon = Polygon { corners: 0..4, indices: &[0, 1, 2, 2, 1, 3], max_coordinate: 1.0 };
/// It has the area and the centroid of the quad.
const TRIANGLE: Polygon = Polygon { corners: 4..7, indices: &[0, 1, 2], max_coordinate: 1.76 };

/// A mesh vertex, or a corner of a splat.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct ProxyVertex {
    /// A splat's centre.
    position: [f32; 3],
    /// For a splat, the codes of its half extents.
    normal: u32,
    /// For a splat, alpha is the index of the corner plus [`FACE_CODE_FACTOR`] times the code of its exposed faces.
    color: PackedColor,
    /// A splat's unit quaternion, or zero for a mesh vertex.
    rotation: [i8; 4],
}

/// Packs `source_levels`, ordered from finest to coarsest. Each level's padding is measured from
/// `bounds`.
pub(in crate::prepare) fn pack_proxy_levels(
    source_levels: &[ProxyLevel],
    bounds: Aabb,
) -> MeshCluster {
    let mut vertices = Vec::new();
    let mut indices = Vec::new();
    let mut levels = Vec::new();
    let mut has_wide_indices = false;
    for level in source_levels {
        let first_vertex = vertices.len();
        let first_index = indices.len() as u32;
        let mut level_bounds = bounds;
        for mesh in &level.meshes {
            let base_vertex = (vertices.len() - first_vertex) as u32;
            indices.extend(mesh.indices.iter().map(|index| base_vertex + index));
            vertices.extend(mesh.vertices.iter().map(|vertex| ProxyVertex {
                position: vertex.position,
                normal: vertex.normal,
                color: vertex.color,
                rotation: [0; 4],
            }));
            level_bounds = level_bounds.union(mesh.bounds);
        }
        for splat in &level.splats {
            let base_vertex = (vertices.len() - first_vertex) as u32;
            let polygon = select_polygon(splat, level.error);
            indices.extend(polygon.indices.iter().map(|index| base_vertex + index));
            vertices.extend(pack_splat(splat, polygon.corners));
            level_bounds = level_bounds.union(compute_polygon_bounds(splat, level.error));
        }
        has_wide_indices |= vertices.len() - first_vertex > u16::MAX.into();
        let padding = (bounds.min - level_bounds.min).max(level_bounds.max - bounds.max);
        levels.push(LodLevel {
            error: level.error,
            range: first_index..indices.len() as u32,
            first_vertex: first_vertex as u32,
            padding: padding.max_element() as f32,
            edge_length: measure_edge_length(&level.meshes),
        });
    }
    MeshCluster {
        levels,
        vertex_stride: PROXY_VERTEX_BYTES,
        has_wide_indices,
        vertex_data: bytemuck::pod_collect_to_vec::<_, u8>(&vertices).into(),
        index_data: pack_indices(&indices, has_wide_indices),
        ..MeshCluster::with_bounding_volumes(bounds, Sphere::around_box(&bounds))
    }
}

/// Returns the half axes of the solid box that has the shape and the area of `splat`.
fn compute_solid_axes(splat: &Splat) -> Mat3 {
    splat.half_axes * (splat.area / splat.compute_box_area()).sqrt()
}

fn select_polygon(splat: &Splat, error: f32) -> Polygon {
    if splat.is_sparse(error) { TRIANGLE } else { QUAD }
}

/// Returns a box that contains the splat's polygon for any position of the head.
pub(in crate::prepare) fn compute_polygon_bounds(splat: &Splat, error: f32) -> Aabb {
    // The offset towards the head is at most one half extent.
    let scale = 1.0 + MAX_POLYGON_SCALE * select_polygon(splat, error).max_coordinate;
    let extent = compute_solid_axes(splat).abs() * Vec3::splat(EXTENT_TOLERANCE * scale);
    let extent = extent + ROTATION_TOLERANCE * extent.length();
    Aabb { min: (splat.center - extent).into(), max: (splat.center + extent).into() }
}

fn pack_splat(splat: &Splat, corners: Range<u8>) -> impl Iterator<Item = ProxyVertex> {
    let axes = compute_solid_axes(splat);
    let extents = Vec3::from([0, 1, 2].map(|axis| axes.col(axis).length()));
    let rotation = Quat::from_mat3(&(axes * Mat3::from_diagonal(extents.recip())));
    let codes = (extents.log2() * EXTENT_CODES_PER_OCTAVE + EXTENT_CODE_BIAS + 0.5)
        .min(Vec3::splat(MAX_EXTENT_CODE))
        .as_uvec3();
    let PackedColor([red, green, blue, _]) = PackedColor::from_linear(splat.color.extend(1.0));
    let tile_code = splat.is_tile.then_some(TILE_FACE_CODE);
    let face_code = encode_front_face(rotation.inverse() * splat.front).or(tile_code).unwrap_or(0);
    let rotation = (Vec4::from(rotation) * 127.0).round().as_i8vec4().into();
    corners.map(move |corner| ProxyVertex {
        position: splat.center.into(),
        normal: codes.x | codes.y << 10 | codes.z << 20,
        color: PackedColor([red, green, blue, corner + FACE_CODE_FACTOR * face_code]),
        rotation,
    })
}

/// Returns 1, 2 or 3 for the box's face along the axis X, Y or Z, and adds 4 for the negative side.
/// Returns `None` if no face is parallel to a one-sided sheet with the normal `front`.
fn encode_front_face(front: Vec3) -> Option<u8> {
    let axis = front.abs().max_position();
    let is_parallel = front[axis].abs() >= MIN_ONE_SIDED_LENGTH;
    is_parallel.then(|| 1 + axis as u8 + 4 * u8::from(front[axis] < 0.0))
}
