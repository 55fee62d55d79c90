//! Checks point clouds, whose small points are rasterized in compute where the device can.

use anyhow::Result;
use cave_render::Gpu;
use cave_scene::{CloudPoint, Material, Mesh, Model, Object, PackedColor, PlacedScene};
use glam::{DAffine3, Vec3, dvec3, vec3};

use super::test_room::{
    PixelCounts, ROOM_SIZE, create_frame, create_renderer, create_target, parse_room,
};
use crate::cli::doctor::findings::{Findings, Topic};

const IMAGE_SIZE: u32 = 256;
/// The number of points along each side of a layer. The cloud exceeds [`GEOMETRY_GB`], so it is streamed.
const GRID_SIZE: u32 = 1000;
const GEOMETRY_GB: f64 = 0.02;
const EYE_SEPARATION: f64 = 0.3;
/// Pixels this near to the edge between the two colours may have either.
const EDGE_MARGIN_PIXELS: u32 = 3;
const NEAR_COLOR: [u8; 3] = [255, 0, 0];
const FAR_COLOR: [u8; 3] = [0, 0, 255];

/// Draws a layer of points that fills the front wall, behind one that covers its left half. They are
/// twice as far from the head as the wall is.
pub fn check_points(gpu: &Gpu, findings: &mut Findings) -> Result<()> {
    let mut points = Vec::new();
    for index in 0..GRID_SIZE * GRID_SIZE {
        let cell = vec3((index % GRID_SIZE) as f32, (index / GRID_SIZE) as f32, 0.0);
        let position = (2.6 * cell / GRID_SIZE as f32 - vec3(1.3, 0.8, 1.0)) * ROOM_SIZE as f32;
        let create_point = |position: Vec3, color| CloudPoint {
            position: position.into(),
            color: PackedColor::from_srgb(color),
        };
        if position.x < 0.0 {
            points.push(create_point(position, NEAR_COLOR));
        }
        points.push(create_point(position - 0.3 * Vec3::Z, FAR_COLOR));
    }
    let model = Model {
        meshes: vec![Mesh::from_points(points, 0)],
        materials: vec![Material::default()],
        objects: vec![Object { mesh: 0, transform: DAffine3::IDENTITY }],
        ..Model::default()
    };

    let config = parse_room(&format!(
        "[walls.front]\nstereo = 'side-by-side'\nresolution = [{}, {IMAGE_SIZE}]\n\
         [scene]\nbackground = '#000000'\n\
         [view]\neye_separation = {EYE_SEPARATION}\ngeometry_gb = {GEOMETRY_GB}",
        2 * IMAGE_SIZE
    ))?;
    let mut renderer = create_renderer(gpu, &config, PlacedScene::from_model(model))?;
    let mut target = create_target(&renderer, &config)?;
    let image = target.capture(&mut renderer, &create_frame(dvec3(0.0, 1.7, 0.0)))?;
    let mut counts = PixelCounts::default();
    for (x, _, pixel) in image.enumerate_pixels() {
        let eye_x = if x < IMAGE_SIZE { -0.5 } else { 0.5 } * EYE_SEPARATION;
        let edge_column = ((0.5 + eye_x / 2.0 / ROOM_SIZE) * f64::from(IMAGE_SIZE)) as u32;
        let column = x % IMAGE_SIZE;
        if column.abs_diff(edge_column) > EDGE_MARGIN_PIXELS {
            let expected = if column < edge_column { NEAR_COLOR } else { FAR_COLOR };
            counts.compare_pixel(pixel.0, expected, 1);
        }
    }
    let uses_compute = target.read_draw_stats(gpu)?.point_count > 0;
    let subject = if uses_compute { "points in compute" } else { "points as quads" };
    counts.add_finding(findings, Topic::Points, subject);
    Ok(())
}
