//! Head-tracked, frame-locked rendering for CAVEs.
//!
//! - [`app`] and [`run`] build an application that has every subcommand of `cave`.
//! - [`geometry`] computes off-axis frusta, and is independent of the rest.
//!
//! `docs/architecture.md` describes the private modules and the other crates of the workspace.

pub mod app;

mod cli;
mod control;
mod net;
mod node;
mod platform;
#[cfg(feature = "sim")]
mod sim;
mod store;
mod web;

#[doc(inline)]
pub use cave_geometry as geometry;
pub use cli::run;
pub use glam;
