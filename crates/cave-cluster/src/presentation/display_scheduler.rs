//! Decides when one window presents which frame.
//!
//! On a display with a clock, at most one present is outstanding, so no frame ever waits in the
//! driver's queue behind another.

use std::collections::VecDeque;
use std::time::Duration;

use super::calibration::MAX_PRESENT_DURATION;
use super::display_state::DisplayState;
use super::hardware_barrier_member::{BarrierExitCause, HardwareBarrierMember};
use super::messages::{PresentReport, Release, ScanoutInterval, ScanoutTiming};
use super::present_margin::PresentMargin;
use super::presenter_action::{PresenterAction, ShownFrame};
use super::refresh_grid::RefreshGrid;
use super::refresh_tracker::{RefreshMode, RefreshTracker};
use super::scanout_history::{MAX_SAME_RATE_RATIO, ScanoutHistory};
use super::swapchain_state::SwapchainState;
use crate::backoff::Backoff;

/// A present in the hardware barrier that is overdue by this long has a hung member.
const HARDWARE_BARRIER_TIMEOUT: Duration = Duration::from_millis(80);
/// A display whose present is overdue by this many periods is stalled.
const STALL_PERIOD_COUNT: f64 = 2.5;
/// A stalled display rejoins after this many consecutive presents that were not overdue.
const REJOIN_PRESENT_COUNT: u32 = 3;
/// The time within which a display of unknown rate shows a present.
const MAX_REFRESH_PERIOD: Duration = Duration::from_millis(50);
/// A display without vsync is stalled if a present takes this long.
const NO_VSYNC_TIMEOUT: Duration = Duration::from_millis(750);
/// A present that is overdue by this long is taken to be lost, and the swapchain is replaced.
pub(super) const LOST_PRESENT_TIMEOUT: Duration = Duration::from_secs(3);
/// How often a presenter without a clock stops waiting for a scan-out, to check for a newer frame.
const UNTRACKED_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// The pause after a stalled display's present call has blocked the queue that also draws.
const BLOCKED_QUEUE_BACKOFF: Backoff =
    Backoff::new(Duration::from_secs(2), Duration::from_secs(16));
/// An interval that starts further ahead is an error of the clock offset.
const MAX_INTERVAL_LEAD: Duration = Duration::from_millis(500);
/// The number of released frames that can wait for their refreshes.
const MAX_QUEUE_LENGTH: usize = 2;

struct QueuedFrame<Frame> {
    frame: Frame,
    release: Release,
    submitted_at: Duration,
}

#[derive(Clone, Copy)]
struct OutstandingPresent {
    /// `None` if the present repeats a frame.
    release: Option<Release>,
    presented_at: Duration,
    /// The first refresh after `presented_at`, or `presented_at` if the display has no clock.
    expected_scanout: Duration,
}

/// The presentation state machine of one window. The frame loop submits frames and reads reports.
/// The presenter executes [`Self::poll_action`] in a loop.
pub struct DisplayScheduler<Frame> {
    swapchain: SwapchainState,
    supports_hardware_barrier: bool,
    hardware_barrier: HardwareBarrierMember,
    refresh: RefreshTracker,
    margin: PresentMargin,
    queue: VecDeque<QueuedFrame<Frame>>,
    outstanding: Option<OutstandingPresent>,
    /// Whether the swapchain is new, and the window may show nothing until the next present.
    needs_repeat: bool,
    /// The number of prompt presents that a stalled display still needs; otherwise zero.
    presents_until_rejoin: u32,
    /// The period of the last frame's scan-out interval.
    room_period: Option<Duration>,
    /// The earliest time of the next present: the end of the last one, or of a configuration.
    idle_since: Duration,
    history: ScanoutHistory,
    /// No present is made before this time.
    paused_until: Duration,
    blocked_queue_backoff: Backoff,
}

