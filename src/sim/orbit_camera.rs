//! A camera that orbits a bounding sphere, controlled by the keyboard and the mouse.

use std::ops::Neg;

use cave_geometry::{Camera, Pose, Sphere};
use eframe::egui::{Rect, Response};
use glam::{DQuat, DVec3, EulerRot, dvec3};

use super::key_bindings::{KeyBinding, read_key_axis};
use super::pointer::Drag;

const VERTICAL_FIELD_OF_VIEW: f64 = 50_f64.to_radians();
/// The ratio of the orbit's radius to the distance of the near plane.
const DISTANCE_TO_NEAR_RATIO: f64 = 100.0;
const DEGREES_PER_KEY: f64 = 15.0;
const DEGREES_PER_DRAG_POINT: f64 = 0.3;
const ZOOM_FACTOR_PER_KEY: f64 = 1.25;
/// Scrolling by this many points multiplies the zoom by e.
const SCROLL_POINTS_PER_ZOOM_STEP: f32 = 300.0;
const MIN_ZOOM: f64 = 0.01;
const MAX_ZOOM: f64 = 50.0;

/// A view direction, or a change of one, in degrees.
#[derive(Clone, Copy, PartialEq)]
pub struct YawPitch {
    /// Positive to the left.
    pub yaw: f64,
    /// Positive upwards.
    pub pitch: f64,
}

impl YawPitch {
    /// Returns the change for `j`, `l`, `i` or `k`, and zero for any other key.
    pub fn from_key(key: char) -> Self {
        Self {
            yaw: DEGREES_PER_KEY * read_key_axis(key, 'l', 'j'),
            pitch: DEGREES_PER_KEY * read_key_axis(key, 'k', 'i'),
        }
    }

    pub fn from_drag(drag: &Drag) -> Self {
        let offset = drag.start - drag.end;
        Self {
            yaw: DEGREES_PER_DRAG_POINT * f64::from(offset.x),
            pitch: DEGREES_PER_DRAG_POINT * f64::from(offset.y),
        }
    }

    pub fn rotate_by(&mut self, change: Self) {
        self.yaw = (self.yaw + change.yaw) % 360.0;
        self.pitch = (self.pitch + change.pitch).clamp(-90.0, 90.0);
    }

    pub fn to_rotation(self) -> DQuat {
        DQuat::from_euler(EulerRot::YXZ, self.yaw.to_radians(), self.pitch.to_radians(), 0.0)
    }
}

impl Neg for YawPitch {
    type Output = Self;

    fn neg(self) -> Self {
        Self { yaw: -self.yaw, pitch: -self.pitch }
    }
}

/// The state is relative to the target sphere, so it remains valid when the room's size changes.
#[derive(Clone, Copy)]
pub struct OrbitCamera {
    direction: YawPitch,
    /// At 1, the target sphere just fits in the view.
    zoom: f64,
    /// The offset of the orbit's centre, in radii of the target sphere.
    pan: DVec3,
}

impl OrbitCamera {
    pub const fn new(direction: YawPitch) -> Self {
        Self { direction, zoom: 1.0, pan: DVec3::ZERO }
    }

    pub fn list_key_bindings() -> [KeyBinding; 2] {
        [
            KeyBinding::new("jlik", "orbit, or drag; Shift pans"),
            KeyBinding::new("+-", "zoom, or scroll"),
        ]
    }

    pub fn handle_key(&mut self, key: char) {
        self.direction.rotate_by(-YawPitch::from_key(key));
        self.multiply_zoom(ZOOM_FACTOR_PER_KEY.powf(read_key_axis(key, '-', '+')));
    }

    /// Applies scrolling and pinching over `area`, and `drag` unless that has grabbed a handle.
    pub fn handle_pointer(&mut self, area: &Response, drag: Option<&Drag>) {
        if area.hovered() {
            let scroll_points = area.ctx.input(|input| input.smooth_scroll_delta.y);
            let pinch_factor = area.ctx.input(|input| input.zoom_delta());
            let factor = (scroll_points / SCROLL_POINTS_PER_ZOOM_STEP).exp() * pinch_factor;
            self.multiply_zoom(factor.into());
        }
        let Some(drag) = drag.filter(|drag| drag.handle_index.is_none()) else { return };
        if drag.has_modifier {
            let offset = (drag.end - drag.start) * 2.0 / area.rect.size().min_elem().max(1.0);
            let view_offset = dvec3((-offset.x).into(), offset.y.into(), 0.0);
            self.pan += self.direction.to_rotation() * view_offset / self.zoom;
        } else {
            self.direction.rotate_by(YawPitch::from_drag(drag));
        }
    }

    fn multiply_zoom(&mut self, factor: f64) {
        self.zoom = (self.zoom * factor).clamp(MIN_ZOOM, MAX_ZOOM);
    }

    /// Returns the camera that shows `target` in the viewport `rect`.
    pub fn compute_camera(&self, target: Sphere, rect: Rect) -> Camera {
        let aspect_ratio = compute_aspect_ratio(rect);
        let rotation = self.direction.to_rotation();
        let min_half_angle_tangent = (VERTICAL_FIELD_OF_VIEW / 2.0).tan() * aspect_ratio.min(1.0);
        let distance = target.radius / (min_half_angle_tangent * self.zoom);
        let position = target.center + target.radius * self.pan + rotation * DVec3::Z * distance;
        let near = distance / DISTANCE_TO_NEAR_RATIO;
        let pose = Pose { position, rotation };
        Camera::perspective(pose, VERTICAL_FIELD_OF_VIEW, aspect_ratio, near, None)
    }
}

pub fn compute_aspect_ratio(rect: Rect) -> f64 {
    f64::from(rect.width().max(1.0)) / f64::from(rect.height().max(1.0))
}
