//! The directory of one case: its model, exports, config, camera path, cache and images.

use std::fs;
use std::path::PathBuf;

use cave_room::config::Config;
use cave_scene::PlacedScene;

use super::camera_path::CameraPath;
use super::cases::Case;
use super::export::export_model;

/// It is written last, so that an interrupted export is not mistaken for a complete one.
const COMPLETION_FILE_NAME: &str = "complete";
pub const CAMERA_PATH_FILE_NAME: &str = "path.csv";

pub struct CaseFiles {
    pub directory: PathBuf,
    model_file_name: &'static str,
}

impl CaseFiles {
    /// Generates and exports the case's model, unless an earlier run has left it in `directory`.
    pub fn create(case: &Case, directory: PathBuf) -> Self {
        let files = Self { directory, model_file_name: case.model_file_name() };
        let completion_path = files.directory.join(COMPLETION_FILE_NAME);
        if !completion_path.exists() {
            fs::create_dir_all(&files.directory).unwrap();
            case.write_model(&files.directory.join(files.model_file_name));
            // The resolution does not affect the model.
            let config = Config::load(&files.write_config([640, 400], "")).unwrap();
            let scene = PlacedScene::load(&config, &|_| {}).unwrap();
            export_model(&scene.model, &files.directory);
            fs::write(completion_path, "").unwrap();
        }
        files
    }

    /// `extra_config` follows the `[scene]` keys. Returns the path of the config.
    pub fn write_config(&self, resolution: [u32; 2], extra_config: &str) -> PathBuf {
        let model_file_name = self.model_file_name;
        let text = format!(
            "[room]\nwidth = 3\ndepth = 3\nheight = 3\n\
             [walls.front]\nstereo = 'side-by-side'\nresolution = {resolution:?}\n\
             [scene]\nfile = '{model_file_name}'\nplace = 'as-is'\nup = 'y'\n\
             background = '#9ebfe6'\n{extra_config}\n"
        );
        let path = self.directory.join("cave.toml");
        fs::write(&path, text).unwrap();
        path
    }

    /// Selects the frames that the following runs draw.
    pub fn write_camera_path(&self, camera_path: &CameraPath, frames: impl Iterator<Item = usize>) {
        let path = self.directory.join(CAMERA_PATH_FILE_NAME);
        fs::write(path, camera_path.format_csv(frames)).unwrap();
    }
}
