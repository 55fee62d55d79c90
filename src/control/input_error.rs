//! Distinguishes errors in the user's input from other failures.

use std::error::Error;

use cave_render::RenderError;
use cave_room::config::ConfigError;
use cave_room::config::rewrite::RewriteError;
use cave_room::file_io::InputError;

use super::settings::SettingsError;
use crate::net::CredentialsError;

/// Returns whether `error` was caused by invalid arguments, config or files. Such an error has exit
/// status 2 on the command line, and HTTP status 400 in the console.
pub fn is_input_error(error: &anyhow::Error) -> bool {
    error.chain().any(is_input_cause)
}

fn is_input_cause(cause: &(dyn Error + 'static)) -> bool {
    cause.is::<InputError>()
        || cause.is::<ConfigError>()
        || cause.downcast_ref().is_some_and(CredentialsError::is_input_error)
        || cause.downcast_ref().is_some_and(RewriteError::is_input_error)
        || cause.downcast_ref().is_some_and(RenderError::is_input_error)
        || cause.downcast_ref().is_some_and(SettingsError::is_input_error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_classified_by_type_through_added_context() {
        let cases = [
            (anyhow::Error::new(InputError::new("invalid")), true),
            (anyhow::Error::new(SettingsError::InvalidEyeSeparation { millimetres: -1.0 }), true),
            (anyhow::Error::new(SettingsError::NoScene), false),
            (anyhow::Error::new(RewriteError::Read(InputError::new("missing"))), true),
            (anyhow::Error::new(RewriteError::ReadOnly), false),
            (anyhow::anyhow!("invalid"), false),
        ];
        for (error, expected) in cases {
            let error = error.context("context");
            assert_eq!(is_input_error(&error), expected, "{error:#}");
        }
    }
}
