//! The lab's third page: Sutherland-Hodgman clipping of a triangle, one boundary at a time.

use anyhow::Result;
use cave_geometry::{Camera, Pose, Sphere, clip};
use eframe::egui::{Align2, Color32, Rect, Response, Stroke, Ui, vec2};
use glam::{DVec2, DVec3, Vec2, dvec3};
use serde_json::{Value, json};

use super::{FRUSTUM_COLOR, FRUSTUM_SIDE_OPACITY};
use crate::sim::key_bindings::{KeyBinding, read_movement_direction};
use crate::sim::orbit_camera::{OrbitCamera, YawPitch};
use crate::sim::overlay::{OverlayPainter, draw_text_box};
use crate::sim::page::{Page, SimClock};
use crate::sim::palette::{DARK_GREY, GREEN, YELLOW};
use crate::sim::panel::{SECTION_SPACING, show_legend};
use crate::sim::pointer::DragTracker;
use crate::sim::view_texture::RenderContext;

/// This triangle crosses all five boundaries.
const INITIAL_TRIANGLE: [DVec3; 3] =
    [dvec3(-2.4, 0.3, -2.4), dvec3(0.5, -2.0, 0.2), dvec3(1.6, 2.0, -2.6)];
/// The near plane, and then the edges of [`clip::SCREEN`], in the order of clipping.
const BOUNDARY_NAMES: [&str; 5] = ["near", "left", "bottom", "right", "top"];
/// The three corners are the first handles, and the centroid is the last.
const HANDLE_COUNT: usize = 4;
const CENTROID_HANDLE: usize = HANDLE_COUNT - 1;
/// A frustum's first planes are its four sides.
const SIDE_PLANE_COUNT: usize = 4;
/// The frustum is infinite, and is drawn to this depth.
const DRAWN_FRUSTUM_DEPTH: f64 = 3.0;
const DISTANCE_PER_KEY: f64 = 0.2;
/// The limit on a corner's distance from the camera.
const MAX_CORNER_DISTANCE: f64 = 20.0;
/// The height of a stage's thumbnail, in screen heights of the clipping camera.
const THUMBNAIL_HEIGHT_IN_SCREENS: f64 = 2.4;
const POLYGON_OPACITY: f32 = 0.4;
/// The sphere that the outside camera frames.
const ORBIT_TARGET: Sphere = Sphere { center: dvec3(0.0, -0.3, -1.4), radius: 2.8 };

pub struct ClippingPage {
    triangle: [DVec3; 3],
    orbit: OrbitCamera,
    drag_tracker: DragTracker,
    /// The position of each handle in the window.
    handle_pixels: [Option<Vec2>; HANDLE_COUNT],
}

impl Default for ClippingPage {
    fn default() -> Self {
        Self {
            triangle: INITIAL_TRIANGLE,
            orbit: OrbitCamera::new(YawPitch { yaw: 52.0, pitch: -20.0 }),
            drag_tracker: DragTracker::default(),
            handle_pixels: [None; HANDLE_COUNT],
        }
    }
}

impl ClippingPage {
    fn compute_handles(&self) -> [DVec3; HANDLE_COUNT] {
        let [first, second, third] = self.triangle;
        [first, second, third, (first + second + third) / 3.0]
    }

    /// Moves one corner, or all three by the centroid, unless one would end up too far away.
    fn move_handle(&mut self, handle_index: usize, offset: DVec3) {
        let mut triangle = self.triangle;
        if handle_index == CENTROID_HANDLE {
            triangle = triangle.map(|corner| corner + offset);
        } else {
            triangle[handle_index] += offset;
        }
        if triangle.iter().all(|corner| corner.length() < MAX_CORNER_DISTANCE) {
            self.triangle = triangle;
        }
    }

    /// Returns the polygon after each boundary, in normalized device coordinates.
    fn compute_stages(&self) -> Vec<Vec<DVec2>> {
        let camera = create_clipping_camera();
        let clip_from_world = camera.clip_from_world();
        let projected = clip::to_near_plane(&self.triangle, &camera)
            .iter()
            .map(|&point| clip_from_world.project_point3(point).truncate())
            .collect();
        let mut stages: Vec<Vec<DVec2>> = vec![projected];
        for edge_index in 0..clip::SCREEN.len() {
            let [start, end] = get_screen_edge(edge_index);
            stages.push(clip::to_edge(&stages[edge_index], start, end));
        }
        stages
    }

