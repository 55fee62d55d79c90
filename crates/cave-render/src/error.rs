//! The renderer's errors.

use std::time::Duration;

use glam::UVec2;

/// The message for a machine without a usable graphics adapter.
pub const NO_DEVICE_MESSAGE: &str = "no graphics device; install your GPU's Vulkan driver, \
    or mesa-vulkan-drivers for software rendering";

/// A failure to open a device, to create a resource or to draw.
#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    /// No adapter is available, or none can present to the surface.
    #[error("{NO_DEVICE_MESSAGE}")]
    NoDevice(#[source] wgpu::RequestAdapterError),

    /// A projector's `gpu` is not the index of an adapter.
    #[error("`gpu` is {index}, but this machine has: {}", format_adapters(adapter_names))]
    AdapterIndex {
        /// The configured index.
        index: u32,
        /// The machine's adapters, in index order.
        adapter_names: Vec<String>,
    },

    /// The adapter refused to create a device.
    #[error("cannot open a device on {adapter_name}")]
    DeviceRequest {
        /// The adapter that refused.
        adapter_name: String,
        /// The driver's reason.
        source: Box<dyn std::error::Error + Send + Sync>,
    },

    /// The adapter does not support the configured MSAA sample count.
    #[error("`view.msaa` is {sample_count}, but {adapter_name} supports {supported_counts:?}")]
    UnsupportedSampleCount {
        /// The configured count.
        sample_count: u32,
        /// The adapter that lacks it.
        adapter_name: String,
        /// The counts that the adapter supports.
        supported_counts: Vec<u32>,
    },

    /// A resource exceeds a device limit.
    #[error(transparent)]
    TooLarge(#[from] LimitError),

    /// A scene from the user's files exceeds a device limit.
    #[error("{scene_label}: too large: {limit_error}")]
    SceneTooLarge {
        /// The scene's display name.
        scene_label: String,
        /// The limit that it exceeds.
        limit_error: LimitError,
    },

    /// An allocation failed inside [`Gpu::with_error_scope`](crate::Gpu::with_error_scope). The
    /// device is still usable.
    #[error("{adapter_name} has too little memory for the scene: {message}")]
    OutOfMemory {
        /// The adapter whose memory is exhausted.
        adapter_name: String,
        /// wgpu's description of the error.
        message: String,
    },

    /// A call was invalid inside [`Gpu::with_error_scope`](crate::Gpu::with_error_scope). The
    /// device is still usable.
    #[error("{adapter_name} cannot create the scene's resources: {message}")]
    Validation {
        /// The adapter that rejected the call.
        adapter_name: String,
        /// wgpu's description of the error.
        message: String,
    },

    /// The device was reset, removed or destroyed, and cannot be used again.
    #[error("the GPU failed: device lost: {message}")]
    DeviceLost {
        /// wgpu's description of the cause.
        message: String,
    },

    /// The device reported an error outside any error scope, and must not be used again.
    #[error("the GPU failed: {message}")]
    DeviceError {
        /// wgpu's description of the first error.
        message: String,
    },

    /// Submitted work did not complete in time.
    #[error("the GPU did not complete its work within {timeout:?}")]
    Timeout {
        /// The duration of the wait.
        timeout: Duration,
        /// The result of polling the device.
        source: wgpu::PollError,
    },

    /// Another thread did not release the queue lock, which a present call holds while it blocks.
    #[error("the GPU's queue was still locked after {timeout:?}")]
    QueueLocked {
        /// The duration of the wait.
        timeout: Duration,
    },

    /// A buffer could not be mapped for reading.
    #[error("cannot read a buffer back from the GPU")]
    Readback(#[from] wgpu::MapRangeError),

    /// A seam cannot be measured from the given geometry.
    #[error("cannot construct the strip beside a wall edge")]
    SeamGeometry(#[from] cave_geometry::RectangleError),

    /// A seam was to be measured from an empty list of head positions.
    #[error("cannot measure a seam: `head_positions` is empty")]
    NoHeadPositions,
}

/// A request that exceeds a limit of the device. It is detected before the driver is called.
#[derive(Debug, thiserror::Error)]
pub enum LimitError {
    /// A buffer is larger than the device can allocate or bind.
    #[error(
        "buffer `{label}` needs {} MiB, but wgpu limits a buffer on {adapter_name} to {} MiB",
        size >> 20,
        max_size >> 20
    )]
    BufferSize {
        /// The buffer's debug label.
        label: &'static str,
        /// The requested size in bytes.
        size: u64,
        /// The limit in bytes.
        max_size: u64,
        /// The adapter that has this limit.
        adapter_name: String,
    },

    /// A texture is wider or higher than the device allows.
    #[error(
        "texture `{label}` is {}x{} pixels, but {adapter_name} allows at most {max_side} \
        along each axis",
        size.x,
        size.y
    )]
    TextureSize {
        /// The texture's debug label.
        label: &'static str,
        /// The requested size in pixels.
        size: UVec2,
        /// The limit in pixels.
        max_side: u32,
        /// The adapter that has this limit.
        adapter_name: String,
    },

    /// A scene has more draws than one compute dispatch can write.
    #[error(
        "the meshes and their levels of detail need {draw_count} draws, but {adapter_name} allows \
        at most {max_draw_count}"
    )]
    DrawCount {
        /// The number of combinations of mesh, handedness and level of detail.
        draw_count: usize,
        /// The limit.
        max_draw_count: usize,
        /// The adapter that has this limit.
        adapter_name: String,
    },
}

