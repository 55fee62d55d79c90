//! A two-level bounding volume hierarchy for ray casting: one over the scene's objects, and one
//! over the triangles of each mesh.
//!
//! The arrays may be mapped from the cache without a checksum, so the indices in them are checked.

use std::collections::BTreeSet;

use bytemuck::{Pod, Zeroable};
use cave_geometry::{Aabb, meet_triangle};
use cave_scene::{Bvh, Mesh, Model, SharedArray, Topology, reserve_memory, run_load};
use glam::{DAffine3, DVec3, Mat3, Vec3};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// An estimate of the memory that building a BVH takes for each triangle or object: its sort key,
/// its leaf's box, and its share of the nodes.
const BUILD_BYTES_PER_TRIANGLE: usize = 40;
const BUILD_BYTES_PER_INSTANCE: usize = 100;

/// A ray. Distances along it are in multiples of `direction`, which need not be a unit vector.
#[derive(Clone, Copy)]
pub(super) struct Ray {
    pub origin: DVec3,
    pub direction: DVec3,
}

impl Ray {
    pub fn point_at(&self, distance: f64) -> DVec3 {
        self.origin + self.direction * distance
    }
}

/// The intersection of a [`Ray`] with a surface.
#[derive(Clone, Copy)]
pub(super) struct Intersection {
    pub distance: f64,
    /// A vector perpendicular to the surface, of any length and on either side.
    pub normal: DVec3,
}

pub(super) struct ObjectIntersection {
    pub object_index: u32,
    pub intersection: Intersection,
}

/// A scene object, stored more compactly than with a `DAffine3`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct BvhInstance {
    /// Double precision, because a scene may be in map coordinates.
    translation: DVec3,
    linear: Mat3,
    mesh_index: u32,
    object_index: u32,
    padding: u32,
}

impl BvhInstance {
    fn world_from_mesh(&self) -> DAffine3 {
        DAffine3::from_mat3_translation(self.linear.as_dmat3(), self.translation)
    }
}

#[derive(Default, Serialize, Deserialize)]
struct CollisionMesh {
    positions: SharedArray<Vec3>,
    triangles: SharedArray<[u32; 3]>,
    /// `None` for a mesh of points or lines, which rays do not hit.
    bounds: Option<Aabb>,
}

impl CollisionMesh {
    fn from_mesh(mesh: &Mesh) -> Self {
        if mesh.topology != Topology::Triangles {
            return Self::default();
        }
        let position_bytes = mesh.vertices.len() * size_of::<Vec3>();
        reserve_memory("the BVH", position_bytes + size_of_val(mesh.indices.as_slice()));
        Self {
            positions: mesh.vertices.iter().map(|vertex| Vec3::from(vertex.position)).collect(),
            triangles: mesh.indices.as_chunks().0.to_vec().into(),
            bounds: Some(mesh.bounds),
        }
    }

    fn get_triangle(&self, triangle_index: usize) -> [DVec3; 3] {
        let positions = &self.positions[..];
        let get_position = |index| positions.get(index as usize).copied().unwrap_or_default();
        self.triangles[triangle_index].map(|index| get_position(index).into())
    }
}

/// A copy of a scene's triangles, made before the scene is prepared for the GPU. It excludes
/// animated objects.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct CollisionGeometry {
    meshes: Vec<CollisionMesh>,
    /// Sorted by `object_index`.
    instances: SharedArray<BvhInstance>,
}

impl CollisionGeometry {
    pub fn from_model(model: &Model) -> Self {
        let meshes: Vec<_> = model.meshes.par_iter().map(CollisionMesh::from_mesh).collect();
        let animated_objects: BTreeSet<usize> = model
            .rigs
            .iter()
            .flat_map(|rig| &rig.animated_objects)
            .map(|animated| animated.object)
            .collect();
        reserve_memory("the BVH", model.objects.len() * size_of::<BvhInstance>());
        let mut instances = Vec::with_capacity(model.objects.len());
        for (index, object) in model.objects.iter().enumerate() {
            if !animated_objects.contains(&index) && meshes[object.mesh].bounds.is_some() {
                instances.push(BvhInstance {
                    linear: object.transform.matrix3.as_mat3(),
                    translation: object.transform.translation,
                    mesh_index: object.mesh as u32,
                    object_index: index as u32,
                    padding: 0,
                });
            }
        }
        Self { meshes, instances: instances.into() }
    }

    /// Returns the number of objects and triangles, which determines the build time of the BVH.
    pub fn count_primitives(&self) -> usize {
        self.instances.len() + self.count_triangles()
    }

    /// Returns the memory that [`SceneBvh::build`] takes.
    pub fn estimate_build_bytes(&self) -> usize {
        self.instances.len() * BUILD_BYTES_PER_INSTANCE
            + self.count_triangles() * BUILD_BYTES_PER_TRIANGLE
    }

    fn count_triangles(&self) -> usize {
        self.meshes.iter().map(|mesh| mesh.triangles.len()).sum()
    }
}

/// The bottom level: a mesh whose triangles are in the order of its BVH.
#[derive(Serialize, Deserialize)]
struct MeshBvh {
    mesh: CollisionMesh,
    bvh: Bvh<4>,
}

