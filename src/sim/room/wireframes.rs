//! The wireframes over the outside view: wall outlines, frusta, the floor gap and the head.

use cave_geometry::Pose;
use cave_room::config::{Config, Wall};
use eframe::egui::{Color32, Stroke};
use glam::{DVec2, DVec3, dvec2};

use crate::sim::overlay::OverlayPainter;

/// In a room with more walls, only the inspected wall is labelled, or labels would hide the room.
const MAX_LABELED_WALL_COUNT: usize = 12;
/// These avoid green and yellow, which denote culling results.
const WALL_COLORS: [Color32; 6] = [
    Color32::from_rgb(90, 200, 255),
    Color32::from_rgb(255, 125, 110),
    Color32::from_rgb(205, 150, 255),
    Color32::from_rgb(255, 175, 80),
    Color32::from_rgb(255, 140, 205),
    Color32::from_rgb(120, 235, 220),
];
const FLOOR_GAP_COLOR: Color32 = Color32::from_gray(170);
/// The length in metres of the line that shows the view direction.
const VIEW_LINE_LENGTH: f64 = 0.5;

struct FrustumStyle {
    /// A frustum may be infinite, so it is drawn to this multiple of its wall's distance.
    depth_factor: f64,
    line_width: f32,
    side_opacity: f32,
}

const DEFAULT_FRUSTUM: FrustumStyle =
    FrustumStyle { depth_factor: 1.25, line_width: 1.5, side_opacity: 0.0 };
const INSPECTED_FRUSTUM: FrustumStyle =
    FrustumStyle { depth_factor: 3.0, line_width: 2.0, side_opacity: 0.1 };

pub fn get_wall_color(wall_index: usize) -> Color32 {
    WALL_COLORS[wall_index % WALL_COLORS.len()]
}

pub fn is_wall_labeled(config: &Config, wall_index: usize, inspected_wall: Option<usize>) -> bool {
    config.room.walls.len() <= MAX_LABELED_WALL_COUNT || inspected_wall == Some(wall_index)
}

/// Draws all wireframes. While a wall is inspected, only its frustum is drawn.
pub fn draw_wireframes(
    overlay: &OverlayPainter,
    config: &Config,
    eye: Pose,
    shows_frusta: bool,
    inspected_wall: Option<usize>,
) {
    draw_floor_gap(overlay, config);
    for (index, wall) in config.room.walls.iter().enumerate() {
        let color = get_wall_color(index);
        let frustum_style = match inspected_wall {
            None => Some(DEFAULT_FRUSTUM),
            Some(inspected_index) if inspected_index == index => Some(INSPECTED_FRUSTUM),
            Some(_) => None,
        };
        if shows_frusta && let Some(style) = frustum_style {
            let camera = wall.shape.camera(eye.position, config.view.near, config.view.far);
            let wall_distance = wall.shape.plane().distance(camera.pose.position);
            let depth = (style.depth_factor * wall_distance).min(camera.far.unwrap_or(f64::MAX));
            let stroke = Stroke::new(style.line_width, color);
            overlay.draw_frustum(&camera, depth, stroke, style.side_opacity);
        }
        overlay.draw_outline(&wall.shape.corners(), Stroke::new(2.0, color));
    }
    for (index, wall) in config.room.walls.iter().enumerate() {
        if is_wall_labeled(config, index, inspected_wall) {
            overlay.draw_label(compute_label_position(wall), &wall.name, get_wall_color(index));
        }
    }
    draw_head(overlay, eye, config.room.floor_center.y);
}

/// An upright wall is labelled at its top edge, and a floor or ceiling near a corner.
fn compute_label_position(wall: &Wall) -> DVec3 {
    let is_upright = wall.shape.plane().normal.y.abs() < 0.5;
    wall.shape.point(if is_upright { dvec2(0.5, 1.0) } else { DVec2::splat(0.1) })
}

/// Marks the strip of the floor that no projector covers.
fn draw_floor_gap(overlay: &OverlayPainter, config: &Config) {
    let Some(gap) = config.room.floor_gap else { return };
    overlay.fill_polygon(&gap.corners(), FLOOR_GAP_COLOR.gamma_multiply(0.12));
    overlay.draw_outline(&gap.corners(), Stroke::new(1.0, FLOOR_GAP_COLOR));
    let depth = config.coordinates.unit.format_length(gap.size().y);
    overlay.draw_label(gap.point(dvec2(0.5, 0.1)), &format!("no image: {depth}"), FLOOR_GAP_COLOR);
}

/// Draws a dot with its view direction, and a vertical line to the floor below it.
fn draw_head(overlay: &OverlayPainter, eye: Pose, floor_height: f64) {
    let floor_point = eye.position.with_y(floor_height);
    let view_line_end = eye.transform_point(DVec3::NEG_Z * VIEW_LINE_LENGTH);
    let outline_stroke = Stroke::new(3.5, Color32::from_black_alpha(150));
    let line_stroke = Stroke::new(1.5, Color32::WHITE);
    for stroke in [outline_stroke, line_stroke] {
        overlay.draw_line(eye.position, floor_point, stroke);
        overlay.draw_line(eye.position, view_line_end, stroke);
    }
    overlay.draw_dot(floor_point, 3.0, Color32::WHITE);
    overlay.draw_dot(eye.position, 8.0, Color32::WHITE);
    overlay.draw_label(eye.position, "head", Color32::WHITE);
}
