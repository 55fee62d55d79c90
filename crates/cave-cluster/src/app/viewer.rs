//! The application that `cave` itself runs: the room's scene, with tools for design review.

#[cfg(test)]
mod tests;

use cave_geometry::{Plane, Pose, Similarity};
use glam::DVec3;
use serde::{Deserialize, Serialize};

use super::{App, Button, Drawing, Hit, Input, ModelRevision, Part, Shape};

const MEASUREMENT_COLOR: [u8; 3] = [255, 200, 30];
const SECTION_COLOR: [u8; 3] = [255, 110, 20];
/// The distance from the wand to the section plane, in metres of the room.
const SECTION_DISTANCE: f64 = 1.0;
/// Half the width of the section plane's outline, in metres of the room.
const SECTION_HALF_WIDTH: f64 = 0.25;
/// A section plane whose normal is within this many radians of an axis snaps to that axis.
const SECTION_SNAP_ANGLE: f64 = 0.2;
/// A further measurement replaces the oldest.
const MAX_MEASUREMENTS: usize = 100;
/// The angle in radians that a line's width spans, at distances of one metre of the room or more.
const LINE_ANGULAR_WIDTH: f64 = 0.003;
/// The diameter of a point marker, in line widths.
const MARKER_SIZE: f64 = 4.0;
/// The position of the tool's name relative to the wand, in metres of the room.
const TOOL_LABEL_OFFSET: DVec3 = DVec3::new(0.0, 0.0, -0.5);
/// The position of a notification relative to the head, in metres of the room.
const NOTIFICATION_OFFSET: DVec3 = DVec3::new(0.0, -0.2, -1.5);
/// The distance from the wand to the label of the sun's position, in metres of the room.
const SUN_LABEL_DISTANCE: f64 = 2.0;
const NOTIFICATION_SECONDS: f64 = 3.0;
/// A viewpoint that has not appeared after this long is reported as not saved.
const SAVE_TIMEOUT_SECONDS: f64 = 3.0;
/// The distance in metres within which a saved viewpoint matches the requested one.
const SAVE_TOLERANCE: f64 = 0.01;

const SECTION_COMMAND: &str = "section";
const MEASURE_COMMAND: &str = "measure";
const HIDE_COMMAND: &str = "hide";
const ISOLATE_COMMAND: &str = "isolate";
const SAVE_VIEWPOINT_COMMAND: &str = "save-viewpoint";
const NO_TOOL_COMMAND: &str = "no-tool";
const CLEAR_COMMAND: &str = "clear";
const SUN_COMMAND: &str = "sun";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Tool {
    Section,
    Measure,
    Hide,
    Isolate,
    SaveViewpoint,
    Sun,
}

impl Tool {
    /// Returns the tool that [`Button::Tool`] selects after `current`.
    fn select_next(current: Option<Self>) -> Option<Self> {
        match current {
            None => Some(Self::Section),
            Some(Self::Section) => Some(Self::Measure),
            Some(Self::Measure) => Some(Self::Hide),
            Some(Self::Hide) => Some(Self::Isolate),
            Some(Self::Isolate) => Some(Self::SaveViewpoint),
            Some(Self::SaveViewpoint) => Some(Self::Sun),
            Some(Self::Sun) => None,
        }
    }

    /// Returns the tool that an operator's command selects in this update, if any.
    fn from_commands(input: &Input) -> Option<Self> {
        let tools = [Self::Section, Self::Measure, Self::Hide, Self::Isolate, Self::Sun];
        tools.into_iter().find(|tool| input.is_told(tool.get_command()))
    }

