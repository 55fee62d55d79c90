//! Tests of the model loaders, through [`Model::load`].

mod all_formats;
mod avif_textures;
mod dependencies;
mod fixtures;
mod gltf_materials;
mod gltf_scenes;
mod invalid_vertices;
mod las_files;
mod legacy_encodings;
mod memory_budget;
mod meshes;
mod opacity;
mod ply_properties;
mod point_tables;
mod polygons;
mod stl_colors;
mod unsupported_content;

use cave_room::file_io::InputError;
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::directory::TestDirectory;

use crate::{Model, PackedColor};

/// An OBJ body with one textured triangle of the material `a`.
const TRIANGLE_OBJ: &str = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl a\nf 1/1 2/1 3/1\n";

/// Writes `content` to `file_name` in `directory`, and loads that file.
fn write_and_load(
    directory: &TestDirectory,
    file_name: &str,
    content: impl AsRef<[u8]>,
) -> Result<Model, InputError> {
    Model::load(&directory.write(file_name, content), &|_| {})
}

/// Loads a valid model that has no dependencies.
#[track_caller]
fn load_content(file_name: &str, content: impl AsRef<[u8]>) -> Model {
    write_and_load(&TestDirectory::empty(), file_name, content).unwrap()
}

fn list_point_colors(model: &Model) -> Vec<PackedColor> {
    model.meshes[0].points.iter().map(|point| point.color).collect()
}

/// Checks that loading fails with a message that has the file's name and all of `expected`.
#[track_caller]
fn check_rejected(file_name: &str, content: &str, expected: &[&str]) {
    let Err(error) = write_and_load(&TestDirectory::empty(), file_name, content) else {
        panic!("{content:?} was accepted");
    };
    assert_contains_all(&error.to_string(), &[&[file_name], expected].concat());
}