impl<Frame> Default for DisplayScheduler<Frame> {
    fn default() -> Self {
        Self {
            swapchain: SwapchainState::Closed,
            supports_hardware_barrier: false,
            hardware_barrier: HardwareBarrierMember::default(),
            refresh: RefreshTracker::default(),
            margin: PresentMargin::default(),
            queue: VecDeque::new(),
            outstanding: None,
            needs_repeat: true,
            presents_until_rejoin: 0,
            room_period: None,
            idle_since: Duration::ZERO,
            history: ScanoutHistory::default(),
            paused_until: Duration::ZERO,
            blocked_queue_backoff: BLOCKED_QUEUE_BACKOFF,
        }
    }
}

/// The methods for the frame loop.
impl<Frame> DisplayScheduler<Frame> {
    /// Returns the display's state at `now`.
    pub fn get_state(&self, now: Duration) -> DisplayState {
        if self.swapchain == SwapchainState::Closed {
            return DisplayState::Closed;
        }
        if self.presents_until_rejoin > 0
            || self.is_present_overdue(now)
            || self.swapchain.is_stalled(now)
        {
            return DisplayState::Stalled;
        }
        match &self.refresh.mode {
            RefreshMode::Unknown => DisplayState::Calibrating,
            RefreshMode::NoVsync { .. } => DisplayState::NoVsync,
            RefreshMode::Vsync(clock) => match self.room_period {
                Some(period) if clock.period() > period.mul_f64(MAX_SAME_RATE_RATIO) => {
                    DisplayState::Slow
                }
                _ => DisplayState::Synchronized,
            },
        }
    }

    /// Returns the measured refresh period.
    pub fn refresh_period(&self) -> Option<Duration> {
        self.refresh.clock().map(|clock| clock.period())
    }

    /// Returns whether the swapchain is a member of the hardware barrier.
    pub fn is_in_hardware_barrier(&self) -> bool {
        self.swapchain.is_in_barrier()
    }

    /// Returns why the window last left the hardware barrier.
    pub fn barrier_exit_cause(&self) -> Option<BarrierExitCause> {
        self.hardware_barrier.exit_cause
    }

    /// Handles the leader's hardware barrier setting for the frame that is about to be drawn.
    pub fn request_hardware_barrier(&mut self, now: Duration, is_requested: bool) {
        if is_requested {
            self.hardware_barrier.activate(self.can_join_hardware_barrier(now));
        } else {
            self.hardware_barrier.deactivate();
        }
    }

    /// Returns whether the node may report that it has drawn the next frame. In the hardware
    /// barrier, the previous frame must have been shown, so that the members' presents stay paired.
    pub fn is_ready_for_release(&self, now: Duration) -> bool {
        if self.swapchain.delays_release(now) {
            return false;
        }
        let is_required = self.hardware_barrier.is_required(None);
        if !is_required && !self.is_in_hardware_barrier() {
            return true;
        }
        self.queue.is_empty()
            && self.outstanding.is_none()
            && self.swapchain == SwapchainState::Configured { hardware_barrier: is_required }
    }

    /// Returns the report for the frame that has just been drawn.
    pub fn create_report(&self, now: Duration) -> PresentReport {
        let can_join = self.can_join_hardware_barrier(now);
        let hardware_barrier = self.hardware_barrier.create_report(can_join);
        let mut report = PresentReport { hardware_barrier, ..PresentReport::default() };
        let state = self.get_state(now);
        if let Some(clock) = self.refresh.clock()
            && matches!(state, DisplayState::Synchronized | DisplayState::Slow)
        {
            report.displays.push(self.find_free_refresh(now, clock.get_grid(now)));
        }
        if state == DisplayState::Synchronized {
            report.margin = self.margin.total();
        }
        report
    }

