//! Tests of the calibration readers, and sample files that the warp tests use too.

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::directory::TestDirectory;
use cave_test_support::warps::{
    encode_pfm, encode_zip, format_mpcdi_manifest, iterate_grid_points,
};
use glam::{DVec3, dvec3};

use super::{Calibration, GridPoint, GridValueKind};
use crate::config::Config;
use crate::config::tests::parse_front_wall_with;
use crate::file_io::InputError;

pub(crate) fn encode_identity_pfm() -> Vec<u8> {
    encode_pfm([3, 3], |uv| uv.extend(0.0))
}

pub(crate) fn format_plain_manifest() -> String {
    format_mpcdi_manifest("2d", "", "")
}

pub(crate) fn encode_mpcdi_archive(manifest: &str) -> Vec<u8> {
    encode_zip(&[("mpcdi.xml", manifest.as_bytes()), ("w.pfm", &encode_identity_pfm())])
}

pub(crate) fn format_domeprojection_table() -> String {
    let mut table = "x;y;u;v;column;row\n".to_owned();
    for point in iterate_grid_points([3, 3]) {
        let [x, y] = point.uv.to_array();
        table += &format!("{x:.1};{y:.1};{x:.1};{y:.1};{};{}\n", point.column, point.row);
    }
    table
}

pub(crate) fn format_bourke_mesh() -> String {
    let mut mesh = "2\n3 3\n".to_owned();
    for point in iterate_grid_points([3, 3]) {
        let [u, v] = point.uv.to_array();
        mesh += &format!("{:.1} {:.1} {u:.1} {v:.1} 0.5\n", 2.0 * u - 1.0, 2.0 * v - 1.0);
    }
    mesh
}

/// Writes a calibration file, and returns the config of one projector that uses it. `extra_keys`
/// follows `file` in the `calibration` table.
pub(crate) fn create_calibrated_config(
    directory: &TestDirectory,
    file_name: &str,
    content: impl AsRef<[u8]>,
    extra_keys: &str,
) -> Config {
    let file = directory.write(file_name, content);
    parse_front_wall_with(&format!(
        "resolution = [200, 200]\ncalibration = {{ file = {file:?}{extra_keys} }}"
    ))
}

/// Loads a calibration file from a directory that also contains `w.pfm`.
fn load_calibration(
    file_name: &str,
    content: impl AsRef<[u8]>,
    extra_keys: &str,
) -> Result<Calibration, InputError> {
    let directory = TestDirectory::empty();
    directory.write("w.pfm", encode_identity_pfm());
    let config = create_calibrated_config(&directory, file_name, content, extra_keys);
    Calibration::load(&config, config.projectors[0].calibration.as_ref().unwrap(), None)
}

#[track_caller]
fn load_points(file_name: &str, content: impl AsRef<[u8]>) -> Vec<GridPoint> {
    load_calibration(file_name, content, "").unwrap().grid.points
}

#[track_caller]
fn check_error(file_name: &str, content: impl AsRef<[u8]>, extra_keys: &str, expected: &[&str]) {
    let Err(error) = load_calibration(file_name, content, extra_keys) else {
        panic!("{file_name} was accepted; expected an error with {expected:?}");
    };
    assert_contains_all(&error.to_string(), &[file_name]);
    assert_contains_all(&error.to_string(), expected);
}

#[test]
fn text_formats_accept_spreadsheet_variations() {
    for (file_name, clean_text, separator) in
        [("a.csv", format_domeprojection_table(), ";"), ("a.data", format_bourke_mesh(), " ")]
    {
        let expected = load_points(file_name, &clean_text);
        for text in [
            format!("\u{feff}{}", clean_text.replace('\n', "\r\n")),
            format!("Projector one\n\n{}\n\n", clean_text.to_uppercase()),
            clean_text.replace('.', ","),
            clean_text.replace(separator, "\t"),
            clean_text.replace(separator, ", "),
        ] {
            assert_eq!(load_points(&file_name.to_uppercase(), &text), expected, "{text}");
        }
    }
}

