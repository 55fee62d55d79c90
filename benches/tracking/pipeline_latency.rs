//! The CPU time from a tracker packet to the frame state, with every stage on one thread.

use std::hint::black_box;
use std::thread::sleep;
use std::time::Duration;

use cave_cluster::app::Viewer;
use cave_cluster::dyn_app::DynApp;
use cave_cluster::frame_lock::{Action, FrameLock, FrameLockSettings, SceneAvailability};
use cave_cluster::frame_stepper::FrameStepper;
use cave_cluster::navigation::{Controls, InputDevice, NavigationScene};
use cave_geometry::Pose;
use cave_room::config::Config;
use cave_room::tracking::{BodyRole, Predictor, TrackerEvent, TrackerReceiver, simulate_head_pose};
use cave_scene::{DrawList, Model, PlacedScene, SceneId};
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::packets::{encode_dtrack_body, encode_dtrack_flystick};
use glam::{DQuat, DVec3};

use crate::harness::get_elapsed_ms;
use crate::models::city;
use crate::percentiles::Percentiles;
use crate::support::{now, parse_config};

/// The interval between packets on the virtual clock, which is also the frame period.
const PACKET_PERIOD: Duration = Duration::from_millis(8);
const PACKET_COUNT: u32 = 10_000;
/// The first packets produce no frame, because the node is not yet elected leader.
const MIN_FRAME_COUNT: usize = 9000;

pub fn run() {
    let tables = "[tracker]\nprotocol = 'dtrack'\n[navigation]\nmode = 'walk'";
    let config = parse_config(&(format_four_wall_config("") + tables));
    measure_scene("the built-in scene", &config, &PlacedScene::load(&config, &|_| {}).unwrap());

    let directory = tempfile::tempdir().unwrap();
    let city_path = directory.path().join("city.glb");
    city::write_glb(&city_path, 1_000_000, city::DEFAULT_LAYOUT);
    let city = PlacedScene::from_model(Model::load(&city_path, &|_| {}).unwrap());
    measure_scene("a million objects", &config, &city);
}

fn measure_scene(scene_name: &str, config: &Config, scene: &PlacedScene) {
    let start_time = now();
    let navigation_scene = NavigationScene::new(scene, config);
    while !navigation_scene.poll_bvh() {
        sleep(Duration::from_millis(1));
    }
    let bvh_build_ms = (now() - start_time).as_millis();

    let mut pipeline = Pipeline::new(config, navigation_scene);
    let mut times_ms = Vec::new();
    for packet_index in 1..PACKET_COUNT {
        let time = PACKET_PERIOD * packet_index;
        let packet = encode_packet(config, time);
        let start_time = now();
        pipeline.handle_packet(time, packet.as_bytes());
        if pipeline.compute_frame(time) {
            times_ms.push(get_elapsed_ms(start_time));
            pipeline.frame_lock.handle_drawn(time, Default::default());
        }
    }
    assert!(times_ms.len() > MIN_FRAME_COUNT, "only {} frames were computed", times_ms.len());
    let Percentiles { p50, p99 } = Percentiles::from_samples(times_ms).unwrap();
    println!(
        "| Packet to frame state in one thread, walking through {scene_name} | {p50:.3} ({p99:.3}); \
         its BVH is ready after {bvh_build_ms} ms |"
    );
}

/// Returns a DTrack packet, in millimetres, with a head and a Flystick whose stick is deflected.
fn encode_packet(config: &Config, time: Duration) -> String {
    let mut head = simulate_head_pose(config, time);
    head.position *= 1e3;
    let head_from_wand =
        Pose { position: DVec3::NEG_Y * 400.0, rotation: DQuat::from_rotation_x(-0.1) };
    encode_dtrack_body(0, head) + &encode_dtrack_flystick(head * head_from_wand, 0, [0.4, 0.9])
}

/// The I/O-free stages of a single node that leads: decoding, filtering, frame lock and stepping.
struct Pipeline<'a> {
    config: &'a Config,
    receiver: TrackerReceiver,
    head_predictor: Predictor,
    wand_predictor: Predictor,
    frame_lock: FrameLock,
    stepper: FrameStepper,
    navigation_scene: NavigationScene,
    draw_list: DrawList,
}

impl<'a> Pipeline<'a> {
    fn new(config: &'a Config, navigation_scene: NavigationScene) -> Self {
        let settings = FrameLockSettings {
            local_node: 0,
            node_count: 1,
            frame_period: PACKET_PERIOD,
            prediction: config.tracker.prediction,
            max_lod_error_scale: 1.0,
        };
        let mut frame_lock = FrameLock::new(Duration::ZERO, settings);
        let availability =
            SceneAvailability { active: Some(SceneId::default()), ..SceneAvailability::default() };
        frame_lock.set_available_scenes(Duration::ZERO, availability);
        Self {
            config,
            receiver: TrackerReceiver::new(&config.tracker),
            head_predictor: Predictor::for_head(),
            wand_predictor: Predictor::for_wand(),
            frame_lock,
            stepper: FrameStepper::new(DynApp::new::<Viewer>(), config),
            navigation_scene,
            draw_list: DrawList::default(),
        }
    }

    fn handle_packet(&mut self, time: Duration, packet: &[u8]) {
        let mut events = Vec::new();
        self.receiver.handle_bytes(time, packet, &mut events).unwrap();
        for event in events {
            match event {
                TrackerEvent::Pose(role, pose, timing) => {
                    let predictor = match role {
                        BodyRole::Head => &mut self.head_predictor,
                        BodyRole::Wand => &mut self.wand_predictor,
                    };
                    predictor.push_sample(time.as_secs_f64(), timing, pose);
                    let motion = predictor.estimate_motion().unwrap();
                    self.frame_lock.handle_motion(time, role, motion, time);
                }
                TrackerEvent::Input(input) => {
                    let controls = Controls::from_wand(input, &self.config.navigation);
                    self.frame_lock.handle_controls(time, InputDevice::Wand, controls);
                }
                _ => unreachable!("the packets contain only poses and wand input"),
            }
        }
    }

    /// Returns whether the frame lock issued a draw command.
    fn compute_frame(&mut self, time: Duration) -> bool {
        self.frame_lock.handle_idle(time);
        let mut has_draw_command = false;
        while let Some(action) = self.frame_lock.poll_action() {
            match black_box(action) {
                Action::Step(request) => {
                    let scene = Some(&self.navigation_scene);
                    let frame = self.stepper.step(&request, scene, None, &self.draw_list);
                    self.frame_lock.submit_frame(time, frame);
                }
                Action::Draw { .. } => has_draw_command = true,
                _ => {}
            }
        }
        has_draw_command
    }
}
