//! The application handshake, which both ends of a connection send after the TLS handshake.

use std::fmt::Display;
use std::time::Duration;

use cave_cluster::frame_lock::PROTOCOL_VERSION;
use cave_room::config::Config;
use quinn::{Connection, ReadError, ReadToEndError, WriteError};
use serde::{Deserialize, Serialize};

use super::connect_error::ConnectError;

/// The time limit for name resolution, the TLS handshake and the application handshake together.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_HANDSHAKE_BYTES: usize = 4096;

/// Identifies one end of a connection. It is sent as JSON with fixed keys, so that other protocol
/// versions can read it and report the mismatch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Handshake {
    #[serde(rename = "version")]
    protocol_version: u32,
    /// The node's name. It is empty for an RPC client.
    #[serde(rename = "node")]
    pub node_name: String,
    /// The hash of the config's walls, node names and resting head.
    #[serde(rename = "room")]
    pub room_fingerprint: String,
    /// The application's identity. It is empty for an RPC client.
    #[serde(rename = "program")]
    pub application: String,
    /// A random number that distinguishes two processes with the same node name.
    #[serde(rename = "process")]
    pub instance_id: u64,
}

impl Handshake {
    /// Creates the handshake of an RPC client.
    pub fn for_client(config: &Config) -> Self {
        Self::for_node(config, "", String::new())
    }

    /// Creates the handshake of a node that runs the application with the identity `application`.
    pub fn for_node(config: &Config, node_name: &str, application: String) -> Self {
        Self {
            protocol_version: PROTOCOL_VERSION,
            node_name: node_name.into(),
            room_fingerprint: config.fingerprint().to_string(),
            application,
            instance_id: fastrand::u64(..),
        }
    }

    /// Sends this handshake and returns the remote one, if that has the same protocol version and
    /// passes `validate`. `address` names the remote end in errors.
    pub(in crate::net) async fn exchange(
        &self,
        connection: &Connection,
        address: impl Display,
        validate: impl FnOnce(&Self) -> Result<(), ConnectError>,
    ) -> Result<Self, ConnectError> {
        let classify = |error| ConnectError::from_connection_error(&error, &address);
        let local_bytes = serde_json::to_vec(self).expect("a handshake has only plain fields");
        let mut outgoing = connection.open_uni().await.map_err(classify)?;
        outgoing.write_all(&local_bytes).await.map_err(|error| match error {
            WriteError::ConnectionLost(error) => classify(error),
            _ => ConnectError::UnreadableHandshake,
        })?;
        outgoing.finish().map_err(|_| ConnectError::UnreadableHandshake)?;

        let mut incoming = connection.accept_uni().await.map_err(classify)?;
        let remote_bytes =
            incoming.read_to_end(MAX_HANDSHAKE_BYTES).await.map_err(|error| match error {
                ReadToEndError::Read(ReadError::ConnectionLost(error)) => classify(error),
                _ => ConnectError::UnreadableHandshake,
            })?;
        let result = self.parse_remote(&remote_bytes).and_then(|remote| {
            validate(&remote)?;
            Ok(remote)
        });
        if result.is_err() {
            // The remote end must receive the local handshake to log the mismatch on its side.
            _ = outgoing.stopped().await;
        }
        result
    }

    fn parse_remote(&self, bytes: &[u8]) -> Result<Self, ConnectError> {
        let remote: Self =
            serde_json::from_slice(bytes).map_err(|_| ConnectError::UnreadableHandshake)?;
        if remote.protocol_version != self.protocol_version {
            return Err(ConnectError::VersionMismatch {
                local: self.protocol_version,
                remote: remote.protocol_version,
            });
        }
        Ok(remote)
    }

    /// Checks that `remote` is another node of the same room, running the same application.
    pub(super) fn validate_peer(&self, remote: &Self) -> Result<(), ConnectError> {
        if remote.room_fingerprint != self.room_fingerprint {
            return Err(ConnectError::RoomMismatch);
        }
        if remote.application != self.application {
            return Err(ConnectError::ApplicationMismatch {
                local: self.application.clone(),
                remote: remote.application.clone(),
            });
        }
        if remote.node_name == self.node_name {
            return Err(ConnectError::LocalNodeName { name: self.node_name.clone() });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_handshake(protocol_version: u32) -> Handshake {
        Handshake { protocol_version, ..Handshake::default() }
    }

    #[test]
    fn both_ends_report_a_version_mismatch() {
        for (local, remote) in [(7, 8), (8, 7)] {
            let remote_bytes = serde_json::to_vec(&create_handshake(remote)).unwrap();
            let result = create_handshake(local).parse_remote(&remote_bytes);
            assert_eq!(result, Err(ConnectError::VersionMismatch { local, remote }));
        }
    }

    #[test]
    fn json_keys_are_those_of_earlier_versions() {
        let json = br#"{"version":6,"node":"left","room":"abc","program":"app","process":9}"#;
        let expected = Handshake {
            protocol_version: 6,
            node_name: "left".into(),
            room_fingerprint: "abc".into(),
            application: "app".into(),
            instance_id: 9,
        };
        assert_eq!(create_handshake(6).parse_remote(json), Ok(expected));
    }

    #[test]
    fn invalid_json_is_an_unreadable_handshake() {
        let result = create_handshake(7).parse_remote(b"\x01\x02");
        assert_eq!(result, Err(ConnectError::UnreadableHandshake));
    }
}
