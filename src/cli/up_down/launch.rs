//! Spawns and monitors the child processes of `cave up` and `cave down`: local nodes, `systemctl`
//! and `ssh`. Each one's standard error goes to a log file in the user's cache directory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};
use cave_room::config::{Config, NodeSettings};
use cave_scene::FileCache;
use tracing::info;

use super::systemd::{UnitAction, build_systemctl_command};
use crate::net::get_remote_host;
use crate::platform::clock;

/// It is longer than the time after which systemd kills a node that does not stop.
const EXIT_TIMEOUT: Duration = Duration::from_secs(20);
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// The number of lines from the end of a failed process's log that its error quotes.
const QUOTED_LINE_COUNT: usize = 12;

/// A child process that exited with a failure status.
#[derive(Debug, thiserror::Error)]
#[error("{description} failed: {cause}")]
pub struct LaunchError {
    /// The nodes that the process was to start or stop.
    pub node_names: Vec<String>,
    description: String,
    /// The end of the process's log, or its exit status if the log is empty.
    cause: String,
}

struct Launch {
    node_names: Vec<String>,
    /// The process's name in messages, such as `node front` or `ssh host`.
    description: String,
    child: Child,
    log_file: PathBuf,
}

impl Launch {
    fn into_error(self, status: ExitStatus) -> LaunchError {
        let log = fs::read_to_string(&self.log_file).unwrap_or_default();
        let lines = Vec::from_iter(log.trim().lines());
        let last_lines = &lines[lines.len().saturating_sub(QUOTED_LINE_COUNT)..];
        let cause = if lines.is_empty() { status.to_string() } else { last_lines.join("\n    ") };
        LaunchError { node_names: self.node_names, description: self.description, cause }
    }
}

/// The child processes that are still running. Dropping the set leaves them running.
#[derive(Default)]
pub struct LaunchSet {
    launches: Vec<Launch>,
}

impl LaunchSet {
    /// Runs `cave run` for `node` with this executable.
    pub fn start_node_process(
        &mut self,
        config: &Config,
        node: &NodeSettings,
        display_option: Option<&str>,
    ) -> Result<()> {
        let mut command = Command::new(env::current_exe()?);
        command.arg("run").args(display_option);
        command.arg("--config").arg(std::path::absolute(&config.file)?);
        command.args(["--", &node.name]);
        // In its own process group, the node gets no signal from Ctrl-C or a closed terminal.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let log_file = self.spawn(command, &[node], format!("node {}", node.name))?;
        info!("started `{}`, whose log is {}", node.name, log_file.display());
        Ok(())
    }

    /// Runs one `systemctl` command on each machine that has any of `nodes`.
    pub fn run_systemctl(&mut self, action: UnitAction, nodes: &[&NodeSettings]) -> Result<()> {
        let mut nodes_by_host = BTreeMap::<_, Vec<_>>::new();
        for &node in nodes {
            nodes_by_host.entry(get_remote_host(&node.address)).or_default().push(node);
        }
        for (remote_host, host_nodes) in nodes_by_host {
            let command = build_systemctl_command(action, remote_host.as_deref(), &host_nodes);
            let description = match remote_host {
                Some(host) => format!("ssh {host}"),
                None => "systemctl".into(),
            };
            self.spawn(command, &host_nodes, description)?;
        }
        Ok(())
    }

    /// Removes the processes that have exited, and returns the failures among them.
    pub fn poll_failures(&mut self) -> Vec<LaunchError> {
        let mut failures = Vec::new();
        for mut launch in std::mem::take(&mut self.launches) {
            match launch.child.try_wait() {
                Ok(Some(status)) if status.success() => {}
                Ok(Some(status)) => failures.push(launch.into_error(status)),
                Ok(None) | Err(_) => self.launches.push(launch),
            }
        }
        failures
    }

    /// Waits for all processes and returns the failures. It kills them after `EXIT_TIMEOUT`.
    pub fn wait_for_exit(mut self) -> Vec<LaunchError> {
        let deadline = clock::now() + EXIT_TIMEOUT;
        let mut failures = Vec::new();
        while !self.launches.is_empty() {
            thread::sleep(EXIT_POLL_INTERVAL);
            if clock::now() >= deadline {
                for launch in &mut self.launches {
                    _ = launch.child.kill();
                }
            }
            failures.extend(self.poll_failures());
        }
        failures
    }

    /// Spawns `command`, and returns the path of its log file.
    fn spawn(
        &mut self,
        mut command: Command,
        nodes: &[&NodeSettings],
        description: String,
    ) -> Result<PathBuf> {
        let log_directory = FileCache::root_directory().join("logs");
        let file_stem = description.replace(|character: char| !character.is_alphanumeric(), "-");
        let log_file = log_directory.join(file_stem + ".log");
        // The previous log is kept, because it may show why the node exited.
        _ = fs::rename(&log_file, log_file.with_extension("old.log"));
        let stderr = fs::create_dir_all(&log_directory)
            .and_then(|()| File::create(&log_file))
            .with_context(|| format!("cannot write {}", log_file.display()))?;

        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr);
        let child = command.spawn().with_context(|| format!("cannot run {description}"))?;
        let node_names = nodes.iter().map(|node| node.name.clone()).collect();
        self.launches.push(Launch { node_names, description, child, log_file: log_file.clone() });
        Ok(log_file)
    }
}
