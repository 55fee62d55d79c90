//! Converts glTF primitives to meshes, expanding strips, fans and loops into lists.

use std::sync::Arc;

use glam::{Vec2, Vec4};
use gltf::json::mesh::{self as json_mesh, Mode, Semantic};
use gltf::json::validation::Checked::{Invalid, Valid};
use rayon::prelude::*;

use super::accessor;
use super::document::Document;
use super::draco_compression::{DracoAttribute, DracoMesh};
use super::error::GltfError;
use super::material::UvMapping;
use crate::formats::invalid_vertices::remove_invalid_primitives;
use crate::load_guard::reserve_memory;
use crate::{
    Deformer, Influence, Material, Mesh, MorphTarget, PARALLEL_CHUNK_SIZE, PackedColor,
    TextureSlot, Topology, Vertex, compact_indices,
};

/// A converted glTF primitive.
pub(super) struct Primitive {
    pub mesh: Mesh,
    /// Its joint influences and morph targets, if it has either.
    pub deformer: Option<Arc<Deformer>>,
    /// The number of triangles, lines and points that were removed for an invalid position.
    pub removed_count: usize,
}

/// Converts `source`, or returns `None` if it has nothing to draw. The last entry of
/// `mappings_by_material` belongs to the default material.
pub(super) fn convert_primitive(
    document: &Document,
    source: &json_mesh::Primitive,
    materials: &[Material],
    mappings_by_material: &[Vec<UvMapping>],
) -> Result<Option<Primitive>, GltfError> {
    let material = match source.material {
        Some(index) => {
            document.get(index, "material")?;
            index.value()
        }
        None => mappings_by_material.len() - 1,
    };
    let Some(&position_accessor) = source.attributes.get(&Valid(Semantic::Positions)) else {
        return Ok(None);
    };
    let draco_mesh = DracoMesh::decode(document, source)?;
    let vertex_count = match &draco_mesh {
        Some(draco_mesh) => draco_mesh.vertex_count(),
        None => accessor::read_validated_count(document, position_accessor)?,
    };
    let indices = read_indices(document, source, draco_mesh.as_ref(), vertex_count)?;
    let mode = match source.mode {
        // Draco decodes strips to lists itself.
        Valid(Mode::TriangleStrip) if draco_mesh.is_some() => Mode::Triangles,
        Valid(mode) => mode,
        Invalid => return Err(GltfError::InvalidPrimitiveMode),
    };
    let topology = get_topology(mode);
    let mut indices = expand_to_list(mode, indices);
    indices.truncate(indices.len() - indices.len() % topology.indices_per_primitive());
    if indices.is_empty() {
        return Ok(None);
    }

    let used_vertices = compact_indices(&mut indices, vertex_count);
    let used_count = used_vertices.as_ref().map_or(vertex_count, Vec::len);
    // Each attribute is decoded into a list of its own before it is copied into the vertices.
    reserve_memory("the geometry", 2 * used_count * size_of::<Vertex>());
    let mut reader = AttributeReader { document, source, draco_mesh, used_vertices };
    let mut vertices = reader.read_vertices(used_count, &mappings_by_material[material])?;
    if materials[material].texture(TextureSlot::Normal).is_some() {
        reader.read_tangents(&mut vertices)?;
    }
    let mut mesh = Mesh::new(topology, vertices, indices, material);
    let removal = remove_invalid_primitives(&mut mesh);
    if let Some(remaining_vertices) = removal.remaining_vertices {
        reader.narrow_selection(remaining_vertices);
    }
    let deformer = reader.read_deformer(&mesh.vertices)?.map(Arc::new);
    Ok(Some(Primitive { mesh, deformer, removed_count: removal.primitive_count }))
}

