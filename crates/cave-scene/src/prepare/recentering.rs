//! Moves coordinate origins close to the geometry. In `f32`, vertices that are in map coordinates
//! would jitter as the eye moves.

use std::collections::BTreeSet;

use glam::{DAffine3, DVec3, Vec3};
use rayon::prelude::*;

use crate::model::{Mesh, Model};

/// The scene's origin is a multiple of this many metres, so it is zero for a scene near the room.
const SCENE_ORIGIN_STEP: f64 = 4096.0;
/// A mesh is recentred if its centre is farther from its origin than this plus its diagonal.
const MAX_MESH_OFFSET: f64 = 1024.0;
/// A mesh's new origin is a multiple of this. The meshes of one part then keep equal transforms, which
/// they need to share a proxy.
const MESH_ORIGIN_STEP: f32 = 512.0;

/// Translates `model` so that it is near zero, and returns the position that became zero.
pub(super) fn recenter_scene(model: &mut Model) -> DVec3 {
    let bounds = model.compute_loose_bounds();
    let nearest_point = DVec3::ZERO.max(bounds.min).min(bounds.max);
    let origin = (nearest_point / SCENE_ORIGIN_STEP).trunc() * SCENE_ORIGIN_STEP;
    if !origin.is_finite() {
        return DVec3::ZERO;
    }
    if origin != DVec3::ZERO {
        model.transform(DAffine3::from_translation(-origin));
    }
    origin
}

/// Moves each distant mesh close to its own origin, except those in `excluded_meshes`, and compensates
/// in the transforms of its objects.
pub(super) fn recenter_meshes(model: &mut Model, excluded_meshes: &BTreeSet<usize>) {
    let mut translations = vec![None; model.meshes.len()];
    model.meshes.par_iter_mut().zip(&mut translations).enumerate().for_each(
        |(mesh_index, (mesh, translation))| {
            if is_far_from_origin(mesh) && !excluded_meshes.contains(&mesh_index) {
                *translation = Some(recenter_mesh(mesh));
            }
        },
    );
    for object in &mut model.objects {
        if let Some(translation) = translations[object.mesh] {
            object.transform *= translation;
        }
    }
}

fn is_far_from_origin(mesh: &Mesh) -> bool {
    let distance = mesh.bounds.center().as_vec3().length();
    f64::from(distance) > MAX_MESH_OFFSET + mesh.bounds.size().length()
}

/// Returns the transform from the new mesh space to the old one.
fn recenter_mesh(mesh: &mut Mesh) -> DAffine3 {
    let center = (mesh.bounds.center().as_vec3() / MESH_ORIGIN_STEP).round() * MESH_ORIGIN_STEP;
    for vertex in &mut mesh.vertices {
        vertex.position = (Vec3::from(vertex.position) - center).into();
    }
    for point in &mut mesh.points {
        point.position = (Vec3::from(point.position) - center).into();
    }
    let old_from_new = DAffine3::from_translation(center.into());
    mesh.bounds = mesh.bounds.transformed(&old_from_new.inverse());
    old_from_new
}
