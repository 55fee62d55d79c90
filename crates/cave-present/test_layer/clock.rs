//! `CLOCK_MONOTONIC`, which all processes of a machine share.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

pub fn now_ns() -> u64 {
    let time = Duration::try_from(clock_gettime(ClockId::Monotonic));
    time.expect("CLOCK_MONOTONIC is not negative").as_nanos() as u64
}
