//! The content of the store.

use cave_room::config::ConfigEdits;
use serde::{Deserialize, Serialize};

use super::saved_viewpoints::SavedViewpoints;

/// Everything that a room's users have made. Its JSON form is part of the store's file format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RoomData {
    /// Alignment, tracker calibration and the other shared config keys.
    pub config_edits: ConfigEdits,
    /// The saved viewpoints of all models.
    pub viewpoints: SavedViewpoints,
}

impl RoomData {
    /// Adds the writes of `other`, and returns whether any was new.
    pub fn merge(&mut self, other: &Self) -> bool {
        let has_new_edits = self.config_edits.0.merge(&other.config_edits.0);
        let has_new_viewpoints = self.viewpoints.merge(&other.viewpoints);
        has_new_edits || has_new_viewpoints
    }
}
