//! Orders items so that neighbours in the list are neighbours in space, as in a k-d tree.

use glam::Vec3;

use crate::load_guard::check_cancellation;

/// Fewer items than this are processed faster on one thread than by waking others.
pub(super) const MIN_PARALLEL_ITEMS: usize = 4096;

/// Returns a number that is equal only for sizes that differ by less than `octave_count` octaves.
pub(crate) fn compute_size_class(size: f32, octave_count: u32) -> u32 {
    let biased_exponent = size.to_bits() >> (f32::MANTISSA_DIGITS - 1);
    biased_exponent / octave_count
}

fn partition_items<T>(items: &mut [T], split_index: usize, get_key: impl Fn(&T) -> f32) {
    items.select_nth_unstable_by(split_index, |left, right| {
        get_key(left).total_cmp(&get_key(right))
    });
}

/// Splits `items` recursively along the longest axis of their positions, down to `leaf_size` items.
///
/// Every split is at a power of two, so each aligned range whose length is a power of two, and at
/// least `leaf_size`, is compact in space. The result does not depend on the number of threads.
pub(crate) fn sort_spatially<T: Send>(
    items: &mut [T],
    leaf_size: usize,
    get_position: impl Fn(&T) -> Vec3 + Copy + Send,
) {
    if items.len() <= leaf_size {
        return;
    }
    let mut min = Vec3::INFINITY;
    let mut max = Vec3::NEG_INFINITY;
    for position in items.iter().map(get_position) {
        min = min.min(position);
        max = max.max(position);
    }
    let split_index = items.len().next_power_of_two() / 2;
    // Each axis has its own comparison, which avoids an indexed load.
    match (max - min).max_position() {
        0 => partition_items(items, split_index, |item| get_position(item).x),
        1 => partition_items(items, split_index, |item| get_position(item).y),
        _ => partition_items(items, split_index, |item| get_position(item).z),
    }
    let (lower_half, upper_half) = items.split_at_mut(split_index);
    if split_index < MIN_PARALLEL_ITEMS {
        sort_spatially(lower_half, leaf_size, get_position);
        sort_spatially(upper_half, leaf_size, get_position);
    } else {
        check_cancellation();
        rayon::join(
            move || sort_spatially(lower_half, leaf_size, get_position),
            move || sort_spatially(upper_half, leaf_size, get_position),
        );
    }
}
