//! The cost of an application's objects for each frame, and of its state for the frame rate.

use std::env;
use std::thread::sleep;
use std::time::Duration;

use cave_node::app::{App, Drawing, Input};
use cave_test_support::configs::{WALL_NAMES, format_four_wall_config};

use crate::harness::cluster::{create_site, start_simulated_tracker, wait_for_frame_lock};
use crate::harness::frame_statistics::{FrameRecording, compute_present_intervals_ms};
use crate::percentiles::Percentiles;
use crate::support::{TestSite, example_path};

/// If this environment variable is set, as `TOTAL_BYTES,CHANGED_BYTES`, the benchmark executable
/// runs as a node of [`LargeStateApp`].
pub const STATE_SIZE_VARIABLE: &str = "CAVE_BENCH_STATE_SIZE";

struct StateSize {
    total_bytes: usize,
    /// The number of bytes that change in every frame.
    changed_bytes: usize,
}

const STATE_SIZES: [StateSize; 6] = [
    StateSize { total_bytes: 1000, changed_bytes: 100 },
    StateSize { total_bytes: 100_000, changed_bytes: 100_000 },
    StateSize { total_bytes: 1_000_000, changed_bytes: 100 },
    StateSize { total_bytes: 1_000_000, changed_bytes: 1_000_000 },
    StateSize { total_bytes: 10_000_000, changed_bytes: 100 },
    StateSize { total_bytes: 16_000_000, changed_bytes: 16_000_000 },
];

impl StateSize {
    fn from_env() -> Self {
        let value = env::var(STATE_SIZE_VARIABLE).unwrap();
        let (total_bytes, changed_bytes) = value.split_once(',').unwrap();
        Self {
            total_bytes: total_bytes.parse().unwrap(),
            changed_bytes: changed_bytes.parse().unwrap(),
        }
    }
}

/// An application whose state is a list of points, some of which change in every frame.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct LargeStateApp {
    points: Vec<[f32; 3]>,
}

impl App for LargeStateApp {
    fn update(&mut self, input: &mut Input) {
        const POINT_BYTES: usize = size_of::<[f32; 3]>();
        let state_size = StateSize::from_env();
        self.points.resize(state_size.total_bytes / POINT_BYTES, [1.0; 3]);
        self.points[..state_size.changed_bytes / POINT_BYTES].fill([input.time as f32; 3]);
    }

    fn draw(&self, _: &mut Drawing) {}
}

pub fn run() {
    measure_galaxy_example();
    println!("\n| State, bytes | Changed in each frame | Between presents |\n|---|---|---|");
    for state_size in STATE_SIZES {
        measure_state_replication(state_size);
    }
}

fn measure_galaxy_example() {
    let wall_keys = "resolution = [640, 400]\nstereo = 'side-by-side'";
    let site = TestSite::new(&format_four_wall_config(wall_keys));
    for _ in 0..3 {
        let result = site.run_json(&format!("{} bench --frames 40", example_path("galaxy")));
        println!("galaxy: cpu_ms {}, of which app_ms {}", result["cpu_ms"], result["app_ms"]);
    }
}

fn measure_state_replication(StateSize { total_bytes, changed_bytes }: StateSize) {
    let site = create_site(0, "");
    let _tracker = start_simulated_tracker(&site);
    let program = format!(
        "env {STATE_SIZE_VARIABLE}={total_bytes},{changed_bytes} {}",
        env::current_exe().unwrap().display()
    );
    let nodes = WALL_NAMES
        .map(|name| site.spawn(name, &format!("{program} run {name} --headless --frame-log -")));
    wait_for_frame_lock(&site, nodes.len());
    let recording = FrameRecording::record(&nodes, || sleep(Duration::from_secs(5)));
    let intervals_ms =
        Percentiles::from_samples(compute_present_intervals_ms(&recording.logs[0])).unwrap();
    let unlocked_count = recording.logs.iter().flatten().filter(|entry| !entry.locked).count();
    println!("| {total_bytes} | {changed_bytes} | {intervals_ms}; {unlocked_count} out of lock |");
}
