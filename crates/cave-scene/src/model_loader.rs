//! Loads one model file and validates the result.

use std::path::Path;

use cave_room::file_io::InputError;

use crate::formats::{self, ModelSource, ProgressCallback, SourceFiles};
use crate::load_guard::run_load;
use crate::model::Model;

impl Model {
    /// Loads the model at `path`, in the file's own units and axes.
    pub fn load(path: &Path, on_progress: ProgressCallback) -> Result<Self, InputError> {
        let source = ModelSource::Disk { path, search_directories: &[] };
        let (model, _) = load_validated_model(source, on_progress)?;
        Ok(model)
    }

    /// Returns whether the extension of `path` is that of a supported model format.
    pub fn can_load(path: &Path) -> bool {
        formats::is_supported(path)
    }
}

/// Returns the model of `source`, and the record of every file that was read for it.
pub(crate) fn load_validated_model(
    source: ModelSource,
    on_progress: ProgressCallback,
) -> Result<(Model, SourceFiles), InputError> {
    let (model, files) = run_load(|| formats::load_model(source, on_progress))
        .map_err(|error| InputError::in_file(source.path(), error))??;
    model.validate().map_err(|error| InputError::in_file(source.path(), error))?;
    Ok((model, files))
}

#[cfg(test)]
mod tests {
    use cave_test_support::assertions::assert_contains_all;
    use cave_test_support::directory::TestDirectory;
    use cave_test_support::glb::{GlbBuilder, Instance};
    use glam::{Vec3, vec4};
    use image::RgbImage;
    use serde_json::json;

    use super::*;
    use crate::model::{AlphaMode, Material, TextureSlot, Topology};

    /// Loads a glTF file whose one triangle uses 3 of 100 vertices, whose emissive texture has no
    /// image, and whose second scene is empty.
    fn load_sparse_gltf() -> Model {
        let mut glb = GlbBuilder::new();
        let positions =
            glb.add_float_accessor((0..100).map(|index| [index as f32, (index % 2) as f32, 0.0]));
        let material = json!({ "emissiveFactor": [1, 1, 1], "emissiveTexture": { "index": 0 } });
        let attributes = json!({ "POSITION": positions });
        glb.add_instanced_mesh(attributes, &[72, 70, 71], material, &[Instance::IDENTITY]);
        glb.json["textures"] = json!([{}]);
        glb.push("scenes", json!({ "name": "empty" }));
        let directory = TestDirectory::empty();
        glb.save(&directory.path("a.glb"));
        Model::load(&directory.path("a.glb"), &|_| {}).unwrap()
    }

    #[test]
    fn gltf_primitive_may_use_part_of_a_shared_vertex_list() {
        let model = load_sparse_gltf();
        let corners = model.meshes[0].triangles().flatten();
        let x_coordinates: Vec<_> = corners.map(|corner| corner.x).collect();
        assert_eq!(x_coordinates, [72.0, 70.0, 71.0]);
    }

    #[test]
    fn missing_emissive_texture_warns_and_disables_emission() {
        let model = load_sparse_gltf();
        assert_eq!(model.materials[0].emissive, Vec3::ZERO);
        assert_eq!(model.warnings.len(), 1, "{:?}", model.warnings);
    }

    /// Writes `a.obj` and its dependencies as a Windows exporter would: with a byte-order mark,
    /// CRLF, backslashes, the wrong letter case and one absolute path to a missing file.
    fn write_windows_obj() -> TestDirectory {
        let material_library = "newmtl glass\nKd 1 0 0\nd 0.5\n\
            newmtl wood\nmap_Kd Maps\\WOOD.PNG\n\
            newmtl missing\nmap_Kd C:\\work\\missing.png\n";
        let obj_text = "\u{feff}mtllib lib/my materials.mtl\n\
            usemtl glass\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nf 1/1 2/1 3/1 4/1\n\
            usemtl wood\nf 1 2 3\n\
            usemtl missing\nl 1 2 3\n";
        let directory = TestDirectory::empty();
        directory.write("lib/My Materials.mtl", material_library.replace('\n', "\r\n"));
        directory.write("a.obj", obj_text.replace('\n', "\r\n"));
        RgbImage::new(3, 2).save(directory.write("lib/maps/wood.png", "")).unwrap();
        directory
    }

    fn load_obj(directory: &TestDirectory) -> (Model, SourceFiles) {
        let source = ModelSource::Disk { path: &directory.path("a.obj"), search_directories: &[] };
        load_validated_model(source, &|_| {}).unwrap()
    }

    fn get_mesh_material(model: &Model, mesh_index: usize) -> Material {
        model.materials[model.meshes[mesh_index].material]
    }

    #[test]
    fn windows_obj_loads_all_primitives() {
        let (model, _) = load_obj(&write_windows_obj());
        assert_eq!(model.count_primitives(Topology::Triangles), 3);
        assert_eq!(model.count_primitives(Topology::Lines), 2);
    }

    #[test]
    fn windows_obj_finds_its_materials_and_textures() {
        let (model, _) = load_obj(&write_windows_obj());
        let glass = get_mesh_material(&model, 0);
        assert_eq!(glass.color, vec4(1.0, 0.0, 0.0, 0.5));
        assert_eq!(glass.alpha_mode, AlphaMode::Blend);
        let wood_texture = get_mesh_material(&model, 1).texture(TextureSlot::BaseColor).unwrap();
        assert_eq!(model.images[wood_texture.image].dimensions(), (3, 2));
    }

    #[test]
    fn missing_obj_texture_is_named_in_a_warning() {
        let (model, _) = load_obj(&write_windows_obj());
        assert_eq!(model.warnings.len(), 1, "{:?}", model.warnings);
        assert_contains_all(&model.warnings[0], &["missing.png"]);
    }

    #[test]
    fn manifest_entry_changes_with_a_texture() {
        let directory = write_windows_obj();
        let (_, files_before) = load_obj(&directory);
        RgbImage::new(2, 2).save(directory.path("lib/maps/wood.png")).unwrap();
        let (_, files_after) = load_obj(&directory);
        assert_ne!(files_before.entry, files_after.entry);
    }
}
