//! Decides which scene a node loads next, as a state machine without I/O.
//!
//! The node's scene loader calls [`LoadPolicy::next_step`], executes the step, and reports the
//! outcome through the `handle_*` methods. A loaded scene is first *staged*, and becomes *active*
//! when the frame loop switches to it. `docs/frame-lock.md` lists the rules.

mod cluster_status;
mod loaded_scenes;
mod policy;
#[cfg(test)]
mod tests;

pub use cluster_status::ClusterStatus;
pub use loaded_scenes::LoadedScenes;
pub use policy::{LoadPolicy, LoadStep};
