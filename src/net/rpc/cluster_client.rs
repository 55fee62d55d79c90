//! The RPC client of all nodes in a room: it queries them in parallel and finds the leader.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use cave_cluster::frame_lock::NodeId;
use cave_cluster::store::RoomData;
use cave_room::config::{Config, NodeSettings};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::cache_report::{CacheAction, CacheReport};
use super::connection::RpcConnection;
use super::protocol::RpcError;
use super::revocation::{Revocation, RevocationList};
use super::status::{NodeStatus, Thumbnail};
use crate::net::transport::{
    ConnectError, Credentials, CredentialsError, HANDSHAKE_TIMEOUT, Handshake,
};
use crate::platform::clock;

/// How long [`ClusterClient::connect_to_leader`] waits for running nodes to elect a leader.
const ELECTION_TIMEOUT: Duration = Duration::from_secs(3);
const ELECTION_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The result of a status query to one node.
#[derive(Debug)]
pub enum StatusResult {
    #[expect(clippy::min_ident_chars, reason = "`Ok` is the conventional name")]
    Ok {
        status: Box<NodeStatus>,
        /// Whether the node's walls, nodes or `view.head` differ from the client's config.
        has_room_mismatch: bool,
    },
    /// A process answered at the node's address, but the handshake failed.
    Rejected(ConnectError),
    /// No process answered, or the address could not be resolved.
    Unreachable(ConnectError),
}

impl StatusResult {
    pub fn as_status(&self) -> Option<&NodeStatus> {
        match self {
            Self::Ok { status, .. } => Some(status),
            Self::Rejected(_) | Self::Unreachable(_) => None,
        }
    }
}

/// Why no connection to a leader could be opened.
#[derive(Debug, thiserror::Error)]
pub enum FindLeaderError {
    #[error("no node responds; start one with `cave run NODE`")]
    NoNodeResponds,
    #[error("cannot connect to node `{node_name}`: {error}")]
    Rejected { node_name: String, error: ConnectError },
    #[error("no node leads after {timeout:?}: the nodes are still loading; see `cave status`")]
    NoLeader { timeout: Duration },
}

/// The result of one query of all nodes for the leader.
enum LeaderSearch {
    Found(NodeId),
    /// Some nodes are running, but none leads or waits for a scene.
    NoLeader,
    Failed(FindLeaderError),
}

type ConnectionPool = Vec<Option<Arc<RpcConnection>>>;

/// An RPC client for the nodes of one config. Clones share their persistent connections.
#[derive(Clone)]
pub struct ClusterClient {
    credentials: Credentials,
    handshake: Handshake,
    nodes: Arc<[NodeSettings]>,
    /// How long a status query waits for its connection.
    connect_timeout: Duration,
    /// For each node, the connection of the last successful status query.
    persistent_connections: Option<Arc<Mutex<ConnectionPool>>>,
}

impl ClusterClient {
    /// Reads the cluster key. It opens no connection yet.
    pub fn new(config: &Config) -> Result<Self, CredentialsError> {
        Ok(Self::from_credentials(config, Credentials::load(config)?))
    }

    pub fn from_credentials(config: &Config, credentials: Credentials) -> Self {
        Self {
            credentials,
            handshake: Handshake::for_client(config),
            nodes: config.cluster.nodes.as_slice().into(),
            connect_timeout: HANDSHAKE_TIMEOUT,
            persistent_connections: None,
        }
    }

    /// Returns a client that keeps the connections of its status queries open, which saves a
    /// handshake for each node in each query.
    pub fn with_persistent_connections(&self) -> Self {
        let pool = vec![None; self.nodes.len()];
        Self { persistent_connections: Some(Arc::new(Mutex::new(pool))), ..self.clone() }
    }

    /// Returns a client whose status queries wait at most `connect_timeout` for a connection.
    pub fn with_connect_timeout(self, connect_timeout: Duration) -> Self {
        Self { connect_timeout, ..self }
    }

    /// Closes the persistent connections. The next status query opens them again.
    pub fn close_connections(&self) {
        if let Some(mut pool) = self.lock_pool() {
            pool.fill(None);
        }
    }

