//! The image is continuous across the edges between walls, and `cave seams` detects discontinuities.

use cave_cluster::frame::find_shared_edges;
use cave_geometry::Pose;
use cave_render::OffscreenTarget;
use cave_render::seams::{SeamMeasurement, measure_seam, sample_head_positions};
use cave_scene::{
    AlphaMode, CloudPoint, Light, Material, Mesh, Model, Object, PackedColor, PlacedScene,
};
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::{BOX_ROOM, format_four_wall_config};
use cave_test_support::random::RngExt;
use fastrand::Rng;
use glam::{DAffine3, DVec3, Vec3, dvec3, vec4};

use crate::render_fixture::{GPU, RenderFixture, add_quads, load_configured_scene};
use crate::support::{TestSite, parse_config};

/// The default of `--max-step`.
const MAX_STEP: f64 = 6.0;

/// Uploads the built-in scene with added transparent quads, points and a directional light.
fn create_fixture(config_text: &str, light_direction: DVec3) -> RenderFixture {
    let mut scene = load_configured_scene(config_text);
    let model = &mut scene.model;
    let mut rng = Rng::with_seed(2);
    for color in [vec4(1.0, 0.1, 0.1, 0.6), vec4(0.1, 0.1, 1.0, 0.6)] {
        let glass = Material {
            color,
            alpha_mode: AlphaMode::Blend,
            double_sided: true,
            ..Material::default()
        };
        let sample_transform =
            |_| DAffine3::from_rotation_translation(rng.sample_rotation(), rng.sample_vector(6.0));
        add_quads(model, glass, (0..12).map(sample_transform));
    }
    let sample_point = |_| CloudPoint {
        position: rng.sample_vector(4.0).as_vec3().into(),
        color: PackedColor::WHITE,
    };
    model.objects.push(Object { mesh: model.meshes.len(), transform: DAffine3::IDENTITY });
    model.meshes.push(Mesh::from_points((0..2000).map(sample_point).collect(), 0));
    let light_pose = Pose::look_at(DVec3::ZERO, light_direction, DVec3::ONE);
    model.lights.push(Light {
        transform: DAffine3::from_quat(light_pose.rotation),
        color: Vec3::ONE,
        is_directional: true,
        range: f32::INFINITY,
        cone: None,
    });
    RenderFixture::with_scene(&GPU, config_text, scene)
}

/// Measures every shared edge. `fixtures` has one element for all walls, or one for each wall.
fn measure_all_seams(fixtures: &mut [RenderFixture]) -> Vec<SeamMeasurement> {
    let config = fixtures[0].config.clone();
    let head_positions = sample_head_positions(&config, 4);
    let mut measurements = Vec::new();
    for edge in find_shared_edges(&config.room) {
        let result = measure_seam(&config, &edge, &head_positions, |wall_index, output, state| {
            let renderer = &mut fixtures[wall_index % fixtures.len()].renderer;
            OffscreenTarget::new(renderer, vec![output])?.capture(renderer, state)
        });
        measurements.push(result.unwrap());
    }
    measurements
}

#[test]
fn lighting_transparency_and_points_are_continuous_across_every_edge() {
    let wall_keys = "resolution = [400, 400]";
    let config_text = format_four_wall_config(wall_keys)
        + &format!("[walls.ceiling]\n{wall_keys}\n[scene]\npoint_size = '4 cm'");
    let seams = measure_all_seams(&mut [create_fixture(&config_text, DVec3::NEG_Z)]);
    assert_eq!(seams.len(), 8);
    for seam in seams {
        let head = seam.head_position;
        assert!(seam.max_edge_step < MAX_STEP, "step {} from {head}", seam.max_edge_step);
        assert!(
            seam.mean_step_across <= seam.mean_step_within,
            "mean step {} across the edge and {} within a wall, from {head}",
            seam.mean_step_across,
            seam.mean_step_within
        );
    }
}

