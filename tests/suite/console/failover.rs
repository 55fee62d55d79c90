//! The page while nodes are killed or suspended.

use super::{Console, wait_for_button, wait_for_node_card};
use crate::browser::Browser;
use crate::cluster_fixture::start_node;
use crate::support::wait_until_true;

const STALE_SUMMARY: &str = "//p[@id = 'summary'][contains(., 'stale')]";

#[test]
fn page_shows_a_killed_leader_as_failed_until_it_restarts() {
    let mut console = Console::start();
    let desk = start_node(&console.site, "desk");
    desk.wait_for_locked_frames(1);
    let browser = console.open_page();
    wait_for_node_card(&browser, "front", "ok");

    // `front` is the leader and serves the page, so `desk` has to take over both roles.
    console.front.child.kill().unwrap();
    wait_for_node_card(&browser, "front", "error");
    let script = "return getComputedStyle(document.querySelector('li.error')).borderLeftColor";
    assert_eq!(browser.execute_script(script), "rgb(255, 92, 92)");
    desk.wait_for_stderr("serving the console");

    console.front = start_node(&console.site, "front");
    wait_for_node_card(&browser, "front", "ok");
}

#[test]
fn page_marks_an_outage_and_clears_its_errors_afterwards() {
    let mut console = Console::start();
    let browser = console.open_page();
    console.front.child.kill().unwrap();
    browser.find_element(STALE_SUMMARY);
    wait_for_node_card(&browser, "front", "unknown");
    let text = browser.execute_script("return document.body.innerText").to_string();
    assert!(!text.contains("lock") && !text.contains("Showing"), "{text}");
    browser.click("//button[. = 'Fade to black']");

    console.front = start_node(&console.site, "front");
    wait_for_node_card(&browser, "front", "ok");
    browser.find_element("//p[@role = 'alert'][@hidden]");
}

#[test]
fn another_node_serves_the_page_while_its_server_is_suspended() {
    let console = Console::start();
    let desk = start_node(&console.site, "desk");
    desk.wait_for_locked_frames(1);
    desk.wait_for_stderr("the console's address");
    let browser = console.open_page();

    console.front.send_signal("STOP");
    wait_for_node_card(&browser, "front", "error");
    browser.click("//button[. = 'Fade to black']");
    wait_for_button(&browser, "Fade to black", true);
    console.front.send_signal("CONT");
    wait_for_node_card(&browser, "front", "ok");
}

/// Waits until two status requests that the page sends from now on have timed out, which takes
/// longer than the deadline of a press.
fn wait_for_failed_polls(browser: &Browser) {
    browser.execute_script(
        "window.failedPollCount = 0;
        const sendRequest = fetch;
        window.fetch = (path, options) => sendRequest(path, options).catch((error) => {
            if (path === 'api/status') failedPollCount++;
            throw error;
        });",
    );
    wait_until_true("two failed polls", || {
        browser.execute_script("return failedPollCount >= 2") == true
    });
}

#[test]
fn press_does_not_act_when_a_suspended_node_resumes() {
    let console = Console::start();
    let browser = console.open_page();
    console.front.send_signal("STOP");
    browser.click("//button[. = 'Fade to black']");
    wait_for_failed_polls(&browser);
    browser.find_element(STALE_SUMMARY);

    console.front.send_signal("CONT");
    wait_for_node_card(&browser, "front", "ok");
    browser.click("//button[. = 'Freeze head']");
    wait_for_button(&browser, "Freeze head", true);
    console.assert_unchanged();
}
