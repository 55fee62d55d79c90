//! Decodes OptiTrack's NatNet 3 and 4, and encodes a client's requests to Motive.

mod frame;
mod model_definitions;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddrV4};

use bytes::{Buf, BufMut};

use super::byte_reader::{TRUNCATED, read_bytes};
use super::report::{BodyId, BodyReport, BodyUpdate, DecodeResult, PacketError};
use crate::tracking::SampleTiming;
use frame::Frame;

// Message ids.
const CONNECT: u16 = 0;
const SERVER_INFO: u16 = 1;
const REQUEST_MODEL_DEFINITIONS: u16 = 4;
const MODEL_DEFINITIONS: u16 = 5;
const FRAME: u16 = 7;
const KEEP_ALIVE: u16 = 10;
const UNRECOGNIZED_REQUEST: u16 = 100;

/// The size of the NUL-padded application name in the connect request and the server info.
const APPLICATION_NAME_BYTES: usize = 256;
const MIN_MAJOR_VERSION: u8 = 3;
const UNSUPPORTED_VERSION: PacketError =
    PacketError::Malformed("it is NatNet 2 or older; Motive 2.0 or later is required");

/// A version of the NatNet protocol, which differs from the version of Motive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Version {
    major: u8,
    minor: u8,
}

/// Whether the sections of a message are preceded by their size in bytes.
#[derive(Clone, Copy, PartialEq)]
enum SectionLayout {
    /// NatNet 3.0 to 4.0.
    Unsized,
    /// NatNet 4.1 and later.
    Sized,
}

impl Version {
    fn section_layout(self) -> SectionLayout {
        if self >= (Self { major: 4, minor: 1 }) {
            SectionLayout::Sized
        } else {
            SectionLayout::Unsized
        }
    }
}

/// Motive's reply to a connect request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NatNetServerInfo {
    version: Version,
    /// The frequency of the clock whose ticks the frames contain.
    pub ticks_per_second: u64,
    /// The group that frames are sent to, or `None` if they are sent to each client.
    pub multicast_group: Option<SocketAddrV4>,
}

/// What one run of Motive has reported about itself.
#[derive(Default)]
pub struct Session {
    server_info: Option<NatNetServerInfo>,
    body_names: BTreeMap<u32, String>,
    /// Whether `body_names` has been received since the last change of the model definitions.
    has_current_names: bool,
}

impl Session {
    /// Returns the server info, or `None` until Motive has sent it.
    pub fn server_info(&self) -> Option<NatNetServerInfo> {
        self.server_info
    }

    /// Returns the names of the rigid bodies by their streaming ids.
    pub fn body_names(&self) -> &BTreeMap<u32, String> {
        &self.body_names
    }

    /// Returns the datagrams to send to Motive in the current state.
    pub(in crate::tracking) fn encode_requests(&self) -> Vec<Vec<u8>> {
        if self.server_info.is_none() {
            return vec![encode_connect_request()];
        }
        let mut requests = vec![encode_message(KEEP_ALIVE, &[])];
        if !self.has_current_names {
            requests.push(encode_message(REQUEST_MODEL_DEFINITIONS, &[]));
        }
        requests
    }

    pub(super) fn decode(&mut self, mut packet: &[u8]) -> DecodeResult {
        let message_id = packet.try_get_u16_le()?;
        let payload_size = packet.try_get_u16_le()?;
        let payload = read_bytes(&mut packet, payload_size.into())?;
        match (message_id, self.server_info.map(|info| info.version)) {
            (SERVER_INFO, _) => self.server_info = Some(decode_server_info(payload)?),
            (FRAME, Some(version)) => {
                return self.convert_frame(&Frame::parse(payload, version.section_layout())?);
            }
            (FRAME, None) => return self.decode_unversioned_frame(payload),
            (MODEL_DEFINITIONS, Some(version)) => {
                self.body_names = model_definitions::decode_body_names(payload, version)?;
                self.has_current_names = true;
            }
            // Other known messages are ignored.
            (..=KEEP_ALIVE | UNRECOGNIZED_REQUEST, _) if packet.is_empty() => {}
            _ => return Err(TRUNCATED),
        }
        Ok(Vec::new())
    }

    /// Decodes a frame without the server info. Frames carry no version, but only the right layout
    /// accounts for every byte.
    fn decode_unversioned_frame(&mut self, payload: &[u8]) -> DecodeResult {
        if let Ok(frame) = Frame::parse_exact(payload, SectionLayout::Sized)
            && let Ok(reports) = self.convert_frame(&frame)
        {
            return Ok(reports);
        }
        self.convert_frame(&Frame::parse_exact(payload, SectionLayout::Unsized)?)
    }

    fn convert_frame(&mut self, frame: &Frame) -> DecodeResult {
        if frame.have_models_changed {
            self.has_current_names = false;
        }
        let delay = match self.server_info {
            Some(info) => frame.latency_ticks as f64 / info.ticks_per_second as f64,
            None => 0.0,
        };
        let mut reports = Vec::new();
        for rigid_body in frame.rigid_bodies() {
            let rigid_body = rigid_body?;
            reports.push(BodyReport {
                body: BodyId::Numbered(rigid_body.id),
                alias: self.body_names.get(&rigid_body.id).cloned(),
                update: rigid_body.pose.map_or(BodyUpdate::Lost, BodyUpdate::Pose),
                timing: SampleTiming { timestamp: Some(frame.timestamp), delay },
                implied_coordinates: None,
            });
        }
        Ok(reports)
    }
}

fn encode_message(message_id: u16, payload: &[u8]) -> Vec<u8> {
    let mut message = Vec::new();
    message.put_u16_le(message_id);
    message.put_u16_le(payload.len() as u16);
    message.put_slice(payload);
    message
}

fn encode_connect_request() -> Vec<u8> {
    let client_version = [0; 4];
    let natnet_version = [4, 1, 0, 0];
    let mut payload = b"cave".to_vec();
    payload.resize(APPLICATION_NAME_BYTES, 0);
    payload.put_slice(&client_version);
    payload.put_slice(&natnet_version);
    encode_message(CONNECT, &payload)
}

fn decode_server_info(mut bytes: &[u8]) -> Result<NatNetServerInfo, PacketError> {
    let _application_name = read_bytes(&mut bytes, APPLICATION_NAME_BYTES)?;
    let _motive_version = bytes.try_get_u32()?;
    let [major, minor, ..] = bytes.try_get_u32()?.to_be_bytes();
    if major < MIN_MAJOR_VERSION {
        return Err(UNSUPPORTED_VERSION);
    }
    let ticks_per_second = bytes.try_get_u64_le()?;
    let data_port = bytes.try_get_u16_le()?;
    let uses_multicast = bytes.try_get_u8()? != 0;
    let group_address = Ipv4Addr::from(bytes.try_get_u32()?);
    let multicast_group = (uses_multicast && group_address.is_multicast())
        .then_some(SocketAddrV4::new(group_address, data_port));
    Ok(NatNetServerInfo { version: Version { major, minor }, ticks_per_second, multicast_group })
}

/// Skips a count and that many items of `item_bytes` each, and returns the count.
fn skip_list(bytes: &mut &[u8], item_bytes: usize) -> Result<usize, PacketError> {
    let item_count = bytes.try_get_u32_le()? as usize;
    read_bytes(bytes, item_count.saturating_mul(item_bytes))?;
    Ok(item_count)
}
