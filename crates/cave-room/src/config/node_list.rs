//! Collects the nodes that `[nodes.*]` declares and that walls create implicitly.

use std::net::Ipv4Addr;

use super::address::Address;
use super::diagnostics::suggest_name;
use super::reader::{TableReader, ValueReader};
use super::room::Room;
use super::x_display::XDisplay;

/// The maximum number of nodes in a room.
pub const MAX_NODES: usize = 128;
/// The default port of the first node. Each later node defaults to the next port.
pub const FIRST_PORT: u16 = 7400;

/// One node process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeSettings {
    /// The name that `cave run` takes.
    pub name: String,
    /// The address at which the other nodes connect to it.
    pub address: Address,
    /// The X screen of its windows, or `None` for the display that its environment names.
    pub display: Option<XDisplay>,
}

/// The keys that describe a node, in its own table or in the table of one of its walls.
pub(super) struct NodeKeys<'a> {
    address: Option<ValueReader<'a>>,
    display: Option<DisplayKey<'a>>,
}

impl<'a> NodeKeys<'a> {
    pub fn read(table: &mut TableReader<'a>) -> Self {
        let address = table.get("address");
        let display = table
            .get("display")
            .and_then(|value| Some(DisplayKey { display: XDisplay::read(&value)?, value }));
        Self { address, display }
    }
}

/// A valid `display` key.
#[derive(Clone)]
struct DisplayKey<'a> {
    display: XDisplay,
    value: ValueReader<'a>,
}

struct NodeEntry<'a> {
    name: String,
    address: Option<ValueReader<'a>>,
    display: Option<DisplayKey<'a>>,
    /// The table that first mentions the node.
    defining_table: TableReader<'a>,
}

impl<'a> NodeEntry<'a> {
    fn set_display(&mut self, key: &DisplayKey<'a>) {
        let first_key = self.display.get_or_insert_with(|| key.clone());
        if first_key.display != key.display {
            key.value.report_error(
                format!("gives node `{}` a second display", self.name),
                format!(
                    "remove either this key or `{}`; each X screen needs its own node",
                    first_key.value.path
                ),
            );
        }
    }

    /// Reports an error at the node's `address` key, or at its table if it has the default address.
    fn report_address_error(&self, message: &str, help: &str) {
        match &self.address {
            Some(value) => value.report_error(message, help),
            None => self
                .defining_table
                .report_error(format!("the default address of `{}` {message}", self.name), help),
        }
    }

    fn validate_address(&self, address: &Address, earlier_nodes: &[NodeSettings], has_key: bool) {
        if let Some(duplicate) = earlier_nodes.iter().find(|node| node.address == *address) {
            self.report_address_error(
                &format!("is {address}, which is also the address of node `{}`", duplicate.name),
                "give each node a different host or port",
            );
        } else if !address.is_unicast() {
            self.report_address_error(
                &format!("is {address}, which is not a unicast address"),
                "use the address at which the other nodes connect to it",
            );
        } else if !has_key && !address.is_loopback() {
            self.report_address_error(
                &format!("is {address}, which is not loopback, so `cluster.key_file` is required"),
                "run `cave init` in this file's directory to create cave.key, then add\n\
                 [cluster]\nkey_file = \"cave.key\"",
            );
        }
    }
}

/// The nodes found so far, in order of registration.
pub(super) struct NodeListBuilder<'a> {
    entries: Vec<NodeEntry<'a>>,
    /// The valid values of a projector's `node` key: the walls' names and the keys of `[nodes]`.
    known_names: Vec<String>,
}

impl<'a> NodeListBuilder<'a> {
    /// Registers the nodes of the `[nodes]` table.
    pub fn read(nodes_table: &TableReader<'a>, room: &Room) -> Self {
        let known_names = room.walls.iter().map(|wall| wall.name.clone()).collect();
        let mut builder = Self { entries: Vec::new(), known_names };
        // One node beyond the limit is enough for `build` to report the error.
        for (name, value) in nodes_table.entries().into_iter().take(MAX_NODES + 1) {
            let Some(mut table) = value.read_table() else { continue };
            let keys = NodeKeys::read(&mut table);
            table.report_unknown_keys();
            builder.known_names.push(name.into());
            builder.register_node(name, &keys, &table);
        }
        builder
    }

