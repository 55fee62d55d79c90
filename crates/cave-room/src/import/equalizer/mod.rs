//! Reads Equalizer's `.eqc` files.
//!
//! A screen is a segment of a canvas. In files that predate canvases, it is a destination compound:
//! one that has a channel, and no ancestor with a channel.

mod channels;
mod frustum;
mod syntax;

use std::collections::{BTreeMap, BTreeSet};

use glam::DVec3;

use super::head_position::is_origin_on_floor;
use super::layout::{Area, Layout, Located, Screen};
use crate::config::{StereoMode, SwapBarrier};
use crate::element_tree::{Element, ElementError};
use channels::{Channel, collect_channels, is_off, read_viewport};
use frustum::Frustum;
pub(super) use syntax::{has_signature, parse_document};

/// The minimum width and height of a view's part of a segment, as a fraction of the canvas. A
/// smaller overlap comes from rounding.
const MIN_VIEW_OVERLAP: f64 = 1e-3;

/// Returns the first `config` block, which may be inside a `server`.
pub(super) fn find_config(root: &Element) -> Option<&Element> {
    root.find("server/config").or_else(|| root.find("config"))
}

/// Adds the screens and the viewer settings of a `config` block to `layout`. `root` is the document
/// that contains it.
pub(super) fn read_layout(
    root: &Element,
    config: &Element,
    layout: &mut Layout,
) -> Result<(), ElementError> {
    let mut reader = ScreenReader {
        root,
        config,
        channels_by_name: collect_channels(root, config),
        used_channel_names: BTreeSet::new(),
        layout,
    };
    for canvas in config.find_all("canvas") {
        reader.read_canvas(canvas)?;
    }
    for compound in config.find_all("compound") {
        reader.read_compound(compound, CompoundState::default())?;
    }
    read_observer(root, config, layout)
}

fn read_observer(
    root: &Element,
    config: &Element,
    layout: &mut Layout,
) -> Result<(), ElementError> {
    layout.read_eye_separation(root, "global/EQ_CONFIG_FATTR_EYE_BASE", 1.0)?;
    layout.read_eye_separation(config, "attributes/eye_base", 1.0)?;
    let mut head = DVec3::ZERO;
    if let Some(observer) = config.find("observer") {
        layout.read_eye_separation(observer, "eye_base", 1.0)?;
        let read_eye =
            |name| Ok::<_, ElementError>(observer.find_numbers(name)?.map(DVec3::from_array));
        if let (Some(left), Some(right)) = (read_eye("eye_left")?, read_eye("eye_right")?) {
            layout.eye_separation = Some(Located::new(left.distance(right), observer));
            head = left.midpoint(right);
        }
        head = read_eye("eye_cyclop")?.unwrap_or(head);
        let tracker = observer.find_non_empty("vrpn_tracker");
        layout.tracker =
            tracker.map(|tracker| Located::new(tracker.text_content().into(), tracker));
    }
    // Only a tracker lifts Equalizer's observer from the origin to a standing viewer's height.
    if !is_origin_on_floor(&layout.screens) {
        layout.head = Some(head);
    }
    Ok(())
}

/// What a compound inherits from its ancestors.
#[derive(Clone, Copy, Default)]
struct CompoundState<'a> {
    has_destination: bool,
    frustum: Option<Frustum>,
    eyes: Option<&'a str>,
}

/// What a screen shows.
#[derive(Clone, Copy)]
struct ScreenContent<'a> {
    frustum: Frustum,
    /// The part of the channel that it fills, from the bottom left.
    channel_fraction: Area,
    /// The `eye` list, if there is one.
    eyes: Option<&'a str>,
}

struct ScreenReader<'a> {
    root: &'a Element,
    config: &'a Element,
    channels_by_name: BTreeMap<&'a str, Channel<'a>>,
    /// The channels that have a screen already.
    used_channel_names: BTreeSet<&'a str>,
    layout: &'a mut Layout,
}

impl<'a> ScreenReader<'a> {
    fn read_canvas(&mut self, canvas: &'a Element) -> Result<(), ElementError> {
        self.read_swap_barrier(canvas);
        let canvas_frustum = Frustum::read(canvas, &mut self.layout.notes)?;
        let views = self.find_initial_views(canvas);
        let is_stereo = views.iter().any(|view| view.find_text("mode") == Some("STEREO"));
        let is_mono_only = |segment: &Element| segment.find_text("eye") == Some("CYCLOP");
        let shows_stereo = is_stereo && !canvas.find_all("segment").all(is_mono_only);
        for segment in canvas.find_all("segment") {
            self.read_swap_barrier(segment);
            if shows_stereo && is_mono_only(segment) {
                self.layout.omissions.push(segment.create_error("is inactive in a stereo view"));
                continue;
            }
            let Some(reference) = segment.find_non_empty("channel") else { continue };
            if !self.used_channel_names.insert(reference.text_content()) {
                self.layout
                    .omissions
                    .push(segment.create_error("uses an earlier segment's channel"));
                continue;
            }
            let viewport = read_viewport(segment)?;
            let inherited_frustum = canvas_frustum.map(|frustum| frustum.crop(viewport));
            let frustum = Frustum::read(segment, &mut self.layout.notes)?.or(inherited_frustum);
            let content = ScreenContent {
                frustum: frustum.unwrap_or(Frustum::create_default(segment)),
                channel_fraction: Area::FULL,
                eyes: segment.find_text("eye").or(is_stereo.then_some("LEFT RIGHT")),
            };
            // A view's frustum is virtual, so it applies only where no surface is described.
            let mut contents = Vec::new();
            if frustum.is_none() {
                contents = self.split_by_views(content, viewport, &views)?;
            }
            if contents.is_empty() {
                contents.push(content);
            }
            for content in contents {
                self.add_screen(reference, content)?;
            }
        }
        Ok(())
    }

