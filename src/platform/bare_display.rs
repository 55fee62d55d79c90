//! Finds the bare X server that the Ansible role starts, which admits only clients with its cookie.

use std::fs;

/// The X authority file of `cave-display.service`. It exists only while that server runs.
pub const COOKIE_FILE: &str = "/run/cave-display/cookie";

/// Returns the server's name, such as `:0`, if it runs and this process may read its cookie.
pub(super) fn find_bare_server() -> Option<String> {
    parse_server_name(&fs::read(COOKIE_FILE).ok()?)
}

/// An entry of an X authority file starts with a family, an address and a display number.
fn parse_server_name(authority: &[u8]) -> Option<String> {
    let (_family, fields) = authority.split_first_chunk::<2>()?;
    let (_address, fields) = split_field(fields)?;
    let (display_number, _) = split_field(fields)?;
    Some(format!(":{}", str::from_utf8(display_number).ok()?))
}

fn split_field(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, content) = bytes.split_first_chunk()?;
    content.split_at_checked(u16::from_be_bytes(*length).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn server_name_is_read_from_the_first_entry() {
        let authority = b"\x01\0\0\x04host\0\x0212\0\x12MIT-MAGIC-COOKIE-1";
        assert_eq!(parse_server_name(authority).as_deref(), Some(":12"));
        assert_eq!(parse_server_name(&authority[..11]), None);
    }
}
