//! The sum of the light that overlapping projectors emit onto a wall.

use cave_cluster::frame::TestPattern;
use cave_geometry::clip::SQUARE;
use cave_geometry::homography;
use cave_room::color::{linear_from_bytes, linear_from_srgb};
use cave_room::config::Config;
use cave_test_support::configs::BOX_ROOM;
use cave_test_support::directory::TestDirectory;
use cave_test_support::warps::{encode_pfm, encode_png, encode_zip, format_mpcdi_manifest};
use glam::{DVec2, DVec3, U8Vec3, Vec3, dvec2, dvec3};
use image::{GrayImage, RgbImage};

use crate::render_fixture::render_pattern;
use crate::support::parse_config;

const IMAGE_SIZE: u32 = 400;

/// How a physical projector converts a signal to light.
#[derive(Clone, Copy)]
struct Response {
    gamma: f64,
    /// The projector's white, relative to the wall's.
    brightness: DVec3,
    black_level: f64,
}

const DEFAULT_RESPONSE: Response =
    Response { gamma: 2.2, brightness: DVec3::ONE, black_level: 0.0 };

/// A model of a physical projector, and the config keys that describe its geometry.
struct SimulatedProjector {
    geometry_keys: String,
    image_from_wall: Box<dyn Fn(DVec2) -> DVec2>,
    response: Response,
}

impl SimulatedProjector {
    fn with_corner_pin(region: [f64; 4], corner_pin: [DVec2; 4], response: Response) -> Self {
        let [left, bottom, right, top] = region;
        let corners = corner_pin.map(|corner| corner.to_array());
        let image_from_region = homography(corner_pin).unwrap();
        let image_from_wall = move |wall_uv: DVec2| {
            let region_uv = (wall_uv - dvec2(left, bottom)) / dvec2(right - left, top - bottom);
            let homogeneous = image_from_region * region_uv.extend(1.0);
            homogeneous.truncate() / homogeneous.z
        };
        Self {
            geometry_keys: format!("region = {region:?}\ncorner_pin = {corners:?}"),
            image_from_wall: Box::new(image_from_wall),
            response,
        }
    }

    fn format_keys(&self) -> String {
        let Response { gamma, brightness, black_level } = self.response;
        let gain = brightness.recip();
        let geometry_keys = &self.geometry_keys;
        format!("{geometry_keys}\ngamma = {gamma}\ngain = {gain}\nblack_level = {black_level}")
    }

    /// Returns the light that this projector emits onto `wall_uv` while it displays `image`.
    fn compute_light(&self, image: &RgbImage, wall_uv: DVec2) -> DVec3 {
        let image_uv = (self.image_from_wall)(wall_uv);
        if (image_uv - 0.5).abs().max_element() >= 0.5 {
            return DVec3::ZERO;
        }
        let pixel = (dvec2(image_uv.x, 1.0 - image_uv.y) * f64::from(IMAGE_SIZE)).as_uvec2();
        let signal = U8Vec3::from(image.get_pixel(pixel.x, pixel.y).0).as_dvec3() / 255.0;
        let Response { gamma, brightness, black_level } = self.response;
        black_level + (1.0 - black_level) * brightness * signal.powf(gamma)
    }
}

fn create_config(wall_keys: &str, projector_keys: impl IntoIterator<Item = String>) -> Config {
    let mut text = format!("{BOX_ROOM}[walls.front]\n{wall_keys}\n");
    for (index, keys) in projector_keys.into_iter().enumerate() {
        text += &format!(
            "[[walls.front.projectors]]\nmonitor = '{index}'\n\
             resolution = [{IMAGE_SIZE}, {IMAGE_SIZE}]\n{keys}\n"
        );
    }
    parse_config(&text)
}

/// Returns the centres of the cells of a square grid over the unit square.
fn iterate_cell_centers(cells_per_side: u32) -> impl Iterator<Item = DVec2> {
    (0..cells_per_side * cells_per_side).map(move |index| {
        let cell = dvec2((index % cells_per_side).into(), (index / cells_per_side).into());
        (cell + 0.5) / f64::from(cells_per_side)
    })
}

/// Returns the total light at 3,600 points of the wall. Each value is the mean over a patch of a
/// few pixels, which averages out the dither.
fn measure_light(
    wall_keys: &str,
    projectors: &[SimulatedProjector],
    pattern: TestPattern,
) -> Vec<DVec3> {
    let config = create_config(wall_keys, projectors.iter().map(SimulatedProjector::format_keys));
    let images: Vec<RgbImage> =
        (0..projectors.len()).map(|index| render_pattern(&config, index, pattern)).collect();
    let mut patch_means = Vec::new();
    for patch_center in iterate_cell_centers(60) {
        let mut sum = DVec3::ZERO;
        for patch_uv in iterate_cell_centers(11) {
            let wall_uv = patch_center + (patch_uv - 0.5) / 80.0;
            for (projector, image) in projectors.iter().zip(&images) {
                sum += projector.compute_light(image, wall_uv);
            }
        }
        patch_means.push(sum / 121.0);
    }
    patch_means
}

