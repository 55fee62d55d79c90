//! The errors of the calibration readers. The caller adds the name of the calibration file.

use std::path::PathBuf;

use super::BlendImageError;
use super::archive::ArchiveError;
use super::frustum_table::FrustumTableError;
use super::grid::GridSizeError;
use crate::config::FrustumAngleError;
use crate::element_tree::ElementError;
use crate::file_io::{CsvError, InputError};

#[derive(Debug, thiserror::Error)]
pub(super) enum CalibrationFileError {
    #[error(
        "unknown calibration format; use MPCDI (.mpcdi, .xml or a directory), .pfm, a Bourke mesh \
         (.data) or a domeprojection .csv"
    )]
    UnknownFormat,
    #[error("only MPCDI files have regions; remove `region`")]
    RegionWithoutMpcdi,
    #[error("{}: {source}", .file.display())]
    FrustumTable { file: PathBuf, source: FrustumTableError },
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    GridSize(#[from] GridSizeError),

    #[error("not a three-channel PFM file: the header must be PF, width, height and scale")]
    PfmHeader,
    #[error("the PFM file is truncated: {width} by {height} points need {byte_count} bytes")]
    PfmTruncated { width: u32, height: u32, byte_count: usize },

    #[error("not a Bourke mesh: the first line must be 1 or 2, and the second the grid size")]
    BourkeHeader,
    #[error("line {line_number}: expected the five numbers x y u v i")]
    BourkeRow { line_number: u64 },
    #[error("the mesh has {point_count} points, but its header says {column_count} by {row_count}")]
    BourkePointCount { point_count: usize, column_count: u32, row_count: u32 },

    #[error(transparent)]
    Csv(#[from] CsvError),
    #[error("line {line_number}: `column` and `row` must be non-negative integers")]
    CsvGridIndex { line_number: u64 },
    #[error("the table has only {point_count} of {column_count} by {row_count} points")]
    CsvTooSparse { point_count: usize, column_count: u32, row_count: u32 },

    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error("the manifest is corrupt: {0}")]
    CorruptManifest(ElementError),
    #[error(transparent)]
    Element(#[from] ElementError),
    #[error("the manifest has no MPCDI element")]
    NotMpcdi,
    #[error("the profile is \"{0}\"; expected 2d, 3d, a3 or sl")]
    UnknownProfile(String),
    #[error("the manifest has no region")]
    NoRegions,
    #[error("the manifest has no region \"{requested}\"; its regions are {}", .available.join(", "))]
    RegionNotFound { requested: String, available: Vec<String> },
    #[error("the manifest has several regions; set `region` to one of {}", .available.join(", "))]
    AmbiguousRegion { available: Vec<String> },
    #[error("the profile requires a geometry file, but the manifest names none")]
    MissingGeometryFile,
    #[error("{name}: {source}")]
    GeometryFile { name: String, source: Box<Self> },
    #[error("{name}: {source}")]
    BlendImage { name: String, source: BlendImageError },
    #[error("{name} has a gamma of {gamma}, which is outside 0.1 to 10; set `map_gamma`")]
    GammaOutOfRange { name: String, gamma: f64 },
    #[error("the frustum {0}")]
    Frustum(#[from] FrustumAngleError),
}