    /// Queues a released `frame`. It replaces any frame that the display is too slow to show.
    pub fn submit_frame(&mut self, now: Duration, frame: Frame, mut release: Release) {
        if get_interval(&release).is_some_and(|interval| interval.start > now + MAX_INTERVAL_LEAD) {
            release.times = None;
        }
        self.request_hardware_barrier(now, release.uses_hardware_barrier);
        if let Some(interval) = get_interval(&release) {
            self.room_period = Some(interval.period);
        }
        let is_synchronized = self.get_state(now) == DisplayState::Synchronized;
        let max_length = if is_synchronized { MAX_QUEUE_LENGTH } else { 1 };
        self.queue.push_back(QueuedFrame { frame, release, submitted_at: now });
        self.queue.drain(..self.queue.len().saturating_sub(max_length));
    }

    /// Returns whether a released frame is due, and its present waits only for the GPU. The next
    /// frame's draw must not get ahead of that present on a shared queue.
    pub fn has_due_frame(&self, now: Duration) -> bool {
        let Some(queued) = self.queue.front() else { return false };
        self.get_state(now).is_in_lock()
            && (self.outstanding.is_none() || self.refresh.is_untracked())
            && now >= self.compute_present_time(now, queued)
    }

    /// Returns whether a present in the hardware barrier, or the exit from it, has timed out. If the
    /// presenter is still in the driver, replace it and call [`Self::abandon_swapchain`].
    pub fn has_barrier_timed_out(&self, now: Duration) -> bool {
        (self.is_in_hardware_barrier() && self.has_present_deadline_passed(now))
            || self.swapchain.has_barrier_exit_timed_out(now)
    }

    fn can_join_hardware_barrier(&self, now: Duration) -> bool {
        self.supports_hardware_barrier && self.get_state(now) == DisplayState::Synchronized
    }

    /// Returns `grid`, advanced to the first refresh after those of the frames that are not shown.
    fn find_free_refresh(&self, now: Duration, mut grid: RefreshGrid) -> RefreshGrid {
        let half_period = grid.period / 2;
        if let Some(present) = self.outstanding {
            // A refresh that has just passed may have shown the frame, and not be observed yet.
            let earliest_scanout = now.saturating_sub(grid.period / 4);
            let scanout = present.expected_scanout.max(grid.find_next_refresh(earliest_scanout));
            grid = grid.advance_to(scanout + half_period);
        }
        for queued in &self.queue {
            if let Some(interval) = get_interval(&queued.release) {
                grid = grid.advance_to(interval.start);
            }
            grid.refresh_time += grid.period;
        }
        grid
    }
}

/// The methods for the presenter.
impl<Frame> DisplayScheduler<Frame> {
    /// Returns the presenter's next task.
    pub fn poll_action(&mut self, now: Duration) -> PresenterAction<Frame> {
        if self.has_barrier_timed_out(now) {
            self.invalidate_swapchain(now);
        }
        if let Some(deadline) = self.get_scanout_wait_deadline(now) {
            return PresenterAction::WaitForScanout { deadline };
        }
        if self.get_state(now) != DisplayState::Synchronized {
            self.hardware_barrier.record_failure(BarrierExitCause::DisplayNotSynchronized);
            self.history.last_scanout = None;
        }
        let next_setting = self.queue.front().map(|queued| queued.release.uses_hardware_barrier);
        let hardware_barrier = self.hardware_barrier.is_required(next_setting);
        if self.swapchain != (SwapchainState::Configured { hardware_barrier }) {
            self.swapchain.invalidate(now);
            return PresenterAction::Configure { hardware_barrier };
        }
        let present_time = match (&self.refresh.calibration, self.queue.front()) {
            (Some(calibration), _) => calibration.get_next_present_time(),
            (None, Some(queued)) => self.compute_present_time(now, queued),
            (None, None) if self.needs_repeat && !hardware_barrier => now,
            (None, None) => Duration::MAX,
        };
        let present_time = present_time.max(self.paused_until);
        if now < present_time {
            return PresenterAction::Sleep { deadline: present_time };
        }
        PresenterAction::Present(self.start_present(now, present_time))
    }

