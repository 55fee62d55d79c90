//! A minimal Vulkan program for the tests of the display layer and of Khronos validation.
//!
//! - `vulkan_client present WIDTH IMAGE_COUNT on|off` presents until it is killed, with the present
//!   barrier on or off. It needs the display layer, which needs no surface.
//! - `vulkan_client invalid-call` and `vulkan_client write-hazard` make one error each.

#[path = "../test_layer/clock.rs"]
mod clock;
mod context;
mod faults;
mod presenter;

use std::env;

use crate::context::Context;
use crate::presenter::Presenter;

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["invalid-call"] => faults::make_invalid_call(&Context::new(&[])),
        ["write-hazard"] => faults::record_write_hazard(&Context::new(&[])),
        ["present", width, image_count, barrier @ ("on" | "off")] => {
            let width = width.parse().unwrap();
            Presenter::new(width, image_count.parse().unwrap(), barrier == "on").present_frames();
        }
        _ => panic!("invalid arguments: {arguments:?}"),
    }
}
