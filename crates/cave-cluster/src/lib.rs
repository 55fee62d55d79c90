//! The replicated frame state, the code that computes it, and the frame lock protocol that
//! distributes it. Time is an argument: this crate opens no socket and reads no clock.
//!
//! [`frame_lock::FrameLock`] decides when a frame is due and from which inputs.
//! [`frame_stepper::FrameStepper`] computes that frame by running [`navigation`] and the [`app`].
//! [`presentation::DisplayScheduler`] decides when a window presents a frame.
//! [`local_runner::LocalAppRunner`] drives the same stepper without a cluster.

pub mod app;
pub mod app_harness;
pub mod backoff;
pub mod dyn_app;
mod enum_map_serde;
pub mod frame;
pub mod frame_lock;
pub mod frame_stepper;
pub mod load_policy;
pub mod local_runner;
pub mod navigation;
mod node_set;
pub mod presentation;
pub mod scene_preparation;
pub mod store;
pub mod sun;
