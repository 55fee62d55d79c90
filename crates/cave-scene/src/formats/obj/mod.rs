//! Loads Wavefront OBJ. The available crates parse on one thread, at less than half this speed.
//!
//! The text is parsed in two parallel passes: first the vertex attributes, then the elements, whose
//! relative indices and triangulation depend on the attributes.

mod attributes;
mod elements;
mod mtl;
mod mtl_dialects;

use std::collections::{BTreeMap, BTreeSet};

use glam::{Affine2, DVec3};
use rayon::prelude::*;

use super::alpha_modes::apply_vertex_alpha;
use super::invalid_vertices::{format_removal_warning, remove_invalid_primitives};
use super::large_polygons::PolygonTooComplex;
use super::legacy_text::TextDecoder;
use super::number_format::normalize_decimal_commas;
use super::origin::{add_mesh_at_origin, choose_origin};
use super::parallel::{collect_in_order, concatenate_chunks};
use super::point_cloud::{PointColoring, build_point_cloud};
use super::polygons::VertexWelder;
use super::progress::ProgressReporter;
use super::resolver::FileResolver;
use super::text::{self, SourceLine};
use crate::load_guard::reserve_memory;
use crate::model::is_within_coordinate_limit;
use crate::{CloudPoint, Mesh, Model, PARALLEL_CHUNK_SIZE, Topology, Vertex};
use attributes::{AttributeCounts, VertexAttributes, split_keyword};
use elements::{Corner, Statement};
use mtl::MaterialLibrary;

#[derive(Debug, thiserror::Error)]
pub(super) enum ObjError {
    #[error("{0}: a vertex needs three numbers, separated by spaces, without thousands separators")]
    InvalidVertex(SourceLine),
    #[error("{0}: a vertex index is out of range; the file may be truncated, or count from 0")]
    InvalidIndex(SourceLine),
    #[error(transparent)]
    Polygon(#[from] PolygonTooComplex),
}

/// Elements with the same key form one mesh. The order of the fields is the order of the meshes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct MeshKey {
    group: usize,
    material: usize,
    topology: Topology,
}

struct MeshElements {
    uv_transform: Affine2,
    corner_chunks: Vec<Vec<Corner>>,
}

/// The elements of a file, sorted into meshes.
struct GroupedElements {
    /// The name of each `o` or `g` statement, after an empty name for the elements before the first.
    group_names: Vec<String>,
    meshes: BTreeMap<MeshKey, MeshElements>,
}

pub(super) fn load(
    bytes: Vec<u8>,
    resolver: &mut FileResolver,
    progress: &ProgressReporter,
) -> Result<Model, ObjError> {
    let mut decoder = TextDecoder::default();
    let mut bytes = decoder.decode(bytes);
    join_continued_lines(&mut bytes);
    normalize_decimal_commas(&mut bytes, |line| {
        matches!(split_keyword(line).keyword, b"v" | b"vt" | b"vn" | b"f" | b"l")
    });
    progress.set_total(2 * bytes.len() as u64);

    let origin = choose_origin(find_first_position(&bytes).unwrap_or_default());
    let parsed = attributes::parse_attributes(&bytes, origin, progress)
        .map_err(|line| ObjError::InvalidVertex(SourceLine::locate(&bytes, line)))?;
    let attributes = parsed.attributes;
    let statements = parse_statements(&bytes, parsed.chunk_offsets, &attributes.points, progress)?;

    let mut model = Model::default();
    for keyword in &parsed.ignored_keywords {
        model.warnings.push(format!("`{keyword}` statements are not supported, and are ignored"));
    }
    let library = MaterialLibrary::load(&parsed.library_names, resolver, decoder, &mut model);
    let grouped = group_elements(statements, &library, attributes.has_colors, &mut model.warnings);
    drop(bytes);

    if grouped.meshes.is_empty() {
        let coloring = if attributes.has_colors {
            PointColoring::FromFile
        } else {
            PointColoring::RampAlongThinnestAxis
        };
        let mut cloud = build_point_cloud(attributes.points, origin, coloring);
        cloud.warnings.extend(model.warnings);
        return Ok(cloud);
    }
    add_meshes(&mut model, grouped, &attributes, origin);
    if attributes.has_colors {
        apply_vertex_alpha(&mut model);
    }
    Ok(model)
}

/// Replaces a backslash and the line end after it with spaces. This applies only to vertex and
/// element lines, because a path on another line may end in a backslash.
fn join_continued_lines(bytes: &mut [u8]) {
    let mut search_start = 0;
    let mut is_geometry_line = false;
    while let Some(offset) = memchr::memchr(b'\\', &bytes[search_start..]) {
        let backslash = search_start + offset;
        if let Some(line_feed) = memchr::memrchr(b'\n', &bytes[search_start..backslash]) {
            is_geometry_line = b"vflp".contains(&bytes[search_start + line_feed + 1]);
        }
        let continuation_length = match bytes[backslash + 1..] {
            [b'\n', ..] => 2,
            [b'\r', b'\n', ..] => 3,
            _ => 0,
        };
        if is_geometry_line {
            bytes[backslash..backslash + continuation_length].fill(b' ');
        }
        search_start = backslash + 1;
    }
}

