//! What the page shows of a running room, and its controls.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cave_test_support::assertions::assert_contains_all;
use serde_json::{Value, json};

use super::{Console, MARKUP_NAME, SHIFTED_MODEL, parse_body, wait_for_button};
use crate::browser::Browser;
use crate::support::wait_until_true;

const SLIDER: &str = "//input[@id = 'separation']";

/// Waits until `predicate` accepts the RGB colour of the front wall, beside the head marker.
#[track_caller]
fn wait_for_thumbnail(browser: &Browser, description: &str, predicate: fn([i32; 3]) -> bool) {
    const SCRIPT: &str = "const { width, height } = room;
        const { data } = room.getContext('2d').getImageData(width / 2 + 30, height / 2, 1, 1);
        return [...data.slice(0, 3)];";
    wait_until_true(&format!("a {description} thumbnail"), || {
        predicate(serde_json::from_value(browser.execute_script(SCRIPT)).unwrap())
    });
}

#[test]
fn page_changes_the_scene_and_settings() {
    let console = Console::start();
    let browser = console.open_page();
    wait_for_thumbnail(&browser, "blue", |[red, _, blue]| blue > red + 80);
    browser.click(&format!("//button[. = '{MARKUP_NAME}']"));
    wait_until_true("the jump to the viewpoint", || {
        console.front.last_frame().is_some_and(|entry| entry.viewpoint.position.x == 1.0)
    });

    browser.click("//option[. = 'plant/<b>red.obj']");
    browser.click("//button[. = 'Show']");
    browser.find_element("//p[. = 'Showing <b>red.obj.']");
    wait_for_thumbnail(&browser, "red", |[red, _, blue]| red > blue + 80);

    browser.click("//button[. = 'white']");
    browser.find_element("//button[. = 'white'][@aria-pressed = 'true']");
    wait_for_thumbnail(&browser, "white", |[_, green, _]| green > 240);

    browser.click("//button[. = 'Fade to black']");
    wait_for_thumbnail(&browser, "black", |[_, green, _]| green < 5);
    // The buttons show the active settings, so the page omits the notes about them.
    let notes = browser.execute_script("return document.getElementById('notes').textContent");
    assert_eq!(notes, "");

    assert_eq!(browser.execute_script("return document.title"), MARKUP_NAME);
    assert_eq!(browser.execute_script("return document.querySelectorAll('i, b').length"), 0);
}

#[test]
fn page_shows_a_scene_that_was_loaded_elsewhere_with_its_warnings() {
    let console = Console::start();
    let browser = console.open_page();
    browser.click("//option[. = 'plant/<b>red.obj']");
    browser.click("//button[. = 'Show']");
    browser.find_element("//p[. = 'Showing <b>red.obj.']");

    console.site.write("other.obj", format!("mtllib absent.mtl\n{SHIFTED_MODEL}"));
    assert_contains_all(&console.site.run("cave load other.obj"), &["absent.mtl"]);
    assert_contains_all(&console.site.run("cave status"), &["absent.mtl"]);
    browser.find_element("//p[. = 'Showing other.obj.']");
    browser.find_element("//ul[@id = 'scene_warnings']/li[contains(., 'absent.mtl')]");
    assert_eq!(browser.execute_script("return scenes.value"), "");
    browser.find_element("//button[. = 'Show'][@disabled]");

    console.site.run("cave load");
    browser.find_element("//ul[@id = 'scene_warnings'][not(li)]");
}

#[test]
fn page_and_status_show_the_tool_and_the_viewpoint() {
    let console = Console::start();
    let browser = console.open_page();
    wait_for_button(&browser, "start", true);
    browser.click("//button[. = 'measure']");
    browser.click(&format!("//button[. = '{MARKUP_NAME}']"));
    wait_for_button(&browser, "measure", true);
    wait_for_button(&browser, MARKUP_NAME, true);
    wait_for_button(&browser, "start", false);
    let expected = ["tool `measure`", &format!("viewpoint {MARKUP_NAME:?}")];
    assert_contains_all(&console.site.run("cave status"), &expected);

    console.site.run("cave tell no-tool");
    wait_for_button(&browser, "measure", false);
    // The room stays where it is, which is then no viewpoint.
    console.site.replace_in_config("position = [1, 0, 0]", "position = [2, 0, 0]");
    wait_for_button(&browser, MARKUP_NAME, false);
}

#[test]
fn thumbnail_of_a_stereo_wall_shows_both_eyes() {
    let console = Console::start();
    console.site.run("cave pattern eyes");
    wait_until_true("L and R", || find_letter_sides(&console) == Some([-1, 1]));
    console.site.run("cave set --swap-eyes on");
    wait_until_true("R and L", || find_letter_sides(&console) == Some([1, -1]));
}

/// Returns -1 for each half of the thumbnail whose text is left of its centre, as the letter L is,
/// and 1 for one whose text is right of it, as R is.
fn find_letter_sides(console: &Console) -> Option<[i32; 2]> {
    let thumbnails = parse_body(&console.get("api/thumbnails"));
    let (_, encoded) = thumbnails[0]["image"].as_str()?.split_once(',')?;
    let jpeg = BASE64_STANDARD.decode(encoded).unwrap();
    let image = image::load_from_memory(&jpeg).unwrap().into_luma8();
    let mut counts = [0_i32; 4];
    for (x, _, pixel) in image.enumerate_pixels() {
        counts[(4 * x / image.width()) as usize] += i32::from(pixel[0] > 128);
    }
    // The word "mono" in the middle of the image would cover the inner quarters too.
    let is_split =
        image.rows().all(|mut row| row.nth(image.width() as usize / 2).unwrap()[0] < 128);
    is_split.then_some([counts[1] - counts[0], counts[3] - counts[2]].map(i32::signum))
}

