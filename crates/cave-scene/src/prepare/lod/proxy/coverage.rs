//! Merges the samples of a prototype into splats that cover as much of the background as they do.

use glam::Vec3;

use super::view_raster::View;
use crate::prepare::lod::splat::{CELL_SIZE_PER_ERROR, MAX_FILL, Splat, merge_in_grid};

const CALIBRATION_STEP_COUNT: usize = 4;
const MAX_AREA_SCALE: f32 = 2.5;
/// The increments of a three-dimensional low-discrepancy sequence.
const JITTER_STEP: Vec3 = Vec3::new(0.819_172_5, 0.671_043_6, 0.549_700_5);

/// Returns the splats for the LOD error `error`. The samples have only the visible area, and their
/// splats hide one another again, so these are enlarged until their coverage in `view` matches.
pub(super) fn merge_samples(samples: &[Splat], view: &View, error: f32) -> Vec<Splat> {
    let mut splats = merge_in_grid(samples, error);
    let bin_size = CELL_SIZE_PER_ERROR * error;
    let mut bins = Vec::from_iter(splats.iter().map(|splat| {
        let bin = view.project_point(splat.center) * view.pixel_size / bin_size;
        (bin.as_uvec2().to_array(), splat.area / (bin_size * bin_size))
    }));
    bins.sort_by_key(|&(bin, _)| bin);
    let visible_area: f32 = samples.iter().map(|sample| sample.area).sum();

    let mut area_scale: f32 = 1.0;
    for _ in 0..CALIBRATION_STEP_COUNT {
        let mut covered_area = f32::MIN_POSITIVE;
        for bin in bins.chunk_by(|left, right| left.0 == right.0) {
            let gaps = bin.iter().map(|(_, coverage)| (1.0 - area_scale * coverage).max(0.0));
            covered_area += bin_size * bin_size * (1.0 - gaps.product::<f32>());
        }
        area_scale = (area_scale * visible_area / covered_area).clamp(1.0, MAX_AREA_SCALE);
    }

    let mut jitter = Vec3::splat(0.5);
    for splat in &mut splats {
        let box_area = splat.compute_box_area();
        splat.area = (area_scale * splat.area).min(MAX_FILL * box_area).max(splat.area);
        // Sparse splats at the centres of their cells would line up in visible rows.
        let free_fraction = (1.0 - (splat.area / box_area).sqrt()).max(0.0);
        jitter = (jitter + JITTER_STEP).fract();
        splat.center += splat.half_axes * (2.0 * jitter - 1.0) * free_fraction;
    }
    splats
}
