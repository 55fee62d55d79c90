//! Decodes ART DTrack's output: lines of the form `type count... [numbers][numbers]...`.

use std::str::Split;

use cave_geometry::Pose;
use glam::{DMat3, DQuat, DVec3};

use super::byte_reader::{to_exact_u32, trim_at_nul};
use super::report::{BodyId, BodyReport, BodyUpdate, DecodeResult, PacketError};
use crate::tracking::SampleTiming;

const MALFORMED: PacketError = PacketError::Malformed("it is truncated, or not DTrack output");
/// Absent bodies are reported as lost only up to this count. Those beyond it time out instead.
const MAX_CALIBRATED_BODIES: u32 = 256;

/// The kinds of lines that list poses.
#[derive(Clone, Copy, PartialEq)]
enum ItemKind {
    /// `6d`: optically tracked bodies.
    Body,
    /// `6di`: hybrid bodies, which also have an inertial sensor.
    InertialBody,
    /// `6df`: Flysticks in the old format.
    LegacyFlystick,
    /// `6df2`: Flysticks.
    Flystick,
}

pub(super) fn decode(packet: &[u8]) -> DecodeResult {
    let text = str::from_utf8(trim_at_nul(packet)).map_err(|_| MALFORMED)?;
    let mut frame = FrameParser::default();
    for line in text.split(['\r', '\n']) {
        frame.parse_line(line).ok_or(MALFORMED)?;
    }
    if frame.has_known_line { Ok(frame.into_reports()) } else { Err(MALFORMED) }
}

/// The contents of one packet. The parsing methods return `None` for malformed input.
#[derive(Default)]
struct FrameParser {
    reports: Vec<BodyReport>,
    timing: SampleTiming,
    has_known_line: bool,
    has_body_line: bool,
    /// The number of calibrated bodies that `6d2` states.
    body_count: Option<u32>,
    /// The value of `6dcal`, which counts legacy Flysticks and measurement tools as bodies.
    calibrated_count: u32,
    /// The number of legacy Flysticks and measurement tools.
    other_device_count: u32,
}

impl FrameParser {
    fn parse_line(&mut self, line: &str) -> Option<()> {
        let (line_type, content) = line.split_once(' ').unwrap_or((line, ""));
        let (header, blocks) = content.split_at(content.find('[').unwrap_or(content.len()));
        match line_type {
            "fr" => {
                let _frame_number = parse_count(header)?;
            }
            "ts" => self.timing.timestamp = Some(*parse_numbers(header)?.first()?),
            "ts2" => {
                let &[seconds, micros, delay_micros] = parse_numbers(header)?.first_chunk()?;
                let timestamp = Some(seconds + micros / 1e6);
                self.timing = SampleTiming { timestamp, delay: delay_micros / 1e6 };
            }
            "6dcal" => self.calibrated_count = parse_count(header)?,
            "6dmt" => self.other_device_count += parse_count(header)?.min(MAX_CALIBRATED_BODIES),
            "6d" => self.parse_items(ItemKind::Body, header, blocks)?,
            "6d2" => self.parse_multiple_targets(header, blocks)?,
            "6di" => self.parse_items(ItemKind::InertialBody, header, blocks)?,
            "6df" => self.parse_items(ItemKind::LegacyFlystick, header, blocks)?,
            "6df2" => self.parse_items(ItemKind::Flystick, header, blocks)?,
            _ => return Some(()),
        }
        self.has_known_line = true;
        Some(())
    }

    fn parse_items(&mut self, kind: ItemKind, header: &str, blocks: &str) -> Option<()> {
        let item_count = parse_count(header)?;
        let mut blocks = BlockReader::new(blocks);
        for _ in 0..item_count {
            self.parse_item(kind, &mut blocks)?;
        }
        match kind {
            ItemKind::Body => self.has_body_line = true,
            ItemKind::LegacyFlystick => self.other_device_count += item_count,
            ItemKind::InertialBody | ItemKind::Flystick => {}
        }
        Some(())
    }

    /// Parses `6d2`, in which a body may have several identical targets. The tracked target with
    /// the lowest number is used.
    fn parse_multiple_targets(&mut self, header: &str, blocks: &str) -> Option<()> {
        let &[body_count, item_count] = parse_numbers(header)?.first_chunk()?;
        let mut blocks = BlockReader::new(blocks);
        let mut targets = Vec::new();
        for _ in 0..to_exact_u32(item_count)? {
            let &[number, target_number, quality] = blocks.read_block()?.first_chunk()?;
            let position = DVec3::from_array(*blocks.read_block()?.first_chunk()?);
            let &[w, x, y, z] = blocks.read_block()?.first_chunk()?;
            let pose = Pose { position, rotation: DQuat::from_xyzw(x, y, z, w) };
            let update = if quality >= 0.0 { BodyUpdate::Pose(pose) } else { BodyUpdate::Lost };
            let report = BodyReport::new(BodyId::Numbered(to_exact_u32(number)?), update);
            targets.push((to_exact_u32(target_number)?, report));
        }
        // `into_reports` keeps the first pose of each body.
        targets.sort_by_key(|(target_number, _)| *target_number);
        self.reports.extend(targets.into_iter().map(|(_, report)| report));
        self.body_count = Some(to_exact_u32(body_count)?);
        self.has_body_line = true;
        Some(())
    }

