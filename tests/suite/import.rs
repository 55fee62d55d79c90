//! `cave import`. The conversion of each format is tested in `cave_room::import`.

use serde_json::json;

use crate::support::TestSite;

/// A ParaView layout with one wall.
const LAYOUT: &str = "<pvx>\n<Machine Name='left' Geometry='640x360+10+20'\n\
    LowerLeft='-1 -1 1' LowerRight='-1 -1 -1' UpperRight='-1 1.0 -1'/></pvx>";

#[test]
fn import_writes_a_config_that_passes_check() {
    let site = TestSite::empty();
    site.write("room.pvx", LAYOUT);
    site.run("cave import room.pvx --out cave.toml");
    assert_eq!(site.read("cave.toml"), site.run("cave import room.pvx"));
    assert_eq!(site.run_json("cave check")["warnings"], json!([]));
}

#[test]
fn import_does_not_overwrite_an_existing_file() {
    let site = TestSite::new("# existing");
    site.write("room.pvx", LAYOUT);
    site.assert_fails("cave import room.pvx --out cave.toml", 2, &["exists"]);
    assert_eq!(site.read("cave.toml"), "# existing");
}

#[test]
fn invalid_layout_exits_with_status_2() {
    let site = TestSite::empty();
    site.write("room.pvx", LAYOUT.replace("1.0", "0/05"));
    site.assert_fails("cave import room.pvx", 2, &["room.pvx", "line 3", "UpperRight", "0/05"]);
}
