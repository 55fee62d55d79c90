//! The command lines and candidate settings of the peers.

use std::ffi::OsString;

use super::case_files::{CAMERA_PATH_FILE_NAME, CaseFiles};
use super::export::{BATCHES_FILE_NAME, OBJECTS_FILE_NAME};
use crate::harness::command::get_path_from_env;

/// The tiles and levels of detail that `osg_bench` writes for VTK.
pub const LEVELS_FILE_NAME: &str = "levels.bin";
pub const OSG_CACHE_DIRECTORY_NAME: &str = "osg-cache";

#[derive(Clone, Copy)]
pub enum Peer {
    OpenSceneGraph,
    Vtk,
}

impl Peer {
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenSceneGraph => "OSG",
            Self::Vtk => "VTK",
        }
    }

    pub fn image_extension(self) -> &'static str {
        match self {
            Self::OpenSceneGraph => "tga",
            Self::Vtk => "png",
        }
    }

    /// Returns the program and the arguments that every run has.
    pub fn create_command_line(self, resolution: [u32; 2]) -> Vec<OsString> {
        let get_path = |variable: &str, relative_path: &str| {
            let default_path = format!("{}/{relative_path}", env!("CARGO_MANIFEST_DIR"));
            get_path_from_env(variable, &default_path).into_os_string()
        };
        let mut command_line = match self {
            Self::OpenSceneGraph => vec![
                get_path("OSG_BENCH", "target/osg_bench"),
                "--cache".into(),
                OSG_CACHE_DIRECTORY_NAME.into(),
            ],
            Self::Vtk => vec![
                get_path("VTK_PYTHON", "target/venv/bin/python"),
                "-B".into(),
                get_path("VTK_BENCH", "benches/vtk_bench"),
                "--levels".into(),
                LEVELS_FILE_NAME.into(),
            ],
        };
        let [width, height] = resolution;
        let resolution = format!("{width}x{height}");
        let arguments = ["--path", CAMERA_PATH_FILE_NAME, "--resolution", &resolution];
        command_line.extend(arguments.map(OsString::from));
        command_line
    }

    /// Returns the options whose best value depends on the scene or the driver.
    pub fn list_tunable_options(self, files: &CaseFiles) -> Vec<TunableOption> {
        let mut scene_file_names = list_scene_file_names(files);
        match self {
            Self::OpenSceneGraph => vec![
                TunableOption { flag: "--scene", values: scene_file_names },
                TunableOption { flag: "--draw", values: vec!["vao", "vbo", "list"] },
                TunableOption { flag: "--sort", values: vec!["state", "front-to-back"] },
            ],
            Self::Vtk => {
                // An actor for each of thousands of objects is far slower than batches.
                scene_file_names.truncate(1);
                vec![
                    TunableOption { flag: "--scene", values: scene_file_names },
                    TunableOption { flag: "--glyph-lod", values: vec!["cpu", "gpu"] },
                ]
            }
        }
    }
}

pub struct TunableOption {
    pub flag: &'static str,
    /// The first value is the initial one.
    pub values: Vec<&'static str>,
}

/// Returns the exports of a case, starting with the batched one if it exists.
pub fn list_scene_file_names(files: &CaseFiles) -> Vec<&'static str> {
    let mut file_names = vec![BATCHES_FILE_NAME, OBJECTS_FILE_NAME];
    file_names.retain(|name| files.directory.join(name).exists());
    file_names
}
