//! A node's GPUs, and everything that they draw into: window surfaces or offscreen targets.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use anyhow::{Context, Result};
use cave_cluster::frame::{FrameState, TestPattern};
use cave_cluster::presentation::{BarrierExitCause, PresentReport, Release, ShownFrame};
use cave_present::{DeviceOptions, PresentDevice, Surface};
use cave_render::{
    Compositor, Gpu, OffscreenTarget, OverlayMessage, QueueReservation, RenderSettings, Renderer,
};
use cave_room::config::{Config, Projector, Region, StereoMode, SwapBarrier};
use cave_room::warp::ProjectorOutput;
use tokio::sync::watch;
use tracing::{info, warn};

use super::channels::RawThumbnail;
use super::local_projectors::{
    LocalProjector, ProjectorsByWindow, ViewportSizes, format_wall_names,
};
use super::presenter::{Presenter, PresenterContext};
use super::scene_handoff::PreparedConfig;
use super::window_surface::{ViewportScaling, WindowSurface};
use crate::net::DisplayStatus;
use crate::platform::windows::WindowHandle;

/// If this environment variable is 1, Vulkan too presents through wgpu's surface.
const WGPU_SURFACE_VARIABLE: &str = "CAVE_WGPU_SURFACE";

/// A GPU that scenes are uploaded to.
#[derive(Clone)]
pub struct SceneGpu {
    pub gpu: Gpu,
    /// The most precise format among its windows, which sets the precision of the scene's views.
    pub target_format: wgpu::TextureFormat,
    /// The projectors of this node, as they were when it started.
    pub projectors: Vec<Projector>,
}

struct WindowTarget {
    gpu_index: usize,
    surface: WindowSurface,
}

struct HeadlessTarget {
    gpu_index: usize,
    target: OffscreenTarget,
}

pub struct RenderTargets {
    projectors: ProjectorsByWindow,
    settings: RenderSettings,
    /// At least one GPU. A scene has one renderer for each, in this order.
    gpus: Vec<Gpu>,
    /// One target for each of the first groups of `projectors`.
    windows: Vec<WindowTarget>,
    /// One target for each projector of the remaining groups.
    offscreen: Vec<HeadlessTarget>,
    viewport_sizes: watch::Sender<ViewportSizes>,
    /// For each GPU whose queue also presents, a reservation from a frame's draw to its release.
    queue_reservations: Vec<Option<QueueReservation>>,
}

impl RenderTargets {
    /// Opens the GPUs, and clears each window to black. `window_handles` has one window for each
    /// group of `projectors`, or is empty in headless mode.
    pub fn open(
        config: &Config,
        projectors: &ProjectorsByWindow,
        window_handles: Vec<WindowHandle>,
        scaling: ViewportScaling,
    ) -> Result<Self> {
        let instance = cave_present::create_instance();
        let adapter_indices = list_adapter_indices(projectors);
        let find_gpu_index = |local: &LocalProjector| {
            adapter_indices.partition_point(|&index| index < local.projector.gpu.unwrap_or(0))
        };
        let options = DeviceOptions {
            window_count: window_handles.len(),
            uses_hardware_barrier: config.cluster.swap_barrier == SwapBarrier::Hardware,
        };
        let devices = open_devices(&instance, &adapter_indices, &window_handles, options)?;
        let gpus: Vec<_> = devices.iter().map(|device| device.gpu().clone()).collect();
        let mut windows = Vec::new();
        for (window, group) in window_handles.into_iter().zip(projectors.iter()) {
            let gpu_index = find_gpu_index(&group[0]);
            let context = PresenterContext {
                instance: instance.clone(),
                device: devices[gpu_index].clone(),
                window,
                walls: format_wall_names(config, group),
                allows_hardware_barrier: options.uses_hardware_barrier,
            };
            let surface = WindowSurface::new(context, group.clone(), scaling)?;
            windows.push(WindowTarget { gpu_index, surface });
        }
        let settings = RenderSettings::from_config(config);
        let mut offscreen = Vec::new();
        for local in projectors[windows.len()..].iter().flatten() {
            let gpu_index = find_gpu_index(local);
            let target = create_offscreen_target(&gpus[gpu_index], &settings, local)?;
            offscreen.push(HeadlessTarget { gpu_index, target });
        }
        let targets = Self {
            projectors: projectors.clone(),
            settings,
            gpus,
            viewport_sizes: watch::Sender::new(vec![Vec::new(); windows.len()]),
            windows,
            offscreen,
            queue_reservations: Vec::new(),
        };
        targets.presenters().try_for_each(Presenter::wait_until_started)?;
        targets.warn_about_ten_bit_software();
        info!("drawing on {}", targets.format_gpu_names());
        Ok(targets)
    }

