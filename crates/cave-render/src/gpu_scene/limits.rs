//! Checks a scene against a GPU's limits before the scene is prepared, which takes far longer.

use cave_scene::{PlacedScene, SceneFootprint};
use wgpu::BufferUsages;

use crate::error::{LimitError, RenderError};
use crate::gpu::Gpu;
use crate::shader_types::GpuObject;

impl Gpu {
    /// Fails if `scene` exceeds a limit of the device even without levels of detail. Within a load,
    /// it also ends the load if the upload cannot fit in system memory.
    pub fn check_scene_limits(&self, scene: &PlacedScene) -> Result<(), RenderError> {
        let footprint = SceneFootprint::from_model(&scene.model);
        self.check_footprint(&footprint).map_err(|error| {
            RenderError::from(error).attribute_to_scene(scene.to_label().as_deref())
        })?;
        // The prepared images are mapped or freed as they are uploaded, so only mipmaps add to them.
        self.reserve_resource_memory("the scene on the GPU", footprint.texture_bytes / 3);
        Ok(())
    }

    fn check_footprint(&self, footprint: &SceneFootprint) -> Result<(), LimitError> {
        self.check_object_count(footprint.object_count)?;
        self.check_texture_size("material texture", footprint.largest_texture_size)
    }

    pub(super) fn check_object_count(&self, object_count: usize) -> Result<(), LimitError> {
        let table_size = object_count * size_of::<GpuObject>();
        self.check_buffer_size("objects", table_size, BufferUsages::STORAGE)
    }
}
