//! Measures a frame's GPU time with timestamp queries.

use wgpu::BufferUsages;

use super::device::Gpu;
use crate::error::RenderError;

/// The points in a frame at which a timestamp is written, in order.
#[derive(Clone, Copy)]
pub(crate) enum TimestampPoint {
    FrameStart,
    CullingStart,
    CullingEnd,
    OutputStart,
    FrameEnd,
}

const TIMESTAMP_COUNT: usize = TimestampPoint::FrameEnd as usize + 1;

/// The GPU's durations for one frame, in milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct GpuTimes {
    /// The depth pyramid and the late culling pass of the frame's last view group.
    pub culling_ms: f64,
    /// The output pass.
    pub output_ms: f64,
    /// The whole frame.
    pub frame_ms: f64,
}

pub(crate) struct GpuTimer {
    query_set: wgpu::QuerySet,
    resolve_buffer: wgpu::Buffer,
    readback_buffer: wgpu::Buffer,
}

impl GpuTimer {
    /// Returns `None` if the device cannot write timestamps between passes.
    pub fn new(gpu: &Gpu) -> Result<Option<Self>, RenderError> {
        if !gpu.device.features().contains(wgpu::Features::TIMESTAMP_QUERY_INSIDE_ENCODERS) {
            return Ok(None);
        }
        let query_set = gpu.device.create_query_set(&wgpu::QuerySetDescriptor {
            label: Some("timestamps"),
            ty: wgpu::QueryType::Timestamp,
            count: TIMESTAMP_COUNT as u32,
        });
        let size = TIMESTAMP_COUNT * size_of::<u64>();
        let resolve_usage = BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC;
        let readback_usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        Ok(Some(Self {
            query_set,
            resolve_buffer: gpu.create_buffer("resolved timestamps", size, resolve_usage)?,
            readback_buffer: gpu.create_buffer("timestamp readback", size, readback_usage)?,
        }))
    }

    pub fn write_timestamp(&self, encoder: &mut wgpu::CommandEncoder, point: TimestampPoint) {
        encoder.write_timestamp(&self.query_set, point as u32);
    }

    /// Waits for the last frame, and returns its durations. The readback is a separate submission,
    /// so it does not count towards them.
    pub fn read_times(&self, gpu: &Gpu) -> Result<GpuTimes, RenderError> {
        let mut encoder = gpu.create_encoder("timestamp readback");
        let queries = 0..TIMESTAMP_COUNT as u32;
        encoder.resolve_query_set(&self.query_set, queries, &self.resolve_buffer, 0);
        encoder.copy_buffer_to_buffer(&self.resolve_buffer, 0, &self.readback_buffer, 0, None);
        gpu.submit([encoder.finish()]);

        let timestamps: [u64; TIMESTAMP_COUNT] =
            bytemuck::pod_read_unaligned(&gpu.read_buffer(&self.readback_buffer)?);
        let frame_start = timestamps[TimestampPoint::FrameStart as usize];
        let nanoseconds_per_tick = f64::from(gpu.queue.get_timestamp_period());
        let elapsed_ms = |point: TimestampPoint| {
            let ticks = timestamps[point as usize].saturating_sub(frame_start);
            ticks as f64 * nanoseconds_per_tick / 1e6
        };
        Ok(GpuTimes {
            culling_ms: elapsed_ms(TimestampPoint::CullingEnd)
                - elapsed_ms(TimestampPoint::CullingStart),
            output_ms: elapsed_ms(TimestampPoint::FrameEnd)
                - elapsed_ms(TimestampPoint::OutputStart),
            frame_ms: elapsed_ms(TimestampPoint::FrameEnd),
        })
    }
}
