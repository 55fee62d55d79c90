//! Selects the sender whose datagrams are used, so that two sources never alternate.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use super::head::HOLD_TIMEOUT;
use super::protocols::PacketError;
use crate::config::TrackerSettings;

/// Another sender can take over once the active one has been silent for this long.
const TAKEOVER_TIMEOUT: Duration = HOLD_TIMEOUT;
/// A rejected sender is listed for this long after its last packet.
const LISTING_DURATION: Duration = Duration::from_secs(10);
const MAX_LISTED_SENDERS: usize = 8;

/// A source of datagrams. A replay is another source than a tracker at the same address.
#[derive(Clone, Copy)]
pub(super) struct Sender {
    pub ip: IpAddr,
    pub is_room_space: bool,
}

struct Rejections {
    packet_count: u64,
    last_received_at: Duration,
}

#[derive(Default)]
pub(super) struct SenderFilter {
    /// The address of `tracker.server`, which takes over from any other sender.
    pub server_ip: Option<IpAddr>,
    /// The active sender, and the arrival time of its last pose.
    active: Option<(Sender, Duration)>,
    rejections: BTreeMap<IpAddr, Rejections>,
}

impl SenderFilter {
    /// Fails, and counts the packet, if the datagrams of `sender` must be dropped at `now`.
    pub fn check_sender(
        &mut self,
        settings: &TrackerSettings,
        now: Duration,
        sender: Sender,
    ) -> Result<(), PacketError> {
        let Some(error) = self.find_rejection_cause(settings, now, sender) else { return Ok(()) };
        self.rejections.retain(|_, entry| now < entry.last_received_at + LISTING_DURATION);
        if self.rejections.len() < MAX_LISTED_SENDERS || self.rejections.contains_key(&sender.ip) {
            let packet_count =
                self.rejections.get(&sender.ip).map_or(0, |entry| entry.packet_count);
            let entry = Rejections { packet_count: packet_count + 1, last_received_at: now };
            self.rejections.insert(sender.ip, entry);
        }
        Err(error)
    }

    /// Records a packet with a pose of the head or the wand. A sender without either therefore
    /// excludes no other.
    pub fn record_pose(&mut self, now: Duration, sender: Sender) {
        self.active = Some((sender, now));
        self.rejections.remove(&sender.ip);
    }

    /// Returns each recently rejected sender with the number of its dropped packets.
    pub fn list_rejected_senders(&self, now: Duration) -> Vec<(IpAddr, u64)> {
        let entries = self.rejections.iter();
        let recent = entries.filter(|(_, entry)| now < entry.last_received_at + LISTING_DURATION);
        recent.map(|(&ip, entry)| (ip, entry.packet_count)).collect()
    }

    fn find_rejection_cause(
        &self,
        settings: &TrackerSettings,
        now: Duration,
        sender: Sender,
    ) -> Option<PacketError> {
        let is_listed = settings.allowed_senders.contains(&sender.ip);
        if !is_listed && !settings.allowed_senders.is_empty() {
            return Some(PacketError::SenderNotAllowed);
        }
        let (active, last_received_at) = self.active?;
        let is_same_source =
            (is_listed || sender.ip == active.ip) && sender.is_room_space == active.is_room_space;
        let is_on_loopback =
            [settings.listen.ip(), sender.ip, active.ip].iter().all(IpAddr::is_loopback);
        let is_server = self.server_ip == Some(sender.ip) && !sender.is_room_space;
        let has_timed_out = now >= last_received_at + TAKEOVER_TIMEOUT;
        let is_accepted = is_same_source || is_on_loopback || is_server || has_timed_out;
        (!is_accepted).then_some(PacketError::OtherSenderActive(active.ip))
    }
}
