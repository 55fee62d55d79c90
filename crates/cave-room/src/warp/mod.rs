//! Geometric warping and edge blending of projector images.
//!
//! A region, a corner pin, a cylindrical wall and every calibration format all become one
//! [`Warp`]: a triangle mesh over the projector's image whose vertices store their points on the
//! screen, plus blend maps. A [`ProjectorOutput`] assigns a warp to a viewport.

mod blend_maps;
mod edge_blending;
mod error;
mod facets;
mod footprint;
mod grid_sampler;
#[cfg(test)]
mod mpcdi_tests;
mod parameterization;
mod projector_output;
mod tessellation;
#[cfg(test)]
mod tests;
mod unfold;
mod view_group;
mod warp_mesh;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use cave_geometry::Slab;
use glam::{DVec2, Vec2, Vec3};

pub use blend_maps::{BlendMap, BlendMapSpace, BlendMaps, Blending};
pub use projector_output::ProjectorOutput;
pub use unfold::unfold_walls;
pub use view_group::{CameraSource, ViewGroup};
pub use warp_mesh::{Warp, WarpKind};

/// The vertex indices of a triangle.
type Triangle = [u32; 3];

/// A vertex of a warp mesh, in the layout of the output pass's vertex buffer.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct WarpVertex {
    /// The homogeneous position in one eye's image, normalized, with the origin at the lower left.
    pub image: Vec3,
    /// The point on the screen, in room space.
    pub point: Vec3,
    /// The normalized position in the image as it was calibrated, before the projector's rotation,
    /// mirroring and corner pin.
    pub raster: Vec2,
    /// The normalized position in the upright bounding rectangle of the lit area.
    pub uv: Vec2,
    /// The factor applied to linear light.
    pub intensity: f32,
}

/// A part of a screen that is flat enough to be rendered with one perspective view.
#[derive(Clone, Debug)]
pub struct Facet {
    /// The bounding volume, in room space.
    pub slab: Slab,
    /// The facet's range of [`Warp::indices`].
    pub indices: Range<u32>,
    /// The extents in the normalized projector image of the facet's X axis and of its Y axis.
    pub image_spans: [DVec2; 2],
}
