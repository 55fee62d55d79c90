//! A simulated node: a real [`FrameLock`], with models of the clock, the frame loop and the scene
//! loader. Every `now` is on the simulation's clock, not on the node's.

use std::time::Duration;

use cave_room::config::PredictionMode;
use cave_scene::{DrawList, SceneId};
use fastrand::Rng;

use super::clock::SimulatedClock;
use super::display::BlockingPoint;
use super::event_queue::Event;
use super::window::SimulatedWindow;
use super::{create_scene_id, millis};
use crate::frame::{FrameState, SceneChangeStatus, SceneState, Snapshot, StepRequest};
use crate::frame_lock::{FrameLock, FrameLockSettings, NodeId, NodeSet, SceneAvailability, Term};
use crate::frame_stepper::FrameStepper;
use crate::presentation::{PresentReport, Release};

/// How long a new process waits for the room's scene before it loads its configured scene.
const CONFIGURED_SCENE_DELAY: Duration = millis(100);
/// A node is in lock if its last locked frame is at most this old.
const MAX_LOCKED_FRAME_AGE: Duration = millis(60);

#[derive(Clone, Copy, Debug)]
pub struct PresentedFrame {
    pub state: FrameState,
    pub term: Term,
    pub locked: bool,
    pub presented_at: Duration,
    /// The integer at the start of the snapshot, in which test applications count their updates.
    #[cfg_attr(not(test), expect(dead_code, reason = "only the tests read it"))]
    pub update_count: u64,
}

#[derive(Clone, Copy)]
struct FrameInProgress {
    state: FrameState,
    term: Term,
    update_count: u64,
}

#[derive(Default)]
enum FrameLoop {
    #[default]
    Idle,
    Stepping {
        request: Box<StepRequest>,
        started_at: Duration,
    },
    Drawing {
        frame: FrameInProgress,
        started_at: Duration,
    },
    Drawn(FrameInProgress),
    /// An unscheduled window blocks the frame loop in its present or its next acquire.
    Blocked,
}

#[derive(Clone, Copy)]
struct SceneLoad {
    scene: SceneId,
    started_at: Duration,
}

/// The state that a restart discards.
#[derive(Default)]
struct ProcessState {
    started_at: Duration,
    frame_loop: FrameLoop,
    available_scenes: SceneAvailability,
    scene_load: Option<SceneLoad>,
    last_presented: Option<FrameState>,
}

#[derive(Default)]
pub struct SimulatedNode {
    /// `None` while the node is killed.
    pub lock: Option<FrameLock>,
    pub frame_period: Duration,
    pub step_duration: Duration,
    pub draw_duration: Duration,
    pub load_duration: Duration,
    pub configured_scene: Option<SceneId>,
    /// A scene that this node fails to load.
    pub failing_scene: Option<SceneId>,
    /// The nodes to which this node's packets are dropped.
    pub blocked_recipients: NodeSet,
    pub presented_frames: Vec<PresentedFrame>,
    /// A node without windows is headless.
    pub windows: Vec<SimulatedWindow>,
    /// `Some` while the node is suspended: the events that have arrived meanwhile.
    pub(super) backlog: Option<Vec<Event>>,
    pub(super) timer_deadline: Duration,
    clock: SimulatedClock,
    process: ProcessState,
}

impl SimulatedNode {
    pub(super) fn new(random: &mut Rng) -> Self {
        Self {
            clock: SimulatedClock::new(random),
            frame_period: Duration::from_secs(1) / 60,
            draw_duration: millis(random.u64(1..8)),
            load_duration: millis(random.u64(..200)),
            configured_scene: Some(create_scene_id(1)),
            ..Self::default()
        }
    }

    pub(super) fn start_process(&mut self, now: Duration, local_node: NodeId, node_count: usize) {
        let settings = FrameLockSettings {
            local_node,
            node_count,
            frame_period: self.frame_period,
            prediction: PredictionMode::Auto(Duration::ZERO),
            max_lod_error_scale: 4.0,
        };
        self.lock = Some(FrameLock::new(self.read_clock(now), settings));
        self.backlog = None;
        self.process = ProcessState { started_at: now, ..ProcessState::default() };
        self.windows.iter_mut().for_each(SimulatedWindow::reset);
    }

    /// Gives a killed node another clock, as a restart of its machine does.
    #[cfg(test)]
    pub fn replace_clock(&mut self, random: &mut Rng) {
        self.clock = SimulatedClock::new(random);
    }

    pub(super) fn kill_process(&mut self) {
        self.lock = None;
        self.windows.iter_mut().for_each(SimulatedWindow::reset);
    }

