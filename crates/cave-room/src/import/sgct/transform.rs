//! Reads SGCT's vectors, orientations and transforms.

use cave_geometry::Pose;
use glam::{DQuat, DVec3, EulerRot};

use crate::config::CalibrationFrustum;
use crate::element_tree::{Element, ElementError};
use crate::import::layout::SceneTransform;

/// The index of the translation in a column-major 4x4 matrix.
const TRANSLATION_INDEX: usize = 12;

/// Reads the `x`, `y` and `z` of the child `name`. Each is 0 by default.
pub(super) fn read_vector(owner: &Element, name: &str) -> Result<DVec3, ElementError> {
    let read_component =
        |axis| Ok(owner.find_number(&format!("{name}/{axis}"))?.unwrap_or_default());
    Ok(DVec3::new(read_component("x")?, read_component("y")?, read_component("z")?))
}

/// Reads the `orientation` of `owner`: a quaternion, Euler angles `x`, `y` and `z`, or yaw, pitch and
/// roll under any of their names. Angles are in degrees.
pub(super) fn read_orientation(owner: &Element) -> Result<DQuat, ElementError> {
    let Some(orientation) = owner.find("orientation") else { return Ok(DQuat::IDENTITY) };
    let components = read_vector(owner, "orientation")?;
    if let Some(w) = orientation.find_number("w")? {
        // In SGCT, a quaternion of length 0 leaves every vector unchanged.
        return Ok(components.extend(w).try_normalize().map_or(DQuat::IDENTITY, DQuat::from_vec4));
    }
    let yaw = orientation.find_number("yaw|heading|azimuth")?;
    let pitch = orientation.find_number("pitch|elevation")?;
    let roll = orientation.find_number("roll|bank")?;
    if !orientation.collect_unread_names().is_empty() {
        return Err(orientation.create_error("has neither angles nor a quaternion"));
    }
    if orientation.find("x|y|z").is_none() {
        let degrees = [yaw, pitch, roll].map(Option::unwrap_or_default);
        return Ok(CalibrationFrustum::rotation_from_degrees(degrees));
    }
    let x = pitch.unwrap_or(components.x).to_radians();
    let y = yaw.map_or(components.y, |yaw| -yaw).to_radians();
    let z = roll.map_or(components.z, |roll| -roll).to_radians();
    Ok(DQuat::from_euler(EulerRot::XYZ, x, y, z))
}

/// Reads a `scene`, which SGCT scales, then moves, then rotates. Returns `None` for the identity.
pub(super) fn read_scene_transform(
    scene: &Element,
) -> Result<Option<SceneTransform>, ElementError> {
    let rotation = read_orientation(scene)?;
    let offset = read_vector(scene, "offset")?;
    let scale = scene.find_number("scale/value")?.or(scene.find_number("scale")?).unwrap_or(1.0);
    let is_identity = rotation.xyz() == DVec3::ZERO && offset == DVec3::ZERO && scale == 1.0;
    let pose = Pose { position: rotation * offset, rotation };
    Ok((!is_identity).then_some(SceneTransform { pose, scale }))
}

/// Returns the position of `user`: its `pos` plus the translation of its `matrix`.
pub(super) fn read_user_position(user: &Element) -> Result<DVec3, ElementError> {
    let translation = match Vec::from_iter(user.find_all("matrix"))[..] {
        [] => DVec3::ZERO,
        [matrix] => {
            let is_transposed = matrix.find("transpose").is_none() || matrix.read_flag("transpose");
            let names = if is_transposed { ["w0", "w1", "w2"] } else { ["x3", "y3", "z3"] };
            DVec3::from_array(matrix.require_numbers(names)?)
        }
        ref items => {
            let mut translation = DVec3::ZERO;
            for (axis, item) in items.iter().skip(TRANSLATION_INDEX).take(3).enumerate() {
                [translation[axis]] = item.parse_numbers()?;
            }
            translation
        }
    };
    Ok(read_vector(user, "pos")? + translation)
}
