//! Sends poses and wand input to a room over UDP, in place of a tracker.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use anyhow::{Context, Result};
use cave_geometry::Pose;
use cave_room::config::{Protocol, TrackerSettings};
use cave_room::tracking::protocols::text;
use cave_room::tracking::{BodyRole, WandInput};

/// Sends packets in the text protocol. If the room is configured for that protocol, poses are in
/// the tracker's coordinates. Otherwise they are marked as being in room space, which a room
/// accepts with any protocol.
pub(super) struct PoseSender<'a> {
    tracker: &'a TrackerSettings,
    socket: UdpSocket,
    destination: SocketAddr,
}

impl<'a> PoseSender<'a> {
    /// Creates a sender to `destination`, or else to `tracker.listen`. An unspecified IP address
    /// means loopback.
    pub fn new(tracker: &'a TrackerSettings, destination: Option<SocketAddr>) -> io::Result<Self> {
        let mut destination = destination.unwrap_or(tracker.listen);
        let is_ipv4 = destination.is_ipv4();
        let loopback: IpAddr =
            if is_ipv4 { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() };
        let unspecified: IpAddr =
            if is_ipv4 { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        if destination.ip().is_unspecified() {
            destination.set_ip(loopback);
        }
        // Multicast packets from a loopback socket do not leave this machine.
        let is_local = destination.ip().is_loopback() || destination.ip().is_multicast();
        let source = if is_local { loopback } else { unspecified };
        Ok(Self { tracker, socket: UdpSocket::bind((source, 0))?, destination })
    }

    pub fn destination(&self) -> SocketAddr {
        self.destination
    }

    pub fn send_pose(&self, role: BodyRole, room_pose: Pose) -> Result<()> {
        let pose = if self.uses_tracker_coordinates() {
            self.tracker.from_room(room_pose * role.settings(self.tracker).offset.inverse())
        } else {
            room_pose
        };
        self.send_line(&text::encode_pose(role.name(), pose))
    }

    pub fn send_input(&self, input: WandInput) -> Result<()> {
        let [x, y] = input.stick;
        self.send_line(&format!("input {} {x} {y}\n", input.buttons))
    }

    fn uses_tracker_coordinates(&self) -> bool {
        self.tracker.protocol == Protocol::Text
    }

    fn send_line(&self, line: &str) -> Result<()> {
        let prefix = if self.uses_tracker_coordinates() { "" } else { text::ROOM_SPACE_PREFIX };
        self.socket
            .send_to(format!("{prefix}{line}").as_bytes(), self.destination)
            .with_context(|| format!("cannot send to {}", self.destination))?;
        Ok(())
    }
}
