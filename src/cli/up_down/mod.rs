//! `cave up` and `cave down`: start and stop all nodes of a room.

mod launch;
mod systemd;

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use cave_room::config::{Config, NodeSettings, Projector};
use cave_room::file_io::InputError;
use serde_json::json;
use tracing::{info, warn};

use launch::{LaunchError, LaunchSet};
use systemd::{UnitAction, is_enabled_unit};

use super::context::Context;
use super::monitor_conflicts::find_monitor_conflicts;
use super::started_configs::{
    compute_room_id, delete_config_copies, load_config_copies, save_config_copy,
};
use super::status::print_summary;
use crate::control::{NodeState, RoomSummary};
use crate::net::{ClusterClient, create_runtime, is_local_address};
use crate::platform::clock;
use crate::platform::display_environment::select_bare_display;

/// The time that nodes have to join the frame lock or to exit, excluding scene loading.
const STATE_CHANGE_TIMEOUT: Duration = Duration::from_secs(15);
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// It is short, so that `cave up` soon notices a node that has just started. A running node that
/// misses it is started a second time, which is harmless.
const UP_CONNECT_TIMEOUT: Duration = Duration::from_millis(300);
/// The time after which `cave up` explains that it is waiting for the scene.
const LOADING_MESSAGE_DELAY: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Arguments {
    /// This machine's nodes render offscreen
    #[arg(long, conflicts_with = "window")]
    headless: bool,
    /// This machine's nodes open ordinary windows
    #[arg(long)]
    window: bool,
}

impl Arguments {
    /// Returns the option to pass on to `cave run`.
    fn display_option(&self) -> Option<&'static str> {
        if self.headless {
            Some("--headless")
        } else if self.window {
            Some("--window")
        } else {
            None
        }
    }
}

pub fn run_up(context: &Context, arguments: Arguments) -> Result<()> {
    select_bare_display()?;
    let config = context.load_config(None)?;
    let client = ClusterClient::new(&config)?
        .with_persistent_connections()
        .with_connect_timeout(UP_CONNECT_TIMEOUT);
    let runtime = create_runtime()?;
    let query_room = || RoomSummary::new(&config, &runtime.block_on(client.query_all_nodes()));

    let initial_summary = query_room();
    check_monitors(&config, &initial_summary, &arguments)?;
    save_config_copy(&config);
    let mut launches = start_missing_nodes(context, &config, &initial_summary, &arguments)?;

    let mut deadline = clock::now() + STATE_CHANGE_TIMEOUT;
    let mut loading_message_time = Some(clock::now() + LOADING_MESSAGE_DELAY);
    let mut failures: Vec<LaunchError> = Vec::new();
    loop {
        thread::sleep(POLL_INTERVAL);
        let summary = query_room();
        failures.extend(launches.poll_failures());
        if summary.nodes.iter().any(|node| node.state == NodeState::Loading) {
            deadline = clock::now() + STATE_CHANGE_TIMEOUT;
            if loading_message_time.is_some_and(|time| clock::now() >= time) {
                loading_message_time = None;
                info!("the scene is loading; Ctrl-C leaves the nodes running");
            }
        }
        let unlocked_nodes = filter_nodes(&config, &summary, |state| {
            !matches!(state, NodeState::Locked | NodeState::DisplaysExcluded)
        });
        let has_failed = |node: &&NodeSettings| {
            failures.iter().any(|failure| failure.node_names.contains(&node.name))
        };
        if unlocked_nodes.iter().all(has_failed) || clock::now() >= deadline {
            print_summary(context, &summary)?;
            let causes = String::from_iter(failures.iter().map(|failure| format!("\n{failure}")));
            ensure!(
                unlocked_nodes.is_empty(),
                "not in lock: {}{causes}",
                join_names(&unlocked_nodes)
            );
            return Ok(());
        }
    }
}

/// Fails if starting the missing nodes would cover a wall on a desktop of this machine. A conflict
/// on a desktop that cannot be queried is logged.
fn check_monitors(config: &Config, summary: &RoomSummary, arguments: &Arguments) -> Result<()> {
    if summary.nodes.iter().all(|node| node.state != NodeState::Missing) {
        return Ok(());
    }
    let is_fullscreen = |projector: &&Projector| {
        let node = &summary.nodes[projector.node_index];
        let is_headless = node.state != NodeState::Missing && node.displays.is_empty();
        let is_local = is_local_address(&config.cluster.nodes[projector.node_index].address);
        !is_headless && (!is_local || arguments.display_option().is_none())
    };
    let mut errors = Vec::new();
    for conflict in find_monitor_conflicts(config, config.projectors.iter().filter(is_fullscreen)) {
        if conflict.is_confirmed {
            errors.push(conflict.message);
        } else {
            warn!("{}", conflict.message);
        }
    }
    if errors.is_empty() {
        return Ok(());
    }
    let message = errors.join("\n") + ". To try the room at a desk, use `cave up --window`";
    Err(InputError::new(message).into())
}

