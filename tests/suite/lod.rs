//! Large scenes on the GPU: clusters, levels of detail, culling of small objects, and many textures.

use std::f32::consts::{PI, TAU};
use std::time::Duration;

use cave_cluster::frame::FrameState;
use cave_geometry::Pose;
use cave_render::{DrawStats, Gpu, OffscreenTarget};
use cave_scene::{
    Material, Mesh, Model, Object, OrbitingObject, PlacedScene, Texture, TextureSlot, Topology,
    Vertex,
};
use cave_test_support::random::RngExt;
use cave_test_support::samples::SampleTerrain;
use fastrand::Rng;
use glam::{DAffine3, DQuat, DVec3, Quat, Vec2, Vec3, Vec4, dvec3, vec3, vec4};
use image::{RgbImage, RgbaImage};

use crate::render_fixture::{
    FRONT_WALL, GPU, RenderFixture, add_quads, assert_images_match, create_frame_state,
    format_plain_config, quad_transform, unlit_material, with_texture,
};

const HEAD_POSITION: DVec3 = dvec3(0.0, 1.5, 0.0);

/// Draws consecutive frames of the front wall into one target, as a node does.
struct WallRenderer {
    fixture: RenderFixture,
    target: OffscreenTarget,
}

struct RenderedFrame {
    image: RgbImage,
    stats: DrawStats,
}

impl WallRenderer {
    fn new(gpu: &Gpu, config_text: &str, model: Model) -> Self {
        let fixture = RenderFixture::with_scene(gpu, config_text, PlacedScene::from_model(model));
        let target = fixture.create_target(FRONT_WALL);
        Self { fixture, target }
    }

    fn render_frame(&mut self, state: FrameState) -> RenderedFrame {
        let image = self.target.capture(&mut self.fixture.renderer, &state).unwrap();
        let stats = self.target.read_draw_stats(self.fixture.renderer.gpu()).unwrap();
        RenderedFrame { image, stats }
    }
}

fn create_single_mesh_model(mesh: Mesh, material: Material, transform: DAffine3) -> Model {
    Model {
        meshes: vec![mesh],
        materials: vec![Material { double_sided: true, ..material }],
        objects: vec![Object { mesh: 0, transform }],
        ..Model::default()
    }
}

/// Returns a closed, bumpy, white ellipsoid of 160,000 triangles, 20 m wide and 200 m long.
fn create_ellipsoid() -> Model {
    const GRID_SIZE: u32 = 283;
    let mut vertices = Vec::new();
    let mut indices = Vec::new();
    for index in 0..GRID_SIZE * (GRID_SIZE + 1) {
        let column = index % GRID_SIZE;
        let row = index / GRID_SIZE;
        // The poles are exact, so that their vertices weld.
        let direction = match row {
            0 => Vec3::Y,
            GRID_SIZE => Vec3::NEG_Y,
            _ => {
                let azimuth = Quat::from_rotation_y(TAU * (column as f32 / GRID_SIZE as f32));
                azimuth * Quat::from_rotation_x(PI * (row as f32 / GRID_SIZE as f32)) * Vec3::Y
            }
        };
        let bumps =
            (9.0 * direction).map(f32::sin).element_product() + 0.1 * (50.0 * direction.x).sin();
        let position = direction * vec3(1.0, 10.0, 1.0) * (10.0 + bumps);
        vertices.push(Vertex::new(position, -direction, Vec2::ZERO, Vec4::ONE));
        if row < GRID_SIZE {
            let next = row * GRID_SIZE + (column + 1) % GRID_SIZE;
            indices.extend([index, next, next + GRID_SIZE]);
            indices.extend([index, next + GRID_SIZE, index + GRID_SIZE]);
        }
    }
    let mesh = Mesh::new(Topology::Triangles, vertices, indices, 0);
    let transform = DAffine3::from_rotation_x(1.57) * DAffine3::from_scale(dvec3(-0.9, 1.2, 1.0));
    create_single_mesh_model(mesh, unlit_material(Vec4::ONE), transform)
}

fn create_ellipsoid_renderer() -> WallRenderer {
    WallRenderer::new(&GPU, &format_plain_config("resolution = [96, 96]"), create_ellipsoid())
}

