//! Runs a load so that it can be cancelled, and so that it fails before it exhausts the memory.
//!
//! A load has a thread pool of its own, whose threads share its state. Code at any depth of the
//! load, including parallel iterators, calls [`reserve_memory`] before a large allocation and
//! [`check_cancellation`] in a long loop. Both end the load by unwinding to [`run_load`] or
//! [`run_cancellable_load`], which return the cause. Outside a load they do nothing.
//!
//! Neither may be called from a callback of a C library, because unwinding through it aborts.

mod available_memory;
mod load_pool;
mod load_state;
#[cfg(test)]
mod tests;

pub use load_pool::{run_cancellable_load, run_load};
#[cfg(test)]
pub(crate) use load_state::get_reserved_bytes;
pub(crate) use load_state::is_load_cancelled;
pub use load_state::{LoadAbort, check_cancellation, is_load_thread, reserve_memory};
