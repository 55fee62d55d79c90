//! Network addresses in the config.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};

use super::reader::ValueReader;

/// The address of a node or a tracker server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// An IP address and port.
    #[expect(clippy::min_ident_chars, reason = "IP is the standard term")]
    Ip(SocketAddr),
    /// A host name and port.
    Named {
        /// The host name in lower case. It is resolved on each connection attempt.
        host: String,
        /// The port, which is never 0.
        port: u16,
    },
}

impl Address {
    pub(super) fn read(value: &ValueReader) -> Option<Self> {
        let Some(address) = Self::parse(&value.to_lowercase()) else {
            let help = "write HOST:PORT, like \"127.0.0.1:7400\"";
            return value.reject("is not a valid address", help);
        };
        Some(address)
    }

    /// Parses `HOST:PORT`. `localhost` becomes 127.0.0.1, and port 0 is rejected.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase().replace("localhost:", "127.0.0.1:");
        let address = match text.parse() {
            Ok(socket_address) => Self::Ip(socket_address),
            Err(_) => Self::parse_named(&text)?,
        };
        (address.port() != 0).then_some(address)
    }

    fn parse_named(text: &str) -> Option<Self> {
        let (host, port) = text.split_once(':')?;
        let is_host_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        if !host.contains(char::is_alphabetic) || !host.bytes().all(is_host_byte) {
            return None;
        }
        Some(Self::Named { host: host.into(), port: port.parse().ok()? })
    }

    /// Returns the port.
    pub fn port(&self) -> u16 {
        match self {
            Self::Ip(address) => address.port(),
            Self::Named { port, .. } => *port,
        }
    }

    pub(super) fn format_host(&self) -> String {
        match self {
            Self::Ip(address) => address.ip().to_string(),
            Self::Named { host, .. } => host.clone(),
        }
    }

    /// Returns whether this is a loopback IP address. Host names are not resolved.
    pub fn is_loopback(&self) -> bool {
        matches!(self, Self::Ip(address) if address.ip().is_loopback())
    }

    /// Returns whether this identifies one machine: it is neither unspecified nor multicast.
    pub(crate) fn is_unicast(&self) -> bool {
        match self {
            Self::Ip(address) => !address.ip().is_unspecified() && !address.ip().is_multicast(),
            Self::Named { .. } => true,
        }
    }

    /// Returns the address that a node with this address binds. A host name binds every interface,
    /// because Debian resolves a machine's own name to loopback.
    pub fn bind_address(&self) -> SocketAddr {
        match self {
            Self::Ip(address) => *address,
            Self::Named { port, .. } => (Ipv4Addr::UNSPECIFIED, *port).into(),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(address) => address.fmt(formatter),
            Self::Named { host, port } => write!(formatter, "{host}:{port}"),
        }
    }
}
