//! Collects the head pose, the wand pose and the controls from whichever nodes receive them, and
//! relays them to the leader.

use std::time::Duration;

use cave_room::tracking::{BodyRole, HOLD_TIMEOUT, LIVE_TIMEOUT, MotionEstimate, PoseSample};
use enum_map::EnumMap;
use serde::{Deserialize, Serialize};

use super::HEARTBEAT_INTERVAL;
use crate::frame::FrameState;
use crate::navigation::{
    Controls, DeviceControls, InputDevice, PressTimes, find_triggered_buttons,
};
use crate::node_set::NodeId;

/// The shortest time between two input messages to the leader.
const MIN_RELAY_INTERVAL: Duration = Duration::from_millis(1);
/// The time needed to read the packets that were queued while the process was suspended.
const BACKLOG_DRAIN_TIME: Duration = Duration::from_millis(10);
/// Controls that are not resent for this long are released.
const CONTROLS_TIMEOUT: Duration = Duration::from_millis(500);
/// When two nodes receive the same tracker, the source changes only if the other node's sample is
/// newer by more than this.
const SOURCE_SWITCH_THRESHOLD: Duration = Duration::from_millis(30);
/// A body cannot move faster than this many metres per second, so a pose that is further from the
/// current one comes from another sender.
const MAX_BODY_SPEED: f64 = 5.0;

/// A value, and the time at which it was received.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Timestamped<T> {
    pub value: T,
    pub received_at: Duration,
}

impl<T> Timestamped<T> {
    fn is_fresh(&self, now: Duration, timeout: Duration) -> bool {
        now < self.received_at + timeout
    }
}

/// Returns whether `first` is newer than `second` by more than `margin`. Any value is newer than
/// a missing one.
fn is_newer<T>(
    first: &Option<Timestamped<T>>,
    second: &Option<Timestamped<T>>,
    margin: Duration,
) -> bool {
    match (first, second) {
        (Some(first), Some(second)) => first.received_at > second.received_at + margin,
        (first, _) => first.is_some(),
    }
}

/// Returns whether `candidate` cannot be the body that `current` still tracks.
fn is_other_body(
    candidate: Option<Timestamped<MotionEstimate>>,
    current: Option<Timestamped<MotionEstimate>>,
) -> bool {
    let Some((candidate, current)) = candidate.zip(current) else { return false };
    let interval = candidate.received_at.abs_diff(current.received_at);
    let distance = candidate.value.measured.position.distance(current.value.measured.position);
    interval < LIVE_TIMEOUT
        && distance > MAX_BODY_SPEED * (interval + SOURCE_SWITCH_THRESHOLD).as_secs_f64()
}

/// The latest input of each kind. Receive times are on the clock of the node that owns the value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct InputState {
    #[serde(with = "crate::enum_map_serde")]
    motions: EnumMap<BodyRole, Option<Timestamped<MotionEstimate>>>,
    devices: EnumMap<InputDevice, Option<Timestamped<Controls>>>,
    /// These times are on the cluster's clock, so that neither a resent message nor a change of
    /// leader makes an old press look new.
    #[serde(with = "crate::enum_map_serde")]
    pub(super) press_times: PressTimes,
}

impl InputState {
    /// Returns the pose of a body predicted `horizon` ahead, or its measured pose without one.
    pub(super) fn sample_pose(
        &self,
        now: Duration,
        role: BodyRole,
        horizon: Option<Duration>,
    ) -> Option<PoseSample> {
        let motion = self.motions[role]?;
        let age = now.saturating_sub(motion.received_at);
        let pose = match horizon {
            Some(horizon) => motion.value.predict_pose(age, horizon),
            None => motion.value.measured,
        };
        Some(PoseSample { pose, age })
    }

    /// Returns each device's controls, which are neutral for a device that has timed out.
    pub(super) fn sample_controls(&self, now: Duration) -> DeviceControls {
        self.devices.map(|_, controls| match controls {
            Some(controls) if controls.is_fresh(now, CONTROLS_TIMEOUT) => controls.value,
            _ => Controls::default(),
        })
    }

    fn last_received_at(&self) -> Option<Duration> {
        let motion_times = self.motions.values().flatten().map(|motion| motion.received_at);
        let controls_times = self.devices.values().flatten().map(|controls| controls.received_at);
        motion_times.chain(controls_times).max()
    }

    /// Converts the receive times from the clock of a sender, which read `sent_at`, to the local
    /// clock, which reads `now`. Each value keeps its age.
    fn convert_to_local_clock(&mut self, now: Duration, sent_at: Duration) {
        let convert = |time: Duration| now.saturating_sub(sent_at.saturating_sub(time));
        for motion in self.motions.values_mut().flatten() {
            motion.received_at = convert(motion.received_at);
        }
        for controls in self.devices.values_mut().flatten() {
            controls.received_at = convert(controls.received_at);
        }
    }
}

/// Merges the input of all nodes, and schedules the relay of the local input to the leader.
pub(super) struct InputAggregator {
    local_node: NodeId,
    /// The input from this node's own tracker and devices.
    local_input: InputState,
    merged_input: InputState,
    /// For each body, the node that supplied its motion in `merged_input`.
    motion_sources: EnumMap<BodyRole, NodeId>,
    /// For each node, the `sent_at` of its last input message.
    last_send_times: Vec<Option<Timestamped<Duration>>>,
    /// The start of the last suspension of this process.
    suspended_at: Duration,
    /// The time by which the packets queued during that suspension have been read.
    backlog_drained_at: Duration,
    next_relay_time: Duration,
    has_unsent_input: bool,
}

