//! Random values, and the grid on which the generators lay out their objects.

use std::ops::Range;

use fastrand::Rng;
use glam::{Vec3, vec3};

pub fn sample_range(rng: &mut Rng, range: Range<f32>) -> f32 {
    range.start + (range.end - range.start) * rng.f32()
}

/// Returns a point whose coordinates are between -1 and 1.
pub fn sample_cube(rng: &mut Rng) -> Vec3 {
    2.0 * vec3(rng.f32(), rng.f32(), rng.f32()) - 1.0
}

pub fn sample_direction(rng: &mut Rng) -> Vec3 {
    sample_cube(rng).normalize_or(Vec3::Y)
}

/// A square grid on the ground, centred on the origin. The Z axis runs between two columns.
pub struct Grid {
    column_count: usize,
    /// The distance between the centres of neighbouring cells, in metres.
    pitch: f32,
}

impl Grid {
    pub fn new(cell_count: usize, pitch: f32) -> Self {
        Self { column_count: (cell_count as f64).sqrt().ceil() as usize, pitch }
    }

    pub fn get_cell_center(&self, cell_index: usize) -> Vec3 {
        let convert = |index: usize| index as f32 - (self.column_count / 2) as f32 + 0.5;
        let x = convert(cell_index % self.column_count);
        let z = convert(cell_index / self.column_count);
        vec3(x, 0.0, z) * self.pitch
    }

    /// Returns half the width of a square about the origin that contains every cell.
    pub fn get_half_width(&self) -> f32 {
        (self.column_count / 2 + 1) as f32 * self.pitch
    }
}
