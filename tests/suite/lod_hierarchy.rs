//! Proxies and aggregates: distant parts keep their colour and coverage, and cost little.

use cave_cluster::frame::FrameState;
use cave_geometry::Pose;
use cave_room::color::linear_from_bytes;
use cave_scene::{
    AlphaMode, Material, Mesh, Model, Object, SamplerSettings, Texture, TextureSlot, Topology,
    Vertex,
};
use cave_test_support::random::RngExt;
use fastrand::Rng;
use glam::{DAffine3, DQuat, DVec3, IVec2, Vec2, Vec3, Vec4, dvec3, vec2, vec3, vec4};
use image::{RgbImage, RgbaImage};

use crate::render_fixture::{
    FRONT_WALL, RenderFixture, add_quads, assert_images_match, count_different_pixels,
    create_frame_state, format_plain_config, quad_transform, unlit_material, with_texture,
};

const HEAD_POSITION: DVec3 = dvec3(0.0, 1.5, 0.0);
const WALL_KEYS: &str = "resolution = [96, 96]";
const LEAVES_PER_BUSH: u32 = 300;

/// Returns randomly oriented quads in a cube of 2 m.
fn create_bush(material: usize, rng: &mut Rng) -> Mesh {
    let mut vertices = Vec::new();
    let mut indices = Vec::new();
    for leaf in 0..LEAVES_PER_BUSH {
        let center = rng.sample_vector(1.0).as_vec3();
        let rotation = rng.sample_rotation().as_quat();
        for uv in [vec2(0.0, 0.0), vec2(1.0, 0.0), vec2(0.0, 1.0), vec2(1.0, 1.0)] {
            let position = center + rotation * (0.08 * (uv - 0.5)).extend(0.0);
            vertices.push(Vertex::new(position, rotation * Vec3::Z, uv, Vec4::ONE));
        }
        indices.extend([0, 1, 2, 2, 1, 3].map(|corner| 4 * leaf + corner));
    }
    Mesh::new(Topology::Triangles, vertices, indices, material)
}

/// Returns 2,000 bushes in the XY plane, 120 m across. Half of them are mirrored.
fn create_bushes(material: Material) -> Model {
    let mut rng = Rng::with_seed(3);
    let mut model = Model {
        meshes: vec![create_bush(0, &mut rng)],
        materials: vec![Material { double_sided: true, ..material }],
        ..Model::default()
    };
    for index in 0..2000 {
        let scale = dvec3(if index % 2 == 0 { 1.0 } else { -1.0 }, 1.5, 1.0);
        let position = rng.sample_vector(60.0) * dvec3(1.0, 1.0, 0.1);
        let transform =
            DAffine3::from_scale_rotation_translation(scale, rng.sample_rotation(), position);
        model.objects.push(Object { mesh: 0, transform });
    }
    model
}

fn create_state(distance: f64) -> FrameState {
    create_frame_state(HEAD_POSITION).with_world_from_room(Pose::at(DVec3::Z * distance))
}

fn sum_linear_colors(image: &RgbImage) -> Vec3 {
    image.pixels().map(|pixel| linear_from_bytes(pixel.0)).sum()
}

/// Compares the light from `model` with that in full detail, from `distances` in metres.
#[track_caller]
fn check_distant_views(model: Model, distances: [f64; 2]) {
    check_distant_views_within(model, distances, 0.2);
}

#[track_caller]
fn check_distant_views_within(model: Model, distances: [f64; 2], max_relative_error: f32) {
    let mut fixture = RenderFixture::new(&format_plain_config(WALL_KEYS), model);
    for distance in distances {
        let state = create_state(distance);
        let (image, stats) = fixture.render_with_stats(FRONT_WALL, &state);
        let full_state = FrameState { lod_error_scale: 0.0, ..state };
        let (full_image, full_stats) = fixture.render_with_stats(FRONT_WALL, &full_state);
        let expected = sum_linear_colors(&full_image);
        let actual = sum_linear_colors(&image);
        assert!(expected.length() > 5.0, "the model is not visible from {distance} m");
        assert!(
            actual.distance(expected) < max_relative_error * expected.length(),
            "from {distance} m the sum is {actual}; expected {expected}"
        );
        assert!(stats.triangle_count < 96 * 96, "from {distance} m: {stats:?}");
        assert!(stats.triangle_count * 10 < full_stats.triangle_count, "{full_stats:?}");
    }
}

