//! The VMC protocol's conventions for OSC addresses.
//!
//! A sender reports each device at `…/Pos`, scaled to its avatar. Since version 2.3 it may also
//! report the measured pose at `…/Pos/Local`. Bones and the avatar's root have the same arguments as
//! a device, but are not poses in the room.

use std::collections::BTreeMap;

use super::report::{BodyId, BodyReport};

pub(super) const ADDRESS_PREFIX: &str = "/VMC/";
pub const HEADSET_ADDRESS: &str = "/VMC/Ext/Hmd/Pos";
pub const LOCAL_SUFFIX: &str = "/Local";
const DEVICE_ADDRESSES: [&str; 3] = [HEADSET_ADDRESS, "/VMC/Ext/Con/Pos", "/VMC/Ext/Tra/Pos"];
/// After this many consecutive scaled poses, a device is assumed to have no local poses any more.
const MAX_SKIPPED_POSES: u32 = 120;
const MAX_DEVICE_COUNT: usize = 256;

/// Returns whether `address` carries the scaled or the local pose of a device.
pub(super) fn is_device_address(address: &str) -> bool {
    DEVICE_ADDRESSES.contains(&address.trim_end_matches(LOCAL_SUFFIX))
}

/// Removes the scaled poses of each device that also has local poses.
#[derive(Default)]
pub struct ScaledPoseFilter {
    /// For each device, the number of scaled poses that are yet to be removed.
    skip_counts: BTreeMap<BodyId, u32>,
}

impl ScaledPoseFilter {
    /// Filters `reports`, and removes [`LOCAL_SUFFIX`] from their aliases.
    pub fn filter_reports(&mut self, reports: &mut Vec<BodyReport>) {
        reports.retain_mut(|report| {
            let Some(address) = report.alias.as_mut().filter(|alias| is_device_address(alias))
            else {
                return true;
            };
            if self.skip_counts.len() > MAX_DEVICE_COUNT {
                self.skip_counts.clear();
            }
            // A device's first scaled pose is removed, because a local pose may follow it.
            let skip_count = self.skip_counts.entry(report.body.clone()).or_insert(1);
            if address.ends_with(LOCAL_SUFFIX) {
                address.truncate(address.len() - LOCAL_SUFFIX.len());
                *skip_count = MAX_SKIPPED_POSES;
                return true;
            }
            let is_retained = *skip_count == 0;
            *skip_count = skip_count.saturating_sub(1);
            is_retained
        });
    }
}
