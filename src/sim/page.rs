//! The interface between the simulator's window and the page that it shows.

use std::time::Duration;

use anyhow::Result;
use eframe::egui::{Response, Ui};
use serde_json::Value;

use super::key_bindings::KeyBinding;
use super::view_texture::RenderContext;

/// The content of the window: the room, or one page of the lab.
pub trait Page {
    fn format_title(&self) -> String;

    /// Returns the keys that the page handles, with their current settings.
    fn list_key_bindings(&self) -> Vec<KeyBinding>;

    /// Handles a lowercase key. Keys that the page does not use are ignored.
    fn handle_key(&mut self, key: char);

    /// Draws one frame into `area`, and requests a repaint if the next frame would differ.
    fn show_view(
        &mut self,
        ui: &mut Ui,
        area: &Response,
        context: &mut RenderContext,
        clock: SimClock,
    ) -> Result<()>;

    /// Adds the statistics of the last frame to the panel.
    fn show_statistics(&self, ui: &mut Ui);

    /// Returns the statistics of the last frame, for `--json`.
    fn create_report(&self) -> Value;

    /// Waits for the external input that a headless run needs in its first frame.
    fn wait_until_ready(&mut self) -> Result<()> {
        Ok(())
    }
}

/// The simulator's clock, which drives all animation and can be paused.
#[derive(Clone, Copy)]
pub struct SimClock {
    pub time: Duration,
    pub is_running: bool,
}

impl SimClock {
    /// Requests another frame unless the clock is paused. A page calls this in each frame in which
    /// its image depends on the time; otherwise the window stays idle.
    pub fn request_animation_frame(self, ui: &Ui) {
        if self.is_running {
            ui.ctx().request_repaint();
        }
    }
}
