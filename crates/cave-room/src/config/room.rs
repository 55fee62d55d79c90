//! The `[room]` section and the geometry keys of `[walls.*]`.

use std::ops::RangeInclusive;

use cave_geometry::{Rectangle, RectangleError, Surface};
use glam::{DVec3, dvec2, dvec3};

use super::coordinates::CoordinateSystem;
use super::diagnostics::suggest_name;
use super::length::round_to_steps;
use super::reader::{TableReader, ValueReader};

/// The walls whose corners `[room]` defines.
const BOX_WALLS: [&str; 6] = ["front", "left", "right", "back", "floor", "ceiling"];
const CORNER_KEYS: [&str; 3] = ["lower_left", "lower_right", "upper_left"];
/// The valid side lengths in metres. The upper limit detects centimetres that were read as metres.
pub(crate) const WALL_SIZE_RANGE: RangeInclusive<f64> = 0.01..=100.0;
/// The maximum arc of a cylinder that one flat wall approximates.
const MAX_STRIP_ANGLE: f64 = 20_f64.to_radians();
/// The distance in metres by which squaring may move `upper_left` without a warning.
const MAX_SILENT_CORNER_SHIFT: f64 = 0.001;
const MAX_WALLS: usize = 512;

/// A display surface: a rectangle or a section of a cylinder.
#[derive(Clone, Debug, PartialEq)]
pub struct Wall {
    /// The wall's key in `[walls]`.
    pub name: String,
    /// The rectangle in room space. A cylinder is unrolled onto the plane that is tangent to it
    /// along its vertical centre line.
    pub shape: Rectangle,
    /// The radius of a cylinder in metres, or `None` for a flat wall.
    pub radius: Option<f64>,
}

impl Wall {
    /// Returns the surface, including its curvature.
    pub fn surface(&self) -> Surface {
        Surface { flat: self.shape, radius: self.radius }
    }

    /// Approximates a cylinder by flat walls whose vertical edges lie on it. A flat wall is
    /// returned unchanged.
    pub(super) fn split_into_strips(&self) -> Vec<Self> {
        let Some(radius) = self.radius else { return vec![self.clone()] };
        let arc = self.shape.size().x / radius;
        let strip_count = (arc / MAX_STRIP_ANGLE - 1e-6).ceil();
        let surface = self.surface();
        let mut strips = Vec::new();
        for number in 1..=strip_count as u32 {
            let left = f64::from(number - 1) / strip_count;
            let right = f64::from(number) / strip_count;
            let shape = Rectangle::from_corners(
                surface.point(dvec2(left, 0.0)),
                surface.point(dvec2(right, 0.0)),
                surface.point(dvec2(left, 1.0)),
            );
            if let Ok(shape) = shape {
                strips.push(Self { name: format!("{}.{number}", self.name), shape, radius: None });
            }
        }
        strips
    }
}

/// The geometry of the room.
#[derive(Clone, Debug, PartialEq)]
pub struct Room {
    /// At least one wall, in file order.
    pub walls: Vec<Wall>,
    /// The centre of the floor in room space, or the origin if there is no `[room]`.
    pub floor_center: DVec3,
    /// The strip of the floor that has no image because of `floor_offset`.
    pub floor_gap: Option<Rectangle>,
}

impl Room {
    /// Reads the room. Also returns each wall's table, whose remaining keys describe its projectors.
    pub(super) fn read<'a>(
        root: &mut TableReader<'a>,
        coordinates: CoordinateSystem,
    ) -> (Self, Vec<TableReader<'a>>) {
        let box_room = BoxRoom::read(root.get_table("room"), coordinates);
        let floor_center = box_room.as_ref().map_or(DVec3::ZERO, |room| room.floor_center);
        let walls_table = root.get_table("walls");
        let entries = walls_table.entries();
        if !(1..=MAX_WALLS).contains(&entries.len()) {
            walls_table.report_error(
                format!("there are {} walls", entries.len()),
                format!("a room has 1 to {MAX_WALLS}, each under a heading like [walls.front]"),
            );
        }

        let mut walls = Vec::<Wall>::new();
        let mut wall_tables = Vec::new();
        for (key, value) in entries.into_iter().take(MAX_WALLS) {
            let Some(mut table) = value.read_table() else { continue };
            let name =
                BOX_WALLS.into_iter().find(|name| name.eq_ignore_ascii_case(key)).unwrap_or(key);
            if walls.iter().any(|wall| wall.name.eq_ignore_ascii_case(name)) {
                value.report_error("is defined twice", "remove the duplicate");
                continue;
            }
            let surface = match table.get("cylinder") {
                Some(cylinder) => read_cylinder(&cylinder, floor_center, coordinates),
                None => read_flat_wall(name, &mut table, box_room.as_ref(), coordinates),
            };
            if let Some(Surface { flat, radius }) = surface {
                walls.push(Wall { name: name.into(), shape: flat, radius });
                wall_tables.push(table);
            }
        }
        let floor_gap = box_room.and_then(|room| room.find_floor_gap(&walls));
        (Self { walls, floor_center, floor_gap }, wall_tables)
    }

    /// Returns the index of the wall named `front`, or 0 if there is none.
    pub fn main_wall_index(&self) -> usize {
        self.walls.iter().position(|wall| wall.name == "front").unwrap_or(0)
    }
}

