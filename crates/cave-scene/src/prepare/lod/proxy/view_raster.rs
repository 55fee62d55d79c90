//! Rasterizes a prototype from all sides, to measure which of its surfaces are visible.

use cave_geometry::Aabb;
use glam::{Affine3A, Mat3, Quat, UVec2, Vec2, Vec3, Vec3Swizzles};

use super::surface::{Surface, TrianglePoint};
use crate::prepare::lod::splat::Splat;

/// The views look from the corners of a cube.
pub(super) const VIEW_COUNT: usize = 8;
/// The cube's rotation, before normalization. It keeps pixel rows from aligning with lattices.
const CUBE_ROTATION: Quat = Quat::from_xyzw(0.07, 0.11, 0.05, 1.0);
/// A point's half thickness as a splat, in pixels.
const SAMPLE_HALF_EXTENT: f32 = 0.2;
/// 2³² divided by the golden ratio, which scatters consecutive numbers evenly.
const NOISE_MULTIPLIER: u32 = 0x9e37_79b9;

/// An orthographic view. Raster space is in pixels, and its Z axis points at the viewer.
#[derive(Clone, Copy)]
pub(super) struct View {
    raster_from_mesh: Affine3A,
    size: UVec2,
    /// In mesh units.
    pub pixel_size: f32,
}

/// The nearest surface in one pixel.
#[derive(Clone, Copy)]
pub(super) struct Fragment {
    /// The Z coordinate in raster space.
    pub depth: f32,
    pub surface_index: usize,
    pub point: TrianglePoint,
    pub is_front: bool,
}

fn get_view_direction(view_index: usize) -> Vec3 {
    let signs = [1, 2, 4].map(|bit| if view_index & bit == 0 { -1.0 } else { 1.0 });
    CUBE_ROTATION.normalize() * Vec3::from(signs).normalize()
}

/// Returns `value.ceil() as u32`, without the library call that baseline x86-64 needs for `ceil`.
fn round_up(value: f32) -> u32 {
    let truncated = value as u32;
    truncated.saturating_add(u32::from((truncated as f32) < value))
}

impl View {
    /// Returns the views that contain `bounds`.
    pub fn surround_box(bounds: &Aabb, pixel_size: f32) -> [Self; VIEW_COUNT] {
        std::array::from_fn(|view_index| {
            let direction = get_view_direction(view_index);
            let (right, up) = direction.any_orthonormal_pair();
            let matrix = Mat3::from_cols(right, up, direction).transpose() / pixel_size;
            let size = matrix.abs() * bounds.size().as_vec3();
            let translation = size / 2.0 - matrix * bounds.center().as_vec3();
            Self {
                raster_from_mesh: Affine3A::from_mat3_translation(matrix, translation),
                size: size.xy().ceil().as_uvec2(),
                pixel_size,
            }
        })
    }

    /// Returns the pixel coordinates of `position`.
    pub fn project_point(&self, position: Vec3) -> Vec2 {
        self.raster_from_mesh.transform_point3(position).xy()
    }

    /// Returns the index of the pixel that has `position`, which must be within the view's bounds.
    pub fn find_pixel_index(&self, position: Vec3) -> usize {
        let pixel = self.project_point(position).as_uvec2();
        (pixel.y * self.size.x + pixel.x) as usize
    }

    /// Returns the fragment of each pixel, row by row.
    pub fn rasterize(&self, surfaces: &[Surface]) -> Vec<Option<Fragment>> {
        let mut fragments: Vec<Option<Fragment>> = vec![None; self.size.element_product() as usize];
        for (surface_index, surface) in surfaces.iter().enumerate() {
            let vertices = surface.mesh.vertices.iter();
            let positions = Vec::from_iter(
                vertices
                    .map(|vertex| self.raster_from_mesh.transform_point3(vertex.position.into())),
            );
            for &corners in surface.mesh.indices.as_chunks::<3>().0 {
                let triangle = corners.map(|index| positions[index as usize]);
                let [first, second, third] = triangle.map(Vec3::xy);
                let is_front = (second - first).perp_dot(third - first) > 0.0;
                if !is_front && !surface.material.double_sided {
                    continue;
                }
                let depths = Vec3::from(triangle.map(|position| position.z));
                self.visit_covered_pixels(triangle, |pixel_index, weights| {
                    let depth = depths.dot(weights);
                    let point = TrianglePoint { corners, weights };
                    let pixel = &mut fragments[pixel_index];
                    // It differs between the layers of one pixel, so that their opacities combine.
                    let noise = (depth.to_bits().wrapping_add(pixel_index as u32))
                        .wrapping_mul(NOISE_MULTIPLIER);
                    if pixel.is_none_or(|old| depth > old.depth)
                        && !surface.is_cut_out(&point, noise as f32 / u32::MAX as f32)
                    {
                        *pixel = Some(Fragment { depth, surface_index, point, is_front });
                    }
                });
            }
        }
        fragments
    }

    /// Calls `visit(pixel_index, barycentric_coordinates)` for each pixel centre in `triangle`.
    fn visit_covered_pixels(&self, triangle: [Vec3; 3], mut visit: impl FnMut(usize, Vec3)) {
        let [first, second, third] = triangle.map(|position| position.xy() - 0.5);
        let start = UVec2::from(first.min(second).min(third).to_array().map(round_up));
        let end = (first.max(second).max(third) + 1.0).as_uvec2().min(self.size);
        let doubled_area = (second - first).perp_dot(third - first);
        if start.cmpge(end).any() || !doubled_area.is_normal() {
            return;
        }
        let edges = [third - second, first - third, second - first];
        let column_step = Vec3::from(edges.map(|edge| -edge.y)) / doubled_area;
        let row_step = Vec3::from(edges.map(|edge| edge.x)) / doubled_area;
        for row in start.y..end.y {
            // These are the weights in the column of the first corner.
            let row_weights = Vec3::X + row_step * (row as f32 - first.y);
            let zero_columns = first.x - row_weights / column_step;
            let left = Vec3::select(column_step.cmpgt(Vec3::ZERO), zero_columns, Vec3::ZERO);
            let right = Vec3::select(column_step.cmplt(Vec3::ZERO), zero_columns, Vec3::MAX);
            let first_column = start.x.max(round_up(left.max_element()));
            let end_column = end.x.min((right.min_element() + 1.0) as u32);
            for column in first_column..end_column {
                let weights = row_weights + column_step * (column as f32 - first.x);
                visit((row * self.size.x + column) as usize, weights);
            }
        }
    }

    /// Returns the piece of surface that `fragment` represents. The pieces from all views add up to
    /// the visible area.
    pub fn create_splat(&self, surfaces: &[Surface], fragment: &Fragment) -> Splat {
        let surface = &surfaces[fragment.surface_index];
        let point = &fragment.point;
        let corners =
            point.corners.map(|index| Vec3::from(surface.mesh.vertices[index as usize].position));
        let [first, second, third] = corners;
        let normal = (second - first).cross(third - first).normalize_or_zero();
        Splat {
            center: Mat3::from_cols(first, second, third) * point.weights,
            half_axes: Mat3::IDENTITY * (SAMPLE_HALF_EXTENT * self.pixel_size),
            area: self.pixel_size * self.pixel_size / VIEW_COUNT as f32,
            normal: if fragment.is_front { normal } else { -normal },
            front: Vec3::ZERO,
            is_tile: false,
            color: surface.compute_color(point).truncate(),
            emissive: surface.compute_emissive(point),
            metallic_roughness: surface.compute_metallic_roughness(point),
        }
    }
}
