//! The revocations of console tokens, as nodes exchange them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Revokes the tokens in `scope` whose generation is below `min_generation`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Revocation {
    pub scope: u64,
    pub min_generation: u64,
}

/// The minimum generation of each scope. Generations only increase, so lists merge in any order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RevocationList(BTreeMap<u64, u64>);

impl RevocationList {
    pub fn get_min_generation(&self, scope: u64) -> u64 {
        self.0.get(&scope).copied().unwrap_or_default()
    }

    /// Returns a revocation of all tokens that have been issued in `scope`. Its generation is at
    /// least `unix_seconds`, so it also exceeds earlier generations that this list lacks.
    pub fn create_revocation(&self, scope: u64, unix_seconds: u64) -> Revocation {
        let max_generation = self.0.values().copied().max().unwrap_or_default();
        Revocation { scope, min_generation: max_generation.saturating_add(1).max(unix_seconds) }
    }

    pub fn insert(&mut self, revocation: Revocation) {
        let generation = self.0.entry(revocation.scope).or_default();
        *generation = revocation.min_generation.max(*generation);
    }

    pub fn merge(&mut self, other: &Self) {
        for (&scope, &min_generation) in &other.0 {
            self.insert(Revocation { scope, min_generation });
        }
    }
}

impl From<Revocation> for RevocationList {
    fn from(revocation: Revocation) -> Self {
        Self(BTreeMap::from([(revocation.scope, revocation.min_generation)]))
    }
}
