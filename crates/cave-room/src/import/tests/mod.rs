//! Tests of the layout importers, on a minimal layout in each format.

mod equalizer;
mod ndisplay;
mod paraview;
mod sgct;

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::directory::TestDirectory;
use cave_test_support::random::for_each_seed;
use glam::{DVec3, dvec3};

use super::{ImportedConfig, import_layout};
use crate::config::tests::parse_config;
use crate::config::{Config, StereoMode, SwapBarrier};
use crate::file_io::InputError;

// Each layout describes the left wall of a 2 m cube that is centred on the origin.

/// The machine's name contains characters that must be escaped in TOML.
const PARAVIEW: &str = "<pvx>\n<Machine Name='a\"]\nb' Geometry='640x360+10+20' ShowBorders='0'\n\
    LowerLeft='-1 -1 1' LowerRight='-1 -1 -1' UpperRight='-1 1.0 -1'/></pvx>";

const SGCT_XML: &str = "<Cluster><Node address='pc1'><Window fullscreen='true' fxaa='true'>
    <Stereo type='active'/>
    <Viewport><Viewplane>
        <Pos x='-1' y='-1' z='1'/><Pos x='-1' y='1' z='1'/><Pos x='-1' y='1' z='-1'/>
    </Viewplane></Viewport>
    </Window></Node></Cluster>";

const SGCT_JSON: &str = r#"{"nodes": [{"windows": [{
    "stereo": "top_bottom_inverted",
    "viewports": [{"mesh": "a.obj", "projection": {
        "type": "PlanarProjection",
        "fov": {"hfov": 90, "vfov": 90}, "distance": 1, "orientation": {"yaw": -90}
    }}]
}]}]}"#;

const NDISPLAY: &str = r#"{"nDisplay": {
    "scene": {
        "xforms": {"side": {
            "location": {"x": 0, "y": 0, "z": 50}, "rotation": {"pitch": 0, "yaw": -90, "roll": 0}
        }},
        "screens": {"s": {
            "parentId": "side", "size": {"width": 200, "height": 200},
            "location": {"x": 100, "y": 0, "z": -50}, "rotation": {"pitch": 0, "yaw": 0, "roll": 0}
        }}
    },
    "cluster": {"nodes": {"n": {
        "host": "pc1", "sound": true, "window": {"x": 0, "y": 0, "w": 8, "h": 8},
        "viewports": {"v": {
            "region": {"x": 0, "y": 0, "w": 8, "h": 8},
            "projectionPolicy": {"type": "simple", "parameters": {"screen": "s"}}
        }}
    }}}
}}"#;

const EQUALIZER_CANVAS: &str = r#"# a comment {
    server { config { latency 1 node { pipe { window { channel { name "c" }}}} canvas {
        wall { bottom_left [ -1 -1 3 ] bottom_right [ -1 -1 -1 ] top_left [ -1 1 3 ] }
        segment { channel "c" eye [ LEFT ] viewport [ .5 0 .5 1 ] }
    }}}"#;

const EQUALIZER_COMPOUND: &str = r#"server{config{appNode{pipe{window{channel{name "c"}}}}
    compound{buffer [COLOR] compound{channel "c"
        wall{bottom_left[-1 -1 1] bottom_right[-1 -1 -1] top_left[-1 1 1]}}}}}"#;

struct Sample {
    text: &'static str,
    /// The only setting that the importer drops.
    dropped_name: &'static str,
    stereo: StereoMode,
}

const SAMPLES: [Sample; 6] = [
    Sample { text: PARAVIEW, dropped_name: "ShowBorders", stereo: StereoMode::Mono },
    Sample { text: SGCT_XML, dropped_name: "fxaa", stereo: StereoMode::QuadBuffer },
    Sample { text: SGCT_JSON, dropped_name: "mesh", stereo: StereoMode::TopBottom },
    Sample { text: NDISPLAY, dropped_name: "sound", stereo: StereoMode::Mono },
    Sample { text: EQUALIZER_CANVAS, dropped_name: "latency", stereo: StereoMode::Left },
    Sample { text: EQUALIZER_COMPOUND, dropped_name: "buffer", stereo: StereoMode::Mono },
];

fn import_text(text: &str) -> Result<ImportedConfig, InputError> {
    import_layout(&TestDirectory::empty().write("layout", text))
}

#[track_caller]
fn import_config(text: &str) -> Config {
    parse_config(&import_text(text).unwrap().text)
}

#[track_caller]
fn assert_rejected(text: &str, expected: &[&str]) {
    assert_contains_all(&import_text(text).unwrap_err().to_string(), expected);
}

