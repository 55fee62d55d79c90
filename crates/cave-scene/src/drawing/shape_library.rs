//! The meshes that props are instances of: the built-in shapes and the application's own models.

use std::ops::Range;

use cave_geometry::Aabb;
use cave_room::config::{LengthUnit, UpAxis};
use cave_room::file_io::InputError;
use glam::{DAffine3, Vec3};
use serde::{Deserialize, Serialize};

use super::prop::Shape;
use crate::content::ContentId;
use crate::formats::ModelSource;
use crate::model::{AlphaMode, Material, Mesh, Model, Object, Topology, merge_meshes_by_material};
use crate::model_loader::load_validated_model;
use crate::procedural::primitives;

/// The largest value that an application may give `App::MAX_OBJECTS`.
const MAX_INSTANCE_CAPACITY: usize = 1_000_000;
/// The number of sides of the ball, the cylinder and the cone.
const SMOOTH_SIDE_COUNT: u32 = 32;
/// Rods are thin and unlit, so a few sides are enough.
const ROD_SIDE_COUNT: u32 = 6;

/// The meshes of one shape.
pub(super) struct ShapeMeshes {
    /// The indices of the meshes in the library.
    pub meshes: Range<u32>,
    pub bounds: Aabb,
}

/// The meshes and materials of every [`Shape`] that an application can draw.
pub struct ShapeLibrary {
    /// Has no objects. Each mesh uses the material with the same index as its own.
    assets: Model,
    /// Indexed by [`Shape::library_index`].
    shapes: Vec<ShapeMeshes>,
    instance_capacity: usize,
    casts_shadows: bool,
    /// The hash of the arguments of [`Self::new`].
    input_hash: blake3::Hash,
}

/// The location of a [`ShapeLibrary`] among a scene's meshes and materials.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ShapeRanges {
    /// The indices of the library's meshes.
    pub meshes: Range<usize>,
    /// The maximum number of instances that an application may add in one frame.
    pub capacity: usize,
    /// Whether those instances cast shadows.
    pub casts_shadows: bool,
}

impl ShapeLibrary {
    /// Builds the built-in shapes and parses `models`, each a file name and the file's content.
    /// `instance_capacity` is the value of `App::MAX_OBJECTS`.
    pub fn new(
        models: Vec<(&str, Vec<u8>)>,
        instance_capacity: usize,
        casts_shadows: bool,
    ) -> Result<Self, InputError> {
        if instance_capacity > MAX_INSTANCE_CAPACITY {
            return Err(InputError::new(format!(
                "`MAX_OBJECTS` is {instance_capacity}; the maximum is {MAX_INSTANCE_CAPACITY}"
            )));
        }
        let contents =
            Vec::from_iter(models.iter().map(|(name, bytes)| (name, ContentId::from_bytes(bytes))));
        let inputs =
            postcard::to_vec(&(contents, instance_capacity, casts_shadows)).unwrap_or_default();
        let mut library = Self {
            assets: Model::default(),
            shapes: Vec::new(),
            instance_capacity,
            casts_shadows,
            input_hash: blake3::hash(&inputs),
        };
        library.add_builtin_shapes();
        for (name, bytes) in models {
            library.add_model(name, &bytes)?;
        }
        Ok(library)
    }

    /// Returns a hash of all that determines the library, for the key of a cached scene.
    pub fn input_hash(&self) -> blake3::Hash {
        self.input_hash
    }

    pub(super) fn instance_capacity(&self) -> usize {
        self.instance_capacity
    }

    pub(super) fn find_shape(&self, shape: Shape) -> Option<&ShapeMeshes> {
        self.shapes.get(shape.library_index())
    }

    /// Appends the library's meshes, materials and images to `model`, and returns their location.
    pub(crate) fn add_to_model(&self, model: &mut Model) -> ShapeRanges {
        let first_mesh = model.meshes.len();
        model.merge(self.assets.clone());
        ShapeRanges {
            meshes: first_mesh..model.meshes.len(),
            capacity: self.instance_capacity,
            casts_shadows: self.casts_shadows,
        }
    }

    /// Adds the shapes in the order of [`Shape::library_index`].
    fn add_builtin_shapes(&mut self) {
        let gray = Material { color: Vec3::splat(0.7).extend(1.0), ..Material::default() };
        let unlit = Material { unlit: true, ..Material::default() };
        self.add_shape([(primitives::build_sphere(SMOOTH_SIDE_COUNT), gray)]);
        self.add_shape([(primitives::build_cube(), gray)]);
        self.add_shape([(primitives::build_cylinder(SMOOTH_SIDE_COUNT), gray)]);
        self.add_shape([(primitives::build_cone(SMOOTH_SIDE_COUNT), gray)]);
        self.add_shape([(primitives::build_cylinder(ROD_SIDE_COUNT), unlit)]);
    }

    fn add_shape(&mut self, meshes: impl IntoIterator<Item = (Mesh, Material)>) {
        let assets = &mut self.assets;
        let first_mesh = assets.meshes.len() as u32;
        let mut bounds = Aabb::EMPTY;
        for (mesh, material) in meshes {
            bounds = bounds.union(mesh.bounds);
            assets.meshes.push(Mesh { material: assets.materials.len(), ..mesh });
            assets.materials.push(material);
        }
        self.shapes.push(ShapeMeshes { meshes: first_mesh..assets.meshes.len() as u32, bounds });
    }

    fn add_model(&mut self, name: &str, bytes: &[u8]) -> Result<(), InputError> {
        let (mut model, _) = load_validated_model(ModelSource::Memory { name, bytes }, &|_| {})?;
        if model.count_primitives(Topology::Points) > 0 {
            return Err(InputError::new(format!(
                "{name}: the model contains a point cloud, which a prop cannot draw"
            )));
        }
        for warning in &model.warnings {
            tracing::warn!("{name}: {warning}");
        }
        let room_from_axes = model.up_axis.unwrap_or(UpAxis::Y).room_from_axes();
        let metres_per_unit = model.unit.map_or(1.0, LengthUnit::metres);
        model.transform(DAffine3::from_mat3(room_from_axes * metres_per_unit));

        let image_offset = self.assets.images.len();
        self.assets.images.append(&mut model.images);
        let mut meshes = Vec::new();
        let bake_object =
            |object: &Object| model.meshes[object.mesh].bake_transform(object.transform);
        // Each mesh of each prop is a separate object to cull.
        for mesh in merge_meshes_by_material(model.objects.iter().map(bake_object)) {
            let mut material = model.materials[mesh.material];
            material.offset_image_indices(image_offset);
            // Props are not depth-sorted, so they cannot be blended.
            if material.alpha_mode == AlphaMode::Blend {
                material.alpha_mode = AlphaMode::Mask;
            }
            meshes.push((mesh, material));
        }
        self.add_shape(meshes);
        Ok(())
    }
}
