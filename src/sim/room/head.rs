//! The simulated head: positioned manually, or driven by a synthetic path, a tracker or a trace.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use cave_geometry::{Plane, Pose};
use cave_room::config::Config;
use cave_room::file_io::InputError;
use cave_room::tracking::trace::{self, TimedPose};
use cave_room::tracking::{HeadState, PoseSample, TrackingStatus, simulate_head_pose};
use glam::DVec3;

use super::bounds::compute_room_sphere;
use crate::net::{TrackerListener, TrackerThread};
use crate::platform::clock;

/// The head can be moved at most this many room radii from its rest position.
const MAX_OFFSET_IN_ROOM_RADII: f64 = 5.0;
/// The head stays this many near-plane distances in front of every wall.
const WALL_MARGIN_IN_NEAR_DISTANCES: f64 = 2.0;
/// The rounding error, in metres, that is tolerated in that margin.
const MARGIN_TOLERANCE: f64 = 1e-9;

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}")]
pub struct TrackerBindError {
    address: SocketAddr,
    source: io::Error,
}

/// What moves the head. It is serialized as `follows` in the JSON report.
#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum HeadSource {
    #[serde(rename = "hand")]
    Manual,
    #[serde(rename = "walk")]
    SyntheticPath,
    Tracker,
    Trace,
}

pub struct SimulatedHead {
    source: HeadSource,
    state: HeadState,
    /// The position for [`HeadSource::Manual`] in room space, or `None` for the rest position.
    manual_position: Option<DVec3>,
    trace: Vec<TimedPose>,
    /// Runs only while it is the source.
    tracker: Option<TrackerThread>,
    last_update_time: Duration,
}

impl SimulatedHead {
    pub fn new(config: &Config, manual_position: Option<DVec3>) -> Self {
        Self {
            source: HeadSource::Manual,
            state: HeadState::at_rest(Pose::at(manual_position.unwrap_or(config.view.head))),
            manual_position,
            trace: Vec::new(),
            tracker: None,
            last_update_time: clock::now(),
        }
    }

    pub fn source(&self) -> HeadSource {
        self.source
    }

    /// Returns the pose in room space.
    pub fn pose(&self) -> Pose {
        self.state.pose
    }

    pub fn is_waiting_for_tracker(&self) -> bool {
        self.source == HeadSource::Tracker && self.state.age.is_none()
    }

    /// Loads the CSV trace at `path`, and makes it the source.
    pub fn follow_trace(&mut self, config: &Config, path: &Path) -> Result<(), InputError> {
        self.trace = trace::extract_head_poses(path, &trace::load_for_playback(path, config)?)?;
        self.source = HeadSource::Trace;
        Ok(())
    }

    /// Starts listening to the config's tracker, and makes it the source.
    pub fn follow_tracker(&mut self, config: &Config) -> Result<(), TrackerBindError> {
        self.source = HeadSource::Tracker;
        self.update_pose(config, Duration::ZERO)
    }

    pub fn select_next_source(&mut self) {
        self.source = match self.source {
            HeadSource::Manual => HeadSource::SyntheticPath,
            HeadSource::SyntheticPath => HeadSource::Tracker,
            HeadSource::Tracker if !self.trace.is_empty() => HeadSource::Trace,
            HeadSource::Tracker | HeadSource::Trace => HeadSource::Manual,
        };
    }

    /// Switches to manual control, at the rest position.
    pub fn reset_position(&mut self, config: &Config) {
        self.source = HeadSource::Manual;
        self.manual_position = None;
        self.state = HeadState::at_rest(Pose::at(config.view.head));
    }

    /// Switches to manual control, as near to `requested_position` as the walls allow.
    pub fn set_position(&mut self, config: &Config, requested_position: DVec3) {
        self.source = HeadSource::Manual;
        self.store_manual_position(config, requested_position);
    }

    /// Adapts to a reloaded config, whose walls and tracker settings may have changed.
    pub fn apply_config(&mut self, config: &Config) {
        self.tracker = None;
        if let Some(position) = self.manual_position {
            self.store_manual_position(config, position);
        }
    }

    fn store_manual_position(&mut self, config: &Config, requested_position: DVec3) {
        let position = constrain_position(config, requested_position);
        self.manual_position = Some(position);
        self.state = HeadState::at_rest(Pose::at(position));
    }

