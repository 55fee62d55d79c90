//! Tokens, their revocation, and TLS.

use std::net::SocketAddr;
use std::process::Command;
use std::{env, fs, thread};

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::configs::BOX_ROOM;

use super::{Console, create_site, parse_body, wait_for_button, wait_for_node_card};
use crate::browser::{Browser, send_request};
use crate::cluster_fixture::start_node;
use crate::support::{TestSite, allocate_addresses, wait_until};

/// This environment variable is set in the process that runs inside the network namespace.
const ISOLATED_VARIABLE: &str = "CAVE_TEST_IS_ISOLATED";
/// The address of the namespace's own interface, from the range for benchmarks (RFC 2544).
const NAMESPACE_IP: &str = "198.18.7.1";

/// Returns the status code of a request with `token`.
#[track_caller]
fn request_with_token(address: SocketAddr, path: &str, token: &str) -> u16 {
    let url = format!("http://{address}/{path}");
    let headers = [("authorization", &*format!("Bearer {token}"))];
    wait_until(&url, || send_request("GET", &url, &headers, b"")).status
}

fn issue_token(site: &TestSite, name: &str) -> String {
    site.run(&format!("cave console token {name}")).trim().to_owned()
}

#[test]
fn room_with_a_key_requires_its_token_on_loopback() {
    let console = Console::start();
    let own_token = issue_token(&console.site, "script");
    let other_token = issue_token(&create_site(""), "script");
    for (token, expected_status) in [(own_token, 200), (other_token, 401), (String::new(), 401)] {
        for path in ["api/room", "api/thumbnails", "metrics"] {
            let status = request_with_token(console.address, path, &token);
            assert_eq!(status, expected_status, "{path} with {token:?}");
        }
    }
}

#[test]
fn room_without_a_key_requires_only_a_loopback_host() {
    let [address, node, tracker] = allocate_addresses();
    let site = TestSite::new(&format!(
        "{BOX_ROOM}[walls.front]\naddress = '{node}'\nresolution = [16, 16]\n\
         [tracker]\nlisten = '{tracker}'\n[console]\nlisten = '{address}'"
    ));
    let _node = start_node(&site, "front");
    assert_eq!(request_with_token(address, "api/room", ""), 200);
    let url = format!("http://{address}/api/room");
    assert_eq!(send_request("GET", &url, &[("host", "other.invalid")], b"").unwrap().status, 403);
    site.assert_fails("cave console token script", 2, &["cluster.key_file"]);
}

/// Returns a site with the room of `console`, but with its own state and its console at `address`.
fn create_second_machine(console: &Console, address: SocketAddr) -> TestSite {
    let site = TestSite::new(&console.site.read("cave.toml"));
    site.replace_in_config(&console.address.to_string(), &address.to_string());
    for name in ["cave.key", "own.obj"] {
        fs::copy(console.site.path(name), site.path(name)).unwrap();
    }
    site
}

#[test]
fn revocation_reaches_a_machine_that_was_off_and_outlasts_a_restart() {
    let console = Console::start();
    let [address] = allocate_addresses();
    let second_machine = create_second_machine(&console, address);
    let operator = create_second_machine(&console, address);
    let old_token = issue_token(&operator, "script");
    assert_contains_all(&operator.run("cave console revoke script"), &["desk, left"]);
    assert_eq!(request_with_token(console.address, "api/room", &old_token), 401);

    let desk = start_node(&second_machine, "desk");
    assert_eq!(request_with_token(address, "api/room", &old_token), 401);
    let new_token = issue_token(&console.site, "script");
    drop((desk, console.front));

    let _desk = start_node(&second_machine, "desk");
    for (token, expected_status) in [(&old_token, 401), (&new_token, 200), (&console.token, 200)] {
        assert_eq!(request_with_token(address, "api/room", token), expected_status, "{token}");
    }
    operator.run("cave console revoke");
    for token in [&new_token, &console.token] {
        assert_eq!(request_with_token(address, "api/room", token), 401, "{token}");
    }
}

#[test]
fn revocation_fails_while_no_node_runs() {
    create_site("").assert_fails("cave console revoke", 1, &["nothing was revoked"]);
}

/// Runs the calling test again in a new network namespace, where it calls `test`.
fn run_in_network_namespace(test: impl FnOnce()) {
    let site = TestSite::empty();
    if env::var_os(ISOLATED_VARIABLE).is_some() {
        site.run("ip link add room type veth peer name tablet");
        site.run(&format!("ip address add {NAMESPACE_IP}/24 dev room"));
        for interface in ["lo", "room", "tablet"] {
            site.run(&format!("ip link set {interface} up"));
        }
        return test();
    }
    let mut command = Command::new("unshare");
    if site.run("id -u").trim() != "0" {
        command.arg("--map-root-user");
    }
    command.arg("--net").arg(env::current_exe().unwrap()).env(ISOLATED_VARIABLE, "1");
    let output = command.args(["--exact", thread::current().name().unwrap()]).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

#[test]
fn tablet_controls_the_room_over_tls_until_its_link_is_revoked() {
    run_in_network_namespace(|| {
        let site = create_site("listen = '0.0.0.0:7490'");
        let front = start_node(&site, "front");
        front.wait_for_stderr("serving the console");
        let read_link = || site.run_json("cave console")["links"][0].as_str().unwrap().to_owned();
        let link = read_link();
        assert!(link.starts_with(&format!("https://{NAMESPACE_IP}:7490/#")), "{link}");

        let browser = Browser::open(&site, &link.replace("https:", "http:"));
        browser.emulate_tablet(1180, 820);
        wait_for_node_card(&browser, "front", "ok");
        assert_eq!(browser.execute_script("return location.protocol"), "https:");
        browser.drag("touch", "//button[. = 'Fade to black']", &[]);
        wait_for_button(&browser, "Fade to black", true);

        site.run("cave console revoke link");
        browser.find_element("//p[@role = 'alert'][contains(., 'revoked')]");
        browser.navigate(&read_link());
        wait_for_node_card(&browser, "front", "ok");
    });
}

#[test]
fn script_verifies_one_certificate_on_every_node_and_cannot_use_plain_http() {
    run_in_network_namespace(|| {
        let site = create_site(&format!("listen = '{NAMESPACE_IP}:7490'"));
        site.write("console.pem", site.run("cave console certificate"));
        let fingerprint = site.run("openssl x509 -in console.pem -noout -fingerprint -sha256");
        let (_, fingerprint) = fingerprint.trim().split_once('=').unwrap();
        assert_contains_all(&site.run("cave console"), &[fingerprint, "█▀▀▀▀▀█"]);
        let token = issue_token(&site, "script");
        for node_name in ["front", "desk"] {
            let node = start_node(&site, node_name);
            node.wait_for_stderr("serving the console");
            site.run(&format!(
                "curl --fail --noproxy * --cacert console.pem --connect-to ::{NAMESPACE_IP}:7490 \
                 --oauth2-bearer {token} https://cave-console/metrics"
            ));
            let url = format!("http://{NAMESPACE_IP}:7490/metrics");
            let headers = [("authorization", &*format!("Bearer {token}"))];
            let response = send_request("GET", &url, &headers, b"").unwrap();
            assert_eq!(response.status, 400);
            let message = parse_body(&response)["error"].to_string();
            assert_contains_all(&message, &[&url.replace("http:", "https:")]);
        }
    });
}
