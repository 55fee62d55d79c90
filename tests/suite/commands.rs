//! The subcommands that need no running room.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::{BOX_ROOM, format_four_wall_config};
use image::imageops;
use serde_json::{Value, json};

use crate::cluster_fixture::create_room;
use crate::support::{TestSite, compute_max_difference, wait_until};

/// The floor's `left`, `right`, `bottom` and `top` in metres, for the eye (0.5, 1.7, 0.3).
const FLOOR_FRUSTUM: [f64; 4] = [-0.05882, 0.02941, -0.01765, 0.05294];

/// `expected` is `left`, `right`, `bottom` and `top`.
#[track_caller]
fn assert_frustum_near(frustum: &Value, expected: [f64; 4], tolerance: f64) {
    for (edge, expected) in ["left", "right", "bottom", "top"].into_iter().zip(expected) {
        let actual = frustum[edge].as_f64().unwrap();
        assert!((actual - expected).abs() <= tolerance, "{edge} is {actual}, expected {expected}");
    }
}

#[test]
fn init_writes_a_valid_config() {
    let site = TestSite::empty();
    site.run("cave init");
    let summary = site.run_json("cave check");
    assert_eq!(summary["walls"].as_object().unwrap().len(), 4);
    assert_eq!(summary["warnings"], json!([]));
}

#[test]
fn init_writes_a_random_key_that_only_its_owner_can_read() {
    let sites = [TestSite::empty(), TestSite::empty()];
    for site in &sites {
        site.run("cave init");
        let mode = site.path("cave.key").metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
    }
    assert_ne!(sites[0].read("cave.key"), sites[1].read("cave.key"));
}

#[test]
fn init_keeps_an_existing_config() {
    let site = TestSite::new("existing text");
    assert_eq!(site.run_json("cave init")["written"], json!(["cave.key"]));
    assert_eq!(site.read("cave.toml"), "existing text");
}

#[test]
fn init_fails_when_config_and_key_exist() {
    let site = TestSite::empty();
    site.run("cave init");
    let key = site.read("cave.key");
    site.assert_fails("cave init", 2, &["already exist"]);
    assert_eq!(site.read("cave.key"), key);
}

#[test]
fn init_repeats_a_prompt_until_the_answer_is_valid() {
    let site = TestSite::empty();
    let answers = site.write("answers", "4,5\n\n250 cm\n9\n0\nside-by-side\ndtrack\n");
    // `script` runs the command on a pseudo-terminal.
    let mut command = site.command("script --quiet --return /dev/null --command");
    command.arg(format!("{} init", env!("CARGO_BIN_EXE_cave")));
    command.stdin(File::open(answers).unwrap());
    command.stdout(File::create(site.path("transcript")).unwrap());
    let mut child = command.spawn().unwrap();
    wait_until("`cave init` to exit", || child.try_wait().unwrap());
    child.wait().unwrap();

    assert_contains_all(&site.read("transcript"), &["How wide", "floor_offset` is 9"]);
    let walls = &site.run_json("cave check")["walls"];
    assert_eq!(walls["front"]["upper_left"], json!([-2.25, 2.5, -1.5]));
    assert_eq!(walls["floor"]["projectors"][0]["stereo"], "side-by-side");
    assert_contains_all(
        &site.read("cave.toml"),
        &[
            "\nprotocol = \"dtrack\"",
            "\nlisten = \"0.0.0.0:5000\"",
            "\naxes = ",
            "# Set each wall's monitor",
        ],
    );
}

#[test]
fn schema_prints_the_file_that_init_writes() {
    let site = TestSite::empty();
    site.run("cave init");
    assert_eq!(site.run("cave schema"), site.read("cave.schema.json"));
}

#[test]
fn completions_include_subcommands_and_pattern_names() {
    assert_contains_all(&TestSite::empty().run("cave completions bash"), &["doctor", "identify"]);
}

#[test]
fn frustum_of_the_floor_uses_the_floor_orientation() {
    let site = TestSite::new(&format_four_wall_config(""));
    let frusta = site.run_json("cave frustum --eye 0.5,1.7,0.3");
    assert_frustum_near(&frusta["floor"], FLOOR_FRUSTUM, 5e-6);
}

#[test]
fn frustum_uses_the_units_and_axes_of_the_config() {
    let site = TestSite::new(include_str!("../../config/centimetres-z-up.toml"));
    let frusta = site.run_json("cave frustum --eye 50,-30,0.2m");
    assert_frustum_near(&frusta["floor"], FLOOR_FRUSTUM.map(|edge| edge * 100.0), 5e-4);
    assert_eq!(frusta["floor"]["near"], 5.0);
}

#[test]
fn frusta_exclude_the_gap_of_a_bezel() {
    let format_wall = |name: &str, left: f64, right: f64| {
        format!(
            "[walls.{name}]\nlower_left = [{left}, 1, -2]\nlower_right = [{right}, 1, -2]\n\
             upper_left = [{left}, 2, -2]\n"
        )
    };
    let site = TestSite::new(&(format_wall("a", -1.0, -0.01) + &format_wall("b", 0.01, 1.0)));
    site.run("cave check");
    let frusta = site.run_json("cave frustum --eye 0,1.5,0");
    assert_frustum_near(&frusta["a"], [-0.025, -0.00025, -0.0125, 0.0125], 1e-12);
    assert_frustum_near(&frusta["b"], [0.00025, 0.025, -0.0125, 0.0125], 1e-12);
}

