//! Builds one level of a proxy, by comparing images of a simplified mesh with those of the original.
//!
//! The mesh gets the colours of the details that it covers. Whatever it does not cover becomes splats.

use std::cell::OnceCell;
use std::ops::RangeInclusive;

use cave_geometry::Aabb;
use glam::{Vec3, Vec4};

use super::coverage::merge_samples;
use super::surface::Surface;
use super::view_raster::{Fragment, VIEW_COUNT, View};
use crate::model::{Mesh, PackedColor, Topology, Vertex};
use crate::prepare::lod::splat::Splat;

/// The mesh covers a detail that is within this multiple of the LOD error, along the view direction.
const DEPTH_TOLERANCE_PER_ERROR: f32 = 3.0;
/// The weight of a vertex's original colour, in pixels.
const ORIGINAL_COLOR_WEIGHT: f32 = 0.25;
/// These are the splats of a prototype that is two cells wide. On a round one they are tangent to its
/// surface, and leave a hole where the cells meet.
const SPLAT_COUNTS_WITH_CORE: RangeInclusive<usize> = 4..=12;
/// The size of the splat that closes that hole, relative to the prototype.
const CORE_SCALE: f32 = 0.6;

/// One level of a proxy or an aggregate.
#[derive(Default)]
pub(in crate::prepare) struct ProxyLevel {
    pub error: f32,
    /// Their colours include those of the materials.
    pub meshes: Vec<Mesh>,
    pub splats: Vec<Splat>,
}

/// The images of a prototype in full detail.
pub(super) struct ReferenceImages {
    views: [View; VIEW_COUNT],
    /// For each view and pixel, the depth and the index in `samples`.
    pixels: [Vec<Option<(f32, u32)>>; VIEW_COUNT],
    pub samples: Vec<Splat>,
    merged_splat: OnceCell<Splat>,
}

impl ProxyLevel {
    pub fn count_triangles(&self) -> usize {
        let quad_count = self.splats.iter().filter(|splat| !splat.is_sparse(self.error)).count();
        self.meshes.iter().map(Mesh::primitive_count).sum::<usize>()
            + self.splats.len()
            + quad_count
    }
}

impl ReferenceImages {
    pub fn render(surfaces: &[Surface], bounds: &Aabb, pixel_size: f32) -> Self {
        let views = View::surround_box(bounds, pixel_size);
        let mut samples = Vec::new();
        let pixels = views.map(|view| {
            let mut add_sample = |fragment: Fragment| {
                samples.push(view.create_splat(surfaces, &fragment));
                (fragment.depth, samples.len() as u32 - 1)
            };
            view.rasterize(surfaces).into_iter().map(|pixel| pixel.map(&mut add_sample)).collect()
        });
        Self { views, pixels, samples, merged_splat: OnceCell::new() }
    }

    /// Returns the splat of the whole prototype. There must be a sample.
    pub fn get_merged_splat(&self) -> Splat {
        *self.merged_splat.get_or_init(|| Splat::merge(&self.samples))
    }

    pub fn pixel_size(&self) -> f32 {
        self.views[0].pixel_size
    }

    pub fn create_unmeshed_level(&self, error: f32) -> ProxyLevel {
        let mut splats = merge_samples(&self.samples, &self.views[0], error);
        if SPLAT_COUNTS_WITH_CORE.contains(&splats.len()) {
            splats.extend(self.create_core_splat());
        }
        ProxyLevel { error, meshes: Vec::new(), splats }
    }

    /// Returns a splat within the prototype, if its centre is opaque in every view.
    fn create_core_splat(&self) -> Option<Splat> {
        let whole = self.get_merged_splat();
        let is_opaque = self.views.iter().zip(&self.pixels).all(|(view, pixels)| {
            pixels.get(view.find_pixel_index(whole.center)).is_some_and(Option::is_some)
        });
        let core = Splat { half_axes: CORE_SCALE * whole.half_axes, ..whole };
        is_opaque.then(|| Splat { area: core.compute_box_area(), ..core })
    }

    /// Completes `simplified`, whose vertex colours include those of its materials.
    pub fn bake_level(&self, simplified: &[Surface], error: f32) -> ProxyLevel {
        let depth_tolerance = DEPTH_TOLERANCE_PER_ERROR * error / self.pixel_size();
        // For each vertex, the weighted sum of the colour errors around it, and of the weights.
        let mut residuals = Vec::from_iter(
            simplified.iter().map(|surface| vec![Vec4::ZERO; surface.mesh.vertices.len()]),
        );
        let mut uncovered = Vec::new();
        let mut excess_count = 0_usize;
        for (view, pixels) in self.views.iter().zip(&self.pixels) {
            for (pixel, fragment) in pixels.iter().zip(view.rasterize(simplified)) {
                let Some((depth, sample_index)) = *pixel else {
                    excess_count += usize::from(fragment.is_some());
                    continue;
                };
                let sample = &self.samples[sample_index as usize];
                match fragment.filter(|fragment| fragment.depth > depth - depth_tolerance) {
                    None => uncovered.push(*sample),
                    Some(Fragment { surface_index, point, depth: mesh_depth, .. })
                        if mesh_depth < depth + depth_tolerance =>
                    {
                        let mesh = simplified[surface_index].mesh;
                        let color =
                            point.interpolate(mesh, |vertex| vertex.color.to_linear().extend(0.0));
                        let residual = sample.color.extend(1.0) - color;
                        for (index, weight) in
                            point.corners.into_iter().zip(point.weights.to_array())
                        {
                            residuals[surface_index][index as usize] += weight * residual;
                        }
                    }
                    Some(_) => {}
                }
            }
        }
        // A silhouette that has only moved loses as many pixels as it gains, and needs no splats.
        let missing_fraction = 1.0 - excess_count as f32 / uncovered.len().max(1) as f32;
        for sample in &mut uncovered {
            sample.area *= missing_fraction;
        }
        let meshes = simplified.iter().zip(residuals);
        ProxyLevel {
            error,
            meshes: meshes.map(|(surface, residuals)| recolor_mesh(surface, &residuals)).collect(),
            splats: merge_samples(&uncovered, &self.views[0], error),
        }
    }
}

fn recolor_mesh(surface: &Surface, residuals: &[Vec4]) -> Mesh {
    let recolor_vertex = |(vertex, residual): (&Vertex, &Vec4)| {
        let correction: Vec3 = residual.truncate() / (residual.w + ORIGINAL_COLOR_WEIGHT);
        let color = PackedColor::from_linear((vertex.color.to_linear() + correction).extend(1.0));
        Vertex { color, ..*vertex }
    };
    let vertices = surface.mesh.vertices.iter().zip(residuals).map(recolor_vertex).collect();
    Mesh::new(Topology::Triangles, vertices, surface.mesh.indices.clone(), 0)
}
