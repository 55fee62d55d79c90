//! The displays of one device: at each refresh, flips what was ready in time.
//!
//! Decisions compare timestamps with the refresh grid, so a thread that wakes late changes when the
//! application learns of a flip, and not when the flip happens.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use crate::barrier::Barrier;
use crate::clock::now_ns;
use crate::config::{CONFIG, Control, Display};
use crate::device::Device;
use crate::flip_log::{Flip, append_flip, sample_layers};
use crate::images::SwapchainImages;
use crate::present_queue::PresentQueue;

static NEXT_SWAPCHAIN_ID: AtomicU64 = AtomicU64::new(1);

/// The flip at which an acquired image becomes writable.
#[derive(Clone, Copy)]
pub struct Release {
    pub swapchain_id: u64,
    pub flip_count: u64,
}

#[derive(Clone, Copy)]
pub struct PresentKey {
    pub swapchain_id: u64,
    pub present_index: u64,
}

pub struct Swapchain {
    display_index: usize,
    pub images: SwapchainImages,
    pub queue: PresentQueue,
    is_barrier_member: bool,
    pub is_retired: bool,
}

impl Swapchain {
    fn get_display(&self) -> &'static Display {
        &CONFIG.displays[self.display_index]
    }

    /// Passes at most `max_count` ready presents on to the barrier.
    fn publish_presents(&mut self, id: u64, barrier: &Barrier, max_count: usize) {
        let presents = self.queue.presents.iter_mut();
        let unpublished = presents.skip_while(|present| present.has_reached_barrier);
        for present in unpublished.take_while(|present| present.ready_ns.is_some()).take(max_count)
        {
            present.has_reached_barrier = true;
            barrier.add_present(id, now_ns() + CONFIG.driver.latch_ns());
        }
    }
}

struct DisplayState {
    next_refresh_index: u64,
    /// The newest swapchain that has flipped. It hides the older ones, whose flips are not logged.
    visible_swapchain_id: u64,
}

#[derive(Default)]
pub struct Scanout {
    /// By id, which is also the `VkSwapchainKHR`, and grows with each creation.
    pub swapchains: BTreeMap<u64, Swapchain>,
    /// The displays that have had a swapchain, by their index in the config.
    displays: BTreeMap<usize, DisplayState>,
    barrier: Option<Barrier>,
    control: Control,
    unlogged_flips: Vec<Flip>,
}

impl Scanout {
    /// Returns the swapchain's id.
    pub fn add_swapchain(
        &mut self,
        display_index: usize,
        images: SwapchainImages,
        is_barrier_member: bool,
    ) -> u64 {
        let id = NEXT_SWAPCHAIN_ID.fetch_add(1, Ordering::Relaxed);
        if is_barrier_member {
            self.barrier.get_or_insert_with(Barrier::open).add_member(id);
        }
        self.displays.entry(display_index).or_insert_with(|| DisplayState {
            next_refresh_index: CONFIG.displays[display_index].find_next_refresh(now_ns()),
            visible_swapchain_id: id,
        });
        let queue = PresentQueue::new(CONFIG.driver.image_count);
        let swapchain =
            Swapchain { display_index, images, queue, is_barrier_member, is_retired: false };
        self.swapchains.insert(id, swapchain);
        id
    }

    /// The swapchain leaves the barrier, and its queued presents flip without it.
    pub fn retire_swapchain(&mut self, id: u64) {
        let Some(swapchain) = self.swapchains.get_mut(&id) else { return };
        if let Some(barrier) = &self.barrier
            && swapchain.is_barrier_member
        {
            barrier.remove_member(id);
        }
        swapchain.is_barrier_member = false;
        swapchain.is_retired = true;
    }

    /// A destroyed swapchain has released all its images.
    pub fn has_released(&self, release: Release) -> bool {
        let swapchain = self.swapchains.get(&release.swapchain_id);
        swapchain.is_none_or(|swapchain| swapchain.queue.flip_count >= release.flip_count)
    }

    /// Records that the wait semaphores of `presents` have signalled.
    pub fn mark_ready(&mut self, presents: &[PresentKey]) {
        let ready_ns = now_ns();
        for key in presents {
            let Some(swapchain) = self.swapchains.get_mut(&key.swapchain_id) else { continue };
            for present in &mut swapchain.queue.presents {
                if present.index == key.present_index {
                    present.ready_ns = Some(ready_ns);
                }
            }
            let name = &swapchain.get_display().name;
            let is_delayed =
                self.control.hung.contains(name) || self.control.blanked.contains(name);
            if let Some(barrier) = &self.barrier
                && swapchain.is_barrier_member
                && !is_delayed
            {
                swapchain.publish_presents(key.swapchain_id, barrier, usize::MAX);
            }
        }
    }

