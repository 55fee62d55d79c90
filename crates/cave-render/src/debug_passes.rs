//! The GPU work for [`DebugOptions`](crate::DebugOptions). Its resources are created on first use,
//! so a wall never has them.

use cave_cluster::frame::{EyeView, FrameState};
use cave_scene::HierarchyQuery;
use glam::DVec3;

use crate::bind_groups::BindGroupLayouts;
use crate::culling::{ContainmentColors, CullJob, CullParams};
use crate::debug_options::{ObjectColors, TexturedQuad};
use crate::error::RenderError;
use crate::gpu::{Gpu, ViewFormat};
use crate::passes::{CulledScene, TexturedQuadPass, UploadedQuads};
use crate::settings::RenderSettings;

pub(crate) struct DebugPasses {
    gpu: Gpu,
    view_format: ViewFormat,
    textured_quad_pass: Option<TexturedQuadPass>,
    cull_job: Option<CullJob>,
}

impl DebugPasses {
    pub fn new(gpu: &Gpu, view_format: ViewFormat) -> Self {
        Self { gpu: gpu.clone(), view_format, textured_quad_pass: None, cull_job: None }
    }

    /// Uploads `quads` with positions relative to `scene_origin`. Returns `None` if there are none.
    pub fn upload_textured_quads(
        &mut self,
        layouts: &BindGroupLayouts,
        quads: &[TexturedQuad],
        scene_origin: DVec3,
    ) -> Result<Option<UploadedQuads>, RenderError> {
        if quads.is_empty() {
            return Ok(None);
        }
        let quad_pass = self
            .textured_quad_pass
            .get_or_insert_with(|| TexturedQuadPass::new(&self.gpu, layouts, self.view_format));
        quad_pass.upload_quads(&self.gpu, layouts, quads, scene_origin).map(Some)
    }

    /// Writes `object_colors` into the scene's colour overrides, before the next submission.
    pub fn apply_object_colors(
        &mut self,
        culled: CulledScene,
        settings: &RenderSettings,
        state: &FrameState,
        object_colors: ObjectColors,
    ) -> Result<(), RenderError> {
        match object_colors {
            ObjectColors::Range { first_object, colors } => {
                let buffer = &culled.scene.tables.color_overrides;
                self.gpu.write_buffer(buffer, first_object as usize, colors);
                Ok(())
            }
            ObjectColors::ByCullResult { camera_source, inside, intersecting, outside } => {
                let view = state.compute_eye_view(&camera_source, 0.0, settings.near, settings.far);
                let colors = ContainmentColors { inside, intersecting, outside };
                self.color_by_containment(culled, &view, colors)
            }
        }
    }

    /// Submits a pass that colours every object by its containment in the frustum of `view`.
    fn color_by_containment(
        &mut self,
        culled: CulledScene,
        view: &EyeView,
        containment_colors: ContainmentColors,
    ) -> Result<(), RenderError> {
        let CulledScene { scene, culler } = culled;
        let job = match &mut self.cull_job {
            Some(job) => job,
            empty => empty.insert(culler.create_job(&self.gpu, scene)?),
        };
        let frusta = [view.camera.frustum()];
        let all_objects = 0..scene.object_count();
        let params = CullParams {
            candidates: std::slice::from_ref(&all_objects),
            query: HierarchyQuery {
                frusta: &frusta,
                head_position: view.eye,
                ..Default::default()
            },
            containment_colors,
            ..Default::default()
        };
        job.write_params(&self.gpu, &params);
        let mut encoder = self.gpu.create_encoder("containment colors");
        culler.color_by_containment(&self.gpu, &mut encoder, job, scene.object_count());
        self.gpu.submit([encoder.finish()]);
        Ok(())
    }
}
