//! `cave status`: prints the state of the running room.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use anyhow::{Result, ensure};
use serde_json::json;

use super::context::Context;
use crate::control::{NodeState, NodeSummary, Percentiles, RoomSummary};
use crate::net::{ClusterClient, HardwareBarrierStatus, create_runtime};

pub fn run(context: &Context) -> Result<()> {
    let config = context.load_running_config()?;
    let client = ClusterClient::new(&config)?;
    let results = create_runtime()?.block_on(client.query_all_nodes());
    let summary = RoomSummary::new(&config, &results);
    print_summary(context, &summary)?;

    let states = || summary.nodes.iter().map(|node| node.state);
    ensure!(
        states().any(|state| state != NodeState::Missing),
        "no node responds; start them with `cave up`, or one with `cave run NODE`"
    );
    ensure!(
        states().any(|state| !matches!(state, NodeState::Missing | NodeState::Refused)),
        "the nodes refuse connections from this machine"
    );
    Ok(())
}

pub fn print_summary(context: &Context, summary: &RoomSummary) -> Result<()> {
    let mut text = String::new();
    write_summary(&mut text, summary)?;
    context.print(json!(summary), text)
}

fn write_summary(text: &mut String, summary: &RoomSummary) -> fmt::Result {
    if let Some(leader) = &summary.leader
        && let Some(frame_number) = summary.frame_number
    {
        let scene = summary.scene_name.as_deref().unwrap_or("a scene that it has not loaded");
        let tracking = json!(summary.tracking);
        let tracking = tracking.as_str().unwrap_or("lost");
        writeln!(
            text,
            "`{leader}` leads, at frame {frame_number} of {scene}. Tracking is {tracking}."
        )?;
        if let Some(name) = &summary.viewpoint_name {
            writeln!(text, "The room is at the viewpoint {name:?}.")?;
        }
        if let Some(tool) = &summary.tool {
            writeln!(text, "The tool `{tool}` is selected.")?;
        }
        writeln!(text, "{}", format_scene_warnings(&summary.scene_warnings))?;
    } else {
        writeln!(text, "No node leads.\n")?;
    }
    write_table(text, &summary.nodes)?;
    write_display_states(text, &summary.nodes)?;
    if let Some(skew) = summary.scanout_skew_ms {
        writeln!(text, "Scan-out skew: {:.1} ms (p99 {:.1}).", skew.p50, skew.p99)?;
    }
    if summary.has_moved
        && let Some(viewpoint) = summary.viewpoint
    {
        write!(text, "\nTo keep this view, add to the config:\n\n[[viewpoints]]\n{viewpoint}")?;
    }
    if !summary.commands.is_empty() {
        writeln!(text, "\n`cave tell` takes: {}.", summary.commands.join(", "))?;
    }
    for note in &summary.notes {
        write!(text, "\n{note}")?;
    }
    Ok(())
}

/// Returns one line for each of a scene's `warnings`.
pub fn format_scene_warnings(warnings: &[String]) -> String {
    warnings.iter().map(|warning| format!("Warning: {warning}\n")).collect()
}

/// Writes the number of displays in each state, and in the hardware barrier.
fn write_display_states(text: &mut String, nodes: &[NodeSummary]) -> fmt::Result {
    let mut counts = BTreeMap::<String, usize>::new();
    let mut barrier_count = 0;
    for display in nodes.iter().flat_map(|node| &node.displays) {
        let state = json!(display.state).as_str().unwrap_or_default().to_owned();
        let rate = display.refresh_rate.map(|rate| format!(" at {rate:.1} Hz"));
        *counts.entry(state + &rate.unwrap_or_default()).or_default() += 1;
        barrier_count += usize::from(display.hardware_barrier == HardwareBarrierStatus::Active);
    }
    let mut parts = Vec::from_iter(counts.iter().map(|(state, count)| format!("{count} {state}")));
    if barrier_count > 0 {
        parts.push(format!("{barrier_count} in the hardware barrier"));
    }
    if parts.is_empty() {
        return Ok(());
    }
    writeln!(text, "\nDisplays: {}.", parts.join(", "))
}

/// The cells of one line of the node table.
struct TableRow {
    name: String,
    state: String,
    frame_rate: String,
    draw_time: String,
    frame_time: String,
    latency: String,
    missed_refreshes: String,
    detail: String,
}

impl TableRow {
    fn create_header() -> Self {
        Self {
            name: "node".into(),
            state: "state".into(),
            frame_rate: "frames/s".into(),
            draw_time: "draw ms (p99)".into(),
            frame_time: "frame ms (p99)".into(),
            latency: "latency ms (p99)".into(),
            missed_refreshes: "missed".into(),
            detail: String::new(),
        }
    }

    fn from_node(node: &NodeSummary) -> Self {
        let detail = node.detail.as_deref().or(node.adapter.as_deref()).unwrap_or_default();
        let missed_refreshes = node.missed_refreshes.filter(|_| !node.displays.is_empty());
        Self {
            name: node.name.clone(),
            state: node.state.to_string(),
            frame_rate: node.frame_rate.map(|rate| format!("{rate:.1}")).unwrap_or_default(),
            draw_time: node.draw_ms.map(format_percentiles).unwrap_or_default(),
            frame_time: node.frame_ms.map(format_percentiles).unwrap_or_default(),
            latency: node.latency_ms.map(format_percentiles).unwrap_or_default(),
            missed_refreshes: missed_refreshes.map(|count| count.to_string()).unwrap_or_default(),
            // The detail may quote a model file, so terminal escape sequences are removed.
            detail: detail.replace(char::is_control, "?"),
        }
    }
}

fn write_table(text: &mut String, nodes: &[NodeSummary]) -> fmt::Result {
    let mut rows = vec![TableRow::create_header()];
    rows.extend(nodes.iter().map(TableRow::from_node));
    let width = rows.iter().map(|row| row.name.chars().count()).max().unwrap_or_default();
    for row in rows {
        let TableRow {
            name,
            state,
            frame_rate,
            draw_time,
            frame_time,
            latency,
            missed_refreshes,
            detail,
        } = row;
        let line = format!(
            "{name:<width$}  {state:<9}  {frame_rate:>8}  {draw_time:>15}  {frame_time:>15}  \
             {latency:>16}  {missed_refreshes:>6}  {detail}"
        );
        writeln!(text, "{}", line.trim_end())?;
    }
    Ok(())
}

fn format_percentiles(percentiles: Percentiles) -> String {
    format!("{:.1} ({:.1})", percentiles.p50, percentiles.p99)
}