    /// Reads the pose from the current source. `time` is the simulator's clock. If the tracker's
    /// port cannot be bound, this selects the next source.
    pub fn update_pose(&mut self, config: &Config, time: Duration) -> Result<(), TrackerBindError> {
        let now = clock::now();
        let elapsed = now - self.last_update_time;
        self.last_update_time = now;
        if self.source != HeadSource::Tracker {
            self.tracker = None;
        } else if self.tracker.is_none() {
            match start_tracker(config) {
                Ok(tracker) => self.tracker = Some(tracker),
                Err(source) => {
                    self.select_next_source();
                    return Err(TrackerBindError { address: config.tracker.listen, source });
                }
            }
        }
        let rest_pose = Pose::at(config.view.head);
        self.state = match self.source {
            HeadSource::Manual => {
                HeadState::at_rest(self.manual_position.map_or(rest_pose, Pose::at))
            }
            HeadSource::SyntheticPath => HeadState::at_rest(simulate_head_pose(config, time)),
            HeadSource::Trace => HeadState::at_rest(trace::sample_looping(&self.trace, time)),
            HeadSource::Tracker => {
                let sample = self.tracker.as_ref().and_then(get_head_sample);
                self.state.advance(elapsed, sample, rest_pose)
            }
        };
        Ok(())
    }

    /// Describes the source for the panel.
    pub fn describe_source(&self, config: &Config) -> String {
        match (self.source, self.state.tracking) {
            (HeadSource::Manual, _) => "keys and mouse".into(),
            (HeadSource::SyntheticPath, _) => "synthetic path".into(),
            (HeadSource::Trace, _) => "trace".into(),
            (HeadSource::Tracker, TrackingStatus::Live) => "tracker: live".into(),
            (HeadSource::Tracker, TrackingStatus::Held) => "tracker: held".into(),
            (HeadSource::Tracker, TrackingStatus::Lost) => {
                format!("tracker: no data on port {}", config.tracker.listen.port())
            }
        }
    }
}

fn start_tracker(config: &Config) -> io::Result<TrackerThread> {
    TrackerThread::start(TrackerListener::for_command(config)?, None)
}

/// Returns a position near `requested_position` that is in front of every wall, and not too far
/// from the room.
fn constrain_position(config: &Config, requested_position: DVec3) -> DVec3 {
    let rest_position = config.view.head;
    let max_offset = MAX_OFFSET_IN_ROOM_RADII * compute_room_sphere(config).radius;
    let mut position =
        rest_position + (requested_position - rest_position).clamp_length_max(max_offset);

    let planes = config.room.walls.iter().map(|wall| wall.shape.plane());
    let compute_margin = |plane: &Plane| {
        (WALL_MARGIN_IN_NEAR_DISTANCES * config.view.near).min(plane.distance(rest_position))
    };
    for plane in planes.clone() {
        position += plane.normal * (compute_margin(&plane) - plane.distance(position)).max(0.0);
    }
    // In an acute corner, one wall can push the head through another. It then moves back towards
    // the rest position, which is in front of all walls.
    for plane in planes {
        let margin = compute_margin(&plane);
        let rest_distance = plane.distance(rest_position);
        let distance = plane.distance(position);
        if distance < margin - MARGIN_TOLERANCE {
            let fraction = (rest_distance - margin) / (rest_distance - distance);
            position = rest_position.lerp(position, fraction);
        }
    }
    position
}

/// Returns the last measured head pose, without prediction, or `None` before the first.
fn get_head_sample(tracker: &TrackerThread) -> Option<PoseSample> {
    let head = tracker.motions.borrow().head?;
    Some(PoseSample { pose: head.motion.measured, age: clock::now() - head.received_at })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn head_stays_inside_an_acute_corner() {
        let text = "[walls.a]\n\
            lower_left = [-1, 0, 2]\nlower_right = [0, 0, -2]\nupper_left = [-1, 3, 2]\n\
            [walls.b]\n\
            lower_left = [0, 0, -2]\nlower_right = [1, 0, 2]\nupper_left = [0, 3, -2]\n";
        let config = Config::parse(text, Path::new("cave.toml")).unwrap();
        let mut head = SimulatedHead::new(&config, None);
        for _ in 0..40 {
            head.set_position(&config, head.pose().position + DVec3::NEG_Z * 0.1);
        }
        let position = head.pose().position;
        let corner_half_width = (position.z + 2.0) / 4.0;
        assert!(position.z < -1.0, "the head did not enter the corner: {position}");
        assert!(position.x.abs() + 0.09 < corner_half_width, "too near a wall: {position}");
    }
}
