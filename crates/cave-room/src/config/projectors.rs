//! The projector keys, in a wall's table or in its `[[walls.*.projectors]]` list.

use std::path::Path;

use cave_geometry::Rectangle;
use glam::{DVec2, UVec2};

use super::calibration::CalibrationSettings;
use super::coordinates::CoordinateSystem;
use super::image_layout::{ImageTransform, StereoMode};
use super::node_list::{NodeKeys, NodeListBuilder};
use super::photometry::{BlendMode, ColorResponse};
use super::reader::{TableReader, ValueReader};
use super::room::Room;

/// The limit of an image's width, height and offset.
const MAX_PIXELS: u32 = 16_384;
/// The highest valid `gpu`.
pub(crate) const MAX_GPU_INDEX: u32 = 63;
/// The upright width in pixels of an offscreen image whose size is not configured.
const DEFAULT_WIDTH: f64 = 1024.0;
/// The minimum width and height of a region, as a fraction of its wall.
const MIN_REGION_SIZE: f64 = 1e-3;
const MAX_PROJECTORS_PER_WALL: usize = 128;
const PROJECTOR_KEYS: [&str; 16] = [
    "region",
    "blend",
    "node",
    "monitor",
    "viewport",
    "resolution",
    "stereo",
    "swap_eyes",
    "gpu",
    "rotate",
    "mirror",
    "corner_pin",
    "gamma",
    "gain",
    "black_level",
    "calibration",
];

/// A rectangle of a monitor or image, in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Viewport {
    /// The offset of the top left corner from the image's top left corner.
    pub origin: UVec2,
    /// The width and height.
    pub size: UVec2,
}

impl Viewport {
    /// Creates the viewport that covers an image of this `size`.
    pub fn from_size(size: UVec2) -> Self {
        Self { origin: UVec2::ZERO, size }
    }

    /// Returns whether the viewports have a pixel in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.origin.cmplt(other.end()).all() && other.origin.cmplt(self.end()).all()
    }

    /// Returns the exclusive bottom right corner.
    pub fn end(&self) -> UVec2 {
        self.origin + self.size
    }
}

/// A rectangle in normalized coordinates, in which a wall spans 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    /// The left and bottom edges.
    pub min: DVec2,
    /// The right and top edges.
    pub max: DVec2,
}

impl Region {
    /// The region that covers the wall.
    pub const FULL: Self = Self { min: DVec2::ZERO, max: DVec2::ONE };

    fn read(value: &ValueReader) -> Option<Self> {
        let edges = value.read_array("[0, 0, 0.6, 1]", |item| item.read_number(-1e9..=1e9))?;
        let help = "list the left, bottom, right and top edges, each from 0 to 1";
        if !edges.iter().all(|edge| (0.0..=1.0).contains(edge)) {
            let help =
                format!("{help}; use `corner_pin` for an image that is larger than the wall");
            return value.reject("extends beyond the wall", help);
        }
        let [left, bottom, right, top] = edges;
        let region = Self { min: DVec2::new(left, bottom), max: DVec2::new(right, top) };
        if region.size().min_element() < MIN_REGION_SIZE {
            return value.reject("has no area", help);
        }
        Some(region)
    }

    /// Creates the bounding rectangle of `points`.
    pub fn from_points(points: impl IntoIterator<Item = DVec2>) -> Self {
        let mut bounds = Self { min: DVec2::INFINITY, max: DVec2::NEG_INFINITY };
        for point in points {
            bounds.min = bounds.min.min(point);
            bounds.max = bounds.max.max(point);
        }
        bounds
    }

    /// Returns the width and height.
    pub fn size(&self) -> DVec2 {
        self.max - self.min
    }

    /// Returns the point at `fraction` of the width and height from `min`.
    pub fn point(&self, fraction: DVec2) -> DVec2 {
        self.min + fraction * self.size()
    }
}

/// One image on one wall.
#[derive(Clone, Debug, PartialEq)]
pub struct Projector {
    /// The index of its wall in [`Room::walls`].
    pub wall_index: usize,
    /// The part of the wall that it covers.
    pub region: Region,
    /// `region` in room space. A cylinder is unrolled.
    pub shape: Rectangle,
    /// How it is blended where it overlaps other projectors.
    pub blend: BlendMode,
    /// The index of the node that draws it.
    pub node_index: usize,
    /// The monitor's name, or `None` for the primary monitor.
    pub monitor: Option<String>,
    /// The part of the monitor that it fills, or `None` for the full monitor.
    pub viewport: Option<Viewport>,
    /// The render resolution, or `None` for the size of its part of the monitor.
    pub resolution: Option<UVec2>,
    /// The render resolution when there is no monitor.
    pub offscreen_size: UVec2,
    /// The stereo packing.
    pub stereo: StereoMode,
    /// Whether the left and right views are swapped.
    pub swap_eyes: bool,
    /// The index of the GPU that draws it, among its machine's GPUs.
    pub gpu: Option<u32>,
    /// The corner pin, rotation and mirroring of its image.
    pub image_transform: ImageTransform,
    /// The gamma, gain and black level.
    pub color_response: ColorResponse,
    /// Whether the config sets `gamma`, which then overrides the calibration's.
    pub has_configured_gamma: bool,
    /// The measured warp, if there is one.
    pub calibration: Option<CalibrationSettings>,
    /// The dotted path of its table in the config, for messages.
    pub config_path: String,
    /// Its index among the projectors of its wall.
    pub index_in_wall: usize,
}