    /// Completes [`PresenterAction::Configure`].
    pub fn handle_configured(&mut self, now: Duration, hardware_barrier: bool) {
        self.swapchain = SwapchainState::Configured { hardware_barrier };
        self.idle_since = now;
    }

    /// Sets whether the window may join the hardware barrier.
    pub fn set_hardware_barrier_support(&mut self, is_supported: bool) {
        self.supports_hardware_barrier = is_supported;
    }

    /// Reports that the swapchain must be configured again, and abandons the outstanding present.
    pub fn invalidate_swapchain(&mut self, now: Duration) {
        if self.is_present_overdue(now) {
            self.presents_until_rejoin = REJOIN_PRESENT_COUNT;
        }
        if self.has_barrier_timed_out(now) {
            self.hardware_barrier.record_failure(BarrierExitCause::PresentTimeout);
        }
        self.hardware_barrier.leave();
        self.swapchain.invalidate(now);
        self.outstanding = None;
        self.needs_repeat = true;
    }

    /// Reports that the driver has blocked the presenter, and that a new one replaces it.
    pub fn abandon_swapchain(&mut self, now: Duration) {
        self.invalidate_swapchain(now);
        self.swapchain = SwapchainState::Abandoned { since: now };
    }

    /// Reports that a present call on the queue that also draws has returned. If it has blocked for
    /// long, so would the next one, and the whole room would wait for it.
    pub fn handle_shared_queue_present(&mut self, now: Duration) {
        let has_blocked = self
            .outstanding
            .is_some_and(|present| now >= present.presented_at + MAX_PRESENT_DURATION);
        if has_blocked && self.is_present_overdue(now) && !self.refresh.is_untracked() {
            self.paused_until = now + self.blocked_queue_backoff.increase();
        } else if self.presents_until_rejoin == 0 {
            self.blocked_queue_backoff.reset();
        }
    }

    /// Reports that the window has no swapchain. Its next one may be on another display.
    pub fn handle_closed(&mut self) {
        self.invalidate_swapchain(Duration::ZERO);
        self.swapchain = SwapchainState::Closed;
        self.queue.clear();
        self.presents_until_rejoin = 0;
        self.refresh = RefreshTracker::default();
    }

    /// Returns the time by which the outstanding present has most likely been shown.
    pub fn estimate_scanout_end(&self) -> Option<Duration> {
        let tolerance = self.refresh_period().map_or(MAX_REFRESH_PERIOD, |period| period / 16);
        Some(self.outstanding?.expected_scanout + tolerance)
    }

    /// Completes a present that the driver cannot observe, after [`Self::estimate_scanout_end`].
    pub fn assume_scanout(&mut self, now: Duration) -> Option<ShownFrame> {
        let present = self.outstanding.take()?;
        self.finish_present(now, present, present.expected_scanout)
    }

    /// Reports that the outstanding present has been shown. Returns its frame unless it is a repeat.
    pub fn handle_scanout(&mut self, now: Duration) -> Option<ShownFrame> {
        let is_overdue = self.is_present_overdue(now);
        let present = self.outstanding.take()?;
        self.presents_until_rejoin = if is_overdue {
            REJOIN_PRESENT_COUNT
        } else {
            self.presents_until_rejoin.saturating_sub(1)
        };
        let period = self.refresh_period();
        let scanout_time = self.refresh.observe_scanout(now, present.presented_at);
        if let Some(period) = period
            && !is_overdue
        {
            if scanout_time < present.expected_scanout + period / 2 {
                self.margin.record_hit();
            } else {
                self.margin.record_miss(present.expected_scanout - present.presented_at, period);
            }
        }
        if self.margin.is_exhausted() {
            self.margin = PresentMargin::default();
            self.refresh.stop_tracking(now);
        }
        self.finish_present(now, present, scanout_time)
    }

