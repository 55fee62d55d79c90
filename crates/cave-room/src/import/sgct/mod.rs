//! Reads SGCT's configs, in XML or JSON.

mod projection;
mod transform;

use glam::{BVec2, DVec2, DVec3, UVec2, dvec2};

use super::layout::{Area, Layout, Located, Screen, assume_monitor_size};
use crate::config::{StereoMode, SwapBarrier};
use crate::element_tree::{Element, ElementError};
use projection::{find_projection, read_corners};
use transform::{read_scene_transform, read_user_position};

/// Returns the element that contains the nodes: `Cluster` in XML, and the root in JSON.
pub(super) fn find_cluster(root: &Element) -> Option<&Element> {
    let xml_cluster = root.find("Cluster");
    let json_cluster = root.find("nodes").map(|_| root);
    xml_cluster.or(json_cluster)
}

/// Adds the screens, the viewer settings and the scene's transform of `cluster` to `layout`.
pub(super) fn read_layout(cluster: &Element, layout: &mut Layout) -> Result<(), ElementError> {
    // Reading the version keeps it out of the list of dropped settings.
    cluster.find("version");
    read_user(cluster, layout)?;
    if let Some(scene) = cluster.find("scene") {
        layout.scene_transform =
            read_scene_transform(scene)?.map(|transform| Located::new(transform, scene));
    }
    let mut windows = Vec::new();
    for (node_index, node) in cluster.find_all("node|nodes").enumerate() {
        let elements = node.find_all("window|windows");
        windows.extend(elements.map(|element| Window { node_index, node, element }));
    }
    let has_scene_window = windows.iter().any(Window::shows_scene);
    for window in windows {
        if window.node.read_flag("swapLock") || window.element.read_flag("swapLock") {
            layout.swap_barrier = SwapBarrier::Hardware;
        }
        if window.shows_scene() || !has_scene_window {
            window.read_screens(layout)?;
        } else {
            let line_number = window.element.line_number();
            layout.notes.add(&format!(
                "The window in line {line_number} is left out, because it is hidden or draws no 3D \
                 image."
            ));
        }
    }
    Ok(())
}

/// Reads the default user, which has no name, or else the first user. Without any, the viewer is at
/// the origin.
fn read_user(cluster: &Element, layout: &mut Layout) -> Result<(), ElementError> {
    let users = Vec::from_iter(cluster.find_all("user|users"));
    let is_default = |user: &&&Element| user.find_text("name").is_none_or(|name| name == "default");
    layout.head = Some(DVec3::ZERO);
    if let Some(user) = users.iter().find(is_default).or(users.first()) {
        layout.read_eye_separation(user, "eyeSeparation", 1.0)?;
        layout.head = Some(read_user_position(user)?);
        if users.len() > 1 {
            let line_number = user.line_number();
            layout.notes.add(&format!("All walls are drawn for the user in line {line_number}."));
        }
    }
    Ok(())
}

struct Window<'a> {
    node_index: usize,
    node: &'a Element,
    element: &'a Element,
}

