//! The benchmark's settings, from environment variables.

use std::env;
use std::str::FromStr;

use super::runs::RUNS;
use crate::modelled_room::layer::{Blocking, Driver};

/// Names of runs, separated by commas. Default: all.
const RUNS_VARIABLE: &str = "CAVE_SCANOUT_RUNS";
/// Parts of driver names, such as `gpu-2-untimed` or `-timed`, separated by commas. Default: all.
const DRIVERS_VARIABLE: &str = "CAVE_SCANOUT_DRIVERS";
/// The length of a steady measurement, in refreshes.
const FRAME_COUNT_VARIABLE: &str = "CAVE_SCANOUT_FRAMES";
/// A delay in the application's `draw`.
const DRAW_DELAY_VARIABLE: &str = "CAVE_SCANOUT_DRAW_DELAY_MS";
/// The modelled driver's `latch_ms`.
const LATCH_VARIABLE: &str = "CAVE_SCANOUT_LATCH_MS";
/// The modelled driver's `queue_count`.
const QUEUE_COUNT_VARIABLE: &str = "CAVE_SCANOUT_QUEUES";
const DEFAULT_FRAME_COUNT: u32 = 210;

pub struct Settings {
    run_names: Option<Vec<String>>,
    pub drivers: Vec<Driver>,
    pub frame_count: u32,
    pub draw_delay_ms: u64,
}

impl Settings {
    pub fn from_env() -> Self {
        let run_names = read_list(RUNS_VARIABLE);
        let known_names = RUNS.map(|run| run.name);
        for name in run_names.iter().flatten() {
            assert!(
                known_names.contains(&name.as_str()),
                "{RUNS_VARIABLE}: {name} is not in {known_names:?}"
            );
        }
        let mut drivers = list_drivers();
        if let Some(patterns) = read_list(DRIVERS_VARIABLE) {
            drivers.retain(|driver| patterns.iter().any(|part| driver.to_string().contains(part)));
            assert!(!drivers.is_empty(), "{DRIVERS_VARIABLE}: no driver matches {patterns:?}");
        }
        Self {
            run_names,
            drivers,
            frame_count: read_number(FRAME_COUNT_VARIABLE, DEFAULT_FRAME_COUNT),
            draw_delay_ms: read_number(DRAW_DELAY_VARIABLE, 0),
        }
    }

    pub fn is_run_selected(&self, run_name: &str) -> bool {
        self.run_names.as_ref().is_none_or(|names| names.iter().any(|name| name == run_name))
    }
}

fn list_drivers() -> Vec<Driver> {
    let base = Driver {
        latch_ms: read_number(LATCH_VARIABLE, Driver::DEFAULT.latch_ms),
        queue_count: read_number(QUEUE_COUNT_VARIABLE, Driver::DEFAULT.queue_count),
        ..Driver::DEFAULT
    };
    let mut drivers = Vec::new();
    for blocking in [Blocking::Acquire, Blocking::Present, Blocking::Gpu] {
        for image_count in [2, 3] {
            for has_timing in [true, false] {
                drivers.push(Driver { blocking, image_count, has_timing, ..base });
            }
        }
    }
    drivers
}

fn read_list(variable: &str) -> Option<Vec<String>> {
    Some(env::var(variable).ok()?.split(',').map(String::from).collect())
}

fn read_number<T: FromStr>(variable: &str, default: T) -> T {
    match env::var(variable) {
        Ok(text) => text.parse().unwrap_or_else(|_| panic!("{variable}: {text} is not a number")),
        Err(_) => default,
    }
}
