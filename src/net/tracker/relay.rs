//! Shares the tracker's datagrams between the processes of one machine, of which only one can bind
//! the port.
//!
//! The others subscribe by sending a message from loopback to that port. The holder replies, and
//! then forwards each datagram with its original sender until the subscription expires. Nodes do not
//! forward to each other, since the holder already sends its poses to the leader.

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The period at which a subscription is renewed.
pub(super) const RENEWAL_INTERVAL: Duration = Duration::from_millis(100);
/// A subscription expires, and a holder counts as unresponsive, after this long without a message.
pub(super) const SUBSCRIPTION_TIMEOUT: Duration = Duration::from_secs(2);
/// No tracker packet starts with these bytes.
const MESSAGE_PREFIX: &[u8] = b"\0cave relay 1\0";
const MAX_SUBSCRIBER_COUNT: usize = 128;

/// The kind of process that receives the tracker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ProcessKind {
    Node,
    /// `cave track`, `cave sim` or `cave doctor`.
    Command,
}

#[derive(Serialize, Deserialize)]
pub(super) enum RelayMessage<'a> {
    /// Starts or renews the subscription of a process of this kind.
    Subscribe(ProcessKind),
    /// The reply of a holder of this kind.
    Acknowledge(ProcessKind),
    Datagram {
        sender: SocketAddr,
        bytes: &'a [u8],
    },
}

impl<'a> RelayMessage<'a> {
    pub fn decode(packet: &'a [u8]) -> Option<Self> {
        postcard::from_bytes(packet.strip_prefix(MESSAGE_PREFIX)?).ok()
    }

    pub fn encode(&self) -> Vec<u8> {
        let payload = postcard::to_vec(self).expect("a relay message is serializable");
        [MESSAGE_PREFIX, &payload].concat()
    }
}

/// The holder's side: the subscribers, each with the time at which its subscription expires.
pub(super) struct RelayServer {
    kind: ProcessKind,
    subscribers: BTreeMap<SocketAddr, Duration>,
}

impl RelayServer {
    pub fn new(kind: ProcessKind) -> Self {
        Self { kind, subscribers: BTreeMap::new() }
    }

    /// Returns the reply to `packet`, if it is a subscription and `address` is on loopback.
    pub fn handle_subscription(
        &mut self,
        now: Duration,
        packet: &[u8],
        address: SocketAddr,
    ) -> Option<Vec<u8>> {
        let RelayMessage::Subscribe(kind) = RelayMessage::decode(packet)? else { return None };
        if !address.ip().to_canonical().is_loopback() {
            return None;
        }
        self.subscribers.retain(|other, expires_at| now < *expires_at && *other != address);
        let is_between_nodes = self.kind == ProcessKind::Node && kind == ProcessKind::Node;
        if !is_between_nodes && self.subscribers.len() < MAX_SUBSCRIBER_COUNT {
            self.subscribers.insert(address, now + SUBSCRIPTION_TIMEOUT);
        }
        Some(RelayMessage::Acknowledge(self.kind).encode())
    }

    pub fn list_subscribers(&self, now: Duration) -> impl Iterator<Item = SocketAddr> {
        let entries = self.subscribers.iter();
        entries.filter(move |(_, expires_at)| now < **expires_at).map(|(address, _)| *address)
    }
}

/// Returns the address at which a local process reaches the holder of `listen`.
pub(super) fn get_holder_address(listen: SocketAddr) -> SocketAddr {
    if listen.ip().is_unspecified() || listen.ip().is_multicast() {
        (get_loopback_ip(listen), listen.port()).into()
    } else {
        listen
    }
}

/// Binds an ephemeral loopback port, from which the holder of `listen` can be reached.
pub(super) fn bind_subscriber_socket(listen: SocketAddr) -> io::Result<UdpSocket> {
    UdpSocket::bind((get_loopback_ip(listen), 0))
}

fn get_loopback_ip(address: SocketAddr) -> IpAddr {
    if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() }
}

/// Returns whether the holder of `listen` replies within [`SUBSCRIPTION_TIMEOUT`]. This blocks.
pub(super) fn probe_holder(listen: SocketAddr) -> io::Result<bool> {
    let socket = bind_subscriber_socket(listen)?;
    socket.set_read_timeout(Some(SUBSCRIPTION_TIMEOUT))?;
    socket.send_to(
        &RelayMessage::Subscribe(ProcessKind::Command).encode(),
        get_holder_address(listen),
    )?;
    let mut buffer = vec![0; super::MAX_PACKET_BYTES];
    let reply = socket.recv_from(&mut buffer);
    Ok(reply.is_ok_and(|(length, _)| {
        matches!(RelayMessage::decode(&buffer[..length]), Some(RelayMessage::Acknowledge(_)))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subscription_from_another_machine_is_ignored() {
        let packet = RelayMessage::Subscribe(ProcessKind::Command).encode();
        let mut server = RelayServer::new(ProcessKind::Node);
        let address = "198.51.100.1:1".parse().unwrap();
        assert_eq!(server.handle_subscription(Duration::ZERO, &packet, address), None);
        assert_eq!(server.list_subscribers(Duration::ZERO).count(), 0);
    }

    #[test]
    fn node_relays_only_to_commands_until_their_subscriptions_expire() {
        let [node, command] = [1, 2].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        let mut server = RelayServer::new(ProcessKind::Node);
        for (address, kind) in [(node, ProcessKind::Node), (command, ProcessKind::Command)] {
            let packet = RelayMessage::Subscribe(kind).encode();
            server.handle_subscription(Duration::ZERO, &packet, address).unwrap();
        }
        assert_eq!(Vec::from_iter(server.list_subscribers(Duration::ZERO)), [command]);
        assert_eq!(server.list_subscribers(SUBSCRIPTION_TIMEOUT).count(), 0);
    }
}
