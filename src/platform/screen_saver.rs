//! Inhibits the screen saver, which would otherwise start because a CAVE gets no keyboard input.

use std::any::Any;

/// Inhibits the screen saver and display power management until the returned guard is dropped.
#[cfg(target_os = "linux")]
pub fn inhibit_screen_saver() -> impl Any {
    let x11_guard = suspend_x11_screen_saver().ok();
    let desktop_guard = inhibit_desktop_screen_saver().ok();
    // A service has no access to the session's bus, but can keep the desktop from becoming idle.
    let activity_guard = desktop_guard.is_none().then(simulate_x11_activity).and_then(Result::ok);
    if desktop_guard.is_none() && activity_guard.is_none() {
        tracing::warn!(
            "cannot inhibit the screen saver; disable screen blanking in the desktop's settings"
        );
    }
    (x11_guard, desktop_guard, activity_guard)
}

/// Moves the pointer by one pixel and back whenever the X server is idle, until the returned guard
/// is dropped. Desktops measure their own idle time from such input events.
#[cfg(target_os = "linux")]
fn simulate_x11_activity() -> anyhow::Result<impl Any> {
    use std::sync::mpsc::{RecvTimeoutError, sync_channel};
    use x11rb::connection::{Connection, RequestConnection};
    use x11rb::protocol::{screensaver, xproto, xtest};

    /// Twice this is well below the shortest timeout that desktops offer.
    const IDLE_LIMIT: std::time::Duration = std::time::Duration::from_secs(4);
    const RELATIVE_MOTION: u8 = 1;

    let (connection, screen_index) = x11rb::connect(None)?;
    let root = connection.setup().roots[screen_index].root;
    // A Wayland compositor ignores Xwayland's input, or asks the user to permit it.
    anyhow::ensure!(
        connection.extension_information("XWAYLAND")?.is_none(),
        "the server is Xwayland"
    );
    xtest::get_version(&connection, 2, 1)?.reply()?;
    let (guard, guard_receiver) = sync_channel::<()>(0);
    std::thread::Builder::new().name("screen-saver".into()).spawn(
        move || -> anyhow::Result<()> {
            while guard_receiver.recv_timeout(IDLE_LIMIT) == Err(RecvTimeoutError::Timeout) {
                let idle_millis =
                    screensaver::query_info(&connection, root)?.reply()?.ms_since_user_input;
                if u128::from(idle_millis) < IDLE_LIMIT.as_millis() {
                    continue;
                }
                for x in [1, -1] {
                    let event_type = xproto::MOTION_NOTIFY_EVENT;
                    xtest::fake_input(
                        &connection,
                        event_type,
                        RELATIVE_MOTION,
                        0,
                        x11rb::NONE,
                        x,
                        0,
                        0,
                    )?
                    .check()?;
                }
            }
            Ok(())
        },
    )?;
    Ok(guard)
}

/// Suspends the X server's screen saver and DPMS while the returned connection is open.
#[cfg(target_os = "linux")]
fn suspend_x11_screen_saver() -> anyhow::Result<impl Any> {
    let (connection, _) = x11rb::connect(None)?;
    x11rb::protocol::screensaver::suspend(&connection, 1)?.check()?;
    Ok(connection)
}

/// Inhibits the screen savers of GNOME, KDE and Xfce while the returned connection is open. They
/// blank the screen independently of the display server, under both X11 and Wayland.
#[cfg(target_os = "linux")]
fn inhibit_desktop_screen_saver() -> anyhow::Result<impl Any> {
    const SERVICE: &str = "org.freedesktop.ScreenSaver";
    const OBJECT_PATH: &str = "/org/freedesktop/ScreenSaver";
    const METHOD_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(1);
    zbus::block_on(async {
        let builder = zbus::connection::Builder::session().method_timeout(METHOD_TIMEOUT);
        let bus = builder.build().await?;
        let application_and_reason = ("cave", "showing a wall");
        bus.call_method(
            Some(SERVICE),
            OBJECT_PATH,
            Some(SERVICE),
            "Inhibit",
            &application_and_reason,
        )
        .await?;
        Ok(bus)
    })
}

/// Logs a warning, because inhibiting the screen saver is implemented only for Linux.
#[cfg(not(target_os = "linux"))]
pub fn inhibit_screen_saver() -> impl Any {
    tracing::warn!(
        "cannot inhibit the screen saver; disable screen blanking in the system's settings"
    );
}
