//! An X server that belongs to one test.

use std::path::Path;

use image::RgbImage;
use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::xproto::{
    Atom, ClientMessageEvent, ConnectionExt as _, CreateWindowAux, EventMask, ImageFormat,
    PropMode, SELECTION_NOTIFY_EVENT, SelectionNotifyEvent, SelectionRequestEvent, Window,
    WindowClass,
};
use x11rb::rust_connection::RustConnection;
use x11rb::wrapper::ConnectionExt as _;

use crate::support::{Process, TestSite, wait_until};

const XDND_VERSION: u32 = 5;
const XORG_CONFIG: &str = r#"
Section "ServerFlags"
    Option "AutoAddDevices" "false"
    Option "AutoAddGPU" "false"
EndSection
Section "Device"
    Identifier "device"
    Driver "dummy"
    VideoRam 65536
EndSection
Section "Screen"
    Identifier "screen"
    Device "device"
    DefaultDepth 24
EndSection
"#;

/// A rectangle at the top of the screen, in pixels.
#[derive(Clone, Copy)]
pub struct ScreenArea {
    pub left: u32,
    pub width: u32,
    pub height: u32,
}

/// An X server and a connection to it. The server stops when this is dropped.
pub struct Display {
    pub connection: RustConnection,
    server: Process,
}

impl Display {
    /// Starts `server_command`, and makes it the display of all later commands of `site`.
    pub fn start(site: &mut TestSite, server_command: &str) -> Self {
        let command_line = format!("{server_command} -displayfd 1 -noreset -nolisten tcp");
        let server = site.spawn("x", &command_line);
        let number = wait_until("the X server", || server.read_stdout_lines().pop());
        site.display = Some(format!(":{number}"));
        let (connection, _) = x11rb::connect(site.display.as_deref()).unwrap();
        Self { connection, server }
    }

    /// Starts Xorg with the dummy driver, whose outputs are `DUMMY0` and up.
    pub fn start_dummy(site: &mut TestSite) -> Self {
        let config_file = site.write("xorg.conf", XORG_CONFIG);
        let empty_directory = site.path("xorg.conf.d");
        std::fs::create_dir(&empty_directory).unwrap();
        // This is the server itself, because Debian's wrapper admits only console users.
        let server_command = format!(
            "/usr/lib/xorg/Xorg -logfile xorg.log -config {} -configdir {}",
            config_file.display(),
            empty_directory.display()
        );
        Self::start(site, &server_command)
    }

    pub fn root_window(&self) -> Window {
        self.connection.setup().roots[0].root
    }

    pub fn capture_screenshot(&self, area: ScreenArea) -> RgbImage {
        self.capture_screen(0, area)
    }

    /// Captures `area` of an X screen of depth 24 or 30, rounded to 8 bits a channel.
    pub fn capture_screen(&self, screen_index: usize, area: ScreenArea) -> RgbImage {
        let screen = &self.connection.setup().roots[screen_index];
        let all_planes = u32::MAX;
        let request = self.connection.get_image(
            ImageFormat::Z_PIXMAP,
            screen.root,
            area.left as i16,
            0,
            area.width as u16,
            area.height as u16,
            all_planes,
        );
        let bytes = request.unwrap().reply().unwrap().data;
        let (pixels, _) = bytes.as_chunks::<4>();
        let channel_bits = u32::from(screen.root_depth / 3);
        let max_level = (1 << channel_bits) - 1;
        let rgb_bytes = pixels.iter().flat_map(|&pixel| {
            [2, 1, 0].map(|channel_index| {
                let level =
                    (u32::from_le_bytes(pixel) >> (channel_index * channel_bits)) & max_level;
                ((level * 255 + max_level / 2) / max_level) as u8
            })
        });
        RgbImage::from_raw(area.width, area.height, rgb_bytes.collect()).unwrap()
    }

    /// Drops `file` on the window `target` by the XDND protocol, as a file manager does.
    pub fn drop_file(&self, file: &Path, target: Window) {
        let source = self.create_drag_source();
        let uri_list_type = self.intern_atom("text/uri-list");
        let copy_action = self.intern_atom("XdndActionCopy");
        let version_field = XDND_VERSION << 24;
        self.send_client_message(target, "XdndEnter", [source, version_field, uri_list_type, 0, 0]);
        self.send_client_message(target, "XdndPosition", [source, 0, 0, 0, copy_action]);
        let request =
            wait_until("a selection request", || match self.connection.poll_for_event().unwrap() {
                Some(Event::SelectionRequest(request)) => Some(request),
                _ => None,
            });
        let uri_list = format!("file://{}\r\n", file.display());
        self.reply_to_selection_request(&request, uri_list_type, &uri_list);
        self.send_client_message(target, "XdndDrop", [source, 0, 0, 0, 0]);
    }

    /// Creates an invisible window that owns the XDND selection.
    fn create_drag_source(&self) -> Window {
        let window = self.connection.generate_id().unwrap();
        let root = self.root_window();
        let attributes = CreateWindowAux::default();
        self.connection
            .create_window(0, window, root, 0, 0, 1, 1, 0, WindowClass::INPUT_ONLY, 0, &attributes)
            .unwrap();
        let selection = self.intern_atom("XdndSelection");
        self.connection.set_selection_owner(window, selection, x11rb::CURRENT_TIME).unwrap();
        window
    }

    fn reply_to_selection_request(
        &self,
        request: &SelectionRequestEvent,
        data_type: Atom,
        text: &str,
    ) {
        let &SelectionRequestEvent { requestor, property, selection, .. } = request;
        self.connection
            .change_property8(PropMode::REPLACE, requestor, property, data_type, text.as_bytes())
            .unwrap();
        let notification = SelectionNotifyEvent {
            response_type: SELECTION_NOTIFY_EVENT,
            requestor,
            selection,
            target: data_type,
            property,
            ..Default::default()
        };
        self.connection.send_event(false, requestor, EventMask::NO_EVENT, notification).unwrap();
    }

    fn send_client_message(&self, target: Window, message_type: &str, data: [u32; 5]) {
        let message = ClientMessageEvent::new(32, target, self.intern_atom(message_type), data);
        let request = self.connection.send_event(false, target, EventMask::NO_EVENT, message);
        request.unwrap().check().unwrap();
    }

    pub fn intern_atom(&self, name: &str) -> Atom {
        self.connection.intern_atom(false, name.as_bytes()).unwrap().reply().unwrap().atom
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        // Unlike SIGKILL, SIGTERM lets the server remove its socket.
        self.server.send_signal("TERM");
        self.server.wait_for_exit();
    }
}

/// Adds a mode with the size of `area` and without blanking intervals to an output of the dummy
/// driver.
pub fn add_dummy_mode(
    site: &TestSite,
    output_index: usize,
    mode_name: &str,
    area: ScreenArea,
    refresh_rate: f64,
) {
    let ScreenArea { width, height, .. } = area;
    let pixel_clock_mhz = f64::from(width * height) * refresh_rate / 1e6;
    let timings = format!("{width} {width} {width} {width} {height} {height} {height} {height}");
    site.run(&format!("xrandr --newmode {mode_name} {pixel_clock_mhz} {timings}"));
    site.run(&format!("xrandr --addmode DUMMY{output_index} {mode_name}"));
}
