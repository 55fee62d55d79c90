//! The `[cluster]` section.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use strum::{IntoStaticStr, VariantArray};

use super::node_list::{NodeList, NodeListBuilder, NodeSettings};
use super::projectors::Projector;
use super::reader::TableReader;

/// The mechanism that makes all windows of the room present the same frame together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum SwapBarrier {
    /// The frame lock's messages alone.
    #[default]
    Software,
    /// The driver's `VK_NV_present_barrier`, in addition to the frame lock.
    Hardware,
}

impl SwapBarrier {
    /// Returns the value of the `swap_barrier` key for this barrier.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The nodes, and the settings of their frame lock and scene transfer.
#[derive(Clone, Debug, PartialEq)]
pub struct ClusterSettings {
    /// The nodes in file order. A node's index is its id in the protocol.
    pub nodes: Vec<NodeSettings>,
    /// The file with the room's shared secret. It is `None` only if every address is loopback.
    pub key_file: Option<PathBuf>,
    /// The frame rate in hertz when no display's refresh paces the frames.
    pub frame_rate: f64,
    /// The size limit of this machine's cache of scene files.
    pub cache_bytes: u64,
    /// The barrier that windows present through.
    pub swap_barrier: SwapBarrier,
}

impl ClusterSettings {
    /// Reads the section and completes the node list. Replaces the registration index in each
    /// projector's `node_index` with the node's final index.
    pub(super) fn read(
        mut table: TableReader,
        node_list: NodeListBuilder,
        projectors: &mut [Projector],
        directory: &Path,
    ) -> Self {
        let key_value = table.get("key_file");
        let frame_rate = table.get_number("rate", 1.0..=1000.0).unwrap_or(60.0);
        let cache_gigabytes = table.get_number("cache_gb", 0.0..=1e6).unwrap_or(20.0);
        let swap_barrier = table.get_enum("swap_barrier").unwrap_or_default();
        table.report_unknown_keys();

        let NodeList { nodes, node_indices } = node_list.build(key_value.is_some());
        for projector in &mut *projectors {
            projector.node_index = node_indices[projector.node_index];
        }
        warn_about_loopback_nodes(&nodes, &table);
        warn_about_shared_monitors(&nodes, projectors, &table);
        Self {
            nodes,
            key_file: key_value.and_then(|value| value.read_path(directory)),
            frame_rate,
            cache_bytes: (cache_gigabytes * 1e9) as u64,
            swap_barrier,
        }
    }
}

/// Warns if some nodes are on loopback and others are not.
fn warn_about_loopback_nodes(nodes: &[NodeSettings], table: &TableReader) {
    if let Some(local) = nodes.iter().find(|node| node.address.is_loopback())
        && let Some(remote) = nodes.iter().find(|node| !node.address.is_loopback())
    {
        table.report_warning(&format!(
            "node `{}` is on loopback, so it cannot lock with `{}` at {}; give it an `address`",
            local.name, remote.name, remote.address
        ));
    }
}

/// Warns if two nodes of one host have the same `display` and `monitor`. It is not an error,
/// because their environments may name different displays.
fn warn_about_shared_monitors(
    nodes: &[NodeSettings],
    projectors: &[Projector],
    table: &TableReader,
) {
    let mut node_name_by_monitor = BTreeMap::new();
    for projector in projectors {
        let Some(monitor) = &projector.monitor else { continue };
        // A node beyond `MAX_NODES` is not in the list, and has been reported already.
        let Some(NodeSettings { name, address, display }) = nodes.get(projector.node_index) else {
            continue;
        };
        let monitor_id = (address.format_host(), display, monitor.to_lowercase());
        let previous_name = node_name_by_monitor.insert(monitor_id, name);
        if let Some(previous_name) = previous_name
            && previous_name != name
        {
            table.report_warning(&format!(
                "nodes `{previous_name}` and `{name}` both fill monitor {monitor}; \
                 walls that share a monitor need one `node`, and a `viewport` each"
            ));
        }
    }
}
