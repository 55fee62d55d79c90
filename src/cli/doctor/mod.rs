//! `cave doctor`: checks this machine, the running nodes and the tracker, and suggests fixes.

mod desktops;
#[cfg(test)]
mod display_tests;
mod displays;
mod driver;
mod findings;
mod genlock;
mod gpu;
mod machine;
mod monitors;
mod nodes;
mod tearing;
mod tracker;

use anyhow::Result;
use cave_room::config::Config;
use serde_json::json;

use findings::Findings;

use super::context::Context;
use crate::platform::display_environment::select_bare_display;
use crate::store::apply_stored_edits;

#[derive(clap::Args)]
pub struct Arguments {
    /// Check the images that this machine's GPUs draw, and time them. It needs no config or display
    #[arg(long = "gpu")]
    checks_gpu: bool,
    /// Run as a child process of `cave doctor`: print what the driver offers to this node
    #[arg(long, hide = true, value_name = "NODE")]
    probe_node: Option<String>,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    if let Some(node_name) = arguments.probe_node {
        return driver::print_driver_support(context, &node_name);
    }
    if arguments.checks_gpu {
        return gpu::run(context);
    }
    select_bare_display()?;
    // The config's warnings become findings, so they are not logged as `load_config` does.
    let config = apply_stored_edits(Config::load(context.find_config_file()?)?);
    let mut findings = Findings::default();
    machine::check_machine(&config, &mut findings);
    let summary = nodes::query_room(&config, &mut findings)?;
    driver::check_drivers(&config, &summary, &mut findings);
    nodes::check_nodes(&config, &summary, &mut findings);
    tracker::check_tracker(&config, &summary, &mut findings);

    let report = json!({ "ok": findings.count_problems() == 0, "findings": findings });
    context.print(report, findings.to_string())?;
    findings.ensure_no_problems()
}
