//! Reads the `wall` or `projection` of a canvas, segment, view or compound.

use cave_geometry::Pose;
use glam::{DQuat, DVec2, DVec3, EulerRot, dvec2, dvec3};

use crate::element_tree::{Element, ElementError};
use crate::import::layout::{Area, Notes, ScreenCorners};

/// The corners that a `wall` has by default.
const DEFAULT_WALL: ScreenCorners = ScreenCorners {
    lower_left: dvec3(-0.8, -0.5, -1.0),
    lower_right: dvec3(0.8, -0.5, -1.0),
    upper_left: dvec3(-0.8, 0.5, -1.0),
};
/// The tangents of the half angles of the default `fov`, which spans [`DEFAULT_WALL`].
const DEFAULT_TANGENTS: DVec2 = dvec2(0.8, 0.5);

/// The rectangle that a `wall` or a `projection` describes.
#[derive(Clone, Copy)]
pub(super) struct Frustum {
    pub corners: ScreenCorners,
    pub line_number: usize,
}

impl Frustum {
    /// Returns the frustum of an `owner` that neither has nor inherits one.
    pub fn create_default(owner: &Element) -> Self {
        Self { corners: DEFAULT_WALL, line_number: owner.line_number() }
    }

    /// Reads the frustum of `owner`, if it has one. The last of several applies.
    pub fn read(owner: &Element, notes: &mut Notes) -> Result<Option<Self>, ElementError> {
        let Some(element) = owner.find_all("wall|projection").last() else { return Ok(None) };
        let line_number = element.line_number();
        if element.find_text("type") == Some("HMD") {
            notes.add(&format!(
                "The `wall` in line {line_number} is head-mounted, and is now fixed in the room."
            ));
        }
        let is_wall = element.name.eq_ignore_ascii_case("wall");
        let corners = if is_wall { read_wall(element)? } else { read_projection(element)? };
        Ok(Some(Self { corners, line_number }))
    }

    pub fn crop(self, fraction: Area) -> Self {
        Self { corners: self.corners.crop(fraction), ..self }
    }
}

fn read_wall(wall: &Element) -> Result<ScreenCorners, ElementError> {
    let read_corner =
        |name, default| Ok(wall.find_numbers(name)?.map_or(default, DVec3::from_array));
    Ok(ScreenCorners {
        lower_left: read_corner("bottom_left", DEFAULT_WALL.lower_left)?,
        lower_right: read_corner("bottom_right", DEFAULT_WALL.lower_right)?,
        upper_left: read_corner("top_left", DEFAULT_WALL.upper_left)?,
    })
}

/// `hpr` has counterclockwise angles about Y, X and Z, so a positive heading turns to the left.
fn read_projection(projection: &Element) -> Result<ScreenCorners, ElementError> {
    let degrees: [f64; 3] = projection.find_numbers("hpr")?.unwrap_or_default();
    let [heading, pitch, roll] = degrees.map(f64::to_radians);
    let pose = Pose {
        position: DVec3::from_array(projection.find_numbers("origin")?.unwrap_or_default()),
        rotation: DQuat::from_euler(EulerRot::YXZ, heading, pitch, roll),
    };
    let tangents = projection.find_numbers("fov")?.map_or(DEFAULT_TANGENTS, |degrees| {
        DVec2::from_array(degrees).map(|angle| (angle / 2.0).to_radians().tan().abs())
    });
    let distance = projection.find_number("distance")?.unwrap_or(1.0);
    Ok(ScreenCorners::from_frustum(pose, -tangents, tangents, distance))
}
