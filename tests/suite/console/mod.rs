//! The console's page in a real browser, and its HTTP API.

mod access;
mod api;
mod failover;
mod page;
mod upload;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use cave_test_support::configs::BOX_ROOM;
use serde_json::Value;

use crate::browser::{Browser, HttpResponse, send_request};
use crate::cluster_fixture::start_node;
use crate::support::{Process, TestSite, allocate_addresses, wait_until};

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);
const RED_MODEL: &str = "v -9 0 -3 1 0 0\nv 9 0 -3 1 0 0\nv 0 9 -3 1 0 0\nf 1 2 3\n";
const BLUE_MODEL: &str = "v -9 0 -3 0 0 1\nv 9 0 -3 0 0 1\nv 0 9 -3 0 0 1\nf 1 2 3\n";
const SHIFTED_MODEL: &str = "v -9 0 -4 1 0 0\nv 9 0 -4 1 0 0\nv 0 9 -4 1 0 0\nf 1 2 3\n";
/// The name of the room and of its viewpoint. The page must not interpret it as HTML.
const MARKUP_NAME: &str = "<i>lab</i> \"1\"";

/// Creates a room with two walls and the node `desk`, which has no projector.
fn create_site(console_keys: &str) -> TestSite {
    let [desk, front, left, tracker] = allocate_addresses();
    let site = TestSite::new(&format!(
        "name = '{MARKUP_NAME}'\n{BOX_ROOM}\
         [nodes.desk]\naddress = '{desk}'\n\
         [walls.front]\naddress = '{front}'\nresolution = [16, 16]\nstereo = 'rows'\n\
         [walls.left]\naddress = '{left}'\nresolution = [16, 16]\n\
         [scene]\nfile = 'own.obj'\nplace = 'as-is'\nshadows = false\n\
         [tracker]\nlisten = '{tracker}'\n\
         [cluster]\nkey_file = 'cave.key'\nrate = 20\n\
         [[viewpoints]]\nname = '{MARKUP_NAME}'\nposition = [1, 0, 0]\n\
         [console]\n{console_keys}"
    ));
    site.write("own.obj", BLUE_MODEL);
    site.write("scenes/plant/<b>red.obj", RED_MODEL);
    site.run("cave init");
    site
}

/// A running node `front` that serves the console on loopback, with an upload limit of 1,000 bytes.
struct Console {
    front: Process,
    site: TestSite,
    address: SocketAddr,
    token: String,
}

impl Console {
    fn start() -> Self {
        let [address] = allocate_addresses();
        let site = create_site(&format!("listen = '{address}'\nupload_mb = 0.001"));
        let front = start_node(&site, "front");
        front.wait_for_locked_frames(2);
        front.wait_for_stderr("serving the console");
        let token = site.run_json("cave console")["token"].as_str().unwrap().to_owned();
        Self { front, site, address, token }
    }

    /// Opens the page, and waits until it shows the room.
    fn open_page(&self) -> Browser {
        let browser =
            Browser::open(&self.site, &format!("http://{}/#{}", self.address, self.token));
        wait_for_node_card(&browser, "front", "ok");
        browser.find_element("//button[. = 'white']");
        browser
    }

    /// Sends a request with the token.
    #[track_caller]
    fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> HttpResponse {
        let authorization = format!("Bearer {}", self.token);
        let headers = [&[("authorization", authorization.as_str())], headers].concat();
        let url = format!("http://{}/{path}", self.address);
        wait_until(&url, || send_request(method, &url, &headers, body))
    }

    #[track_caller]
    fn get(&self, path: &str) -> HttpResponse {
        self.send("GET", path, &[], b"")
    }

    /// Returns the response's status code.
    #[track_caller]
    fn post(&self, path: &str, headers: &[(&str, &str)], body: &str) -> u16 {
        self.send("POST", path, headers, body.as_bytes()).status
    }

    /// Sends the headers of a POST request that declares `length` bytes, followed by `body`.
    fn start_post(&self, path: &str, length: usize, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(RESPONSE_TIMEOUT)).unwrap();
        let request = format!(
            "POST /{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\
             Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}",
            self.token
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    /// Returns the room's status without using the console.
    #[track_caller]
    fn fetch_status(&self) -> Value {
        self.site.run_json("cave status")
    }

    /// Asserts that the room still has its initial scene and is not dark.
    #[track_caller]
    fn assert_unchanged(&self) {
        let status = self.fetch_status();
        assert_eq!(status["dark"], false);
        assert_eq!(status["scene_name"], "own.obj");
    }
}

/// Reads until the server closes the connection.
#[track_caller]
fn read_response(mut stream: TcpStream) -> String {
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[track_caller]
fn parse_body(response: &HttpResponse) -> Value {
    serde_json::from_str(&response.body).unwrap_or_else(|error| panic!("{error}: {response:?}"))
}

#[track_caller]
fn wait_for_node_card(browser: &Browser, node_name: &str, class: &str) {
    browser.find_element(&format!("//li[@class='{class}'][starts-with(., '{node_name}')]"));
}

/// Waits until the button `label` is shown as pressed, or as not pressed.
#[track_caller]
fn wait_for_button(browser: &Browser, label: &str, is_pressed: bool) {
    browser.find_element(&format!("//button[. = '{label}'][@aria-pressed = '{is_pressed}']"));
}
