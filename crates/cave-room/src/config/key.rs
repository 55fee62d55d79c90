//! The shared secret that authenticates a room's nodes.

use std::io;
use std::path::Path;

use crate::file_io::{self, InputError};

const MIN_SECRET_BYTES: usize = 16;
const MAX_KEY_FILE_BYTES: u64 = 4096;
/// The BLAKE3 context string. Changing it changes every room's key.
const KEY_DERIVATION_CONTEXT: &str = "cave room key 1";

/// The key derived from a room's secret. It does not implement `Debug`, so it cannot be logged.
pub struct ClusterKey([u8; 32]);

impl ClusterKey {
    /// Derives the key from the secret in `file`. Without a file, returns the well-known key of
    /// rooms whose nodes are all on loopback.
    pub fn load(file: Option<&Path>) -> Result<Self, InputError> {
        let Some(file) = file else { return Ok(Self::from_secret(b"loopback")) };
        let help = "copy the room's key there, or create a new one with `cave init`";
        let content = file_io::read_bytes(file, MAX_KEY_FILE_BYTES)
            .map_err(|error| InputError::new(format!("`cluster.key_file`: {error}; {help}")))?;
        let bytes = normalize_key_file(content);
        let secret = bytes.trim_ascii();
        if secret.len() < MIN_SECRET_BYTES {
            let cause = format!(
                "a key needs at least {MIN_SECRET_BYTES} characters, but this one has {}; \
                 delete it, then {help}",
                secret.len()
            );
            return Err(InputError::in_file(file, cause));
        }
        Ok(Self::from_secret(secret))
    }

    fn from_secret(secret: &[u8]) -> Self {
        Self(blake3::derive_key(KEY_DERIVATION_CONTEXT, secret))
    }

    /// Writes a random secret to a new `file` that only its owner can read. Fails if `file` exists.
    pub fn create(file: &Path) -> io::Result<()> {
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(io::Error::other)?;
        // `Hash` is used only for its hexadecimal formatting.
        let text = format!("{}\n", blake3::Hash::from(secret));
        file_io::create_new_file(file, file_io::FileAccess::Private, text.as_bytes())
    }

    /// Returns the derived key.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

/// Undoes what a text editor may have done to a key file. A secret may be arbitrary binary data, so
/// it is decoded as text only if a byte-order mark declares it to be text.
///
/// The result is the input of key derivation: any change here changes existing rooms' keys.
fn normalize_key_file(mut content: Vec<u8>) -> Vec<u8> {
    if encoding_rs::Encoding::for_bom(&content).is_some() {
        return file_io::decode_lines(content);
    }
    file_io::normalize_line_endings(&mut content);
    content
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load_key(content: &[u8]) -> Result<ClusterKey, InputError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        ClusterKey::load(Some(file.path()))
    }

    #[track_caller]
    fn assert_secret(content: &[u8], expected_secret: &[u8]) {
        let expected_key = blake3::derive_key("cave room key 1", expected_secret);
        assert_eq!(load_key(content).unwrap().as_bytes(), &expected_key, "{content:x?}");
    }

    #[test]
    fn encoding_and_line_ending_do_not_change_the_key() {
        let secret = "0123456789abcdéf";
        let marked = format!("\u{feff}{secret}\r\n");
        let contents = [
            format!("{secret}\n").into_bytes(),
            format!(" {secret}\r").into_bytes(),
            marked.as_bytes().to_vec(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for content in contents {
            assert_secret(&content, secret.as_bytes());
        }
    }

    #[test]
    fn binary_secret_is_not_decoded() {
        let secret: Vec<u8> = (0x80..0xa0).collect();
        assert_secret(&secret, &secret);
    }

    #[test]
    fn carriage_return_in_a_secret_without_line_feeds_counts_as_a_line_feed() {
        assert_secret(b"01234567\r89abcdef", b"01234567\n89abcdef");
    }

    #[test]
    fn short_secret_is_rejected() {
        let message = load_key(b"short\n").err().unwrap().to_string();
        assert!(message.contains("at least 16 characters"), "{message}");
    }
}
