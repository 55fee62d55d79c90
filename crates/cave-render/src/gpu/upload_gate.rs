//! Keeps other threads' submissions out of the queue between a frame's draw and its present.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Duration;

#[derive(Clone, Copy)]
struct Timeouts {
    /// How long a submission waits for reservations to end, before it proceeds regardless.
    submission: Duration,
    /// How long a new reservation waits for older ones, before it admits a waiting submission.
    older_reservations: Duration,
    /// How long a new reservation waits for admitted submissions to reach the queue.
    admitted_submissions: Duration,
}

const TIMEOUTS: Timeouts = Timeouts {
    submission: Duration::from_secs(15),
    older_reservations: Duration::from_millis(3),
    admitted_submissions: Duration::from_millis(10),
};

#[derive(Default)]
struct GateState {
    /// The thread that made the latest reservation. It is never blocked.
    frame_thread: Option<ThreadId>,
    reservation_count: usize,
    /// The number of submissions that wait for the reservations to end.
    waiting_count: usize,
    /// Whether one waiting submission may proceed despite the reservations.
    has_permit: bool,
    /// The number of live [`Admission`]s.
    admitted_count: usize,
}

impl GateState {
    fn is_background_thread(&self) -> bool {
        self.frame_thread.is_some_and(|id| id != thread::current().id())
    }
}

pub(super) struct UploadGate {
    timeouts: Timeouts,
    state: Mutex<GateState>,
    state_changed: Condvar,
}

/// While any clone lives, [`Gpu::submit`](crate::Gpu::submit) waits on every thread except the one
/// that called [`Gpu::reserve_queue`](crate::Gpu::reserve_queue).
#[derive(Clone)]
#[must_use = "the reservation ends when its last clone is dropped"]
pub struct QueueReservation {
    _guard: Arc<ReservationGuard>,
}

struct ReservationGuard(Arc<UploadGate>);

impl Drop for ReservationGuard {
    fn drop(&mut self) {
        self.0.lock_state().reservation_count -= 1;
        self.0.state_changed.notify_all();
    }
}

/// A submission that has passed the gate. It is dropped once the work is in the queue.
pub(super) struct Admission<'a>(&'a UploadGate);

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        self.0.lock_state().admitted_count -= 1;
        self.0.state_changed.notify_all();
    }
}

impl Default for UploadGate {
    fn default() -> Self {
        Self::with_timeouts(TIMEOUTS)
    }
}

impl UploadGate {
    fn with_timeouts(timeouts: Timeouts) -> Self {
        Self { timeouts, state: Mutex::default(), state_changed: Condvar::new() }
    }

    /// Lets one waiting submission through, and then blocks other threads' submissions.
    pub fn reserve(self: &Arc<Self>) -> QueueReservation {
        let mut state = self.lock_state();
        state.frame_thread = Some(thread::current().id());
        // Counting it first keeps the gate closed when the older reservations end.
        state.reservation_count += 1;
        if state.waiting_count > 0 {
            let timeout = self.timeouts.older_reservations;
            state = self.wait_while(state, timeout, |state| state.reservation_count > 1);
            state.has_permit = true;
            self.state_changed.notify_all();
        }
        // An admitted submission must precede the frame's, so that waiting for the frame covers it.
        state = self.wait_while(state, self.timeouts.admitted_submissions, |state| {
            state.admitted_count > 0 || (state.has_permit && state.waiting_count > 0)
        });
        state.has_permit = false;
        QueueReservation { _guard: Arc::new(ReservationGuard(Arc::clone(self))) }
    }

    /// Waits until the calling thread may submit.
    pub fn wait_for_admission(&self) -> Admission<'_> {
        let mut state = self.lock_state();
        if state.is_background_thread() {
            state.waiting_count += 1;
            state = self.wait_while(state, self.timeouts.submission, |state| {
                state.reservation_count > 0 && !state.has_permit
            });
            state.waiting_count -= 1;
            state.has_permit = false;
        }
        state.admitted_count += 1;
        Admission(self)
    }

    /// Returns whether the latest reservation was made by another thread than the calling one.
    pub fn is_background_thread(&self) -> bool {
        self.lock_state().is_background_thread()
    }

    fn lock_state(&self) -> MutexGuard<'_, GateState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while<'a>(
        &self,
        state: MutexGuard<'a, GateState>,
        timeout: Duration,
        condition: impl FnMut(&mut GateState) -> bool,
    ) -> MutexGuard<'a, GateState> {
        let result = self.state_changed.wait_timeout_while(state, timeout, condition);
        result.unwrap_or_else(PoisonError::into_inner).0
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    /// No passing test reaches this timeout.
    const LONG_TIMEOUT: Duration = Duration::from_secs(60);
    const TEST_TIMEOUTS: Timeouts = Timeouts {
        submission: LONG_TIMEOUT,
        older_reservations: Duration::ZERO,
        admitted_submissions: LONG_TIMEOUT,
    };

    struct Fixture {
        gate: Arc<UploadGate>,
        submission_count: AtomicUsize,
    }

    impl Fixture {
        fn new(timeouts: Timeouts) -> Self {
            let gate = Arc::new(UploadGate::with_timeouts(timeouts));
            Self { gate, submission_count: AtomicUsize::new(0) }
        }

        fn submit(&self) {
            let _admission = self.gate.wait_for_admission();
            self.submission_count.fetch_add(1, Ordering::SeqCst);
        }

        fn count_submissions(&self) -> usize {
            self.submission_count.load(Ordering::SeqCst)
        }

        fn wait_until_blocked(&self, thread_count: usize) {
            for _ in 0..LONG_TIMEOUT.as_millis() {
                if self.gate.lock_state().waiting_count == thread_count {
                    return;
                }
                thread::sleep(Duration::from_millis(1));
            }
            panic!("`waiting_count` never became {thread_count}");
        }
    }

    #[test]
    fn reserving_thread_is_not_blocked() {
        let fixture = Fixture::new(TEST_TIMEOUTS);
        let _reservation = fixture.gate.reserve();
        assert!(!fixture.gate.is_background_thread());
        fixture.submit();
    }

    #[test]
    fn other_thread_waits_for_the_last_clone() {
        let fixture = Fixture::new(TEST_TIMEOUTS);
        thread::scope(|scope| {
            let reservation = fixture.gate.reserve();
            let clone = reservation.clone();
            drop(reservation);
            scope.spawn(|| fixture.submit());
            fixture.wait_until_blocked(1);
            assert_eq!(fixture.count_submissions(), 0);
            drop(clone);
            fixture.wait_until_blocked(0);
        });
        assert_eq!(fixture.count_submissions(), 1);
    }

    #[test]
    fn each_overlapping_reservation_admits_one_submission() {
        let fixture = Fixture::new(TEST_TIMEOUTS);
        thread::scope(|scope| {
            let mut reservations = vec![fixture.gate.reserve()];
            scope.spawn(|| (0..3).for_each(|_| fixture.submit()));
            for expected_count in 1..=3 {
                fixture.wait_until_blocked(1);
                reservations.push(fixture.gate.reserve());
                assert_eq!(fixture.count_submissions(), expected_count);
            }
        });
    }

    #[test]
    fn submission_proceeds_after_its_timeout() {
        let fixture = Fixture::new(Timeouts { submission: Duration::ZERO, ..TEST_TIMEOUTS });
        let _reservation = fixture.gate.reserve();
        thread::scope(|scope| {
            scope.spawn(|| fixture.submit());
        });
        assert_eq!(fixture.count_submissions(), 1);
    }
}