#[test]
fn distant_foliage_keeps_its_color_and_coverage() {
    let material = Material { color: vec4(0.2, 0.8, 0.1, 1.0), ..Material::default() };
    check_distant_views(create_bushes(material), [65.0, 250.0]);
}

#[test]
fn distant_foliage_follows_its_texture_and_alpha_mask() {
    let material = Material { alpha_mode: AlphaMode::Mask, ..unlit_material(Vec4::ONE) };
    let mut model =
        create_bushes(with_texture(material, TextureSlot::BaseColor, Texture::default()));
    // Each leaf reads one texel, so that the reference does not depend on mipmaps.
    for (index, vertex) in model.meshes[0].vertices.iter_mut().enumerate() {
        *vertex = vertex.with_uv(0, Vec2::splat(if index / 4 % 2 == 0 { 0.25 } else { 0.75 }));
    }
    model.images.push(RgbaImage::from_fn(2, 2, |column, _| {
        if column == 0 { [255, 128, 0, 255] } else { [0, 0, 255, 0] }.into()
    }));
    check_distant_views(model, [65.0, 250.0]);
}

/// The proxies sample the first mip level, so they are a reference for the others.
#[test]
fn distant_leaves_in_full_detail_keep_their_color_and_coverage() {
    let material = Material { alpha_mode: AlphaMode::Mask, ..unlit_material(Vec4::ONE) };
    let mut model =
        create_bushes(with_texture(material, TextureSlot::BaseColor, Texture::default()));
    model.images.push(RgbaImage::from_fn(32, 32, |column, row| {
        let is_leaf = vec2(column as f32 - 15.5, row as f32 - 15.5).length() < 11.0;
        if is_leaf { [255, 200, 0, 255] } else { [0; 4] }.into()
    }));
    check_distant_views_within(model, [65.0, 120.0], 0.35);
}

#[test]
fn distant_emissive_parts_keep_their_light() {
    let emissive = vec3(0.6, 0.1, 0.3);
    let material = Material { color: Vec4::W, emissive, ..Material::default() };
    check_distant_views(create_bushes(material), [65.0, 250.0]);
}

#[test]
fn distant_transparent_parts_keep_their_opacity() {
    let material =
        Material { alpha_mode: AlphaMode::Blend, ..unlit_material(vec4(0.3, 0.6, 1.0, 0.4)) };
    check_distant_views(create_bushes(material), [65.0, 250.0]);
}

#[test]
fn foliage_that_is_merged_into_one_mesh_gets_proxies() {
    let mut model = create_bushes(unlit_material(Vec4::ONE));
    let bush = model.meshes.remove(0);
    let mut vertices = Vec::new();
    let mut indices = Vec::new();
    for object in model.objects.drain(..).take(200) {
        let transform = (DAffine3::from_scale(DVec3::splat(2.0)) * object.transform).as_affine3a();
        let offset = -0.9 * Vec3::from(transform.translation);
        indices.extend(bush.indices.iter().map(|index| index + vertices.len() as u32));
        vertices.extend(bush.vertices.iter().map(|vertex| {
            Vertex::from_position(transform.transform_point3(vertex.position.into()) + offset)
        }));
    }
    model.meshes.push(Mesh::new(Topology::Triangles, vertices, indices, 0));
    model.objects.push(Object { mesh: 0, transform: DAffine3::IDENTITY });
    // From 120 m the whole mesh is a dozen pixels wide.
    check_distant_views_within(model, [40.0, 120.0], 0.25);
}

#[test]
fn distant_triangle_soup_stays_opaque() {
    let mut rng = Rng::with_seed(5);
    let mut vertices = Vec::new();
    for index in 0..200 * 200 {
        let center = vec2((index % 200) as f32, (index / 200) as f32) - 99.5;
        for corner in [[-1, -1], [1, -1], [1, 1], [-1, -1], [1, 1], [-1, 1]] {
            let position = (center + 0.51 * IVec2::from(corner).as_vec2()).extend(0.0);
            vertices.push(Vertex::from_position(position + rng.sample_vector(0.005).as_vec3()));
        }
    }
    let indices = (0..vertices.len() as u32).collect();
    let model = Model {
        meshes: vec![Mesh::new(Topology::Triangles, vertices, indices, 0)],
        materials: vec![unlit_material(Vec4::ONE)],
        objects: vec![Object { mesh: 0, transform: DAffine3::IDENTITY }],
        ..Model::default()
    };
    check_wall_is_opaque(model);
}

