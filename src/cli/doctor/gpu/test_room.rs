//! The fixed room in which images are checked, so that no result depends on the site's config.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use cave_cluster::frame::FrameState;
use cave_geometry::Pose;
use cave_render::{Gpu, OffscreenTarget, RenderSettings, Renderer};
use cave_room::config::Config;
use cave_room::warp::ProjectorOutput;
use cave_scene::{PlacedScene, PrepareSettings, RenderScene, prepare_scene};
use glam::DVec3;

use crate::cli::doctor::findings::{Findings, Topic};

pub const DRIVER_FIX: &str =
    "update the graphics driver; if the problem remains, report it with this output";
/// The width, depth and height of the room in metres. Its origin is at the centre of the floor.
pub const ROOM_SIZE: f64 = 3.0;
/// Tables for a black background and full detail.
pub const PLAIN_TABLES: &str =
    "[scene]\nbackground = '#000000'\nshadows = false\n[view]\nlod_error = 0";

/// Returns the config of the room with `tables`, which must include its walls.
pub fn parse_room(tables: &str) -> Result<Config> {
    let text =
        format!("[room]\nwidth = {ROOM_SIZE}\ndepth = {ROOM_SIZE}\nheight = {ROOM_SIZE}\n{tables}");
    Ok(Config::parse(&text, Path::new("cave.toml"))?)
}

pub fn create_renderer(gpu: &Gpu, config: &Config, scene: PlacedScene) -> Result<Renderer> {
    let settings = RenderSettings::from_config(config);
    Ok(Renderer::new(gpu, settings, prepare_uncached_scene(config, scene))?)
}

pub fn prepare_uncached_scene(config: &Config, scene: PlacedScene) -> RenderScene {
    let settings = PrepareSettings { cache: None, ..PrepareSettings::from_config(config) };
    prepare_scene(scene, None, &settings)
}

/// Creates a target for the first projector of `config`.
pub fn create_target(renderer: &Renderer, config: &Config) -> Result<OffscreenTarget> {
    let outputs = ProjectorOutput::load_for_projectors(config, &[&config.projectors[0]])?;
    Ok(OffscreenTarget::new(renderer, outputs)?)
}

pub fn create_frame(head_position: DVec3) -> FrameState {
    FrameState::standalone(Pose::at(head_position), Duration::ZERO)
}

/// The number of pixels that were compared with their expected values, and of those that differed.
#[derive(Clone, Copy, Default)]
pub struct PixelCounts {
    compared_count: usize,
    mismatch_count: usize,
    max_mismatch_count: usize,
}

impl PixelCounts {
    pub fn allowing_mismatches(max_mismatch_count: usize) -> Self {
        Self { max_mismatch_count, ..Self::default() }
    }

    /// Counts a mismatch if any channel differs by more than `tolerance` levels.
    pub fn compare_pixel(&mut self, actual: [u8; 3], expected: [u8; 3], tolerance: u8) {
        let differs = (0..3).any(|channel| actual[channel].abs_diff(expected[channel]) > tolerance);
        self.compared_count += 1;
        self.mismatch_count += usize::from(differs);
    }

    /// Adds a finding, which is a problem unless pixels were compared and few enough differed.
    pub fn add_finding(self, findings: &mut Findings, topic: Topic, subject: &str) {
        let Self { compared_count, mismatch_count, max_mismatch_count } = self;
        if compared_count > 0 && mismatch_count <= max_mismatch_count {
            let match_count = compared_count - mismatch_count;
            findings.add_ok(topic, format!("{subject}: {match_count} pixels are as expected"));
        } else {
            let message =
                format!("{subject}: {mismatch_count} of {compared_count} pixels are wrong");
            findings.add_problem(topic, message, DRIVER_FIX);
        }
    }
}
