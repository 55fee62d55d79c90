//! Shutdown by cancellation token: the events that cancel one, and waits for threads that have no
//! async runtime.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

pub use tokio_util::sync::CancellationToken;

use super::clock;

/// Returns a token that SIGINT (Ctrl-C) and SIGTERM cancel.
pub fn cancel_on_signals() -> io::Result<CancellationToken> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // The handlers are installed before this function returns, so that no signal is missed.
    let signal = {
        let _runtime_context = runtime.enter();
        install_signal_handlers()?
    };
    let token = CancellationToken::new();
    cancel_after(&token, "signals", move || runtime.block_on(signal))?;
    Ok(token)
}

/// Cancels `token` when standard input closes. A pipe closes even if the parent process is killed.
pub fn cancel_on_stdin_close(token: &CancellationToken) -> io::Result<()> {
    cancel_after(token, "stdin", || _ = io::copy(&mut io::stdin(), &mut io::sink()))
}

/// Spawns a thread that cancels `token` when `wait` returns.
fn cancel_after(
    token: &CancellationToken,
    thread_name: &str,
    wait: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    let token = token.clone();
    thread::Builder::new().name(thread_name.into()).spawn(move || {
        wait();
        token.cancel();
    })?;
    Ok(())
}

/// Blocks the calling thread until `token` is cancelled.
pub fn wait_for_cancellation(token: &CancellationToken) {
    futures_lite::future::block_on(token.cancelled());
}

/// Blocks the calling thread until `duration` has elapsed or `token` is cancelled.
pub fn sleep_unless_cancelled(token: &CancellationToken, duration: Duration) {
    let deadline = clock::now().saturating_add(duration);
    let waker = Waker::from(Arc::new(ThreadWaker(thread::current())));
    let mut context = Context::from_waker(&waker);
    let mut cancelled = pin!(token.cancelled());
    while cancelled.as_mut().poll(&mut context).is_pending() {
        let remaining = deadline.saturating_sub(clock::now());
        if remaining.is_zero() {
            return;
        }
        thread::park_timeout(remaining);
    }
}

/// Spawns a thread that runs `callback` when `token` is cancelled, to wake up an event loop.
pub fn spawn_on_cancellation(
    token: &CancellationToken,
    callback: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    let token = token.clone();
    thread::Builder::new().name("shutdown".into()).spawn(move || {
        wait_for_cancellation(&token);
        callback();
    })?;
    Ok(())
}

struct ThreadWaker(Thread);

impl Wake for ThreadWaker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Returns a future that completes on the first SIGINT or SIGTERM.
#[cfg(unix)]
fn install_signal_handlers() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Returns a future that completes on the first Ctrl-C.
#[cfg(not(unix))]
fn install_signal_handlers() -> io::Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::sync_channel;

    use super::*;

    const TEST_TIMEOUT: Duration = Duration::from_secs(30);

    #[test]
    fn sleep_lasts_the_full_duration_without_cancellation() {
        let duration = Duration::from_millis(20);
        let start_time = clock::now();
        sleep_unless_cancelled(&CancellationToken::new(), duration);
        let elapsed = clock::now() - start_time;
        assert!(elapsed >= duration, "slept for {elapsed:?}");
    }

    #[test]
    fn cancellation_from_another_thread_ends_sleep() {
        let token = CancellationToken::new();
        let start_time = clock::now();
        cancel_after(&token, "test", || {}).unwrap();
        sleep_unless_cancelled(&token, TEST_TIMEOUT);
        let elapsed = clock::now() - start_time;
        assert!(elapsed < TEST_TIMEOUT, "slept for {elapsed:?}");
    }

    #[test]
    fn callback_runs_after_cancellation() {
        let token = CancellationToken::new();
        let observed_token = token.clone();
        let (sender, receiver) = sync_channel(1);
        spawn_on_cancellation(&token, move || _ = sender.send(observed_token.is_cancelled()))
            .unwrap();
        token.cancel();
        assert_eq!(receiver.recv_timeout(TEST_TIMEOUT), Ok(true));
    }
}
