//! Tests of the stages from packet to head state, and their shared fixtures.

mod body_selection;
mod coordinates;
mod corruption;
mod decoding;
mod diagnostics;
mod head;
mod pipeline;
mod senders;
mod trace;
mod vmc;

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use cave_test_support::configs::format_four_wall_config;

use super::protocols::{BodyUpdate, Decoder, PacketError};
use super::{Packet, TrackerEvent, TrackerPipeline, TrackerReceiver};
use crate::config::tests::parse_config;
use crate::config::{Config, Protocol, TrackerSettings};

const VRPN_KEYS: &str = "protocol = 'vrpn'\nserver = 'localhost'";
const SENDER: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// Returns a four-wall room with `keys` as its `[tracker]` section.
fn create_config(keys: &str) -> Config {
    parse_config(&format!("{}[tracker]\n{keys}", format_four_wall_config("")))
}

fn parse_settings(keys: &str) -> TrackerSettings {
    create_config(keys).tracker
}

fn create_pipeline(keys: &str) -> TrackerPipeline {
    TrackerPipeline::new(&create_config(keys))
}

/// Passes a datagram from [`SENDER`] to `pipeline` at the time `millis`.
fn receive_datagram(
    pipeline: &mut TrackerPipeline,
    millis: u64,
    bytes: &[u8],
) -> Result<(), PacketError> {
    let packet = Packet::Datagram { sender: SENDER, bytes };
    pipeline.handle_packet(Duration::from_millis(millis), packet, &mut Vec::new())
}

fn create_receiver(keys: &str) -> TrackerReceiver {
    TrackerReceiver::new(&parse_settings(keys))
}

/// Passes `packet` to `receiver` at the time `millis`, and returns the events.
fn receive_packet(
    receiver: &mut TrackerReceiver,
    millis: u64,
    packet: impl AsRef<[u8]>,
) -> Result<Vec<TrackerEvent>, PacketError> {
    let mut events = Vec::new();
    receiver.handle_bytes(Duration::from_millis(millis), packet.as_ref(), &mut events)?;
    Ok(events)
}
