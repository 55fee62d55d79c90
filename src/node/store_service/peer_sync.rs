//! Runs a replica's merge requests, at most one at a time for each peer.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use cave_cluster::frame_lock::{NodeId, NodeSet};
use cave_cluster::load_policy::ClusterStatus;
use cave_cluster::store::{Replica, RoomData, SyncRequest};
use tokio::task::JoinSet;
use tracing::debug;

use crate::net::ClusterClient;
use crate::platform::clock;
use crate::store::StoreFile;

const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct PeerSync {
    client: ClusterClient,
    local_node: NodeId,
    requests: JoinSet<(SyncRequest, Result<RoomData>)>,
    /// The time from which each peer may get a request. It is infinite while one is running.
    ready_times: BTreeMap<NodeId, Duration>,
}

impl PeerSync {
    pub fn new(client: ClusterClient, local_node: NodeId) -> Self {
        Self { client, local_node, requests: JoinSet::new(), ready_times: BTreeMap::new() }
    }

    pub fn is_idle(&self) -> bool {
        self.requests.is_empty()
    }

    pub fn send_requests(&mut self, replica: &Replica<StoreFile>, cluster: &ClusterStatus) {
        let mut peers = match cluster.membership {
            Some(membership) => membership.connected,
            None => NodeSet::from_iter(cluster.leader),
        };
        peers.remove(self.local_node);
        for request in replica.create_sync_requests(peers) {
            let ready_time = self.ready_times.entry(request.peer).or_default();
            if clock::now() < *ready_time {
                continue;
            }
            *ready_time = Duration::MAX;
            let client = self.client.clone();
            self.requests.spawn(async move {
                let result = client.merge_store(request.peer, &request.data).await;
                (request, result)
            });
        }
    }

    /// Waits for a request to end, and passes its reply to `replica`. It is cancel-safe.
    pub async fn receive_reply(&mut self, replica: &mut Replica<StoreFile>) {
        let Some(Ok((request, result))) = self.requests.join_next().await else {
            return std::future::pending().await;
        };
        let mut ready_time = clock::now();
        match result {
            Ok(reply) => replica.complete_sync(&request, &reply),
            Err(error) => {
                debug!("cannot merge the store with node {}: {error:#}", request.peer);
                ready_time += RETRY_INTERVAL;
            }
        }
        self.ready_times.insert(request.peer, ready_time);
    }
}
