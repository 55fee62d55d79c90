//! The state that windowed and headless runs share: the pages, the clock and the global keys.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use cave_render::{BACKDROP_COLOR, Gpu};
use cave_room::file_io::InputError;
use eframe::egui::{self, Color32, Event, Key, Sense, Theme, Ui};
use glam::UVec2;
use serde_json::Value;
use tracing::warn;

use super::key_bindings::KeyBinding;
use super::page::{Page, SimClock};
use super::room::{RoomOptions, RoomPage};
use super::view_texture::RenderContext;
use super::{lab, panel};
use crate::platform::clock;

/// About half an hour at 60 Hz. Later frames are not timed.
const MAX_TIMED_FRAME_COUNT: usize = 100_000;

/// What the simulator shows.
pub enum SimMode {
    Room(RoomOptions),
    /// The culling lab. A model replaces the teapot on its first page.
    Lab {
        model_path: Option<PathBuf>,
    },
}

pub struct SimOptions {
    pub mode: SimMode,
    /// The size of the window or the image.
    pub size: UVec2,
    /// The keys to press, in order, before the first frame.
    pub keys: String,
    /// The clock's time at the first frame.
    pub start_time: Duration,
    /// The number of frames after which the run ends.
    pub frame_limit: Option<u32>,
}

pub struct SimResult {
    /// The statistics of the last frame.
    pub report: Value,
    /// For each frame but the first, the CPU time of the UI thread without that of drawing walls.
    pub own_cpu_times: Vec<Duration>,
}

pub struct Simulator {
    pub render_context: RenderContext,
    pages: Vec<Box<dyn Page>>,
    page_index: usize,
    clock: SimClock,
    shows_panel: bool,
    frame_count: u32,
    /// The thread's CPU time, without that of drawing walls, at the start of the last frame.
    previous_cpu_time: Option<Duration>,
    own_cpu_times: Vec<Duration>,
}

impl Simulator {
    pub fn new(
        egui_context: &egui::Context,
        render_context: RenderContext,
        options: SimOptions,
    ) -> Result<Self> {
        egui_context.set_theme(Theme::Dark);
        let mut simulator = Self {
            pages: create_pages(&render_context.gpu, options.mode)?,
            render_context,
            page_index: 0,
            clock: SimClock { time: options.start_time, is_running: true },
            shows_panel: true,
            frame_count: 0,
            previous_cpu_time: None,
            own_cpu_times: Vec::new(),
        };
        simulator.press_initial_keys(&options.keys)?;
        Ok(simulator)
    }

    /// Returns the number of frames that have begun.
    pub fn frame_count(&self) -> u32 {
        self.frame_count
    }

    /// Waits for the external input that the current page needs in its first frame.
    pub fn wait_until_ready(&mut self) -> Result<()> {
        self.pages[self.page_index].wait_until_ready()
    }

    /// Advances the clock by `elapsed`, except in the first frame, and records the CPU time of the
    /// previous frame.
    pub fn begin_frame(&mut self, elapsed: Duration) {
        let cpu_time = clock::thread_time() - self.render_context.wall_cpu_time;
        if let Some(previous_cpu_time) = self.previous_cpu_time
            && self.own_cpu_times.len() < MAX_TIMED_FRAME_COUNT
        {
            self.own_cpu_times.push(cpu_time - previous_cpu_time);
        }
        self.previous_cpu_time = Some(cpu_time);
        if self.clock.is_running && self.frame_count > 0 {
            self.clock.time = self.clock.time.saturating_add(elapsed);
        }
        self.frame_count = self.frame_count.saturating_add(1);
    }