/// Three corners of a wall in room space, as its viewer faces it.
#[derive(Clone, Copy)]
struct WallCorners {
    lower_left: DVec3,
    lower_right: DVec3,
    upper_left: DVec3,
}

impl WallCorners {
    fn to_rectangle(self) -> Result<Rectangle, RectangleError> {
        Rectangle::from_corners(self.lower_left, self.lower_right, self.upper_left)
    }
}

/// The cuboid that `[room]` describes.
struct BoxRoom {
    size: DVec3,
    floor_offset: f64,
    floor_center: DVec3,
}

impl BoxRoom {
    fn read(mut table: TableReader, coordinates: CoordinateSystem) -> Option<Self> {
        if !table.exists() {
            return None;
        }
        let size = DVec3::new(
            read_room_dimension(&mut table, "width", coordinates),
            read_room_dimension(&mut table, "height", coordinates),
            read_room_dimension(&mut table, "depth", coordinates),
        );
        let offset_range = 0.0..=size.z - WALL_SIZE_RANGE.start();
        let floor_offset = table.get_length("floor_offset", coordinates.unit, offset_range);
        let origin_heights = [("floor", 0.0), ("center", 0.5), ("centre", 0.5)];
        let origin_height = table.get_choice("origin", &origin_heights).unwrap_or(0.0);
        table.report_unknown_keys();
        Some(Self {
            size,
            floor_offset: floor_offset.unwrap_or(0.0),
            floor_center: DVec3::NEG_Y * size.y * origin_height,
        })
    }

    /// Returns the corners of one of [`BOX_WALLS`]. The floor's top edge and the ceiling's bottom
    /// edge touch the front wall, as for a viewer who faces that wall and looks down or up.
    fn get_corners(&self, wall_name: &str) -> Option<WallCorners> {
        let x = self.size.x / 2.0;
        let y = self.size.y;
        let z = self.size.z / 2.0;
        let floor_end = z - self.floor_offset;
        let [lower_left, lower_right, upper_left] = match wall_name {
            "front" => [dvec3(-x, 0.0, -z), dvec3(x, 0.0, -z), dvec3(-x, y, -z)],
            "left" => [dvec3(-x, 0.0, z), dvec3(-x, 0.0, -z), dvec3(-x, y, z)],
            "right" => [dvec3(x, 0.0, -z), dvec3(x, 0.0, z), dvec3(x, y, -z)],
            "back" => [dvec3(x, 0.0, z), dvec3(-x, 0.0, z), dvec3(x, y, z)],
            "floor" => [dvec3(-x, 0.0, floor_end), dvec3(x, 0.0, floor_end), dvec3(-x, 0.0, -z)],
            "ceiling" => [dvec3(-x, y, -z), dvec3(x, y, -z), dvec3(-x, y, z)],
            _ => return None,
        };
        Some(WallCorners {
            lower_left: lower_left + self.floor_center,
            lower_right: lower_right + self.floor_center,
            upper_left: upper_left + self.floor_center,
        })
    }

    /// Returns the strip behind the floor's image, or `None` if `floor_offset` is 0 or the box's
    /// floor is not in `walls`.
    fn find_floor_gap(&self, walls: &[Wall]) -> Option<Rectangle> {
        let corners = self.get_corners("floor")?;
        let floor = corners.to_rectangle().ok()?;
        if !walls.iter().any(|wall| wall.shape == floor) {
            return None;
        }
        let WallCorners { lower_left, lower_right, .. } = corners;
        let offset = DVec3::Z * self.floor_offset;
        Rectangle::from_corners(lower_left + offset, lower_right + offset, lower_left).ok()
    }
}

/// Reads a required dimension of `[room]`. An invalid one reads as the maximum, which causes no
/// secondary errors.
fn read_room_dimension(
    table: &mut TableReader,
    key: &'static str,
    coordinates: CoordinateSystem,
) -> f64 {
    if !table.contains_key(key) {
        table.report_error(format!("`room.{key}` is missing"), format!("add `{key} = \"3 m\"`"));
    }
    table.get_length(key, coordinates.unit, WALL_SIZE_RANGE).unwrap_or(*WALL_SIZE_RANGE.end())
}