/// Checks the lower left and the upper right corner of the wall at `wall_index`.
#[track_caller]
fn assert_diagonal(config: &Config, wall_index: usize, expected: [[f64; 3]; 2]) {
    let [lower_left, _, upper_right, _] = config.room.walls[wall_index].shape.corners();
    for (corner, expected) in [lower_left, upper_right].into_iter().zip(expected) {
        assert!(corner.abs_diff_eq(expected.into(), 1e-5), "{corner} is not {expected:?}");
    }
}

/// Returns each projector's viewport as X, Y, width and height.
fn list_viewports(config: &Config) -> Vec<Option<[u32; 4]>> {
    let viewports = config.projectors.iter().map(|projector| projector.viewport);
    viewports
        .map(|viewport| {
            viewport.map(|area| [area.origin.x, area.origin.y, area.size.x, area.size.y])
        })
        .collect()
}

fn list_stereo_modes(config: &Config) -> Vec<StereoMode> {
    config.projectors.iter().map(|projector| projector.stereo).collect()
}

fn list_wall_names(config: &Config) -> Vec<&str> {
    config.room.walls.iter().map(|wall| wall.name.as_str()).collect()
}

#[test]
fn every_format_converts_to_the_same_wall() {
    let expected_corners = [
        dvec3(-1.0, -1.0, 1.0),
        dvec3(-1.0, -1.0, -1.0),
        dvec3(-1.0, 1.0, -1.0),
        dvec3(-1.0, 1.0, 1.0),
    ];
    for Sample { text, stereo, .. } in SAMPLES {
        let config = parse_config(&import_text(text).unwrap().text);
        let corners = config.room.walls[0].shape.corners();
        for (corner, expected) in corners.into_iter().zip(expected_corners) {
            assert!(corner.abs_diff_eq(expected, 1e-6), "{corner} is not {expected} in {text}");
        }
        assert_eq!(config.projectors[0].stereo, stereo, "{text}");
        assert_eq!(config.view.head, DVec3::ZERO, "{text}");
    }
}

#[test]
fn dropped_settings_are_listed() {
    for Sample { text, dropped_name, .. } in SAMPLES {
        let notes = import_text(text).unwrap().notes.join("\n");
        let dropped_note = format!("Not carried over: {dropped_name}.");
        assert_contains_all(&notes, &[&dropped_note]);
    }
}

#[test]
fn byte_order_mark_line_endings_and_decimal_commas_do_not_change_the_result() {
    for Sample { text, .. } in SAMPLES {
        let variant = format!("\u{feff} {}", text.replace('\n', "\r\n\t").replace("1.0", "1,0"));
        let actual = import_text(&variant).unwrap();
        let expected = import_text(text).unwrap();
        assert_eq!(actual.notes, expected.notes);
        let actual = parse_config(&actual.text);
        let expected = parse_config(&expected.text);
        assert_eq!(actual.room.walls[0].shape, expected.room.walls[0].shape, "{text}");
        assert_eq!(actual.projectors[0].stereo, expected.projectors[0].stereo, "{text}");
        assert_eq!(actual.view, expected.view, "{text}");
    }
}

#[test]
fn equalizer_channel_with_both_eyes_is_quad_buffered_unless_it_is_an_anaglyph() {
    let two_eyes = EQUALIZER_CANVAS.replace("LEFT", "LEFT RIGHT");
    let with_compound_mode = |mode: &str| {
        let compound = format!("compound {{ attributes {{ stereo_mode {mode} }}}}");
        two_eyes.replace("latency 1", &compound)
    };
    let global_anaglyph = "\nglobal { EQ_COMPOUND_IATTR_STEREO_MODE ANAGLYPH }";
    let cases = [
        (two_eyes.clone(), StereoMode::QuadBuffer),
        (with_compound_mode("ANAGLYPH"), StereoMode::Anaglyph),
        (two_eyes.clone() + global_anaglyph, StereoMode::Anaglyph),
        (with_compound_mode("QUAD") + global_anaglyph, StereoMode::QuadBuffer),
    ];
    for (text, expected) in cases {
        let config = parse_config(&import_text(&text).unwrap().text);
        assert_eq!(config.projectors[0].stereo, expected, "{text}");
    }
}

#[test]
fn equalizer_compound_inherits_its_eyes() {
    let text = "server { config { appNode { pipe { window { channel { name \"front\" }}}}
        compound { eye [ LEFT RIGHT ] compound { channel \"front\" wall {
            bottom_left [-1 0 -1] bottom_right [1 0 -1] top_left [-1 2 -1] }}}}}";
    let config = parse_config(&import_text(text).unwrap().text);
    assert_eq!(config.projectors[0].stereo, StereoMode::QuadBuffer);
}

