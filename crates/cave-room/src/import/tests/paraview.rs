//! Tests of the ParaView reader.

use cave_test_support::assertions::assert_contains_all;

use super::{assert_rejected, import_config, import_text, list_stereo_modes, list_viewports};
use crate::config::StereoMode;

fn format_machine(attributes: &str) -> String {
    format!("<Machine {attributes} LowerLeft='-1 0 -2' LowerRight='1 0 -2' UpperRight='1 2 -2'/>")
}

#[test]
fn stereo_type_becomes_the_stereo_mode() {
    let cases = [
        ("Left", StereoMode::Left),
        ("Right", StereoMode::Right),
        ("Crystal Eyes", StereoMode::QuadBuffer),
        ("Anaglyph", StereoMode::Anaglyph),
        ("Interlaced", StereoMode::Rows),
        ("Dresden", StereoMode::Columns),
        ("Checkerboard", StereoMode::Checkerboard),
        ("SplitViewportHorizontal", StereoMode::SideBySide),
        ("Unknown", StereoMode::Mono),
    ];
    let machines = cases.map(|(name, _)| format_machine(&format!("StereoType='{name}'")));
    let config = import_config(&format!("<pvx>{}</pvx>", machines.concat()));
    assert_eq!(config.room.walls.len(), 1);
    assert_eq!(list_stereo_modes(&config), cases.map(|(_, mode)| mode));
}

#[test]
fn machines_share_a_node_only_if_their_windows_are_disjoint() {
    for (x, node_count) in [(640, 1), (0, 2)] {
        let machines = [0, x].map(|x| format_machine(&format!("Geometry='640x360+{x}+0'")));
        let config = import_config(&format!("<pvx>{}</pvx>", machines.concat()));
        assert_eq!(config.cluster.nodes.len(), node_count);
        assert_eq!(list_viewports(&config), [Some([0, 0, 640, 360]), Some([x, 0, 640, 360])]);
    }
}

#[test]
fn only_the_server_process_is_read() {
    let machine = format_machine("");
    let config = import_config(&format!(
        "<pvx><Process Type='server'>{machine}<EyeSeparation Value='0.2'/>
        <IndependentViewers><Viewer Id='0' EyeSeparation='0.07'/></IndependentViewers></Process>
        <Process Type='render-server'>{machine}{machine}</Process></pvx>"
    ));
    assert_eq!((config.projectors.len(), config.view.eye_separation), (1, 0.07));
}

#[test]
fn machine_without_corners_is_named_with_its_line() {
    assert_rejected("<pvx>\n<Machine Name='a'/></pvx>", &["line 2", "lacks `LowerLeft`"]);
}

#[test]
fn head_is_estimated_with_a_note() {
    let imported = import_text(&format!("<pvx>{}</pvx>", format_machine(""))).unwrap();
    assert_contains_all(&imported.text, &["`view.head` is a guess", "head = [0.0, 1.7, 0.0]"]);
}
