use std::path::Path;

use cave_room::config::{Config, SunSettings};
use cave_test_support::configs::format_four_wall_config;
use glam::{DVec3, dvec3};

use super::SceneSun;

const VIENNA: &str =
    "sun = { time = 2027-06-21T15:00:00+02:00, latitude = 48.2, longitude = 16.4 }";

fn create_sun(scene_keys: &str) -> SceneSun {
    let text = format!("[scene]\n{scene_keys}\n{}", format_four_wall_config(""));
    let config = Config::parse(&text, Path::new("cave.toml")).unwrap();
    SceneSun::new(&config.scene, dvec3(-0.8, 0.6, 0.0))
}

#[test]
fn azimuth_turns_clockwise_from_north_which_follows_the_scene() {
    for (scene_keys, expected) in [
        ("sun = { azimuth = 0, elevation = 0 }", DVec3::NEG_Z),
        ("sun = { azimuth = 90, elevation = 0 }", DVec3::X),
        ("sun = { azimuth = 90, elevation = 0, north = 90 }", DVec3::Z),
        ("sun = { azimuth = 0, elevation = 0 }\nrotation = [0, 90, 0]", DVec3::NEG_X),
        ("sun = { azimuth = 90, elevation = 0 }\nrotation = [-90, 0, 0]", DVec3::X),
        ("sun = { azimuth = -180 }", dvec3(0.0, 0.6, 0.8)),
        ("sun = { elevation = 90 }", DVec3::Y),
    ] {
        let direction = create_sun(scene_keys).compute_direction(&SunSettings::default()).unwrap();
        assert!(direction.distance(expected) < 1e-9, "{scene_keys}: {direction}");
    }
}

#[test]
fn default_sun_is_reported_relative_to_north() {
    let sun = create_sun("sun = { north = 30 }");
    assert_eq!(sun.compute_direction(&SunSettings::default()), None);
    let SunSettings { azimuth, elevation, .. } = sun.resolve_settings(&SunSettings::default());
    assert_eq!([azimuth, elevation], [Some(240.0), Some(36.87)]);
}

/// The example of Reda and Andreas, "Solar position algorithm for solar radiation applications", 2008.
#[test]
fn position_matches_the_published_example() {
    let sun = create_sun(
        "sun = { time = 2003-10-17T12:30:30-07:00, latitude = 39.742476, longitude = -105.1786 }",
    );
    let SunSettings { azimuth, elevation, .. } = sun.resolve_settings(&SunSettings::default());
    assert_eq!([azimuth, elevation], [Some(194.34), Some(39.89)]);
}

#[test]
fn aiming_a_sun_with_a_location_selects_the_time_of_day() {
    let sun = create_sun(&format!("{VIENNA}\nrotation = [0, 40, 0]"));
    for time_of_day in ["00:03", "05:17", "12:00", "19:44", "23:58"] {
        let time = SunSettings::parse_time(&format!("2027-06-21T{time_of_day}+02:00")).ok();
        let expected = SunSettings { time, ..SunSettings::default() };
        let direction = sun.compute_direction(&expected).unwrap();
        let changes = sun.compute_changes_for_direction(&SunSettings::default(), direction);
        assert_eq!(changes, expected);
        assert_eq!(sun.format_position(&changes), format!("2027-06-21 {time_of_day}"));
    }
}

#[test]
fn aiming_a_sun_without_a_location_sets_its_direction() {
    let sun = create_sun("sun = { north = 70 }\nrotation = [0, 15, 0]");
    let target = dvec3(0.48, 0.6, -0.64);
    let direction = sun
        .compute_direction(&sun.compute_changes_for_direction(&SunSettings::default(), target))
        .unwrap();
    assert!(direction.distance(target) < 2e-4, "{direction}");
}

#[test]
fn removing_the_position_keeps_a_valid_location() {
    let site = create_sun(VIENNA).settings;
    let changes = SunSettings { azimuth: Some(10.0), north: Some(5.0), ..site };
    let expected = SunSettings { north: Some(5.0), ..site };
    assert_eq!(create_sun("").remove_position(&changes), expected);
    assert_eq!(
        create_sun(VIENNA).remove_position(&changes),
        SunSettings { time: None, ..expected }
    );
}
