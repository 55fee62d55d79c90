//! The effect of an open web console on the intervals between the room's presents.

use std::thread::sleep;
use std::time::Duration;

use crate::browser::{Browser, send_request};
use crate::harness::cluster::{
    CONSOLE_URL, create_site, start_simulated_tracker, start_wall_nodes,
};
use crate::harness::frame_statistics::FrameRecording;
use crate::percentiles::Percentiles;
use crate::support::{Process, TestSite, now};

const ROUND_COUNT: usize = 6;
/// The duration for which one workload is measured in each round.
const MEASUREMENT_DURATION: Duration = Duration::from_secs(8);

#[derive(Clone, Copy)]
enum Workload {
    Idle,
    /// The page's API requests, with this delay after each.
    Requests {
        delay: Duration,
    },
    Browser,
}

const CASES: [(&str, Workload); 4] = [
    ("Closed", Workload::Idle),
    (
        "The page's requests, as from a tablet",
        Workload::Requests { delay: Duration::from_millis(333) },
    ),
    ("Hundreds of requests a second", Workload::Requests { delay: Duration::from_millis(2) }),
    ("Chromium on the same two cores", Workload::Browser),
];

pub fn run() {
    let site = create_site(0, "");
    let _tracker = start_simulated_tracker(&site);
    let nodes = start_wall_nodes(&site);
    let mut intervals_by_case = vec![Vec::new(); CASES.len()];
    // The cases are interleaved, so that changes in the host's load affect them equally.
    for _ in 0..ROUND_COUNT {
        for ((_, workload), intervals_ms) in CASES.into_iter().zip(&mut intervals_by_case) {
            intervals_ms.extend(record_workload(&site, &nodes, workload).present_intervals_ms());
        }
    }
    for ((name, _), intervals_ms) in CASES.into_iter().zip(intervals_by_case) {
        let longest_ms = intervals_ms.iter().copied().fold(0.0, f64::max);
        let percentiles = Percentiles::from_samples(intervals_ms).unwrap();
        println!("{name}: {percentiles}, longest {longest_ms:.1}");
    }
}

fn record_workload(site: &TestSite, nodes: &[Process], workload: Workload) -> FrameRecording {
    match workload {
        Workload::Idle => FrameRecording::record(nodes, || sleep(MEASUREMENT_DURATION)),
        Workload::Requests { delay } => {
            let token = issue_token(site);
            FrameRecording::record(nodes, || poll_api(&token, delay))
        }
        Workload::Browser => {
            let browser = Browser::open(site, &format!("{CONSOLE_URL}#{}", issue_token(site)));
            browser.find_element("//li[@class='ok']");
            // Chromium is still busy starting when the page has loaded.
            sleep(MEASUREMENT_DURATION / 2);
            FrameRecording::record(nodes, || sleep(MEASUREMENT_DURATION))
        }
    }
}

pub fn issue_token(site: &TestSite) -> String {
    site.run("cave console token benchmark").trim().to_owned()
}

fn poll_api(token: &str, delay: Duration) {
    let end_time = now() + MEASUREMENT_DURATION;
    for path in ["api/status", "api/status", "api/thumbnails"].into_iter().cycle() {
        if now() >= end_time {
            break;
        }
        request_page(token, path);
        sleep(delay);
    }
}

/// Requests `path` from the console, and asserts that the request succeeds.
pub fn request_page(token: &str, path: &str) {
    let headers = [("authorization", &*format!("Bearer {token}"))];
    let response = send_request("GET", &format!("{CONSOLE_URL}{path}"), &headers, b"").unwrap();
    assert_eq!(response.status, 200, "GET /{path}: {}", response.body);
}
