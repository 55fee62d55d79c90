//! Checks that the built-in scene, with its lighting and shadows, is continuous between walls.

use anyhow::Result;
use cave_cluster::frame::find_shared_edges;
use cave_render::seams::{measure_seam, sample_head_positions};
use cave_render::{Gpu, OffscreenTarget};

use super::scenes::load_built_in_scene;
use super::test_room::{DRIVER_FIX, create_renderer, parse_room};
use crate::cli::doctor::findings::{Findings, Topic};
use crate::cli::seams::DEFAULT_MAX_STEP;

const HEAD_COUNT: usize = 2;

pub fn check_seams(gpu: &Gpu, findings: &mut Findings) -> Result<()> {
    let wall_tables =
        ["front", "left", "floor"].map(|name| format!("[walls.{name}]\nresolution = [400, 400]\n"));
    let config = parse_room(&wall_tables.concat())?;
    let mut renderer = create_renderer(gpu, &config, load_built_in_scene()?)?;
    let head_positions = sample_head_positions(&config, HEAD_COUNT);
    let edges = find_shared_edges(&config.room);
    let mut max_step = 0.0;
    for edge in &edges {
        let measurement = measure_seam(&config, edge, &head_positions, |_, output, frame| {
            OffscreenTarget::new(&renderer, vec![output])?.capture(&mut renderer, frame)
        })?;
        max_step = measurement.max_edge_step.max(max_step);
    }
    let message = format!(
        "walls differ by up to {max_step:.1} levels at {} edges; the limit is {DEFAULT_MAX_STEP}",
        edges.len()
    );
    if max_step <= DEFAULT_MAX_STEP {
        findings.add_ok(Topic::Seams, message);
    } else {
        findings.add_problem(Topic::Seams, message, DRIVER_FIX);
    }
    Ok(())
}