#[test]
fn cluster_hierarchy_coarsens_without_cracks() {
    let mut renderer = create_ellipsoid_renderer();
    let mut rng = Rng::with_seed(1);
    let mut triangle_totals = [0; 3];
    for _ in 0..8 {
        let position = rng.sample_vector(2.0) + DVec3::Z * 80.0;
        let rotation = DQuat::from_scaled_axis(rng.sample_vector(0.5));
        for (triangle_total, lod_error_scale) in triangle_totals.iter_mut().zip([0.0, 0.1, 3.0]) {
            let state = FrameState { lod_error_scale, ..create_frame_state(dvec3(0.0, 1e-3, 0.0)) };
            let frame =
                renderer.render_frame(state.with_world_from_room(Pose { position, rotation }));
            // From inside, a crack shows the black background.
            let darkest_value = frame.image.iter().min();
            assert_eq!(
                darkest_value,
                Some(&255),
                "crack from {position} at scale {lod_error_scale}"
            );
            *triangle_total += frame.stats.triangle_count;
        }
    }
    let [fine, medium, coarse] = triangle_totals;
    assert!(fine > medium, "triangle totals: {triangle_totals:?}");
    assert!(medium > coarse, "triangle totals: {triangle_totals:?}");
    assert!(fine > 3 * coarse, "triangle totals: {triangle_totals:?}");
}

#[test]
fn distant_large_mesh_is_drawn_with_few_triangles() {
    let state = create_frame_state(HEAD_POSITION).with_world_from_room(Pose::at(DVec3::Z * 1000.0));
    let frame = create_ellipsoid_renderer().render_frame(state);
    assert_ne!(frame.image.iter().max(), Some(&0), "the mesh is not visible");
    assert!(frame.stats.triangle_count < 1000, "{:?}", frame.stats);
}

/// Returns 6,000 tiny quads and 300 larger ones, behind an orbiting occluder.
fn create_particle_field() -> Model {
    let mut model = Model::default();
    let mut rng = Rng::with_seed(2);
    for (half_size, quad_count) in [(0.01, 3000), (0.01, 3000), (0.3, 300)] {
        let color = vec4(rng.f32(), rng.f32(), 1.0, 1.0);
        let transforms = (0..quad_count).map(|_| {
            quad_transform(rng.sample_vector(6.0) - DVec3::Z * 14.0, half_size)
                * DAffine3::from_quat(rng.sample_rotation())
        });
        add_quads(&mut model, Material { double_sided: true, ..unlit_material(color) }, transforms);
    }
    add_quads(&mut model, unlit_material(Vec4::X), [quad_transform(dvec3(0.0, 1.0, -4.0), 1.2)]);
    let object = model.objects.pop().unwrap();
    model.orbiting_objects.push(OrbitingObject { object, axis: DAffine3::IDENTITY, period: 60.0 });
    model
}

/// Asserts that culling changes no pixel in ten frames of motion, and returns for each frame the
/// fraction of the objects that were drawn.
fn check_culling_in_motion(gpu: &Gpu, sample_count: u32) -> Vec<f64> {
    let walls = format_plain_config("resolution = [202, 90]\nstereo = 'side-by-side'");
    let config_text = format!("{walls}[view]\nmsaa = {sample_count}");
    let mut culling_renderer = WallRenderer::new(gpu, &config_text, create_particle_field());
    let mut reference_renderer = WallRenderer::new(gpu, &config_text, create_particle_field());
    reference_renderer.fixture.renderer.disable_culling();

    let mut drawn_fractions = Vec::new();
    for frame_index in 0..10 {
        println!("frame {frame_index}");
        let seconds = f64::from(frame_index);
        let world_from_room = Pose {
            position: DVec3::X * 0.1 * seconds,
            rotation: DQuat::from_rotation_z(0.05 * seconds),
        };
        let state =
            FrameState::standalone(Pose::at(HEAD_POSITION), Duration::from_secs_f64(seconds))
                .with_world_from_room(world_from_room);
        let culled = culling_renderer.render_frame(state);
        let reference = reference_renderer.render_frame(state);
        assert_images_match(&culled.image, &reference.image, 0);
        assert!(culled.stats.object_count > 200, "{:?}", culled.stats);
        drawn_fractions
            .push(culled.stats.object_count as f64 / reference.stats.object_count as f64);
    }
    drawn_fractions
}

