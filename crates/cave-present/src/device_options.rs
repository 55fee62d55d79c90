//! The options of a device.

/// What a device is opened for.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeviceOptions {
    /// The number of windows. Each gets its own queue, where the adapter has enough.
    pub window_count: usize,
    /// Whether to enable `VK_NV_present_barrier`, where the adapter has it.
    pub uses_hardware_barrier: bool,
}