fn read_cylinder(
    value: &ValueReader,
    floor_center: DVec3,
    coordinates: CoordinateSystem,
) -> Option<Surface> {
    let mut table = value.read_table()?;
    let origin = if table.contains_key("position") { DVec3::ZERO } else { floor_center };
    let pose = coordinates.read_pose(&mut table, "position");
    for key in ["radius", "height", "arc"] {
        if !table.contains_key(key) {
            let help = "write it like { radius = \"3 m\", height = \"2.5 m\", arc = 150 }";
            value.report_error(format!("lacks `{key}`"), help);
        }
    }
    let radius = table.get_length("radius", coordinates.unit, WALL_SIZE_RANGE);
    let height = table.get_length("height", coordinates.unit, WALL_SIZE_RANGE);
    let arc_degrees = table.get_number("arc", 1.0..=360.0);
    table.report_unknown_keys();

    let radius = radius?;
    let half_width = radius * arc_degrees?.to_radians() / 2.0;
    let transform_corner = |x, y| origin + pose.transform_point(dvec3(x, y, -radius));
    let unrolled = Rectangle::from_corners(
        transform_corner(-half_width, 0.0),
        transform_corner(half_width, 0.0),
        transform_corner(-half_width, height?),
    );
    Some(Surface { flat: unrolled.ok()?, radius: Some(radius) })
}

fn read_flat_wall(
    name: &str,
    table: &mut TableReader,
    box_room: Option<&BoxRoom>,
    coordinates: CoordinateSystem,
) -> Option<Surface> {
    let corners = read_corners(name, table, box_room, coordinates)?;
    let shape = match corners.to_rectangle() {
        Ok(shape) => shape,
        Err(error) => {
            let mut help = "list three corners as the viewer faces the wall".to_owned();
            if let RectangleError::Skewed { square_upper_left, .. } = error {
                let corner = coordinates.format_point(square_upper_left);
                help = format!("{help}; upper_left = {corner} makes a right angle");
            }
            return table.reject(format!("is not a rectangle: {error}"), help);
        }
    };

    // Floating-point error must not reject a wall that is exactly at a limit.
    let size = shape.size().map(|side| round_to_steps(side, 1e6));
    if !WALL_SIZE_RANGE.contains(&size.x) || !WALL_SIZE_RANGE.contains(&size.y) {
        let width = coordinates.unit.format_length(size.x);
        let height = coordinates.unit.format_length(size.y);
        let min = coordinates.unit.format_length(*WALL_SIZE_RANGE.start());
        let max = coordinates.unit.format_length(*WALL_SIZE_RANGE.end());
        let help = format!("each side must be from {min} to {max}; check `units`");
        return table.reject(format!("measures {width} by {height}"), help);
    }

    let [.., squared_upper_left] = shape.corners();
    if squared_upper_left.distance(corners.upper_left) > MAX_SILENT_CORNER_SHIFT {
        table.report_warning(&format!(
            "`{}` is not exactly rectangular; upper_left is adjusted to {}",
            table.path,
            coordinates.format_point(squared_upper_left)
        ));
    }
    Some(Surface { flat: shape, radius: None })
}

/// Reads a wall's three corner keys. If it has none of them, takes the corners from `box_room`.
fn read_corners(
    name: &str,
    table: &mut TableReader,
    box_room: Option<&BoxRoom>,
    coordinates: CoordinateSystem,
) -> Option<WallCorners> {
    let key_list = CORNER_KEYS.join(", ");
    match CORNER_KEYS.map(|key| table.get(key)) {
        [Some(lower_left), Some(lower_right), Some(upper_left)] => {
            // All three are read before any `?`, so that each invalid one is reported.
            let lower_left = coordinates.read_point(&lower_left);
            let lower_right = coordinates.read_point(&lower_right);
            let upper_left = coordinates.read_point(&upper_left);
            Some(WallCorners {
                lower_left: lower_left?,
                lower_right: lower_right?,
                upper_left: upper_left?,
            })
        }
        [None, None, None] => {
            if let Some(corners) = box_room.and_then(|room| room.get_corners(name)) {
                return Some(corners);
            }
            let help = if BOX_WALLS.contains(&name) {
                "add [room] with width, depth and height".into()
            } else {
                suggest_name(name, &BOX_WALLS)
            };
            table.reject("has no corners", format!("{help}\nor set `cylinder`, or {key_list}"))
        }
        values => {
            let missing_key = CORNER_KEYS[values.iter().position(Option::is_none)?];
            table.reject(format!("lacks `{missing_key}`"), format!("set all of {key_list}"))
        }
    }
}
