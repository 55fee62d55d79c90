//! Reads the projection of an SGCT viewport.

use cave_geometry::Pose;
use glam::{DVec3, dvec2, dvec3};

use super::transform::{read_orientation, read_vector};
use crate::config::WALL_SIZE_RANGE;
use crate::element_tree::{Element, ElementError};
use crate::import::layout::{Layout, Located, ScreenCorners};

/// SGCT's default distance from the origin to the plane of a field of view, in metres.
const DEFAULT_PLANE_DISTANCE: f64 = 10.0;
/// The plane of a viewport that has no projection.
const DEFAULT_PLANE: ScreenCorners = ScreenCorners {
    lower_left: dvec3(-1.0, -1.0, -2.0),
    lower_right: dvec3(1.0, -1.0, -2.0),
    upper_left: dvec3(-1.0, 1.0, -2.0),
};

/// Returns the projection of `owner`. It is `projection` in JSON, and named after its type in XML.
pub(super) fn find_projection(owner: &Element) -> Option<&Element> {
    let is_projection = |child: &&Element| {
        let name = child.name.to_lowercase();
        name.contains("projection") || name == "viewplane" || name == "fisheye"
    };
    owner.children().find(is_projection).map(Element::mark_read)
}

/// Reads the screen of `viewport`. If it is not flat, records the omission and returns `None`.
pub(super) fn read_corners(
    viewport: &Element,
    layout: &mut Layout,
) -> Result<Option<Located<ScreenCorners>>, ElementError> {
    let Some(mut projection) = find_projection(viewport) else {
        if let Some(mesh) = viewport.find_non_empty("mesh") {
            layout.omit_projection(viewport, &format!("mesh {}", mesh.text_content()));
            return Ok(None);
        }
        return Ok(Some(Located::new(DEFAULT_PLANE, viewport)));
    };
    // Some JSON files have the type beside the projection.
    let outer_type_name = viewport.find_text("type").filter(|name| name.contains("Projection"));
    let type_name = projection.find_text("type").or(outer_type_name).unwrap_or(&projection.name);
    let corners = match type_name.to_lowercase().as_str() {
        "viewplane" | "projectionplane" => read_plane_from_corners(projection)?,
        "planarprojection" | "texturemappedprojection" | "spoutflatprojection" => {
            projection = find_projection(projection).unwrap_or(projection);
            read_plane_from_field_of_view(projection, layout)?
        }
        _ => {
            layout.omit_projection(projection, type_name);
            return Ok(None);
        }
    };
    Ok(Some(Located::new(corners, projection)))
}

/// Reads a plane's corners, which are either a list of `pos` elements or named.
fn read_plane_from_corners(projection: &Element) -> Result<ScreenCorners, ElementError> {
    let read_point =
        |point: &Element| point.require_numbers(["x", "y", "z"]).map(DVec3::from_array);
    let points = projection.find_all("pos").map(read_point).collect::<Result<Vec<_>, _>>()?;
    let [lower_left, upper_left, upper_right] = match points[..] {
        [] => [
            read_point(projection.require("lowerleft")?)?,
            read_point(projection.require("upperleft")?)?,
            read_point(projection.require("upperright")?)?,
        ],
        [lower_left, upper_left, upper_right] => [lower_left, upper_left, upper_right],
        _ => {
            let message = format!("needs three corners, not {}", points.len());
            return Err(projection.create_error(message));
        }
    };
    Ok(ScreenCorners { lower_left, lower_right: lower_left + upper_right - upper_left, upper_left })
}

fn read_plane_from_field_of_view(
    projection: &Element,
    layout: &mut Layout,
) -> Result<ScreenCorners, ElementError> {
    let field_of_view = projection.require("fov")?;
    let min_tangent = -dvec2(
        read_edge_tangent(field_of_view, "left", "hfov")?,
        read_edge_tangent(field_of_view, "down", "vfov")?,
    );
    let max_tangent = dvec2(
        read_edge_tangent(field_of_view, "right", "hfov")?,
        read_edge_tangent(field_of_view, "up", "vfov")?,
    );
    let distance = projection.find_number("distance")?.or(field_of_view.find_number("distance")?);
    let distance = distance.unwrap_or_else(|| {
        // A very wide field of view would exceed the maximum size of a wall.
        let max_distance = WALL_SIZE_RANGE.end() / (max_tangent - min_tangent).max_element();
        let distance = DEFAULT_PLANE_DISTANCE.min(max_distance.floor().max(1.0));
        layout.notes.add(&format!(
            "A field of view without a distance is converted to a wall {distance} m from the \
             origin; for a tracked head, enter the real corners."
        ));
        distance
    });
    let pose = Pose {
        position: read_vector(projection, "offset")?,
        rotation: read_orientation(projection)?,
    };
    Ok(ScreenCorners::from_frustum(pose, min_tangent, max_tangent, distance))
}

/// Returns the tangent of the angle `edge_name`, or else of half the angle `full_angle_name`.
fn read_edge_tangent(
    field_of_view: &Element,
    edge_name: &str,
    full_angle_name: &str,
) -> Result<f64, ElementError> {
    let edge_degrees = field_of_view.find_number(edge_name)?;
    let half_degrees = field_of_view.find_number(full_angle_name)?.map(|degrees| degrees / 2.0);
    match edge_degrees.or(half_degrees) {
        Some(degrees) => Ok(degrees.to_radians().tan()),
        None => Err(field_of_view.create_error(format!("lacks `{edge_name}`"))),
    }
}
