//! The `display` key: an X server on the node's machine, and one of its screens.

use std::fmt;

use super::reader::ValueReader;

/// A local X display name, `:SERVER.SCREEN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct XDisplay {
    /// The number of the X server.
    pub server_number: u16,
    /// The index of the X screen.
    pub screen_index: u16,
}

impl XDisplay {
    /// Parses `:SERVER` or `:SERVER.SCREEN`. The default screen is 0.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = text.strip_prefix(':')?;
        let (server, screen) = numbers.split_once('.').unwrap_or((numbers, "0"));
        Some(Self { server_number: parse_digits(server)?, screen_index: parse_digits(screen)? })
    }

    pub(super) fn read(value: &ValueReader) -> Option<Self> {
        Self::parse(value.read_string()?).or_else(|| {
            value.reject(
                "is not an X display of the node's machine",
                "write it as \":SERVER.SCREEN\", such as \":0.1\"",
            )
        })
    }
}

/// Unlike `str::parse`, it rejects a sign.
fn parse_digits(text: &str) -> Option<u16> {
    if !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    text.parse().ok()
}

impl fmt::Display for XDisplay {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, ":{}.{}", self.server_number, self.screen_index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::tests::{check_front_wall_rejected, parse_front_wall_with as parse};

    #[test]
    fn display_is_read_from_a_node_or_from_its_walls() {
        let config = parse(
            "display = ':0.1'\n[walls.left]\nnode = 'pc'\ndisplay = ':2.0'\n[walls.floor]\n\
             [nodes.pc]\ndisplay = ':2'",
        );
        let get_display = |name| {
            let node = &config.cluster.nodes[config.find_node_index(name).unwrap()];
            node.display.as_ref().map(XDisplay::to_string)
        };
        assert_eq!(get_display("front").as_deref(), Some(":0.1"));
        assert_eq!(get_display("pc").as_deref(), Some(":2.0"));
        assert_eq!(get_display("floor"), None);
    }

    #[test]
    fn invalid_display_is_rejected() {
        for text in ["", "0.1", ":", ":0.", ":+1", ":0.1.2", ":70000", "pc:0", "wayland-0"] {
            let keys = format!("display = '{text}'");
            check_front_wall_rejected(&keys, &["walls.front.display", ":SERVER.SCREEN"]);
        }
    }

    #[test]
    fn second_display_of_a_node_is_rejected() {
        check_front_wall_rejected(
            "display = ':0.1'\n[nodes.front]\ndisplay = ':0.2'",
            &["walls.front.display", "a second display", "nodes.front.display"],
        );
    }

    #[test]
    fn monitor_is_shared_only_within_one_display() {
        let count_warnings = |front_keys: &str, left_keys: &str| {
            let text = format!(
                "monitor = 'DP-1'\n{front_keys}\n[walls.left]\nmonitor = 'DP-1'\n{left_keys}"
            );
            parse(&text).warnings.len()
        };
        assert_eq!(count_warnings("", ""), 1);
        assert_eq!(count_warnings("display = ':0'", "display = ':0.0'"), 1);
        assert_eq!(count_warnings("display = ':0.0'", "display = ':0.1'"), 0);
    }

    #[test]
    fn changed_display_needs_a_restart() {
        let original = parse("");
        let saved = parse("display = ':0.1'");
        assert!(original.has_same_topology(&saved));
        assert_eq!(original.list_restart_changes(&saved), ["walls.front.display"]);
    }
}
