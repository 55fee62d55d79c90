//! Code that the benchmarks share: running `cave`, starting a cluster, and analysing frame logs.

pub mod cluster;
pub mod command;
pub mod frame_statistics;
pub mod network_namespace;
pub mod packet_loss;

use std::time::Duration;

use crate::support::now;
pub use crate::support::now_ns;

/// Returns the milliseconds since `start_time`, which is a value of [`now`].
pub fn get_elapsed_ms(start_time: Duration) -> f64 {
    (now() - start_time).as_secs_f64() * 1e3
}

pub fn ms_from_ns(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e6
}
