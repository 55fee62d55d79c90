//! Rooms with modelled displays, and the faults under which their scan-out is measured.

use std::time::Duration;

use fastrand::Rng;

use super::display::{DriverModel, SimulatedDisplay};
use super::scanout_statistics::ScanoutStatistics;
use super::window::SimulatedWindow;
use super::{SimulatedCluster, millis};
use crate::frame_lock::{FrameLock, NodeId};
use crate::presentation::RefreshGrid;

/// The time that each node takes to draw the scenarios' light scene.
pub const LIGHT_DRAW_DURATION: Duration = millis(1);
/// The difference between the highest and lowest rate of free-running displays.
const RATE_SPREAD: f64 = 1e-3;
/// The time that a room gets to start, before it is measured.
const STARTUP_DURATION: Duration = millis(2000);

/// What happens in a measured room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScanoutScenario {
    /// The displays have random phases, and rates that are 0.1% apart.
    FreeRunning,
    /// As `FreeRunning`, while 5% of the packets are lost and a follower and the leader restart.
    FreeRunningWithFaults,
    /// The displays refresh together.
    Genlocked,
    /// As `Genlocked`, with the hardware barrier, while 5% of the packets are lost.
    HardwareBarrier,
    /// As `FreeRunning`, with one display blanked.
    BlankedDisplay,
    /// As `FreeRunning`, with three windows on each node.
    ThreeWindows,
    /// A follower in the hardware barrier is suspended between a release and its present.
    HungFollower,
    /// The leader is suspended while it is in the hardware barrier.
    HungLeader,
}

impl ScanoutScenario {
    fn uses_hardware_barrier(self) -> bool {
        matches!(self, Self::HardwareBarrier | Self::HungFollower | Self::HungLeader)
    }
}

/// A room for a [`ScanoutScenario`].
#[derive(Clone, Copy, Debug)]
pub struct ScanoutRoom {
    /// The number of nodes.
    pub node_count: usize,
    /// The nominal refresh rate in Hz.
    pub refresh_rate: u32,
    /// The driver of every node.
    pub driver: DriverModel,
}

impl ScanoutRoom {
    /// Returns the nominal refresh period.
    pub fn period(self) -> Duration {
        Duration::from_secs(1) / self.refresh_rate
    }

    /// Starts the room, and measures `scenario` for `duration`.
    pub fn run_scenario(
        self,
        scenario: ScanoutScenario,
        duration: Duration,
        random: &mut Rng,
    ) -> ScanoutStatistics {
        let mut cluster = self.create_cluster(scenario, random);
        cluster.start_room();
        cluster.run_for(self.period().mul_f64(random.f64()));
        let leader = cluster.nodes[0].lock.as_ref().and_then(FrameLock::leader).unwrap_or(0);
        let follower = (leader + random.usize(1..self.node_count)) % self.node_count;
        if scenario == ScanoutScenario::HungFollower {
            cluster.run_until_draw_ends(follower);
        }
        let start_time = cluster.now;
        match scenario {
            ScanoutScenario::FreeRunningWithFaults => {
                cluster.loss_rate = 0.05;
                for node in [follower, leader] {
                    cluster.run_for(duration / 4);
                    cluster.kill_node(node);
                    cluster.run_for(millis(300));
                    cluster.start_node(node);
                }
            }
            ScanoutScenario::HardwareBarrier => cluster.loss_rate = 0.05,
            ScanoutScenario::BlankedDisplay => {
                cluster.nodes[random.usize(..self.node_count)].windows[0].display.is_blanked = true;
            }
            ScanoutScenario::HungFollower => cluster.suspend_node(follower),
            ScanoutScenario::HungLeader => cluster.suspend_node(leader),
            _ => {}
        }
        cluster.run_for((start_time + duration).saturating_sub(cluster.now));
        cluster.measure_scanout(start_time)
    }

    /// Creates the stopped nodes of `scenario`, with their displays.
    pub(in crate::frame_lock) fn create_cluster(
        self,
        scenario: ScanoutScenario,
        random: &mut Rng,
    ) -> SimulatedCluster {
        let is_genlocked =
            scenario == ScanoutScenario::Genlocked || scenario.uses_hardware_barrier();
        let window_count = if scenario == ScanoutScenario::ThreeWindows { 3 } else { 1 };
        let mut cluster = SimulatedCluster::new(self.node_count, random);
        let mut grid = RefreshGrid { refresh_time: Duration::ZERO, period: self.period() };
        for (index, node) in cluster.nodes.iter_mut().enumerate() {
            node.frame_period = self.period();
            node.step_duration = Duration::from_micros(100);
            node.draw_duration = LIGHT_DRAW_DURATION;
            for _ in 0..window_count {
                if !is_genlocked {
                    let rate_offset = RATE_SPREAD * index as f64 / (self.node_count - 1) as f64;
                    grid.period = self.period().div_f64(1.0 + rate_offset);
                    grid.refresh_time = self.period().mul_f64(random.f64());
                }
                let display = SimulatedDisplay::new(grid, self.driver);
                let mut window = SimulatedWindow::new(display, random);
                window.supports_hardware_barrier = scenario.uses_hardware_barrier();
                node.windows.push(window);
            }
        }
        cluster
    }
}

impl SimulatedCluster {
    /// Starts all nodes, and runs until they are in lock.
    pub(in crate::frame_lock) fn start_room(&mut self) {
        for node in self.node_ids() {
            self.start_node(node);
        }
        self.run_for(STARTUP_DURATION);
    }

    /// Runs until `node` has drawn a frame that it has not presented, or for at most a second.
    pub(in crate::frame_lock) fn run_until_draw_ends(&mut self, node: NodeId) {
        let deadline = self.now + millis(1000);
        while self.now < deadline && !self.nodes[node].awaits_release() {
            self.run_for(Duration::from_micros(10));
        }
    }
}
