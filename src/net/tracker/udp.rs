//! The UDP port that a tracker sends to, and its handover between the processes of one machine.

use std::cell::RefCell;
use std::future::pending;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use cave_room::config::TrackerSettings;
use socket2::{Domain, SockRef, Socket, Type};
use tokio::net::UdpSocket;
use tokio::sync::Notify;
use tracing::{info, warn};

use super::MAX_PACKET_BYTES;
use super::packet_handler::PacketHandler;
use super::relay::{ProcessKind, RelayMessage, RelayServer};
use super::standby::Subscription;
use super::warnings::PortHolder;
use crate::platform::clock;

/// The period at which a process tries to bind a port that is unavailable.
const BIND_RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// Whether a bind may succeed while another node holds the port.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AddressReuse {
    Forbidden,
    /// Takes the port over, as is necessary if its holder is suspended. Linux delivers packets to
    /// the socket that was bound last.
    Allowed,
}

pub(super) enum PortOwnership {
    /// No other process can take the port. `socket` is present if it is already bound.
    Command { socket: Option<std::net::UdpSocket> },
    /// One node of a machine holds the port. The others stand by, and take it over whenever
    /// `node_lost` is notified, since a suspended node would keep it.
    Node { node_lost: Arc<Notify> },
}

/// Binds a non-blocking socket to a unicast address, or joins a multicast group.
pub(super) fn bind_socket(
    address: SocketAddr,
    reuse: AddressReuse,
) -> io::Result<std::net::UdpSocket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    let is_multicast = address.ip().is_multicast();
    socket.set_reuse_address(reuse == AddressReuse::Allowed || is_multicast)?;
    socket.set_nonblocking(true)?;
    // Windows cannot bind a group address. Elsewhere, binding it filters out other groups.
    let local_address = if is_multicast && cfg!(windows) {
        SocketAddr::from((Ipv4Addr::UNSPECIFIED, address.port()))
    } else {
        address
    };
    socket.bind(&local_address.into())?;
    if is_multicast {
        join_multicast_group(&socket, address.ip())?;
    }
    Ok(socket.into())
}

/// Joins `group` on every interface, since a tracker often has a network of its own. This succeeds
/// if it does on at least one.
fn join_multicast_group(socket: &Socket, group: IpAddr) -> io::Result<()> {
    let mut result = Err(ErrorKind::AddrNotAvailable.into());
    for interface in if_addrs::get_if_addrs()? {
        let interface_result = match (group, interface.ip()) {
            (IpAddr::V4(group), IpAddr::V4(local_ip)) => {
                socket.join_multicast_v4(&group, &local_ip)
            }
            (IpAddr::V6(group), _) => {
                socket.join_multicast_v6(&group, interface.index.unwrap_or(0))
            }
            (IpAddr::V4(_), IpAddr::V6(_)) => Err(ErrorKind::AddrNotAvailable.into()),
        };
        result = result.or(interface_result);
    }
    result
}

/// Passes every datagram that arrives on `socket` to `handler` and to the subscribers of `relay`.
async fn receive_and_relay(
    socket: &UdpSocket,
    relay: &mut RelayServer,
    handler: &RefCell<PacketHandler<'_>>,
) -> ! {
    let mut buffer = vec![0; MAX_PACKET_BYTES];
    loop {
        // An error only reports that an earlier datagram from this socket was undeliverable.
        let Ok((length, sender)) = socket.recv_from(&mut buffer).await else { continue };
        let bytes = &buffer[..length];
        // A send that would block is skipped. `try_send_to` would also skip the socket's first one.
        let send = |packet: &[u8], address: SocketAddr| {
            _ = SockRef::from(socket).send_to(packet, &address.into());
        };
        if let Some(reply) = relay.handle_subscription(clock::now(), bytes, sender) {
            send(&reply, sender);
            continue;
        }
        handler.borrow_mut().handle_datagram(bytes, sender);
        for subscriber in relay.list_subscribers(clock::now()) {
            send(&RelayMessage::Datagram { sender, bytes }.encode(), subscriber);
        }
    }
}

