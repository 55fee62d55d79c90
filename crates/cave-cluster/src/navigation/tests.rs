//! Flying, walking, grabbing, teleporting and ray casting, frame by frame.

use std::path::Path;
use std::time::Duration;

use cave_geometry::{Pose, Similarity};
use cave_room::config::{Button, Config};
use cave_room::tracking::WandInput;
use cave_scene::{DrawList, Mesh, Model, Object, PlacedScene, Topology, Vertex};
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::directory::TestDirectory;
use cave_test_support::glb::{GlbBuilder, Instance};
use cave_test_support::random::{RngExt, for_each_seed};
use fastrand::Rng;
use glam::{DAffine3, DQuat, DVec3, Quat, Vec2, Vec3, Vec4, dvec3};
use serde_json::json;

use super::{
    Controls, DeviceControls, InputDevice, NavigationInput, NavigationScene, NavigationState,
    PressTimes, RayState,
};

/// The head is off the room's centre, so that a rotation about the wrong point is detected.
const HEAD: DVec3 = dvec3(0.8, 1.7, 0.4);
const NO_BUTTONS: u32 = 0;
const GRAB_BIT: u32 = 0b01;
const TELEPORT_BIT: u32 = 0b10;
const STICK_CENTERED: [f64; 2] = [0.0, 0.0];
const STICK_FORWARD: [f64; 2] = [0.0, 1.0];
/// A number of squares for which the BVH is built on demand.
const LARGE_SQUARE_COUNT: u64 = 101_000;

/// A horizontal square.
#[derive(Clone, Copy)]
struct Square {
    center: DVec3,
    half_width: f64,
}

impl Square {
    fn intersect_ray(&self, origin: DVec3, direction: DVec3) -> Option<f64> {
        let distance = (self.center.y - origin.y) / direction.y;
        let offset = origin + direction * distance - self.center;
        (distance >= 0.0 && offset.abs().max_element() <= self.half_width).then_some(distance)
    }
}

fn create_scene(squares: &[Square]) -> PlacedScene {
    let corners = [[-1.0, -1.0], [-1.0, 1.0], [1.0, 1.0], [1.0, -1.0]];
    let vertices =
        corners.map(|[x, z]| Vertex::new(Vec3::new(x, 0.0, z), Vec3::Y, Vec2::ZERO, Vec4::ONE));
    let create_object = |square: &Square| Object {
        mesh: 0,
        transform: DAffine3::from_translation(square.center)
            * DAffine3::from_scale(DVec3::splat(square.half_width)),
    };
    PlacedScene::from_model(Model {
        meshes: vec![Mesh::new(Topology::Triangles, vertices.into(), vec![0, 1, 2, 0, 2, 3], 0)],
        objects: squares.iter().map(create_object).collect(),
        ..Model::default()
    })
}

fn create_ground_plane(half_width: f64) -> PlacedScene {
    create_scene(&[Square { center: DVec3::ZERO, half_width }])
}

fn create_random_squares(count: u64, random: &mut Rng) -> Vec<Square> {
    let create_square =
        |_| Square { center: random.sample_vector(8.0).as_vec3().as_dvec3(), half_width: 0.25 };
    (0..count).map(create_square).collect()
}

fn parse_config(extra_tables: &str) -> Config {
    Config::parse(&(format_four_wall_config("") + extra_tables), Path::new("cave.toml")).unwrap()
}

#[track_caller]
fn assert_near(actual: DVec3, expected: DVec3, tolerance: f64) {
    assert!(actual.abs_diff_eq(expected, tolerance), "{actual} is not {expected} ± {tolerance}");
}

/// A viewer with a tracked wand.
struct Fixture {
    config: Config,
    scene: NavigationScene,
    state: NavigationState,
    wand: Pose,
    is_wand_live: bool,
    time: Duration,
    press_times: PressTimes,
    frame_rate: u32,
}

impl Fixture {
    fn new(extra_tables: &str, scene: &PlacedScene) -> Self {
        let config = parse_config(extra_tables);
        Self {
            scene: NavigationScene::new(scene, &config),
            config,
            state: NavigationState::default(),
            wand: Pose::at(HEAD - DVec3::Y * 0.5),
            is_wand_live: true,
            time: Duration::from_secs(1),
            press_times: PressTimes::default(),
            frame_rate: 60,
        }
    }

