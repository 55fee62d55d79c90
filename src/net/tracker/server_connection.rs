//! Connects to a VRPN server or to Motive, and reconnects whenever the session ends.

use std::cell::RefCell;
use std::future::pending;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4};
use std::time::Duration;

use cave_room::config::{Address, TrackerSettings, Transport};
use cave_room::tracking::NatNetClientEvent;
use cave_room::tracking::protocols::PacketError;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket, lookup_host};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::MAX_PACKET_BYTES;
use super::packet_handler::PacketHandler;
use super::udp::{self, AddressReuse};
use crate::platform::clock;

const RECONNECT_DELAY: Duration = Duration::from_millis(250);
const TCP_CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(3);
const TCP_KEEPALIVE_INTERVAL: Duration = Duration::from_secs(1);
const TCP_KEEPALIVE_RETRIES: u32 = 3;

#[derive(Debug, thiserror::Error)]
enum SessionError {
    #[error(transparent)]
    Socket(#[from] io::Error),
    #[error("invalid data from the server: {0}")]
    Packet(#[from] PacketError),
    #[error("the host name has no address")]
    NoAddress,
    #[error("the server does not answer within {TCP_CONNECT_TIMEOUT:?}")]
    TcpConnectTimedOut,
    #[error("the server sent no VRPN handshake within {HANDSHAKE_TIMEOUT:?}")]
    HandshakeTimedOut,
    #[error("the server closed the connection")]
    Closed,
    #[error("this process was suspended")]
    Suspended,
    #[error(
        "the server does not answer; check that streaming is enabled in Motive, on the interface \
         that faces this machine"
    )]
    NatNetConnectTimedOut,
    #[error("cannot join the server's multicast group {group}: {source}")]
    JoinGroup { group: SocketAddrV4, source: io::Error },
}

/// Logs each change of the connection's state once, however often connecting is retried.
struct ConnectionLog<'a> {
    settings: &'a TrackerSettings,
    last_logged: Option<LoggedState>,
}

#[derive(PartialEq)]
enum LoggedState {
    Connected,
    Failed { message: String },
}

impl ConnectionLog<'_> {
    fn log_connected(&mut self) {
        if self.last_logged != Some(LoggedState::Connected) {
            info!("listening to {}", self.settings.describe_source());
            self.last_logged = Some(LoggedState::Connected);
        }
    }

    fn log_failure(&mut self, error: &SessionError) {
        let state = Some(LoggedState::Failed { message: error.to_string() });
        if self.last_logged != state {
            warn!("cannot receive {}: {error}; retrying", self.settings.describe_source());
            self.last_logged = state;
        }
    }
}

/// Runs one session with `tracker.server` after another. Without a server, this does nothing.
pub(super) async fn maintain_connection(
    settings: &TrackerSettings,
    handler: &RefCell<PacketHandler<'_>>,
) -> ! {
    let Some(server) = &settings.server else { pending().await };
    let mut log = ConnectionLog { settings, last_logged: None };
    loop {
        let result = match settings.protocol.traits().transport {
            Transport::Tcp => run_vrpn_session(server, handler, &mut log).await,
            Transport::Udp => run_natnet_session(server, handler, &mut log).await,
        };
        handler.borrow_mut().pipeline.handle_disconnect();
        if let Err(error) = result {
            log.log_failure(&error);
        }
        sleep(RECONNECT_DELAY).await;
    }
}

