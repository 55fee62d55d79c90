//! Rooms with modelled displays, measured at their flips.

use std::time::Duration;

use cave_test_support::random::for_each_seed;
use fastrand::Rng;

use crate::frame_lock::simulation::{
    BlockingPoint, DriverModel, LIGHT_DRAW_DURATION, ScanoutRoom, ScanoutScenario,
    ScanoutStatistics, SimulatedCluster, millis,
};
use crate::presentation::DisplayState;

const SMALL_ROOM: ScanoutRoom = ScanoutRoom {
    node_count: 4,
    refresh_rate: 60,
    driver: DriverModel {
        blocking_point: BlockingPoint::Acquire,
        image_count: 2,
        has_present_timing: false,
    },
};

/// Runs `scenario` with four nodes for each driver at 60 and 120 Hz, and briefly with 96 nodes.
fn check_scenario(
    scenario: ScanoutScenario,
    duration: Duration,
    is_acceptable: impl Fn(ScanoutRoom, &ScanoutStatistics) -> bool,
) {
    let mut rooms = vec![(ScanoutRoom { node_count: 96, ..SMALL_ROOM }, duration / 3)];
    for driver in DriverModel::list_all() {
        for refresh_rate in [60, 120] {
            rooms.push((ScanoutRoom { refresh_rate, driver, ..SMALL_ROOM }, duration));
        }
    }
    for (seed, (room, duration)) in rooms.into_iter().enumerate() {
        let statistics = room.run_scenario(scenario, duration, &mut Rng::with_seed(seed as u64));
        assert!(is_acceptable(room, &statistics), "seed {seed}: {room:?}: {statistics:#?}");
    }
}

/// Starts the small room for `scenario`, after `modify` has changed its nodes.
fn start_small_room(
    scenario: ScanoutScenario,
    random: &mut Rng,
    modify: impl FnOnce(&mut SimulatedCluster),
) -> SimulatedCluster {
    let mut cluster = SMALL_ROOM.create_cluster(scenario, random);
    modify(&mut cluster);
    cluster.start_room();
    cluster
}

impl SimulatedCluster {
    fn run_and_measure(&mut self, duration: Duration) -> ScanoutStatistics {
        let start_time = self.now;
        self.run_for(duration);
        self.measure_scanout(start_time)
    }

    fn get_display_state(&self, node: usize) -> DisplayState {
        self.nodes[node].windows[0].scheduler.get_state(self.nodes[node].read_clock(self.now))
    }
}

/// Asserts that `locked_fraction` of the windows show every frame within a refresh, at full rate.
#[track_caller]
fn assert_full_rate(statistics: ScanoutStatistics, locked_fraction: f64) {
    assert!(statistics.relative_frame_rate > 0.98, "{statistics:#?}");
    assert_eq!(statistics.within_refresh_fraction, 1.0, "{statistics:#?}");
    assert_eq!(statistics.locked_fraction, locked_fraction, "{statistics:#?}");
}

#[test]
fn unscheduled_presents_drift_over_a_refresh_apart() {
    for blocking_point in [BlockingPoint::Acquire, BlockingPoint::Present, BlockingPoint::Gpu] {
        let driver = DriverModel { blocking_point, image_count: 3, has_present_timing: false };
        let room = ScanoutRoom { driver, ..SMALL_ROOM };
        let mut cluster = room.create_cluster(ScanoutScenario::FreeRunning, &mut Rng::with_seed(1));
        for node in &mut cluster.nodes {
            node.frame_period = room.period().div_f64(1.002);
            node.windows[0].is_unscheduled = true;
        }
        cluster.start_room();
        cluster.run_for(millis(20_000));
        cluster.start_node(3);
        let statistics = cluster.run_and_measure(millis(20_000));
        println!("{blocking_point:?}: {statistics:#?}");
        assert!(statistics.within_refresh_fraction < 0.9);
        assert!(statistics.mean_latency_refreshes > 1.5);

        cluster.nodes[2].windows[0].display.is_blanked = true;
        assert!(cluster.run_and_measure(millis(20_000)).relative_frame_rate < 0.03);
    }
}

#[test]
fn free_running_displays_stay_within_one_refresh_through_faults() {
    check_scenario(ScanoutScenario::FreeRunningWithFaults, millis(12_000), |_, statistics| {
        statistics.within_refresh_fraction >= 0.999 && statistics.locked_fraction > 0.95
    });
}

#[test]
fn free_running_latency_is_below_one_refresh_plus_draw_time() {
    check_scenario(ScanoutScenario::FreeRunning, millis(6000), |room, statistics| {
        let max_latency = 1.0 + LIGHT_DRAW_DURATION.div_duration_f64(room.period());
        statistics.mean_latency_refreshes <= max_latency
            && statistics.horizon_error_refreshes <= 0.3
            && statistics.relative_frame_rate > 0.98
    });
}

