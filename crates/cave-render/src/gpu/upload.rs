//! Uploads large buffers in chunks, so that loading a scene does not stall the frames of the scene
//! that the same device is drawing.

use bytemuck::Pod;
use bytes::Bytes;
use cave_scene::{check_cancellation, reserve_memory};
use wgpu::BufferUsages;

use super::device::Gpu;
use crate::error::RenderError;

/// A frame waits in the queue behind at most this many bytes.
pub(crate) const UPLOAD_CHUNK_SIZE: usize = 4 << 20;
const COPY_ALIGNMENT: usize = wgpu::COPY_BUFFER_ALIGNMENT as usize;

/// Concatenates arrays into one buffer, without copying them before the upload.
#[derive(Default)]
pub(crate) struct BufferBuilder {
    segments: Vec<Bytes>,
    size: usize,
}

impl BufferBuilder {
    /// Returns the size so far in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Appends `items` at the next multiple of their `stride` in bytes. Returns that offset in
    /// units of `stride`.
    pub fn append_array(&mut self, items: Bytes, stride: usize) -> u32 {
        let offset = self.size.next_multiple_of(stride);
        let padding = Bytes::from(vec![0; offset - self.size]);
        self.size = offset + items.len();
        self.segments.extend([padding, items]);
        (offset / stride) as u32
    }

    pub fn segments(&self) -> impl Iterator<Item = &[u8]> {
        self.segments.iter().map(|segment| &segment[..])
    }

    /// Returns the contents, padded with zeros to `size` bytes.
    pub fn to_padded_bytes(&self, size: usize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(size);
        for segment in &self.segments {
            bytes.extend_from_slice(segment);
        }
        bytes.resize(size, 0);
        bytes
    }

    /// Consumes the builder, so that its arrays are freed after the upload.
    pub fn upload(
        self,
        gpu: &Gpu,
        label: &'static str,
        usage: BufferUsages,
    ) -> Result<wgpu::Buffer, RenderError> {
        upload_segments(gpu, label, &self.segments, usage)
    }
}

impl Gpu {
    /// Ends the current load if resources of `byte_count` bytes on this GPU would exhaust the system
    /// memory. A discrete GPU reports the exhaustion of its own memory as an error instead.
    pub(crate) fn reserve_resource_memory(&self, purpose: &'static str, byte_count: usize) {
        let is_discrete = self.adapter.get_info().device_type == wgpu::DeviceType::DiscreteGpu;
        reserve_memory(purpose, if is_discrete { 0 } else { byte_count });
    }

    /// Creates a writable buffer that contains `items`.
    pub(crate) fn upload_buffer<T: Pod>(
        &self,
        label: &'static str,
        items: &[T],
        usage: BufferUsages,
    ) -> Result<wgpu::Buffer, RenderError> {
        let bytes: &[u8] = bytemuck::cast_slice(items);
        upload_segments(self, label, &[bytes], usage)
    }
}

/// Creates a buffer with the concatenation of `segments`, and waits for each full chunk. Segments
/// that are mapped from the cache do not stay in the resident set.
fn upload_segments(
    gpu: &Gpu,
    label: &'static str,
    segments: &[impl AsRef<[u8]>],
    usage: BufferUsages,
) -> Result<wgpu::Buffer, RenderError> {
    let size: usize = segments.iter().map(|segment| segment.as_ref().len()).sum();
    let padded_size = size.next_multiple_of(COPY_ALIGNMENT).max(COPY_ALIGNMENT);
    gpu.reserve_resource_memory("the geometry on the GPU", padded_size);
    let buffer = gpu.create_buffer(label, padded_size, usage | BufferUsages::COPY_DST)?;
    let mut chunk: Vec<u8> = Vec::with_capacity(UPLOAD_CHUNK_SIZE.min(size));
    let mut offset = 0;
    // The parts of the segments that have been copied since the last submission.
    let mut copied_slices = Vec::new();
    for segment in segments {
        let mut remaining = segment.as_ref();
        while let Some(prefix) = remaining.split_off(..UPLOAD_CHUNK_SIZE - chunk.len()) {
            check_cancellation();
            chunk.extend_from_slice(prefix);
            copied_slices.push(prefix);
            cave_mmap::release_pages(copied_slices.drain(..));
            gpu.queue.write_buffer(&buffer, offset, &chunk);
            gpu.submit([]);
            gpu.wait_idle()?;
            chunk.clear();
            offset += UPLOAD_CHUNK_SIZE as u64;
        }
        chunk.extend_from_slice(remaining);
        copied_slices.push(remaining);
    }
    cave_mmap::release_pages(copied_slices);
    chunk.resize(chunk.len().next_multiple_of(COPY_ALIGNMENT), 0);
    gpu.queue.write_buffer(&buffer, offset, &chunk);
    Ok(buffer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrays_are_aligned_to_their_stride() {
        let mut builder = BufferBuilder::default();
        assert_eq!(builder.append_array(vec![1; 6].into(), 2), 0);
        assert_eq!(builder.append_array(vec![2; 4].into(), 4), 2);
        assert_eq!(builder.segments.concat(), [1, 1, 1, 1, 1, 1, 0, 0, 2, 2, 2, 2]);
        assert_eq!(builder.size(), 12);
    }
}
