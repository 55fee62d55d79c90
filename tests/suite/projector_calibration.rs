//! Invalid projector settings and calibration files, as the commands and the output pass see them.
//! The unit tests of `cave_room::calibration` cover each reader's errors.

use std::path::PathBuf;

use cave_cluster::frame::TestPattern;
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::BOX_ROOM;
use cave_test_support::warps::{encode_pfm, encode_png, encode_zip, format_mpcdi_manifest};
use glam::{DVec2, DVec3, dvec2};
use image::{GrayImage, Luma};

use crate::render_fixture::render_pattern;
use crate::support::{TestSite, allocate_addresses, parse_config};

fn create_site(wall_keys: &str) -> TestSite {
    TestSite::new(&format!("{BOX_ROOM}[walls.front]\n{wall_keys}"))
}

/// Encodes an MPCDI archive with the regions `p1` and `p2`.
fn encode_two_region_archive() -> Vec<u8> {
    let manifest =
        format_mpcdi_manifest("2d", "", "").replace("</buffer>", "<region id='p2'/></buffer>");
    let geometry = encode_pfm([3, 3], |uv| uv.extend(0.0));
    encode_zip(&[("mpcdi.xml", manifest.as_bytes()), ("w.pfm", &geometry)])
}

#[test]
fn check_rejects_invalid_projector_settings() {
    for (wall_keys, expected) in [
        ("region = [0.5, 0, 1.2, 1]", &["walls.front.region", "beyond the wall"][..]),
        ("corner_pin = [[0, 0], [1, 0], [0, 1], [1, 1]]", &["corner_pin", "convex"]),
        ("corner_pin = [[0, 0], [1, 0], [0.4, 0.4], [0, 1]]", &["convex"]),
        ("corner_pin = [[0, 0], [0, 0], [1, 1], [0, 1]]", &["convex"]),
        ("stereo = 'quad-bufer'", &["walls.front.stereo", "`quad-buffer`"]),
        ("stereo = 'top-bottom'\nresolution = [8, 9]", &["odd height"]),
        ("rotate = 45", &["rotate", "270"]),
        ("gpu = 9", &["walls.front", "`gpu` is 9", "0 ("]),
        ("blend = 'absent.png'", &["walls.front.blend", "absent.png"]),
        (
            "viewport = [0, 0, 9, 9]\n[walls.left]\nnode = 'front'\nviewport = [8, 8, 9, 9]",
            &["overlaps", "viewport"],
        ),
    ] {
        create_site(wall_keys).assert_fails("cave check", 2, expected);
    }
}

#[test]
fn check_names_the_projector_and_file_of_a_corrupt_calibration() {
    let site = create_site("calibration = { file = 'a.mpcdi' }");
    let archive = encode_two_region_archive();
    site.write("a.mpcdi", &archive[..archive.len() / 2]);
    site.assert_fails("cave check", 2, &["walls.front.calibration", "a.mpcdi", "corrupt"]);
}

#[test]
fn node_does_not_start_with_an_unreadable_calibration() {
    let [node_address, tracker_address] = allocate_addresses();
    let site = create_site(&format!(
        "calibration = {{ file = 'a.vwf' }}\naddress = '{node_address}'\n\
         [tracker]\nlisten = '{tracker_address}'\n[console]\nlisten = 'off'"
    ));
    site.write("a.vwf", "");
    site.assert_fails("cave run front --headless", 2, &["a.vwf", "unknown calibration format"]);
}

#[test]
fn check_prints_how_a_calibration_is_interpreted() {
    let site = create_site("calibration = { file = 'a.mpcdi', region = 'P1' }");
    site.write("a.mpcdi", encode_two_region_archive());
    let expected = ["absolute", "first row is the top", "`first_row`"];
    assert_contains_all(&site.run("cave check"), &expected);
}

/// Writes `a.mpcdi`, whose `map_name` has one `level` and `gamma`, and returns its path.
fn write_uniform_map(site: &TestSite, map_name: &str, level: u8, gamma: f64) -> PathBuf {
    let map_xml = format!(
        "<{map_name}><path>m.png</path><gammaEmbedded>{gamma}</gammaEmbedded></{map_name}>"
    );
    let archive = encode_zip(&[
        ("mpcdi.xml", format_mpcdi_manifest("2d", "", &map_xml).as_bytes()),
        ("w.pfm", &encode_pfm([2, 2], |uv| uv.extend(0.0))),
        ("m.png", &encode_png(GrayImage::from_pixel(4, 4, Luma([level])))),
    ]);
    site.write("a.mpcdi", archive)
}

#[test]
fn mpcdi_gamma_is_the_default_of_its_projector() {
    for (map_name, level, gamma, wall_keys, pattern, expected) in [
        ("betaMap", 13, 2.2, "", TestPattern::Black, 13.0),
        ("alphaMap", 195, 2.6, "", TestPattern::White, 195.0),
        ("alphaMap", 195, 2.6, "gamma = 'srgb'", TestPattern::White, 187.1),
        ("alphaMap", 195, 2.6, "gamma = 2", TestPattern::White, 179.9),
        // A linear map does not describe the projector, which stays sRGB.
        ("alphaMap", 128, 1.0, "", TestPattern::White, 187.8),
    ] {
        let site = TestSite::empty();
        let file = write_uniform_map(&site, map_name, level, gamma);
        let config = parse_config(&format!(
            "{BOX_ROOM}[walls.front]\nresolution = [64, 64]\n\
             calibration = {{ file = {file:?} }}\n{wall_keys}"
        ));
        let image = render_pattern(&config, 0, pattern);
        let mean = image.pixels().map(|pixel| f64::from(pixel[0])).sum::<f64>() / 4096.0;
        assert!((mean - expected).abs() < 0.4, "{map_name} {gamma} {wall_keys}: {mean}");
    }
}

#[test]
fn check_prints_the_gamma_of_an_mpcdi_file() {
    let site = create_site("calibration = { file = 'a.mpcdi' }");
    write_uniform_map(&site, "alphaMap", 195, 2.6);
    assert_contains_all(&site.run("cave check"), &["gamma of 2.6", "`walls.front.gamma`"]);
}

#[test]
fn only_pixels_with_nan_grid_points_are_black() {
    const HOLE_CENTER: DVec2 = dvec2(0.3, 0.7);
    let compute_value = |uv: DVec2| {
        let is_in_hole = uv.distance(HOLE_CENTER) < 0.1;
        if is_in_hole { DVec3::NAN } else { (0.1 + 0.7 * uv + 0.1 * uv.y * uv.y).extend(0.0) }
    };
    let site = TestSite::empty();
    let file = site.write("a.pfm", encode_pfm([200, 200], compute_value));
    let config = parse_config(&format!(
        "{BOX_ROOM}[walls.front]\nresolution = [200, 200]\ncalibration = {{ file = {file:?} }}"
    ));
    for (x, y, pixel) in render_pattern(&config, 0, TestPattern::White).enumerate_pixels() {
        let distance = dvec2(x.into(), (199 - y).into()).distance(HOLE_CENTER * 199.0);
        let is_on_hole_edge = (19.9..21.5).contains(&distance);
        if !is_on_hole_edge {
            let expected = if distance > 20.0 { [255; 3] } else { [0; 3] };
            assert_eq!(pixel.0, expected, "pixel ({x}, {y})");
        }
    }
}
