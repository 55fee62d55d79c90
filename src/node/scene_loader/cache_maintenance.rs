//! Pins the scenes that the node uses in the machine's caches, and deletes what must not stay there.

use std::sync::Arc;
use std::time::Duration;

use cave_scene::{SceneDescriptor, SceneId, ScenePin};

use crate::net::SceneStore;

/// How often the caches check whether other programs have filled the disk.
const DISK_CHECK_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct CacheMaintenance {
    store: Arc<SceneStore>,
    pins: Vec<(SceneId, Option<ScenePin>)>,
    /// Whether a transient scene may have lost its last pin. An earlier process may have left one.
    is_deletion_due: bool,
    next_disk_check_at: Duration,
}

impl CacheMaintenance {
    pub fn new(store: Arc<SceneStore>) -> Self {
        Self { store, pins: Vec::new(), is_deletion_due: true, next_disk_check_at: Duration::ZERO }
    }

    /// Protects a scene's files from deletion by any process, for as long as the node uses it.
    pub fn pin_scene(&mut self, descriptor: &SceneDescriptor) {
        let id = descriptor.compute_id();
        let pin = self.store.pin_scene(descriptor);
        self.pins.retain(|(pinned_id, _)| *pinned_id != id);
        self.pins.push((id, pin));
    }

    /// Unpins the scenes that do not satisfy `is_used`, and deletes the files that are due. Returns
    /// the time at which to call it again.
    pub fn update(&mut self, now: Duration, is_used: impl Fn(SceneId) -> bool) -> Duration {
        let previous_count = self.pins.len();
        self.pins.retain(|&(id, _)| is_used(id));
        self.is_deletion_due |= self.pins.len() < previous_count;
        // A node without a scene may be about to find that the room still shows a transient one.
        if self.is_deletion_due && !self.pins.is_empty() {
            self.is_deletion_due = false;
            self.store.delete_transient_scenes();
        }
        if now >= self.next_disk_check_at {
            self.next_disk_check_at = now + DISK_CHECK_INTERVAL;
            self.store.cache.restore_free_disk_space();
        }
        self.next_disk_check_at
    }
}

impl Drop for CacheMaintenance {
    fn drop(&mut self) {
        self.pins.clear();
        self.store.delete_transient_scenes();
    }
}
