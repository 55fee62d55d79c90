//! Planes and frusta, and the classification of bounding volumes against them.

use glam::DVec3;

use super::{Aabb, Sphere};

/// The points where `normal.dot(point) + offset` is zero.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Plane {
    /// A unit vector that points to the front.
    pub normal: DVec3,
    /// The signed distance of the origin.
    pub offset: f64,
}

/// The position of a bounding volume relative to a plane. Touching counts as intersecting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Entirely on the side that the normal points to.
    Front,
    /// On both sides.
    Intersecting,
    /// Entirely on the other side.
    Behind,
}

/// The position of a bounding volume relative to a frustum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Containment {
    /// In front of all six planes.
    Inside,
    /// Neither inside nor outside. The test is conservative: near an edge of the frustum, the
    /// volume may in fact be outside.
    Intersecting,
    /// Entirely behind one plane.
    Outside,
}

impl Plane {
    /// Creates the plane through `point` whose front faces `normal`, which may have any non-zero
    /// length.
    pub fn through(point: DVec3, normal: DVec3) -> Self {
        let normal = normal.normalize();
        Self { normal, offset: -normal.dot(point) }
    }

    /// Returns the signed distance to `point`, which is negative behind the plane.
    pub fn distance(&self, point: DVec3) -> f64 {
        self.normal.dot(point) + self.offset
    }

    /// Returns the side of the plane that `sphere` is on.
    pub fn classify_sphere(&self, sphere: &Sphere) -> Side {
        match self.distance(sphere.center) {
            distance if distance > sphere.radius => Side::Front,
            distance if distance < -sphere.radius => Side::Behind,
            _ => Side::Intersecting,
        }
    }

    /// Returns the side of the plane that `bounds` is on.
    pub fn classify_box(&self, bounds: &Aabb) -> Side {
        let projected_radius = self.normal.abs().dot(bounds.size() / 2.0);
        self.classify_sphere(&Sphere { center: bounds.center(), radius: projected_radius })
    }
}

/// A camera's view volume. [`Camera::corners`](super::Camera::corners) returns its corners.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frustum {
    /// The left, right, bottom, top, near and far planes, facing inwards. For a camera without a
    /// far plane, the last has an infinite offset.
    pub planes: [Plane; 6],
}

impl Frustum {
    /// Returns the position of `sphere` relative to the frustum.
    pub fn classify_sphere(&self, sphere: &Sphere) -> Containment {
        self.classify(|plane| plane.classify_sphere(sphere))
    }

    /// Returns the position of `bounds` relative to the frustum.
    pub fn classify_box(&self, bounds: &Aabb) -> Containment {
        self.classify(|plane| plane.classify_box(bounds))
    }

    fn classify(&self, classify_side: impl Fn(&Plane) -> Side) -> Containment {
        let mut result = Containment::Inside;
        for plane in &self.planes {
            match classify_side(plane) {
                Side::Behind => return Containment::Outside,
                Side::Intersecting => result = Containment::Intersecting,
                Side::Front => {}
            }
        }
        result
    }
}
