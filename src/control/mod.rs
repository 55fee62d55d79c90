//! The client that controls a running room: status summary, runtime settings and scene changes.
//!
//! The command line and the console both use it. It reaches the nodes only through their
//! authenticated RPC connections.

mod display_warnings;
mod input_error;
mod name_list;
mod name_lookup;
mod node_summary;
mod notes;
mod percentiles;
mod revocation_store;
mod room_summary;
mod scanout;
#[cfg(test)]
mod scanout_tests;
mod scene_cancellation;
mod scene_change;
mod scene_revision;
mod settings;
#[cfg(test)]
mod tests;
mod tracker_warnings;

pub use display_warnings::{
    DisplayWarning, DisplayWarningKind, collect_display_warnings, list_displays,
};
pub use input_error::is_input_error;
pub use name_lookup::{find_command_index, find_viewpoint_index};
pub use node_summary::{NodeState, NodeSummary};
pub use notes::{RefreshRate, describe_refresh_rate_mismatch, describe_straggler};
pub use percentiles::Percentiles;
pub use revocation_store::RevocationStore;
pub use room_summary::RoomSummary;
pub use scene_cancellation::cancel_scene_change;
pub use scene_change::{
    LoadedScene, SceneChangeError, SceneFiles, change_scene, load_scene,
    read_scene_until_superseded,
};
pub use scene_revision::apply_saved_scene;
pub use settings::update_settings;
