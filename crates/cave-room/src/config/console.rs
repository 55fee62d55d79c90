//! The `[console]` section.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use super::address::Address;
use super::cluster::ClusterSettings;
use super::reader::{TableReader, ValueReader};

const DEFAULT_PORT: u16 = 7480;

/// The settings of the operator's web console.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsoleSettings {
    /// The address of the HTTP server, or `None` if the console is disabled.
    pub listen: Option<SocketAddr>,
    /// The directory whose models the console lists.
    pub scene_directory: PathBuf,
    /// The size limit of a model that a browser uploads.
    pub max_upload_bytes: u64,
}

impl ConsoleSettings {
    pub(super) fn read(
        mut table: TableReader,
        cluster: &ClusterSettings,
        directory: &Path,
    ) -> Self {
        let listen = match table.get("listen") {
            Some(value) => read_listen_address(&value, cluster),
            None => Some((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into()),
        };
        let scene_directory = directory.join(table.get_string("scenes").unwrap_or("scenes"));
        let upload_megabytes = table.get_number("upload_mb", 0.0..=1e5).unwrap_or(1000.0);
        table.report_unknown_keys();
        Self { listen, scene_directory, max_upload_bytes: (upload_megabytes * 1e6) as u64 }
    }
}

fn read_listen_address(value: &ValueReader, cluster: &ClusterSettings) -> Option<SocketAddr> {
    let text = value.to_lowercase();
    if text == "off" {
        return None;
    }
    let Some(Address::Ip(address)) = Address::parse(&text) else {
        let help = "write IP:PORT, like \"0.0.0.0:7480\", or \"off\"";
        return value.reject("is not a valid address", help);
    };
    if !address.ip().is_loopback() && cluster.key_file.is_none() {
        return value.reject(
            "is not a loopback address, so `cluster.key_file` is required",
            "run `cave init` in this file's directory, and set key_file = \"cave.key\" in [cluster]",
        );
    }
    Some(address)
}
