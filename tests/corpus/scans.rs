//! The scans in `cases/`: their sizes, their colours and their seams.

use cave_scene::Model;
use cave_test_support::directory::TestDirectory;
use glam::{DVec3, UVec2};
use image::RgbImage;

use crate::{get_corpus_directory, run_cave_json};

const SURVEY_FOOT: f64 = 1200.0 / 3937.0;

/// Runs `command` with the config of the case `case_name`, and returns the image that it writes.
fn run_scan_case(command: &[&str], case_name: &str, scene_name: &str) -> RgbImage {
    let case_directory = get_corpus_directory().join("cases").join(case_name);
    let output_directory = TestDirectory::empty();
    let output_path = output_directory.path("out.png");
    let paths = [case_directory.join("cave.toml"), case_directory.join(scene_name)];
    let [config, scene] = paths.each_ref().map(|path| path.to_str().unwrap());
    let options = ["--config", config, "--scene", scene, "--out", output_path.to_str().unwrap()];
    run_cave_json(&[command, &options].concat());
    image::open(output_path).unwrap().into_rgb8()
}

fn render_scan_case(case_name: &str, scene_name: &str) -> RgbImage {
    run_scan_case(&["render", "front", "--head=0,1.5,0"], case_name, scene_name)
}

#[test]
fn las_files_have_their_true_size() {
    let size = DVec3::splat(10.0);
    for (file_name, expected) in [
        ("feet-vlr.las", size * SURVEY_FOOT),
        ("feet-evlr.las", size * SURVEY_FOOT),
        ("epsg-2263.las", size * SURVEY_FOOT),
        ("metres-with-heights-in-feet.las", size * DVec3::ONE.with_z(SURVEY_FOOT)),
        ("withheld.las", size),
    ] {
        let path = get_corpus_directory().join("cases/specs").join(file_name);
        let model = Model::load(&path, &|_| {}).unwrap();
        let actual = model.compute_bounds().size() * model.unit.unwrap().metres();
        assert!(actual.abs_diff_eq(expected, 1e-3), "{file_name}: {actual} != {expected}");
    }
}

#[test]
fn scan_with_a_vertical_unit_is_drawn_at_its_true_size() {
    for scene_name in ["wkt.las", "keys.las"] {
        let image = render_scan_case("las-vertical-unit", scene_name);
        let background = *image.get_pixel(0, 0);
        let covered_pixels = image.enumerate_pixels().filter(|(.., pixel)| **pixel != background);
        let positions = covered_pixels.map(|(x, y, _)| UVec2::new(x, y));
        let size =
            positions.clone().reduce(UVec2::max).unwrap() - positions.reduce(UVec2::min).unwrap();
        // The wall has 100 pixels for each metre, and the outermost points add their width.
        assert!(size.as_dvec2().abs_diff_eq([202.0, 52.0].into(), 2.5), "{scene_name}: {size}");
    }
}

#[test]
fn splats_are_drawn_in_their_base_colors() {
    let image = render_scan_case("ply-gaussian-splat", "splat.ply");
    for expected in [[230, 26, 26], [26, 204, 51]] {
        let is_match = |pixel: &&image::Rgb<u8>| {
            pixel
                .0
                .into_iter()
                .zip(expected)
                .all(|(actual, expected)| actual.abs_diff(expected) <= 2)
        };
        let pixel_count = image.pixels().filter(is_match).count();
        assert!(pixel_count > 200, "{pixel_count} pixels are {expected:?}");
    }
}

#[test]
fn point_cloud_has_no_seam() {
    let image = run_scan_case(&["seams"], "seams-point-cloud", "cloud.xyz");
    assert!(image.iter().any(|&channel| channel > 0), "no point is near the edge");
}