/// Waits for one datagram and passes it to `handler`. This is cancellation safe.
pub(super) async fn receive_datagram(
    socket: &UdpSocket,
    buffer: &mut [u8],
    handler: &RefCell<PacketHandler<'_>>,
) {
    // An error only reports that an earlier datagram from this socket was undeliverable.
    if let Ok((length, sender)) = socket.recv_from(buffer).await {
        handler.borrow_mut().handle_datagram(&buffer[..length], sender);
    }
}

/// Receives on `tracker.listen`, and keeps trying to bind it while it is unavailable.
pub(super) async fn listen_on_port(
    settings: &TrackerSettings,
    ownership: PortOwnership,
    handler: &RefCell<PacketHandler<'_>>,
) -> ! {
    if would_duplicate_server_stream(settings) {
        pending::<()>().await;
    }
    let (kind, mut prebound_socket, node_lost) = match ownership {
        PortOwnership::Command { socket } => (ProcessKind::Command, socket, None),
        PortOwnership::Node { node_lost } => (ProcessKind::Node, None, Some(node_lost)),
    };
    // With a server, the port is needed only for replays, so its state is not logged.
    let has_server = settings.server.is_some();
    let mut should_log_failure = !has_server && prebound_socket.is_none();
    let mut current_socket = None;
    let mut relay = RelayServer::new(kind);
    let mut subscription = None;
    let mut reuse = AddressReuse::Forbidden;
    loop {
        let bind_result = match prebound_socket.take() {
            Some(socket) => Ok(socket),
            None => bind_socket(settings.listen, reuse),
        };
        match bind_result.and_then(|socket| register_socket(socket, node_lost.is_some())) {
            Ok(socket) => {
                if current_socket.is_none() && !has_server && reuse == AddressReuse::Forbidden {
                    info!("listening for {}", settings.describe_source());
                }
                current_socket = Some(socket);
                handler.borrow_mut().port_holder = PortHolder::Expected;
            }
            Err(error) => {
                if std::mem::take(&mut should_log_failure) {
                    log_bind_failure(settings, kind, &error);
                }
                if error.kind() == ErrorKind::AddrInUse && subscription.is_none() {
                    subscription = Subscription::new(settings.listen, kind).ok();
                }
            }
        }
        let receive_until_next_bind = async {
            match (&current_socket, &mut subscription) {
                (Some(socket), _) => receive_and_relay(socket, &mut relay, handler).await,
                (None, Some(subscription)) => subscription.run_interval(handler).await,
                (None, None) => tokio::time::sleep(BIND_RETRY_INTERVAL).await,
            }
        };
        reuse = tokio::select! {
            biased;
            () = wait_for_notification(node_lost.as_deref()) => AddressReuse::Allowed,
            () = receive_until_next_bind => AddressReuse::Forbidden,
        };
    }
}

/// Returns whether `tracker.listen` would also receive the multicast group that the server
/// connection joins, so that each frame would be handled twice.
fn would_duplicate_server_stream(settings: &TrackerSettings) -> bool {
    let listen_ip = settings.listen.ip();
    settings.server.is_some()
        && settings.protocol.traits().server_announces_multicast_group
        && (listen_ip.is_unspecified() || listen_ip.is_multicast())
}

/// Registers a bound socket with the runtime. `SO_REUSEADDR` is set after the bind, because
/// another node can take the port over only if both sockets have it.
fn register_socket(socket: std::net::UdpSocket, allows_takeover: bool) -> io::Result<UdpSocket> {
    SockRef::from(&socket).set_reuse_address(allows_takeover)?;
    UdpSocket::from_std(socket)
}

fn log_bind_failure(settings: &TrackerSettings, kind: ProcessKind, error: &io::Error) {
    let address = settings.listen;
    match (error.kind(), kind) {
        (ErrorKind::AddrInUse, ProcessKind::Node) => {
            info!("another local process has the tracker's port {address}; standing by");
        }
        (ErrorKind::AddrInUse, ProcessKind::Command) => {
            info!(
                "listening for {}, through the process that has the port",
                settings.describe_source()
            );
        }
        _ => warn!(
            "cannot listen for the tracker on {address}, so it must send to another machine: {error}"
        ),
    }
}

async fn wait_for_notification(notify: Option<&Notify>) {
    match notify {
        Some(notify) => notify.notified().await,
        None => pending().await,
    }
}
