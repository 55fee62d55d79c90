//! Tests of whole config files.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::Path;

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::{BOX_ROOM, format_four_wall_config};
use cave_test_support::random::for_each_seed;
use glam::{DVec3, UVec2, dvec3};

use super::{Button, Config, ConfigError, MAX_NODES, SCHEMA, StereoMode};

#[track_caller]
pub(crate) fn parse_config(text: &str) -> Config {
    match Config::parse(text, Path::new("cave.toml")) {
        Ok(config) => config,
        Err(error) => panic!("{error}"),
    }
}

/// Parses a room with only a front wall. `extra_text` follows that wall's heading.
#[track_caller]
pub(crate) fn parse_front_wall_with(extra_text: &str) -> Config {
    parse_config(&format_front_wall_with(extra_text))
}

fn format_front_wall_with(extra_text: &str) -> String {
    format!("{BOX_ROOM}[walls.front]\n{extra_text}")
}

/// Returns the four-wall config with the first occurrence of `original` replaced.
fn edit_four_walls(original: &str, replacement: &str) -> String {
    format_four_wall_config("").replacen(original, replacement, 1)
}

#[track_caller]
fn expect_error(text: &str) -> ConfigError {
    Config::parse(text, Path::new("lab.toml")).expect_err(text)
}

/// Asserts that `text` is rejected, with diagnostics that contain every `expected` string.
#[track_caller]
fn check_rejected(text: &str, expected: &[&str]) {
    let messages: String = expect_error(text)
        .diagnostics
        .iter()
        .map(|diagnostic| format!("{}: {}\n", diagnostic.message, diagnostic.help))
        .collect();
    assert_contains_all(&messages, expected);
}

#[track_caller]
pub(super) fn check_front_wall_rejected(extra_text: &str, expected: &[&str]) {
    check_rejected(&format_front_wall_with(extra_text), expected);
}

/// Returns all wall corners in micrometres from the centre of the floor.
fn list_corners(config: &Config) -> Vec<[i64; 3]> {
    let corners = config.room.walls.iter().flat_map(|wall| wall.shape.corners());
    corners
        .map(|corner| ((corner - config.room.floor_center) * 1e6).round().as_i64vec3().into())
        .collect()
}

fn list_nodes(config: &Config) -> Vec<String> {
    config.cluster.nodes.iter().map(|node| format!("{} {}", node.name, node.address)).collect()
}

#[test]
fn floor_image_spans_from_the_front_wall_to_the_floor_offset() {
    let corners = parse_config(&format_four_wall_config("")).room.walls[3].shape.corners();
    let expected_corners = [
        dvec3(-1.5, 0.0, 0.9),
        dvec3(1.5, 0.0, 0.9),
        dvec3(1.5, 0.0, -1.5),
        dvec3(-1.5, 0.0, -1.5),
    ];
    for (corner, expected) in corners.into_iter().zip(expected_corners) {
        assert!(corner.abs_diff_eq(expected, 1e-12), "{corner} is not {expected}");
    }
}

#[test]
fn each_wall_gets_a_loopback_node_by_default() {
    let expected = [
        "front 127.0.0.1:7400",
        "left 127.0.0.1:7401",
        "right 127.0.0.1:7402",
        "floor 127.0.0.1:7403",
    ];
    assert_eq!(list_nodes(&parse_config(&format_four_wall_config(""))), expected);
}

#[test]
fn default_offscreen_size_has_the_aspect_ratio_of_the_wall() {
    let config = parse_config(&format_four_wall_config(""));
    assert_eq!(config.projectors[3].offscreen_size, UVec2::new(1024, 819));
}

#[test]
fn box_walls_face_inwards_and_are_upright() {
    let config = parse_config(&(format_four_wall_config("") + "[walls.back]\n[walls.ceiling]"));
    let cases = [
        ("front", DVec3::X, DVec3::Y),
        ("left", DVec3::NEG_Z, DVec3::Y),
        ("right", DVec3::Z, DVec3::Y),
        ("floor", DVec3::X, DVec3::NEG_Z),
        ("back", DVec3::NEG_X, DVec3::Y),
        ("ceiling", DVec3::X, DVec3::Z),
    ];
    for (name, right, up) in cases {
        let shape = config.room.walls[config.find_wall_index(name).unwrap()].shape;
        let [lower_left, lower_right, _, upper_left] = shape.corners();
        assert_eq!((lower_right - lower_left).normalize().round(), right, "{name}");
        assert_eq!((upper_left - lower_left).normalize().round(), up, "{name}");
        assert_eq!(shape.plane().distance(DVec3::Y * 1.5), 1.5, "{name}");
    }
}

