//! The renderer's images, compared with computed expectations.

mod culling;
mod layered_target;
mod materials;
mod multiview;
mod projection;
mod quad_buffer;
mod ten_bit;
mod texture_streaming;
mod time;
mod vertex_lighting;
