//! How the `cave` command reports an invalid config. Parsing is tested in `cave_room::config`.

use cave_test_support::configs::format_four_wall_config;

use crate::support::TestSite;

#[test]
fn invalid_config_exits_with_status_2_and_prints_the_diagnostic() {
    let site = TestSite::new(&format_four_wall_config("").replace("0.6", "'1,200 mm'"));
    site.assert_fails("cave check", 2, &["cave.toml:5:", "floor_offset", "decimal point"]);
}
