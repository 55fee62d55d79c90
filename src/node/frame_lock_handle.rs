//! The frame loop's blocking interface to the network thread. It also feeds the systemd watchdog.
//!
//! The watchdog is fed from the frame thread, and only if the network thread has handled an event
//! since the last time. A hang of either thread therefore stops the watchdog messages.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use cave_cluster::frame::{StepRequest, SteppedFrame};
use cave_cluster::presentation::PresentReport;
use tokio::sync::mpsc;

use crate::net::{DrawCommand, FrameCommand, FrameLoopEvent, FrameOutcome};
use crate::platform::CancellationToken;

/// How often a waiting frame loop checks for shutdown and feeds the watchdog.
const WAKE_INTERVAL: Duration = Duration::from_millis(50);

/// The frame loop's ends of its channels to and from the frame lock driver.
pub struct FrameLockChannels {
    pub events: mpsc::Sender<FrameLoopEvent>,
    pub commands: Receiver<FrameCommand>,
    pub outcomes: Receiver<FrameOutcome>,
    /// The number of events that the driver has handled.
    pub event_count: Arc<AtomicU64>,
}

/// Joins the network thread when it is dropped.
struct NetworkThread(Option<JoinHandle<Result<()>>>);

impl NetworkThread {
    /// Waits for the thread, which has closed its channels, and returns the reason.
    fn join_for_error(&mut self) -> Error {
        match self.0.take().map(JoinHandle::join) {
            Some(Ok(Err(error))) => error,
            _ => anyhow!("the network thread has panicked"),
        }
    }
}

impl Drop for NetworkThread {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            _ = thread.join();
        }
    }
}

/// The frame loop's end of the frame lock. Dropping it leaves the room.
pub struct FrameLockHandle {
    /// This field is dropped first, which ends the network thread.
    channels: FrameLockChannels,
    network_thread: NetworkThread,
    feed_watchdog: Box<dyn FnMut() + Send>,
    /// The driver's event count when the watchdog was last fed.
    last_event_count: u64,
    shutdown: CancellationToken,
}

impl FrameLockHandle {
    pub fn new(
        channels: FrameLockChannels,
        network_thread: JoinHandle<Result<()>>,
        feed_watchdog: impl FnMut() + Send + 'static,
        shutdown: CancellationToken,
    ) -> Self {
        Self {
            channels,
            network_thread: NetworkThread(Some(network_thread)),
            feed_watchdog: Box::new(feed_watchdog),
            last_event_count: 0,
            shutdown,
        }
    }

    /// Reports that the frame loop is idle, and waits for a frame to draw. While this node leads,
    /// it calls `step_frame` to compute that frame. Returns `None` on shutdown.
    pub fn wait_for_frame(
        &mut self,
        mut step_frame: impl FnMut(&StepRequest) -> SteppedFrame,
    ) -> Result<Option<DrawCommand>> {
        self.send_event(FrameLoopEvent::Idle);
        loop {
            match self.receive(|channels| &channels.commands)? {
                Some(FrameCommand::Step(request)) => {
                    self.send_event(FrameLoopEvent::Stepped(Box::new(step_frame(&request))));
                }
                Some(FrameCommand::Draw(command)) => return Ok(Some(command)),
                None => return Ok(None),
            }
        }
    }

    /// Reports that the frame is drawn, and waits until it is released or discarded. Returns `None`
    /// on shutdown.
    pub fn wait_for_outcome(&mut self, report: PresentReport) -> Result<Option<FrameOutcome>> {
        self.send_event(FrameLoopEvent::Drawn(report));
        self.receive(|channels| &channels.outcomes)
    }

    /// Feeds the watchdog, and fails if the network thread has ended. The frame loop calls this
    /// while it waits for its first scene.
    pub fn check_network_thread(&mut self) -> Result<()> {
        self.feed_watchdog_if_network_advanced();
        if self.channels.events.is_closed() {
            return Err(self.network_thread.join_for_error());
        }
        Ok(())
    }

    /// If the network thread has ended, the event is dropped and the next `receive` fails.
    fn send_event(&self, event: FrameLoopEvent) {
        _ = self.channels.events.blocking_send(event);
    }

    fn receive<T>(
        &mut self,
        select_channel: impl Fn(&FrameLockChannels) -> &Receiver<T>,
    ) -> Result<Option<T>> {
        while !self.shutdown.is_cancelled() {
            self.feed_watchdog_if_network_advanced();
            match select_channel(&self.channels).recv_timeout(WAKE_INTERVAL) {
                Ok(item) => return Ok(Some(item)),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(self.network_thread.join_for_error());
                }
            }
        }
        Ok(None)
    }

    fn feed_watchdog_if_network_advanced(&mut self) {
        let event_count = self.channels.event_count.load(Ordering::Relaxed);
        if event_count != self.last_event_count {
            self.last_event_count = event_count;
            (self.feed_watchdog)();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::sync_channel;
    use std::thread;

    use super::*;

    /// Runs `wait_for_frame` for several wake intervals, against a network thread that handles
    /// `handled_event_count` events and then hangs. Returns how often the watchdog was fed.
    fn count_watchdog_messages(handled_event_count: u64) -> u64 {
        let (events, _event_receiver) = mpsc::channel(4);
        let (_command_sender, commands) = sync_channel(4);
        let (_outcome_sender, outcomes) = sync_channel(4);
        let event_count = Arc::new(AtomicU64::new(handled_event_count));
        let channels = FrameLockChannels { events, commands, outcomes, event_count };
        let shutdown = CancellationToken::new();
        let message_count = Arc::new(AtomicU64::new(0));
        let feed_watchdog = {
            let message_count = message_count.clone();
            move || _ = message_count.fetch_add(1, Ordering::Relaxed)
        };
        let (start_sender, start_receiver) = sync_channel(1);
        let cancel_later = {
            let shutdown = shutdown.clone();
            move || {
                start_receiver.recv_timeout(Duration::from_secs(60))?;
                thread::sleep(5 * WAKE_INTERVAL);
                shutdown.cancel();
                Ok(())
            }
        };
        let thread = thread::Builder::new().name("network".into()).spawn(cancel_later).unwrap();
        let mut handle = FrameLockHandle::new(channels, thread, feed_watchdog, shutdown);
        handle.check_network_thread().unwrap();
        start_sender.send(()).unwrap();
        let command = handle.wait_for_frame(|_| unreachable!("no step was requested")).unwrap();
        assert!(command.is_none(), "no frame was sent");
        message_count.load(Ordering::Relaxed)
    }

    #[test]
    fn watchdog_is_not_fed_before_network_thread_runs() {
        assert_eq!(count_watchdog_messages(0), 0);
    }

    #[test]
    fn watchdog_is_not_fed_while_network_thread_hangs() {
        assert_eq!(count_watchdog_messages(10), 1);
    }
}
