//! A room whose walls are small monitors of one X server, with a modelled display for each.

use std::collections::BTreeMap;
use std::time::Duration;

use cave_test_support::configs::{BOX_ROOM, WALL_NAMES};

use super::frames::{Frame, join_frames};
use super::layer::{Driver, LayerStack, ModelledDisplay, install_layer};
use super::logs::{Flip, JsonLines, LoggedFrame};
use crate::display::{Display, ScreenArea, add_dummy_mode};
use crate::support::{
    Process, TestSite, allocate_addresses, example_path, now, now_ns, wait_until_true,
};

/// The nominal rate of every display, in hertz.
pub const REFRESH_RATE: f64 = 30.0;
/// The rates of free-running displays, relative to [`REFRESH_RATE`]. They span 0.1%.
const FREE_RUNNING_RATE_FACTORS: [f64; 4] = [1.0, 0.9995, 1.0005, 1.00025];
/// The room is steady once every node has logged this many locked frames in a row.
const STEADY_FRAME_COUNT: usize = 30;
/// A static model that looks different on every wall and to each eye.
const MODEL_OBJ: &str = "v -9 0 -9 1 0 0\nv 9 0 -9 0 1 0\nv 9 0 9 0 0 1\nv -9 0 9 1 1 0\n\
    v 0 3 -4 1 1 1\nf 1 2 3 4\nf 1 2 5\nf 4 1 5\n";
pub const SCENE_TABLE: &str = "[scene]\nfile = 'a.obj'\nplace = 'as-is'\nshadows = false\n";

#[derive(Clone, Copy)]
pub enum Program {
    /// `tests/apps/frame_code_app.rs`, whose frames [`ModelledRoom::read_frames`] can identify.
    FrameCodeApp { draw_delay_ms: u64 },
    /// The stock viewer, which shows the model.
    Cave,
}

#[derive(Clone, Copy)]
pub struct RoomOptions {
    pub driver: Driver,
    pub layer_stack: LayerStack,
    pub program: Program,
    /// Otherwise the rates differ, and the phases start evenly spread.
    pub is_genlocked: bool,
    /// The node of each of the first walls of [`WALL_NAMES`]. Each is also the name of its own wall.
    pub wall_nodes: &'static [&'static str],
    pub wall_keys: &'static str,
    pub cluster_keys: &'static str,
    pub view_keys: &'static str,
}

impl RoomOptions {
    pub const DEFAULT: Self = Self {
        driver: Driver::DEFAULT,
        layer_stack: LayerStack::Display,
        program: Program::FrameCodeApp { draw_delay_ms: 0 },
        is_genlocked: true,
        wall_nodes: &WALL_NAMES,
        wall_keys: "",
        cluster_keys: "",
        view_keys: "msaa = 1",
    };

    /// Returns each wall's name with its node's name.
    pub fn list_walls(&self) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
        WALL_NAMES.into_iter().zip(self.wall_nodes.iter().copied())
    }

    fn format_config(&self) -> String {
        let [tracker_address, node_addresses @ ..] = allocate_addresses::<5>();
        let Self { wall_keys, cluster_keys, view_keys, .. } = self;
        let mut text = format!(
            "{BOX_ROOM}{SCENE_TABLE}[view]\n{view_keys}\n[console]\nlisten = 'off'\n\
             [tracker]\nlisten = '{tracker_address}'\n[cluster]\n{cluster_keys}\n"
        );
        for (index, (wall, node)) in self.list_walls().enumerate() {
            let node_key = if wall == node {
                format!("address = '{}'", node_addresses[index])
            } else {
                format!("node = '{node}'")
            };
            text += &format!("[walls.{wall}]\n{node_key}\nmonitor = 'DUMMY{index}'\n{wall_keys}\n");
        }
        text
    }

    fn create_display(&self, wall_index: usize, start_time: Duration) -> ModelledDisplay {
        let area = get_monitor_area(wall_index);
        let mut display = ModelledDisplay {
            name: WALL_NAMES[wall_index].into(),
            extent: [area.width, area.height],
            refresh_rate: REFRESH_RATE,
            phase: 0.0,
        };
        if !self.is_genlocked {
            display.refresh_rate *= FREE_RUNNING_RATE_FACTORS[wall_index];
            let initial_phase = wall_index as f64 / self.wall_nodes.len() as f64;
            display.phase =
                (start_time.as_secs_f64() * display.refresh_rate + initial_phase).fract();
        }
        display
    }
}

/// The layer tells the displays apart by their widths.
pub fn get_monitor_area(wall_index: usize) -> ScreenArea {
    ScreenArea { left: 128 * wall_index as u32, width: 64 + 2 * wall_index as u32, height: 64 }
}

