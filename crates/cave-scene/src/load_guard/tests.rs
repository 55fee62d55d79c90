use std::assert_matches;
use std::sync::mpsc::sync_channel;
use std::time::Duration;

use cave_geometry::Aabb;
use cave_test_support::assertions::assert_contains_all;
use cave_test_support::directory::TestDirectory;
use glam::DVec3;
use rayon::prelude::*;

use super::*;
use crate::bvh::Bvh;
use crate::model::Model;
use crate::placement::PlacedScene;
use crate::prepare::{PrepareSettings, prepare_scene};

const TEST_TIMEOUT: Duration = Duration::from_secs(60);
const TRIANGLE: &str = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n";

/// Runs `stage` in a load that is already cancelled, and returns whether it ran to its end.
fn completes_after_cancellation(stage: impl FnOnce() + Send + 'static) -> bool {
    let (sender, completion) = sync_channel(1);
    let task = move || {
        while !is_load_cancelled() {
            std::thread::yield_now();
        }
        stage();
        _ = sender.send(());
    };
    assert_matches!(run_cancellable_load(|| true, task), Err(LoadAbort::Cancelled));
    completion.recv().is_ok()
}

#[test]
fn every_stage_stops_when_it_is_cancelled() {
    assert!(completes_after_cancellation(|| {}), "a stage without checks was stopped");

    let directory = TestDirectory::empty();
    let path = directory.write("a.obj", TRIANGLE);
    let scene = PlacedScene::from_model(Model::load(&path, &|_| {}).unwrap());
    assert!(!completes_after_cancellation(move || _ = Model::load(&path, &|_| {})), "reading");
    let prepare = || _ = prepare_scene(scene, None, &PrepareSettings::default());
    assert!(!completes_after_cancellation(prepare), "preparation");
    let build_bvh = || _ = Bvh::<4>::build(100, |_| Aabb::around([DVec3::ZERO]));
    assert!(!completes_after_cancellation(build_bvh), "BVH construction");
}

#[test]
fn cancelled_load_that_never_checks_does_not_delay_the_next_one() {
    let (unblock, blocked) = sync_channel::<()>(0);
    let result = run_cancellable_load(|| true, move || _ = blocked.recv_timeout(TEST_TIMEOUT));
    assert_matches!(result, Err(LoadAbort::Cancelled));
    assert_matches!(run_cancellable_load(|| false, check_cancellation), Ok(()));
    assert_eq!(unblock.send(()), Ok(()), "the first load has ended");
}

#[test]
fn panic_on_a_worker_thread_is_an_error() {
    let task = || (0..100).into_par_iter().for_each(|index| assert!(index != 99, "index {index}"));
    let error = run_cancellable_load(|| false, task).unwrap_err();
    assert_eq!(error.to_string(), "internal error: index 99");
}

#[test]
#[cfg(target_os = "linux")]
fn reservation_beyond_the_available_memory_fails_the_load() {
    let task = || (0..100).into_par_iter().for_each(|_| reserve_memory("the test", 1 << 50));
    let message = run_load(task).unwrap_err().to_string();
    assert_contains_all(&message, &["not enough memory for the test: 1073741824 MiB"]);
}
