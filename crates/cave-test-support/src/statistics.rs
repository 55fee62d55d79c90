//! Statistics of measured errors.

/// Returns the root mean square of `values`.
pub fn compute_rms(values: &[f64]) -> f64 {
    (values.iter().map(|value| value * value).sum::<f64>() / values.len() as f64).sqrt()
}
