//! Runs the [`FrameLock`] state machine on sockets, channels and timers.
//!
//! The driver has the network thread to itself and runs no application or GPU code, so heartbeats
//! continue however long a frame takes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use cave_cluster::frame::{
    FrameState, SceneChange, SettingsUpdate, Snapshot, StepRequest, SteppedFrame,
};
use cave_cluster::frame_lock::{Action, FrameLock, FrameLockSettings, Message, NodeId};
use cave_cluster::load_policy::{ClusterStatus, LoadedScenes};
use cave_cluster::navigation::{Controls, InputDevice};
use cave_cluster::presentation::{PresentReport, Release};
use cave_room::tracking::{BodyMotions, BodyRole};
use cave_scene::SceneId;
use tokio::sync::{Notify, mpsc, watch};

use super::transport::{PeerConnections, PeerEvent};
use crate::platform::{PreciseTimer, clock};

/// A node exits once peers have rejected it as a duplicate for this long. The value exceeds QUIC's
/// idle timeout of 3 s, after which peers have dropped their connections to a crashed process.
const DUPLICATE_NODE_TIMEOUT: Duration = Duration::from_millis(3500);

/// An event from the frame loop. Closing the channel makes the node leave the room.
pub enum FrameLoopEvent {
    /// The frame loop is ready for the next frame.
    Idle,
    /// The result of a [`FrameCommand::Step`].
    Stepped(Box<SteppedFrame>),
    /// The GPU has finished the frame of a [`FrameCommand::Draw`].
    Drawn(PresentReport),
}

/// Work for an idle frame loop.
pub enum FrameCommand {
    /// Compute the next frame's state. Only the leader receives this command.
    Step(Box<StepRequest>),
    Draw(DrawCommand),
}

/// A frame to draw.
pub struct DrawCommand {
    pub state: Box<FrameState>,
    /// The application's state in this frame.
    pub snapshot: Snapshot,
    /// The node that computed the frame.
    pub leader: NodeId,
    /// When the frame lock issued this command, on the local clock.
    pub issued_at: Duration,
    /// Whether the node's windows must be in the hardware barrier for this frame.
    pub uses_hardware_barrier: bool,
}

/// What the frame loop must do with the frame that it has drawn.
pub enum FrameOutcome {
    Present(Release),
    /// The frame's term has ended without a release.
    Discard,
}

/// A request that the RPC server received. Only a leader acts on it.
pub enum OperatorCommand {
    ChangeScene(SceneChange),
    CancelSceneChange(SceneId),
    UpdateSettings(SettingsUpdate),
}

/// The peers are connected to another process that uses this node's name.
#[derive(Debug, thiserror::Error)]
#[error("another process runs this node at {existing_address}")]
pub struct DuplicateNodeError {
    pub existing_address: String,
}

/// The channels that the driver reads.
pub struct DriverInputs {
    pub loaded_scenes: watch::Receiver<LoadedScenes>,
    pub frame_loop_events: mpsc::Receiver<FrameLoopEvent>,
    pub peer_events: mpsc::Receiver<PeerEvent>,
    pub operator_commands: mpsc::Receiver<OperatorCommand>,
    pub controls: mpsc::Receiver<(InputDevice, Controls)>,
    pub motions: watch::Receiver<BodyMotions>,
}

/// The channels and values of which the driver is the only writer.
pub struct DriverOutputs {
    pub peers: Arc<PeerConnections>,
    pub cluster: watch::Sender<ClusterStatus>,
    pub frame_commands: SyncSender<FrameCommand>,
    pub outcomes: SyncSender<FrameOutcome>,
    /// Notified when a node becomes unreachable, since that node may have held the tracker's port.
    pub node_lost: Arc<Notify>,
    /// Incremented for each event, and thus at least once in each heartbeat interval.
    pub event_count: Arc<AtomicU64>,
}

enum Event {
    ScenesChanged,
    FrameLoop(FrameLoopEvent),
    FrameLoopClosed,
    Peer(PeerEvent),
    Operator(OperatorCommand),
    Controls(InputDevice, Controls),
    /// The lock's deadline has passed, or the tracker has a new pose.
    Tick,
}

/// Feeds events to a [`FrameLock`], and executes its actions.
pub struct FrameLockDriver {
    lock: FrameLock,
    timer: PreciseTimer,
    inputs: DriverInputs,
    outputs: DriverOutputs,
    /// The tracker motions that the lock has received.
    forwarded_motions: BodyMotions,
    /// The second copies of messages that are sent twice.
    repeated_messages: Vec<(NodeId, Message)>,
    /// When a peer first rejected this node as a duplicate. Any message from a peer resets it.
    duplicate_since: Option<Duration>,
}

impl FrameLockDriver {
    pub fn new(
        settings: FrameLockSettings,
        timer: PreciseTimer,
        inputs: DriverInputs,
        outputs: DriverOutputs,
    ) -> Self {
        Self {
            lock: FrameLock::new(clock::now(), settings),
            timer,
            inputs,
            outputs,
            forwarded_motions: BodyMotions::default(),
            repeated_messages: Vec::new(),
            duplicate_since: None,
        }
    }

