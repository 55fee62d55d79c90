//! The simulator's own CPU time: the work of its thread in one frame, except drawing the walls.

use std::fs;

use crate::harness::command::{create_cave_command, run_for_json};
use crate::models::city;

const CITY_CONFIG: &str = "[room]\nwidth = 3\ndepth = 3\nheight = 3\n\
    [walls.front]\n[walls.left]\n[walls.right]\n[walls.floor]\n\
    [scene]\nfile = 'city.glb'\nplace = 'as-is'\n";

struct Case {
    name: &'static str,
    frame_count: u32,
    arguments: &'static str,
}

const CASES: [Case; 7] = [
    Case { name: "Room", frame_count: 100, arguments: "--keys t" },
    Case { name: "Unfolded", frame_count: 100, arguments: "--keys t --view unfolded" },
    Case { name: "Eye", frame_count: 40, arguments: "--keys t --view eye" },
    Case {
        name: "Room in a city of 100,000 objects, with the overlay",
        frame_count: 20,
        arguments: "--keys tom --config city.toml",
    },
    Case { name: "Lab: plane", frame_count: 300, arguments: "--lab" },
    Case { name: "Lab: culling", frame_count: 300, arguments: "--lab --keys xt" },
    Case { name: "Lab: clipping", frame_count: 300, arguments: "--lab --keys xx" },
];

pub fn run() {
    let directory = tempfile::tempdir().unwrap();
    city::write_glb(&directory.path().join("city.glb"), 100_000, city::DEFAULT_LAYOUT);
    fs::write(directory.path().join("city.toml"), CITY_CONFIG).unwrap();
    println!("| View | Own CPU ms: median (p99) |\n|---|---|");
    for case in CASES {
        let mut command = create_cave_command();
        command.args(["sim", "--headless", "--out", "sim.png"]);
        command.args(["--frames", &case.frame_count.to_string()]);
        command.args(case.arguments.split(' '));
        let result = run_for_json(command.current_dir(&directory).env_remove("CAVE_CONFIG"));
        let median = result["own_cpu_ms"]["p50"].as_f64().unwrap();
        let p99 = result["own_cpu_ms"]["p99"].as_f64().unwrap();
        println!("| {} | {median:.2} ({p99:.2}) |", case.name);
    }
}
