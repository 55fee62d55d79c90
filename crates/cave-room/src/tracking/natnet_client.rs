//! The timing of a NatNet client's session with Motive, as a state machine without I/O.
//!
//! The client sends a connect request and waits for the server info. It then sends a keep-alive
//! each second, and ends the session when nothing but the replies to it arrives: a Motive that has
//! restarted has forgotten its clients, and may be configured differently.

use std::collections::VecDeque;
use std::net::SocketAddrV4;
use std::time::Duration;

use super::protocols::natnet::Session;

/// The time that Motive has to answer the connect request.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// Packets that arrive within this time after a keep-alive may be replies to it, so they are no
/// evidence that frames are streaming.
const REPLY_WINDOW: Duration = Duration::from_millis(250);
/// The session ends if no packet arrives in this time after the reply window.
const STREAM_TIMEOUT: Duration = Duration::from_millis(750);

/// A change of the session's state that the owner of the sockets must act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NatNetClientEvent {
    /// Motive has answered the connect request.
    Connected {
        /// The group to join, or `None` if Motive sends frames to each client.
        multicast_group: Option<SocketAddrV4>,
    },
    /// Motive has not answered the connect request. The session has ended.
    ConnectTimedOut,
    /// Frames have stopped arriving. The session has ended.
    StreamTimedOut,
}

#[derive(Clone, Copy, Default)]
enum SessionState {
    #[default]
    Closed,
    AwaitingServerInfo {
        deadline: Duration,
    },
    AwaitingReplies {
        deadline: Duration,
    },
    AwaitingFrames {
        deadline: Duration,
        initial_packet_count: u64,
    },
}

#[derive(Default)]
pub(super) struct NatNetClient {
    state: SessionState,
    requests: VecDeque<Vec<u8>>,
    events: VecDeque<NatNetClientEvent>,
}

impl NatNetClient {
    /// Starts a session by queueing the connect request.
    pub fn connect(now: Duration, session: &Session) -> Self {
        Self {
            state: SessionState::AwaitingServerInfo { deadline: now + CONNECT_TIMEOUT },
            requests: session.encode_requests().into(),
            events: VecDeque::new(),
        }
    }

    /// Advances the state after a packet has been decoded into `session`.
    pub fn handle_packet(&mut self, now: Duration, session: &Session) {
        if let SessionState::AwaitingServerInfo { .. } = self.state
            && let Some(server_info) = session.server_info()
        {
            let multicast_group = server_info.multicast_group;
            self.events.push_back(NatNetClientEvent::Connected { multicast_group });
            self.queue_keep_alive(now, session);
        }
    }

    /// Advances the state if its deadline has passed. `packet_count` is the total received.
    pub fn handle_timeout(&mut self, now: Duration, session: &Session, packet_count: u64) {
        if self.deadline().is_none_or(|deadline| now < deadline) {
            return;
        }
        match self.state {
            SessionState::Closed => {}
            SessionState::AwaitingServerInfo { .. } => {
                self.close(NatNetClientEvent::ConnectTimedOut);
            }
            SessionState::AwaitingReplies { .. } => {
                self.state = SessionState::AwaitingFrames {
                    deadline: now + STREAM_TIMEOUT,
                    initial_packet_count: packet_count,
                };
            }
            SessionState::AwaitingFrames { initial_packet_count, .. } => {
                if packet_count == initial_packet_count {
                    self.close(NatNetClientEvent::StreamTimedOut);
                } else {
                    self.queue_keep_alive(now, session);
                }
            }
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        match self.state {
            SessionState::Closed => None,
            SessionState::AwaitingServerInfo { deadline }
            | SessionState::AwaitingReplies { deadline }
            | SessionState::AwaitingFrames { deadline, .. } => Some(deadline),
        }
    }

    pub fn poll_transmit(&mut self) -> Option<Vec<u8>> {
        self.requests.pop_front()
    }

    pub fn poll_event(&mut self) -> Option<NatNetClientEvent> {
        self.events.pop_front()
    }

    fn queue_keep_alive(&mut self, now: Duration, session: &Session) {
        self.requests.extend(session.encode_requests());
        self.state = SessionState::AwaitingReplies { deadline: now + REPLY_WINDOW };
    }

    fn close(&mut self, event: NatNetClientEvent) {
        self.events.push_back(event);
        self.state = SessionState::Closed;
    }
}
