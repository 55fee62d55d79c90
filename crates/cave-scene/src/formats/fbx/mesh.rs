//! Converts an FBX mesh into indexed meshes of one material and one topology each.

use std::collections::BTreeMap;

use glam::{Affine2, DVec3, dvec2, dvec3};
use rayon::prelude::*;

use super::FbxError;
use super::math::convert_vector;
use crate::formats::invalid_vertices::remove_invalid_primitives;
use crate::formats::large_polygons::PolygonTooComplex;
use crate::formats::origin::choose_origin;
use crate::formats::polygons::{VertexWelder, triangulate};
use crate::formats::ufbx_material::{compute_uv_transform, get_default_material_index};
use crate::model::is_within_coordinate_limit;
use crate::{Material, Mesh, PARALLEL_CHUNK_SIZE, PackedColor, TextureSlot, Topology, Vertex};

#[derive(Debug, thiserror::Error)]
#[error("a face has the vertex index {index}, but its mesh has only {vertex_count} vertices")]
pub(in crate::formats) struct InvalidVertexIndex {
    index: u32,
    vertex_count: usize,
}

pub(super) struct ConvertedMesh {
    pub primitives: Vec<Primitive>,
    /// The point that the vertex positions are relative to.
    pub origin: DVec3,
    /// The number of triangles, lines and points that were removed for an invalid position.
    pub removed_count: usize,
}

/// The faces of an FBX mesh that have the same material and topology.
pub(super) struct Primitive {
    pub mesh: Mesh,
    /// For each vertex, the index of its position in the FBX mesh. Skin weights use this index.
    pub position_indices: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PrimitiveKey {
    material_slot: Option<u32>,
    /// The corner count of a face, which is 3 for any polygon.
    corner_count: u32,
}

/// Converts `source`. `materials` has the material of each of its slots, and `file_material_count`
/// is the number of materials in the whole file. `converted_materials` are the model's materials.
pub(super) fn convert_mesh(
    source: &ufbx::Mesh,
    materials: &ufbx::RefList<ufbx::Material>,
    file_material_count: usize,
    converted_materials: &[Material],
) -> Result<ConvertedMesh, FbxError> {
    let vertex_count = source.vertices.len();
    if let Some(&index) =
        source.vertex_indices.iter().find(|&&index| index as usize >= vertex_count)
    {
        return Err(InvalidVertexIndex { index, vertex_count }.into());
    }
    let first_position = source
        .vertices
        .iter()
        .copied()
        .map(convert_vector)
        .find(|&position| is_within_coordinate_limit(position));
    let origin = choose_origin(first_position.unwrap_or_default());
    let default_material =
        get_default_material_index(file_material_count, source.vertex_color.exists);
    let mut removed_count = 0;
    let mut welder = VertexWelder::new(vertex_count);
    let mut primitives = Vec::new();
    for (key, mut indices) in group_corners(source, origin)? {
        let topology = match key.corner_count {
            0 => continue,
            1 => Topology::Points,
            2 => Topology::Lines,
            _ => Topology::Triangles,
        };
        let material = key.material_slot.and_then(|slot| materials.get(slot as usize));
        let material = material.map(|material| &**material);
        let material_index =
            material.map_or(default_material, |material| material.element.typed_id as usize);
        let uv_transform = compute_uv_transform(material);
        let attributes = CornerAttributes::new(source, &converted_materials[material_index]);

        let get_position_index = |corner: u32| attributes.positions.indices[corner as usize];
        let vertex_corners =
            welder.weld_corners(&mut indices, get_position_index, |first, second| {
                attributes.are_equal(first, second)
            });
        let vertices = vertex_corners
            .par_iter()
            .with_min_len(PARALLEL_CHUNK_SIZE)
            .map(|&corner| attributes.build_vertex(corner, origin, uv_transform))
            .collect();
        let mut mesh = Mesh::new(topology, vertices, indices, material_index);
        let removal = remove_invalid_primitives(&mut mesh);
        removed_count += removal.primitive_count;
        let vertex_corners = match removal.remaining_vertices {
            Some(indices) => indices.iter().map(|&index| vertex_corners[index as usize]).collect(),
            None => vertex_corners,
        };
        let position_indices = vertex_corners.into_iter().map(get_position_index).collect();
        if mesh.primitive_count() > 0 {
            primitives.push(Primitive { mesh, position_indices });
        }
    }
    Ok(ConvertedMesh { primitives, origin, removed_count })
}

/// Triangulates the faces, and returns the corner indices of each primitive.
fn group_corners(
    source: &ufbx::Mesh,
    origin: DVec3,
) -> Result<BTreeMap<PrimitiveKey, Vec<u32>>, PolygonTooComplex> {
    let faces: &[ufbx::Face] = &source.faces;
    let get_key = |face_index: usize| PrimitiveKey {
        material_slot: source.face_material.get(face_index).copied(),
        corner_count: faces[face_index].num_indices.min(3),
    };
    let mut corners_by_key = BTreeMap::<_, Vec<u32>>::new();
    let positions = IndexedAttribute::new(&source.vertices, &source.vertex_indices);
    let mut polygon = Vec::new();
    let mut face_index = 0;
    while face_index < faces.len() {
        // Consecutive faces usually have the same key, so they share one map lookup.
        let key = get_key(face_index);
        let corners = corners_by_key.entry(key).or_default();
        while face_index < faces.len() && get_key(face_index) == key {
            let face = faces[face_index];
            let face_corners = face.index_begin..face.index_begin + face.num_indices;
            if face.num_indices > 3 {
                polygon.clear();
                polygon
                    .extend(face_corners.map(|corner| {
                        (positions.get_vector(corner) - origin).as_vec3().to_array()
                    }));
                let offsets = triangulate(&polygon)?.into_iter();
                corners.extend(offsets.map(|offset| face.index_begin + offset as u32));
            } else {
                corners.extend(face_corners);
            }
            face_index += 1;
        }
    }
    Ok(corners_by_key)
}

/// The attributes of an FBX mesh, each of which has its own index for every face corner.
struct CornerAttributes<'a> {
    positions: IndexedAttribute<'a, ufbx::Vec3>,
    normals: IndexedAttribute<'a, ufbx::Vec3>,
    uvs: IndexedAttribute<'a, ufbx::Vec2>,
    colors: IndexedAttribute<'a, ufbx::Vec4>,
    /// Empty unless the material has a normal map.
    tangents: IndexedAttribute<'a, ufbx::Vec3>,
    bitangents: IndexedAttribute<'a, ufbx::Vec3>,
    /// With a textured material, vertex alpha is usually a shader's input, such as a blend weight.
    is_alpha_opacity: bool,
}

