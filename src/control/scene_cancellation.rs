//! Withdraws a scene change that the room has not completed yet.

use std::time::Duration;

use anyhow::{Result, ensure};
use cave_cluster::frame::SceneChangeStatus;
use cave_scene::SceneId;
use tokio::time::sleep;

use crate::net::ClusterClient;
use crate::platform::clock;

/// The leader applies a cancellation in its next step.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const CANCELLATION_TIMEOUT: Duration = Duration::from_secs(5);

/// Cancels the change to `scene`, in any config revision. If the room has already switched to it,
/// returns the number of the first frame that shows it.
pub async fn cancel_scene_change(client: &ClusterClient, scene: SceneId) -> Result<Option<u64>> {
    let leader = client.connect_to_leader().await?;
    let deadline = clock::now() + CANCELLATION_TIMEOUT;
    loop {
        leader.cancel_scene_change(scene).await?;
        sleep(POLL_INTERVAL).await;
        let scene_state = leader.fetch_status().await?.cluster.scene_state;
        let record = scene_state.and_then(|state| state.change);
        let record = record.filter(|record| record.request.scene.has_same_content(scene));
        let frame_number = match record.map(|record| record.status) {
            Some(SceneChangeStatus::Pending) => {
                ensure!(clock::now() < deadline, "the change is still pending; see `cave status`");
                continue;
            }
            Some(SceneChangeStatus::Committed { frame_number }) => Some(frame_number),
            _ => None,
        };
        leader.close().await;
        return Ok(frame_number);
    }
}
