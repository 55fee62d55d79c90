use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::format_four_wall_config;
use cave_test_support::directory::TestDirectory;
use glam::{DVec3, dvec3};

use super::*;

const MILLIMETRE: Option<LengthUnit> = Some(LengthUnit::MILLIMETRE);
const GEARBOX_KEYS: &str = "units = 'mm'\nup = 'z'\nposition = [0, 1, -2]\nscale = 2\n\
    animation = 'turn'\nexposure = 3\n[[viewpoints]]\nname = 'shaft'\n";

fn parse_config(directory: &TestDirectory, scene_keys: &str) -> Config {
    let text = format!("{}[scene]\n{scene_keys}", format_four_wall_config(""));
    Config::parse(&text, &directory.path("cave.toml")).unwrap()
}

fn open_model(directory: &TestDirectory, mut config: Config, name: &str) -> Config {
    config.scene.replace_models(Some(directory.path(name)));
    config.scene.load_model_settings(|left, right| left == right).unwrap();
    config
}

fn list_viewpoint_names(config: &Config) -> Vec<String> {
    config.list_model_viewpoints().into_iter().map(|viewpoint| viewpoint.name).collect()
}

#[test]
fn placement_and_viewpoints_belong_to_the_model_that_the_config_names() {
    let directory = TestDirectory::empty();
    let config = parse_config(&directory, &format!("file = 'gearbox.stl'\n{GEARBOX_KEYS}"));
    let house = open_model(&directory, config.clone(), "house.glb");
    assert_eq!(house.scene.placement, ModelPlacement::default());
    assert_eq!(house.scene.animation, None);
    assert_eq!(house.scene.exposure, 3.0);
    assert_eq!(list_viewpoint_names(&house), [""; 0]);

    let gearbox = open_model(&directory, config.clone(), "gearbox.stl");
    assert_eq!(gearbox.scene.placement, config.scene.placement);
    assert_eq!(list_viewpoint_names(&gearbox), ["shaft"]);
}

#[test]
fn config_that_names_no_model_places_every_model() {
    let directory = TestDirectory::empty();
    let house = open_model(&directory, parse_config(&directory, GEARBOX_KEYS), "house.glb");
    assert_eq!(house.scene.placement.axes.unit, MILLIMETRE);
    assert_eq!(list_viewpoint_names(&house), ["shaft"]);
}

#[test]
fn settings_file_overrides_the_config_and_options_override_both() {
    let directory = TestDirectory::empty();
    directory.write(
        "a.stl.cave.toml",
        "[scene]\nunits = 'cm'\nup = 'y'\nrotation = [0, 90, 0]\nshadows = false\n\
         [[viewpoints]]\nname = 'Shaft'\nposition = [1, 0, 0]\n[[viewpoints]]\nname = 'top'",
    );
    let mut config = parse_config(&directory, GEARBOX_KEYS);
    config.scene.own.options.unit = Some(LengthUnit::INCH);
    let config = open_model(&directory, config, "a.stl");
    let placement = config.scene.placement;
    assert_eq!(placement.axes, ModelAxes { unit: Some(LengthUnit::INCH), up: Some(UpAxis::Y) });
    assert_eq!((placement.pose.position, placement.scale), (dvec3(0.0, 1.0, -2.0), 2.0));
    assert!((placement.pose.rotation * DVec3::Z).abs_diff_eq(DVec3::X, 1e-9));
    assert_eq!((config.scene.shadows, config.scene.exposure), (false, 3.0));
    assert_eq!(list_viewpoint_names(&config), ["Shaft", "top"]);
}

#[test]
fn top_level_units_are_the_models_only_without_a_scene_heading() {
    let directory = TestDirectory::empty();
    for (heading, expected_unit, expected_position) in
        [("", MILLIMETRE, DVec3::Z * 2000.0), ("[scene]", None, DVec3::Y * 2.0)]
    {
        let text = format!("units = 'mm'\nup = 'z'\n{heading}\nposition = [0, 0, 2000]");
        directory.write("a.glb.cave.toml", text);
        let config = open_model(&directory, parse_config(&directory, ""), "a.glb");
        assert_eq!(config.scene.placement.axes.unit, expected_unit);
        assert_eq!(config.scene.placement.pose.position, expected_position);
    }
}

#[test]
fn listed_model_keeps_its_unit_alone_and_takes_no_other_models() {
    let directory = TestDirectory::empty();
    directory.write("hall.glb.cave.toml", "units = 'ft'");
    directory.write("pump.stl.cave.toml", "units = 'in'");
    let keys = "file = 'hall.glb'\nmodels = [{ file = 'gearbox.stl', units = 'mm' }, \
        { file = 'pump.stl', units = 'mm' }, { file = 'desk.glb' }]";
    let mut config = parse_config(&directory, keys);
    let gearbox = open_model(&directory, config.clone(), "gearbox.stl");
    assert_eq!(gearbox.scene.placement.axes.unit, MILLIMETRE);

    config.scene.load_model_settings(|left, right| left == right).unwrap();
    let units = config.scene.models.iter().map(|entry| entry.get_placement().axes.unit);
    assert_eq!(Vec::from_iter(units), [MILLIMETRE, Some(LengthUnit::INCH), None]);
}

#[test]
fn saved_config_changes_the_look_of_a_loaded_model_but_not_its_own_settings() {
    let directory = TestDirectory::empty();
    directory.write("house.glb.cave.toml", "[scene]\nunits = 'cm'\nshadows = false");
    let config = parse_config(&directory, "file = 'gearbox.stl'");
    let house = open_model(&directory, config, "house.glb");
    let saved = parse_config(&directory, &format!("file = 'gearbox.stl'\n{GEARBOX_KEYS}"));
    let revised = saved.scene.apply_to_models_of(&house.scene).unwrap();
    assert_eq!(revised.placement, house.scene.placement);
    assert_eq!((revised.shadows, revised.exposure), (false, 3.0));
}

#[test]
fn invalid_settings_file_is_rejected_with_its_name_and_key() {
    let directory = TestDirectory::empty();
    for (text, expected) in [
        ("[scene]\nunit = 'mm'", "unknown key `scene.unit`"),
        ("[scene]\nunits = 'yard'", "scene.units"),
        ("[scene]\nfile = 'b.stl'", "not a setting of one model"),
        ("[scene]\nenvironment = '../sky.hdr'", "outside the model's directory"),
        ("folders = ['/srv']", "outside the model's directory"),
        ("[walls.front]", "unknown key `walls`"),
        ("units = mm", "quotes"),
    ] {
        directory.write("a.stl.cave.toml", text);
        let mut scene = parse_config(&directory, "file = 'a.stl'").scene;
        let error = scene.load_model_settings(|_, _| true).unwrap_err();
        assert_contains_all(&error.to_string(), &["a.stl.cave.toml", expected]);
    }
}
