//! Selects the finest mip level of each array texture, within a budget. It uses no GPU.
//!
//! The result depends on the head and the scene alone, so all walls sample the same levels.

use super::PREFETCH_ERROR_FRACTION;
use crate::gpu_scene::ArraySource;

/// A texel may subtend this fraction of a pixel at the centre of a wall. Pixels near a wall's
/// corners subtend smaller angles.
const TEXELS_PER_PIXEL: f64 = 2.0;
/// A texture that is magnified by some octaves resists a bias by this fraction of them. Otherwise
/// the bias that drops a level of the nearest textures would drop all levels of the others.
const MAGNIFICATION_WEIGHT: f64 = 0.125;
/// The budget raises the allowed angle by at most this many octaves.
const MAX_BIAS: f64 = 32.0;
const BISECTION_STEP_COUNT: usize = 16;

pub(super) struct MipSelector {
    /// For each array, its size in bytes from each level on that it may start with.
    byte_counts: Vec<Vec<u64>>,
    pub budget_bytes: u64,
}

/// The first level of each array.
#[derive(Default)]
pub(super) struct MipSelection {
    /// The finest that a frame samples.
    pub sampled_levels: Vec<u32>,
    /// The finest that a frame may sample soon. These fit into the budget.
    pub prefetched_levels: Vec<u32>,
    /// The number of levels by which the budget has made the textures coarser.
    pub bias: f64,
}

impl MipSelector {
    pub fn new(sources: &[ArraySource], is_pinned: &[bool], budget_bytes: u64) -> Self {
        let list_byte_counts = |(source, &is_pinned): (&ArraySource, &bool)| {
            let max_level = if is_pinned { 0 } else { source.find_max_first_level() };
            (0..=max_level).map(|level| source.count_bytes(level)).collect()
        };
        Self::from_byte_counts(sources.iter().zip(is_pinned).map(list_byte_counts), budget_bytes)
    }

    /// If the levels that must stay take over half of the budget, the rest still get that half.
    fn from_byte_counts(byte_counts: impl Iterator<Item = Vec<u64>>, budget_bytes: u64) -> Self {
        let byte_counts = Vec::from_iter(byte_counts);
        let min_bytes: u64 = byte_counts.iter().filter_map(|counts| counts.last()).sum();
        Self { byte_counts, budget_bytes: budget_bytes.max(min_bytes + budget_bytes / 2) }
    }

    /// Returns the size of an array from `first_level` on, which it must be able to start with.
    pub fn get_byte_count(&self, array_index: usize, first_level: u32) -> u64 {
        self.byte_counts[array_index][first_level as usize]
    }

    /// `texel_angles` has the angle of a texel of level 0 for each array, and `pixel_angle` that of
    /// a pixel.
    pub fn select_levels(&self, texel_angles: &[f64], pixel_angle: f64) -> MipSelection {
        let compute_level = |texel_angle| {
            let level = f64::log2(pixel_angle / TEXELS_PER_PIXEL / texel_angle);
            level.max(MAGNIFICATION_WEIGHT * level)
        };
        let exact_levels = Vec::from_iter(texel_angles.iter().map(compute_level));
        let prefetch_bias = PREFETCH_ERROR_FRACTION.log2();
        let fits_budget = |bias: f64| {
            let levels = self.round_levels(&exact_levels, bias + prefetch_bias);
            let byte_counts = levels.zip(&self.byte_counts);
            byte_counts.map(|(level, counts)| counts[level as usize]).sum::<u64>()
                <= self.budget_bytes
        };
        let mut bias = 0.0;
        if !fits_budget(bias) {
            bias = MAX_BIAS;
            let mut step = MAX_BIAS;
            for _ in 0..BISECTION_STEP_COUNT {
                step /= 2.0;
                if fits_budget(bias - step) {
                    bias -= step;
                }
            }
        }
        MipSelection {
            sampled_levels: self.round_levels(&exact_levels, bias).collect(),
            prefetched_levels: self.round_levels(&exact_levels, bias + prefetch_bias).collect(),
            bias,
        }
    }

    fn round_levels(&self, exact_levels: &[f64], bias: f64) -> impl Iterator<Item = u32> {
        let arrays = exact_levels.iter().zip(&self.byte_counts);
        arrays.map(move |(level, counts)| ((level + bias) as u32).min(counts.len() as u32 - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEVEL_BYTES: [u64; 4] = [85, 21, 5, 1];

    /// With this angle of a pixel, a texel of the finest sampled level subtends at most 1.
    const PIXEL_ANGLE: f64 = 2.0;

    fn create_selector(array_count: usize, budget_bytes: u64) -> MipSelector {
        let byte_counts = std::iter::repeat_n(LEVEL_BYTES.to_vec(), array_count);
        MipSelector::from_byte_counts(byte_counts, budget_bytes)
    }

    #[test]
    fn level_is_the_coarsest_that_is_precise_enough_and_is_prefetched_earlier() {
        let angles = [9.0, 0.6, 0.49, 0.3, 0.24, 0.0];
        let selection = create_selector(6, 1000).select_levels(&angles, PIXEL_ANGLE);
        assert_eq!(selection.sampled_levels, [0, 0, 1, 1, 2, 3]);
        assert_eq!(selection.prefetched_levels, [0, 0, 0, 1, 1, 3]);
        assert_eq!(selection.bias, 0.0);
    }

    #[test]
    fn budget_coarsens_the_most_distant_arrays_first() {
        let selection = create_selector(3, 130).select_levels(&[4.0, 1.0, 0.9], PIXEL_ANGLE);
        assert_eq!(selection.prefetched_levels, [0, 1, 1]);
        assert!((1.4..1.5).contains(&selection.bias), "{}", selection.bias);
    }

    #[test]
    fn dropping_a_level_of_magnified_arrays_leaves_detail_to_the_others() {
        let selection = create_selector(3, 70).select_levels(&[512.0, 512.0, 1.0], PIXEL_ANGLE);
        assert_eq!(selection.sampled_levels, [1, 1, 2]);
    }

    #[test]
    fn pinned_arrays_over_the_budget_leave_half_of_it_to_the_rest() {
        let byte_counts = [vec![1000], LEVEL_BYTES.to_vec()].into_iter();
        let selector = MipSelector::from_byte_counts(byte_counts, 50);
        assert_eq!(selector.select_levels(&[1.0; 2], PIXEL_ANGLE).prefetched_levels, [0, 1]);
    }
}
