//! The layer's settings, and the controls that a test can change while a process runs.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, io};

use serde::Deserialize;

/// This environment variable holds a [`Config`] as JSON, or the path of a file that does.
const CONFIG_VARIABLE: &str = "CAVE_DISPLAY_LAYER";
const CONTROL_FILE_NAME: &str = "control.json";

pub static CONFIG: LazyLock<Config> = LazyLock::new(|| match read_config() {
    Ok(config) => config,
    Err(error) => panic!("invalid {CONFIG_VARIABLE}: {error}"),
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// An existing directory for the flip log, the control file and the barrier's journal.
    /// Processes with the same directory share a present barrier.
    pub directory: PathBuf,
    pub displays: Vec<Display>,
    #[serde(default)]
    pub driver: Driver,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Display {
    pub name: String,
    /// A swapchain belongs to the first display that has its extent, or that has no `extent`.
    pub extent: Option<[u32; 2]>,
    /// In hertz.
    pub refresh_rate: f64,
    /// The offset of the refresh grid from time 0, in refreshes. Displays with the same rate and
    /// phase are genlocked, in whichever process.
    #[serde(default)]
    pub phase: f64,
}

impl Display {
    pub fn compute_refresh_ns(&self, refresh_index: u64) -> u64 {
        ((refresh_index as f64 + self.phase) * 1e9 / self.refresh_rate) as u64
    }

    /// Returns the index of the first refresh after `time_ns`.
    pub fn find_next_refresh(&self, time_ns: u64) -> u64 {
        (time_ns as f64 * self.refresh_rate / 1e9 - self.phase) as u64 + 1
    }

    /// Whether a blanked display flips at this refresh, which it does once a second.
    pub fn is_blanked_refresh(&self, refresh_index: u64) -> bool {
        refresh_index.is_multiple_of(self.refresh_rate.round().max(1.0) as u64)
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Driver {
    /// The exact number of images of every swapchain.
    pub image_count: u32,
    pub blocking: Blocking,
    /// Whether `VK_KHR_present_id` and `VK_KHR_present_wait` are offered.
    pub has_timing: bool,
    /// Whether `VK_NV_present_barrier` is offered.
    pub has_barrier: bool,
    /// The surfaces' `maxImageArrayLayers`.
    pub layer_count: u32,
    /// The number of queues of family 0.
    pub queue_count: u32,
    /// How long before a refresh the wait semaphores of a present must have signalled.
    pub latch_ms: f64,
}

impl Default for Driver {
    fn default() -> Self {
        Self {
            image_count: 3,
            blocking: Blocking::Acquire,
            has_timing: true,
            has_barrier: false,
            layer_count: 1,
            queue_count: 1,
            latch_ms: 0.0,
        }
    }
}

impl Driver {
    pub fn latch_ns(&self) -> u64 {
        (self.latch_ms * 1e6) as u64
    }
}

/// Where an application waits for the display.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Blocking {
    /// Acquire returns when a flip has released an image.
    Acquire,
    /// Present returns when some image is neither queued nor on screen.
    Present,
    /// Acquire returns at once. Its semaphore and fence signal when the image is released.
    Gpu,
}

/// The content of `control.json`, which is read at every refresh, and so must be replaced
/// atomically. Each field lists display names.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Control {
    /// These flip once a second, as Xorg's blanked outputs do.
    pub blanked: Vec<String>,
    /// The presents of these do not reach the barrier. Swapchains without it are unaffected.
    pub hung: Vec<String>,
    /// The flip log has every pixel of these.
    pub captured: Vec<String>,
}

impl Control {
    pub fn read() -> Self {
        match fs::read(CONFIG.directory.join(CONTROL_FILE_NAME)) {
            Ok(json) => serde_json::from_slice(&json).expect("invalid control file"),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::default(),
            Err(error) => panic!("cannot read {CONTROL_FILE_NAME}: {error}"),
        }
    }
}

fn read_config() -> Result<Config, Box<dyn std::error::Error>> {
    let value = env::var(CONFIG_VARIABLE)?;
    let json = if value.trim_start().starts_with('{') { value } else { fs::read_to_string(value)? };
    Ok(serde_json::from_str(&json)?)
}
