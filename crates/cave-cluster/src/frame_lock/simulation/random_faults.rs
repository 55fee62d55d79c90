//! Randomised fault injection, followed by a check that the cluster recovers.

use std::time::Duration;

use fastrand::Rng;
use glam::DVec3;
use serde::{Deserialize, Serialize};

use super::display::{DriverModel, SimulatedDisplay};
use super::window::SimulatedWindow;
use super::{FIRST_OPERATOR_SCENE, SimulatedCluster, create_scene_id, millis};
use crate::app::{App, Drawing, Input};
use crate::frame::SceneChange;
use crate::frame_lock::{FrameLock, NodeSet};
use crate::presentation::RefreshGrid;

/// Larger clusters are headless, because displays slow the simulation.
const MAX_NODES_WITH_DISPLAYS: usize = 8;

/// An application whose state changes in every frame, and in every fifth frame by more than fits
/// in a datagram.
#[derive(Default, Serialize, Deserialize)]
pub struct MutatingApp {
    update_count: u64,
    payload: Vec<u8>,
}

impl App for MutatingApp {
    fn update(&mut self, _: &mut Input) {
        self.update_count += 1;
        self.payload.resize(3000, 0);
        let changed_length = if self.update_count.is_multiple_of(5) { 2000 } else { 10 };
        self.payload[..changed_length].fill(self.update_count as u8);
    }

    fn draw(&self, _: &mut Drawing) {}
}

/// Injects random faults into a simulated cluster of 2 to 96 nodes, then removes them. Returns the
/// number of nodes.
///
/// # Panics
///
/// Panics if an invariant of the protocol is violated, or if the nodes do not return to one lock.
pub fn run_random_faults(random: &mut Rng) -> usize {
    // The distribution favours small clusters, because large ones take far longer to simulate.
    let node_count = (2.0 * 48.5_f64.powf(random.f64().powi(3))) as usize;
    let mut cluster = SimulatedCluster::new(node_count, random).with_app::<MutatingApp>();
    for node in cluster.node_ids() {
        cluster.nodes[node].configured_scene = Some(create_scene_id(random.u8(1..3)));
        if node_count <= MAX_NODES_WITH_DISPLAYS && random.bool() {
            cluster.nodes[node].windows.push(create_random_window(random));
        }
        cluster.start_node(node);
        cluster.run_for(millis(random.u64(..=300 / node_count as u64)));
    }
    cluster.run_for(millis(random.u64(..700)));
    for _ in 0..random.usize(3..10) {
        inject_random_fault(&mut cluster, random);
        cluster.run_for(millis(random.u64(..500)));
    }
    remove_faults(&mut cluster);
    wait_for_stable_lock(&mut cluster);
    node_count
}

fn create_random_window(random: &mut Rng) -> SimulatedWindow {
    let grid =
        RefreshGrid { refresh_time: millis(random.u64(..16)), period: Duration::from_secs(1) / 60 };
    let drivers = DriverModel::list_all();
    let display = SimulatedDisplay::new(grid, drivers[random.usize(..drivers.len())]);
    let mut window = SimulatedWindow::new(display, random);
    window.supports_hardware_barrier = random.bool();
    window
}

fn inject_random_fault(cluster: &mut SimulatedCluster, random: &mut Rng) {
    let node_count = cluster.nodes.len();
    // Half of the faults hit a leader.
    let random_node = random.usize(..node_count);
    let leader = cluster.nodes[random_node].lock.as_ref().and_then(FrameLock::leader);
    let node = if random.bool() { leader.unwrap_or(random_node) } else { random_node };
    let random_nodes: NodeSet = cluster.node_ids().iter().filter(|_| random.bool()).collect();
    let group = random_nodes | NodeSet::single(node);
    let slow_duration = millis(if random.bool() { 50 } else { 3000 });
    match random.usize(..13) {
        0 => cluster.kill_node(node),
        1 => cluster.suspend_node(node),
        2 => cluster.start_node(node),
        3 => {
            for node in random_nodes {
                cluster.restore_node(node);
            }
        }
        4 => {
            for node in group {
                cluster.kill_node(node);
            }
        }
        5 => cluster.partition_network(group),
        6 => cluster.nodes[node].blocked_recipients = random_nodes,
        7 => cluster.restore_network(),
        8 => {
            cluster.loss_rate = 0.3 * random.f64();
            cluster.max_delay = millis(random.u64(1..40));
        }
        9 => cluster.nodes[node].draw_duration = slow_duration,
        10 => cluster.nodes[node].step_duration = slow_duration,
        11 => cluster.send_head(node, DVec3::X * random.f64()),
        _ => {
            let scene_state = cluster.nodes[node].lock.as_ref().and_then(FrameLock::scene_state);
            cluster.request_scene_change(SceneChange {
                serial: scene_state.map_or(0, |state| state.next_serial()),
                scene: create_scene_id(FIRST_OPERATOR_SCENE + random.u8(..3)),
            });
        }
    }
}

/// Restores every node and link, but leaves a little packet loss.
fn remove_faults(cluster: &mut SimulatedCluster) {
    cluster.loss_rate = 0.02;
    cluster.max_delay = millis(1);
    cluster.restore_network();
    for node in &mut cluster.nodes {
        node.draw_duration = millis(2);
        node.step_duration = millis(1);
    }
    for node in cluster.node_ids() {
        cluster.restore_node(node);
    }
}

fn wait_for_stable_lock(cluster: &mut SimulatedCluster) {
    let deadline = cluster.now + millis(40_000);
    let mut consecutive_checks = 0;
    while consecutive_checks < 3 {
        assert!(cluster.now < deadline, "{} nodes are not in lock after 40 s", cluster.nodes.len());
        cluster.run_for(millis(100));
        consecutive_checks = if cluster.is_in_lock() { consecutive_checks + 1 } else { 0 };
    }
}
