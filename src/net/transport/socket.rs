//! Binds the one UDP socket that carries all of a node's QUIC traffic.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::thread;
use std::time::Duration;

use crate::platform::clock;

/// The requested size of the receive buffer, which must hold a burst of unrelated packets beside
/// the frame lock's. The system may grant less.
const RECEIVE_BUFFER_BYTES: usize = 2 << 20;
/// A process that has just been killed keeps its port until the system has freed its memory.
const BIND_RETRY_TIMEOUT: Duration = Duration::from_secs(1);
const BIND_RETRY_INTERVAL: Duration = Duration::from_millis(50);

/// Binds `address`, retrying for [`BIND_RETRY_TIMEOUT`] while it is in use.
pub fn bind_node_socket(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = retry_while_address_in_use(|| UdpSocket::bind(address))?;
    _ = socket2::SockRef::from(&socket).set_recv_buffer_size(RECEIVE_BUFFER_BYTES);
    Ok(socket)
}

fn retry_while_address_in_use<T>(mut bind: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let deadline = clock::now() + BIND_RETRY_TIMEOUT;
    loop {
        match bind() {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && clock::now() < deadline => {
                thread::sleep(BIND_RETRY_INTERVAL);
            }
            result => return result,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn node_retries_bind_while_address_is_in_use() {
        let mut previous_socket = Some(UdpSocket::bind("127.0.0.1:0").unwrap());
        let address = previous_socket.as_ref().unwrap().local_addr().unwrap();
        let mut attempt_count = 0;
        let result = retry_while_address_in_use(|| {
            attempt_count += 1;
            let result = UdpSocket::bind(address);
            previous_socket = None;
            result
        });
        assert_eq!(result.unwrap().local_addr().unwrap(), address);
        assert!(attempt_count >= 2, "bound after {attempt_count} attempts");
    }

    #[test]
    fn bind_fails_if_address_stays_in_use() {
        let other_socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let error = bind_node_socket(other_socket.local_addr().unwrap()).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::AddrInUse);
    }
}
