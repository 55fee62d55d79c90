//! Evaluates the materials of a prototype's meshes on the CPU.

use std::sync::LazyLock;

use cave_room::color::linear_from_bytes;
use glam::{U8Vec4, Vec2, Vec3, Vec4, Vec4Swizzles};
use image::RgbaImage;

use crate::model::{AlphaMode, Material, Mesh, TextureSlot, Vertex, WrapMode};

/// The alpha-tested copy of a blended material draws the texels whose alpha is at least this.
pub(in crate::prepare) const OPAQUE_ALPHA_CUTOFF: f32 = 0.98;
/// An alpha-tested mesh is solid if its mask removes less than this fraction of its area.
const MAX_SOLID_CUTOUT_FRACTION: f32 = 0.1;
/// The barycentric coordinates at which the mask of each triangle is sampled for that.
const CUTOUT_SAMPLE_WEIGHTS: [[f32; 3]; 4] =
    [[0.34, 0.33, 0.33], [0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]];

/// The linear value of each sRGB level.
static LINEAR_LEVELS: LazyLock<[f32; 256]> =
    LazyLock::new(|| std::array::from_fn(|level| linear_from_bytes([level as u8; 3]).x));

/// A triangle mesh with its material.
#[derive(Clone, Copy)]
pub(super) struct Surface<'a> {
    pub mesh: &'a Mesh,
    pub material: &'a Material,
    /// All images of the scene.
    images: &'a [RgbaImage],
    /// Whether it is opaque, or its alpha mask removes almost nothing.
    pub is_solid: bool,
}

/// A point of a triangle.
#[derive(Clone, Copy, Default)]
pub(super) struct TrianglePoint {
    /// The indices of the triangle's vertices.
    pub corners: [u32; 3],
    /// The barycentric coordinates.
    pub weights: Vec3,
}

impl TrianglePoint {
    pub fn interpolate(&self, mesh: &Mesh, get_attribute: impl Fn(&Vertex) -> Vec4) -> Vec4 {
        let [first, second, third] =
            self.corners.map(|index| get_attribute(&mesh.vertices[index as usize]));
        first * self.weights.x + second * self.weights.y + third * self.weights.z
    }
}

impl<'a> Surface<'a> {
    pub fn new(mesh: &'a Mesh, material: &'a Material, images: &'a [RgbaImage]) -> Self {
        let surface = Self { mesh, material, images, is_solid: true };
        let is_solid = match material.alpha_mode {
            AlphaMode::Opaque => true,
            AlphaMode::Mask => surface.estimate_cutout_fraction() < MAX_SOLID_CUTOUT_FRACTION,
            AlphaMode::Blend => false,
        };
        Self { is_solid, ..surface }
    }

    fn estimate_cutout_fraction(&self) -> f32 {
        let mut total_area = 0.0;
        let mut cutout_area = 0.0;
        for &corners in self.mesh.indices.as_chunks::<3>().0 {
            let [first, second, third] =
                corners.map(|index| Vec3::from(self.mesh.vertices[index as usize].position));
            let area = (second - first).cross(third - first).length();
            for weights in CUTOUT_SAMPLE_WEIGHTS {
                total_area += area;
                if self.is_cut_out(&TrianglePoint { corners, weights: weights.into() }, 0.0) {
                    cutout_area += area;
                }
            }
        }
        cutout_area / total_area
    }

    /// A transparent surface covers the fraction of `noise` values, from 0 to 1, that its alpha states.
    pub fn is_cut_out(&self, point: &TrianglePoint, noise: f32) -> bool {
        match self.material.alpha_mode {
            AlphaMode::Opaque => false,
            AlphaMode::Mask => self.compute_color(point).w < self.material.alpha_cutoff,
            AlphaMode::Blend => {
                let alpha = self.compute_color(point).w;
                // The opaque texels are drawn by an alpha-tested copy, which has its own proxy.
                let is_textured = self.material.texture(TextureSlot::BaseColor).is_some();
                alpha <= noise || (is_textured && alpha >= OPAQUE_ALPHA_CUTOFF)
            }
        }
    }

    pub fn compute_emissive(&self, point: &TrianglePoint) -> Vec3 {
        let texel = self.read_texel(TextureSlot::Emissive, point);
        self.material.emissive * texel.map_or(Vec3::ONE, decode_srgb)
    }

    /// Returns the linear base colour, with alpha.
    pub fn compute_color(&self, point: &TrianglePoint) -> Vec4 {
        let color = self.material.color
            * point.interpolate(self.mesh, |vertex| {
                vertex.color.to_linear().extend(vertex.color.alpha())
            });
        match self.read_texel(TextureSlot::BaseColor, point) {
            Some(texel) => color * decode_srgb(texel).extend(f32::from(texel.w) / 255.0),
            None => color,
        }
    }

    pub fn compute_metallic_roughness(&self, point: &TrianglePoint) -> Vec2 {
        let texel = self.read_texel(TextureSlot::MetallicRoughness, point).unwrap_or(U8Vec4::MAX);
        Vec2::new(self.material.metallic, self.material.roughness) * texel.zy().as_vec2() / 255.0
    }

    fn read_texel(&self, slot: TextureSlot, point: &TrianglePoint) -> Option<U8Vec4> {
        let texture = self.material.texture(slot)?;
        let image = self.images.get(texture.image)?;
        let uv_sets =
            point.interpolate(self.mesh, |vertex| Vec4::from_slice(vertex.uv.as_flattened()));
        let uv = if texture.uses_second_uv_set { uv_sets.zw() } else { uv_sets.xy() };
        let column = wrap_coordinate(uv.x, texture.sampler.wrap_u, image.width());
        let row = wrap_coordinate(uv.y, texture.sampler.wrap_v, image.height());
        image.get_pixel_checked(column, row).map(|texel| texel.0.into())
    }
}

fn decode_srgb(texel: U8Vec4) -> Vec3 {
    [texel.x, texel.y, texel.z].map(|level| LINEAR_LEVELS[usize::from(level)]).into()
}

fn wrap_coordinate(coordinate: f32, mode: WrapMode, texel_count: u32) -> u32 {
    let fraction = match mode {
        WrapMode::Repeat => coordinate - coordinate.floor(),
        WrapMode::Mirror => 1.0 - (coordinate.rem_euclid(2.0) - 1.0).abs(),
        WrapMode::Clamp => coordinate,
    };
    ((fraction * texel_count as f32) as u32).min(texel_count.saturating_sub(1))
}
