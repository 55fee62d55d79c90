//! Seeded random inputs for property tests.

use std::ops::Range;

use fastrand::Rng;
use glam::{DQuat, DVec3, dvec3};

/// Runs `case` once for each seed below `seed_count`. The captured output of a failed test ends
/// with the failing seed.
pub fn for_each_seed(seed_count: u64, case: impl Fn(&mut Rng)) {
    for seed in 0..seed_count {
        println!("seed {seed}");
        case(&mut Rng::with_seed(seed));
    }
}

/// Random geometric values.
pub trait RngExt {
    /// Returns a number that is uniformly distributed in `range`.
    fn sample_range(&mut self, range: Range<f64>) -> f64;

    /// Returns a vector whose components are uniformly distributed within `±half_extent`.
    fn sample_vector(&mut self, half_extent: f64) -> DVec3 {
        let x = self.sample_range(-half_extent..half_extent);
        let y = self.sample_range(-half_extent..half_extent);
        let z = self.sample_range(-half_extent..half_extent);
        dvec3(x, y, z)
    }

    /// Returns a rotation about a random axis.
    fn sample_rotation(&mut self) -> DQuat {
        DQuat::from_scaled_axis(self.sample_vector(3.0))
    }
}

impl RngExt for Rng {
    fn sample_range(&mut self, range: Range<f64>) -> f64 {
        range.start + self.f64() * (range.end - range.start)
    }
}
