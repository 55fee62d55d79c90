//! Scene data, from a model file to geometry that is ready for upload. This crate uses no GPU.
//!
//! A scene has one type for each stage:
//!
//! 1. [`Model`]: the meshes, materials and objects of a file, in the file's units and axes.
//! 2. [`PlacedScene`]: the configured models merged in room space, with the [`Manifest`] of their files.
//! 3. [`RenderScene`]: the result of [`prepare_scene`], with meshes split into clusters that have
//!    levels of detail (LOD).
//!
//! A [`SceneSource`] skips all three stages if the [`PreparedCache`] has their result.
//!
//! Every stage is deterministic, so nodes that load the same files draw the same geometry.
//! An application's additions to one frame are recorded separately, in a [`DrawList`].

mod background_pool;
mod build_hash;
mod bulk_data;
mod bvh;
mod content;
mod drawing;
mod environment_map;
mod formats;
mod identity;
mod load_guard;
mod model;
mod model_loader;
mod placement;
mod prepare;
mod preview;
mod procedural;

pub use background_pool::{is_background_thread, run_in_background_pool, spawn_in_background_pool};
pub use build_hash::compute_build_hash;
pub use bulk_data::SharedArray;
pub use bvh::Bvh;
pub use content::{
    CacheContents, CacheIndex, CachedScene, ContentId, ContentPaths, Download, FileCache,
    FileHashes, Manifest, ManifestEntry, PreparedCache, SceneDescriptor, SceneId, ScenePin,
};
pub use drawing::{
    ColorOverride, DrawContext, DrawList, DrawListError, Drawing, Label, MAX_LABEL_CHARACTERS,
    PackedInstance, PartOverride, PartTransform, PickTarget, Prop, Shape, ShapeLibrary,
    ShapeRanges,
};
pub use environment_map::{Environment, EnvironmentMap};
pub use formats::{LoadProgress, ProgressCallback};
pub use identity::ModelIdentity;
pub use load_guard::{
    LoadAbort, check_cancellation, is_load_thread, reserve_memory, run_cancellable_load, run_load,
};
pub use model::{
    AlphaMode, AnimatedObject, AnimatedProperty, Channel, Clip, CloudPoint, ColorSpace, Deformer,
    Influence, Interpolation, Joint, Light, MAX_OBJECTS, MAX_POINTS, Material, Mesh, Model,
    MorphTarget, Object, OrbitingObject, PackedColor, Part, PartTable, Rig, RigPose,
    SamplerSettings, Skin, SkinJoint, SpotCone, Texture, TextureSlot, Topology, Trs, Vertex,
    WrapMode, compute_bounds, compute_max_scale,
};
pub(crate) use model::{PARALLEL_CHUNK_SIZE, compact_indices};
pub use placement::{
    PlacedScene, Prepared, SceneSource, apply_model_settings, read_environment_entry,
};
pub use prepare::{
    HierarchyQuery, ImageStrip, LodHierarchy, LodLevel, MAX_CLUSTER_POINTS,
    MAX_STREAMED_CLUSTER_BYTES, MeshCluster, PROXY_VERTEX_BYTES, ParentLod, PrepareSettings,
    PreparedImage, RenderMesh, RenderScene, SceneFootprint, TexelEncoding, UNTEXTURED_VERTEX_BYTES,
    prepare_scene,
};
pub use procedural::{MeshBuilder, SurfacePoint, revolve_point};
