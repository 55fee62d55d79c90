//! A simulated window: a real [`DisplayScheduler`], with a model of the presenter thread that runs
//! it. Every `now` is on the simulation's clock.

use std::time::Duration;

use fastrand::Rng;

use super::clock::SimulatedClock;
use super::display::{BlockingPoint, SimulatedDisplay};
use super::millis;
use crate::presentation::{DisplayScheduler, PresenterAction, Release};

/// The time that a driver takes to create a swapchain.
const CONFIGURE_DURATION: Duration = millis(3);
/// The time that a node takes to notice a present call that does not return, and to open a window.
const REPLACEMENT_DURATION: Duration = millis(40);
/// A thread wakes up to this long after a flip.
const MAX_WAKE_DELAY: Duration = Duration::from_micros(200);
/// One wake-up in this many is up to ten times as late.
const SLOW_WAKE_INTERVAL: u32 = 50;

#[derive(Clone, Copy)]
enum Presenter {
    Sleeping { deadline: Duration },
    Configuring { end_time: Duration, hardware_barrier: bool },
    AwaitingFlip { deadline: Duration, wake_delay: Duration },
}

pub struct SimulatedWindow {
    pub display: SimulatedDisplay,
    pub scheduler: DisplayScheduler<u64>,
    pub supports_hardware_barrier: bool,
    /// Whether frames bypass the scheduler and go straight into the driver's queue. This shows what
    /// the measurements report for a room without a scan-out schedule.
    pub is_unscheduled: bool,
    /// The frames that the node released to this window in lock.
    pub locked_frames: Vec<u64>,
    presenter: Presenter,
    random: Rng,
}

impl SimulatedWindow {
    pub fn new(display: SimulatedDisplay, random: &mut Rng) -> Self {
        Self {
            display,
            scheduler: DisplayScheduler::default(),
            supports_hardware_barrier: false,
            is_unscheduled: false,
            locked_frames: Vec::new(),
            presenter: Presenter::Sleeping { deadline: Duration::ZERO },
            random: random.fork(),
        }
    }

    /// Discards the state of the window's process.
    pub(super) fn reset(&mut self) {
        self.display.create_swapchain(false);
        self.scheduler = DisplayScheduler::default();
        self.scheduler.set_hardware_barrier_support(self.supports_hardware_barrier);
        self.presenter = Presenter::Sleeping { deadline: Duration::ZERO };
        let last_flip = self.display.flips.last().map(|flip| flip.frame_number);
        self.locked_frames.retain(|&frame_number| Some(frame_number) <= last_flip);
    }

    pub(super) fn submit_frame(
        &mut self,
        now: Duration,
        clock: SimulatedClock,
        frame_number: u64,
        release: Release,
    ) {
        if self.is_unscheduled {
            self.display.present(now, Some(frame_number));
        } else {
            self.scheduler.submit_frame(clock.read(now), frame_number, release);
        }
        let is_in_lock = self.scheduler.get_state(clock.read(now)).is_in_lock();
        if release.locked && (is_in_lock || self.is_unscheduled) {
            self.locked_frames.push(frame_number);
        }
    }

    /// Returns the time until which an unscheduled window blocks the frame loop at `point`.
    pub(super) fn get_blocking_end(&self, point: BlockingPoint) -> Duration {
        if self.is_unscheduled && self.display.driver.blocking_point == point {
            return self.display.get_free_image_time();
        }
        Duration::ZERO
    }

    /// Returns the time at which the presenter next wakes by itself.
    pub(super) fn next_deadline(&self) -> Duration {
        match self.presenter {
            _ if self.is_unscheduled => Duration::MAX,
            Presenter::Sleeping { deadline } => deadline,
            Presenter::Configuring { end_time, .. } => end_time,
            Presenter::AwaitingFlip { deadline, wake_delay } if self.can_observe_flip() => {
                deadline.min(self.display.get_last_flip_time().saturating_add(wake_delay))
            }
            Presenter::AwaitingFlip { deadline, .. } => deadline,
        }
    }

    /// Runs the presenter until it waits. Returns whether it made any call to the driver.
    pub(super) fn run_presenter(&mut self, now: Duration, clock: SimulatedClock) -> bool {
        let is_sleeping = matches!(self.presenter, Presenter::Sleeping { .. });
        if self.is_unscheduled || (!is_sleeping && now < self.next_deadline()) {
            return false;
        }
        let local_time = clock.read(now);
        let mut has_called_driver = self.finish_wait(now, local_time);
        let is_stuck = self.scheduler.has_barrier_timed_out(local_time)
            && self.display.driver.blocking_point == BlockingPoint::Present
            && now < self.display.get_free_image_time();
        self.presenter = loop {
            match self.scheduler.poll_action(local_time) {
                PresenterAction::Configure { hardware_barrier } => {
                    let duration = if is_stuck { REPLACEMENT_DURATION } else { CONFIGURE_DURATION };
                    break Presenter::Configuring { end_time: now + duration, hardware_barrier };
                }
                PresenterAction::Present(frame_number) => {
                    self.display.present(now, frame_number);
                    has_called_driver = true;
                }
                PresenterAction::WaitForScanout { mut deadline } => {
                    if !self.can_observe_flip() {
                        deadline = self.scheduler.estimate_scanout_end().unwrap_or(deadline);
                    }
                    let deadline = clock.to_simulation_time(deadline);
                    break Presenter::AwaitingFlip {
                        deadline,
                        wake_delay: self.sample_wake_delay(),
                    };
                }
                PresenterAction::Sleep { deadline } => {
                    break Presenter::Sleeping { deadline: clock.to_simulation_time(deadline) };
                }
            }
        };
        has_called_driver
    }

    /// Tells the scheduler how the presenter's wait has ended. Returns whether it made a swapchain.
    fn finish_wait(&mut self, now: Duration, local_time: Duration) -> bool {
        match self.presenter {
            Presenter::Configuring { hardware_barrier, .. } => {
                self.display.create_swapchain(hardware_barrier);
                self.scheduler.handle_configured(local_time, hardware_barrier);
                return true;
            }
            Presenter::AwaitingFlip { .. } if !self.can_observe_flip() => {
                self.scheduler.assume_scanout(local_time);
            }
            Presenter::AwaitingFlip { .. } if now >= self.display.get_last_flip_time() => {
                self.scheduler.handle_scanout(local_time);
            }
            Presenter::AwaitingFlip { .. } | Presenter::Sleeping { .. } => {}
        }
        false
    }

    /// Without present timing, the presenter holds all spare images, and so learns of a flip from
    /// the image that it releases, at whichever point the driver blocks.
    fn can_observe_flip(&self) -> bool {
        self.display.driver.has_present_timing || self.display.last_flip_releases_image()
    }

    fn sample_wake_delay(&mut self) -> Duration {
        let scale = if self.random.u32(..SLOW_WAKE_INTERVAL) == 0 { 10.0 } else { 1.0 };
        MAX_WAKE_DELAY.mul_f64(scale * self.random.f64())
    }
}
