//! Reads the nodes, pipes, windows and channels of an Equalizer config.

use std::collections::BTreeMap;

use glam::DVec2;

use crate::config::XDisplay;
use crate::element_tree::{Element, ElementError};
use crate::import::layout::{Area, Notes, Screen, assume_monitor_size};

/// A channel, and the elements that contain it.
#[derive(Clone, Copy)]
pub(super) struct Channel<'a> {
    root: &'a Element,
    node_index: usize,
    node: &'a Element,
    pipe: &'a Element,
    window: &'a Element,
    element: &'a Element,
}

/// Returns the named channels of `config`. The first of several with one name applies.
pub(super) fn collect_channels<'a>(
    root: &'a Element,
    config: &'a Element,
) -> BTreeMap<&'a str, Channel<'a>> {
    let mut channels_by_name = BTreeMap::new();
    for (node_index, node) in config.find_all("appNode|node").enumerate() {
        for pipe in node.find_all("pipe") {
            for window in pipe.find_all("window") {
                for element in window.find_all("channel") {
                    let Some(name) = element.find_text("name") else { continue };
                    let channel = Channel { root, node_index, node, pipe, window, element };
                    channels_by_name.entry(name).or_insert(channel);
                }
            }
        }
    }
    channels_by_name
}

impl Channel<'_> {
    /// Returns the screen that fills `fraction` of this channel. It has no corners yet.
    pub fn create_screen(&self, fraction: Area, notes: &mut Notes) -> Result<Screen, ElementError> {
        let connection_host = self
            .node
            .find_all("connection")
            .find_map(|connection| connection.find_text("hostname"));
        let host = connection_host.or(self.node.find_text("host"));
        let default_node_name = format!("node{}", self.node_index + 1);
        let node_name = self.node.find_text("name").or(host).unwrap_or(&default_node_name);
        let name = self.element.find_text("name").map(|name| name.trim_start_matches("channel-"));
        Ok(Screen {
            name: name.filter(|name| !name.is_empty()).map(String::from),
            gpu: self.pipe.find_number("device")?.map(|device| device as u32),
            display: self.read_display()?,
            desktop_area: self.read_desktop_area(fraction, notes)?,
            ..Screen::new(node_name, host)
        })
    }

    /// Returns the window's attribute `hint_NAME`, or else its global default.
    pub fn find_window_hint(&self, name: &str) -> Option<&str> {
        let global_hint = self.root.find_text(&format!("global/EQ_WINDOW_IATTR_HINT_{name}"));
        let attribute_name = format!("hint_{name}");
        let mut blocks = self.window.find_all("attributes");
        blocks.find_map(|attributes| attributes.find_text(&attribute_name)).or(global_hint)
    }

    /// Under X11, a pipe's `port` is the number of the server, and its `device` that of the screen.
    fn read_display(&self) -> Result<Option<XDisplay>, ElementError> {
        let port = self.pipe.find_number("port")?;
        let device = self.pipe.find_number("device")?;
        if port.is_none() && device.is_none() {
            return Ok(None);
        }
        Ok(Some(XDisplay {
            server_number: port.unwrap_or(0.0) as u16,
            screen_index: device.unwrap_or(0.0) as u16,
        }))
    }

    /// A window is measured from the top left of its pipe, and a channel from the bottom left of its
    /// window.
    fn read_desktop_area(
        &self,
        fraction: Area,
        notes: &mut Notes,
    ) -> Result<Option<Area>, ElementError> {
        let mut window = read_viewport(self.window)?;
        let mut channel = read_viewport(self.element)?;
        let is_fullscreen = self.find_window_hint("fullscreen").is_some_and(|hint| !is_off(hint));
        if (is_fullscreen || window == Area::FULL) && [channel, fraction] == [Area::FULL; 2] {
            return Ok(None);
        }
        if is_fullscreen || !is_in_pixels(window) {
            // A fullscreen window's own size is the best estimate of its pipe's size.
            let pipe =
                [read_viewport(self.pipe)?, window].into_iter().find(|&area| is_in_pixels(area));
            let size = match pipe {
                Some(pipe) => pipe.size,
                None => assume_monitor_size(notes).max(channel.end()),
            };
            let window_fraction = if is_fullscreen { Area::FULL } else { window };
            window = Area { origin: DVec2::ZERO, size }.crop(window_fraction);
        }
        if is_in_pixels(channel) {
            channel = channel.to_fraction_of(Area { origin: DVec2::ZERO, size: window.size });
        }
        Ok(Some(window.crop_from_bottom(channel.crop(fraction))))
    }
}

/// Returns the `viewport` of `owner`, which covers its parent by default.
pub(super) fn read_viewport(owner: &Element) -> Result<Area, ElementError> {
    Ok(owner.find_numbers("viewport")?.map_or(Area::FULL, Area::from_array))
}

/// Returns whether `text` is the value `OFF` of an attribute.
pub(super) fn is_off(text: &str) -> bool {
    text == "0" || text.eq_ignore_ascii_case("off")
}

/// A viewport is fractional if its size fits in the unit square, and otherwise in pixels.
fn is_in_pixels(viewport: Area) -> bool {
    viewport.size.max_element() > 1.0
}
