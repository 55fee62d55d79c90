//! The thread pool of a load, and the functions that run a load in one.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use cave_room::file_io::InputError;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::load_state::{LoadAbort, LoadState, is_load_thread};

const CANCELLATION_POLL_INTERVAL: Duration = Duration::from_millis(10);
/// A cancelled load that takes longer to reach a check, because it is inside a library, is detached
/// and ends in the background.
const CANCELLATION_TIMEOUT: Duration = Duration::from_millis(400);

/// Reusing threads also reuses their `malloc` arenas, each of which maps 64 MiB of address space.
static IDLE_POOL: Mutex<Option<LoadPool>> = Mutex::new(None);

struct LoadPool {
    threads: ThreadPool,
    state: Arc<LoadState>,
}

impl LoadPool {
    fn acquire() -> Result<Self, LoadAbort> {
        if let Some(pool) = IDLE_POOL.lock().unwrap_or_else(PoisonError::into_inner).take() {
            pool.state.reset();
            return Ok(pool);
        }
        let state = Arc::<LoadState>::default();
        let thread_state = state.clone();
        let threads = ThreadPoolBuilder::new()
            .thread_name(|index| format!("load-{index}"))
            .start_handler(move |_| thread_state.clone().attach_thread())
            .build()
            .map_err(|error| LoadAbort::NoThreads(error.to_string()))?;
        Ok(Self { threads, state })
    }

    fn release(self) {
        *IDLE_POOL.lock().unwrap_or_else(PoisonError::into_inner) = Some(self);
    }
}

/// Runs `task` as a load, and fails if it runs out of memory. A panic propagates. Within another
/// load, `task` is part of that one.
pub fn run_load<R: Send>(task: impl FnOnce() -> R + Send) -> Result<R, InputError> {
    if is_load_thread() {
        return Ok(task());
    }
    let to_input_error = |abort: LoadAbort| InputError::new(abort.to_string());
    let pool = LoadPool::acquire().map_err(to_input_error)?;
    let result = pool.threads.install(|| catch_unwind(AssertUnwindSafe(task)));
    pool.release();
    result.map_err(|payload| match payload.downcast::<LoadAbort>() {
        Ok(abort) => to_input_error(*abort),
        Err(panic_payload) => resume_unwind(panic_payload),
    })
}

/// Runs `task` as a load, and polls `is_cancelled` on the calling thread meanwhile. It returns
/// within 0.5 s of a cancellation, whatever `task` is doing. A panic becomes an error.
pub fn run_cancellable_load<R: Send + 'static>(
    is_cancelled: impl Fn() -> bool,
    task: impl FnOnce() -> R + Send + 'static,
) -> Result<R, LoadAbort> {
    let pool = LoadPool::acquire()?;
    let (sender, receiver) = sync_channel(1);
    pool.threads.spawn(move || _ = sender.send(catch_unwind(AssertUnwindSafe(task))));
    while !is_cancelled() {
        match receiver.recv_timeout(CANCELLATION_POLL_INTERVAL) {
            Ok(result) => {
                pool.release();
                return result.map_err(LoadAbort::from_unwind_payload);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    pool.state.cancel();
    match receiver.recv_timeout(CANCELLATION_TIMEOUT) {
        Ok(_) => pool.release(),
        Err(_) => pool.state.mark_as_detached(),
    }
    Err(LoadAbort::Cancelled)
}
