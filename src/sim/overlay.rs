//! Draws 3D lines, polygons and labels over a view, with egui's 2D painter.
//!
//! Every shape is clipped to the near plane and to the screen with [`clip`], so that it is correct
//! even if it extends behind the camera.

use cave_geometry::{Camera, Plane, clip};
use eframe::egui::{
    Align2, Color32, FontId, Mesh, Painter, Pos2, Rect, Stroke, Ui, Vec2, pos2, vec2,
};
use glam::{DMat4, DVec2, DVec3};

const DOT_OUTLINE_WIDTH: f32 = 1.5;
const LABEL_FONT_SIZE: f32 = 13.0;
/// The distance in points from a label's bottom edge to the position that it names.
const LABEL_OFFSET: f32 = 10.0;
const LABEL_PADDING: Vec2 = vec2(4.0, 1.0);
const LABEL_CORNER_RADIUS: f32 = 3.0;
const LABEL_BACKGROUND: Color32 = Color32::from_black_alpha(190);

/// Projects shapes through `camera` into a rectangle of the window.
pub struct OverlayPainter {
    pub painter: Painter,
    pub camera: Camera,
    rect: Rect,
    clip_from_world: DMat4,
}

impl OverlayPainter {
    pub fn new(ui: &Ui, rect: Rect, camera: Camera) -> Self {
        let clip_from_world = camera.clip_from_world();
        Self { painter: ui.painter_at(rect), camera, rect, clip_from_world }
    }

    /// Returns the position of `point` in the window, in egui's points, if it is visible.
    pub fn project_point(&self, point: DVec3) -> Option<Pos2> {
        self.clip_polygon(&[point]).first().map(|&ndc| self.convert_to_window(ndc))
    }

    /// Returns the position of `point` in the window, in physical pixels, if it is visible.
    pub fn project_to_pixel(&self, point: DVec3) -> Option<glam::Vec2> {
        let position = self.project_point(point)? * self.painter.pixels_per_point();
        Some(glam::vec2(position.x, position.y))
    }

    /// Returns the point where the ray through the window position `position` hits `plane`.
    pub fn unproject_to_plane(&self, position: Pos2, plane: Plane) -> Option<DVec3> {
        let fraction = (position - pos2(self.rect.left(), self.rect.bottom())) / self.rect.size();
        let unproject_to_depth = |depth: f64| {
            let [lower_left, lower_right, _, upper_left] = self.camera.corners_at(depth);
            lower_left
                + (lower_right - lower_left) * f64::from(fraction.x)
                + (upper_left - lower_left) * f64::from(-fraction.y)
        };
        let start = unproject_to_depth(self.camera.near);
        let end = unproject_to_depth(self.camera.near + 1.0);
        let ray_parameter = plane.distance(start) / (plane.distance(start) - plane.distance(end));
        (ray_parameter > 0.0 && ray_parameter.is_finite()).then(|| start.lerp(end, ray_parameter))
    }

    /// Returns the plane through `point` that is parallel to the image plane and faces the camera.
    pub fn create_view_plane(&self, point: DVec3) -> Plane {
        Plane::through(point, self.camera.pose.rotation * DVec3::Z)
    }

    pub fn draw_line(&self, start: DVec3, end: DVec3, stroke: Stroke) {
        if let Some(endpoints) = self.clip_line(start, end) {
            self.painter.line_segment(endpoints, stroke);
        }
    }

    pub fn draw_outline(&self, polygon: &[DVec3], stroke: Stroke) {
        for (index, &start) in polygon.iter().enumerate() {
            self.draw_line(start, polygon[(index + 1) % polygon.len()], stroke);
        }
    }

    /// Fills a convex polygon.
    pub fn fill_polygon(&self, polygon: &[DVec3], color: Color32) {
        // This is a plain triangle fan, because egui's antialiasing adds spikes to acute corners.
        let mut mesh = Mesh::default();
        for (index, corner) in (0..).zip(self.clip_polygon(polygon)) {
            mesh.colored_vertex(self.convert_to_window(corner), color);
            if index >= 2 {
                mesh.add_triangle(0, index - 1, index);
            }
        }
        self.painter.add(mesh);
    }

    /// Draws the frustum of `camera` from its near plane to `depth`, with translucent sides.
    pub fn draw_frustum(&self, camera: &Camera, depth: f64, stroke: Stroke, side_opacity: f32) {
        let near_corners = camera.corners_at(camera.near);
        let far_corners = camera.corners_at(depth);
        for index in 0..near_corners.len() {
            let next = (index + 1) % near_corners.len();
            let side =
                [near_corners[index], near_corners[next], far_corners[next], far_corners[index]];
            self.fill_polygon(&side, stroke.color.gamma_multiply(side_opacity));
            self.draw_line(near_corners[index], far_corners[index], stroke);
        }
        self.draw_outline(&near_corners, stroke);
        self.draw_outline(&far_corners, stroke);
    }

