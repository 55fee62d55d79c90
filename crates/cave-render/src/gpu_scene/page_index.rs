//! Finds the pages that a query needs, and the LOD error at which they fit into their pools.
//!
//! The results depend on the query and the scene alone, never on which pages are on the GPU. So all
//! walls select the same levels, whatever each has loaded.

use std::ops::Range;

use cave_geometry::{Aabb, Similarity};
use cave_scene::{HierarchyQuery, RenderScene, Topology};
use rayon::prelude::*;

use super::lod_bound::LodBound;
use super::object_order::compute_object_bounds;
use super::page_layout::{PageLayout, PageObjects, PoolLayout};

const RUNS_PER_BLOCK: usize = 32;
/// A query that is over its budget allows at least the error of this many metres of distance.
/// Otherwise no error would be large enough for the LOD spheres that contain the head.
const MIN_BUDGETED_DISTANCE: f64 = 0.1;

/// The objects that a query is about.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ObjectSet {
    /// Everything that an eye sees.
    All,
    /// The static objects that cast shadows.
    StaticCasters,
    /// The rigs' objects, and the application's instances and moved parts.
    DynamicCasters,
}

/// Objects that are near one another in the object table, and whose meshes are in one page.
#[derive(Clone)]
pub(super) struct PageRun {
    pub page: u32,
    pub objects: Range<u32>,
    /// Whether it is the only source of its objects as candidates, which holds unless they are in
    /// the LOD hierarchy or are moved copies.
    pub owns_objects: bool,
    casts_shadows: bool,
    bounds: Aabb,
    lod_bound: LodBound,
}

pub(crate) struct PageIndex {
    pub pools: PoolLayout,
    /// In the order of the object table.
    runs: Vec<PageRun>,
    /// One for each [`RUNS_PER_BLOCK`] runs.
    block_bounds: Vec<LodBound>,
    /// The runs of the parts that the application moves, at their new positions.
    moved_runs: Vec<PageRun>,
}

impl PageRun {
    fn transform(&self, transform: &Similarity) -> Self {
        Self {
            owns_objects: false,
            bounds: self.bounds.transformed(&transform.to_affine()),
            lod_bound: self.lod_bound.transform(transform),
            ..self.clone()
        }
    }
}

impl PageIndex {
    /// `object_order` has the scene's index of each object of the table.
    pub(super) fn new(
        scene: &RenderScene,
        layout: &PageLayout,
        object_order: &[u32],
        point_sizes: &[f32],
    ) -> Self {
        let create_run = |PageObjects { page, objects }: &PageObjects| {
            let mut bounds = Aabb::EMPTY;
            let mut lod_bounds = Vec::new();
            let mut casts_shadows = false;
            for &object_index in &object_order[objects.start as usize..objects.end as usize] {
                let object = &scene.objects[object_index as usize];
                let mesh = &scene.meshes[object.mesh];
                let (Some(_), Some(parent)) =
                    (layout.locations[object.mesh], mesh.cluster.parent_lod)
                else {
                    continue;
                };
                lod_bounds.push(LodBound::from_parent(parent, &object.transform));
                bounds = bounds.union(compute_object_bounds(scene, object, point_sizes));
                casts_shadows |= mesh.topology == Topology::Triangles;
            }
            PageRun {
                page: *page,
                objects: objects.clone(),
                owns_objects: objects.start as usize >= scene.hierarchy.object_order.len(),
                casts_shadows,
                bounds,
                lod_bound: LodBound::enclose(lod_bounds.into_iter()),
            }
        };
        Self::from_runs(layout.page_objects.par_iter().map(create_run).collect(), &layout.pools)
    }

    fn from_runs(runs: Vec<PageRun>, pools: &PoolLayout) -> Self {
        let enclose_block =
            |block: &[PageRun]| LodBound::enclose(block.iter().map(|run| run.lod_bound));
        Self {
            pools: pools.clone(),
            block_bounds: runs.chunks(RUNS_PER_BLOCK).map(enclose_block).collect(),
            runs,
            moved_runs: Vec::new(),
        }
    }

