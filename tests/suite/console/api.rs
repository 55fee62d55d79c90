//! The HTTP API's settings, errors and metrics.

use cave_test_support::assertions::assert_contains_all;
use serde_json::json;

use super::{Console, MARKUP_NAME, RED_MODEL, parse_body, read_response};
use crate::browser::JSON_CONTENT_TYPE;
use crate::support::wait_until_true;

#[test]
fn api_rejects_cross_origin_requests() {
    let console = Console::start();
    for header in [
        ("origin", "http://elsewhere.invalid"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
    ] {
        let status =
            console.post("api/settings", &[JSON_CONTENT_TYPE, header], r#"{"dark": true}"#);
        assert_eq!(status, 403, "{header:?}");
    }
    console.assert_unchanged();
}

#[test]
fn api_stays_inside_the_scene_directory() {
    let console = Console::start();
    let site = &console.site;
    std::os::unix::fs::symlink(site.path("own.obj"), site.path("scenes/link.obj")).unwrap();
    assert_eq!(console.get("api/scenes").body, r#"["plant/<b>red.obj"]"#);
    for name in ["../own.obj", "link.obj"] {
        let body = json!({ "name": name }).to_string();
        assert_eq!(console.post("api/scenes", &[JSON_CONTENT_TYPE], &body), 404, "{name}");
    }
    assert_eq!(console.post("api/upload?name=..%2Fa.obj", &[], RED_MODEL), 400);
    console.assert_unchanged();
}

#[test]
fn api_rejects_invalid_settings() {
    let console = Console::start();
    for (body, expected_status) in [
        (r#"{"viewpoint": 2}"#, 400),
        (r#"{"viewpoint": "absent"}"#, 400),
        (r#"{"command": "absent"}"#, 400),
        (r#"{"eye_separation_mm": -1}"#, 400),
        (r#"{"drak": true}"#, 422),
    ] {
        let status = console.post("api/settings", &[JSON_CONTENT_TYPE], body);
        assert_eq!(status, expected_status, "{body}");
    }
    console.assert_unchanged();
}

#[test]
fn metrics_cover_running_and_missing_nodes() {
    let expected = [
        r#"cave_node_locked{node="front"} 1"#,
        r#"cave_node_up{node="left"} 0"#,
        r#"cave_barrier_wait_seconds{node="front",quantile="0.99"}"#,
    ];
    assert_contains_all(&Console::start().get("metrics").body, &expected);
}

#[test]
fn settings_accept_names_and_indices() {
    let console = Console::start();
    for (settings, viewpoint, tool) in [
        (json!({ "viewpoint": MARKUP_NAME, "command": "hide" }), MARKUP_NAME, "hide"),
        (json!({ "viewpoint": 0, "command": 1 }), "start", "measure"),
    ] {
        assert_eq!(console.post("api/settings", &[JSON_CONTENT_TYPE], &settings.to_string()), 200);
        wait_until_true(&settings.to_string(), || {
            let status = parse_body(&console.get("api/status"));
            status["viewpoint_name"] == viewpoint && status["tool"] == tool
        });
    }
}

#[test]
fn every_error_has_a_json_message() {
    let console = Console::start();
    for (method, path, header, body, expected_status) in [
        ("GET", "absent", JSON_CONTENT_TYPE, "", 404),
        ("GET", "api/settings", JSON_CONTENT_TYPE, "", 405),
        ("POST", "", JSON_CONTENT_TYPE, "", 405),
        ("POST", "api/settings", JSON_CONTENT_TYPE, "{", 400),
        ("POST", "api/settings", ("content-type", "text/plain"), "{}", 415),
        ("POST", "api/scenes", JSON_CONTENT_TYPE, r#"{"name": 1}"#, 422),
        ("POST", "api/upload?nmae=a", JSON_CONTENT_TYPE, "", 400),
        ("POST", "api/settings", ("cave-deadline", "1"), "{}", 408),
    ] {
        let response = console.send(method, path, &[header], body.as_bytes());
        assert_eq!(response.status, expected_status, "{method} {path}: {response:?}");
        assert_ne!(parse_body(&response)["error"].as_str().unwrap(), "", "{method} {path}");
    }
}

#[test]
fn stalled_bodies_are_answered_and_closed() {
    let console = Console::start();
    let requests = [
        ("api/settings", "did not arrive"),
        ("api/scenes", "did not arrive"),
        ("api/upload?name=a.obj", "upload has stalled"),
    ];
    for (stream, message) in
        requests.map(|(path, message)| (console.start_post(path, 50, "{"), message))
    {
        assert_contains_all(&read_response(stream), &["HTTP/1.1 408", "{\"error\":", message]);
    }
}