    /// Runs until the frame loop closes its event channel.
    pub async fn run(mut self) -> Result<(), DuplicateNodeError> {
        self.inputs.loaded_scenes.mark_changed();
        loop {
            let event = self.wait_for_event().await;
            // Any event may start a frame, which must use the newest pose.
            self.forward_motions();
            let now = clock::now();
            match event {
                Event::ScenesChanged => {
                    let availability = self.inputs.loaded_scenes.borrow_and_update().availability;
                    self.lock.set_available_scenes(now, availability);
                }
                Event::FrameLoop(event) => self.handle_frame_loop_event(now, event),
                Event::FrameLoopClosed => return Ok(()),
                Event::Peer(event) => self.handle_peer_event(now, event)?,
                Event::Operator(OperatorCommand::ChangeScene(change)) => {
                    self.lock.request_scene_change(now, change);
                }
                Event::Operator(OperatorCommand::CancelSceneChange(scene)) => {
                    self.lock.cancel_scene_change(now, scene);
                }
                Event::Operator(OperatorCommand::UpdateSettings(update)) => {
                    self.lock.update_settings(now, update);
                }
                Event::Controls(device, controls) => {
                    self.lock.handle_controls(now, device, controls);
                }
                Event::Tick => self.lock.handle_timeout(now),
            }
            // The status is published first, so that the scene loader knows of a scene switch
            // before the frame loop performs it.
            self.publish_cluster_status();
            self.execute_actions();
            self.send_repeated_messages().await;
            self.outputs.event_count.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Waits for the next event. Sources that are listed earlier have priority.
    async fn wait_for_event(&mut self) -> Event {
        let inputs = &mut self.inputs;
        let deadline = self.lock.next_deadline();
        // While a relay is scheduled, the lock's deadline picks up further poses.
        let wakes_on_motion = !self.lock.has_pending_input_relay();
        tokio::select! {
            biased;
            Ok(()) = inputs.loaded_scenes.changed() => Event::ScenesChanged,
            event = inputs.frame_loop_events.recv() => {
                event.map_or(Event::FrameLoopClosed, Event::FrameLoop)
            }
            Some(event) = inputs.peer_events.recv() => Event::Peer(event),
            Some(command) = inputs.operator_commands.recv() => Event::Operator(command),
            Some((device, controls)) = inputs.controls.recv() => Event::Controls(device, controls),
            Ok(()) = inputs.motions.changed(), if wakes_on_motion => Event::Tick,
            () = self.timer.sleep_until(deadline) => Event::Tick,
        }
    }

    fn forward_motions(&mut self) {
        let motions = *self.inputs.motions.borrow_and_update();
        for role in BodyRole::ALL {
            if let Some(received) = motions.get(role)
                && Some(received) != self.forwarded_motions.get(role)
            {
                self.lock.handle_motion(clock::now(), role, received.motion, received.received_at);
            }
        }
        self.forwarded_motions = motions;
    }

    fn handle_frame_loop_event(&mut self, now: Duration, event: FrameLoopEvent) {
        match event {
            FrameLoopEvent::Idle => self.lock.handle_idle(now),
            FrameLoopEvent::Stepped(frame) => self.lock.submit_frame(now, *frame),
            FrameLoopEvent::Drawn(report) => self.lock.handle_drawn(now, report),
        }
    }

    fn handle_peer_event(
        &mut self,
        now: Duration,
        event: PeerEvent,
    ) -> Result<(), DuplicateNodeError> {
        match event {
            PeerEvent::Message { from, message } => {
                self.duplicate_since = None;
                self.lock.handle_message(now, from, message);
            }
            PeerEvent::Shutdown(node) => self.lock.handle_disconnect(now, node),
            PeerEvent::DuplicateNode { existing_address } => {
                let duplicate_since = *self.duplicate_since.get_or_insert(now);
                if now >= duplicate_since + DUPLICATE_NODE_TIMEOUT {
                    return Err(DuplicateNodeError { existing_address });
                }
            }
        }
        Ok(())
    }

    fn publish_cluster_status(&self) {
        let status = ClusterStatus::from_frame_lock(&self.lock);
        let previous = *self.outputs.cluster.borrow();
        if status == previous {
            return;
        }
        self.outputs.cluster.send_replace(status);
        if !(previous.reachable_nodes - status.reachable_nodes).is_empty() {
            self.outputs.node_lost.notify_one();
        }
    }

    /// The lock and the frame loop take turns, so the frame loop's channels are never full.
    fn execute_actions(&mut self) {
        let outputs = &self.outputs;
        while let Some(action) = self.lock.poll_action() {
            match action {
                Action::Send { recipient, message } => {
                    outputs.peers.send_message(recipient, &message);
                }
                Action::SendTwice { recipient, message } => {
                    outputs.peers.send_message(recipient, &message);
                    self.repeated_messages.push((recipient, message));
                }
                Action::Step(request) => {
                    _ = outputs.frame_commands.try_send(FrameCommand::Step(request));
                }
                Action::Draw { state, snapshot, term, uses_hardware_barrier } => {
                    let issued_at = clock::now();
                    let command = DrawCommand {
                        state,
                        snapshot,
                        leader: term.leader,
                        issued_at,
                        uses_hardware_barrier,
                    };
                    _ = outputs.frame_commands.try_send(FrameCommand::Draw(command));
                }
                Action::Present(release) => {
                    _ = outputs.outcomes.try_send(FrameOutcome::Present(release));
                }
                Action::Discard => _ = outputs.outcomes.try_send(FrameOutcome::Discard),
            }
        }
    }

    async fn send_repeated_messages(&mut self) {
        if self.repeated_messages.is_empty() {
            return;
        }
        // Yielding lets quinn transmit the first copies, so the second ones get their own packets.
        tokio::task::yield_now().await;
        for (peer, message) in self.repeated_messages.drain(..) {
            self.outputs.peers.send_message(peer, &message);
        }
    }
}
