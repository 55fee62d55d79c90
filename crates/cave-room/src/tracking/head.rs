//! The displayed head pose, with smooth transitions when tracking is lost and regained.
//!
//! A [`HeadState`] contains all of its own history, so any node can continue from the last frame's.

use std::time::Duration;

use cave_geometry::Pose;
use glam::FloatExt;
use serde::{Deserialize, Serialize};

/// A pose that is older than this is [`TrackingStatus::Held`].
pub const LIVE_TIMEOUT: Duration = Duration::from_millis(250);
/// A pose that is older than this is [`TrackingStatus::Lost`].
pub const HOLD_TIMEOUT: Duration = Duration::from_secs(2);
/// The duration of the transition to the rest pose.
const REST_TRANSITION_DURATION: Duration = Duration::from_secs(2);
/// The duration of the transition to a regained pose. It is short, because the viewer sees a wrong
/// perspective until it ends.
const RECOVERY_TRANSITION_DURATION: Duration = Duration::from_millis(300);
/// After an interruption of this length, a pose is assumed to be a new viewer's, and is displayed
/// without a transition.
const NEW_VIEWER_TIMEOUT: Duration = Duration::from_secs(30);

/// The latest pose that was received.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PoseSample {
    /// The pose in room space.
    pub pose: Pose,
    /// The time since it arrived.
    pub age: Duration,
}

/// Whether head poses are arriving.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TrackingStatus {
    /// The latest pose is at most [`LIVE_TIMEOUT`] old.
    Live,
    /// The latest pose is at most [`HOLD_TIMEOUT`] old, and the head stays there.
    Held,
    /// There is no recent pose, and the head moves to its rest pose.
    Lost,
}

/// The head that a frame is drawn for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeadState {
    /// The pose in room space.
    pub pose: Pose,
    /// Whether poses are arriving.
    pub tracking: TrackingStatus,
    /// The age of the latest sample, if there has been one.
    pub age: Option<Duration>,
    /// The progress of the current transition, from 0 to 1.
    progress: f64,
}

impl HeadState {
    /// Returns an untracked head at `pose`.
    pub fn at_rest(pose: Pose) -> Self {
        Self { pose, tracking: TrackingStatus::Lost, age: None, progress: 1.0 }
    }

    /// Returns this head fixed at `pose`. The next [`Self::advance`] starts a transition from there.
    pub fn frozen_at(self, pose: Pose) -> Self {
        Self { pose, progress: 0.0, ..self }
    }

    /// Returns the state `elapsed` later.
    pub fn advance(
        &self,
        elapsed: Duration,
        latest_sample: Option<PoseSample>,
        rest_pose: Pose,
    ) -> Self {
        let (tracking, target_pose) = match latest_sample {
            Some(PoseSample { pose, age }) if age <= LIVE_TIMEOUT => (TrackingStatus::Live, pose),
            Some(PoseSample { pose, age }) if age <= HOLD_TIMEOUT => (TrackingStatus::Held, pose),
            _ => (TrackingStatus::Lost, rest_pose),
        };
        let transition_duration = match tracking {
            TrackingStatus::Live | TrackingStatus::Held => RECOVERY_TRANSITION_DURATION,
            TrackingStatus::Lost => REST_TRANSITION_DURATION,
        };
        let start_progress = self.compute_start_progress(tracking);
        let progress = (start_progress + elapsed.div_duration_f64(transition_duration)).min(1.0);
        // Covering this fraction of the remaining distance traces a smoothstep curve, even if the
        // target moves.
        let remaining_fraction = compute_remaining_fraction(progress);
        let pose = if remaining_fraction > 0.0 {
            let step = 1.0 - remaining_fraction / compute_remaining_fraction(start_progress);
            self.pose.lerp(&target_pose, step)
        } else {
            target_pose
        };
        Self { pose, tracking, age: latest_sample.map(|sample| sample.age), progress }
    }

    /// Returns the progress from which a step with the status `next_status` continues.
    fn compute_start_progress(&self, next_status: TrackingStatus) -> f64 {
        let is_new_viewer = self.age.is_none_or(|age| age > NEW_VIEWER_TIMEOUT);
        match (self.tracking, next_status) {
            (TrackingStatus::Lost, TrackingStatus::Live | TrackingStatus::Held)
                if is_new_viewer =>
            {
                1.0
            }
            (TrackingStatus::Live, TrackingStatus::Held) => self.progress,
            _ if self.tracking == next_status => self.progress,
            _ => 0.0,
        }
    }
}

/// Returns one minus the smoothstep of `progress`.
fn compute_remaining_fraction(progress: f64) -> f64 {
    1.0 - progress.smoothstep(0.0, 1.0)
}
