//! The desktop simulator and its culling lab (`cave sim`).
//!
//! It runs in one window without a cluster, but uses a node's renderer and frame stepper. The
//! window shows one page at a time: the room, or one of the lab's three pages.

mod headless;
mod key_bindings;
mod lab;
mod orbit_camera;
mod overlay;
mod page;
mod palette;
mod panel;
mod pointer;
mod room;
mod simulator;
mod view_texture;
mod window;

pub use headless::render_headless;
pub use room::{RoomOptions, RoomSource, ViewMode};
pub use simulator::{SimMode, SimOptions, SimResult};
pub use window::run_window;
