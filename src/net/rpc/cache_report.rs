//! The request and the reply with which a client lists or clears a machine's caches.

use cave_scene::{CacheContents, CacheIndex};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum CacheAction {
    List,
    /// Deletes every scene that is not in use, and lists the remaining ones.
    Clear,
}

/// The state of one machine's caches after a [`CacheAction`].
#[derive(Debug, Serialize, Deserialize)]
pub struct CacheReport {
    pub directory: String,
    pub contents: CacheContents,
    /// Why the caches could not be cleared.
    pub error: Option<String>,
}

impl CacheReport {
    /// Applies `action` to the caches of `index`. It blocks on the disk.
    pub fn from_action(index: &CacheIndex, action: CacheAction) -> Self {
        let error = match action {
            CacheAction::List => None,
            CacheAction::Clear => index.clear().err().map(|error| error.to_string()),
        };
        Self {
            directory: index.root().display().to_string(),
            contents: index.list_contents(),
            error,
        }
    }
}
