//! The room page, through the images and reports of `cave sim --headless`.

use std::f64::consts::TAU;
use std::net::{SocketAddr, UdpSocket};

use cave_geometry::{Camera, Pose, Rectangle};
use cave_test_support::configs::{BOX_ROOM, format_four_wall_config};
use glam::{DQuat, DVec2, DVec3, EulerRot, dvec2, dvec3};
use image::RgbImage;
use serde_json::{Value, json};

use super::fixture::{Hue, classify_pixel, create_marker_site, format_marker_obj, render_sim};
use crate::support::{
    TestSite, allocate_addresses, compute_max_difference, parse_config, send_udp, wait_until,
};

/// Compares the eye view with a direct rendering: `cave render` of one wall that is perpendicular
/// to the view direction and fills the same field of view.
struct EyeViewComparison {
    site: TestSite,
    walls: Vec<Rectangle>,
    camera: Camera,
    direct_image: RgbImage,
}

impl EyeViewComparison {
    const IMAGE_SIZE: DVec2 = dvec2(640.0, 400.0);
    const VIEW_TABLE: &str = "[view]\nlod_error = 0\n";

    fn new(head: DVec3, yaw_degrees: f64, pitch_degrees: f64) -> Self {
        let config_text = format_four_wall_config("") + Self::VIEW_TABLE;
        let site = TestSite::new(&config_text);
        let walls = parse_config(&config_text).room.walls.iter().map(|wall| wall.shape).collect();
        let yaw = yaw_degrees.to_radians();
        let rotation = DQuat::from_euler(EulerRot::YXZ, yaw, pitch_degrees.to_radians(), 0.0);
        let pose = Pose { position: head, rotation };
        let aspect_ratio = Self::IMAGE_SIZE.x / Self::IMAGE_SIZE.y;
        let camera = Camera::perspective(pose, 100_f64.to_radians(), aspect_ratio, 1.0, None);

        let [lower_left, lower_right, _, upper_left] = camera.corners_at(1.0);
        let direct_config = format!(
            "{BOX_ROOM}{}head = {head}\n[walls.eye]\nresolution = [640, 400]\n\
             lower_left = {lower_left}\nlower_right = {lower_right}\nupper_left = {upper_left}\n",
            Self::VIEW_TABLE
        );
        site.write("direct.toml", direct_config);
        let direct_image = site.render("eye --config direct.toml --time 3");
        Self { site, walls, camera, direct_image }
    }

    /// Returns whether the ray through a pixel hits one of the room's walls.
    fn hits_wall(&self, x: u32, y: u32) -> bool {
        let uv = (dvec2(x.into(), y.into()) + 0.5) / Self::IMAGE_SIZE;
        let [lower_left, lower_right, _, upper_left] = self.camera.corners_at(1.0);
        let target =
            upper_left + (lower_right - lower_left) * uv.x + (lower_left - upper_left) * uv.y;
        self.walls.iter().any(|wall| {
            let start = wall.local(self.camera.pose.position);
            let end = wall.local(target);
            let hit = start.lerp(end, start.z / (start.z - end.z)).truncate() / wall.size();
            end.z < start.z && hit.cmpge(DVec2::ZERO).all() && hit.cmple(DVec2::ONE).all()
        })
    }

    /// Returns the mean difference per channel, out of 255, over the pixels that show a wall.
    fn measure_difference(&self, simulated_head: DVec3, keys: &str) -> f64 {
        let DVec3 { x, y, z } = simulated_head;
        let arguments =
            format!("--view eye --size 640x400 --time 3 --head {x},{y},{z} --keys h{keys}");
        let image = render_sim(&self.site, &arguments).image;
        let mut differences = Vec::new();
        for (x, y, pixel) in image.enumerate_pixels().filter(|&(x, y, _)| self.hits_wall(x, y)) {
            for (actual, expected) in pixel.0.into_iter().zip(self.direct_image.get_pixel(x, y).0) {
                differences.push(f64::from(actual.abs_diff(expected)));
            }
        }
        let channel_count = differences.len();
        assert!(channel_count > image.len() / 2, "only {channel_count} channels show a wall");
        differences.iter().sum::<f64>() / channel_count as f64
    }
}

const MAX_EYE_VIEW_DIFFERENCE: f64 = 2.0;

