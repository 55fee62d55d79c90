//! Lighting, texture maps, transparency order, point size and coordinate precision.

use std::f64::consts::FRAC_PI_2;

use cave_geometry::Pose;
use cave_scene::{
    AlphaMode, CloudPoint, Environment, EnvironmentMap, Light, Material, Mesh, Model, Object,
    PackedColor, PlacedScene, SpotCone, Texture, TextureSlot,
};
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::directory::TestDirectory;
use cave_test_support::samples::SampleTerrain;
use glam::{DAffine3, DVec3, Vec3, Vec4, dvec3, uvec2, vec3, vec4};
use image::{RgbImage, RgbaImage};

use crate::render_fixture::{
    FLOOR_WALL, FRONT_WALL, GPU, PLAIN_SCENE, RenderFixture, add_quads, assert_color,
    assert_images_differ, create_frame_state, format_plain_config, quad_transform, render_material,
    unlit_material, with_texture,
};

const HEAD: DVec3 = dvec3(0.0, 1.5, 0.0);
const WALL_KEYS: &str = "resolution = [60, 60]";

#[test]
fn transparent_objects_are_sorted_back_to_front_from_either_side() {
    const BACK_WALL: usize = 4;
    let mut model = Model::default();
    for (color, z) in [(Vec3::X, -0.5), (Vec3::Z, 0.5)] {
        let glass = Material {
            alpha_mode: AlphaMode::Blend,
            double_sided: true,
            ..unlit_material(color.extend(0.5))
        };
        add_quads(&mut model, glass, [quad_transform(dvec3(0.0, 1.5, z), 0.4)]);
    }
    let config_text = format_plain_config(WALL_KEYS) + "[walls.back]\n" + WALL_KEYS;
    let mut fixture = RenderFixture::new(&config_text, model);
    assert_color(&fixture.render_wall(FRONT_WALL, HEAD.with_z(1.4)), [30, 30], [137, 0, 188]);
    assert_color(&fixture.render_wall(BACK_WALL, HEAD.with_z(-1.4)), [30, 30], [188, 0, 137]);
}

/// Renders `material` with a one-texel texture in `slot`.
fn render_texel(material: Material, slot: TextureSlot, texel: [u8; 4]) -> RgbImage {
    let images = vec![RgbaImage::from_pixel(1, 1, texel.into())];
    render_material(with_texture(material, slot, Texture::default()), images, DAffine3::IDENTITY)
}

#[test]
fn normal_map_lights_a_face_like_a_rotated_face() {
    let flat = render_material(Material::default(), Vec::new(), DAffine3::IDENTITY);
    let flat_color = flat.get_pixel(16, 16).0;
    for (texel, axis) in [([76, 128, 244, 255], DVec3::NEG_Y), ([128, 180, 244, 255], DVec3::NEG_X)]
    {
        let transform =
            DAffine3::from_axis_angle(axis, 0.42) * DAffine3::from_scale(DVec3::splat(0.5));
        let rotated = render_material(Material::default(), Vec::new(), transform);
        let expected = rotated.get_pixel(16, 16).0;
        assert!(flat_color[0].abs_diff(expected[0]) > 5, "{flat_color:?} is like {expected:?}");
        let image = render_texel(Material::default(), TextureSlot::Normal, texel);
        assert_color(&image, [16, 16], expected);
    }
}

