//! Cameras and their matrices.

use glam::{DMat4, DVec2, DVec3, dvec3, dvec4};

use super::{Frustum, Plane, Pose};

/// The type of a camera's projection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Projection {
    /// All rays start at one point.
    Perspective,
    /// All rays are parallel.
    Orthographic,
}

/// A camera. The four edges are those of its image on the near plane, in its own frame, and need
/// not be symmetric; [`Rectangle::camera`](super::Rectangle::camera) creates an off-axis camera.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    /// The position and orientation. The camera looks along its local -Z axis.
    pub pose: Pose,
    /// The type of projection.
    pub projection: Projection,
    /// The image's left edge.
    pub left: f64,
    /// The image's right edge.
    pub right: f64,
    /// The image's bottom edge.
    pub bottom: f64,
    /// The image's top edge.
    pub top: f64,
    /// The distance to the near plane.
    pub near: f64,
    /// The distance to the far plane, if there is one.
    pub far: Option<f64>,
}

impl Camera {
    /// Creates a symmetric perspective camera. `fov_y` is the vertical field of view in radians,
    /// and `aspect` is width over height.
    pub fn perspective(pose: Pose, fov_y: f64, aspect: f64, near: f64, far: Option<f64>) -> Self {
        let height = 2.0 * near * (fov_y / 2.0).tan();
        let orthographic = Self::orthographic(pose, height, aspect, near, near);
        Self { projection: Projection::Perspective, far, ..orthographic }
    }

    /// Creates a symmetric orthographic camera. `aspect` is width over height.
    pub fn orthographic(pose: Pose, height: f64, aspect: f64, near: f64, far: f64) -> Self {
        let right = height * aspect / 2.0;
        let top = height / 2.0;
        let projection = Projection::Orthographic;
        Self { pose, projection, left: -right, right, bottom: -top, top, near, far: Some(far) }
    }

    /// Returns the view matrix.
    pub fn view_from_world(&self) -> DMat4 {
        self.pose.local_from_world()
    }

    /// Returns the projection matrix. X and Y range from -1 to 1, with Y up. Depth is reversed, 1 at
    /// the near plane and 0 at the far plane, which distributes a float depth buffer's precision
    /// evenly.
    pub fn clip_from_view(&self) -> DMat4 {
        let near = self.near;
        let size = DVec2::new(self.right - self.left, self.top - self.bottom);
        let scale = 2.0 / size;
        let offset = DVec2::new(self.right + self.left, self.top + self.bottom) / size;
        let inverse_depth_range = self.far.map_or(0.0, |far| 1.0 / (far - near));
        // `far / (far - near)`, in a form that is also valid without a far plane.
        let far_ratio = 1.0 + near * inverse_depth_range;
        match self.projection {
            Projection::Perspective => DMat4::from_cols(
                dvec4(scale.x * near, 0.0, 0.0, 0.0),
                dvec4(0.0, scale.y * near, 0.0, 0.0),
                dvec4(offset.x, offset.y, near * inverse_depth_range, -1.0),
                dvec4(0.0, 0.0, near * far_ratio, 0.0),
            ),
            Projection::Orthographic => DMat4::from_cols(
                dvec4(scale.x, 0.0, 0.0, 0.0),
                dvec4(0.0, scale.y, 0.0, 0.0),
                dvec4(0.0, 0.0, inverse_depth_range, 0.0),
                dvec4(-offset.x, -offset.y, far_ratio, 1.0),
            ),
        }
    }

    /// Returns the view-projection matrix.
    pub fn clip_from_world(&self) -> DMat4 {
        self.clip_from_view() * self.view_from_world()
    }

    /// Returns the world-space corners of the image at a distance of `depth` along the view
    /// direction: lower left, lower right, upper right, upper left.
    pub fn corners_at(&self, depth: f64) -> [DVec3; 4] {
        let scale = match self.projection {
            Projection::Perspective => depth / self.near,
            Projection::Orthographic => 1.0,
        };
        let Self { left, right, bottom, top, .. } = *self;
        [(left, bottom), (right, bottom), (right, top), (left, top)]
            .map(|(x, y)| self.pose.transform_point(dvec3(x * scale, y * scale, -depth)))
    }

    /// Returns the frustum's eight corners, the near four first, or `None` without a far plane.
    pub fn corners(&self) -> Option<[DVec3; 8]> {
        let faces = [self.corners_at(self.near), self.corners_at(self.far?)];
        Some(std::array::from_fn(|index| faces[index / 4][index % 4]))
    }

    /// Returns the view frustum in world space.
    pub fn frustum(&self) -> Frustum {
        let create_plane = |inward: DVec3, point: DVec3| {
            Plane::through(self.pose.transform_point(point), self.pose.rotation * inward)
        };
        let create_side_plane = |inward: DVec3, edge: DVec3| {
            let point = edge - DVec3::Z * self.near;
            let slope = match self.projection {
                Projection::Perspective => inward.dot(edge) / self.near,
                Projection::Orthographic => 0.0,
            };
            create_plane(inward + DVec3::Z * slope, point)
        };
        let near = create_plane(DVec3::NEG_Z, DVec3::NEG_Z * self.near);
        let depth_range = self.far.unwrap_or(f64::INFINITY) - self.near;
        Frustum {
            planes: [
                create_side_plane(DVec3::X, DVec3::X * self.left),
                create_side_plane(DVec3::NEG_X, DVec3::X * self.right),
                create_side_plane(DVec3::Y, DVec3::Y * self.bottom),
                create_side_plane(DVec3::NEG_Y, DVec3::Y * self.top),
                near,
                Plane { normal: -near.normal, offset: depth_range - near.offset },
            ],
        }
    }
}
