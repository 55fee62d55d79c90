//! A scene's resources on the GPU, and their per-frame updates.
//!
//! A *mesh group* is the objects that share a mesh and a handedness. A *draw* is one mesh group at
//! one level of detail (LOD). A *batch* is the draws that share a pipeline and a bind group, and is
//! one multi-draw call.
//!
//! The object table has the static objects, then the animated objects, the orbiting
//! objects, and the application's instances.

mod animated_instances;
mod app_instances;
mod batch;
mod draw_tables;
mod geometry;
mod geometry_buffers;
mod lighting;
mod limits;
mod lod_bound;
mod material_textures;
mod materials;
mod mesh_tables;
mod object_order;
mod page_index;
mod page_layout;
mod part_overrides;
mod scene;
mod table_buffers;
mod texture_array;
mod texture_index;
mod texture_layout;
mod transparent_object;

pub(crate) use batch::{Batch, ComputePointBatch, PipelineKey, VertexFormat};
pub(crate) use geometry_buffers::NO_SLOT;
pub(crate) use lighting::{Lighting, ShadowMapViews};
pub(crate) use material_textures::MaterialTextures;
pub(crate) use page_index::ObjectSet;
pub(crate) use page_layout::{PAGE_BYTES, PoolLayout};
pub(crate) use scene::{Candidates, GpuScene};
pub(crate) use texture_array::{ArraySource, ArrayTexture, LoadedStrip};
pub(crate) use transparent_object::TransparentObject;
