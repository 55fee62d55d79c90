//! Resolves node addresses, and recognises those of the local machine.

use std::net::SocketAddr;

use cave_room::config::Address;

use super::connect_error::ConnectError;

/// Resolves `address`, and returns the first result for which `is_usable` is true.
pub async fn resolve_address(
    address: &Address,
    is_usable: impl Fn(&SocketAddr) -> bool,
) -> Result<SocketAddr, ConnectError> {
    let create_error = |reason| ConnectError::Dns { address: address.to_string(), reason };
    let mut candidates = tokio::net::lookup_host(address.to_string())
        .await
        .map_err(|error| create_error(error.to_string()))?;
    candidates
        .find(is_usable)
        .ok_or_else(|| create_error("one end uses IPv4 and the other IPv6".into()))
}

/// Returns whether `address` belongs to this machine. It compares host names and interface
/// addresses, and sends no DNS query.
pub fn is_local_address(address: &Address) -> bool {
    match address {
        Address::Named { host, .. } => {
            let local_host = gethostname::gethostname();
            to_short_host_name(host) == to_short_host_name(&local_host.to_string_lossy())
        }
        Address::Ip(_) if address.is_loopback() => true,
        Address::Ip(socket_address) => {
            let interfaces = if_addrs::get_if_addrs().unwrap_or_default();
            interfaces.iter().any(|interface| interface.ip() == socket_address.ip())
        }
    }
}

/// Returns the host of `address`, or `None` if that is this machine.
pub fn get_remote_host(address: &Address) -> Option<String> {
    if is_local_address(address) {
        return None;
    }
    Some(match address {
        Address::Ip(socket_address) => socket_address.ip().to_string(),
        Address::Named { host, .. } => host.clone(),
    })
}

/// Returns the first label of `host`, in lower case.
fn to_short_host_name(host: &str) -> String {
    host.split('.').next().unwrap_or_default().to_lowercase()
}
