//! Draws strokes in the air with the wand. Try `cargo run --release --example sketch -- sim`.

use cave_node::app::{App, Button, Drawing, Input, Shape};
use cave_node::glam::DVec3;

const COLORS: [[u8; 3]; 3] = [[255, 70, 40], [40, 200, 90], [50, 130, 255]];

#[derive(serde::Serialize, serde::Deserialize)]
struct Stroke {
    color_index: usize,
    points: Vec<DVec3>,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Sketch {
    strokes: Vec<Stroke>,
    color_index: usize,
}

impl App for Sketch {
    const COMMANDS: &[&str] = &["clear"];

    fn update(&mut self, input: &mut Input) {
        let tip = input.wand.transform_point(DVec3::NEG_Z * 0.3);
        if input.pressed(Button::Grab) {
            self.strokes.push(Stroke { color_index: self.color_index, points: vec![tip] });
        }
        if let Some(stroke) = self.strokes.last_mut()
            && input.held(Button::Grab)
            && stroke.points.last().is_some_and(|last| last.distance(tip) > 0.005)
        {
            stroke.points.push(tip);
        }
        if input.pressed(Button::Next) {
            self.color_index = (self.color_index + 1) % COLORS.len();
        }
        if input.pressed(Button::Reset) {
            self.strokes.pop();
        }
        if input.is_told("clear") {
            self.strokes.clear();
        }
    }

    fn draw(&self, scene: &mut Drawing) {
        let tip = scene.wand.transform_point(DVec3::NEG_Z * 0.3);
        scene.add(Shape::Ball.at(tip).size(0.02).color(COLORS[self.color_index]));
        scene.label(tip, format!("{} strokes", self.strokes.len()));
        for stroke in &self.strokes {
            for [start, end] in stroke.points.array_windows() {
                scene.line(*start, *end, 0.008, COLORS[stroke.color_index]);
            }
        }
    }
}

fn main() -> std::process::ExitCode {
    cave_node::run::<Sketch>()
}
