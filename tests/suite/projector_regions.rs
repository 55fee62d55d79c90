//! `cave render` for projectors that each cover a region of a wall.

use cave_room::color::linear_from_bytes;
use cave_test_support::configs::BOX_ROOM;
use cave_test_support::samples::SampleTerrain;
use glam::{DVec3, Vec3};
use image::{RgbImage, imageops};

use crate::render_fixture::{assert_images_match, count_different_pixels};
use crate::support::TestSite;

const BACKGROUND_LEVEL: u8 = 0xc0;

#[test]
fn point_size_is_independent_of_the_region() {
    let format_config = |wall_keys: &str| {
        format!(
            "{BOX_ROOM}[scene]\nfile = 'a.xyz'\nplace = 'fit'\npoint_size = '2 cm'\n\
             [walls.front]\n{wall_keys}"
        )
    };
    let site = TestSite::new(&format_config("resolution = [1000, 1000]"));
    SampleTerrain::new(30, DVec3::ZERO).save(&site.path("a.xyz"));
    let expected = imageops::crop_imm(&site.render("front"), 400, 400, 200, 200).to_image();

    site.write(
        "cave.toml",
        format_config("resolution = [200, 200]\nregion = [0.4, 0.4, 0.6, 0.6]"),
    );
    let actual = site.render("front");

    let point_pixel_count = actual.pixels().filter(|pixel| pixel.0 == [200, 120, 40]).count();
    assert!(point_pixel_count > 2000, "points cover {point_pixel_count} pixels");
    // A sample exactly on the border of a point may be inside or outside.
    let count = count_different_pixels(&actual, &expected, 2);
    assert!(count < 200, "{count} pixels differ");
}

/// Creates a site with two 180 x 20 pixel projectors that overlap on 80% of a uniformly grey wall.
fn create_overlap_site(blend: &str) -> TestSite {
    let mut config_text =
        format!("{BOX_ROOM}[scene]\nfile = 'a.obj'\nplace = 'as-is'\nbackground = '#c0c0c0'\n");
    for region in ["[0, 0, 0.9, 1]", "[0.1, 0, 1, 1]"] {
        config_text += &format!(
            "[[walls.front.projectors]]\nmonitor = '{region}'\nregion = {region}\n\
             resolution = [180, 20]\nblend = '{blend}'\n"
        );
    }
    let site = TestSite::new(&config_text);
    site.write("a.obj", "v 0 0 9\nv 1 0 9\nl 1 2");
    site
}

#[test]
fn wide_overlap_sums_to_uniform_intensity() {
    let site = create_overlap_site("auto");
    let left = site.render("front --projector 0");
    let right = site.render("front --projector 1");
    for x in 0..200 {
        let mut sum = Vec3::ZERO;
        if x < 180 {
            sum += linear_from_bytes(left.get_pixel(x, 9).0);
        }
        if x >= 20 {
            sum += linear_from_bytes(right.get_pixel(x - 20, 9).0);
        }
        let ratio = sum / linear_from_bytes([BACKGROUND_LEVEL; 3]);
        assert!(ratio.abs_diff_eq(Vec3::ONE, 0.02), "relative intensity {ratio} at column {x}");
    }
    for edge_level in [left.get_pixel(179, 9)[0], right.get_pixel(0, 9)[0]] {
        assert!(edge_level < 3, "an inner edge has level {edge_level}");
    }
}

#[test]
fn mask_replaces_the_automatic_blend() {
    let create_mask = |level: u8| {
        RgbImage::from_fn(180, 20, |x, y| [if x < 90 && y < 5 { 0 } else { level }; 3].into())
    };
    let site = create_overlap_site("mask.png");
    create_mask(255).save(site.path("mask.png")).unwrap();
    assert_images_match(&site.render("front --projector 0"), &create_mask(BACKGROUND_LEVEL), 1);
}

#[test]
fn example_configs_pass_check_and_render_white() {
    for (config_text, wall) in [
        (include_str!("../../config/passive-stereo.toml"), "floor"),
        (include_str!("../../config/powerwall.toml"), "wall"),
        (include_str!("../../config/curved.toml"), "arc"),
    ] {
        let site = TestSite::new(config_text);
        assert_eq!(site.run_json("cave check")["warnings"], serde_json::json!([]));
        let image = site.render(&format!("{wall} --projector 1 --pattern white"));
        let center = image.get_pixel(image.width() / 2, image.height() / 2);
        assert!(center[0] > 250, "the centre of `{wall}` is {center:?}");
    }
}
