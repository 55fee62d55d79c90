//! The owner of a scene's geometry, tables and batches on the GPU.

use std::mem::take;
use std::ops::Range;
use std::time::Duration;

use cave_geometry::{Aabb, Plane};
use cave_scene::{
    Bvh, DrawList, HierarchyQuery, LodHierarchy, OrbitingObject, RenderScene, Topology,
    reserve_memory,
};
use wgpu::IndexFormat;

use super::animated_instances::AnimatedInstances;
use super::app_instances::AppInstances;
use super::batch::{Batch, BatchResources, ComputePointBatch};
use super::draw_tables::{BatchRange, DrawTables};
use super::geometry_buffers::GeometryBuffers;
use super::material_textures::MaterialTextures;
use super::materials::upload_materials;
use super::page_index::{ObjectSet, PageIndex};
use super::table_buffers::TableBuffers;
use super::texture_index::TextureIndex;
use super::texture_layout::TextureSet;
use super::transparent_object::TransparentObject;
use crate::bind_groups::BindGroupLayouts;
use crate::error::RenderError;
use crate::gpu::Gpu;
use crate::settings::RenderSettings;
use crate::shader_types::GpuObject;

/// A frame's candidates include at most this many ranges besides those of the BVH, the hierarchy and the pages.
const MAX_EXTRA_RANGE_COUNT: usize = 2;
/// The memory that building the tables takes for each object: its row, its bounds and its indices.
const TABLE_BYTES_PER_OBJECT: usize = 3 * size_of::<GpuObject>();

/// The result of culling on the CPU. It is kept to avoid allocations in each frame.
#[derive(Default)]
pub(crate) struct Candidates {
    /// The objects that the GPU tests.
    pub objects: Vec<Range<u32>>,
    /// The pages that the objects which pass may draw. They may repeat.
    pub pages: Vec<u32>,
}

pub(crate) struct GpuScene {
    pub tables: TableBuffers,
    pub geometry: GeometryBuffers,
    pub page_index: PageIndex,
    pub materials: wgpu::TextureView,
    pub textures: MaterialTextures,
    pub texture_index: TextureIndex,
    /// In drawing order.
    pub batches: Vec<Batch>,
    pub compute_point_batches: Vec<ComputePointBatch>,
    /// Sorted by object index.
    pub transparent_objects: Vec<TransparentObject>,
    pub has_point_clouds: bool,
    hierarchy: LodHierarchy,
    first_bvh_object: u32,
    bvh: Bvh,
    static_object_count: u32,
    animated_instances: AnimatedInstances,
    app_instances: AppInstances,
}

impl GpuScene {
    pub fn upload(
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        mut scene: RenderScene,
        settings: &RenderSettings,
    ) -> Result<Self, RenderError> {
        // This is checked first, because building the tables of such a scene takes long.
        gpu.check_object_count(scene.objects.len())?;
        reserve_memory("the objects", scene.objects.len() * TABLE_BYTES_PER_OBJECT);

        let draw_tables = DrawTables::new(&scene, settings, gpu.has_block_compression());
        let animated_instances = AnimatedInstances::new(&scene, &draw_tables);
        let has_point_clouds = scene.meshes.iter().any(|mesh| mesh.topology == Topology::Points);
        // The tables have all that is still needed of the objects and meshes.
        cave_mmap::release_pages([take(&mut scene.objects).as_bytes()]);
        scene.meshes = Vec::new();
        let tables = TableBuffers::upload(gpu, &draw_tables)?;
        let geometry = GeometryBuffers::upload(gpu, layouts, draw_tables.geometry)?;
        let texture_layout = &draw_tables.texture_layout;
        let sources =
            texture_layout.create_sources(&take(&mut scene.images), gpu.has_block_compression());
        let mut textures = MaterialTextures::upload(gpu, sources, texture_layout.is_streamed)?;
        let batches = create_batches(&draw_tables.batches, &texture_layout.texture_sets, |set| {
            textures.create_bind_group(gpu, layouts, set)
        });
        scene.hierarchy.object_order = Default::default();
        Ok(Self {
            materials: upload_materials(gpu, &scene.materials, texture_layout)?,
            textures,
            texture_index: draw_tables.texture_index,
            batches,
            compute_point_batches: create_compute_batches(&draw_tables.batches),
            geometry,
            page_index: draw_tables.page_index,
            has_point_clouds,
            static_object_count: draw_tables.static_object_count,
            animated_instances,
            app_instances: AppInstances::new(
                gpu,
                &tables,
                &scene,
                draw_tables.part_overrides,
                draw_tables.first_app_object,
            )?,
            transparent_objects: draw_tables.transparent_objects,
            first_bvh_object: draw_tables.first_bvh_object,
            hierarchy: scene.hierarchy,
            bvh: draw_tables.bvh,
            tables,
        })
    }