    /// That driver sends its images to X11 with depth 24, and ignores the server's error.
    fn warn_about_ten_bit_software(&self) {
        for SceneGpu { gpu, target_format, .. } in self.list_scene_gpus() {
            if gpu.is_software() && target_format == wgpu::TextureFormat::Rgb10a2Unorm {
                warn!(
                    "older Mesa software drivers, such as 22.3, leave an X screen of depth 30 black; if this one does, set depth 24"
                );
            }
        }
    }

    pub fn gpus(&self) -> &[Gpu] {
        &self.gpus
    }

    pub fn list_scene_gpus(&self) -> Vec<SceneGpu> {
        let mut scene_gpus = Vec::new();
        for gpu in &self.gpus {
            scene_gpus.push(SceneGpu {
                gpu: gpu.clone(),
                target_format: wgpu::TextureFormat::Rgba8Unorm,
                projectors: self
                    .projectors
                    .iter()
                    .flatten()
                    .map(|local| local.projector.clone())
                    .collect(),
            });
        }
        for window in &self.windows {
            let format = window.surface.presenter.get_layout().map(|layout| layout.format);
            if let Some(format @ wgpu::TextureFormat::Rgb10a2Unorm) = format {
                scene_gpus[window.gpu_index].target_format = format;
            }
        }
        scene_gpus
    }

    pub fn format_gpu_names(&self) -> String {
        self.gpus.iter().map(Gpu::name).collect::<Vec<_>>().join(" and ")
    }

    pub fn subscribe_to_viewport_sizes(&self) -> watch::Receiver<ViewportSizes> {
        self.viewport_sizes.subscribe()
    }

    /// Takes the settings of a newly activated scene, and rebuilds the targets if its projectors
    /// were reloaded.
    pub fn apply_config(&mut self, config: &PreparedConfig) -> Result<()> {
        self.settings = config.render_settings.clone();
        if Arc::ptr_eq(&self.projectors, &config.projectors) {
            return Ok(());
        }
        self.projectors = config.projectors.clone();
        for (window, group) in self.windows.iter_mut().zip(self.projectors.iter()) {
            window.surface.set_projectors(group.clone());
        }
        let offscreen_projectors = self.projectors[self.windows.len()..].iter().flatten();
        for (headless, local) in self.offscreen.iter_mut().zip(offscreen_projectors) {
            let gpu = &self.gpus[headless.gpu_index];
            headless.target = create_offscreen_target(gpu, &self.settings, local)?;
        }
        Ok(())
    }

    fn presenters(&self) -> impl Iterator<Item = &Presenter> {
        self.windows.iter().map(|window| &window.surface.presenter)
    }

    /// Passes on the leader's hardware barrier setting for the frame that is drawn next.
    pub fn request_hardware_barrier(&self, is_requested: bool) {
        for presenter in self.presenters() {
            presenter.request_hardware_barrier(is_requested);
        }
    }

    /// Draws a frame into every target, and waits for the GPUs. If `renderers` is empty, only the
    /// windows are drawn, without a scene.
    pub fn draw(
        &mut self,
        renderers: &mut [Renderer],
        state: &FrameState,
        overlay: Option<OverlayMessage>,
    ) -> Result<()> {
        self.reserve_shared_queues();
        for window in &mut self.windows {
            let renderer = renderers.get_mut(window.gpu_index);
            window.surface.draw(&self.settings, renderer, state, overlay)?;
        }
        for headless in &mut self.offscreen {
            if let Some(renderer) = renderers.get_mut(headless.gpu_index) {
                headless.target.draw(renderer, state)?;
            }
        }
        self.publish_viewport_sizes();
        for gpu in &self.gpus {
            gpu.wait_idle()?;
        }
        Ok(())
    }

    /// An upload that entered such a queue after the draw would delay the frame's present.
    fn reserve_shared_queues(&mut self) {
        self.queue_reservations.clear();
        for (gpu_index, gpu) in self.gpus.iter().enumerate() {
            let is_shared = self.windows.iter().any(|window| {
                window.gpu_index == gpu_index && window.surface.presenter.shares_queue()
            });
            self.queue_reservations.push(is_shared.then(|| gpu.reserve_queue()));
        }
    }

    /// Lets uploads continue after a draw, once the presenters have dropped their reservations too.
    pub fn release_shared_queues(&mut self) {
        self.queue_reservations.clear();
    }

    fn publish_viewport_sizes(&self) {
        let current = || self.windows.iter().map(|window| window.surface.viewport_sizes());
        let has_changed = !current().eq(self.viewport_sizes.borrow().iter().map(Vec::as_slice));
        if has_changed {
            self.viewport_sizes.send_replace(current().map(<[_]>::to_vec).collect());
        }
    }

    /// Returns the state of the displays, once they can accept the frame that was drawn.
    pub fn create_present_report(&self) -> PresentReport {
        self.presenters().for_each(Presenter::wait_until_ready_for_release);
        let mut report = PresentReport::default();
        for presenter in self.presenters() {
            report.merge(presenter.create_report());
        }
        report
    }

