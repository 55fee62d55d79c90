//! Measures frame times with the site's resolution, stereo mode, warp and view settings.

use std::time::Duration;

use anyhow::{Context, Result};
use cave_render::{Gpu, OffscreenTarget, RenderSettings, Renderer};
use cave_room::config::{Config, Projector};
use cave_room::warp::ProjectorOutput;
use serde::Serialize;

use super::scenes::{create_scattered_quads, load_built_in_scene};
use super::test_room::prepare_uncached_scene;
use crate::cli::bench::create_default_path_frame;
use crate::cli::doctor::findings::{Findings, Topic};
use crate::control::Percentiles;
use crate::platform::clock;

const SCATTERED_OBJECT_COUNT: usize = 100_000;
const MAX_FRAME_COUNT: usize = 240;
/// No further frame of a scene is started after this duration.
const TIME_LIMIT: Duration = Duration::from_secs(3);
/// The period of a 60 Hz display.
const FRAME_BUDGET_MS: f64 = 1e3 / 60.0;

/// The serialized names are specified in `docs/commands.md`.
#[derive(Serialize)]
pub struct SceneTiming {
    adapter: String,
    scene: &'static str,
    wall: String,
    resolution: [u32; 2],
    #[serde(rename = "frames")]
    frame_count: usize,
    frame_ms: Percentiles,
}

/// Times the one of `projectors` that has the most pixels, and adds a finding for each scene.
pub fn measure_scenes(
    gpu: &Gpu,
    config: &Config,
    projectors: &[Projector],
    findings: &mut Findings,
) -> Result<Vec<SceneTiming>> {
    let outputs = ProjectorOutput::load_for_projectors(config, &Vec::from_iter(projectors))?;
    let (projector, output) = projectors
        .iter()
        .zip(outputs)
        .max_by_key(|(_, output)| output.viewport.size.as_u64vec2().element_product())
        .context("the config has no projector")?;
    let scenes = [
        ("built-in", load_built_in_scene()?),
        ("100,000 objects", create_scattered_quads(SCATTERED_OBJECT_COUNT)),
    ];
    let mut timings = Vec::new();
    for (scene_name, scene) in scenes {
        let settings = RenderSettings::from_config(config).with_projectors(projectors);
        let mut renderer = Renderer::new(gpu, settings, prepare_uncached_scene(config, scene))?;
        let frame_times = measure_frames(&mut renderer, config, output.clone())?;
        let timing = SceneTiming {
            adapter: gpu.name(),
            scene: scene_name,
            wall: config.room.walls[projector.wall_index].name.clone(),
            resolution: output.viewport.size.into(),
            frame_count: frame_times.len(),
            frame_ms: Percentiles::from_samples(frame_times).context("no frame was measured")?,
        };
        timing.add_finding(findings);
        timings.push(timing);
    }
    Ok(timings)
}

/// Returns the milliseconds of each frame except the first, which also draws the shadow maps.
fn measure_frames(
    renderer: &mut Renderer,
    config: &Config,
    output: ProjectorOutput,
) -> Result<Vec<f64>> {
    let mut target = OffscreenTarget::new(renderer, vec![output])?;
    let mut measure_frame = |frame_index| -> Result<Duration> {
        let frame = create_default_path_frame(config, frame_index);
        let started_at = clock::now();
        target.draw(renderer, &frame)?;
        renderer.gpu().wait_idle()?;
        Ok(clock::now() - started_at)
    };
    measure_frame(0)?;
    let mut frame_times = Vec::new();
    let mut elapsed = Duration::ZERO;
    while frame_times.len() < MAX_FRAME_COUNT && elapsed < TIME_LIMIT {
        let frame_time = measure_frame(frame_times.len() + 1)?;
        elapsed += frame_time;
        frame_times.push(frame_time.as_secs_f64() * 1e3);
    }
    Ok(frame_times)
}

impl SceneTiming {
    fn add_finding(&self, findings: &mut Findings) {
        let Self { scene, wall, resolution: [width, height], frame_ms, .. } = self;
        let Percentiles { p50, p99 } = frame_ms;
        let message = format!(
            "{scene}, on `{wall}` at {width} x {height}: median {p50:.1} ms, p99 {p99:.1} ms"
        );
        if *p50 <= FRAME_BUDGET_MS {
            findings.add_ok(Topic::Speed, message);
        } else {
            let fix = "for 60 Hz, lower `view.msaa` or the resolution, or use a faster GPU";
            findings.add_warning(Topic::Speed, message, fix);
        }
    }
}
