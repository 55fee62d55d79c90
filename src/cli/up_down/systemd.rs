//! Builds the `systemctl` commands for the nodes' units, locally or through `ssh`.

use std::path::Path;
use std::process::Command;

use cave_room::config::{Config, NodeSettings};

use crate::cli::context::SYSTEM_CONFIG;

#[derive(Clone, Copy)]
pub enum UnitAction {
    Start,
    Stop,
}

/// Returns whether the local node `node` has an enabled unit that runs with `config`.
pub fn is_enabled_unit(config: &Config, node: &NodeSettings) -> bool {
    let is_system_config =
        config.file.canonicalize().is_ok_and(|path| path == Path::new(SYSTEM_CONFIG));
    if !is_system_config {
        return false;
    }
    let result =
        Command::new("systemctl").args(["is-enabled", "--", &get_unit_name(node)]).output();
    result.is_ok_and(|output| output.status.success())
}

/// Returns the command that applies `action` to the units of `nodes` on `remote_host`, or on this
/// machine if that is `None`.
pub fn build_systemctl_command(
    action: UnitAction,
    remote_host: Option<&str>,
    nodes: &[&NodeSettings],
) -> Command {
    let verb = match action {
        UnitAction::Start => "start",
        UnitAction::Stop => "stop",
    };
    let unit_names = nodes.iter().map(|node| get_unit_name(node));
    let Some(host) = remote_host else {
        let mut command = Command::new("systemctl");
        command.args(["--no-ask-password", verb]).args(unit_names);
        return command;
    };
    let mut command = Command::new("ssh");
    command.args(["-o", "BatchMode=yes", "-o", "ConnectTimeout=5", "--", host]);
    command.args(["systemctl", "--no-ask-password", verb]);
    // Without quotes, the remote shell would remove the backslashes of the escape sequences.
    command.args(unit_names.map(|name| format!("'{name}'")));
    command
}

fn get_unit_name(node: &NodeSettings) -> String {
    format!("cave@{}.service", escape_unit_name(&node.name))
}

/// Escapes `name` as `systemd-escape` does. Every shell metacharacter becomes `\xNN`.
fn escape_unit_name(name: &str) -> String {
    let mut escaped = String::new();
    for (index, byte) in name.bytes().enumerate() {
        match byte {
            b'/' => escaped.push('-'),
            b'.' if index > 0 => escaped.push('.'),
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b':' | b'_' => escaped.push(byte.into()),
            _ => escaped += &format!("\\x{byte:02x}"),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unit_names_are_escaped_like_systemd_escape() {
        let cases = [
            ("front_1:a.b", "front_1:a.b"),
            ("a/b", "a-b"),
            ("a-b", r"a\x2db"),
            (".a", r"\x2ea"),
            ("a b'", r"a\x20b\x27"),
            ("ü", r"\xc3\xbc"),
        ];
        for (name, expected) in cases {
            assert_eq!(escape_unit_name(name), expected);
        }
    }
}
