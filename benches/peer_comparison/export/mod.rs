//! Converts a loaded model to the scene files of the peers, in the forms that they draw fastest.

mod batching;
mod mesh;
mod scene_file;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use cave_scene::Model;
use glam::{DMat4, Mat4};

use self::mesh::ExportedMesh;
use self::scene_file::write_scene_file;

/// Has each object with its own transform.
pub const OBJECTS_FILE_NAME: &str = "objects.bin";
/// Has neighbouring objects merged. It exists only for a scene with many distinct meshes.
pub const BATCHES_FILE_NAME: &str = "batches.bin";

/// Writes the scene files into `directory`.
pub fn export_model(model: &Model, directory: &Path) {
    let meshes = merge_materials(convert_meshes(model));
    write_scene_file(&directory.join(OBJECTS_FILE_NAME), &model.images, &meshes);
    let batches_path = directory.join(BATCHES_FILE_NAME);
    match batching::batch_meshes(meshes) {
        Some(batches) => write_scene_file(&batches_path, &model.images, &batches),
        None => _ = fs::remove_file(batches_path),
    }
}

fn convert_meshes(model: &Model) -> Vec<ExportedMesh> {
    let mut meshes = Vec::new();
    for mesh in &model.meshes {
        meshes.push(ExportedMesh::new(mesh, &model.materials[mesh.material]));
    }
    for object in &model.objects {
        meshes[object.mesh].transforms.push(DMat4::from(object.transform).as_mat4());
    }
    meshes.retain(|mesh| !mesh.transforms.is_empty() && mesh.primitive_count() > 0);
    meshes
}

/// Merges consecutive meshes that have the same instances and render state, so that an object of
/// several materials is one draw call.
fn merge_materials(meshes: Vec<ExportedMesh>) -> Vec<ExportedMesh> {
    let mut merged_meshes: Vec<ExportedMesh> = Vec::new();
    let mut last_index_by_state: BTreeMap<_, usize> = BTreeMap::new();
    for mesh in meshes {
        if let Some(&index) = last_index_by_state.get(&mesh.state)
            && merged_meshes[index].transforms == mesh.transforms
            && merged_meshes[index].points.is_empty()
            && mesh.points.is_empty()
        {
            merged_meshes[index].append_triangles(&mesh, Mat4::IDENTITY);
        } else {
            last_index_by_state.insert(mesh.state, merged_meshes.len());
            merged_meshes.push(mesh);
        }
    }
    merged_meshes
}
