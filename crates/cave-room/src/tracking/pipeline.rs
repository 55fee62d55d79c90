//! The whole path from a tracker's packets to motion estimates, as a state machine without I/O.
//!
//! The owner of the sockets passes each packet to [`TrackerPipeline::handle_packet`]. If the
//! tracker has a server, it also reports each connection's start and end, sends what
//! [`TrackerPipeline::poll_transmit`] returns, and calls [`TrackerPipeline::handle_timeout`] at the
//! time that [`TrackerPipeline::poll_timeout`] returns.

use std::net::IpAddr;
use std::time::Duration;

use enum_map::EnumMap;

use super::body_table::BodyTable;
use super::coordinate_check::CoordinateCheck;
use super::natnet_client::{NatNetClient, NatNetClientEvent};
use super::predict::{MotionEstimate, Predictor};
use super::protocols::{Decoder, PacketError, text, vrpn};
use super::receiver::{TrackerEvent, TrackerReceiver};
use super::sender_filter::{Sender, SenderFilter};
use super::{BodyRole, WandInput};
use crate::config::{Config, CoordinateSystem, TrackerSettings, Transport};

/// Bytes received from a tracker.
#[derive(Clone, Copy, Debug)]
pub enum Packet<'a> {
    /// One UDP datagram.
    Datagram {
        /// The source address, which is checked against `tracker.from`.
        sender: IpAddr,
        /// The payload.
        bytes: &'a [u8],
    },
    /// The next bytes of the TCP stream from the server. They may end within a message.
    Stream(&'a [u8]),
}

/// A body's motion estimate, and the arrival time of its last sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReceivedMotion {
    /// The motion at `received_at`.
    pub motion: MotionEstimate,
    /// The arrival time of the last sample, on the local clock.
    pub received_at: Duration,
}

/// The latest motion of each role. A field is `None` until that body's first sample.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BodyMotions {
    /// The motion of the point between the eyes.
    pub head: Option<ReceivedMotion>,
    /// The motion of the wand's tip.
    pub wand: Option<ReceivedMotion>,
}

impl BodyMotions {
    /// Returns the motion of `role`.
    pub fn get(&self, role: BodyRole) -> Option<ReceivedMotion> {
        match role {
            BodyRole::Head => self.head,
            BodyRole::Wand => self.wand,
        }
    }
}

/// Decodes, validates and filters the packets of one tracker.
pub struct TrackerPipeline {
    pub(super) config: Config,
    sender_filter: SenderFilter,
    coordinate_check: CoordinateCheck,
    receiver: TrackerReceiver,
    predictors: EnumMap<BodyRole, Predictor>,
    sample_received_at: EnumMap<BodyRole, Option<Duration>>,
    natnet_client: NatNetClient,
    /// The handshake that has yet to be written to a new TCP connection.
    pending_handshake: Option<Vec<u8>>,
    has_tcp_connection: bool,
}

impl TrackerPipeline {
    /// Creates a pipeline that has received nothing and is not connected to a server.
    pub fn new(config: &Config) -> Self {
        let settings = &config.tracker;
        let create_predictor = |role| {
            let mut predictor = match role {
                BodyRole::Head => Predictor::for_head(),
                BodyRole::Wand => Predictor::for_wand(),
            };
            predictor.signals_loss_by_silence = settings.protocol.traits().signals_loss_by_silence;
            predictor
        };
        Self {
            config: config.clone(),
            sender_filter: SenderFilter::default(),
            coordinate_check: CoordinateCheck::default(),
            receiver: TrackerReceiver::new(settings),
            predictors: EnumMap::from_fn(create_predictor),
            sample_received_at: EnumMap::default(),
            natnet_client: NatNetClient::default(),
            pending_handshake: None,
            has_tcp_connection: false,
        }
    }

    /// Applies the calibration in `settings` to all further poses. Prediction starts anew, since
    /// the change is not a motion.
    pub fn set_calibration(&mut self, settings: &TrackerSettings) {
        let calibrated = self.config.tracker.with_calibration_of(settings);
        if calibrated != self.config.tracker {
            self.config.tracker = calibrated.clone();
            self.receiver.settings = calibrated;
            let Self { coordinate_check, predictors, sample_received_at, .. } =
                Self::new(&self.config);
            self.coordinate_check = coordinate_check;
            self.predictors = predictors;
            self.sample_received_at = sample_received_at;
        }
    }

    /// Returns the stage that holds the unfiltered state of all bodies.
    pub fn receiver(&self) -> &TrackerReceiver {
        &self.receiver
    }

    /// Returns the coordinate system that fits the head's positions, if the configured one is known
    /// not to. The tracker's poses then produce events, but no motion estimates.
    pub fn get_coordinate_correction(&self) -> Option<CoordinateSystem> {
        self.coordinate_check.get_correction()
    }

    /// Returns each recently rejected sender with the number of its dropped packets.
    pub fn list_rejected_senders(&self, now: Duration) -> Vec<(IpAddr, u64)> {
        self.sender_filter.list_rejected_senders(now)
    }

