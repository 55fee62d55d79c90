//! Discrete levels of detail: a chain of progressively simpler versions of one whole mesh.

use super::LodOptions;
use super::simplify::{
    BorderMode, SimplifiedMesh, SimplifyTarget, compute_surface_area, is_useful_reduction,
    simplify_mesh,
};

/// A mesh with at most this many triangles is not simplified further.
const MIN_TRIANGLES: usize = 8;
/// Simplifying a mesh with up to this many triangles takes negligible time.
const MAX_FAST_TRIANGLES: usize = 10_000;
/// The error of a level whose border has moved is multiplied by this, because it can open a crack
/// between the mesh and its neighbour.
const CRACK_PENALTY: f32 = 2.0;
/// The largest error of one simplification, as a fraction of the mesh's diagonal.
const MAX_RELATIVE_ERROR: f32 = 0.25;

/// Returns `finest_level`, followed by coarser levels. Each has about half the triangles of the
/// previous one, or 70% for a heavily instanced mesh.
pub(super) fn build_lod_chain(
    finest_level: SimplifiedMesh,
    options: LodOptions,
) -> Vec<SimplifiedMesh> {
    let full_area = compute_surface_area(&finest_level.mesh);
    let kept_percent = if options.is_heavily_instanced { 70 } else { 50 };
    let mut levels = vec![finest_level];
    let mut source_index = 0;
    // Borders are freed only when nothing more can be removed with them locked.
    for (border_mode, penalty) in [(BorderMode::Locked, 1.0), (BorderMode::Free, CRACK_PENALTY)] {
        while let Some(previous) = levels.last()
            && previous.mesh.primitive_count() > MIN_TRIANGLES
        {
            let previous_count = previous.mesh.primitive_count();
            // Errors accumulate along a chain, so each level of a heavily instanced mesh starts from
            // the finest level that is still fast to simplify.
            let max_source_count = if options.is_heavily_instanced {
                previous_count.max(MAX_FAST_TRIANGLES)
            } else {
                previous_count
            };
            while levels[source_index].mesh.primitive_count() > max_source_count {
                source_index += 1;
            }
            let source = &levels[source_index];
            let target = SimplifyTarget {
                triangle_count: previous_count * kept_percent / 100,
                max_relative_error: MAX_RELATIVE_ERROR,
                border_mode,
            };
            let simplified = simplify_mesh(&source.mesh, target);
            if !is_useful_reduction(&simplified.mesh, previous_count, full_area) {
                break;
            }
            let error = previous.error.max(source.error.hypot(penalty * simplified.error));
            levels.push(SimplifiedMesh { mesh: simplified.mesh, error });
        }
    }
    levels
}
