//! Fixtures for tests and benchmarks that run `cave` as a child process.
//!
//! Tests run in parallel, so each one gets its own directory and its own loopback IP address.
//! Every wait has a deadline.

mod frame_log;
mod loopback;
mod process;
mod site;
mod wait;

use std::path::Path;

use cave_room::config::Config;
use image::RgbImage;

pub use frame_log::FrameLogEntry;
pub use loopback::{allocate_addresses, send_udp};
pub use process::Process;
pub use site::{TestSite, example_path};
pub use wait::{now, now_ns, wait_until, wait_until_true};

/// Parses `text` as `cave.toml`, and panics with the diagnostics if it is invalid.
#[track_caller]
pub fn parse_config(text: &str) -> Config {
    match Config::parse(text, Path::new("cave.toml")) {
        Ok(config) => config,
        Err(error) => panic!("{error}"),
    }
}

/// Returns the largest absolute difference between corresponding channels of two images.
#[track_caller]
pub fn compute_max_difference(first: &RgbImage, second: &RgbImage) -> u8 {
    assert_eq!(first.dimensions(), second.dimensions());
    first.iter().zip(second.iter()).map(|(left, right)| left.abs_diff(*right)).max().unwrap()
}
