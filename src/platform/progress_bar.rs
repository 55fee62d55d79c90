//! A terminal progress bar for model loading.

use std::sync::{Mutex, PoisonError};

use cave_scene::LoadProgress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const STEP_COUNT: u64 = 1000;

/// Returns a callback that shows one progress bar for each file in turn, and clears it when that
/// file is complete. Nothing is drawn unless standard error is a terminal.
pub fn create_progress_callback() -> impl Fn(LoadProgress<'_>) + Sync {
    let current_bar = Mutex::new(None);
    move |progress| {
        let mut current_bar = current_bar.lock().unwrap_or_else(PoisonError::into_inner);
        if progress.fraction >= 1.0 {
            *current_bar = None;
            return;
        }
        let bar = current_bar.get_or_insert_with(|| create_bar(progress.file_name));
        bar.set_position((progress.fraction * STEP_COUNT as f32) as u64);
    }
}

/// Returns a bar that clears itself when it is dropped.
fn create_bar(file_name: &str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {percent}%")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(STEP_COUNT)
        .with_finish(ProgressFinish::AndClear)
        .with_style(style)
        .with_message(file_name.replace(char::is_control, "?"))
}