impl<'a> CornerAttributes<'a> {
    fn new(source: &'a ufbx::Mesh, material: &Material) -> Self {
        let ufbx::Mesh {
            vertex_normal,
            vertex_uv,
            vertex_color,
            vertex_tangent,
            vertex_bitangent,
            ..
        } = source;
        let has_normal_map = material.texture(TextureSlot::Normal).is_some();
        let tangent_indices: &[u32] = if has_normal_map { &vertex_tangent.indices } else { &[] };
        Self {
            positions: IndexedAttribute::new(&source.vertices, &source.vertex_indices),
            normals: IndexedAttribute::new(&vertex_normal.values, &vertex_normal.indices),
            uvs: IndexedAttribute::new(&vertex_uv.values, &vertex_uv.indices),
            colors: IndexedAttribute::new(&vertex_color.values, &vertex_color.indices),
            tangents: IndexedAttribute::new(&vertex_tangent.values, tangent_indices),
            bitangents: IndexedAttribute::new(&vertex_bitangent.values, &vertex_bitangent.indices),
            is_alpha_opacity: material.texture(TextureSlot::BaseColor).is_none(),
        }
    }

    /// Returns whether two corners have the same normal, tangent, texture coordinates and colour.
    #[inline]
    fn are_equal(&self, first: u32, second: u32) -> bool {
        self.normals.are_equal(first, second, convert_vector)
            && self.uvs.are_equal(first, second, |uv| dvec2(uv.x, uv.y))
            && self.colors.are_equal(first, second, |color| [color.x, color.y, color.z, color.w])
            && self.tangents.are_equal(first, second, convert_vector)
    }

    #[inline]
    fn build_vertex(&self, corner: u32, origin: DVec3, uv_transform: Affine2) -> Vertex {
        let position = self.positions.get_vector(corner);
        let mut vertex = Vertex::from_position((position - origin).as_vec3());
        if let Some(normal) = self.normals.get(corner) {
            vertex = vertex.with_normal(convert_vector(normal).as_vec3());
        }
        if let Some(uv) = self.uvs.get(corner) {
            vertex = vertex.with_uv(0, uv_transform.transform_point2(dvec2(uv.x, uv.y).as_vec2()));
        }
        if let Some(color) = self.colors.get(corner) {
            let srgb = (dvec3(color.x, color.y, color.z) * 255.0 + 0.5).as_u8vec3();
            vertex.color = PackedColor::from_srgb(srgb.into());
            if self.is_alpha_opacity {
                vertex.color = vertex.color.with_alpha(color.w as f32);
            }
        }
        if let Some(tangent) = self.tangents.get(corner).map(convert_vector)
            && let Some(bitangent) = self.bitangents.get(corner).map(convert_vector)
        {
            let handedness = self.normals.get_vector(corner).cross(tangent).dot(bitangent);
            vertex = vertex.with_tangent(tangent.extend(handedness).as_vec4());
        }
        vertex
    }
}

struct IndexedAttribute<'a, T> {
    values: &'a [T],
    /// For each corner, an index into `values`. Empty if the mesh does not have the attribute.
    indices: &'a [u32],
}

impl IndexedAttribute<'_, ufbx::Vec3> {
    /// Returns zero if the corner has no value.
    fn get_vector(&self, corner: u32) -> DVec3 {
        self.get(corner).map(convert_vector).unwrap_or_default()
    }
}

impl<'a, T: Copy> IndexedAttribute<'a, T> {
    fn new(values: &'a [T], indices: &'a [u32]) -> Self {
        Self { values, indices }
    }

    fn get(&self, corner: u32) -> Option<T> {
        let index = *self.indices.get(corner as usize)?;
        self.values.get(index as usize).copied()
    }

    /// Compares the values of two corners after `convert`, since ufbx's vectors lack `PartialEq`.
    fn are_equal<V: PartialEq>(&self, first: u32, second: u32, convert: impl Fn(T) -> V) -> bool {
        self.indices.get(first as usize) == self.indices.get(second as usize)
            || self.get(first).map(&convert) == self.get(second).map(&convert)
    }
}
