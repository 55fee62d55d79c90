//! The channel on which input devices send their controls to the network thread.

use cave_cluster::navigation::{Controls, InputDevice};
use tokio::sync::mpsc;

/// Far more changes than a user can make between two reads of the channel.
const CHANNEL_CAPACITY: usize = 64;

/// The sending end of the channel, which the wand, the keyboard and gamepads share.
#[derive(Clone)]
pub struct ControlsSender(mpsc::Sender<(InputDevice, Controls)>);

impl ControlsSender {
    /// Creates the channel, and returns both ends.
    pub fn new() -> (Self, mpsc::Receiver<(InputDevice, Controls)>) {
        let (sender, receiver) = mpsc::channel(CHANNEL_CAPACITY);
        (Self(sender), receiver)
    }

    /// Sends the current state of `device`. This never blocks: if the channel is full or closed,
    /// the state is dropped.
    pub fn send_controls(&self, device: InputDevice, controls: Controls) {
        _ = self.0.try_send((device, controls));
    }
}