    fn on_ground_plane(extra_tables: &str) -> Self {
        Self::new(extra_tables, &create_ground_plane(100.0))
    }

    /// Runs for `seconds` with the given wand buttons and stick.
    fn hold_controls(&mut self, seconds: f64, buttons: u32, stick: [f64; 2]) {
        let elapsed = Duration::from_secs(1) / self.frame_rate;
        let settings = &self.config.navigation;
        let mut controls = DeviceControls::default();
        controls[InputDevice::Wand] = Controls::from_wand(WandInput { buttons, stick }, settings);
        for _ in 0..(seconds * f64::from(self.frame_rate)).ceil() as u32 {
            self.time += elapsed;
            let pressed = self.state.accept_presses(self.time, &self.press_times);
            self.state.advance(&NavigationInput {
                time: self.time,
                elapsed,
                head: Pose::at(HEAD),
                wand: Some(self.wand),
                is_wand_live: self.is_wand_live,
                controls,
                pressed,
                scene: Some(&self.scene),
                draw_list: &DrawList::default(),
                settings,
            });
        }
    }

    fn press_button(&mut self, button: Button) {
        self.press_times[button] = self.time;
        self.hold_controls(0.1, NO_BUTTONS, STICK_CENTERED);
    }

    fn aim_wand(&mut self, yaw_degrees: f64, pitch_degrees: f64) {
        self.wand.rotation = DQuat::from_rotation_y(yaw_degrees.to_radians())
            * DQuat::from_rotation_x(pitch_degrees.to_radians());
    }

    fn to_world(&self, room_point: DVec3) -> DVec3 {
        self.state.world_from_room.transform_point(room_point)
    }

    fn world_feet(&self) -> DVec3 {
        self.to_world(HEAD.with_y(0.0))
    }

    /// Starts a grab, and then moves the wand to a random pose while it doubles the scene's size.
    fn grab_and_scale(&mut self, random: &mut Rng) {
        self.hold_controls(0.1, GRAB_BIT, STICK_CENTERED);
        self.wand =
            Pose { position: random.sample_vector(1.5), rotation: random.sample_rotation() };
        self.hold_controls(1.0, GRAB_BIT, STICK_FORWARD);
    }
}

#[test]
fn stick_within_dead_zone_does_not_move_room() {
    let mut fixture = Fixture::on_ground_plane("");
    fixture.hold_controls(1.0, NO_BUTTONS, [0.14, -0.14]);
    assert_eq!(fixture.state.world_from_room, Similarity::default());
}

#[test]
fn turn_is_about_head_and_flight_follows_wand() {
    let mut fixture = Fixture::on_ground_plane("[navigation]\nspeed = '1 m'");
    fixture.hold_controls(1.5, NO_BUTTONS, [-1.0, 0.0]);
    assert_near(fixture.to_world(HEAD), HEAD, 1e-9);
    fixture.aim_wand(0.0, 30.0);
    fixture.hold_controls(2.0, NO_BUTTONS, STICK_FORWARD);
    assert_near(fixture.to_world(HEAD), HEAD + dvec3(-3_f64.sqrt(), 1.0, 0.0), 1e-6);
}

/// Returns the displacement after a curved flight of 6 s over a plane of the given size.
fn measure_flight(plane_half_width: f64, frame_rate: u32) -> DVec3 {
    let mut fixture = Fixture::new("", &create_ground_plane(plane_half_width));
    fixture.frame_rate = frame_rate;
    fixture.hold_controls(6.0, NO_BUTTONS, [0.4, 1.0]);
    fixture.to_world(HEAD) - HEAD
}

#[test]
fn flight_path_is_independent_of_frame_rate() {
    let expected = measure_flight(100.0, 60);
    for frame_rate in [5, 30, 144] {
        let error = measure_flight(100.0, frame_rate).distance(expected);
        assert!(error < 1e-3 * expected.length(), "{error} m at {frame_rate} Hz");
    }
}

#[test]
fn top_speed_grows_with_scene_extent() {
    for (half_width, expected) in [(0.5, 0.0..3.1), (20.0, 15.0..35.0), (2000.0, 100.0..f64::MAX)] {
        let distance = measure_flight(half_width, 60).length();
        assert!(expected.contains(&distance), "{distance} m over a half width of {half_width} m");
    }
}