#[test]
fn per_wall_headlight_exceeds_the_step_limit() {
    let config_text = format_four_wall_config("resolution = [200, 200]");
    let mut fixtures = Vec::new();
    for wall in &parse_config(&config_text).room.walls {
        fixtures.push(create_fixture(&config_text, -wall.shape.plane().normal));
    }
    let seams = measure_all_seams(&mut fixtures);
    assert_eq!(seams.len(), 5);
    for seam in seams {
        assert!(seam.max_edge_step > MAX_STEP, "the step is only {}", seam.max_edge_step);
    }
}

/// Returns a room with two walls and 3,000 random points around their shared edge.
fn create_point_cloud_fixture(point_size: &str) -> RenderFixture {
    let mut rng = Rng::with_seed(3);
    let sample_point = |_| CloudPoint {
        position: (dvec3(-2.0, 1.5, -2.0) + rng.sample_vector(1.0)).as_vec3().into(),
        color: PackedColor::from_srgb([rng.u8(..), 255, rng.u8(..)]),
    };
    let model = Model {
        meshes: vec![Mesh::from_points((0..3000).map(sample_point).collect(), 0)],
        materials: vec![Material::default()],
        objects: vec![Object { mesh: 0, transform: DAffine3::IDENTITY }],
        ..Model::default()
    };
    let config_text = format!(
        "{BOX_ROOM}[scene]\nbackground = '#000000'\npoint_size = '{point_size}'\n\
         [walls.front]\nresolution = [512, 512]\n[walls.left]\nresolution = [512, 512]"
    );
    RenderFixture::with_scene(&GPU, &config_text, PlacedScene::from_model(model))
}

#[test]
fn point_cloud_is_within_the_step_limit() {
    for point_size in ["1 mm", "2 cm", "6 cm"] {
        let seams = measure_all_seams(&mut [create_point_cloud_fixture(point_size)]);
        let step = seams[0].max_edge_step;
        assert!(step < MAX_STEP, "the step is {step} with points of {point_size}");
    }
}

#[test]
fn per_wall_point_size_exceeds_the_step_limit() {
    let seams = measure_all_seams(&mut ["2 cm", "2.2 cm"].map(create_point_cloud_fixture));
    assert!(seams[0].max_edge_step > MAX_STEP, "the step is only {}", seams[0].max_edge_step);
}

/// Creates a site with a front wall that starts at x = -1.5, and a left wall at `left_wall_x`.
fn create_corner_site(left_wall_x: f64) -> TestSite {
    TestSite::new(&format!(
        "[room]\nwidth = 3\ndepth = 3\nheight = 3\n[walls.front]\nresolution = [200, 200]\n\
         [walls.left]\nlower_left = [{left_wall_x}, 0, 1.5]\n\
         lower_right = [{left_wall_x}, 0, -1.5]\nupper_left = [{left_wall_x}, 3, 1.5]"
    ))
}

#[test]
fn seams_command_accepts_walls_without_a_gap() {
    let site = create_corner_site(-1.5);
    let report = site.run_json("cave seams --heads 2");
    assert_eq!(report["ok"], true);
    assert_eq!(report["edges"][0]["gap_mm"], 0.0);
    assert_eq!(image::open(site.path("cave-seams.png")).unwrap().height(), 200);
}

#[test]
fn seams_command_reports_a_gap_between_walls() {
    for (left_wall_x, gap) in [(-1.51, "10.0 mm"), (-1.6, "100.0 mm")] {
        let output = create_corner_site(left_wall_x).run_for_output("cave seams --heads 2");
        assert_eq!(output.status.code(), Some(1));
        assert_contains_all(&String::from_utf8_lossy(&output.stderr), &["left", "front", gap]);
    }
}

#[test]
fn narrow_wall_shares_edges_only_with_adjacent_walls() {
    let mut config_text = String::new();
    for index in 0..4 {
        let left = f64::from(index) / 10.0;
        let right = f64::from(index + 1) / 10.0;
        config_text += &format!(
            "[walls.w{index}]\nlower_left = [{left}, 0, -2]\nlower_right = [{right}, 0, -2]\n\
             upper_left = [{left}, 3, -2]\n"
        );
    }
    let edges = find_shared_edges(&parse_config(&config_text).room);
    let wall_pairs: Vec<_> = edges.iter().map(|edge| edge.wall_indices).collect();
    assert_eq!(wall_pairs, [[0, 1], [1, 2], [2, 3]]);
}
