//! Compares a stereo image of unlit panels with rays that are cast on the CPU. The rays use none of
//! the renderer's projection code.

use anyhow::Result;
use cave_render::Gpu;
use cave_scene::{AlphaMode, Material, Model, PlacedScene, Texture, TextureSlot};
use enum_map::{Enum, EnumMap};
use fastrand::Rng;
use glam::{DVec2, DVec3, Vec3, dvec2, dvec3, vec3};
use image::RgbaImage;

use super::scenes::{add_quads, create_quad_transform, create_unlit_material};
use super::test_room::{
    PLAIN_TABLES, PixelCounts, ROOM_SIZE, create_frame, create_renderer, create_target, parse_room,
};
use crate::cli::doctor::findings::{Findings, Topic};

/// The width and height of each eye's image in pixels.
const VIEW_SIZE: u32 = 256;
const HEAD_POSITIONS: [DVec3; 2] = [dvec3(0.4, 1.7, 0.3), dvec3(-0.7, 1.2, -0.2)];
const OPAQUE_PANEL_COUNT: u32 = 40;
const OPACITY: f32 = 0.5;
/// The width and height in texels of a checkerboard, whose squares are far smaller than a pixel.
const CHECKERBOARD_SIZE: u32 = 512;
/// In levels of 255. Drivers round sRGB conversion and blending differently.
const TOLERANCE: u8 = 3;

#[derive(Clone, Copy, PartialEq, Enum)]
enum Surface {
    Opaque,
    Translucent,
    Checkerboard,
}

/// A square that is parallel to the front wall.
struct Panel {
    center: DVec3,
    half_size: f64,
    /// In linear light.
    color: Vec3,
    surface: Surface,
}

/// The nearest surface along a ray, and the ray's colour in linear light.
#[derive(Clone, Copy, PartialEq)]
struct RayHit {
    surface: Surface,
    color: Vec3,
}

pub fn check_panels(gpu: &Gpu, findings: &mut Findings) -> Result<()> {
    let config = parse_room(&format!(
        "[walls.front]\nstereo = 'side-by-side'\nresolution = [{}, {VIEW_SIZE}]\n{PLAIN_TABLES}",
        2 * VIEW_SIZE
    ))?;
    let mut panels = create_panels();
    let mut renderer = create_renderer(gpu, &config, create_scene(&panels))?;
    let mut target = create_target(&renderer, &config)?;
    panels.sort_by(|left, right| left.center.z.total_cmp(&right.center.z));

    let mut counts = EnumMap::<Surface, PixelCounts>::default();
    for head_position in HEAD_POSITIONS {
        let image = target.capture(&mut renderer, &create_frame(head_position))?;
        for (x, y, pixel) in image.enumerate_pixels() {
            let eye_offset = if x < VIEW_SIZE { -0.5 } else { 0.5 };
            let eye_position = head_position + DVec3::X * eye_offset * config.view.eye_separation;
            let pixel_center = dvec2((x % VIEW_SIZE).into(), y.into()) + 0.5;
            if let Some(hit) = sample_pixel(&panels, eye_position, pixel_center) {
                let expected = (hit.color.map(encode_srgb) * 255.0).round().as_u8vec3();
                counts[hit.surface].compare_pixel(pixel.0, expected.into(), TOLERANCE);
            }
        }
    }
    for (surface, surface_counts) in counts {
        let subject = match surface {
            Surface::Opaque => "stereo projection and depth",
            Surface::Translucent => "blending",
            Surface::Checkerboard => "texture filtering",
        };
        surface_counts.add_finding(findings, Topic::Pixels, subject);
    }
    Ok(())
}

/// Returns overlapping panels in no order of depth.
fn create_panels() -> Vec<Panel> {
    let mut panels = vec![
        Panel {
            center: dvec3(-0.5, 1.5, -1.8),
            half_size: 0.6,
            color: vec3(1.0, 0.2, 0.0),
            surface: Surface::Translucent,
        },
        Panel {
            center: dvec3(0.7, 0.8, -1.2),
            half_size: 0.3,
            color: Vec3::ONE,
            surface: Surface::Checkerboard,
        },
    ];
    let mut rng = Rng::with_seed(1);
    for index in 0..OPAQUE_PANEL_COUNT {
        // 17 is coprime to the panel count, so all depths differ.
        let distance = 2.0 + 0.1 * f64::from(index * 17 % OPAQUE_PANEL_COUNT);
        panels.push(Panel {
            center: dvec3(6.0 * rng.f64() - 3.0, 6.0 * rng.f64() - 1.5, -distance),
            half_size: 0.3 + 0.5 * rng.f64(),
            color: vec3(rng.f32(), rng.f32(), rng.f32()),
            surface: Surface::Opaque,
        });
    }
    panels
}

fn create_scene(panels: &[Panel]) -> PlacedScene {
    let checkerboard = RgbaImage::from_fn(CHECKERBOARD_SIZE, CHECKERBOARD_SIZE, |x, y| {
        let level = if (x + y) % 2 == 0 { 0 } else { u8::MAX };
        [level, level, level, u8::MAX].into()
    });
    let mut model = Model { images: vec![checkerboard], ..Model::default() };
    for panel in panels {
        let mut material = create_unlit_material(panel.color);
        match panel.surface {
            Surface::Opaque => {}
            Surface::Translucent => {
                let color = panel.color.extend(OPACITY);
                material = Material { color, alpha_mode: AlphaMode::Blend, ..material };
            }
            Surface::Checkerboard => {
                *material.texture_mut(TextureSlot::BaseColor) = Some(Texture::default());
            }
        }
        add_quads(&mut model, material, [create_quad_transform(panel.center, panel.half_size)]);
    }
    PlacedScene::from_model(model)
}

/// Returns what the pixel shows, or `None` near an outline, where that depends on sample positions.
fn sample_pixel(panels: &[Panel], eye_position: DVec3, pixel_center: DVec2) -> Option<RayHit> {
    let offsets = [dvec2(-0.6, -0.6), dvec2(0.6, -0.6), dvec2(-0.6, 0.6), dvec2(0.6, 0.6)];
    let hits = offsets.map(|offset| cast_ray(panels, eye_position, pixel_center + offset));
    hits.iter().all(|hit| *hit == hits[0]).then_some(hits[0])
}

/// Casts a ray through the front wall at `pixel_position`. `panels` is sorted from back to front.
fn cast_ray(panels: &[Panel], eye_position: DVec3, pixel_position: DVec2) -> RayHit {
    let fraction = pixel_position / f64::from(VIEW_SIZE);
    let direction = dvec3(fraction.x - 0.5, 1.0 - fraction.y, -0.5) * ROOM_SIZE - eye_position;
    let mut hit = RayHit { surface: Surface::Opaque, color: Vec3::ZERO };
    for panel in panels {
        let point = eye_position + direction * (panel.center.z - eye_position.z) / direction.z;
        if (point - panel.center).abs().max_element() < panel.half_size {
            let color = match panel.surface {
                Surface::Opaque => panel.color,
                Surface::Translucent => hit.color.lerp(panel.color, OPACITY),
                Surface::Checkerboard => panel.color / 2.0,
            };
            hit = RayHit { surface: panel.surface, color };
        }
    }
    hit
}

/// Converts a linear intensity to sRGB (IEC 61966-2-1).
fn encode_srgb(linear: f32) -> f32 {
    if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}