#[test]
fn archive_may_have_a_subdirectory_any_letter_case_and_big_endian_data() {
    let little_endian_pfm = encode_identity_pfm();
    let header_length = "PF\n3 3\n-1.0\n".len();
    let mut big_endian_pfm = b"PF\r\n3 3\r\n1\r\n".to_vec();
    big_endian_pfm
        .extend(little_endian_pfm[header_length..].chunks(4).flat_map(|bytes| bytes.iter().rev()));
    let manifest = format_plain_manifest().to_uppercase().replace("<?XML VERSION", "<?xml version");
    let archive = encode_zip(&[
        ("a/A.XML", manifest.as_bytes()),
        ("__MACOSX/._a.xml", b""),
        ("a/w.pfm", &big_endian_pfm),
    ]);
    assert_eq!(load_points("a.zip", archive), load_points("a.pfm", little_endian_pfm));
}

#[test]
fn bare_manifest_reads_files_from_its_directory() {
    let expected = load_points("a.pfm", encode_identity_pfm());
    assert_eq!(load_points("a.xml", format_plain_manifest()), expected);
}

#[test]
fn mpcdi_frustum_angles_give_the_view_direction() {
    // These are the angles of `correction_mesh.mpcdi` in the corpus.
    let frustum_xml = "<frustum><yaw>326.675157</yaw><pitch>27.327616</pitch><roll>-14.611227</roll>\
        <rightAngle>33.231552</rightAngle><leftAngle>-33.231552</leftAngle>\
        <upAngle>34.644394</upAngle><downAngle>-34.644394</downAngle></frustum>";
    let manifest = format_mpcdi_manifest("3d", frustum_xml, "");
    let value_kind = load_calibration("a.xml", manifest, "").unwrap().value_kind;
    let GridValueKind::ViewUv { frustum, .. } = value_kind else {
        panic!("expected a view, got {value_kind:?}");
    };
    let direction = frustum.rotation * DVec3::NEG_Z;
    assert!(direction.abs_diff_eq(dvec3(-0.4881, 0.4591, -0.7423), 1e-4), "{direction}");
}

#[test]
fn truncated_archive_is_rejected() {
    let archive = encode_mpcdi_archive(&format_plain_manifest());
    check_error("a.mpcdi", &archive[..archive.len() / 2], "", &["corrupt"]);
}

#[test]
fn oversized_archive_entry_is_rejected_before_decompression() {
    let mut archive = encode_mpcdi_archive(&format_plain_manifest());
    let last_directory_entry =
        archive.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    let size_offset = last_directory_entry + 24;
    archive[size_offset..size_offset + 4].copy_from_slice(&0xf000_0000_u32.to_le_bytes());
    check_error("a.mpcdi", archive, "", &["w.pfm", "over the limit"]);
}

#[test]
fn region_errors_list_the_available_regions() {
    let manifest = format_plain_manifest().replace("</buffer>", "<region id='p2'/></buffer>");
    let archive = encode_mpcdi_archive(&manifest);
    check_error("a.mpcdi", &archive, "", &["`region`", "p1, p2"]);
    check_error("a.mpcdi", &archive, ", region = 'p3'", &["\"p3\"", "p1, p2"]);
}

#[test]
fn deeply_nested_manifest_is_rejected() {
    check_error("a.mpcdi", encode_mpcdi_archive(&"<a>".repeat(100_000)), "", &["deeper"]);
}

#[test]
fn missing_archive_entry_is_named() {
    let manifest = format_mpcdi_manifest("2d", "", "<alphaMap><path>a.png</path></alphaMap>");
    check_error("a.mpcdi", encode_mpcdi_archive(&manifest), "", &["does not contain a.png"]);
}

#[test]
fn manifest_cannot_refer_to_a_parent_directory() {
    let manifest = format_plain_manifest().replace("w.pfm", "../w.pfm");
    check_error("a.xml", manifest, "", &["outside its directory"]);
}

#[test]
fn invalid_grid_files_are_rejected_with_their_cause() {
    check_error("a.pfm", &encode_identity_pfm()[..50], "", &["truncated"]);
    check_error("a.pfm", "PF\n99999 99999\n-1\n", "", &["99999", "limit"]);
    check_error("a.data", format_bourke_mesh().replace("3 3", "3 4"), "", &["9 points"]);
    let table = format_domeprojection_table().replace("0.5;", "half;");
    check_error("a.csv", table, "", &["line 3", "half"]);
}

#[test]
fn unknown_extension_lists_the_supported_formats() {
    check_error("a.vwf", "", "", &["unknown", ".pfm"]);
}