    fn parse_item(&mut self, kind: ItemKind, blocks: &mut BlockReader) -> Option<()> {
        let attributes = blocks.read_block()?;
        let position = DVec3::from_array(*blocks.read_block()?.first_chunk()?);
        let matrix = DMat3::from_cols_array(blocks.read_block()?.first_chunk()?);
        let &[number, quality] = attributes.first_chunk()?;
        let number = to_exact_u32(number)?;
        let id = match kind {
            ItemKind::Body | ItemKind::InertialBody => BodyId::Numbered(number),
            ItemKind::LegacyFlystick | ItemKind::Flystick => BodyId::Flystick(number),
        };
        let is_tracked =
            if kind == ItemKind::InertialBody { quality > 0.0 } else { quality >= 0.0 };
        let pose = Pose { position, rotation: DQuat::from_mat3(&matrix) };
        let update = if is_tracked { BodyUpdate::Pose(pose) } else { BodyUpdate::Lost };
        self.reports.push(BodyReport::new(id.clone(), update));

        let input_updates = match kind {
            ItemKind::Body | ItemKind::InertialBody => return Some(()),
            ItemKind::LegacyFlystick => parse_legacy_flystick_input(&attributes)?,
            ItemKind::Flystick => parse_flystick_input(&attributes, &blocks.read_block()?)?,
        };
        self.reports.extend(input_updates.map(|update| BodyReport::new(id.clone(), update)));
        Some(())
    }

    fn into_reports(mut self) -> Vec<BodyReport> {
        if self.has_body_line {
            self.add_absent_bodies();
        }
        let mut reports = self.reports;
        // A hybrid body is in both `6d` and `6di`, and the inertial sensor tracks it while it is
        // occluded. Sorting lost reports last makes the deduplication keep a pose if there is one.
        reports.sort_by_key(|report| {
            let is_lost_body =
                matches!(report.body, BodyId::Numbered(_)) && report.update == BodyUpdate::Lost;
            (report.body.clone(), is_lost_body)
        });
        reports.dedup_by(|later, earlier| {
            later.body == earlier.body && matches!(later.body, BodyId::Numbered(_))
        });
        for report in &mut reports {
            report.timing = self.timing;
        }
        reports
    }

    /// Reports each calibrated body that the packet does not list as lost.
    fn add_absent_bodies(&mut self) {
        let body_count = self
            .body_count
            .unwrap_or(self.calibrated_count.saturating_sub(self.other_device_count));
        for id in (0..body_count.min(MAX_CALIBRATED_BODIES)).map(BodyId::Numbered) {
            if self.reports.iter().all(|report| report.body != id) {
                self.reports.push(BodyReport::new(id, BodyUpdate::Lost));
            }
        }
    }
}

/// Returns the button and stick updates of `6df`, whose upper four buttons are a hat switch.
fn parse_legacy_flystick_input(attributes: &[f64]) -> Option<[BodyUpdate; 2]> {
    let bits = to_exact_u32(*attributes.get(2)?)?;
    let get_bit = |index: u32| f64::from(bits >> index & 1);
    let stick = [get_bit(7) - get_bit(5), get_bit(6) - get_bit(4)];
    Some([BodyUpdate::from_button_bits(bits & 0x0f), BodyUpdate::Stick(stick)])
}

/// Returns the button and stick updates of `6df2`. `controls` has a 32-bit mask for each 32
/// buttons, and then the axes.
fn parse_flystick_input(attributes: &[f64], controls: &[f64]) -> Option<[BodyUpdate; 2]> {
    let &[_number, _quality, button_count, axis_count] = attributes.first_chunk()?;
    let mask_count = to_exact_u32(button_count)?.div_ceil(32) as usize;
    let (button_masks, axes) = controls.split_at_checked(mask_count)?;
    let axes = axes.get(..to_exact_u32(axis_count)? as usize)?;
    // The mask may be written as a signed number.
    let pressed = button_masks.first().map_or(0, |&mask| mask as i64 as u32);
    let stick = axes.first_chunk().copied().unwrap_or_default();
    Some([BodyUpdate::from_button_bits(pressed), BodyUpdate::Stick(stick)])
}

fn parse_numbers(text: &str) -> Option<Vec<f64>> {
    text.split_ascii_whitespace().map(|token| token.parse().ok()).collect()
}

/// Parses the last number of a line's header, which is its item count.
fn parse_count(header: &str) -> Option<u32> {
    to_exact_u32(*parse_numbers(header)?.last()?)
}

/// Reads the bracketed blocks of one line in order.
struct BlockReader<'a> {
    remaining: Split<'a, char>,
}

impl<'a> BlockReader<'a> {
    fn new(text: &'a str) -> Self {
        let mut remaining = text.split('[');
        let _before_first_block = remaining.next();
        Self { remaining }
    }

    fn read_block(&mut self) -> Option<Vec<f64>> {
        parse_numbers(self.remaining.next()?.trim_end().strip_suffix(']')?)
    }
}
