//! The images and reports of the culling lab, against brute force.

use std::collections::BTreeSet;

use cave_geometry::clip;
use glam::{BVec3, DQuat, DVec2, DVec3, UVec2};
use image::RgbImage;
use serde::Deserialize;

use super::fixture::{Hue, SimOutput, classify_pixel, parse_value, render_sim};
use crate::support::TestSite;

/// Classifies four pixels around `position`, because a line may cross the position itself.
fn sample_surrounding_hues(image: &RgbImage, position: DVec2) -> [Hue; 4] {
    let last_pixel = UVec2::from(image.dimensions()).as_dvec2() - 1.0;
    [DVec2::X, DVec2::Y, DVec2::NEG_X, DVec2::NEG_Y]
        .map(|direction| classify_pixel(image, (position + 2.5 * direction).min(last_pixel)))
}

/// Checks the plane page just before and after the sphere touches and leaves the plane, which it
/// does at 1.33 s and 2.67 s.
#[track_caller]
fn check_plane_page(site: &TestSite, arguments: &str, expected_normal: DVec3) {
    for (time, expected_hue) in
        [(1.3, Hue::Green), (1.4, Hue::Yellow), (2.6, Hue::Yellow), (2.7, Hue::White)]
    {
        let SimOutput { image, report } =
            render_sim(site, &format!("--lab --size 240x200 --time {time} {arguments}"));
        assert_eq!(parse_value::<DVec3>(&report["normal"]), expected_normal);
        let distance = parse_value::<DVec3>(&report["sphere"]["center"]).dot(expected_normal);
        let hue_from_distance = if distance.abs() <= 1.0 {
            Hue::Yellow
        } else if distance < 0.0 {
            Hue::Green
        } else {
            Hue::White
        };
        assert_eq!(hue_from_distance, expected_hue, "distance {distance} at {time} s");
        let hues = sample_surrounding_hues(&image, parse_value(&report["pixel"]));
        let match_count = hues.iter().filter(|&&hue| hue == expected_hue).count();
        assert!(match_count >= 2, "expected {expected_hue:?} at {time} s, found {hues:?}");
    }
}

#[test]
fn teapot_is_colored_by_its_side_of_the_plane() {
    let site = TestSite::empty();
    check_plane_page(&site, "--keys h", DVec3::X);
    check_plane_page(&site, "--keys hz", DVec3::Y);
}

#[test]
fn loaded_model_is_colored_by_its_side_of_the_plane() {
    let site = TestSite::empty();
    // The model is red, far from the origin, and has two objects.
    let vertices = "v 90 -9 0 1 0 0\nv 110 -9 0 1 0 0\nv 110 9 0 1 0 0\nv 90 9 0 1 0 0\n";
    site.write("a.obj", format!("{vertices}o a\nf 1 2 3\no b\nf 1 3 4\n"));
    check_plane_page(&site, "--keys hzz --scene a.obj", DVec3::Z);
}

#[derive(Deserialize)]
struct CullingReport {
    camera: ReportedCamera,
    objects: Vec<ReportedObject>,
    #[serde(rename = "tests")]
    test_count: usize,
}

#[derive(Deserialize)]
struct ReportedCamera {
    projection: String,
    position: DVec3,
    rotation: DQuat,
    left: f64,
    right: f64,
    bottom: f64,
    top: f64,
    near: f64,
    far: f64,
}

#[derive(Debug, Deserialize)]
struct ReportedObject {
    bound: ReportedBound,
    class: String,
    pixel: Option<DVec2>,
    inset_pixel: Option<DVec2>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum ReportedBound {
    Sphere { center: DVec3, radius: f64 },
    Box { min: DVec3, max: DVec3 },
}

impl ReportedBound {
    /// Returns a box's corners, or a Fibonacci lattice on a sphere enlarged by `radius_scale`.
    fn sample_surface(&self, radius_scale: f64) -> Vec<DVec3> {
        const POINT_COUNT: u32 = 2000;
        const GOLDEN_ANGLE: f64 = 2.399_963;
        match *self {
            Self::Box { min, max } => (0..8)
                .map(|bits| BVec3::new(bits & 1 != 0, bits & 2 != 0, bits & 4 != 0))
                .map(|mask| DVec3::select(mask, max, min))
                .collect(),
            Self::Sphere { center, radius } => (0..POINT_COUNT)
                .map(|index| {
                    let z = 2.0 * (f64::from(index) + 0.5) / f64::from(POINT_COUNT) - 1.0;
                    let direction = DVec2::from_angle(GOLDEN_ANGLE * f64::from(index));
                    center + radius_scale * radius * (direction * (1.0 - z * z).sqrt()).extend(z)
                })
                .collect(),
        }
    }
}

impl ReportedCamera {
    fn is_orthographic(&self) -> bool {
        self.projection == "orthographic"
    }

    /// Compares each point with the camera's edges and depth range, without any plane or matrix.
    fn classify_points(&self, points: &[DVec3]) -> &'static str {
        let find_violated_limits = |point: &DVec3| {
            let DVec3 { x, y, z } = self.rotation.inverse() * (point - self.position);
            let scale = if self.is_orthographic() { 1.0 } else { -z / self.near };
            [
                x < self.left * scale,
                x > self.right * scale,
                y < self.bottom * scale,
                y > self.top * scale,
                -z < self.near,
                -z > self.far,
            ]
        };
        let violations: Vec<_> = points.iter().map(find_violated_limits).collect();
        if (0..6).any(|limit| violations.iter().all(|point| point[limit])) {
            "culled"
        } else if violations.as_flattened().contains(&true) {
            "intersecting"
        } else {
            "inside"
        }
    }

