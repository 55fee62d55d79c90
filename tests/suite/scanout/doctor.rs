//! What `cave doctor` finds out about the driver before the room runs.

use cave_test_support::assertions::assert_contains_all;

use crate::modelled_room::layer::Driver;
use crate::modelled_room::room::{ModelledRoom, RoomOptions};

const BOTH_FEATURES: RoomOptions = RoomOptions {
    wall_nodes: &["front", "left"],
    wall_keys: "stereo = 'quad-buffer'",
    cluster_keys: "swap_barrier = 'hardware'",
    ..RoomOptions::DEFAULT
};

/// Returns the lines of the topic `driver`, with single spaces between all words.
fn list_driver_findings(room: &ModelledRoom) -> Vec<String> {
    let prefix = room.options.layer_stack.format_command_prefix();
    let output = room.site.run_for_output(&format!("{prefix} cave doctor"));
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert_contains_all(&stdout, &["cave.toml is valid"]);
    let lines = stdout.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    lines.filter(|words| words.get(1) == Some(&"driver")).map(|words| words.join(" ")).collect()
}

#[test]
fn each_feature_is_checked_for_each_stopped_node() {
    let cases = [(2, false, "ok", "warning"), (1, true, "PROBLEM", "ok")];
    for (layer_count, has_barrier, stereo_severity, barrier_severity) in cases {
        let driver = Driver { layer_count, has_barrier, ..Driver::DEFAULT };
        let room = ModelledRoom::new(RoomOptions { driver, ..BOTH_FEATURES });
        let findings = list_driver_findings(&room);
        let expected = [
            (stereo_severity, "quad-buffer stereo for `front`"),
            (barrier_severity, "swap barrier for `front`"),
            (stereo_severity, "quad-buffer stereo for `left`"),
            (barrier_severity, "swap barrier for `left`"),
        ];
        assert_eq!(findings.len(), expected.len(), "{findings:#?}");
        for (finding, (severity, subject)) in findings.iter().zip(expected) {
            assert!(finding.starts_with(severity) && finding.ends_with(subject), "{finding}");
        }
    }
}

#[test]
fn running_node_is_not_probed() {
    let options = RoomOptions { wall_nodes: &["front"], wall_keys: "", ..BOTH_FEATURES };
    assert_eq!(list_driver_findings(&ModelledRoom::start(options)), [""; 0]);
}

#[test]
fn config_without_either_feature_is_not_probed() {
    assert_eq!(list_driver_findings(&ModelledRoom::new(RoomOptions::DEFAULT)), [""; 0]);
}

#[test]
fn failed_probe_is_a_warning_with_its_cause() {
    let mut room = ModelledRoom::new(RoomOptions { wall_nodes: &["front"], ..BOTH_FEATURES });
    room.site.display = None;
    let expected = ["warning driver the driver of `front` is not checked: cannot open a display"];
    assert_contains_all(&list_driver_findings(&room).concat(), &expected);
}
