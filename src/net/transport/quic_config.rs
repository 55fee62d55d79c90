//! QUIC transport parameters and congestion control for each kind of connection.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quinn::congestion::{Controller, ControllerFactory};
use quinn::{AckFrequencyConfig, TransportConfig, VarInt};

const INITIAL_RTT: Duration = Duration::from_millis(10);
const IDLE_TIMEOUT_MS: u32 = 3000;
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(1);
const FIXED_CONGESTION_WINDOW_BYTES: u64 = 1 << 20;

/// What a connection carries. The discriminant is an input of the connection token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConnectionKind {
    /// Frame lock messages between two nodes.
    Peer = 0,
    /// Requests, replies and scene files.
    Rpc = 1,
}

pub(super) fn create_transport_config(kind: ConnectionKind) -> Arc<TransportConfig> {
    let mut transport = TransportConfig::default();
    transport
        .initial_rtt(INITIAL_RTT)
        .max_concurrent_uni_streams(VarInt::from_u32(4))
        .max_idle_timeout(Some(VarInt::from_u32(IDLE_TIMEOUT_MS).into()))
        .keep_alive_interval(Some(KEEP_ALIVE_INTERVAL));
    match kind {
        ConnectionKind::Peer => configure_peer_transport(&mut transport),
        ConnectionKind::Rpc => configure_rpc_transport(&mut transport),
    }
    Arc::new(transport)
}

fn configure_peer_transport(transport: &mut TransportConfig) {
    // Only streamed snapshots are retransmitted by QUIC, so few acknowledgements are needed.
    let mut ack_frequency = AckFrequencyConfig::default();
    ack_frequency
        .ack_eliciting_threshold(VarInt::from_u32(16))
        .reordering_threshold(VarInt::from_u32(0));
    transport
        .mtu_discovery_config(None)
        .max_concurrent_bidi_streams(VarInt::from_u32(0))
        .ack_frequency_config(Some(ack_frequency))
        // A large snapshot must not overflow a socket's default receive buffer, which would drop
        // frame lock datagrams too.
        .send_window(96 << 10)
        // The send buffer is small because queued datagrams would be stale when they are sent.
        .datagram_send_buffer_size(8 << 10)
        .datagram_receive_buffer_size(Some(64 << 10))
        .congestion_controller_factory(Arc::new(FixedCongestionWindow));
}

fn configure_rpc_transport(transport: &mut TransportConfig) {
    transport
        .max_concurrent_bidi_streams(VarInt::from_u32(2))
        .datagram_receive_buffer_size(None)
        // This bounds the data that can queue ahead of frame lock packets to 2 ms at 1 Gbit/s.
        .send_window(256 << 10);
}

/// A congestion controller that ignores loss. Frame lock traffic is small and steady, and the
/// default controller would shrink its window under loss and delay the retransmitted datagrams.
#[derive(Clone)]
struct FixedCongestionWindow;

impl Controller for FixedCongestionWindow {
    fn on_congestion_event(&mut self, _: Instant, _: Instant, _: bool, _: u64) {}

    fn on_mtu_update(&mut self, _: u16) {}

    fn window(&self) -> u64 {
        FIXED_CONGESTION_WINDOW_BYTES
    }

    fn initial_window(&self) -> u64 {
        FIXED_CONGESTION_WINDOW_BYTES
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self)
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}

impl ControllerFactory for FixedCongestionWindow {
    fn build(self: Arc<Self>, _: Instant, _: u16) -> Box<dyn Controller> {
        Box::new(Self)
    }
}
