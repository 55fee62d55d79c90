//! The percentiles in which timings are reported.

use std::fmt;

/// The median and the 99th percentile of a set of samples, by nearest rank, rounded to three
/// decimal places.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Percentiles {
    pub p50: f64,
    pub p99: f64,
}

impl Percentiles {
    /// Returns `None` if `samples` is empty.
    pub fn from_samples(samples: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut samples = Vec::from_iter(samples);
        samples.sort_by(f64::total_cmp);
        let last_index = samples.len().checked_sub(1)?;
        let get_quantile = |quantile: f64| {
            let index = (quantile * last_index as f64).round() as usize;
            (samples[index] * 1e3).round() / 1e3
        };
        Some(Self { p50: get_quantile(0.5), p99: get_quantile(0.99) })
    }
}

impl fmt::Display for Percentiles {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "median {:.3}, p99 {:.3}", self.p50, self.p99)
    }
}