fn find_first_position(bytes: &[u8]) -> Option<DVec3> {
    text::split_lines(bytes)
        .map(split_keyword)
        .filter(|line| line.keyword == b"v")
        .filter_map(|mut line| text::take_vector(&mut line.arguments))
        .find(|&position| is_within_coordinate_limit(position))
}

/// Returns the statements of each chunk. `chunk_offsets` are the attribute counts before each chunk.
fn parse_statements<'a>(
    bytes: &'a [u8],
    chunk_offsets: Vec<AttributeCounts>,
    points: &[CloudPoint],
    progress: &ProgressReporter,
) -> Result<Vec<Vec<Statement<'a>>>, ObjError> {
    let chunks = text::split_into_chunks(bytes).into_par_iter().zip(chunk_offsets);
    let results = chunks.map(|(chunk, counts)| {
        let statements = elements::parse_chunk(chunk, counts, points)?;
        progress.add_completed(chunk.len() as u64);
        Ok(statements)
    });
    collect_in_order(results).map_err(|error| match error {
        elements::ElementError::InvalidIndex(line) => {
            ObjError::InvalidIndex(SourceLine::locate(bytes, line))
        }
        elements::ElementError::Polygon(error) => error.into(),
    })
}

fn group_elements(
    statements: Vec<Vec<Statement>>,
    library: &MaterialLibrary,
    has_vertex_colors: bool,
    warnings: &mut Vec<String>,
) -> GroupedElements {
    let default_material = library.get_default(has_vertex_colors);
    let mut material = default_material;
    let mut group_names = vec![String::new()];
    let mut meshes = BTreeMap::new();
    let mut undefined_materials = BTreeSet::new();
    for statement in statements.into_iter().flatten() {
        match statement {
            Statement::Group(name) => group_names.push(String::from_utf8_lossy(name).into_owned()),
            Statement::UseMaterial(name) => {
                let name = String::from_utf8_lossy(name);
                let defined_material = library.find(&name);
                // If no library was loaded, there is already a warning about that.
                if defined_material.is_none() && !library.is_empty() {
                    undefined_materials.insert(name.into_owned());
                }
                material = defined_material.unwrap_or(default_material);
            }
            Statement::Elements { topology, corners } => {
                let group = group_names.len() - 1;
                let key = MeshKey { group, material: material.index, topology };
                let elements = meshes.entry(key).or_insert_with(|| MeshElements {
                    uv_transform: material.uv_transform,
                    corner_chunks: Vec::new(),
                });
                elements.corner_chunks.push(corners);
            }
        }
    }
    if let Some(example) = undefined_materials.first() {
        let count = undefined_materials.len();
        warnings.push(format!(
            "{count} material(s), such as {example:?}, are not in the MTL file and are drawn grey"
        ));
    }
    GroupedElements { group_names, meshes }
}

/// Adds an object for each mesh, and a part for each group.
fn add_meshes(
    model: &mut Model,
    grouped: GroupedElements,
    attributes: &VertexAttributes,
    origin: DVec3,
) {
    let mut welder = VertexWelder::new(attributes.points.len());
    let mut group_by_object = Vec::new();
    let mut removed_count = 0;
    for (key, elements) in grouped.meshes {
        let mut mesh = build_mesh(key, elements, attributes, &mut welder);
        removed_count += remove_invalid_primitives(&mut mesh).primitive_count;
        add_mesh_at_origin(model, origin, mesh);
        // An empty mesh adds no object.
        group_by_object.resize(model.objects.len(), key.group);
    }
    model.warnings.extend(format_removal_warning(removed_count));
    let mut first_object = 0;
    for group_objects in group_by_object.chunk_by(usize::eq) {
        let name = &grouped.group_names[group_objects[0]];
        model.parts.push_parts(first_object, 1, group_objects.len(), name);
        first_object += group_objects.len();
    }
}

fn build_mesh(
    key: MeshKey,
    elements: MeshElements,
    attributes: &VertexAttributes,
    welder: &mut VertexWelder,
) -> Mesh {
    let corners = concatenate_chunks(elements.corner_chunks);
    let get_position_index = |corner: u32| corners[corner as usize].position;
    let get_uv = |corner: u32| attributes.uvs.get(corners[corner as usize].uv as usize);
    let get_normal = |corner: u32| attributes.normals.get(corners[corner as usize].normal as usize);

    let mut indices: Vec<_> = (0..corners.len() as u32).collect();
    let vertex_corners = welder.weld_corners(&mut indices, get_position_index, |first, second| {
        get_uv(first) == get_uv(second) && get_normal(first) == get_normal(second)
    });
    let build_vertex = |&corner: &u32| {
        let CloudPoint { position, color } = attributes.points[get_position_index(corner) as usize];
        let mut vertex = Vertex { position, color, ..Vertex::default() };
        if let Some(&uv) = get_uv(corner) {
            vertex = vertex.with_uv(0, elements.uv_transform.transform_point2(uv));
        }
        if let Some(&normal) = get_normal(corner) {
            vertex = vertex.with_normal(normal);
        }
        vertex
    };
    reserve_memory("the geometry", vertex_corners.len() * size_of::<Vertex>());
    let vertices =
        vertex_corners.par_iter().with_min_len(PARALLEL_CHUNK_SIZE).map(build_vertex).collect();
    Mesh::new(key.topology, vertices, indices, key.material)
}
