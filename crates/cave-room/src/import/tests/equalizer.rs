//! Tests of the Equalizer reader.

use glam::{DVec3, dvec3};

use super::{
    assert_diagonal, assert_rejected, import_config, import_text, list_stereo_modes, list_viewports,
};
use crate::config::StereoMode;

const DEFAULT_DIAGONAL: [[f64; 3]; 2] = [[-0.8, -0.5, -1.0], [0.8, 0.5, -1.0]];

/// Returns a config whose line 3 is `content`. The channels `a` and `b` are the halves of a window.
fn format_config(content: &str) -> String {
    format!(
        "config {{ appNode {{ pipe {{ window {{ viewport [ 10 20 800 300 ]
        channel {{ name \"a\" viewport [0 0 .5 1] }} channel {{ name \"b\" viewport [400 0 400 300] }}}}}}}}
        {content} }}"
    )
}

fn format_segment(content: &str) -> String {
    format_config(&format!("canvas {{ segment {{ channel \"a\" {content} }}}}"))
}

#[test]
fn channel_reference_in_parentheses_adds_no_screen() {
    let config = import_config(&format_config(
        r#"canvas { wall {} segment { channel "a" }}
        compound { channel(segment 0 layout "x" view 0) swapbarrier {} buffer [ COLOR DEPTH ]
            compound { channel "b" viewport [ 0 0 .5 1 ] outputframe {} }}"#,
    ));
    assert_eq!(list_viewports(&config), [Some([10, 20, 400, 300])]);
}

#[test]
fn omitted_corners_have_their_defaults() {
    for content in ["", "wall {}", "projection {}", "wall { top_left [ -.8 .5 -1 ] }"] {
        let config = import_config(&format_segment(content));
        assert_diagonal(&config, 0, DEFAULT_DIAGONAL);
        assert_eq!(config.view.head, DVec3::ZERO, "{content}");
    }
}

#[test]
fn comments_and_character_literals_are_parsed() {
    let wall =
        "wall { // }\n top_left [ -.8 # ]\n 1.5 -1 ] } attributes { launch_command_quote '\"' }";
    let config = import_config(&format_segment(wall));
    assert_diagonal(&config, 0, [[-0.8, -0.5, -1.0], [0.8, 1.5, -1.0]]);
}

#[test]
fn projection_turns_counterclockwise_about_each_axis() {
    let cases = [
        ("0 0 0", [[-2.0, -1.0, -2.0], [2.0, 3.0, -2.0]]),
        ("90 0 0", [[-2.0, -1.0, 2.0], [-2.0, 3.0, -2.0]]),
        ("0 90 0", [[-2.0, 3.0, -2.0], [2.0, 3.0, 2.0]]),
        ("0 0 90", [[2.0, -1.0, -2.0], [-2.0, 3.0, -2.0]]),
        ("90 90 0", [[-2.0, 3.0, 2.0], [2.0, 3.0, -2.0]]),
    ];
    for (angles, expected) in cases {
        let projection =
            format!("projection {{ origin [0 1 0] distance 2 fov [90 90] hpr [{angles}] }}");
        assert_diagonal(&import_config(&format_segment(&projection)), 0, expected);
    }
}

#[test]
fn passive_stereo_has_a_projector_for_each_eye() {
    let config = import_config(&format!(
        "global {{ EQ_CONFIG_FATTR_EYE_BASE 0.055 }} {}",
        format_config(
            r#"layout { view { mode STEREO }} canvas { layout 0 wall {}
            segment { channel "a" eye [ CYCLOP ] }
            segment { channel "a" eye [ LEFT ] } segment { channel "b" eye [ RIGHT ] }}"#
        )
    ));
    assert_eq!(config.room.walls.len(), 1);
    assert_eq!(list_stereo_modes(&config), [StereoMode::Left, StereoMode::Right]);
    assert_eq!(list_viewports(&config), [Some([10, 20, 400, 300]), Some([410, 20, 400, 300])]);
    assert_eq!(config.view.eye_separation, 0.055);
}

#[test]
fn stereo_mode_comes_from_the_first_layout_of_the_canvas() {
    let layouts = r#"layout { name "flat" view {} } layout { name "deep" view { mode STEREO }}"#;
    let cases = [("\"deep\"", StereoMode::QuadBuffer), ("0 layout 1", StereoMode::Mono)];
    for (reference, expected) in cases {
        let canvas =
            format!("{layouts} canvas {{ layout {reference} segment {{ channel \"a\" }}}}");
        assert_eq!(list_stereo_modes(&import_config(&format_config(&canvas))), [expected]);
    }
}

