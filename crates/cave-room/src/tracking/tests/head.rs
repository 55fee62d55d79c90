//! The displayed head's transitions, and the simulated head.

use std::time::Duration;

use cave_geometry::Pose;
use cave_test_support::configs::format_four_wall_config;
use glam::{DVec3, dvec3};

use crate::config::tests::parse_config;
use crate::tracking::{HeadState, PoseSample, TrackingStatus, simulate_head_pose};

const REST_POSITION: DVec3 = dvec3(0.0, 1.7, 0.0);
const LEFT_POSITION: DVec3 = dvec3(-1.0, 1.7, 0.0);
const RIGHT_POSITION: DVec3 = dvec3(1.0, 1.7, 0.0);
const FRAME_PERIOD: Duration = Duration::from_millis(10);

/// Returns the head state of each frame. `get_position` gives the sample that arrives in a frame.
fn run_frames(frame_count: usize, get_position: impl Fn(usize) -> Option<DVec3>) -> Vec<HeadState> {
    let rest_pose = Pose::at(REST_POSITION);
    let mut head = HeadState::at_rest(rest_pose);
    let mut latest_sample: Option<PoseSample> = None;
    let mut states = Vec::new();
    for frame in 0..frame_count {
        if let Some(position) = get_position(frame) {
            latest_sample = Some(PoseSample { pose: Pose::at(position), age: Duration::ZERO });
        } else if let Some(sample) = &mut latest_sample {
            sample.age += FRAME_PERIOD;
        }
        head = head.advance(FRAME_PERIOD, latest_sample, rest_pose);
        states.push(head);
    }
    states
}

/// Tracks the head on the left for 10 frames, and on the right from `resume_frame` on.
fn run_interruption(resume_frame: usize) -> Vec<HeadState> {
    run_frames(resume_frame + 50, |frame| match frame {
        ..10 => Some(LEFT_POSITION),
        _ => (frame >= resume_frame).then_some(RIGHT_POSITION),
    })
}

#[track_caller]
fn assert_state(state: HeadState, tracking: TrackingStatus, position: DVec3) {
    assert_eq!((state.tracking, state.pose.position), (tracking, position));
}

fn measure_max_step(states: &[HeadState]) -> f64 {
    let steps = states.windows(2).map(|pair| pair[0].pose.position.distance(pair[1].pose.position));
    steps.fold(0.0, f64::max)
}

#[test]
fn head_is_at_rest_before_the_first_sample() {
    let state = run_frames(10, |_| None)[9];
    assert_state(state, TrackingStatus::Lost, REST_POSITION);
    assert_eq!(state.age, None);
}

#[test]
fn live_head_equals_the_latest_sample() {
    let get_position = |frame: usize| DVec3::X * (frame % 7) as f64;
    let states = run_frames(50, |frame| (frame >= 10).then(|| get_position(frame)));
    for (frame, &state) in states.iter().enumerate().skip(10) {
        assert_state(state, TrackingStatus::Live, get_position(frame));
    }
}

#[test]
fn untracked_head_is_held_and_then_moves_to_rest() {
    let states = run_interruption(600);
    assert_state(states[90], TrackingStatus::Held, LEFT_POSITION);
    assert_state(states[500], TrackingStatus::Lost, REST_POSITION);
}

#[test]
fn head_moves_smoothly_when_tracking_stops_and_resumes() {
    // Tracking resumes while the head is held, while it moves to rest, and once it is at rest.
    for resume_frame in [100, 300, 600] {
        let states = run_interruption(resume_frame);
        assert_state(states[resume_frame + 40], TrackingStatus::Live, RIGHT_POSITION);
        let untracked_step = measure_max_step(&states[..=resume_frame]);
        assert!(untracked_step < 0.01, "{untracked_step} m before frame {resume_frame}");
        let recovery_step = measure_max_step(&states[resume_frame..]);
        assert!(recovery_step < 0.11, "{recovery_step} m after frame {resume_frame}");
    }
}

#[test]
fn sample_after_a_long_interruption_has_no_transition() {
    let states = run_frames(6001, |frame| (frame % 6000 == 0).then_some(DVec3::ONE));
    assert_state(states[5999], TrackingStatus::Lost, REST_POSITION);
    assert_state(states[6000], TrackingStatus::Live, DVec3::ONE);
}

#[test]
fn simulated_head_stays_inside_a_narrow_room() {
    let config = parse_config(&format_four_wall_config("").replace("width = 3", "width = 1"));
    let x_positions = (0..130)
        .map(|step| simulate_head_pose(&config, Duration::from_millis(100) * step).position.x);
    let min_x = x_positions.clone().fold(0.0, f64::min);
    let max_x = x_positions.fold(0.0, f64::max);
    assert!(min_x > -0.4, "the head reaches x = {min_x}");
    assert!((0.2..0.4).contains(&max_x), "the head reaches x = {max_x}");
}
