//! The thread pool for long computations that no frame waits for, such as BVH builds.
//!
//! Per-frame work such as skinning runs in rayon's global pool. If long computations shared that
//! pool, a frame's tasks would queue behind them and stall the room.

use std::sync::LazyLock;

use rayon::{ThreadPool, ThreadPoolBuilder};

/// `None` if the threads could not be created, in which case tasks run in the global pool.
static BACKGROUND_POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(create_pool);

fn create_pool() -> Option<ThreadPool> {
    match ThreadPoolBuilder::new().thread_name(|index| format!("background-{index}")).build() {
        Ok(pool) => Some(pool),
        Err(error) => {
            tracing::warn!(
                "cannot create the background thread pool, so loading may stall frames: {error}"
            );
            None
        }
    }
}

/// Runs `task`, and every parallel iterator inside it, in the background pool. Blocks until it returns.
///
/// `task` occupies one of the pool's threads, so pass one computation, not a thread's event loop.
pub fn run_in_background_pool<R: Send>(task: impl FnOnce() -> R + Send) -> R {
    match &*BACKGROUND_POOL {
        Some(pool) => pool.install(task),
        None => task(),
    }
}

/// Queues `task` in the background pool and returns immediately.
pub fn spawn_in_background_pool(task: impl FnOnce() + Send + 'static) {
    match &*BACKGROUND_POOL {
        Some(pool) => pool.spawn(task),
        None => rayon::spawn(task),
    }
}

/// Returns whether the calling thread belongs to the background pool.
pub fn is_background_thread() -> bool {
    BACKGROUND_POOL.as_ref().is_some_and(|pool| pool.current_thread_index().is_some())
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use rayon::prelude::*;

    use super::*;

    fn count_items_outside_pool() -> usize {
        (0..1000).into_par_iter().filter(|_| !is_background_thread()).count()
    }

    #[test]
    fn parallel_iterators_of_blocking_task_run_in_background_pool() {
        assert_eq!(run_in_background_pool(count_items_outside_pool), 0);
    }

    #[test]
    fn parallel_iterators_of_spawned_task_run_in_background_pool() {
        let (sender, receiver) = mpsc::sync_channel(1);
        spawn_in_background_pool(move || _ = sender.send(count_items_outside_pool()));
        assert_eq!(receiver.recv_timeout(Duration::from_secs(60)), Ok(0));
    }

    #[test]
    fn global_pool_shares_no_thread_with_background_pool() {
        assert_eq!(count_items_outside_pool(), 1000);
    }
}