#[test]
fn check_reports_a_default_head_position_outside_the_room() {
    let site = TestSite::new(&(format_four_wall_config("") + "[view]\nhead = [0, 1.7, -4]"));
    let expected = ["`view.head` is behind the front wall", "cave.toml:15"];
    site.assert_fails("cave check --json", 2, &expected);
}

#[test]
fn unfolded_render_contains_the_pixels_of_each_wall() {
    let site = TestSite::new(&format_four_wall_config("resolution = [100, 100]"));
    site.replace_in_config("floor]\nresolution = [100, 100]", "floor]\nresolution = [100, 80]");
    let options = "--head -0.5,1.2,0.3 --time 3";
    let unfolded = site.render(options);
    assert_eq!(unfolded.dimensions(), (300, 180));
    for (wall, x, y) in [("left", 0, 0), ("FRONT", 100, 0), ("floor", 100, 100)] {
        let expected = site.render(&format!("{wall} {options} --no-cull"));
        let actual = imageops::crop_imm(&unfolded, x, y, 100, expected.height()).to_image();
        assert_eq!(compute_max_difference(&actual, &expected), 0, "{wall}");
    }
}

/// Creates a room with only a front wall, and a path whose last row is a quarter turn to the left.
fn create_bench_site() -> TestSite {
    let site = TestSite::new(&format!(
        "{BOX_ROOM}[scene]\nshadows = false\n[walls.front]\nresolution = [32, 32]"
    ));
    site.write(
        "path.csv",
        "t,x,y,z,qx,qy,qz,qw\n0,0,0,0,0,0,0,1\n0,0,0,0,0,0,0,1\n0,0,0,0,0,0.70710678,0,0.70710678\n",
    );
    site
}

#[test]
fn bench_reports_timings_for_each_row_of_its_path() {
    let report = create_bench_site().run_json("cave bench --path path.csv");
    assert_eq!(report["frames"], 3);
    for pointer in [
        "/frame_ms/p50",
        "/frame_ms/p99",
        "/cpu_ms/p50",
        "/gpu_ms/p50",
        "/first_frame_ms",
        "/peak_rss_mb",
    ] {
        let value = report.pointer(pointer).and_then(Value::as_f64);
        assert!(value.is_some_and(|value| value > 0.0), "{pointer} is {value:?}");
    }
}

#[test]
fn bench_moves_the_room_along_its_path() {
    let site = create_bench_site();
    site.run("cave bench --path path.csv --out last.png");
    let actual = image::open(site.path("last.png")).unwrap().into_rgb8();

    // After the turn, the front wall shows what the left wall showed before it.
    site.replace_in_config("front", "left");
    let expected = site.render("left");
    let channel_pairs = actual.iter().zip(expected.iter());
    let mismatch_count = channel_pairs.filter(|(left, right)| left.abs_diff(**right) > 2).count();
    assert!(mismatch_count < 30, "{mismatch_count} channels differ");
}

#[test]
fn invalid_usage_exits_with_status_2_and_names_the_cause() {
    let site = create_room().site;
    let config_text = site.read("cave.toml");
    site.write("no_key.toml", config_text.replace("cave.key", "absent.key"));
    site.write("no_model.toml", config_text.replace("[scene]", "[scene]\nfile = 'absent.glb'"));
    let cases: [(&str, &[&str]); _] = [
        ("check --config nowhere.toml", &["nowhere.toml"]),
        ("check --config no_model.toml", &["absent.glb"]),
        ("frustum --eye 1,2", &["--eye", "0,1.7,0"]),
        ("frustum --eye nan,1,1", &["--eye"]),
        ("render frnt --out a.png", &["frnt", "did you mean `front`"]),
        ("render front --out a.jpg", &[".png"]),
        ("render front --out no/such/a.png", &["no/such/a.png"]),
        ("render front --out a.png --projector 1", &["--projector"]),
        ("render front --out a.png --time=-1", &["--time"]),
        ("render front --out a.png --scene absent.obj", &["absent.obj"]),
        ("bench --frames 0", &["--frames"]),
        ("demo absent.obj", &["absent.obj"]),
        ("run lef --headless", &["did you mean `left`"]),
        ("run left --headless --config no_key.toml", &["absent.key", "cave init"]),
        ("status --config no_key.toml", &["absent.key"]),
        ("set --eye-separation 50", &["50000 mm"]),
    ];
    for (arguments, expected_stderr) in cases {
        site.assert_fails(&format!("cave {arguments}"), 2, expected_stderr);
    }
}

#[test]
fn environment_variable_selects_the_config_file() {
    let site = TestSite::new(&format_four_wall_config(""));
    site.write("other.toml", site.read("cave.toml"));
    let stdout = site.run("env CAVE_CONFIG=other.toml cave check");
    assert_contains_all(&stdout, &["other.toml is valid"]);
}
