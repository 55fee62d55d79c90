//! The first stage of a scene: meshes, materials and objects, independent of any file format.

mod animation;
mod light;
mod material;
mod mesh;
mod object;
mod packed_color;
mod parts;
mod trimmed_bounds;
mod vertex;

use cave_geometry::Aabb;
use cave_room::config::{LengthUnit, UpAxis};
use glam::{DAffine3, DVec3};
use rayon::prelude::*;

pub use self::animation::{
    AnimatedObject, AnimatedProperty, Channel, Clip, Deformer, Influence, Interpolation, Joint,
    MorphTarget, Rig, RigPose, Skin, SkinJoint, Trs,
};
pub use self::light::{Light, SpotCone};
pub use self::material::{
    AlphaMode, ColorSpace, Material, SamplerSettings, Texture, TextureSlot, WrapMode,
};
pub use self::mesh::{Mesh, Topology, compute_bounds};
pub(crate) use self::mesh::{PARALLEL_CHUNK_SIZE, compact_indices, merge_meshes_by_material};
pub use self::object::{Object, OrbitingObject, compute_max_scale};
pub use self::packed_color::PackedColor;
pub use self::parts::{Part, PartTable};
pub use self::vertex::{CloudPoint, Vertex};

/// The maximum number of points in a point cloud file.
pub const MAX_POINTS: usize = 1_000_000_000;
/// The maximum number of objects in a scene.
pub const MAX_OBJECTS: usize = 16_000_000;
/// Larger coordinates would overflow `f32` when squared.
const MAX_COORDINATE: f64 = 1e15;
/// With more objects than this, [`Model::compute_bounds`] starts from a sample of them.
const MAX_OBJECTS_WITHOUT_SAMPLING: usize = 1024;
/// The number of objects in that sample.
const BOUNDS_SAMPLE_COUNT: usize = 64;

/// Meshes, materials and objects, in the coordinate system that `unit` and `up_axis` describe.
///
/// A model that was loaded from a file is valid: its indices are in range and its numbers are finite.
#[derive(Clone, Default)]
pub struct Model {
    /// The meshes that objects refer to. Each has at least one primitive.
    pub meshes: Vec<Mesh>,
    /// The materials that meshes refer to.
    pub materials: Vec<Material>,
    /// The images that textures refer to.
    pub images: Vec<image::RgbaImage>,
    /// The mesh instances. Each is static unless a rig animates it.
    pub objects: Vec<Object>,
    /// Mesh instances that rotate about an axis. They are not among `objects`.
    pub orbiting_objects: Vec<OrbitingObject>,
    /// The keyframe animations, one rig for each animated file.
    pub rigs: Vec<Rig>,
    /// The punctual lights.
    pub lights: Vec<Light>,
    /// The transforms of the file's cameras. Each camera looks along its own -Z.
    pub cameras: Vec<DAffine3>,
    /// The grouping of `objects` into named parts.
    pub parts: PartTable,
    /// The length unit of the coordinates, if the file format defines one.
    pub unit: Option<LengthUnit>,
    /// The up axis of the coordinates, if the file format defines one.
    pub up_axis: Option<UpAxis>,
    /// The pose on the Earth of the local frame that a scan's geographic or geocentric coordinates
    /// were converted to. A merged model has that of its first such scan.
    pub geocentric_from_local: Option<DAffine3>,
    /// Problems that did not prevent loading.
    pub warnings: Vec<String>,
}

/// The reason that a parsed model cannot be drawn.
#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum ValidationError {
    #[error("the model has {object_count} objects; the limit is {MAX_OBJECTS}")]
    TooManyObjects { object_count: usize },
    #[error("the model has nothing to draw; check that the file's format matches its extension")]
    NoObjects,
    #[error("the model has nothing to draw: {}", .warnings.join("; "))]
    AllObjectsSkipped { warnings: Vec<String> },
    #[error("a vertex position of mesh {mesh_index} is not finite")]
    NonFiniteVertex { mesh_index: usize },
    #[error("the position of object {object_index} is not finite, or exceeds {MAX_COORDINATE:e}")]
    PositionOutOfRange { object_index: usize },
}

impl Model {
    pub(crate) fn validate(&self) -> Result<(), ValidationError> {
        if self.objects.len() > MAX_OBJECTS {
            return Err(ValidationError::TooManyObjects { object_count: self.objects.len() });
        }
        if self.objects.is_empty() {
            return Err(match self.warnings.as_slice() {
                [] => ValidationError::NoObjects,
                warnings => ValidationError::AllObjectsSkipped { warnings: warnings.to_vec() },
            });
        }
        let is_non_finite = |mesh: &Mesh| !mesh.bounds.size().is_finite();
        if let Some(mesh_index) = self.meshes.iter().position(is_non_finite) {
            return Err(ValidationError::NonFiniteVertex { mesh_index });
        }
        let is_out_of_range = |object: &Object| {
            let bounds = self.object_bounds(object);
            !is_within_coordinate_limit(bounds.min) || !is_within_coordinate_limit(bounds.max)
        };
        match self.objects.par_iter().position_first(is_out_of_range) {
            Some(object_index) => Err(ValidationError::PositionOutOfRange { object_index }),
            None => Ok(()),
        }
    }

