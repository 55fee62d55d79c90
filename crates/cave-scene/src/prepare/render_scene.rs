//! The result of scene preparation, which the renderer uploads.

use cave_geometry::Aabb;
use glam::DVec3;
use serde::{Deserialize, Serialize};

use super::hierarchy::LodHierarchy;
use super::lod::MeshCluster;
use super::textures::PreparedImage;
use crate::bulk_data::SharedArray;
use crate::drawing::ShapeRanges;
use crate::environment_map::Environment;
use crate::model::{Light, Material, Mesh, Object, OrbitingObject, PartTable, Rig, Topology};

/// A scene that is ready for upload. One value can be uploaded to several GPUs.
///
/// All of its positions are relative to `origin`.
#[derive(Clone, Serialize, Deserialize)]
pub struct RenderScene {
    /// The position in the placed scene that was subtracted from all transforms, so that `f32` is
    /// precise enough for a scene in map coordinates.
    pub origin: DVec3,
    /// The scene's name for messages, if it was loaded from files.
    pub label: Option<String>,
    /// A box that contains `objects`. It may not be tight.
    pub loose_bounds: Aabb,
    /// The meshes that objects refer to, followed by those that splitting added.
    pub meshes: Vec<RenderMesh>,
    /// The materials that meshes refer to.
    pub materials: Vec<Material>,
    /// The images that textures refer to.
    pub images: Vec<PreparedImage>,
    /// The objects of the placed scene, at the same indices, followed by those that splitting added,
    /// and then by the aggregates.
    #[serde(with = "crate::bulk_data::checksummed")]
    pub objects: SharedArray<Object>,
    /// Mesh instances that rotate about an axis. They are not among `objects`.
    pub orbiting_objects: Vec<OrbitingObject>,
    /// The keyframe animations, which also move the objects that splitting added.
    pub rigs: Vec<Rig>,
    /// The punctual lights.
    pub lights: Vec<Light>,
    /// The environment map that replaces the built-in sky and sun.
    pub environment: Option<Environment>,
    /// The fraction of light that fog absorbs per metre.
    pub fog_density: f32,
    /// The grouping of the placed scene's objects into parts.
    pub parts: PartTable,
    /// For each object that splitting appended to `objects`, the index of its original object.
    pub split_object_sources: Vec<u32>,
    /// The number of objects of the placed scene.
    pub source_object_count: usize,
    /// The LOD hierarchy over some of `objects`.
    pub hierarchy: LodHierarchy,
    /// The location of the application's shapes in `meshes` and `materials`.
    pub shape_ranges: ShapeRanges,
}

/// A mesh of a [`RenderScene`]: one cluster with its material.
#[derive(Clone, Serialize, Deserialize)]
pub struct RenderMesh {
    /// The type of its primitives.
    pub topology: Topology,
    /// The index of its material in [`RenderScene::materials`].
    pub material: usize,
    /// The bounding box in mesh space.
    pub bounds: Aabb,
    /// The geometry. It has no levels if nothing draws this mesh.
    pub cluster: MeshCluster,
    /// The mesh that its objects draw instead from the cluster's `parent_lod` on. Without one, they
    /// draw nothing there.
    pub proxy: Option<usize>,
}

impl RenderMesh {
    pub(super) fn without_geometry(mesh: &Mesh) -> Self {
        Self {
            topology: mesh.topology,
            material: mesh.material,
            bounds: mesh.bounds,
            cluster: MeshCluster::default(),
            proxy: None,
        }
    }

    pub(super) fn from_cluster(topology: Topology, material: usize, cluster: MeshCluster) -> Self {
        Self { topology, material, bounds: cluster.bounds(), cluster, proxy: None }
    }

    /// Returns `bounds`, enlarged by the largest padding of any level.
    pub fn compute_padded_bounds(&self) -> Aabb {
        let padding = self.cluster.levels.iter().map(|level| level.padding).fold(0.0, f32::max);
        Aabb {
            min: self.bounds.min - f64::from(padding),
            max: self.bounds.max + f64::from(padding),
        }
    }
}
