//! A fullscreen node inhibits the screen saver.

use futures_lite::StreamExt;
use x11rb::protocol::screensaver::{ConnectionExt as _, State};

use super::desktop::TestDesktop;
use crate::support::{wait_until, wait_until_true};

const ONE_WALL: &str = "[walls.front]\n@0\nmonitor = 'DUMMY0'";

#[test]
fn x11_screen_saver_is_suspended_while_the_node_runs() {
    let desktop = TestDesktop::new(ONE_WALL);
    let node = desktop.start_node("front", "");
    node.wait_for_locked_frames(1);
    let display = &desktop.display;
    let query_screen_saver = || {
        let request = display.connection.screensaver_query_info(display.root_window());
        request.unwrap().reply().unwrap()
    };

    // This sets the screen saver's timeout to 1 s, and resets the idle time.
    desktop.site.run("xset s 1");
    desktop.site.run("xdotool mousemove 100 100");
    wait_until_true("2.5 s of idle time", || query_screen_saver().ms_since_user_input > 2500);
    assert_eq!(State::from(query_screen_saver().state), State::OFF);

    drop(node);
    wait_until_true("the screen saver to start", || {
        State::from(query_screen_saver().state) == State::ON
    });
}

#[test]
fn node_without_a_session_bus_resets_the_idle_time() {
    let desktop = TestDesktop::new(ONE_WALL);
    let node = desktop.start_node("front", "");
    node.wait_for_locked_frames(1);
    let display = &desktop.display;
    let mut previous_millis = 0;
    wait_until_true("the idle time to decrease", || {
        let request = display.connection.screensaver_query_info(display.root_window());
        let idle_millis = request.unwrap().reply().unwrap().ms_since_user_input;
        idle_millis < std::mem::replace(&mut previous_millis, idle_millis)
    });
}

#[test]
fn desktop_screen_saver_is_inhibited_over_dbus() {
    let desktop = TestDesktop::new(ONE_WALL);
    let bus = desktop.site.spawn("bus", "dbus-daemon --session --nofork --print-address");
    let address = wait_until("the bus address", || bus.read_stdout_lines().pop());
    let mut messages = zbus::block_on(async {
        let service = zbus::connection::Builder::address(address.as_str()).build().await.unwrap();
        let messages = zbus::MessageStream::from(&service).filter_map(Result::ok);
        service.request_name("org.freedesktop.ScreenSaver").await.unwrap();
        messages
    });

    // The mock service never replies, which must not block the node.
    let command_line =
        format!("env DBUS_SESSION_BUS_ADDRESS={address} cave run front --frame-log -");
    let node = desktop.site.spawn("front", &command_line);
    node.wait_for_locked_frames(1);

    // Stopping the bus ends the stream, so the search cannot hang.
    drop(bus);
    let call = zbus::block_on(
        messages.find(|message| message.header().member().is_some_and(|name| name == "Inhibit")),
    );
    let (application, _reason): (String, String) = call.unwrap().body().deserialize().unwrap();
    assert_eq!(application, "cave");
}
