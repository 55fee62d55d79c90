//! The console's bearer tokens, which have the form `NAME.GENERATION.MAC`.
//!
//! The MAC is derived from the room's key, so every node verifies a token without a list of them.
//! A revocation raises the minimum generation of one name, or of all names.

use std::str::FromStr;

use cave_room::config::Config;
use cave_room::config::key::ClusterKey;
use cave_room::file_io::InputError;

use crate::net::RevocationList;

/// The key derivation contexts. Changing the first invalidates every token, and changing the second
/// cancels every revocation.
const MAC_KEY_CONTEXT: &str = "cave console token 2";
const SCOPE_KEY_CONTEXT: &str = "cave console revocation scope 1";
const MAC_HEX_DIGITS: usize = 32;
const MAX_NAME_BYTES: usize = 32;

/// The name of a token's holder, such as `prometheus`.
#[derive(Clone, Debug)]
pub struct TokenName(String);

impl TokenName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for TokenName {
    type Err = InputError;

    fn from_str(text: &str) -> Result<Self, InputError> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if text.is_empty() || text.len() > MAX_NAME_BYTES || !text.bytes().all(is_allowed) {
            return Err(InputError::new(format!(
                "a token's name has 1 to {MAX_NAME_BYTES} letters, digits, hyphens or underscores"
            )));
        }
        Ok(Self(text.to_ascii_lowercase()))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    #[error(
        "the request has no valid token; open the link that `cave console` prints, or get a token \
         with `cave console token NAME`"
    )]
    Invalid,
    #[error("the token has been revoked; get a new one with `cave console`")]
    Revoked,
}

/// Issues and verifies the tokens of one room.
#[derive(Clone)]
pub struct TokenAuthority {
    mac_key: [u8; 32],
    scope_key: [u8; 32],
}

impl TokenAuthority {
    /// Reads the room's key. Returns `None` if the room has none.
    pub fn load(config: &Config) -> Result<Option<Self>, InputError> {
        let Some(key_file) = &config.cluster.key_file else { return Ok(None) };
        Ok(Some(Self::from_key(ClusterKey::load(Some(key_file))?.as_bytes())))
    }

    fn from_key(key: &[u8; 32]) -> Self {
        Self {
            mac_key: blake3::derive_key(MAC_KEY_CONTEXT, key),
            scope_key: blake3::derive_key(SCOPE_KEY_CONTEXT, key),
        }
    }

    /// Returns the token of `name`, which is the same until it is revoked.
    pub fn issue_token(&self, name: &TokenName, revocations: &RevocationList) -> String {
        self.format_token(name, self.get_min_generation(name, revocations))
    }

    pub fn verify_token(
        &self,
        token: &str,
        revocations: &RevocationList,
    ) -> Result<(), TokenError> {
        let (name, generation) = parse_claims(token).ok_or(TokenError::Invalid)?;
        let expected = self.format_token(&name, generation);
        // `blake3::Hash` is compared in constant time.
        if blake3::hash(token.as_bytes()) != blake3::hash(expected.as_bytes()) {
            return Err(TokenError::Invalid);
        }
        if generation < self.get_min_generation(&name, revocations) {
            return Err(TokenError::Revoked);
        }
        Ok(())
    }

    /// Returns the revocation scope of the token `name`, or of all tokens for `None`. It depends on
    /// the key, so rooms that share a machine do not revoke each other's tokens.
    pub fn compute_scope(&self, name: Option<&TokenName>) -> u64 {
        let name = name.map_or("", TokenName::as_str);
        let mut bytes = [0; 8];
        let mut hasher = blake3::Hasher::new_keyed(&self.scope_key);
        hasher.update(name.as_bytes()).finalize_xof().fill(&mut bytes);
        u64::from_le_bytes(bytes)
    }

    fn get_min_generation(&self, name: &TokenName, revocations: &RevocationList) -> u64 {
        let get_generation = |name| revocations.get_min_generation(self.compute_scope(name));
        get_generation(Some(name)).max(get_generation(None))
    }

    fn format_token(&self, name: &TokenName, generation: u64) -> String {
        let claims = format!("{}.{generation}", name.as_str());
        let mac = blake3::keyed_hash(&self.mac_key, claims.as_bytes()).to_hex();
        format!("{claims}.{}", &mac[..MAC_HEX_DIGITS])
    }
}

fn parse_claims(token: &str) -> Option<(TokenName, u64)> {
    let mut fields = token.split('.');
    Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn issue_token(authority: &TokenAuthority, name: &str, revocations: &RevocationList) -> String {
        authority.issue_token(&name.parse().unwrap(), revocations)
    }

    #[test]
    fn altered_and_foreign_tokens_are_invalid() {
        let authority = TokenAuthority::from_key(&[1; 32]);
        let revocations = RevocationList::default();
        let token = issue_token(&authority, "a", &revocations);
        assert_eq!(authority.verify_token(&token, &revocations), Ok(()));
        for invalid_token in [
            token.replace("a.0.", "a.1."),
            token.replace("a.0.", "b.0."),
            token[..token.len() - 1].to_owned(),
            issue_token(&TokenAuthority::from_key(&[2; 32]), "a", &revocations),
            String::new(),
        ] {
            let result = authority.verify_token(&invalid_token, &revocations);
            assert_eq!(result, Err(TokenError::Invalid), "{invalid_token}");
        }
    }

    #[test]
    fn revocation_of_all_names_covers_a_token_that_was_reissued() {
        let authority = TokenAuthority::from_key(&[1; 32]);
        let mut revocations = RevocationList::default();
        let scope = authority.compute_scope(Some(&"a".parse().unwrap()));
        revocations.insert(revocations.create_revocation(scope, 50));
        let token = issue_token(&authority, "a", &revocations);
        assert_eq!(authority.verify_token(&token, &revocations), Ok(()));

        // The clock of the second machine is behind.
        revocations.insert(revocations.create_revocation(authority.compute_scope(None), 10));
        assert_eq!(authority.verify_token(&token, &revocations), Err(TokenError::Revoked));
    }
}
