//! One warp, stored in every calibration format.

use cave_test_support::directory::TestDirectory;
use cave_test_support::warps::{
    encode_pfm, encode_zip, format_mpcdi_manifest, iterate_grid_points,
};
use fastrand::Rng;
use glam::{DQuat, DVec2, DVec3, UVec2, dvec2, dvec3};

use super::marker::{
    Marker, MarkerTest, ProjectorCase, VIEWPORT_SIZE, apply_sample_warp, intersect_front_wall,
    invert_sample_warp, sample_head_pose,
};

const GRID_SIZE: [u32; 2] = [33, 25];

/// A calibration file, and any keys of `calibration` other than `file`.
struct CalibrationFile {
    name: &'static str,
    content: Vec<u8>,
    extra_keys: &'static str,
}

impl CalibrationFile {
    fn new(name: &'static str, content: impl Into<Vec<u8>>) -> Self {
        Self { name, content: content.into(), extra_keys: "" }
    }

    fn with_keys(self, extra_keys: &'static str) -> Self {
        Self { extra_keys, ..self }
    }
}

fn check_files(files: &[CalibrationFile], project: fn(DVec3, DVec3) -> DVec2) {
    let directory = TestDirectory::empty();
    let mut cases = Vec::new();
    for file in files {
        let path = directory.write(file.name, &file.content);
        let keys = format!("calibration = {{ file = {path:?}{} }}", file.extra_keys);
        cases.push(ProjectorCase::new(&keys, project));
    }
    let test = MarkerTest {
        wall_name: "front",
        wall_keys: "",
        cases: &cases,
        stereo_modes: &["rows"],
        head: sample_head_pose(&mut Rng::with_seed(0)),
        marker: Marker { position: dvec3(1.2, 2.4, -6.0), rotation: DQuat::IDENTITY, size: 0.25 },
    };
    test.run();
}

fn project_through_warp(eye: DVec3, marker: DVec3) -> DVec2 {
    invert_sample_warp(intersect_front_wall(eye, marker))
}

fn flip_v(uv: DVec2) -> DVec2 {
    dvec2(uv.x, 1.0 - uv.y)
}

fn encode_absolute_pfm() -> Vec<u8> {
    encode_pfm(GRID_SIZE, |uv| apply_sample_warp(uv).extend(f64::NAN))
}

/// Encodes the warp with grid points at cell centres, half a cell inside the image.
fn encode_cell_centered_pfm(size: [u32; 2]) -> Vec<u8> {
    let cell_counts = UVec2::from(size).as_dvec2();
    encode_pfm(size, |uv| {
        let cell_center = (uv * (cell_counts - 1.0) + 0.5) / cell_counts;
        apply_sample_warp(cell_center).extend(0.0)
    })
}

fn encode_mpcdi(profile: &str, region_content: &str) -> Vec<u8> {
    let manifest = format_mpcdi_manifest(profile, region_content, "");
    encode_zip(&[("mpcdi.xml", manifest.as_bytes()), ("w.pfm", &encode_absolute_pfm())])
}

#[test]
fn marker_is_accurate_through_every_pfm_interpretation() {
    let offsets = encode_pfm(GRID_SIZE, |uv| (invert_sample_warp(uv) - uv).extend(0.0));
    let flipped = encode_pfm(GRID_SIZE, |uv| flip_v(apply_sample_warp(flip_v(uv))).extend(0.0));
    let files = [
        CalibrationFile::new("absolute.pfm", encode_absolute_pfm()),
        CalibrationFile::new("offsets.pfm", offsets),
        CalibrationFile::new("flipped.pfm", flipped)
            .with_keys(", first_row = 'bottom', v = 'down'"),
        CalibrationFile::new("centres.pfm", encode_cell_centered_pfm(GRID_SIZE))
            .with_keys(", nodes = 'centres'"),
        CalibrationFile::new("dense.pfm", encode_cell_centered_pfm(VIEWPORT_SIZE.to_array())),
    ];
    check_files(&files, project_through_warp);
}

#[test]
fn marker_is_accurate_through_mpcdi_2d() {
    check_files(&[CalibrationFile::new("a.mpcdi", encode_mpcdi("2d", ""))], project_through_warp);
}

#[test]
fn marker_is_accurate_through_a_bourke_mesh() {
    let mut text = String::from("2\n33 25\n");
    for point in iterate_grid_points(GRID_SIZE) {
        let x = (point.uv.x - 0.5) * 8.0 / 3.0;
        let y = point.uv.y * 2.0 - 1.0;
        let wall_uv = apply_sample_warp(point.uv);
        text += &format!("{x} {y} {} {} 1\n", wall_uv.x, wall_uv.y);
    }
    check_files(&[CalibrationFile::new("a.data", text)], project_through_warp);
}

#[test]
fn marker_is_accurate_through_domeprojection_tables() {
    let mut warp_table = String::from("x;y;u;v;column;row\n");
    let mut shape_table = String::from("x;y;z;u;v;column;row\n");
    for point in iterate_grid_points(GRID_SIZE) {
        let indices = format!("{};{}", point.column, point.row);
        let image_uv = flip_v(point.uv);
        let wall_uv = apply_sample_warp(point.uv);
        let (u, v) = flip_v(wall_uv).into();
        warp_table += &format!("{};{};{u};{v};{indices}\n", image_uv.x, image_uv.y);
        let x = 3000.0 * wall_uv.x - 1500.0;
        let z = 3000.0 * wall_uv.y;
        shape_table += &format!("{x};1500;{z};{};{};{indices}\n", image_uv.x, image_uv.y);
    }
    let files = [
        CalibrationFile::new("warp.csv", warp_table),
        CalibrationFile::new("shape.csv", shape_table),
    ];
    check_files(&files, project_through_warp);
}

#[test]
fn marker_is_accurate_through_an_mpcdi_3d_frustum() {
    // The frustum starts at the resting head, with a yaw of 10°, a pitch of 5° and a roll of 8°.
    let frustum = "<frustum><yaw>10</yaw><pitch>5</pitch><roll>8</roll>\
                   <leftAngle>-35</leftAngle><rightAngle>30</rightAngle>\
                   <downAngle>-30</downAngle><upAngle>25</upAngle></frustum>";
    let file = CalibrationFile::new("a.mpcdi", encode_mpcdi("3d", frustum));
    check_files(&[file], |eye, marker| {
        let rotation = DQuat::from_rotation_y(-10_f64.to_radians())
            * DQuat::from_rotation_x(5_f64.to_radians())
            * DQuat::from_rotation_z(-8_f64.to_radians());
        let from_head = (3.0 * intersect_front_wall(eye, marker) - dvec2(1.5, 1.7)).extend(-1.5);
        let view_position = rotation.inverse() * from_head;
        let min_tangent = dvec2(-35.0, -30.0).map(|degrees| degrees.to_radians().tan());
        let max_tangent = dvec2(30.0, 25.0).map(|degrees| degrees.to_radians().tan());
        let tangent = view_position.truncate() / -view_position.z;
        invert_sample_warp((tangent - min_tangent) / (max_tangent - min_tangent))
    });
}
