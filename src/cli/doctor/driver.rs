//! Checks that the driver offers quad-buffer stereo and the hardware barrier to the stopped nodes of
//! this machine. A running node reports them itself.
//!
//! The driver and winit select their X screen once in a process, so a child process probes each node.

use std::env;
use std::io::{self, Write};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use cave_room::config::{Config, StereoMode, SwapBarrier};

use super::displays::BARRIER_FIX;
use super::findings::{Findings, Topic};
use crate::cli::context::Context;
use crate::cli::run::apply_display_environment;
use crate::control::{NodeState, RoomSummary};
use crate::net::is_local_address;
use crate::node::{DisplayMode, DriverFeature, FeatureSupport, probe_driver};

const STEREO_FIX: &str = "use an NVIDIA RTX or Quadro professional card, X11 without a compositor, \
    and the X option \"Stereo\"; or change `stereo`";

pub fn check_drivers(config: &Config, summary: &RoomSummary, findings: &mut Findings) {
    for (node_index, node) in config.cluster.nodes.iter().enumerate() {
        // A probe's windows would cover those of a running node.
        let is_stopped =
            summary.nodes.get(node_index).is_some_and(|node| node.state == NodeState::Missing);
        if !is_stopped
            || !requires_driver_features(config, node_index)
            || !is_local_address(&node.address)
        {
            continue;
        }
        match run_probe_process(config, &node.name) {
            Ok(results) => {
                for support in &results {
                    report_support(support, findings);
                }
            }
            Err(error) => {
                let message = format!("the driver of `{}` is not checked: {error:#}", node.name);
                let fix = "correct that error, then run `cave doctor` again";
                findings.add_warning(Topic::Driver, message, fix);
            }
        }
    }
}

/// The child process: prints the results for `node_name` as one line of JSON.
pub fn print_driver_support(context: &Context, node_name: &str) -> Result<()> {
    let config = Config::load(context.find_config_file()?)?;
    let node_index = config.find_node_index(node_name)?;
    apply_display_environment(&config, node_index, DisplayMode::Fullscreen)?;
    let json = serde_json::to_string(&probe_driver(&config, node_index)?)?;
    Ok(writeln!(io::stdout(), "{json}")?)
}

fn requires_driver_features(config: &Config, node_index: usize) -> bool {
    let uses_hardware_barrier = config.cluster.swap_barrier == SwapBarrier::Hardware;
    config.projectors.iter().any(|projector| {
        projector.node_index == node_index
            && (uses_hardware_barrier || projector.stereo == StereoMode::QuadBuffer)
    })
}

fn run_probe_process(config: &Config, node_name: &str) -> Result<Vec<FeatureSupport>> {
    let output = Command::new(env::current_exe()?)
        .args(["doctor", "--probe-node", node_name, "--config"])
        .arg(&config.file)
        .output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let error = stderr.lines().rev().find_map(|line| line.strip_prefix("error: "));
    ensure!(
        output.status.success(),
        "{}",
        error.map_or_else(|| format!("the probe ended with {}", output.status), String::from)
    );
    // An application or a Vulkan layer may also write to standard output.
    let stdout = String::from_utf8_lossy(&output.stdout);
    let results = stdout.lines().rev().find_map(|line| serde_json::from_str(line).ok());
    results.context("the probe printed no result")
}

fn report_support(support: &FeatureSupport, findings: &mut Findings) {
    let FeatureSupport { walls, feature, is_supported, adapter_name } = support;
    let verb = if *is_supported { "offers" } else { "does not offer" };
    let feature_name = match feature {
        DriverFeature::QuadBuffer => "the two layers of quad-buffer stereo",
        DriverFeature::HardwareBarrier => "the hardware swap barrier",
    };
    let message = format!("{adapter_name} {verb} {feature_name} for `{walls}`");
    match feature {
        _ if *is_supported => findings.add_ok(Topic::Driver, message),
        DriverFeature::QuadBuffer => findings.add_problem(Topic::Driver, message, STEREO_FIX),
        // The room then runs with the software barrier.
        DriverFeature::HardwareBarrier => findings.add_warning(Topic::Driver, message, BARRIER_FIX),
    }
}