/// Returns the indices of a primitive, each of which is less than `vertex_count`.
fn read_indices(
    document: &Document,
    source: &json_mesh::Primitive,
    draco_mesh: Option<&DracoMesh>,
    vertex_count: usize,
) -> Result<Vec<u32>, GltfError> {
    let indices = match (draco_mesh, source.indices) {
        (Some(draco_mesh), _) => draco_mesh.read_indices(),
        (None, Some(index_accessor)) => accessor::read_integers(document, index_accessor)?,
        (None, None) => (0..vertex_count as u32).collect(),
    };
    if let Some(&index) = indices.par_iter().with_min_len(PARALLEL_CHUNK_SIZE).max()
        && index as usize >= vertex_count
    {
        return Err(GltfError::InvalidVertexIndex { index, vertex_count });
    }
    Ok(indices)
}

fn get_topology(mode: Mode) -> Topology {
    match mode {
        Mode::Points => Topology::Points,
        Mode::Lines | Mode::LineLoop | Mode::LineStrip => Topology::Lines,
        Mode::Triangles | Mode::TriangleStrip | Mode::TriangleFan => Topology::Triangles,
    }
}

/// Converts the indices of a strip, fan or loop to separate line segments or triangles.
fn expand_to_list(mode: Mode, mut indices: Vec<u32>) -> Vec<u32> {
    match mode {
        Mode::Points | Mode::Lines | Mode::Triangles => indices,
        Mode::LineLoop => {
            indices.extend(indices.first().copied());
            expand_to_list(Mode::LineStrip, indices)
        }
        Mode::LineStrip => indices.windows(2).flatten().copied().collect(),
        Mode::TriangleStrip => {
            // Every second triangle of a strip has the opposite winding.
            let orient_triangle = |(number, &[first, second, third]): (usize, &[u32; 3])| {
                if number.is_multiple_of(2) {
                    [first, second, third]
                } else {
                    [first, third, second]
                }
            };
            indices.array_windows().enumerate().flat_map(orient_triangle).collect()
        }
        Mode::TriangleFan => {
            let outer_edges = indices.array_windows().skip(1);
            outer_edges.flat_map(|&[start, end]| [start, end, indices[0]]).collect()
        }
    }
}

/// Reads the attributes of the vertices that a primitive's indices use.
struct AttributeReader<'a> {
    document: &'a Document<'a>,
    source: &'a json_mesh::Primitive,
    draco_mesh: Option<DracoMesh>,
    /// The ascending indices of the used vertices, or `None` if all are used.
    used_vertices: Option<Vec<u32>>,
}

