//! Mutual TLS from a shared secret.
//!
//! Both ends derive the same certificate from the cluster key and trust no other, so only holders
//! of the key can connect, in either direction.
//!
//! A client's initial connection id is a *connection token*: a nonce followed by a MAC of the nonce
//! and the [`ConnectionKind`]. It tells the server the kind of a connection, and lets it refuse an
//! unauthenticated client before a TLS handshake takes time from the frame lock.

use std::sync::Arc;

use cave_room::config::Config;
use cave_room::config::key::ClusterKey;
use cave_room::file_io::InputError;
use quinn::ConnectionId;
use quinn::crypto::rustls::{NoInitialCipherSuite, QuicClientConfig, QuicServerConfig};
use quinn::rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use quinn::rustls::server::{VerifierBuilderError, WebPkiClientVerifier};
use quinn::rustls::{self, RootCertStore};

use super::quic_config::{ConnectionKind, create_transport_config};

/// The subject name of the certificate, which every client asks for.
pub const SERVER_NAME: &str = "cave";
/// The bytes that precede an Ed25519 seed in PKCS #8 (RFC 8410, section 7).
const ED25519_PKCS8_PREFIX: [u8; 16] =
    [0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20];
/// The key derivation context of connection tokens. Changing it locks out other versions.
const TOKEN_KEY_CONTEXT: &str = "cave pass 1";
const TOKEN_NONCE_BYTES: usize = 8;
const TOKEN_MAC_BYTES: usize = 12;
/// Limits on the connection attempts that quinn queues before the node accepts them.
const MAX_PENDING_CONNECTIONS: usize = 256;
const MAX_PENDING_BYTES: u64 = 1 << 20;

/// Why the TLS credentials could not be created.
#[derive(Debug, thiserror::Error)]
pub enum CredentialsError {
    #[error(transparent)]
    KeyFile(#[from] InputError),
    #[error("cannot derive a certificate from the cluster key")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot configure TLS")]
    Tls(#[from] rustls::Error),
    #[error("cannot configure client certificate verification")]
    Verifier(#[from] VerifierBuilderError),
    #[error("cannot configure QUIC encryption")]
    CipherSuite(#[from] NoInitialCipherSuite),
}

impl CredentialsError {
    /// Returns whether the key file is missing or invalid.
    pub fn is_input_error(&self) -> bool {
        matches!(self, Self::KeyFile(_))
    }
}

/// The TLS configurations and the token key for connecting to nodes and for accepting connections.
#[derive(Clone)]
pub struct Credentials {
    token_key: [u8; 32],
    server_crypto: Arc<QuicServerConfig>,
    client_crypto: Arc<QuicClientConfig>,
}

impl Credentials {
    /// Reads `cluster.key_file`, and derives the credentials from it.
    pub fn load(config: &Config) -> Result<Self, CredentialsError> {
        let key = ClusterKey::load(config.cluster.key_file.as_deref())?;
        let private_key =
            PrivatePkcs8KeyDer::from([&ED25519_PKCS8_PREFIX[..], key.as_bytes()].concat());
        let certificate = create_certificate(&private_key)?;
        let mut roots = RootCertStore::empty();
        roots.add(certificate.clone())?;
        let roots = Arc::new(roots);

        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, which head poses do not need"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let client_verifier =
            WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?;
        let server = rustls::ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(client_verifier)
            .with_single_cert(vec![certificate.clone()], private_key.clone_key().into())?;
        let client = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_client_auth_cert(vec![certificate], private_key.into())?;
        Ok(Self {
            token_key: blake3::derive_key(TOKEN_KEY_CONTEXT, key.as_bytes()),
            server_crypto: Arc::new(server.try_into()?),
            client_crypto: Arc::new(client.try_into()?),
        })
    }

    pub(in crate::net) fn create_server_config(&self, kind: ConnectionKind) -> quinn::ServerConfig {
        let mut config = quinn::ServerConfig::with_crypto(self.server_crypto.clone());
        config
            .transport_config(create_transport_config(kind))
            .max_incoming(MAX_PENDING_CONNECTIONS)
            .incoming_buffer_size_total(MAX_PENDING_BYTES);
        config
    }

    pub(in crate::net) fn create_client_config(&self, kind: ConnectionKind) -> quinn::ClientConfig {
        let token_key = self.token_key;
        let generate_token = move || {
            let mut nonce = [0; TOKEN_NONCE_BYTES];
            // If the system has no randomness, the TLS handshake fails for the same reason.
            _ = getrandom::fill(&mut nonce);
            compute_connection_token(&token_key, &nonce, kind)
        };
        let mut config = quinn::ClientConfig::new(self.client_crypto.clone());
        config
            .transport_config(create_transport_config(kind))
            .initial_dst_cid_provider(Arc::new(generate_token));
        config
    }

    /// Returns the kind of connection that `token` authorises, or `None` if its MAC is invalid.
    pub(super) fn verify_connection_token(&self, token: ConnectionId) -> Option<ConnectionKind> {
        let nonce = token.get(..TOKEN_NONCE_BYTES)?;
        [ConnectionKind::Peer, ConnectionKind::Rpc]
            .into_iter()
            .find(|&kind| compute_connection_token(&self.token_key, nonce, kind) == token)
    }
}

fn compute_connection_token(key: &[u8; 32], nonce: &[u8], kind: ConnectionKind) -> ConnectionId {
    let mac = blake3::keyed_hash(key, &[nonce, &[kind as u8]].concat());
    ConnectionId::new(&[nonce, &mac.as_bytes()[..TOKEN_MAC_BYTES]].concat())
}

/// Creates the self-signed certificate of `private_key`.
fn create_certificate(
    private_key: &PrivatePkcs8KeyDer,
) -> Result<CertificateDer<'static>, rcgen::Error> {
    let key_pair = rcgen::KeyPair::from_pkcs8_der_and_sign_algo(private_key, &rcgen::PKCS_ED25519)?;
    let mut params = rcgen::CertificateParams::new([SERVER_NAME.to_owned()])?;
    // A machine whose clock has been reset must still accept the certificate.
    params.not_before = rcgen::date_time_ymd(1970, 1, 1);
    Ok(params.self_signed(&key_pair)?.der().clone())
}
