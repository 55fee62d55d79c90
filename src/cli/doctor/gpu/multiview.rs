//! Checks the render passes that draw both eyes at once.

use anyhow::Result;
use cave_render::{Gpu, RenderSettings, Renderer};
use cave_scene::{PrepareSettings, prepare_scene};
use glam::dvec3;

use super::scenes::load_built_in_scene;
use super::test_room::{PixelCounts, create_frame, create_target, parse_room};
use crate::cli::doctor::findings::{Findings, Topic};

const TOLERANCE: u8 = 2;
/// The two methods round differently, which can move an edge across a sample. This is 0.5% of the image.
const MAX_MISMATCH_COUNT: usize = 655;

/// Compares a stereo frame with one whose eyes are drawn in separate passes.
pub fn check_multiview(gpu: &Gpu, findings: &mut Findings) -> Result<()> {
    if !gpu.supports_stereo_multiview() {
        findings.add_ok(
            Topic::Multiview,
            "the adapter lacks it or is a software rasteriser, so each eye has its own passes",
        );
        return Ok(());
    }
    let config = parse_room("[walls.front]\nstereo = 'side-by-side'\nresolution = [512, 256]")?;
    let scene = prepare_scene(load_built_in_scene()?, None, &PrepareSettings::default());
    let frame = create_frame(dvec3(0.4, 1.6, 0.2));
    let render_frame = |settings| -> Result<_> {
        let mut renderer = Renderer::new(gpu, settings, scene.clone())?;
        Ok(create_target(&renderer, &config)?.capture(&mut renderer, &frame)?)
    };
    let image = render_frame(RenderSettings::from_config(&config))?;
    let expected_image = render_frame(RenderSettings::from_config(&config).with_projectors([]))?;
    let mut counts = PixelCounts::allowing_mismatches(MAX_MISMATCH_COUNT);
    for (actual, expected) in image.pixels().zip(expected_image.pixels()) {
        counts.compare_pixel(actual.0, expected.0, TOLERANCE);
    }
    counts.add_finding(findings, Topic::Multiview, "both eyes in one pass");
    Ok(())
}
