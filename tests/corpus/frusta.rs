//! Off-axis frusta, against the classic CAVE formulas and against VTK.

use cave_geometry::Rectangle;
use cave_test_support::directory::TestDirectory;
use glam::DVec2;
use serde_json::{Value, from_value, json};

use crate::{parse_vector, read_corpus_json, run_cave_json};

const EDGE_NAMES: [&str; 4] = ["left", "right", "bottom", "top"];
const CORNER_KEYS: [&str; 3] = ["lower_left", "lower_right", "upper_left"];
const MAX_RELATIVE_ERROR: f64 = 1e-5;

/// Returns the cases of one kind from `frustum.json`.
fn read_cases(kind: &str) -> Vec<Value> {
    let cases: Vec<Value> = from_value(read_corpus_json("frustum.json")[kind].take()).unwrap();
    assert!(!cases.is_empty(), "frustum.json has no {kind}");
    cases
}

/// Compares `cave frustum` with `expected`, which maps each wall's name to its four edges.
#[track_caller]
fn check_frusta(config_text: &str, eye: &Value, expected: &Value) {
    let directory = TestDirectory::with_config(config_text);
    let config_path = directory.path("cave.toml");
    let eye = eye.to_string().replace(['[', ']'], "");
    let actual =
        run_cave_json(&["frustum", "--eye", &eye, "--config", config_path.to_str().unwrap()]);
    for (wall, expected_edges) in expected.as_object().unwrap() {
        for (index, edge_name) in EDGE_NAMES.into_iter().enumerate() {
            let actual_edge = actual[wall][edge_name].as_f64().unwrap();
            let expected_edge = expected_edges[index].as_f64().unwrap();
            // Equality covers an edge of zero, for which the relative error is undefined.
            let is_close = actual_edge == expected_edge
                || (actual_edge / expected_edge - 1.0).abs() < MAX_RELATIVE_ERROR;
            assert!(
                is_close,
                "{wall}.{edge_name} is {actual_edge}, not {expected_edge}, from {eye} in\n{config_text}"
            );
        }
    }
}

/// Returns the keys of `[room]` and the remaining tables for a case of a box room.
fn format_room_keys(case: &Value) -> String {
    let mut text = String::new();
    for (key, size) in case["room"].as_object().unwrap() {
        text += &format!("{key} = {size}\n");
    }
    let near = &case["near"];
    format!(
        "{text}[view]\nnear = {near}\n[walls.front]\n[walls.left]\n[walls.right]\n[walls.floor]"
    )
}

#[test]
fn box_room_frusta_match_the_classic_formulas() {
    for case in read_cases("rooms") {
        let config_text = format!("[room]\n{}", format_room_keys(&case));
        check_frusta(&config_text, &case["eye"], &case["left_right_bottom_top"]);
    }
}

#[test]
fn centered_z_up_room_frusta_match_the_classic_formulas() {
    for case in read_cases("rooms") {
        let config_text =
            format!("up = 'z'\n[room]\norigin = 'center'\n{}", format_room_keys(&case));
        check_frusta(&config_text, &case["eye_z_up_from_centre"], &case["left_right_bottom_top"]);
    }
}

#[test]
fn arbitrary_wall_frusta_match_vtk() {
    for case in read_cases("walls") {
        let corners = CORNER_KEYS.map(|key| format!("{key} = {}\n", case[key])).concat();
        let config_text = format!("[view]\nnear = {}\n[walls.free]\n{corners}", case["near"]);
        check_frusta(&config_text, &case["eye"], &json!({ "free": case["left_right_bottom_top"] }));
    }
}

#[test]
fn arbitrary_wall_projections_match_vtk() {
    for case in read_cases("walls") {
        let [lower_left, lower_right, upper_left] = CORNER_KEYS.map(|key| parse_vector(&case[key]));
        let wall = Rectangle::from_corners(lower_left, lower_right, upper_left).unwrap();
        let clip_from_room = wall.camera(parse_vector(&case["eye"]), 0.05, None).clip_from_world();
        for point in case["points"].as_array().unwrap() {
            let actual = clip_from_room.project_point3(parse_vector(&point["room"])).truncate();
            let expected: DVec2 = from_value(point["ndc_xy"].clone()).unwrap();
            assert!(actual.abs_diff_eq(expected, 1e-6), "{point} is projected to {actual}");
        }
    }
}
