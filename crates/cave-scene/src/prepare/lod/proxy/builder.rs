//! Selects the errors of a proxy's levels, and builds them.

use std::f32::consts::SQRT_2;

use cave_geometry::Aabb;
use glam::Vec3;

use super::level::{ProxyLevel, ReferenceImages};
use super::oriented_box::fit_oriented_box;
use super::packing::pack_proxy_levels;
use super::surface::Surface;
use crate::load_guard::check_cancellation;
use crate::model::{AlphaMode, Material, Mesh, PackedColor, TextureSlot, Vertex};
use crate::prepare::lod::mesh_cluster::{LodLevel, MeshCluster, ProxySummary};
use crate::prepare::lod::simplify::{BorderMode, SimplifiedMesh, SimplifyTarget, simplify_mesh};
use crate::prepare::lod::splat::{CELL_SIZE_PER_ERROR, MIN_ONE_SIDED_LENGTH, Splat};

/// The largest ratio of a prototype's diagonal to the error of its finest proxy level.
const MAX_DETAIL: f32 = 128.0;
/// The largest ratio of a mesh's diagonal to the error at which vertex colours replace its textures,
/// or opaque splats replace its transparency.
const MAX_MATERIAL_DETAIL: f32 = 8.0;
/// The largest ratio of a prototype's diagonal to the error at which splats may replace all of it.
const MAX_SPLAT_DETAIL: f32 = 16.0;
/// Splats may replace a prototype at any error if this percentage of them is sparse.
const MIN_SPARSE_PERCENT: usize = 90;
/// The reference images of a level have at least this many pixels for each LOD error.
const MIN_PIXELS_PER_ERROR: f32 = 1.5;
/// The reference images of the coarsest levels have at most this many pixels along the diagonal.
const MAX_COARSE_RESOLUTION: f32 = 48.0;
const MIN_RESOLUTION: f32 = 12.0;
/// A level is simplified from the previous one if its source has more triangles than this.
const MAX_SOURCE_TRIANGLES: usize = 2000;
/// A level is kept if it has at most this percentage of the triangles of the previous one.
const MAX_KEPT_PERCENT: usize = 85;
/// A proxy starts at a level that has at most this percentage of the triangles that it replaces.
const MAX_PROXY_PERCENT: usize = 80;
/// No finer level is baked after this many consecutive ones that exceed that percentage.
const MAX_COSTLY_LEVELS: usize = 2;