    /// Draws a circle whose `radius` is in egui's points.
    pub fn draw_dot(&self, point: DVec3, radius: f32, color: Color32) {
        if let Some(center) = self.project_point(point) {
            let outline = Stroke::new(DOT_OUTLINE_WIDTH, Color32::BLACK);
            self.painter.circle(center, radius, color, outline);
        }
    }

    /// Draws `text` just above `point`.
    pub fn draw_label(&self, point: DVec3, text: &str, color: Color32) {
        if let Some(position) = self.project_point(point) {
            let position = position - vec2(0.0, LABEL_OFFSET);
            draw_text_box(&self.painter, position, Align2::CENTER_BOTTOM, text, color);
        }
    }

    /// Returns the visible part of `polygon`, in normalized device coordinates.
    fn clip_polygon(&self, polygon: &[DVec3]) -> Vec<DVec2> {
        let projected: Vec<_> = clip::to_near_plane(polygon, &self.camera)
            .iter()
            .map(|&point| self.clip_from_world.project_point3(point).truncate())
            .collect();
        clip::to_screen(&projected)
    }

    /// Returns the window positions of the ends of a line's visible part.
    fn clip_line(&self, start: DVec3, end: DVec3) -> Option<[Pos2; 2]> {
        // Clipped as a degenerate polygon, a line can gain collinear corners between its ends.
        let corners = self.clip_polygon(&[start, end]);
        let find_farthest_corner = |origin: DVec2| {
            let corners = corners.iter().copied();
            corners.max_by(|left, right| left.distance(origin).total_cmp(&right.distance(origin)))
        };
        let first_end = find_farthest_corner(*corners.first()?)?;
        let second_end = find_farthest_corner(first_end)?;
        Some([first_end, second_end].map(|ndc| self.convert_to_window(ndc)))
    }

    fn convert_to_window(&self, ndc: DVec2) -> Pos2 {
        self.rect.center() + vec2(ndc.x as f32, -ndc.y as f32) * self.rect.size() / 2.0
    }
}

/// Draws `text` on a dark background, which keeps it legible over any image.
pub fn draw_text_box(
    painter: &Painter,
    position: Pos2,
    anchor: Align2,
    text: &str,
    color: Color32,
) {
    let galley = painter.layout_no_wrap(text.into(), FontId::proportional(LABEL_FONT_SIZE), color);
    let rect = anchor.anchor_size(position, galley.size());
    painter.rect_filled(rect.expand2(LABEL_PADDING), LABEL_CORNER_RADIUS, LABEL_BACKGROUND);
    painter.galley(rect.min, galley, color);
}

#[cfg(test)]
mod tests {
    use cave_geometry::Pose;
    use eframe::egui::Context;
    use glam::dvec3;

    use super::*;

    const POINT_IN_FRONT: DVec3 = dvec3(1.0, 0.0, -4.0);
    const POINT_BEHIND: DVec3 = dvec3(1.0, 0.0, 2.0);

    /// Runs `check` with a 200x200 overlay, whose camera is at the origin with a 90° field of view.
    fn run_with_overlay(check: impl Fn(&OverlayPainter)) {
        let camera = Camera::perspective(Pose::default(), 90_f64.to_radians(), 1.0, 0.1, None);
        let rect = Rect::from_min_max(Pos2::ZERO, pos2(200.0, 200.0));
        let mut output = Context::default()
            .run_ui(Default::default(), |ui| check(&OverlayPainter::new(ui, rect, camera)));
        output.textures_delta.clear();
    }

    /// Without near-plane clipping, the perspective division would mirror its end to the left.
    #[test]
    fn line_that_extends_behind_the_camera_exits_at_the_right_edge() {
        run_with_overlay(|overlay| {
            for (start, end) in [(POINT_IN_FRONT, POINT_BEHIND), (POINT_BEHIND, POINT_IN_FRONT)] {
                let mut endpoints = overlay.clip_line(start, end).unwrap().map(Pos2::round);
                endpoints.sort_by(|left, right| left.x.total_cmp(&right.x));
                assert_eq!(endpoints, [pos2(125.0, 100.0), pos2(200.0, 100.0)]);
            }
        });
    }

    #[test]
    fn shapes_behind_the_camera_are_invisible() {
        run_with_overlay(|overlay| {
            assert_eq!(overlay.clip_line(POINT_BEHIND, POINT_BEHIND + DVec3::ONE), None);
            assert_eq!(overlay.project_point(POINT_BEHIND), None);
        });
    }

    #[test]
    fn floor_that_extends_behind_the_camera_fills_the_screen_below_its_far_edge() {
        run_with_overlay(|overlay| {
            let floor = [(-50.0, 50.0), (50.0, 50.0), (50.0, -4.0), (-50.0, -4.0)]
                .map(|(x, z)| dvec3(x, -1.0, z));
            let area = clip::signed_area(&overlay.clip_polygon(&floor));
            assert!((area - 2.0 * 0.75).abs() < 1e-9, "area = {area}");
        });
    }
}
