//! The replicated store for what users make: config edits and saved viewpoints.
//!
//! Every node has a [`Replica`], and writes to it without asking any other. Replicas are merged in
//! pairs, between the leader and each of its followers.

mod replica;
mod room_data;
mod saved_viewpoints;
#[cfg(any(test, feature = "simulation"))]
pub mod simulation;

pub use replica::{Replica, Storage, SyncRequest};
pub use room_data::RoomData;
pub use saved_viewpoints::{SavedViewpoint, SavedViewpoints};
