//! `cave cache`: lists or clears the scenes that the room's machines keep.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Result, ensure};
use cave_room::config::NodeSettings;
use cave_scene::{CacheIndex, CachedScene};
use serde_json::{Value, json};

use super::context::Context;
use crate::net::{CacheAction, CacheReport, ClusterClient, create_runtime};

#[derive(clap::Args)]
pub struct Arguments {
    /// Delete every scene but those that the room shows or loads
    #[arg(long)]
    clear: bool,
}

/// One machine's caches.
struct Machine {
    /// The nodes that share the caches. It is empty for the local caches of a room that is down.
    node_names: Vec<String>,
    report: CacheReport,
}

/// A node whose machine's caches could not be reached.
struct MissingNode {
    name: String,
    error: String,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let action = if arguments.clear { CacheAction::Clear } else { CacheAction::List };
    // A machine without a config may still have caches, from `cave demo` or `cave sim`.
    let (mut machines, missing_nodes) = match context.find_config_file() {
        Ok(_) => query_room(context, action)?,
        Err(_) => Default::default(),
    };
    let is_room_down = machines.is_empty();
    if is_room_down {
        let report = CacheReport::from_action(&CacheIndex::for_user(), action);
        machines.push(Machine { node_names: Vec::new(), report });
    }
    let missing_json =
        missing_nodes.iter().map(|node| json!({ "name": node.name, "error": node.error }));
    let json = json!({
        "machines": Vec::from_iter(machines.iter().map(to_json)),
        "missing_nodes": Vec::from_iter(missing_json),
    });
    context.print(json, format_machines(&machines, &missing_nodes)?)?;

    let has_failed = machines.iter().any(|machine| machine.report.error.is_some());
    let is_incomplete = arguments.clear && !is_room_down && !missing_nodes.is_empty();
    ensure!(!has_failed && !is_incomplete, "not every machine's cache was cleared");
    Ok(())
}

/// Applies `action` on every node. A node that does not respond is returned only if no other node
/// with the same host does.
fn query_room(context: &Context, action: CacheAction) -> Result<(Vec<Machine>, Vec<MissingNode>)> {
    let config = context.load_running_config()?;
    let client = ClusterClient::new(&config)?;
    let results = create_runtime()?.block_on(client.request_caches(action));
    let mut machines = BTreeMap::new();
    let mut failures = Vec::new();
    for (node, result) in config.cluster.nodes.iter().zip(results) {
        match result {
            Ok(report) => {
                let key = (format_host(node), report.directory.clone());
                let machine =
                    machines.entry(key).or_insert(Machine { node_names: Vec::new(), report });
                machine.node_names.push(node.name.clone());
            }
            Err(error) => failures.push((node, error)),
        }
    }
    failures.retain(|(node, _)| machines.keys().all(|(host, _)| *host != format_host(node)));
    let missing_nodes = failures
        .into_iter()
        .map(|(node, error)| MissingNode { name: node.name.clone(), error: error.to_string() })
        .collect();
    Ok((machines.into_values().collect(), missing_nodes))
}

/// Returns the node's address without its port.
fn format_host(node: &NodeSettings) -> String {
    let address = node.address.to_string();
    address.rsplit_once(':').map_or(&*address, |(host, _)| host).to_owned()
}

fn to_json(Machine { node_names, report }: &Machine) -> Value {
    let scene_to_json = |scene: &CachedScene| {
        json!({
            "name": scene.name,
            "bytes": scene.byte_count,
            "in_use": scene.is_in_use,
            "uploaded": scene.is_transient,
        })
    };
    json!({
        "nodes": node_names,
        "directory": report.directory,
        "bytes": report.contents.total_bytes,
        "scenes": Vec::from_iter(report.contents.scenes.iter().map(scene_to_json)),
        "error": report.error,
    })
}

fn format_machines(machines: &[Machine], missing_nodes: &[MissingNode]) -> Result<String> {
    let mut text = String::new();
    for Machine { node_names, report } in machines {
        let owner =
            if node_names.is_empty() { "This machine".into() } else { node_names.join(", ") };
        let total_size = format_size(report.contents.total_bytes);
        writeln!(text, "{owner}: {total_size} in {}", report.directory)?;
        for scene in &report.contents.scenes {
            let usage = if scene.is_in_use { ", in use" } else { "" };
            let origin = if scene.is_transient { ", uploaded" } else { "" };
            let size = format_size(scene.byte_count);
            writeln!(text, "  {size:>10}  {}{usage}{origin}", scene.name)?;
        }
        if let Some(error) = &report.error {
            writeln!(text, "  {error}")?;
        }
    }
    for MissingNode { name, error } in missing_nodes {
        writeln!(text, "{name} was not reached: {error}")?;
    }
    Ok(text)
}

fn format_size(byte_count: u64) -> String {
    format!("{:.1} MB", byte_count as f64 / 1e6)
}