/// Starts remote nodes and enabled local units with systemd, and other local nodes as processes.
fn start_missing_nodes(
    context: &Context,
    config: &Config,
    summary: &RoomSummary,
    arguments: &Arguments,
) -> Result<LaunchSet> {
    let display_option = arguments.display_option();
    let mut process_nodes = Vec::new();
    let mut unit_nodes = Vec::new();
    for node in filter_nodes(config, summary, |state| state == NodeState::Missing) {
        // A unit's command line is fixed, so a display option requires a process.
        let is_process = is_local_address(&node.address)
            && (display_option.is_some() || !is_enabled_unit(config, node));
        if is_process {
            process_nodes.push(node);
        } else {
            unit_nodes.push(node);
        }
    }
    if !process_nodes.is_empty() {
        ensure_same_application(context, summary)?;
    }

    let mut launches = LaunchSet::default();
    launches.run_systemctl(UnitAction::Start, &unit_nodes)?;
    for node in process_nodes {
        launches.start_node_process(config, node, display_option)?;
    }
    Ok(launches)
}

/// Fails if a running node has another application than this executable, whose processes could
/// therefore not join the room.
fn ensure_same_application(context: &Context, summary: &RoomSummary) -> Result<()> {
    let local_application = context.program.compute_identity()?;
    for application in summary.nodes.iter().filter_map(|node| node.application.as_ref()) {
        ensure!(
            *application == local_application,
            "the room runs {application:?}, but this program is {local_application:?}; use that \
             program's `up`, or run `cave down` first"
        );
    }
    Ok(())
}

pub fn run_down(context: &Context) -> Result<()> {
    let config = context.load_running_config()?;
    // Nodes that were started before the file's node list was edited must be stopped too.
    let mut earlier_configs = load_config_copies(&config.file);
    earlier_configs.retain(|earlier| compute_room_id(earlier) != compute_room_id(&config));

    let mut warnings = Vec::new();
    for room_config in earlier_configs.iter().chain([&config]) {
        warnings.extend(stop_nodes(room_config)?.iter().map(LaunchError::to_string));
    }
    delete_config_copies(&config.file);
    for warning in &warnings {
        warn!("{warning}");
    }
    context.print(json!({ "running": 0, "warnings": warnings }), "The room is down.")
}

/// Returns once no node responds, with the `systemctl` commands that failed.
fn stop_nodes(config: &Config) -> Result<Vec<LaunchError>> {
    let client = ClusterClient::new(config)?;
    let runtime = create_runtime()?;

    // The units are stopped first, because systemd restarts a node that exits on request.
    let is_unit =
        |node: &&NodeSettings| !is_local_address(&node.address) || is_enabled_unit(config, node);
    let unit_nodes = Vec::from_iter(config.cluster.nodes.iter().filter(is_unit));
    let mut launches = LaunchSet::default();
    launches.run_systemctl(UnitAction::Stop, &unit_nodes)?;
    let failures = launches.wait_for_exit();

    let deadline = clock::now() + STATE_CHANGE_TIMEOUT;
    loop {
        let summary = RoomSummary::new(config, &runtime.block_on(client.query_all_nodes()));
        let running_nodes = filter_nodes(config, &summary, |state| state != NodeState::Missing);
        if running_nodes.is_empty() {
            return Ok(failures);
        }
        ensure!(
            clock::now() < deadline,
            "still running after {STATE_CHANGE_TIMEOUT:?}: {}; see `cave status`",
            join_names(&running_nodes)
        );
        runtime.block_on(client.broadcast_shutdown());
    }
}

/// Returns the nodes of `config` whose state in `summary` satisfies `predicate`.
fn filter_nodes<'a>(
    config: &'a Config,
    summary: &RoomSummary,
    predicate: impl Fn(NodeState) -> bool,
) -> Vec<&'a NodeSettings> {
    let mut nodes = Vec::new();
    for (node, node_summary) in config.cluster.nodes.iter().zip(&summary.nodes) {
        if predicate(node_summary.state) {
            nodes.push(node);
        }
    }
    nodes
}

fn join_names(nodes: &[&NodeSettings]) -> String {
    Vec::from_iter(nodes.iter().map(|node| node.name.as_str())).join(", ")
}