    pub(super) fn run_count(&self) -> usize {
        self.runs.len()
    }

    /// Replaces the moved objects. Each has its index in the object table and its transform.
    pub(super) fn set_moved_objects(&mut self, moved_objects: &[(u32, Similarity)]) {
        self.moved_runs.clear();
        let mut previous_move = None;
        for (object_index, transform) in moved_objects {
            let run_index = self.runs.partition_point(|run| run.objects.end <= *object_index);
            if let Some(run) = self.runs.get(run_index)
                && run.objects.contains(object_index)
                && previous_move.replace((run_index, transform)) != Some((run_index, transform))
            {
                self.moved_runs.push(run.transform(transform));
            }
        }
    }

    /// Calls `visit` with each run that `query` needs, and with its priority, which exceeds 1.
    pub(super) fn visit_needed_runs(
        &self,
        query: &HierarchyQuery,
        object_set: ObjectSet,
        mut visit: impl FnMut(&PageRun, f64),
    ) {
        let mut visit_runs = |runs: &[PageRun]| {
            for run in runs.iter().filter(|run| run.casts_shadows || object_set == ObjectSet::All) {
                let priority = run.lod_bound.compute_priority(query);
                if priority > 1.0 && query.may_see_box(&run.bounds) {
                    visit(run, priority);
                }
            }
        };
        if object_set != ObjectSet::StaticCasters {
            visit_runs(&self.moved_runs);
        }
        if object_set != ObjectSet::DynamicCasters {
            for (block, bound) in self.runs.chunks(RUNS_PER_BLOCK).zip(&self.block_bounds) {
                if bound.compute_priority(query) > 1.0 {
                    visit_runs(block);
                }
            }
        }
    }

    /// Returns the pages that `query` needs most, as far as they fit into `pool_fraction` of each pool.
    pub fn list_fitting_pages(
        &self,
        query: &HierarchyQuery,
        object_set: ObjectSet,
        pool_fraction: f64,
    ) -> Vec<u32> {
        let ranked_pages = self.rank_pages(query, object_set);
        let fitting_count = self.count_fitting_pages(&ranked_pages, pool_fraction);
        ranked_pages[..fitting_count].iter().map(|&(page, _)| page).collect()
    }

    /// Returns the pages that `query` needs with their priorities, from the highest to the lowest.
    fn rank_pages(&self, query: &HierarchyQuery, object_set: ObjectSet) -> Vec<(u32, f64)> {
        let mut pages = Vec::new();
        self.visit_needed_runs(query, object_set, |run, priority| pages.push((run.page, priority)));
        pages.sort_unstable_by(|left, right| right.1.total_cmp(&left.1));
        let mut is_listed = vec![false; self.pools.page_count];
        pages.retain(|&(page, _)| !std::mem::replace(&mut is_listed[page as usize], true));
        pages
    }

    /// Returns how many of the first `ranked_pages` fit into `pool_fraction` of each pool.
    fn count_fitting_pages(&self, ranked_pages: &[(u32, f64)], pool_fraction: f64) -> usize {
        if self.pools.holds_all_pages() {
            return ranked_pages.len();
        }
        let mut used_counts = vec![0.0; self.pools.slot_counts.len()];
        let fitting_pages = ranked_pages.iter().take_while(|&&(page, _)| {
            let pool = self.pools.get_pool(page);
            used_counts[pool] += 1.0;
            used_counts[pool] <= pool_fraction * self.pools.slot_counts[pool] as f64
        });
        fitting_pages.count()
    }

