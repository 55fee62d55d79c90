//! Resolves what a calibration file leaves ambiguous, from the user's settings or from defaults.

use glam::{DAffine3, DMat3, DVec3, UVec2};

use super::error::CalibrationFileError;
use super::frustum_table;
use super::grid::{GridValueKind, MAX_FILE_BYTES};
use crate::config::{
    CalibrationFrustum, CalibrationSettings, Config, CoordinateSystem, LengthUnit, Region,
};
use crate::file_io;

/// The virtual camera that a calibration file specifies.
pub(super) struct FileCamera {
    pub frustum: CalibrationFrustum,
    /// The position in room space, if the file has one.
    pub eye: Option<DVec3>,
}

/// The inputs of a format's reader, and the notes that it produces.
pub(super) struct ReadContext<'a> {
    pub config: &'a Config,
    pub settings: &'a CalibrationSettings,
    /// The size of the projector's image in pixels, if it is known.
    pub image_size: Option<UVec2>,
    pub notes: Vec<String>,
}

impl ReadContext<'_> {
    /// Returns the user's `setting` if there is one. Otherwise returns `default`, and adds a note
    /// with its `description` and the `config_key` that overrides it.
    pub fn setting_or_default<T>(
        &mut self,
        setting: Option<T>,
        default: T,
        description: &str,
        config_key: &str,
    ) -> T {
        if let Some(setting) = setting {
            return setting;
        }
        self.notes.push(format!("{description} (override with `{config_key}`)"));
        default
    }

    /// Decides what a grid of UV coordinates refers to. In order of precedence, that is the
    /// configured frustum, `file_camera`, or the `subregion` of the projector's region.
    pub fn resolve_uv_kind(
        &mut self,
        file_camera: Option<FileCamera>,
        subregion: Region,
    ) -> Result<GridValueKind, CalibrationFileError> {
        let configured_camera =
            self.load_configured_frustum()?.map(|frustum| FileCamera { frustum, eye: None });
        let Some(camera) = configured_camera.or(file_camera) else {
            let value_kind = GridValueKind::RegionUv(subregion);
            let description = "the source image is the wall's region";
            return Ok(self.setting_or_default(None, value_kind, description, "frustum"));
        };
        let default_eye = camera.eye.unwrap_or(self.config.view.head);
        let description = format!(
            "the source image is a view from {}",
            self.config.coordinates.format_point(default_eye)
        );
        let eye =
            self.setting_or_default(self.settings.position, default_eye, &description, "position");
        let rotation = self.settings.rotation * camera.frustum.rotation;
        let frustum = CalibrationFrustum { rotation, ..camera.frustum };
        Ok(GridValueKind::ViewUv { frustum, eye })
    }

    fn load_configured_frustum(
        &mut self,
    ) -> Result<Option<CalibrationFrustum>, CalibrationFileError> {
        let Some(file) = &self.settings.frustum_file else {
            return Ok(self.settings.frustum);
        };
        let text = file_io::read_text(file, MAX_FILE_BYTES)?;
        let frustum = frustum_table::parse_frustum(&text, &mut self.notes)
            .map_err(|source| CalibrationFileError::FrustumTable { file: file.clone(), source })?;
        Ok(Some(frustum))
    }

    /// Builds the transform for a grid of 3D points. The arguments are the file's unit, axes and
    /// origin, each of which the user's settings can override.
    pub fn resolve_points_kind(
        &mut self,
        metres_per_unit: Option<f64>,
        room_from_axes: DMat3,
        origin: DVec3,
    ) -> GridValueKind {
        let settings = self.settings;
        let coordinates = self.config.coordinates;

        let known_scale = settings.unit.map(LengthUnit::metres).or(metres_per_unit);
        let description = format!("the points are in {}", coordinates.unit);
        let scale =
            self.setting_or_default(known_scale, coordinates.unit.metres(), &description, "units");

        let file_coordinates = CoordinateSystem { room_from_axes, ..coordinates };
        let description = format!("the points have {}", file_coordinates.describe_axes());
        let room_from_axes =
            self.setting_or_default(settings.room_from_axes, room_from_axes, &description, "axes");

        let description = format!("the points' origin is at {}", coordinates.format_point(origin));
        let origin = self.setting_or_default(settings.position, origin, &description, "position");

        let rotation = DMat3::from_quat(settings.rotation) * room_from_axes;
        let room_from_file = DAffine3::from_mat3_translation(rotation * scale, origin);
        GridValueKind::Points { room_from_file }
    }
}
