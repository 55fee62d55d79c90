//! Poses and button presses, from whichever node receives them.

use cave_geometry::Pose;
use cave_room::config::Button;
use cave_room::tracking::{BodyRole, Predictor, SampleTiming, TrackingStatus};
use cave_test_support::random::for_each_seed;
use fastrand::Rng;
use glam::DVec3;

use crate::frame_lock::NodeId;
use crate::frame_lock::simulation::{SimulatedCluster, millis};
use crate::navigation::{ButtonSet, Controls, InputDevice};

fn send_buttons(cluster: &mut SimulatedCluster, node: NodeId, held: ButtonSet) {
    let controls = Controls { held, ..Controls::default() };
    cluster.call_lock(node, |lock, now| lock.handle_controls(now, InputDevice::Wand, controls));
}

/// Sends a random node one head position per millisecond, of which the last has an X of 99.
fn send_moving_head(cluster: &mut SimulatedCluster, random: &mut Rng) {
    let receiver = random.usize(..cluster.nodes.len());
    for index in 0..100 {
        cluster.send_head(receiver, DVec3::X * f64::from(index));
        cluster.run_for(millis(1));
    }
}

#[test]
fn pose_sent_to_any_node_reaches_every_wall() {
    for_each_seed(40, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        send_moving_head(&mut cluster, random);
        let age = cluster.last_frame(0).state.head.age.unwrap();
        assert!(age <= millis(3), "the pose is {age:?} old");
        cluster.run_for(millis(34));
        cluster.assert_consistent();
        for node in cluster.node_ids() {
            assert_eq!(cluster.last_frame(node).state.head.pose.position.x, 99.0);
        }
    });
}

#[test]
fn last_pose_survives_failover() {
    for_each_seed(40, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        send_moving_head(&mut cluster, random);
        cluster.run_for(millis(34));
        let leader = cluster.leader();
        cluster.kill_node(leader);
        cluster.run_for(millis(500));
        let head = cluster.last_frame_among(cluster.nodes_except(leader)).state.head;
        assert_eq!(head.pose.position.x, 99.0);
        assert_eq!(head.tracking, TrackingStatus::Held);
    });
}

#[test]
fn poses_queued_during_suspension_do_not_override_newer_ones() {
    for_each_seed(10, |random| {
        let mut cluster = SimulatedCluster::locked(3, random);
        let suspended_node = cluster.choose_follower(random);
        cluster.suspend_node(suspended_node);
        cluster.run_for(millis(500));
        cluster.send_head(cluster.leader(), DVec3::X);
        cluster.run_for(millis(50));
        cluster.restore_node(suspended_node);
        cluster.send_head(suspended_node, DVec3::Y);
        cluster.run_for(millis(150));
        cluster.assert_consistent();
        assert_eq!(cluster.last_frame(0).state.head.pose.position, DVec3::X);
    });
}

#[test]
fn press_takes_effect_once_despite_loss_failover_and_change_of_receiver() {
    for_each_seed(150, |random| {
        let mut cluster = SimulatedCluster::locked(4, random);
        cluster.set_packet_loss(0.1);
        let leader = cluster.leader();
        let kill_tick = random.usize(..60);
        let followers = Vec::from_iter(cluster.nodes_except(leader));
        // One node receives the wand, or two do, or another takes over while the button is down.
        let scenario = random.usize(..3);
        for tick in 0..150 {
            let receivers = match scenario {
                0 => &followers[..1],
                1 => &followers[..2],
                _ if tick < 100 => &followers[..1],
                _ => &followers[1..2],
            };
            let is_down = (10..110).contains(&tick);
            let held = if is_down { ButtonSet::only(Button::Mode) } else { ButtonSet::empty() };
            for &node in receivers {
                send_buttons(&mut cluster, node, held);
            }
            cluster.run_for(millis(10));
            if tick == kill_tick {
                cluster.kill_node(leader);
            }
        }
        for node in followers {
            let frames = cluster.nodes[node].presented_frames.iter();
            let mut modes: Vec<_> = frames.map(|frame| frame.state.navigation.is_walking).collect();
            modes.dedup();
            assert_eq!(modes, [Some(false), Some(true)]);
        }
    });
}

#[test]
fn button_held_across_controls_timeout_takes_effect_once() {
    let mut cluster = SimulatedCluster::locked(2, &mut Rng::with_seed(1));
    for _ in 0..2 {
        send_buttons(&mut cluster, 1, ButtonSet::only(Button::Mode));
        cluster.run_for(millis(900));
        assert_eq!(cluster.last_frame(0).state.navigation.is_walking, Some(true));
    }
}

#[test]
fn short_press_during_slow_update_takes_effect() {
    for_each_seed(20, |random| {
        let mut cluster = SimulatedCluster::locked(3, random);
        let leader = cluster.leader();
        cluster.nodes[leader].step_duration = millis(500);
        cluster.run_for(millis(random.u64(1000..1500)));
        let receiver = random.usize(..3);
        send_buttons(&mut cluster, receiver, ButtonSet::only(Button::Mode));
        cluster.run_for(millis(50));
        send_buttons(&mut cluster, receiver, ButtonSet::empty());
        cluster.run_for(millis(1100));
        assert_eq!(cluster.last_frame(0).state.navigation.is_walking, Some(true));
    });
}

#[test]
fn head_is_predicted_to_middle_of_display_time_for_any_step_and_draw_duration() {
    for_each_seed(12, |random| {
        let mut cluster = SimulatedCluster::locked(3, random);
        let mut predictor = Predictor::for_head();
        let receiver = random.usize(..3);
        let leader = cluster.leader();
        let start_time = cluster.now;
        cluster.nodes[random.usize(..3)].draw_duration = millis(random.u64(2..50));
        cluster.nodes[leader].step_duration = millis(random.u64(..15));
        // The head moves at 1 m/s, so an error of 1 mm corresponds to 1 ms.
        for _ in 0..1000 {
            let seconds = (cluster.now - start_time).as_secs_f64();
            predictor.push_sample(seconds, SampleTiming::default(), Pose::at(DVec3::X * seconds));
            let motion = predictor.estimate_motion().unwrap();
            cluster.call_lock(receiver, |lock, now| {
                lock.handle_motion(now, BodyRole::Head, motion, now);
            });
            cluster.run_for(millis(8));
        }
        let frame = cluster.last_frame(0);
        let expected_x = (frame.presented_at - start_time + millis(8)).as_secs_f64();
        let error = frame.state.head.pose.position.x - expected_x;
        assert!(error.abs() < 0.008, "{error} m at horizon {:?}", frame.state.prediction_horizon);
    });
}

#[test]
fn second_tracker_on_another_node_does_not_take_over_during_a_short_gap() {
    for_each_seed(10, |random| {
        let mut cluster = SimulatedCluster::locked(3, random);
        cluster.send_head(0, DVec3::X);
        cluster.run_for(millis(100));
        cluster.send_head(1, DVec3::NEG_X);
        cluster.run_for(millis(100));
        assert_eq!(cluster.last_frame(0).state.head.pose.position, DVec3::X);
        for _ in 0..100 {
            cluster.send_head(1, DVec3::NEG_X);
            cluster.run_for(millis(20));
        }
        assert_eq!(cluster.last_frame(0).state.head.pose.position, DVec3::NEG_X);
    });
}
