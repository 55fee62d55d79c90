//! Tests of one [`DisplayScheduler`] whose driver fails, on a virtual clock.

use std::time::Duration;

use super::display_scheduler::LOST_PRESENT_TIMEOUT;
use super::swapchain_state::CONFIGURATION_TIMEOUT;
use super::{DisplayScheduler, DisplayState, PresenterAction, RefreshGrid, Release};

const GRID: RefreshGrid =
    RefreshGrid { refresh_time: Duration::from_millis(3), period: Duration::from_millis(10) };
/// How long a present call to a blanked display blocks.
const BLANKED_PRESENT_DURATION: Duration = Duration::from_millis(1000);

/// A scheduler whose presenter shares the drawing queue, and blocks in each present call.
struct TestWindow {
    scheduler: DisplayScheduler<()>,
    now: Duration,
}

impl TestWindow {
    fn synchronized() -> Self {
        let mut window =
            Self { scheduler: DisplayScheduler::default(), now: Duration::from_millis(1000) };
        window.scheduler.handle_configured(window.now, false);
        window.present_until_synchronized();
        window
    }

    fn get_state(&self) -> DisplayState {
        self.scheduler.get_state(self.now)
    }

    fn poll_action(&mut self) -> PresenterAction<()> {
        self.scheduler.poll_action(self.now)
    }

    /// Submits a frame, and advances to its present call. Returns how long the presenter slept.
    fn start_present(&mut self) -> Duration {
        let start_time = self.now;
        self.scheduler.submit_frame(self.now, (), Release::default());
        let mut action = self.poll_action();
        if let PresenterAction::Sleep { deadline } = action {
            self.now = deadline;
            action = self.poll_action();
        }
        assert!(matches!(action, PresenterAction::Present(Some(()))), "the frame is not presented");
        self.now - start_time
    }

    /// Returns from the present call at `scanout_time`.
    fn finish_present(&mut self, scanout_time: Duration) {
        self.now = scanout_time;
        self.scheduler.handle_shared_queue_present(self.now);
        self.scheduler.handle_scanout(self.now);
    }

    fn present_until_synchronized(&mut self) {
        for _ in 0..20 {
            self.start_present();
            self.finish_present(GRID.find_next_refresh(self.now + Duration::from_millis(1)));
        }
        assert_eq!(self.get_state(), DisplayState::Synchronized);
    }

    /// Makes `present_count` presents to a blanked display. Returns the seconds slept before each.
    fn present_while_blanked(&mut self, present_count: usize) -> Vec<u64> {
        let mut pauses = Vec::new();
        for _ in 0..present_count {
            pauses.push(self.start_present().as_secs());
            self.finish_present(self.now + BLANKED_PRESENT_DURATION);
        }
        pauses
    }
}

#[test]
fn lost_present_replaces_swapchain_after_timeout() {
    let mut window = TestWindow::synchronized();
    window.start_present();
    let PresenterAction::WaitForScanout { deadline } = window.poll_action() else {
        panic!("the presenter does not wait for the scan-out");
    };

    window.now = deadline + LOST_PRESENT_TIMEOUT - Duration::from_millis(1);
    assert!(matches!(window.poll_action(), PresenterAction::WaitForScanout { .. }));
    assert_eq!(window.get_state(), DisplayState::Stalled);

    window.now = deadline + LOST_PRESENT_TIMEOUT;
    assert!(matches!(window.poll_action(), PresenterAction::Configure { hardware_barrier: false }));
    window.scheduler.handle_configured(window.now, false);
    assert_eq!(window.get_state(), DisplayState::Stalled);
    assert!(matches!(window.poll_action(), PresenterAction::Present(None)));

    window.finish_present(GRID.find_next_refresh(window.now + Duration::from_millis(1)));
    window.present_until_synchronized();
}

#[test]
fn display_is_stalled_while_configuration_exceeds_timeout() {
    let mut window = TestWindow::synchronized();
    window.scheduler.invalidate_swapchain(window.now);
    let deadline = window.now + CONFIGURATION_TIMEOUT;

    window.now = deadline - Duration::from_millis(1);
    assert!(matches!(window.poll_action(), PresenterAction::Configure { .. }));
    assert_eq!(window.get_state(), DisplayState::Synchronized);

    window.now = deadline;
    assert_eq!(window.get_state(), DisplayState::Stalled);
    assert!(window.scheduler.create_report(window.now).displays.is_empty());

    window.scheduler.handle_configured(window.now, false);
    assert_eq!(window.get_state(), DisplayState::Synchronized);
}

#[test]
fn blocked_queue_backoff_doubles_up_to_maximum() {
    let mut window = TestWindow::synchronized();
    assert_eq!(window.present_while_blanked(6), [0, 2, 4, 8, 16, 16]);
}

#[test]
fn blocked_queue_backoff_resets_when_display_rejoins() {
    let mut window = TestWindow::synchronized();
    window.present_while_blanked(3);
    window.present_until_synchronized();
    assert_eq!(window.present_while_blanked(3), [0, 2, 4]);
}

#[test]
fn one_prompt_present_does_not_reset_blocked_queue_backoff() {
    let mut window = TestWindow::synchronized();
    window.present_while_blanked(2);
    window.start_present();
    window.finish_present(window.now + GRID.period);
    assert_eq!(window.present_while_blanked(2), [0, 8]);
}
