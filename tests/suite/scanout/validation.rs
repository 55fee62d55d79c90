//! Khronos validation with synchronization validation, which reports on standard output.

use std::fs;

use cave_test_support::assertions::assert_contains_all;

use crate::modelled_room::layer::{Driver, LayerStack, install_layer};
use crate::modelled_room::room::{ModelledRoom, Program, RoomOptions};
use crate::support::{TestSite, example_path};

/// Runs a node with two windows from its start to its exit.
fn assert_validation_is_silent(options: RoomOptions) {
    let wall_nodes = &["front", "front"];
    let mut room = ModelledRoom::start(RoomOptions {
        program: Program::Cave,
        wall_nodes,
        view_keys: "",
        ..options
    });
    if options.cluster_keys.contains("hardware") {
        room.wait_for_hardware_barrier();
    }
    let has_flips = !room.flips.read_entries().is_empty();
    assert_eq!(has_flips, options.layer_stack == LayerStack::ValidationOverDisplay);

    let node = room.processes.get_mut("front").unwrap();
    // The loader skips a layer that it cannot load.
    let mappings = fs::read_to_string(format!("/proc/{}/maps", node.id())).unwrap();
    assert!(mappings.contains("libVkLayer_khronos_validation"), "no validation; try `make setup`");
    node.send_signal("TERM");
    let exit_status = node.wait_for_exit();
    assert_eq!(node.read_stdout_lines().join("\n"), "");
    assert!(!node.read_stderr().contains("Validation"));
    assert!(exit_status.success(), "{exit_status}");
}

#[test]
fn node_is_valid_on_lavapipe() {
    assert_validation_is_silent(RoomOptions {
        layer_stack: LayerStack::Validation,
        ..RoomOptions::DEFAULT
    });
}

#[test]
fn node_is_valid_with_stereo_present_timing_and_the_hardware_barrier() {
    assert_validation_is_silent(RoomOptions {
        layer_stack: LayerStack::ValidationOverDisplay,
        driver: Driver { layer_count: 2, ..Driver::DEFAULT },
        wall_keys: "stereo = 'quad-buffer'",
        cluster_keys: "swap_barrier = 'hardware'",
        ..RoomOptions::DEFAULT
    });
}

#[test]
fn node_is_valid_with_two_images_one_queue_and_no_present_timing() {
    let driver = Driver::MINIMAL;
    let layer_stack = LayerStack::ValidationOverDisplay;
    assert_validation_is_silent(RoomOptions { layer_stack, driver, ..RoomOptions::DEFAULT });
}

#[test]
fn validation_reports_a_planted_invalid_call_and_a_planted_hazard() {
    let site = TestSite::empty();
    install_layer(&site, Driver::DEFAULT, &[]);
    for layer_stack in [LayerStack::Validation, LayerStack::ValidationOverDisplay] {
        let client =
            format!("{} {}", layer_stack.format_command_prefix(), example_path("vulkan_client"));
        let report = site.run(&format!("{client} invalid-call"));
        assert_contains_all(&report, &["Validation Error", "VUID-VkBufferCreateInfo-usage"]);
        let report = site.run(&format!("{client} write-hazard"));
        assert_contains_all(&report, &["Validation Error", "SYNC-HAZARD-WRITE-AFTER-WRITE"]);
    }
}
