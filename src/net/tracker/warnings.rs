//! The tracker problems that a node publishes for `cave status`, `cave up` and `cave doctor`.

use cave_room::config::TrackerSettings;
use cave_room::tracking::{DiagnosticKind, TrackerDiagnostic};
use serde::{Deserialize, Serialize};

/// What has bound `tracker.listen` on this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PortHolder {
    /// This process or a node, or nothing if the address is another machine's.
    Expected,
    /// Another process that is a `cave` command.
    Command,
    /// A process that does not reply to subscriptions.
    Unknown,
}

/// A problem with the tracker.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrackerWarning {
    pub message: String,
    pub fix: String,
    /// Whether it prevents the use of the tracker's poses.
    pub blocks_tracking: bool,
}

impl TrackerWarning {
    pub(super) fn from_port_holder(settings: &TrackerSettings, holder: PortHolder) -> Option<Self> {
        let (holder_name, fix) = match holder {
            // With a server, the port is needed only for replays.
            _ if settings.server.is_some() => return None,
            PortHolder::Expected => return None,
            PortHolder::Command => (
                "`cave track` or `cave sim`, which relays its packets",
                "end that command, so that a node takes the port over",
            ),
            PortHolder::Unknown => (
                "another program, or by a suspended `cave` process",
                "end that process, which `ss -ulpn` names, or change `tracker.listen`",
            ),
        };
        Some(Self {
            message: format!("the tracker's port {} is in use by {holder_name}", settings.listen),
            fix: fix.into(),
            blocks_tracking: holder == PortHolder::Unknown,
        })
    }

    /// Returns `None` unless `diagnostic` means that packets or poses are discarded.
    pub(super) fn from_diagnostic(diagnostic: &TrackerDiagnostic) -> Option<Self> {
        let fix = match diagnostic.kind {
            DiagnosticKind::WrongCoordinates => "set that, or run `cave track calibrate`",
            DiagnosticKind::RejectedSenders => {
                "stop them, or list all senders to use in `tracker.from`"
            }
            _ => return None,
        };
        Some(Self {
            message: diagnostic.message.clone(),
            fix: fix.into(),
            blocks_tracking: diagnostic.kind == DiagnosticKind::WrongCoordinates,
        })
    }
}
