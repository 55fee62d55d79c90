//! `cave check`: validates the config and the files that it references, and summarizes the room.

use std::fmt::{self, Write};

use anyhow::Result;
use cave_geometry::clip::SQUARE;
use cave_render::Gpu;
use cave_room::config::key::ClusterKey;
use cave_room::config::{Config, Projector, StereoMode};
use cave_room::file_io::InputError;
use cave_room::warp::Warp;
use cave_scene::PlacedScene;
use serde_json::{Map, Value, json};
use tracing::warn;

use super::Context;
use super::monitor_conflicts::find_monitor_conflicts;
use crate::net::is_local_address;
use crate::platform::create_progress_callback;
use crate::platform::display_environment::select_bare_display;

pub fn run(context: &Context) -> Result<()> {
    select_bare_display()?;
    let config = context.load_scene_config(None, Default::default())?;
    let mut warnings = config.warnings.clone();
    // A missing key is only a warning: it is often copied separately, and only `cave run` needs it.
    if let Err(error) = ClusterKey::load(config.cluster.key_file.as_deref()) {
        warn!("{error}");
        warnings.push(error.to_string());
    }
    if config.scene.files().next().is_some() {
        warnings.extend(PlacedScene::load(&config, &create_progress_callback())?.model.warnings);
    }
    let warps = Warp::load_for_projectors(&config, &config.projectors)?;
    check_gpus(&config)?;
    for warning in warps.iter().filter_map(|warp| warp.warning.clone()) {
        warn!("{warning}");
        warnings.push(warning);
    }

    let mut text = format!("{} is valid.\n", context.find_config_file()?.display());
    write_summary(&mut text, &config, &warps)?;
    // Windowed and headless nodes can run with these conflicts, so the config is still valid.
    let conflicts = find_monitor_conflicts(&config, &config.projectors);
    let messages = Vec::from_iter(conflicts.into_iter().map(|conflict| conflict.message));
    for message in &messages {
        writeln!(text, "conflict {message}")?;
    }
    let mut summary = create_json_summary(&config, &warps, &warnings);
    summary["monitor_conflicts"] = messages.into();
    context.print(summary, text)
}

/// Checks that this machine has every GPU that its nodes' projectors select. Other machines' GPUs
/// cannot be enumerated from here.
pub fn check_gpus(config: &Config) -> Result<(), InputError> {
    let selects_local_gpu = |projector: &&Projector| {
        projector.gpu.is_some()
            && is_local_address(&config.cluster.nodes[projector.node_index].address)
    };
    let local_projectors = config.projectors.iter().filter(selects_local_gpu);
    if let Some(projector) = local_projectors.max_by_key(|projector| projector.gpu)
        && let Some(gpu_index) = projector.gpu
    {
        Gpu::adapter_by_index(&Gpu::create_instance(), gpu_index)
            .map_err(|error| InputError::new(format!("`{}`: {error}", projector.config_path)))?;
    }
    Ok(())
}

/// Returns each projector of a wall with its warp. `warps` has one for each projector of `config`.
fn list_wall_projectors<'a>(
    config: &'a Config,
    warps: &'a [Warp],
    wall_index: usize,
) -> Vec<(&'a Projector, &'a Warp)> {
    let pairs = config.projectors.iter().zip(warps);
    pairs.filter(|(projector, _)| projector.wall_index == wall_index).collect()
}

fn write_summary(text: &mut String, config: &Config, warps: &[Warp]) -> fmt::Result {
    for wall_index in 0..config.room.walls.len() {
        write_wall_summary(text, config, warps, wall_index)?;
    }
    for node in &config.cluster.nodes {
        writeln!(text, "node     {}: {}", node.name, node.address)?;
    }
    let head = config.coordinates.format_point(config.view.head);
    writeln!(text, "head     rests at {head} {}", config.coordinates.unit)?;
    writeln!(text, "tracker  {}", config.tracker.describe_source())?;
    writeln!(text, "scene    {}", format_scene_files(config).as_deref().unwrap_or("built in"))
}