    /// Returns until when to wait for the outstanding present, or `None` if there is none to await.
    fn get_scanout_wait_deadline(&mut self, now: Duration) -> Option<Duration> {
        let deadline = self.get_present_deadline()?;
        if now >= deadline + LOST_PRESENT_TIMEOUT {
            self.invalidate_swapchain(now);
            return None;
        }
        if now >= deadline {
            return Some(now + MAX_PRESENT_DURATION);
        }
        if !self.refresh.is_untracked() {
            return Some(deadline);
        }
        // A compositor with over a refresh of latency reaches its rate only with a queue.
        if self.has_due_frame(now) {
            self.outstanding = None;
            return None;
        }
        Some(now + UNTRACKED_POLL_INTERVAL)
    }

    /// Returns the time at which the outstanding present becomes overdue.
    fn get_present_deadline(&self) -> Option<Duration> {
        let timeout = match self.refresh_period() {
            Some(_) if self.is_in_hardware_barrier() => HARDWARE_BARRIER_TIMEOUT,
            Some(period) => period.mul_f64(STALL_PERIOD_COUNT),
            None if matches!(self.refresh.mode, RefreshMode::Unknown) => MAX_PRESENT_DURATION,
            None => NO_VSYNC_TIMEOUT,
        };
        Some(self.outstanding?.expected_scanout + timeout)
    }

    /// Returns whether the display delays the outstanding present. In the hardware barrier, another
    /// member may be the cause.
    fn is_present_overdue(&self, now: Duration) -> bool {
        !self.is_in_hardware_barrier() && self.has_present_deadline_passed(now)
    }

    fn has_present_deadline_passed(&self, now: Duration) -> bool {
        self.get_present_deadline().is_some_and(|deadline| now >= deadline)
    }

    /// Returns the earliest time at which a present cannot be shown before the frame's interval.
    fn compute_present_time(&self, now: Duration, queued: &QueuedFrame<Frame>) -> Duration {
        let Some(interval) = get_interval(&queued.release) else { return Duration::ZERO };
        match self.refresh.clock() {
            _ if self.get_state(now) == DisplayState::Slow => Duration::ZERO,
            Some(clock) => {
                let grid = clock.get_grid(now);
                let target = grid.find_next_refresh(interval.start);
                // The sixteenth of a period covers the error of the clock.
                target.saturating_sub(grid.period - grid.period / 16)
            }
            None => interval.start,
        }
    }

    fn start_present(&mut self, now: Duration, present_time: Duration) -> Option<Frame> {
        let queued = self.queue.pop_front();
        let mut expected_scanout = now;
        if let Some(clock) = self.refresh.clock() {
            let grid = clock.get_grid(now);
            let unused_since = self.history.last_scanout.map_or(now, |time| time + grid.period / 2);
            expected_scanout = grid.find_next_refresh(now.max(unused_since));
            if let Some(queued) = &queued
                && let Some(times) = queued.release.times
            {
                let due_time = queued.submitted_at.max(present_time).max(self.idle_since);
                let transit_time = queued.submitted_at.saturating_sub(times.released_at);
                self.margin
                    .record_delivery(transit_time + now.saturating_sub(due_time), grid.period);
            }
        }
        let release = queued.as_ref().map(|queued| queued.release);
        self.outstanding =
            Some(OutstandingPresent { release, presented_at: now, expected_scanout });
        self.needs_repeat = false;
        queued.map(|queued| queued.frame)
    }

    fn finish_present(
        &mut self,
        now: Duration,
        present: OutstandingPresent,
        scanout_time: Duration,
    ) -> Option<ShownFrame> {
        self.idle_since = now;
        let release = present.release?;
        let missed_refreshes = self.history.record_scanout(
            scanout_time,
            get_interval(&release),
            self.refresh_period(),
        );
        let timing = release.times.map(|times| {
            let latency = scanout_time.saturating_sub(times.sampled_at);
            ScanoutTiming { min_latency: latency, max_latency: latency, missed_refreshes }
        });
        Some(ShownFrame { presented_at: present.presented_at, scanout_time, timing })
    }
}

fn get_interval(release: &Release) -> Option<ScanoutInterval> {
    release.times?.interval
}
