//! Proxies: the coarse levels of a prototype, which is the set of meshes that a part places with one
//! transform. A proxy replaces all of those meshes, whatever their materials, and ends as one splat.

mod builder;
mod coverage;
mod inputs;
mod level;
mod oriented_box;
mod packing;
mod surface;
mod view_raster;

pub(super) use self::inputs::{PrototypeClusters, PrototypeMeshes};
pub(in crate::prepare) use self::inputs::{ProxyInput, ProxyInputs};
pub(in crate::prepare) use self::level::ProxyLevel;
pub use self::packing::PROXY_VERTEX_BYTES;
pub(in crate::prepare) use self::packing::{compute_polygon_bounds, pack_proxy_levels};
pub(in crate::prepare) use self::surface::OPAQUE_ALPHA_CUTOFF;
