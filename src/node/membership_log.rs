//! Logs changes of the leader, of the missing and hung nodes, and of the straggler.

use std::time::Duration;

use cave_cluster::frame_lock::{NodeId, NodeSet};
use cave_cluster::load_policy::ClusterStatus;
use cave_room::config::NodeSettings;
use tokio::sync::watch;
use tokio::time::timeout;
use tracing::{info, warn};

use crate::platform::clock;

/// The shortest time between two straggler messages. Nodes of similar speed alternate as the
/// straggler, which would otherwise flood the log.
const STRAGGLER_LOG_INTERVAL: Duration = Duration::from_secs(30);
/// How often an unchanged status is checked for a straggler message that was postponed.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Logs the changes of `cluster` until its writer is dropped.
pub async fn log_membership_changes(
    nodes: Vec<NodeSettings>,
    mut cluster: watch::Receiver<ClusterStatus>,
) {
    let mut logger = MembershipLogger { nodes, ..MembershipLogger::default() };
    while !matches!(timeout(RECHECK_INTERVAL, cluster.changed()).await, Ok(Err(_))) {
        let status = *cluster.borrow_and_update();
        logger.log_changes(&status);
    }
}

/// The values that were logged last.
#[derive(Default)]
struct MembershipLogger {
    nodes: Vec<NodeSettings>,
    leader: Option<NodeId>,
    reachable_nodes: NodeSet,
    hung_nodes: NodeSet,
    straggler: Option<NodeId>,
    next_straggler_log_at: Duration,
}

impl MembershipLogger {
    fn log_changes(&mut self, status: &ClusterStatus) {
        let Some(leader) = status.leader else { return };
        if self.leader != Some(leader) || self.reachable_nodes != status.reachable_nodes {
            self.leader = Some(leader);
            self.reachable_nodes = status.reachable_nodes;
            info!("`{}` leads; missing: {}", self.nodes[leader].name, self.list_missing_nodes());
        }
        let membership = status.membership.unwrap_or_default();
        for node in membership.hung - self.hung_nodes {
            let name = &self.nodes[node].name;
            warn!("`{name}` responds but does not draw; the barrier no longer waits for it");
        }
        self.hung_nodes = membership.hung;
        if self.nodes.len() > 1 {
            self.log_straggler(membership.straggler);
        }
    }

    fn list_missing_nodes(&self) -> String {
        let missing_nodes = NodeSet::all(self.nodes.len()) - self.reachable_nodes;
        if missing_nodes.is_empty() {
            return "none".into();
        }
        let names: Vec<_> = missing_nodes.iter().map(|node| &*self.nodes[node].name).collect();
        names.join(", ")
    }

    fn log_straggler(&mut self, straggler: Option<NodeId>) {
        if straggler == self.straggler || clock::now() < self.next_straggler_log_at {
            return;
        }
        self.straggler = straggler;
        self.next_straggler_log_at = clock::now() + STRAGGLER_LOG_INTERVAL;
        match straggler {
            Some(node) => {
                warn!("`{}` is the straggler: it limits the frame rate", self.nodes[node].name);
            }
            None => info!("no node limits the frame rate any longer"),
        }
    }
}