#[track_caller]
fn wait_for_slider(browser: &Browser, millimetres: u32) {
    browser.find_element(&format!("//output[. = '{millimetres} mm']"));
    assert_eq!(browser.execute_script("return separation.valueAsNumber"), millimetres);
}

#[test]
fn slider_follows_the_room_after_a_drag_that_returns_to_its_start() {
    let console = Console::start();
    console.site.run("cave set --eye-separation 0mm");
    let browser = console.open_page();
    wait_for_slider(&browser, 0);
    browser.drag("mouse", SLIDER, &[[30, 0], [-150, 0]]);
    console.site.run("cave set --eye-separation 100mm");
    wait_for_slider(&browser, 100);
}

#[test]
fn touch_scrolls_over_the_slider_and_drags_along_it() {
    let console = Console::start();
    let configured = console.fetch_status()["eye_separation_mm"].clone();
    let browser = console.open_page();
    browser.emulate_tablet(1024, 500);
    browser.execute_script("onscrollend = () => { window.hasScrolled = scrollY > 0 }");
    browser.drag("touch", SLIDER, &[[0, -10], [1, -30], [3, -60], [5, -90]]);
    // The page keeps scrolling after the release, which would move the button away from the click.
    wait_until_true("the scroll to end", || {
        browser.execute_script("return window.hasScrolled") == true
    });
    // This press follows any request that the scroll has caused.
    browser.click("//button[. = 'Freeze head']");
    wait_for_button(&browser, "Freeze head", true);
    assert_eq!(console.fetch_status()["eye_separation_mm"], configured);

    browser.execute_script("scrollTo(0, 0)");
    browser.drag("touch", SLIDER, &[[-20, 0], [-60, 0], [-150, 0]]);
    wait_until_true("the drag", || console.fetch_status()["eye_separation_mm"] == 0.0);
    browser.click("//button[. = 'Reset'][not(@disabled)]");
    wait_until_true("the reset", || console.fetch_status()["eye_separation_mm"] == configured);
}

#[test]
fn sun_controls_change_the_direction_and_the_local_time() {
    let console = Console::start();
    let browser = console.open_page();
    let wait_for_sun = |key: &str, expected: Value| {
        wait_until_true(&format!("{key} {expected}"), || {
            console.fetch_status()["sun"][key] == expected
        });
    };
    browser.find_element("//output[. = '33°']");
    browser.execute_script("sun_elevation.scrollIntoView({ block: 'center' })");
    browser.drag("mouse", "//input[@id = 'sun_elevation']", &[[40, 0], [80, 0]]);
    wait_until_true("the drag", || {
        console.fetch_status()["sun"]["elevation"].as_f64() > Some(36.0)
    });

    console.site.run("cave set --sun-time 2027-06-21T15:00-07:00 --latitude 40 --longitude -105");
    browser.find_element("//output[. = '15:00']");
    browser.execute_script("sun_time.value = 545; sun_time.dispatchEvent(new Event('change'))");
    wait_for_sun("time", json!("2027-06-21T09:05:00-07:00"));
    browser.find_element("//output[. = '09:05']");
    browser.execute_script(
        "sun_date.value = '2027-12-24'; sun_date.dispatchEvent(new Event('change'))",
    );
    wait_for_sun("time", json!("2027-12-24T09:05:00-07:00"));
    browser.click("//button[. = 'Reset sun']");
    wait_for_sun("elevation", json!(33.06));
}

#[test]
fn lost_tracking_is_highlighted() {
    const SCRIPT: &str = "return getComputedStyle(tracking).backgroundColor";
    let console = Console::start();
    let tracker = console.site.spawn("tracker", "cave track simulate");
    let browser = console.open_page();
    browser.find_element("//p[. = 'tracking live']");
    drop(tracker);
    browser.find_element("//p[. = 'tracking lost']");
    assert_eq!(browser.execute_script(SCRIPT), "rgb(255, 92, 92)");
}

#[test]
fn controls_stay_in_view_and_in_position_during_an_outage() {
    const SCRIPT: &str = "return [...controls.querySelectorAll('button')].map((button) => {
        const { x, y, width, height } = button.getBoundingClientRect();
        const isVisible = document.elementFromPoint(x + width / 2, y + height - 1) === button;
        return { label: button.textContent, x, y, isVisible };
    })";
    let mut console = Console::start();
    let browser = console.open_page();
    let read_layouts = || {
        [[1024, 700], [820, 1180]].map(|[width, height]| {
            browser.emulate_tablet(width, height);
            browser.execute_script(SCRIPT)
        })
    };
    let layouts = read_layouts();
    for button in layouts.iter().flat_map(|layout| layout.as_array().unwrap()) {
        assert_eq!(button["isVisible"], true, "{button}");
    }
    console.front.child.kill().unwrap();
    browser.find_element("//p[@role = 'alert'][not(@hidden)]");
    assert_eq!(read_layouts(), layouts);
}