    /// Applies `transform` to every object, rig, light and camera. Vertices do not change.
    pub fn transform(&mut self, transform: DAffine3) {
        self.objects
            .par_iter_mut()
            .for_each(|object| object.transform = transform * object.transform);
        for orbiting_object in &mut self.orbiting_objects {
            orbiting_object.axis = transform * orbiting_object.axis;
        }
        for rig in &mut self.rigs {
            rig.scene_from_model = transform * rig.scene_from_model;
        }
        for light in &mut self.lights {
            light.transform = transform * light.transform;
        }
        for camera in &mut self.cameras {
            *camera = transform * *camera;
        }
    }

    /// Moves a newly loaded scan into the local frame of `reference`, if both have one, so that the
    /// tiles of a survey adjoin.
    pub(crate) fn adopt_local_frame(&mut self, reference: &Self) {
        if let Some(own_frame) = self.geocentric_from_local
            && let Some(reference_frame) = reference.geocentric_from_local
        {
            self.transform(reference_frame.inverse() * own_frame);
            self.geocentric_from_local = Some(reference_frame);
        }
    }

    /// Appends the content of `other`, which must be in the same coordinate system.
    pub(crate) fn merge(&mut self, mut other: Self) {
        for material in &mut other.materials {
            material.offset_image_indices(self.images.len());
        }
        for mesh in &mut other.meshes {
            mesh.material += self.materials.len();
        }
        for object in &mut other.objects {
            object.mesh += self.meshes.len();
        }
        for orbiting_object in &mut other.orbiting_objects {
            orbiting_object.object.mesh += self.meshes.len();
        }
        for animated_object in other.rigs.iter_mut().flat_map(|rig| &mut rig.animated_objects) {
            animated_object.object += self.objects.len();
        }
        self.parts.append(&other.parts, self.objects.len());
        self.geocentric_from_local = self.geocentric_from_local.or(other.geocentric_from_local);
        self.images.extend(other.images);
        self.materials.extend(other.materials);
        self.meshes.extend(other.meshes);
        self.objects.extend(other.objects);
        self.orbiting_objects.extend(other.orbiting_objects);
        self.rigs.extend(other.rigs);
        self.lights.extend(other.lights);
        self.cameras.extend(other.cameras);
        self.warnings.extend(other.warnings);
    }

    /// Selects the clips to play by `clip_name` (the value of `scene.animation`), and puts every
    /// animated object into its pose at time zero.
    pub(crate) fn start_animation(&mut self, clip_name: Option<&str>) {
        for rig in &mut self.rigs {
            if let Err(error) = rig.select_clips(clip_name) {
                self.warnings.push(error.to_string());
            }
            rig.apply_initial_pose(&mut self.objects, &mut self.meshes);
            rig.remove_static_objects();
        }
        self.rigs.retain(|rig| !rig.animated_objects.is_empty());
    }

    /// Stops all animation, and applies the skins and default morph weights to the vertices.
    pub fn apply_rest_pose(&mut self) {
        for rig in &mut self.rigs {
            rig.clips.clear();
        }
        self.start_animation(None);
    }

    /// Returns a box that contains `object`. It is not tight if the object is rotated.
    pub fn object_bounds(&self, object: &Object) -> Aabb {
        self.meshes[object.mesh].bounds.transformed(&object.transform)
    }

    /// Returns a box that contains `objects`, without reading any vertex. It may not be tight.
    pub fn compute_loose_bounds(&self) -> Aabb {
        self.objects
            .par_iter()
            .map(|object| self.object_bounds(object))
            .reduce(|| Aabb::EMPTY, Aabb::union)
    }

    /// Returns the smallest axis-aligned box that contains `objects`.
    pub fn compute_bounds(&self) -> Aabb {
        let extend = |bounds: Aabb, object| self.extend_bounds(bounds, object);
        // Objects often come in rows, where each would extend the box. Starting from a sample lets
        // most of them be skipped.
        let mut sample_bounds = Aabb::EMPTY;
        if self.objects.len() > MAX_OBJECTS_WITHOUT_SAMPLING {
            let stride = 1 + self.objects.len() / BOUNDS_SAMPLE_COUNT;
            sample_bounds = self.objects.iter().step_by(stride).fold(Aabb::EMPTY, extend);
        }
        self.objects.par_iter().fold(|| sample_bounds, extend).reduce(|| sample_bounds, Aabb::union)
    }

    /// Extends `bounds` tightly around `object`, reading its vertices only if that is necessary.
    fn extend_bounds(&self, bounds: Aabb, object: &Object) -> Aabb {
        let loose_union = bounds.union(self.object_bounds(object));
        if loose_union == bounds {
            return bounds;
        }
        let matrix_elements = object.transform.matrix3.to_cols_array();
        let is_axis_aligned =
            matrix_elements.iter().filter(|element| **element != 0.0).count() <= 3;
        if is_axis_aligned {
            return loose_union;
        }
        let positions = self.meshes[object.mesh].positions();
        bounds.union(Aabb::around(
            positions.map(|position| object.transform.transform_point3(position)),
        ))
    }

    /// Returns the total number of primitives of `topology` over all of `objects`.
    pub fn count_primitives(&self, topology: Topology) -> u64 {
        self.objects
            .iter()
            .map(|object| &self.meshes[object.mesh])
            .filter(|mesh| mesh.topology == topology)
            .map(|mesh| mesh.primitive_count() as u64)
            .sum()
    }
}

/// Returns false for NaN.
#[inline]
pub(crate) fn is_within_coordinate_limit(position: DVec3) -> bool {
    position.abs().cmplt(DVec3::splat(MAX_COORDINATE)).all()
}