#[test]
fn culling_of_subpixel_objects_changes_no_pixel_in_motion() {
    let drawn_fractions = check_culling_in_motion(&GPU, 4);
    assert!(drawn_fractions.iter().all(|&fraction| fraction < 2.0 / 3.0), "{drawn_fractions:?}");
}

#[test]
fn culling_without_indirect_count_changes_no_pixel_in_motion() {
    let disabled_features = wgpu::Features::MULTI_DRAW_INDIRECT_COUNT;
    let gpu = Gpu::open(&Gpu::create_instance(), None, disabled_features).unwrap();
    check_culling_in_motion(&gpu, 1);
}

#[test]
fn each_of_many_equally_sized_images_appears_on_its_own_material() {
    const COLUMN_COUNT: u32 = 20;
    const IMAGE_COUNT: u32 = 300;
    let get_color = |index: u32| {
        [(index % COLUMN_COUNT * 12) as u8, (index / COLUMN_COUNT * 16) as u8, 200, 255]
    };
    let mut model = Model::default();
    for index in 0..IMAGE_COUNT {
        model.images.push(RgbaImage::from_pixel(2, 2, get_color(index).into()));
        let cell = dvec3((index % COLUMN_COUNT).into(), (index / COLUMN_COUNT).into(), 0.0);
        let center = cell * 0.15 + dvec3(-1.425, 0.075, -1.5);
        let texture = Texture { image: index as usize, ..Texture::default() };
        let material = with_texture(unlit_material(Vec4::ONE), TextureSlot::BaseColor, texture);
        add_quads(&mut model, material, [quad_transform(center, 0.07)]);
    }
    let mut fixture = RenderFixture::new(&format_plain_config("resolution = [100, 100]"), model);
    let image = fixture.render_wall(FRONT_WALL, HEAD_POSITION);

    for index in 0..IMAGE_COUNT {
        let actual = image.get_pixel(index % COLUMN_COUNT * 5 + 2, 97 - index / COLUMN_COUNT * 5).0;
        let expected = get_color(index);
        let is_close = (0..3).all(|channel| actual[channel].abs_diff(expected[channel]) <= 1);
        assert!(is_close, "image {index} appears as {actual:?}; expected {expected:?}");
    }
}

/// Returns a wavy sheet that has each triangle twice, with opposite winding and opposite normals.
fn create_two_sided_sheet() -> Model {
    let terrain = SampleTerrain::new(80, DVec3::ZERO);
    let mut vertices = Vec::new();
    for normal_sign in [1.0, -1.0] {
        for point in &terrain.points {
            let position = (*point * dvec3(1.0, 1.0, 0.05)).as_vec3();
            let normal = vec3(0.3 * position.x.sin(), 0.0, 1.0) * normal_sign;
            vertices.push(Vertex::from_position(position).with_normal(normal));
        }
    }
    let back_offset = terrain.points.len() as u32;
    let mut indices = Vec::new();
    for triangle in &terrain.triangles {
        indices.extend(triangle);
        indices.extend(triangle.iter().rev().map(|index| index + back_offset));
    }
    let mesh = Mesh::new(Topology::Triangles, vertices, indices, 0);
    let transform = DAffine3::from_translation(dvec3(-10.0, -8.5, -24.0));
    create_single_mesh_model(mesh, Material::default(), transform)
}

#[test]
fn simplified_two_sided_sheet_keeps_its_shading() {
    let render_sheet = |lod_error: u32| {
        let walls = format_plain_config("resolution = [128, 128]");
        let config_text = format!("{walls}[view]\nlod_error = {lod_error}");
        WallRenderer::new(&GPU, &config_text, create_two_sided_sheet())
            .render_frame(create_frame_state(HEAD_POSITION))
    };
    let simplified = render_sheet(1);
    let full = render_sheet(0);
    assert_images_match(&simplified.image, &full.image, 31);
    assert!(
        simplified.stats.triangle_count * 2 < full.stats.triangle_count,
        "simplified: {:?}; full: {:?}",
        simplified.stats,
        full.stats
    );
}
