//! LAS files: coordinate reference systems, withheld points and intensities.

use std::io::Cursor;

use cave_room::config::Config;
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::BOX_ROOM;
use cave_test_support::directory::TestDirectory;
use cave_test_support::random::for_each_seed;
use glam::{DVec3, dvec3};
use las::point::Format;
use las::{Builder, Point, Transform, Vector, Vlr, Writer};

use super::{list_point_colors, load_content, write_and_load};
use crate::{Model, PackedColor, PlacedScene};

const FOOT: f64 = 0.3048;
const SURVEY_FOOT: f64 = 1200.0 / 3937.0;
const BASE_WKT_1: &str =
    r#"GEOGCS["g",DATUM["d",SPHEROID["s",6378137,298.257]],UNIT["degree",0.0174532925199433]]"#;
/// The lengths of a degree of longitude and of latitude at a latitude of 60°, from published tables.
const METRES_PER_DEGREE: DVec3 = dvec3(55_800.0, 111_412.24, 1.0);

fn create_record(record_id: u16, data: Vec<u8>) -> Vlr {
    Vlr { user_id: "LASF_Projection".into(), record_id, description: String::new(), data }
}

fn create_wkt_record(wkt: &str) -> Vlr {
    create_record(2112, format!("{wkt}\0").into())
}

/// Each of `keys` is an id and its value. The unit size 3077 refers to the record of doubles.
fn create_key_record(keys: &[(u16, u16)]) -> Vlr {
    let entries =
        keys.iter().flat_map(|&(id, value)| [id, if id == 3077 { 34736 } else { 0 }, 1, value]);
    let fields = [1, 1, 0, keys.len() as u16].into_iter().chain(entries);
    create_record(34735, fields.flat_map(u16::to_le_bytes).collect())
}

fn create_header(records: Vec<Vlr>) -> Builder {
    let mut header = Builder::from((1, 4));
    header.vlrs = records;
    header
}

fn create_point(DVec3 { x, y, z }: DVec3) -> Point {
    Point { x, y, z, ..Point::default() }
}

fn encode_points(header: Builder, points: impl IntoIterator<Item = Point>) -> Vec<u8> {
    let header = header.into_header().unwrap();
    let mut writer = Writer::new(Cursor::new(Vec::new()), header).unwrap();
    for point in points {
        writer.write_point(point).unwrap();
    }
    writer.into_inner().unwrap().into_inner()
}

/// Encodes two points, at `start` and at `start + offset`.
fn encode_segment(mut header: Builder, start: DVec3, offset: DVec3) -> Vec<u8> {
    let [x, y, z] =
        [0, 1, 2].map(|axis| Transform { scale: offset[axis].abs() / 1e4, offset: start[axis] });
    header.transforms = Vector { x, y, z };
    encode_points(header, [start, start + offset].map(create_point))
}

/// Checks the vector between the two points of [`encode_segment`] to 5 mm, and returns the model.
#[track_caller]
fn check_segment(header: Builder, start: DVec3, offset: DVec3, expected_metres: DVec3) -> Model {
    let model = load_content("a.las", encode_segment(header, start, offset));
    let positions = Vec::from_iter(model.meshes[0].positions());
    let actual = (positions[1] - positions[0]) * model.unit.unwrap().metres();
    assert!(actual.abs_diff_eq(expected_metres, 5e-3), "{actual} != {expected_metres}");
    model
}

/// The segment is long enough to tell the survey foot from the international one.
#[track_caller]
fn check_units(header: Builder, horizontal_unit: f64, vertical_unit: f64) {
    let offset = dvec3(2e4, 1e4, 1e4);
    let expected = offset * dvec3(horizontal_unit, horizontal_unit, vertical_unit);
    let model = check_segment(header, dvec3(1e6, 2e5, 0.0), offset, expected);
    assert_eq!(model.warnings, [""; 0]);
}

#[track_caller]
fn check_wkt_units(wkt: &str, horizontal_unit: f64, vertical_unit: f64) {
    check_units(create_header(vec![create_wkt_record(wkt)]), horizontal_unit, vertical_unit);
}

#[track_caller]
fn check_key_units(keys: &[(u16, u16)], horizontal_unit: f64, vertical_unit: f64) {
    check_units(create_header(vec![create_key_record(keys)]), horizontal_unit, vertical_unit);
}

