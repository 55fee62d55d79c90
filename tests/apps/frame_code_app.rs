//! A test application that fills every wall with a colour that identifies the frame.

use std::sync::LazyLock;
use std::time::Duration;
use std::{env, thread};

use cave_node::app::{App, Drawing, Input};
use cave_test_support::frame_code::{compute_code, encode_color};
use serde::{Deserialize, Serialize};

/// The environment variable that holds a delay in `draw`, in milliseconds.
const DRAW_DELAY_VARIABLE: &str = "FRAME_CODE_APP_DRAW_DELAY_MS";

static DRAW_DELAY: LazyLock<Duration> = LazyLock::new(|| {
    let delay_ms = env::var(DRAW_DELAY_VARIABLE).map_or(0, |text| text.parse().unwrap());
    Duration::from_millis(delay_ms)
});

#[derive(Default, Serialize, Deserialize)]
struct FrameCodeApp;

impl App for FrameCodeApp {
    fn update(&mut self, _: &mut Input) {}

    fn draw(&self, drawing: &mut Drawing) {
        drawing.isolate([]);
        drawing.background = Some(encode_color(compute_code(drawing.time)));
        thread::sleep(*DRAW_DELAY);
    }
}

fn main() -> std::process::ExitCode {
    cave_node::run::<FrameCodeApp>()
}
