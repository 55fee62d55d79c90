//! The format-independent description of an imported layout.

use cave_geometry::{Pose, Rectangle};
use glam::{BVec2, DVec2, DVec3, dvec2};

use crate::config::{StereoMode, SwapBarrier, WALL_SIZE_RANGE, XDisplay};
use crate::element_tree::{Element, ElementError};

/// Bounds the search for duplicate notes.
const MAX_NOTES: usize = 4096;
/// The size in pixels of a monitor whose size the layout does not state.
const ASSUMED_MONITOR_SIZE: DVec2 = dvec2(1920.0, 1080.0);
/// The side length from which a screen that is too large to be in metres is in millimetres, and not
/// in centimetres.
const MIN_MILLIMETRE_SIDE: f64 = 500.0;

/// The settings that all formats have in common. Lengths are in metres, in room space.
#[derive(Default)]
pub(super) struct Layout {
    pub screens: Vec<Screen>,
    /// For each screen that cannot be converted, its line and the cause.
    pub omissions: Vec<ElementError>,
    /// The rest position of the head.
    pub head: Option<DVec3>,
    pub eye_separation: Option<Located<f64>>,
    /// A VRPN device, as `name@host`.
    pub tracker: Option<Located<String>>,
    pub scene_transform: Option<Located<SceneTransform>>,
    /// `Hardware` if any part of the layout asks for a hardware swap group or barrier.
    pub swap_barrier: SwapBarrier,
    /// Whether screens without a `host` may be on different machines.
    pub has_unknown_hosts: bool,
    pub notes: Notes,
}

impl Layout {
    /// Records that the screen of `element` is omitted, because of its `projection_name`.
    pub fn omit_projection(&mut self, element: &Element, projection_name: &str) {
        self.omissions.push(element.create_error(format!(
            "uses the projection \"{projection_name}\", which does not describe a flat screen; \
             a `calibration` or a `cylinder` can replace it"
        )));
    }

    /// Replaces the eye separation with the number at `path`, if there is one.
    pub fn read_eye_separation(
        &mut self,
        owner: &Element,
        path: &str,
        units_per_metre: f64,
    ) -> Result<(), ElementError> {
        if let Some(element) = owner.find_non_empty(path) {
            let [length] = element.parse_numbers()?;
            self.eye_separation = Some(Located::new(length / units_per_metre, element));
        }
        Ok(())
    }

    /// Returns the mode that replaces the unsupported mode `name`, and adds a note about it.
    pub fn replace_unknown_stereo_mode(&mut self, name: &str) -> StereoMode {
        self.notes.add(&format!("The stereo mode {name} has no equivalent, and is now mono."));
        StereoMode::Mono
    }

    /// Converts all lengths to metres if the largest screen is too large to be in metres. Only
    /// nDisplay defines a unit.
    pub fn convert_to_metres(&mut self) {
        let shapes = self.screens.iter().filter_map(|screen| screen.corners.to_rectangle());
        let max_side = shapes.map(|shape| shape.size().max_element()).fold(0.0, f64::max);
        if max_side <= *WALL_SIZE_RANGE.end() {
            return;
        }
        let (unit_name, metres_per_unit) = if max_side < MIN_MILLIMETRE_SIDE {
            ("centimetres", 0.01)
        } else {
            ("millimetres", 0.001)
        };
        self.notes.add(&format!(
            "A screen is {max_side:.0} units long, so lengths are read as {unit_name}."
        ));
        for ScreenCorners { lower_left, lower_right, upper_left } in
            self.screens.iter_mut().map(|screen| &mut screen.corners)
        {
            for corner in [lower_left, lower_right, upper_left] {
                *corner *= metres_per_unit;
            }
        }
        self.head = self.head.map(|head| head * metres_per_unit);
        if let Some(transform) = &mut self.scene_transform {
            transform.value.pose.position *= metres_per_unit;
        }
        // A small value is the format's usual one in metres, which the author did not adapt.
        if let Some(eye_separation) =
            self.eye_separation.as_mut().filter(|length| length.value > 1.0)
        {
            eye_separation.value *= metres_per_unit;
        }
    }
}

/// Returns an estimate of a monitor's size in pixels, and adds a note about it.
pub(super) fn assume_monitor_size(notes: &mut Notes) -> DVec2 {
    let DVec2 { x: width, y: height } = ASSUMED_MONITOR_SIZE;
    notes.add(&format!(
        "The layout lacks the size of a monitor, so `viewport` assumes {width}x{height}."
    ));
    ASSUMED_MONITOR_SIZE
}

/// A value, and the line of the layout that states it.
pub(super) struct Located<T> {
    pub value: T,
    pub line_number: usize,
}

impl<T> Located<T> {
    pub fn new(value: T, element: &Element) -> Self {
        Self { value, line_number: element.line_number() }
    }
}

/// The transform from the scene to the room.
pub(super) struct SceneTransform {
    pub pose: Pose,
    /// The uniform scale, which is applied before `pose`.
    pub scale: f64,
}

/// Three corners of a screen in room space, as its viewer faces it.
#[derive(Clone, Copy, Default)]
pub(super) struct ScreenCorners {
    pub lower_left: DVec3,
    pub lower_right: DVec3,
    pub upper_left: DVec3,
}

