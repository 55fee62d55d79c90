//! Builds the object, mesh group, LOD and draw tables that GPU culling reads. It uses no GPU.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use cave_scene::{Bvh, Object, RenderScene, Topology};
use rayon::prelude::*;

use super::batch::BatchKey;
use super::geometry::{Geometry, MeshLocation};
use super::lod_bound::LodBound;
use super::mesh_tables::{
    GROUPS_PER_MESH, MeshTables, UnsortedDraw, compute_point_sizes, get_group_index,
};
use super::object_order::ObjectOrder;
use super::page_index::PageIndex;
use super::part_overrides::PartOverrides;
use super::texture_index::TextureIndex;
use super::texture_layout::TextureArrayLayout;
use super::transparent_object::TransparentObject;
use crate::settings::RenderSettings;
use crate::shader_types::{GpuDraw, GpuLod, GpuMeshGroup, GpuObject};

pub(super) struct DrawTables {
    /// The objects of [`ObjectOrder`], the orbiting objects, and then zeroed entries for the
    /// application's instances.
    pub objects: Vec<GpuObject>,
    pub first_bvh_object: u32,
    pub static_object_count: u32,
    pub first_app_object: u32,
    pub mesh_groups: Vec<GpuMeshGroup>,
    pub lods: Vec<GpuLod>,
    pub draws: Vec<GpuDraw>,
    pub batches: Vec<BatchRange>,
    /// The size of the culling shader's bit set: one bit for each draw, and one for each object of
    /// each draw.
    pub visibility_bit_count: u64,
    pub transparent_objects: Vec<TransparentObject>,
    pub bvh: Bvh,
    pub page_index: PageIndex,
    pub geometry: Geometry,
    /// For each mesh.
    pub mesh_locations: Vec<MeshLocation>,
    pub texture_layout: TextureArrayLayout,
    pub texture_index: TextureIndex,
    pub part_overrides: PartOverrides,
}

/// A batch without its GPU resources.
pub(super) struct BatchRange {
    pub key: BatchKey,
    pub draws: Range<u32>,
}

impl DrawTables {
    pub fn new(
        scene: &RenderScene,
        settings: &RenderSettings,
        has_block_compression: bool,
    ) -> Self {
        let point_sizes = compute_point_sizes(scene, settings.scene.point_size);
        let order = ObjectOrder::new(scene, &point_sizes, settings.memory_budgets.geometry_bytes);
        let mut objects = create_objects(scene, &order.indices);
        let group_sizes = assign_indices_in_groups(scene, &mut objects);
        let page_index = PageIndex::new(scene, &order.page_layout, &order.indices, &point_sizes);
        let texture_layout = TextureArrayLayout::new(scene, settings, has_block_compression);
        let static_objects = &order.indices[..order.static_object_count as usize];
        let texture_index = TextureIndex::new(scene, &texture_layout, static_objects);
        let mut geometry = Geometry::new(order.page_layout);
        let mesh_tables = MeshTables::new(
            scene,
            &mut geometry,
            &texture_layout,
            &group_sizes,
            &point_sizes,
            settings.scene.shadows,
        );

        let mut tables = Self {
            first_bvh_object: order.first_bvh_object,
            static_object_count: order.static_object_count,
            first_app_object: objects.len() as u32,
            objects,
            mesh_groups: mesh_tables.mesh_groups,
            lods: mesh_tables.lods,
            draws: Vec::new(),
            batches: Vec::new(),
            visibility_bit_count: 0,
            transparent_objects: Vec::new(),
            bvh: order.bvh,
            page_index,
            geometry,
            mesh_locations: mesh_tables.locations,
            texture_layout,
            texture_index,
            part_overrides: PartOverrides::new(scene, &order.indices),
        };
        tables.sort_into_batches(&mesh_tables.draws);
        tables.collect_transparent_objects(scene);
        let object_capacity = tables.objects.len() + scene.shape_ranges.capacity;
        tables.objects.resize(object_capacity, GpuObject::default());
        tables
    }

