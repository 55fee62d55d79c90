//! Loads and renders the calibration files in `warp/`, which other programs wrote.

use std::time::Duration;

use cave_cluster::frame::{FrameState, TestPattern};
use cave_geometry::Pose;
use cave_render::{Gpu, OffscreenTarget, RenderSettings};
use cave_room::config::Config;
use cave_room::warp::ProjectorOutput;
use cave_test_support::assertions::assert_contains_all;

use crate::get_corpus_directory;

/// The keys of each `calibration` table, and a part of its interpretation notes.
const CALIBRATIONS: [(&str, &str); 10] = [
    ("file = 'mpcdi/correction_mesh.mpcdi'", "offsets"),
    ("file = 'mpcdi/zero_distortion_mesh.mpcdi'", "offsets"),
    ("file = 'mpcdi/Cube-mapping.mpcdi.xml', region = 'Rear'", "from [0, 0.5, 3]"),
    ("file = 'mpcdi-reference-writer/Media2D.mpcdi'", "absolute"),
    ("file = 'mpcdi-reference-writer/Sim3D.mpcdi'", "screen is the wall"),
    ("file = 'mpcdi-reference-writer/Advanced3D.mpcdi'", "origin"),
    ("file = 'mpcdi-reference-writer/ShaderLamp.mpcdi'", "-Z up"),
    ("file = 'pfm/surface1.pfm'", "absolute"),
    ("file = 'bourke/standard_16x9.data', frustum = { fisheye = 180 }", "sphere"),
    (
        "file = 'domeprojection/channel1_warp_mesh.csv', \
         frustum = 'domeprojection/channel1_warp_frustum.csv'",
        "-58.865",
    ),
];

fn create_config(calibration_keys: &str) -> Config {
    let text = format!(
        "[room]\nwidth = 3\ndepth = 3\nheight = 3\n\
         [walls.front]\nresolution = [320, 180]\ncalibration = {{ {calibration_keys} }}"
    );
    Config::parse(&text, &get_corpus_directory().join("warp/cave.toml")).unwrap()
}

fn load_outputs(config: &Config) -> Vec<ProjectorOutput> {
    ProjectorOutput::load_for_projectors(config, &[&config.projectors[0]]).unwrap()
}

#[test]
fn each_calibration_reports_its_interpretation() {
    for (calibration_keys, expected_note) in CALIBRATIONS {
        let outputs = load_outputs(&create_config(calibration_keys));
        assert_contains_all(&outputs[0].warp.interpretation_notes.join("\n"), &[expected_note]);
    }
}

#[test]
fn each_calibration_lights_most_of_its_image() {
    let gpu = Gpu::open_headless().unwrap();
    let mut state = FrameState::standalone(Pose::default(), Duration::ZERO);
    state.scene_state.settings.pattern = TestPattern::White;
    for (calibration_keys, _) in CALIBRATIONS {
        let config = create_config(calibration_keys);
        let settings = RenderSettings::from_config(&config);
        let mut target =
            OffscreenTarget::without_scene(&gpu, &settings, load_outputs(&config)).unwrap();
        let image = target.capture_pattern(&gpu, &state).unwrap();
        let lit_count = image.pixels().filter(|pixel| pixel.0 != [0; 3]).count();
        assert!(lit_count > 320 * 180 / 2, "{calibration_keys}: {lit_count} pixels are lit");
    }
}

#[test]
fn map_levels_reach_the_projector_unchanged() {
    let gpu = Gpu::open_headless().unwrap();
    for (name, pattern, expected) in
        [("beta13", TestPattern::Black, 13.0), ("alpha195", TestPattern::White, 195.0)]
    {
        let mut state = FrameState::standalone(Pose::default(), Duration::ZERO);
        state.scene_state.settings.pattern = pattern;
        let config = create_config(&format!("file = '../cases/specs/{name}'"));
        let settings = RenderSettings::from_config(&config);
        let mut target =
            OffscreenTarget::without_scene(&gpu, &settings, load_outputs(&config)).unwrap();
        let image = target.capture_pattern(&gpu, &state).unwrap();
        let mean = image.iter().copied().map(f64::from).sum::<f64>() / image.len() as f64;
        assert!((mean - expected).abs() < 0.4, "{name}: {mean}");
    }
}
