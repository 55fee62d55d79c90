//! Records the indirect draws of a scene's batches, for the objects that passed the last culling
//! job. Shaded draws expect the lighting bind group as group 2.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use cave_scene::AlphaMode;
use rayon::prelude::*;

use super::mesh_pipelines::{MeshPipelineFactory, MeshPipelines, MeshShaderOptions};
use crate::bind_groups::BindGroupLayouts;
use crate::culling::{GpuCuller, SortedDrawList};
use crate::gpu::Gpu;
use crate::gpu_scene::{Batch, GpuScene, PipelineKey};

type PipelinesByKey = BTreeMap<PipelineKey, MeshPipelines>;

/// A scene, and the culler that has its instances and indirect draws.
#[derive(Clone, Copy)]
pub(crate) struct CulledScene<'a> {
    pub scene: &'a GpuScene,
    pub culler: &'a GpuCuller,
}

pub(crate) struct MeshPass {
    unclipped_pipelines: PipelinesByKey,
    clipped_pipelines: Arc<ClippedPipelines>,
}

/// The pipelines for frames with a clip plane. Few scenes are ever clipped, so they are compiled on
/// first use, and do not delay the first frame.
struct ClippedPipelines {
    factory: MeshPipelineFactory,
    keys: BTreeSet<PipelineKey>,
    pipelines: OnceLock<PipelinesByKey>,
}

impl MeshPass {
    /// Compiles the unclipped pipelines for all batches of `scene`, in parallel.
    pub fn new(
        gpu: &Gpu,
        layouts: &BindGroupLayouts,
        scene: &GpuScene,
        options: MeshShaderOptions,
    ) -> Self {
        let factory = MeshPipelineFactory::new(gpu, layouts, options);
        let mut has_small_triangles_by_key = BTreeMap::<PipelineKey, bool>::new();
        for batch in &scene.batches {
            *has_small_triangles_by_key.entry(batch.pipeline_key).or_default() |=
                batch.has_small_triangles;
        }
        let unclipped_pipelines = has_small_triangles_by_key
            .into_par_iter()
            .map(|(key, has_small_triangles)| {
                (key, factory.create_unclipped_pipelines(key, has_small_triangles))
            })
            .collect();
        // The clip plane does not apply to the application's meshes.
        let clippable_batches = scene.batches.iter().filter(|batch| !batch.has_app_meshes);
        let keys = clippable_batches.map(|batch| batch.pipeline_key).collect();
        let clipped_pipelines = ClippedPipelines { factory, keys, pipelines: OnceLock::new() };
        Self { unclipped_pipelines, clipped_pipelines: Arc::new(clipped_pipelines) }
    }

    /// Returns a task that compiles the clipped pipelines, and can run on any thread.
    pub fn clipped_pipeline_warmup(&self) -> impl FnOnce() + Send + use<> {
        let clipped_pipelines = Arc::clone(&self.clipped_pipelines);
        move || {
            clipped_pipelines.get_or_compile();
        }
    }

    /// Shades the opaque and alpha-masked objects, and then the caps of clipped solids.
    pub fn draw_opaque(&self, pass: &mut wgpu::RenderPass, culled: CulledScene) {
        self.draw_unblended(pass, culled, |pipelines, batch| {
            let vertex_lit = pipelines.vertex_lit.as_ref().filter(|_| batch.has_small_triangles);
            Some(vertex_lit.unwrap_or(&pipelines.shaded))
        });
        self.draw_unblended(pass, culled, |pipelines, _| pipelines.backface_cap.as_ref());
    }

    /// Draws depth into a shadow map.
    pub fn draw_shadow_casters(&self, pass: &mut wgpu::RenderPass, culled: CulledScene) {
        self.draw_unblended(pass, culled, |pipelines, _| pipelines.shadow_caster.as_ref());
    }

    /// Draws the depth of opaque triangles into an eye's depth buffer.
    pub fn draw_occluders(&self, pass: &mut wgpu::RenderPass, culled: CulledScene) {
        self.draw_unblended(pass, culled, |pipelines, _| pipelines.occluder.as_ref());
    }

    /// Blends the transparent objects in the order of `sorted_draws`, which the last culling job
    /// must have been given. It uses the instance buffer that [`Self::draw_opaque`] has bound.
    pub fn draw_transparent(
        &self,
        pass: &mut wgpu::RenderPass,
        culled: CulledScene,
        sorted_draws: &SortedDrawList,
    ) {
        let CulledScene { scene, culler } = culled;
        let mut previous_batch = None;
        for range in sorted_draws.batch_ranges() {
            let batch = &scene.batches[range.batch_index];
            pass.set_pipeline(&self.get_pipelines(scene, batch).shaded);
            bind_batch(pass, scene, batch, previous_batch.replace(batch));
            culler.draw_transparent_range(pass, &range.entries);
        }
    }

    /// Draws each batch without alpha blending for which `select_pipeline` returns a pipeline.
    fn draw_unblended(
        &self,
        pass: &mut wgpu::RenderPass,
        culled: CulledScene,
        select_pipeline: impl for<'a> Fn(&'a MeshPipelines, &Batch) -> Option<&'a wgpu::RenderPipeline>,
    ) {
        let CulledScene { scene, culler } = culled;
        pass.set_vertex_buffer(1, culler.instances().slice(..));
        let mut previous_batch = None;
        for (batch_index, batch) in scene.batches.iter().enumerate() {
            let is_unused = batch.has_app_meshes && !scene.has_app_instances();
            if is_unused || batch.pipeline_key.alpha_mode == AlphaMode::Blend {
                continue;
            }
            if let Some(pipeline) = select_pipeline(self.get_pipelines(scene, batch), batch) {
                pass.set_pipeline(pipeline);
                bind_batch(pass, scene, batch, previous_batch.replace(batch));
                culler.draw_batch(pass, batch_index, &batch.draws);
            }
        }
    }

    fn get_pipelines(&self, scene: &GpuScene, batch: &Batch) -> &MeshPipelines {
        if scene.clip_plane().is_some() && !batch.has_app_meshes {
            &self.clipped_pipelines.get_or_compile()[&batch.pipeline_key]
        } else {
            &self.unclipped_pipelines[&batch.pipeline_key]
        }
    }
}

impl ClippedPipelines {
    fn get_or_compile(&self) -> &PipelinesByKey {
        self.pipelines.get_or_init(|| {
            self.keys.iter().map(|&key| (key, self.factory.create_clipped_pipelines(key))).collect()
        })
    }
}

/// Binds the batch's textures or points, and its geometry unless `previous_batch` has the same.
fn bind_batch(
    pass: &mut wgpu::RenderPass,
    scene: &GpuScene,
    batch: &Batch,
    previous_batch: Option<&Batch>,
) {
    let geometry = &scene.geometry;
    let Some(textures) = &batch.texture_bind_group else {
        pass.set_bind_group(1, geometry.point_bind_group(batch.buffer_index), &[]);
        pass.set_index_buffer(geometry.quad_indices.slice(..), batch.index_format);
        return;
    };
    pass.set_bind_group(1, textures, &[]);
    let has_same_geometry = previous_batch.is_some_and(|previous| {
        previous.texture_bind_group.is_some()
            && previous.buffer_index == batch.buffer_index
            && previous.index_format == batch.index_format
    });
    if !has_same_geometry {
        pass.set_vertex_buffer(0, geometry.bound_slice(batch.buffer_index));
        pass.set_index_buffer(geometry.bound_slice(batch.buffer_index), batch.index_format);
    }
}
