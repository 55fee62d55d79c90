//! Measures whether the image is continuous across the edges that walls share.
//!
//! A *step* is the difference between two pixels in 8-bit sRGB levels, in the channel that differs
//! most.

use std::ops::Range;
use std::time::Duration;

use cave_cluster::frame::{FrameState, SharedEdge};
use cave_geometry::{Pose, Rectangle};
use cave_room::config::{Config, Viewport};
use cave_room::warp::{CameraSource, ProjectorOutput};
use glam::{DVec3, uvec2};
use image::{Rgb, RgbImage, imageops};

use crate::error::RenderError;

/// The width in pixels of the strip of each wall in a measurement's image.
const STRIP_WIDTH: u32 = 48;
/// Steps are averaged over this many rows, so that a single sample that falls on the other side of
/// a triangle's edge does not count as a seam.
const AVERAGING_WINDOW: usize = 24;
/// The widths in pixels of the columns on the edge itself, which both walls draw. The two walls'
/// columns are foreshortened differently, so an outline inside them, such as the side of a point,
/// covers different samples. A narrow column avoids that, but makes shader derivatives noisy. Only
/// a seam appears at every width.
const EDGE_COLUMN_WIDTHS: [f64; 3] = [0.1, 0.01, 0.001];
const MAX_ROW_COUNT: f64 = 4096.0;
/// The animation time between the frames of consecutive head positions.
const TIME_STEP: Duration = Duration::from_millis(700);

// Indices into the arrays of a `SharedEdge`.
const LEFT_WALL: usize = 0;
const RIGHT_WALL: usize = 1;

/// The continuity of the image across one edge.
pub struct SeamMeasurement {
    /// The largest step between the two walls' images of the edge itself. Both cast the same rays
    /// there, so any difference depends on the wall.
    pub max_edge_step: f64,
    /// The room-space head position with `max_edge_step`.
    pub head_position: DVec3,
    /// The mean step between the two walls' outermost pixels, over all head positions.
    pub mean_step_across: f64,
    /// The mean step between those pixels and their neighbours, on the wall where it is larger.
    pub mean_step_within: f64,
    /// The strips of both walls beside the edge, from `head_position`.
    pub image: RgbImage,
}

/// Returns `count` reproducible head positions throughout the room. None is at the centre, from
/// which most seams are invisible.
pub fn sample_head_positions(config: &Config, count: usize) -> Vec<DVec3> {
    let corners: Vec<_> = config.room.walls.iter().flat_map(|wall| wall.shape.corners()).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut positions = Vec::with_capacity(count);
    for index in 0..count {
        let corner = corners[index * 5 % corners.len()];
        let other_corner = corners[random.usize(..corners.len())];
        let target = corner.lerp(other_corner, 0.3 * random.f64());
        positions.push(config.view.head.lerp(target, 0.35 + 0.5 * random.f64()));
    }
    positions
}

/// Measures `edge` from each of `head_positions`. `render_output` draws an output for the wall with
/// the given index.
pub fn measure_seam<E: From<RenderError>>(
    config: &Config,
    edge: &SharedEdge,
    head_positions: &[DVec3],
    render_output: impl FnMut(usize, ProjectorOutput, &FrameState) -> Result<RgbImage, E>,
) -> Result<SeamMeasurement, E> {
    let mut strips = StripRenderer::new(config, edge, render_output);
    let head_count = head_positions.len() as f64;
    let mut step_within_left = 0.0;
    let mut step_across = 0.0;
    let mut step_within_right = 0.0;
    let mut worst: Option<SeamMeasurement> = None;
    for (index, &head_position) in (0..).zip(head_positions) {
        let state = FrameState::standalone(Pose::at(head_position), TIME_STEP * index);
        let max_edge_step = strips.measure_edge_step(&state)?;
        let image = strips.render_both_walls(&state)?;
        step_within_left += compute_column_step(&image, STRIP_WIDTH - 2) / head_count;
        step_across += compute_column_step(&image, STRIP_WIDTH - 1) / head_count;
        step_within_right += compute_column_step(&image, STRIP_WIDTH) / head_count;
        if worst.as_ref().is_none_or(|worst| max_edge_step > worst.max_edge_step) {
            worst = Some(SeamMeasurement {
                max_edge_step,
                head_position,
                mean_step_across: 0.0,
                mean_step_within: 0.0,
                image,
            });
        }
    }
    Ok(SeamMeasurement {
        mean_step_across: step_across,
        mean_step_within: f64::max(step_within_left, step_within_right),
        ..worst.ok_or(RenderError::NoHeadPositions)?
    })
}