impl InputAggregator {
    pub fn new(local_node: NodeId, node_count: usize) -> Self {
        Self {
            local_node,
            local_input: InputState::default(),
            merged_input: InputState::default(),
            motion_sources: EnumMap::from_fn(|_| local_node),
            last_send_times: vec![None; node_count],
            suspended_at: Duration::ZERO,
            backlog_drained_at: Duration::ZERO,
            next_relay_time: Duration::ZERO,
            has_unsent_input: false,
        }
    }

    pub fn merged_input(&self) -> &InputState {
        &self.merged_input
    }

    /// Records that the process did not run between `suspended_at` and `now`.
    pub fn record_suspension(&mut self, now: Duration, suspended_at: Duration) {
        self.suspended_at = suspended_at;
        self.backlog_drained_at = now + BACKLOG_DRAIN_TIME;
    }

    /// Backdates a packet that was queued in a socket during a suspension, so that it does not
    /// override the newer input that other nodes have relayed.
    fn correct_receive_time(&self, now: Duration, received_at: Duration) -> Duration {
        if now < self.backlog_drained_at { received_at.min(self.suspended_at) } else { received_at }
    }

    pub fn handle_motion(
        &mut self,
        now: Duration,
        role: BodyRole,
        motion: MotionEstimate,
        received_at: Duration,
    ) {
        let received_at = self.correct_receive_time(now, received_at);
        self.local_input.motions[role] = Some(Timestamped { value: motion, received_at });
        self.publish_local_input();
    }

    /// Records the controls of a local device, and the time of each new button press.
    /// `latest_frame` maps the local clock to the cluster's; without it, no press is recorded.
    pub fn handle_controls(
        &mut self,
        now: Duration,
        device: InputDevice,
        controls: Controls,
        latest_frame: Option<&Timestamped<FrameState>>,
    ) {
        let received_at = self.correct_receive_time(now, now);
        let previous = self.local_input.devices[device];
        self.local_input.devices[device] = Some(Timestamped { value: controls, received_at });
        if let Some(frame) = latest_frame {
            // After a timeout, or if another node received the device until now, a button that
            // was already held is not a new press.
            let held_in_frame = frame.value.navigation.held[device];
            let previously_held = match previous {
                Some(previous) if previous.is_fresh(now, CONTROLS_TIMEOUT) => previous.value.held,
                Some(previous) => previous.value.held | held_in_frame,
                None => held_in_frame,
            };
            let cluster_time = (frame.value.time + received_at).saturating_sub(frame.received_at);
            for button in find_triggered_buttons(previously_held, controls.held) {
                self.local_input.press_times[button] = cluster_time;
            }
        }
        self.publish_local_input();
    }

    fn publish_local_input(&mut self) {
        self.has_unsent_input = true;
        self.merge_input(self.local_node, self.local_input);
    }

    /// Merges the input that `sender` relayed, unless a later message has already arrived.
    pub fn handle_remote_input(
        &mut self,
        now: Duration,
        sender: NodeId,
        sent_at: Duration,
        mut input: InputState,
    ) {
        let Some(last_send_time) = self.last_send_times.get_mut(sender) else { return };
        // After a timeout the sender may be a new process, whose clock is not comparable.
        if last_send_time
            .is_some_and(|last| last.is_fresh(now, LIVE_TIMEOUT) && sent_at <= last.value)
        {
            return;
        }
        *last_send_time = Some(Timestamped { value: sent_at, received_at: now });
        input.convert_to_local_clock(now, sent_at);
        self.merge_input(sender, input);
    }

    fn merge_input(&mut self, sender: NodeId, input: InputState) {
        let merged = &mut self.merged_input;
        let mut has_other_tracker = false;
        for (role, motion) in input.motions {
            let is_from_source = self.motion_sources[role] == sender && motion.is_some();
            if !is_from_source && is_other_body(motion, merged.motions[role]) {
                has_other_tracker = true;
            } else if is_from_source
                || is_newer(&motion, &merged.motions[role], SOURCE_SWITCH_THRESHOLD)
            {
                merged.motions[role] = motion;
                self.motion_sources[role] = sender;
            }
        }
        for (device, controls) in input.devices {
            let is_ignored = has_other_tracker && device == InputDevice::Wand;
            if !is_ignored && !is_newer(&merged.devices[device], &controls, Duration::ZERO) {
                merged.devices[device] = controls;
            }
        }
        for (button, press_time) in input.press_times {
            merged.press_times[button] = merged.press_times[button].max(press_time);
        }
    }

    /// Returns the time at which unsent input is due to be relayed, if there is any.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.has_unsent_input.then_some(self.next_relay_time)
    }

    /// Returns the input to send to the leader now. Recent input is resent with each heartbeat,
    /// in case the last message was lost.
    pub fn poll_relay(&mut self, now: Duration, is_heartbeat_due: bool) -> Option<InputState> {
        if self.has_unsent_input && (is_heartbeat_due || now >= self.next_relay_time) {
            self.has_unsent_input = false;
            self.next_relay_time = now + MIN_RELAY_INTERVAL;
            return Some(self.local_input);
        }
        let is_resend_due = is_heartbeat_due
            && now >= self.next_relay_time + HEARTBEAT_INTERVAL / 2
            && self.local_input.last_received_at().is_some_and(|time| now < time + HOLD_TIMEOUT);
        is_resend_due.then_some(self.local_input)
    }
}
