//! The inputs and results of measuring one program on one camera path.

use serde_json::Value;

use super::camera_path::CameraPath;
use super::case_files::CaseFiles;
use super::image_error::SUPERSAMPLING_FACTOR;

/// Each run is cut short after this many seconds.
pub const TIME_LIMIT_SECONDS: &str = "15";
/// Every path has left its scene far behind by this frame.
const DISTANT_FRAME: usize = 1_000_000;

pub struct Workload<'a> {
    pub files: &'a CaseFiles,
    pub camera_path: &'a CameraPath,
    pub resolution: [u32; 2],
    pub frame_count: usize,
}

impl Workload<'_> {
    pub fn select_all_frames(&self) {
        self.files.write_camera_path(self.camera_path, 0..self.frame_count);
    }

    /// Selects six frames that are spread over the path.
    pub fn select_trial_frames(&self) {
        let frames = (0..self.frame_count).step_by(self.frame_count.div_ceil(6));
        self.files.write_camera_path(self.camera_path, frames);
    }

    /// Selects five pairs of consecutive frames, with a frame far from the scene after each.
    pub fn select_frames_after_jumps(&self) {
        let first_frames = (0..self.frame_count - 1).step_by(self.frame_count.div_ceil(5));
        let frames = first_frames.flat_map(|frame| [frame, frame + 1, DISTANT_FRAME]);
        self.files.write_camera_path(self.camera_path, frames);
    }

    pub fn select_last_frame(&self) {
        self.files.write_camera_path(self.camera_path, self.frame_count - 1..self.frame_count);
    }

    pub fn reference_resolution(&self) -> [u32; 2] {
        self.resolution.map(|size| size * SUPERSAMPLING_FACTOR)
    }
}

pub struct Measurement {
    /// The program's JSON output.
    pub report: Value,
    /// In 8-bit levels.
    pub image_error: f64,
}

impl Measurement {
    /// Replaces the report with `report` of a repeated run, if that has the lower median.
    pub fn keep_faster_report(&mut self, report: Value) {
        if get_median_frame_ms(&report) < get_median_frame_ms(&self.report) {
            self.report = report;
        }
    }
}

pub fn get_median_frame_ms(report: &Value) -> f64 {
    report["frame_ms"]["p50"].as_f64().unwrap()
}