#[test]
fn walker_passes_table_climbs_stairs_and_keeps_height_beyond_them() {
    let mut squares = vec![
        Square { center: DVec3::Y * -0.02, half_width: 3.2 },
        Square { center: dvec3(HEAD.x, 0.75, -1.0), half_width: 0.5 },
    ];
    for stair in (1..=10).map(f64::from) {
        let center = dvec3(HEAD.x, 0.18 * stair, -3.0 - 0.3 * stair);
        squares.push(Square { center, half_width: 0.16 });
    }
    let scene = create_scene(&squares);
    for frame_rate in [5, 60] {
        let mut fixture = Fixture::new("[navigation]\nmode = 'walk'\nspeed = 1.4", &scene);
        fixture.frame_rate = frame_rate;
        fixture.aim_wand(0.0, 60.0);
        fixture.hold_controls(1.0, NO_BUTTONS, STICK_FORWARD);
        assert_near(fixture.world_feet(), dvec3(HEAD.x, -0.02, -1.0), 1e-3);
        fixture.hold_controls(6.0, NO_BUTTONS, STICK_FORWARD);
        assert_near(fixture.world_feet(), dvec3(HEAD.x, 1.8, -9.4), 1e-3);
        fixture.hold_controls(7.0, NO_BUTTONS, [0.0, -1.0]);
        assert_near(fixture.world_feet(), HEAD.with_y(-0.02), 1e-3);
    }
}

#[test]
fn switch_to_walk_mode_descends_to_ground() {
    let mut fixture = Fixture::on_ground_plane("");
    fixture.aim_wand(0.0, 45.0);
    fixture.hold_controls(2.0, NO_BUTTONS, STICK_FORWARD);
    let airborne_feet = fixture.world_feet();
    assert!(airborne_feet.y > 2.0, "the feet are at {airborne_feet}");
    fixture.press_button(Button::Mode);
    fixture.hold_controls(4.0, NO_BUTTONS, STICK_CENTERED);
    assert_near(fixture.world_feet(), airborne_feet.with_y(0.0), 1e-3);
}

#[test]
fn teleport_without_hit_does_not_move_room() {
    let mut fixture = Fixture::on_ground_plane("");
    fixture.aim_wand(0.0, 10.0);
    fixture.press_button(Button::Teleport);
    assert_eq!(fixture.state.world_from_room, Similarity::default());
    assert_eq!(fixture.state.ray.unwrap().state, RayState::Miss);
}

#[test]
fn teleport_moves_feet_to_end_of_ray() {
    let mut fixture = Fixture::on_ground_plane("");
    let target = dvec3(HEAD.x - 1.2, 0.0, HEAD.z);
    fixture.aim_wand(90.0, -45.0);
    fixture.hold_controls(0.1, TELEPORT_BIT, STICK_CENTERED);
    let ray = fixture.state.ray.unwrap();
    assert_eq!(ray.state, RayState::TeleportTarget);
    assert_near(ray.end.as_dvec3(), target, 1e-5);
    fixture.press_button(Button::Teleport);
    assert_near(fixture.world_feet(), target, 1e-5);
}

#[test]
fn grabbed_scene_follows_wand_and_scales_about_it() {
    for_each_seed(20, |random| {
        let mut fixture = Fixture::on_ground_plane("");
        let grab_point = fixture.to_world(fixture.wand.position);
        let nearby_point = fixture.to_world(fixture.wand.transform_point(DVec3::ONE));
        fixture.grab_and_scale(random);
        assert_near(fixture.to_world(fixture.wand.position), grab_point, 1e-6);
        let scaled_point = fixture.wand.transform_point(DVec3::splat(2.0));
        assert_near(fixture.to_world(scaled_point), nearby_point, 1e-6);
    });
}

#[test]
fn grabbed_scene_does_not_jump_after_wand_occlusion() {
    for_each_seed(20, |random| {
        let mut fixture = Fixture::on_ground_plane("");
        fixture.grab_and_scale(random);
        let expected_head = fixture.to_world(HEAD);
        fixture.is_wand_live = false;
        fixture.hold_controls(0.5, GRAB_BIT, STICK_CENTERED);
        fixture.is_wand_live = true;
        fixture.wand = Pose::default();
        fixture.hold_controls(0.1, GRAB_BIT, STICK_CENTERED);
        assert_near(fixture.to_world(HEAD), expected_head, 1e-9);
    });
}

