//! The sockets and the thread that feed a [`TrackerPipeline`](cave_room::tracking::TrackerPipeline).

mod controls_sender;
mod listener;
mod packet_handler;
mod relay;
mod server_connection;
mod standby;
mod tracker_thread;
mod udp;
mod warnings;

pub use controls_sender::ControlsSender;
pub use listener::TrackerListener;
pub use tracker_thread::TrackerThread;
pub use warnings::TrackerWarning;

/// The size of a receive buffer, which holds the largest UDP datagram.
const MAX_PACKET_BYTES: usize = 1 << 16;
