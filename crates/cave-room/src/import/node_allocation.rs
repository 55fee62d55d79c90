//! Assigns the screens of an imported layout to nodes and viewports.
//!
//! A node's window is fullscreen, so two nodes on one desktop would cover each other. All windows of
//! a desktop therefore become viewports of one node.

use glam::{DVec2, uvec2};

use super::layout::{Area, Layout, Notes, Screen, assume_monitor_size};
use super::unique_names::NameAllocator;
use crate::config::{Address, FIRST_PORT, Viewport, XDisplay};

/// Pixel coordinates are clamped to this. The config reader then reports them as out of range.
const MAX_PIXEL_COORDINATE: f64 = 1e6;
/// The X coordinate from which a moved viewport starts a new row.
const MAX_ROW_WIDTH: u32 = 15_360;
const LOOPBACK_HOST: &str = "127.0.0.1";

/// An X screen of one machine.
#[derive(Clone, PartialEq)]
pub(super) struct Desktop {
    /// The host as it is written in an address, in lower case.
    host: String,
    pub display: Option<XDisplay>,
}

pub(super) struct AllocatedNode {
    pub name: String,
    /// The layout's name for the process of its first screen.
    process_name: String,
    /// The line of its first screen.
    pub line_number: usize,
    pub desktop: Desktop,
    pub address: String,
    pub gpu: Option<u32>,
    /// The viewports of its screens, or none if its only screen fills the monitor.
    viewports: Vec<Viewport>,
}

impl AllocatedNode {
    pub fn is_remote(&self) -> bool {
        self.desktop.host != LOOPBACK_HOST
    }

    fn overlaps(&self, viewport: Viewport) -> bool {
        self.viewports.iter().any(|other| other.overlaps(&viewport))
    }

    /// Returns `viewport`, moved to the right of or below all viewports of this node.
    fn move_to_free_area(&self, viewport: Viewport) -> Viewport {
        let end = self.viewports.iter().fold(uvec2(0, 0), |end, other| end.max(other.end()));
        let origin =
            if end.x < MAX_ROW_WIDTH { uvec2(end.x, viewport.origin.y) } else { uvec2(0, end.y) };
        Viewport { origin, ..viewport }
    }
}

/// Where one screen is displayed.
pub(super) struct ScreenOutput {
    pub node_index: usize,
    pub viewport: Option<Viewport>,
}

#[derive(Default)]
pub(super) struct NodeAllocation {
    pub nodes: Vec<AllocatedNode>,
    /// The output of each screen of the layout.
    pub outputs: Vec<ScreenOutput>,
    names: NameAllocator,
}

impl NodeAllocation {
    pub fn from_layout(layout: &mut Layout) -> Self {
        let Layout { screens, has_unknown_hosts, notes, .. } = layout;
        let desktops = Vec::from_iter(screens.iter().map(|screen| get_desktop(screen, notes)));
        if !*has_unknown_hosts {
            assign_areas_on_shared_desktops(screens, &desktops, notes);
        }
        let mut allocation = Self::default();
        for (screen, desktop) in screens.iter().zip(&desktops) {
            // Windows gives negative coordinates to a monitor that is left of or above the primary.
            let desktop_origin = (screens.iter().zip(&desktops))
                .filter_map(|(other, other_desktop)| {
                    other.desktop_area.filter(|_| other_desktop == desktop)
                })
                .fold(DVec2::ZERO, |origin, area| origin.min(area.origin));
            let viewport = screen.desktop_area.map(|area| round_to_viewport(area, desktop_origin));
            let shared_node_index = viewport.and_then(|viewport| {
                allocation.nodes.iter().position(|node| {
                    // Overlapping windows of different GPUs, or of different processes of a real
                    // cluster, are on desktops that the layout does not name.
                    let is_other_process =
                        node.is_remote() && node.process_name != screen.node_name;
                    let is_other_desktop = node.overlaps(viewport)
                        && (*has_unknown_hosts || is_other_process || node.gpu != screen.gpu);
                    node.desktop == *desktop && !node.viewports.is_empty() && !is_other_desktop
                })
            });
            let node_index =
                shared_node_index.unwrap_or_else(|| allocation.add_node(screen, desktop, notes));
            allocation.add_output(screen, ScreenOutput { node_index, viewport }, notes);
        }
        allocation
    }

