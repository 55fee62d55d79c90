//! Reads portable float maps (PFM) as calibration grids.

use glam::{DVec2, DVec3, IVec2, UVec2, Vec2, Vec3, uvec2};
use rayon::prelude::*;

use super::Calibration;
use super::error::CalibrationFileError;
use super::grid::{Grid, GridPoint};
use super::read_context::ReadContext;
use crate::config::{PfmValueKind, Region};

/// A grid at least this wide is assumed to have a point for each pixel.
const MIN_PER_PIXEL_WIDTH: u32 = 600;
/// The size of a point, which is three `f32`.
const POINT_BYTES: usize = 12;
/// Values whose mean is below this are assumed to be offsets.
const MAX_MEAN_OFFSET: f64 = 0.1;

/// The direction in which the V coordinate of a file's values increases.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum VerticalDirection {
    Upward,
    Downward,
}

/// A parsed PFM header, and the undecoded points that follow it.
pub(super) struct Pfm<'a> {
    size: UVec2,
    points: &'a [[u8; POINT_BYTES]],
    is_little_endian: bool,
}

/// How a PFM file's rows and values map to grid points.
struct PfmLayout {
    value_kind: PfmValueKind,
    first_row_is_top: bool,
    v_is_up: bool,
    /// The number of extrapolated points to add on each side: 1 if the file's points are pixel
    /// centres, so that the grid reaches the edges of the image, and otherwise 0.
    border_width: u32,
}

/// Reads a PFM file that is not part of an MPCDI archive.
pub(super) fn read_calibration(
    bytes: &[u8],
    context: &mut ReadContext,
) -> Result<Calibration, CalibrationFileError> {
    let pfm = Pfm::parse(bytes)?;
    let pfm_value_kind = pfm.resolve_value_kind(context);
    let grid = pfm.to_grid(pfm_value_kind, VerticalDirection::Upward, context);
    let value_kind = if pfm_value_kind == PfmValueKind::Points {
        context.resolve_points_kind(None, context.config.coordinates.room_from_axes, DVec3::ZERO)
    } else {
        context.resolve_uv_kind(None, Region::FULL)?
    };
    Ok(Calibration::from_grid(grid, value_kind))
}

impl<'a> Pfm<'a> {
    pub fn parse(mut bytes: &'a [u8]) -> Result<Self, CalibrationFileError> {
        if read_token(&mut bytes) != b"PF" {
            return Err(CalibrationFileError::PfmHeader);
        }
        let width = read_header_number(&mut bytes)?;
        let height = read_header_number(&mut bytes)?;
        let scale = read_header_number(&mut bytes)?;
        let size = Grid::validate_size(width, height)?;
        let byte_count = POINT_BYTES * size.element_product() as usize;
        // A header that was written in text mode on Windows ends in CR LF.
        let ends_in_crlf = bytes.starts_with(b"\r\n") && bytes.len() == byte_count + 2;
        let data_offset = if ends_in_crlf { 2 } else { 1 };
        let data = bytes.get(data_offset..data_offset + byte_count).ok_or(
            CalibrationFileError::PfmTruncated { width: size.x, height: size.y, byte_count },
        )?;
        Ok(Self { size, points: data.as_chunks().0, is_little_endian: scale < 0.0 })
    }

    fn get_value(&self, index: UVec2) -> Vec3 {
        let components = self.points[(index.y * self.size.x + index.x) as usize].as_chunks().0;
        let decode = if self.is_little_endian { f32::from_le_bytes } else { f32::from_be_bytes };
        Vec3::new(decode(components[0]), decode(components[1]), decode(components[2]))
    }

    /// Returns the configured value kind, or else infers it from the mean value: absolute UV
    /// coordinates spread over 0..1, whereas offsets are centred on 0.
    pub fn resolve_value_kind(&self, context: &mut ReadContext) -> PfmValueKind {
        let setting = context.settings.value_kind;
        if self.estimate_mean_value().max_element() < MAX_MEAN_OFFSET {
            let description = "the values are offsets, since their mean is near 0";
            context.setting_or_default(setting, PfmValueKind::Offsets, description, "values")
        } else {
            let description = "the values are absolute positions in the source image";
            context.setting_or_default(setting, PfmValueKind::Absolute, description, "values")
        }
    }

