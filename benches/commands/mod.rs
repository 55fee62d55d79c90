//! The run time of each command, on inputs of a typical size and on inputs ten times as large.

mod inputs;

use std::hint::black_box;
use std::thread::sleep;
use std::time::Duration;

use cave_geometry::Rectangle;
use cave_test_support::configs::format_four_wall_config;
use glam::{DVec3, dvec3};

use self::inputs::{InputSize, LARGE_INPUTS, TYPICAL_INPUTS, write_inputs};
use crate::console::{issue_token, request_page};
use crate::harness::cluster::{create_site, start_simulated_tracker, start_wall_nodes};
use crate::harness::command::run_for_stdout;
use crate::harness::{get_elapsed_ms, now_ns};
use crate::support::{TestSite, now, wait_until};

const FAST_RUN_COUNT: usize = 21;
const DEFAULT_RUN_COUNT: usize = 5;
const SLOW_RUN_COUNT: usize = 1;
/// In a command's arguments, this stands for the suffix of the input size.
const SUFFIX_PLACEHOLDER: char = '#';

struct TimedCommand {
    arguments: &'static str,
    run_count: usize,
    may_fail: bool,
}

impl TimedCommand {
    const fn new(arguments: &'static str, run_count: usize) -> Self {
        Self { arguments, run_count, may_fail: false }
    }

    const fn allow_failure(self) -> Self {
        Self { may_fail: true, ..self }
    }

    fn measure_ms(&self, site: &TestSite, input_size: &InputSize) -> f64 {
        let arguments = self.arguments.replace(SUFFIX_PLACEHOLDER, input_size.suffix);
        let mut command = site.command(&format!("cave {arguments}"));
        measure_median_ms(self.run_count, || {
            if self.may_fail {
                command.output().unwrap();
            } else {
                run_for_stdout(&mut command);
            }
        })
    }
}

const TIMED_COMMANDS: [TimedCommand; 17] = [
    TimedCommand::new("check", FAST_RUN_COUNT),
    TimedCommand::new("frustum --eye 0.2,1.7,0", FAST_RUN_COUNT),
    TimedCommand::new("check --config blended#.toml", FAST_RUN_COUNT),
    TimedCommand::new("check --config walls#.toml", FAST_RUN_COUNT),
    TimedCommand::new("frustum --config walls#.toml", FAST_RUN_COUNT),
    TimedCommand::new("import layout#.pvx", FAST_RUN_COUNT),
    TimedCommand::new("track predict trace#.csv --ahead-ms 30", DEFAULT_RUN_COUNT),
    TimedCommand::new("render front --config blended#.toml --out a.png", DEFAULT_RUN_COUNT),
    TimedCommand::new("render --config walls#.toml --out a.png", DEFAULT_RUN_COUNT),
    TimedCommand::new("seams --config walls#.toml", SLOW_RUN_COUNT),
    TimedCommand::new("sim --config walls#.toml --headless --out a.png", DEFAULT_RUN_COUNT),
    TimedCommand::new(
        "sim --trace trace#.csv --time 300 --headless --out a.png",
        DEFAULT_RUN_COUNT,
    ),
    TimedCommand::new("scene city#.glb", DEFAULT_RUN_COUNT),
    TimedCommand::new("scene terrain#.glb", DEFAULT_RUN_COUNT),
    // The software rasteriser draws at most two million objects.
    TimedCommand::new("render front --scene city#.glb --out a.png", SLOW_RUN_COUNT).allow_failure(),
    TimedCommand::new("render front --scene terrain#.glb --out a.png", SLOW_RUN_COUNT),
    // The benchmark machine has no monitor.
    TimedCommand::new("doctor --config walls#.toml", DEFAULT_RUN_COUNT).allow_failure(),
];

pub fn run() {
    measure_offline_commands();
    measure_first_frame();
    measure_operator_commands();
    measure_off_axis_matrix();
}

fn measure_median_ms(run_count: usize, mut action: impl FnMut()) -> f64 {
    let mut times_ms = Vec::new();
    for _ in 0..run_count {
        let start_time = now();
        action();
        times_ms.push(get_elapsed_ms(start_time));
    }
    times_ms.sort_by(f64::total_cmp);
    times_ms[run_count / 2]
}

fn measure_offline_commands() {
    let site = TestSite::new(&format_four_wall_config("resolution = [320, 320]"));
    write_inputs(&site, &TYPICAL_INPUTS);
    write_inputs(&site, &LARGE_INPUTS);
    println!("| Command | Typical | Ten times | Ratio |\n|---|---|---|---|");
    for command in TIMED_COMMANDS {
        let arguments = command.arguments;
        let typical_ms = command.measure_ms(&site, &TYPICAL_INPUTS);
        if arguments.contains(SUFFIX_PLACEHOLDER) {
            let large_ms = command.measure_ms(&site, &LARGE_INPUTS);
            let ratio = large_ms / typical_ms;
            println!("| {arguments} | {typical_ms:.1} | {large_ms:.1} | {ratio:.1}x |");
        } else {
            println!("| {arguments} | {typical_ms:.1} | | |");
        }
    }
}

/// Measures the time from the start of a single node to its first present. The first start fills
/// Mesa's shader cache.
fn measure_first_frame() {
    let site = TestSite::new(&format_four_wall_config(""));
    let command_line = "env MESA_SHADER_CACHE_DIR=. cave run front --headless --frame-log -";
    for cache_state in ["empty", "full", "full", "full"] {
        let start_ns = now_ns();
        let node = site.spawn("front", command_line);
        let presented_ns = wait_until("the first frame", || {
            node.read_frame_log().first().map(|entry| entry.presented_ns)
        });
        let delay = Duration::from_nanos(presented_ns - start_ns);
        println!("first frame of a node, {cache_state} cache: {} ms", delay.as_millis());
    }
}

/// Measures the commands and console requests that need a running room.
fn measure_operator_commands() {
    let site = create_site(0, "");
    let _tracker = start_simulated_tracker(&site);
    let _nodes = start_wall_nodes(&site);
    for arguments in
        ["status", "pattern off", "set --dark off", "tell clear", "load a.obj", "console"]
    {
        let mut command = site.command(&format!("cave {arguments}"));
        let median_ms = measure_median_ms(DEFAULT_RUN_COUNT, || {
            run_for_stdout(&mut command);
        });
        println!("{arguments}: {median_ms:.0} ms");
    }
    let token = issue_token(&site);
    for path in ["", "api/status", "api/thumbnails", "metrics"] {
        let mut max_ms = 0.0_f64;
        for _ in 0..3 {
            // The console caches its responses, and this delay lets them expire.
            sleep(Duration::from_secs(1));
            let start_time = now();
            request_page(&token, path);
            max_ms = max_ms.max(get_elapsed_ms(start_time));
        }
        println!("GET /{path}: at most {max_ms:.0} ms");
    }
}

fn measure_off_axis_matrix() {
    let wall = Rectangle::from_corners(DVec3::ZERO, DVec3::X, DVec3::Y).unwrap();
    // The milliseconds for a million matrices equal the nanoseconds for one.
    let nanoseconds = measure_median_ms(DEFAULT_RUN_COUNT, || {
        for step in 0..1_000_000_u32 {
            let eye_position = dvec3(0.5, 0.5, 1.0 + f64::from(step));
            black_box(wall.camera(eye_position, 0.05, None).clip_from_world());
        }
    });
    println!("the library's off-axis matrix: {nanoseconds:.0} ns");
}
