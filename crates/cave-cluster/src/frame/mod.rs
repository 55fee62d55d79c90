//! The state that is replicated to every node for each frame.
//!
//! A frame's pixels depend only on its [`FrameState`], the [`Snapshot`] that it references, the
//! scene and the room's config.

mod eye_view;
mod runtime_settings;
mod scene_state;
mod shared_edges;
mod snapshot;
mod state;
mod step;
mod test_pattern;

pub use eye_view::EyeView;
pub use runtime_settings::{RuntimeSettings, SettingsUpdate};
pub use scene_state::{SceneChange, SceneChangeRecord, SceneChangeStatus, SceneState};
pub use shared_edges::{SharedEdge, find_shared_edges};
pub use snapshot::{Snapshot, SnapshotId};
pub use state::FrameState;
pub(crate) use step::UserInput;
pub use step::{StepRequest, SteppedFrame};
pub use test_pattern::TestPattern;