    fn get_command(self) -> &'static str {
        match self {
            Self::Section => SECTION_COMMAND,
            Self::Measure => MEASURE_COMMAND,
            Self::Hide => HIDE_COMMAND,
            Self::Isolate => ISOLATE_COMMAND,
            Self::SaveViewpoint => SAVE_VIEWPOINT_COMMAND,
            Self::Sun => SUN_COMMAND,
        }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Section => "Section",
            Self::Measure => "Measure",
            Self::Hide => "Hide",
            Self::Isolate => "Isolate",
            Self::SaveViewpoint => "Save viewpoint",
            Self::Sun => "Sun",
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Measurement {
    start: DVec3,
    end: DVec3,
    length_text: String,
}

/// The point that the tool would act on.
#[derive(Serialize, Deserialize)]
struct ToolTarget {
    point: DVec3,
    label: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct PendingSave {
    request_time: f64,
    world_from_room: Similarity,
}

#[derive(Serialize, Deserialize)]
struct Notification {
    text: String,
    expiry_time: f64,
}

/// The stock viewer. To offer its tools, an application stores a `Viewer`, and calls its `update`
/// and `draw` from its own.
#[derive(Default, Serialize, Deserialize)]
pub struct Viewer {
    tool: Option<Tool>,
    section_plane: Option<Plane>,
    measurements: Vec<Measurement>,
    /// Whether the end of the last measurement still follows the wand's ray.
    is_measuring: bool,
    hidden_parts: Vec<Part>,
    isolated_part: Option<Part>,
    target: Option<ToolTarget>,
    pending_save: Option<PendingSave>,
    /// Whether a tool is selected and the wand is tracked.
    is_tool_on_wand: bool,
    notification: Option<Notification>,
}

impl App for Viewer {
    const COMMANDS: &[&str] = &[
        SECTION_COMMAND,
        MEASURE_COMMAND,
        HIDE_COMMAND,
        ISOLATE_COMMAND,
        SAVE_VIEWPOINT_COMMAND,
        NO_TOOL_COMMAND,
        CLEAR_COMMAND,
        SUN_COMMAND,
    ];
    const MAX_OBJECTS: usize = 1000;
    const SHADOWS: bool = false;
    const LAZY_PICKING: bool = true;
    const EVENT_DRIVEN: bool = true;
    // `cave status --json` reports this value as `application`. The protocol version, which nodes
    // compare too, covers changes to the viewer.
    const STABLE_ID: Option<&str> = Some("cave_node::app::viewer::Viewer");

    fn selected_tool(&self) -> Option<&'static str> {
        self.tool.map(Tool::get_command)
    }

    fn update(&mut self, input: &mut Input) {
        let revision = input.revision();
        if let Some(revision) = &revision {
            self.apply_revision(revision, input);
        }
        if (input.is_new_scene && revision.is_none()) || input.is_told(CLEAR_COMMAND) {
            *self = Self { tool: self.tool, ..Self::default() };
        }
        self.select_tool(input);
        self.target = None;
        self.is_tool_on_wand = input.has_wand && self.tool.is_some();
        if let Some(tool) = self.tool {
            self.apply_tool(tool, input);
            if input.pressed(Button::Reset) {
                self.undo_tool(tool, input);
            }
        }
        if input.is_told(SAVE_VIEWPOINT_COMMAND) {
            self.request_save(input);
        }
        self.update_notification(input);
    }

    fn draw(&self, scene: &mut Drawing) {
        for &part in &self.hidden_parts {
            scene.hide(part);
        }
        if let Some(part) = self.isolated_part {
            scene.isolate([part]);
        }
        if let Some(plane) = self.section_plane {
            scene.cut(plane);
        }
        self.draw_measurements(scene);
        self.draw_target(scene);
        if let Some(notification) = &self.notification {
            let position = scene.head.transform_point(NOTIFICATION_OFFSET * scene.scale);
            scene.label(position, &notification.text);
        }
        if let Some(tool) = self.tool {
            scene.label(scene.wand.transform_point(TOOL_LABEL_OFFSET * scene.scale), tool.label());
        }
        if self.tool == Some(Tool::Section) {
            let section_pose = self.compute_section_pose(scene.head, scene.wand, scene.scale);
            draw_section_outline(scene, section_pose);
        }
    }
}

impl Viewer {
    /// Keeps the measurements, the section and the hidden parts where they were on the model.
    fn apply_revision(&mut self, revision: &ModelRevision, input: &Input) {
        let new_from_old = revision.new_from_old;
        for Measurement { start, end, length_text } in &mut self.measurements {
            *start = new_from_old.transform_point(*start);
            *end = new_from_old.transform_point(*end);
            *length_text = input.true_length(start.distance(*end));
        }
        self.section_plane = self.section_plane.map(|Plane { normal, offset }| {
            let point = new_from_old.transform_point(-normal * offset);
            Plane::through(point, new_from_old.pose.rotation * normal)
        });
        self.hidden_parts = revision.map_parts(&self.hidden_parts);
        self.isolated_part = revision.map_parts(self.isolated_part.as_slice()).pop();
    }