    /// Passes the frame that was drawn to each window's presenter. Returns the channel on which they
    /// report its scan-out.
    pub fn present(&mut self, release: Release) -> Receiver<ShownFrame> {
        let (scanout_sender, scanouts) = sync_channel(self.windows.len());
        for window in &mut self.windows {
            let reservation = self.queue_reservations.get(window.gpu_index).cloned().flatten();
            window.surface.present(release, &scanout_sender, reservation);
        }
        self.release_shared_queues();
        self.presenters().for_each(Presenter::wait_for_shared_queue);
        scanouts
    }

    pub fn list_stereo_errors(&self) -> Vec<Option<String>> {
        self.presenters().map(Presenter::find_stereo_error).collect()
    }

    pub fn get_display_statuses(&self) -> Vec<DisplayStatus> {
        self.presenters().map(Presenter::get_status).collect()
    }

    pub fn list_barrier_exit_causes(&self) -> Vec<Option<BarrierExitCause>> {
        self.presenters().map(Presenter::get_barrier_exit_cause).collect()
    }

    /// Returns a thumbnail of the last frame for each projector.
    pub fn capture_thumbnails(&mut self, state: &FrameState) -> Result<Vec<RawThumbnail>> {
        let mut thumbnails = Vec::new();
        for window in &mut self.windows {
            if let Some(compositor) = window.surface.compositor_mut() {
                let gpu = &self.gpus[window.gpu_index];
                thumbnails.extend(capture_compositor_thumbnails(gpu, compositor, state)?);
            }
        }
        for headless in &mut self.offscreen {
            let gpu = &self.gpus[headless.gpu_index];
            let compositor = &mut headless.target.compositor;
            thumbnails.extend(capture_compositor_thumbnails(gpu, compositor, state)?);
        }
        Ok(thumbnails)
    }
}

/// Returns the sorted, distinct `gpu` indices of `projectors`, in which an unset index counts as 0.
/// The result is empty if no projector sets one.
pub(super) fn list_adapter_indices(projectors: &ProjectorsByWindow) -> Vec<u32> {
    let configured = || projectors.iter().flatten().map(|local| local.projector.gpu);
    if configured().all(|index| index.is_none()) {
        return Vec::new();
    }
    let mut indices: Vec<_> = configured().map(Option::unwrap_or_default).collect();
    indices.sort_unstable();
    indices.dedup();
    indices
}

/// Opens the adapters with `adapter_indices`, or else the best one that can present to the first
/// open window.
pub(super) fn open_devices(
    instance: &wgpu::Instance,
    adapter_indices: &[u32],
    windows: &[WindowHandle],
    options: DeviceOptions,
) -> Result<Vec<PresentDevice>> {
    let open_device = |adapter| {
        if std::env::var_os(WGPU_SURFACE_VARIABLE).is_some_and(|value| value == "1") {
            PresentDevice::open_portable(adapter)
        } else {
            PresentDevice::open(adapter, options)
        }
    };
    if adapter_indices.is_empty() {
        let window = windows.iter().find_map(WindowHandle::get_state);
        let surface = window
            .map(|state| Surface::new(instance, state.window))
            .transpose()
            .context("cannot draw on this display; is a Vulkan driver installed?")?;
        let adapter = Gpu::select_adapter(instance, surface.as_ref().map(Surface::wgpu_surface))?;
        return Ok(vec![open_device(adapter)?]);
    }
    let mut devices = Vec::new();
    for &index in adapter_indices {
        devices.push(open_device(Gpu::adapter_by_index(instance, index)?)?);
    }
    Ok(devices)
}

fn create_offscreen_target(
    gpu: &Gpu,
    settings: &RenderSettings,
    local: &LocalProjector,
) -> Result<OffscreenTarget> {
    Ok(OffscreenTarget::without_scene(gpu, settings, vec![local.output.clone()])?)
}

fn capture_compositor_thumbnails(
    gpu: &Gpu,
    compositor: &mut Compositor,
    state: &FrameState,
) -> Result<Vec<RawThumbnail>> {
    let images = compositor.capture_thumbnails(gpu, state)?;
    let thumbnails = compositor.outputs().zip(images).map(|(output, image)| RawThumbnail {
        wall_index: output.wall_index,
        area: select_thumbnail_area(output, state),
        image,
    });
    Ok(thumbnails.collect())
}

/// Two projectors with one eye each cover the same area, so in the pattern `eyes` each gets half.
fn select_thumbnail_area(output: &ProjectorOutput, state: &FrameState) -> Region {
    let mut area = output.warp.area;
    let center_x = area.min.x.midpoint(area.max.x);
    match (state.scene_state.settings.pattern, output.stereo) {
        (TestPattern::Eyes, StereoMode::Left) => area.max.x = center_x,
        (TestPattern::Eyes, StereoMode::Right) => area.min.x = center_x,
        _ => {}
    }
    area
}