#[track_caller]
fn assert_uniform(light: &[DVec3], expected: f64, relative_tolerance: f64) {
    for value in light {
        let relative_error = (value / expected - 1.0).abs().max_element();
        assert!(relative_error < relative_tolerance, "the light is {value}; expected {expected}");
    }
}

/// Creates 2 x 2 overlapping projectors whose black levels sum to `5 * black_level` in the centre.
fn create_unequal_projectors(black_level: f64) -> [SimulatedProjector; 4] {
    let inset_pin = [dvec2(0.02, 0.04), dvec2(0.97, 0.01), dvec2(0.95, 0.99), dvec2(0.0, 0.93)];
    // With this pin a wedge of the region is outside the image, and the others must cover it.
    let outset_pin = [dvec2(-0.05, 0.0), DVec2::X, DVec2::ONE, dvec2(-0.12, 1.0)];
    let neutral = Response { black_level, ..DEFAULT_RESPONSE };
    let bright =
        Response { gamma: 1.8, brightness: DVec3::splat(1.2), black_level: 2.0 * black_level };
    let tinted = Response { gamma: 2.6, brightness: dvec3(1.0, 1.1, 1.3), black_level };
    [
        SimulatedProjector::with_corner_pin([0.0, 0.0, 0.6, 0.6], SQUARE, neutral),
        SimulatedProjector::with_corner_pin([0.4, 0.0, 1.0, 0.55], outset_pin, bright),
        SimulatedProjector::with_corner_pin([0.0, 0.45, 0.65, 1.0], inset_pin, tinted),
        SimulatedProjector::with_corner_pin([0.35, 0.4, 1.0, 1.0], SQUARE, neutral),
    ]
}

#[test]
fn four_unequal_projectors_sum_to_uniform_white() {
    let cylinder = "cylinder = { radius = 2, height = 2, arc = 120 }";
    for (wall_keys, black_level) in [("", 0.0), ("", 0.005), (cylinder, 0.0)] {
        println!("wall keys {wall_keys:?}, black level {black_level}");
        let projectors = create_unequal_projectors(black_level);
        assert_uniform(&measure_light(wall_keys, &projectors, TestPattern::White), 1.0, 0.01);
    }
}

#[test]
fn black_level_is_raised_to_that_of_the_deepest_overlap() {
    const EXPECTED: f64 = 0.025;
    let mut light = measure_light("", &create_unequal_projectors(0.005), TestPattern::Black);
    // A patch that contains the edge of an image is wrong by up to one row of pixels.
    assert_uniform(&light, EXPECTED, 0.12);
    light.sort_by(|left, right| (left.x - EXPECTED).abs().total_cmp(&(right.x - EXPECTED).abs()));
    assert_uniform(&light[..light.len() * 9 / 10], EXPECTED, 0.01);
}

#[test]
fn calibrated_projectors_without_blend_maps_sum_to_uniform_white() {
    let directory = TestDirectory::empty();
    let projectors = [-0.1, 0.35].map(|left: f64| {
        let compute_left_edge = move |y: f64| left + 0.15 * y * (1.0 - y);
        let grid =
            encode_pfm([40, 40], |uv| dvec3(compute_left_edge(uv.y) + 0.7 * uv.x, uv.y, 0.0));
        let path = directory.write(&format!("{left}.pfm"), grid);
        SimulatedProjector {
            geometry_keys: format!("calibration = {{ file = {path:?} }}"),
            image_from_wall: Box::new(move |uv| {
                dvec2((uv.x - compute_left_edge(uv.y)) / 0.7, uv.y)
            }),
            response: DEFAULT_RESPONSE,
        }
    });
    assert_uniform(&measure_light("", &projectors, TestPattern::White), 1.0, 0.01);
}

