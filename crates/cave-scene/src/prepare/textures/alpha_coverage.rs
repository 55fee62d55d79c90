//! Scales the alpha of mip levels, so that an alpha mask keeps the same fraction of each level.
//! Filtering alone moves sparse leaves below the cutoff, and they vanish with distance.

use image::RgbaImage;
use image::imageops::sample_bilinear;

const SAMPLE_COUNT: u32 = 8192;
/// The increments of a two-dimensional low-discrepancy sequence, as fractions of 2³².
const SAMPLE_STEPS: [u32; 2] = [0xc13f_a9a9, 0x91e1_0da5];
/// Compression may change alpha by this many levels, which must not change the coverage much. A level
/// of uniform alpha near the cutoff could otherwise become fully opaque.
const ALPHA_TOLERANCE: usize = 2;
/// A mask that keeps at least this many samples is treated as opaque.
const MIN_OPAQUE_SAMPLE_COUNT: u32 = SAMPLE_COUNT * 9 / 10;
/// A mask omits this many of its coarsest mip levels. Those of fewer than 4 x 4 texels have almost
/// uniform alpha, so their coverage is either 0 or 1.
const OMITTED_LEVEL_COUNT: u32 = 2;

/// The samples that an alpha test keeps of an image's first level.
pub(super) struct MaskCoverage {
    cutoff: usize,
    kept_sample_count: u32,
}

impl MaskCoverage {
    /// The test keeps the texels whose alpha is at least `cutoff`, which must be positive.
    pub fn from_image(image: &RgbaImage, cutoff: u8) -> Self {
        let cutoff = usize::from(cutoff);
        Self { cutoff, kept_sample_count: count_kept_samples(image)[cutoff] }
    }

    /// Returns how many of the coarsest mip levels the alpha test must not sample.
    pub fn count_omitted_levels(&self) -> u32 {
        if self.kept_sample_count < MIN_OPAQUE_SAMPLE_COUNT { OMITTED_LEVEL_COUNT } else { 0 }
    }

    /// Returns `level` with the alpha whose coverage is nearest to that of the first level.
    pub fn scale_alpha(&self, level: &RgbaImage) -> RgbaImage {
        let kept_counts = count_kept_samples(level);
        let get_error = |threshold: usize| {
            kept_counts.get(threshold).unwrap_or(&0).abs_diff(self.kept_sample_count)
        };
        let best_threshold = (1..kept_counts.len()).min_by_key(|&threshold| {
            let margin = (ALPHA_TOLERANCE * threshold).div_ceil(self.cutoff).max(ALPHA_TOLERANCE);
            let error = get_error(threshold.saturating_sub(margin)) + get_error(threshold + margin);
            (error, threshold.abs_diff(self.cutoff))
        });
        let scale = self.cutoff as f32 / best_threshold.unwrap_or(self.cutoff) as f32;
        let mut scaled = level.clone();
        for texel in scaled.pixels_mut() {
            texel[3] = (scale * f32::from(texel[3]) + 0.5) as u8;
        }
        scaled
    }
}

/// Returns, for each alpha, how many filtered samples of `image` have at least that alpha.
fn count_kept_samples(image: &RgbaImage) -> [u32; 256] {
    let mut counts = [0; 256];
    for index in 0..SAMPLE_COUNT {
        let [u, v] = SAMPLE_STEPS.map(|step| index.wrapping_mul(step) as f32 / u32::MAX as f32);
        if let Some(texel) = sample_bilinear(image, u, v) {
            counts[usize::from(texel[3])] += 1;
        }
    }
    for alpha in (1..counts.len()).rev() {
        counts[alpha - 1] += counts[alpha];
    }
    counts
}
