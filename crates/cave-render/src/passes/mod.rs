//! The render passes that draw into an eye's targets or into a shadow map. Each file creates its
//! own pipelines, and expects the caller to have bound a [`ViewUniforms`] as group 0.

mod labels;
mod mesh;
mod mesh_pipelines;
mod point_raster;
mod shadow_maps;
mod sky;
mod textured_quads;
mod view_uniforms;
mod wand_ray;

pub(crate) use labels::LabelPass;
pub(crate) use mesh::{CulledScene, MeshPass};
pub(crate) use mesh_pipelines::MeshShaderOptions;
pub(crate) use point_raster::{MAX_RASTERIZED_POINT_PIXELS, PointRasterizer, PointTargets};
pub(crate) use shadow_maps::ShadowMaps;
pub(crate) use sky::SkyPass;
pub(crate) use textured_quads::{QuadSide, TexturedQuadPass, UploadedQuads};
pub(crate) use view_uniforms::{SharedViewParams, ViewUniforms};
pub(crate) use wand_ray::{WandRayPass, set_wand_ray_uniforms};