#[test]
fn stored_tangent_orients_the_normal_map() {
    let render = |texel: [u8; 4], tangent: Vec4, scale: DVec3| {
        let images = vec![RgbaImage::from_pixel(1, 1, texel.into())];
        let mut model = Model { images, ..Model::default() };
        let material =
            Material { color: vec4(0.4, 0.4, 0.4, 1.0), double_sided: true, ..Material::default() };
        let material = with_texture(material, TextureSlot::Normal, Texture::default());
        let transform = quad_transform(HEAD.with_z(-1.5), 1.0) * DAffine3::from_scale(scale);
        add_quads(&mut model, material, [transform]);
        for vertex in &mut model.meshes[0].vertices {
            *vertex = vertex.with_tangent(tangent);
        }
        RenderFixture::new(&format_plain_config(WALL_KEYS), model).render_wall(FRONT_WALL, HEAD)
    };
    let [left, right] = [[75, 128, 244, 255], [180, 128, 244, 255]];
    let [down, up] = [[128, 75, 244, 255], [128, 180, 244, 255]];
    // The quad is seen from the front, mirrored, and from the back.
    for scale in [DVec3::ONE, dvec3(-1.0, 1.0, 1.0), dvec3(-1.0, 1.0, -1.0)] {
        for (texel, tangent, equivalent_texel) in [
            (right, Vec3::NEG_X.extend(1.0), left),
            (up, Vec3::NEG_X.extend(1.0), down),
            (up, Vec3::X.extend(-1.0), down),
        ] {
            let expected = render(equivalent_texel, Vec4::ZERO, scale);
            assert_images_differ(&render(texel, Vec4::ZERO, scale), &expected, 6);
            assert_color(&render(texel, tangent, scale), [30, 30], expected.get_pixel(30, 30).0);
        }
    }
}

#[test]
fn occlusion_map_darkens_ambient_light() {
    let render_blue = |occlusion: u8| {
        let image =
            render_texel(Material::default(), TextureSlot::Occlusion, [occlusion, 0, 0, 255]);
        image.get_pixel(9, 9)[2]
    };
    let unoccluded = render_blue(255);
    let occluded = render_blue(0);
    assert!(occluded + 20 < unoccluded, "occluded {occluded}, unoccluded {unoccluded}");
}

#[test]
fn emissive_map_sets_the_color_of_a_black_surface() {
    let material = Material { color: Vec4::W, emissive: Vec3::ONE, ..Material::default() };
    let image = render_texel(material, TextureSlot::Emissive, [0, 200, 0, 255]);
    let [red, green, _] = image.get_pixel(9, 9).0;
    assert!(red < 40, "red is {red}");
    assert!(green.abs_diff(200) < 6, "green is {green}");
}

#[test]
fn environment_map_is_both_sky_and_light_source() {
    // The front hemisphere is red, and the back hemisphere is blue.
    let get_texel = |index: u32| if (16..48).contains(&(index % 64)) { Vec3::X } else { Vec3::Z };
    for (metallic, roughness) in [(0.0, 1.0), (1.0, 0.0), (1.0, 0.4)] {
        println!("metallic {metallic}, roughness {roughness}");
        let mut model = Model::default();
        let material = Material { metallic, roughness, ..Material::default() };
        add_quads(&mut model, material, [quad_transform(HEAD.with_z(-1.5), 0.5)]);
        let map =
            EnvironmentMap { size: uvec2(64, 32), pixels: (0..64 * 32).map(get_texel).collect() };
        let scene = PlacedScene {
            environment: Some(Environment::new(map)),
            ..PlacedScene::from_model(model)
        };
        let mut fixture =
            RenderFixture::with_scene(&GPU, &format_four_wall_config(WALL_KEYS), scene);
        let image = fixture.render_wall(FRONT_WALL, HEAD);
        let sky = image.get_pixel(5, 5);
        assert!(sky[0] > 200 && sky[2] < 100, "the sky is {sky:?}; expected red");
        let surface = image.get_pixel(30, 30);
        assert!(surface[2] > 200 && surface[0] < 110, "the surface is {surface:?}; expected blue");
    }
}

#[test]
fn spot_light_affects_only_its_cone() {
    let mut model = Model::default();
    let grey = Material { color: vec4(0.2, 0.2, 0.2, 1.0), ..Material::default() };
    add_quads(&mut model, grey, [quad_transform(dvec3(0.0, 1.5, -1.5), 1.5)]);
    let config_text = format_plain_config(WALL_KEYS);
    let unlit = RenderFixture::new(&config_text, model.clone()).render_wall(FRONT_WALL, HEAD);
    model.lights.push(Light {
        transform: DAffine3::from_translation(HEAD),
        color: vec3(0.0, 10.0, 0.0),
        is_directional: false,
        range: f32::INFINITY,
        cone: Some(SpotCone { inner_angle: 0.2, outer_angle: 0.3 }),
    });
    let lit = RenderFixture::new(&config_text, model).render_wall(FRONT_WALL, HEAD);
    let lit_green = lit.get_pixel(30, 30)[1];
    let unlit_green = unlit.get_pixel(30, 30)[1];
    assert!(lit_green > unlit_green + 50, "lit {lit_green}, unlit {unlit_green}");
    assert_color(&lit, [45, 30], unlit.get_pixel(45, 30).0);
}