async fn run_vrpn_session(
    server: &Address,
    handler: &RefCell<PacketHandler<'_>>,
    log: &mut ConnectionLog<'_>,
) -> Result<(), SessionError> {
    let mut stream = timeout(TCP_CONNECT_TIMEOUT, TcpStream::connect(server.to_string()))
        .await
        .map_err(|_| SessionError::TcpConnectTimedOut)??;
    // Without probes, a server that has lost power looks like one that has nothing to report.
    let keepalive = TcpKeepalive::new()
        .with_time(TCP_KEEPALIVE_INTERVAL)
        .with_interval(TCP_KEEPALIVE_INTERVAL)
        .with_retries(TCP_KEEPALIVE_RETRIES);
    SockRef::from(&stream).set_tcp_keepalive(&keepalive)?;
    let server_address = stream.peer_addr()?;

    handler.borrow_mut().pipeline.handle_connect(clock::now(), server_address.ip());
    while let Some(message) = poll_transmit(handler) {
        stream.write_all(&message).await?;
    }
    handler.borrow_mut().was_suspended = false;
    timeout(HANDSHAKE_TIMEOUT, stream.readable())
        .await
        .map_err(|_| SessionError::HandshakeTimedOut)??;

    let mut buffer = vec![0; MAX_PACKET_BYTES];
    loop {
        let length = stream.read(&mut buffer).await?;
        if length == 0 {
            return Err(SessionError::Closed);
        }
        // The backlog is stale, and other nodes have already acted on its button presses.
        if handler.borrow().was_suspended {
            return Err(SessionError::Suspended);
        }
        handler.borrow_mut().handle_stream_bytes(&buffer[..length], server_address)?;
        log.log_connected();
    }
}

/// Drives the pipeline's NatNet client. Returns `Ok` if an established stream has stopped.
async fn run_natnet_session(
    server: &Address,
    handler: &RefCell<PacketHandler<'_>>,
    log: &mut ConnectionLog<'_>,
) -> Result<(), SessionError> {
    let addresses = lookup_host(server.to_string()).await?;
    let server_address =
        addresses.min_by_key(SocketAddr::is_ipv6).ok_or(SessionError::NoAddress)?;
    let command_socket = bind_command_socket(server_address).await?;
    let mut group_socket = None;
    let mut command_buffer = vec![0; MAX_PACKET_BYTES];
    let mut group_buffer = vec![0; MAX_PACKET_BYTES];

    handler.borrow_mut().pipeline.handle_connect(clock::now(), server_address.ip());
    loop {
        handler.borrow_mut().pipeline.handle_timeout(clock::now());
        let event = handler.borrow_mut().pipeline.poll_natnet_event();
        match event {
            Some(NatNetClientEvent::Connected { multicast_group }) => {
                group_socket = multicast_group.map(join_group).transpose()?;
                log.log_connected();
            }
            Some(NatNetClientEvent::ConnectTimedOut) => {
                return Err(SessionError::NatNetConnectTimedOut);
            }
            Some(NatNetClientEvent::StreamTimedOut) => return Ok(()),
            None => {}
        }
        while let Some(request) = poll_transmit(handler) {
            command_socket.send_to(&request, server_address).await?;
        }

        let deadline = handler.borrow().pipeline.poll_timeout().unwrap_or_default();
        let receive_from_group = async {
            let Some(socket) = &group_socket else { pending().await };
            udp::receive_datagram(socket, &mut group_buffer, handler).await;
        };
        tokio::select! {
            biased;
            () = udp::receive_datagram(&command_socket, &mut command_buffer, handler) => {}
            () = receive_from_group => {}
            () = sleep(deadline.saturating_sub(clock::now())) => {}
        }
    }
}

/// Binds an ephemeral port. The socket is not connected, since Motive may send unicast frames from
/// another port than its command port.
async fn bind_command_socket(server_address: SocketAddr) -> io::Result<UdpSocket> {
    let local_address = match server_address {
        SocketAddr::V4(_) => SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)),
        SocketAddr::V6(_) => SocketAddr::from((Ipv6Addr::UNSPECIFIED, 0)),
    };
    UdpSocket::bind(local_address).await
}

fn join_group(group: SocketAddrV4) -> Result<UdpSocket, SessionError> {
    udp::bind_socket(group.into(), AddressReuse::Forbidden)
        .and_then(UdpSocket::from_std)
        .map_err(|source| SessionError::JoinGroup { group, source })
}

/// Calls `poll_transmit` without holding the borrow of `handler` across the caller's next await.
fn poll_transmit(handler: &RefCell<PacketHandler<'_>>) -> Option<Vec<u8>> {
    handler.borrow_mut().pipeline.poll_transmit()
}
