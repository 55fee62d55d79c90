//! Renders the simulator's window to an image, without a display.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cave_render::{Gpu, begin_black_pass};
use eframe::egui::mutex::RwLock;
use eframe::egui::{self, FullOutput, Pos2, RawInput, Rect};
use eframe::egui_wgpu::{self, RendererOptions, ScreenDescriptor};
use image::RgbImage;

use super::simulator::{SimOptions, SimResult, Simulator};
use super::view_texture::RenderContext;

/// egui blends sRGB-encoded values, so the target must not convert them.
const TARGET_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;
/// The clock advances by this much in each frame, so that the result is deterministic.
const FRAME_PERIOD: Duration = Duration::from_nanos(1_000_000_000 / 60);

/// Draws `options.frame_limit` frames, or one, and returns the image of the last.
pub fn render_headless(options: SimOptions) -> Result<(RgbImage, SimResult)> {
    let gpu = Gpu::open_headless()?;
    let usage = wgpu::TextureUsages::COPY_SRC;
    let texture = gpu.create_texture("simulator image", options.size, TARGET_FORMAT, usage)?;
    let target = texture.create_view(&Default::default());
    let renderer_options = RendererOptions { dithering: false, ..Default::default() };
    let egui_renderer = egui_wgpu::Renderer::new(&gpu.device, TARGET_FORMAT, renderer_options);
    let render_context = RenderContext::new(gpu.clone(), Arc::new(RwLock::new(egui_renderer)));

    let screen_rect = Rect::from_min_size(Pos2::ZERO, options.size.as_vec2().to_array().into());
    let frame_count = options.frame_limit.unwrap_or(1);
    let egui_context = egui::Context::default();
    let mut simulator = Simulator::new(&egui_context, render_context, options)?;
    simulator.wait_until_ready()?;
    for _ in 0..frame_count {
        simulator.begin_frame(FRAME_PERIOD);
        let input = RawInput { screen_rect: Some(screen_rect), ..Default::default() };
        let mut frame_result = Ok(());
        let output = egui_context.run_ui(input, |ui| frame_result = simulator.show_frame(ui));
        // egui requires its output to be consumed, even after an error.
        draw_egui_output(&simulator.render_context, &egui_context, output, &target);
        let gpu_result = gpu.wait_idle();
        frame_result?;
        gpu_result?;
    }
    Ok((gpu.read_image(&texture)?, simulator.create_result()))
}

fn draw_egui_output(
    render_context: &RenderContext,
    egui_context: &egui::Context,
    mut output: FullOutput,
    target: &wgpu::TextureView,
) {
    let Gpu { device, queue, .. } = &render_context.gpu;
    let mut renderer = render_context.egui_renderer.write();
    for (texture_id, deltas) in &output.textures_delta.set {
        for delta in deltas {
            renderer.update_texture(device, queue, *texture_id, delta);
        }
    }
    output.textures_delta.clear();

    let screen = ScreenDescriptor {
        size_in_pixels: [target.texture().width(), target.texture().height()],
        pixels_per_point: output.pixels_per_point,
    };
    let meshes = egui_context.tessellate(output.shapes, output.pixels_per_point);
    let mut encoder = device.create_command_encoder(&Default::default());
    renderer.update_buffers(device, queue, &mut encoder, &meshes, &screen);
    let mut pass = begin_black_pass(&mut encoder, target).forget_lifetime();
    renderer.render(&mut pass, &meshes, &screen);
    drop(pass);
    render_context.gpu.submit([encoder.finish()]);
}
