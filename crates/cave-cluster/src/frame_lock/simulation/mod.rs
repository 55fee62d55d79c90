//! A deterministic simulation of a cluster: many nodes on one thread and a virtual clock, with
//! seeded packet delay, loss and duplication, and modelled displays.
//!
//! While it runs, it asserts that no term presents one frame number with two states, that no
//! node's frame number or time decreases, and that no scene change takes effect twice.

mod clock;
mod display;
mod event_queue;
mod node;
mod random_faults;
mod scanout_scenarios;
mod scanout_statistics;
mod window;

use std::collections::BTreeMap;
use std::time::Duration;

use cave_geometry::Pose;
use cave_room::config::NavigationSettings;
use cave_room::tracking::{BodyRole, MotionEstimate};
use cave_scene::SceneId;
use fastrand::Rng;
use glam::DVec3;

use display::advance_hardware_barrier;
pub use display::{BlockingPoint, DriverModel};
use event_queue::{Event, EventQueue};
pub(super) use node::SimulatedNode;
pub use random_faults::run_random_faults;
pub use scanout_scenarios::{LIGHT_DRAW_DURATION, ScanoutRoom, ScanoutScenario};
pub use scanout_statistics::ScanoutStatistics;
#[cfg(test)]
pub(super) use {node::PresentedFrame, random_faults::MutatingApp};

use super::{Action, FrameLock, Message, NodeId, NodeSet, Term};
use crate::app::{App, Viewer};
use crate::dyn_app::DynApp;
use crate::frame::{FrameState, SceneChange};
use crate::frame_stepper::FrameStepper;

/// The delay of every timer, which also keeps the virtual clock advancing.
const TIMER_LATENCY: Duration = Duration::from_micros(5);
/// The number of events that a suspended node's socket buffer holds.
const BACKLOG_CAPACITY: usize = 200;
/// Scenes from this number up come from an operator, so any node can fetch them. Lower numbers are
/// configured scenes, which only the nodes that have them can supply.
const FIRST_OPERATOR_SCENE: u8 = 10;

pub(crate) const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub(super) const fn create_scene_id(number: u8) -> SceneId {
    SceneId { content_hash: [number; 16], revision_hash: [0; 8] }
}

/// When a frame's poses were sampled, and how far ahead they were predicted.
#[derive(Clone, Copy)]
struct StepRecord {
    sampled_at: Duration,
    horizon: Duration,
}

pub(super) struct SimulatedCluster {
    pub now: Duration,
    pub nodes: Vec<SimulatedNode>,
    /// The probability that a packet is lost, and also the probability that it is duplicated.
    pub loss_rate: f64,
    pub max_delay: Duration,
    stepper: FrameStepper,
    events: EventQueue,
    /// Every frame that any node has presented, by term and frame number.
    presented_states: BTreeMap<(Term, u64), FrameState>,
    /// The last step for each frame number.
    steps: BTreeMap<u64, StepRecord>,
    random: Rng,
}

impl SimulatedCluster {
    /// Creates a cluster of stopped nodes that run the stock viewer.
    pub fn new(node_count: usize, random: &mut Rng) -> Self {
        Self {
            now: Duration::ZERO,
            nodes: (0..node_count).map(|_| SimulatedNode::new(random)).collect(),
            loss_rate: 0.0,
            max_delay: Duration::from_micros(200),
            stepper: create_stepper::<Viewer>(),
            events: EventQueue::default(),
            presented_states: BTreeMap::new(),
            steps: BTreeMap::new(),
            random: random.fork(),
        }
    }

    pub fn with_app<A: App>(self) -> Self {
        Self { stepper: create_stepper::<A>(), ..self }
    }

    pub fn node_ids(&self) -> NodeSet {
        NodeSet::all(self.nodes.len())
    }

    /// Starts a new process for `node`, which replaces any running one.
    pub fn start_node(&mut self, node: NodeId) {
        let node_count = self.nodes.len();
        self.nodes[node].start_process(self.now, node, node_count);
        self.call_lock(node, FrameLock::handle_timeout);
    }

    pub fn kill_node(&mut self, node: NodeId) {
        self.nodes[node].kill_process();
        self.advance_hardware_barrier();
    }

    pub fn suspend_node(&mut self, node: NodeId) {
        self.nodes[node].backlog.get_or_insert_default();
    }

    /// Starts `node` if it was killed, and resumes it if it is suspended.
    pub fn restore_node(&mut self, node: NodeId) {
        if self.nodes[node].lock.is_none() {
            self.start_node(node);
            return;
        }
        for event in self.nodes[node].backlog.take().unwrap_or_default() {
            self.deliver_event(node, event);
        }
        self.call_lock(node, FrameLock::handle_timeout);
    }

    /// Drops all packets between the nodes of `side` and the other nodes.
    pub fn partition_network(&mut self, side: NodeSet) {
        let other_side = self.node_ids() - side;
        for (index, node) in self.nodes.iter_mut().enumerate() {
            node.blocked_recipients = if side.contains(index) { other_side } else { side };
        }
    }

    pub fn restore_network(&mut self) {
        self.partition_network(NodeSet::EMPTY);
    }

    /// Sends `change` to every node, like an operator who does not know the leader.
    pub fn request_scene_change(&mut self, change: SceneChange) {
        for node in self.node_ids() {
            self.call_lock(node, |lock, now| lock.request_scene_change(now, change));
        }
    }

