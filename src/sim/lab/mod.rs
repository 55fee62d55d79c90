//! The culling lab: three pages that visualize plane tests, frustum culling and polygon clipping.

mod clipping;
mod culling;
mod meshes;
mod object_set;
mod plane;
mod scene;

use std::path::Path;

use anyhow::Result;
use cave_render::Gpu;
use eframe::egui::Color32;

use super::page::Page;

const FRUSTUM_COLOR: Color32 = Color32::from_rgb(110, 190, 255);
const FRUSTUM_SIDE_OPACITY: f32 = 0.03;

/// Creates the pages. The model at `model_path` replaces the teapot on the first page.
pub fn create_pages(gpu: &Gpu, model_path: Option<&Path>) -> Result<Vec<Box<dyn Page>>> {
    Ok(vec![
        Box::new(plane::PlanePage::new(gpu, model_path)?),
        Box::new(culling::CullingPage::new(gpu)?),
        Box::new(clipping::ClippingPage::default()),
    ])
}
