//! The description of a room: its config, projector calibrations, warp and blend maps, layouts
//! imported from other systems, and tracking. This crate uses no GPU and opens no socket.

mod calibration;
pub mod color;
pub mod config;
mod element_tree;
pub mod file_io;
pub mod import;
pub mod replicated_map;
pub mod tracking;
pub mod warp;
