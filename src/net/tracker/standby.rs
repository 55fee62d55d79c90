//! Receives the tracker through the holder of its port, and finds out what that holder is.

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::UdpSocket;
use tokio::time::timeout;

use super::MAX_PACKET_BYTES;
use super::packet_handler::PacketHandler;
use super::relay::{self, ProcessKind, RENEWAL_INTERVAL, RelayMessage, SUBSCRIPTION_TIMEOUT};
use super::warnings::PortHolder;
use crate::platform::clock;

/// The time for the first reply. It is short, so that `cave up` has the result when it ends.
const FIRST_REPLY_TIMEOUT: Duration = Duration::from_millis(200);

/// A subscription to the holder of `tracker.listen`.
pub(super) struct Subscription {
    socket: UdpSocket,
    holder_address: SocketAddr,
    kind: ProcessKind,
    holder_kind: ProcessKind,
    /// From this time on, the holder counts as unresponsive.
    reply_deadline: Duration,
    buffer: Vec<u8>,
}

impl Subscription {
    pub fn new(listen: SocketAddr, kind: ProcessKind) -> io::Result<Self> {
        let socket = relay::bind_subscriber_socket(listen)?;
        socket.set_nonblocking(true)?;
        Ok(Self {
            socket: UdpSocket::from_std(socket)?,
            holder_address: relay::get_holder_address(listen),
            kind,
            holder_kind: ProcessKind::Node,
            reply_deadline: clock::now() + FIRST_REPLY_TIMEOUT,
            buffer: vec![0; MAX_PACKET_BYTES],
        })
    }

    /// Renews the subscription, and passes the relayed datagrams of one interval to `handler`.
    pub async fn run_interval(&mut self, handler: &RefCell<PacketHandler<'_>>) {
        let request = RelayMessage::Subscribe(self.kind).encode();
        _ = self.socket.send_to(&request, self.holder_address).await;
        let request_time = clock::now();
        _ = timeout(RENEWAL_INTERVAL, self.receive_messages(handler)).await;
        // If this process was suspended since the request, it has not read the reply yet.
        let is_unresponsive = request_time + RENEWAL_INTERVAL >= self.reply_deadline;
        handler.borrow_mut().port_holder = match self.holder_kind {
            _ if is_unresponsive => PortHolder::Unknown,
            ProcessKind::Node => PortHolder::Expected,
            ProcessKind::Command => PortHolder::Command,
        };
    }

    async fn receive_messages(&mut self, handler: &RefCell<PacketHandler<'_>>) -> ! {
        loop {
            let Ok((length, source)) = self.socket.recv_from(&mut self.buffer).await else {
                continue;
            };
            // The holder's IP address may be that of any local interface.
            if source.port() != self.holder_address.port() {
                continue;
            }
            match RelayMessage::decode(&self.buffer[..length]) {
                Some(RelayMessage::Acknowledge(kind)) => {
                    self.holder_kind = kind;
                    self.reply_deadline = clock::now() + SUBSCRIPTION_TIMEOUT;
                }
                Some(RelayMessage::Datagram { sender, bytes }) => {
                    handler.borrow_mut().handle_datagram(bytes, sender);
                }
                Some(RelayMessage::Subscribe(_)) | None => {}
            }
        }
    }
}
