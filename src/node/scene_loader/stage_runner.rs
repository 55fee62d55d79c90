//! Runs the stages of a load so that none of them can delay the next load or end the node.

use anyhow::Result;
use cave_cluster::load_policy::ClusterStatus;
use cave_scene::{SceneId, run_cancellable_load};
use tokio::sync::watch;

use super::crash_log::CrashLog;
use crate::platform::{CancellationToken, clock};

/// Which scene is being loaded.
#[derive(Clone, Copy)]
pub(super) enum LoadTarget {
    /// The scene of the node's own config.
    Configured,
    /// A scene that a client has sent to a room without a leader.
    Uploaded(SceneId),
    /// The room's active or pending scene. The load is cancelled once it is neither.
    Room(SceneId),
}

pub(super) struct StageRunner {
    pub target: LoadTarget,
    pub cluster: watch::Receiver<ClusterStatus>,
    pub shutdown: CancellationToken,
    pub crash_log: CrashLog,
}

impl StageRunner {
    /// Runs `stage` within the memory budget. Fails with a [`cave_scene::LoadAbort`] if it is
    /// cancelled, runs out of memory or panics.
    pub fn run_stage<R: Send + 'static>(
        &self,
        stage: impl FnOnce() -> R + Send + 'static,
    ) -> Result<R> {
        let scene_key = match self.target {
            LoadTarget::Configured => "configured".to_owned(),
            LoadTarget::Uploaded(scene) | LoadTarget::Room(scene) => scene.to_string(),
        };
        let run = || run_cancellable_load(|| self.is_cancelled(), stage);
        Ok(self.crash_log.run_with_marker(&scene_key, clock::now(), run)??)
    }

    fn is_cancelled(&self) -> bool {
        let is_superseded = match self.target {
            LoadTarget::Room(scene) => !self.cluster.borrow().requires_scene(scene),
            LoadTarget::Configured | LoadTarget::Uploaded(_) => false,
        };
        is_superseded || self.shutdown.is_cancelled()
    }
}