#[test]
fn genlocked_displays_show_each_frame_on_the_same_refresh() {
    check_scenario(ScanoutScenario::Genlocked, millis(3000), |room, statistics| {
        statistics.same_refresh_fraction == 1.0
            && statistics.locked_fraction == 1.0
            && statistics.relative_frame_rate > 0.98
            && statistics.last_latency_refreshes <= 0.5
            && room.period().mul_f64(statistics.horizon_error_refreshes) <= millis(2)
    });
}

#[test]
fn hardware_barrier_keeps_frames_paired_despite_packet_loss() {
    check_scenario(ScanoutScenario::HardwareBarrier, millis(3000), |_, statistics| {
        statistics.same_refresh_fraction == 1.0
            && statistics.hardware_barrier_fraction == 1.0
            && statistics.relative_frame_rate > 0.9
    });
}

#[test]
fn blanked_display_does_not_slow_room() {
    check_scenario(ScanoutScenario::BlankedDisplay, millis(9000), |room, statistics| {
        statistics.relative_frame_rate > 0.97 && statistics.max_gap < room.period() * 6
    });
}

#[test]
fn three_windows_keep_full_rate() {
    check_scenario(ScanoutScenario::ThreeWindows, millis(3000), |_, statistics| {
        statistics.relative_frame_rate > 0.95 && statistics.locked_fraction == 1.0
    });
}

#[test]
fn hung_member_of_hardware_barrier_stops_others_for_under_250_ms() {
    for scenario in [ScanoutScenario::HungFollower, ScanoutScenario::HungLeader] {
        check_scenario(scenario, millis(1800), |_, statistics| statistics.max_gap < millis(250));
    }
}

#[test]
fn drawn_frame_is_discarded_if_leader_hangs_before_release() {
    for scenario in [ScanoutScenario::Genlocked, ScanoutScenario::HungLeader] {
        for_each_seed(10, |random| {
            let mut cluster = start_small_room(scenario, random, |_| {});
            let leader = cluster.leader();
            let follower = cluster.choose_follower(random);
            cluster.nodes[leader].draw_duration = millis(5);
            cluster.run_until_draw_ends(follower);
            cluster.clear_frame_history();
            cluster.suspend_node(leader);
            cluster.run_for(millis(1000));

            let followers = cluster.nodes_except(leader);
            cluster.assert_all_frames_locked(followers);
            assert_ne!(cluster.last_frame(follower).term.leader, leader);
        });
    }
}

#[test]
fn new_leader_does_not_activate_hardware_barrier_while_previous_leader_hangs() {
    for_each_seed(10, |random| {
        let mut cluster = start_small_room(ScanoutScenario::HardwareBarrier, random, |_| {});
        cluster.run_for(SMALL_ROOM.period().mul_f64(random.f64()));
        let leader = cluster.leader();
        let followers = cluster.nodes_except(leader);
        cluster.suspend_node(leader);
        while cluster.last_frame_among(followers).term.leader == leader {
            assert!(cluster.now < millis(10_000), "no follower became the leader");
            cluster.run_for(millis(1));
        }

        let statistics = cluster.run_and_measure(millis(1000));
        assert_eq!(statistics.same_refresh_fraction, 1.0, "{statistics:#?}");
        assert!(statistics.relative_frame_rate > 0.95, "{statistics:#?}");
    });
}

#[test]
fn hardware_barrier_returns_after_hang_and_restart() {
    for_each_seed(10, |random| {
        let mut cluster = start_small_room(ScanoutScenario::HardwareBarrier, random, |_| {});
        let node = random.usize(..4);
        for inject_fault in [SimulatedCluster::suspend_node, SimulatedCluster::kill_node] {
            inject_fault(&mut cluster, node);
            cluster.run_for(millis(random.u64(300..1000)));
            cluster.restore_node(node);
            cluster.run_for(millis(5000));
            let statistics = cluster.run_and_measure(millis(2000));
            assert_full_rate(statistics, 1.0);
            assert_eq!(statistics.same_refresh_fraction, 1.0);
            assert_eq!(statistics.hardware_barrier_fraction, 1.0);
        }
    });
}

#[test]
fn blanked_display_rejoins_by_itself() {
    for_each_seed(10, |random| {
        let scenarios = [ScanoutScenario::FreeRunning, ScanoutScenario::HardwareBarrier];
        let mut cluster = start_small_room(random.choice(scenarios).unwrap(), random, |_| {});
        let node = random.usize(..4);
        cluster.nodes[node].windows[0].display.is_blanked = true;
        cluster.run_for(millis(3000));
        assert_eq!(cluster.get_display_state(node), DisplayState::Stalled);
        assert_full_rate(cluster.run_and_measure(millis(3000)), 0.75);

        let display = &mut cluster.nodes[node].windows[0].display;
        display.is_blanked = false;
        cluster.run_for(millis(2500));
        assert_full_rate(cluster.run_and_measure(millis(3000)), 1.0);
    });
}

