//! Loads LAS and LAZ laser scans, with the `las` crate.

mod coordinate_mapping;
mod crs;
mod geodesy;
mod header_validation;
mod records;
mod scan_builder;

use std::io::Cursor;

use cave_room::config::UpAxis;
use glam::DVec3;
use las::{Reader, Vector};

use super::progress::ProgressReporter;
use crate::load_guard::reserve_memory;
use crate::{CloudPoint, MAX_POINTS, Model};
use coordinate_mapping::CoordinateMapping;
use crs::ReferenceSystem;
use header_validation::InvalidHeader;
use records::ProjectionRecords;
use scan_builder::{ScanBuilder, estimate_center, remove_withheld_points};

const BATCH_POINT_COUNT: u64 = 1 << 19;
const UNKNOWN_SYSTEM_WARNING: &str =
    "the file's coordinate system has no known unit; set `units` if it is not in metres";

#[derive(Debug, thiserror::Error)]
pub(super) enum LasError {
    #[error(transparent)]
    InvalidHeader(#[from] InvalidHeader),
    #[error("the file is corrupt or truncated: {0}")]
    Parse(#[from] las::Error),
    #[error("the file declares {declared_count} points, but the limit is {MAX_POINTS}")]
    TooManyPoints { declared_count: u64 },
    #[error(
        "the file is truncated: it declares {declared_count} points, but contains {actual_count}"
    )]
    MissingPoints { declared_count: u64, actual_count: u64 },
    #[error("the file has no points, apart from {withheld_count} that are withheld")]
    NoPoints { withheld_count: u64 },
}

pub(super) fn load(mut bytes: Vec<u8>, progress: &ProgressReporter) -> Result<Model, LasError> {
    header_validation::validate_sizes(&bytes)?;
    let mut warnings = Vec::new();
    let records = ProjectionRecords::read(&bytes);
    let system = ReferenceSystem::read(&records, header_validation::prefers_wkt(&bytes)?);
    if system.horizontal.is_none() && records.has_content() {
        warnings.push(UNKNOWN_SYSTEM_WARNING.into());
    }

    header_validation::remove_extended_records(&mut bytes)?;
    let scan = read_points(Reader::new(Cursor::new(bytes))?, system, &mut warnings, progress)?;
    let mut model = Model { up_axis: Some(UpAxis::Z), ..scan.into_model() };
    model.warnings.extend(warnings);
    Ok(model)
}

fn read_points(
    mut reader: Reader,
    system: ReferenceSystem,
    warnings: &mut Vec<String>,
    progress: &ProgressReporter,
) -> Result<ScanBuilder, LasError> {
    let declared_count = reader.header().number_of_points();
    if declared_count > MAX_POINTS as u64 {
        return Err(LasError::TooManyPoints { declared_count });
    }
    progress.set_total(declared_count);
    let Vector { x, y, z } = reader.header().transforms();
    let resolution = DVec3::new(x.scale, y.scale, z.scale).abs();

    let mut scan = None;
    let mut actual_count = 0;
    let mut withheld_count = 0;
    let mut batch = reader.read_points(0)?;
    while let point_count @ 1.. = reader.fill_points(BATCH_POINT_COUNT, &mut batch)? {
        remove_withheld_points(&mut batch);
        actual_count += point_count;
        withheld_count += point_count - batch.len() as u64;
        if !batch.is_empty() {
            let create_builder = || {
                let center = estimate_center(&batch);
                ScanBuilder::new(
                    CoordinateMapping::new(system, center, resolution, warnings),
                    center,
                )
            };
            scan.get_or_insert_with(create_builder).add_points(&batch);
        }
        // The list of points doubles its capacity when it is full.
        reserve_memory("the points", actual_count as usize * size_of::<CloudPoint>());
        progress.set_completed(actual_count);
    }
    if actual_count < declared_count {
        return Err(LasError::MissingPoints { declared_count, actual_count });
    }
    if withheld_count > 0 {
        warnings.push(format!("{withheld_count} points are withheld, and are skipped"));
    }
    scan.ok_or(LasError::NoPoints { withheld_count })
}