    /// Returns `query` with the smallest errors at which it needs at most `pool_fraction` of each
    /// pool. A scene that fits into the pools is never restricted.
    pub fn fit_query<'a>(
        &self,
        mut query: HierarchyQuery<'a>,
        object_set: ObjectSet,
        pool_fraction: f64,
    ) -> HierarchyQuery<'a> {
        let find_excess_priority = |query: &HierarchyQuery| {
            let pages = self.rank_pages(query, object_set);
            let first_excess = pages.get(self.count_fitting_pages(&pages, pool_fraction));
            first_excess.map(|&(_, priority)| priority)
        };
        if self.pools.holds_all_pages() || find_excess_priority(&query).is_none() {
            return query;
        }
        query.lod_error_floor += MIN_BUDGETED_DISTANCE * query.lod_error_per_metre;
        // The margin keeps the first excess page out despite rounding.
        let scale = find_excess_priority(&query).map_or(1.0, |priority| 1.000_001 * priority);
        query.lod_error_floor *= scale;
        query.lod_error_per_metre *= scale;
        query
    }
}

#[cfg(test)]
mod tests {
    use cave_geometry::{Pose, Sphere};
    use glam::DVec3;

    use super::super::page_layout::PAGE_BYTES;
    use super::*;

    const PAGE_COUNT: u32 = 200;
    const QUERY: HierarchyQuery = HierarchyQuery {
        frusta: &[],
        head_position: DVec3::ZERO,
        lod_error_floor: 0.0,
        lod_error_per_metre: 0.001,
    };

    /// Returns a row of pages that are 1 m apart, and are needed within about 100 m.
    fn create_index(slot_count: usize) -> PageIndex {
        let create_run = |page: u32| {
            let sphere = Sphere { center: DVec3::X * f64::from(page), radius: 0.5 };
            PageRun {
                page,
                objects: page..page + 1,
                owns_objects: true,
                casts_shadows: true,
                bounds: Aabb { min: sphere.center, max: sphere.center },
                lod_bound: LodBound { sphere, error: 0.1 },
            }
        };
        let pools = PoolLayout::new(PAGE_COUNT as usize, (slot_count * PAGE_BYTES) as u64, 8);
        PageIndex::from_runs((0..PAGE_COUNT).map(create_run).collect(), &pools)
    }

    fn list_pages(index: &PageIndex, query: &HierarchyQuery, object_set: ObjectSet) -> Vec<u32> {
        index.rank_pages(query, object_set).into_iter().map(|(page, _)| page).collect()
    }

    #[test]
    fn pages_are_needed_until_their_parents_are_precise_enough() {
        let pages = list_pages(&create_index(200), &QUERY, ObjectSet::All);
        assert_eq!(pages, Vec::from_iter(0..102));
    }

    #[test]
    fn query_over_the_budget_keeps_the_nearest_pages_that_fit() {
        let index = create_index(32);
        let query = index.fit_query(QUERY, ObjectSet::All, 0.5);
        assert_eq!(list_pages(&index, &query, ObjectSet::All), Vec::from_iter(0..16));
    }

    #[test]
    fn only_the_nearest_pages_that_fit_are_listed_for_prefetching() {
        let pages = create_index(32).list_fitting_pages(&QUERY, ObjectSet::All, 0.25);
        assert_eq!(pages, Vec::from_iter(0..8));
    }

    #[test]
    fn query_within_the_budget_is_unchanged() {
        let query = create_index(160).fit_query(QUERY, ObjectSet::All, 0.75);
        assert_eq!([query.lod_error_floor, query.lod_error_per_metre], [0.0, 0.001]);
    }

    #[test]
    fn page_that_contains_the_head_can_be_excluded() {
        let index = create_index(8);
        let query = index.fit_query(QUERY, ObjectSet::All, 0.1);
        assert_eq!(list_pages(&index, &query, ObjectSet::All), [0; 0]);
        assert!(query.lod_error_per_metre < 2.0, "{}", query.lod_error_per_metre);
    }

    #[test]
    fn moved_object_needs_its_page_at_its_new_position() {
        let mut index = create_index(200);
        index.set_moved_objects(&[(190, Pose::at(DVec3::X * -185.0).into())]);
        assert_eq!(list_pages(&index, &QUERY, ObjectSet::DynamicCasters), [190]);
        assert!(list_pages(&index, &QUERY, ObjectSet::All).contains(&190));
        assert!(!list_pages(&index, &QUERY, ObjectSet::StaticCasters).contains(&190));
    }
}
