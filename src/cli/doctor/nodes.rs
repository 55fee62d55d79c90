//! Checks of the running nodes: reachability, key, version, config and GPU.

use anyhow::Result;
use cave_room::config::{Config, StereoMode};

use super::displays::check_displays;
use super::findings::{Findings, Topic};
use super::genlock::check_genlock;
use crate::control::{NodeState, NodeSummary, RoomSummary, describe_straggler};
use crate::net::{ClusterClient, ConnectError, create_runtime};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const VERSION_FIX: &str = "install the same cave on every machine, and restart";

/// Queries all nodes. If the key cannot be read, it adds a finding and returns an empty summary.
pub fn query_room(config: &Config, findings: &mut Findings) -> Result<RoomSummary> {
    let results = match ClusterClient::new(config) {
        Ok(client) => create_runtime()?.block_on(client.query_all_nodes()),
        Err(error) => {
            let fix = "every machine needs the same key file, readable by this user";
            findings.add_problem(Topic::Key, error, fix);
            Vec::new()
        }
    };
    Ok(RoomSummary::new(config, &results))
}

pub fn check_nodes(config: &Config, summary: &RoomSummary, findings: &mut Findings) {
    if summary.nodes.iter().all(|node| node.state == NodeState::Missing) {
        check_stopped_room(summary, findings);
        return;
    }
    for node in &summary.nodes {
        check_state(node, findings);
        check_version_and_config(config, node, findings);
        check_rendering(node, findings);
    }
    if let Some(name) = &summary.straggler {
        let fix = "check that machine's GPU, or raise `view.lod_error`";
        findings.add_warning(Topic::Nodes, describe_straggler(name), fix);
    }

    let lock_message = match summary.nodes.as_slice() {
        [node] => format!("`{}` is in frame lock", node.name),
        nodes => format!("all {} are in frame lock", nodes.len()),
    };
    findings.add_ok_if_no_findings(Topic::Nodes, lock_message);
    findings.add_ok_if_no_findings(Topic::Key, "every node that responds has this key");
    findings.add_ok_if_no_findings(
        Topic::Versions,
        format!("every node that responds runs cave {VERSION}"),
    );
    findings.add_ok_if_no_findings(Topic::ConfigCopies, "every node that responds has this config");

    check_displays(summary, findings);
    let has_quad_buffer =
        config.projectors.iter().any(|projector| projector.stereo == StereoMode::QuadBuffer);
    check_genlock(summary, has_quad_buffer, findings);
}

/// A stopped room is no problem in itself, but a host name that does not resolve is one.
fn check_stopped_room(summary: &RoomSummary, findings: &mut Findings) {
    let message = "no node responds, so vsync, genlock and the other machines cannot be checked";
    findings.add_warning(Topic::Nodes, message, "run `cave up`, then `cave doctor` again");
    for node in &summary.nodes {
        if let Some(error @ ConnectError::Dns { .. }) = &node.connect_error {
            report_connect_error(&node.name, error, findings);
        }
    }
}

fn check_state(node: &NodeSummary, findings: &mut Findings) {
    let NodeSummary { name, state, .. } = node;
    if let Some(error) = &node.connect_error {
        report_connect_error(name, error, findings);
        return;
    }
    match state {
        // The check of the displays reports those that are excluded.
        NodeState::Locked | NodeState::DisplaysExcluded => {}
        NodeState::Loading | NodeState::Joining => {
            let fix = "wait, then run `cave doctor` again";
            findings.add_warning(Topic::Nodes, format!("`{name}` is still {state}"), fix);
        }
        _ => {
            let detail = node.detail.as_deref().unwrap_or_default();
            let message = format!("`{name}` is out of frame lock ({state}) {detail}");
            let fix = "read its log; `cave down` and `cave up` restart it";
            findings.add_problem(Topic::Nodes, message, fix);
        }
    }
}

fn report_connect_error(name: &str, error: &ConnectError, findings: &mut Findings) {
    match error {
        ConnectError::KeyMismatch => {
            let fix = "copy the key file to every machine, and restart";
            findings.add_problem(Topic::Key, format!("`{name}` has another key"), fix);
        }
        ConnectError::Dns { .. } => {
            let fix = "correct the node's `address`, or add its host name to DNS or /etc/hosts";
            findings.add_problem(Topic::Nodes, format!("`{name}` is missing: {error}"), fix);
        }
        _ if error.is_rejection() => {
            let message = format!("`{name}` refuses the connection: {error}");
            findings.add_problem(Topic::Versions, message, VERSION_FIX);
        }
        _ => {
            let fix = "run `cave up`; check that machine's power, cable and firewall";
            findings.add_problem(Topic::Nodes, format!("`{name}` is missing: {error}"), fix);
        }
    }
}

fn check_version_and_config(config: &Config, node: &NodeSummary, findings: &mut Findings) {
    let name = &node.name;
    if let Some(version) = &node.version
        && version != VERSION
    {
        let message = format!("`{name}` runs cave {version}, and this is {VERSION}");
        findings.add_warning(Topic::Versions, message, VERSION_FIX);
    }
    if node.config_digest.as_ref().is_some_and(|digest| *digest != config.digest()) {
        let message = format!("the config of `{name}` differs from this one");
        let fix = "run `cave edits write`, and copy this config to every machine";
        findings.add_warning(Topic::ConfigCopies, message, fix);
    }
    if let Some(warning) = &node.store_warning {
        let fix = "correct the file, or make its directory writable; until then, work can be lost";
        findings.add_warning(Topic::ConfigCopies, format!("on `{name}`, {warning}"), fix);
    }
    if let Some(warning) = &node.config_warning {
        let fix = "correct the file, or run `cave down` and `cave up`";
        findings.add_warning(Topic::ConfigCopies, format!("on `{name}`, {warning}"), fix);
    }
}

fn check_rendering(node: &NodeSummary, findings: &mut Findings) {
    let name = &node.name;
    if node.is_software {
        let fix = "install the Vulkan driver of that machine's graphics card";
        findings.add_warning(Topic::NodeGpus, format!("`{name}` uses a software rasteriser"), fix);
    }
}
