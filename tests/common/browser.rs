//! An HTTP client, and headless Chromium controlled through the WebDriver protocol.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Process, TestSite, wait_until};

pub const JSON_CONTENT_TYPE: (&str, &str) = ("content-type", "application/json");
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// The key under which WebDriver stores the id of an element.
const ELEMENT_KEY: &str = "element-6066-11e4-a52e-4f735466cecf";
const CHROMIUM_ARGUMENTS: [&str; 6] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

#[derive(Debug)]
pub struct HttpResponse {
    pub status: u16,
    pub body: String,
}

/// Returns `None` if the connection fails or times out.
pub fn send_request(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: &[u8],
) -> Option<HttpResponse> {
    let agent = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None)
        .timeout_global(Some(REQUEST_TIMEOUT))
        .build()
        .new_agent();
    let mut request = ureq::http::Request::builder().method(method).uri(url);
    for &(name, value) in headers {
        request = request.header(name, value);
    }
    let mut response = agent.run(request.body(body).unwrap()).ok()?;
    let body = response.body_mut().read_to_string().ok()?;
    Some(HttpResponse { status: response.status().as_u16(), body })
}

/// A WebDriver session, which ends when this is dropped.
pub struct Browser {
    session_url: String,
    _driver: Process,
}

impl Browser {
    /// Starts the browser, and opens `page_url` once its server responds.
    pub fn open(site: &TestSite, page_url: &str) -> Self {
        let driver = site.spawn("driver", "chromedriver --port=0");
        let port = wait_until("chromedriver to print its port", || read_driver_port(&driver));
        let mut arguments = CHROMIUM_ARGUMENTS.to_vec();
        // Chromium refuses to run as root with its sandbox.
        if site.run("id -u").trim() == "0" {
            arguments.push("--no-sandbox");
        }
        // An operator accepts the console's self-signed certificate in the same way.
        let options =
            json!({ "acceptInsecureCerts": true, "goog:chromeOptions": { "args": arguments } });
        let parameters = json!({ "capabilities": { "alwaysMatch": options } });
        let url = format!("http://127.0.0.1:{port}/session");
        let session = post_command(&url, &parameters).unwrap();
        let session_id = session["sessionId"].as_str().unwrap();

        let browser = Self { session_url: format!("{url}/{session_id}"), _driver: driver };
        browser.navigate(page_url);
        browser
    }

    #[track_caller]
    pub fn navigate(&self, url: &str) {
        wait_until(url, || self.send_command("url", json!({ "url": url })).ok());
    }

    /// Emulates a touch screen of this size in CSS pixels.
    pub fn emulate_tablet(&self, width: u32, height: u32) {
        let metrics =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": true });
        self.send_devtools_command("Emulation.setDeviceMetricsOverride", metrics);
        self.send_devtools_command(
            "Emulation.setTouchEmulationEnabled",
            json!({ "enabled": true }),
        );
    }

    /// Presses a pointer of the type `mouse` or `touch` at the centre of the element `xpath`, moves
    /// it through `offsets` from there, and releases it.
    #[track_caller]
    pub fn drag(&self, pointer_type: &str, xpath: &str, offsets: &[[i32; 2]]) {
        let element = self.find_element(xpath);
        let origin = json!({ ELEMENT_KEY: element.trim_start_matches("element/") });
        let mut actions = vec![
            json!({ "type": "pointerMove", "origin": origin, "x": 0, "y": 0 }),
            json!({ "type": "pointerDown", "button": 0 }),
        ];
        let mut previous = [0, 0];
        for &[x, y] in offsets {
            let [delta_x, delta_y] = [x - previous[0], y - previous[1]];
            actions.push(
                json!({ "type": "pointerMove", "origin": "pointer", "x": delta_x, "y": delta_y }),
            );
            previous = [x, y];
        }
        actions.push(json!({ "type": "pointerUp", "button": 0 }));
        let source = json!({
            "type": "pointer",
            "id": pointer_type,
            "parameters": { "pointerType": pointer_type },
            "actions": actions,
        });
        self.send_command("actions", json!({ "actions": [source] })).unwrap();
    }

    fn send_devtools_command(&self, name: &str, parameters: Value) {
        self.send_command("goog/cdp/execute", json!({ "cmd": name, "params": parameters }))
            .unwrap();
    }

    /// Waits until `xpath` matches an element, and returns its path relative to the session.
    #[track_caller]
    pub fn find_element(&self, xpath: &str) -> String {
        let locator = json!({ "using": "xpath", "value": xpath });
        let reference = wait_until(xpath, || self.send_command("element", locator.clone()).ok());
        format!("element/{}", reference[ELEMENT_KEY].as_str().unwrap())
    }

    #[track_caller]
    pub fn click(&self, xpath: &str) {
        let element = self.find_element(xpath);
        self.send_command(&format!("{element}/click"), json!({})).unwrap();
    }

    #[track_caller]
    pub fn send_keys(&self, xpath: &str, text: &str) {
        let element = self.find_element(xpath);
        self.send_command(&format!("{element}/value"), json!({ "text": text })).unwrap();
    }

    /// Runs `script` as a function body in the page, and returns its result.
    #[track_caller]
    pub fn execute_script(&self, script: &str) -> Value {
        self.send_command("execute/sync", json!({ "script": script, "args": [] })).unwrap()
    }

    fn send_command(&self, path: &str, parameters: Value) -> Result<Value, HttpResponse> {
        post_command(&format!("{}/{path}", self.session_url), &parameters)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        send_request("DELETE", &self.session_url, &[], b"");
    }
}

fn read_driver_port(driver: &Process) -> Option<u16> {
    driver.read_stdout_lines().iter().find_map(|line| {
        let (_, port) = line.split_once("started successfully on port ")?;
        port.trim_end_matches('.').parse().ok()
    })
}

/// Returns the `value` of a WebDriver command, or the whole response if the command fails.
fn post_command(url: &str, parameters: &Value) -> Result<Value, HttpResponse> {
    let body = parameters.to_string();
    let Some(response) = send_request("POST", url, &[JSON_CONTENT_TYPE], body.as_bytes()) else {
        panic!("chromedriver does not respond at {url}");
    };
    if response.status != 200 {
        return Err(response);
    }
    Ok(serde_json::from_str::<Value>(&response.body).unwrap()["value"].take())
}