    /// Fills `draws` and `batches`, and assigns each draw its range of visibility bits.
    fn sort_into_batches(&mut self, unsorted_draws: &[UnsortedDraw]) {
        // Each entry has the bits of a draw's error, and its index. A scene may have millions.
        let mut entries_by_batch = BTreeMap::<BatchKey, Vec<(u32, u32)>>::new();
        let mut indices = 0..;
        for draws in unsorted_draws.chunk_by(|left, right| left.batch_key == right.batch_key) {
            let errors =
                draws.iter().map(|draw| self.lods[draw.lod_index as usize].error.to_bits());
            entries_by_batch
                .entry(draws[0].batch_key)
                .or_default()
                .extend(errors.zip(&mut indices));
        }
        self.visibility_bit_count = unsorted_draws.len() as u64;
        self.draws.reserve_exact(unsorted_draws.len());
        for (key, mut entries) in entries_by_batch {
            // Finer LODs are nearer to the head, so drawing them first helps early depth rejection.
            entries.par_sort_unstable();
            let batch_first_draw = self.draws.len() as u32;
            for (_, index) in entries {
                let draw = &unsorted_draws[index as usize];
                let first_bit = self.visibility_bit_count as u32;
                self.visibility_bit_count += u64::from(draw.object_count);
                let lod = &mut self.lods[draw.lod_index as usize];
                lod.draw_index = self.draws.len() as u32;
                lod.first_bit = first_bit;
                self.draws.push(GpuDraw {
                    first_bit,
                    end_bit: self.visibility_bit_count as u32,
                    batch_index: self.batches.len() as u32,
                    batch_first_draw,
                    ..draw.draw
                });
            }
            self.batches.push(BatchRange { key, draws: batch_first_draw..self.draws.len() as u32 });
        }
    }

    fn collect_transparent_objects(&mut self, scene: &RenderScene) {
        for (object_index, object) in self.objects.iter().enumerate() {
            let group = &self.mesh_groups[object.group_index as usize];
            if group.is_transparent == 0 {
                continue;
            }
            let draw_index = self.lods[group.first_lod as usize].draw_index;
            let batch_index = self.draws[draw_index as usize].batch_index as usize;
            let key = self.batches[batch_index].key.pipeline_key;
            let mesh = &scene.meshes[get_mesh_index(object)];
            let mesh_bounds = mesh.bounds;
            let transform = object.transform();
            self.transparent_objects.push(TransparentObject {
                object_index: object_index as u32,
                batch_index,
                is_double_sided: key.double_sided && key.topology == Topology::Triangles,
                mesh_bounds,
                world_bounds: mesh_bounds.transformed(&transform),
                proxy_bound: mesh
                    .cluster
                    .parent_lod
                    .map(|parent| LodBound::from_parent(parent, &transform)),
                moved_copy: None,
            });
        }
    }
}

pub(super) fn get_mesh_index(object: &GpuObject) -> usize {
    object.group_index as usize / GROUPS_PER_MESH
}

/// Sets each object's `index_in_group`, and returns the number of objects in each mesh group.
fn assign_indices_in_groups(scene: &RenderScene, objects: &mut [GpuObject]) -> Vec<u32> {
    let mut group_sizes = vec![0; GROUPS_PER_MESH * scene.meshes.len()];
    for object in objects {
        let group_size = &mut group_sizes[object.group_index as usize];
        object.index_in_group = *group_size;
        *group_size += 1;
    }
    // An object has the same index in its proxy's group.
    for (mesh_index, mesh) in scene.meshes.iter().enumerate() {
        if let Some(proxy) = mesh.proxy {
            let groups = GROUPS_PER_MESH * mesh_index..GROUPS_PER_MESH * (mesh_index + 1);
            group_sizes.copy_within(groups, GROUPS_PER_MESH * proxy);
        }
    }
    // Any of the application's instances may use any of its meshes.
    for mesh_index in scene.shape_ranges.meshes.clone() {
        group_sizes[GROUPS_PER_MESH * mesh_index] = scene.shape_ranges.capacity as u32;
    }
    group_sizes
}

/// Converts the scene's objects in `object_order`, followed by its orbiting objects.
fn create_objects(scene: &RenderScene, object_order: &[u32]) -> Vec<GpuObject> {
    let create_object = |object: &Object| {
        let is_mirrored = object.transform.matrix3.determinant() < 0.0;
        let mut gpu_object = GpuObject {
            group_index: get_group_index(object.mesh, is_mirrored) as u32,
            ..Default::default()
        };
        gpu_object.set_transform(&object.transform);
        gpu_object
    };
    let mut objects: Vec<GpuObject> = object_order
        .par_iter()
        .map(|&index| create_object(&scene.objects[index as usize]))
        .collect();
    for orbiting in &scene.orbiting_objects {
        objects.push(create_object(&orbiting.object_at(Duration::ZERO)));
    }
    objects
}