    /// Drags a handle parallel to the image plane, or else orbits the outside camera.
    fn handle_pointer(&mut self, ui: &Ui, area: &Response, rect: Rect) {
        let overlay = OverlayPainter::new(ui, rect, self.orbit.compute_camera(ORBIT_TARGET, rect));
        let handles = self.compute_handles();
        let handle_positions = handles.map(|handle| overlay.project_point(handle));
        let drag = self.drag_tracker.poll_drag(area, &handle_positions);
        self.orbit.handle_pointer(area, drag.as_ref());

        let Some(drag) = drag else { return };
        let Some(index) = drag.handle_index else { return };
        let drag_plane = overlay.create_view_plane(handles[index]);
        if let Some(target) = overlay.unproject_to_plane(drag.end, drag_plane) {
            self.move_handle(index, target - handles[index]);
        }
    }

    /// Draws the frustum, and the triangle's parts in the colours of the legend.
    fn show_outside_view(&mut self, ui: &Ui, rect: Rect) {
        let overlay = OverlayPainter::new(ui, rect, self.orbit.compute_camera(ORBIT_TARGET, rect));
        let camera = create_clipping_camera();
        let frustum_stroke = Stroke::new(1.0, FRUSTUM_COLOR);
        overlay.draw_frustum(&camera, DRAWN_FRUSTUM_DEPTH, frustum_stroke, FRUSTUM_SIDE_OPACITY);
        overlay.fill_polygon(&camera.corners_at(camera.near), FRUSTUM_COLOR.gamma_multiply(0.25));
        overlay.draw_dot(camera.pose.position, 4.0, FRUSTUM_COLOR);
        overlay.draw_label(camera.pose.position, "eye", FRUSTUM_COLOR);

        let near_clipped = clip::to_near_plane(&self.triangle, &camera);
        let mut visible = near_clipped.clone();
        for plane in &camera.frustum().planes[..SIDE_PLANE_COUNT] {
            visible = clip::to_plane(&visible, plane);
        }
        let layers = [(&self.triangle[..], DARK_GREY), (&near_clipped, YELLOW), (&visible, GREEN)];
        for (polygon, color) in layers {
            overlay.fill_polygon(polygon, color.gamma_multiply(POLYGON_OPACITY));
            overlay.draw_outline(polygon, Stroke::new(1.5, color));
        }

        let handles = self.compute_handles();
        for handle in handles {
            overlay.draw_dot(handle, 6.0, Color32::WHITE);
        }
        self.handle_pixels = handles.map(|handle| overlay.project_to_pixel(handle));
    }

    /// Draws one square thumbnail for each boundary, from left to right in `row_rect`.
    fn show_stage_thumbnails(&self, ui: &Ui, row_rect: Rect) {
        let stages = self.compute_stages();
        let side = row_rect.height();
        for index in 0..stages.len() {
            let origin = row_rect.min + vec2(side * index as f32, 0.0);
            let rect = Rect::from_min_size(origin, vec2(side, side)).shrink(3.0);
            show_stage_thumbnail(ui, rect, &stages, index);
        }
    }
}

impl Page for ClippingPage {
    fn format_title(&self) -> String {
        "Triangle clipping".into()
    }

    fn list_key_bindings(&self) -> Vec<KeyBinding> {
        let mut bindings = vec![
            KeyBinding::new("wasd", "move it, or drag its white dots"),
            KeyBinding::new("qe", "lower and raise it"),
            KeyBinding::new("r", "reset"),
        ];
        bindings.extend(OrbitCamera::list_key_bindings());
        bindings
    }

    fn handle_key(&mut self, key: char) {
        if key == 'r' {
            *self = Self::default();
        } else {
            self.move_handle(CENTROID_HANDLE, DISTANCE_PER_KEY * read_movement_direction(key));
            self.orbit.handle_key(key);
        }
    }

