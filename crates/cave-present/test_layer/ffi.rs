//! Vulkan's conventions for arrays and structure chains.

use std::ffi::c_void;

use ash::vk::{self, TaggedStructure};

/// Returns an array as a slice. Unlike `slice::from_raw_parts`, it accepts null if `count` is 0.
///
/// # Safety
///
/// `pointer` must point to `count` elements that outlive the slice.
pub unsafe fn view_array<'a, T>(pointer: *const T, count: u32) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    // SAFETY: Guaranteed by the caller.
    unsafe { std::slice::from_raw_parts(pointer, count as usize) }
}

/// Answers an enumeration command with `items`.
///
/// # Safety
///
/// `count` must be readable and writable, and `output` null or writable for `*count` elements.
pub unsafe fn write_array<T: Copy>(items: &[T], count: *mut u32, output: *mut T) -> vk::Result {
    // SAFETY: Guaranteed by the caller. At most `*count` elements are written.
    unsafe {
        if output.is_null() {
            count.write(items.len() as u32);
            return vk::Result::SUCCESS;
        }
        let written_count = items.len().min(*count as usize);
        output.copy_from_nonoverlapping(items.as_ptr(), written_count);
        count.write(written_count as u32);
        if written_count < items.len() { vk::Result::INCOMPLETE } else { vk::Result::SUCCESS }
    }
}

/// Returns the structures of the chain that starts at `head`.
///
/// # Safety
///
/// `head` must be null or the start of a valid `pNext` chain.
pub unsafe fn list_chain<'a>(head: *const c_void) -> Vec<*mut vk::BaseOutStructure<'a>> {
    let mut structures = Vec::new();
    let mut structure = head.cast::<vk::BaseOutStructure>().cast_mut();
    while !structure.is_null() {
        structures.push(structure);
        // SAFETY: Every structure of a chain starts with `sType` and `pNext`.
        structure = unsafe { (*structure).p_next };
    }
    structures
}

/// Returns the first structure of type `T` in the chain that starts at `head`.
///
/// # Safety
///
/// As for [`list_chain`].
pub unsafe fn find_in_chain<T: TaggedStructure>(head: *const c_void) -> Option<*mut T> {
    // SAFETY: Guaranteed by the caller. Every structure of a chain starts with `sType`.
    unsafe {
        let mut structures = list_chain(head).into_iter();
        structures.find(|&structure| (*structure).s_type == T::STRUCTURE_TYPE).map(<*mut _>::cast)
    }
}