    /// Runs each window's presenter until it waits. Returns whether any made a call to the driver.
    pub(super) fn run_presenters(&mut self, now: Duration) -> bool {
        let mut has_called_driver = false;
        for window in &mut self.windows {
            has_called_driver |= window.run_presenter(now, self.clock);
        }
        has_called_driver
    }

    pub(super) fn request_hardware_barrier(&mut self, now: Duration, is_requested: bool) {
        for window in &mut self.windows {
            window.scheduler.request_hardware_barrier(self.clock.read(now), is_requested);
        }
    }

    pub(super) fn awaits_release(&self) -> bool {
        matches!(self.process.frame_loop, FrameLoop::Drawn(_))
    }

    pub(super) fn is_running(&self) -> bool {
        self.lock.is_some() && self.backlog.is_none()
    }

    pub(super) fn lock_mut(&mut self) -> &mut FrameLock {
        self.lock.as_mut().expect("the node is killed")
    }

    pub fn read_clock(&self, now: Duration) -> Duration {
        self.clock.read(now)
    }

    /// Returns the term of the last presented frame, if that frame is locked and recent.
    pub(super) fn locked_term(&self, now: Duration) -> Option<Term> {
        let frame = self.presented_frames.last()?;
        (frame.locked && now < frame.presented_at + MAX_LOCKED_FRAME_AGE).then_some(frame.term)
    }

    /// Returns the time of the frame lock's next timer, of the frame loop's completion, or of a
    /// presenter's wake-up.
    pub(super) fn next_deadline(&mut self, now: Duration) -> Duration {
        let local_time = self.read_clock(now);
        let lock_deadline = now + self.lock_mut().next_deadline().saturating_sub(local_time);
        let presenter_deadlines = self.windows.iter().map(SimulatedWindow::next_deadline);
        presenter_deadlines.fold(lock_deadline.min(self.work_completion_time(now)), Duration::min)
    }

    fn work_completion_time(&self, now: Duration) -> Duration {
        match self.process.frame_loop {
            FrameLoop::Stepping { started_at, .. } => started_at.saturating_add(self.step_duration),
            FrameLoop::Drawing { started_at, .. } => {
                if !self
                    .windows
                    .iter()
                    .all(|window| window.scheduler.is_ready_for_release(self.clock.read(now)))
                {
                    return Duration::MAX;
                }
                let gpu_start = started_at.max(self.get_blocking_end(BlockingPoint::Gpu));
                gpu_start.saturating_add(self.draw_duration)
            }
            FrameLoop::Blocked => {
                let present_end = self.get_blocking_end(BlockingPoint::Present);
                present_end.max(self.get_blocking_end(BlockingPoint::Acquire))
            }
            FrameLoop::Idle | FrameLoop::Drawn(_) => Duration::MAX,
        }
    }

    fn get_blocking_end(&self, point: BlockingPoint) -> Duration {
        self.windows.iter().map(|window| window.get_blocking_end(point)).max().unwrap_or_default()
    }

    pub(super) fn start_step(&mut self, now: Duration, request: Box<StepRequest>) {
        assert!(matches!(self.process.frame_loop, FrameLoop::Idle), "`Step` while not idle");
        self.process.frame_loop = FrameLoop::Stepping { request, started_at: now };
    }

    pub(super) fn start_draw(
        &mut self,
        now: Duration,
        state: FrameState,
        snapshot: &Snapshot,
        term: Term,
    ) {
        assert!(matches!(self.process.frame_loop, FrameLoop::Idle), "`Draw` while not idle");
        assert_eq!(snapshot.id, state.snapshot);
        let update_count = postcard::from_bytes(&snapshot.bytes).unwrap_or(0);
        let frame = FrameInProgress { state, term, update_count };
        self.process.frame_loop = FrameLoop::Drawing { frame, started_at: now };

        let scenes = &mut self.process.available_scenes;
        if scenes.staged == Some(state.scene_state.scene) {
            scenes.active = scenes.staged.take();
            self.report_available_scenes(now);
        }
    }

    /// Completes the running step or draw, if its duration has passed.
    pub(super) fn finish_frame_loop_work(&mut self, now: Duration, stepper: &FrameStepper) {
        if now < self.work_completion_time(now) {
            return;
        }
        let local_time = self.read_clock(now);
        match std::mem::take(&mut self.process.frame_loop) {
            FrameLoop::Stepping { request, .. } => {
                let frame = stepper.step(&request, None, None, &DrawList::default());
                self.lock_mut().submit_frame(local_time, frame);
            }
            FrameLoop::Drawing { frame, .. } => {
                self.process.frame_loop = FrameLoop::Drawn(frame);
                let mut report = PresentReport::default();
                for window in &self.windows {
                    report.merge(window.scheduler.create_report(local_time));
                }
                self.lock_mut().handle_drawn(local_time, report);
            }
            FrameLoop::Blocked => self.lock_mut().handle_idle(local_time),
            FrameLoop::Idle | FrameLoop::Drawn(_) => unreachable!("no step or draw is running"),
        }
    }