    /// Returns the number of objects in use, including the current draw list's.
    pub fn object_count(&self) -> u32 {
        self.app_instances.object_range().end
    }

    pub fn has_app_instances(&self) -> bool {
        !self.app_instances.object_range().is_empty()
    }

    pub fn has_app_shadow_casters(&self) -> bool {
        self.app_instances.casts_shadows() && self.has_app_instances()
    }

    /// Returns the current draw list's clip plane, relative to the scene's origin.
    pub fn clip_plane(&self) -> Option<Plane> {
        self.app_instances.clip_plane()
    }

    /// Returns the bounds of the rigs' objects in the current pose, or `None` if there are none.
    pub fn rig_bounds(&self) -> Option<Aabb> {
        self.animated_instances.rig_bounds()
    }

    /// Uploads `draw_list`. Returns whether it changes which static geometry is drawn.
    pub fn upload_draw_list(&mut self, gpu: &Gpu, draw_list: &DrawList) -> bool {
        let has_changed_geometry = self.app_instances.upload_draw_list(
            gpu,
            &self.tables,
            &mut self.transparent_objects,
            draw_list,
        );
        self.page_index.set_moved_objects(self.app_instances.moved_objects());
        self.texture_index.set_moved_objects(self.app_instances.moved_objects());
        has_changed_geometry
    }

    /// Replaces the bind groups of the batches whose textures have changed.
    pub fn update_texture_bindings(&mut self, gpu: &Gpu, layouts: &BindGroupLayouts) {
        let modified_arrays = self.textures.take_modified_arrays();
        if modified_arrays.is_empty() {
            return;
        }
        for batch in &mut self.batches {
            let Some(set) = batch.texture_set else { continue };
            if set.iter().flatten().any(|binding| modified_arrays.contains(&binding.array_index)) {
                batch.texture_bind_group = Some(self.textures.create_bind_group(gpu, layouts, set));
            }
        }
    }

    /// Moves the animated and the orbiting objects to `time` on the cluster's clock.
    /// `orbit_replacements` are used instead of the scene's orbiting objects.
    pub fn animate_objects(
        &mut self,
        gpu: &Gpu,
        time: Duration,
        orbit_replacements: Option<&[OrbitingObject]>,
    ) {
        self.animated_instances.update_orbits(time, orbit_replacements);
        self.animated_instances.update_rigs(gpu, &self.tables, &self.geometry, time);
        self.animated_instances.upload_objects(gpu, &self.tables);
        self.animated_instances.update_transparent_bounds(&mut self.transparent_objects);
    }

    /// Records the pass that turns the draw list into objects. It must precede the frame's culling
    /// and follow [`Self::animate_objects`], because a moved part copies its objects' transforms.
    pub fn expand_app_instances(&self, encoder: &mut wgpu::CommandEncoder) {
        self.app_instances.expand_instances(encoder);
    }

    /// Returns the most ranges of objects that [`Self::find_candidates`] produces.
    pub fn max_range_count(&self) -> usize {
        self.hierarchy.max_range_count()
            + self.bvh.max_range_count()
            + self.page_index.run_count()
            + MAX_EXTRA_RANGE_COUNT
    }

