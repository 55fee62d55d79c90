//! Queries what the driver offers for a node's windows, without running the node.

use anyhow::{Context, Result};
use cave_present::{DeviceOptions, Surface};
use cave_room::config::{Config, SwapBarrier};
use serde::{Deserialize, Serialize};

use super::local_projectors::{ProjectorsByWindow, count_layers, format_wall_names};
use super::render_targets::{list_adapter_indices, open_devices};
use crate::platform::windows::{WindowHandle, WindowRequest, run_event_loop};
use crate::platform::{CancellationToken, Keyboard};

/// Whether the driver offers a feature that the config requires for one window.
#[derive(Serialize, Deserialize)]
pub struct FeatureSupport {
    /// The names of the window's walls.
    pub walls: String,
    pub feature: DriverFeature,
    pub is_supported: bool,
    /// The adapter that drives the window.
    pub adapter_name: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum DriverFeature {
    QuadBuffer,
    HardwareBarrier,
}

/// Opens `window_requests`, one for each group of `projectors`, and closes them after the query.
pub(super) fn probe_windows(
    config: &Config,
    projectors: &ProjectorsByWindow,
    window_requests: Vec<WindowRequest>,
) -> Result<Vec<FeatureSupport>> {
    let shutdown = CancellationToken::new();
    let mut result = None;
    run_event_loop(window_requests, &shutdown, Keyboard::new(|_| {}), |windows| {
        result = Some(query_features(config, projectors, &windows));
        shutdown.cancel();
    })?;
    result.context("no window was opened")?
}

/// Creates no swapchain images, so it neither presents nor joins the hardware barrier. A window
/// whose monitor is missing is skipped.
fn query_features(
    config: &Config,
    projectors: &ProjectorsByWindow,
    windows: &[WindowHandle],
) -> Result<Vec<FeatureSupport>> {
    let instance = cave_present::create_instance();
    let adapter_indices = list_adapter_indices(projectors);
    let uses_hardware_barrier = config.cluster.swap_barrier == SwapBarrier::Hardware;
    let options = DeviceOptions { window_count: windows.len(), uses_hardware_barrier };
    let devices = open_devices(&instance, &adapter_indices, windows, options)?;
    let mut results = Vec::new();
    for (window, group) in windows.iter().zip(projectors.iter()) {
        let Some(state) = window.get_state() else { continue };
        let adapter_index = group[0].projector.gpu.unwrap_or(0);
        let device = &devices[adapter_indices.partition_point(|&index| index < adapter_index)];
        let surface = Surface::new(&instance, state.window)?;
        let capabilities = device.create_swapchain(surface)?.capabilities();
        let mut add_result = |feature, is_supported| {
            let walls = format_wall_names(config, group);
            let adapter_name = device.gpu().name();
            results.push(FeatureSupport { walls, feature, is_supported, adapter_name });
        };
        let layer_count = count_layers(group);
        if layer_count > 1 {
            add_result(DriverFeature::QuadBuffer, capabilities.max_layer_count >= layer_count);
        }
        if uses_hardware_barrier {
            add_result(DriverFeature::HardwareBarrier, capabilities.supports_hardware_barrier);
        }
    }
    Ok(results)
}