impl AttributeReader<'_> {
    fn read_vertices(
        &self,
        expected_count: usize,
        uv_mappings: &[UvMapping],
    ) -> Result<Vec<Vertex>, GltfError> {
        let mut vertices: Vec<_> = self
            .read_attribute::<3>(Semantic::Positions)?
            .into_par_iter()
            .with_min_len(PARALLEL_CHUNK_SIZE)
            .map(|position| Vertex::from_position(position.into()))
            .collect();
        if vertices.len() != expected_count {
            let actual_count = vertices.len();
            return Err(GltfError::DracoVertexCountMismatch { expected_count, actual_count });
        }
        self.apply_attribute(Semantic::Normals, &mut vertices, |vertex, normal| {
            *vertex = vertex.with_normal(normal.into());
        })?;
        self.apply_attribute(Semantic::Colors(0), &mut vertices, |vertex, color| {
            vertex.color = PackedColor::from_linear(Vec4::from(color));
        })?;
        for (uv_set, mapping) in uv_mappings.iter().enumerate() {
            let semantic = Semantic::TexCoords(mapping.source_set);
            self.apply_attribute(semantic, &mut vertices, |vertex, uv| {
                *vertex =
                    vertex.with_uv(uv_set, mapping.transform.transform_point2(Vec2::from(uv)));
            })?;
        }
        Ok(vertices)
    }

    /// The specification ignores the tangents of a primitive without normals.
    fn read_tangents(&self, vertices: &mut [Vertex]) -> Result<(), GltfError> {
        self.apply_attribute(Semantic::Tangents, vertices, |vertex, tangent| {
            if vertex.normal != 0 {
                *vertex = vertex.with_tangent(Vec4::from(tangent));
            }
        })
    }

    /// Restricts further reads to `indices`, which are indices into the used vertices.
    fn narrow_selection(&mut self, mut indices: Vec<u32>) {
        if let Some(used_vertices) = &self.used_vertices {
            for index in &mut indices {
                *index = used_vertices[*index as usize];
            }
        }
        self.used_vertices = Some(indices);
    }

    /// Reads `JOINTS_n` and `WEIGHTS_n`, up to the first `n` that the primitive does not have.
    fn read_influence_sets(&self) -> Result<Vec<Vec<Influence>>, GltfError> {
        let mut sets = Vec::new();
        for set in 0..Influence::MAX_JOINTS_PER_VERTEX as u32 / 4 {
            let joints = self.read_attribute::<4>(Semantic::Joints(set))?;
            let weights = self.read_attribute::<4>(Semantic::Weights(set))?;
            let influences: Vec<_> = std::iter::zip(joints, weights)
                .map(|(joints, weights)| Influence {
                    joints: joints.map(|joint| joint as u16),
                    weights,
                })
                .collect();
            if influences.is_empty() {
                break;
            }
            sets.push(influences);
        }
        Ok(sets)
    }

    fn read_deformer(&self, rest_vertices: &[Vertex]) -> Result<Option<Deformer>, GltfError> {
        let influence_sets = self.read_influence_sets()?;
        let selection = self.used_vertices.as_deref();
        let read_offsets = |index| accessor::read_optional_floats(self.document, index, selection);
        let has_tangents = || rest_vertices.iter().any(|vertex| vertex.tangent != 0);
        let mut morph_targets = Vec::new();
        for target in self.source.targets.iter().flatten() {
            morph_targets.push(MorphTarget {
                positions: read_offsets(target.positions)?,
                normals: read_offsets(target.normals)?,
                tangents: read_offsets(target.tangents.filter(|_| has_tangents()))?,
            });
        }
        if rest_vertices.is_empty() || (influence_sets.is_empty() && morph_targets.is_empty()) {
            return Ok(None);
        }
        reserve_memory("the geometry", size_of_val(rest_vertices));
        Ok(Some(Deformer { rest_vertices: rest_vertices.to_vec(), influence_sets, morph_targets }))
    }

    /// Calls `update_vertex` with each vertex and its element of an attribute, if that exists.
    fn apply_attribute<const N: usize>(
        &self,
        semantic: Semantic,
        vertices: &mut [Vertex],
        update_vertex: impl Fn(&mut Vertex, [f32; N]) + Sync,
    ) -> Result<(), GltfError> {
        let elements = self.read_attribute(semantic)?;
        vertices
            .par_iter_mut()
            .zip(elements)
            .with_min_len(PARALLEL_CHUNK_SIZE)
            .for_each(|(vertex, element)| update_vertex(vertex, element));
        Ok(())
    }

    /// Returns no elements if the primitive does not have the attribute.
    fn read_attribute<const N: usize>(
        &self,
        semantic: Semantic,
    ) -> Result<Vec<[f32; N]>, GltfError> {
        let Some(&index) = self.source.attributes.get(&Valid(semantic.clone())) else {
            return Ok(Vec::new());
        };
        if let Some(draco_mesh) = &self.draco_mesh
            && let Some(attribute) = draco_mesh.read_attribute(&semantic.to_string())
        {
            let divisor =
                accessor::get_normalization_divisor(self.document.get(index, "accessor")?);
            return Ok(self.select_draco_elements(&attribute, divisor));
        }
        accessor::read_floats(self.document, index, self.used_vertices.as_deref())
    }

    /// Returns the normalized elements of the used vertices. A missing component is 1.
    fn select_draco_elements<const N: usize>(
        &self,
        attribute: &DracoAttribute,
        divisor: f32,
    ) -> Vec<[f32; N]> {
        let stride = attribute.components_per_vertex;
        let read_element = |vertex: usize| {
            std::array::from_fn(|component| {
                if component < stride {
                    attribute.components[vertex * stride + component] / divisor
                } else {
                    1.0
                }
            })
        };
        match &self.used_vertices {
            Some(vertices) => {
                vertices.iter().map(|&vertex| read_element(vertex as usize)).collect()
            }
            None => (0..attribute.components.len() / stride).map(read_element).collect(),
        }
    }
}