    fn show_view(
        &mut self,
        ui: &mut Ui,
        area: &Response,
        _: &mut RenderContext,
        _: SimClock,
    ) -> Result<()> {
        let thumbnail_side =
            (area.rect.width() / BOUNDARY_NAMES.len() as f32).min(area.rect.height() / 3.0);
        let (outside_rect, row_rect) =
            area.rect.split_top_bottom_at_y(area.rect.bottom() - thumbnail_side);
        self.handle_pointer(ui, area, outside_rect);
        self.show_outside_view(ui, outside_rect);
        self.show_stage_thumbnails(ui, row_rect);
        Ok(())
    }

    fn show_statistics(&self, ui: &mut Ui) {
        show_legend(
            ui,
            [(GREEN, "visible"), (YELLOW, "off screen"), (DARK_GREY, "behind the near plane")],
        );
        ui.add_space(SECTION_SPACING);
        ui.label(
            "Sutherland-Hodgman clipping cuts the polygon's edges at one boundary at a time. The \
             near plane comes first, because the perspective division would mirror points behind \
             the eye. The four edges of the screen follow.",
        );
    }

    fn create_report(&self) -> Value {
        let stages = BOUNDARY_NAMES.into_iter().zip(self.compute_stages());
        let stages: Value = stages.map(|(name, polygon)| (name, json!(polygon))).collect();
        json!({
            "exhibit": "clipping",
            "triangle": self.triangle,
            "handle_pixels": self.handle_pixels,
            "after": stages,
        })
    }
}

/// Returns the camera whose frustum clips the triangle.
fn create_clipping_camera() -> Camera {
    Camera::perspective(Pose::default(), 55_f64.to_radians(), 1.0, 1.0, None)
}

/// Returns the start and the end of an edge of the screen, in normalized device coordinates.
fn get_screen_edge(index: usize) -> [DVec2; 2] {
    [clip::SCREEN[index], clip::SCREEN[(index + 1) % clip::SCREEN.len()]]
}

/// Draws the result of the stage `index` over its input, on the screen and its surroundings.
fn show_stage_thumbnail(ui: &Ui, rect: Rect, stages: &[Vec<DVec2>], index: usize) {
    let height = 2.0 * THUMBNAIL_HEIGHT_IN_SCREENS;
    let camera = Camera::orthographic(Pose::default(), height, 1.0, -1.0, 1.0);
    let overlay = OverlayPainter::new(ui, rect, camera);
    overlay.painter.rect_filled(rect, 4.0, Color32::from_black_alpha(150));

    // The first stage is the near plane, whose input has no valid projection.
    if let Some(edge_index) = index.checked_sub(1) {
        overlay.fill_polygon(&extend_to_3d(&stages[edge_index]), DARK_GREY.gamma_multiply(0.6));
        // The edge is extended, so that it crosses the whole thumbnail.
        let [start, end] = get_screen_edge(edge_index).map(|point| point.extend(0.0));
        let stroke = Stroke::new(1.0, Color32::WHITE);
        overlay.draw_line(start.lerp(end, -2.0), start.lerp(end, 3.0), stroke);
    }

    let polygon = extend_to_3d(&stages[index]);
    let color = if index + 1 == stages.len() { GREEN } else { YELLOW };
    overlay.fill_polygon(&polygon, color.gamma_multiply(POLYGON_OPACITY));
    overlay.draw_outline(&extend_to_3d(&clip::SCREEN), Stroke::new(1.0, FRUSTUM_COLOR));
    overlay.draw_outline(&polygon, Stroke::new(1.5, color));
    for &corner in &polygon {
        overlay.draw_dot(corner, 2.5, color);
    }
    let caption = format!("after {}:\n{} corners", BOUNDARY_NAMES[index], polygon.len());
    let position = rect.center_top() + vec2(0.0, 4.0);
    draw_text_box(&overlay.painter, position, Align2::CENTER_TOP, &caption, Color32::WHITE);
}

fn extend_to_3d(polygon: &[DVec2]) -> Vec<DVec3> {
    polygon.iter().map(|point| point.extend(0.0)).collect()
}
