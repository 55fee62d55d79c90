//! Adapter selection, device creation, and the device's errors.

use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use wgpu::{DeviceType, Features};

use super::queue_state::QueueState;
use crate::error::RenderError;

/// Submitted work that takes longer is considered hung.
const HARDWARE_TIMEOUT: Duration = Duration::from_secs(20);
/// A software rasterizer may need minutes for a frame of a very large scene.
const SOFTWARE_TIMEOUT: Duration = Duration::from_secs(600);

/// A device and its queue. Clones refer to the same device.
#[derive(Clone)]
pub struct Gpu {
    /// The graphics card or software rasterizer.
    pub adapter: wgpu::Adapter,
    /// The logical device on `adapter`.
    pub device: wgpu::Device,
    /// The queue of `device`. Work is submitted with [`Self::submit`].
    pub queue: wgpu::Queue,
    pub(super) queue_state: Arc<QueueState>,
    is_software: bool,
    failures: Arc<DeviceFailures>,
    /// At most one value of each type; see [`Self::get_or_create_shared`].
    shared_resources: Arc<Mutex<Vec<Arc<dyn Any + Send + Sync>>>>,
}

/// The messages from the device's callbacks.
#[derive(Default)]
struct DeviceFailures {
    loss: OnceLock<String>,
    /// Only the first error is stored, since later ones are its consequences.
    first_error: OnceLock<String>,
}

impl Gpu {
    /// Creates a wgpu instance from [`Self::instance_descriptor`].
    pub fn create_instance() -> wgpu::Instance {
        wgpu::Instance::new(Self::instance_descriptor())
    }

    /// Returns the instance options. `WGPU_BACKEND` and wgpu's other environment variables apply.
    pub fn instance_descriptor() -> wgpu::InstanceDescriptor {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        // Validation of indirect draws costs CPU time for each draw, and only the culling shader
        // writes them.
        descriptor.flags = wgpu::InstanceFlags::empty();
        descriptor.with_env()
    }

    /// Opens the fastest adapter for offscreen rendering.
    pub fn open_headless() -> Result<Self, RenderError> {
        Self::open(&Self::create_instance(), None, Features::empty())
    }

    /// Opens the adapter of [`Self::adapter_by_index`] for offscreen rendering.
    pub fn open_headless_by_index(index: u32) -> Result<Self, RenderError> {
        let adapter = Self::adapter_by_index(&Self::create_instance(), index)?;
        Self::from_adapter(adapter, Features::empty())
    }

    /// Opens the fastest adapter that can present to `surface`, without `disabled_features`.
    pub fn open(
        instance: &wgpu::Instance,
        surface: Option<&wgpu::Surface>,
        disabled_features: Features,
    ) -> Result<Self, RenderError> {
        Self::from_adapter(Self::select_adapter(instance, surface)?, disabled_features)
    }

