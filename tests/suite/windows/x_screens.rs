//! Several X screens, and screens of 10 bits a channel.

use super::desktop::{DEFAULT_HEAD, TestDesktop, WallView};
use crate::display::ScreenArea;
use crate::modelled_room::layer::{
    Control, Driver, LayerStack, ModelledDisplay, install_layer, set_control,
};
use crate::support::{compute_max_difference, example_path, wait_until_true};

pub const TWO_SCREENS: &str = "-screen 0 160x120x24 -screen 1 200x100x24";
pub const ONE_NODE_PER_SCREEN: &str = "[walls.front]\n@0\ndisplay = '@X.1'\n\
    [walls.left]\nnode = 'pc'\n[nodes.pc]\n@1\ndisplay = '@X'";
const SCREEN_AREAS: [ScreenArea; 2] = [
    ScreenArea { left: 0, width: 160, height: 120 },
    ScreenArea { left: 0, width: 200, height: 100 },
];

#[track_caller]
fn wait_for_screen(desktop: &TestDesktop, screen_index: usize, wall_name: &str) {
    let area = SCREEN_AREAS[screen_index];
    let options = format!("--head {DEFAULT_HEAD}");
    let expected = desktop.render_reference(WallView::new(wall_name, area), &options);
    wait_until_true(wall_name, || {
        let screenshot = desktop.display.capture_screen(screen_index, area);
        compute_max_difference(&screenshot, &expected) == 0
    });
}

#[test]
fn display_key_overrides_the_environment() {
    let desktop = TestDesktop::with_xvfb(TWO_SCREENS, ONE_NODE_PER_SCREEN);
    let _front = desktop.start_node("front", "");
    let _left = desktop.site.spawn("pc", "env -u DISPLAY WAYLAND_DISPLAY=absent cave run pc");
    wait_for_screen(&desktop, 1, "front");
    wait_for_screen(&desktop, 0, "left");
}

#[test]
fn application_runs_on_its_display() {
    let desktop = TestDesktop::with_xvfb(TWO_SCREENS, "[walls.front]\n@0\ndisplay = '@X.1'");
    let application = example_path("slow_app");
    desktop.site.run(&format!("env -u DISPLAY {application} run front --frames 3"));
}

#[test]
fn wgpu_surface_shows_the_wall_in_lock() {
    let desktop = TestDesktop::with_xvfb(TWO_SCREENS, "[walls.front]\n@0");
    let node = desktop.site.spawn("front", "env CAVE_WGPU_SURFACE=1 cave run front --frame-log -");
    node.wait_for_locked_frames(30);
    wait_for_screen(&desktop, 0, "front");
}

#[test]
fn missing_screen_is_reported() {
    let desktop = TestDesktop::with_xvfb(TWO_SCREENS, "[walls.front]\n@0\ndisplay = '@X.2'");
    let expected = format!("X display {}.2", desktop.site.display.as_deref().unwrap());
    desktop.site.assert_fails("cave run front", 1, &[&expected, "`display`"]);
    desktop.site.run("cave run front --headless --frames 1");
}

/// The pixels come from the display layer, since Mesa 22.3 cannot send them to such a screen.
#[test]
fn wall_is_presented_to_a_screen_of_depth_30() {
    let desktop = TestDesktop::with_xvfb("-screen 0 160x120x30", "[walls.front]\n@0");
    let display = ModelledDisplay {
        name: "front".into(),
        extent: [160, 120],
        refresh_rate: 30.0,
        phase: 0.0,
    };
    let mut flips = install_layer(&desktop.site, Driver::DEFAULT, &[display]);
    set_control(&desktop.site, &Control { captured: &["front"], ..Control::default() });
    let command_line = format!("{} cave run front", LayerStack::Display.format_command_prefix());
    let node = desktop.site.spawn("front", &command_line);
    node.wait_for_stderr("depth 30");
    let wall = WallView::new("front", SCREEN_AREAS[0]);
    let expected = desktop.render_reference(wall, &format!("--head {DEFAULT_HEAD}"));
    // The reference is dithered to 8 bits, and the screen to 10.
    wait_until_true("the wall's image", || {
        let image = flips.read_entries().last().map(|flip| flip.layers[0].decode_image());
        image.is_some_and(|image| compute_max_difference(&image, &expected) <= 2)
    });
}