impl MeshBvh {
    fn build(mut mesh: CollisionMesh) -> Self {
        let (bvh, sort_order) =
            Bvh::build(mesh.triangles.len(), |index| Aabb::around(mesh.get_triangle(index)));
        mesh.triangles = sort_order.iter().map(|&index| mesh.triangles[index as usize]).collect();
        Self { mesh, bvh }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct SceneBvh {
    meshes: Vec<MeshBvh>,
    /// Sorted by `object_index`.
    instances: SharedArray<BvhInstance>,
    instance_bvh: Bvh<1>,
    /// For each leaf of `instance_bvh`, an index into `instances`.
    leaf_instances: SharedArray<u32>,
    /// Whether the BVH was built in the background pool.
    #[cfg(test)]
    #[serde(skip)]
    pub was_built_in_background: bool,
}

impl SceneBvh {
    /// Builds the BVH outside a load. If `required_bytes` are not available, it logs an error and
    /// returns an empty BVH, so that the room keeps running.
    pub fn build_within_memory(geometry: CollisionGeometry, required_bytes: usize) -> Self {
        if let Err(error) = run_load(|| reserve_memory("the BVH", required_bytes)) {
            tracing::error!("picking and collision are off until the next load: {error}");
            return Self::build(CollisionGeometry::default());
        }
        Self::build(geometry)
    }

    /// Builds both levels, in the rayon pool of the calling thread.
    pub fn build(CollisionGeometry { meshes, instances }: CollisionGeometry) -> Self {
        let (instance_bvh, leaf_instances) = Bvh::build(instances.len(), |index| {
            let instance = &instances[index];
            let bounds = meshes.get(instance.mesh_index as usize).and_then(|mesh| mesh.bounds);
            bounds.unwrap_or(Aabb::EMPTY).transformed(&instance.world_from_mesh())
        });
        Self {
            meshes: meshes.into_par_iter().map(MeshBvh::build).collect(),
            instances,
            instance_bvh,
            leaf_instances: leaf_instances.into(),
            #[cfg(test)]
            was_built_in_background: cave_scene::is_background_thread(),
        }
    }

    /// Returns the nearest intersection with an object whose index passes `object_filter`, at a
    /// distance that passes `distance_filter`.
    pub fn intersect_scene(
        &self,
        ray: Ray,
        object_filter: impl Fn(u32) -> bool,
        distance_filter: impl Fn(f64) -> bool,
    ) -> Option<ObjectIntersection> {
        let mut max_distance = f64::INFINITY;
        let mut nearest = None;
        self.instance_bvh.cast_ray(ray.origin, ray.direction, &mut max_distance, |leaf, limit| {
            let instance_index = self.leaf_instances[leaf.start as usize] as usize;
            let Some(instance) = self.instances.get(instance_index) else { return };
            let object_index = instance.object_index;
            if object_filter(object_index)
                && let Some(intersection) =
                    self.intersect_instance(instance, ray, *limit, &distance_filter)
            {
                *limit = intersection.distance;
                nearest = Some(ObjectIntersection { object_index, intersection });
            }
        });
        nearest
    }

    /// Returns the nearest intersection with one object, at a distance that passes
    /// `distance_filter`.
    pub fn intersect_object(
        &self,
        object_index: u32,
        ray: Ray,
        distance_filter: impl Fn(f64) -> bool,
    ) -> Option<Intersection> {
        let index = self
            .instances
            .binary_search_by_key(&object_index, |instance| instance.object_index)
            .ok()?;
        self.intersect_instance(&self.instances[index], ray, f64::INFINITY, distance_filter)
    }

    fn intersect_instance(
        &self,
        instance: &BvhInstance,
        ray: Ray,
        mut max_distance: f64,
        distance_filter: impl Fn(f64) -> bool,
    ) -> Option<Intersection> {
        let MeshBvh { mesh, bvh } = self.meshes.get(instance.mesh_index as usize)?;
        let world_from_mesh = instance.world_from_mesh();
        // An object that is scaled to zero on an axis has no inverse, and rays pass through it.
        let inverse = world_from_mesh.matrix3.try_inverse()?;
        let origin = inverse * (ray.origin - world_from_mesh.translation);
        let direction = inverse * ray.direction;
        let mut nearest_triangle = None;
        bvh.cast_ray(origin, direction, &mut max_distance, |triangle_range, limit| {
            for triangle_index in triangle_range {
                let triangle = mesh.get_triangle(triangle_index as usize);
                if let Some(distance) = meet_triangle(origin, direction, triangle)
                    && distance < *limit
                    && distance_filter(distance)
                {
                    *limit = distance;
                    nearest_triangle = Some(triangle);
                }
            }
        });
        let [first, second, third] =
            nearest_triangle?.map(|corner| world_from_mesh.matrix3 * corner);
        Some(Intersection { distance: max_distance, normal: (second - first).cross(third - first) })
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn bvh_that_exceeds_the_available_memory_is_not_built() {
        for (required_bytes, expected_mesh_count) in [(1000, 1), (1 << 50, 0)] {
            let meshes = vec![CollisionMesh::default()];
            let geometry = CollisionGeometry { meshes, instances: SharedArray::default() };
            let bvh = SceneBvh::build_within_memory(geometry, required_bytes);
            assert_eq!(bvh.meshes.len(), expected_mesh_count, "{required_bytes} bytes");
        }
    }
}