#[test]
fn sun_casts_a_shadow_only_if_shadows_are_enabled() {
    let render_floor = |shadows: bool| {
        let horizontal = DAffine3::from_rotation_x(-FRAC_PI_2);
        let ground = quad_transform(DVec3::ZERO, 2.0) * horizontal;
        // This position is above the head, and on the line from the floor's centre to the sun.
        let shadow_caster = quad_transform(dvec3(-4.0, 3.0, 2.0), 0.5) * horizontal;
        let mut model = Model::default();
        add_quads(&mut model, Material::default(), [ground, shadow_caster]);
        let config_text = format_four_wall_config("resolution = [30, 24]")
            + &format!("[scene]\nshadows = {shadows}");
        RenderFixture::new(&config_text, model).render_wall(FLOOR_WALL, DVec3::Y * 1.7)
    };
    let enabled = render_floor(true);
    let disabled = render_floor(false);
    let shadowed_red = enabled.get_pixel(15, 12)[0];
    let lit_red = disabled.get_pixel(15, 12)[0];
    assert!(shadowed_red + 40 < lit_red, "shadowed {shadowed_red}, lit {lit_red}");
    assert_eq!(enabled.get_pixel(4, 4), disabled.get_pixel(4, 4));
}

#[test]
fn point_size_is_in_world_space() {
    let config_text = format!(
        "{PLAIN_SCENE}point_size = '4 cm'\n{}",
        format_four_wall_config("resolution = [900, 900]")
    );
    // On the wall, at a distance of 1.5 m, 4 cm are 12 pixels.
    for (distance, expected_area) in [(1.5, 100..=150), (3.0, 25..=42)] {
        let point = CloudPoint { position: [0.0; 3], color: PackedColor::WHITE };
        let transform = DAffine3::from_translation(HEAD.with_z(-distance));
        let model = Model {
            meshes: vec![Mesh::from_points(vec![point], 0)],
            objects: vec![Object { mesh: 0, transform }],
            materials: vec![Material::default()],
            ..Model::default()
        };
        let image = RenderFixture::new(&config_text, model).render_wall(FRONT_WALL, HEAD);
        let area = image.pixels().filter(|pixel| pixel[0] > 187).count();
        assert!(expected_area.contains(&area), "{area} pixels at {distance} m");
    }
}

/// Saves a terrain at `origin` as `file_name`, and renders it from three room positions that are a
/// few millimetres apart.
fn render_terrain_steps(file_name: &str, origin: DVec3) -> [RgbImage; 3] {
    let directory = TestDirectory::empty();
    let path = directory.path(file_name);
    SampleTerrain::new(12, origin).save(&path);
    let config_text = format!(
        "{PLAIN_SCENE}file = {path:?}\nplace = 'as-is'\nup = 'y'\n{}",
        format_four_wall_config("resolution = [100, 100]")
    );
    let mut fixture = RenderFixture::with_configured_scene(&config_text);
    [0.0, 0.004, 0.011].map(|offset| {
        let room_pose = Pose::at(origin + dvec3(1.0 + offset, 0.0, 2.0));
        fixture.render_frame(FRONT_WALL, create_frame_state(HEAD).with_world_from_room(room_pose))
    })
}

#[test]
fn georeferenced_model_renders_like_one_at_the_origin() {
    for file_name in ["a.obj", "text.fbx", "text.stl", "binary.ply", "a.xyz", "a.laz"] {
        let near_images = render_terrain_steps(file_name, DVec3::ZERO);
        let far_images = render_terrain_steps(file_name, dvec3(412_345.678, 5_612_345.678, 321.0));
        assert_images_differ(&near_images[0], &near_images[2], 20);
        for (near_image, far_image) in near_images.iter().zip(&far_images) {
            let pixel_pairs = near_image.pixels().zip(far_image.pixels());
            let count = pixel_pairs.filter(|(near, far)| near[0].abs_diff(far[0]) > 4).count();
            assert!(count < 60, "{file_name}: {count} pixels differ");
        }
    }
}
