//! A test application whose `update` and `draw` become slow, or hang, on command.

use std::thread;
use std::time::Duration;

use cave_node::app::{App, Drawing, Input};
use serde::{Deserialize, Serialize};

const SLOW_UPDATE_DURATION: Duration = Duration::from_millis(500);
/// The environment variable that holds this node's delay in `draw`, in milliseconds.
const DRAW_DELAY_VARIABLE: &str = "SLOW_APP_DRAW_DELAY_MS";

#[derive(Default, Serialize, Deserialize)]
struct SlowApp {
    is_update_slow: bool,
    is_draw_slow: bool,
}

impl App for SlowApp {
    const COMMANDS: &[&str] = &["slow-update", "hang-update", "slow-draw"];

    fn update(&mut self, input: &mut Input) {
        self.is_update_slow |= input.is_told("slow-update");
        self.is_draw_slow |= input.is_told("slow-draw");
        if input.is_told("hang-update") {
            eprintln!("slow_app: update hangs");
            loop {
                thread::park();
            }
        }
        if self.is_update_slow {
            thread::sleep(SLOW_UPDATE_DURATION);
        }
    }

    fn draw(&self, _: &mut Drawing) {
        if self.is_draw_slow
            && let Ok(delay) = std::env::var(DRAW_DELAY_VARIABLE)
        {
            thread::sleep(Duration::from_millis(delay.parse().unwrap()));
        }
    }
}

fn main() -> std::process::ExitCode {
    cave_node::run::<SlowApp>()
}