#[test]
fn much_slower_display_is_left_out_until_its_rate_changes() {
    for_each_seed(5, |random| {
        let mut cluster = start_small_room(ScanoutScenario::FreeRunning, random, |cluster| {
            cluster.nodes[0].windows[0].display.grid.period *= 2;
        });
        assert_full_rate(cluster.run_and_measure(millis(3000)), 0.75);
        assert_eq!(cluster.get_display_state(0), DisplayState::Slow);

        cluster.nodes[0].windows[0].display.grid.period /= 2;
        cluster.run_for(millis(2000));
        assert_full_rate(cluster.run_and_measure(millis(3000)), 1.0);
    });
}

#[test]
fn mixed_rates_run_at_the_lowest() {
    for_each_seed(5, |random| {
        let mut cluster = start_small_room(ScanoutScenario::FreeRunning, random, |cluster| {
            cluster.nodes[1].windows[0].display.grid.period = Duration::from_secs(1) / 50;
            cluster.nodes[2].windows[0].display.grid.period = Duration::from_secs(1) / 144;
        });
        assert_full_rate(cluster.run_and_measure(millis(3000)), 1.0);
    });
}

#[test]
fn draw_of_most_of_a_refresh_keeps_full_rate_with_two_images() {
    for_each_seed(10, |random| {
        let mut cluster = start_small_room(ScanoutScenario::FreeRunning, random, |cluster| {
            for node in &mut cluster.nodes {
                node.draw_duration = SMALL_ROOM.period().mul_f64(0.9);
            }
        });
        assert_full_rate(cluster.run_and_measure(millis(5000)), 1.0);
    });
}

#[test]
fn margin_grows_for_a_compositor_that_needs_frames_early() {
    for_each_seed(5, |random| {
        let mut cluster = start_small_room(ScanoutScenario::Genlocked, random, |cluster| {
            cluster.nodes[1].windows[0].display.latch_time = millis(7);
        });
        let statistics = cluster.run_and_measure(millis(3000));
        assert_full_rate(statistics, 1.0);
        assert_eq!(statistics.same_refresh_fraction, 1.0);
    });
}

#[test]
fn compositor_with_over_a_refresh_of_latency_keeps_full_rate() {
    for latch_fraction in [0.95, 1.05, 1.2, 1.5, 1.9] {
        let mut cluster =
            start_small_room(ScanoutScenario::Genlocked, &mut Rng::with_seed(0), |cluster| {
                let display = &mut cluster.nodes[1].windows[0].display;
                display.latch_time = SMALL_ROOM.period().mul_f64(latch_fraction);
                display.driver =
                    DriverModel { image_count: 3, has_present_timing: true, ..display.driver };
            });
        cluster.run_for(millis(40_000));
        cluster.nodes[1].windows[0].display.flips.clear();
        cluster.run_for(millis(10_000));
        let flip_count = cluster.nodes[1].windows[0].display.flips.len();
        assert!(flip_count > 540, "{flip_count} flips with a latch time of {latch_fraction}");
        assert_eq!(cluster.get_display_state(1), DisplayState::NoVsync, "{latch_fraction}");
    }
}

#[test]
fn rebooted_machine_with_another_clock_does_not_stop_room() {
    for_each_seed(20, |random| {
        let mut cluster = start_small_room(ScanoutScenario::FreeRunning, random, |_| {});
        let node = cluster.choose_follower(random);
        cluster.kill_node(node);
        cluster.run_for(millis(500));
        cluster.nodes[node].replace_clock(random);
        cluster.start_node(node);
        cluster.run_with_max_gap(millis(2000), cluster.nodes_except(node), millis(100));
        assert_full_rate(cluster.run_and_measure(millis(3000)), 1.0);
    });
}

#[test]
fn missed_refreshes_raise_lod_error_although_most_frames_are_fast() {
    for_each_seed(5, |random| {
        let mut cluster = start_small_room(ScanoutScenario::Genlocked, random, |_| {});
        // The network delays frames, so the draw times alone show no load.
        cluster.max_delay = millis(8);
        for node in &mut cluster.nodes {
            node.draw_duration = millis(10);
        }
        cluster.run_for(millis(4000));
        assert!(cluster.last_frame(0).state.lod_error_scale > 1.0);
    });
}

#[test]
fn slow_application_does_not_raise_lod_error() {
    for_each_seed(3, |random| {
        let mut cluster = start_small_room(ScanoutScenario::Genlocked, random, |cluster| {
            for node in &mut cluster.nodes {
                node.step_duration = millis(40);
            }
        });
        let statistics = cluster.run_and_measure(millis(3000));
        assert_eq!(statistics.same_refresh_fraction, 1.0);
        assert_eq!(cluster.last_frame(0).state.lod_error_scale, 1.0);
    });
}

#[test]
fn animation_time_advances_by_whole_refreshes() {
    let mut cluster = start_small_room(ScanoutScenario::Genlocked, &mut Rng::with_seed(0), |_| {});
    cluster.clear_frame_history();
    cluster.loss_rate = 0.05;
    cluster.run_for(millis(3000));
    for [earlier, later] in cluster.nodes[0].presented_frames.array_windows() {
        let refresh_count =
            (later.state.time - earlier.state.time).div_duration_f64(SMALL_ROOM.period());
        assert!((refresh_count - refresh_count.round()).abs() < 0.02, "{refresh_count}");
    }
}