#[track_caller]
fn check_eye_view(head: DVec3, keys: &str, yaw_degrees: f64, pitch_degrees: f64) {
    let comparison = EyeViewComparison::new(head, yaw_degrees, pitch_degrees);
    let difference = comparison.measure_difference(head, keys);
    assert!(difference < MAX_EYE_VIEW_DIFFERENCE, "from {head}: mean difference {difference}");
}

#[test]
fn eye_view_of_the_walls_matches_a_direct_rendering() {
    check_eye_view(dvec3(0.9, 1.2, 0.7), "jj", 30.0, -15.0);
    check_eye_view(dvec3(-0.8, 2.1, -0.6), "lllk", -45.0, -30.0);
    check_eye_view(dvec3(1.2, 1.7, -1.2), "j", 15.0, -15.0);
    check_eye_view(dvec3(-0.7, 0.9, 1.1), "", 0.0, -15.0);
}

#[test]
fn eye_view_comparison_detects_a_head_offset_of_two_centimetres() {
    let head = dvec3(-0.7, 0.9, 1.1);
    let comparison = EyeViewComparison::new(head, 0.0, -15.0);
    let difference = comparison.measure_difference(head + DVec3::X * 0.02, "");
    assert!(difference > MAX_EYE_VIEW_DIFFERENCE, "mean difference {difference}");
}

/// Has one marker in front, one across the front left corner, one on the left and two behind.
fn create_five_marker_site() -> TestSite {
    let positions = [(0.0, -3.0), (-3.0, -3.0), (-3.0, 0.0), (0.0, 3.0), (1.0, 4.0)];
    create_marker_site(&positions.map(|(x, z)| dvec3(x, 1.5, z)))
}

#[test]
fn objects_are_colored_by_the_inspected_walls_frustum() {
    let site = create_five_marker_site();
    // Each wall is 100 pixels wide, inside a margin of 12. The samples are on the first three markers.
    let sample_hues = |keys: &str| {
        let arguments = format!("--view unfolded --size 324x204 --keys hf{keys}");
        let image = render_sim(&site, &arguments).image;
        [162.0, 110.0, 62.0].map(|x| classify_pixel(&image, dvec2(x, 62.0)))
    };
    assert_eq!(sample_hues("o"), [Hue::Green, Hue::Yellow, Hue::DarkGrey], "front wall");
    assert_eq!(sample_hues("oo"), [Hue::DarkGrey, Hue::Yellow, Hue::Green], "left wall");
}

#[test]
fn report_has_the_frustum_and_object_counts_of_each_wall() {
    let site = create_five_marker_site();
    let report = render_sim(&site, "--size 400x200 --head 0.1,1.5,0.1").report;
    let frusta = site.run_json("cave frustum --eye 0.1,1.5,0.1");
    for (name, drawn_count) in [("front", 2), ("left", 2), ("right", 0), ("floor", 0)] {
        let wall = &report["walls"][name];
        assert_eq!(wall["drawn"], drawn_count, "{name}");
        assert_eq!(wall["culled"], 5 - drawn_count, "{name}");
        for edge in ["left", "right", "bottom", "top"] {
            assert_eq!(wall[edge], frusta[name][edge], "{name}.{edge}");
        }
    }
}

#[test]
fn bvh_culls_most_objects_without_testing_them() {
    let angles = (0..1000).map(|index| f64::from(index) * TAU / 1000.0);
    let ring: Vec<_> =
        angles.map(|angle| dvec3(50.0 * angle.sin(), 1.5, 50.0 * angle.cos())).collect();
    let report = render_sim(&create_marker_site(&ring), "--size 200x100").report;
    let front = &report["walls"]["front"];
    let drawn_count = front["drawn"].as_u64().unwrap();
    let tested_count = front["tested"].as_u64().unwrap();
    assert!(drawn_count >= 250, "{front}");
    assert!((drawn_count..500).contains(&tested_count), "{front}");
}

#[test]
fn unfolded_view_has_the_pixels_of_cave_render() {
    let site = TestSite::new(&format_four_wall_config("resolution = [100, 100]"));
    let arguments = "--view unfolded --size 324x204 --keys hf --head -0.5,1.2,0.4 --time 7";
    let image = render_sim(&site, arguments).image;
    let front = image::imageops::crop_imm(&image, 112, 12, 100, 100).to_image();
    let expected = site.render("front --head -0.5,1.2,0.4 --time 7");
    assert_eq!(compute_max_difference(&front, &expected), 0);
}

