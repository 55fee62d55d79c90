//! Real nodes on the displays of the test Vulkan layer, checked by what reaches scan-out.
//! `benches/scanout` measures the timing.

mod blanking;
mod display_layer;
mod doctor;
mod flips;
mod hardware_barrier;
mod quad_buffer;
mod validation;
