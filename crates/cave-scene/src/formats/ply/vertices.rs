//! Decodes the `vertex` element of a PLY file, as mesh vertices or as cloud points.

use glam::{DVec3, Vec3, vec2};

use super::colors::ColorProperties;
use super::element::Element;
use super::error::PlyError;
use super::rows::PlyRow;
use crate::formats::intensity::{INTENSITY_NAMES, pack_intensity};
use crate::formats::origin::choose_origin;
use crate::model::is_within_coordinate_limit;
use crate::{CloudPoint, PackedColor, Vertex};

const POSITION_NAMES: [&[&str]; 3] = [&["x"], &["y"], &["z"]];
const NORMAL_NAMES: [&[&str]; 3] = [&["nx", "normal_x"], &["ny", "normal_y"], &["nz", "normal_z"]];
const UV_NAMES: [&[&str]; 2] =
    [&["s", "u", "texture_u", "texture_s"], &["t", "v", "texture_v", "texture_t"]];

/// A cloud with normals but no colours is shaded by a light from above and in front, to show its
/// shape.
const LIGHT_DIRECTION: DVec3 = DVec3::new(0.36, 0.8, 0.48);
const AMBIENT_INTENSITY: f32 = 0.05;
const DIFFUSE_INTENSITY: f32 = 0.6;

/// The property indices of the `vertex` element.
pub(super) struct VertexLayout {
    position: [usize; 3],
    normal: Option<[usize; 3]>,
    uv: Option<[usize; 2]>,
    color: Option<ColorProperties>,
    /// It is used only without colours, and only if its values differ.
    intensity: Option<usize>,
    /// The point that decoded positions are relative to.
    pub origin: DVec3,
}

impl VertexLayout {
    pub fn new(vertices: &Element) -> Result<Self, PlyError> {
        let position = vertices
            .find_properties(POSITION_NAMES)
            .ok_or_else(|| vertices.create_missing_properties_error("`x`, `y` and `z`"))?;
        let first_position = vertices.find_map_row(|row| {
            Some(read_vector(row, position)).filter(|&point| is_within_coordinate_limit(point))
        });
        let color = ColorProperties::find(vertices);
        let intensity = vertices
            .find_property(INTENSITY_NAMES)
            .filter(|&index| color.is_none() && !vertices.sample_value_range(&[index]).is_empty());
        Ok(Self {
            position,
            normal: vertices.find_properties(NORMAL_NAMES),
            uv: vertices.find_properties(UV_NAMES),
            color,
            intensity,
            origin: choose_origin(first_position.unwrap_or_default()),
        })
    }

    pub fn has_colors(&self) -> bool {
        self.color.is_some() || self.has_intensities()
    }

    /// Returns whether the decoded colours are packed intensities, which must still be shaded.
    pub fn has_intensities(&self) -> bool {
        self.intensity.is_some()
    }

    pub fn has_alpha(&self) -> bool {
        self.color.is_some_and(ColorProperties::has_alpha)
    }

    /// Returns the indices of the properties that are decoded.
    pub fn list_properties(&self) -> impl Iterator<Item = usize> {
        (self.position.into_iter())
            .chain(self.normal.into_iter().flatten())
            .chain(self.uv.into_iter().flatten())
            .chain(self.color.into_iter().flat_map(ColorProperties::list_properties))
            .chain(self.intensity)
    }

    pub fn has_normals(&self) -> bool {
        self.normal.is_some()
    }

    #[inline]
    pub fn read_point(&self, row: &PlyRow) -> CloudPoint {
        let color = match (self.read_color(row), self.normal) {
            (Some(color), _) => color,
            (None, Some(normal)) => shade_normal(read_vector(row, normal)),
            (None, None) => PackedColor::default(),
        };
        CloudPoint { position: self.read_position(row).into(), color }
    }

    #[inline]
    pub fn read_vertex(&self, row: &PlyRow) -> Vertex {
        let mut vertex = Vertex::from_position(self.read_position(row));
        if let Some(color) = self.read_color(row) {
            vertex.color = color;
        }
        if let Some(normal) = self.normal {
            vertex = vertex.with_normal(read_vector(row, normal).as_vec3());
        }
        if let Some(uv) = self.uv {
            let [u, v] = uv.map(|index| row.get_scalar(index) as f32);
            vertex = vertex.with_uv(0, vec2(u, 1.0 - v));
        }
        vertex
    }

    #[inline]
    fn read_color(&self, row: &PlyRow) -> Option<PackedColor> {
        match self.color {
            Some(color) => Some(color.read_color(row)),
            None => self.intensity.map(|index| pack_intensity(row.get_scalar(index))),
        }
    }

    #[inline]
    fn read_position(&self, row: &PlyRow) -> Vec3 {
        (read_vector(row, self.position) - self.origin).as_vec3()
    }
}

#[inline]
fn read_vector(row: &PlyRow, properties: [usize; 3]) -> DVec3 {
    DVec3::from(properties.map(|index| row.get_scalar(index)))
}

fn shade_normal(normal: DVec3) -> PackedColor {
    let cosine = normal.dot(LIGHT_DIRECTION).abs() as f32;
    let intensity = AMBIENT_INTENSITY + DIFFUSE_INTENSITY * cosine;
    PackedColor::from_linear(Vec3::splat(intensity).extend(1.0))
}