#[test]
fn segments_without_a_frustum_show_their_parts_of_the_view() {
    let config = import_config(&format_config(
        r#"layout { view { viewport [ .25 0 .75 1 ]
            wall { bottom_left [0 -1 -2] bottom_right [3 -1 -2] top_left [0 1 -2] }}}
        canvas { layout 0 segment { channel "a" viewport [0 0 .5 1] }
            segment { channel "b" viewport [.5 0 .5 1] }}"#,
    ));
    assert_diagonal(&config, 0, [[0.0, -1.0, -2.0], [1.0, 1.0, -2.0]]);
    assert_diagonal(&config, 1, [[1.0, -1.0, -2.0], [3.0, 1.0, -2.0]]);
    assert_eq!(list_viewports(&config), [Some([210, 20, 200, 300]), Some([410, 20, 400, 300])]);
}

#[test]
fn destination_compounds_divide_the_wall_of_their_parent() {
    let config = import_config(&format_config(
        r#"compound { wall {} compound { channel "a" viewport [0 0 .5 1] }
            compound { channel "b" viewport [.5 0 .5 1] }}"#,
    ));
    assert_diagonal(&config, 0, [[-0.8, -0.5, -1.0], [0.0, 0.5, -1.0]]);
    assert_diagonal(&config, 1, [[0.0, -0.5, -1.0], [0.8, 0.5, -1.0]]);
}

#[test]
fn observer_sets_the_head_unless_the_origin_is_on_the_floor() {
    let observer = "observer { eye_left [ -.03 .1 .2 ] eye_right [ .03 .1 .2 ] } canvas";
    let config = import_config(&format_segment("").replace("canvas", observer));
    assert_eq!((config.view.head, config.view.eye_separation), (dvec3(0.0, 0.1, 0.2), 0.06));

    let wall = "wall { bottom_left [-1 0 -1] bottom_right [1 0 -1] top_left [-1 2 -1] }";
    assert_eq!(import_config(&format_segment(wall)).view.head, dvec3(0.0, 1.7, 0.0));
}

#[test]
fn fractional_window_is_measured_from_the_top_left_of_its_pipe() {
    let text = format_segment("").replace("10 20 800 300", ".5 0 .5 .25");
    let with_pipe_size = text.replace("pipe {", "pipe { viewport [ 0 0 1000 400 ]");
    let fullscreen = format!("global {{ EQ_WINDOW_IATTR_HINT_FULLSCREEN ON }} {with_pipe_size}");
    let cases = [
        (text, [960, 0, 480, 270]),
        (with_pipe_size, [500, 0, 250, 100]),
        (fullscreen, [0, 0, 500, 400]),
    ];
    for (text, expected) in cases {
        assert_eq!(list_viewports(&import_config(&text)), [Some(expected)], "{text}");
    }
}

#[test]
fn fullscreen_windows_of_one_desktop_do_not_cover_each_other() {
    let config = import_config(
        r#"config { appNode { pipe { window { channel { name "a" }} window { channel { name "b" }}}}
        canvas { segment { channel "a" } segment { channel "b" }}}"#,
    );
    assert_eq!(config.cluster.nodes.len(), 1);
    assert_eq!(list_viewports(&config), [Some([0, 0, 1920, 1080]), Some([1920, 0, 1920, 1080])]);
}

#[test]
fn invalid_host_and_device_are_replaced_with_a_note() {
    let text = format_segment("").replace("pipe {", "host \"no such\" pipe { device 4000");
    let notes = import_text(&text).unwrap().notes.join("\n");
    assert!(notes.contains("\"no such\" is not") && notes.contains("GPU 4000"), "{notes}");
}

#[test]
fn errors_have_the_line_of_the_layout() {
    assert_rejected(&format_segment("\neye [ LEFT }"), &["line 4: unexpected `}`"]);
    assert_rejected(&format_config("compound { channel ( view 0 } }"), &["line 3: unexpected `}`"]);
    assert_rejected(&format_config("compound { channel \"c\" }"), &["line 3", "no window has"]);
    let eye_base = "\nobserver { eye_base 6.5 } canvas";
    assert_rejected(&format_segment("").replace("canvas", eye_base), &["line 4", "eye_separation"]);

    let reversed_wall = "bottom_left [1 0 -2] bottom_right [-1 0 -2] top_left [1 1 -2]";
    let canvas = format!(
        "canvas {{ segment {{ channel \"a\" }}\n segment {{ channel \"b\" wall {{ {reversed_wall} }}}}}}"
    );
    assert_rejected(&format_config(&canvas), &["line 4", "order of its corners"]);
}
