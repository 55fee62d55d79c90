//! Checks of the local machine: its config and data files, GPU, vsync settings and desktops.

use std::env;

use cave_render::{Gpu, NO_DEVICE_MESSAGE};
use cave_room::config::{Config, Projector};
use cave_room::warp::Warp;

use super::desktops::check_desktops;
use super::findings::{Findings, Topic};
use crate::cli::check::check_gpus;
use crate::net::is_local_address;

/// An environment variable with which a graphics driver disables vsync.
struct VsyncOverride {
    variable: &'static str,
    disabling_values: &'static [&'static str],
}

const VSYNC_OVERRIDES: [VsyncOverride; 3] = [
    VsyncOverride { variable: "__GL_SYNC_TO_VBLANK", disabling_values: &["0"] },
    VsyncOverride { variable: "vblank_mode", disabling_values: &["0"] },
    VsyncOverride {
        variable: "MESA_VK_WSI_PRESENT_MODE",
        disabling_values: &["immediate", "mailbox", "relaxed"],
    },
];

pub fn check_machine(config: &Config, findings: &mut Findings) {
    let is_local = |projector: &&Projector| {
        is_local_address(&config.cluster.nodes[projector.node_index].address)
    };
    let local_projectors = Vec::from_iter(config.projectors.iter().filter(is_local));
    check_config(config, &local_projectors, findings);
    check_gpu(config, &local_projectors, findings);
    check_vsync_overrides(findings);
    check_desktops(config, &local_projectors, findings);
}

fn check_config(config: &Config, local_projectors: &[&Projector], findings: &mut Findings) {
    for warning in &config.warnings {
        findings.add_warning(Topic::Config, warning, "edit the file, then run `cave check`");
    }
    if let Err(error) = Warp::load_for_projectors(config, local_projectors.iter().copied()) {
        let fix = "copy a valid file to that path, or change the key that names it";
        findings.add_problem(Topic::Config, error, fix);
    }
    for file in config.scene.files().filter(|file| !file.exists()) {
        let message = format!("{} is not on this machine", file.display());
        let fix = "make sure that one of the room's machines has it";
        findings.add_warning(Topic::Config, message, fix);
    }
    findings.add_ok_if_no_findings(Topic::Config, format!("{} is valid", config.file.display()));
}

fn check_gpu(config: &Config, local_projectors: &[&Projector], findings: &mut Findings) {
    if let Err(error) = check_gpus(config) {
        let fix = "change `gpu`, or install the other card's Vulkan driver";
        findings.add_problem(Topic::Gpu, error, fix);
    }
    match Gpu::open_headless() {
        Ok(gpu) if gpu.is_software() && !local_projectors.is_empty() => {
            let message = format!("{} is a software rasteriser, which is slow", gpu.name());
            let fix = "install the Vulkan driver of this machine's graphics card";
            findings.add_warning(Topic::Gpu, message, fix);
        }
        Ok(gpu) => findings.add_ok_if_no_findings(Topic::Gpu, gpu.name()),
        Err(_) => findings.add_problem(Topic::Gpu, "no GPU device is usable", NO_DEVICE_MESSAGE),
    }
}

fn check_vsync_overrides(findings: &mut Findings) {
    for VsyncOverride { variable, disabling_values } in VSYNC_OVERRIDES {
        if let Ok(value) = env::var(variable)
            && disabling_values.contains(&value.as_str())
        {
            let message = format!("{variable}={value} disables vsync, which causes tearing");
            findings.add_warning(Topic::Vsync, message, "remove it from the environment");
        }
    }
}
