//! Both eyes in one render pass.

use cave_cluster::navigation::WandRay;
use cave_render::{Gpu, RenderSettings, Renderer};
use cave_scene::{
    AlphaMode, CloudPoint, Material, Mesh, Model, Object, PackedColor, PlacedScene,
    PrepareSettings, prepare_scene,
};
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::random::RngExt;
use fastrand::Rng;
use glam::{DAffine3, DVec3, dvec3, vec3, vec4};
use image::imageops::crop_imm;
use wgpu::Features;

use crate::render_fixture::{
    FRONT_WALL, GPU, RenderFixture, add_quads, count_different_pixels, create_frame_state,
    quad_transform,
};
use crate::support::parse_config;

/// A software adapter does not get multiview by default.
fn open_multiview_gpu() -> Gpu {
    let adapter = Gpu::select_adapter(&Gpu::create_instance(), None).unwrap();
    let mut descriptor = Gpu::device_descriptor(&GPU.adapter, Features::empty());
    descriptor.required_features |= Features::MULTIVIEW | Features::MULTISAMPLE_ARRAY;
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    Gpu::from_device(adapter, device, queue)
}

/// Returns glossy and transparent quads and a point cloud, all inside the frusta.
fn create_model(point_count: usize) -> Model {
    let mut rng = Rng::with_seed(7);
    let center = dvec3(0.0, 1.5, -3.0);
    let mut model = Model::default();
    let glossy =
        Material { roughness: 0.2, metallic: 1.0, double_sided: true, ..Material::default() };
    let glass =
        Material { alpha_mode: AlphaMode::Blend, color: vec4(1.0, 0.2, 0.2, 0.5), ..glossy };
    for (material, quad_count) in [(glossy, 600), (glass, 20)] {
        let transforms = (0..quad_count).map(|_| {
            quad_transform(center + rng.sample_vector(1.0), 0.1)
                * DAffine3::from_quat(rng.sample_rotation())
        });
        add_quads(&mut model, material, transforms);
    }
    let sample_point = |_| CloudPoint {
        position: (center + DVec3::Z + rng.sample_vector(0.3)).as_vec3().into(),
        color: PackedColor::from_srgb([0, 200, rng.u8(..)]),
    };
    model.objects.push(Object { mesh: model.meshes.len(), transform: DAffine3::IDENTITY });
    model.meshes.push(Mesh::from_points((0..point_count).map(sample_point).collect(), 0));
    model
}

#[test]
fn multiview_draws_the_images_of_separate_passes() {
    check_multiview("background = '#203040'", 2000);
}

/// The sky and the points in compute are drawn with triangles that exceed the viewport.
#[test]
#[ignore = "Mesa 22.3 loses clipped triangles in multiview; tests/other_drivers.sh runs this"]
fn multiview_draws_the_sky_and_points_in_compute() {
    check_multiview("", 5000);
}

fn check_multiview(scene_keys: &str, point_count: usize) {
    let gpu = open_multiview_gpu();
    assert!(gpu.supports_stereo_multiview());
    let walls = format_four_wall_config("resolution = [256, 128]\nstereo = 'side-by-side'");
    let config =
        parse_config(&format!("{walls}[view]\neye_separation = 0.3\n[scene]\n{scene_keys}"));
    let scene = prepare_scene(
        PlacedScene::from_model(create_model(point_count)),
        None,
        &PrepareSettings::default(),
    );
    let settings = RenderSettings::from_config(&config);
    let mut state = create_frame_state(dvec3(0.0, 1.5, 0.0));
    let ray =
        WandRay { start: vec3(0.0, 1.2, -1.0), end: vec3(0.3, 1.4, -2.0), ..WandRay::default() };
    state.navigation.ray = Some(ray);

    let [images, expected_images] =
        [(settings.clone(), true), (settings.with_projectors([]), false)].map(
            |(settings, uses_multiview)| {
                let renderer = Renderer::new(&gpu, settings, scene.clone()).unwrap();
                assert_eq!(renderer.uses_multiview(), uses_multiview);
                let mut fixture = RenderFixture { config: config.clone(), renderer };
                let mut target = fixture.create_target(FRONT_WALL);
                // The two frames have different early passes.
                [(); 2].map(|()| target.capture(&mut fixture.renderer, &state).unwrap())
            },
        );
    for (image, expected) in images.iter().zip(&expected_images) {
        let [left, right] = [0, 128].map(|x| crop_imm(image, x, 0, 128, 128).to_image());
        assert!(count_different_pixels(&left, &right, 8) > 1000, "the eyes see the same image");
        let count = count_different_pixels(image, expected, 2);
        assert!(count < 20, "{count} pixels differ");
    }
}
