//! Deliberate errors, which prove that Khronos validation and its synchronization checks are on.

use ash::vk;

use crate::context::Context;

/// Creates a buffer without a usage.
pub fn make_invalid_call(context: &Context) {
    // SAFETY: The call is invalid on purpose. It passes no pointer that the driver could misuse,
    // and the buffer is never used.
    _ = unsafe { context.device.create_buffer(&vk::BufferCreateInfo::default().size(4), None) };
}

/// Records two writes to a buffer without a barrier between them.
pub fn record_write_hazard(context: &Context) {
    let device = &context.device;
    let commands = context.begin_commands();
    let info = vk::BufferCreateInfo::default().size(4).usage(vk::BufferUsageFlags::TRANSFER_DST);
    // SAFETY: The buffer is bound to memory of the required size and type, and the commands are
    // never submitted.
    unsafe {
        let buffer = device.create_buffer(&info, None).unwrap();
        let requirements = device.get_buffer_memory_requirements(buffer);
        let allocation = vk::MemoryAllocateInfo::default()
            .allocation_size(requirements.size)
            .memory_type_index(requirements.memory_type_bits.trailing_zeros());
        let memory = device.allocate_memory(&allocation, None).unwrap();
        device.bind_buffer_memory(buffer, memory, 0).unwrap();
        device.cmd_fill_buffer(commands, buffer, 0, 4, 1);
        device.cmd_fill_buffer(commands, buffer, 0, 4, 2);
    }
}
