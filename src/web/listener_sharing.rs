//! Passes the console's listening socket between the node processes of one user and one room.
//!
//! Each holder offers the socket on an abstract Unix socket, so that it remains available when any
//! one of them is suspended. Abstract sockets have no permissions, so both ends check the user.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use cave_room::config::Config;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use tokio::io::Interest;
use tokio::net::{TcpListener, UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

/// How long a holder has to send the socket, before the next one is asked.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(1);
const ACCEPT_RETRY_INTERVAL: Duration = Duration::from_millis(500);
const CONTROL_BUFFER_BYTES: usize = rustix::cmsg_space!(ScmRights(1));

/// Returns one abstract socket path for each node. Rooms with other nodes get other paths.
fn list_offer_paths(address: SocketAddr, config: &Config) -> impl Iterator<Item = String> {
    config.cluster.nodes.iter().map(move |node| {
        let hash = blake3::hash(format!("{address} {}", node.address).as_bytes());
        format!("\0cave-console-{hash}")
    })
}

/// Spawns a task that sends `listener` to each node that asks for it.
pub fn offer_listener(listener: &TcpListener, config: &Config) -> io::Result<()> {
    let mut paths = list_offer_paths(listener.local_addr()?, config);
    let offer = paths.find_map(|path| UnixListener::bind(path).ok());
    let offer = offer.ok_or(io::ErrorKind::AddrInUse)?;
    let descriptor = listener.as_fd().try_clone_to_owned()?;
    tokio::spawn(async move {
        loop {
            match offer.accept().await {
                Ok((stream, _)) => _ = send_descriptor(&stream, &descriptor),
                Err(_) => sleep(ACCEPT_RETRY_INTERVAL).await,
            }
        }
    });
    Ok(())
}

/// Returns the socket that listens on `address`, if a running node offers it.
pub async fn request_listener(address: SocketAddr, config: &Config) -> Option<TcpListener> {
    for path in list_offer_paths(address, config) {
        if let Ok(Ok(descriptor)) = timeout(REQUEST_TIMEOUT, receive_descriptor(&path)).await {
            return TcpListener::from_std(descriptor.into()).ok();
        }
    }
    None
}

/// Returns whether a connection waits to be accepted, without accepting it.
pub fn has_pending_connection(listener: &TcpListener) -> bool {
    let mut descriptors = [PollFd::new(listener, PollFlags::IN)];
    poll(&mut descriptors, Some(&Timespec::default())).is_ok_and(|count| count > 0)
}

fn check_same_user(stream: &UnixStream) -> io::Result<()> {
    if stream.peer_cred()?.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok(())
}

fn send_descriptor(stream: &UnixStream, descriptor: &OwnedFd) -> io::Result<()> {
    check_same_user(stream)?;
    let descriptors = [descriptor.as_fd()];
    let mut buffer = [MaybeUninit::uninit(); CONTROL_BUFFER_BYTES];
    let mut control = SendAncillaryBuffer::new(&mut buffer);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    // A control message must accompany at least one byte.
    sendmsg(stream, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

async fn receive_descriptor(path: &str) -> io::Result<OwnedFd> {
    let stream = UnixStream::connect(path).await?;
    check_same_user(&stream)?;
    let receive = || {
        let mut buffer = [MaybeUninit::uninit(); CONTROL_BUFFER_BYTES];
        let mut control = RecvAncillaryBuffer::new(&mut buffer);
        recvmsg(&stream, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
        let descriptor = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        descriptor.ok_or(io::ErrorKind::UnexpectedEof.into())
    };
    stream.async_io(Interest::READABLE, receive).await
}