#[test]
fn example_configs_describe_the_same_room() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config");
    let expected_corners = list_corners(&parse_config(&format_four_wall_config("")));
    for name in ["cave.toml", "four-machines.toml", "centimetres-z-up.toml"] {
        let config = Config::load(&directory.join(name)).unwrap();
        assert_eq!(list_corners(&config), expected_corners, "{name}");
        let head = config.view.head - config.room.floor_center;
        assert!(head.abs_diff_eq(DVec3::Y * 1.7, 1e-12), "{name}: {head}");
        assert_eq!(config.warnings, [""; 0], "{name}");
    }
}

#[test]
fn fingerprint_is_independent_of_formatting_letter_case_and_units() {
    let text = format_four_wall_config("");
    let variants = [
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        text.to_uppercase(),
        text.replace(" = ", "\t=\t").replace("0.6", "'60 CM'").replace("= 3", "= \"3000mm\""),
        format!("units = 'Ft'\n{}", text.replace("= 3", "= '3 m'").replace("0.6", "1.968503937")),
        text.replace("walls.left", "Walls.left").replace("0.6", "'0,6 m'"),
    ];
    let expected = parse_config(&text).fingerprint();
    for variant in variants {
        assert_eq!(parse_config(&variant).fingerprint(), expected, "{variant}");
    }
}

#[test]
fn fingerprint_depends_on_geometry() {
    let original = parse_config(&format_four_wall_config(""));
    assert_ne!(parse_config(&edit_four_walls("0.6", "0.59")).fingerprint(), original.fingerprint());
}

#[test]
fn projectors_can_be_assigned_to_any_node() {
    let config = parse_config(&format!(
        "{BOX_ROOM}[walls.left]\n\
         [nodes.pc]\naddress = 'localhost:9000'\n[nodes.desk]\n[walls.front]\n\
         [[walls.front.projectors]]\nnode = 'PC'\nmonitor = 'A'\nstereo = 'side-by-side'\n\
         [[walls.front.projectors]]\nnode = 'left'\nmonitor = 'B'\n"
    ));
    let expected_nodes = ["left 127.0.0.1:7400", "pc 127.0.0.1:9000", "desk 127.0.0.1:7402"];
    assert_eq!(list_nodes(&config), expected_nodes);
    let assignments: Vec<_> = config
        .projectors
        .iter()
        .map(|projector| (projector.wall_index, projector.node_index, projector.stereo))
        .collect();
    let expected_assignments =
        [(0, 0, StereoMode::Mono), (1, 1, StereoMode::SideBySide), (1, 0, StereoMode::Mono)];
    assert_eq!(assignments, expected_assignments);
}

#[test]
fn button_names_are_listed_in_default_wand_order() {
    let names = ["grab", "teleport", "next", "mode", "reset", "previous", "tool"];
    assert_eq!(Button::ALL.map(|(name, _)| name), names);
    let bindings = parse_front_wall_with("").navigation.buttons;
    assert_eq!(Button::ALL.map(|(_, button)| bindings[button]), [0, 1, 2, 3, 4, 5, 6].map(Some));
}

#[test]
fn formatted_error_has_file_line_message_and_help() {
    let cases = [
        ("width", "widht", ["lab.toml:2:", "room.widht", "help: did you mean `width`"]),
        ("width = 3", "width = 3,5", ["lab.toml:2:", "help: ", "decimal point"]),
        ("0.6", "60", ["lab.toml:5:", "room.floor_offset", "help: did you mean \"60 cm\""]),
    ];
    for (original, replacement, expected) in cases {
        let error = expect_error(&edit_four_walls(original, replacement));
        assert_contains_all(&error.to_string(), &expected);
    }
}

#[test]
fn invalid_room_keys_are_rejected() {
    let cases: &[(&str, &str, &[&str])] = &[
        ("front", "frnot", &["walls.frnot", "did you mean `front`"]),
        ("[room]", "[rooms]", &["rooms", "did you mean `room`"]),
        ("width = 3", "width = -3", &["room.width", "-3"]),
        ("width = 3", "width = nan", &["room.width", "finite"]),
        ("width = 3", "width = 300", &["room.width", "\"300 cm\""]),
        ("width = 3", "width = '3 yd'", &["room.width", "m, cm"]),
        ("width = 3", "width = 3\nWidth = 4", &["room.width", "twice"]),
        ("0.6", "3", &["room.floor_offset"]),
        ("0.6", "'1,200 mm'", &["room.floor_offset", "decimal point"]),
    ];
    for (original, replacement, expected) in cases {
        check_rejected(&edit_four_walls(original, replacement), expected);
    }
}

