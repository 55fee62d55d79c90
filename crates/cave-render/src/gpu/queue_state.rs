//! The state of a queue that all clones of a `Gpu` share.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Condvar, Mutex};

use super::upload_gate::UploadGate;

#[derive(Default)]
pub(super) struct QueueState {
    pub gate: Arc<UploadGate>,
    /// With `unlocked`, this is a mutex whose acquisition can time out.
    pub is_locked: Mutex<bool>,
    pub unlocked: Condvar,
    pub submitted_count: AtomicU64,
    /// Shared with wgpu's completion callbacks.
    pub completed_count: Arc<AtomicU64>,
}
