//! Local origins for meshes with large coordinates.
//!
//! Map coordinates would lose millimetre precision in `f32`. Loaders therefore store vertices
//! relative to a nearby origin, and put that origin in the object's `f64` transform.

use glam::{DAffine3, DVec3};

use crate::model::is_within_coordinate_limit;
use crate::{Mesh, Model, Object};

/// Origins are multiples of this, in file units, so a model near zero has its origin at zero.
const ORIGIN_GRID_SPACING: f64 = 1024.0;

/// Returns the grid point nearest to `position`, or zero if that is not a valid position.
pub(super) fn choose_origin(position: DVec3) -> DVec3 {
    let origin = (position / ORIGIN_GRID_SPACING).round() * ORIGIN_GRID_SPACING;
    if is_within_coordinate_limit(origin) { origin } else { DVec3::ZERO }
}

/// Adds `mesh`, whose vertices are relative to `origin`, with one object. Skips an empty mesh.
pub(super) fn add_mesh_at_origin(model: &mut Model, origin: DVec3, mesh: Mesh) {
    if mesh.primitive_count() > 0 {
        let transform = DAffine3::from_translation(origin);
        model.objects.push(Object { mesh: model.meshes.len(), transform });
        model.meshes.push(mesh);
    }
}
