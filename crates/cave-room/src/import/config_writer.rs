//! Formats an imported layout as the text of a config.

use glam::DVec3;
use toml_edit::{DocumentMut, InlineTable, Item, Table, Value, value};

use super::layout::{Layout, Located, Notes, SceneTransform, Screen};
use super::node_allocation::{AllocatedNode, NodeAllocation, ScreenOutput};
use super::wall_groups::{WallGroup, group_screens, has_overlapping_walls};
use crate::config::{CoordinateSystem, LengthUnit, MAX_GPU_INDEX, StereoMode, SwapBarrier, UpAxis};

/// The text of a config, with a map back to the lines of the layout.
#[derive(Default)]
pub(super) struct ConfigText {
    pub text: String,
    /// The byte offset in `text` at which each table starts.
    table_offsets: Vec<Located<usize>>,
}

impl ConfigText {
    /// Returns the line of the layout from which the byte at `offset` of the text was converted.
    pub fn find_layout_line(&self, offset: usize) -> usize {
        let table = self.table_offsets.iter().rfind(|table| table.value <= offset);
        table.map_or(1, |table| table.line_number)
    }

    /// Appends `table` under `name`. `line_number` is the line of the layout that it comes from.
    fn append_table(&mut self, name: &str, table: Table, line_number: usize) {
        let mut document = DocumentMut::new();
        document[name] = table.into();
        self.table_offsets.push(Located { value: self.text.len(), line_number });
        self.text += &format!("\n{document}");
    }

    /// Appends `table` as `[parent_name.name]`.
    fn append_subtable(&mut self, parent_name: &str, name: &str, table: Table, line_number: usize) {
        let mut parent = Table::new();
        parent.set_implicit(true);
        parent[name] = table.into();
        self.append_table(parent_name, parent, line_number);
    }
}

/// Returns the config for `layout` and its `head` position, and adds a note for each estimate.
pub(super) fn format_config(layout: &mut Layout, head: DVec3) -> ConfigText {
    let allocation = NodeAllocation::from_layout(layout);
    let Layout { screens, eye_separation, tracker, scene_transform, swap_barrier, notes, .. } =
        layout;
    let mut config = ConfigText::default();
    let first_line_number = screens.first().map_or(1, |screen| screen.line_number);

    let mut view = Table::new();
    view["head"] = format_vector(head);
    let mut view_line_number = first_line_number;
    if let Some(eye_separation) = eye_separation {
        view["eye_separation"] = value(round_to_millionths(eye_separation.value));
        view_line_number = eye_separation.line_number;
    }
    config.append_table("view", view, view_line_number);

    if let Some(transform) = scene_transform {
        config.append_table("scene", format_scene(&transform.value), transform.line_number);
    }
    if let Some(tracker) = tracker
        && let Some((device, server)) = tracker.value.split_once('@')
    {
        let mut table = Table::from_iter([("protocol", "vrpn"), ("server", server)]);
        table["head"] = value(InlineTable::from_iter([("id", device)]));
        config.append_table("tracker", table, tracker.line_number);
        notes.add("Check the tracker's axes with `cave track`.");
    }
    let cluster = format_cluster(&allocation.nodes, *swap_barrier, notes);
    if !cluster.is_empty() {
        config.append_table("cluster", cluster, first_line_number);
    }
    for node in &allocation.nodes {
        config.append_subtable("nodes", &node.name, format_node(node, notes), node.line_number);
    }

    let walls = group_screens(screens);
    if has_overlapping_walls(&walls) {
        notes.add(
            "Some walls overlap, and are not blended. To blend them, make them `region`s of one \
             wall or cylinder, or give each projector its mask.",
        );
    }
    for wall in &walls {
        let table = format_wall(wall, screens, &allocation, notes);
        config.append_subtable("walls", &wall.name, table, wall.first_screen.line_number);
    }
    config
}

/// Rounds `number` to six decimals. Adding zero converts -0 to 0.
fn round_to_millionths(number: f64) -> f64 {
    (number * 1e6).round() / 1e6 + 0.0
}

fn format_vector(vector: DVec3) -> Item {
    value(Value::from_iter(vector.to_array().map(round_to_millionths)))
}

