//! Uploads of single files, several files and zip archives.

use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use cave_test_support::assertions::assert_contains_all;
use serde_json::json;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{Console, RED_MODEL, SHIFTED_MODEL, parse_body, read_response};
use crate::browser::Browser;
use crate::cluster_fixture::start_node;
use crate::support::wait_until;

const MATERIAL_MODEL: &str = "mtllib a.mtl\nusemtl red\nv -9 0 -3\nv 9 0 -3\nv 0 9 -3\nf 1 2 3\n";
const MATERIAL_LIBRARY: &str = "newmtl red\nKd 1 0 0\n";

fn select_files(console: &Console, browser: &Browser, files: &[(&str, &str)]) {
    let paths =
        files.iter().map(|(name, text)| console.site.write(name, text).display().to_string());
    browser.find_element("//button[. = 'Upload…'][not(@disabled)]");
    browser.send_keys("//input[@type = 'file']", &Vec::from_iter(paths).join("\n"));
}

fn create_zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        writer.start_file(name, SimpleFileOptions::default()).unwrap();
        writer.write_all(text.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn list_upload_directories(console: &Console) -> Vec<PathBuf> {
    let entries = fs::read_dir(console.site.path("cache/cave/uploads")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}

#[test]
fn page_uploads_a_model_and_names_the_cause_of_a_failure() {
    let console = Console::start();
    let browser = console.open_page();
    for (name, text, message) in [
        ("bad.obj", "f 1 2 9", "bad.obj"),
        ("empty.glb", "", "empty.glb is empty"),
        ("large.obj", &RED_MODEL.repeat(30), "The upload exceeds"),
    ] {
        select_files(&console, &browser, &[(name, text)]);
        browser.find_element(&format!("//p[@role = 'alert'][starts-with(., '{message}')]"));
    }
    select_files(&console, &browser, &[("scan 10:30 é.obj", SHIFTED_MODEL)]);
    browser.find_element("//p[. = 'Showing scan 10:30 é.obj.']");
    browser.find_element("//p[@role = 'alert'][@hidden]");
}

#[test]
fn page_warns_of_a_missing_file_until_it_is_uploaded_too() {
    let console = Console::start();
    let browser = console.open_page();
    select_files(&console, &browser, &[("a.obj", MATERIAL_MODEL)]);
    browser.find_element("//ul[@id = 'scene_warnings']/li[contains(., 'a.mtl')]");
    select_files(&console, &browser, &[("a.mtl", MATERIAL_LIBRARY), ("b.obj", MATERIAL_MODEL)]);
    browser.find_element("//p[. = 'Showing b.obj.']");
    browser.find_element("//ul[@id = 'scene_warnings'][not(li)]");
}

#[test]
fn page_asks_which_of_several_models_to_show() {
    let console = Console::start();
    let browser = console.open_page();
    select_files(&console, &browser, &[("a.obj", RED_MODEL), ("b.obj", SHIFTED_MODEL)]);
    browser.click("//dialog//button[. = 'b.obj']");
    browser.find_element("//p[. = 'Showing b.obj.']");
}

#[test]
fn zip_is_extracted_with_its_directories() {
    let console = Console::start();
    let model = MATERIAL_MODEL.replace("a.mtl", "../shared/a.mtl");
    let zip = create_zip(&[
        ("plant/a.obj", &model),
        ("shared\\a.mtl", MATERIAL_LIBRARY),
        ("__MACOSX/plant/._a.obj", "metadata"),
    ]);
    let body = parse_body(&console.send("POST", "api/upload?name=a.ZIP", &[], &zip));
    assert_eq!((&body["scene_name"], &body["warnings"]), (&json!("a.obj"), &json!([])), "{body}");
    assert_eq!(list_upload_directories(&console), [] as [PathBuf; 0]);
}

#[test]
fn invalid_zips_are_rejected() {
    let console = Console::start();
    let outside_path = console.site.path("outside.obj");
    for (zip, expected_status, message) in [
        (create_zip(&[("../../../../../outside.obj", RED_MODEL)]), 400, "not a valid file name"),
        (create_zip(&[(outside_path.to_str().unwrap(), RED_MODEL)]), 400, "not a valid file name"),
        (create_zip(&[("a.obj", &RED_MODEL.repeat(100))]), 413, "upload_mb"),
        (create_zip(&[("a.mtl", ""), ("b.mtl", "")]), 400, "no model"),
        (b"not a zip".to_vec(), 400, "cannot extract a.zip"),
    ] {
        assert!(zip.len() < 1000, "the archive itself must be within the limit");
        let response = console.send("POST", "api/upload?name=a.zip", &[], &zip);
        assert_eq!(response.status, expected_status, "{response:?}");
        assert_contains_all(&response.body, &[message]);
    }
    assert!(!outside_path.exists());
    console.assert_unchanged();
}

#[test]
fn api_rejects_an_upload_above_the_size_limit() {
    let console = Console::start();
    let large_model = RED_MODEL.repeat(30);
    for headers in [&[][..], &[("transfer-encoding", "chunked")]] {
        let status = console.post("api/upload?name=a.obj", headers, &large_model);
        assert_eq!(status, 413, "{headers:?}");
    }
    console.assert_unchanged();
}

#[test]
fn upload_is_private_and_is_removed_after_its_node_is_killed() {
    let mut console = Console::start();
    let _stream = console.start_post("api/upload?name=a.obj", 500, RED_MODEL);
    let directory = wait_until("the uploaded file", || {
        list_upload_directories(&console).pop().filter(|path| path.join("content/a.obj").exists())
    });
    for path in [&directory, directory.parent().unwrap()] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o700);
    }
    console.front.child.kill().unwrap();
    console.front.wait_for_exit();
    assert!(directory.exists());
    start_node(&console.site, "front").wait_for_stderr("serving the console");
    assert!(!directory.exists());
}

#[test]
fn starting_node_keeps_the_upload_of_another() {
    let console = Console::start();
    // The upload stays in progress by sending one more blank line at each poll.
    let mut stream = console.start_post("api/upload?name=a.obj", 1000, RED_MODEL);
    let mut sent_count = RED_MODEL.len();
    wait_until("the upload to start", || list_upload_directories(&console).pop());
    let desk = start_node(&console.site, "desk");
    wait_until("the second node's console", || {
        sent_count += stream.write(b"\n").unwrap();
        desk.read_stderr().contains("the console's address").then_some(())
    });
    stream.write_all("\n".repeat(1000 - sent_count).as_bytes()).unwrap();
    assert_contains_all(&read_response(stream), &["HTTP/1.1 200"]);
}
