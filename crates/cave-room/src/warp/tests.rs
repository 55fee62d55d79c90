//! Tests of warps and outputs that need no GPU.

use std::sync::Arc;

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::directory::TestDirectory;
use cave_test_support::random::for_each_seed;
use cave_test_support::warps::encode_pfm;
use fastrand::Rng;
use glam::{DVec2, DVec3, UVec2, dvec2, uvec2};

use super::{BlendMap, ProjectorOutput, Warp, unfold_walls};
use crate::calibration::tests::{
    create_calibrated_config, encode_identity_pfm, encode_mpcdi_archive, format_bourke_mesh,
    format_domeprojection_table, format_plain_manifest,
};
use crate::config::Viewport;
use crate::config::tests::{parse_config, parse_front_wall_with};
use crate::file_io::InputError;

fn load_warp(
    directory: &TestDirectory,
    file_name: &str,
    content: &[u8],
) -> Result<Warp, InputError> {
    let config = create_calibrated_config(directory, file_name, content, "");
    Ok(Warp::load_for_projectors(&config, &config.projectors)?.remove(0))
}

fn corrupt_file(bytes: &mut Vec<u8>, random: &mut Rng) {
    let offset = random.usize(..bytes.len());
    match random.u8(..3) {
        0 => bytes.truncate(offset),
        1 => bytes[offset] = random.u8(..),
        _ => bytes[offset] = b"-09e\n"[random.usize(..5)],
    }
}

#[test]
fn corrupt_calibration_gives_an_error_or_finite_vertices() {
    let directory = TestDirectory::empty();
    directory.write("w.pfm", encode_identity_pfm());
    for_each_seed(40, |random| {
        for (file_name, mut bytes) in [
            ("a.pfm", encode_identity_pfm()),
            ("a.xml", format_plain_manifest().into()),
            ("a.mpcdi", encode_mpcdi_archive(&format_plain_manifest())),
            ("a.csv", format_domeprojection_table().into()),
            ("a.data", format_bourke_mesh().into()),
        ] {
            corrupt_file(&mut bytes, random);
            match load_warp(&directory, file_name, &bytes) {
                Ok(warp) => {
                    for vertex in warp.vertices {
                        assert!(vertex.image.is_finite(), "{file_name}: {vertex:?}");
                        assert!(vertex.point.is_finite(), "{file_name}: {vertex:?}");
                    }
                }
                Err(error) => assert_contains_all(&error.to_string(), &["walls.front.calibration"]),
            }
        }
    });
}

#[test]
fn grid_without_valid_points_is_rejected() {
    let pfm = encode_pfm([3, 3], |_| DVec3::NAN);
    let Err(error) = load_warp(&TestDirectory::empty(), "a.pfm", &pfm) else {
        panic!("a grid of NaN was accepted");
    };
    assert_contains_all(&error.to_string(), &["walls.front.calibration", "no part"]);
}

#[test]
fn dense_grid_with_a_hole_needs_few_triangles() {
    let compute_value = |uv: DVec2| {
        let is_in_hole = uv.distance(dvec2(0.3, 0.7)) < 0.1;
        if is_in_hole { DVec3::NAN } else { (0.1 + 0.7 * uv + 0.1 * uv.y * uv.y).extend(0.0) }
    };
    let pfm = encode_pfm([200, 200], compute_value);
    let warp = load_warp(&TestDirectory::empty(), "a.pfm", &pfm).unwrap();
    let triangle_count = warp.indices.len() / 3;
    assert!(triangle_count < 10_000, "{triangle_count} triangles");
}

fn load_blended_output() -> ProjectorOutput {
    let config = parse_front_wall_with(
        "[[walls.front.projectors]]\nregion = [0, 0, 0.6, 1]\n\
         [[walls.front.projectors]]\nregion = [0.4, 0, 1, 1]\nmonitor = 'DP-2'",
    );
    ProjectorOutput::load_for_projectors(&config, &[&config.projectors[0]]).unwrap().remove(0)
}

fn compute_scale_map(output: &ProjectorOutput, viewport_size: UVec2) -> Arc<BlendMap> {
    output.with_viewport(Viewport::from_size(viewport_size)).compute_blend_maps().scale.unwrap()
}

#[test]
fn precomputed_blend_maps_are_reused_at_their_size() {
    let size = uvec2(64, 32);
    let output = load_blended_output().with_precomputed_blend_maps(size);
    let first_map = compute_scale_map(&output, size);
    assert!(Arc::ptr_eq(&first_map, &compute_scale_map(&output, size)), "the map was recomputed");
    assert_eq!(first_map.texels, compute_scale_map(&load_blended_output(), size).texels);
}

#[test]
fn precomputed_blend_maps_are_ignored_at_another_size() {
    let output = load_blended_output().with_precomputed_blend_maps(uvec2(64, 32));
    assert_eq!(compute_scale_map(&output, uvec2(48, 16)).size, uvec2(48, 16));
}

/// The viewports, as x, y, width and height, of front, left, right, floor, ceiling and back.
const UNFOLDED_VIEWPORTS: [[u32; 4]; 6] = [
    [60, 30, 30, 30],
    [30, 30, 30, 30],
    [90, 30, 30, 30],
    [60, 60, 30, 24],
    [60, 0, 30, 30],
    [0, 30, 30, 30],
];

fn unfold_six_walls(max_side: u32) -> Vec<[u32; 4]> {
    let config = parse_config(&(format_four_wall_config("") + "[walls.ceiling]\n[walls.back]"));
    unfold_walls(&config.room, 10.0, UVec2::splat(max_side))
        .into_iter()
        .map(|Viewport { origin, size }| [origin.x, origin.y, size.x, size.y])
        .collect()
}

#[test]
fn room_unfolds_around_its_front_wall() {
    assert_eq!(unfold_six_walls(1000), UNFOLDED_VIEWPORTS);
}

#[test]
fn unfolded_room_is_scaled_down_to_the_maximum_size() {
    let expected = UNFOLDED_VIEWPORTS.map(|viewport| viewport.map(|pixels| pixels / 2));
    assert_eq!(unfold_six_walls(60), expected);
}
