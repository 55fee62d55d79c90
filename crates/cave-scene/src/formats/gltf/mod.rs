//! Loads glTF 2.0: `.glb`, and `.gltf` with external or embedded data.
//!
//! The `gltf` crate only parses the container and the JSON. Its validator and its accessor readers
//! panic on some corrupt files, so this module checks every index as it follows it.

mod accessor;
mod animation;
mod container;
mod document;
mod draco_compression;
mod error;
mod extensions;
mod ignored_attributes;
mod light_exposure;
mod lights;
mod material;
mod meshopt_compression;
mod nodes;
mod primitive;
mod specular_glossiness;
mod transforms;
mod transmission;

use cave_room::config::{LengthUnit, UpAxis};
use rayon::prelude::*;

pub(super) use error::GltfError;

use super::invalid_vertices::format_removal_warning;
use super::progress::ProgressReporter;
use super::resolver::FileResolver;
use crate::{Material, Model};
use document::Document;
use material::UvMapping;
use nodes::AddedPrimitive;
use primitive::{Primitive, convert_primitive};

pub(super) fn load(
    bytes: &[u8],
    resolver: &mut FileResolver,
    progress: &ProgressReporter,
) -> Result<Model, GltfError> {
    let container = container::split_container(bytes)?;
    let root = container::parse_json(&container.json_text)?;
    let mut model = Model {
        unit: Some(LengthUnit::METRE),
        up_axis: Some(UpAxis::Y),
        warnings: extensions::check_extensions(&root)?,
        ..Model::default()
    };
    model.warnings.extend(ignored_attributes::list_ignored_attributes(&root, &container.json_text));
    let document = Document::load(root, container.binary_chunk, resolver)?;
    let mappings_by_material = material::add_materials(&mut model, &document, resolver)?;
    let meshes = convert_meshes(&document, &model.materials, &mappings_by_material, progress)?;
    let primitives_by_mesh = add_meshes(&mut model, meshes);
    nodes::add_scene(&mut model, &document, &container.json_text, &primitives_by_mesh)?;
    light_exposure::expose_lights(&mut model);
    Ok(model)
}

/// Converts all primitives in parallel, and returns the drawable ones of each glTF mesh.
fn convert_meshes(
    document: &Document,
    materials: &[Material],
    mappings_by_material: &[Vec<UvMapping>],
    progress: &ProgressReporter,
) -> Result<Vec<Vec<Primitive>>, GltfError> {
    // Progress counts meshes, and one more step for the nodes.
    progress.set_total(1 + document.root.meshes.len() as u64);
    let meshes = document.root.meshes.par_iter().enumerate();
    meshes
        .map(|(index, mesh)| {
            let primitives: Result<Vec<_>, _> = mesh
                .primitives
                .par_iter()
                .filter_map(|source| {
                    convert_primitive(document, source, materials, mappings_by_material).transpose()
                })
                .collect();
            progress.add_completed(1);
            primitives.map_err(|cause| GltfError::InMesh { index, cause: Box::new(cause) })
        })
        .collect()
}

/// Moves the mesh of each primitive into `model`, unless all of it was removed as invalid.
fn add_meshes(model: &mut Model, meshes: Vec<Vec<Primitive>>) -> Vec<Vec<AddedPrimitive>> {
    let removed_count = meshes.iter().flatten().map(|primitive| primitive.removed_count).sum();
    model.warnings.extend(format_removal_warning(removed_count));
    let mut primitives_by_mesh = Vec::with_capacity(meshes.len());
    for primitives in meshes {
        let mut added_primitives = Vec::with_capacity(primitives.len());
        for Primitive { mesh, deformer, .. } in primitives {
            if mesh.primitive_count() == 0 {
                continue;
            }
            added_primitives.push(AddedPrimitive { mesh_index: model.meshes.len(), deformer });
            model.meshes.push(mesh);
        }
        primitives_by_mesh.push(added_primitives);
    }
    primitives_by_mesh
}
