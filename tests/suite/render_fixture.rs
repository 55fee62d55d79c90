//! Renders scenes in the test's own process, and inspects the images.

use std::sync::LazyLock;
use std::time::Duration;

use cave_cluster::frame::{FrameState, TestPattern};
use cave_geometry::Pose;
use cave_render::{DrawStats, Gpu, OffscreenTarget, RenderSettings, Renderer};
use cave_room::color::linear_from_bytes;
use cave_room::config::Config;
use cave_room::warp::ProjectorOutput;
use cave_scene::{
    Material, Mesh, Model, Object, PlacedScene, PrepareSettings, RenderScene, Texture, TextureSlot,
    Topology, Vertex, prepare_scene,
};
use cave_test_support::configs::format_four_wall_config;
use glam::{DAffine3, DQuat, DVec2, DVec3, Vec3, Vec4, dvec2, dvec3, vec2, vec4};
use image::{Rgb, RgbImage, RgbaImage};

use crate::support::parse_config;

/// The device that all tests in this process share.
pub static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::open_headless().unwrap());
/// A `[scene]` table with a black background and no shadows.
pub const PLAIN_SCENE: &str = "[scene]\nbackground = '#000000'\nshadows = false\n";
/// The wall indices of `format_four_wall_config`.
pub const FRONT_WALL: usize = 0;
pub const LEFT_WALL: usize = 1;
pub const FLOOR_WALL: usize = 3;

/// A config, and a renderer with an uploaded scene.
pub struct RenderFixture {
    pub config: Config,
    pub renderer: Renderer,
}

impl RenderFixture {
    /// Uploads `model`, which is in room space.
    pub fn new(config_text: &str, model: Model) -> Self {
        Self::with_scene(&GPU, config_text, PlacedScene::from_model(model))
    }

    /// Uploads the scene that the config names, by default the built-in scene.
    pub fn with_configured_scene(config_text: &str) -> Self {
        Self::with_scene(&GPU, config_text, load_configured_scene(config_text))
    }

    /// Prepares `scene` without the cache, and uploads it to `gpu`.
    pub fn with_scene(gpu: &Gpu, config_text: &str, scene: PlacedScene) -> Self {
        let config = parse_config(config_text);
        let settings = PrepareSettings { cache: None, ..PrepareSettings::from_config(&config) };
        Self::with_render_scene(gpu, config, prepare_scene(scene, None, &settings))
    }

    pub fn with_render_scene(gpu: &Gpu, config: Config, scene: RenderScene) -> Self {
        let renderer = Renderer::new(gpu, RenderSettings::from_config(&config), scene).unwrap();
        Self { config, renderer }
    }

    /// Creates a target for one projector. A target keeps its occlusion culling state between frames.
    pub fn create_target(&self, projector_index: usize) -> OffscreenTarget {
        OffscreenTarget::new(&self.renderer, load_output(&self.config, projector_index)).unwrap()
    }

    /// Renders `state` for one projector, into a new target.
    pub fn render_frame(&mut self, projector_index: usize, state: FrameState) -> RgbImage {
        self.create_target(projector_index).capture(&mut self.renderer, &state).unwrap()
    }

    /// Like [`Self::render_frame`], and also returns what was drawn.
    pub fn render_with_stats(
        &mut self,
        projector_index: usize,
        state: &FrameState,
    ) -> (RgbImage, DrawStats) {
        let mut target = self.create_target(projector_index);
        let image = target.capture(&mut self.renderer, state).unwrap();
        (image, target.read_draw_stats(self.renderer.gpu()).unwrap())
    }

    /// Renders one projector at time zero, for an unrotated head.
    pub fn render_wall(&mut self, projector_index: usize, head_position: DVec3) -> RgbImage {
        self.render_frame(projector_index, create_frame_state(head_position))
    }
}

/// Opens a device that samples block-compressed textures even if it is a software rasterizer.
pub fn open_gpu_with_block_compression() -> Gpu {
    let adapter = Gpu::select_adapter(&Gpu::create_instance(), None).unwrap();
    let mut descriptor = Gpu::device_descriptor(&adapter, wgpu::Features::empty());
    descriptor.required_features |= wgpu::Features::TEXTURE_COMPRESSION_BC;
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
    Gpu::from_device(adapter, device, queue)
}

/// Returns a frame at time zero, with an unrotated head and the room at the scene's origin.
pub fn create_frame_state(head_position: DVec3) -> FrameState {
    FrameState::standalone(Pose::at(head_position), Duration::ZERO)
}

/// Returns a four-wall config with [`PLAIN_SCENE`], whose walls each have `wall_keys`.
pub fn format_plain_config(wall_keys: &str) -> String {
    PLAIN_SCENE.to_owned() + &format_four_wall_config(wall_keys)
}

pub fn load_configured_scene(config_text: &str) -> PlacedScene {
    PlacedScene::load(&parse_config(config_text), &|_| {}).unwrap()
}

pub fn load_output(config: &Config, projector_index: usize) -> Vec<ProjectorOutput> {
    ProjectorOutput::load_for_projectors(config, &[&config.projectors[projector_index]]).unwrap()
}

