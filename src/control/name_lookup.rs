//! Queries the leader for the viewpoints and commands that an operator refers to by name.

use anyhow::Result;
use cave_room::config::find_name_index;

use crate::net::{ClusterClient, NodeStatus};

/// Returns the index of the active scene's viewpoint `name`.
pub async fn find_viewpoint_index(client: &ClusterClient, name: &str) -> Result<usize> {
    find_index("viewpoint", name, &fetch_leader_status(client).await?.viewpoint_names)
}

/// Returns the index of the application's command `name`.
pub async fn find_command_index(client: &ClusterClient, name: &str) -> Result<usize> {
    find_index("command", name, &fetch_leader_status(client).await?.commands)
}

async fn fetch_leader_status(client: &ClusterClient) -> Result<NodeStatus> {
    let leader = client.connect_to_leader().await?;
    let status = leader.fetch_status().await?;
    leader.close().await;
    Ok(status)
}

/// Returns the index of `name` in `names`. `kind` names the list in the error message.
fn find_index(kind: &str, name: &str, names: &[String]) -> Result<usize> {
    Ok(find_name_index(kind, name, &Vec::from_iter(names.iter().map(String::as_str)))?)
}