impl Window<'_> {
    fn shows_scene(&self) -> bool {
        let draws_3d = self.element.find("draw3d").is_none() || self.element.read_flag("draw3d");
        // The earliest way to declare a window for a GUI is a viewport without a projection.
        let has_projection = self
            .list_viewports()
            .into_iter()
            .any(|viewport| find_projection(viewport).is_some() || viewport.find("mesh").is_some());
        let has_calibration = self.element.find("mpcdi").is_some();
        draws_3d && (has_projection || has_calibration) && !self.element.read_flag("hidden")
    }

    /// Returns the elements that own a projection. The earliest XML files have their viewports beside
    /// the window, or their projection directly in the window or the node.
    fn list_viewports(&self) -> Vec<&Element> {
        let owners = [self.element, self.node];
        if let Some(owner) = owners.into_iter().find(|owner| find_projection(owner).is_some()) {
            return vec![owner];
        }
        owners.into_iter().flat_map(|owner| owner.find_all("viewport|viewports")).collect()
    }

    fn read_screens(&self, layout: &mut Layout) -> Result<(), ElementError> {
        if let Some(file_name) = self.element.find_text("mpcdi") {
            layout.omit_projection(self.element, &format!("MPCDI {file_name}"));
            return Ok(());
        }
        let window_screen = self.create_screen(layout);
        for viewport in self.list_viewports() {
            let Some(corners) = read_corners(viewport, layout)? else { continue };
            if viewport.children().any(|child| child.name == "mesh") {
                layout.notes.add(&format!(
                    "The viewport in line {} has a warp `mesh`, which is not applied; \
                     set it as the projector's `calibration`.",
                    viewport.line_number()
                ));
            }
            let is_viewport = viewport.name.to_lowercase().starts_with("viewport");
            let fraction = if is_viewport { read_fraction(viewport)? } else { Area::FULL };
            let mut screen = Screen {
                name: viewport
                    .find_text("name")
                    .or(self.element.find_text("name"))
                    .map(String::from),
                line_number: corners.line_number,
                corners: corners.value,
                desktop_area: self
                    .read_desktop_area(fraction.mirror(window_screen.mirroring), layout)?,
                ..window_screen.clone()
            };
            let eye = match viewport.find_text("eye").unwrap_or_default().to_lowercase().as_str() {
                "left" => Some(StereoMode::Left),
                "right" => Some(StereoMode::Right),
                _ => None,
            };
            if let Some(eye) = eye {
                screen.stereo = eye;
                screen.swaps_eyes = false;
            }
            layout.screens.push(screen);
        }
        Ok(())
    }

    /// Returns a screen with the settings that all viewports of this window share.
    fn create_screen(&self, layout: &mut Layout) -> Screen {
        let xml_name = self.element.find_text("stereo/type");
        let name = xml_name.or(self.element.find_text("stereo")).unwrap_or("none").to_lowercase();
        let stereo = match name.trim_end_matches("_inverted") {
            "none" | "no_stereo" => StereoMode::Mono,
            "active" | "quadbuffer" => StereoMode::QuadBuffer,
            "side_by_side" => StereoMode::SideBySide,
            "top_bottom" => StereoMode::TopBottom,
            "anaglyph_red_cyan" | "anaglyph_wimmer" => StereoMode::Anaglyph,
            "checkerboard" => StereoMode::Checkerboard,
            "vertical_interlaced" => StereoMode::Rows,
            _ => layout.replace_unknown_stereo_mode(&name),
        };
        let mirroring =
            BVec2::new(self.element.read_flag("mirrorX"), self.element.read_flag("mirrorY"));
        // SGCT mirrors the whole window, which exchanges its halves. `mirror` applies to each eye.
        let mirrors_halves = (mirroring & stereo.grid_size().cmpgt(UVec2::ONE)).any();
        let default_node_name = format!("node{}", self.node_index + 1);
        let node_name = self.node.find_text("name").unwrap_or(&default_node_name);
        Screen {
            stereo,
            swaps_eyes: name.ends_with("_inverted") != mirrors_halves,
            mirroring,
            ..Screen::new(node_name, self.node.find_text("address|ip"))
        }
    }

    /// Returns the pixels of `fraction` of this window, or `None` if it fills the only used monitor.
    fn read_desktop_area(
        &self,
        fraction: Area,
        layout: &mut Layout,
    ) -> Result<Option<Area>, ElementError> {
        let is_fullscreen = self.element.read_flag("fullscreen");
        let monitor_index = self.element.find_number("monitor")?.unwrap_or_default().max(0.0);
        let position = read_pair(self.element, "pos")?.unwrap_or_default();
        let size = read_pair(self.element, "size")?.filter(|size| size.min_element() > 0.0);
        let is_only_window = self.node.find_all("window|windows").nth(1).is_none();
        let fills_monitor = if is_fullscreen { monitor_index == 0.0 } else { size.is_none() };
        if fills_monitor && is_only_window && fraction == Area::FULL {
            return Ok(None);
        }
        let size = size.unwrap_or_else(|| assume_monitor_size(&mut layout.notes));
        let origin = if is_fullscreen { dvec2(monitor_index * size.x, 0.0) } else { position };
        if is_fullscreen && monitor_index > 0.0 {
            layout.notes.add(
                "SGCT numbers its monitors, so `viewport` assumes that they are equally wide and in \
                 that order from left to right; to select one by name, replace it with `monitor`.",
            );
        }
        Ok(Some(Area { origin, size }.crop_from_bottom(fraction)))
    }
}

/// Reads the `x` and `y` of the child `name`, if there is one.
fn read_pair(owner: &Element, name: &str) -> Result<Option<DVec2>, ElementError> {
    owner.find(name).map(|pair| pair.require_numbers(["x", "y"]).map(DVec2::from_array)).transpose()
}

/// Reads the part of its window that `viewport` covers, from the bottom left.
fn read_fraction(viewport: &Element) -> Result<Area, ElementError> {
    Ok(Area {
        origin: read_pair(viewport, "pos")?.unwrap_or(DVec2::ZERO),
        size: read_pair(viewport, "size")?.unwrap_or(DVec2::ONE),
    })
}
