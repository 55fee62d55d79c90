//! The demo's node processes. Each exits when its standard input closes, so none outlives the demo,
//! even if the demo is killed.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};
use cave_room::config::Config;

use crate::node::FrameLogEntry;
use crate::platform::clock;

const EXIT_TIMEOUT: Duration = Duration::from_secs(3);
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(5);
/// It bounds the delay until the demo notices that a node has exited.
const RECEIVE_TIMEOUT: Duration = Duration::from_millis(50);
const ENTRY_QUEUE_CAPACITY: usize = 1024;

struct NodeProcess {
    name: String,
    child: Child,
}

/// A node process that has exited.
pub struct NodeExit {
    pub name: String,
    pub status: ExitStatus,
}

/// The running nodes and their merged frame logs. Dropping it stops the nodes.
pub struct NodeProcesses {
    processes: Vec<NodeProcess>,
    entries: Receiver<FrameLogEntry>,
}

impl NodeProcesses {
    /// Starts a process for each node of `config`, which must have been saved as `config_file`.
    pub fn start(config_file: &Path, config: &Config, headless: bool) -> Result<Self> {
        let (sender, entries) = sync_channel(ENTRY_QUEUE_CAPACITY);
        let mut nodes = Self { processes: Vec::new(), entries };
        for node in &config.cluster.nodes {
            let name = &node.name;
            let mut command = Command::new(env::current_exe()?);
            command.args(["run", name, "--in-demo", "--frame-log", "-"]);
            command.arg("--config").arg(config_file);
            if headless {
                command.arg("--headless");
            }
            if let Some(model_file) = &config.scene.file {
                // The prefix keeps a name that starts with `-` from being parsed as an option.
                command.arg("--scene").arg(Path::new(".").join(model_file));
            }
            command.env("RUST_LOG", env::var_os("RUST_LOG").unwrap_or("off".into()));
            command.stdin(Stdio::piped()).stdout(Stdio::piped());

            let mut child =
                command.spawn().with_context(|| format!("cannot start node `{name}`"))?;
            let stdout = child.stdout.take().context("the node's standard output is not a pipe")?;
            nodes.processes.push(NodeProcess { name: name.clone(), child });
            let sender = sender.clone();
            let builder = thread::Builder::new().name(format!("log of {name}"));
            builder.spawn(move || forward_frame_log(stdout, &sender))?;
        }
        Ok(nodes)
    }

    pub fn is_empty(&self) -> bool {
        self.processes.is_empty()
    }

    /// Waits up to `RECEIVE_TIMEOUT` for an entry from any node's frame log.
    pub fn receive_entry(&self) -> Option<FrameLogEntry> {
        self.entries.recv_timeout(RECEIVE_TIMEOUT).ok()
    }

    /// Removes and returns one node that has exited, if there is one.
    pub fn take_exited(&mut self) -> Result<Option<NodeExit>> {
        for (index, process) in self.processes.iter_mut().enumerate() {
            if let Some(status) = process.child.try_wait()? {
                let name = self.processes.remove(index).name;
                return Ok(Some(NodeExit { name, status }));
            }
        }
        Ok(None)
    }
}

/// Sends each line of `stdout` that is a frame log entry, until either end is closed.
fn forward_frame_log(stdout: ChildStdout, sender: &SyncSender<FrameLogEntry>) {
    for line in BufReader::new(stdout).lines().map_while(Result::ok) {
        let Ok(entry) = serde_json::from_str(&line) else { continue };
        let result = sender.send(entry);
        if result.is_err() {
            return;
        }
    }
}

impl Drop for NodeProcesses {
    fn drop(&mut self) {
        for process in &mut self.processes {
            drop(process.child.stdin.take());
        }
        let deadline = clock::now() + EXIT_TIMEOUT;
        for NodeProcess { child, .. } in &mut self.processes {
            while matches!(child.try_wait(), Ok(None)) && clock::now() < deadline {
                thread::sleep(EXIT_POLL_INTERVAL);
            }
            _ = child.kill();
            _ = child.wait();
        }
    }
}
