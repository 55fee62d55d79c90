//! The frustum and culling statistics of each wall, for the panel and for the JSON report.

use eframe::egui::{Color32, Label, Rect, RichText, Ui, vec2};
use glam::DVec3;
use serde::Serialize;
use serde_json::Value;

use super::loader::LoadedRoom;
use super::walls::WallViews;
use super::wireframes::get_wall_color;
use crate::sim::palette::{CULL_CLASSES, get_class_color, get_class_name};
use crate::sim::panel::{SECTION_SPACING, show_legend};

const ROW_HEIGHT: f32 = 14.0;
const FONT_SIZE: f32 = 12.0;
/// The width of every column, in characters.
const COLUMN_WIDTH: usize = 9;
const WARNING_SPACING: f32 = 4.0;

/// The statistics of one wall. The serialized names are those of the JSON report.
#[derive(Serialize)]
struct WallStatistics<'a> {
    #[serde(skip)]
    name: &'a str,
    /// The edges of the frustum at the near plane, in the config's unit.
    left: f64,
    right: f64,
    bottom: f64,
    top: f64,
    #[serde(rename = "tested")]
    tested_count: u32,
    #[serde(rename = "culled")]
    culled_count: u32,
    #[serde(rename = "drawn")]
    drawn_count: u32,
    frame_ms: f64,
}

/// The state that the statistics are computed from.
pub struct RoomStatistics<'a> {
    pub room: &'a LoadedRoom,
    pub walls: &'a WallViews,
    /// In room space.
    pub head_position: DVec3,
    pub inspected_wall: Option<usize>,
}

impl RoomStatistics<'_> {
    /// Returns the `walls` object of the JSON report.
    pub fn create_wall_report(&self) -> Value {
        self.iter_walls().map(|wall| (wall.name, serde_json::json!(wall))).collect()
    }

    pub fn show_in_panel(&self, ui: &mut Ui) {
        let config = &self.room.config;
        let unit = config.coordinates.unit;
        // This resolves a tenth of a millimetre in any unit.
        let decimal_count = (unit.metres().log10().round() + 4.0) as usize;
        let head_decimal_count = decimal_count - 1;
        let head = config.coordinates.point_from_room(self.head_position);
        ui.label(format!("Head at {head:.head_decimal_count$} {unit}"));
        if self.inspected_wall.is_some() {
            show_legend(
                ui,
                CULL_CLASSES.map(|class| (get_class_color(class), get_class_name(class))),
            );
        }

        let near = unit.format_length(config.view.near);
        let title = format!("Frusta at the near plane, {near} ahead");
        self.show_table(ui, &title, ["left", "right", "bottom", "top"], |wall| {
            let edges = [wall.left, wall.right, wall.bottom, wall.top];
            edges.map(|edge| format!("{edge:.decimal_count$}"))
        });
        let title = format!("Object count: {}", self.room.renderer.object_count());
        self.show_table(ui, &title, ["tested", "culled", "drawn", "ms"], |wall| {
            [
                wall.tested_count.to_string(),
                wall.culled_count.to_string(),
                wall.drawn_count.to_string(),
                format!("{:.2}", wall.frame_ms),
            ]
        });
        ui.label(self.describe_timing_conditions());
        for warning in &self.room.warnings {
            ui.add_space(WARNING_SPACING);
            ui.colored_label(ui.visuals().warn_fg_color, warning);
        }
    }

    fn iter_walls(&self) -> impl Iterator<Item = WallStatistics<'_>> {
        let config = &self.room.config;
        let object_count = self.room.renderer.object_count();
        let metres_per_unit = config.coordinates.unit.metres();
        config.room.walls.iter().zip(self.walls.views()).map(move |(wall, view)| {
            let camera = wall.shape.camera(self.head_position, config.view.near, None);
            WallStatistics {
                name: &wall.name,
                left: camera.left / metres_per_unit,
                right: camera.right / metres_per_unit,
                bottom: camera.bottom / metres_per_unit,
                top: camera.top / metres_per_unit,
                tested_count: view.tested_count,
                culled_count: object_count - view.drawn_count,
                drawn_count: view.drawn_count,
                frame_ms: view.frame_duration.as_micros() as f64 / 1e3,
            }
        })
    }

    fn describe_timing_conditions(&self) -> String {
        let room = &self.room.config.room;
        let wall_index = room.main_wall_index();
        let wall_name = &room.walls[wall_index].name;
        let texture = self.walls.iter_textures().nth(wall_index);
        let size = texture.map(|texture| texture.size).unwrap_or_default();
        let gpu_name = self.room.renderer.gpu().name();
        format!("In mono, {wall_name} at {}x{}, on {gpu_name}", size.x, size.y)
    }

    /// Draws a table with one row for each wall.
    fn show_table(
        &self,
        ui: &mut Ui,
        title: &str,
        column_names: [&str; 4],
        format_cells: impl Fn(&WallStatistics) -> [String; 4],
    ) {
        ui.add_space(SECTION_SPACING);
        ui.strong(title);
        show_table_row(ui, "", &column_names, Color32::GRAY);
        let row_size = vec2(1.0, ROW_HEIGHT);
        for (index, wall) in self.iter_walls().enumerate() {
            // A large room has many more rows than fit in the panel, and layout is expensive.
            if ui.is_rect_visible(Rect::from_min_size(ui.cursor().min, row_size)) {
                show_table_row(ui, wall.name, &format_cells(&wall), get_wall_color(index));
            } else {
                ui.allocate_space(row_size);
            }
        }
    }
}

fn show_table_row(ui: &mut Ui, name: &str, cells: &[impl AsRef<str>], color: Color32) {
    let mut text = format!("{:<COLUMN_WIDTH$}", abbreviate_name(name));
    for cell in cells {
        text += &format!("{:>COLUMN_WIDTH$}", cell.as_ref());
    }
    let text =
        RichText::new(text).monospace().size(FONT_SIZE).line_height(Some(ROW_HEIGHT)).color(color);
    ui.add(Label::new(text).extend());
}

/// Shortens `name` to one column by dropping its start, since long names tend to differ at the end.
fn abbreviate_name(name: &str) -> String {
    let excess_count = name.chars().count().saturating_sub(COLUMN_WIDTH);
    if excess_count == 0 {
        return name.to_owned();
    }
    std::iter::once('…').chain(name.chars().skip(excess_count + 1)).collect()
}
