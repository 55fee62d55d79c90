//! The interpolation of coarse MPCDI grids, against the functions that they sample.

use cave_test_support::directory::TestDirectory;
use cave_test_support::warps::{encode_pfm, encode_zip, format_mpcdi_manifest};
use glam::{DVec2, DVec3, dvec2, dvec3};

use super::grid_sampler::{GridSample, GridSampler};
use crate::calibration::tests::create_calibrated_config;

/// A tenth of a pixel at 4K.
const TOLERANCE: f64 = 0.1 / 3840.0;

/// Returns the samples of a grid with `side_count` points of `compute_value` on each side.
fn sample_grid(
    profile: &str,
    interpolation: &str,
    side_count: u32,
    compute_value: impl Fn(DVec2) -> DVec3,
) -> Vec<GridSample> {
    let manifest = format_mpcdi_manifest(profile, "", "")
        .replace("</path>", &format!("</path><interpolation>{interpolation}</interpolation>"));
    let geometry = encode_pfm([side_count; 2], compute_value);
    let archive = encode_zip(&[("mpcdi.xml", manifest.as_bytes()), ("w.pfm", &geometry)]);
    let directory = TestDirectory::empty();
    let config = create_calibrated_config(&directory, "a.mpcdi", archive, "");
    GridSampler::load(&config, &config.projectors[0]).unwrap().coarse_samples().collect()
}

/// Returns the largest of `compute_error` over `samples`, none of which may be missing.
#[track_caller]
fn find_max_error(samples: &[GridSample], compute_error: impl Fn(&GridSample) -> f64) -> f64 {
    assert_eq!(samples.len(), 33 * 33);
    samples.iter().map(compute_error).fold(0.0, f64::max)
}

fn measure_uv_error(interpolation: &str, side_count: u32, warp: fn(DVec2) -> DVec2) -> f64 {
    let samples = sample_grid("2d", interpolation, side_count, |uv| warp(uv).extend(f64::NAN));
    find_max_error(&samples, |sample| sample.uv.distance(warp(sample.raster)))
}

fn apply_keystone(uv: DVec2) -> DVec2 {
    (uv + dvec2(0.2 * uv.y, 0.0)) / (1.0 + 0.1 * uv.x + 0.4 * uv.y)
}

fn apply_bow(uv: DVec2) -> DVec2 {
    0.8 * uv + 0.5 * dvec2(uv.y * (1.0 - uv.y), uv.x * (1.0 - uv.x) * uv.y)
}

#[test]
fn keystone_reproduces_a_homography() {
    for side_count in [2, 5] {
        assert!(measure_uv_error("Keystone", side_count, apply_keystone) < TOLERANCE);
    }
    assert!(measure_uv_error("linear", 2, apply_keystone) > 0.03);
}

#[test]
fn keystone_reproduces_a_homography_of_offsets() {
    let samples = sample_grid("2d", "keystone", 2, |uv| (apply_keystone(uv) - uv).extend(0.0));
    let compute_error = |sample: &GridSample| sample.raster.distance(apply_keystone(sample.uv));
    assert!(find_max_error(&samples, compute_error) < TOLERANCE);
}

#[test]
fn keystone_reproduces_a_tilted_plane_of_points() {
    let compute_point = |raster: DVec2| {
        let [u, v] = apply_keystone(raster).to_array();
        dvec3(2.0 * u - 1.0, 2.0 * v, 0.5 * u - 2.0)
    };
    let samples = sample_grid("a3", "keystone", 2, |raster| compute_point(raster) * 100.0);
    let compute_error = |sample: &GridSample| sample.point.distance(compute_point(sample.raster));
    assert!(find_max_error(&samples, compute_error) < TOLERANCE);
}

#[test]
fn smooth_reproduces_a_parabola() {
    for side_count in [3, 6] {
        assert!(measure_uv_error("smooth", side_count, apply_bow) < TOLERANCE);
    }
    assert!(measure_uv_error("linear", 3, apply_bow) > 0.03);
}

#[test]
fn missing_point_removes_only_its_own_cells() {
    let compute_value = |uv: DVec2| {
        if uv == DVec2::splat(0.5) { DVec3::NAN } else { apply_keystone(uv).extend(0.0) }
    };
    let [linear, keystone, smooth] = ["linear", "keystone", "smooth"]
        .map(|interpolation| sample_grid("2d", interpolation, 5, compute_value).len());
    assert_eq!([linear, keystone, smooth], [33 * 33 - 15 * 15; 3]);
}