/// Omits the keys that have their default, because `position` and `scale` disable `place = "auto"`.
fn format_scene(transform: &SceneTransform) -> Table {
    let pose = CoordinateSystem::new(LengthUnit::METRE, UpAxis::Y).pose_to_config(transform.pose);
    let mut table = Table::new();
    if transform.scale != 1.0 {
        table["scale"] = value(transform.scale);
    }
    for (key, vector) in [("rotation", pose.rotation), ("position", pose.position)] {
        if vector != DVec3::ZERO {
            table[key] = format_vector(vector);
        }
    }
    table
}

fn format_cluster(nodes: &[AllocatedNode], swap_barrier: SwapBarrier, notes: &mut Notes) -> Table {
    let mut table = Table::new();
    if nodes.iter().any(AllocatedNode::is_remote) {
        table["key_file"] = value("cave.key");
        notes.add("Run `cave init` in this file's directory to create cave.key.");
    }
    if swap_barrier == SwapBarrier::Hardware {
        table["swap_barrier"] = value(swap_barrier.name());
        notes.add(
            "The hardware swap barrier applies to all nodes, and needs NVIDIA's professional cards \
             with Quadro Sync boards; remove `swap_barrier` if the room has none.",
        );
    }
    table
}

fn format_node(node: &AllocatedNode, notes: &mut Notes) -> Table {
    let mut table = Table::from_iter([("address", node.address.as_str())]);
    if let Some(display) = node.desktop.display {
        table["display"] = value(display.to_string());
        notes
            .add("Each `display` is an X screen; run `cave doctor` on each machine to confirm it.");
    }
    table
}

fn format_wall(
    wall: &WallGroup,
    screens: &[Screen],
    allocation: &NodeAllocation,
    notes: &mut Notes,
) -> Table {
    let corners = wall.first_screen.corners;
    let mut table = Table::new();
    table["lower_left"] = format_vector(corners.lower_left);
    table["lower_right"] = format_vector(corners.lower_right);
    table["upper_left"] = format_vector(corners.upper_left);
    let projectors = Vec::from_iter(wall.screen_indices.iter().map(|&index| {
        let output = &allocation.outputs[index];
        format_projector(&screens[index], output, &allocation.nodes[output.node_index], notes)
    }));
    if let [projector] = projectors.as_slice() {
        table.extend(projector.iter().map(|(key, item)| (key, item.clone())));
    } else {
        table["projectors"] = Item::ArrayOfTables(projectors.into_iter().collect());
    }
    table
}

fn format_projector(
    screen: &Screen,
    output: &ScreenOutput,
    node: &AllocatedNode,
    notes: &mut Notes,
) -> Table {
    let mut table = Table::from_iter([("node", node.name.as_str())]);
    match node.gpu {
        Some(gpu @ ..=MAX_GPU_INDEX) => {
            table["gpu"] = value(i64::from(gpu));
            notes.add(
                "GPU numbers are copied, but their order may differ; \
                 run `cave check` on each machine to confirm them.",
            );
        }
        Some(gpu) => notes.add(&format!("No machine has a GPU {gpu}, so the default GPU is used.")),
        None => {}
    }
    if let Some(viewport) = output.viewport {
        let size = viewport.size - viewport.size % screen.stereo.grid_size();
        let numbers = [viewport.origin.x, viewport.origin.y, size.x, size.y];
        table["viewport"] = value(Value::from_iter(numbers.map(i64::from)));
        notes.add("Each `viewport` is the area of a window; remove it to fill the monitor.");
    }
    if screen.stereo != StereoMode::Mono {
        table["stereo"] = value(screen.stereo.name());
    }
    match screen.stereo {
        StereoMode::QuadBuffer => notes.add(
            "Quad-buffered stereo needs an NVIDIA professional card and the X option \"Stereo\"; \
             check the eyes with `cave pattern eyes`.",
        ),
        StereoMode::Rows | StereoMode::Columns | StereoMode::Checkerboard => notes.add(
            "The layout interleaves the eyes by the window's pixels, and `cave` by the monitor's; \
             check the eyes with `cave pattern eyes`.",
        ),
        _ => {}
    }
    if screen.swaps_eyes {
        table["swap_eyes"] = value(true);
    }
    match <[bool; 2]>::from(screen.mirroring) {
        [true, true] => table["rotate"] = value(180),
        [true, false] => table["mirror"] = value("x"),
        [false, true] => table["mirror"] = value("y"),
        [false, false] => {}
    }
    table
}
