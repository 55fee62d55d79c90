//! The scene loader thread, which executes the steps of [`cave_cluster::load_policy`].
//!
//! It is the only writer of the node's loaded scenes and load status. It loads one scene at a time,
//! and runs CPU-heavy work in a pool of its own, so that a frame's work never queues behind it.

mod cache_maintenance;
mod crash_log;
mod executor;
mod handle;
mod preparation;
mod stage_runner;
mod upload;

pub use executor::LoaderSetup;
pub use handle::SceneLoaderHandle;
