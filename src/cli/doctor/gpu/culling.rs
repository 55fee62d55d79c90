//! Checks the compute shaders that decide what is drawn.

use anyhow::{Result, ensure};
use cave_render::Gpu;
use cave_scene::{Model, PlacedScene};
use glam::{DVec3, U8Vec3, dvec3};

use super::scenes::{
    add_quads, create_quad_transform, create_scattered_quads, create_unlit_material,
};
use super::test_room::{
    PLAIN_TABLES, PixelCounts, ROOM_SIZE, create_frame, create_renderer, create_target, parse_room,
};
use crate::cli::doctor::findings::{Findings, Topic};

/// The width and height of the instance grid, in objects and in pixels.
const GRID_SIZE: u32 = 256;
/// One mesh for each corner of the RGB cube except black, which is the background.
const GRID_MESH_COUNT: u32 = 7;
const SCATTERED_OBJECT_COUNT: usize = 20_000;
/// With MSAA, SwiftShader draws single samples of hidden triangles, which culling removes.
const SWIFTSHADER_MISMATCHES: usize = 8;
/// Small steps, after which the last frame's visibility is reused, and a jump.
const HEAD_PATH: [DVec3; 5] = [
    dvec3(0.0, 1.5, 0.0),
    dvec3(0.2, 1.6, 0.1),
    dvec3(0.4, 1.7, 0.2),
    dvec3(-1.3, 0.6, -1.0),
    dvec3(-1.2, 0.7, -1.1),
];

/// Draws one object for each pixel, in a colour that identifies its mesh.
pub fn check_instances(gpu: &Gpu, findings: &mut Findings) -> Result<()> {
    let get_mesh_index = |x: u32, y: u32| (x * 3 + y * y) % GRID_MESH_COUNT;
    let get_color = |mesh_index: u32| {
        [1, 2, 4].map(|bit| if (mesh_index + 1) & bit == 0 { 0 } else { u8::MAX })
    };
    let pixel_size = ROOM_SIZE / f64::from(GRID_SIZE);
    let top_left = dvec3(-0.5, 1.0, -0.5) * ROOM_SIZE;
    let mut model = Model::default();
    for mesh_index in 0..GRID_MESH_COUNT {
        let mut transforms = Vec::new();
        for y in 0..GRID_SIZE {
            for x in (0..GRID_SIZE).filter(|&x| get_mesh_index(x, y) == mesh_index) {
                let offset = dvec3(f64::from(x) + 0.5, -f64::from(y) - 0.5, 0.0) * pixel_size;
                transforms.push(create_quad_transform(top_left + offset, pixel_size / 2.0));
            }
        }
        let color = U8Vec3::from(get_color(mesh_index)).as_vec3() / 255.0;
        add_quads(&mut model, create_unlit_material(color), transforms);
    }

    let config = parse_room(&format!(
        "[walls.front]\nresolution = [{GRID_SIZE}, {GRID_SIZE}]\n{PLAIN_TABLES}"
    ))?;
    let mut renderer = create_renderer(gpu, &config, PlacedScene::from_model(model))?;
    let image =
        create_target(&renderer, &config)?.capture(&mut renderer, &create_frame(HEAD_PATH[1]))?;
    let mut counts = PixelCounts::default();
    for (x, y, pixel) in image.enumerate_pixels() {
        counts.compare_pixel(pixel.0, get_color(get_mesh_index(x, y)), 1);
    }
    counts.add_finding(findings, Topic::Instances, "one object for each pixel");
    Ok(())
}

/// Compares consecutive stereo frames with and without frustum and occlusion culling.
pub fn check_culling(gpu: &Gpu, findings: &mut Findings) -> Result<()> {
    let config = parse_room(&format!(
        "[walls.front]\nstereo = 'side-by-side'\nresolution = [512, 256]\n{PLAIN_TABLES}"
    ))?;
    let mut renderer =
        create_renderer(gpu, &config, create_scattered_quads(SCATTERED_OBJECT_COUNT))?;
    let mut target = create_target(&renderer, &config)?;
    let mut culled_images = Vec::new();
    for head_position in HEAD_PATH {
        culled_images.push(target.capture(&mut renderer, &create_frame(head_position))?);
        let drawn_count = target.read_draw_stats(gpu)?.object_count as usize;
        ensure!(
            (1..SCATTERED_OBJECT_COUNT).contains(&drawn_count),
            "{drawn_count} of {SCATTERED_OBJECT_COUNT} objects were drawn; expected some but not all"
        );
    }

    renderer.disable_culling();
    let max_mismatch_count =
        if gpu.name().contains("SwiftShader") { SWIFTSHADER_MISMATCHES } else { 0 };
    let mut counts = PixelCounts::allowing_mismatches(max_mismatch_count);
    for (head_position, culled_image) in HEAD_PATH.into_iter().zip(culled_images) {
        let expected_image = target.capture(&mut renderer, &create_frame(head_position))?;
        for (actual, expected) in culled_image.pixels().zip(expected_image.pixels()) {
            counts.compare_pixel(actual.0, expected.0, 0);
        }
    }
    counts.add_finding(findings, Topic::Culling, "frustum and occlusion culling");
    Ok(())
}
