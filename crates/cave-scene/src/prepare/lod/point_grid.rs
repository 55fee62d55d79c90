//! Thins a list of points to one for each occupied cell of a grid.

use glam::{U64Vec3, Vec3, Vec4};

use crate::model::{CloudPoint, PackedColor, compute_bounds};

/// A sort key has this many bits for each coordinate of a cell, and then for the point's index.
const BITS_PER_FIELD: u32 = 16;
const MAX_FIELD_VALUE: u64 = (1 << BITS_PER_FIELD) - 1;

/// The result of [`merge_points_in_grid`].
pub(super) struct PointGrid {
    /// In Morton order.
    pub points: Vec<CloudPoint>,
    pub cell_size: f32,
}

/// Returns the mean position and colour of the points in each cell. The cells exceed
/// `min_cell_size` only if there would be too many. `points` has 1 to 65,536 items.
pub(super) fn merge_points_in_grid(points: &[CloudPoint], min_cell_size: f32) -> PointGrid {
    let bounds = compute_bounds(points, |point| point.position);
    let origin = bounds.min.as_vec3();
    let extent = bounds.size().max_element() as f32;
    let cell_size = min_cell_size.max(extent / MAX_FIELD_VALUE as f32).max(f32::MIN_POSITIVE);
    let mut keys = Vec::with_capacity(points.len());
    for (index, point) in (0..).zip(points) {
        let cell = ((Vec3::from(point.position) - origin) / cell_size).as_uvec3();
        keys.push(encode_morton(cell.as_u64vec3()) << BITS_PER_FIELD | index);
    }
    keys.sort_unstable();

    let merge_cell = |cell_keys: &[u64]| {
        let mut offset_sum = Vec3::ZERO;
        let mut color_sum = Vec4::ZERO;
        for key in cell_keys {
            let point = &points[(key & MAX_FIELD_VALUE) as usize];
            offset_sum += Vec3::from(point.position) - origin;
            color_sum += point.color.to_linear().extend(point.color.alpha());
        }
        let count = cell_keys.len() as f32;
        CloudPoint {
            position: (origin + offset_sum / count).min(bounds.max.as_vec3()).into(),
            color: PackedColor::from_linear(color_sum / count),
        }
    };
    let cells = keys.chunk_by(|left, right| left >> BITS_PER_FIELD == right >> BITS_PER_FIELD);
    let mut merged_points: Vec<_> = cells.map(merge_cell).collect();
    merged_points.shrink_to_fit();
    PointGrid { points: merged_points, cell_size }
}

/// Interleaves the low 16 bits of the three coordinates.
fn encode_morton(cell: U64Vec3) -> u64 {
    let mut bits = cell.min(U64Vec3::splat(MAX_FIELD_VALUE));
    bits = (bits | bits << 16_u32) & 0x0000_ff00_00ff;
    bits = (bits | bits << 8_u32) & 0x00f0_0f00_f00f;
    bits = (bits | bits << 4_u32) & 0x0c30_c30c_30c3;
    bits = (bits | bits << 2_u32) & 0x2492_4924_9249;
    bits.x | bits.y << 1 | bits.z << 2
}

#[cfg(test)]
mod tests {
    use glam::vec3;

    use super::*;

    fn create_point(position: Vec3, brightness: f32) -> CloudPoint {
        let color = PackedColor::from_linear(Vec3::splat(brightness).extend(1.0));
        CloudPoint { position: position.into(), color }
    }

    #[test]
    fn morton_code_has_each_bit_of_each_coordinate() {
        for axis in 0..3 {
            for bit in 0..BITS_PER_FIELD as usize {
                assert_eq!(encode_morton(U64Vec3::AXES[axis] << bit as u32), 1 << (3 * bit + axis));
            }
        }
    }

    #[test]
    fn cell_gets_the_mean_position_and_the_mean_linear_color() {
        let points = [
            create_point(Vec3::ZERO, 0.0),
            create_point(vec3(5.0, 0.0, 0.0), 1.0),
            create_point(vec3(0.5, 0.5, 0.0), 1.0),
        ];
        let grid = merge_points_in_grid(&points, 1.0);
        let positions = Vec::from_iter(grid.points.iter().map(|point| point.position));
        assert_eq!(positions, [[0.25, 0.25, 0.0], [5.0, 0.0, 0.0]]);
        assert!((grid.points[0].color.to_linear().x - 0.5).abs() < 0.01);
    }

    #[test]
    fn distant_outlier_enlarges_the_cells() {
        let points = [create_point(Vec3::ZERO, 0.0), create_point(Vec3::X * 1e9, 0.0)];
        let grid = merge_points_in_grid(&points, 1.0);
        assert_eq!(grid.points.len(), 2);
        assert!(grid.cell_size > 1e4, "{}", grid.cell_size);
    }
}
