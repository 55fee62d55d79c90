//! Encoders for projector calibration files.

use std::io::{Cursor, Write};

use glam::{DVec2, DVec3, dvec2};
use zip::write::{SimpleFileOptions, ZipWriter};

/// A point of a regular grid whose outer points are on the edges of the image.
#[derive(Clone, Copy, Debug)]
pub struct GridPoint {
    /// The column, counted from the left.
    pub column: u32,
    /// The row, counted from the top.
    pub row: u32,
    /// The normalized position, with the origin at the lower left.
    pub uv: DVec2,
}

/// Returns the points of a grid in row-major order, top row first.
pub fn iterate_grid_points([column_count, row_count]: [u32; 2]) -> impl Iterator<Item = GridPoint> {
    let cell_counts = dvec2(column_count.into(), row_count.into()) - 1.0;
    (0..row_count).flat_map(move |row| {
        (0..column_count).map(move |column| {
            let uv = dvec2(column.into(), (row_count - 1 - row).into()) / cell_counts;
            GridPoint { column, row, uv }
        })
    })
}

/// Encodes a little-endian PFM file whose values are `compute_value` of each point's UV.
pub fn encode_pfm(size: [u32; 2], compute_value: impl Fn(DVec2) -> DVec3) -> Vec<u8> {
    let [width, height] = size;
    let header = format!("PF\n{width} {height}\n-1.0\n");
    let numbers =
        iterate_grid_points(size).flat_map(|point| compute_value(point.uv).as_vec3().to_array());
    header.bytes().chain(numbers.flat_map(f32::to_le_bytes)).collect()
}

/// Encodes `image` as a PNG file.
pub fn encode_png(image: impl Into<image::DynamicImage>) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, image::ImageFormat::Png).unwrap();
    bytes.into_inner()
}

/// Returns an MPCDI manifest with one region, `p1`, whose geometry file is `w.pfm` in centimetres.
/// `region_xml` is inserted into the region, and `fileset_xml` into its fileset.
pub fn format_mpcdi_manifest(profile: &str, region_xml: &str, fileset_xml: &str) -> String {
    format!(
        "<?xml version='1.0'?><MPCDI profile='{profile}' version='2.0'><display><buffer id='b'>\
         <region id='p1' x='0' y='0' xsize='1' ysize='1'>{region_xml}</region></buffer></display>\
         <files><fileset region='p1'><geometryWarpFile><path>w.pfm</path>\
         <geometricUnit>cm</geometricUnit></geometryWarpFile>{fileset_xml}</fileset></files></MPCDI>"
    )
}

/// Encodes a zip archive of `files`, which are pairs of name and content.
pub fn encode_zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
