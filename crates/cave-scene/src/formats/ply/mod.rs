//! Loads ASCII and binary PLY: a mesh if the file has faces or edges, and otherwise a point cloud.

mod colors;
mod compressed_splats;
mod element;
mod error;
mod faces;
mod header;
mod opacity;
mod rows;
mod vertices;

use cave_room::file_io::decode_lines;
use glam::DVec3;

pub(super) use error::PlyError;

use super::alpha_modes::{apply_texture_alpha, fill_unused_alpha};
use super::default_material::{ColorSource, create_default_material};
use super::dependency_search::DependencyKind;
use super::images::{EncodedImage, decode_images};
use super::intensity::shade_by_intensity;
use super::invalid_vertices::{format_removal_warning, remove_invalid_primitives};
use super::origin::add_mesh_at_origin;
use super::point_cloud::{PointColoring, build_point_cloud};
use super::progress::ProgressReporter;
use super::resolver::FileResolver;
use crate::{
    AlphaMode, Material, Mesh, Model, PackedColor, Texture, TextureSlot, Topology, Vertex,
};
use colors::ColorProperties;
use element::Element;
use vertices::VertexLayout;

/// The `format` line of the header is within this many bytes of the start.
const FORMAT_SEARCH_BYTES: usize = 64;

pub(super) fn load(
    mut bytes: Vec<u8>,
    resolver: &mut FileResolver,
    progress: &ProgressReporter,
) -> Result<Model, PlyError> {
    let first_bytes = &bytes[..bytes.len().min(FORMAT_SEARCH_BYTES)];
    if memchr::memmem::find(first_bytes, b"ascii").is_some() {
        bytes = decode_lines(bytes);
    }
    let header = header::parse_header(&bytes)?;
    let mut elements = element::split_elements(bytes, &header, progress)?;
    let Some(vertex_element) = take_element(&mut elements, &["vertex"]) else {
        return Ok(Model::default());
    };
    if let Some(properties) = vertex_element.find_properties(compressed_splats::PACKED_NAMES)
        && let Some(chunks) = take_element(&mut elements, &["chunk"])
    {
        let mut model = compressed_splats::load_splats(vertex_element, properties, chunks)?;
        model.warnings.extend(describe_unused_elements(&elements));
        return Ok(model);
    }
    let layout = VertexLayout::new(&vertex_element)?;
    let mut warnings =
        Vec::from_iter(vertex_element.describe_unused_properties(layout.list_properties()));
    let primitives = take_element(&mut elements, &["face", "tristrips"])
        .or_else(|| take_element(&mut elements, &["edge"]));
    warnings.extend(describe_unused_elements(&elements));

    let mut model = match primitives {
        Some(primitives) => {
            let is_textured = !header.texture_names.is_empty();
            let (mesh, material) =
                load_mesh(vertex_element, &layout, primitives, is_textured, &mut warnings)?;
            build_textured_model(mesh, material, layout.origin, &header.texture_names, resolver)
        }
        None => load_point_cloud(vertex_element, &layout)?,
    };
    model.warnings.extend(warnings);
    Ok(model)
}

fn describe_unused_elements(elements: &[Element]) -> impl Iterator<Item = String> {
    elements.iter().map(|element| format!("the element `{}` is not shown", element.name()))
}

/// `primitives` is the element of the faces or the edges.
fn load_mesh(
    vertex_element: Element,
    layout: &VertexLayout,
    primitives: Element,
    is_textured: bool,
    warnings: &mut Vec<String>,
) -> Result<(Mesh, Material), PlyError> {
    let mut vertices = vertex_element.map_rows(|row| layout.read_vertex(row))?;
    if layout.has_intensities() {
        shade_by_intensity(&mut vertices, |vertex| &mut vertex.color);
    }
    let mut has_colors = layout.has_colors() || is_textured;
    let mut mesh = if primitives.name() == "edge" {
        build_line_mesh(primitives, vertices, warnings)?
    } else {
        // Vertex colours and textures take precedence over face colours.
        let face_colors = if has_colors { None } else { ColorProperties::find(&primitives) };
        has_colors |= face_colors.is_some();
        faces::build_triangle_mesh(primitives, vertices, face_colors, warnings)?
    };
    opacity::normalize_vertex_alpha(&mut mesh);
    let color_source = if has_colors { ColorSource::Geometry } else { ColorSource::Material };
    Ok((mesh, create_default_material(color_source)))
}

