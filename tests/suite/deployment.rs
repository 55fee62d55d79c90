//! The deployment's scripts, run on a temporary root directory and on dummy monitors.

use crate::display::{Display, ScreenArea, add_dummy_mode};
use crate::support::{TestSite, wait_until_true};

const DISPLAY_SCRIPT: &str = include_str!("../../deploy/ansible/roles/cave/files/cave-display");
const MONITOR: ScreenArea = ScreenArea { left: 0, width: 320, height: 240 };

/// Starts an X server on which only `DUMMY0` and `DUMMY2` have a mode list.
fn start_display() -> (Display, TestSite) {
    let mut site = TestSite::empty();
    site.write("cave-display", DISPLAY_SCRIPT);
    let display = Display::start_dummy(&mut site);
    for index in [0, 2] {
        add_dummy_mode(&site, index, &format!("mode{index}"), MONITOR, 30.0);
    }
    (display, site)
}

fn has_geometry(site: &TestSite, output: &str, geometry: &str) -> bool {
    site.run("xrandr").lines().any(|line| line.starts_with(output) && line.contains(geometry))
}

#[test]
fn configured_layout_skips_an_absent_monitor_until_it_connects() {
    let (_display, site) = start_display();
    let layout = "--output DUMMY0 --mode mode0 --pos 0x0 --output DUMMY1 --mode mode1 --right-of DUMMY0 \
        --output DUMMY2 --mode mode2 --right-of DUMMY1";
    site.run(&format!("bash cave-display arrange {layout}"));
    assert!(has_geometry(&site, "DUMMY2 ", "320x240+320+0"), "{}", site.run("xrandr"));

    let _watcher = site.spawn("watcher", &format!("bash cave-display watch {layout}"));
    add_dummy_mode(&site, 1, "mode1", MONITOR, 30.0);
    wait_until_true("all three monitors", || {
        has_geometry(&site, "DUMMY1 ", "320x240+320+0")
            && has_geometry(&site, "DUMMY2 ", "320x240+640+0")
    });
}

#[test]
fn default_layout_gives_a_mode_to_a_connected_monitor_without_one() {
    let (_display, site) = start_display();
    site.run("xrandr --output DUMMY2 --mode mode2");
    let _watcher = site.spawn("watcher", "bash cave-display watch");
    let is_arranged =
        || has_geometry(&site, "DUMMY2 ", "+0 ") && !has_geometry(&site, "DUMMY2 ", "+0+0");
    wait_until_true("the first arrangement", is_arranged);
    site.run("xrandr --output DUMMY2 --off");
    wait_until_true("the second arrangement", is_arranged);
}

#[test]
fn purge_removes_units_and_caches_but_not_the_work_of_users() {
    let site = TestSite::empty();
    site.write("postrm", include_str!("../../deploy/debian/postrm"));
    let purged_files = [
        "etc/systemd/system/graphical.target.wants/cave@front.service",
        "etc/systemd/system/graphical.target.wants/cave-display.service",
        "etc/systemd/system/cave@.service.d/display.conf",
        "var/cache/cave/cave/scenes/model",
    ];
    let retained_files = [
        "etc/systemd/system/graphical.target.wants/other.service",
        "etc/cave/cave.toml",
        "var/lib/cave/viewpoints/model.toml",
    ];
    for file in purged_files.iter().chain(&retained_files) {
        site.write(&format!("root/{file}"), "content");
    }
    let exists = |file: &str| site.path("root").join(file).exists();
    let command = format!("env DPKG_ROOT={} sh postrm", site.path("root").display());
    site.run(&format!("{command} remove"));
    assert_eq!(purged_files.map(exists), [true; 4]);
    site.run(&format!("{command} purge"));
    assert_eq!(purged_files.map(exists), [false; 4]);
    assert_eq!(retained_files.map(exists), [true; 3]);
}