impl ScreenCorners {
    /// Returns the cross-section at `distance` of a frustum that looks along -Z of `pose`.
    /// `min_tangent` has its left and bottom edges, and `max_tangent` its right and top edges.
    pub fn from_frustum(pose: Pose, min_tangent: DVec2, max_tangent: DVec2, distance: f64) -> Self {
        let transform_corner =
            |tangent: DVec2| pose.transform_point(tangent.extend(-1.0) * distance);
        Self {
            lower_left: transform_corner(min_tangent),
            lower_right: transform_corner(dvec2(max_tangent.x, min_tangent.y)),
            upper_left: transform_corner(dvec2(min_tangent.x, max_tangent.y)),
        }
    }

    /// Returns the part of the screen that `fraction` covers, measured from the lower left.
    pub fn crop(self, fraction: Area) -> Self {
        let bottom_edge = self.lower_right - self.lower_left;
        let left_edge = self.upper_left - self.lower_left;
        let lower_left =
            self.lower_left + bottom_edge * fraction.origin.x + left_edge * fraction.origin.y;
        Self {
            lower_left,
            lower_right: lower_left + bottom_edge * fraction.size.x,
            upper_left: lower_left + left_edge * fraction.size.y,
        }
    }

    pub fn to_array(self) -> [DVec3; 3] {
        [self.lower_left, self.lower_right, self.upper_left]
    }

    pub fn to_rectangle(self) -> Option<Rectangle> {
        Rectangle::from_corners(self.lower_left, self.lower_right, self.upper_left).ok()
    }
}

/// One image on one rectangle.
#[derive(Clone)]
pub(super) struct Screen {
    pub name: Option<String>,
    /// The line of the layout that states its corners.
    pub line_number: usize,
    pub corners: ScreenCorners,
    /// The name of the process that draws it.
    pub node_name: String,
    pub host: Option<String>,
    pub display: Option<XDisplay>,
    /// Its part of the desktop in pixels from the top left, or `None` if it fills a monitor.
    pub desktop_area: Option<Area>,
    pub stereo: StereoMode,
    pub swaps_eyes: bool,
    /// Whether its image is mirrored horizontally and vertically.
    pub mirroring: BVec2,
    pub gpu: Option<u32>,
}

impl Screen {
    /// Creates a mono screen that fills a monitor, and has no name or corners yet.
    pub fn new(node_name: &str, host: Option<&str>) -> Self {
        Self {
            name: None,
            line_number: 0,
            corners: ScreenCorners::default(),
            node_name: node_name.into(),
            host: host.map(String::from),
            display: None,
            desktop_area: None,
            stereo: StereoMode::Mono,
            swaps_eyes: false,
            mirroring: BVec2::FALSE,
            gpu: None,
        }
    }
}

/// A 2D rectangle, either in pixels or in fractions of another rectangle.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Area {
    /// The corner with the lowest coordinates.
    pub origin: DVec2,
    pub size: DVec2,
}

impl Area {
    /// The fractional area that covers its parent.
    pub const FULL: Self = Self { origin: DVec2::ZERO, size: DVec2::ONE };

    pub fn from_array([x, y, width, height]: [f64; 4]) -> Self {
        Self { origin: dvec2(x, y), size: dvec2(width, height) }
    }

    /// Returns the corner with the highest coordinates.
    pub fn end(self) -> DVec2 {
        self.origin + self.size
    }

    /// Returns the common part of both areas, whose size is zero if they are disjoint.
    pub fn intersect(self, other: Self) -> Self {
        let origin = self.origin.max(other.origin);
        Self { origin, size: (self.end().min(other.end()) - origin).max(DVec2::ZERO) }
    }

    /// Returns this area in fractions of `parent`.
    pub fn to_fraction_of(self, parent: Self) -> Self {
        Self { origin: (self.origin - parent.origin) / parent.size, size: self.size / parent.size }
    }

    /// Mirrors a fractional area within its parent, along each of the selected `axes`.
    pub fn mirror(self, axes: BVec2) -> Self {
        Self { origin: DVec2::select(axes, 1.0 - self.end(), self.origin), size: self.size }
    }

    /// Returns the part of this area that `fraction` covers. Both have the same axes.
    pub fn crop(self, fraction: Self) -> Self {
        let Self { origin, size } = fraction;
        Self { origin: self.origin + origin * self.size, size: size * self.size }
    }

    /// Returns the part of this desktop area that `fraction` covers, measured from the bottom left.
    pub fn crop_from_bottom(self, fraction: Self) -> Self {
        self.crop(fraction.intersect(Self::FULL).mirror(BVec2::new(false, true)))
    }
}

/// Messages for the user, without duplicates, in order of first occurrence.
#[derive(Default)]
pub(super) struct Notes(Vec<String>);

impl Notes {
    /// Adds `message`. Control characters become spaces, because a note is written as a one-line
    /// TOML comment and may quote the input.
    pub fn add(&mut self, message: &str) {
        let message = message.replace(char::is_control, " ");
        if self.0.len() < MAX_NOTES && !self.0.contains(&message) {
            self.0.push(message);
        }
    }

    pub fn into_vec(self) -> Vec<String> {
        self.0
    }
}