    /// Returns the fastest adapter that can present to `surface`.
    pub fn select_adapter(
        instance: &wgpu::Instance,
        surface: Option<&wgpu::Surface>,
    ) -> Result<wgpu::Adapter, RenderError> {
        let options = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            compatible_surface: surface,
            ..Default::default()
        };
        pollster::block_on(instance.request_adapter(&options)).map_err(RenderError::NoDevice)
    }

    /// Returns the adapter for a projector's `gpu` setting. Discrete GPUs come first and software
    /// rasterizers last, each in the driver's order.
    pub fn adapter_by_index(
        instance: &wgpu::Instance,
        index: u32,
    ) -> Result<wgpu::Adapter, RenderError> {
        let mut adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()));
        // Windows lists each card once for Vulkan and once for Direct3D.
        let backend = adapters.first().map(|adapter| adapter.get_info().backend);
        adapters.retain(|adapter| Some(adapter.get_info().backend) == backend);
        adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
            DeviceType::DiscreteGpu => 0,
            DeviceType::Cpu => 2,
            _ => 1,
        });
        adapters.get(index as usize).cloned().ok_or_else(|| RenderError::AdapterIndex {
            index,
            adapter_names: adapters.iter().map(|adapter| adapter.get_info().name).collect(),
        })
    }

    /// Opens a device on `adapter`, without `disabled_features`.
    pub fn from_adapter(
        adapter: wgpu::Adapter,
        disabled_features: Features,
    ) -> Result<Self, RenderError> {
        let descriptor = Self::device_descriptor(&adapter, disabled_features);
        match pollster::block_on(adapter.request_device(&descriptor)) {
            Ok((device, queue)) => Ok(Self::from_device(adapter, device, queue)),
            Err(source) => Err(RenderError::DeviceRequest {
                adapter_name: adapter.get_info().name,
                source: source.into(),
            }),
        }
    }

    /// Returns a request for the required features, for the optional ones that `adapter` has except
    /// `disabled_features`, and for WebGPU's baseline limits with the adapter's full sizes.
    pub fn device_descriptor(
        adapter: &wgpu::Adapter,
        disabled_features: Features,
    ) -> wgpu::DeviceDescriptor<'static> {
        let mut optional_features = Features::MULTI_DRAW_INDIRECT_COUNT
            | Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES
            | Features::SHADER_INT64
            | Features::SHADER_INT64_ATOMIC_ALL_OPS
            | Features::TIMESTAMP_QUERY
            | Features::TIMESTAMP_QUERY_INSIDE_ENCODERS;
        // A software rasterizer decodes a whole BC7 block for every texel that it reads, which can
        // double the frame time.
        let is_software = adapter.get_info().device_type == DeviceType::Cpu;
        optional_features.set(Features::TEXTURE_COMPRESSION_BC, !is_software);
        // It shares no work between views, and Mesa 22.3's loses the second view's clipped triangles.
        optional_features.set(Features::MULTIVIEW | Features::MULTISAMPLE_ARRAY, !is_software);
        wgpu::DeviceDescriptor {
            label: Some("cave"),
            required_features: Features::INDIRECT_FIRST_INSTANCE
                | (adapter.features() & optional_features).difference(disabled_features),
            required_limits: select_limits(&adapter.limits()),
            ..Default::default()
        }
    }

    /// Wraps a device that was opened with [`Self::device_descriptor`], and replaces its error and
    /// device-lost callbacks.
    pub fn from_device(adapter: wgpu::Adapter, device: wgpu::Device, queue: wgpu::Queue) -> Self {
        let failures = Arc::new(DeviceFailures::default());
        device.on_uncaptured_error(Arc::new({
            let failures = Arc::clone(&failures);
            move |error| {
                failures.first_error.get_or_init(|| error.to_string());
            }
        }));
        device.set_device_lost_callback({
            let failures = Arc::clone(&failures);
            move |_reason, message| {
                failures.loss.get_or_init(|| message);
            }
        });
        Self {
            is_software: adapter.get_info().device_type == DeviceType::Cpu,
            adapter,
            device,
            queue,
            queue_state: Arc::default(),
            failures,
            shared_resources: Arc::default(),
        }
    }

    /// Returns the adapter's name.
    pub fn name(&self) -> String {
        self.adapter.get_info().name
    }

    /// Returns whether the adapter is a software rasterizer.
    pub fn is_software(&self) -> bool {
        self.is_software
    }

    /// Returns whether one render pass can draw two multisampled views.
    pub fn supports_stereo_multiview(&self) -> bool {
        self.device.features().contains(Features::MULTIVIEW | Features::MULTISAMPLE_ARRAY)
            && self.device.limits().max_multiview_view_count >= 2
    }

    /// Returns the duration after which submitted work is considered hung.
    pub(super) fn get_work_timeout(&self) -> Duration {
        if self.is_software { SOFTWARE_TIMEOUT } else { HARDWARE_TIMEOUT }
    }

    /// Makes [`Self::check_device`] fail from now on.
    pub(super) fn record_error(&self, message: String) {
        self.failures.first_error.get_or_init(|| message);
    }

    /// Fails if the device has been lost, or has ever reported an error outside an error scope.
    pub fn check_device(&self) -> Result<(), RenderError> {
        // A loss takes precedence: it invalidates new resources, and their use may be reported as
        // an error before the loss itself is.
        if let Some(message) = self.failures.loss.get() {
            return Err(RenderError::DeviceLost { message: message.clone() });
        }
        if let Some(message) = self.failures.first_error.get() {
            return Err(RenderError::DeviceError { message: message.clone() });
        }
        Ok(())
    }

    /// Runs `operation`. If it exhausts GPU memory on this thread, this returns an error, and the
    /// device stays usable.
    pub fn with_error_scope<T, E: From<RenderError>>(
        &self,
        operation: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        // A resource whose allocation failed is invalid, so each use of it is a validation error.
        let validation_scope = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
        let memory_scope = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let result = operation();
        let memory_error = pollster::block_on(memory_scope.pop());
        let validation_error = pollster::block_on(validation_scope.pop());
        if memory_error.is_some() || validation_error.is_some() {
            // The captured error may be only a consequence of a failure of the whole device.
            self.check_device()?;
        }
        if let Some(error) = memory_error {
            let message = error.to_string();
            return Err(RenderError::OutOfMemory { adapter_name: self.name(), message }.into());
        }
        if let Some(error) = validation_error {
            let message = error.to_string();
            return Err(RenderError::Validation { adapter_name: self.name(), message }.into());
        }
        result
    }

    /// Returns the device's single value of type `T`, which the first call makes with `create`.
    /// The value must not contain a `Gpu`, since that would be a reference cycle.
    pub(crate) fn get_or_create_shared<T: Any + Send + Sync>(
        &self,
        create: impl FnOnce() -> T,
    ) -> Arc<T> {
        let mut resources = self.shared_resources.lock().unwrap_or_else(PoisonError::into_inner);
        for resource in resources.iter() {
            if let Ok(existing) = Arc::clone(resource).downcast() {
                return existing;
            }
        }
        let resource = Arc::new(create());
        resources.push(resource.clone());
        resource
    }

    pub(crate) fn create_encoder(&self, label: &str) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label: Some(label) })
    }
}

/// Returns WebGPU's baseline limits, so that a pipeline with more bindings than some drivers allow
/// fails on every driver. The limits on the size of a scene or an image are those of the adapter.
fn select_limits(adapter_limits: &wgpu::Limits) -> wgpu::Limits {
    let baseline = wgpu::Limits::defaults().or_worse_values_from(adapter_limits);
    wgpu::Limits {
        max_buffer_size: adapter_limits.max_buffer_size,
        max_storage_buffer_binding_size: adapter_limits.max_storage_buffer_binding_size,
        max_multiview_view_count: adapter_limits.max_multiview_view_count,
        max_texture_array_layers: adapter_limits.max_texture_array_layers,
        max_compute_workgroups_per_dimension: adapter_limits.max_compute_workgroups_per_dimension,
        ..baseline.using_resolution(adapter_limits.clone())
    }
}
