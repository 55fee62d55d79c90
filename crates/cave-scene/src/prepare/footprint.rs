//! Lower bounds on the GPU resources of a scene, which are known before its preparation.

use glam::UVec2;

use super::mesh_splitting::count_instances;
use crate::model::Model;

/// The least that a model needs on a GPU. Its geometry may be streamed, and so has no least size.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SceneFootprint {
    /// The number of mesh instances.
    pub object_count: usize,
    /// The size of the textures, without mipmaps.
    pub texture_bytes: usize,
    /// The size in pixels of the texture with the longest side.
    pub largest_texture_size: UVec2,
}

impl SceneFootprint {
    /// Measures the objects, and the textures that those use.
    pub fn from_model(model: &Model) -> Self {
        let mut footprint = Self { object_count: model.objects.len(), ..Self::default() };
        let mut is_image_used = vec![false; model.images.len()];
        for (mesh, instance_count) in model.meshes.iter().zip(count_instances(model)) {
            if instance_count == 0 {
                continue;
            }
            for texture in model.materials[mesh.material].textures.iter().flatten() {
                is_image_used[texture.image] = true;
            }
        }
        for (image, _) in model.images.iter().zip(is_image_used).filter(|(_, is_used)| *is_used) {
            footprint.texture_bytes += image.len();
            let size = UVec2::from(image.dimensions());
            if size.max_element() > footprint.largest_texture_size.max_element() {
                footprint.largest_texture_size = size;
            }
        }
        footprint
    }
}