    /// Returns the time of the earliest unprocessed refresh, and the index of its display.
    fn find_next_refresh(&self) -> Option<(u64, usize)> {
        let refreshes = self.displays.iter().map(|(&index, state)| {
            (CONFIG.displays[index].compute_refresh_ns(state.next_refresh_index), index)
        });
        refreshes.min()
    }

    fn process_due_refreshes(&mut self) {
        while let Some((time_ns, display_index)) = self.find_next_refresh()
            && time_ns <= now_ns()
        {
            let display = &CONFIG.displays[display_index];
            let state = self.displays.get_mut(&display_index).unwrap();
            let is_skipped = self.control.blanked.contains(&display.name)
                && !display.is_blanked_refresh(state.next_refresh_index);
            state.next_refresh_index += 1;
            if !is_skipped {
                self.publish_delayed_presents(display_index);
                self.flip_without_barrier(display_index, time_ns);
            }
            self.flip_with_barrier(display_index, time_ns);
        }
    }

    /// Passes on to the barrier one present that a control has held back.
    fn publish_delayed_presents(&mut self, display_index: usize) {
        let Some(barrier) = &self.barrier else { return };
        if self.control.hung.contains(&CONFIG.displays[display_index].name) {
            return;
        }
        for (&id, swapchain) in &mut self.swapchains {
            if swapchain.display_index == display_index && swapchain.is_barrier_member {
                swapchain.publish_presents(id, barrier, 1);
            }
        }
    }

    fn flip_without_barrier(&mut self, display_index: usize, time_ns: u64) {
        let latch_time_ns = time_ns - CONFIG.driver.latch_ns();
        let oldest_ready = self.swapchains.iter().find(|(_, swapchain)| {
            swapchain.display_index == display_index
                && !swapchain.is_barrier_member
                && swapchain.queue.is_ready_at(latch_time_ns)
        });
        if let Some((&id, _)) = oldest_ready {
            self.flip_swapchain(id, time_ns, 0);
        }
    }

    fn flip_with_barrier(&mut self, display_index: usize, time_ns: u64) {
        let Some(barrier) = &mut self.barrier else { return };
        let is_waiting = self.swapchains.values().any(|swapchain| {
            swapchain.display_index == display_index
                && swapchain.is_barrier_member
                && !swapchain.queue.presents.is_empty()
        });
        if !is_waiting {
            return;
        }
        for flip in barrier.process_refresh(time_ns) {
            let swapchain = self.swapchains.get(&flip.swapchain_id);
            if swapchain.is_some_and(|swapchain| swapchain.is_barrier_member) {
                self.flip_swapchain(flip.swapchain_id, flip.time_ns, flip.member_count);
            }
        }
    }

    fn flip_swapchain(&mut self, id: u64, flip_ns: u64, barrier_member_count: usize) {
        let swapchain = self.swapchains.get_mut(&id).unwrap();
        let present = swapchain.queue.flip_oldest();
        let display_state = self.displays.get_mut(&swapchain.display_index).unwrap();
        if id < display_state.visible_swapchain_id {
            return;
        }
        display_state.visible_swapchain_id = id;
        let name = &swapchain.get_display().name;
        let is_captured = self.control.captured.contains(name);
        self.unlogged_flips.push(Flip {
            display: name,
            flip_ns,
            present_ns: present.call_ns,
            ready_ns: present.ready_ns.expect("a present flipped before it was ready"),
            barrier_member_count,
            layers: sample_layers(&swapchain.images, present.image_index, is_captured),
        });
    }
}

/// Runs until the device is destroyed.
pub fn run_refresh_loop(device: &Device) {
    loop {
        let control = Control::read();
        let mut state = device
            .block_until(|state| state.is_destroyed || state.scanout.find_next_refresh().is_some());
        if state.is_destroyed {
            return;
        }
        state.scanout.control = control;
        state.scanout.process_due_refreshes();
        let flips = std::mem::take(&mut state.scanout.unlogged_flips);
        let (next_refresh_ns, _) = state.scanout.find_next_refresh().unwrap();
        drop(state);
        device.notify_waiters();
        for flip in &flips {
            append_flip(flip);
        }
        thread::sleep(Duration::from_nanos(next_refresh_ns.saturating_sub(now_ns())));
    }
}
