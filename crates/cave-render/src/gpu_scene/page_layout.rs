//! Assigns the geometry that is streamed to pages, and the pages to pools. It uses no GPU.
//!
//! A mesh is streamed if a coarser one replaces it at a distance, and only objects in one location
//! draw it. Everything else stays on the GPU. A page has consecutive meshes of the object table, so
//! they are near one another and have similar detail.

use std::ops::Range;

use cave_scene::{AlphaMode, MAX_STREAMED_CLUSTER_BYTES, RenderMesh, RenderScene, Topology};

use crate::gpu::BufferBuilder;

/// It is a multiple of every vertex stride, and holds four leaf clusters of a point cloud.
pub(crate) const PAGE_BYTES: usize = MAX_STREAMED_CLUSTER_BYTES + MAX_PADDING_BYTES;
/// A pool is one buffer, within WebGPU's baseline limit. With points it is bound as storage.
const MAX_POINT_POOL_SLOTS: usize = (128 << 20) / PAGE_BYTES;
const MAX_MESH_POOL_SLOTS: usize = (256 << 20) / PAGE_BYTES;
/// A scene with less geometry that can be streamed is uploaded whole, if the budget allows.
const MIN_STREAMED_BYTES: usize = 64 << 20;
/// The most padding that aligns a mesh's vertices and indices.
const MAX_PADDING_BYTES: usize = 64;

/// Where a mesh's data is in a page or in a buffer, in units of its vertices and of its indices.
#[derive(Clone, Copy, Default)]
pub(super) struct MeshOffsets {
    pub base_vertex: u32,
    pub first_index: u32,
}

#[derive(Clone, Copy)]
pub(super) struct PageLocation {
    pub page: u32,
    pub offsets: MeshOffsets,
}

/// Objects whose meshes are in one page. Objects that are not streamed may lie between them.
pub(super) struct PageObjects {
    pub page: u32,
    /// Indices into the object table.
    pub objects: Range<u32>,
}

/// The buffers that hold pages. A draw always reads the same buffer, so a page has a fixed pool.
#[derive(Clone, Default)]
pub(crate) struct PoolLayout {
    pub page_count: usize,
    /// The number of pages that each pool can hold.
    pub slot_counts: Vec<usize>,
}

#[derive(Default)]
pub(super) struct PageLayout {
    pub pages: Vec<BufferBuilder>,
    /// For each mesh.
    pub locations: Vec<Option<PageLocation>>,
    /// In the order of the object table.
    pub page_objects: Vec<PageObjects>,
    pub pools: PoolLayout,
    pub has_points: bool,
}

impl PoolLayout {
    pub fn new(page_count: usize, budget_bytes: u64, max_slots_per_pool: usize) -> Self {
        let slot_count = page_count.min(((budget_bytes / PAGE_BYTES as u64) as usize).max(1));
        let pool_count = slot_count.div_ceil(max_slots_per_pool);
        let slot_counts = (0..pool_count).map(|pool| (slot_count - pool).div_ceil(pool_count));
        Self { page_count, slot_counts: slot_counts.collect() }
    }

    /// Consecutive pages go to different pools, so that any view fills all pools evenly.
    pub fn get_pool(&self, page: u32) -> usize {
        page as usize % self.slot_counts.len()
    }

    /// Returns whether all pages can be on the GPU together.
    pub fn holds_all_pages(&self) -> bool {
        self.slot_counts.iter().sum::<usize>() == self.page_count
    }
}

/// Returns whether each mesh is streamed. `is_static` has an entry for each object.
pub(super) fn select_streamed_meshes(
    scene: &RenderScene,
    is_static: &[bool],
    budget_bytes: u64,
) -> Vec<bool> {
    let split_objects =
        scene.source_object_count..scene.source_object_count + scene.split_object_sources.len();
    let mut is_used = vec![false; scene.meshes.len()];
    let mut is_streamed = Vec::from_iter(scene.meshes.iter().map(|mesh| can_stream(scene, mesh)));
    for (object_index, object) in scene.objects.iter().enumerate() {
        // Each instance of a split mesh has its own consecutive objects.
        let is_shared = is_used[object.mesh] && !split_objects.contains(&object_index);
        is_used[object.mesh] = true;
        is_streamed[object.mesh] &= is_static[object_index] && !is_shared;
    }
    let mut byte_count = 0;
    for (mesh_index, mesh) in scene.meshes.iter().enumerate() {
        is_streamed[mesh_index] &= is_used[mesh_index];
        byte_count += if is_streamed[mesh_index] { count_mesh_bytes(mesh) } else { 0 };
    }
    if byte_count < MIN_STREAMED_BYTES && byte_count as u64 <= budget_bytes {
        is_streamed.fill(false);
    }
    is_streamed
}

