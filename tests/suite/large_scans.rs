//! Point clouds and meshes that are rasterized in compute, or streamed within a budget.

use cave_cluster::frame::FrameState;
use cave_geometry::Pose;
use cave_render::Gpu;
use cave_room::color::linear_from_bytes;
use cave_scene::{
    CloudPoint, Material, Mesh, Model, Object, PackedColor, PlacedScene, PrepareSettings, Topology,
    Vertex, prepare_scene,
};
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::samples::SampleTerrain;
use glam::{DAffine3, DQuat, DVec3, Vec2, Vec3, dvec3, vec3};

use crate::app_drawing::fixture::AppFixture;
use crate::render_fixture::{
    FLOOR_WALL, FRONT_WALL, GPU, LEFT_WALL, PLAIN_SCENE, RenderFixture, assert_images_match,
    compute_centroid, count_different_pixels, create_frame_state, format_plain_config,
};
use crate::support::{TestSite, parse_config};

const HEAD_POSITION: DVec3 = dvec3(0.6, 1.5, -0.4);
const STEREO_WALL_KEYS: &str = "resolution = [192, 96]\nstereo = 'side-by-side'";
/// A terrain is a square of this many metres along each side, around the origin.
const TERRAIN_WIDTH: f32 = 100.0;

fn create_model(mesh: Mesh) -> Model {
    Model {
        meshes: vec![mesh],
        materials: vec![Material::default()],
        objects: vec![Object { mesh: 0, transform: DAffine3::IDENTITY }],
        ..Model::default()
    }
}

/// Returns rolling hills with smooth colours, none of which is dark.
fn create_terrain(topology: Topology, grid_size: u32) -> Model {
    let mut vertices = Vec::new();
    let mut indices = Vec::new();
    for index in 0..grid_size * grid_size {
        let cell = Vec2::new((index % grid_size) as f32, (index / grid_size) as f32);
        let Vec2 { x, y: z } = (cell / grid_size as f32 - 0.5) * TERRAIN_WIDTH;
        let height = (x / 3.0).sin() * (z / 4.0).cos() + 0.2 * (2.0 * x + z).sin() - 2.0;
        let color = 0.6 + 0.4 * vec3(x / 5.0, z / 7.0, height).map(f32::sin);
        vertices.push(Vertex::new(vec3(x, height, z), Vec3::Y, Vec2::ZERO, color.extend(1.0)));
        if topology == Topology::Points {
            indices.push(index);
        } else if cell.max_element() + 1.0 < grid_size as f32 {
            let below = index + grid_size;
            indices.extend([index, below, below + 1, index, below + 1, index + 1]);
        }
    }
    create_model(Mesh::new(topology, vertices, indices, 0))
}

/// Returns a frame of a path across the terrain, which jumps between some frames.
fn create_path_frame(frame_index: u32) -> FrameState {
    let progress = f64::from(frame_index);
    let position = dvec3(0.3 * progress + 25.0 * f64::from(frame_index / 3) - 30.0, 0.0, progress);
    let pose = Pose { position, rotation: DQuat::from_rotation_y(0.1 * progress) };
    create_frame_state(HEAD_POSITION).with_world_from_room(pose)
}

fn open_gpu_without_atomics() -> Gpu {
    let disabled_features = wgpu::Features::SHADER_INT64_ATOMIC_ALL_OPS;
    Gpu::open(&Gpu::create_instance(), None, disabled_features).unwrap()
}

#[test]
fn dense_cloud_has_no_holes_and_the_colors_of_its_quads() {
    let config_text = format_plain_config(STEREO_WALL_KEYS);
    let [mut compute, mut quads] = [GPU.clone(), open_gpu_without_atomics()].map(|gpu| {
        let scene = PlacedScene::from_model(create_terrain(Topology::Points, 700));
        RenderFixture::with_scene(&gpu, &config_text, scene)
    });
    for height in [6.0, 20.0] {
        let pose = Pose { position: DVec3::Y * height, rotation: DQuat::from_rotation_y(0.4) };
        let state = create_frame_state(HEAD_POSITION).with_world_from_room(pose);
        let (image, stats) = compute.render_with_stats(FLOOR_WALL, &state);
        let (expected, quad_stats) = quads.render_with_stats(FLOOR_WALL, &state);
        assert!(stats.point_count > 5000, "{stats:?}");
        assert_eq!(quad_stats.point_count, 0);
        assert_eq!(stats.triangle_count + 2 * stats.point_count, quad_stats.triangle_count);
        assert_images_match(&image, &expected, 40);
        let differences =
            image.iter().zip(expected.iter()).map(|(left, right)| left.abs_diff(*right));
        let mean_difference = differences.map(f64::from).sum::<f64>() / image.len() as f64;
        assert!(mean_difference < 3.0, "the mean difference is {mean_difference} from {height} m");
    }
}

/// Returns a disc of 5,000 points with a radius of 0.5 m, which faces the head.
fn create_disc(center: DVec3) -> Model {
    let rotation = Pose::look_at(center, HEAD_POSITION, DVec3::X).rotation.as_quat();
    let points = (0..5000).map(|index| {
        let offset = Vec2::from_angle(2.4 * index as f32) * (index as f32 / 20_000.0).sqrt();
        let position = center.as_vec3() + rotation * offset.extend(0.0);
        CloudPoint { position: position.into(), color: PackedColor::WHITE }
    });
    create_model(Mesh::from_points(points.collect(), 0))
}

