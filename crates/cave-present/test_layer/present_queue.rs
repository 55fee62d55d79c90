//! The FIFO of one swapchain: which images are acquired, queued, on screen and released.

use std::collections::VecDeque;

pub struct QueuedPresent {
    /// The number of earlier presents of the swapchain.
    pub index: u64,
    pub image_index: u32,
    /// The application's `VkPresentIdKHR`, or 0.
    pub present_id: u64,
    pub call_ns: u64,
    /// When the wait semaphores had signalled.
    pub ready_ns: Option<u64>,
    pub has_reached_barrier: bool,
}

/// An image that the application does not hold.
#[derive(Clone, Copy)]
pub struct UnacquiredImage {
    pub image_index: u32,
    /// The image is released once the swapchain has flipped this many times.
    pub release_flip_count: u64,
}

pub struct PresentQueue {
    image_count: usize,
    /// In the order of their release.
    unacquired_images: VecDeque<UnacquiredImage>,
    pub presents: VecDeque<QueuedPresent>,
    pub flip_count: u64,
    /// The highest present id that has reached the screen.
    pub flipped_present_id: u64,
}

impl PresentQueue {
    pub fn new(image_count: u32) -> Self {
        let create_image = |image_index| UnacquiredImage { image_index, release_flip_count: 0 };
        Self {
            image_count: image_count as usize,
            unacquired_images: (0..image_count).map(create_image).collect(),
            presents: VecDeque::new(),
            flip_count: 0,
            flipped_present_id: 0,
        }
    }

    pub fn has_unacquired_image(&self) -> bool {
        !self.unacquired_images.is_empty()
    }

    pub fn has_released_image(&self) -> bool {
        let next_image = self.unacquired_images.front();
        next_image.is_some_and(|image| image.release_flip_count <= self.flip_count)
    }

    /// Whether every image is queued or on screen.
    pub fn is_full(&self) -> bool {
        self.unacquired_images.len() == self.image_count && !self.has_released_image()
    }

    pub fn acquire_image(&mut self) -> Option<UnacquiredImage> {
        self.unacquired_images.pop_front()
    }

    /// Returns the present's index.
    pub fn push_present(&mut self, image_index: u32, present_id: u64, call_ns: u64) -> u64 {
        let is_acquired = (image_index as usize) < self.image_count
            && self.unacquired_images.iter().all(|image| image.image_index != image_index);
        assert!(is_acquired, "image {image_index} was presented without being acquired");
        let index = self.flip_count + self.presents.len() as u64;
        self.presents.push_back(QueuedPresent {
            index,
            image_index,
            present_id,
            call_ns,
            ready_ns: None,
            has_reached_barrier: false,
        });
        // The present's own flip makes the count `index + 1`, and its successor's releases it.
        let release_flip_count = index + 2;
        self.unacquired_images.push_back(UnacquiredImage { image_index, release_flip_count });
        index
    }

    /// Whether the oldest present was ready at `time_ns`.
    pub fn is_ready_at(&self, time_ns: u64) -> bool {
        let ready_ns = self.presents.front().and_then(|present| present.ready_ns);
        ready_ns.is_some_and(|ready_ns| ready_ns <= time_ns)
    }

    pub fn flip_oldest(&mut self) -> QueuedPresent {
        let present = self.presents.pop_front().expect("no present is queued");
        self.flip_count += 1;
        self.flipped_present_id = self.flipped_present_id.max(present.present_id);
        present
    }
}
