//! Decodes the positions and base colours of Gaussian splats in PlayCanvas's compressed PLY.
//!
//! Each row of the `chunk` element has the bounds of consecutive splats, whose own rows have
//! quantized fractions of those bounds.

use glam::{DVec3, UVec3};

use super::colors::MIN_SPLAT_OPACITY;
use super::element::Element;
use super::error::PlyError;
use crate::formats::origin::choose_origin;
use crate::formats::point_cloud::{PointColoring, build_point_cloud};
use crate::load_guard::reserve_memory;
use crate::{CloudPoint, Model, PackedColor};

const SPLATS_PER_CHUNK: usize = 256;
pub(super) const PACKED_NAMES: [&[&str]; 2] = [&["packed_position"], &["packed_color"]];
const POSITION_BOUND_NAMES: [&[&str]; 6] =
    [&["min_x"], &["min_y"], &["min_z"], &["max_x"], &["max_y"], &["max_z"]];
const COLOR_BOUND_NAMES: [&[&str]; 6] =
    [&["min_r"], &["min_g"], &["min_b"], &["max_r"], &["max_g"], &["max_b"]];
/// The colour bounds of older files, which do not store any.
const DEFAULT_COLOR_BOUNDS: [f64; 6] = [0.0, 0.0, 0.0, 1.0, 1.0, 1.0];
/// The widths of three fields, from the highest bit. The lowest byte of a colour is its opacity.
const POSITION_BIT_COUNTS: UVec3 = UVec3::new(11, 10, 11);
const COLOR_BIT_COUNTS: UVec3 = UVec3::splat(8);

/// `packed_properties` are the indices of [`PACKED_NAMES`] in `splats`.
pub(super) fn load_splats(
    splats: Element,
    packed_properties: [usize; 2],
    chunks: Element,
) -> Result<Model, PlyError> {
    let position_properties = chunks
        .find_properties(POSITION_BOUND_NAMES)
        .ok_or_else(|| chunks.create_missing_properties_error("`min_x` to `max_z`"))?;
    let color_properties = chunks.find_properties(COLOR_BOUND_NAMES);
    let chunk_bounds = chunks.map_rows(|row| {
        let read_bounds = |properties: [usize; 6]| properties.map(|index| row.get_scalar(index));
        [
            read_bounds(position_properties),
            color_properties.map_or(DEFAULT_COLOR_BOUNDS, read_bounds),
        ]
    })?;
    let warning = splats.describe_unused_properties(packed_properties);
    let packed_splats =
        splats.map_rows(|row| packed_properties.map(|index| row.get_scalar(index) as u32))?;
    let (splat_count, chunk_count) = (packed_splats.len(), chunk_bounds.len());
    if splat_count.div_ceil(SPLATS_PER_CHUNK) > chunk_count {
        return Err(PlyError::MissingSplatChunks { splat_count, chunk_count });
    }

    let first_corner = chunk_bounds.first().map(|[bounds, _]| DVec3::from_slice(bounds));
    let origin = choose_origin(first_corner.unwrap_or_default());
    reserve_memory("the points", splat_count * size_of::<CloudPoint>());
    let mut points = Vec::with_capacity(splat_count);
    points.extend(packed_splats.iter().enumerate().filter_map(|(index, &[position, color])| {
        let [position_bounds, color_bounds] = &chunk_bounds[index / SPLATS_PER_CHUNK];
        let position = unpack_vector(position, POSITION_BIT_COUNTS, position_bounds) - origin;
        let srgb = unpack_vector(color, COLOR_BIT_COUNTS, color_bounds) * 255.0 + 0.5;
        (f64::from(color as u8) / 255.0 >= MIN_SPLAT_OPACITY).then(|| CloudPoint {
            position: position.as_vec3().into(),
            color: PackedColor::from_srgb(srgb.as_u8vec3().into()),
        })
    }));
    let mut model = build_point_cloud(points, origin, PointColoring::FromFile);
    model.warnings.extend(warning);
    Ok(model)
}

/// `bounds` are the three minima, followed by the three maxima.
fn unpack_vector(packed: u32, bit_counts: UVec3, bounds: &[f64; 6]) -> DVec3 {
    let UVec3 { x, y, z } = bit_counts;
    let shifts = u32::BITS - UVec3::new(x, x + y, x + y + z);
    let masks = (UVec3::ONE << bit_counts) - 1;
    let fractions = ((UVec3::splat(packed) >> shifts) & masks).as_dvec3() / masks.as_dvec3();
    let [min, max] = [&bounds[..3], &bounds[3..]].map(DVec3::from_slice);
    min + fractions * (max - min)
}
