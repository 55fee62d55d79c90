//! The text protocol: lines of `[head|wand] x y z [qx qy qz qw]` or `input BUTTONS [X Y]`.

use cave_geometry::Pose;
use glam::DVec3;

use super::byte_reader::{pose_from_array, to_exact_u32};
use super::report::{BodyId, BodyReport, BodyUpdate, DecodeResult, PacketError};

/// A packet that starts with this line is text in room space, and is accepted whatever protocol
/// is configured.
pub const ROOM_SPACE_PREFIX: &str = "room\n";
const MAX_PACKET_BYTES: usize = 8192;
const KEYWORDS: [&str; 3] = ["head", "wand", "input"];
const MALFORMED: PacketError =
    PacketError::Malformed("expected `[head|wand] x y z [qx qy qz qw]` or `input BUTTONS [X Y]`");

/// Formats the line that sets the pose of `body`, which is `head` or `wand`.
pub fn encode_pose(body: &str, Pose { position, rotation }: Pose) -> String {
    format!(
        "{body} {:.6} {:.6} {:.6} {:.6} {:.6} {:.6} {:.6}\n",
        position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w
    )
}

/// Decodes all lines of a packet. One invalid line invalidates the whole packet.
pub(in crate::tracking) fn decode(packet: &[u8]) -> DecodeResult {
    if packet.len() > MAX_PACKET_BYTES {
        return Err(MALFORMED);
    }
    let text = str::from_utf8(packet).map_err(|_| MALFORMED)?;
    let mut reports = Vec::new();
    // C programs often send their string's NUL terminator.
    for line in text.split(['\n', '\r', '\0']).filter(|line| !line.trim().is_empty()) {
        decode_line(line, &mut reports)?;
    }
    if reports.is_empty() { Err(MALFORMED) } else { Ok(reports) }
}

fn decode_line(line: &str, reports: &mut Vec<BodyReport>) -> Result<(), PacketError> {
    let is_separator = |character: char| character == ',' || character.is_whitespace();
    let mut tokens = line.split(is_separator).filter(|token| !token.is_empty()).peekable();
    let first_token = tokens.peek().copied().unwrap_or_default();
    let keyword = KEYWORDS.into_iter().find(|keyword| first_token.eq_ignore_ascii_case(keyword));
    if keyword.is_some() {
        tokens.next();
    }
    let numbers: Vec<f64> =
        tokens.map(str::parse).collect::<Result<_, _>>().map_err(|_| MALFORMED)?;
    if !numbers.iter().all(|number| number.is_finite()) {
        return Err(PacketError::NotFinite);
    }
    match keyword.unwrap_or("head") {
        "input" => reports.extend(decode_input(&numbers)?),
        body => reports.push(create_report(body, BodyUpdate::Pose(decode_pose(&numbers)?))),
    }
    Ok(())
}

fn decode_input(numbers: &[f64]) -> Result<[BodyReport; 2], PacketError> {
    let (buttons, stick) = match *numbers {
        [buttons] => (buttons, [0.0; 2]),
        [buttons, x, y] => (buttons, [x, y]),
        _ => return Err(MALFORMED),
    };
    let pressed = to_exact_u32(buttons).ok_or(MALFORMED)?;
    Ok([
        create_report("wand", BodyUpdate::from_button_bits(pressed)),
        create_report("wand", BodyUpdate::Stick(stick)),
    ])
}

fn decode_pose(numbers: &[f64]) -> Result<Pose, PacketError> {
    if let [x, y, z] = *numbers {
        return Ok(Pose::at(DVec3::new(x, y, z)));
    }
    numbers.try_into().map(pose_from_array).map_err(|_| MALFORMED)
}

fn create_report(body: &str, update: BodyUpdate) -> BodyReport {
    BodyReport::new(BodyId::Named(body.into()), update)
}