    /// Averages the first two channels of the finite values in up to 64 columns.
    fn estimate_mean_value(&self) -> DVec2 {
        let column_step = 1 + self.size.x as usize / 64;
        let mut sum = DVec2::ZERO;
        let mut count = 0.0;
        for y in 0..self.size.y {
            for x in (0..self.size.x).step_by(column_step) {
                let value = self.get_value(uvec2(x, y)).truncate().as_dvec2();
                if value.is_finite() {
                    sum += value;
                    count += 1.0;
                }
            }
        }
        sum / count
    }

    pub fn to_grid(
        &self,
        value_kind: PfmValueKind,
        default_direction: VerticalDirection,
        context: &mut ReadContext,
    ) -> Grid {
        let layout = self.resolve_layout(value_kind, default_direction, context);
        let size = self.size + 2 * layout.border_width;
        let points = (0..size.element_product())
            .into_par_iter()
            .map(|index| self.compute_grid_point(uvec2(index % size.x, index / size.x), &layout))
            .collect();
        Grid { size, points }
    }

    fn resolve_layout(
        &self,
        value_kind: PfmValueKind,
        default_direction: VerticalDirection,
        context: &mut ReadContext,
    ) -> PfmLayout {
        let settings = context.settings;
        let description = "the first row is the top";
        let first_row_is_top =
            context.setting_or_default(settings.first_row_is_top, true, description, "first_row");

        let v_is_up = if value_kind == PfmValueKind::Points {
            true
        } else if default_direction == VerticalDirection::Upward {
            context.setting_or_default(settings.v_is_up, true, "v increases upwards", "v")
        } else {
            context.setting_or_default(settings.v_is_up, false, "v increases downwards", "v")
        };

        let is_per_pixel =
            context.image_size == Some(self.size) || self.size.x >= MIN_PER_PIXEL_WIDTH;
        let description = if is_per_pixel {
            "the grid points are pixel centres"
        } else {
            "the outer grid points are on the image's edges"
        };
        let is_cell_centered = context.setting_or_default(
            settings.is_cell_centered,
            is_per_pixel,
            description,
            "nodes",
        );
        PfmLayout { value_kind, first_row_is_top, v_is_up, border_width: is_cell_centered.into() }
    }

    /// Computes the point at `grid_index`, which counts the border as part of the grid.
    fn compute_grid_point(&self, grid_index: UVec2, layout: &PfmLayout) -> GridPoint {
        let border_width = layout.border_width;
        let index = grid_index.as_ivec2() - border_width as i32;
        let value = self.extrapolate_value(index);
        let mut raster = (index.as_vec2() + 0.5 * border_width as f32)
            / (self.size + border_width - 1).as_vec2();
        if layout.first_row_is_top {
            raster.y = 1.0 - raster.y;
        }
        let upward_value =
            value.truncate() * Vec2::new(1.0, if layout.v_is_up { 1.0 } else { -1.0 });
        match layout.value_kind {
            PfmValueKind::Points => GridPoint { raster, value, intensity: 1.0 },
            PfmValueKind::Offsets => GridPoint {
                raster: raster + upward_value,
                value: raster.extend(0.0),
                intensity: 1.0,
            },
            PfmValueKind::Absolute => {
                let origin = if layout.v_is_up { Vec2::ZERO } else { Vec2::Y };
                GridPoint { raster, value: (upward_value + origin).extend(0.0), intensity: 1.0 }
            }
        }
    }

    /// Returns the value at `index`, extrapolated linearly if it is one step outside the file.
    fn extrapolate_value(&self, index: IVec2) -> Vec3 {
        let clamped_index = index.clamp(IVec2::ZERO, self.size.as_ivec2() - 1);
        let mirrored_index = 2 * clamped_index - index;
        let nearest = self.get_value(clamped_index.as_uvec2());
        let mirrored = self.get_value(mirrored_index.as_uvec2());
        if nearest == mirrored { nearest } else { 2.0 * nearest - mirrored }
    }
}

/// Consumes leading whitespace and one token, but not the whitespace after the token.
fn read_token<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let remaining = bytes.trim_ascii_start();
    let token = remaining.split(u8::is_ascii_whitespace).next().unwrap_or_default();
    *bytes = &remaining[token.len()..];
    token
}

fn read_header_number(bytes: &mut &[u8]) -> Result<f64, CalibrationFileError> {
    fast_float2::parse(read_token(bytes)).map_err(|_| CalibrationFileError::PfmHeader)
}