#[test]
fn wkt_1_gives_each_axis_its_unit() {
    let metres = format!(r#"PROJCS["p (feet)",{BASE_WKT_1},UNIT["metre",1]]"#);
    let feet = format!(r#"PROJCS["a ""]"" b",{BASE_WKT_1},UNIT["Foot_US",0.3048006096012192]]"#);
    let height = r#"VERT_CS["h",UNIT["foot",0.3048],AXIS["Up",UP]]"#;
    check_wkt_units(&metres, 1.0, 1.0);
    check_wkt_units(&feet, SURVEY_FOOT, SURVEY_FOOT);
    check_wkt_units(&format!(r#"COMPD_CS["c",{metres},{height}]"#), 1.0, FOOT);
    check_wkt_units(&format!(r#"{feet},VERTCS["h",UNIT["Meter",1.0]]"#), SURVEY_FOOT, 1.0);
    check_wkt_units(&format!(r#"PROJCS["p",UNIT["m",1],{height}]"#), 1.0, FOOT);
    check_wkt_units(r#"local_cs ("l", unit ("mm", 0.001))"#, 0.001, 0.001);
}

#[test]
fn wkt_2_gives_each_axis_its_unit() {
    let projected = r#"PROJCRS["p",BASEGEOGCRS["g",DATUM["d",ELLIPSOID["e",6378137,298.257,
        LENGTHUNIT["metre",1]]]],CONVERSION["c",METHOD["Transverse Mercator"],
        PARAMETER["False easting",300000,LENGTHUNIT["metre",1]]],CS[Cartesian,2],
        AXIS["(X)",east,LENGTHUNIT["foot",0.3048]],AXIS["(Y)",north,LENGTHUNIT["foot",0.3048]]]"#;
    let depth = r#"VERTCRS["v",CS[vertical,1],AXIS["depth (D)",down],LENGTHUNIT["metre",1]]"#;
    check_wkt_units(projected, FOOT, FOOT);
    check_wkt_units(&format!(r#"COMPOUNDCRS["c",{projected},{depth}]"#), FOOT, -1.0);
    let target = r#"TARGETCRS[GEOGCRS["w",ANGLEUNIT["degree",0.01745]]]"#;
    check_wkt_units(&format!("BOUNDCRS[SOURCECRS[{projected}],{target}]"), FOOT, FOOT);
    let three_axes = r#"ENGCRS["e",AXIS["x",east,LENGTHUNIT["m",1]],AXIS["y",north],
        AXIS["z",up,LENGTHUNIT["ft",0.3048]]]"#;
    check_wkt_units(three_axes, 1.0, FOOT);
}

#[test]
fn wkt_without_a_unit_size_uses_its_epsg_code() {
    check_wkt_units(r#"PROJCS["p",AUTHORITY["EPSG","2263"]]"#, SURVEY_FOOT, SURVEY_FOOT);
    check_wkt_units(
        r#"PROJCS["p",UNIT["feet",1],VERTCS["v",UNIT["Foot_US",1.0]]]"#,
        FOOT,
        SURVEY_FOOT,
    );
    check_wkt_units("EPSG:26918+6360", 1.0, SURVEY_FOOT);
    let wkt = r#"PROJCS["p",UNIT["US survey foot",1.0,AUTHORITY["EPSG","9003"]]]"#;
    check_wkt_units(wkt, SURVEY_FOOT, SURVEY_FOOT);
}

#[test]
fn wkt_is_found_in_any_extended_record() {
    let mut header = create_header(Vec::new());
    let index = Vlr { user_id: "index".into(), data: vec![7; 100], ..Vlr::default() };
    header.evlrs = vec![index, create_wkt_record(r#"PROJCS["p",UNIT["foot",0.3048]]"#)];
    check_units(header, FOOT, FOOT);
}

#[test]
fn header_selects_between_wkt_and_geotiff_keys() {
    for (has_wkt_crs, expected_unit) in [(true, FOOT), (false, 1.0)] {
        let wkt_record = create_wkt_record(r#"PROJCS["p",UNIT["foot",0.3048]]"#);
        let mut header = create_header(vec![wkt_record, create_key_record(&[(3076, 9001)])]);
        header.has_wkt_crs = has_wkt_crs;
        check_units(header, expected_unit, expected_unit);
    }
}

#[test]
fn geotiff_keys_give_each_axis_its_unit() {
    check_key_units(&[(3072, 2263)], SURVEY_FOOT, SURVEY_FOOT);
    check_key_units(&[(3072, 2222), (4096, 5703)], FOOT, 1.0);
    check_key_units(&[(1024, 1), (2048, 4269), (3072, 26918), (4096, 6360)], 1.0, SURVEY_FOOT);
    check_key_units(&[(3072, 26918), (3076, 9002), (4096, 5703), (4099, 9002)], FOOT, FOOT);
    check_key_units(&[(3076, 9001), (4099, 9003)], 1.0, SURVEY_FOOT);
    check_key_units(&[(3072, 25832), (4096, 5715)], 1.0, -1.0);
    // A compound system: NAD83 / New York Long Island (ftUS) + NAVD88 height (ftUS).
    check_key_units(&[(3072, 8767)], SURVEY_FOOT, SURVEY_FOOT);

    let keys = create_key_record(&[(3072, 32767), (3076, 32767), (3077, 0)]);
    let doubles = create_record(34736, 0.5_f64.to_le_bytes().into());
    check_units(create_header(vec![keys, doubles]), 0.5, 0.5);
}

#[test]
fn degrees_become_metres() {
    let start = dvec3(-150.0, 60.0, 10.0);
    let expected = dvec3(20.0, 10.0, 5.0);
    let wkt_2 = r#"GEODCRS["g",CS[ellipsoidal,2],AXIS["lat",north],AXIS["lon",east],
        ANGLEUNIT["degree",0.0174532925199433]]"#;
    for records in [
        vec![create_wkt_record(BASE_WKT_1)],
        vec![create_wkt_record(wkt_2)],
        vec![create_key_record(&[(1024, 2)])],
        vec![create_key_record(&[(2048, 4326)])],
        vec![create_key_record(&[(1024, 1), (3072, 4326)])],
        Vec::new(),
    ] {
        check_segment(create_header(records), start, expected / METRES_PER_DEGREE, expected);
    }
    let header = create_header(vec![create_key_record(&[(2048, 4269), (4099, 9002)])]);
    check_segment(header, start, expected / METRES_PER_DEGREE, expected.with_z(5.0 * FOOT));
}

#[test]
fn geographic_tiles_adjoin() {
    let directory = TestDirectory::empty();
    let mut config_text = format!("{BOX_ROOM}[walls.front]\n[scene]\nplace = 'as-is'\n");
    let offset = dvec3(20.0, 10.0, 5.0) / METRES_PER_DEGREE;
    for index in 0..3 {
        let header = create_header(vec![create_key_record(&[(2048, 4326)])]);
        let start = dvec3(10.0, 60.0, 0.0) + offset * f64::from(index);
        directory.write(&format!("{index}.las"), encode_segment(header, start, offset));
        config_text += &format!("[[scene.models]]\nfile = '{index}.las'\n");
    }
    let config = Config::parse(&config_text, &directory.path("cave.toml")).unwrap();
    let size = PlacedScene::load(&config, &|_| {}).unwrap().model.compute_bounds().size();
    assert!(size.abs_diff_eq(dvec3(60.0, 15.0, 30.0), 5e-3), "{size}");
}

#[test]
fn geocentric_scan_is_upright() {
    // At 45° north on the prime meridian, east is +Y, and up is halfway between +X and +Z.
    let start = dvec3(4_517_590.879, 0.0, 4_487_348.409);
    let [north, up] = [dvec3(-1.0, 0.0, 1.0), dvec3(1.0, 0.0, 1.0)].map(DVec3::normalize);
    let offset = 20.0 * DVec3::Y + 10.0 * north + 5.0 * up;
    for record in [
        create_wkt_record(r#"GEOCCS["g",UNIT["metre",1]]"#),
        create_wkt_record(r#"GEODCRS["g",CS[Cartesian,3],LENGTHUNIT["metre",1]]"#),
        create_key_record(&[(1024, 3)]),
        create_key_record(&[(2048, 4978)]),
    ] {
        check_segment(create_header(vec![record]), start, offset, dvec3(20.0, 10.0, 5.0));
    }
}

#[test]
fn mercator_scale_is_removed() {
    let offset = dvec3(40.0, 20.0, 5.0);
    // At a latitude of 60°, a degree of longitude is 111,319.49 units, and one of latitude in Web
    // Mercator twice that.
    let web_scale = METRES_PER_DEGREE / dvec3(111_319.49, 222_638.98, 1.0);
    let web_wkt = r#"PROJCS["WGS 84 / Pseudo-Mercator",PROJECTION["Mercator_1SP"],
        PARAMETER["scale_factor",1],UNIT["metre",1]]"#;
    for (record, northing, scale) in [
        (create_key_record(&[(3072, 3857)]), 8_399_737.89, web_scale),
        (create_wkt_record(web_wkt), 8_399_737.89, web_scale),
        (create_key_record(&[(3072, 3395)]), 8_362_698.55, web_scale.with_y(web_scale.x)),
    ] {
        check_segment(
            create_header(vec![record]),
            dvec3(1e6, northing, 0.0),
            offset,
            offset * scale,
        );
    }
}

#[test]
fn unusable_system_gives_metres_and_a_warning() {
    let offset = dvec3(20.0, 10.0, 5.0);
    for (record, expected_warning) in [
        (create_key_record(&[(2048, 4326)]), "outside the range"),
        (create_key_record(&[(1024, 3)]), "outside the range"),
        (create_key_record(&[(3072, 32767)]), "no known unit"),
        (create_wkt_record(r#"PROJCS["p",UNIT["none",0]]"#), "no known unit"),
        (create_wkt_record(&"A[".repeat(30_000)), "no known unit"),
    ] {
        let model =
            check_segment(create_header(vec![record]), dvec3(5e5, 4e6, 0.0), offset, offset);
        assert_contains_all(&model.warnings.concat(), &[expected_warning]);
    }
}

#[test]
fn corrupt_records_give_an_error_or_finite_bounds() {
    let mut header = create_header(vec![create_key_record(&[(1024, 2), (3077, 0), (4099, 9002)])]);
    header.evlrs.push(create_wkt_record(BASE_WKT_1));
    let original = encode_segment(header, DVec3::ONE, DVec3::ONE);
    let directory = TestDirectory::empty();
    for_each_seed(500, |random| {
        let mut bytes = original.clone();
        bytes[random.usize(..original.len())] = random.u8(..);
        if let Ok(model) = write_and_load(&directory, "a.las", bytes) {
            assert!(model.compute_bounds().size().is_finite());
        }
    });
}

/// Encodes a point at each height, which is withheld if it is above 100.
fn encode_withheld_points(format_id: u8, heights: &[f64]) -> Vec<u8> {
    let mut header = create_header(Vec::new());
    header.point_format = Format::new(format_id).unwrap();
    let create_flagged_point = |&z: &f64| Point {
        z,
        is_withheld: z > 100.0,
        is_synthetic: true,
        is_key_point: true,
        gps_time: Some(0.0),
        ..Point::default()
    };
    encode_points(header, heights.iter().map(create_flagged_point))
}

#[test]
fn withheld_points_are_skipped() {
    for format_id in [1, 6] {
        let model = load_content("a.las", encode_withheld_points(format_id, &[3e3, 1.0, 3e3, 2.0]));
        let heights = Vec::from_iter(model.meshes[0].positions().map(|position| position.z));
        assert_eq!(heights, [1.0, 2.0]);
        assert_contains_all(&model.warnings.concat(), &["2 points are withheld"]);
    }
    let result =
        write_and_load(&TestDirectory::empty(), "a.las", encode_withheld_points(1, &[3e3]));
    assert_contains_all(&result.err().unwrap().to_string(), &["no points", "withheld"]);
}

#[test]
fn scan_without_colors_is_shaded_by_intensity() {
    let load_colors = |color: Option<las::Color>, intensities: [u16; 3]| {
        let mut header = create_header(Vec::new());
        header.point_format.has_color = color.is_some();
        let points = (0..).zip(intensities).map(|(height, intensity)| Point {
            intensity,
            color,
            z: f64::from(height),
            ..Point::default()
        });
        list_point_colors(&load_content("a.las", encode_points(header, points)))
    };
    let greys = [255, 40, 83].map(|level| PackedColor::from_srgb([level; 3]));
    assert_eq!(load_colors(None, [1100, 100, 300]), greys);
    assert_eq!(load_colors(Some(las::Color::default()), [1100, 100, 300]), greys);
    let red = PackedColor::from_srgb([255, 0, 0]);
    assert_eq!(load_colors(Some(las::Color::new(65535, 0, 0)), [1100, 100, 300]), [red; 3]);
    let height_ramp = load_colors(None, [7; 3]);
    assert_ne!(height_ramp[0], height_ramp[2]);
}
