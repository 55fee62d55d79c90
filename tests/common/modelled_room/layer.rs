//! Installs, configures and controls the display layer in a site's directory.

use std::{fmt, fs};

use serde::Serialize;
use serde_json::json;

use super::logs::{Flip, JsonLines};
use crate::support::{TestSite, example_path};

const DISPLAY_LAYER_NAME: &str = "VK_LAYER_CAVE_display";
const VALIDATION_LAYER_NAME: &str = "VK_LAYER_KHRONOS_validation";
const SYSTEM_LAYER_DIRECTORY: &str = "/usr/share/vulkan/explicit_layer.d";

/// Where the modelled driver waits for the display.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Blocking {
    Acquire,
    Present,
    Gpu,
}

/// The layer's `config::Driver`, which documents the fields.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Driver {
    pub blocking: Blocking,
    pub image_count: usize,
    pub has_timing: bool,
    pub has_barrier: bool,
    pub layer_count: u32,
    pub queue_count: u32,
    pub latch_ms: f64,
}

impl Driver {
    pub const DEFAULT: Self = Self {
        blocking: Blocking::Acquire,
        image_count: 3,
        has_timing: true,
        has_barrier: true,
        layer_count: 1,
        queue_count: 16,
        latch_ms: 0.0,
    };
    /// One queue, two images, no present timing, and a wait on the GPU.
    pub const MINIMAL: Self = Self {
        blocking: Blocking::Gpu,
        image_count: 2,
        has_timing: false,
        queue_count: 1,
        ..Self::DEFAULT
    };
}

impl fmt::Display for Driver {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let timing = if self.has_timing { "timed" } else { "untimed" };
        write!(formatter, "{}-{}-{timing}", self.blocking, self.image_count)
    }
}

/// The layer's `config::Display`.
#[derive(Serialize)]
pub struct ModelledDisplay {
    pub name: String,
    pub extent: [u32; 2],
    pub refresh_rate: f64,
    pub phase: f64,
}

/// The layer's `config::Control`. Each field lists display names.
#[derive(Default, Serialize)]
pub struct Control<'a> {
    pub blanked: &'a [&'a str],
    pub hung: &'a [&'a str],
    pub captured: &'a [&'a str],
}

/// The Vulkan layers of a process.
#[derive(Clone, Copy, PartialEq)]
pub enum LayerStack {
    Display,
    /// Khronos validation, with synchronization validation. It reports on standard output.
    Validation,
    ValidationOverDisplay,
}

impl LayerStack {
    /// Returns the start of a command line for a site that [`install_layer`] has prepared.
    pub fn format_command_prefix(self) -> String {
        let layer_names = match self {
            Self::Display => DISPLAY_LAYER_NAME.into(),
            Self::Validation => VALIDATION_LAYER_NAME.into(),
            Self::ValidationOverDisplay => format!("{VALIDATION_LAYER_NAME}:{DISPLAY_LAYER_NAME}"),
        };
        // Some loaders order the layers by their directories, and others by their names' order.
        format!(
            "env VK_LAYER_PATH={SYSTEM_LAYER_DIRECTORY}:layers VK_INSTANCE_LAYERS={layer_names} \
             VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT \
             CAVE_DISPLAY_LAYER=display-layer.json"
        )
    }
}

/// Writes the layer's manifest and config, and returns its flip log.
pub fn install_layer(
    site: &TestSite,
    driver: Driver,
    displays: &[ModelledDisplay],
) -> JsonLines<Flip> {
    let manifest = json!({
        "file_format_version": "1.2.0",
        "layer": {
            "name": DISPLAY_LAYER_NAME,
            "type": "GLOBAL",
            "library_path": example_path("libdisplay_layer.so"),
            "api_version": "1.3.281",
            "implementation_version": "1",
            "description": "Models vsync displays",
        },
    });
    site.write("layers/display.json", manifest.to_string());
    let config = json!({ "directory": site.path(""), "displays": displays, "driver": driver });
    site.write("display-layer.json", config.to_string());
    JsonLines::new(site.path("flips.jsonl"))
}

/// Replaces the controls, which apply from the next refresh on.
pub fn set_control(site: &TestSite, control: &Control) {
    let temporary_path = site.write("control.tmp", serde_json::to_string(control).unwrap());
    fs::rename(temporary_path, site.path("control.json")).unwrap();
}
