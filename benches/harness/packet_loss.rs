//! Drops packets with nftables. It needs its own network namespace.

use crate::support::TestSite;

/// An nftables rule set that drops 5% of all incoming packets.
const PACKET_LOSS_RULES: &str = "table inet loss { chain in { \
    type filter hook input priority 0; numgen random mod 100 < 5 counter drop; }; }";

/// Removes the rules on drop, so that a panic does not leave them to the next measurement.
struct InstalledRules<'a>(&'a TestSite);

impl Drop for InstalledRules<'_> {
    fn drop(&mut self) {
        self.0.run("nft delete table inet loss");
    }
}

/// Drops 5% of all packets while `action` runs.
pub fn run_with_packet_loss<T>(site: &TestSite, action: impl FnOnce() -> T) -> T {
    site.write("loss.nft", PACKET_LOSS_RULES);
    site.run("nft -f loss.nft");
    let _rules = InstalledRules(site);
    let result = action();
    let counters = site.run("nft list table inet loss");
    assert!(!counters.contains("packets 0 "), "no packet was dropped:\n{counters}");
    result
}