#[test]
fn points_in_compute_have_the_position_and_area_of_their_quads() {
    let config_text = format_plain_config("resolution = [200, 200]") + "[view]\nlod_error = 0";
    let gpus = [GPU.clone(), open_gpu_without_atomics()];
    // The second disc is near a corner of its wall, where the projection stretches it most.
    for (wall, center) in [(FRONT_WALL, dvec3(0.3, 1.0, -4.0)), (LEFT_WALL, dvec3(-3.0, 0.0, 1.7))]
    {
        let state = create_frame_state(HEAD_POSITION);
        let [(image, stats), (expected, _)] = gpus.each_ref().map(|gpu| {
            let scene = PlacedScene::from_model(create_disc(center));
            RenderFixture::with_scene(gpu, &config_text, scene).render_with_stats(wall, &state)
        });
        assert_eq!(stats.point_count, 5000);
        let offset = compute_centroid(&image, 0).distance(compute_centroid(&expected, 0));
        assert!(offset < 0.25, "the disc is {offset} pixels from its quads");
        let [area, expected_area] = [image, expected]
            .map(|image| image.pixels().map(|pixel| linear_from_bytes(pixel.0).x).sum::<f32>());
        assert!((area / expected_area - 1.0).abs() < 0.03, "area {area}, expected {expected_area}");
    }
}

#[test]
fn cost_of_a_distant_cloud_follows_its_pixels() {
    let model = create_terrain(Topology::Points, 700);
    let mut fixture = RenderFixture::new(&format_plain_config("resolution = [96, 96]"), model);
    for height in [250.0, 2000.0] {
        let state =
            create_frame_state(HEAD_POSITION).with_world_from_room(Pose::at(DVec3::Y * height));
        let (image, stats) = fixture.render_with_stats(FLOOR_WALL, &state);
        let pixel_count = image.pixels().filter(|pixel| pixel.0 != [0; 3]).count() as u32;
        let point_count = stats.point_count + stats.triangle_count / 2;
        assert!(
            pixel_count > 0 && point_count < 12 * pixel_count,
            "{pixel_count} pixels, {stats:?}"
        );
    }
}

/// Two nodes with the same small budget must agree, whatever each has drawn before.
fn check_streaming(topology: Topology, grid_size: u32, geometry_gb: f64) {
    let settings = PrepareSettings { builds_lods: true, ..PrepareSettings::default() };
    let scene = prepare_scene(
        PlacedScene::from_model(create_terrain(topology, grid_size)),
        None,
        &settings,
    );
    let walls = format_four_wall_config("resolution = [256, 128]\nstereo = 'side-by-side'");
    let create_fixture = |geometry_gb| {
        let config_text = format!("{walls}[view]\nlod_error = 0.1\ngeometry_gb = {geometry_gb}");
        RenderFixture::with_render_scene(&GPU, parse_config(&config_text), scene.clone())
    };
    let mut unlimited = create_fixture(1.0);
    let mut budgeted = create_fixture(geometry_gb);
    let mut unculled = create_fixture(geometry_gb);
    unculled.renderer.disable_culling();
    let mut target = budgeted.create_target(FRONT_WALL);
    let mut is_restricted = false;
    for frame_index in 0..9 {
        let state = create_path_frame(frame_index);
        let image = target.capture(&mut budgeted.renderer, &state).unwrap();
        if frame_index % 2 == 0 {
            unculled.render_frame(LEFT_WALL, create_path_frame(8 - frame_index));
            assert_images_match(&image, &unculled.render_frame(FRONT_WALL, state), 0);
            let (expected, full_stats) = unlimited.render_with_stats(FRONT_WALL, &state);
            let (_, stats) = budgeted.render_with_stats(FRONT_WALL, &state);
            is_restricted |= stats.object_count < full_stats.object_count;
            let count = count_different_pixels(&image, &expected, 40);
            assert!(count < 256 * 128 / 20, "{count} pixels differ in frame {frame_index}");
        }
    }
    assert!(is_restricted, "the budget does not restrict the scene");
}

#[test]
fn streamed_cloud_does_not_depend_on_earlier_frames_or_on_culling() {
    check_streaming(Topology::Points, 1600, 0.03);
}

#[test]
fn streamed_mesh_and_its_shadows_do_not_depend_on_earlier_frames_or_on_culling() {
    check_streaming(Topology::Triangles, 600, 0.02);
}

#[test]
fn budget_that_lowers_the_detail_is_reported() {
    let site = TestSite::new("");
    SampleTerrain::new(700, DVec3::ZERO).save(&site.path("a.glb"));
    let warnings = [1.0, 0.02].map(|geometry_gb| {
        let walls = format_four_wall_config("resolution = [48, 48]");
        let view = format!("[view]\nlod_error = 0.01\ngeometry_gb = {geometry_gb}");
        site.write("cave.toml", format!("{walls}[scene]\nfile = 'a.glb'\nshadows = false\n{view}"));
        let output = site.run_for_output("cave render front --out front.png");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8_lossy(&output.stderr).contains("exceeds `view.geometry_gb`")
    });
    assert_eq!(warnings, [false, true]);
}

/// The cloud exceeds its budget, so it is streamed. It has no page near the head before it is moved.
#[test]
fn streamed_part_is_loaded_where_the_application_moves_it() {
    let movement = dvec3(512.0, 0.0, 0.0);
    let tables = format!("{PLAIN_SCENE}[view]\ngeometry_gb = 0.02\n");
    let mut model = create_terrain(Topology::Points, 1200);
    let expected = AppFixture::new(&tables, model.clone()).render(|_| {});
    model.objects[0].transform = DAffine3::from_translation(movement);
    let part = model.parts.find_part(0);
    let mut fixture = AppFixture::new(&tables, model);
    let image = fixture.render(move |scene| scene.shift(part, Pose::at(-movement)));
    assert_ne!(expected.iter().max(), Some(&0), "the terrain is not visible");
    assert!(count_different_pixels(&image, &expected, 8) < 30);
}
