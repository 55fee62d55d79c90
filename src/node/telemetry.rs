//! Records each presented frame: in the telemetry that `cave status` reads, in the frame log, and in
//! the process log if a state has changed.

use std::time::Duration;

use cave_cluster::frame::FrameState;
use cave_cluster::load_policy::LoadedScenes;
use cave_cluster::presentation::{
    BarrierExitCause, DisplayState, Release, ScanoutTiming, ShownFrame,
};
use cave_geometry::Pose;
use cave_render::Gpu;
use cave_room::config::{Config, CoordinateSystem, ViewpointConfig};
use cave_room::tracking::TrackingStatus;
use cave_scene::{DrawList, SceneId};
use tokio::sync::watch;
use tracing::{info, warn};

use super::channels::StateReaders;
use super::frame_log::{FrameLog, FrameLogEntry};
use super::render_targets::RenderTargets;
use super::scene_handoff::PreparedConfig;
use crate::net::{DisplayStatus, DrawCommand, FrameTiming, HardwareBarrierStatus, NodeTelemetry};

/// What a node drew in one frame. The scene may not be the room's yet.
pub struct DrawnScene {
    id: SceneId,
    eye_separation: f64,
    lod_error: f64,
    /// The number of objects that the application added to the scene.
    instance_count: usize,
}

impl DrawnScene {
    pub fn new(scene: &PreparedConfig, draw_list: &DrawList) -> Self {
        Self {
            id: scene.id,
            eye_separation: scene.config.view.eye_separation,
            lod_error: scene.config.view.lod_error,
            instance_count: draw_list.instances.len(),
        }
    }
}

/// A frame that the frame loop has passed to the presenters. Times are on the local clock.
pub struct ReleasedFrame {
    pub command: DrawCommand,
    pub scene: DrawnScene,
    pub release: Release,
    /// When the GPUs finished the frame.
    pub drawn_at: Duration,
    /// When the release reached the frame loop.
    pub released_at: Duration,
    pub displays: Vec<DisplayStatus>,
    /// For each of `displays`, why it last left the hardware barrier.
    pub barrier_exit_causes: Vec<Option<BarrierExitCause>>,
}

impl ReleasedFrame {
    /// A node whose open windows are all left out of the schedule is not in lock.
    fn is_locked(&self) -> bool {
        let states = || self.displays.iter().map(|display| display.state);
        let is_shown_in_lock = states().any(DisplayState::is_in_lock)
            || states().all(|state| state == DisplayState::Closed);
        self.release.locked && is_shown_in_lock
    }
}

/// The only writer of the node's telemetry and frame log.
pub struct TelemetryWriter {
    node_names: Vec<String>,
    coordinates: CoordinateSystem,
    loaded_scenes: watch::Receiver<LoadedScenes>,
    telemetry: watch::Sender<NodeTelemetry>,
    frame_log: Option<FrameLog>,
    previous_state: FrameState,
}

impl TelemetryWriter {
    pub fn new(
        config: &Config,
        readers: &StateReaders,
        telemetry: watch::Sender<NodeTelemetry>,
        frame_log: Option<FrameLog>,
    ) -> Self {
        Self {
            node_names: config.cluster.nodes.iter().map(|node| node.name.clone()).collect(),
            coordinates: config.coordinates,
            loaded_scenes: readers.loaded_scenes.clone(),
            telemetry,
            frame_log,
            previous_state: FrameState::standalone(Pose::at(config.view.head), Duration::ZERO),
        }
    }

    /// Publishes the names of the GPUs, and the lowest `refresh_rate` of the monitors in Hz.
    pub fn record_adapters(&self, targets: &RenderTargets, refresh_rate: Option<f64>) {
        self.telemetry.send_modify(|telemetry| {
            telemetry.adapter = targets.format_gpu_names();
            telemetry.is_software = targets.gpus().iter().any(Gpu::is_software);
            telemetry.refresh_rate = refresh_rate;
            telemetry.displays = targets.get_display_statuses();
        });
    }

    /// Records `frame`, which the node's displays have shown as `shown_frames`.
    pub fn record_frame(&mut self, frame: ReleasedFrame, shown_frames: &[ShownFrame]) {
        let state = &*frame.command.state;
        let presented_at = shown_frames.iter().map(|shown| shown.presented_at).min();
        let timing = FrameTiming {
            frame: state.number,
            locked: frame.is_locked(),
            isolated: state.isolation_fade > 0.0,
            tracking: state.head.tracking,
            draw_time: frame.drawn_at - frame.command.issued_at,
            barrier_wait: frame.released_at - frame.drawn_at,
            pose_age: state.head.age,
            presented_at: presented_at.unwrap_or(frame.released_at),
            scanout: shown_frames
                .iter()
                .filter_map(|shown| shown.timing)
                .reduce(ScanoutTiming::merge),
        };
        self.log_state_changes(state);
        self.log_display_changes(&frame);
        self.previous_state = *state;
        if let Some(frame_log) = &self.frame_log {
            let leader_name = &self.node_names[frame.command.leader];
            let scanout_time = shown_frames.iter().map(|shown| shown.scanout_time).max();
            let entry =
                create_log_entry(&frame, &timing, scanout_time, leader_name, self.coordinates);
            frame_log.append(entry);
        }
        self.update_telemetry(frame, timing);
    }

