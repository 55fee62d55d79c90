//! Descriptions of the views that a projector's image is composed from.

use cave_geometry::{Camera, Rectangle, Slab};
use glam::UVec2;

/// What defines the camera of a view, in room space.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CameraSource {
    /// An off-axis projection from the viewer's eye through this part of a screen.
    Slab(Slab),
    /// A fixed camera that ignores the viewer's position.
    Free(Camera),
}

impl CameraSource {
    /// Returns the off-axis projection through a flat wall.
    pub fn from_wall(front: Rectangle) -> Self {
        Self::Slab(Slab { front, depth: 0.0 })
    }
}

/// The views of both eyes through one camera source, which are culled together.
#[derive(Clone, Debug, PartialEq)]
pub struct ViewGroup {
    /// The source of each view's camera.
    pub camera_source: CameraSource,
    /// For each view, the eye's offset to the right of the head's centre, in eye separations.
    pub eye_offsets: Vec<f64>,
    /// The size of each view in pixels.
    pub size: UVec2,
}