    /// Adds a node for `screen`, and returns its index.
    fn add_node(&mut self, screen: &Screen, desktop: &Desktop, notes: &mut Notes) -> usize {
        let host = &desktop.host;
        if self.nodes.iter().any(|node| node.desktop == *desktop) {
            notes.add(
                "Several nodes share a desktop, and would cover each other; \
                 give each its own `address`, `display` or `monitor`.",
            );
        }
        let host_node_count = self.nodes.iter().filter(|node| node.desktop.host == *host).count();
        self.nodes.push(AllocatedNode {
            name: self.names.allocate_name(&screen.node_name),
            process_name: screen.node_name.clone(),
            line_number: screen.line_number,
            desktop: desktop.clone(),
            address: format!("{host}:{}", usize::from(FIRST_PORT) + host_node_count),
            gpu: screen.gpu,
            viewports: Vec::new(),
        });
        self.nodes.len() - 1
    }

    fn add_output(&mut self, screen: &Screen, mut output: ScreenOutput, notes: &mut Notes) {
        let node = &mut self.nodes[output.node_index];
        if let Some(viewport) = &mut output.viewport {
            if node.overlaps(*viewport) {
                *viewport = node.move_to_free_area(*viewport);
                notes.add(&format!(
                    "The window of the screen in line {} overlaps another, so its `viewport` is \
                     moved.",
                    screen.line_number
                ));
            }
            node.viewports.push(*viewport);
        }
        if screen.gpu != node.gpu {
            notes.add(
                "The viewports of one desktop share a window, and so one `gpu`. To use several \
                 GPUs, give each its own node and `display`.",
            );
        }
        self.outputs.push(output);
    }
}

/// Gives the area of a monitor to each screen that fills one but shares its desktop. `desktops` has
/// the desktop of each of `screens`.
fn assign_areas_on_shared_desktops(
    screens: &mut [Screen],
    desktops: &[Desktop],
    notes: &mut Notes,
) {
    for (screen, desktop) in screens.iter_mut().zip(desktops) {
        let screen_count = desktops.iter().filter(|&other| other == desktop).count();
        if screen.desktop_area.is_none() && screen_count > 1 {
            screen.desktop_area =
                Some(Area { origin: DVec2::ZERO, size: assume_monitor_size(notes) });
        }
    }
}

/// Returns the desktop of `screen`. All loopback addresses are the same machine.
fn get_desktop(screen: &Screen, notes: &mut Notes) -> Desktop {
    let layout_host = screen.host.as_deref().unwrap_or(LOOPBACK_HOST).to_lowercase();
    let host = if layout_host.contains(':') { format!("[{layout_host}]") } else { layout_host };
    let host = match Address::parse(&format!("{host}:{FIRST_PORT}")) {
        Some(address) if address.is_loopback() => LOOPBACK_HOST.into(),
        Some(address) if address.is_unicast() => host,
        _ => {
            notes.add(&format!(
                "\"{host}\" is not the name or address of a machine; set its node's `address`."
            ));
            LOOPBACK_HOST.into()
        }
    };
    Desktop { host, display: screen.display }
}

/// Rounds the edges of `area` to pixels from `desktop_origin`.
fn round_to_viewport(area: Area, desktop_origin: DVec2) -> Viewport {
    let round_to_pixel = |corner: DVec2| {
        (corner - desktop_origin).round().min(DVec2::splat(MAX_PIXEL_COORDINATE)).as_uvec2()
    };
    let origin = round_to_pixel(area.origin);
    Viewport { origin, size: round_to_pixel(area.end()).saturating_sub(origin) }
}
