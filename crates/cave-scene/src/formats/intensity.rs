//! Shades a scan without colours by the intensity of its returns.
//!
//! Scanners use any range for intensities, so the grey levels are known only once all are read.
//! Until then, each item's colour holds its intensity, which needs no additional memory.

use rayon::prelude::*;

use super::point_cloud::estimate_range;
use crate::{PARALLEL_CHUNK_SIZE, PackedColor};

/// The lowercase names of a property or column that holds an intensity.
pub(super) const INTENSITY_NAMES: &[&str] = &[
    "intensity",
    "scalar_intensity",
    "reflectance",
    "scalar_reflectance",
    "reflectivity",
    "amplitude",
    "gray",
    "grey",
    "i",
];
/// The sRGB level of the weakest returns, which keeps them visible on a black background.
const MIN_LEVEL: f32 = 40.0;

/// Stores `intensity` in the bits of a colour, for [`shade_by_intensity`].
#[inline]
pub(super) fn pack_intensity(intensity: f64) -> PackedColor {
    bytemuck::cast(intensity as f32)
}

/// Replaces the intensities that [`pack_intensity`] stored with grey levels. Returns false, and
/// makes the items white, if all intensities are equal.
pub(super) fn shade_by_intensity<T: Send>(
    items: &mut [T],
    get_color: impl Fn(&mut T) -> &mut PackedColor + Sync,
) -> bool {
    let get_intensity = |item: &mut T| bytemuck::cast::<_, f32>(*get_color(item));
    let mut range = estimate_range(items.iter_mut(), get_intensity);
    if range.is_empty() {
        // The few points that differ from the others, such as targets, still stand out.
        let intensities = items.iter_mut().map(get_intensity).filter(|value| value.is_finite());
        range = intensities.fold(f32::INFINITY..f32::NEG_INFINITY, |range, value| {
            range.start.min(value)..range.end.max(value)
        });
    }
    let levels_per_unit = (255.0 - MIN_LEVEL) / (range.end - range.start);
    items.par_iter_mut().with_min_len(PARALLEL_CHUNK_SIZE).for_each(|item| {
        let level = MIN_LEVEL + ((get_intensity(item) - range.start) * levels_per_unit).max(0.0);
        *get_color(item) = if range.is_empty() {
            PackedColor::WHITE
        } else {
            PackedColor::from_srgb([(level + 0.5) as u8; 3])
        };
    });
    !range.is_empty()
}
