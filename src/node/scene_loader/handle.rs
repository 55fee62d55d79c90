//! Starts, monitors and stops the scene loader thread.

use std::sync::mpsc::{Receiver, TryRecvError, sync_channel};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::sync::mpsc;

use super::executor::{LoaderSetup, SceneLoader};
use crate::node::channels::LoaderCommand;
use crate::platform::CancellationToken;

/// How long an exiting node waits for the loader. A GPU driver may crash if the process exits while
/// the driver is in use, but a long load must not delay the exit.
const JOIN_TIMEOUT: Duration = Duration::from_millis(500);

/// The frame loop's handle to the loader. Dropping it stops the loader.
pub struct SceneLoaderHandle {
    commands: mpsc::Sender<LoaderCommand>,
    result: Receiver<Result<()>>,
    cancellation: CancellationToken,
}

impl SceneLoaderHandle {
    pub fn spawn(
        setup: LoaderSetup,
        commands: mpsc::Sender<LoaderCommand>,
        shutdown: &CancellationToken,
    ) -> Result<Self> {
        let cancellation = shutdown.child_token();
        let loader = SceneLoader::new(setup, cancellation.clone())?;
        let (result_sender, result) = sync_channel(1);
        thread::Builder::new()
            .name("scene-loader".into())
            .spawn(move || _ = result_sender.send(loader.run()))?;
        Ok(Self { commands, result, cancellation })
    }

    /// Queues `command`, or drops it if the queue is full. A dropped `Activated` is harmless, since
    /// the loader checks for an activation after every command.
    pub fn send_command(&self, command: LoaderCommand) {
        _ = self.commands.try_send(command);
    }

    /// Fails if the loader has failed or panicked.
    pub fn check_thread(&self) -> Result<()> {
        match self.result.try_recv() {
            Ok(result) => {
                self.cancellation.cancel();
                result
            }
            Err(TryRecvError::Disconnected) if !self.cancellation.is_cancelled() => {
                bail!("the scene loader has panicked")
            }
            Err(_) => Ok(()),
        }
    }
}

impl Drop for SceneLoaderHandle {
    fn drop(&mut self) {
        self.cancellation.cancel();
        _ = self.result.recv_timeout(JOIN_TIMEOUT);
    }
}
