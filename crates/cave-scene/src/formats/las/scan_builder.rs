//! Collects the points of a scan, and chooses their colours.

use glam::DVec3;
use las::PointData;

use super::coordinate_mapping::CoordinateMapping;
use crate::formats::intensity::{pack_intensity, shade_by_intensity};
use crate::formats::origin::choose_origin;
use crate::formats::point_cloud::{PointColoring, build_point_cloud};
use crate::{CloudPoint, Model, PackedColor};

/// The offset of the classification flags in a point record.
const FLAGS_OFFSET: usize = 15;
/// The flag of a deleted point, in the point formats 0 to 5 and in the later ones.
const WITHHELD_FLAG: u8 = 1 << 7;
const EXTENDED_WITHHELD_FLAG: u8 = 1 << 2;
/// The centre of a scan is estimated from about this many points.
const CENTER_SAMPLE_COUNT: usize = 1000;

/// The specification requires 16 bits for a colour channel, but many files store 8-bit values, or
/// only zeros. Every interpretation is kept until the largest value is known.
pub(super) struct ScanBuilder {
    mapping: CoordinateMapping,
    origin: DVec3,
    /// Their colours are the low bytes of the channels.
    points: Vec<CloudPoint>,
    color_high_bytes: Vec<[u8; 3]>,
    max_channel_value: u16,
    /// It is complete only while `max_channel_value` is zero.
    intensities: Vec<u16>,
}

impl ScanBuilder {
    /// `center` is a typical position in the file's coordinates.
    pub fn new(mapping: CoordinateMapping, center: DVec3) -> Self {
        Self {
            origin: choose_origin(mapping.map_position(center)),
            mapping,
            points: Vec::new(),
            color_high_bytes: Vec::new(),
            max_channel_value: 0,
            intensities: Vec::new(),
        }
    }

    /// Appends the points of `batch`, which [`remove_withheld_points`] has filtered.
    pub fn add_points(&mut self, batch: &PointData) {
        let first_index = self.points.len();
        self.points.extend(iterate_positions(batch).map(|position| CloudPoint {
            position: (self.mapping.map_position(position) - self.origin).as_vec3().into(),
            color: PackedColor::WHITE,
        }));
        let colors = batch.rgb().into_iter().flatten().map(<[u16; 3]>::from);
        for (point, channels) in self.points[first_index..].iter_mut().zip(colors) {
            self.max_channel_value = channels.into_iter().fold(self.max_channel_value, u16::max);
            point.color = PackedColor::from_srgb(channels.map(|channel| channel as u8));
            self.color_high_bytes.push(channels.map(|channel| (channel >> 8) as u8));
        }
        if self.max_channel_value == 0 {
            self.intensities.extend(batch.intensity());
        }
    }

    pub fn into_model(mut self) -> Model {
        if self.max_channel_value > u16::from(u8::MAX) {
            for (point, srgb) in self.points.iter_mut().zip(self.color_high_bytes) {
                point.color = PackedColor::from_srgb(srgb);
            }
        }
        let mut has_colors = self.max_channel_value > 0;
        if !has_colors {
            for (point, intensity) in self.points.iter_mut().zip(self.intensities) {
                point.color = pack_intensity(intensity.into());
            }
            has_colors = shade_by_intensity(&mut self.points, |point| &mut point.color);
        }
        let coloring = if has_colors { PointColoring::FromFile } else { PointColoring::RampAlongZ };
        let model = build_point_cloud(self.points, self.origin, coloring);
        Model {
            unit: Some(self.mapping.unit),
            geocentric_from_local: self.mapping.compute_local_frame(),
            ..model
        }
    }
}

/// Removes the points that are flagged as withheld, which the specification defines as deleted.
pub(super) fn remove_withheld_points(batch: &mut PointData) {
    let flag = if batch.format().is_extended { EXTENDED_WITHHELD_FLAG } else { WITHHELD_FLAG };
    let is_kept = |record: &&[u8]| record[FLAGS_OFFSET] & flag == 0;
    let records = batch.raw_bytes().chunks_exact(batch.record_len());
    if records.clone().all(|record| is_kept(&record)) {
        return;
    }
    let kept_records: Vec<&[u8]> = records.filter(is_kept).collect();
    let kept_count = kept_records.len();
    let kept_bytes = kept_records.concat();
    batch.resize_for(kept_count).copy_from_slice(&kept_bytes);
}

/// Returns the median of each coordinate, which outliers do not affect. `batch` must not be empty.
pub(super) fn estimate_center(batch: &PointData) -> DVec3 {
    let stride = 1 + batch.len() / CENTER_SAMPLE_COUNT;
    let mut samples: Vec<DVec3> = iterate_positions(batch).step_by(stride).collect();
    DVec3::from([0, 1, 2].map(|axis| {
        samples.sort_by(|first, second| first[axis].total_cmp(&second[axis]));
        samples[samples.len() / 2][axis]
    }))
}

fn iterate_positions(batch: &PointData) -> impl Iterator<Item = DVec3> {
    batch.x().zip(batch.y()).zip(batch.z()).map(|((x, y), z)| DVec3::new(x, y, z))
}
