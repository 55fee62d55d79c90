//! The order of a scene's objects in the object table. Each kind of culling on the CPU has one
//! section, so that its results are ranges of the table.

use cave_geometry::Aabb;
use cave_scene::{Bvh, Object, RenderScene};

use super::page_layout::{PageLayout, select_streamed_meshes};

pub(super) struct ObjectOrder {
    /// The scene's indices of the objects of the LOD hierarchy, of the other streamed objects, of
    /// the remaining static objects in the order of `bvh`, and of the animated objects.
    pub indices: Vec<u32>,
    pub first_bvh_object: u32,
    pub static_object_count: u32,
    pub bvh: Bvh,
    pub page_layout: PageLayout,
}

impl ObjectOrder {
    /// `point_sizes` has the point size of each mesh, and `budget_bytes` limits the page pools.
    pub fn new(scene: &RenderScene, point_sizes: &[f32], budget_bytes: u64) -> Self {
        let rig_objects = scene.rigs.iter().flat_map(|rig| &rig.animated_objects);
        let animated_objects = Vec::from_iter(rig_objects.map(|animated| animated.object as u32));
        let hierarchy_objects = &scene.hierarchy.object_order[..];
        let mut is_unassigned = vec![true; scene.objects.len()];
        for &object_index in &animated_objects {
            is_unassigned[object_index as usize] = false;
        }
        let is_streamed = select_streamed_meshes(scene, &is_unassigned, budget_bytes);
        for &object_index in hierarchy_objects {
            is_unassigned[object_index as usize] = false;
        }
        let (streamed_objects, other_objects): (Vec<u32>, Vec<u32>) = (0..scene.objects.len()
            as u32)
            .filter(|&index| is_unassigned[index as usize])
            .partition(|&index| is_streamed[scene.objects[index as usize].mesh]);

        let (bvh, leaf_order) = <Bvh>::build(other_objects.len(), |index| {
            compute_object_bounds(scene, &scene.objects[other_objects[index] as usize], point_sizes)
        });
        let sections = [hierarchy_objects, &streamed_objects];
        let mut indices = sections.concat();
        let first_bvh_object = indices.len() as u32;
        indices.extend(leaf_order.into_iter().map(|index| other_objects[index as usize]));
        let static_object_count = indices.len() as u32;
        indices.extend(animated_objects);
        let page_layout = PageLayout::new(scene, sections, &is_streamed, budget_bytes);
        Self { indices, first_bvh_object, static_object_count, bvh, page_layout }
    }
}

/// Returns a box that contains every level of `object`, including its proxy's.
pub(super) fn compute_object_bounds(
    scene: &RenderScene,
    object: &Object,
    point_sizes: &[f32],
) -> Aabb {
    let mesh = &scene.meshes[object.mesh];
    let proxy_bounds = mesh.proxy.map(|proxy| scene.meshes[proxy].compute_padded_bounds());
    let Aabb { min, max } = mesh.bounds.union(proxy_bounds.unwrap_or(Aabb::EMPTY));
    let padding = f64::from(point_sizes[object.mesh]);
    Aabb { min: min - padding, max: max + padding }.transformed(&object.transform)
}