/// `own_levels` has the levels of each surface's mesh.
pub(super) fn build_proxy(
    surfaces: &[Surface],
    own_levels: &[&[LodLevel]],
    instance_count_log2: u32,
) -> Option<MeshCluster> {
    check_cancellation();
    let source_volumes = MeshCluster::with_bounds_of(surfaces.iter().map(|surface| surface.mesh));
    let bounds = source_volumes.bounds();
    let diagonal = bounds.size().length() as f32;
    if !diagonal.powi(4).is_normal() {
        return None;
    }
    // The effort follows the number of triangles that the proxy can save.
    let triangle_count: usize = surfaces.iter().map(|surface| surface.mesh.primitive_count()).sum();
    let total_count = triangle_count as f32 * (1_u64 << instance_count_log2) as f32;
    let resolution = (total_count.sqrt() / 2.0).clamp(MIN_RESOLUTION, MAX_COARSE_RESOLUTION);
    let detail = (total_count.sqrt() / 4.0).min(4.0 * (triangle_count as f32).sqrt());
    let residual_counts =
        Vec::from_iter(own_levels.iter().map(|levels| count_own_triangles(levels, f32::MAX)));
    // Where the meshes' own levels end early, the proxy starts at about one triangle for each pixel.
    let residual_detail = (residual_counts.iter().sum::<usize>() as f32).sqrt();
    let mut min_error = diagonal / detail.max(residual_detail).min(MAX_DETAIL);
    for (surface, residual_count) in surfaces.iter().zip(residual_counts) {
        if let Some(max_detail) = find_max_detail(surface, residual_count) {
            min_error = min_error.max(surface.mesh.bounds.size().length() as f32 / max_detail);
        }
    }

    let reference = ReferenceImages::render(surfaces, &bounds, diagonal / resolution);
    let splat = (!reference.samples.is_empty()).then(|| reference.get_merged_splat())?;
    let front = compute_front(&reference.samples);
    let splat_error = bounds.size().max_element() as f32 / CELL_SIZE_PER_ERROR;
    let errors = std::iter::successors(Some(splat_error / SQRT_2), |error| Some(error / SQRT_2));
    let errors = Vec::from_iter(errors.take_while(|&error| error >= min_error));

    let is_costly = |level: &ProxyLevel| {
        let counts = own_levels.iter().map(|levels| count_own_triangles(levels, level.error));
        100 * level.count_triangles() > MAX_PROXY_PERCENT * counts.sum::<usize>()
    };
    let simplified = simplify_surfaces(surfaces, &errors, &splat);
    let mut levels = bake_levels(surfaces, &bounds, reference, simplified, is_costly);
    levels.push(ProxyLevel { error: splat_error, meshes: Vec::new(), splats: vec![splat] });
    // The single splat is always kept, because the hierarchy relies on it.
    let costly_count = levels.iter().rposition(is_costly).map_or(0, |index| index + 1);
    levels.drain(..costly_count.min(levels.len() - 1));
    for splat in levels.iter_mut().flat_map(|level| &mut level.splats) {
        splat.front = front;
    }
    let summary = ProxySummary {
        splat: Splat { front, ..splat },
        mesh_from_cube: fit_oriented_box(surfaces, &bounds),
        is_double_sided: is_double_sided(surfaces),
    };
    Some(MeshCluster {
        lod_sphere: source_volumes.lod_sphere,
        proxy_summary: Some(Box::new(summary)),
        ..pack_proxy_levels(&levels, bounds)
    })
}

/// Returns the number of triangles of the one of `levels` that is drawn at `error`.
fn count_own_triangles(levels: &[LodLevel], error: f32) -> usize {
    levels.iter().rfind(|level| level.error <= error).map_or(0, |level| level.range.len() / 3)
}

/// Returns the mean normal of `samples` if they form a flat, one-sided sheet, and otherwise zero.
fn compute_front(samples: &[Splat]) -> Vec3 {
    let mean = samples.iter().map(|sample| sample.normal).sum::<Vec3>() / samples.len() as f32;
    if mean.length() >= MIN_ONE_SIDED_LENGTH { mean } else { Vec3::ZERO }
}

/// Returns the largest ratio of the diagonal of `surface` to the error at which a proxy may replace
/// it, if a proxy visibly changes its material. That is accepted earlier if it has tiny triangles.
fn find_max_detail(surface: &Surface, residual_count: usize) -> Option<f32> {
    let is_textured = surface.is_solid && surface.material.textures.iter().any(Option::is_some);
    let is_blended = surface.material.alpha_mode == AlphaMode::Blend;
    (is_textured || is_blended)
        .then(|| MAX_MATERIAL_DETAIL.max((residual_count as f32).sqrt() / 2.0))
}

