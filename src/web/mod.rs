//! The operator's console: a web page, the HTTP API that it uses, and Prometheus metrics.
//!
//! Like the command line, it is an RPC client of the room, so any node can serve it whether or not
//! that node is the leader.

mod api;
mod auth;
mod body;
mod certificate;
mod connection;
mod deadline;
mod error;
mod listener;
#[cfg(target_os = "linux")]
mod listener_sharing;
mod metrics;
mod scenes;
mod server;
mod state;
mod token;
mod upload;

pub use certificate::ConsoleCertificate;
pub use server::ConsoleServer;
pub use token::{TokenAuthority, TokenName};
