//! A flat screen, and its off-axis projection.

use glam::{DMat3, DQuat, DVec2, DVec3};

use super::{Camera, Plane, Pose, Projection};

/// A rectangle in space, as its viewer faces it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rectangle {
    lower_left: DVec3,
    /// Unit columns: to the right, up, and towards the viewer.
    axes: DMat3,
    size: DVec2,
}

/// The reason why three corners do not form a rectangle.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum RectangleError {
    /// An edge has no length, or a coordinate is not finite.
    #[error("two of its corners coincide")]
    Degenerate,
    /// The edges do not meet at a right angle.
    #[error("its edges meet at {:.1}°, not 90°", .angle.to_degrees())]
    Skewed {
        /// The angle at the lower left corner, in radians.
        angle: f64,
        /// The nearest upper left corner that would make a right angle.
        square_upper_left: DVec3,
    },
}

impl Rectangle {
    /// The square from the origin to 1 along X and Y.
    pub const UNIT: Self =
        Self { lower_left: DVec3::ZERO, axes: DMat3::IDENTITY, size: DVec2::ONE };
    /// The eye's distance in front of the plane is clamped to at least this many metres.
    pub const MIN_EYE_DISTANCE: f64 = 0.001;
    /// The maximum deviation of measured corners from a right angle: half a degree, in radians.
    pub const MAX_SKEW: f64 = 0.5_f64.to_radians();

    /// Creates a rectangle from three corners. A skew up to [`Self::MAX_SKEW`] is removed by moving
    /// `upper_left` along the top edge.
    pub fn from_corners(
        lower_left: DVec3,
        lower_right: DVec3,
        upper_left: DVec3,
    ) -> Result<Self, RectangleError> {
        let bottom = lower_right - lower_left;
        let side = upper_left - lower_left;
        let right = bottom.try_normalize().ok_or(RectangleError::Degenerate)?;
        let side_direction = side.try_normalize().ok_or(RectangleError::Degenerate)?;
        let perpendicular_side = side.reject_from_normalized(right);
        let cosine = right.dot(side_direction).clamp(-1.0, 1.0);
        if cosine.abs() > Self::MAX_SKEW.sin() {
            let square_upper_left = lower_left + perpendicular_side;
            return Err(RectangleError::Skewed { angle: cosine.acos(), square_upper_left });
        }
        let up = perpendicular_side.normalize();
        Ok(Self {
            lower_left,
            axes: DMat3::from_cols(right, up, right.cross(up)),
            size: DVec2::new(bottom.length(), perpendicular_side.length()),
        })
    }

    /// Returns the width and height.
    pub fn size(&self) -> DVec2 {
        self.size
    }

    /// Returns the point at `fraction` of the width and height from the lower left corner.
    pub fn point(&self, fraction: DVec2) -> DVec3 {
        self.lower_left + self.axes * (fraction * self.size).extend(0.0)
    }

    /// Returns the rectangle between the fractions `min` and `max`, which may be outside 0 to 1.
    pub fn part(&self, min: DVec2, max: DVec2) -> Self {
        Self { lower_left: self.point(min), size: (max - min) * self.size, ..*self }
    }

    /// Transforms `point` to the rectangle's frame, whose origin is the lower left corner: X to the
    /// right, Y up, and Z towards the viewer.
    pub fn local(&self, point: DVec3) -> DVec3 {
        self.axes.transpose() * (point - self.lower_left)
    }

    /// Returns the corners: lower left, lower right, upper right, upper left.
    pub fn corners(&self) -> [DVec3; 4] {
        super::clip::SQUARE.map(|corner| self.point(corner))
    }

    /// Returns the rectangle's plane, whose front faces the viewer.
    pub fn plane(&self) -> Plane {
        Plane::through(self.lower_left, self.axes.z_axis)
    }

    /// Returns the off-axis camera at `eye` whose image is exactly this rectangle.
    ///
    /// It looks along the rectangle's normal regardless of the head's orientation (Kooima,
    /// "Generalized Perspective Projection"). A `far` of `None` gives an infinite far plane.
    pub fn camera(&self, eye: DVec3, near: f64, far: Option<f64>) -> Camera {
        let local = self.local(eye);
        let distance = local.z.max(Self::MIN_EYE_DISTANCE);
        let min = -local.truncate() * near / distance;
        let max = (self.size - local.truncate()) * near / distance;
        Camera {
            pose: Pose {
                position: eye + self.axes.z_axis * (distance - local.z),
                rotation: DQuat::from_mat3(&self.axes).normalize(),
            },
            projection: Projection::Perspective,
            left: min.x,
            right: max.x,
            bottom: min.y,
            top: max.y,
            near,
            far,
        }
    }
}