    fn lock_pool(&self) -> Option<MutexGuard<'_, ConnectionPool>> {
        let pool = self.persistent_connections.as_ref()?;
        Some(pool.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(in crate::net) fn get_node_name(&self, node: NodeId) -> &str {
        &self.nodes[node].name
    }

    /// Opens a new connection to `node`.
    pub(in crate::net) async fn connect(
        &self,
        node: NodeId,
    ) -> Result<RpcConnection, ConnectError> {
        // The id may come from a peer's heartbeat, so it is not trusted to be in range.
        let Some(settings) = self.nodes.get(node) else {
            return Err(ConnectError::no_response(format_args!("node {node}")));
        };
        RpcConnection::connect(&self.credentials, &self.handshake, settings).await
    }

    /// Queries all nodes in parallel, and returns the results in config order.
    pub async fn query_all_nodes(&self) -> Vec<StatusResult> {
        let mut results = self.spawn_queries().join_all().await;
        results.sort_by_key(|(node, _)| *node);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn spawn_queries(&self) -> JoinSet<(NodeId, StatusResult)> {
        let mut queries = JoinSet::new();
        for node in 0..self.nodes.len() {
            let client = self.clone();
            queries.spawn(async move { (node, client.query_node(node).await) });
        }
        queries
    }

    async fn query_node(&self, node: NodeId) -> StatusResult {
        let connection = match self.reuse_or_connect(node).await {
            Ok(connection) => connection,
            Err(error) if error.is_rejection() => return StatusResult::Rejected(error),
            Err(error) => return StatusResult::Unreachable(error),
        };
        let status = connection.fetch_status().await;
        let has_room_mismatch = connection.has_room_mismatch;
        if self.persistent_connections.is_none() {
            connection.close().await;
        } else if let Some(mut pool) = self.lock_pool() {
            pool[node] = status.is_ok().then_some(connection);
        }
        match status {
            Ok(status) => StatusResult::Ok { status: Box::new(status), has_room_mismatch },
            Err(_) => {
                StatusResult::Unreachable(ConnectError::no_response(&self.nodes[node].address))
            }
        }
    }

    async fn reuse_or_connect(&self, node: NodeId) -> Result<Arc<RpcConnection>, ConnectError> {
        let existing = self.lock_pool().and_then(|pool| pool[node].clone());
        if let Some(connection) = existing {
            return Ok(connection);
        }
        match timeout(self.connect_timeout, self.connect(node)).await {
            Ok(result) => result.map(Arc::new),
            Err(_) => Err(ConnectError::no_response(&self.nodes[node].address)),
        }
    }

    /// Returns the error of a node's last failed scene load, if the node responds and has one.
    pub async fn fetch_load_error(&self, node_name: &str) -> Option<String> {
        let node = self.nodes.iter().position(|node| node.name == node_name)?;
        self.query_node(node).await.as_status()?.last_load_error.clone()
    }

    /// Fetches thumbnails over the persistent connections, that is, from the nodes that answered
    /// the last status query.
    pub async fn fetch_thumbnails(&self) -> Vec<Thumbnail> {
        let connections = self.lock_pool().map(|pool| pool.clone()).unwrap_or_default();
        let mut requests = JoinSet::new();
        for connection in connections.into_iter().flatten() {
            requests.spawn(async move { connection.fetch_thumbnails().await.unwrap_or_default() });
        }
        requests.join_all().await.into_iter().flatten().collect()
    }

    /// Applies `action` to the caches of every node, and returns the results in config order.
    pub async fn request_caches(&self, action: CacheAction) -> Vec<Result<CacheReport, RpcError>> {
        let mut tasks = Vec::new();
        for node in 0..self.nodes.len() {
            let client = self.clone();
            tasks.push(tokio::spawn(async move {
                let connection =
                    client.connect(node).await.map_err(RpcError::from_connection_error)?;
                let report = connection.manage_cache(action).await;
                connection.close().await;
                report
            }));
        }
        let mut results = Vec::new();
        for task in tasks {
            results.push(task.await.map_err(RpcError::from_connection_error).flatten());
        }
        results
    }

    /// Returns the merged revocations of all nodes that respond.
    pub async fn fetch_revocations(&self) -> RevocationList {
        let mut requests = JoinSet::new();
        for node in 0..self.nodes.len() {
            let client = self.clone();
            requests.spawn(async move {
                let connection = client.connect(node).await.ok()?;
                let result = connection.fetch_revocations().await;
                connection.close().await;
                result.ok()
            });
        }
        let mut merged = RevocationList::default();
        for list in requests.join_all().await.iter().flatten() {
            merged.merge(list);
        }
        merged
    }

    /// Sends `revocation` to all nodes, and returns their results in config order.
    pub async fn broadcast_revocation(&self, revocation: Revocation) -> Vec<Result<(), RpcError>> {
        let mut requests = JoinSet::new();
        for node in 0..self.nodes.len() {
            let client = self.clone();
            let request = async move {
                let connection =
                    client.connect(node).await.map_err(RpcError::from_connection_error)?;
                let result = connection.revoke_tokens(revocation).await;
                connection.close().await;
                result
            };
            requests.spawn(async move { (node, request.await) });
        }
        let mut results = requests.join_all().await;
        results.sort_by_key(|(node, _)| *node);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Adds `data` to the store of `node`, and returns that store's content.
    pub async fn merge_store(&self, node: NodeId, data: &RoomData) -> anyhow::Result<RoomData> {
        let connection = self.connect(node).await?;
        let result = connection.merge_store(data).await;
        connection.close().await;
        Ok(result?)
    }

    /// Asks every reachable node to exit, and ignores all errors.
    pub async fn broadcast_shutdown(&self) {
        let mut requests = JoinSet::new();
        for node in 0..self.nodes.len() {
            let client = self.clone();
            requests.spawn(async move {
                if let Ok(connection) = client.connect(node).await {
                    _ = connection.request_shutdown().await;
                }
            });
        }
        requests.join_all().await;
    }

    /// Connects to the leader of the largest partition. If no node has a scene to lead with,
    /// connects to a node that is waiting for one.
    pub async fn connect_to_leader(&self) -> Result<RpcConnection, FindLeaderError> {
        let deadline = clock::now() + ELECTION_TIMEOUT;
        loop {
            match self.search_for_leader().await {
                LeaderSearch::Found(node) => {
                    if let Ok(connection) = self.connect(node).await {
                        return Ok(connection);
                    }
                }
                LeaderSearch::NoLeader => {}
                LeaderSearch::Failed(error) => return Err(error),
            }
            if clock::now() >= deadline {
                return Err(FindLeaderError::NoLeader { timeout: ELECTION_TIMEOUT });
            }
            sleep(ELECTION_POLL_INTERVAL).await;
        }
    }

    async fn search_for_leader(&self) -> LeaderSearch {
        let mut queries = self.spawn_queries();
        // The candidate with the most members wins. The node id breaks ties.
        let mut best_candidate: Option<(usize, NodeId)> = None;
        let mut is_any_node_running = false;
        let mut failure = FindLeaderError::NoNodeResponds;
        while let Some(Ok((node, result))) = queries.join_next().await {
            let status = match result {
                StatusResult::Ok { status, .. } => status,
                StatusResult::Rejected(error) => {
                    let node_name = self.get_node_name(node).to_owned();
                    failure = FindLeaderError::Rejected { node_name, error };
                    continue;
                }
                StatusResult::Unreachable(_) => continue,
            };
            is_any_node_running = true;
            let Some(member_count) = count_led_nodes(&status) else { continue };
            best_candidate = best_candidate.max(Some((member_count, node)));
            // No other partition can be larger, so unreachable nodes need not time out.
            if 2 * member_count >= status.node_names.len() {
                break;
            }
        }
        match best_candidate {
            Some((_, node)) => LeaderSearch::Found(node),
            None if is_any_node_running => LeaderSearch::NoLeader,
            None => LeaderSearch::Failed(failure),
        }
    }
}

/// Returns the size of the partition that a node leads, 0 if it and all its peers are waiting for
/// a scene, and otherwise `None`.
fn count_led_nodes(status: &NodeStatus) -> Option<usize> {
    let cluster = &status.cluster;
    if let Some(membership) = cluster.membership
        && cluster.scene_state.is_some()
    {
        return Some(membership.connected.len());
    }
    (status.availability.load_failed && cluster.has_no_node_with_scene()).then_some(0)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use cave_room::config::Address;
    use cave_test_support::configs::BOX_ROOM;

    use super::*;
    use crate::net::runtime::create_runtime;

    #[test]
    fn unresolvable_host_name_is_unreachable_with_dns_error() {
        let config_text = format!("{BOX_ROOM}[walls.front]");
        let mut config = Config::parse(&config_text, Path::new("cave.toml")).unwrap();
        // A DNS label has at most 63 bytes, so the resolver fails without sending a query.
        let host = format!("{}.invalid", "x".repeat(64));
        config.cluster.nodes[0].address = Address::Named { host, port: 7400 };
        let client = ClusterClient::new(&config).unwrap();
        let results = create_runtime().unwrap().block_on(client.query_all_nodes());
        std::assert_matches!(results[..], [StatusResult::Unreachable(ConnectError::Dns { .. })]);
    }
}
