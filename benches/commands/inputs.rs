//! Generates the configs, layouts, traces and models on which commands are timed.

use std::fs;

use cave_test_support::samples::SampleTerrain;
use glam::{DVec3, dvec3};

use crate::models::city;
use crate::support::TestSite;

const PROJECTORS_PER_ROW: usize = 12;
const PROJECTORS_PER_NODE: usize = 4;
/// The fraction of a projector's pitch by which it overlaps its neighbour.
const PROJECTOR_OVERLAP: f64 = 0.2;
const TRACE_SAMPLE_RATE: usize = 120;

/// The size of one set of input files.
pub struct InputSize {
    /// The end of each file's name, before its extension.
    pub suffix: &'static str,
    screen_count: usize,
    trace_minutes: usize,
    object_count: usize,
    terrain_grid_size: u32,
}

pub const TYPICAL_INPUTS: InputSize = InputSize {
    suffix: "0",
    screen_count: 10,
    trace_minutes: 6,
    object_count: 1_000_000,
    terrain_grid_size: 708,
};
/// About ten times [`TYPICAL_INPUTS`].
pub const LARGE_INPUTS: InputSize = InputSize {
    suffix: "1",
    screen_count: 96,
    trace_minutes: 60,
    object_count: 10_000_000,
    terrain_grid_size: 2237,
};

pub fn write_inputs(site: &TestSite, size: &InputSize) {
    let suffix = size.suffix;
    site.write(&format!("blended{suffix}.toml"), format_blended_config(size.screen_count));
    site.write(&format!("walls{suffix}.toml"), format_ring_config(size.screen_count));
    site.write(&format!("layout{suffix}.pvx"), format_paraview_layout(size.screen_count));
    site.write(&format!("trace{suffix}.csv"), format_trace(size.trace_minutes));
    let city_path = site.path(&format!("city{suffix}.glb"));
    city::write_glb(&city_path, size.object_count, city::SPARSE_LAYOUT);
    // `save` selects the format by the whole file name.
    SampleTerrain::new(size.terrain_grid_size, DVec3::ZERO).save(&site.path("a.glb"));
    fs::rename(site.path("a.glb"), site.path(&format!("terrain{suffix}.glb"))).unwrap();
}

/// Returns a config with one wall that is covered by a grid of overlapping projectors.
fn format_blended_config(projector_count: usize) -> String {
    let column_count = projector_count.min(PROJECTORS_PER_ROW);
    let row_count = projector_count.div_ceil(PROJECTORS_PER_ROW);
    let compute_range = |index: usize, count: usize| {
        let total = count as f64 + PROJECTOR_OVERLAP;
        index as f64 / total..((index as f64 + (1.0 + PROJECTOR_OVERLAP)) / total).min(1.0)
    };
    let mut text = String::from(
        "[walls.front]\nlower_left = [-6, 0, -3]\nlower_right = [6, 0, -3]\n\
         upper_left = [-6, 5, -3]\n",
    );
    for index in 0..projector_count {
        let u = compute_range(index % PROJECTORS_PER_ROW, column_count);
        let v = compute_range(index / PROJECTORS_PER_ROW, row_count);
        let node_index = index / PROJECTORS_PER_NODE;
        text += &format!(
            "[[walls.front.projectors]]\nnode = 'n{node_index}'\nmonitor = 'm{index}'\n\
             resolution = [320, 200]\nregion = [{}, {}, {}, {}]\nblack_level = 0.002\n",
            u.start, v.start, u.end, v.end
        );
    }
    for node_index in 0..projector_count.div_ceil(PROJECTORS_PER_NODE) {
        text += &format!("[nodes.n{node_index}]\n");
    }
    text
}

struct ScreenCorners {
    lower_left: DVec3,
    lower_right: DVec3,
    upper_left: DVec3,
}

/// Returns screens that are 3 m high, and together form an arc of 4 radians with a radius of 4 m.
fn create_screen_ring(screen_count: usize) -> impl Iterator<Item = ScreenCorners> {
    let get_floor_point = move |index: usize| {
        let (sin, cos) = (4.0 * index as f64 / screen_count as f64 - 2.0).sin_cos();
        dvec3(4.0 * sin, 0.0, -4.0 * cos)
    };
    (0..screen_count).map(move |index| ScreenCorners {
        lower_left: get_floor_point(index),
        lower_right: get_floor_point(index + 1),
        upper_left: get_floor_point(index) + DVec3::Y * 3.0,
    })
}

/// Returns a config in which each screen of the ring is a wall.
fn format_ring_config(screen_count: usize) -> String {
    let mut text = String::new();
    for (index, corners) in create_screen_ring(screen_count).enumerate() {
        let ScreenCorners { lower_left, lower_right, upper_left } = corners;
        text += &format!(
            "[walls.w{index}]\nlower_left = {lower_left}\nlower_right = {lower_right}\n\
             upper_left = {upper_left}\nresolution = [100, 200]\n"
        );
    }
    text
}

fn format_paraview_layout(screen_count: usize) -> String {
    let format_point = |point: DVec3| format!("{} {} {}", point.x, point.y, point.z);
    let mut machines = String::new();
    for ScreenCorners { lower_left, lower_right, upper_left } in create_screen_ring(screen_count) {
        machines += &format!(
            "<Machine LowerLeft='{}' LowerRight='{}' UpperRight='{}'/>",
            format_point(lower_left),
            format_point(lower_right),
            format_point(lower_right + upper_left - lower_left)
        );
    }
    format!("<pvx><Process Type='server'>{machines}</Process></pvx>")
}

fn format_trace(minutes: usize) -> String {
    let mut text = String::from("t,x,y,z,qx,qy,qz,qw\n");
    for index in 0..minutes * 60 * TRACE_SAMPLE_RATE {
        let time = index as f64 / TRACE_SAMPLE_RATE as f64;
        text += &format!("{time:.5},{:.5},1.7,{:.5},0,0,0,1\n", time.sin(), (0.7 * time).cos());
    }
    text
}