    /// Returns the class of `bound`, or `None` if the sample points may have missed a sphere's tip.
    fn classify_bound(&self, bound: &ReportedBound) -> Option<&'static str> {
        let class = self.classify_points(&bound.sample_surface(1.0));
        (class == self.classify_points(&bound.sample_surface(1.005))).then_some(class)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum LabView {
    Outside,
    Inset,
}

impl ReportedObject {
    fn get_pixel(&self, view: LabView) -> Option<DVec2> {
        match view {
            LabView::Outside => self.pixel,
            LabView::Inset => self.inset_pixel,
        }
    }
}

impl CullingReport {
    /// Returns the object's position in `view`, unless something of another colour may cover it.
    fn find_unobstructed_pixel(&self, object: &ReportedObject, view: LabView) -> Option<DVec2> {
        let position = object.get_pixel(view)?;
        // The inset covers 360x270 pixels in the lower left corner.
        if view == LabView::Outside && position.x < 370.0 && position.y > 500.0 {
            return None;
        }
        let clearance = match view {
            LabView::Outside => 26.0,
            LabView::Inset if self.camera.is_orthographic() => 30.0,
            LabView::Inset => 45.0,
        };
        let is_obstructed = self.objects.iter().any(|other| {
            other.class != object.class
                && other.get_pixel(view).is_some_and(|pixel| pixel.distance(position) < clearance)
        });
        (!is_obstructed).then_some(position)
    }
}

fn get_class_hue(class: &str) -> Hue {
    match class {
        "inside" => Hue::Green,
        "intersecting" => Hue::Yellow,
        _ => Hue::DarkGrey,
    }
}

/// These cover both projections (`c`), all bounding volumes (`b`) and both methods (`t`).
const CULLING_KEY_SEQUENCES: [&str; 6] =
    ["", "c", "baaawt", "cbddsmmm", "bbggggnt", "cbbtffwwaaaaaa"];
const LAB_OBJECT_COUNT: usize = 128;

/// Renders the culling page after the key sequence `index`, each at another time.
fn render_culling_page(size: &str, index: usize) -> (RgbImage, CullingReport) {
    let keys = CULLING_KEY_SEQUENCES[index];
    let arguments = format!("--lab --size {size} --time {} --keys xh{keys}", 9 * index);
    let output = render_sim(&TestSite::empty(), &arguments);
    (output.image, parse_value(&output.report))
}

#[test]
fn reported_culling_results_match_brute_force() {
    let mut checked_count = 0;
    for (index, keys) in CULLING_KEY_SEQUENCES.into_iter().enumerate() {
        let (_, report) = render_culling_page("64x64", index);
        assert_eq!(report.camera.is_orthographic(), keys.starts_with('c'), "keys `{keys}`");
        if keys.contains('t') {
            assert!(report.test_count < LAB_OBJECT_COUNT, "{} tests", report.test_count);
        } else {
            assert_eq!(report.test_count, LAB_OBJECT_COUNT);
        }
        for object in &report.objects {
            if let Some(expected_class) = report.camera.classify_bound(&object.bound) {
                assert_eq!(object.class, expected_class, "keys `{keys}`: {object:?}");
                checked_count += 1;
            }
        }
    }
    assert!(checked_count > 750, "only {checked_count} objects were checked");
}

#[test]
fn objects_have_the_color_of_their_culling_result_in_both_views() {
    let mut checked_count = 0;
    let mut combinations = BTreeSet::new();
    for (index, keys) in CULLING_KEY_SEQUENCES.into_iter().enumerate() {
        if keys.contains("bb") {
            // Boxes are wireframes, which have no pixel to sample.
            continue;
        }
        let (image, report) = render_culling_page("1000x800", index);
        for object in &report.objects {
            let Some(class) = report.camera.classify_bound(&object.bound) else { continue };
            let expected_hue = get_class_hue(class);
            for view in [LabView::Outside, LabView::Inset] {
                let Some(position) = report.find_unobstructed_pixel(object, view) else { continue };
                let hues = sample_surrounding_hues(&image, position);
                assert!(hues.contains(&expected_hue), "`{keys}`, {view:?}: {object:?} is {hues:?}");
                combinations.insert((report.camera.projection.clone(), view, expected_hue));
                checked_count += 1;
            }
        }
    }
    assert!(checked_count > 400, "only {checked_count} colours were checked");
    // Each projection has three colours outside, and two in the inset, where nothing is culled.
    assert_eq!(combinations.len(), 10, "{combinations:?}");
}

/// Returns the polygon after each boundary of the clipping page, after pressing `keys`.
fn read_clipping_stages(keys: &str) -> [Vec<DVec2>; 5] {
    let arguments = format!("--lab --size 400x200 --keys xx{keys}");
    let report = render_sim(&TestSite::empty(), &arguments).report;
    ["near", "left", "bottom", "right", "top"].map(|name| parse_value(&report["after"][name]))
}

#[test]
fn each_boundary_clips_the_triangle_until_it_is_on_the_screen() {
    let stages = read_clipping_stages("");
    assert_eq!(stages.each_ref().map(Vec::len), [4, 4, 5, 5, 6]);
    let areas = stages.each_ref().map(|polygon| clip::signed_area(polygon).abs());
    assert!(areas.is_sorted_by(|earlier, later| earlier > later), "areas: {areas:?}");
    let [.., visible] = stages;
    for corner in visible {
        assert!(corner.abs().max_element() < 1.0 + 1e-12, "{corner} is off the screen");
    }
}

#[test]
fn distant_triangle_is_not_clipped() {
    assert_eq!(read_clipping_stages(&"w".repeat(40)).map(|polygon| polygon.len()), [3; 5]);
}

#[test]
fn triangle_behind_the_near_plane_is_removed() {
    assert_eq!(read_clipping_stages(&"s".repeat(10)).map(|polygon| polygon.len()), [0; 5]);
}
