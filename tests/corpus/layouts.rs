//! Imports the layouts of real rooms. The expected corners were computed from the files,
//! independently of the importer.

use std::path::Path;

use cave_room::config::{Config, StereoMode, SwapBarrier};
use cave_room::import::import_layout;
use cave_test_support::assertions::assert_contains_all;
use glam::{DVec3, dvec3};

use crate::get_corpus_directory;

struct ExpectedLayout {
    file_name: &'static str,
    wall_count: usize,
    projector_count: usize,
    /// The wall whose corners are checked.
    wall_name: &'static str,
    lower_left: DVec3,
    upper_right: DVec3,
}

const LAYOUTS: [ExpectedLayout; 7] = [
    ExpectedLayout {
        file_name: "5-channel.cave.eqc",
        wall_count: 5,
        projector_count: 5,
        wall_name: "top",
        lower_left: dvec3(-1.0, 1.0, -1.0),
        upper_right: dvec3(1.0, 1.0, 1.0),
    },
    ExpectedLayout {
        file_name: "opendeck.eqc",
        wall_count: 8,
        projector_count: 16,
        wall_name: "channel2l",
        lower_left: dvec3(-2.31906, 0.0, -1.06042),
        upper_right: dvec3(-1.38376, 2.3, -2.14189),
    },
    ExpectedLayout {
        file_name: "rwth-aixcave.ndisplay",
        wall_count: 24,
        projector_count: 48,
        wall_name: "left_upper_right",
        lower_left: dvec3(-2.625, 1.33571, 0.51785),
        upper_right: dvec3(-2.625, 3.3, -2.625),
    },
    ExpectedLayout {
        file_name: "liu-dome.sgct.xml",
        wall_count: 6,
        projector_count: 7,
        wall_name: "right",
        lower_left: dvec3(3.99047, -2.27161, -6.41449),
        upper_right: dvec3(3.72955, 7.21219, 1.12186),
    },
    ExpectedLayout {
        file_name: "sgct-two_nodes.json",
        wall_count: 2,
        projector_count: 2,
        wall_name: "front-2",
        lower_left: dvec3(-4.46476, -4.71994, -12.26682),
        upper_right: dvec3(11.30516, 4.71994, -6.52704),
    },
    ExpectedLayout {
        file_name: "sgct-3DTV.json",
        wall_count: 1,
        projector_count: 1,
        wall_name: "front",
        lower_left: dvec3(-1.7156, -0.965, 0.0),
        upper_right: dvec3(1.7156, 0.965, 0.0),
    },
    ExpectedLayout {
        file_name: "kitware-wall.pvx",
        wall_count: 6,
        projector_count: 6,
        wall_name: "Amber4",
        lower_left: dvec3(-0.18627, -0.6096, -0.0762),
        upper_right: dvec3(0.18627, -0.3048, -0.0762),
    },
];

#[track_caller]
fn import_config(relative_path: &str) -> Config {
    let imported = import_layout(&get_corpus_directory().join(relative_path)).unwrap();
    Config::parse(&imported.text, Path::new("cave.toml")).unwrap()
}

#[test]
fn imported_layouts_have_the_expected_walls() {
    for expected in LAYOUTS {
        let file_name = expected.file_name;
        let config = import_config(&format!("layouts/{file_name}"));
        assert_eq!(config.room.walls.len(), expected.wall_count, "{file_name}");
        assert_eq!(config.projectors.len(), expected.projector_count, "{file_name}");
        let wall = &config.room.walls[config.find_wall_index(expected.wall_name).unwrap()];
        let [lower_left, _, upper_right, _] = wall.shape.corners();
        assert!(lower_left.distance(expected.lower_left) < 1e-3, "{file_name}: {lower_left}");
        assert!(upper_right.distance(expected.upper_right) < 1e-3, "{file_name}: {upper_right}");
        assert!(!config.text.contains("not exactly rectangular"), "{}", config.text);
    }
}

#[test]
fn only_the_dome_has_quad_buffer_stereo_and_a_hardware_barrier() {
    for ExpectedLayout { file_name, .. } in LAYOUTS {
        let config = import_config(&format!("layouts/{file_name}"));
        let is_dome = file_name == "liu-dome.sgct.xml";
        let has_quad_buffer =
            config.projectors.iter().any(|projector| projector.stereo == StereoMode::QuadBuffer);
        assert_eq!(has_quad_buffer, is_dome, "{file_name}");
        assert_eq!(config.cluster.swap_barrier == SwapBarrier::Hardware, is_dome, "{file_name}");
    }
}

#[test]
fn layout_with_a_malformed_number_is_rejected_with_its_line() {
    let error =
        import_layout(&get_corpus_directory().join("layouts/left_right_floor.pvx")).unwrap_err();
    assert_contains_all(&error.to_string(), &["line 25: `LowerRight` has \"0/05\""]);
}

#[test]
fn small_layouts_have_the_expected_projectors() {
    let cases: [(&str, usize, &[StereoMode]); 4] = [
        ("equalizer-channel-reference/by-segment.eqc", 2, &[StereoMode::Mono; 2]),
        ("equalizer-default-wall/passive.eqc", 1, &[StereoMode::Left, StereoMode::Right]),
        ("specs/swapbarrier.eqc", 1, &[StereoMode::Mono]),
        ("specs/eyes.pvx", 1, &[StereoMode::Left, StereoMode::Right]),
    ];
    for (path, wall_count, stereo_modes) in cases {
        let config = import_config(&format!("cases/{path}"));
        assert_eq!(config.room.walls.len(), wall_count, "{path}");
        let actual_modes =
            Vec::from_iter(config.projectors.iter().map(|projector| projector.stereo));
        assert_eq!(actual_modes, stereo_modes, "{path}");
    }
}

#[test]
fn equalizer_layout_has_the_default_wall_and_the_global_eye_base() {
    let config = import_config("cases/equalizer-default-wall/passive.eqc");
    let [lower_left, _, upper_right, _] = config.room.walls[0].shape.corners();
    assert!(lower_left.distance(dvec3(-0.8, -0.5, -1.0)) < 1e-6, "{lower_left}");
    assert!(upper_right.distance(dvec3(0.8, 0.5, -1.0)) < 1e-6, "{upper_right}");
    assert_eq!(config.view.eye_separation, 0.055);
}
