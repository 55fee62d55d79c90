//! Receives the tracker on a dedicated thread, so that packets are timestamped on arrival and a
//! flood of them delays nothing else.

use std::io;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use cave_cluster::navigation::{Controls, InputDevice};
use cave_room::config::NavigationSettings;
use cave_room::tracking::{BodyMotions, TrackerEvent, WandInput};
use tokio::sync::watch;
use tracing::warn;

use super::controls_sender::ControlsSender;
use super::listener::TrackerListener;
use crate::platform::{CONTROLS_RESEND_INTERVAL, CancellationToken};

/// The handle of the tracker thread. Dropping it joins the thread, which frees the port.
pub struct TrackerThread {
    /// The latest motion of the head and the wand.
    pub motions: watch::Receiver<BodyMotions>,
    shutdown: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

impl TrackerThread {
    /// Starts the thread. The wand's controls are sent to `controls_sender`, if there is one.
    pub fn start(
        listener: TrackerListener,
        controls_sender: Option<ControlsSender>,
    ) -> io::Result<Self> {
        let (motion_sender, motions) = watch::channel(BodyMotions::default());
        let shutdown = CancellationToken::new();
        let thread_shutdown = shutdown.clone();
        let forwarder = controls_sender.map(|sender| WandInputForwarder {
            sender,
            settings: listener.config().navigation,
            last_controls: None,
            next_resend_at: Duration::ZERO,
        });
        let thread = thread::Builder::new()
            .name("tracker".into())
            .spawn(move || run_thread(listener, &thread_shutdown, &motion_sender, forwarder))?;
        Ok(Self { motions, shutdown, thread: Some(thread) })
    }
}

impl Drop for TrackerThread {
    fn drop(&mut self) {
        self.shutdown.cancel();
        if let Some(thread) = self.thread.take() {
            _ = thread.join();
        }
    }
}

fn run_thread(
    listener: TrackerListener,
    shutdown: &CancellationToken,
    motion_sender: &watch::Sender<BodyMotions>,
    mut forwarder: Option<WandInputForwarder>,
) {
    let result = listener.run(shutdown, |now, pipeline, events| {
        // The pose goes first, so that a button press is never paired with an older wand pose.
        let motions = pipeline.estimate_motions();
        let has_changed = *motion_sender.borrow() != motions;
        if has_changed {
            motion_sender.send_replace(motions);
        }
        for event in events {
            if let TrackerEvent::Input(input) = event
                && let Some(forwarder) = &mut forwarder
            {
                forwarder.forward_input(now, *input);
            }
        }
        Ok(())
    });
    if let Err(error) = result {
        warn!("the tracker thread has stopped: {error:#}");
    }
}

/// Sends the wand's controls at once when they change, and at a limited rate otherwise.
struct WandInputForwarder {
    sender: ControlsSender,
    settings: NavigationSettings,
    last_controls: Option<Controls>,
    next_resend_at: Duration,
}

impl WandInputForwarder {
    fn forward_input(&mut self, now: Duration, input: WandInput) {
        let controls = Controls::from_wand(input, &self.settings);
        if self.last_controls != Some(controls) || now >= self.next_resend_at {
            self.last_controls = Some(controls);
            self.next_resend_at = now + CONTROLS_RESEND_INTERVAL;
            self.sender.send_controls(InputDevice::Wand, controls);
        }
    }
}