    /// Returns the current motion estimates of the head and the wand.
    pub fn estimate_motions(&self) -> BodyMotions {
        let estimate = |role: BodyRole| {
            let received_at = self.sample_received_at[role]?;
            Some(ReceivedMotion { motion: self.predictors[role].estimate_motion()?, received_at })
        };
        BodyMotions { head: estimate(BodyRole::Head), wand: estimate(BodyRole::Wand) }
    }

    /// Handles a `packet` that arrived at `now`, and appends the resulting events to `events`.
    ///
    /// A packet with one invalid pose can produce both events and an error.
    pub fn handle_packet(
        &mut self,
        now: Duration,
        packet: Packet,
        events: &mut Vec<TrackerEvent>,
    ) -> Result<(), PacketError> {
        let first_new_index = events.len();
        let (result, sender) = match packet {
            Packet::Datagram { sender, bytes } => {
                let is_room_space = bytes.starts_with(text::ROOM_SPACE_PREFIX.as_bytes());
                let sender = Sender { ip: sender.to_canonical(), is_room_space };
                self.sender_filter.check_sender(&self.config.tracker, now, sender)?;
                (self.receiver.handle_datagram(now, bytes, events), Some(sender))
            }
            Packet::Stream(bytes) => {
                let server =
                    self.sender_filter.server_ip.map(|ip| Sender { ip, is_room_space: false });
                (self.receiver.handle_bytes(now, bytes, events), server)
            }
        };
        if let Some(sender) = sender
            && events[first_new_index..].iter().any(|event| matches!(event, TrackerEvent::Pose(..)))
        {
            self.sender_filter.record_pose(now, sender);
        }
        let is_room_space = sender.is_some_and(|sender| sender.is_room_space);
        self.check_coordinates(now, is_room_space);
        if self.get_coordinate_correction().is_some() {
            self.sample_received_at = EnumMap::default();
        } else {
            for &event in &events[first_new_index..] {
                self.update_predictor(now, event);
            }
        }
        self.natnet_client.handle_packet(now, self.receiver.decoder.natnet_session());
        result
    }

    /// Returns the wand's input again while it is held on a TCP connection, on which silence means
    /// that nothing has changed.
    pub fn repeat_held_input(&self, now: Duration) -> Option<TrackerEvent> {
        let id = self.receiver.find_input_body().filter(|_| self.has_tcp_connection)?;
        let released = TrackerEvent::Input(WandInput::default());
        self.receiver.create_input_event(now, id).filter(|&event| event != released)
    }

    /// Starts a session with `tracker.server` at `server_ip`, once the socket for it is ready.
    pub fn handle_connect(&mut self, now: Duration, server_ip: IpAddr) {
        self.sender_filter.server_ip = Some(server_ip.to_canonical());
        let protocol = self.receiver.settings.protocol;
        self.receiver.decoder = Decoder::new(protocol);
        match protocol.traits().transport {
            Transport::Tcp => {
                // A restarted server never reports the release of buttons that were pressed before.
                self.receiver.body_table = BodyTable::default();
                self.pending_handshake = Some(vrpn::COOKIE.into());
                self.has_tcp_connection = true;
            }
            Transport::Udp => {
                let session = self.receiver.decoder.natnet_session();
                self.natnet_client = NatNetClient::connect(now, session);
            }
        }
    }

    /// Ends the session, and discards what the server has reported about itself.
    pub fn handle_disconnect(&mut self) {
        self.receiver.decoder = Decoder::new(self.receiver.settings.protocol);
        self.natnet_client = NatNetClient::default();
        self.pending_handshake = None;
        self.has_tcp_connection = false;
    }

    /// Advances the session's timers to `now`.
    pub fn handle_timeout(&mut self, now: Duration) {
        let session = self.receiver.decoder.natnet_session();
        self.natnet_client.handle_timeout(now, session, self.receiver.packet_count);
    }

    /// Returns the time at which [`Self::handle_timeout`] must be called next.
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.natnet_client.deadline()
    }

    /// Returns the next message to send to the server.
    pub fn poll_transmit(&mut self) -> Option<Vec<u8>> {
        if self.pending_handshake.is_some() {
            return self.pending_handshake.take();
        }
        self.natnet_client.poll_transmit()
    }

    /// Returns the next change of state of a NatNet session.
    pub fn poll_natnet_event(&mut self) -> Option<NatNetClientEvent> {
        self.natnet_client.poll_event()
    }

    /// Checks the head's position, if the packet that arrived at `now` has one.
    fn check_coordinates(&mut self, now: Duration, is_room_space: bool) {
        if is_room_space {
            self.coordinate_check = CoordinateCheck::default();
        } else if let Some((_, head)) = self.receiver.body_table.body_for_role(BodyRole::Head)
            && head.position_received_at == now
        {
            self.coordinate_check.record_head(&self.config, head);
        }
    }

    fn update_predictor(&mut self, now: Duration, event: TrackerEvent) {
        match event {
            TrackerEvent::Pose(role, pose, timing) => {
                self.predictors[role].push_sample(now.as_secs_f64(), timing, pose);
                self.sample_received_at[role] = Some(now);
            }
            TrackerEvent::RotationAmended(role, pose) => {
                self.predictors[role].amend_rotation(pose.rotation);
            }
            TrackerEvent::Lost(role) => self.predictors[role].mark_occluded(),
            TrackerEvent::Input(_) => {}
        }
    }
}
