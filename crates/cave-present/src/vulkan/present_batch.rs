//! The combination of several windows' presents into one call.
//!
//! If a driver blocks in `vkQueuePresentKHR` until the flip, windows that share a queue would take
//! a refresh each. Once that has been seen, presents that arrive together share one call.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use ash::vk;

/// How long a batch stays open after its latest request.
const ARRIVAL_TIMEOUT: Duration = Duration::from_millis(1);
/// The value of [`BlockingDetector::score`] at which the driver is known to block.
const BLOCKING_SCORE: u32 = 6;

/// A valid request names an acquired image of a live swapchain that no other thread uses. A
/// submitted batch leaves that image in the present layout, and then signals `semaphore`.
#[derive(Clone, Copy)]
pub struct PresentRequest {
    pub swapchain: vk::SwapchainKHR,
    pub image_index: u32,
    pub semaphore: vk::Semaphore,
    /// Greater than that of every earlier request for `swapchain`.
    pub present_id: u64,
}

/// Tells a driver that blocks from an occasional slow call.
#[derive(Default)]
struct BlockingDetector {
    score: u32,
}

impl BlockingDetector {
    fn is_blocking(&self) -> bool {
        self.score >= BLOCKING_SCORE
    }

    /// A slow call outweighs a fast one, since the first window's call may just precede the flip.
    /// The verdict is final, since batched calls are short again.
    fn record_call(&mut self, is_slow: bool) {
        if !self.is_blocking() {
            self.score = if is_slow { self.score + 2 } else { self.score.saturating_sub(1) };
        }
    }
}

#[derive(Default)]
struct BatcherState {
    window_count: usize,
    detector: BlockingDetector,
    /// The requests of the open batch. The thread of the first makes the call.
    requests: Vec<PresentRequest>,
    /// Where that thread stores their results.
    results: Arc<OnceLock<Vec<vk::Result>>>,
}

/// Collects the presents of the windows that share wgpu's queue.
#[derive(Default)]
pub struct PresentBatcher {
    state: Mutex<BatcherState>,
    request_added: Condvar,
}

impl PresentBatcher {
    pub fn add_window(&self) {
        self.lock_state().window_count += 1;
    }

    pub fn remove_window(&self) {
        self.lock_state().window_count -= 1;
    }

    /// Returns the result of `request` from the call that includes it, which is `call` on this or on
    /// another thread. The thread of every request that `call` gets is blocked until it returns.
    pub fn present(
        &self,
        request: PresentRequest,
        call: impl FnOnce(&[PresentRequest]) -> Vec<vk::Result>,
    ) -> vk::Result {
        let mut state = self.lock_state();
        if !state.detector.is_blocking() {
            drop(state);
            return call(&[request])[0];
        }
        let index = state.requests.len();
        let results = Arc::clone(&state.results);
        state.requests.push(request);
        if index > 0 {
            drop(state);
            self.request_added.notify_all();
            // Like the call itself, this cannot time out, since the driver is using the swapchain.
            return results.wait()[index];
        }
        let requests = self.close_batch(state);
        results.get_or_init(|| call(&requests))[0]
    }

    /// Waits until every window has added a request, or none has for [`ARRIVAL_TIMEOUT`].
    fn close_batch(&self, mut state: MutexGuard<BatcherState>) -> Vec<PresentRequest> {
        let mut previous_count = 0;
        while state.requests.len() > previous_count && state.requests.len() < state.window_count {
            previous_count = state.requests.len();
            let result = self.request_added.wait_timeout_while(state, ARRIVAL_TIMEOUT, |state| {
                state.requests.len() == previous_count
            });
            state = result.unwrap_or_else(PoisonError::into_inner).0;
        }
        state.results = Arc::default();
        std::mem::take(&mut state.requests)
    }

    /// Records whether a present call took long enough to have waited for the display.
    pub fn record_call(&self, is_slow: bool) {
        self.lock_state().detector.record_call(is_slow);
    }

    fn lock_state(&self) -> MutexGuard<'_, BatcherState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detect_blocking(slow_call_interval: usize) -> bool {
        let mut detector = BlockingDetector::default();
        for call_index in 0..100 {
            detector.record_call(call_index % slow_call_interval == 0);
        }
        detector.is_blocking()
    }

    #[test]
    fn driver_blocks_if_every_second_call_is_slow() {
        assert!(detect_blocking(2));
    }

    #[test]
    fn occasional_slow_calls_are_not_blocking() {
        assert!(!detect_blocking(10));
    }
}