    fn update_telemetry(&self, frame: ReleasedFrame, timing: FrameTiming) {
        let state = &frame.command.state;
        let lod_error = frame.scene.lod_error * f64::from(state.lod_error_scale);
        let missed_refreshes = timing.scanout.map_or(0, |scanout| scanout.missed_refreshes);
        self.telemetry.send_modify(|telemetry| {
            telemetry.head = state.head.pose;
            telemetry.eye_separation = frame.scene.eye_separation;
            telemetry.world_from_room = state.navigation.world_from_room;
            telemetry.viewpoint_index = state.navigation.viewpoint_index;
            telemetry.tool_index = state.navigation.tool_index;
            telemetry.raised_lod_error = (state.lod_error_scale > 1.0).then_some(lod_error);
            telemetry.displays = frame.displays;
            telemetry.missed_refreshes += u64::from(missed_refreshes);
            telemetry.record_frame(timing);
        });
    }

    fn log_display_changes(&self, frame: &ReleasedFrame) {
        let previous_displays = self.telemetry.borrow().displays.clone();
        for (index, (previous, current)) in
            previous_displays.iter().zip(&frame.displays).enumerate()
        {
            let walls = &current.walls;
            match current.state {
                state if state == previous.state => {}
                DisplayState::Stalled => warn!(
                    "{walls}: the display has stopped refreshing; the room continues without it"
                ),
                DisplayState::Slow => warn!(
                    "{walls}: the display is much slower than the room, which continues without it"
                ),
                DisplayState::Synchronized => info!("{walls}: the display is synchronized"),
                DisplayState::Closed | DisplayState::Calibrating | DisplayState::NoVsync => {}
            }
            match (previous.hardware_barrier, current.hardware_barrier) {
                (HardwareBarrierStatus::Inactive, HardwareBarrierStatus::Active) => {
                    info!("{walls}: joined the hardware barrier");
                }
                (HardwareBarrierStatus::Active, HardwareBarrierStatus::Inactive) => {
                    let cause = describe_barrier_exit(frame.barrier_exit_causes[index]);
                    info!(
                        "{walls}: left the hardware barrier, and uses the software barrier: {cause}"
                    );
                }
                _ => {}
            }
        }
    }

    fn log_state_changes(&self, state: &FrameState) {
        let previous = &self.previous_state;
        let viewpoint_index = state.navigation.viewpoint_index;
        if viewpoint_index != previous.navigation.viewpoint_index {
            let scene = self.loaded_scenes.borrow().find_navigation_scene(state.scene_state.scene);
            let viewpoint = scene.as_ref().and_then(|scene| scene.viewpoints.get(viewpoint_index));
            if let Some(viewpoint) = viewpoint {
                info!("at the viewpoint {:?}", viewpoint.name);
            }
        }
        if state.navigation.is_walking != previous.navigation.is_walking && previous.number > 0 {
            let mode = if state.navigation.is_walking == Some(true) { "walking" } else { "flying" };
            info!("navigation mode: {mode}");
        }
        let was_lost = previous.head.tracking == TrackingStatus::Lost;
        let is_lost = state.head.tracking == TrackingStatus::Lost;
        if is_lost && !was_lost {
            info!("head tracking is lost; the head moves to `view.head`");
        } else if was_lost && !is_lost {
            info!("the head is tracked");
        }
        if previous.isolation_fade == 0.0 && state.isolation_fade > 0.0 {
            warn!("no other node and no tracker is reachable; the wall fades to a message");
        }
    }
}

fn describe_barrier_exit(cause: Option<BarrierExitCause>) -> &'static str {
    match cause {
        Some(BarrierExitCause::Deactivated) => {
            "the leader deactivated the barrier, because another window joined, failed or is absent, or the leader changed"
        }
        Some(BarrierExitCause::PresentTimeout) => {
            "a present timed out, because this or another member's display did not flip"
        }
        Some(BarrierExitCause::DisplayNotSynchronized) => {
            "its own display has stalled or is no longer synchronized"
        }
        Some(BarrierExitCause::SwapchainReplaced) => "its swapchain was closed or replaced",
        None => "the cause is unknown",
    }
}

fn create_log_entry(
    frame: &ReleasedFrame,
    timing: &FrameTiming,
    scanout_time: Option<Duration>,
    leader_name: &str,
    coordinates: CoordinateSystem,
) -> FrameLogEntry {
    let DrawCommand { state, snapshot, issued_at, .. } = &frame.command;
    let has_present_timing = frame.displays.iter().any(|display| display.has_present_timing);
    let interval = frame.release.times.and_then(|times| times.interval);
    let skew = scanout_time
        .zip(interval)
        .map(|(time, interval)| time.saturating_sub(interval.first_refresh));
    let to_milliseconds = |duration: Duration| duration.as_micros() as f64 / 1e3;
    let format_hash = |hash: [u8; 8]| format!("{:016x}", u64::from_be_bytes(hash));
    FrameLogEntry {
        frame: state.number,
        leader: leader_name.to_owned(),
        locked: timing.locked,
        time: state.time.as_secs_f64(),
        head: coordinates.point_from_room(state.head.pose.position),
        tracking: state.head.tracking,
        pose_age_ms: state.head.age.map(to_milliseconds),
        ahead_ms: to_milliseconds(state.prediction_horizon),
        wand: state.navigation.wand.map(|wand| coordinates.point_from_room(wand.position)),
        viewpoint: ViewpointConfig::from_transform(state.navigation.world_from_room, coordinates),
        scene: frame.scene.id.to_string(),
        revision: format_hash(frame.scene.id.revision_hash),
        state: format_hash(snapshot.id.0),
        state_bytes: snapshot.bytes.len(),
        props: frame.scene.instance_count,
        ordered_ns: issued_at.as_nanos() as u64,
        presented_ns: timing.presented_at.as_nanos() as u64,
        scanout_ns: scanout_time.filter(|_| has_present_timing).map(|time| time.as_nanos() as u64),
        latency_ms: timing.scanout.map(|scanout| to_milliseconds(scanout.max_latency)),
        skew_ms: skew.map(to_milliseconds),
        missed_refreshes: timing.scanout.map(|scanout| scanout.missed_refreshes),
    }
}
