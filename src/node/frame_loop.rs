//! The frame loop: step the frame if this node leads, draw, wait for the GPU, report ready, and pass
//! the frame to the presenters on release.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use cave_cluster::dyn_app::DynApp;
use cave_cluster::frame::{FrameState, StepRequest, SteppedFrame};
use cave_cluster::frame_lock::NodeId;
use cave_cluster::frame_stepper::FrameStepper;
use cave_cluster::presentation::Release;
use cave_geometry::Pose;
use cave_render::OverlayMessage;
use cave_room::config::Config;
use cave_scene::DrawList;
use tokio::sync::mpsc;
use tracing::info;

use super::channels::{LoaderCommand, StateReaders, ThumbnailRequest};
use super::frame_lock_handle::FrameLockHandle;
use super::frame_recorder::FrameRecorder;
use super::render_targets::RenderTargets;
use super::scene_handoff::{Activation, PreparedScene, SceneHandoff};
use super::scene_loader::SceneLoaderHandle;
use super::store_handle::NavigationCache;
use super::telemetry::{DrawnScene, ReleasedFrame};
use crate::net::{DrawCommand, FrameOutcome, SceneStore};
use crate::platform::{CancellationToken, clock};

/// How often the frame loop checks for its first scene.
const FIRST_SCENE_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A first scene that loads within this time is displayed without a load message before it.
const LOAD_MESSAGE_DELAY: Duration = Duration::from_millis(500);
/// How often the load message is redrawn, since it or the window may have changed.
const LOAD_MESSAGE_REDRAW_INTERVAL: Duration = Duration::from_millis(250);
/// The pause after a draw of a preview is at least this multiple of its duration, so that a software
/// rasterizer does not slow the load.
const PREVIEW_PAUSE_FACTOR: u32 = 10;
/// The opacity of the load message over a preview, which it dims.
const PREVIEW_MESSAGE_OPACITY: f32 = 0.5;
const ISOLATION_MESSAGE: &str =
    "No connection to the other walls or the tracker.\nThe image will return with them.";

/// The fields are dropped in order: the node leaves the room first, records its last frame while
/// the presenters still run, and waits for its loader last.
pub struct FrameLoop {
    pub frame_lock: FrameLockHandle,
    pub recorder: FrameRecorder,
    pub targets: RenderTargets,
    pub app: &'static DynApp,
    pub local_node: NodeId,
    pub handoff: Arc<SceneHandoff>,
    pub store: Arc<SceneStore>,
    pub readers: StateReaders,
    pub thumbnail_requests: mpsc::Receiver<ThumbnailRequest>,
    pub loader: SceneLoaderHandle,
}

impl FrameLoop {
    /// Runs until `shutdown` is cancelled or `frame_limit` frames have been presented.
    pub fn run(
        mut self,
        config: &Config,
        frame_limit: Option<u64>,
        shutdown: &CancellationToken,
    ) -> Result<()> {
        let Some(mut scene) = self.wait_for_first_scene(config, shutdown)? else { return Ok(()) };
        let result = self.run_frames(config, &mut scene, frame_limit);
        // Freeing a scene is slow, and the room would wait for this node meanwhile.
        drop(self.frame_lock);
        drop(scene);
        result
    }

    /// Displays the load status, and any preview from the resting head, until a scene is staged. Returns `None` on shutdown.
    fn wait_for_first_scene(
        &mut self,
        config: &Config,
        shutdown: &CancellationToken,
    ) -> Result<Option<PreparedScene>> {
        let mut next_draw_at = clock::now() + LOAD_MESSAGE_DELAY;
        let mut preview = Vec::new();
        while !shutdown.is_cancelled() {
            if let Some(scene) = self.handoff.take_first_scene() {
                self.loader.send_command(LoaderCommand::Activated);
                // Its preview may have arrived since the last check.
                drop(self.handoff.take_preview());
                return Ok(Some(scene));
            }
            if let Some(renderers) = self.handoff.take_preview() {
                preview = renderers;
            }
            self.frame_lock.check_network_thread()?;
            self.loader.check_thread()?;
            if clock::now() >= next_draw_at {
                let started_at = clock::now();
                let text = self.get_load_message();
                let opacity = if preview.is_empty() { 1.0 } else { PREVIEW_MESSAGE_OPACITY };
                let state = FrameState::standalone(Pose::at(config.view.head), Duration::ZERO);
                self.targets.draw(
                    &mut preview,
                    &state,
                    Some(OverlayMessage { text: &text, opacity }),
                )?;
                let pause_factor = if preview.is_empty() { 0 } else { PREVIEW_PAUSE_FACTOR };
                let pause = (clock::now() - started_at) * pause_factor;
                self.targets.present(Release::default());
                next_draw_at = clock::now() + pause.max(LOAD_MESSAGE_REDRAW_INTERVAL);
            }
            thread::sleep(FIRST_SCENE_POLL_INTERVAL);
        }
        Ok(None)
    }

    fn get_load_message(&self) -> String {
        self.readers.load_report.borrow().status.to_message().unwrap_or_default()
    }