#[test]
fn key_of_another_table_is_reported_with_its_heading() {
    let get_help = |keys: &str| {
        expect_error(&format!("{BOX_ROOM}[walls.front]\n{keys}")).diagnostics.remove(0).help
    };
    assert_eq!(get_help("swap_barrier = 'hardware'"), "`swap_barrier` belongs under [cluster]");
    assert_eq!(get_help("[view]\nstereo = 'left'"), "`stereo` belongs under [walls.NAME]");
    assert_contains_all(&get_help("listen = 'off'"), &["[tracker]", "[console]"]);
    assert_contains_all(&get_help("rotation = 90"), &["[[viewpoints]]", "did you mean `rotate`"]);
    assert_contains_all(&get_help("nodes = 'a'"), &["did you mean `node`"]);
}

#[test]
fn string_in_another_encoding_is_rejected() {
    check_front_wall_rejected("[scene]\nfile = 'B\u{fffd}ro.glb'", &["scene.file", "as UTF-8"]);
}

#[test]
fn invalid_wall_geometry_is_rejected() {
    check_rejected(BOX_ROOM, &["0 walls", "[walls.front]"]);
    check_rejected("[walls.front]", &["walls.front", "add [room]"]);
    let cases: &[(&str, &[&str])] = &[
        ("", &["walls.front", "lacks `upper_left`"]),
        ("upper_left = [0.5, 1, -1]", &["walls.front", "not a rectangle", "[0, 1, -1]"]),
        ("upper_left = [0, 0, -1]", &["walls.front", "coincide"]),
        ("upper_left = [0, 1]", &["walls.front.upper_left", "3 values"]),
    ];
    for (upper_left, expected) in cases {
        let corners = format!("lower_left = [0, 0, -1]\nlower_right = [1, 0, -1]\n{upper_left}");
        check_front_wall_rejected(&corners, expected);
    }
}

#[test]
fn invalid_addresses_are_rejected() {
    check_rejected(
        &format_four_wall_config("address = '127.0.0.1:9000'"),
        &["walls.left.address", "127.0.0.1:9000", "`front`"],
    );
    let cases: &[(&str, &[&str])] = &[
        ("address = '127.0.0.1:7401'\n[walls.left]", &["`left`", "127.0.0.1:7401", "`front`"]),
        ("address = '127.0.0.1:5000'", &["tracker.listen", "127.0.0.1:5000", "`front`"]),
        ("address = '192.0.2.1'", &["walls.front.address", "HOST:PORT"]),
        ("address = '192.0.2.1:7400'", &["cluster.key_file", "cave init"]),
        ("[console]\nlisten = '0.0.0.0:1'", &["console.listen", "key_file"]),
    ];
    for (extra_text, expected) in cases {
        check_front_wall_rejected(extra_text, expected);
    }
}

#[test]
fn too_many_nodes_with_monitors_are_rejected() {
    let nodes: String = (0..MAX_NODES).map(|index| format!("[nodes.pc{index}]\n")).collect();
    let text = format!("{BOX_ROOM}{nodes}[walls.front]\nmonitor = 'A'");
    check_rejected(&text, &["too many nodes", "128"]);
}

#[test]
fn invalid_projector_keys_are_rejected() {
    let overlapping_viewports =
        "viewport = [0, 0, 9, 9]\n[walls.left]\nnode = 'front'\nviewport = [8, 8, 9, 9]";
    let cases: &[(&str, &[&str])] = &[
        ("node = 'pc'", &["walls.front.node", "[nodes.pc]"]),
        ("[walls.left]\nnode = 'front'", &["walls.left", "`front`", "viewport"]),
        (overlapping_viewports, &["walls.left", "overlaps a projector"]),
        ("stereo = 'side-by-sid'", &["walls.front.stereo", "did you mean `side-by-side`"]),
        ("resolution = [0, 600]", &["walls.front.resolution"]),
        ("resolution = [99999, 600]", &["walls.front.resolution", "16384"]),
        ("monitor = 'A'\n[[walls.front.projectors]]", &["walls.front.monitor", "move it"]),
    ];
    for (extra_text, expected) in cases {
        check_front_wall_rejected(extra_text, expected);
    }
}

#[test]
fn invalid_tracker_keys_are_rejected() {
    let cases: &[(&str, &[&str])] = &[
        ("protocol = 'vrpn'", &["tracker.server"]),
        ("protocol = 'drtack'", &["tracker.protocol", "dtrack"]),
        ("server = 'localhost'", &["tracker.server", "listen"]),
        ("predict = 30", &["tracker.predict", "30 ms"]),
        ("head.offset = [0, -30, 40]", &["tracker.head.offset", "units"]),
        ("axes = { right = 'x', up = '-x', forward = 'y' }", &["tracker.axes", "different"]),
    ];
    for (keys, expected) in cases {
        check_front_wall_rejected(&format!("[tracker]\n{keys}"), expected);
    }
}