/// Renders strips that are parallel to one edge.
struct StripRenderer<'a, F> {
    config: &'a Config,
    edge: &'a SharedEdge,
    row_count: u32,
    /// In metres.
    pixel_size: f64,
    render_output: F,
}

impl<'a, E, F> StripRenderer<'a, F>
where
    E: From<RenderError>,
    F: FnMut(usize, ProjectorOutput, &FrameState) -> Result<RgbImage, E>,
{
    /// Uses the pixel density of the wall with the lower one.
    fn new(config: &'a Config, edge: &'a SharedEdge, render_output: F) -> Self {
        let [bottom, top] = edge.endpoints[LEFT_WALL];
        let length = bottom.distance(top);
        let [left_density, right_density] = edge.wall_indices.map(|wall_index| {
            let projectors = config.wall_projectors(wall_index);
            projectors.map(|projector| projector.offscreen_density()).fold(0.0, f64::max)
        });
        let row_count =
            (length * left_density.min(right_density)).round().clamp(1.0, MAX_ROW_COUNT);
        Self {
            config,
            edge,
            row_count: row_count as u32,
            pixel_size: length / row_count,
            render_output,
        }
    }

    /// Returns the largest windowed mean of the steps between the walls' images of the edge itself.
    /// Each window has its least mean over all of [`EDGE_COLUMN_WIDTHS`].
    fn measure_edge_step(&mut self, state: &FrameState) -> Result<f64, E> {
        let window_size = AVERAGING_WINDOW.min(self.row_count as usize);
        let mut window_steps = vec![f64::INFINITY; self.row_count as usize + 1 - window_size];
        for width in EDGE_COLUMN_WIDTHS {
            let columns = -width / 2.0..width / 2.0;
            let left = self.render_strip(state, LEFT_WALL, columns.clone(), 1)?;
            let right = self.render_strip(state, RIGHT_WALL, columns, 1)?;
            let steps: Vec<f64> = (0..self.row_count)
                .map(|y| compute_step(left.get_pixel(0, y), right.get_pixel(0, y)))
                .collect();
            for (window_step, window) in window_steps.iter_mut().zip(steps.windows(window_size)) {
                *window_step = window_step.min(compute_mean(window));
            }
        }
        Ok(window_steps.into_iter().fold(0.0, f64::max))
    }

    /// Returns the two walls' strips side by side, with the edge in the middle.
    fn render_both_walls(&mut self, state: &FrameState) -> Result<RgbImage, E> {
        let width = f64::from(STRIP_WIDTH);
        let left = self.render_strip(state, LEFT_WALL, -width..0.0, STRIP_WIDTH)?;
        let right = self.render_strip(state, RIGHT_WALL, 0.0..width, STRIP_WIDTH)?;
        let mut image = RgbImage::new(2 * STRIP_WIDTH, self.row_count);
        imageops::replace(&mut image, &left, 0, 0);
        imageops::replace(&mut image, &right, STRIP_WIDTH.into(), 0);
        Ok(image)
    }

    /// Renders `columns` of the plane of one wall into an image that is `image_width` pixels wide.
    /// `columns` is in pixels to the right of the edge, and `side` is `LEFT_WALL` or `RIGHT_WALL`.
    fn render_strip(
        &mut self,
        state: &FrameState,
        side: usize,
        columns: Range<f64>,
        image_width: u32,
    ) -> Result<RgbImage, E> {
        let wall_index = self.edge.wall_indices[side];
        let [bottom, top] = self.edge.endpoints[side];
        let normal = self.config.room.walls[wall_index].shape.plane().normal;
        let pixel_right = (top - bottom).normalize().cross(normal) * self.pixel_size;
        let rectangle = Rectangle::from_corners(
            bottom + pixel_right * columns.start,
            bottom + pixel_right * columns.end,
            top + pixel_right * columns.start,
        )
        .map_err(RenderError::from)?;
        let viewport = Viewport::from_size(uvec2(image_width, self.row_count));
        let output = ProjectorOutput::mono(CameraSource::from_wall(rectangle), viewport);
        (self.render_output)(wall_index, output, state)
    }
}

/// Returns the mean step between column `x` and the next column.
fn compute_column_step(image: &RgbImage, x: u32) -> f64 {
    let steps: Vec<f64> = (0..image.height())
        .map(|y| compute_step(image.get_pixel(x, y), image.get_pixel(x + 1, y)))
        .collect();
    compute_mean(&steps)
}

fn compute_step(left: &Rgb<u8>, right: &Rgb<u8>) -> f64 {
    let differences = left.0.into_iter().zip(right.0).map(|(left, right)| left.abs_diff(right));
    differences.max().map_or(0.0, f64::from)
}

fn compute_mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