    /// Handles the frame's input, and draws the current page and the panel.
    pub fn show_frame(&mut self, ui: &mut Ui) -> Result<()> {
        let typed_keys: String =
            ui.input(|input| input.events.iter().map(get_typed_keys).collect());
        for key in typed_keys.to_lowercase().chars() {
            self.handle_key(key);
        }

        let window_rect = ui.max_rect();
        let panel_width =
            if self.shows_panel { panel::WIDTH.min(window_rect.width() / 2.0) } else { 0.0 };
        let (view_rect, panel_rect) =
            window_rect.split_left_right_at_x((window_rect.right() - panel_width).round());
        let [red, green, blue] = BACKDROP_COLOR;
        ui.painter().rect_filled(view_rect, 0.0, Color32::from_rgb(red, green, blue));
        let area = ui.allocate_rect(view_rect, Sense::DRAG);
        self.pages[self.page_index].show_view(ui, &area, &mut self.render_context, self.clock)?;

        if self.shows_panel {
            let bindings = self.list_key_bindings(self.page_index);
            let page = self.pages[self.page_index].as_ref();
            let clicked_key = panel::show_panel(ui, panel_rect, page, &bindings);
            if let Some(key) = clicked_key {
                self.handle_key(key);
                ui.ctx().request_repaint();
            }
        }
        Ok(())
    }

    pub fn create_result(&self) -> SimResult {
        let mut report = self.pages[self.page_index].create_report();
        report["time"] = self.clock.time.as_secs_f64().into();
        report["adapter"] = self.render_context.gpu.name().into();
        SimResult { report, own_cpu_times: self.own_cpu_times.iter().skip(1).copied().collect() }
    }

    /// Presses the keys of `--keys`, ignoring commas and whitespace.
    fn press_initial_keys(&mut self, keys: &str) -> Result<(), InputError> {
        for key in keys.to_lowercase().chars().filter(|&key| key != ',' && !key.is_whitespace()) {
            let page_keys = self.list_keys(self.page_index);
            if !(0..self.pages.len()).any(|index| self.list_keys(index).contains(key)) {
                return Err(InputError::new(format!(
                    "--keys contains `{key}`, but the available keys are `{page_keys}`"
                )));
            }
            if !page_keys.contains(key) {
                warn!(
                    "--keys contains `{key}`, which another page uses; `x` selects the next page"
                );
            }
            self.handle_key(key);
        }
        Ok(())
    }

    fn list_keys(&self, page_index: usize) -> String {
        self.list_key_bindings(page_index).iter().map(|binding| binding.keys).collect()
    }

    /// Returns the bindings of a page together with the global ones.
    fn list_key_bindings(&self, page_index: usize) -> Vec<KeyBinding> {
        let mut bindings = Vec::new();
        if self.pages.len() > 1 {
            let position = format!("{} of {}", page_index + 1, self.pages.len());
            bindings.push(KeyBinding::new("x", "next page").with_value(position));
        }
        bindings.extend(self.pages[page_index].list_key_bindings());
        let clock_state = if self.clock.is_running { "running" } else { "paused" };
        bindings.push(KeyBinding::new("p", "clock").with_value(clock_state));
        bindings.push(KeyBinding::new("h", "hide this panel"));
        bindings
    }

    fn handle_key(&mut self, key: char) {
        match key {
            'x' => self.page_index = (self.page_index + 1) % self.pages.len(),
            'p' => self.clock.is_running = !self.clock.is_running,
            'h' => self.shows_panel = !self.shows_panel,
            _ => self.pages[self.page_index].handle_key(key),
        }
    }
}

fn create_pages(gpu: &Gpu, mode: SimMode) -> Result<Vec<Box<dyn Page>>> {
    match mode {
        SimMode::Room(options) => Ok(vec![Box::new(RoomPage::new(gpu, options)?)]),
        SimMode::Lab { model_path } => lab::create_pages(gpu, model_path.as_deref()),
    }
}

/// Returns the characters that `event` types. The arrow keys are aliases of `j`, `l`, `i` and `k`.
fn get_typed_keys(event: &Event) -> &str {
    match event {
        Event::Text(text) => text,
        Event::Key { key: Key::ArrowLeft, pressed: true, .. } => "j",
        Event::Key { key: Key::ArrowRight, pressed: true, .. } => "l",
        Event::Key { key: Key::ArrowUp, pressed: true, .. } => "i",
        Event::Key { key: Key::ArrowDown, pressed: true, .. } => "k",
        _ => "",
    }
}