fn can_stream(scene: &RenderScene, mesh: &RenderMesh) -> bool {
    let is_sorted = mesh.topology != Topology::Points
        && scene.materials[mesh.material].alpha_mode == AlphaMode::Blend;
    mesh.cluster.parent_lod.is_some() && count_mesh_bytes(mesh) <= PAGE_BYTES && !is_sorted
}

/// Returns an upper bound of the size that `mesh` adds to a page or a buffer.
pub(super) fn count_mesh_bytes(mesh: &RenderMesh) -> usize {
    mesh.cluster.vertex_data.len() + mesh.cluster.index_data.len() + MAX_PADDING_BYTES
}

/// Appends the vertices and the indices of `mesh` to `buffer`.
pub(super) fn append_mesh_data(buffer: &mut BufferBuilder, mesh: &RenderMesh) -> MeshOffsets {
    let cluster = &mesh.cluster;
    let index_size = if cluster.has_wide_indices { size_of::<u32>() } else { size_of::<u16>() };
    MeshOffsets {
        // An unused mesh has no data, and a stride of 0.
        base_vertex: buffer.append_array(cluster.vertex_data.clone(), cluster.vertex_stride.max(1)),
        first_index: buffer.append_array(cluster.index_data.clone(), index_size),
    }
}

impl PageLayout {
    /// `sections` are the consecutive parts of the object table, as indices of the scene's objects.
    /// No [`PageObjects`] spans two of them.
    pub fn new(
        scene: &RenderScene,
        sections: [&[u32]; 2],
        is_streamed: &[bool],
        budget_bytes: u64,
    ) -> Self {
        let mut layout = Self { locations: vec![None; scene.meshes.len()], ..Self::default() };
        let mut table_index = 0;
        let mut page_topology = None;
        for section in sections {
            let mut previous_page = None;
            for &object_index in section {
                let mesh_index = scene.objects[object_index as usize].mesh;
                table_index += 1;
                if !is_streamed[mesh_index] {
                    continue;
                }
                let mesh = &scene.meshes[mesh_index];
                if layout.locations[mesh_index].is_none() {
                    let starts_page = page_topology.replace(mesh.topology) != Some(mesh.topology);
                    layout.locations[mesh_index] = Some(layout.append_mesh(mesh, starts_page));
                }
                let page = layout.locations[mesh_index].map_or(0, |location| location.page);
                match layout.page_objects.last_mut() {
                    Some(last) if previous_page == Some(page) => last.objects.end = table_index,
                    _ => layout
                        .page_objects
                        .push(PageObjects { page, objects: table_index - 1..table_index }),
                }
                previous_page = Some(page);
            }
        }
        let max_slots = if layout.has_points { MAX_POINT_POOL_SLOTS } else { MAX_MESH_POOL_SLOTS };
        layout.pools = PoolLayout::new(layout.pages.len(), budget_bytes, max_slots);
        layout
    }

    fn append_mesh(&mut self, mesh: &RenderMesh, starts_page: bool) -> PageLocation {
        let has_capacity =
            |page: &BufferBuilder| page.size() + count_mesh_bytes(mesh) <= PAGE_BYTES;
        if starts_page || !self.pages.last().is_some_and(has_capacity) {
            self.pages.push(BufferBuilder::default());
        }
        self.has_points |= mesh.topology == Topology::Points;
        let page = self.pages.len() - 1;
        PageLocation { page: page as u32, offsets: append_mesh_data(&mut self.pages[page], mesh) }
    }
}

#[cfg(test)]
mod tests {
    use cave_scene::{CloudPoint, PROXY_VERTEX_BYTES, UNTEXTURED_VERTEX_BYTES, Vertex};

    use super::*;

    #[test]
    fn page_size_is_a_multiple_of_every_stride() {
        let strides = [
            size_of::<Vertex>(),
            size_of::<CloudPoint>(),
            UNTEXTURED_VERTEX_BYTES,
            PROXY_VERTEX_BYTES,
        ];
        assert_eq!(strides.map(|stride| PAGE_BYTES % stride), [0; 4]);
    }

    #[test]
    fn pools_hold_every_page_of_a_scene_within_the_budget() {
        let pools = PoolLayout::new(11, u64::MAX, 4);
        let mut page_counts = vec![0; pools.slot_counts.len()];
        for page in 0..11 {
            page_counts[pools.get_pool(page)] += 1;
        }
        assert_eq!(pools.slot_counts, [4, 4, 3]);
        assert_eq!(page_counts, pools.slot_counts);
        assert!(pools.holds_all_pages());
    }

    #[test]
    fn pools_stay_within_the_budget() {
        let pools = PoolLayout::new(100, 10 * PAGE_BYTES as u64 - 1, 4);
        assert_eq!(pools.slot_counts, [3, 3, 3]);
        assert!(!pools.holds_all_pages());
    }
}
