//! Builds the rows of the mesh group and LOD tables, and a draw for each LOD. It uses no GPU.

use std::ops::Range;

use cave_scene::{
    AlphaMode, LodLevel, Material, RenderMesh, RenderScene, Topology, compute_max_scale,
};
use glam::Vec4;

use super::batch::{BatchKey, PipelineKey, VertexFormat};
use super::geometry::{Geometry, MeshLocation, create_pipeline_key, select_batch_resources};
use super::geometry_buffers::QUAD_INDICES;
use super::page_layout::PAGE_BYTES;
use super::texture_layout::TextureArrayLayout;
use crate::shader_types::{GpuDraw, GpuLod, GpuMeshGroup, NO_PAGE};

/// Each mesh has a group of objects that are not mirrored, followed by one of those that are.
pub(super) const GROUPS_PER_MESH: usize = 2;
/// A point's width as a multiple of the cloud's point spacing. The overlap closes the gaps.
const POINT_OVERLAP: f32 = 1.4;
/// How far a surface may extend beyond its projected box, because vertices snap to subpixels.
const SURFACE_MARGIN_PIXELS: f32 = 1.0 / 32.0;
/// How far a line or a point may extend beyond its projected box, because it fills whole pixels.
const LINE_MARGIN_PIXELS: f32 = 1.0;
/// A smaller cloud is cheap as quads, which are antialiased.
const MIN_COMPUTE_POINTS: usize = 4096;
/// The compute shader draws a cluster's instances one after another.
const MAX_COMPUTE_INSTANCES: u32 = 16;
/// Triangles are lit for each vertex if their edges are shorter than this multiple of the LOD error.
const MAX_VERTEX_LIT_EDGE: f32 = 4.0;
/// The same limit where no shadow, spot or highlight can lie between the vertices.
const MAX_MATTE_VERTEX_LIT_EDGE: f32 = 32.0;
const MIN_MATTE_ROUGHNESS: f32 = 0.5;

/// A draw that has no position in the draw table yet.
pub(super) struct UnsortedDraw {
    pub batch_key: BatchKey,
    pub lod_index: u32,
    pub object_count: u32,
    /// Only the fields that do not depend on its position are set.
    pub draw: GpuDraw,
}

#[derive(Default)]
pub(super) struct MeshTables {
    pub mesh_groups: Vec<GpuMeshGroup>,
    pub lods: Vec<GpuLod>,
    pub draws: Vec<UnsortedDraw>,
    /// For each mesh.
    pub locations: Vec<MeshLocation>,
}

/// The objects of one mesh with one handedness.
struct GroupSource<'a> {
    mesh: &'a RenderMesh,
    location: MeshLocation,
    batch_key: BatchKey,
    object_count: u32,
    /// In mesh units.
    point_size: f32,
    /// A level is lit for each vertex if its edges are shorter than this multiple of its error.
    max_vertex_lit_edge: f32,
}

impl MeshTables {
    /// Adds every mesh to `geometry`. `group_sizes` has the number of objects of each mesh group.
    pub fn new(
        scene: &RenderScene,
        geometry: &mut Geometry,
        texture_layout: &TextureArrayLayout,
        group_sizes: &[u32],
        point_sizes: &[f32],
        has_shadows: bool,
    ) -> Self {
        let has_shadows_or_punctual_lights = has_shadows || !scene.lights.is_empty();
        let mut tables = Self::default();
        tables.mesh_groups.reserve_exact(GROUPS_PER_MESH * scene.meshes.len());
        let level_count = scene.meshes.iter().map(|mesh| mesh.cluster.levels.len()).sum();
        tables.lods.reserve(level_count);
        tables.draws.reserve(level_count);
        for (mesh_index, mesh) in scene.meshes.iter().enumerate() {
            let material = &scene.materials[mesh.material];
            let location = geometry.locate_mesh(mesh_index, mesh);
            let pipeline_key = create_pipeline_key(mesh, material);
            let resources = select_batch_resources(mesh, texture_layout);
            let max_vertex_lit_edge =
                select_max_vertex_lit_edge(pipeline_key, material, has_shadows_or_punctual_lights);
            tables.locations.push(location);
            for mirrored in [false, true] {
                tables.add_group(&GroupSource {
                    mesh,
                    location,
                    batch_key: BatchKey {
                        is_compute: false,
                        has_small_triangles: false,
                        pipeline_key: PipelineKey { mirrored, ..pipeline_key },
                        resources,
                        has_wide_indices: mesh.cluster.has_wide_indices,
                        has_app_meshes: scene.shape_ranges.meshes.contains(&mesh_index),
                        buffer_index: location.buffer_index as u32,
                    },
                    object_count: group_sizes[get_group_index(mesh_index, mirrored)],
                    point_size: point_sizes[mesh_index],
                    max_vertex_lit_edge,
                });
            }
        }
        tables
    }

    fn add_group(&mut self, group: &GroupSource) {
        let levels = if group.object_count > 0 { &group.mesh.cluster.levels[..] } else { &[] };
        let first_lod = self.lods.len() as u32;
        for level in levels {
            self.add_level(group, level, false);
        }
        let lods = first_lod..self.lods.len() as u32;
        if group.allows_compute() {
            for level in levels {
                self.add_level(group, level, true);
            }
        }
        self.mesh_groups.push(group.create_row(lods));
    }