impl RenderError {
    /// Returns whether the user's config or scene is the cause. The command line then exits with
    /// status 2.
    pub fn is_input_error(&self) -> bool {
        matches!(
            self,
            Self::AdapterIndex { .. }
                | Self::UnsupportedSampleCount { .. }
                | Self::SceneTooLarge { .. }
        )
    }

    /// Attributes an exceeded limit to the scene with `scene_label`, which is `None` for a scene
    /// that has no files. Any other error is a failure of the device, and is returned unchanged.
    pub(crate) fn attribute_to_scene(self, scene_label: Option<&str>) -> Self {
        match (self, scene_label) {
            (Self::TooLarge(limit_error), Some(scene_label)) => {
                Self::SceneTooLarge { scene_label: scene_label.to_owned(), limit_error }
            }
            (error, _) => error,
        }
    }
}

fn format_adapters(adapter_names: &[String]) -> String {
    if adapter_names.is_empty() {
        return "none".to_owned();
    }
    let entries: Vec<String> =
        adapter_names.iter().enumerate().map(|(index, name)| format!("{index} ({name})")).collect();
    entries.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_size_error() -> RenderError {
        RenderError::TooLarge(LimitError::BufferSize {
            label: "vertices",
            size: 300 << 20,
            max_size: 256 << 20,
            adapter_name: "Test GPU".to_owned(),
        })
    }

    #[test]
    fn exceeded_limit_is_an_input_error_of_the_scene() {
        let error = create_size_error().attribute_to_scene(Some("city.glb"));
        assert!(error.is_input_error(), "{error:?}");
        assert_eq!(
            error.to_string(),
            "city.glb: too large: buffer `vertices` needs 300 MiB, \
            but wgpu limits a buffer on Test GPU to 256 MiB"
        );
    }

    #[test]
    fn exceeded_limit_of_a_scene_without_files_is_no_input_error() {
        let error = create_size_error().attribute_to_scene(None);
        assert!(!error.is_input_error(), "{error:?}");
    }

    #[test]
    fn device_failures_are_not_attributed_to_the_scene() {
        let failures = [
            RenderError::DeviceLost { message: "reset".to_owned() },
            RenderError::DeviceError { message: "internal error".to_owned() },
            RenderError::Timeout {
                timeout: Duration::from_secs(20),
                source: wgpu::PollError::Timeout,
            },
        ];
        for failure in failures {
            let expected_message = failure.to_string();
            let error = failure.attribute_to_scene(Some("city.glb"));
            assert!(!error.is_input_error(), "{error:?}");
            assert_eq!(error.to_string(), expected_message);
        }
    }
}
