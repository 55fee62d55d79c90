//! The fixture: an X server with three monitors side by side, and a room that is shown on them.

use std::net::SocketAddr;

use cave_test_support::configs::BOX_ROOM;
use image::RgbImage;

use crate::display::{Display, ScreenArea, add_dummy_mode};
use crate::support::{
    Process, TestSite, allocate_addresses, compute_max_difference, send_udp, wait_until,
    wait_until_true,
};

/// The outputs `DUMMY0` to `DUMMY2`.
pub const MONITORS: [ScreenArea; 3] = [
    ScreenArea { left: 0, width: 320, height: 240 },
    ScreenArea { left: 320, width: 400, height: 300 },
    ScreenArea { left: 720, width: 1280, height: 720 },
];
const REFRESH_RATE: f64 = 30.0;
/// A static model that looks different on every wall.
pub const MODEL: &str = "v -9 0 -9 1 0 0\nv 9 0 -9 0 1 0\nv 9 0 9 0 0 1\nv -9 0 9 1 1 0\n\
    v 0 3 -4 1 1 1\nf 1 2 3 4\nf 1 2 5\nf 4 1 5\n";
const SCENE_TABLE: &str = "[scene]\nfile = 'a.obj'\nshadows = false\n";
/// The default `view.head`.
pub const DEFAULT_HEAD: &str = "0,1.7,0";

/// A wall, the screen area that shows it, and the keys that affect its image.
#[derive(Clone, Copy)]
pub struct WallView<'a> {
    pub name: &'a str,
    pub area: ScreenArea,
    pub keys: &'a str,
}

impl<'a> WallView<'a> {
    pub fn new(name: &'a str, area: ScreenArea) -> Self {
        Self { name, area, keys: "" }
    }
}

/// Returns a site with a room and its model, and the address of the room's tracker. In
/// `wall_tables`, each of `@0` to `@2` is replaced by an `address` key.
pub fn create_site(wall_tables: &str) -> (TestSite, SocketAddr) {
    let [tracker_address, node_addresses @ ..] = allocate_addresses::<4>();
    let mut wall_tables = wall_tables.to_owned();
    for (index, address) in node_addresses.iter().enumerate() {
        wall_tables = wall_tables.replace(&format!("@{index}"), &format!("address = '{address}'"));
    }
    let site = TestSite::new(&format!(
        "{BOX_ROOM}{SCENE_TABLE}[console]\nlisten = 'off'\n\
         [tracker]\nlisten = '{tracker_address}'\n{wall_tables}"
    ));
    site.write("a.obj", MODEL);
    (site, tracker_address)
}

/// Returns what `cave render` produces for `wall` with `options`.
pub fn render_reference(site: &TestSite, wall: WallView<'_>, options: &str) -> RgbImage {
    let WallView { name, area: ScreenArea { width, height, .. }, keys } = wall;
    let wall_table = format!("[walls.{name}]\nresolution = [{width}, {height}]\n{keys}");
    site.write("reference.toml", format!("{BOX_ROOM}{SCENE_TABLE}{wall_table}"));
    site.render(&format!("{name} --config reference.toml {options}"))
}

pub struct TestDesktop {
    pub display: Display,
    pub site: TestSite,
    tracker_address: SocketAddr,
}

impl TestDesktop {
    /// Starts Xorg with the dummy monitors. `wall_tables` is passed to [`create_site`].
    pub fn new(wall_tables: &str) -> Self {
        let (mut site, tracker_address) = create_site(wall_tables);
        let display = Display::start_dummy(&mut site);
        let desktop = Self { display, site, tracker_address };
        for index in 0..MONITORS.len() {
            desktop.add_mode(index, &format!("mode{index}"), REFRESH_RATE);
            desktop.enable_monitor(index);
        }
        desktop
    }

    /// Starts Xvfb with `screen_options`. In `wall_tables`, `@X` is replaced by the server's name.
    pub fn with_xvfb(screen_options: &str, wall_tables: &str) -> Self {
        let (mut site, tracker_address) = create_site(wall_tables);
        let display = Display::start(&mut site, &format!("Xvfb {screen_options}"));
        let server_name = site.display.as_deref().unwrap();
        site.write("cave.toml", site.read("cave.toml").replace("@X", server_name));
        Self { display, site, tracker_address }
    }

    /// Adds a mode with the monitor's size.
    pub fn add_mode(&self, monitor_index: usize, mode_name: &str, refresh_rate: f64) {
        let area = MONITORS[monitor_index];
        add_dummy_mode(&self.site, monitor_index, mode_name, area, refresh_rate);
    }

    pub fn enable_monitor(&self, index: usize) {
        let left = MONITORS[index].left;
        self.site.run(&format!("xrandr --output DUMMY{index} --mode mode{index} --pos {left}x0"));
    }

    pub fn start_window_manager(&self) -> Process {
        let process = self.site.spawn("window-manager", "openbox --sm-disable");
        wait_until_true("the window manager", || {
            self.site.run_for_output("xdotool get_num_desktops").status.success()
        });
        process
    }

    pub fn start_node(&self, name: &str, options: &str) -> Process {
        self.site.spawn(name, format!("cave run {name} --frame-log - {options}").trim())
    }

    /// Returns the X11 id of the wall's window.
    #[track_caller]
    pub fn wait_for_window(&self, wall_name: &str) -> String {
        wait_until(&format!("the window of {wall_name}"), || self.site.find_window(wall_name))
    }

    /// Returns what `cave render` produces for `wall` with `options`.
    pub fn render_reference(&self, wall: WallView<'_>, options: &str) -> RgbImage {
        render_reference(&self.site, wall, options)
    }

    pub fn is_showing(&self, area: ScreenArea, expected: &RgbImage) -> bool {
        compute_max_difference(&self.display.capture_screenshot(area), expected) == 0
    }

    /// Waits until the screen shows `wall` for an untracked head, and returns that image.
    #[track_caller]
    pub fn wait_for_wall(&self, wall: WallView<'_>) -> RgbImage {
        let expected = self.render_reference(wall, &format!("--head {DEFAULT_HEAD}"));
        wait_until_true(wall.name, || self.is_showing(wall.area, &expected));
        expected
    }

    /// Sends the head position `head`, as `X,Y,Z`, until the screen shows `wall` from there.
    #[track_caller]
    pub fn wait_for_tracked_wall(&self, wall: WallView<'_>, head: &str) {
        let expected = self.render_reference(wall, &format!("--head {head}"));
        wait_until_true(wall.name, || {
            send_udp(self.tracker_address, head.replace(',', " "));
            self.is_showing(wall.area, &expected)
        });
    }
}
