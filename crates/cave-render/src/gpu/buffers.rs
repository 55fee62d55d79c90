//! Buffers: creation within the device's limits, per-frame writes and readback.

use bytemuck::Pod;
use rayon::prelude::*;
use wgpu::BufferUsages;

use super::device::Gpu;
use crate::error::{LimitError, RenderError};

/// One core cannot saturate the memory bandwidth, so large writes are copied in parallel, in chunks
/// of this many bytes.
const COPY_CHUNK_SIZE: usize = 1 << 16;
const MIN_CHUNKS_PER_TASK: usize = 16;

impl Gpu {
    /// Fails if a buffer of `size` bytes with `usage` exceeds a device limit.
    pub(crate) fn check_buffer_size(
        &self,
        label: &'static str,
        size: usize,
        usage: BufferUsages,
    ) -> Result<(), LimitError> {
        let limits = self.device.limits();
        let mut max_size = limits.max_buffer_size;
        if usage.contains(BufferUsages::STORAGE) {
            max_size = max_size.min(limits.max_storage_buffer_binding_size);
        }
        let size = size as u64;
        if size > max_size {
            return Err(LimitError::BufferSize {
                label,
                size,
                max_size,
                adapter_name: self.name(),
            });
        }
        Ok(())
    }

    /// Creates a zeroed buffer of `size` bytes.
    pub(crate) fn create_buffer(
        &self,
        label: &'static str,
        size: usize,
        usage: BufferUsages,
    ) -> Result<wgpu::Buffer, RenderError> {
        self.check_buffer_size(label, size, usage)?;
        Ok(self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some(label),
            size: size as u64,
            usage,
            mapped_at_creation: false,
        }))
    }

    /// Creates a zeroed, writable uniform buffer for one `T`.
    pub(crate) fn create_uniform_buffer<T: Pod>(
        &self,
        label: &'static str,
    ) -> Result<wgpu::Buffer, RenderError> {
        self.create_buffer(label, size_of::<T>(), BufferUsages::UNIFORM | BufferUsages::COPY_DST)
    }

    /// Writes `items` into an array of `T`, starting at `first_index`. The write takes effect
    /// before the next submission.
    pub(crate) fn write_buffer<T: Pod>(
        &self,
        buffer: &wgpu::Buffer,
        first_index: usize,
        items: &[T],
    ) {
        let bytes: &[u8] = bytemuck::cast_slice(items);
        let Some(size) = wgpu::BufferSize::new(bytes.len() as u64) else {
            return;
        };
        let offset = (first_index * size_of::<T>()) as u64;
        let Some(mut staging) = self.queue.write_buffer_with(buffer, offset, size) else {
            return;
        };
        let (target_chunks, mut target_remainder) =
            staging.slice(..).into_chunks::<COPY_CHUNK_SIZE>();
        let (source_chunks, source_remainder) = bytes.as_chunks();
        target_remainder.copy_from_slice(source_remainder);
        let chunk_pairs: Vec<_> = target_chunks.into_iter().zip(source_chunks).collect();
        chunk_pairs
            .into_par_iter()
            .with_min_len(MIN_CHUNKS_PER_TASK)
            .for_each(|(target, source)| target.write(*source));
    }

    /// Waits for all submitted work, and returns the contents of the mappable `buffer`.
    pub fn read_buffer(&self, buffer: &wgpu::Buffer) -> Result<Vec<u8>, RenderError> {
        // A failure to map is reported by `get_mapped_range`.
        self.lock_queue(self.get_work_timeout())?.map_for_reading(buffer);
        self.wait_idle()?;
        let bytes = buffer.get_mapped_range(..)?.to_vec();
        buffer.unmap();
        Ok(bytes)
    }
}
