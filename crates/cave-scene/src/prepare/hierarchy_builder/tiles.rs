//! Finds the parts that abut in a sheet, such as bricks, paving stones and facade panels.
//!
//! A splat is shaded by all faces of its box that point towards the head. In a sheet only one of them
//! is visible, so the splats of these parts become *tiles*.

use glam::{Affine3A, Mat3, Mat3A, Vec3, Vec3A};

use crate::prepare::lod::Splat;

/// A part is a box if it has this fraction of the projected area of its bounding box.
const MIN_BOX_FILL: f32 = 0.85;
/// Fewer boxes than this are not searched for a sheet.
const MIN_BOX_COUNT: usize = 4;
/// A neighbour is searched for at this multiple of a box's half extent from its centre.
const PROBE_DISTANCE: f32 = 1.2;
/// The neighbour is enlarged by this factor for that. Both values bridge the joints between bricks.
const JOINT_TOLERANCE: f32 = 1.15;
/// The smallest ratio of a box's thickness to its length.
const MIN_ASPECT_RATIO: f32 = 1e-3;
/// The largest cosine between two axes of a box. A sheared part is no box.
const MAX_SHEAR_COSINE: f32 = 0.01;

/// A part that fills its bounding box.
struct SolidBox {
    splat_index: usize,
    /// Maps the cube from -1 to 1 to the box.
    world_from_cube: Affine3A,
    cube_from_world: Affine3A,
}

/// Converts those of `splats` that are in a sheet. `bounding_boxes` has the transform of each one's
/// part from the cube from -1 to 1.
pub(super) fn convert_tiles(splats: &mut [Splat], bounding_boxes: &[Affine3A]) {
    let boxes = Vec::from_iter(
        (0..splats.len())
            .filter_map(|index| SolidBox::new(index, &splats[index], bounding_boxes[index])),
    );
    if boxes.len() < MIN_BOX_COUNT {
        return;
    }
    let mut normal_axes = Vec::from_iter(boxes.iter().map(|solid| solid.find_normal_axis(&boxes)));
    let mut pending_tiles = Vec::from_iter(boxes.iter().zip(normal_axes.clone()));
    while let Some((tile, normal_axis)) = pending_tiles.pop() {
        let Some(normal_axis) = normal_axis else { continue };
        let splat = &mut splats[tile.splat_index];
        *splat =
            splat.to_tile(tile.world_from_cube.translation.into(), tile.order_axes(normal_axis));
        // A box at the jagged edge of the list may have its only neighbours along one axis.
        for (solid, axis) in boxes.iter().zip(&mut normal_axes).filter(|(_, axis)| axis.is_none()) {
            *axis = solid.match_normal_axis(tile, normal_axis);
            pending_tiles.push((solid, *axis));
        }
    }
}

impl SolidBox {
    fn new(splat_index: usize, splat: &Splat, mut world_from_cube: Affine3A) -> Option<Self> {
        let mut axes = [0, 1, 2].map(|axis| world_from_cube.matrix3.col(axis));
        let lengths = Vec3::from(axes.map(Vec3A::length));
        let thinnest = lengths.min_position();
        let min_length = MIN_ASPECT_RATIO * lengths.max_element();
        if lengths[thinnest] < min_length {
            let normal = axes[(thinnest + 1) % 3].cross(axes[(thinnest + 2) % 3]);
            axes[thinnest] = normal.try_normalize()? * min_length;
        }
        world_from_cube.matrix3 = Mat3A::from_cols(axes[0], axes[1], axes[2]);
        let is_orthogonal = (0..3).all(|axis| {
            axes[axis].normalize().dot(axes[(axis + 1) % 3].normalize()).abs() < MAX_SHEAR_COSINE
        });
        let box_area =
            Splat { half_axes: world_from_cube.matrix3.into(), ..*splat }.compute_box_area();
        let cube_from_world = world_from_cube.inverse();
        (is_orthogonal && splat.area >= MIN_BOX_FILL * box_area && cube_from_world.is_finite())
            .then_some(Self { splat_index, world_from_cube, cube_from_world })
    }

    /// Returns on how many of its two sides along `axis` one of `boxes` abuts.
    fn count_neighbors(&self, boxes: &[Self], axis: usize) -> usize {
        let has_neighbor = |sign: &f32| {
            let probe =
                self.world_from_cube.transform_point3a(Vec3A::AXES[axis] * sign * PROBE_DISTANCE);
            boxes.iter().any(|other| {
                other.cube_from_world.transform_point3a(probe).abs().max_element()
                    <= JOINT_TOLERANCE
            })
        };
        [-1.0, 1.0].into_iter().filter(has_neighbor).count()
    }

    /// Returns the axis that has fewer neighbours than the other two, if there is one.
    fn find_normal_axis(&self, boxes: &[Self]) -> Option<usize> {
        let counts = [0, 1, 2].map(|axis| self.count_neighbors(boxes, axis));
        (0..3).find(|&axis| counts[axis] < counts[(axis + 1) % 3].min(counts[(axis + 2) % 3]))
    }

    /// Returns the axis that is parallel to the `normal_axis` of `tile`, if it abuts `tile` in its plane.
    fn match_normal_axis(&self, tile: &Self, normal_axis: usize) -> Option<usize> {
        let normal = tile.world_from_cube.matrix3.col(normal_axis).normalize();
        let cosines =
            [0, 1, 2].map(|axis| self.world_from_cube.matrix3.col(axis).normalize().dot(normal));
        let axis = Vec3::from(cosines).abs().max_position();
        let has_neighbor =
            |offset| self.count_neighbors(std::slice::from_ref(tile), (axis + offset) % 3) > 0;
        (has_neighbor(1) || has_neighbor(2)).then_some(axis)
    }

    /// Returns right-handed half axes whose Z axis is `normal_axis`.
    fn order_axes(&self, normal_axis: usize) -> Mat3 {
        let matrix = Mat3::from(self.world_from_cube.matrix3);
        let [x_axis, y_axis, z_axis] =
            [1, 2, 0].map(|offset| matrix.col((normal_axis + offset) % 3));
        Mat3::from_cols(x_axis, y_axis, z_axis * matrix.determinant().signum())
    }
}
