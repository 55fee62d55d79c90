//! The console's TLS certificate.
//!
//! It is derived from the room's key and signed deterministically (RFC 6979), so every node has the
//! same one at every start. Its key is on P-256, because browsers do not accept Ed25519.

use std::sync::Arc;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cave_room::config::Config;
use cave_room::config::key::ClusterKey;
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{DerSignature, SigningKey};
use p256::pkcs8::EncodePrivateKey;
use rcgen::{CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use tokio_rustls::rustls::{ServerConfig, crypto};

/// The name that the certificate is valid for. It lists no address, so that it remains valid after a change of
/// the room's network.
const SERVER_NAME: &str = "cave-console";
/// Changing this key derivation context changes every room's certificate.
const KEY_CONTEXT: &str = "cave console certificate 1";
/// The number of bytes that one line of PEM encodes.
const PEM_LINE_BYTES: usize = 48;

pub struct ConsoleCertificate {
    certificate: CertificateDer<'static>,
    private_key: PrivatePkcs8KeyDer<'static>,
}

impl ConsoleCertificate {
    /// Reads the room's key. Returns `None` if the room has none.
    pub fn load(config: &Config) -> Result<Option<Self>> {
        let Some(key_file) = &config.cluster.key_file else { return Ok(None) };
        Self::from_key(ClusterKey::load(Some(key_file))?.as_bytes()).map(Some)
    }

    fn from_key(room_key: &[u8; 32]) -> Result<Self> {
        let mut scalar = blake3::derive_key(KEY_CONTEXT, room_key);
        // This keeps the big-endian scalar below the order of the curve.
        scalar[0] &= 0x7f;
        let key = SigningKey::from_slice(&scalar)?;
        let private_key = PrivatePkcs8KeyDer::from(key.to_pkcs8_der()?.as_bytes().to_vec());
        let public_key = key.verifying_key().to_sec1_point(false).as_bytes().to_vec();

        let mut params = CertificateParams::new([SERVER_NAME.to_owned()])?;
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, SERVER_NAME);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let certificate = params.self_signed(&DeterministicSigner { key, public_key })?;
        Ok(Self { certificate: certificate.der().clone(), private_key })
    }

    /// Returns the SHA-256 fingerprint, as hexadecimal bytes that are separated by colons.
    pub fn compute_fingerprint(&self) -> String {
        let digest = ring::digest::digest(&ring::digest::SHA256, &self.certificate);
        Vec::from_iter(digest.as_ref().iter().map(|byte| format!("{byte:02X}"))).join(":")
    }

    pub fn to_pem(&self) -> String {
        let lines = self.certificate.chunks(PEM_LINE_BYTES);
        let body = String::from_iter(lines.map(|line| BASE64_STANDARD.encode(line) + "\n"));
        format!("-----BEGIN CERTIFICATE-----\n{body}-----END CERTIFICATE-----\n")
    }

    pub(super) fn into_acceptor(self) -> Result<TlsAcceptor> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, and QUIC uses it too")]
        let provider = Arc::new(crypto::ring::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![self.certificate], self.private_key.into())?;
        Ok(Arc::new(config).into())
    }
}

/// rcgen's own ECDSA signatures are randomized, and would change the fingerprint at each start.
struct DeterministicSigner {
    key: SigningKey,
    /// The uncompressed SEC1 point.
    public_key: Vec<u8>,
}

impl rcgen::PublicKeyData for DeterministicSigner {
    fn der_bytes(&self) -> &[u8] {
        &self.public_key
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        &rcgen::PKCS_ECDSA_P256_SHA256
    }
}

impl rcgen::SigningKey for DeterministicSigner {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        let signature: DerSignature =
            self.key.try_sign(message).map_err(|_| rcgen::Error::RemoteKeyError)?;
        Ok(signature.as_bytes().to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn certificate_depends_only_on_the_key() {
        let [first, repeated, other] = [1, 1, 2]
            .map(|byte| ConsoleCertificate::from_key(&[byte; 32]).unwrap().compute_fingerprint());
        assert_eq!(first, repeated);
        assert_ne!(first, other);
    }
}
