//! Which page is in which slot of the pools, with least-recently-used replacement. It uses no GPU.

use crate::gpu_scene::{NO_SLOT, PoolLayout};

/// How much a frame needs a page.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub(super) enum Demand {
    #[default]
    Prefetched,
    Drawn,
}

/// Pages with smaller stamps are replaced first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
struct UseStamp {
    frame: u64,
    demand: Demand,
}

pub(super) struct PageSlots {
    pools: PoolLayout,
    /// For each pool, the pages in its occupied slots.
    occupants: Vec<Vec<u32>>,
    /// For each page, its slot within its pool, or [`NO_SLOT`].
    slots: Vec<u32>,
    stamps: Vec<UseStamp>,
    frame: u64,
}

impl PageSlots {
    pub fn new(pools: &PoolLayout) -> Self {
        Self {
            pools: pools.clone(),
            occupants: vec![Vec::new(); pools.slot_counts.len()],
            slots: vec![NO_SLOT; pools.page_count],
            stamps: vec![UseStamp::default(); pools.page_count],
            frame: 1,
        }
    }

    pub fn slots(&self) -> &[u32] {
        &self.slots
    }

    /// Returns, for each pool, how many of its first slots have been allocated.
    pub fn count_used_slots(&self) -> impl Iterator<Item = usize> {
        self.occupants.iter().map(Vec::len)
    }

    pub fn is_resident(&self, page: u32) -> bool {
        self.slots[page as usize] != NO_SLOT
    }

    /// Makes the pages of the current frame replaceable.
    pub fn end_frame(&mut self) {
        self.frame += 1;
    }

    /// Protects `page` in the current frame from pages with no more than `demand`.
    pub fn mark_used(&mut self, page: u32, demand: Demand) {
        let stamp = &mut self.stamps[page as usize];
        *stamp = UseStamp { frame: self.frame, demand }.max(*stamp);
    }

    /// Gives `page`, which is not resident, a free slot or that of a page with a smaller stamp.
    pub fn allocate_slot(&mut self, page: u32) -> Option<u32> {
        let pool = self.pools.get_pool(page);
        let occupants = &mut self.occupants[pool];
        let mut slot = occupants.len();
        if slot < self.pools.slot_counts[pool] {
            occupants.push(page);
        } else {
            let get_stamp = |page: u32| self.stamps[page as usize];
            slot = (0..occupants.len())
                .min_by_key(|&slot| get_stamp(occupants[slot]))
                .filter(|&slot| get_stamp(occupants[slot]) < get_stamp(page))?;
            self.slots[occupants[slot] as usize] = NO_SLOT;
            occupants[slot] = page;
        }
        self.slots[page as usize] = slot as u32;
        Some(slot as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_full_slots() -> PageSlots {
        let mut slots = PageSlots::new(&PoolLayout { page_count: 4, slot_counts: vec![2] });
        for page in [0, 1] {
            slots.end_frame();
            assert_eq!(load_page(&mut slots, page, Demand::Drawn), Some(page));
        }
        slots
    }

    fn load_page(slots: &mut PageSlots, page: u32, demand: Demand) -> Option<u32> {
        slots.mark_used(page, demand);
        slots.allocate_slot(page)
    }

    #[test]
    fn least_recently_used_page_is_replaced() {
        let mut slots = create_full_slots();
        slots.end_frame();
        slots.mark_used(0, Demand::Prefetched);
        assert_eq!(load_page(&mut slots, 2, Demand::Prefetched), Some(1));
        assert_eq!(slots.slots(), [0, NO_SLOT, 1, NO_SLOT]);
    }

    #[test]
    fn only_a_drawn_page_replaces_a_page_that_this_frame_prefetches() {
        let mut slots = create_full_slots();
        slots.mark_used(0, Demand::Prefetched);
        slots.mark_used(1, Demand::Prefetched);
        assert_eq!(load_page(&mut slots, 2, Demand::Prefetched), None);
        assert_eq!(load_page(&mut slots, 2, Demand::Drawn), Some(0));
        assert_eq!(load_page(&mut slots, 3, Demand::Drawn), None);
    }
}
