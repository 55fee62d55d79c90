//! Loads the MTL material libraries that an OBJ file references, with ufbx.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use glam::Affine2;

use super::mtl_dialects::normalize_lines;
use crate::Model;
use crate::formats::dependency_search::DependencyKind;
use crate::formats::legacy_text::TextDecoder;
use crate::formats::resolver::{DependencyError, FileResolver};
use crate::formats::ufbx_material::{
    add_materials, compute_uv_transform, get_default_material_index,
};

/// What a `usemtl` statement selects.
#[derive(Clone, Copy)]
pub(super) struct MaterialBinding {
    /// The index in the model's materials.
    pub index: usize,
    pub uv_transform: Affine2,
}

/// The materials of all MTL files of one model.
pub(super) struct MaterialLibrary {
    /// Each material is listed under its name, and under its lowercase name unless that is taken.
    bindings: BTreeMap<String, MaterialBinding>,
    material_count: usize,
}

impl MaterialLibrary {
    /// Loads the files in `library_names`, the arguments of the `mtllib` lines, into the materials
    /// and images of `model`. A missing or invalid file adds a warning.
    pub fn load(
        library_names: &[&[u8]],
        resolver: &mut FileResolver,
        decoder: TextDecoder,
        model: &mut Model,
    ) -> Self {
        let mut reader = DependencyReader { resolver, decoder };
        let library_names = deduplicate_names(library_names);
        let mut files = Vec::new();
        for name in &library_names {
            match reader.read_library_files(name) {
                Ok(contents) => files.extend(contents),
                Err(error) => model.warnings.push(format!("materials are skipped: {error}")),
            }
        }
        let lines = normalize_lines(&mut files);
        let options = ufbx::LoadOpts { file_format: ufbx::FileFormat::Mtl, ..Default::default() };
        let parsed = ufbx::load_memory(&lines.join(&b'\n'), options).ok();
        if parsed.is_none() && !lines.is_empty() {
            model.warnings.push("materials are skipped: the MTL file is invalid".into());
        }
        let materials: Vec<_> = parsed.iter().flat_map(|scene| &scene.materials).collect();
        add_materials(model, &materials, |name| reader.read_image(name, &library_names));
        Self::from_materials(&materials)
    }

    fn from_materials(materials: &[&ufbx::Material]) -> Self {
        let mut bindings = BTreeMap::new();
        let mut exact_names = Vec::new();
        for (index, material) in materials.iter().enumerate() {
            let uv_transform = compute_uv_transform(Some(material));
            let binding = MaterialBinding { index, uv_transform };
            bindings.insert(material.element.name.to_lowercase(), binding);
            exact_names.push((material.element.name.to_string(), binding));
        }
        bindings.extend(exact_names);
        Self { bindings, material_count: materials.len() }
    }

    pub fn is_empty(&self) -> bool {
        self.material_count == 0
    }

    /// Finds a material by its exact name, or else in any letter case.
    pub fn find(&self, name: &str) -> Option<MaterialBinding> {
        self.bindings.get(name).or_else(|| self.bindings.get(&name.to_lowercase())).copied()
    }

    pub fn get_default(&self, has_vertex_colors: bool) -> MaterialBinding {
        MaterialBinding {
            index: get_default_material_index(self.material_count, has_vertex_colors),
            uv_transform: compute_uv_transform(None),
        }
    }
}

/// Returns the first occurrence of each name, in order.
fn deduplicate_names<'a>(names: &[&'a [u8]]) -> Vec<Cow<'a, str>> {
    let mut seen_names = BTreeSet::new();
    let mut unique_names = Vec::new();
    for name in names {
        let name = String::from_utf8_lossy(name);
        let is_new = seen_names.insert(name.clone());
        if is_new {
            unique_names.push(name);
        }
    }
    unique_names
}

/// Reads the MTL files and images of one model.
struct DependencyReader<'a, 'b> {
    resolver: &'a mut FileResolver<'b>,
    decoder: TextDecoder,
}

impl DependencyReader<'_, '_> {
    /// Reads the files of one `mtllib` line. Spaces may be part of one name, or may separate several.
    fn read_library_files(&mut self, arguments: &str) -> Result<Vec<Vec<u8>>, DependencyError> {
        let kind = DependencyKind::MaterialLibrary;
        let single_name_error = match self.read_file(arguments.trim_matches('"'), kind) {
            Ok(bytes) => return Ok(vec![self.decoder.decode(bytes)]),
            Err(error) => error,
        };
        let mut files = Vec::new();
        for name in arguments.split_whitespace() {
            let Ok(bytes) = self.read_file(name, kind) else {
                return Err(single_name_error);
            };
            files.push(self.decoder.decode(bytes));
        }
        Ok(files)
    }

    /// Reads an image whose `name` is relative to the model, or else to one of the libraries.
    fn read_image(
        &mut self,
        name: &str,
        library_names: &[Cow<str>],
    ) -> Result<Vec<u8>, DependencyError> {
        let first_error = match self.read_file(name, DependencyKind::Image) {
            Ok(bytes) => return Ok(bytes),
            Err(error) => error,
        };
        for library_name in library_names {
            let Some((directory, _)) = library_name.rsplit_once(['/', '\\']) else { continue };
            if let Ok(bytes) = self.read_file(&format!("{directory}/{name}"), DependencyKind::Image)
            {
                return Ok(bytes);
            }
        }
        Err(first_error)
    }

    /// Reads the file `name`, which the file system may store in the model's legacy encoding.
    fn read_file(&mut self, name: &str, kind: DependencyKind) -> Result<Vec<u8>, DependencyError> {
        self.resolver.read_dependency(name, kind).or_else(|error| {
            let undecoded_name = self.decoder.get_undecoded_file_name(name);
            let result = undecoded_name.map(|name| self.resolver.read_dependency(&name, kind));
            result.and_then(Result::ok).ok_or(error)
        })
    }
}
