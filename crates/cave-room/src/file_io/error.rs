//! The error type for invalid user input.

use std::fmt::Display;
use std::path::Path;

/// An invalid config, scene or argument. The `cave` command exits with status 2 for it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InputError(String);

impl InputError {
    /// Creates an error from a complete `message`.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// Creates an error whose message is `cause`, prefixed with the path of `file`.
    pub fn in_file(file: &Path, cause: impl Display) -> Self {
        Self(format!("{}: {cause}", file.display()))
    }
}