#[test]
fn ring_of_projectors_sums_to_uniform_light_on_a_dome_or_cylinder() {
    let directory = TestDirectory::empty();
    let path = directory.write("a.pfm", encode_pfm([2, 2], |uv| uv.extend(0.0)));
    let max_tangent = 35_f64.to_radians().tan();
    for (wall_keys, calibration_keys) in [
        ("", ", distance = 3"),
        ("cylinder = { radius = 3, height = 6, arc = 360, position = [0, -1, 0] }", ""),
    ] {
        let projectors = [0, 60, 120, 180, 240, 300].map(|yaw: i32| SimulatedProjector {
            geometry_keys: format!(
                "calibration = {{ file = {path:?}, frustum = {{ yaw = {yaw}, left = -35, \
                 right = 35, down = -35, up = 35 }}{calibration_keys} }}"
            ),
            // Here `uv.x` spans 360° of azimuth, and `uv.y` spans slopes from -0.4 to 0.4.
            image_from_wall: Box::new(move |uv| {
                let (sine, cosine) = (uv.x * 360.0 - f64::from(yaw)).to_radians().sin_cos();
                0.5 + dvec2(sine, 0.8 * uv.y - 0.4) / cosine.max(1e-9) / max_tangent / 2.0
            }),
            response: Response { black_level: 0.005, ..DEFAULT_RESPONSE },
        });
        assert_uniform(&measure_light(wall_keys, &projectors, TestPattern::White), 1.0, 0.01);
        assert_uniform(&measure_light(wall_keys, &projectors, TestPattern::Black), 0.01, 0.1);
    }
}

#[test]
fn duplicates_and_projectors_of_different_eyes_are_not_blended() {
    let projector_keys = [
        "stereo = 'left'\nregion = [0, 0, 0.6, 1]",
        "stereo = 'right'\nregion = [0.4, 0, 1, 1]",
        "",
        "region = [0.1, 0.2, 0.3, 0.8]\nblend = 'off'",
        "region = [0.2, 0, 0.8, 1]",
        "region = [0.2, 0, 0.8, 1]",
    ];
    let config = create_config("", projector_keys.map(String::from));
    for index in 0..projector_keys.len() {
        let image = render_pattern(&config, index, TestPattern::White);
        assert_eq!(image.iter().min(), Some(&255), "projector {index}");
    }
}

#[test]
fn alpha_and_beta_maps_apply_in_linear_light() {
    // The linear alpha is 0.252 in the upper half, and the linear beta is 0.04 in the left half.
    let alpha_map = GrayImage::from_fn(40, 40, |_, y| [if y < 20 { 128 } else { 255 }].into());
    let beta_map = GrayImage::from_fn(8, 8, |x, _| [if x < 4 { 51 } else { 0 }].into());
    let map_elements = "<alphaMap><path>a.png</path><gammaEmbedded>2</gammaEmbedded></alphaMap>\
                        <betaMap><path>b.png</path></betaMap>";
    let archive = encode_zip(&[
        ("mpcdi.xml", format_mpcdi_manifest("2d", "", map_elements).as_bytes()),
        ("w.pfm", &encode_pfm([2, 2], |uv| uv.extend(0.0))),
        ("a.png", &encode_png(alpha_map)),
        ("b.png", &encode_png(beta_map)),
    ]);
    let directory = TestDirectory::empty();
    let path = directory.write("a.mpcdi", archive);
    let config = create_config("", [format!("gamma = 1\ncalibration = {{ file = {path:?} }}")]);
    let quadrant_centers = [(100, 100), (300, 100), (100, 300), (300, 300)];
    for (pattern, expected_levels) in
        [(TestPattern::White, [72, 64, 255, 255]), (TestPattern::Black, [10, 0, 10, 0])]
    {
        let image = render_pattern(&config, 0, pattern);
        for ((x, y), expected) in quadrant_centers.into_iter().zip(expected_levels) {
            let actual = image.get_pixel(x, y)[1];
            assert!(actual.abs_diff(expected) <= 1, "({x}, {y}) is {actual}; expected {expected}");
        }
    }
}

#[test]
fn dither_preserves_the_mean_of_a_dim_ramp() {
    const ROW_COUNT: u32 = 190;
    let config = parse_config(&format!(
        "{BOX_ROOM}[walls.front]\nresolution = [1000, 400]\ngain = [0.02, 0.02, 0.02]"
    ));
    let image = render_pattern(&config, 0, TestPattern::Ramp);
    for x in 0..1000 {
        let expected = 0.02 * linear_from_srgb(Vec3::splat((x as f32 + 0.5) / 1000.0)).x;
        let sum: f32 = (0..ROW_COUNT).map(|y| linear_from_bytes(image.get_pixel(x, y).0).x).sum();
        let mean = sum / ROW_COUNT as f32;
        let level = image.get_pixel(x, 0)[0];
        let step = linear_from_bytes([level + 1; 3]).x - linear_from_bytes([level; 3]).x;
        // Without dither, the error would be up to half a quantization step.
        assert!((mean - expected).abs() < 0.1 * step, "column {x} is {mean}; expected {expected}");
    }
}