#[test]
fn swap_barrier_is_hardware_only_if_the_layout_asks_for_it() {
    let format_sgct = |flag: &str| SGCT_XML.replace("<Node", &format!("<Node swapLock='{flag}'"));
    let format_ndisplay = |policy: &str| {
        let sync = format!(r#""sync": {{"renderSyncPolicy": {{"type": "{policy}"}}}}, "nodes""#);
        NDISPLAY.replace(r#""nodes""#, &sync)
    };
    let format_equalizer = |text: &str, sibling: &str, content: &str| {
        text.replace(sibling, &format!("swapbarrier {{ {content} }} {sibling}"))
    };
    let cases = [
        (SGCT_XML.to_owned(), SwapBarrier::Software),
        (format_sgct("false"), SwapBarrier::Software),
        (format_sgct("true"), SwapBarrier::Hardware),
        (
            SGCT_JSON.replace(r#""windows""#, r#""swaplock": true, "windows""#),
            SwapBarrier::Hardware,
        ),
        (format_ndisplay("ethernet"), SwapBarrier::Software),
        (format_ndisplay("Nvidia"), SwapBarrier::Hardware),
        (format_equalizer(EQUALIZER_CANVAS, "wall", ""), SwapBarrier::Software),
        (format_equalizer(EQUALIZER_CANVAS, "wall", "NV_group 0"), SwapBarrier::Software),
        (format_equalizer(EQUALIZER_CANVAS, "wall", "NV_group 1"), SwapBarrier::Hardware),
        (format_equalizer(EQUALIZER_CANVAS, "eye", "NV_barrier 1"), SwapBarrier::Hardware),
        (format_equalizer(EQUALIZER_COMPOUND, "wall", "NV_group ON"), SwapBarrier::Hardware),
    ];
    for (text, expected) in cases {
        let config = parse_config(&import_text(&text).unwrap().text);
        assert_eq!(config.cluster.swap_barrier, expected, "{text}");
    }
}

#[test]
fn x_screen_becomes_the_display_of_its_node() {
    let with_pipe_keys = |keys| EQUALIZER_CANVAS.replace("pipe {", &format!("pipe {{ {keys}"));
    let with_environment =
        |text| PARAVIEW.replace("Geometry", &format!("Environment='{text}' Geometry"));
    let cases = [
        (with_pipe_keys(""), None),
        (with_pipe_keys("device 1"), Some(":0.1")),
        (with_pipe_keys("port 2"), Some(":2.0")),
        (with_pipe_keys("port 2 device 3"), Some(":2.3")),
        (with_environment("DISPLAY=:0.1"), Some(":0.1")),
        (with_environment("DISPLAY=pc1:1"), Some(":1.0")),
        (with_environment("LANG=C"), None),
    ];
    for (text, expected) in cases {
        let config = parse_config(&import_text(&text).unwrap().text);
        let display = config.cluster.nodes[0].display.map(|display| display.to_string());
        assert_eq!(display.as_deref(), expected, "{text}");
    }
}

#[test]
fn invalid_layout_is_rejected_with_its_cause() {
    let cases: &[(String, &[&str])] = &[
        (PARAVIEW.replace("1.0", "0/05"), &["line 4", "UpperRight", "0/05"]),
        (PARAVIEW.replace("-1 1.0 -1", "-1 1 0"), &["line 2", "not a rectangle"]),
        (
            SGCT_JSON.replace("PlanarProjection", "FisheyeProjection"),
            &["line 3", "FisheyeProjection"],
        ),
        (NDISPLAY.replace(r#""side": {"#, r#""side": {"parentId": "s", "#), &["its own ancestor"]),
        (EQUALIZER_CANVAS.replace("[ -1 1 3 ]", "[ -1 1 2 ]"), &["line 3", "not a rectangle"]),
        ("\n[info] version=\"23\"\n[cluster_node] id=\"a\"".into(), &["line 3", "nDisplay 4.26"]),
        ("<pvx>\n</pvx>".into(), &["line 1", "has no `Machine`"]),
        ("a {".repeat(100_000), &["nested deeper"]),
        ("[room]".into(), &["neither XML"]),
    ];
    for (text, expected) in cases {
        assert_rejected(text, expected);
    }
}

#[test]
fn corrupted_layout_is_converted_or_rejected() {
    let replacements: Vec<_> = "{}[]\"#<09-é ".chars().collect();
    for_each_seed(60, |random| {
        for Sample { text, .. } in SAMPLES {
            let mut characters: Vec<_> = text.chars().collect();
            let index = random.usize(..characters.len());
            characters[index] = *random.choice(&replacements).unwrap();
            if random.u8(..4) == 0 {
                characters.truncate(index);
            }
            match import_text(&String::from_iter(characters)) {
                Ok(imported) => assert_ne!(parse_config(&imported.text).projectors.len(), 0),
                Err(error) => assert_contains_all(&error.to_string(), &["layout: "]),
            }
        }
    });
}
