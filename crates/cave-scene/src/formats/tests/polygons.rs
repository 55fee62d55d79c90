//! Concave polygons with many corners.

use std::f64::consts::TAU;

use glam::{DVec2, DVec3, dvec2};

use super::fixtures::TextFbx;
use super::{check_rejected, load_content};
use crate::{Model, Topology};

fn format_obj_polygon(corners: &[DVec3]) -> String {
    let vertices: String =
        corners.iter().map(|DVec3 { x, y, z }| format!("v {x} {y} {z}\n")).collect();
    let indices: String = (1..=corners.len()).map(|index| format!(" {index}")).collect();
    format!("{vertices}f{indices}")
}

fn load_obj_polygon(corners: &[DVec3]) -> Model {
    load_content("a.obj", format_obj_polygon(corners))
}

/// Checks that the triangles face along `normal`, and that their areas sum to `expected_area`.
#[track_caller]
fn check_area(model: &Model, normal: DVec3, expected_area: f64) {
    let triangles = model.meshes[0].triangles();
    let areas: Vec<_> = triangles
        .map(|[first, second, third]| (second - first).cross(third - first).dot(normal) / 2.0)
        .collect();
    let signed_area: f64 = areas.iter().sum();
    let unsigned_area: f64 = areas.iter().map(|area| area.abs()).sum();
    for area in [signed_area, unsigned_area] {
        assert!((area / expected_area - 1.0).abs() < 1e-3, "area {area}; expected {expected_area}");
    }
}

/// Returns `fraction` of a ring with the radii 1 and 2. A whole ring touches itself along one edge.
fn create_ring(corner_count: u32, fraction: f64) -> Vec<DVec2> {
    let segment_count = corner_count / 2 - 1;
    let arc = (0..=segment_count).map(|index| {
        DVec2::from_angle(TAU * (fraction * f64::from(index) / f64::from(segment_count)).fract())
    });
    arc.clone().map(|direction| 2.0 * direction).chain(arc.rev()).collect()
}

#[test]
fn ring_is_triangulated_within_its_outline_in_any_plane() {
    for (corner_count, fraction) in [(1000, 0.75), (1002, 0.75), (10_002, 1.0), (100_000, 0.75)] {
        for (x_axis, y_axis) in [(DVec3::X, DVec3::Y), (DVec3::X, DVec3::Z)] {
            let ring = create_ring(corner_count, fraction);
            let corners: Vec<_> =
                ring.iter().map(|point| point.x * x_axis + point.y * y_axis).collect();
            check_area(&load_obj_polygon(&corners), x_axis.cross(y_axis), 1.5 * TAU * fraction);
        }
    }
}

/// Returns the corners and the area of a comb along X.
fn create_comb(tooth_count: u32) -> (Vec<DVec3>, f64) {
    let tooth = [dvec2(0.0, 0.0), dvec2(0.0, 9.0), dvec2(-1.0, 9.0), dvec2(-1.0, 0.0)];
    let teeth = (0..tooth_count)
        .flat_map(|index| tooth.map(|corner| corner - DVec2::X * f64::from(2 * index)));
    let length = f64::from(2 * tooth_count - 1);
    let outline = teeth.chain([dvec2(-length, -1.0), dvec2(0.0, -1.0)]);
    (outline.map(|corner| corner.extend(0.0)).collect(), length + 9.0 * f64::from(tooth_count))
}

#[test]
fn comb_of_200_000_corners_is_triangulated_in_each_direction() {
    let (mut corners, expected_area) = create_comb(50_000);
    for _ in 0..4 {
        corners = corners.iter().map(|corner| corner.truncate().perp().extend(0.0)).collect();
        check_area(&load_obj_polygon(&corners), DVec3::Z, expected_area);
    }
}

#[test]
fn large_comb_is_rejected_if_it_crosses_itself() {
    let (mut corners, _) = create_comb(20_000);
    corners[1].x -= 4.5;
    let rotated: Vec<_> =
        corners.iter().map(|corner| corner.truncate().perp().extend(0.0)).collect();
    check_rejected("a.obj", &format_obj_polygon(&rotated), &["80002 corners", "as triangles"]);
}

#[test]
fn sweep_covers_random_polygons_that_touch_themselves_exactly() {
    // The cells of a grid are joined into one outline by edges that are traversed in both directions.
    const SIDE: u32 = 24;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let mut outline = Vec::new();
        let mut cell_count = 0;
        for row in 0..SIDE {
            let row_start = dvec2(0.0, row.into());
            for column in (0..SIDE).filter(|_| random.f64() < 0.6) {
                let cell = [DVec2::ZERO, DVec2::X, DVec2::ONE, DVec2::Y, DVec2::ZERO];
                outline.extend(cell.map(|corner| corner + dvec2(column.into(), row.into())));
                cell_count += 1;
            }
            outline.extend([row_start, row_start + DVec2::Y]);
        }
        outline.push(DVec2::ZERO);
        let corners: Vec<_> = outline.iter().map(|corner| corner.extend(0.0)).collect();
        check_area(&load_obj_polygon(&corners), DVec3::Z, cell_count.into());
    }
}

#[test]
fn comb_is_triangulated_within_its_outline_in_obj_and_fbx() {
    let (corners, expected_area) = create_comb(5000);
    check_area(&load_obj_polygon(&corners), DVec3::Z, expected_area);

    let coordinates: Vec<_> =
        corners.iter().map(|corner| format!("{},{},0", corner.x, corner.y)).collect();
    let indices: String = (0..corners.len() - 1).map(|index| format!("{index},")).collect();
    let fbx = TextFbx {
        coordinates: &coordinates.join(","),
        polygon_indices: &format!("{indices}-{}", corners.len()),
        ..TextFbx::TRIANGLE
    };
    check_area(&fbx.load(None), DVec3::Z, expected_area);
}

#[test]
fn self_intersecting_or_degenerate_polygon_has_a_bounded_triangle_count() {
    let mut random = fastrand::Rng::with_seed(1);
    let scattered: Vec<_> =
        (0..20_000).map(|_| dvec2(random.f64(), random.f64()).extend(0.0)).collect();
    let collinear = (0..2000).map(|index| DVec3::splat(index.into())).collect();
    let mut crossed: Vec<_> =
        create_ring(2000, 0.75).iter().map(|point| point.extend(0.0)).collect();
    crossed.swap(100, 700);
    for corners in [scattered, collinear, crossed, vec![DVec3::ONE; 2000]] {
        let triangle_count = load_obj_polygon(&corners).count_primitives(Topology::Triangles);
        assert!(triangle_count < 2 * corners.len() as u64, "{triangle_count} triangles");
    }
}
