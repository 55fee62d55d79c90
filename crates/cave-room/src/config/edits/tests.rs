use std::path::Path;

use cave_test_support::configs::BOX_ROOM;

use super::*;
use crate::config::tests::parse_front_wall_with as parse;

fn parse_text(text: &str) -> Config {
    Config::parse(text, Path::new("cave.toml")).unwrap()
}

fn record_save(edits: &mut ConfigEdits, time: u64, previous: &Config, saved: &Config) {
    let mut author = Author::new(time, "machine");
    author.advance_clock(time);
    edits.record_save(&previous.text, &saved.text, &mut author);
}

fn create_edits(time: u64, previous: &Config, saved: &Config) -> ConfigEdits {
    let mut edits = ConfigEdits::default();
    record_save(&mut edits, time, previous, saved);
    edits
}

#[test]
fn comments_letter_case_and_local_keys_are_not_edits() {
    let saved = parse("GAMMA = 2.20 # measured\nmonitor = 'DP-2'\n[view]\nmsaa = 8");
    assert_eq!(create_edits(1, &parse("gamma = 2.2"), &saved), ConfigEdits::default());
}

#[test]
fn every_kind_of_edit_reaches_an_unedited_file_and_can_be_undone() {
    let original = parse("");
    let saved = parse(
        "gain = 0.5\ncorner_pin = [[0.1, 0], [1, 0], [1, 1], [0, 1]]\n[view]\nfar = 50\n\
         [scene]\nexposure = 2\n[tracker]\nwand.offset = [0, 0, -0.1]\n\
         [tracker.axes]\nright = 'x'\nup = 'z'\nforward = 'y'\n\
         [[viewpoints]]\nname = 'door \"1\"'\n[[viewpoints]]\nposition = [1, 2, 3]",
    );
    let assert_same_settings = |actual: Config, expected: &Config| {
        assert_eq!(actual.projectors, expected.projectors);
        assert_eq!(actual.view, expected.view);
        assert_eq!(actual.scene, expected.scene);
        assert_eq!(actual.tracker, expected.tracker);
        assert_eq!(actual.viewpoints, expected.viewpoints);
    };
    let mut edits = create_edits(1, &original, &saved);
    assert_same_settings(original.with_edits(&edits), &saved);
    record_save(&mut edits, 2, &saved, &original);
    assert_same_settings(saved.with_edits(&edits), &original);
}

#[test]
fn edit_reaches_its_projector_in_any_form_of_table() {
    let format_config = |gain: &str| {
        format!(
            "{BOX_ROOM}[walls.left]\n[[walls.front.projectors]]\nmonitor = 'a'\n\
             [[walls.front.projectors]]\nmonitor = 'b'\n{gain}"
        )
    };
    let saved = parse_text(&format_config("gain = 0.5"));
    let edits = create_edits(1, &parse_text(&format_config("")), &saved);
    let other_file = parse_text(&format!(
        "{BOX_ROOM}[walls.left]\n[Walls.FRONT]\n\
         projectors = [{{ monitor = 'a' }}, {{ monitor = 'b', Gain = 0.9 }}]"
    ));
    let list_responses = |config: &Config| {
        Vec::from_iter(config.projectors.iter().map(|projector| projector.color_response))
    };
    assert_eq!(list_responses(&other_file.with_edits(&edits)), list_responses(&saved));
}

#[test]
fn edit_of_a_removed_wall_does_not_restore_it() {
    let edits = create_edits(1, &parse("[walls.left]"), &parse("[walls.left]\ngain = 0.5"));
    assert_eq!(parse("").with_edits(&edits).room.walls.len(), 1);
}

#[test]
fn contradicting_edit_is_skipped_with_a_warning() {
    let edits = create_edits(1, &parse(""), &parse("gain = 0.5\n[view]\nnear = 2"));
    let config = parse("[view]\nfar = 1").with_edits(&edits);
    assert_eq!(config.projectors, parse("gain = 0.5").projectors);
    assert_eq!(config.view.near, parse("").view.near);
    assert!(config.warnings.concat().contains("`view.near`"), "{:?}", config.warnings);
}

#[test]
fn length_is_not_reinterpreted_in_other_units() {
    let edits = create_edits(1, &parse(""), &parse("[view]\nnear = 0.2"));
    let file =
        parse_text(&format!("units = 'ft'\n{BOX_ROOM}[view]\nhead = [0, 2, 0]\n[walls.front]"));
    assert_eq!(file.with_edits(&edits).view, file.view);
}

#[test]
fn unchanged_save_repeats_only_an_edit_that_lost_to_a_concurrent_one() {
    let original = parse("");
    let loser = parse("gain = 0.5");
    let winner = parse("gain = 0.7\ngamma = 2.4");
    let mut edits = create_edits(1, &original, &loser);
    edits.0.merge(&create_edits(100, &original, &winner).0);
    assert_eq!(edits.list_conflicts(), ["walls.front.gain"]);

    record_save(&mut edits, 200, &original, &original);
    assert_eq!(original.with_edits(&edits).projectors, winner.projectors);
    record_save(&mut edits, 300, &loser, &loser);
    assert_eq!(original.with_edits(&edits).projectors, parse("gain = 0.5\ngamma = 2.4").projectors);
    assert_eq!(edits.list_conflicts(), [""; 0]);
}

#[test]
fn three_way_merge_keeps_local_changes_unless_the_new_file_changes_their_keys() {
    let base = parse("gain = 0.9\nrotate = 90");
    let current = parse("gain = 0.5\ngamma = 2.4");
    let new = parse("gain = 0.8 # new lamp\nrotate = 90\nmonitor = 'DP-2'");
    let merged = new.edit_text(new.list_unopposed_changes(&base.text, &current.text));
    assert!(merged.text.contains("# new lamp"), "{}", merged.text);
    let expected = parse("gain = 0.8\ngamma = 2.4\nmonitor = 'DP-2'");
    assert_eq!(parse_text(&merged.text).projectors, expected.projectors);
}
