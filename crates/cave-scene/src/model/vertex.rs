//! The vertex and point formats, in the memory layout that the GPU reads.

use bytemuck::{Pod, Zeroable};
use glam::{Mat3, UVec3, Vec2, Vec3, Vec4};
use serde::{Deserialize, Serialize};

use super::packed_color::PackedColor;

/// The two highest bits of a packed unit vector, which distinguish it from an absent one.
const HAS_VECTOR_BITS: u32 = 3 << 30;
/// The bit of a packed tangent that is cleared if its handedness is negative.
const POSITIVE_HANDEDNESS_BIT: u32 = 1 << 31;

/// A vertex of a triangle or line mesh.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable, Serialize, Deserialize)]
pub struct Vertex {
    /// The position in mesh space.
    pub position: [f32; 3],
    /// The unit normal, with 10 bits for each axis. Zero means no normal, and selects flat shading.
    pub normal: u32,
    /// The vertex colour, which multiplies the material's base colour.
    pub color: PackedColor,
    /// Two sets of texture coordinates, with the origin at the top left of the image.
    pub uv: [[f32; 2]; 2],
    /// The normal map's unit tangent, packed like `normal`, with its handedness in the highest bit.
    /// Zero means no tangent, and selects a tangent frame derived from the texture coordinates.
    pub tangent: u32,
}

impl Vertex {
    /// Packs a vertex with one set of texture coordinates. `color` is linear RGBA.
    pub fn new(position: Vec3, normal: Vec3, uv: Vec2, color: Vec4) -> Self {
        Self {
            color: PackedColor::from_linear(color),
            ..Self::from_position(position).with_normal(normal).with_uv(0, uv)
        }
    }

    /// Returns a white vertex without a normal.
    #[inline]
    pub fn from_position(position: Vec3) -> Self {
        Self { position: position.into(), color: PackedColor::WHITE, ..Self::default() }
    }

    /// Sets the normal. If `normal` cannot be normalized, the vertex has no normal.
    #[inline]
    pub fn with_normal(self, normal: Vec3) -> Self {
        Self { normal: normal.try_normalize().map_or(0, pack_unit_vector), ..self }
    }

    /// Sets the tangent. The bitangent is `cross(normal, tangent.xyz)` times the sign of
    /// `tangent.w`. If `tangent.xyz` cannot be normalized, the vertex has no tangent.
    #[inline]
    pub fn with_tangent(self, tangent: Vec4) -> Self {
        let cleared_bits = if tangent.w < 0.0 { POSITIVE_HANDEDNESS_BIT } else { 0 };
        let packed = tangent.truncate().try_normalize().map_or(0, pack_unit_vector);
        Self { tangent: packed & !cleared_bits, ..self }
    }

    /// Sets the texture coordinates of `uv_set`, which is 0 or 1. Non-finite values become zero.
    #[inline]
    pub fn with_uv(mut self, uv_set: usize, uv: Vec2) -> Self {
        self.uv[uv_set] = if uv.is_finite() { uv.into() } else { [0.0; 2] };
        self
    }

    /// Returns the unpacked normal, or the zero vector if the vertex has none.
    #[inline]
    pub fn normal(&self) -> Vec3 {
        unpack_unit_vector(self.normal)
    }

    /// Returns the unpacked tangent with its handedness in `w`. `xyz` is zero if there is none.
    #[inline]
    pub fn tangent(&self) -> Vec4 {
        let handedness = if self.tangent & POSITIVE_HANDEDNESS_BIT == 0 { -1.0 } else { 1.0 };
        unpack_unit_vector(self.tangent).extend(handedness)
    }

    /// Applies `matrix` to the tangent, if there is one. A reflection reverses the handedness.
    #[inline]
    pub(crate) fn transform_tangent(self, matrix: Mat3) -> Self {
        if self.tangent == 0 {
            return self;
        }
        let tangent = self.tangent();
        self.with_tangent((matrix * tangent.truncate()).extend(tangent.w * matrix.determinant()))
    }
}

#[inline]
fn pack_unit_vector(vector: Vec3) -> u32 {
    let quantized = (vector * 511.0 + 511.5).as_uvec3();
    quantized.x | quantized.y << 10 | quantized.z << 20 | HAS_VECTOR_BITS
}

#[inline]
fn unpack_unit_vector(packed: u32) -> Vec3 {
    if packed == 0 {
        return Vec3::ZERO;
    }
    let quantized = (UVec3::splat(packed) >> UVec3::new(0, 10, 20)) & 1023;
    quantized.as_vec3() / 511.0 - 1.0
}

/// A point of a point cloud.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct CloudPoint {
    /// The position in mesh space.
    pub position: [f32; 3],
    /// The colour, which is displayed unlit.
    pub color: PackedColor,
}