    /// Replaces `candidates` with the objects of `object_set` that `query` may draw.
    pub fn find_candidates(
        &self,
        query: &HierarchyQuery,
        object_set: ObjectSet,
        candidates: &mut Candidates,
    ) {
        let Candidates { objects, pages } = candidates;
        objects.clear();
        pages.clear();
        match object_set {
            ObjectSet::StaticCasters => self.find_unstreamed_objects(query, object_set, objects),
            ObjectSet::All => {
                self.find_unstreamed_objects(query, object_set, objects);
                objects.push(self.static_object_count..self.object_count());
            }
            // Orbiting objects cast no shadows.
            ObjectSet::DynamicCasters => {
                let rig_object_count = self.animated_instances.rig_object_count();
                objects.push(self.static_object_count..self.static_object_count + rig_object_count);
                if self.app_instances.casts_shadows() {
                    objects.push(self.app_instances.object_range());
                }
            }
        }
        self.page_index.visit_needed_runs(query, object_set, |run, _| {
            pages.push(run.page);
            if run.owns_objects {
                objects.push(run.objects.clone());
            }
        });
    }

    /// Returns the indices into `transparent_objects` of those that `query` may blend. `candidates`
    /// must be the result for `query`.
    pub fn find_transparent_candidates(
        &self,
        query: &HierarchyQuery,
        candidates: &Candidates,
    ) -> impl Iterator<Item = usize> {
        let objects = &self.transparent_objects;
        let find_index =
            |object_index| objects.partition_point(|object| object.object_index < object_index);
        let unmoved_indices = candidates
            .objects
            .iter()
            .flat_map(move |range| find_index(range.start)..find_index(range.end))
            .filter(move |&index| {
                let TransparentObject { proxy_bound, moved_copy, .. } = &objects[index];
                moved_copy.is_none()
                    && proxy_bound.is_none_or(|bound| bound.compute_priority(query) > 1.0)
            });
        unmoved_indices.chain(self.app_instances.moved_transparent_objects().iter().copied())
    }

    /// Replaces `ranges` with the objects of the BVH and of the hierarchy that `query` may draw.
    fn find_unstreamed_objects(
        &self,
        query: &HierarchyQuery,
        object_set: ObjectSet,
        ranges: &mut Vec<Range<u32>>,
    ) {
        let first_object = self.first_bvh_object;
        self.bvh.cull(query.frusta, ranges);
        for range in ranges.iter_mut() {
            *range = first_object + range.start..first_object + range.end;
        }
        if query.frusta.is_empty() {
            ranges.push(first_object..self.static_object_count);
        }
        let overridden_objects = self.app_instances.overridden_objects(object_set);
        self.hierarchy.visit_selected_ranges(query, overridden_objects, |range| ranges.push(range));
    }
}

/// Returns the batches that are not rasterized in compute.
fn create_batches(
    ranges: &[BatchRange],
    texture_sets: &[TextureSet],
    mut create_bind_group: impl FnMut(TextureSet) -> wgpu::BindGroup,
) -> Vec<Batch> {
    let create_batch = |BatchRange { key, draws }: &BatchRange| {
        let texture_set = match key.resources {
            BatchResources::Textures(index) => Some(texture_sets[index as usize]),
            BatchResources::Points => None,
        };
        Batch {
            draws: draws.clone(),
            pipeline_key: key.pipeline_key,
            has_small_triangles: key.has_small_triangles,
            has_app_meshes: key.has_app_meshes,
            buffer_index: key.buffer_index as usize,
            index_format: if key.has_wide_indices {
                IndexFormat::Uint32
            } else {
                IndexFormat::Uint16
            },
            texture_set,
            texture_bind_group: texture_set.map(&mut create_bind_group),
        }
    };
    ranges.iter().filter(|range| !range.key.is_compute).map(create_batch).collect()
}

fn create_compute_batches(ranges: &[BatchRange]) -> Vec<ComputePointBatch> {
    let compute_ranges = ranges.iter().enumerate().filter(|(_, range)| range.key.is_compute);
    let create_batch = |(batch_index, range): (usize, &BatchRange)| ComputePointBatch {
        batch_index,
        first_draw: range.draws.start,
        buffer_index: range.key.buffer_index as usize,
    };
    compute_ranges.map(create_batch).collect()
}