    /// Returns the views of the first layout of `canvas`, which is active at the start.
    fn find_initial_views(&self, canvas: &Element) -> Vec<&'a Element> {
        let reference = canvas.find_text("layout").unwrap_or_default();
        let layouts = Vec::from_iter(self.config.find_all("layout"));
        let named_layout =
            layouts.iter().find(|layout| layout.find_text("name") == Some(reference));
        let layout = named_layout.or_else(|| layouts.get(reference.parse::<usize>().ok()?));
        layout.map(|layout| layout.find_all("view").collect()).unwrap_or_default()
    }

    /// Returns the part of each of the `views` with a frustum that lies in `segment_viewport`.
    fn split_by_views(
        &mut self,
        content: ScreenContent<'a>,
        segment_viewport: Area,
        views: &[&Element],
    ) -> Result<Vec<ScreenContent<'a>>, ElementError> {
        let mut contents = Vec::new();
        for view in views {
            let view_viewport = read_viewport(view)?;
            let overlap = view_viewport.intersect(segment_viewport);
            if let Some(frustum) = Frustum::read(view, &mut self.layout.notes)?
                && overlap.size.min_element() > MIN_VIEW_OVERLAP
            {
                contents.push(ScreenContent {
                    frustum: frustum.crop(overlap.to_fraction_of(view_viewport)),
                    channel_fraction: overlap.to_fraction_of(segment_viewport),
                    ..content
                });
            }
        }
        Ok(contents)
    }

    fn read_compound(
        &mut self,
        compound: &'a Element,
        mut state: CompoundState<'a>,
    ) -> Result<(), ElementError> {
        self.read_swap_barrier(compound);
        state.eyes = compound.find_text("eye").or(state.eyes);
        if !state.has_destination {
            let viewport = read_viewport(compound)?;
            let inherited_frustum = state.frustum.map(|frustum| frustum.crop(viewport));
            state.frustum = Frustum::read(compound, &mut self.layout.notes)?.or(inherited_frustum);
            state.has_destination = compound.find("channel").is_some();
            // A reference in parentheses has no text, and selects a segment that is read already.
            if let Some(reference) = compound.find_non_empty("channel")
                && (state.frustum.is_some() || self.config.find("canvas").is_none())
                && self.used_channel_names.insert(reference.text_content())
            {
                let frustum = state.frustum.unwrap_or(Frustum::create_default(compound));
                let content =
                    ScreenContent { frustum, channel_fraction: Area::FULL, eyes: state.eyes };
                self.add_screen(reference, content)?;
            }
        }
        compound.find_all("compound").try_for_each(|child| self.read_compound(child, state))
    }

    /// Adds a screen on the channel that the text of `reference` names.
    fn add_screen(
        &mut self,
        reference: &Element,
        content: ScreenContent,
    ) -> Result<(), ElementError> {
        let name = reference.text_content();
        let Some(channel) = self.channels_by_name.get(name) else {
            return Err(reference.create_error(format!("is \"{name}\", which no window has")));
        };
        let eyes = content.eyes.unwrap_or_default().to_uppercase();
        let stereo = match (eyes.contains("LEFT"), eyes.contains("RIGHT")) {
            (false, false) => StereoMode::Mono,
            (true, false) => StereoMode::Left,
            (false, true) => StereoMode::Right,
            (true, true) => self.read_two_eye_mode(channel),
        };
        let Frustum { corners, line_number } = content.frustum;
        let screen = channel.create_screen(content.channel_fraction, &mut self.layout.notes)?;
        self.layout.screens.push(Screen { line_number, corners, stereo, ..screen });
        Ok(())
    }

    /// Returns the mode of a `channel` that shows both eyes. Equalizer's default, `AUTO`,
    /// is quad-buffered in a stereo window, and an anaglyph in any other.
    fn read_two_eye_mode(&self, channel: &Channel) -> StereoMode {
        let global_mode = self.root.find_text("global/EQ_COMPOUND_IATTR_STEREO_MODE");
        let mode = find_compound_stereo_mode(self.config).or(global_mode).unwrap_or("AUTO");
        let hint = channel.find_window_hint("stereo");
        if mode.eq_ignore_ascii_case("anaglyph") || (mode == "AUTO" && hint.is_some_and(is_off)) {
            StereoMode::Anaglyph
        } else {
            StereoMode::QuadBuffer
        }
    }

    /// Reads the `swapbarrier` of a canvas, segment or compound. It is a hardware barrier if
    /// `NV_group` or `NV_barrier` is not 0.
    fn read_swap_barrier(&mut self, owner: &Element) {
        let Some(barrier) = owner.find("swapbarrier") else { return };
        for name in ["NV_group", "NV_barrier"] {
            if barrier.find_text(name).is_some_and(|text| !is_off(text)) {
                self.layout.swap_barrier = SwapBarrier::Hardware;
            }
        }
    }
}

/// Returns the first `stereo_mode` of the compounds below `parent`, at any depth.
fn find_compound_stereo_mode(parent: &Element) -> Option<&str> {
    parent.find_all("compound").find_map(|compound| {
        compound.find_text("attributes/stereo_mode").or_else(|| find_compound_stereo_mode(compound))
    })
}
