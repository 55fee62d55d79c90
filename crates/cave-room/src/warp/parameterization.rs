//! 2D coordinates for the part of a screen that one projector lights.

use cave_geometry::{Pose, Surface};
use glam::{DVec2, DVec3};

/// Stereographic coordinates are clamped to this length. They diverge for directions that are
/// nearly opposite to the centre of the projection.
const MAX_STEREOGRAPHIC_RADIUS: f64 = 8.0;

/// A mapping between UV coordinates and the directions in which the viewer sees the screen.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Parameterization {
    /// The UV coordinates of a wall, onto which other points are projected from `head`.
    WallUv { surface: Surface, head: DVec3 },
    /// The stereographic projection of the directions from a pose, centred on its forward axis.
    /// It suits corners, rings and domes.
    Stereographic(Pose),
}

impl Parameterization {
    pub fn is_stereographic(&self) -> bool {
        matches!(self, Self::Stereographic(_))
    }

    /// Returns the UV coordinates of a room-space `point`, or NaN if it has none.
    pub fn project_point(&self, point: DVec3) -> DVec2 {
        match self {
            Self::WallUv { surface, head } => {
                surface.meet(*head, point - head).unwrap_or(DVec2::NAN)
            }
            Self::Stereographic(pose) => {
                let direction = pose.inverse().transform_point(point).normalize_or(DVec3::NEG_Z);
                let uv = direction.truncate() / (1.0 - direction.z).max(1e-9);
                uv.clamp_length_max(MAX_STEREOGRAPHIC_RADIUS)
            }
        }
    }

    /// Converts `uv` from this parameterization to `target`.
    pub fn convert_uv(&self, target: &Self, uv: DVec2) -> DVec2 {
        if self == target {
            return uv;
        }
        let point = match self {
            Self::WallUv { surface, .. } => surface.point(uv),
            Self::Stereographic(pose) => {
                pose.transform_point((2.0 * uv).extend(uv.length_squared() - 1.0))
            }
        };
        target.project_point(point)
    }
}
