//! Tests of the SGCT reader.

use cave_test_support::assertions::assert_contains_all;
use glam::{DVec3, dvec3};

use super::{
    assert_diagonal, assert_rejected, import_config, import_text, list_viewports, list_wall_names,
};
use crate::config::tests::parse_config;

const FISHEYE: &str = r#"{"projection": {"type": "FisheyeProjection", "fov": 180}}"#;
const XML_PLANE: &str = "<Viewplane>
    <Pos x='-1' y='-1' z='-1'/><Pos x='-1' y='1' z='-1'/><Pos x='1' y='1' z='-1'/></Viewplane>";
const FRONT_DIAGONAL: [[f64; 3]; 2] = [[-1.0, -1.0, -1.0], [1.0, 1.0, -1.0]];

/// Returns a viewport that shows a face of a 2 m cube. `orientation` has the members of its rotation.
fn format_viewport(orientation: &str) -> String {
    format!(
        r#"{{"projection": {{"type": "PlanarProjection", "fov": {{"hfov": 90, "vfov": 90}}, "distance": 1, "orientation": {{{orientation}}}}}}}"#
    )
}

/// `members` is empty or ends with a comma.
fn format_window(members: &str, viewport: &str) -> String {
    format!(r#"{{{members} "viewports": [{viewport}]}}"#)
}

/// Returns a cluster with one of `windows` in each line from line 2.
fn format_cluster(members: &str, windows: &[String]) -> String {
    format!("{{{members} \"nodes\": [{{\"windows\": [\n{}]}}]}}", windows.join(",\n"))
}

fn format_front_cluster(members: &str) -> String {
    format_cluster(members, &[format_window("", &format_viewport(""))])
}

#[test]
fn every_form_of_orientation_is_read() {
    let left_diagonal = [[-1.0, -1.0, 1.0], [-1.0, 1.0, -1.0]];
    let cases = [
        (r#""heading": -90"#, left_diagonal),
        (r#""x": 0, "y": 90, "z": 0"#, left_diagonal),
        (r#""x": 0, "y": 1, "z": 0, "w": 1"#, left_diagonal),
        (r#""x": 0, "y": 0, "z": 0, "w": 0"#, FRONT_DIAGONAL),
        (r#""x": 90, "y": 90, "z": 0"#, [[-1.0, -1.0, -1.0], [-1.0, 1.0, 1.0]]),
        (r#""yaw": 90, "pitch": 90, "roll": 0"#, [[1.0, 1.0, -1.0], [-1.0, 1.0, 1.0]]),
        (r#""yaw": 0, "pitch": 0, "roll": 90"#, [[-1.0, 1.0, -1.0], [1.0, -1.0, -1.0]]),
    ];
    for (orientation, expected) in cases {
        let text = format_cluster("", &[format_window("", &format_viewport(orientation))]);
        assert_diagonal(&import_config(&text), 0, expected);
    }
}

#[test]
fn scene_is_scaled_then_moved_then_rotated() {
    let json = format_front_cluster(
        r#""scene": {"offset": {"x": 0, "y": 1, "z": -3}, "orientation": {"yaw": 90}, "scale": 2},"#,
    );
    let xml = format!(
        "<Cluster><Scene><Offset y='1' z='-3'/><Orientation yaw='90'/><Scale value='2'/></Scene>
        <Node><Window><Viewport>{XML_PLANE}</Viewport></Window></Node></Cluster>"
    );
    for text in [json, xml] {
        let placement = import_config(&text).scene.placement;
        let point = placement.pose.transform_point(DVec3::X * placement.scale);
        assert!(point.abs_diff_eq(dvec3(3.0, 1.0, 2.0), 1e-5), "{point} in {text}");
    }
}

#[test]
fn identity_scene_writes_no_table() {
    let text = format_front_cluster(r#""scene": {"orientation": {"yaw": 0}, "scale": 1},"#);
    assert!(!import_text(&text).unwrap().text.contains("[scene]"));
}

#[test]
fn wall_is_named_after_its_viewport_its_window_or_its_direction() {
    let named_viewport = format_viewport("").replacen('{', r#"{"name": "north", "#, 1);
    let windows = [
        format_window(r#""name": "unused","#, &named_viewport),
        format_window(r#""name": "east","#, &format_viewport(r#""yaw": 90"#)),
        format_window(r#""name": "repeated","#, &format_viewport(r#""yaw": -90"#)),
        format_window(r#""name": "repeated","#, &format_viewport(r#""pitch": -90"#)),
        format_window("", &format_viewport(r#""pitch": 90"#)),
        format_window("", &format_viewport(r#""yaw": 180"#)),
        format_window("", &format_viewport(r#""yaw": 170"#)),
    ];
    let config = import_config(&format_cluster("", &windows));
    let expected = ["north", "east", "left", "floor", "ceiling", "back", "back-2"];
    assert_eq!(list_wall_names(&config), expected);
}

#[test]
fn windows_of_one_machine_become_viewports_of_one_node() {
    let cases = [
        ([r#""fullscreen": true, "monitor": 1"#, r#""fullscreen": true"#], [800, 0]),
        ([r#""pos": {"x": -900, "y": 0}"#, r#""pos": {"x": 0, "y": 0}"#], [0, 900]),
        ([r#""pos": {"x": 50, "y": 0}"#, r#""pos": {"x": 60, "y": 0}"#], [50, 850]),
    ];
    for (members, expected) in cases {
        let windows = members.map(|members| {
            let members = format!(r#"{members}, "size": {{"x": 800, "y": 600}},"#);
            format_window(&members, &format_viewport(""))
        });
        let config = import_config(&format_cluster("", &windows));
        assert_eq!(config.cluster.nodes.len(), 1);
        assert_eq!(list_viewports(&config), expected.map(|x| Some([x, 0, 800, 600])));
    }
}

#[test]
fn mirrored_window_mirrors_its_viewports_and_their_positions() {
    let viewport = format_viewport("").replacen('{', r#"{"size": {"x": 0.25, "y": 0.5}, "#, 1);
    let window = format_window(r#""mirrorx": true, "size": {"x": 800, "y": 600},"#, &viewport);
    let config = import_config(&format_cluster("", &[window]));
    assert_eq!(list_viewports(&config), [Some([600, 300, 200, 300])]);
    let transform = config.projectors[0].image_transform.image_from_upright;
    assert_eq!(transform * DVec3::Z, dvec3(1.0, 0.0, 1.0));
}

#[test]
fn curved_projection_is_named_with_its_line() {
    let gui_windows =
        [format_window(r#""draw3d": false,"#, &format_viewport("")), format_window("", "{}")];
    for gui_window in gui_windows {
        let text = format_cluster("", &[gui_window, format_window("", FISHEYE)]);
        assert_rejected(&text, &["line 3", "FisheyeProjection"]);
    }
    assert_rejected(
        "<Cluster><Node><Window/>\n<Fisheye/></Node></Cluster>",
        &["line 2", "Fisheye"],
    );
    let mpcdi = "<Cluster><Node>\n<Window mpcdi='a.mpcdi'/></Node></Cluster>";
    assert_rejected(mpcdi, &["line 2", "MPCDI a.mpcdi"]);
}

#[test]
fn curved_projection_beside_a_flat_one_is_listed() {
    let windows = [format_window("", &format_viewport("")), format_window("", FISHEYE)];
    let imported = import_text(&format_cluster("", &windows)).unwrap();
    assert_eq!(parse_config(&imported.text).projectors.len(), 1);
    assert_contains_all(&imported.notes.join("\n"), &["Left out: line 3", "FisheyeProjection"]);
}

#[test]
fn early_xml_has_its_viewport_or_plane_beside_the_window() {
    for content in [format!("<Viewport>{XML_PLANE}</Viewport>"), XML_PLANE.into()] {
        let text = format!(
            "<Cluster><Node type='Master'><Window><Size x='80' y='60'/></Window>{content}</Node></Cluster>"
        );
        let config = import_config(&text);
        assert_diagonal(&config, 0, FRONT_DIAGONAL);
        assert_eq!(list_viewports(&config), [Some([0, 0, 80, 60])]);
    }
}

#[test]
fn head_is_the_position_of_the_default_user_plus_its_translation() {
    let config = import_config(&format_front_cluster(
        r#""users": [{"name": "guest", "pos": {"x": 9, "y": 9, "z": 9}},
            {"pos": {"x": 0, "y": 0, "z": 1}, "matrix": [1,0,0,0, 0,1,0,0, 0,0,1,0, 0.5,0.25,2,1]}],"#,
    ));
    assert_eq!(config.view.head, dvec3(0.5, 0.25, 3.0));
}

#[test]
fn lengths_that_cannot_be_metres_are_converted() {
    let users = r#""users": [{"eyeseparation": 0.065, "pos": {"x": 0, "y": 0, "z": 100}}],"#;
    for (distance, head_z) in [(100, 1.0), (1000, 0.1)] {
        let text = format_front_cluster(users)
            .replace(r#""distance": 1"#, &format!(r#""distance": {distance}"#));
        let config = import_config(&text);
        assert_diagonal(&config, 0, FRONT_DIAGONAL);
        assert_eq!((config.view.head.z, config.view.eye_separation), (head_z, 0.065));
    }
}

#[test]
fn wide_field_of_view_keeps_its_angle() {
    let text = format_front_cluster("")
        .replace(r#""distance": 1,"#, "")
        .replace(r#""hfov": 90"#, r#""hfov": 170"#);
    let [_, lower_right, ..] = import_config(&text).room.walls[0].shape.corners();
    assert!((lower_right.x.atan2(-lower_right.z).to_degrees() - 85.0).abs() < 1e-4);
    assert!(lower_right.z < -1.0, "{lower_right}");
}

#[test]
fn overlapping_windows_of_two_processes_share_a_node_only_on_loopback() {
    let window = format_window(r#""size": {"x": 800, "y": 600},"#, &format_viewport(""));
    for (hosts, node_count) in [(["localhost", "127.0.0.2"], 1), (["pc1", "pc1"], 2)] {
        let nodes = hosts.map(|host| format!(r#"{{"address": "{host}", "windows": [{window}]}}"#));
        let config = import_config(&format!(r#"{{"nodes": [{}]}}"#, nodes.join(",")));
        assert_eq!(config.cluster.nodes.len(), node_count, "{hosts:?}");
    }
}
