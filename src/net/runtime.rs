//! Creates the async runtimes. Each thread that does network I/O has its own.

use std::io;

use tokio::runtime::{Builder, Runtime};

/// Creates a single-threaded runtime, whose tasks run on the thread that calls `block_on`.
pub fn create_runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}