#[track_caller]
fn check_wall_is_opaque(model: Model) {
    let mut fixture = RenderFixture::new(&format_plain_config(WALL_KEYS), model);
    let (image, stats) = fixture.render_with_stats(FRONT_WALL, &create_state(150.0));
    let interior = image::imageops::crop_imm(&image, 36, 36, 24, 24).to_image();
    let coverage = sum_linear_colors(&interior).x / (24.0 * 24.0);
    assert!(coverage > 0.95, "the coverage is {coverage}");
    assert!(stats.triangle_count < 96 * 96, "{stats:?}");
}

/// Returns a white wall of 200 x 200 one-sided tiles, which is 200 m wide and turned by `angle`.
fn create_tiled_wall(angle: f64) -> Model {
    let mut model = Model::default();
    let transforms = (0..200 * 200).map(|index| {
        let center = dvec3(f64::from(index % 200) - 99.5, f64::from(index / 200) - 99.5, 0.0);
        DAffine3::from_rotation_y(angle) * quad_transform(center, 0.5)
    });
    add_quads(&mut model, unlit_material(Vec4::ONE), transforms);
    model
}

#[test]
fn distant_wall_of_separate_tiles_stays_opaque() {
    for angle in [0.0, 0.6] {
        check_wall_is_opaque(create_tiled_wall(angle));
    }
}

/// Returns a closed box with flat faces, from -1 to 1.
fn create_box_mesh() -> Mesh {
    let mut vertices = Vec::new();
    let mut indices = Vec::new();
    for normal in [Vec3::X, Vec3::Y, Vec3::Z, Vec3::NEG_X, Vec3::NEG_Y, Vec3::NEG_Z] {
        let tangent = vec3(normal.z, normal.x, normal.y);
        indices.extend([0, 1, 2, 2, 1, 3].map(|corner| vertices.len() as u32 + corner));
        for [u, v] in [[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]] {
            let position = normal + u * tangent + v * normal.cross(tangent);
            vertices.push(Vertex::new(position, normal, Vec2::ZERO, Vec4::ONE));
        }
    }
    Mesh::new(Topology::Triangles, vertices, indices, 0)
}

#[test]
fn distant_wall_of_bricks_is_closed_and_shaded_as_one_surface() {
    check_brick_wall(DQuat::IDENTITY);
}

#[test]
fn distant_bricks_with_rotated_vertices_also_form_one_surface() {
    check_brick_wall(DQuat::from_rotation_y(0.6) * DQuat::from_rotation_x(0.4));
}

/// The brick's vertices are turned by `baked_rotation`, and its transforms turn it back.
#[track_caller]
fn check_brick_wall(baked_rotation: DQuat) {
    let Mesh { mut vertices, indices, .. } = create_box_mesh();
    for vertex in &mut vertices {
        let rotation = baked_rotation.as_quat();
        let position = rotation * (Vec3::from(vertex.position) * vec3(1.0, 0.5, 0.5));
        *vertex = Vertex::new(position, rotation * vertex.normal(), Vec2::ZERO, Vec4::ONE);
    }
    let mut model = Model {
        meshes: vec![Mesh::new(Topology::Triangles, vertices, indices, 0)],
        materials: vec![Material::default()],
        ..Model::default()
    };
    let tilt = DAffine3::from_rotation_x(-0.8) * DAffine3::from_rotation_z(0.3);
    for index in 0..100 * 200 {
        let row = f64::from(index / 100);
        let center = dvec3(2.0 * f64::from(index % 100) + row % 2.0 - 100.0, row - 100.0, 0.0);
        let brick = DAffine3::from_rotation_translation(baked_rotation.inverse(), center);
        model.objects.push(Object { mesh: 0, transform: tilt * brick });
    }
    let mut fixture = RenderFixture::new(&format_plain_config("resolution = [192, 192]"), model);
    for distance in [40.0, 80.0, 160.0] {
        let state = create_state(distance);
        let full_state = FrameState { lod_error_scale: 0.0, ..state };
        let [(image, stats), (expected, full_stats)] =
            [state, full_state].map(|state| fixture.render_with_stats(FRONT_WALL, &state));
        assert!(stats.triangle_count < full_stats.triangle_count / 2, "{stats:?}, {full_stats:?}");
        let [interior, expected_interior] = [image, expected]
            .map(|image| image::imageops::crop_imm(&image, 76, 81, 40, 30).to_image());
        let count = count_different_pixels(&interior, &expected_interior, 8);
        assert!(count < 24, "{count} of 1,200 pixels differ from {distance} m");
    }
}