#[test]
fn invalid_view_scene_and_navigation_keys_are_rejected() {
    let cases: &[(&str, &[&str])] = &[
        ("[navigation]\nbuttons = { grab = 1, reset = 1 }", &["buttons.reset", "`grab`"]),
        ("[[viewpoints]]\nscale = 0", &["viewpoints.scale"]),
        ("[view]\nmsaa = 3", &["view.msaa"]),
        ("[view]\nnear = 2\nfar = 1", &["view.far"]),
        ("[view]\neye_separation = 63", &["view.eye_separation", "\"63 mm\""]),
        ("[scene]\nbackground = 'red'", &["scene.background", "hex"]),
    ];
    for (extra_text, expected) in cases {
        check_front_wall_rejected(extra_text, expected);
    }
}

#[test]
fn one_run_reports_every_error_in_file_order() {
    let room = edit_four_walls("0.6", "60").replace("left", "lefft");
    let text = format!("unit = 'cm'\n{room}[view]\nmsaa = 3");
    let diagnostics = expect_error(&text).diagnostics;
    let spans: Vec<_> =
        diagnostics.iter().map(|diagnostic| &text[diagnostic.span.clone()]).collect();
    assert_eq!(spans, ["unit", "60", "[walls.lefft]", "3"]);
    check_rejected(&text, &["`unit`", "floor_offset", "lefft", "msaa"]);
}

#[test]
fn implausible_values_cause_warnings() {
    let format_wall = |upper_left: &str| {
        format!(
            "[walls.desk]\nlower_left = [0, 0, -1]\nlower_right = [1, 0, -1]\n\
             upper_left = {upper_left}"
        )
    };
    let cases = [
        (format_four_wall_config("monitor = 'DP-1'"), "both fill monitor DP-1"),
        (format!("units = 'cm'\n{}", format_four_wall_config("")), "1.5 cm from the front"),
        (format_four_wall_config("") + "[view]\nhead = [0, 0, 0]", "0 m from the floor"),
        (format_wall("[0.005, 1, -1]"), "not exactly rectangular"),
        (format_wall("[0, -1, -1]"), "behind the desk wall"),
    ];
    for (text, expected) in cases {
        assert_contains_all(&parse_config(&text).warnings.concat(), &[expected]);
    }
}

#[test]
fn corrupted_text_never_panics() {
    const SEED_COUNT: u64 = 1500;
    let original: Vec<_> = include_str!("../../../../config/four-machines.toml").chars().collect();
    let replacements: Vec<_> = "0-9e.[]{}=\"'\n#é\u{0} ,".chars().collect();
    let rejected_count = Cell::new(0);
    for_each_seed(SEED_COUNT, |random| {
        let mut characters = original.clone();
        for _ in 0..random.u8(1..4) {
            let index = random.usize(..characters.len());
            characters[index] = *random.choice(&replacements).unwrap();
        }
        characters.truncate(characters.len() - random.usize(..60));
        if let Err(error) = Config::parse(&String::from_iter(characters), Path::new("lab.toml")) {
            assert_contains_all(&error.to_string(), &["lab.toml"]);
            rejected_count.set(rejected_count.get() + 1);
        }
    });
    let rejected_count = rejected_count.get();
    assert!((1..SEED_COUNT).contains(&rejected_count), "{rejected_count} were rejected");
}

#[test]
fn schema_lists_exactly_the_keys_that_are_read() {
    let schema: serde_json::Value = serde_json::from_str(SCHEMA).unwrap();
    let cases = [
        ("", ""),
        ("[room]", "/properties/room"),
        ("[view]", "/properties/view"),
        ("[scene]", "/properties/scene"),
        ("[tracker]", "/properties/tracker"),
        ("[navigation]", "/properties/navigation"),
        ("[cluster]", "/properties/cluster"),
        ("[console]", "/properties/console"),
        ("[nodes.pc]", "/properties/nodes/additionalProperties"),
        ("[walls.left]", "/properties/walls/additionalProperties"),
        ("[walls.left.cylinder]", "/properties/walls/additionalProperties/properties/cylinder"),
        ("[[walls.left.projectors]]", "/definitions/projector"),
        ("[walls.left.calibration]", "/definitions/calibration"),
        ("[[scene.models]]\nfile = 'a.obj'", "/properties/scene/properties/models/items"),
        ("[tracker.wand]", "/properties/tracker/properties/wand"),
        ("[[viewpoints]]", "/properties/viewpoints/items"),
    ];
    for (heading, pointer) in cases {
        let room = if heading == "[room]" { "" } else { BOX_ROOM };
        let error = expect_error(&format!("{heading}\nunknown_key = 1\n{room}[walls.front]"));
        let read_keys: BTreeSet<_> =
            error.diagnostics.iter().flat_map(|diagnostic| &diagnostic.expected_names).collect();
        let properties = schema.pointer(pointer).unwrap()["properties"].as_object().unwrap();
        assert_eq!(read_keys, properties.keys().collect(), "{heading}");
    }
}