    fn select_tool(&mut self, input: &mut Input) {
        let previous_tool = self.tool;
        if input.pressed(Button::Tool) {
            self.tool = Tool::select_next(self.tool);
        }
        if input.is_told(NO_TOOL_COMMAND) {
            self.tool = None;
        } else if let Some(tool) = Tool::from_commands(input) {
            self.tool = Some(tool);
        }
        if self.tool != previous_tool && self.is_measuring {
            self.undo_tool(Tool::Measure, input);
        }
    }

    fn apply_tool(&mut self, tool: Tool, input: &mut Input) {
        let is_triggered = input.pressed(Button::Grab);
        match tool {
            Tool::Section => {
                if input.held(Button::Grab) {
                    let pose =
                        self.compute_section_pose(input.head, input.wand, input.room().scale);
                    self.section_plane = Some(compute_section_plane(pose));
                }
            }
            Tool::Measure => self.update_measurement(is_triggered, input),
            Tool::Hide => {
                let part = self.target_part(input);
                if is_triggered {
                    self.hidden_parts.extend(part);
                }
            }
            Tool::Isolate => {
                // While a part is isolated, the trigger ends the isolation.
                let part = match self.isolated_part {
                    Some(_) => None,
                    None => self.target_part(input),
                };
                if is_triggered {
                    self.isolated_part = part;
                }
            }
            Tool::SaveViewpoint => {
                if is_triggered {
                    self.request_save(input);
                }
            }
            Tool::Sun => self.update_sun(input),
        }
    }

    fn update_sun(&mut self, input: &mut Input) {
        let direction = input.wand.rotation * DVec3::NEG_Z;
        if input.held(Button::Grab) {
            input.aim_sun(direction);
        }
        let point = input.wand.position + direction * SUN_LABEL_DISTANCE * input.room().scale;
        self.target = Some(ToolTarget { point, label: input.describe_sun() });
    }

    /// Makes the part that the wand points at the tool's target, and returns that part.
    fn target_part(&mut self, input: &Input) -> Option<Part> {
        let Hit { part, point, .. } = input.pick()?;
        self.target = Some(ToolTarget { point, label: input.name(part?).into() });
        part
    }

    fn update_measurement(&mut self, is_triggered: bool, input: &Input) {
        if !input.can_pick() {
            return;
        }
        // If the ray hits nothing, as in a point cloud, the wand's tip is measured instead.
        let point = input.pick().map_or(input.wand.position, |hit| hit.point);
        self.target = Some(ToolTarget { point, label: String::new() });
        if self.is_measuring {
            if let Some(measurement) = self.measurements.last_mut() {
                measurement.end = point;
                measurement.length_text = input.true_length(measurement.start.distance(point));
            }
            self.is_measuring = !is_triggered;
        } else if is_triggered {
            if self.measurements.len() >= MAX_MEASUREMENTS {
                self.measurements.remove(0);
            }
            let length_text = String::new();
            self.measurements.push(Measurement { start: point, end: point, length_text });
            self.is_measuring = true;
        }
    }

    fn undo_tool(&mut self, tool: Tool, input: &mut Input) {
        match tool {
            Tool::Section => self.section_plane = None,
            Tool::Measure => {
                self.measurements.pop();
                self.is_measuring = false;
            }
            Tool::Hide => {
                self.hidden_parts.pop();
            }
            Tool::Isolate => self.isolated_part = None,
            Tool::Sun => input.reset_sun(),
            Tool::SaveViewpoint => {}
        }
    }

    fn request_save(&mut self, input: &mut Input) {
        input.save_viewpoint();
        self.pending_save =
            Some(PendingSave { request_time: input.time, world_from_room: input.room() });
    }

