//! The tests, as one binary so that wgpu is linked once. They make their own inputs, and need
//! Mesa's software Vulkan, Xvfb and Xorg's dummy driver, but no GPU or display.

mod animation;
mod app_drawing;
mod applications;
#[path = "../common/browser.rs"]
mod browser;
mod caches;
mod cluster_fixture;
mod commands;
mod config;
mod config_reload;
mod console;
mod deployment;
mod display;
mod doctor;
mod documentation;
mod edge_blending;
mod fault_recovery;
mod import;
mod large_scans;
mod load_failures;
mod lod;
mod lod_hierarchy;
mod model_errors;
#[expect(dead_code, reason = "the benchmarks use the other items")]
#[path = "../common/modelled_room/mod.rs"]
mod modelled_room;
mod module_graph;
mod navigation;
mod nodes;
mod prepared_cache;
mod projection_accuracy;
mod projector_calibration;
mod projector_regions;
mod render_fixture;
mod renderer;
mod rendering;
mod runtime_settings;
mod scanout;
mod scene_command;
mod scene_loading;
mod scene_transfer;
mod seams;
mod shading;
#[cfg(feature = "sim")]
mod sim;
mod slow_application;
mod stalled_logs;
mod store;
mod sun;
mod support;
mod test_patterns;
mod tracker_commands;
mod tracker_protocols;
mod tracker_sharing;
mod triangle_room;
mod up_down;
mod windows;
