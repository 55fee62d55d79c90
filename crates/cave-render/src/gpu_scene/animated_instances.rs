//! Animates the scene's own dynamic objects on the CPU: those of its rigs, and the orbiting ones.

use std::time::Duration;

use cave_geometry::{Aabb, Sphere};
use cave_scene::{OrbitingObject, RenderScene, Rig, compute_bounds};

use super::draw_tables::{DrawTables, get_mesh_index};
use super::geometry::MeshLocation;
use super::geometry_buffers::GeometryBuffers;
use super::table_buffers::TableBuffers;
use super::transparent_object::TransparentObject;
use crate::gpu::Gpu;
use crate::shader_types::{GpuMeshGroup, GpuObject};

/// It keeps the scale finite for a mesh that has no size in its initial pose.
const MAX_DEFORMED_GROWTH: f32 = 1e6;

pub(super) struct AnimatedInstances {
    rigs: Vec<Rig>,
    orbiting_objects: Vec<OrbitingObject>,
    /// The index in the object table at which `objects` starts.
    first_object: u32,
    /// The rigs' objects in the order of the rigs, followed by the orbiting objects.
    objects: Vec<GpuObject>,
    /// One for each of the rigs' objects.
    meshes: Vec<AnimatedMesh>,
    /// The time for which the rigs were last evaluated.
    pose_time: Option<Duration>,
    /// The world-space bounds of the rigs' objects at `pose_time`.
    rig_bounds: Aabb,
}

/// The mesh of one of the rigs' objects.
struct AnimatedMesh {
    location: MeshLocation,
    /// Its mesh group in the rest pose.
    rest_group: GpuMeshGroup,
    /// Its mesh-space bounds in the current pose.
    bounds: Aabb,
}

impl AnimatedInstances {
    pub fn new(scene: &RenderScene, tables: &DrawTables) -> Self {
        let objects =
            &tables.objects[tables.static_object_count as usize..tables.first_app_object as usize];
        let rig_objects = &objects[..objects.len() - scene.orbiting_objects.len()];
        let meshes = rig_objects
            .iter()
            .map(|object| AnimatedMesh {
                location: tables.mesh_locations[get_mesh_index(object)],
                rest_group: tables.mesh_groups[object.group_index as usize],
                bounds: scene.meshes[get_mesh_index(object)].bounds,
            })
            .collect();
        Self {
            rigs: scene.rigs.clone(),
            orbiting_objects: scene.orbiting_objects.clone(),
            first_object: tables.static_object_count,
            objects: objects.to_vec(),
            meshes,
            pose_time: None,
            rig_bounds: Aabb::EMPTY,
        }
    }

    pub fn rig_object_count(&self) -> u32 {
        self.meshes.len() as u32
    }

    /// Returns the world-space bounds of the rigs' objects, or `None` if there are none.
    pub fn rig_bounds(&self) -> Option<Aabb> {
        self.rig_bounds.size().is_finite().then_some(self.rig_bounds)
    }

    /// Moves the orbiting objects to `time` on the cluster's clock. `replacements` are used instead
    /// of the scene's orbiting objects.
    pub fn update_orbits(&mut self, time: Duration, replacements: Option<&[OrbitingObject]>) {
        let orbiting_objects = replacements.unwrap_or(&self.orbiting_objects);
        for (object, orbiting) in self.objects[self.meshes.len()..].iter_mut().zip(orbiting_objects)
        {
            object.set_transform(&orbiting.object_at(time).transform);
        }
    }

    /// Evaluates the rigs at `time`, and uploads the vertices and bounds of deformed meshes.
    pub fn update_rigs(
        &mut self,
        gpu: &Gpu,
        tables: &TableBuffers,
        geometry: &GeometryBuffers,
        time: Duration,
    ) {
        // A node draws each of its windows with the same time.
        if self.pose_time == Some(time) {
            return;
        }
        self.pose_time = Some(time);
        self.rig_bounds = Aabb::EMPTY;
        let mut index = 0;
        for rig in &self.rigs {
            let pose = rig.evaluate_pose(time);
            for animated in &rig.animated_objects {
                let object = &mut self.objects[index];
                let mesh = &mut self.meshes[index];
                index += 1;
                let transform = pose.object_transform(animated);
                object.set_transform(&transform);
                if let Some(vertices) = pose.deform_vertices(animated) {
                    mesh.bounds = compute_bounds(&vertices, |vertex| vertex.position);
                    // The errors of its levels grow with it.
                    let growth = mesh.bounds.size().length() as f32
                        / mesh.rest_group.box_half_extent.length()
                        / 2.0;
                    object.max_scale *=
                        if growth > 1.0 { growth.min(MAX_DEFORMED_GROWTH) } else { 1.0 };
                    let MeshLocation { buffer_index, offsets, .. } = mesh.location;
                    let buffer = geometry.buffer(buffer_index);
                    gpu.write_buffer(buffer, offsets.base_vertex as usize, &vertices);
                    let group = mesh.to_mesh_group();
                    gpu.write_buffer(&tables.mesh_groups, object.group_index as usize, &[group]);
                }
                self.rig_bounds = self.rig_bounds.union(mesh.bounds.transformed(&transform));
            }
        }
    }

    pub fn upload_objects(&self, gpu: &Gpu, tables: &TableBuffers) {
        gpu.write_buffer(&tables.objects, self.first_object as usize, &self.objects);
    }

    /// Updates the bounds of the dynamic ones among `transparent_objects`, which are sorted by
    /// object index.
    pub fn update_transparent_bounds(&self, transparent_objects: &mut [TransparentObject]) {
        for transparent in transparent_objects.iter_mut().rev() {
            let Some(index) = transparent.object_index.checked_sub(self.first_object) else {
                break;
            };
            if let Some(mesh) = self.meshes.get(index as usize) {
                transparent.mesh_bounds = mesh.bounds;
            }
            let transform = self.objects[index as usize].transform();
            transparent.world_bounds = transparent.mesh_bounds.transformed(&transform);
        }
    }
}

impl AnimatedMesh {
    /// Returns the mesh group with the bounds of the current pose.
    fn to_mesh_group(&self) -> GpuMeshGroup {
        let sphere = Sphere::around_box(&self.bounds).as_vec4();
        GpuMeshGroup {
            bounding_sphere: sphere,
            lod_sphere: sphere,
            box_center: sphere.truncate(),
            box_half_extent: self.bounds.size().as_vec3() / 2.0,
            ..self.rest_group
        }
    }
}