    fn run_frames(
        &mut self,
        config: &Config,
        scene: &mut PreparedScene,
        frame_limit: Option<u64>,
    ) -> Result<()> {
        self.targets.apply_config(&scene.config)?;
        self.warm_up_if_joining(config, scene)?;
        let stepper = FrameStepper::new(self.app, config);
        let mut draw_list = DrawList::default();
        let mut navigation_cache = NavigationCache::default();
        let mut presented_count = 0;
        while frame_limit.is_none_or(|limit| presented_count < limit) {
            let command = self.frame_lock.wait_for_frame(|request| {
                step_frame(&stepper, request, &draw_list, &self.readers, &mut navigation_cache)
            })?;
            let Some(command) = command else { break };
            self.targets.request_hardware_barrier(command.uses_hardware_barrier);
            self.switch_scene_if_staged(scene, &command.state)?;
            self.draw_frame(scene, &command, &mut draw_list)?;
            let drawn_at = clock::now();

            let report = self.targets.create_present_report();
            let Some(outcome) = self.frame_lock.wait_for_outcome(report)? else { break };
            let FrameOutcome::Present(mut release) = outcome else {
                self.targets.release_shared_queues();
                continue;
            };
            let released_at = clock::now();
            let scanouts = self.targets.present(release);
            presented_count += 1;

            self.answer_thumbnail_requests(&command.state)?;
            release.locked &= scene.config.id == command.state.scene_state.scene;
            let frame = ReleasedFrame {
                command,
                scene: DrawnScene::new(&scene.config, &draw_list),
                release,
                drawn_at,
                released_at,
                displays: self.targets.get_display_statuses(),
                barrier_exit_causes: self.targets.list_barrier_exit_causes(),
            };
            self.recorder.record_frame(frame, scanouts);
            self.loader.check_thread()?;
        }
        Ok(())
    }

    /// Draws one frame without presenting it if another node leads. The first frame is slow, and a
    /// running room does not wait for a node until that node has reported that it is idle.
    fn warm_up_if_joining(&mut self, config: &Config, scene: &mut PreparedScene) -> Result<()> {
        let leader = self.readers.cluster.borrow().leader;
        if leader.is_some_and(|leader| leader != self.local_node) {
            let state = FrameState::standalone(Pose::at(config.view.head), Duration::ZERO);
            self.targets.draw(&mut scene.renderers, &state, None)?;
            self.targets.release_shared_queues();
        }
        Ok(())
    }

    /// Switches to the scene of `state` if that is not active and the loader has staged it.
    fn switch_scene_if_staged(
        &mut self,
        scene: &mut PreparedScene,
        state: &FrameState,
    ) -> Result<()> {
        let scene_id = state.scene_state.scene;
        if scene.config.id == scene_id {
            return Ok(());
        }
        let Some(activation) = self.handoff.activate(scene_id, scene) else { return Ok(()) };
        self.loader.send_command(LoaderCommand::Activated);
        match activation {
            Activation::Scene => {
                let label = self.store.get_label(scene_id).unwrap_or_default();
                info!("showing {label} from frame {}", state.number);
            }
            Activation::Config => {
                for renderer in &mut scene.renderers {
                    renderer.set_settings(scene.config.render_settings.clone());
                }
            }
        }
        self.targets.apply_config(&scene.config)
    }

    /// Records the application's draw list, draws all targets, and waits for the GPUs.
    fn draw_frame(
        &mut self,
        scene: &mut PreparedScene,
        command: &DrawCommand,
        draw_list: &mut DrawList,
    ) -> Result<()> {
        let state = &*command.state;
        let load_message;
        let overlay = if scene.config.id != state.scene_state.scene {
            load_message = self.get_load_message();
            Some(OverlayMessage { text: &load_message, opacity: 1.0 })
        } else if state.isolation_fade > 0.0 {
            Some(OverlayMessage { text: ISOLATION_MESSAGE, opacity: state.isolation_fade })
        } else {
            None
        };
        self.app.draw(&command.snapshot, state, draw_list);
        for renderer in &mut scene.renderers {
            renderer.upload_draw_list(draw_list);
        }
        self.targets.draw(&mut scene.renderers, state, overlay)
    }

    /// Answers all queued requests with one capture of the frame that was just presented.
    fn answer_thumbnail_requests(&mut self, state: &FrameState) -> Result<()> {
        if self.thumbnail_requests.is_empty() {
            return Ok(());
        }
        let thumbnails = self.targets.capture_thumbnails(state)?;
        while let Ok(reply) = self.thumbnail_requests.try_recv() {
            _ = reply.send(thumbnails.clone());
        }
        Ok(())
    }
}

/// Computes a frame on the leader, and saves the viewpoint that the application requests in it.
fn step_frame(
    stepper: &FrameStepper,
    request: &StepRequest,
    previous_draw_list: &DrawList,
    readers: &StateReaders,
    cache: &mut NavigationCache,
) -> SteppedFrame {
    let find_scene = |id| readers.loaded_scenes.borrow().find_navigation_scene(id);
    let scene = find_scene(request.scene_state.scene);
    let replaced_scene = request.find_replaced_scene().and_then(find_scene);
    let navigation_scene =
        scene.as_ref().map(|scene| cache.get_or_build(scene, readers.room_store.get_data()));
    let frame = stepper.step(
        request,
        navigation_scene.as_ref(),
        replaced_scene.as_deref(),
        previous_draw_list,
    );
    let navigation = &frame.state.navigation;
    if navigation.save_viewpoint_requested
        && let Some(scene) = scene
    {
        readers.room_store.request_save(scene, navigation.world_from_room);
    }
    frame
}
