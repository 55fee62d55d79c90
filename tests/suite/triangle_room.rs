//! A test room whose scene is one triangle, so that it loads quickly and is easy to replace.

use crate::cluster_fixture::{TestRoom, create_room};
use crate::support::TestSite;

pub const TRIANGLE_OBJ: &str = "v -9 0 -3\nv 9 0 -3\nv 0 9 -3\nf 1 2 3\n";
pub const OTHER_TRIANGLE_OBJ: &str = "v -9 0 -3\nv 9 0 -3\nv 1 8 -3\nf 1 2 3\n";

/// Creates a four-wall room whose scene is the file `a.obj`.
pub fn create_triangle_room() -> TestRoom {
    let room = create_room();
    room.site.replace_in_config("[scene]", "[scene]\nfile = 'a.obj'");
    room.site.write("a.obj", TRIANGLE_OBJ);
    room
}

/// Simulates a second machine, which has the config and key of `site` but no model.
pub fn create_second_machine(site: &TestSite) -> TestSite {
    let second_site = TestSite::new(&site.read("cave.toml"));
    second_site.write("cave.key", site.read("cave.key"));
    second_site
}