fn write_wall_summary(
    text: &mut String,
    config: &Config,
    warps: &[Warp],
    wall_index: usize,
) -> fmt::Result {
    let wall = &config.room.walls[wall_index];
    let unit = config.coordinates.unit;
    let width = unit.format_length(wall.shape.size().x);
    let height = unit.format_length(wall.shape.size().y);
    write!(text, "wall     {}: {width} x {height}", wall.name)?;
    if let Some(radius) = wall.radius {
        write!(text, ", curved to a radius of {}", unit.format_length(radius))?;
    }
    let projectors = list_wall_projectors(config, warps, wall_index);
    if let [(projector, _)] = projectors[..] {
        writeln!(text, "; {}", describe_projector(config, projector))?;
    } else {
        writeln!(text)?;
        for (index, (projector, _)) in projectors.iter().enumerate() {
            writeln!(text, "         {index}: {}", describe_projector(config, projector))?;
        }
    }
    for (projector, warp) in projectors {
        if let Some(calibration) = &projector.calibration {
            let file = calibration.file.display();
            writeln!(text, "         {} reads {file}", projector.config_path)?;
        }
        for note in &warp.interpretation_notes {
            writeln!(text, "           {note}")?;
        }
    }
    Ok(())
}

fn describe_projector(config: &Config, projector: &Projector) -> String {
    let stereo = match projector.stereo {
        StereoMode::Mono => "mono".into(),
        StereoMode::Left | StereoMode::Right => format!("the {} eye", projector.stereo.name()),
        packing => format!("{} stereo", packing.name()),
    };
    let resolution = match projector.resolution {
        Some(size) => format!(" at {}x{}", size.x, size.y),
        None => String::new(),
    };
    let node = &config.cluster.nodes[projector.node_index];
    let monitor = projector.monitor.as_deref().unwrap_or("the primary monitor");
    let display = node.display.map(|display| format!(" of {display}")).unwrap_or_default();
    format!("{stereo}{resolution} from node {} on {monitor}{display}", node.name)
}

/// Returns the scene's files separated by commas, or `None` for the built-in scene.
fn format_scene_files(config: &Config) -> Option<String> {
    let files: Vec<_> = config.scene.files().map(|file| file.display().to_string()).collect();
    (!files.is_empty()).then(|| files.join(", "))
}

fn create_json_summary(config: &Config, warps: &[Warp], warnings: &[String]) -> Value {
    let mut walls = Map::new();
    for (wall_index, wall) in config.room.walls.iter().enumerate() {
        walls.insert(wall.name.clone(), create_json_wall(config, warps, wall_index));
    }
    let mut nodes = Map::new();
    for node in &config.cluster.nodes {
        nodes.insert(node.name.clone(), json!({ "address": node.address.to_string() }));
    }
    json!({
        "name": config.name,
        "units": config.coordinates.unit.to_string(),
        "walls": walls,
        "nodes": nodes,
        "head": config.coordinates.point_from_room(config.view.head),
        "tracker": config.tracker.listen,
        "scene": format_scene_files(config),
        "warnings": warnings,
    })
}

fn create_json_wall(config: &Config, warps: &[Warp], wall_index: usize) -> Value {
    let surface = config.room.walls[wall_index].surface();
    let [lower_left, lower_right, _, upper_left] =
        SQUARE.map(|corner| config.coordinates.point_from_room(surface.point(corner)));
    let mut projectors = Vec::new();
    for (projector, warp) in list_wall_projectors(config, warps, wall_index) {
        projectors.push(json!({
            "node": config.cluster.nodes[projector.node_index].name,
            "monitor": projector.monitor,
            "resolution": projector.resolution,
            "stereo": projector.stereo,
            "readings": warp.interpretation_notes,
        }));
    }
    json!({
        "lower_left": lower_left,
        "lower_right": lower_right,
        "upper_left": upper_left,
        "projectors": projectors,
    })
}
