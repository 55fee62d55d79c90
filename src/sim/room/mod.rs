//! The room page: the walls with their live images, the head, and the frusta between them.

mod bounds;
mod head;
mod loader;
mod navigation;
mod statistics;
mod views;
mod walls;
mod wireframes;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use cave_render::Gpu;
use cave_room::config::ViewpointConfig;
use eframe::egui::{Align2, Color32, FontId, Rect, Response, Sense, Ui, vec2};
use glam::{DQuat, DVec3};
use serde_json::{Value, json};
use tracing::{info, warn};

pub use loader::RoomSource;
pub use views::ViewMode;

use super::key_bindings::{KeyBinding, read_movement_direction};
use super::overlay::draw_text_box;
use super::page::{Page, SimClock};
use super::view_texture::RenderContext;
use crate::platform::{FileWatcher, clock};
use head::{HeadSource, SimulatedHead, TrackerBindError};
use loader::{LoadedRoom, RoomLoader, has_extension};
use navigation::SimulatedWand;
use statistics::RoomStatistics;
use views::{RoomViews, ViewInput};

const METRES_PER_KEY: f64 = 0.1;
/// How long a headless run waits for the tracker's first head pose, and how often it checks.
const TRACKER_TIMEOUT: Duration = Duration::from_secs(5);
const TRACKER_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The distance of the error text from the edges of the view, in egui's points.
const ERROR_MARGIN: f32 = 20.0;
const ERROR_BACKGROUND: Color32 = Color32::from_rgb(110, 22, 28);

/// The initial state of the room page.
pub struct RoomOptions {
    pub source: RoomSource,
    pub view_mode: ViewMode,
    /// In room space. `None` selects the config's rest position.
    pub head_position: Option<DVec3>,
    pub follows_tracker: bool,
    /// A CSV trace for the head to follow.
    pub trace_path: Option<PathBuf>,
}

pub struct RoomPage {
    room: LoadedRoom,
    loader: RoomLoader,
    head: SimulatedHead,
    wand: SimulatedWand,
    views: RoomViews,
    /// The reason why the last change of files or of the head's source was not applied.
    error: Option<anyhow::Error>,
}

impl RoomPage {
    pub fn new(gpu: &Gpu, options: RoomOptions) -> Result<Self> {
        let (loader, room) = RoomLoader::start(gpu, options.source)?;
        let mut head = SimulatedHead::new(&room.config, options.head_position);
        if let Some(path) = options.trace_path {
            head.follow_trace(&room.config, &path)?;
        }
        if options.follows_tracker {
            head.follow_tracker(&room.config)?;
        }
        let wand = SimulatedWand::new(&room);
        let views = RoomViews::new(options.view_mode);
        Ok(Self { room, loader, head, wand, views, error: None })
    }

    /// Handles the files that were dropped on the window, and switches to a reloaded room.
    fn poll_files(&mut self, ui: &Ui) {
        ui.ctx().request_repaint_after(FileWatcher::POLL_INTERVAL);
        for file in ui.input(|input| input.raw.dropped_files.clone()) {
            self.handle_dropped_file(file.path());
        }
        match self.loader.poll_reload(&self.room) {
            Some(Ok(room)) => self.replace_room(room),
            Some(Err(error)) => self.report_error(error),
            None => {}
        }
    }

    fn handle_dropped_file(&mut self, path: &Path) {
        if !has_extension(path, "csv") {
            self.loader.add_dropped_file(path.to_owned());
            return;
        }
        match self.head.follow_trace(&self.room.config, path) {
            Ok(()) => self.error = None,
            Err(error) => self.report_error(error.into()),
        }
    }

    fn replace_room(&mut self, mut room: LoadedRoom) {
        room.runner.continue_from(&self.room.runner);
        self.views.apply_config(&self.room.config, &room.config);
        self.head.apply_config(&room.config);
        self.room = room;
        self.error = None;
        info!("showing the reloaded room");
    }

    fn report_error(&mut self, error: anyhow::Error) {
        warn!("{error:#}");
        self.error = Some(error);
    }

    fn update_head(&mut self, ui: &Ui, clock: SimClock) {
        match self.head.source() {
            HeadSource::Manual => {}
            HeadSource::Tracker => ui.ctx().request_repaint(),
            HeadSource::SyntheticPath | HeadSource::Trace => clock.request_animation_frame(ui),
        }
        if let Err(error) = self.head.update_pose(&self.room.config, clock.time) {
            self.report_error(error.into());
        }
    }

    /// Moves the head by one step in the direction of `key`.
    fn move_head(&mut self, key: char) {
        let rotation = DQuat::from_rotation_y(self.views.get_movement_yaw());
        let offset = rotation * read_movement_direction(key) * METRES_PER_KEY;
        self.head.set_position(&self.room.config, self.head.pose().position + offset);
    }

    /// Inspects the next wall, or none after the last.
    fn inspect_next_wall(&mut self) {
        let next_index = self.views.inspected_wall.map_or(0, |index| index + 1);
        let wall_count = self.room.config.room.walls.len();
        self.views.inspected_wall = (next_index < wall_count).then_some(next_index);
    }

    fn select_next_head_source(&mut self) {
        if self.error.as_ref().is_some_and(anyhow::Error::is::<TrackerBindError>) {
            self.error = None;
        }
        self.head.select_next_source();
    }

