//! Renders and times each wall's image as its node would.

use std::time::Duration;

use anyhow::Result;
use cave_cluster::frame::FrameState;
use cave_geometry::{Containment, Rectangle};
use cave_render::{DebugOptions, ObjectColors, Renderer};
use cave_room::config::{Config, Wall};
use cave_room::warp::CameraSource;
use cave_scene::ColorOverride;
use glam::UVec2;

use super::loader::LoadedRoom;
use crate::platform::clock;
use crate::sim::palette::{create_color_override, get_class_color};
use crate::sim::view_texture::{RenderContext, ViewTexture};

/// The limit on a wall image's side, in pixels. With MSAA, a square of this size takes 400 MB.
const MAX_IMAGE_SIDE: f64 = 3072.0;

/// Everything that the wall images depend on. They are redrawn only when this changes.
#[derive(PartialEq)]
pub struct WallRenderKey {
    pub frame: FrameState,
    /// The image size of each wall.
    pub sizes: Vec<UVec2>,
    /// The index of the wall whose culling results colour the objects.
    pub inspected_wall: Option<usize>,
}

/// One wall's image, and the statistics of drawing it.
#[derive(Default)]
pub struct WallView {
    texture: Option<ViewTexture>,
    /// The number of objects that the BVH did not cull, which were then tested individually.
    pub tested_count: u32,
    pub drawn_count: u32,
    /// The time from the start of the frame until the GPU had finished it.
    pub frame_duration: Duration,
}

#[derive(Default)]
pub struct WallViews {
    /// One for each wall of the config, after the first frame.
    views: Vec<WallView>,
    rendered_key: Option<WallRenderKey>,
}

impl WallViews {
    pub fn views(&self) -> &[WallView] {
        &self.views
    }

    pub fn iter_textures(&self) -> impl Iterator<Item = &ViewTexture> {
        self.views.iter().filter_map(|view| view.texture.as_ref())
    }

    pub fn is_up_to_date(&self, key: &WallRenderKey) -> bool {
        self.rendered_key.as_ref() == Some(key)
    }

    /// Renders all walls, one after the other, and waits for each.
    pub fn render_walls(
        &mut self,
        context: &mut RenderContext,
        room: &mut LoadedRoom,
        key: WallRenderKey,
    ) -> Result<()> {
        let walls = &room.config.room.walls;
        let renderer = &mut room.renderer;
        renderer.upload_draw_list(room.runner.draw_list());
        context.gpu.wait_idle()?;

        let object_colors = self.select_object_colors(walls, key.inspected_wall);
        let needs_untimed_frame = self.rendered_key.is_none() || object_colors.is_some();
        self.views.resize_with(walls.len(), WallView::default);
        for (index, view) in self.views.iter_mut().enumerate() {
            let camera_source = CameraSource::from_wall(walls[index].shape);
            let size = key.sizes[index];
            let texture =
                context.prepare_texture(&mut view.texture, renderer, camera_source, size)?;
            // Compiling shaders, drawing the shadow map and colouring the objects must not count as
            // the first wall's time.
            if index == 0 && needs_untimed_frame {
                let options = DebugOptions { object_colors, ..DebugOptions::default() };
                texture.render_frame(renderer, &key.frame, options)?;
                context.gpu.wait_idle()?;
            }
            view.render_timed_frame(context, renderer, &key.frame)?;
        }
        self.rendered_key = Some(key);
        Ok(())
    }

    /// Returns the colours for `inspected_wall`, or those that remove the previous frame's colours.
    fn select_object_colors(
        &self,
        walls: &[Wall],
        inspected_wall: Option<usize>,
    ) -> Option<ObjectColors<'static>> {
        let previous_wall = self.rendered_key.as_ref().and_then(|key| key.inspected_wall);
        let wall_index = inspected_wall.or(previous_wall)?;
        let get_override = |class| match inspected_wall {
            Some(_) => create_color_override(get_class_color(class)),
            None => ColorOverride::NONE,
        };
        Some(ObjectColors::ByCullResult {
            camera_source: CameraSource::from_wall(walls[wall_index].shape),
            inside: get_override(Containment::Inside),
            intersecting: get_override(Containment::Intersecting),
            outside: get_override(Containment::Outside),
        })
    }
}

impl WallView {
    fn render_timed_frame(
        &mut self,
        context: &mut RenderContext,
        renderer: &mut Renderer,
        frame: &FrameState,
    ) -> Result<()> {
        let Some(texture) = &mut self.texture else { return Ok(()) };
        let start_time = clock::now();
        let start_cpu_time = clock::thread_time();
        let stats = texture.render_frame(renderer, frame, DebugOptions::default())?;
        context.gpu.wait_idle()?;
        self.frame_duration = clock::now() - start_time;
        context.wall_cpu_time += clock::thread_time() - start_cpu_time;
        self.tested_count = stats.candidate_count;
        self.drawn_count = texture.target.read_draw_stats(&context.gpu)?.object_count;
        Ok(())
    }
}

/// Returns the image size of each wall at its requested density, limited to the largest configured
/// resolution of its projectors.
pub fn compute_image_sizes(
    config: &Config,
    get_pixels_per_metre: impl Fn(&Rectangle) -> f64,
) -> Vec<UVec2> {
    let mut max_sizes = vec![UVec2::ONE; config.room.walls.len()];
    for projector in &config.projectors {
        let max_size = &mut max_sizes[projector.wall_index];
        *max_size = max_size.max(projector.configured_view_size().unwrap_or(UVec2::MAX));
    }
    let compute_size = |(wall, max_size): (&Wall, UVec2)| {
        let size_in_metres = wall.shape.size();
        let max_density = MAX_IMAGE_SIDE / size_in_metres.max_element();
        let density = get_pixels_per_metre(&wall.shape).min(max_density);
        (size_in_metres * density).round().as_uvec2().clamp(UVec2::ONE, max_size)
    };
    config.room.walls.iter().zip(max_sizes).map(compute_size).collect()
}