/// Removes and returns the first element that has one of `names`.
fn take_element<'a>(elements: &mut Vec<Element<'a>>, names: &[&str]) -> Option<Element<'a>> {
    let index = elements.iter().position(|element| names.contains(&element.name()))?;
    Some(elements.remove(index))
}

fn load_point_cloud(vertex_element: Element, layout: &VertexLayout) -> Result<Model, PlyError> {
    let mut points = vertex_element.map_rows(|row| layout.read_point(row))?;
    if layout.has_intensities() {
        shade_by_intensity(&mut points, |point| &mut point.color);
    }
    let alpha_mode = if layout.has_alpha() {
        opacity::apply_point_alpha(&mut points)
    } else {
        AlphaMode::Opaque
    };
    let coloring = if layout.has_colors() || layout.has_normals() {
        PointColoring::FromFile
    } else {
        PointColoring::RampAlongThinnestAxis
    };
    let mut model = build_point_cloud(points, layout.origin, coloring);
    model.materials[0].alpha_mode = alpha_mode;
    Ok(model)
}

fn build_line_mesh(
    edges: Element,
    vertices: Vec<Vertex>,
    warnings: &mut Vec<String>,
) -> Result<Mesh, PlyError> {
    let endpoints = edges
        .find_properties([&["vertex1"], &["vertex2"]])
        .ok_or_else(|| edges.create_missing_properties_error("`vertex1` and `vertex2`"))?;
    warnings.extend(edges.describe_unused_properties(endpoints));
    // Through `i64`, a negative index wraps to a large one that is rejected, and not to 0.
    let indices = edges
        .map_rows(|row| endpoints.map(|property| row.get_scalar(property) as i64 as u32))?
        .into_flattened();
    if let Some(&index) = indices.iter().find(|&&index| index as usize >= vertices.len()) {
        return Err(PlyError::InvalidEdgeIndex { index, vertex_count: vertices.len() });
    }
    Ok(Mesh::new(Topology::Lines, vertices, indices, 0))
}

/// Returns a model with a copy of `material` for each texture, or with just `material`.
fn build_textured_model(
    mut mesh: Mesh,
    material: Material,
    origin: DVec3,
    texture_names: &[String],
    resolver: &mut FileResolver,
) -> Model {
    let materials = vec![material; texture_names.len().max(1)];
    let mut model = Model { materials, ..Model::default() };
    let mut images = Vec::new();
    for (index, name) in texture_names.iter().enumerate() {
        *model.materials[index].texture_mut(TextureSlot::BaseColor) =
            Some(Texture { image: index, ..Texture::default() });
        let bytes = resolver.read_dependency(name, DependencyKind::Image);
        images.push(EncodedImage { name: name.clone(), bytes });
    }
    decode_images(&mut model, images);
    fill_unused_alpha(&mut model);
    apply_texture_alpha(&mut model);
    let removal = remove_invalid_primitives(&mut mesh);
    model.warnings.extend(format_removal_warning(removal.primitive_count));

    for mut submesh in faces::split_by_texture(mesh, texture_names.len()) {
        // Scanners store the same colours in the texture and in the vertices, which would multiply.
        if model.materials[submesh.material].texture(TextureSlot::BaseColor).is_some() {
            for vertex in &mut submesh.vertices {
                let PackedColor([rgb @ .., _]) = &mut vertex.color;
                rgb.fill(u8::MAX);
            }
        }
        for part in opacity::split_by_opacity(submesh, &mut model.materials) {
            add_mesh_at_origin(&mut model, origin, part);
        }
    }
    model
}