    /// Draws the loading indicator, and the error message, which a click dismisses.
    fn show_notices(&mut self, ui: &Ui, view_rect: Rect) {
        let painter = ui.painter_at(view_rect);
        if self.loader.is_loading() {
            let position = view_rect.left_bottom() + vec2(12.0, -10.0);
            draw_text_box(&painter, position, Align2::LEFT_BOTTOM, "Loading…", Color32::WHITE);
        }
        let Some(error) = &self.error else { return };
        let text = format!("The change was not applied. Click to dismiss.\n\n{error:#}");
        let wrap_width = view_rect.width() - 2.0 * ERROR_MARGIN;
        let galley = painter.layout(text, FontId::monospace(12.0), Color32::WHITE, wrap_width);
        let text_origin = view_rect.min + vec2(ERROR_MARGIN, ERROR_MARGIN);
        let text_rect = Rect::from_min_size(text_origin, galley.size());
        painter.rect_filled(text_rect.expand(ERROR_MARGIN / 2.0), 4.0, ERROR_BACKGROUND);
        painter.galley(text_rect.min, galley, Color32::WHITE);
        let response = ui.interact(text_rect, ui.scope_id().with("error"), Sense::CLICK);
        if response.clicked() {
            self.error = None;
        }
    }

    fn get_statistics(&self) -> RoomStatistics<'_> {
        RoomStatistics {
            room: &self.room,
            walls: self.views.walls(),
            head_position: self.head.pose().position,
            inspected_wall: self.views.inspected_wall,
        }
    }
}

impl Page for RoomPage {
    fn format_title(&self) -> String {
        let LoadedRoom { source, config, .. } = &self.room;
        let room_name = config
            .name
            .clone()
            .or_else(|| get_file_name(source.config_path.as_deref()?))
            .unwrap_or_else(|| "The built-in room".into());
        let model_path = source.model_path.as_deref().or(config.scene.file.as_deref());
        match model_path.and_then(get_file_name) {
            Some(model_name) => format!("{room_name}: {model_name}"),
            None => room_name,
        }
    }

    fn list_key_bindings(&self) -> Vec<KeyBinding> {
        let config = &self.room.config;
        let views = &self.views;
        let inspected_name =
            views.inspected_wall.map_or("no wall", |index| &config.room.walls[index].name);
        let outline_state = if views.shows_outlines { "shown" } else { "hidden" };
        let mut bindings = vec![
            KeyBinding::new("v", "view").with_value(views.mode.name()),
            KeyBinding::new("m", "show").with_value(views.content.name()),
            KeyBinding::new("o", "colour by culling result for").with_value(inspected_name),
            KeyBinding::new("f", "frusta").with_value(outline_state),
            KeyBinding::new("t", "head source").with_value(self.head.describe_source(config)),
            KeyBinding::new("wasd", "move the head, or drag it"),
            KeyBinding::new("qe", "lower and raise it, or Shift-drag"),
            KeyBinding::new("r", "reset head, camera and navigation"),
        ];
        bindings.extend(SimulatedWand::list_key_bindings());
        bindings.extend(views.list_camera_key_bindings());
        bindings
    }

    fn handle_key(&mut self, key: char) {
        match key {
            'v' => self.views.mode = self.views.mode.next(),
            'm' => self.views.content = self.views.content.next(),
            'o' => self.inspect_next_wall(),
            'f' => self.views.shows_outlines = !self.views.shows_outlines,
            't' => self.select_next_head_source(),
            'w' | 'a' | 's' | 'd' | 'q' | 'e' => self.move_head(key),
            'r' => {
                self.head.reset_position(&self.room.config);
                self.views.reset_cameras();
                self.room.runner.reset_navigation();
            }
            '0'..='9' => self.wand.handle_button_key(key),
            'y' | 'n' | 'z' | 'c' => self.wand.handle_stick_key(key),
            _ => self.views.handle_camera_key(key),
        }
    }

    fn show_view(
        &mut self,
        ui: &mut Ui,
        area: &Response,
        context: &mut RenderContext,
        clock: SimClock,
    ) -> Result<()> {
        self.poll_files(ui);
        self.update_head(ui, clock);
        let hovered_point = self.views.hovered_point();
        let frame = self.wand.step_room(ui, &mut self.room, self.head.pose(), hovered_point, clock);
        let room = &mut self.room;
        let head = &mut self.head;
        self.views.show_view(&mut ViewInput { ui, area, context, room, head, frame })?;
        // The wand follows the mouse in the next frame.
        if self.wand.is_tracked() && self.views.hovered_point() != hovered_point {
            ui.ctx().request_repaint();
        }
        self.show_notices(ui, area.rect);
        Ok(())
    }

    fn show_statistics(&self, ui: &mut Ui) {
        self.get_statistics().show_in_panel(ui);
    }

    fn create_report(&self) -> Value {
        let coordinates = self.room.config.coordinates;
        let world_from_room = self.room.runner.frame().navigation.world_from_room;
        json!({
            "view": self.views.mode.name(),
            "head": coordinates.point_from_room(self.head.pose().position),
            "head_pixel": self.views.head_pixel(),
            "follows": self.head.source(),
            "viewpoint": ViewpointConfig::from_transform(world_from_room, coordinates),
            "objects": self.room.renderer.object_count(),
            "walls": self.get_statistics().create_wall_report(),
            "mistake": self.error.as_ref().map(|error| format!("{error:#}")),
        })
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        let config = &self.room.config;
        let deadline = clock::now() + TRACKER_TIMEOUT;
        while self.head.is_waiting_for_tracker() {
            ensure!(
                clock::now() < deadline,
                "no head pose has arrived on {} within {TRACKER_TIMEOUT:?}",
                config.tracker.listen
            );
            std::thread::sleep(TRACKER_POLL_INTERVAL);
            self.head.update_pose(config, Duration::ZERO)?;
        }
        Ok(())
    }
}

fn get_file_name(path: &Path) -> Option<String> {
    Some(path.file_name()?.to_string_lossy().into_owned())
}
