//! The console's listening socket, and its failover between the nodes of a machine.
//!
//! On Linux, all of those nodes hold the same socket. One is active, and the others stand by until a
//! connection is left waiting, as it is when the active node has exited or is suspended. Elsewhere,
//! they take over only when the address becomes free.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use cave_room::config::Config;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tracing::info;

#[cfg(target_os = "linux")]
use super::listener_sharing::{has_pending_connection, offer_listener, request_listener};
use crate::platform::clock;

const BIND_RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// The maximum duration of one call of [`SharedListener::accept`] on the active node.
const ACCEPT_TIMEOUT: Duration = Duration::from_millis(500);
/// An active node that has not run for this long stands by, since another may have taken over.
const SUSPENSION_THRESHOLD: Duration = Duration::from_secs(2);
/// A standby node takes over if it finds a connection waiting at two checks this far apart.
#[cfg(target_os = "linux")]
const STANDBY_CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub struct SharedListener {
    listener: TcpListener,
    address: SocketAddr,
    is_active: bool,
}

impl SharedListener {
    /// Binds `address`, or receives its socket from another node. It waits until either succeeds.
    pub async fn acquire(address: SocketAddr, config: &Config) -> Self {
        let mut is_first_attempt = true;
        loop {
            match Self::try_acquire(address, config).await {
                Ok(listener) => return listener,
                Err(error) if is_first_attempt => {
                    info!("cannot bind the console to {address} ({error}); retrying");
                }
                Err(_) => {}
            }
            is_first_attempt = false;
            sleep(BIND_RETRY_INTERVAL).await;
        }
    }

    async fn try_acquire(address: SocketAddr, config: &Config) -> io::Result<Self> {
        let bind_result = TcpListener::bind(address).await;
        let is_owner = bind_result.is_ok();
        #[cfg(target_os = "linux")]
        let bind_result = match bind_result {
            Err(error) => request_listener(address, config).await.ok_or(error),
            listener => listener,
        };
        let mut shared = Self { listener: bind_result?, address, is_active: false };
        #[cfg(target_os = "linux")]
        if let Err(error) = offer_listener(&shared.listener, config) {
            info!("cannot share the console's socket with the other nodes: {error}");
        }
        if is_owner {
            shared.activate();
        } else {
            info!("another node has the console's address {address}; standing by");
        }
        Ok(shared)
    }

    fn activate(&mut self) {
        self.is_active = true;
        info!("serving the console on {}; `cave console` prints its link", self.address);
    }

    pub fn is_active(&self) -> bool {
        self.is_active
    }

    /// Returns the next connection that this node must serve, or `None` after a short wait.
    pub async fn accept(&mut self) -> Option<TcpStream> {
        if !self.is_active {
            if !self.is_connection_left_waiting().await {
                return None;
            }
            // Of several standby nodes, only the one that gets the connection becomes active.
            let stream = self.accept_within(Duration::ZERO).await?;
            self.activate();
            return Some(stream);
        }
        let start_time = clock::now();
        let stream = self.accept_within(ACCEPT_TIMEOUT).await;
        self.is_active = clock::now() < start_time + SUSPENSION_THRESHOLD;
        stream
    }

    async fn accept_within(&self, duration: Duration) -> Option<TcpStream> {
        let result = timeout(duration, self.listener.accept()).await.ok()?;
        if result.is_err() {
            // An error such as the limit of open files would recur immediately.
            sleep(ACCEPT_TIMEOUT).await;
        }
        result.ok().map(|(stream, _)| stream)
    }

    #[cfg(target_os = "linux")]
    async fn is_connection_left_waiting(&self) -> bool {
        let was_pending = has_pending_connection(&self.listener);
        sleep(STANDBY_CHECK_INTERVAL).await;
        was_pending && has_pending_connection(&self.listener)
    }

    /// No other node holds the socket.
    #[cfg(not(target_os = "linux"))]
    async fn is_connection_left_waiting(&self) -> bool {
        sleep(ACCEPT_TIMEOUT).await;
        true
    }
}