#[test]
fn sphere_of_a_few_pixels_has_no_hole() {
    const GRID_SIZE: u32 = 110;
    let mut vertices = Vec::new();
    let mut indices = Vec::new();
    for index in 0..GRID_SIZE * (GRID_SIZE + 1) {
        let cell = glam::uvec2(index % GRID_SIZE, index / GRID_SIZE);
        let angles = cell.as_vec2() / GRID_SIZE as f32 * std::f32::consts::PI;
        let rotation = glam::Quat::from_euler(glam::EulerRot::YXZ, 2.0 * angles.x, angles.y, 0.0);
        vertices.push(Vertex::from_position(rotation * Vec3::Y).with_normal(rotation * Vec3::Y));
        if cell.y < GRID_SIZE {
            let next = cell.y * GRID_SIZE + (cell.x + 1) % GRID_SIZE;
            indices.extend([index, next + GRID_SIZE, next]);
            indices.extend([index, index + GRID_SIZE, next + GRID_SIZE]);
        }
    }
    let model = Model {
        meshes: vec![Mesh::new(Topology::Triangles, vertices, indices, 0)],
        materials: vec![unlit_material(Vec4::ONE)],
        objects: vec![Object { mesh: 0, transform: DAffine3::from_translation(HEAD_POSITION) }],
        ..Model::default()
    };
    let mut fixture = RenderFixture::new(&format_plain_config("resolution = [65, 65]"), model);
    for distance in 5..20 {
        let image = fixture.render_frame(FRONT_WALL, create_state(distance.into()));
        assert_eq!(image[(32, 32)][0], 255, "the centre from {distance} m");
    }
}

#[test]
fn distant_one_sided_tiles_stay_invisible_from_behind() {
    let model = create_tiled_wall(std::f64::consts::PI - 0.3);
    let mut fixture = RenderFixture::new(&format_plain_config(WALL_KEYS), model);
    for distance in [60.0, 150.0, 600.0] {
        let image = fixture.render_frame(FRONT_WALL, create_state(distance));
        assert_eq!(image.iter().max(), Some(&0), "the wall is visible from {distance} m");
    }
}

#[test]
fn distant_parts_get_their_texel_of_a_palette() {
    let mut model = create_tiled_wall(0.0);
    let texture = Texture {
        sampler: SamplerSettings { nearest_filter: true, ..SamplerSettings::default() },
        ..Texture::default()
    };
    model.materials[0] = with_texture(model.materials[0], TextureSlot::BaseColor, texture);
    for vertex in &mut model.meshes[0].vertices {
        *vertex = vertex.with_uv(0, vec2(100.5 / 256.0, 0.5));
    }
    model.images.push(RgbaImage::from_fn(256, 1, |column, _| {
        if column == 100 { [255, 0, 0, 255] } else { [0, 0, 255, 255] }.into()
    }));
    check_wall_is_opaque(model);
}

#[test]
fn culling_of_proxies_and_aggregates_changes_no_pixel() {
    let config_text = format_plain_config("resolution = [160, 80]\nstereo = 'side-by-side'");
    let [mut culled, mut reference] = [(); 2].map(|()| {
        let mut model = create_bushes(Material::default());
        add_quads(&mut model, unlit_material(Vec4::X), [quad_transform(DVec3::Z * 9.0, 15.0)]);
        RenderFixture::new(&config_text, model)
    });
    reference.renderer.disable_culling();
    let mut rng = Rng::with_seed(4);
    for distance in [20.0, 30.0, 45.0, 70.0, 150.0, 400.0] {
        let rotation = DQuat::from_rotation_y(0.3 + 0.5 * rng.f64());
        let pose = Pose { position: DVec3::Z * distance, rotation };
        let state = create_frame_state(HEAD_POSITION).with_world_from_room(pose);
        let (image, _) = culled.render_with_stats(FRONT_WALL, &state);
        assert_ne!(image.iter().max(), Some(&0), "nothing is visible from {distance} m");
        assert_images_match(&image, &reference.render_frame(FRONT_WALL, state), 0);
    }
}
