//! Flat or cylindrical screens, and the oriented boxes whose cameras render a part of one.

use glam::{DMat3, DVec2, DVec3, dvec2, dvec3};

use super::{Aabb, Camera, Rectangle};

/// A rectangle that may be curved towards its viewer, about its vertical centre line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Surface {
    /// The unrolled rectangle.
    pub flat: Rectangle,
    /// The radius of the cylinder, or `None` for a flat surface.
    pub radius: Option<f64>,
}

impl Surface {
    /// Returns the point at `fraction` of the width and height from the lower left corner.
    pub fn point(&self, fraction: DVec2) -> DVec3 {
        let Some(radius) = self.radius else { return self.flat.point(fraction) };
        let width = self.flat.size().x;
        let (sine, cosine) = ((fraction.x - 0.5) * width / radius).sin_cos();
        self.flat.point(dvec2(0.5 + radius * sine / width, fraction.y))
            + self.flat.plane().normal * radius * (1.0 - cosine)
    }

    /// Intersects a ray with the front of the surface. Returns the intersection as fractions of the
    /// width and height, which may be outside 0 to 1.
    pub fn meet(&self, origin: DVec3, direction: DVec3) -> Option<DVec2> {
        let size = self.flat.size();
        let local_origin = self.flat.local(origin);
        let local_direction = self.flat.local(origin + direction) - local_origin;
        let Some(radius) = self.radius else {
            let hits_front = local_origin.z > 0.0 && local_direction.z < 0.0;
            let intersection =
                local_origin - local_direction * (local_origin.z / local_direction.z);
            return hits_front.then(|| intersection.truncate() / size);
        };
        // The cylinder's cross-section is a circle about the origin, with X towards the middle of
        // the arc and Y to the right. The ray hits the concave side where it leaves the circle.
        let origin_2d = dvec2(radius - local_origin.z, local_origin.x - size.x / 2.0);
        let direction_2d = dvec2(-local_direction.z, local_direction.x);
        let closest_parameter = -origin_2d.dot(direction_2d) / direction_2d.length_squared();
        let closest_distance_squared =
            (origin_2d + direction_2d * closest_parameter).length_squared();
        let half_chord_squared = radius * radius - closest_distance_squared;
        let exit_parameter =
            closest_parameter + (half_chord_squared / direction_2d.length_squared()).sqrt();
        let arc_length = (origin_2d + direction_2d * exit_parameter).to_angle() * radius;
        let height = local_origin.y + local_direction.y * exit_parameter;
        (exit_parameter > 0.0).then(|| dvec2(arc_length + size.x / 2.0, height) / size)
    }
}

/// An oriented bounding box of a part of a screen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slab {
    /// The face towards the viewer.
    pub front: Rectangle,
    /// The extent behind `front`.
    pub depth: f64,
}

impl Slab {
    /// Returns the bounding box of `points` whose front faces `normal`. Its bottom edge is
    /// horizontal, or follows the X axis if `normal` is nearly vertical.
    pub fn round(points: impl Iterator<Item = DVec3>, normal: DVec3) -> Option<Self> {
        const MAX_NORMAL_Y: f64 = 0.999;
        let normal = normal.try_normalize()?;
        let right = if normal.y.abs() < MAX_NORMAL_Y {
            DVec3::Y.cross(normal)
        } else {
            DVec3::X.reject_from(normal)
        };
        let axes = DMat3::from_cols(right.normalize(), normal.cross(right).normalize(), normal);
        let Aabb { min, max } = Aabb::around(points.map(|point| axes.transpose() * point));
        let front = Rectangle::from_corners(
            axes * dvec3(min.x, min.y, max.z),
            axes * dvec3(max.x, min.y, max.z),
            axes * dvec3(min.x, max.y, max.z),
        );
        Some(Self { front: front.ok()?, depth: max.z - min.z })
    }

    /// Returns the narrowest off-axis camera at `eye` whose image contains the box.
    pub fn camera(&self, eye: DVec3, near: f64, far: Option<f64>) -> Camera {
        let camera = self.front.camera(eye, near, far);
        let distance = self.front.plane().distance(camera.pose.position);
        // Perspective scales the back face's image by this factor.
        let back_scale = distance / (distance + self.depth);
        Camera {
            left: camera.left.min(camera.left * back_scale),
            right: camera.right.max(camera.right * back_scale),
            bottom: camera.bottom.min(camera.bottom * back_scale),
            top: camera.top.max(camera.top * back_scale),
            ..camera
        }
    }
}
