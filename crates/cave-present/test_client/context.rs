//! An instance and a device that live until the process exits.

use std::ffi::CStr;

use ash::vk;

pub struct Context {
    _entry: ash::Entry,
    pub instance: ash::Instance,
    pub device: ash::Device,
    pub queue: vk::Queue,
}

impl Context {
    pub fn new(device_extensions: &[&CStr]) -> Self {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
        let instance_info = vk::InstanceCreateInfo::default().application_info(&application);
        let extension_names: Vec<_> = device_extensions.iter().map(|name| name.as_ptr()).collect();
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let device_info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&extension_names);
        // SAFETY: The system's loader is trusted, and stays loaded as long as the context. The
        // create infos are valid, and every device has a queue in family 0.
        unsafe {
            let entry = ash::Entry::load().unwrap();
            let instance = entry.create_instance(&instance_info, None).unwrap();
            let physical_device = instance.enumerate_physical_devices().unwrap()[0];
            let device = instance.create_device(physical_device, &device_info, None).unwrap();
            let queue = device.get_device_queue(0, 0);
            Self { _entry: entry, instance, device, queue }
        }
    }

    /// Returns a new command buffer in the recording state.
    pub fn begin_commands(&self) -> vk::CommandBuffer {
        // SAFETY: The device is live, and the pool is for its queue's family.
        unsafe {
            let pool = self.device.create_command_pool(&Default::default(), None).unwrap();
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = self.device.allocate_command_buffers(&info).unwrap()[0];
            self.device.begin_command_buffer(commands, &Default::default()).unwrap();
            commands
        }
    }
}
