//! Runs the simulator in a desktop window, with eframe.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use cave_render::{Gpu, NO_DEVICE_MESSAGE};
use eframe::egui::{Key, Ui, ViewportBuilder, ViewportCommand};
use eframe::egui_wgpu::{SurfaceConfig, WgpuConfiguration, WgpuSetupCreateNew};
use glam::UVec2;

use super::simulator::{SimOptions, SimResult, Simulator};
use super::view_texture::RenderContext;
use crate::platform::clock;

struct SimulatorWindow<'a> {
    simulator: Simulator,
    frame_limit: Option<u32>,
    previous_frame_time: Duration,
    /// Set once, when the run ends.
    result: &'a mut Option<Result<SimResult>>,
}

/// Opens the window, and blocks until it is closed or `options.frame_limit` is reached.
pub fn run_window(options: SimOptions) -> Result<SimResult> {
    let native_options = create_native_options(options.size);
    let frame_limit = options.frame_limit;
    let mut result = None;
    let mut startup_error = None;
    let create_window: eframe::AppCreator = Box::new(|creation| {
        let state = creation.wgpu_render_state.clone().ok_or(NO_DEVICE_MESSAGE)?;
        let gpu = Gpu::from_device(state.adapter, state.device, state.queue);
        let render_context = RenderContext::new(gpu, state.renderer);
        match Simulator::new(&creation.egui_ctx, render_context, options) {
            Ok(simulator) => Ok(Box::new(SimulatorWindow {
                simulator,
                frame_limit,
                previous_frame_time: clock::now(),
                result: &mut result,
            })),
            Err(error) => {
                // eframe wraps the error, which would hide the type that selects the exit status.
                let message = error.to_string();
                startup_error = Some(error);
                Err(message.into())
            }
        }
    });
    let run_result = eframe::run_native("cave sim", native_options, create_window);
    if let Some(error) = startup_error {
        return Err(error);
    }
    match run_result {
        Ok(()) => result.context("the window was never opened")?,
        Err(eframe::Error::WinitEventLoop(error)) if result.is_none() => {
            tracing::debug!("cannot create the event loop: {error}");
            Err(anyhow!(
                "there is no display; set DISPLAY or WAYLAND_DISPLAY, or save an image with \
                 `cave sim --headless --out FILE.png`"
            ))
        }
        Err(eframe::Error::Wgpu(error)) => Err(anyhow!("{NO_DEVICE_MESSAGE}: {error}")),
        Err(error) => Err(anyhow!("the window failed: {error}")),
    }
}

/// Makes eframe create its device with the features and limits that the renderer needs.
fn create_native_options(size: UVec2) -> eframe::NativeOptions {
    let setup = WgpuSetupCreateNew {
        instance_descriptor: Gpu::instance_descriptor(),
        device_descriptor: Arc::new(|adapter| Gpu::device_descriptor(adapter, Default::default())),
        ..WgpuSetupCreateNew::without_display_handle()
    };
    eframe::NativeOptions {
        viewport: ViewportBuilder::default().with_inner_size(size.as_vec2().to_array()),
        wgpu_options: WgpuConfiguration {
            wgpu_setup: setup.into(),
            surface: SurfaceConfig::LOW_LATENCY,
            ..Default::default()
        },
        // The pixels of the walls must be displayed unchanged.
        dithering: false,
        ..Default::default()
    }
}

impl SimulatorWindow<'_> {
    fn run_frame(&mut self, ui: &mut Ui) -> Result<()> {
        let now = clock::now();
        self.simulator.begin_frame(now - self.previous_frame_time);
        self.previous_frame_time = now;
        self.simulator.show_frame(ui)?;
        self.simulator.render_context.gpu.check_device()?;
        Ok(())
    }
}

impl eframe::App for SimulatorWindow<'_> {
    fn ui(&mut self, ui: &mut Ui, _: &mut eframe::Frame) {
        if self.result.is_some() {
            return;
        }
        let frame_result = self.run_frame(ui);
        let frame_count = self.simulator.frame_count();
        let has_reached_limit = self.frame_limit.is_some_and(|limit| frame_count >= limit);
        let is_escape_pressed = ui.input(|input| input.key_pressed(Key::Escape));
        if frame_result.is_err() || has_reached_limit || is_escape_pressed {
            *self.result = Some(frame_result.map(|()| self.simulator.create_result()));
            ui.ctx().send_viewport_cmd(ViewportCommand::Close);
        } else if self.frame_limit.is_some() {
            ui.ctx().request_repaint();
        }
    }

    fn on_exit(&mut self) {
        if self.result.is_none() {
            *self.result = Some(Ok(self.simulator.create_result()));
        }
    }
}
