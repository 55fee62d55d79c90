//! A device's extra queues.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ash::vk;

/// The extra queues that no window uses.
pub struct QueuePool(Mutex<Vec<vk::Queue>>);

impl QueuePool {
    pub fn new(queues: Vec<vk::Queue>) -> Self {
        Self(Mutex::new(queues))
    }

    pub fn take_queue(&self) -> Option<vk::Queue> {
        self.lock().pop()
    }

    pub fn return_queue(&self, queue: vk::Queue) {
        self.lock().push(queue);
    }

    fn lock(&self) -> MutexGuard<'_, Vec<vk::Queue>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