    fn add_level(&mut self, group: &GroupSource, level: &LodLevel, is_compute: bool) {
        let MeshLocation { page, offsets, .. } = group.location;
        let page = page.unwrap_or(NO_PAGE);
        let first_vertex = offsets.base_vertex + level.first_vertex;
        let mut lod = GpuLod {
            error: level.error,
            point_page: NO_PAGE,
            box_margin: level.padding,
            group_index: self.mesh_groups.len() as u32,
            ..GpuLod::default()
        };
        let mut draw = GpuDraw {
            index_count: level.range.len() as u32,
            page,
            is_compute: is_compute.into(),
            ..GpuDraw::default()
        };
        if group.mesh.topology == Topology::Points {
            lod.first_point = first_vertex;
            lod.point_page = page;
            draw.index_count *= if is_compute { 1 } else { QUAD_INDICES.len() as u32 };
        } else {
            draw.first_index = offsets.first_index + level.range.start;
            draw.base_vertex = first_vertex;
            draw.vertices_per_page = (PAGE_BYTES / group.mesh.cluster.vertex_stride) as u32;
        }
        let has_small_triangles = level.edge_length < group.max_vertex_lit_edge * level.error;
        self.draws.push(UnsortedDraw {
            batch_key: BatchKey { is_compute, has_small_triangles, ..group.batch_key },
            lod_index: self.lods.len() as u32,
            object_count: group.object_count,
            draw,
        });
        self.lods.push(lod);
    }
}

impl GroupSource<'_> {
    fn allows_compute(&self) -> bool {
        let cluster = &self.mesh.cluster;
        let is_large = cluster.parent_lod.is_some()
            || cluster.levels.first().is_some_and(|level| level.range.len() >= MIN_COMPUTE_POINTS);
        self.mesh.topology == Topology::Points
            && self.batch_key.pipeline_key.alpha_mode == AlphaMode::Opaque
            && self.object_count <= MAX_COMPUTE_INSTANCES
            && is_large
    }

    /// `lods` is the group's range in the LOD table. Its bounds are padded by its point size.
    fn create_row(&self, lods: Range<u32>) -> GpuMeshGroup {
        let Self { mesh, point_size, .. } = *self;
        let PipelineKey { alpha_mode, mirrored, .. } = self.batch_key.pipeline_key;
        let cluster = &mesh.cluster;
        let is_surface = mesh.topology == Topology::Triangles;
        // Isolated points would flicker without antialiasing, so their spacing counts too.
        let compute_point_size = point_size.max(POINT_OVERLAP * cluster.point_spacing);
        GpuMeshGroup {
            bounding_sphere: cluster.bounding_sphere + Vec4::W * point_size,
            first_lod: lods.start,
            end_lod: lods.end,
            point_size,
            is_transparent: (alpha_mode == AlphaMode::Blend).into(),
            box_center: mesh.bounds.center().as_vec3(),
            margin_pixels: if is_surface { SURFACE_MARGIN_PIXELS } else { LINE_MARGIN_PIXELS },
            box_half_extent: mesh.bounds.size().as_vec3() / 2.0 + point_size,
            parent_error: cluster.parent_lod.map_or(-1.0, |parent| parent.error),
            lod_sphere: cluster.lod_sphere,
            parent_lod_sphere: cluster.parent_lod.map_or(Vec4::ZERO, |parent| parent.sphere),
            material_index: mesh.material as u32,
            proxy_group: mesh.proxy.map_or(0, |proxy| get_group_index(proxy, mirrored)) as u32,
            compute_point_size: if self.allows_compute() { compute_point_size } else { -1.0 },
            padding: 0,
        }
    }
}

fn select_max_vertex_lit_edge(
    key: PipelineKey,
    material: &Material,
    has_shadows_or_punctual_lights: bool,
) -> f32 {
    if key.alpha_mode != AlphaMode::Opaque || key.vertex_format == VertexFormat::Textured {
        0.0
    } else if has_shadows_or_punctual_lights || material.roughness < MIN_MATTE_ROUGHNESS {
        MAX_VERTEX_LIT_EDGE
    } else {
        MAX_MATTE_VERTEX_LIT_EDGE
    }
}

pub(super) fn get_group_index(mesh_index: usize, is_mirrored: bool) -> usize {
    GROUPS_PER_MESH * mesh_index + usize::from(is_mirrored)
}

/// Returns each mesh's point size in mesh units, which is zero for triangles and lines.
pub(super) fn compute_point_sizes(scene: &RenderScene, fixed_point_size: Option<f64>) -> Vec<f32> {
    let mut point_sizes: Vec<f32> =
        scene.meshes.iter().map(|mesh| mesh.cluster.point_spacing * POINT_OVERLAP).collect();
    if let Some(world_size) = fixed_point_size {
        for object in &scene.objects {
            if scene.meshes[object.mesh].topology == Topology::Points {
                let scale = compute_max_scale(object.transform.matrix3);
                point_sizes[object.mesh] = (world_size / scale) as f32;
            }
        }
    }
    point_sizes
}
