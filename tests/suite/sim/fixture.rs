//! Runs `cave sim --headless`, and inspects its output.

use cave_geometry::Pose;
use cave_test_support::configs::format_four_wall_config;
use glam::{DVec2, DVec3, dvec3};
use image::RgbImage;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::support::TestSite;

/// The position of the resting head in [`create_marker_site`].
const MARKER_ROOM_HEAD: DVec3 = dvec3(0.0, 1.5, 0.0);

pub struct SimOutput {
    pub image: RgbImage,
    pub report: Value,
}

#[track_caller]
pub fn render_sim(site: &TestSite, arguments: &str) -> SimOutput {
    let report = site.run_json(format!("cave sim --headless --out sim.png {arguments}").trim());
    SimOutput { image: image::open(site.path("sim.png")).unwrap().into_rgb8(), report }
}

#[track_caller]
pub fn parse_value<T: DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}

/// A coarse classification of a shaded pixel's colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hue {
    Green,
    Yellow,
    White,
    DarkGrey,
    Other,
}

pub fn classify_pixel(image: &RgbImage, position: DVec2) -> Hue {
    let [red, green, blue] = image.get_pixel(position.x as u32, position.y as u32).0.map(f64::from);
    if green > 1.8 * red.max(blue) {
        Hue::Green
    } else if red.min(green) > 1.8 * blue && red > green {
        Hue::Yellow
    } else if red.min(green).min(blue) > 140.0 {
        Hue::White
    } else if red.max(green).max(blue) < 130.0 && blue >= red.max(green) {
        Hue::DarkGrey
    } else {
        Hue::Other
    }
}

/// Returns an OBJ file with one small square object at each position, facing the resting head.
pub fn format_marker_obj(positions: &[DVec3]) -> String {
    let mut text = String::new();
    for (index, &position) in positions.iter().enumerate() {
        let pose = Pose::look_at(position, 2.0 * position - MARKER_ROOM_HEAD, DVec3::Y);
        text += &format!("o marker{index}\n");
        for (x, y) in [(-0.3, -0.3), (0.3, -0.3), (0.3, 0.3), (-0.3, 0.3)] {
            let corner = pose.transform_point(dvec3(x, y, 0.0));
            text += &format!("v {} {} {}\n", corner.x, corner.y, corner.z);
        }
        text += "f -4 -3 -2 -1\n";
    }
    text
}

/// Creates a four-wall room whose scene is the markers at `positions`, on a red background.
pub fn create_marker_site(positions: &[DVec3]) -> TestSite {
    let site = TestSite::new(&format!(
        "{}[view]\nhead = {MARKER_ROOM_HEAD}\n\
         [scene]\nfile = 'a.obj'\nplace = 'as-is'\nshadows = false\nbackground = '#800000'\n",
        format_four_wall_config("")
    ));
    site.write("a.obj", format_marker_obj(positions));
    site
}