/// Renders a test pattern for one projector.
pub fn render_pattern(config: &Config, projector_index: usize, pattern: TestPattern) -> RgbImage {
    let mut state = create_frame_state(config.view.head);
    state.scene_state.settings.pattern = pattern;
    let settings = RenderSettings::from_config(config);
    let outputs = load_output(config, projector_index);
    let mut target = OffscreenTarget::without_scene(&GPU, &settings, outputs).unwrap();
    target.capture_pattern(&GPU, &state).unwrap()
}

/// Renders a quad that fills the 32 x 32 pixel front wall before `transform` is applied, in front
/// of a blue background quad.
pub fn render_material(
    material: Material,
    images: Vec<RgbaImage>,
    transform: DAffine3,
) -> RgbImage {
    let mut model = Model { images, ..Model::default() };
    add_quads(&mut model, material, [quad_transform(dvec3(0.0, 1.5, -1.5), 1.5) * transform]);
    let blue = unlit_material(vec4(0.0, 0.0, 1.0, 1.0));
    add_quads(&mut model, blue, [quad_transform(dvec3(0.0, 1.5, -2.0), 9.0)]);
    let mut fixture = RenderFixture::new(&format_plain_config("resolution = [32, 32]"), model);
    fixture.render_wall(FRONT_WALL, dvec3(0.2, 1.7, 0.0))
}

pub fn unlit_material(color: Vec4) -> Material {
    Material { color, unlit: true, ..Material::default() }
}

pub fn with_texture(mut material: Material, slot: TextureSlot, texture: Texture) -> Material {
    *material.texture_mut(slot) = Some(texture);
    material
}

/// Adds a quad mesh that spans -1 to 1 in X and Y and faces +Z, with one object for each transform.
pub fn add_quads(
    model: &mut Model,
    material: Material,
    transforms: impl IntoIterator<Item = DAffine3>,
) {
    let corners = [vec2(-1.0, -1.0), vec2(1.0, -1.0), vec2(1.0, 1.0), vec2(-1.0, 1.0)];
    let vertices = corners.map(|corner| {
        let uv = corner * vec2(0.5, -0.5) + 0.5;
        Vertex::new(corner.extend(0.0), Vec3::Z, uv, Vec4::ONE)
    });
    for transform in transforms {
        model.objects.push(Object { mesh: model.meshes.len(), transform });
    }
    let indices = vec![0, 1, 2, 0, 2, 3];
    let mesh = Mesh::new(Topology::Triangles, vertices.into(), indices, model.materials.len());
    model.meshes.push(mesh);
    model.materials.push(material);
}

/// Returns the transform of an unrotated quad for [`add_quads`].
pub fn quad_transform(center: DVec3, half_size: f64) -> DAffine3 {
    DAffine3::from_scale_rotation_translation(DVec3::splat(half_size), DQuat::IDENTITY, center)
}

/// Returns the centroid of one channel's linear intensity, in pixels from the top left corner.
pub fn compute_centroid(image: &RgbImage, channel: usize) -> DVec2 {
    let mut weighted_sum = DVec2::ZERO;
    let mut total_weight = 0.0;
    for (x, y, pixel) in image.enumerate_pixels() {
        if pixel[channel] > 0 {
            let weight = f64::from(linear_from_bytes(pixel.0)[channel]);
            weighted_sum += (dvec2(x.into(), y.into()) + 0.5) * weight;
            total_weight += weight;
        }
    }
    weighted_sum / total_weight
}

/// Counts the pixels in which any channel of the two images differs by more than `tolerance`.
#[track_caller]
pub fn count_different_pixels(first: &RgbImage, second: &RgbImage, tolerance: u8) -> usize {
    assert_eq!(first.dimensions(), second.dimensions());
    let pixel_pairs = first.pixels().zip(second.pixels());
    pixel_pairs
        .filter(|(left, right)| compute_pixel_difference(**left, **right) > tolerance)
        .count()
}

fn compute_pixel_difference(first: Rgb<u8>, second: Rgb<u8>) -> u8 {
    (0..3).map(|channel| first[channel].abs_diff(second[channel])).max().unwrap()
}

/// Asserts that each channel of the pixel at `[x, y]` is within 2 levels of `expected`.
#[track_caller]
pub fn assert_color(image: &RgbImage, [x, y]: [u32; 2], expected: [u8; 3]) {
    let actual = *image.get_pixel(x, y);
    let difference = compute_pixel_difference(actual, Rgb(expected));
    assert!(difference <= 2, "pixel ({x}, {y}) is {actual:?}; expected {expected:?}");
}

/// Asserts that no channel of the two images differs by more than `tolerance`.
#[track_caller]
pub fn assert_images_match(actual: &RgbImage, expected: &RgbImage, tolerance: u8) {
    let count = count_different_pixels(actual, expected, tolerance);
    for ((x, y, pixel), expected_pixel) in actual.enumerate_pixels().zip(expected.pixels()) {
        assert!(
            compute_pixel_difference(*pixel, *expected_pixel) <= tolerance,
            "{count} pixels differ by more than {tolerance} levels; \
             pixel ({x}, {y}) is {pixel:?}, expected {expected_pixel:?}"
        );
    }
}

/// Asserts that some channel of the two images differs by more than `threshold`.
#[track_caller]
pub fn assert_images_differ(first: &RgbImage, second: &RgbImage, threshold: u8) {
    let count = count_different_pixels(first, second, threshold);
    assert_ne!(count, 0, "no pixel differs by more than {threshold} levels");
}