impl Projector {
    /// Returns the upright size of one eye's image, or `None` if it depends on the monitor.
    pub fn configured_view_size(&self) -> Option<UVec2> {
        let image_size = self.resolution.or(self.viewport.map(|viewport| viewport.size))?;
        Some(self.compute_view_size(image_size))
    }

    /// Returns the horizontal pixels per metre when there is no monitor.
    pub fn offscreen_density(&self) -> f64 {
        f64::from(self.compute_view_size(self.offscreen_size).x) / self.shape.size().x
    }

    fn compute_view_size(&self, image_size: UVec2) -> UVec2 {
        self.image_transform.rotate_size(image_size / self.stereo.grid_size())
    }

    /// Returns whether both projectors are in the same window.
    pub fn shares_monitor_with(&self, other: &Self) -> bool {
        let get_name = |projector: &Self| projector.monitor.as_deref().map(str::to_lowercase);
        self.node_index == other.node_index && get_name(self) == get_name(other)
    }

    fn overlaps_on_monitor(&self, other: &Self) -> bool {
        let viewports_overlap = match (self.viewport, other.viewport) {
            (Some(viewport), Some(other_viewport)) => viewport.overlaps(&other_viewport),
            _ => true,
        };
        self.shares_monitor_with(other) && viewports_overlap
    }

    fn has_gpu_conflict_with(&self, other: &Self) -> bool {
        self.shares_monitor_with(other) && self.gpu.unwrap_or(0) != other.gpu.unwrap_or(0)
    }
}

/// Reads the projectors of all walls. `wall_tables` has the table of each wall of `room`. Each
/// projector's `node_index` is a registration index of `node_list`.
pub(super) fn read_projectors<'a>(
    room: &Room,
    wall_tables: &mut [TableReader<'a>],
    node_list: &mut NodeListBuilder<'a>,
    coordinates: CoordinateSystem,
    directory: &Path,
) -> Vec<Projector> {
    let mut reader =
        ProjectorListReader { room, node_list, coordinates, directory, projectors: Vec::new() };
    for (wall_index, wall_table) in wall_tables.iter_mut().enumerate() {
        reader.read_wall(wall_index, wall_table);
    }
    reader.projectors
}

struct ProjectorListReader<'context, 'a> {
    room: &'context Room,
    node_list: &'context mut NodeListBuilder<'a>,
    coordinates: CoordinateSystem,
    directory: &'context Path,
    projectors: Vec<Projector>,
}

