//! The material of geometry for which a file defines none.

use glam::Vec3;

use crate::Material;

/// The linear reflectance of a surface that has neither a material nor vertex colours.
pub(super) const DEFAULT_GREY: f32 = 0.6;

/// Where a surface's base colour comes from.
#[derive(Clone, Copy)]
pub(super) enum ColorSource {
    Material,
    /// Vertex colours, face colours or a texture.
    Geometry,
}

/// Returns a grey material, or a white one if the geometry has colours, since the two multiply.
/// It is double-sided, because such files seldom wind their faces consistently.
pub(super) fn create_default_material(color_source: ColorSource) -> Material {
    let grey = match color_source {
        ColorSource::Material => DEFAULT_GREY,
        ColorSource::Geometry => 1.0,
    };
    Material { color: Vec3::splat(grey).extend(1.0), double_sided: true, ..Material::default() }
}
