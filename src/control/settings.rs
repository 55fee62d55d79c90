//! Updates the runtime settings of a running room.

use std::time::Duration;

use cave_cluster::frame::{RuntimeSettings, SettingsUpdate};
use cave_room::config::{SunError, SunSettings};
use tokio::time::sleep;

use crate::net::{ClusterClient, FindLeaderError, NodeStatus, RpcConnection, RpcError};
use crate::platform::clock;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
const SETTINGS_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_EYE_SEPARATION_MM: f32 = 1000.0;

/// The reason why a settings update was not applied.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error(
        "the eye separation is {millimetres} mm, but must be from 0 to {MAX_EYE_SEPARATION_MM} mm; \
         on the command line, specify its unit, as in 50mm"
    )]
    InvalidEyeSeparation { millimetres: f32 },
    #[error("there is no viewpoint {index}; the viewpoint count is {count}")]
    InvalidViewpoint { index: usize, count: usize },
    #[error("there is no command {index}; the command count is {count}")]
    InvalidCommand { index: usize, count: usize },
    #[error(transparent)]
    InvalidSun(#[from] SunError),
    #[error("the room has no scene loaded; see `cave status`")]
    NoScene,
    /// The timeout expired, or the node stopped leading.
    #[error("the leader has not applied the update; see `cave status`")]
    NotApplied,
    #[error("the viewpoint was not saved: {reason}")]
    NotSaved { reason: String },
    #[error(transparent)]
    FindLeader(#[from] FindLeaderError),
    #[error(transparent)]
    Rpc(#[from] RpcError),
}

impl SettingsError {
    pub(super) fn is_input_error(&self) -> bool {
        matches!(
            self,
            Self::InvalidEyeSeparation { .. }
                | Self::InvalidViewpoint { .. }
                | Self::InvalidCommand { .. }
                | Self::InvalidSun(_)
        )
    }

    fn is_retryable(&self) -> bool {
        matches!(self, Self::NotApplied | Self::Rpc(RpcError::Connection(_)))
    }
}

/// Sends `update` to the leader, and returns once the leader has computed a frame with it. If
/// its command saves a viewpoint, waits until that is stored, and returns its name.
pub async fn update_settings(
    client: &ClusterClient,
    update: SettingsUpdate,
) -> Result<Option<String>, SettingsError> {
    if let Some(millimetres) = update.eye_separation_mm
        && !(0.0..=MAX_EYE_SEPARATION_MM).contains(&millimetres)
    {
        return Err(SettingsError::InvalidEyeSeparation { millimetres });
    }
    // Only an idempotent update is sent again after the leader is lost.
    let is_idempotent = update.command.is_none();
    let deadline = clock::now() + SETTINGS_TIMEOUT;
    loop {
        let leader = client.connect_to_leader().await?;
        let result = request_settings_update(&leader, update, deadline).await;
        leader.close().await;
        let is_retryable = result.as_ref().is_err_and(SettingsError::is_retryable);
        if !is_retryable || !is_idempotent || clock::now() >= deadline {
            return result;
        }
    }
}

async fn request_settings_update(
    leader: &RpcConnection,
    update: SettingsUpdate,
    deadline: Duration,
) -> Result<Option<String>, SettingsError> {
    let status = leader.fetch_status().await?;
    let previous = status.cluster.scene_state.ok_or(SettingsError::NoScene)?.settings;
    validate_indices(&update, &status)?;
    if update.sun != SunSettings::default() {
        update.sun.check_single_position()?;
        let configured_sun = status.sun.ok_or(SettingsError::NoScene)?.settings;
        configured_sun.with_changes(&previous.with_update(&update).sun).validate()?;
    }
    leader.update_settings(update).await?;
    loop {
        let NodeStatus { cluster, store, .. } = leader.fetch_status().await?;
        if cluster.scene_state.is_some_and(|state| is_applied(&update, previous, state.settings)) {
            if update.command.is_none()
                || store.save_request_count == status.store.save_request_count
            {
                return Ok(None);
            }
            return wait_for_save(leader, store.save_request_count, deadline).await.map(Some);
        }
        let is_leader = cluster.membership.is_some();
        if !is_leader || clock::now() >= deadline {
            return Err(SettingsError::NotApplied);
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// Returns the name of the viewpoint of the save request `serial`.
async fn wait_for_save(
    leader: &RpcConnection,
    serial: u64,
    deadline: Duration,
) -> Result<String, SettingsError> {
    while clock::now() < deadline {
        let last_save = leader.fetch_status().await?.store.last_save;
        if let Some(save) = last_save.filter(|save| save.serial >= serial) {
            return save.result.map_err(|reason| SettingsError::NotSaved { reason });
        }
        sleep(POLL_INTERVAL).await;
    }
    Err(SettingsError::NotSaved { reason: "the leader's disk does not respond".into() })
}

fn validate_indices(update: &SettingsUpdate, status: &NodeStatus) -> Result<(), SettingsError> {
    if let Some(index) = update.viewpoint
        && index >= status.viewpoint_names.len()
    {
        return Err(SettingsError::InvalidViewpoint { index, count: status.viewpoint_names.len() });
    }
    if let Some(index) = update.command
        && index >= status.commands.len()
    {
        return Err(SettingsError::InvalidCommand { index, count: status.commands.len() });
    }
    Ok(())
}

/// Returns whether `current` is newer than `previous` and has every value that `update` sets. The sun
/// is not compared, because the application may move it in the same frame.
fn is_applied(
    update: &SettingsUpdate,
    previous: RuntimeSettings,
    current: RuntimeSettings,
) -> bool {
    let update = SettingsUpdate { sun: SunSettings::default(), reset_sun: false, ..*update };
    // Every update increments the serial, so the comparison is against an empty update.
    let has_values =
        current.with_update(&update) == current.with_update(&SettingsUpdate::default());
    current.serial != previous.serial && has_values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn application_that_moves_the_sun_does_not_affect_confirmation() {
        let create_sun = |azimuth| SunSettings { azimuth: Some(azimuth), ..SunSettings::default() };
        let previous = RuntimeSettings::default();
        let command = SettingsUpdate { command: Some(0), ..SettingsUpdate::default() };
        assert!(!is_applied(
            &command,
            previous,
            RuntimeSettings { sun: create_sun(5.0), ..previous }
        ));

        let update = SettingsUpdate { sun: create_sun(90.0), ..SettingsUpdate::default() };
        let current = RuntimeSettings { sun: create_sun(5.0), ..previous.with_update(&update) };
        assert!(is_applied(&update, previous, current));
    }
}