    /// Delivers a stationary head at `position` from the tracker to `node`.
    pub fn send_head(&mut self, node: NodeId, position: DVec3) {
        let motion = MotionEstimate::stationary(Pose::at(position));
        self.call_lock(node, |lock, now| lock.handle_motion(now, BodyRole::Head, motion, now));
    }

    /// Calls `event` with the frame lock and the local time of `node`, and executes the resulting
    /// actions. Does nothing if the node is killed or suspended.
    pub fn call_lock(&mut self, node: NodeId, event: impl FnOnce(&mut FrameLock, Duration)) {
        if !self.nodes[node].is_running() {
            return;
        }
        let local_time = self.nodes[node].read_clock(self.now);
        event(self.nodes[node].lock_mut(), local_time);
        let scene = self.nodes[node].select_scene_to_load(self.now, |id| self.can_fetch_scene(id));
        self.nodes[node].advance_scene_load(self.now, scene);
        while let Some(action) = self.nodes[node].lock_mut().poll_action() {
            self.execute_action(node, action);
        }
        if self.nodes[node].run_presenters(self.now) {
            self.advance_hardware_barrier();
        }
        self.schedule_timer(node);
    }

    fn advance_hardware_barrier(&mut self) {
        let windows = self.nodes.iter_mut().flat_map(|node| &mut node.windows);
        if advance_hardware_barrier(self.now, windows.map(|window| &mut window.display)) {
            for node in self.node_ids() {
                if self.nodes[node].is_running() {
                    self.schedule_timer(node);
                }
            }
        }
    }

    fn can_fetch_scene(&self, scene: SceneId) -> bool {
        scene.content_hash[0] >= FIRST_OPERATOR_SCENE
            || self.nodes.iter().any(|node| node.can_serve_scene(scene))
    }

    fn execute_action(&mut self, node: NodeId, action: Action) {
        match action {
            Action::Send { recipient, message } => self.send_packet(node, recipient, message),
            Action::SendTwice { recipient, message } => {
                self.send_packet(node, recipient, message.clone());
                self.send_packet(node, recipient, message);
            }
            Action::Step(request) => {
                let step = StepRecord { sampled_at: self.now, horizon: request.prediction_horizon };
                self.steps.insert(request.number, step);
                self.nodes[node].start_step(self.now, request);
            }
            Action::Draw { state, snapshot, term, uses_hardware_barrier } => {
                self.nodes[node].request_hardware_barrier(self.now, uses_hardware_barrier);
                self.nodes[node].start_draw(self.now, *state, &snapshot, term);
            }
            Action::Present(release) => {
                let frame = self.nodes[node].present_frame(self.now, release);
                let key = (frame.term, frame.state.number);
                let first_state = self.presented_states.entry(key).or_insert(frame.state);
                assert_eq!(*first_state, frame.state, "node {node} presents a different state");
            }
            Action::Discard => self.nodes[node].discard_frame(self.now),
        }
    }

    fn schedule_timer(&mut self, node: NodeId) {
        let deadline = self.nodes[node].next_deadline(self.now).max(self.now) + TIMER_LATENCY;
        let timer = &mut self.nodes[node].timer_deadline;
        if *timer <= self.now || deadline < *timer {
            *timer = deadline;
            self.events.push(deadline, node, Event::Timer);
        }
    }

    fn send_packet(&mut self, sender: NodeId, recipient: NodeId, message: Message) {
        let is_lost = self.random.f64() < self.loss_rate;
        let is_duplicated = self.random.f64() < self.loss_rate;
        let copy_count = if self.nodes[sender].blocked_recipients.contains(recipient) {
            0
        } else if message.exceeds_datagram() {
            // A stream delivers its data exactly once.
            1
        } else {
            usize::from(!is_lost) + usize::from(is_duplicated)
        };
        for message in std::iter::repeat_n(message, copy_count) {
            let delay = Duration::from_nanos(self.random.u64(..self.max_delay.as_nanos() as u64));
            self.events.push(self.now + delay, recipient, Event::Packet { sender, message });
        }
    }

    fn deliver_event(&mut self, node: NodeId, event: Event) {
        if let Some(backlog) = &mut self.nodes[node].backlog {
            if backlog.len() < BACKLOG_CAPACITY {
                backlog.push(event);
            }
            return;
        }
        match event {
            Event::Packet { sender, message } => {
                self.call_lock(node, |lock, now| lock.handle_message(now, sender, message));
            }
            // The timer has been rescheduled since this event was queued.
            Event::Timer if self.nodes[node].timer_deadline > self.now => {}
            Event::Timer => {
                if self.nodes[node].is_running() {
                    self.nodes[node].finish_frame_loop_work(self.now, &self.stepper);
                }
                self.call_lock(node, FrameLock::handle_timeout);
            }
        }
    }

    /// Advances the virtual clock by `duration`.
    pub fn run_for(&mut self, duration: Duration) {
        let end_time = self.now + duration;
        while let Some(scheduled) = self.events.pop_due(end_time) {
            self.now = scheduled.time;
            self.deliver_event(scheduled.recipient, scheduled.event);
        }
        self.now = end_time;
    }

    /// Returns whether every node has just presented a locked frame of the same term.
    pub fn is_in_lock(&self) -> bool {
        let term = self.nodes[0].locked_term(self.now);
        term.is_some() && self.nodes.iter().all(|node| node.locked_term(self.now) == term)
    }
}

fn create_stepper<A: App>() -> FrameStepper {
    FrameStepper::from_settings(DynApp::new::<A>(), NavigationSettings::default(), Pose::default())
}
