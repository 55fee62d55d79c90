//! Allocates loopback addresses that no other test uses.
//!
//! Linux routes all of 127.0.0.0/8 to the loopback interface. A test reserves one IP address of
//! that range by binding [`RESERVATION_PORT`] on it, so the kernel arbitrates between the threads
//! of this process and other test processes alike.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

/// This port and the allocated ports that follow it are below Linux's ephemeral range, which
/// starts at 32768, so a socket that binds port 0 cannot take one of them.
const RESERVATION_PORT: u16 = 21_000;
const MAX_RESERVATION_ATTEMPTS: usize = 100;

/// Returns `COUNT` unused UDP or TCP addresses on a newly reserved loopback IP address.
pub fn allocate_addresses<const COUNT: usize>() -> [SocketAddr; COUNT] {
    let ip = reserve_loopback_ip();
    std::array::from_fn(|index| SocketAddr::from((ip, RESERVATION_PORT + 1 + index as u16)))
}

/// Reserves a random IP address outside 127.0.0.0/16 and 127.1.0.0/16 until this process exits.
fn reserve_loopback_ip() -> Ipv4Addr {
    let mut last_error = None;
    for _ in 0..MAX_RESERVATION_ATTEMPTS {
        let ip = Ipv4Addr::new(127, fastrand::u8(2..255), fastrand::u8(..), fastrand::u8(1..255));
        match UdpSocket::bind((ip, RESERVATION_PORT)) {
            Ok(reservation) => {
                std::mem::forget(reservation);
                return ip;
            }
            Err(error) => last_error = Some(error),
        }
    }
    panic!("cannot bind port {RESERVATION_PORT} on any loopback address: {last_error:?}");
}

/// Sends one UDP datagram from 127.0.0.1 to `destination`.
pub fn send_udp(destination: SocketAddr, packet: impl AsRef<[u8]>) {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    socket.send_to(packet.as_ref(), destination).unwrap();
}
