//! The state that the threads of one load share, and the checks that end the load.

use std::any::Any;
use std::cell::OnceCell;
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use super::available_memory::measure_available_memory;

/// A load may reserve this much in total without a measurement, so that a small scene loads even
/// on a machine whose margin is already in use.
const UNMEASURED_BYTES: usize = 32 << 20;
/// The available memory is measured each time a load has reserved this much more.
const MEASUREMENT_INTERVAL_BYTES: usize = 8 << 20;
const DETACHED_LOAD_POLL_INTERVAL: Duration = Duration::from_millis(20);

thread_local! {
    static CURRENT_LOAD: OnceCell<Arc<LoadState>> = const { OnceCell::new() };
}

/// The cancelled loads whose threads may still be running, and still hold memory.
static DETACHED_LOADS: Mutex<Vec<Weak<LoadState>>> = Mutex::new(Vec::new());

/// The reason why a load ended without a result.
#[derive(Debug, thiserror::Error)]
pub enum LoadAbort {
    /// The caller no longer needs the result.
    #[error("the load was cancelled")]
    Cancelled,
    /// The load's next step does not fit in memory.
    #[error(
        "not enough memory for {purpose}: {} MiB more are needed, but {limit_name} leaves {} MiB",
        required_bytes.div_ceil(1 << 20),
        available_bytes >> 20
    )]
    OutOfMemory {
        /// What the memory is for.
        purpose: &'static str,
        /// The size of the request.
        required_bytes: u64,
        /// What the tightest limit leaves.
        available_bytes: u64,
        /// The name of that limit.
        limit_name: &'static str,
    },
    /// The load panicked with this message.
    #[error("internal error: {0}")]
    Panicked(String),
    /// The operating system refused to create the load's threads.
    #[error("cannot start the threads of the load: {0}")]
    NoThreads(String),
}

impl LoadAbort {
    /// Interprets the error of `catch_unwind`.
    pub fn from_unwind_payload(payload: Box<dyn Any + Send>) -> Self {
        match payload.downcast::<Self>() {
            Ok(abort) => *abort,
            Err(payload) => {
                let message = payload.downcast_ref::<String>().map(String::as_str);
                let message = message.or(payload.downcast_ref::<&str>().copied());
                Self::Panicked(message.unwrap_or("a panic without a message").to_owned())
            }
        }
    }
}

#[derive(Default)]
pub(super) struct LoadState {
    is_cancelled: AtomicBool,
    /// The sum of all reservations, including those whose memory has been freed again.
    reserved_bytes: AtomicUsize,
}

impl LoadState {
    /// Makes the calling thread one of this load's threads for the rest of its life.
    pub fn attach_thread(self: Arc<Self>) {
        CURRENT_LOAD.with(|current| _ = current.set(self));
    }

    /// Prepares the state for another load on the same threads.
    pub fn reset(&self) {
        self.is_cancelled.store(false, Relaxed);
        self.reserved_bytes.store(0, Relaxed);
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Makes loads that lack memory wait until the threads of this one have ended.
    pub fn mark_as_detached(self: &Arc<Self>) {
        lock_detached_loads().push(Arc::downgrade(self));
    }

    /// Records a reservation, and returns whether the available memory must be measured for it.
    fn add_reservation(&self, byte_count: usize) -> bool {
        let previous_total = self.reserved_bytes.fetch_add(byte_count, Relaxed);
        let total = previous_total.saturating_add(byte_count);
        total > UNMEASURED_BYTES
            && total / MEASUREMENT_INTERVAL_BYTES != previous_total / MEASUREMENT_INTERVAL_BYTES
    }
}

/// Returns the list of detached loads, without those that have ended.
fn lock_detached_loads() -> MutexGuard<'static, Vec<Weak<LoadState>>> {
    let mut loads = DETACHED_LOADS.lock().unwrap_or_else(PoisonError::into_inner);
    loads.retain(|load| load.strong_count() > 0);
    loads
}

/// Returns whether the calling thread belongs to a load for which `predicate` is true.
fn test_current_load(predicate: impl FnOnce(&LoadState) -> bool) -> bool {
    CURRENT_LOAD.with(|current| current.get().is_some_and(|state| predicate(state)))
}

/// Returns whether the calling thread is part of a load, which no frame waits for.
pub fn is_load_thread() -> bool {
    test_current_load(|_| true)
}

/// Returns the sum of the reservations of the calling thread's load.
#[cfg(test)]
pub(crate) fn get_reserved_bytes() -> usize {
    CURRENT_LOAD.with(|current| current.get().map_or(0, |state| state.reserved_bytes.load(Relaxed)))
}

/// Returns whether the calling thread's load is cancelled. It never unwinds.
pub(crate) fn is_load_cancelled() -> bool {
    test_current_load(|state| state.is_cancelled.load(Relaxed))
}

/// Ends the calling thread's load, by unwinding, if it is cancelled.
pub fn check_cancellation() {
    if is_load_cancelled() {
        resume_unwind(Box::new(LoadAbort::Cancelled));
    }
}

/// Ends the calling thread's load, by unwinding, if it is cancelled or cannot allocate `byte_count`
/// more bytes. `purpose` completes the message "not enough memory for".
///
/// Nothing is released later: each measurement sees the memory that is really in use, by this
/// process and by all others.
pub fn reserve_memory(purpose: &'static str, byte_count: usize) {
    check_cancellation();
    if !test_current_load(|state| state.add_reservation(byte_count)) {
        return;
    }
    loop {
        let has_detached_load = !lock_detached_loads().is_empty();
        let Some(available) = measure_available_memory(Path::new("/")) else { return };
        if byte_count as u64 <= available.byte_count {
            return;
        }
        if !has_detached_load {
            resume_unwind(Box::new(LoadAbort::OutOfMemory {
                purpose,
                required_bytes: byte_count as u64,
                available_bytes: available.byte_count,
                limit_name: available.limit_name,
            }));
        }
        std::thread::sleep(DETACHED_LOAD_POLL_INTERVAL);
        check_cancellation();
    }
}
