//! Operating system services: clock, shutdown signals, file watching, windows, input devices,
//! the screen saver, the terminal progress bar and the systemd watchdog.

pub mod bare_display;
pub mod clock;
pub mod display_environment;
mod file_watcher;
pub mod gamepad;
#[cfg(target_os = "linux")]
mod hotplug;
mod keyboard;
mod line_writer;
pub mod monitors;
mod progress_bar;
mod screen_saver;
mod shutdown;
mod timer;
mod watchdog;
pub mod windows;
#[cfg(target_os = "linux")]
mod x_screens;

use std::time::Duration;

pub use file_watcher::FileWatcher;
pub use keyboard::Keyboard;
pub use line_writer::{LineOutput, LineWriter};
pub use progress_bar::create_progress_callback;
pub use shutdown::{
    CancellationToken, cancel_on_signals, cancel_on_stdin_close, sleep_unless_cancelled,
    wait_for_cancellation,
};
pub use timer::PreciseTimer;
pub use watchdog::SystemdWatchdog;
#[cfg(target_os = "linux")]
pub use x_screens::list_x_screens;

/// The interval at which an input device resends controls that are held, so that they do not time
/// out on the leader.
pub const CONTROLS_RESEND_INTERVAL: Duration = Duration::from_millis(50);

/// Lowers the scheduling priority of the calling thread and of the threads that it spawns later.
///
/// It has no effect outside Linux, where the nice value applies to the whole process.
pub fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    {
        const BACKGROUND_NICE_VALUE: i32 = 10;
        _ = rustix::process::setpriority_process(None, BACKGROUND_NICE_VALUE);
    }
}

/// Returns an error, because only Linux uses X11.
#[cfg(not(target_os = "linux"))]
pub fn list_x_screens(_server_name: &str) -> anyhow::Result<Vec<monitors::Desktop>> {
    anyhow::bail!("X11 is supported only on Linux")
}

/// Returns the peak resident set size of this process in MiB, or `None` without `/proc`.
pub fn read_peak_memory_mb() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kibibytes: f64 = value.trim_end_matches("kB").trim().parse().ok()?;
    Some(kibibytes / 1024.0)
}