    /// Registers the node that a projector's `node` key names, or else the node named `wall_name`.
    /// Returns its registration index.
    pub fn resolve_node(
        &mut self,
        wall_name: &str,
        keys: &NodeKeys<'a>,
        projector_table: &mut TableReader<'a>,
    ) -> usize {
        let node_value = projector_table.get("node");
        let name = node_value.as_ref().and_then(ValueReader::read_string).unwrap_or(wall_name);
        if let Some(value) = node_value
            && !self.known_names.iter().any(|known_name| known_name.eq_ignore_ascii_case(name))
        {
            let known_names: Vec<_> = self.known_names.iter().map(String::as_str).collect();
            let help = format!("{}\nor add [nodes.{name}]", suggest_name(name, &known_names));
            value.report_error(format!("refers to the unknown node `{name}`"), help);
        }
        self.register_node(name, keys, projector_table)
    }

    fn register_node(&mut self, name: &str, keys: &NodeKeys<'a>, table: &TableReader<'a>) -> usize {
        let existing_index =
            self.entries.iter().position(|entry| entry.name.eq_ignore_ascii_case(name));
        let index = existing_index.unwrap_or(self.entries.len());
        if existing_index.is_none() {
            let defining_table = table.clone();
            self.entries.push(NodeEntry {
                name: name.into(),
                address: None,
                display: None,
                defining_table,
            });
        }
        let entry = &mut self.entries[index];
        if let Some(display) = &keys.display {
            entry.set_display(display);
        }
        let Some(address) = &keys.address else { return index };
        match &entry.address {
            None => entry.address = Some(address.clone()),
            Some(first_address) => {
                let first_text = first_address.read_string();
                let second_text = address.read_string();
                if first_text != second_text {
                    address.report_error(
                        format!("gives node `{name}` a second address"),
                        format!("remove either this key or `{}`", first_address.path),
                    );
                }
            }
        }
        index
    }

    /// Sorts the nodes into file order and validates their addresses. `has_key` is whether the
    /// config sets `cluster.key_file`.
    pub fn build(self, has_key: bool) -> NodeList {
        let mut file_order: Vec<_> = (0..self.entries.len()).collect();
        file_order.sort_by_key(|&index| self.entries[index].defining_table.start_offset());
        let mut node_indices = vec![0; file_order.len()];
        for (node_index, &registration_index) in file_order.iter().enumerate() {
            node_indices[registration_index] = node_index;
        }
        if let Some(&excess_index) = file_order.get(MAX_NODES) {
            let help = format!("a room has at most {MAX_NODES}");
            self.entries[excess_index]
                .defining_table
                .report_error("there are too many nodes", help);
        }

        let mut nodes = Vec::new();
        for (&index, default_port) in file_order.iter().take(MAX_NODES).zip(FIRST_PORT..) {
            let entry = &self.entries[index];
            let default_address = Address::Ip((Ipv4Addr::LOCALHOST, default_port).into());
            let address = entry.address.as_ref().and_then(Address::read).unwrap_or(default_address);
            entry.validate_address(&address, &nodes, has_key);
            let display = entry.display.as_ref().map(|key| key.display);
            nodes.push(NodeSettings { name: entry.name.clone(), address, display });
        }
        NodeList { nodes, node_indices }
    }
}

/// The result of a [`NodeListBuilder`].
pub(super) struct NodeList {
    /// The first [`MAX_NODES`] nodes, in file order.
    pub nodes: Vec<NodeSettings>,
    /// For each registration index, the node's index in file order.
    pub node_indices: Vec<usize>,
}