/// The fields are dropped in order: the nodes, their X server, and then the directory.
pub struct ModelledRoom {
    /// The newest process of each node.
    pub processes: BTreeMap<&'static str, Process>,
    /// One for each process that was started, with its node's name.
    frame_logs: Vec<(&'static str, JsonLines<LoggedFrame>)>,
    pub flips: JsonLines<Flip>,
    pub options: RoomOptions,
    _display: Display,
    pub site: TestSite,
}

impl ModelledRoom {
    /// Starts the X server, but no node.
    pub fn new(options: RoomOptions) -> Self {
        let mut site = TestSite::new(&options.format_config());
        site.write("a.obj", MODEL_OBJ);
        let display = Display::start_dummy(&mut site);
        let start_time = now();
        let mut displays = Vec::new();
        let mut layout_command = String::from("xrandr");
        for index in 0..options.wall_nodes.len() {
            let area = get_monitor_area(index);
            add_dummy_mode(&site, index, &format!("mode{index}"), area, REFRESH_RATE);
            layout_command +=
                &format!(" --output DUMMY{index} --mode mode{index} --pos {}x0", area.left);
            displays.push(options.create_display(index, start_time));
        }
        site.run(&layout_command);
        let flips = install_layer(&site, options.driver, &displays);
        Self {
            processes: BTreeMap::new(),
            frame_logs: Vec::new(),
            flips,
            options,
            _display: display,
            site,
        }
    }

    /// Starts the X server and every node, and waits until the room is steady.
    #[track_caller]
    pub fn start(options: RoomOptions) -> Self {
        let mut room = Self::new(options);
        for (wall, node) in options.list_walls() {
            if wall == node {
                room.start_node(node);
            }
        }
        room.wait_until_steady();
        room
    }

    pub fn format_run_command(&self, node: &str) -> String {
        let program = match self.options.program {
            Program::FrameCodeApp { draw_delay_ms } => {
                format!(
                    "FRAME_CODE_APP_DRAW_DELAY_MS={draw_delay_ms} {}",
                    example_path("frame_code_app")
                )
            }
            Program::Cave => "cave".into(),
        };
        format!("{} {program} run {node}", self.options.layer_stack.format_command_prefix())
    }

    /// Starts `node`, after killing its previous process.
    pub fn start_node(&mut self, node: &'static str) {
        self.processes.remove(node);
        let log_name = format!("{node}-{}.jsonl", self.frame_logs.len());
        let command_line = format!("{} --frame-log {log_name}", self.format_run_command(node));
        self.processes.insert(node, self.site.spawn(node, &command_line));
        self.frame_logs.push((node, JsonLines::new(self.site.path(&log_name))));
    }

    /// Returns the frame log of the newest process of `node`.
    pub fn read_frame_log(&mut self, node: &str) -> &[LoggedFrame] {
        let (_, log) = self.frame_logs.iter_mut().rfind(|(name, _)| *name == node).unwrap();
        log.read_entries()
    }

    /// Returns every frame so far. The newest ones may still lack flips and entries.
    pub fn read_frames(&mut self) -> Vec<Frame> {
        let mut entries = Vec::new();
        for (node, log) in &mut self.frame_logs {
            entries.extend(log.read_entries().iter().map(|entry| (*node, entry)));
        }
        join_frames(self.flips.read_entries(), &entries)
    }

    /// Returns the leader and one follower of a steady room with a node for each wall.
    pub fn find_leader_and_follower(&mut self) -> (&'static str, &'static str) {
        let nodes = self.options.wall_nodes;
        let leader_name = &self.read_frame_log(nodes[0]).last().unwrap().leader;
        let leader_index = nodes.iter().position(|node| node == leader_name).unwrap();
        (nodes[leader_index], nodes[(leader_index + 1) % nodes.len()])
    }

    /// Waits until `condition` holds. Panics at once if a node exits.
    #[track_caller]
    pub fn wait_until(&mut self, description: &str, mut condition: impl FnMut(&mut Self) -> bool) {
        wait_until_true(description, || {
            for (node, process) in &mut self.processes {
                let exit_status = process.child.try_wait().unwrap();
                assert_eq!(exit_status, None, "{node} exited while waiting for {description}");
            }
            condition(self)
        });
    }

    /// Waits until every node has logged [`STEADY_FRAME_COUNT`] new locked frames of one leader.
    #[track_caller]
    pub fn wait_until_steady(&mut self) {
        let start_ns = now_ns();
        let nodes: Vec<_> = self.processes.keys().copied().collect();
        self.wait_until("a steady frame lock", |room| {
            let mut entries = Vec::new();
            for node in &nodes {
                let newest_entries = room.read_frame_log(node).last_chunk::<STEADY_FRAME_COUNT>();
                let Some(newest_entries) = newest_entries else { return false };
                entries.extend_from_slice(newest_entries);
            }
            entries.iter().all(|entry| {
                entry.locked && entry.ordered_ns > start_ns && entry.leader == entries[0].leader
            })
        });
    }

    /// Waits until every wall has flipped in a present barrier that has all walls as members.
    #[track_caller]
    pub fn wait_for_hardware_barrier(&mut self) {
        let start_ns = now_ns();
        let options = self.options;
        self.wait_until("a flip of all walls in the hardware barrier", |room| {
            let flips = room.flips.read_entries();
            options.list_walls().all(|(wall, _)| {
                flips.iter().rfind(|flip| flip.display == wall).is_some_and(|flip| {
                    flip.flip_ns > start_ns && flip.barrier_member_count == options.wall_nodes.len()
                })
            })
        });
    }
}
