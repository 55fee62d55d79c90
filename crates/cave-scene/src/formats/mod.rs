//! Model loaders, one for each file format.
//!
//! Every loader returns a [`Model`] in the file's own units and axes. Files are untrusted: a loader
//! checks each index before it follows it, and each declared size before it allocates memory.
//! Validation that applies to every format is left to the caller.

mod access_log;
mod alpha_modes;
mod avif;
mod conversion_hints;
mod default_material;
mod dependency_search;
mod fbx;
mod gltf;
mod image_memory;
mod images;
mod intensity;
mod invalid_vertices;
mod large_polygons;
mod las;
mod legacy_text;
mod monotone_sweep;
mod number_format;
mod obj;
mod origin;
mod parallel;
mod ply;
mod point_cloud;
mod polygons;
mod progress;
mod resolver;
mod stl;
#[cfg(test)]
mod tests;
mod text;
mod texture_baker;
mod ufbx_material;
mod xyz;

use std::path::Path;

use cave_room::file_io::InputError;

pub(crate) use access_log::AccessLog;
pub(crate) use images::{ImageError, decode_dynamic_image};
pub use progress::{LoadProgress, ProgressCallback};
pub(crate) use resolver::{ModelSource, SourceFiles, read_source};

use crate::Model;
use conversion_hints::get_conversion_hint;
use progress::ProgressReporter;
use resolver::FileResolver;

/// The reason why a model cannot be loaded. The message does not name the model's file.
#[derive(Debug, thiserror::Error)]
enum FormatError {
    #[error(
        "unsupported format: only .gltf, .glb, .obj, .fbx, .stl, .ply, .las, .laz and .xyz are \
         read; {conversion_hint}"
    )]
    Unsupported { conversion_hint: &'static str },
    #[error("the file is empty (0 bytes); copy or export it again")]
    Empty,
    #[error(transparent)]
    Fbx(#[from] fbx::FbxError),
    #[error(transparent)]
    Gltf(#[from] gltf::GltfError),
    #[error(transparent)]
    Las(#[from] las::LasError),
    #[error(transparent)]
    Obj(#[from] obj::ObjError),
    #[error(transparent)]
    Ply(#[from] ply::PlyError),
    #[error(transparent)]
    Stl(#[from] stl::StlError),
    #[error(transparent)]
    Xyz(#[from] xyz::XyzError),
}

#[derive(Clone, Copy)]
enum Format {
    Fbx,
    Gltf,
    Las,
    Obj,
    Ply,
    Stl,
    Xyz,
}

impl Format {
    /// Selects the format by the extension of `path`, in any letter case.
    fn from_path(path: &Path) -> Result<Self, FormatError> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match extension.as_str() {
            "fbx" => Ok(Self::Fbx),
            "gltf" | "glb" | "vrm" => Ok(Self::Gltf),
            "las" | "laz" => Ok(Self::Las),
            "obj" => Ok(Self::Obj),
            "ply" => Ok(Self::Ply),
            "stl" => Ok(Self::Stl),
            "xyz" | "pts" | "asc" => Ok(Self::Xyz),
            _ => Err(FormatError::Unsupported { conversion_hint: get_conversion_hint(&extension) }),
        }
    }

    /// Parses a model. It takes ownership of `bytes` so that a loader can free them early.
    fn parse(
        self,
        bytes: Vec<u8>,
        resolver: &mut FileResolver,
        progress: &ProgressReporter,
    ) -> Result<Model, FormatError> {
        if bytes.is_empty() {
            return Err(FormatError::Empty);
        }
        Ok(match self {
            Self::Fbx => fbx::load(bytes, resolver, progress)?,
            Self::Gltf => gltf::load(&bytes, resolver, progress)?,
            Self::Las => las::load(bytes, progress)?,
            Self::Obj => obj::load(bytes, resolver, progress)?,
            Self::Ply => ply::load(bytes, resolver, progress)?,
            Self::Stl => stl::load(bytes, progress)?,
            Self::Xyz => xyz::load(bytes, progress)?,
        })
    }
}

/// Returns whether there is a loader for the extension of `path`.
pub(crate) fn is_supported(path: &Path) -> bool {
    Format::from_path(path).is_ok()
}

/// Reads and parses a model and its dependencies, and also returns the list of files read.
pub(crate) fn load_model(
    source: ModelSource,
    on_progress: ProgressCallback,
) -> Result<(Model, SourceFiles), InputError> {
    let add_path = |error: FormatError| InputError::in_file(source.path(), error);
    let format = Format::from_path(source.path()).map_err(add_path)?;
    let (bytes, files) = read_source(source)?;
    let progress = ProgressReporter::start(&files.entry.name, bytes.len() as u64, on_progress);
    let mut resolver = FileResolver::new(source, files);
    let model = format.parse(bytes, &mut resolver, &progress).map_err(add_path)?;
    Ok((model, resolver.into_files()))
}