/// Creates a room of one wall, in centimetres with Z up.
fn create_centimetre_site() -> TestSite {
    let site = TestSite::new(
        "units = 'cm'\nup = 'z'\n[room]\nwidth = 300\ndepth = 300\nheight = 300\n[walls.front]\n\
         [scene]\nfile = 'a.obj'\nshadows = false\n",
    );
    site.write("a.obj", format_marker_obj(&[DVec3::NEG_Z]));
    site
}

fn read_final_head(site: &TestSite, arguments: &str) -> Value {
    render_sim(site, &format!("--size 64x64 {arguments}")).report["head"].take()
}

#[test]
fn keys_move_the_head_in_the_configs_coordinates() {
    let head = read_final_head(&create_centimetre_site(), "--head 5,0,150 --keys wwDe");
    assert_eq!(head, json!([15.0, 20.0, 160.0]));
}

#[test]
fn head_stops_in_front_of_a_wall() {
    let head = read_final_head(&create_centimetre_site(), "--head 0,125,150 --keys wwww");
    assert_eq!(head, json!([0.0, 140.0, 150.0]));
}

#[test]
fn trace_is_interpolated_and_loops() {
    let site = create_centimetre_site();
    site.write("head.csv", "t,x,y,z,qx,qy,qz,qw\n10,0,0,100,0,0,0,1\n12,40,-80,180,0,0,0,1\n");
    assert_eq!(read_final_head(&site, "--trace head.csv --time 2.5"), json!([10.0, -20.0, 120.0]));
}

const TRACK_COMMAND: &str = "cave sim --headless --out sim.png --size 64x64 --track --json";

fn create_tracked_site(tracker_address: SocketAddr) -> TestSite {
    let site = create_centimetre_site();
    site.append_to_config(&format!("[tracker]\nlisten = '{tracker_address}'\n"));
    site
}

#[test]
fn head_follows_the_tracker() {
    let [tracker_address] = allocate_addresses();
    let site = create_tracked_site(tracker_address);
    let mut process = site.spawn("sim", TRACK_COMMAND);
    let report_line = wait_until("the report", || {
        send_udp(tracker_address, "30 -20 140");
        process.read_stdout_lines().pop()
    });
    let status = process.wait_for_exit();
    assert!(status.success(), "{status}");
    let report: Value = serde_json::from_str(&report_line).unwrap();
    assert_eq!(report["head"], json!([30.0, -20.0, 140.0]));
}

#[test]
fn tracker_port_in_use_is_reported() {
    let [tracker_address] = allocate_addresses();
    let _socket = UdpSocket::bind(tracker_address).unwrap();
    let expected_stderr = ["cannot listen on", &tracker_address.to_string()];
    create_tracked_site(tracker_address).assert_fails(TRACK_COMMAND, 1, &expected_stderr);
}

#[test]
fn missing_display_suggests_headless_mode() {
    TestSite::empty().assert_fails("cave sim", 1, &["no display", "--headless --out"]);
}

#[test]
fn invalid_input_is_named_and_writes_no_image() {
    let site = TestSite::empty();
    site.write("bad.toml", format_four_wall_config("").replace("width", "widht"));
    site.write("back.csv", "t,x,y,z,qx,qy,qz,qw\n1,0,1,0,0,0,0,1\n0,0,1,0,0,0,0,1\n");
    for (arguments, expected_stderr) in [
        ("--config bad.toml", "did you mean `width`"),
        ("--config none.toml", "none.toml"),
        ("--lab --scene none.obj", "none.obj"),
        ("--lab --keys x?", "`?`"),
        ("--lab --view eye", "cannot be used"),
        ("--head 1,2", "X,Y,Z"),
        ("--size 5x5", "1280x720"),
        ("--trace back.csv", "goes back"),
    ] {
        let command_line = format!("cave sim --headless --out a.png {arguments}");
        site.assert_fails(&command_line, 2, &[expected_stderr]);
        assert!(!site.path("a.png").exists(), "`{arguments}` wrote an image");
    }
}
