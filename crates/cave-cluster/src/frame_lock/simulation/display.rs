//! A model of a display and its driver: a FIFO swapchain that flips on a fixed grid of refreshes.
//! Every time is on the simulation's clock.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use crate::presentation::RefreshGrid;

/// An X server refreshes a blanked display at this period.
const BLANKED_PERIOD: Duration = Duration::from_secs(1);

/// Where a driver waits for the display to release an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockingPoint {
    /// In the call that acquires the image.
    Acquire,
    /// In the call to present, which has no timeout.
    Present,
    /// On the GPU: the acquire returns at once, and its fence is signalled later.
    Gpu,
}

/// The behaviour of a graphics driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DriverModel {
    /// Where it waits for the display.
    pub blocking_point: BlockingPoint,
    /// The number of images in a swapchain.
    pub image_count: usize,
    /// Whether it has present id and present wait.
    pub has_present_timing: bool,
}

impl DriverModel {
    /// Returns every combination of the behaviours, with two and three images.
    pub fn list_all() -> Vec<Self> {
        let mut drivers = Vec::new();
        for blocking_point in [BlockingPoint::Acquire, BlockingPoint::Present, BlockingPoint::Gpu] {
            for image_count in [2, 3] {
                for has_present_timing in [true, false] {
                    drivers.push(Self { blocking_point, image_count, has_present_timing });
                }
            }
        }
        drivers
    }
}

impl fmt::Display for DriverModel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let timing = if self.has_present_timing { "timing" } else { "no timing" };
        write!(formatter, "{:?}, {} images, {timing}", self.blocking_point, self.image_count)
    }
}

/// A frame's first appearance on a display.
#[derive(Clone, Copy, Debug)]
pub struct Flip {
    pub frame_number: u64,
    pub time: Duration,
    pub uses_hardware_barrier: bool,
}

struct QueuedImage {
    /// `None` for a black image or a repeated frame.
    frame_number: Option<u64>,
    /// `None` while the hardware barrier waits for other members.
    flip_time: Option<Duration>,
}

pub struct SimulatedDisplay {
    pub grid: RefreshGrid,
    pub driver: DriverModel,
    /// How long before a refresh a present must arrive.
    pub latch_time: Duration,
    pub is_blanked: bool,
    pub flips: Vec<Flip>,
    is_in_barrier: bool,
    /// The last presents of the current swapchain, oldest first.
    images: VecDeque<QueuedImage>,
    last_flip_time: Duration,
}

impl SimulatedDisplay {
    pub fn new(grid: RefreshGrid, driver: DriverModel) -> Self {
        Self {
            grid,
            driver,
            latch_time: Duration::from_micros(300),
            is_blanked: false,
            flips: Vec::new(),
            is_in_barrier: false,
            images: VecDeque::new(),
            last_flip_time: Duration::ZERO,
        }
    }

    /// Replaces the swapchain, which discards any present that waits for the hardware barrier.
    pub fn create_swapchain(&mut self, is_in_barrier: bool) {
        self.is_in_barrier = is_in_barrier;
        self.images.clear();
    }

    pub fn present(&mut self, now: Duration, frame_number: Option<u64>) {
        if self.images.len() >= self.driver.image_count {
            self.images.pop_front();
        }
        self.images.push_back(QueuedImage { frame_number, flip_time: None });
        if !self.is_in_barrier {
            self.schedule_flip(now);
        }
    }

    /// Returns the flip time of the last present, or `Duration::MAX` while it is undetermined.
    pub fn get_last_flip_time(&self) -> Duration {
        self.images.back().and_then(|image| image.flip_time).unwrap_or(Duration::MAX)
    }

    /// Returns whether the flip of the last present releases an image. The first one does not.
    pub fn last_flip_releases_image(&self) -> bool {
        self.images.len() > 1
    }

    /// Returns the time from which the swapchain has an image that is neither queued nor displayed.
    pub fn get_free_image_time(&self) -> Duration {
        if self.images.len() < self.driver.image_count {
            return Duration::ZERO;
        }
        self.images[1].flip_time.unwrap_or(Duration::MAX)
    }

    /// Assigns the oldest waiting image to the first refresh that it can reach from `now`.
    fn schedule_flip(&mut self, now: Duration) {
        let Some(image) = self.images.iter_mut().find(|image| image.flip_time.is_none()) else {
            return;
        };
        let period = if self.is_blanked { BLANKED_PERIOD } else { self.grid.period };
        let earliest_time = (now + self.latch_time).max(self.last_flip_time + period / 2);
        let time = RefreshGrid { period, ..self.grid }.find_next_refresh(earliest_time);
        image.flip_time = Some(time);
        self.last_flip_time = time;
        if let Some(frame_number) = image.frame_number {
            self.flips.push(Flip { frame_number, time, uses_hardware_barrier: self.is_in_barrier });
        }
    }
}

/// Flips the members of the hardware barrier among `displays` if each has an image waiting.
/// Returns whether it did.
pub fn advance_hardware_barrier<'a>(
    now: Duration,
    displays: impl Iterator<Item = &'a mut SimulatedDisplay>,
) -> bool {
    let mut members = Vec::new();
    for display in displays.filter(|display| display.is_in_barrier) {
        if display.images.iter().all(|image| image.flip_time.is_some()) {
            return false;
        }
        members.push(display);
    }
    // A blanked member holds back all the others.
    let blanked_member = members.iter().find(|display| display.is_blanked);
    let delay = blanked_member.map_or(Duration::ZERO, |_| BLANKED_PERIOD);
    for display in &mut members {
        display.schedule_flip(now + delay);
    }
    !members.is_empty()
}