/// Returns a level without splats for each of the descending `errors`. Small pieces may vanish, and
/// meshes that are not solid always do.
fn simplify_surfaces(surfaces: &[Surface], errors: &[f32], mean: &Splat) -> Vec<ProxyLevel> {
    let mut levels =
        Vec::from_iter(errors.iter().map(|&error| ProxyLevel { error, ..Default::default() }));
    if errors.is_empty() {
        return levels;
    }
    for surface in surfaces.iter().filter(|surface| surface.is_solid) {
        let needs_back_faces = surface.material.double_sided && !is_double_sided(surfaces);
        let is_textured = surface.material.texture(TextureSlot::BaseColor).is_some();
        let vertices = Vec::from_iter(surface.mesh.vertices.iter().map(|vertex| {
            let own_color = vertex.color.to_linear() * surface.material.color.truncate();
            let color = if is_textured { mean.color } else { own_color };
            let color = PackedColor::from_linear(color.extend(1.0));
            Vertex { position: vertex.position, normal: vertex.normal, color, ..Vertex::default() }
        }));
        let mesh = Mesh::from_welded_vertices(&vertices, surface.mesh.indices.clone());
        let mut source = SimplifiedMesh { mesh, error: 0.0 };
        for level in levels.iter_mut().rev() {
            let remaining_error = (level.error.powi(2) - source.error.powi(2)).sqrt();
            let target = SimplifyTarget {
                triangle_count: 0,
                max_relative_error: remaining_error / source.mesh.bounds.size().length() as f32,
                border_mode: BorderMode::Free,
            };
            let mesh = simplify_mesh(&source.mesh, target).mesh;
            if mesh.indices.is_empty() {
                break;
            }
            if source.mesh.primitive_count() > MAX_SOURCE_TRIANGLES {
                source = SimplifiedMesh { mesh: mesh.clone(), error: level.error };
            }
            if needs_back_faces {
                level.meshes.push(create_back_faces(&mesh));
            }
            level.meshes.push(mesh);
        }
    }
    levels
}

/// Returns whether the proxy's material is double-sided.
fn is_double_sided(surfaces: &[Surface]) -> bool {
    surfaces.iter().all(|surface| surface.material.double_sided)
}

fn create_back_faces(mesh: &Mesh) -> Mesh {
    let mut back_faces = mesh.clone();
    back_faces.indices.reverse();
    for vertex in back_faces.vertices.iter_mut().filter(|vertex| vertex.normal != 0) {
        *vertex = vertex.with_normal(-vertex.normal());
    }
    back_faces
}

/// Bakes the levels of `simplified`, which go from coarse to fine. Returns those that save enough
/// triangles, from fine to coarse.
fn bake_levels(
    surfaces: &[Surface],
    bounds: &Aabb,
    mut reference: ReferenceImages,
    simplified: Vec<ProxyLevel>,
    is_costly: impl Fn(&ProxyLevel) -> bool,
) -> Vec<ProxyLevel> {
    let material = Material { double_sided: is_double_sided(surfaces), ..Material::default() };
    let mut levels = Vec::new();
    for ProxyLevel { error, meshes, .. } in simplified {
        check_cancellation();
        let last_levels = levels.last_chunk::<MAX_COSTLY_LEVELS>();
        if last_levels.is_some_and(|levels| levels.iter().all(&is_costly)) {
            break;
        }
        if reference.pixel_size() > error / MIN_PIXELS_PER_ERROR {
            reference =
                ReferenceImages::render(surfaces, bounds, error / (SQRT_2 * MIN_PIXELS_PER_ERROR));
        }
        let create_surface = |mesh| Surface::new(mesh, &material, &[]);
        let baked = reference.bake_level(&Vec::from_iter(meshes.iter().map(create_surface)), error);
        let unmeshed = reference.create_unmeshed_level(error);
        levels.push(if is_better_than_mesh(&unmeshed, &baked, bounds) { unmeshed } else { baked });
    }
    let mut max_triangle_count = usize::MAX;
    levels.reverse();
    levels.retain(|level| {
        let is_useful = (1..=max_triangle_count).contains(&level.count_triangles());
        if is_useful {
            max_triangle_count = level.count_triangles() * MAX_KEPT_PERCENT / 100;
        }
        is_useful
    });
    levels
}

/// A mesh has the better silhouette and shading, so splats must halve its cost. They may not replace
/// large closed surfaces, in which they would leave gaps.
fn is_better_than_mesh(unmeshed: &ProxyLevel, meshed: &ProxyLevel, bounds: &Aabb) -> bool {
    let ProxyLevel { error, splats, .. } = unmeshed;
    let sparse_count = splats.iter().filter(|splat| splat.is_sparse(*error)).count();
    let is_small = bounds.size().length() as f32 <= MAX_SPLAT_DETAIL * error;
    (is_small || 100 * sparse_count >= MIN_SPARSE_PERCENT * splats.len())
        && 2 * unmeshed.count_triangles() <= meshed.count_triangles()
}