    pub(super) fn present_frame(&mut self, now: Duration, release: Release) -> PresentedFrame {
        let FrameLoop::Drawn(FrameInProgress { state, term, update_count }) =
            std::mem::take(&mut self.process.frame_loop)
        else {
            panic!("`Present` without a drawn frame");
        };
        let locked =
            release.locked && self.process.available_scenes.active == Some(state.scene_state.scene);
        if let Some(previous) = self.process.last_presented.replace(state) {
            assert!(previous.number < state.number, "frame {state:?} follows {previous:?}");
            assert!(!locked || previous.time <= state.time, "frame {state:?} follows {previous:?}");
        }
        if let Some(previous) = self.presented_frames.last().filter(|frame| frame.term == term) {
            assert_change_applies_once(&previous.state.scene_state, &state.scene_state);
        }
        let frame = PresentedFrame { state, term, locked, presented_at: now, update_count };
        self.presented_frames.push(frame);
        for window in &mut self.windows {
            window.submit_frame(now, self.clock, state.number, Release { locked, ..release });
        }
        self.process.frame_loop = FrameLoop::Blocked;
        if now >= self.work_completion_time(now) {
            self.process.frame_loop = FrameLoop::Idle;
            let local_time = self.read_clock(now);
            self.lock_mut().handle_idle(local_time);
        }
        frame
    }

    pub(super) fn discard_frame(&mut self, now: Duration) {
        assert!(self.awaits_release(), "`Discard` without a drawn frame");
        self.process.frame_loop = FrameLoop::Idle;
        let local_time = self.read_clock(now);
        self.lock_mut().handle_idle(local_time);
    }

    pub(super) fn can_serve_scene(&self, scene: SceneId) -> bool {
        self.lock.is_some() && self.process.available_scenes.contains(scene)
    }

    /// Returns the scene that the loader should be loading. `can_fetch` tells whether a peer or an
    /// operator can supply a scene.
    pub(super) fn select_scene_to_load(
        &self,
        now: Duration,
        can_fetch: impl Fn(SceneId) -> bool,
    ) -> Option<SceneId> {
        let available = self.process.available_scenes;
        let can_load = |scene: SceneId| {
            self.process.scene_load.is_some_and(|load| load.scene == scene)
                || self.configured_scene == Some(scene)
                || can_fetch(scene)
        };
        match self.lock.as_ref()?.scene_state() {
            Some(room) if !available.contains(room.scene) && can_load(room.scene) => {
                Some(room.scene)
            }
            Some(room) if available.active == Some(room.scene) => {
                let change = room.pending_change()?;
                let is_done =
                    available.contains(change.scene) || available.failed_change == Some(change);
                (!is_done).then_some(change.scene)
            }
            _ if available.active.is_none()
                && now >= self.process.started_at + CONFIGURED_SCENE_DELAY =>
            {
                self.configured_scene
            }
            _ => None,
        }
    }

    /// Starts, continues or completes the load of `scene`, and cancels any other load.
    pub(super) fn advance_scene_load(&mut self, now: Duration, scene: Option<SceneId>) {
        let running_load = self.process.scene_load.take();
        let Some(scene) = scene else { return };
        let load = running_load
            .filter(|load| load.scene == scene)
            .unwrap_or(SceneLoad { scene, started_at: now });
        if now < load.started_at + self.load_duration {
            self.process.scene_load = Some(load);
            return;
        }
        if self.failing_scene == Some(scene) {
            let change = self.lock_mut().scene_state().and_then(|room| room.pending_change());
            self.process.available_scenes.failed_change = change;
        } else if self.process.available_scenes.active.is_some() {
            self.process.available_scenes.staged = Some(scene);
        } else {
            self.process.available_scenes.active = Some(scene);
            let local_time = self.read_clock(now);
            self.lock_mut().handle_idle(local_time);
        }
        self.report_available_scenes(now);
    }

    fn report_available_scenes(&mut self, now: Duration) {
        let local_time = self.read_clock(now);
        let scenes = self.process.available_scenes;
        self.lock_mut().set_available_scenes(local_time, scenes);
    }
}

/// Asserts that the serial never decreases, and that a committed or rejected change stays so.
fn assert_change_applies_once(previous: &SceneState, current: &SceneState) {
    assert!(previous.next_serial() <= current.next_serial(), "{current:?} follows {previous:?}");
    let was_final =
        previous.change.is_some_and(|change| change.status != SceneChangeStatus::Pending);
    if was_final && previous.next_serial() == current.next_serial() {
        assert_eq!(previous.change, current.change);
    }
}