impl<'a> ProjectorListReader<'_, 'a> {
    fn read_wall(&mut self, wall_index: usize, wall_table: &mut TableReader<'a>) {
        let node_keys = NodeKeys::read(wall_table);
        if let Some(list) = wall_table.get("projectors") {
            for mut table in read_projector_tables(&list) {
                self.add_projector(&mut table, wall_index, &node_keys);
                table.report_unknown_keys();
            }
            for key in PROJECTOR_KEYS {
                if let Some(value) = wall_table.get(key) {
                    let message = "cannot be set on a wall that has `projectors`";
                    value.report_error(message, "move it into each projector");
                }
            }
        } else {
            self.add_projector(wall_table, wall_index, &node_keys);
        }
        wall_table.report_unknown_keys();
    }

    fn add_projector(
        &mut self,
        table: &mut TableReader<'a>,
        wall_index: usize,
        node_keys: &NodeKeys<'a>,
    ) {
        let wall_name = &self.room.walls[wall_index].name;
        let node_index = self.node_list.resolve_node(wall_name, node_keys, table);
        let projector = self.read_projector(table, wall_index, node_index);
        self.report_monitor_conflicts(&projector, table);
        self.projectors.push(projector);
    }

    fn report_monitor_conflicts(&self, projector: &Projector, table: &TableReader) {
        let path = &table.path;
        if let Some(other) =
            self.projectors.iter().find(|other| other.overlaps_on_monitor(projector))
        {
            let wall_name = &self.room.walls[other.wall_index].name;
            table.report_error(
                format!("`{path}` overlaps a projector of `{wall_name}` on the same monitor"),
                "give each a different `monitor`, or a `viewport` that overlaps no other",
            );
        }
        if self.projectors.iter().any(|other| other.has_gpu_conflict_with(projector)) {
            table.report_error(
                format!("`{path}` has a different `gpu` than a projector on the same monitor"),
                "use the same `gpu` for both",
            );
        }
    }

    fn read_projector(
        &self,
        table: &mut TableReader,
        wall_index: usize,
        node_index: usize,
    ) -> Projector {
        let region =
            table.get("region").and_then(|value| Region::read(&value)).unwrap_or(Region::FULL);
        let shape = self.room.walls[wall_index].shape.part(region.min, region.max);
        let image_transform = ImageTransform::read(table);
        let stereo = table.get_enum("stereo").unwrap_or(StereoMode::Mono);
        let resolution = table.get("resolution").and_then(|value| read_resolution(&value, stereo));
        let viewport = table.get("viewport").and_then(|value| read_viewport(&value, stereo));
        let offscreen_size = resolution
            .or(viewport.map(|viewport| viewport.size))
            .unwrap_or_else(|| compute_default_size(&shape, &image_transform, stereo));
        let blend = table.get("blend").and_then(|value| BlendMode::read(&value, self.directory));
        let index_in_wall = match self.projectors.last() {
            Some(previous) if previous.wall_index == wall_index => previous.index_in_wall + 1,
            _ => 0,
        };
        Projector {
            wall_index,
            region,
            shape,
            blend: blend.unwrap_or(BlendMode::Auto),
            gpu: table.get("gpu").and_then(|value| value.read_integer(0..=MAX_GPU_INDEX)),
            image_transform,
            color_response: ColorResponse::read(table),
            has_configured_gamma: table.contains_key("gamma"),
            calibration: table.get("calibration").and_then(|value| {
                CalibrationSettings::read(&value, self.coordinates, self.directory)
            }),
            config_path: table.path.clone(),
            index_in_wall,
            node_index,
            monitor: table.get_string("monitor").map(String::from),
            viewport,
            resolution,
            offscreen_size,
            stereo,
            swap_eyes: table.get_bool("swap_eyes").unwrap_or(false),
        }
    }
}

fn read_projector_tables<'a>(list: &ValueReader<'a>) -> Vec<TableReader<'a>> {
    let Some(items) = list.read_list(&format!("[[{}]]", list.path)) else { return Vec::new() };
    if !(1..=MAX_PROJECTORS_PER_WALL).contains(&items.len()) {
        let help = format!("list 1 to {MAX_PROJECTORS_PER_WALL}");
        list.report_error(format!("has {} entries", items.len()), help);
        return Vec::new();
    }
    let mut tables = Vec::new();
    for (index, item) in items.iter().enumerate() {
        if let Some(mut table) = item.read_table() {
            table.path = format!("{}[{index}]", table.path);
            tables.push(table);
        }
    }
    tables
}

fn read_pixel_count(value: &ValueReader) -> Option<u32> {
    value.read_integer(0..=MAX_PIXELS)
}

fn read_resolution(value: &ValueReader, stereo: StereoMode) -> Option<UVec2> {
    let size = UVec2::from_array(value.read_array("[1920, 1200]", read_pixel_count)?);
    validate_image_size(value, size, stereo)
}

fn read_viewport(value: &ValueReader, stereo: StereoMode) -> Option<Viewport> {
    let [x, y, width, height] = value.read_array("[0, 0, 1920, 1200]", read_pixel_count)?;
    let size = validate_image_size(value, UVec2::new(width, height), stereo)?;
    Some(Viewport { origin: UVec2::new(x, y), size })
}

/// Returns `size` if it is not empty and divides evenly into the views of `stereo`.
fn validate_image_size(value: &ValueReader, size: UVec2, stereo: StereoMode) -> Option<UVec2> {
    if size.min_element() == 0 {
        return value.reject("has no area", "use a width and a height of 1 or more");
    }
    let remainder = size % stereo.grid_size();
    if remainder != UVec2::ZERO {
        let dimension = if remainder.x == 0 { "height" } else { "width" };
        let help = format!("{} needs an even {dimension}", stereo.name());
        return value.reject(format!("has an odd {dimension}"), help);
    }
    Some(size)
}

/// Returns an image size with the aspect ratio of `shape`, rounded up to suit `stereo`.
fn compute_default_size(
    shape: &Rectangle,
    transform: &ImageTransform,
    stereo: StereoMode,
) -> UVec2 {
    let height = DEFAULT_WIDTH * shape.size().y / shape.size().x;
    let height = height.round().clamp(1.0, MAX_PIXELS.into());
    let size = transform.rotate_size(DVec2::new(DEFAULT_WIDTH, height).as_uvec2());
    size + size % stereo.grid_size()
}