    /// Removes an expired notification, and reports the result of a pending save. A viewpoint
    /// counts as saved only once it is among the scene's viewpoints.
    fn update_notification(&mut self, input: &Input) {
        if self.notification.as_ref().is_some_and(|shown| input.time > shown.expiry_time) {
            self.notification = None;
        }
        let Some(save) = self.pending_save else { return };
        // The first viewpoint is the start, which is never a saved one.
        let text = if let [_, .., newest] = input.viewpoints()
            && is_same_viewpoint(newest.world_from_room, save.world_from_room)
        {
            format!("Saved as “{}”", newest.name)
        } else if input.time > save.request_time + SAVE_TIMEOUT_SECONDS {
            "Not saved".into()
        } else {
            return;
        };
        self.pending_save = None;
        self.notification =
            Some(Notification { text, expiry_time: input.time + NOTIFICATION_SECONDS });
    }

    /// Returns the pose of the section plane, in front of the wand if that is tracked and otherwise
    /// in front of the head. Its Z axis points to the side that is cut away.
    fn compute_section_pose(&self, head: Pose, wand: Pose, room_scale: f64) -> Pose {
        let pointer = if self.is_tool_on_wand { wand } else { head };
        let mut normal = pointer.rotation * DVec3::Z;
        let nearest_axis = DVec3::AXES[normal.abs().max_position()] * normal.signum();
        if normal.angle_between(nearest_axis) < SECTION_SNAP_ANGLE {
            normal = nearest_axis;
        }
        let position = pointer.transform_point(DVec3::NEG_Z * SECTION_DISTANCE * room_scale);
        let up = if normal.y.abs() < 1.0 { DVec3::Y } else { DVec3::NEG_Z };
        Pose::look_at(position, position - normal, up)
    }

    fn draw_measurements(&self, scene: &mut Drawing) {
        for Measurement { start, end, length_text } in &self.measurements {
            let width = compute_line_width(scene, *start).min(compute_line_width(scene, *end));
            scene.line(*start, *end, width, MEASUREMENT_COLOR);
            draw_marker(scene, *start);
            draw_marker(scene, *end);
            scene.label(start.midpoint(*end), length_text);
        }
    }

    fn draw_target(&self, scene: &mut Drawing) {
        let Some(ToolTarget { point, label }) = &self.target else { return };
        // The renderer draws a ray only for a tracked wand.
        if !self.is_tool_on_wand {
            let start = scene.wand.position;
            scene.line(start, *point, compute_line_width(scene, start), MEASUREMENT_COLOR);
        }
        draw_marker(scene, *point);
        scene.label(*point, label);
    }
}

/// Compares the transforms at one point, which detects differences in rotation and scale too.
fn is_same_viewpoint(saved: Similarity, requested: Similarity) -> bool {
    let error = saved.transform_point(DVec3::ONE).distance(requested.transform_point(DVec3::ONE));
    error < SAVE_TOLERANCE * requested.scale.max(1.0)
}

fn compute_section_plane(section_pose: Pose) -> Plane {
    Plane::through(section_pose.position, section_pose.rotation * DVec3::Z)
}

/// Returns the width in world space of a line at `point`.
fn compute_line_width(scene: &Drawing, point: DVec3) -> f64 {
    LINE_ANGULAR_WIDTH * scene.head.position.distance(point).max(scene.scale)
}

fn draw_marker(scene: &mut Drawing, point: DVec3) {
    let size = MARKER_SIZE * compute_line_width(scene, point);
    scene.add(Shape::Ball.at(point).size(size).color(MEASUREMENT_COLOR));
}

fn draw_section_outline(scene: &mut Drawing, section_pose: Pose) {
    let corners = [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]].map(|[x, y]| {
        section_pose.transform_point(DVec3::new(x, y, 0.0) * SECTION_HALF_WIDTH * scene.scale)
    });
    for (index, &start) in corners.iter().enumerate() {
        let end = corners[(index + 1) % corners.len()];
        scene.line(start, end, compute_line_width(scene, start), SECTION_COLOR);
    }
}
