//! `cave doctor --gpu`: checks the images that this machine's GPUs draw, and measures their speed.
//! It uses built-in scenes, and needs no display or config.

mod culling;
mod multiview;
mod panels;
mod points;
mod scenes;
mod seams;
mod test_room;
mod timing;

use std::collections::BTreeSet;

use anyhow::Result;
use cave_render::{Gpu, NO_DEVICE_MESSAGE};
use cave_room::config::{Config, Projector};
use serde_json::json;

use super::findings::{Findings, Topic};
use crate::cli::context::Context;
use crate::net::is_local_address;
use test_room::{DRIVER_FIX, parse_room};
use timing::{SceneTiming, measure_scenes};

/// The wall that is timed if there is no config.
const DEFAULT_WALL: &str = "[walls.front]\nresolution = [1920, 1080]";

type ImageCheck = fn(&Gpu, &mut Findings) -> Result<()>;
const IMAGE_CHECKS: [(Topic, ImageCheck); 6] = [
    (Topic::Pixels, panels::check_panels),
    (Topic::Instances, culling::check_instances),
    (Topic::Culling, culling::check_culling),
    (Topic::Points, points::check_points),
    (Topic::Multiview, multiview::check_multiview),
    (Topic::Seams, seams::check_seams),
];

pub fn run(context: &Context) -> Result<()> {
    let config = match context.find_config_file() {
        Ok(_) => context.load_config(None)?,
        Err(_) => parse_room(DEFAULT_WALL)?,
    };
    let projectors = select_projectors(&config);
    let mut findings = Findings::default();
    let mut timings = Vec::new();
    for gpu_index in BTreeSet::from_iter(projectors.iter().map(|projector| projector.gpu)) {
        let mut gpu_projectors = projectors.clone();
        gpu_projectors.retain(|projector| projector.gpu == gpu_index);
        match gpu_index.map_or_else(Gpu::open_headless, Gpu::open_headless_by_index) {
            Ok(gpu) => timings.extend(check_gpu(&gpu, &config, &gpu_projectors, &mut findings)),
            Err(error) => findings.add_problem(Topic::Gpu, error, NO_DEVICE_MESSAGE),
        }
    }
    let is_ok = findings.count_problems() == 0;
    let report = json!({ "ok": is_ok, "findings": findings, "timings": timings });
    context.print(report, findings.to_string())?;
    findings.ensure_no_problems()
}

/// Returns the projectors of this machine. If it has none, returns all, on the default GPU.
fn select_projectors(config: &Config) -> Vec<Projector> {
    let mut projectors = config.projectors.clone();
    projectors
        .retain(|projector| is_local_address(&config.cluster.nodes[projector.node_index].address));
    if projectors.is_empty() {
        for projector in &config.projectors {
            projectors.push(Projector { gpu: None, ..projector.clone() });
        }
    }
    projectors
}

fn check_gpu(
    gpu: &Gpu,
    config: &Config,
    projectors: &[Projector],
    findings: &mut Findings,
) -> Vec<SceneTiming> {
    let info = gpu.adapter.get_info();
    let description =
        format!("{}, with the driver {} {}", info.name, info.driver, info.driver_info);
    if gpu.is_software() {
        let message = format!("{}, is a software rasteriser", description.trim_end());
        let fix = "install the Vulkan driver of this machine's graphics card";
        findings.add_warning(Topic::Gpu, message, fix);
    } else {
        findings.add_ok(Topic::Gpu, description);
    }
    for (topic, check) in IMAGE_CHECKS {
        if let Err(error) = check(gpu, findings) {
            findings.add_problem(topic, format!("{error:#}"), DRIVER_FIX);
        }
    }
    measure_scenes(gpu, config, projectors, findings).unwrap_or_else(|error| {
        let fix = "run `cave check`, and lower the resolution if GPU memory is exhausted";
        findings.add_problem(Topic::Speed, format!("{error:#}"), fix);
        Vec::new()
    })
}
