//! Reports a loader's progress to a callback.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::load_guard::reserve_memory;

/// The number of steps from 0 to 1, which bounds the number of callbacks for one file.
const STEP_COUNT: u32 = 1000;
/// The most memory that parsing one byte of a file usually takes.
const MEMORY_PER_PARSED_BYTE: usize = 4;

/// The progress of loading one model file.
#[derive(Clone, Copy, Debug)]
pub struct LoadProgress<'a> {
    /// The name of the file, without its directory. It may contain control characters.
    pub file_name: &'a str,
    /// From 0 to 1. The first report is 0. Only the last report is 1; it is also sent on failure.
    pub fraction: f32,
}

/// Receives [`LoadProgress`] reports, possibly from several worker threads at once.
pub type ProgressCallback<'a> = &'a (dyn Fn(LoadProgress<'_>) + Sync);

/// Counts completed work, by default in bytes of the model file. Reports completion when dropped.
pub(super) struct ProgressReporter<'a> {
    file_name: String,
    callback: ProgressCallback<'a>,
    total: AtomicU64,
    completed: AtomicU64,
    last_reported_step: AtomicU32,
}

impl<'a> ProgressReporter<'a> {
    pub fn start(file_name: &str, total: u64, callback: ProgressCallback<'a>) -> Self {
        let reporter = Self {
            file_name: file_name.to_owned(),
            callback,
            total: AtomicU64::new(total),
            completed: AtomicU64::new(0),
            last_reported_step: AtomicU32::new(0),
        };
        reporter.report_step(0);
        reporter
    }

    pub fn set_total(&self, total: u64) {
        self.total.store(total, Relaxed);
    }

    pub fn set_completed(&self, completed: u64) {
        self.completed.store(completed, Relaxed);
        self.report_if_advanced(completed);
    }

    /// Also ends the load if it is cancelled, or lacks the memory to parse as much again.
    pub fn add_completed(&self, amount: u64) {
        reserve_memory("the geometry", MEMORY_PER_PARSED_BYTE * amount as usize);
        let previous = self.completed.fetch_add(amount, Relaxed);
        self.report_if_advanced(previous + amount);
    }

    fn report_if_advanced(&self, completed: u64) {
        let fraction = completed as f64 / self.total.load(Relaxed).max(1) as f64;
        let step = ((fraction * f64::from(STEP_COUNT)) as u32).min(STEP_COUNT - 1);
        let previous_step = self.last_reported_step.fetch_max(step, Relaxed);
        if step > previous_step {
            self.report_step(step);
        }
    }

    fn report_step(&self, step: u32) {
        let fraction = step as f32 / STEP_COUNT as f32;
        (self.callback)(LoadProgress { file_name: &self.file_name, fraction });
    }
}

impl Drop for ProgressReporter<'_> {
    fn drop(&mut self) {
        self.report_step(STEP_COUNT);
    }
}