#[test]
fn switch_to_walk_mode_levels_tilted_room() {
    for_each_seed(20, |random| {
        let mut fixture = Fixture::on_ground_plane("");
        fixture.grab_and_scale(random);
        fixture.press_button(Button::Mode);
        assert_near(fixture.state.world_from_room.pose.rotation * DVec3::Y, DVec3::Y, 1e-9);
    });
}

/// Returns a triangle, and a camera at (5, 6, 7) that faces -X and is tilted down.
fn load_scene_with_camera() -> PlacedScene {
    let mut glb = GlbBuilder::new();
    let positions = glb.add_float_accessor([[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
    let instances = [Instance::IDENTITY];
    glb.add_instanced_mesh(json!({ "POSITION": positions }), &[0, 1, 2], json!({}), &instances);
    glb.json["cameras"] =
        json!([{ "type": "perspective", "perspective": { "yfov": 1.0, "znear": 0.1 } }]);
    let rotation = Quat::from_rotation_y(std::f32::consts::FRAC_PI_2) * Quat::from_rotation_x(-0.5);
    let camera_node =
        glb.push("nodes", json!({ "camera": 0, "translation": [5, 6, 7], "rotation": rotation }));
    glb.json["scenes"][0]["nodes"].as_array_mut().unwrap().push(camera_node.into());
    let directory = TestDirectory::empty();
    glb.save(&directory.path("camera.glb"));
    PlacedScene::from_model(Model::load(&directory.path("camera.glb"), &|_| {}).unwrap())
}

#[test]
fn buttons_cycle_through_configured_viewpoints_and_then_model_cameras() {
    let viewpoint_table = "[[viewpoints]]\nname = 'door'\nposition = [1, 2, 3]\nscale = 0.5";
    let mut fixture = Fixture::new(viewpoint_table, &load_scene_with_camera());
    let room_point = dvec3(0.0, 1.7, -1.0);
    let at_door = dvec3(1.0, 5.4, 1.0);
    let at_camera = dvec3(4.0, 6.0, 7.0);
    for (button, expected) in [
        (Button::Next, at_door),
        (Button::Next, at_camera),
        (Button::Next, room_point),
        (Button::Previous, at_camera),
        (Button::Reset, room_point),
        (Button::Next, at_door),
    ] {
        fixture.press_button(button);
        assert_near(fixture.to_world(room_point), expected, 1e-5);
    }
}

fn wait_for_bvh(scene: &NavigationScene) {
    for _ in 0..6000 {
        if scene.poll_bvh() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("the BVH is not built within 60 s");
}

#[test]
fn ray_hits_match_brute_force_for_small_and_large_scenes() {
    for square_count in [1, 700, LARGE_SQUARE_COUNT] {
        let mut random = Rng::with_seed(square_count);
        let squares = create_random_squares(square_count, &mut random);
        let scene = NavigationScene::new(&create_scene(&squares), &parse_config(""));
        wait_for_bvh(&scene);
        for _ in 0..25 {
            let origin = random.sample_vector(9.0);
            for direction in [DVec3::NEG_Y, (squares[0].center - origin).normalize()] {
                let distances =
                    squares.iter().filter_map(|square| square.intersect_ray(origin, direction));
                let expected = distances.reduce(f64::min);
                let hit = scene.cast_ray(origin, direction, &DrawList::default());
                assert_eq!(hit.is_some(), expected.is_some(), "{hit:?}, expected {expected:?}");
                if let Some((hit, expected)) = hit.zip(expected) {
                    assert!((hit.distance - expected).abs() < 1e-6, "{hit:?}, expected {expected}");
                    assert!(hit.normal.dot(direction) < 0.0, "{hit:?} faces {direction}");
                }
            }
        }
    }
}

#[test]
fn first_ray_into_large_scene_builds_bvh_in_background_pool() {
    let squares = create_random_squares(LARGE_SQUARE_COUNT, &mut Rng::with_seed(1));
    let scene = NavigationScene::new(&create_scene(&squares), &parse_config(""));
    assert_eq!(scene.was_bvh_built_in_background(), None);
    scene.cast_ray(HEAD, DVec3::NEG_Y, &DrawList::default());
    wait_for_bvh(&scene);
    assert_eq!(scene.was_bvh_built_in_background(), Some(true));
}
