//! `cave seams`: checks that the image is continuous across the edges that walls share.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use cave_cluster::frame::{SharedEdge, find_shared_edges};
use cave_render::Gpu;
use cave_render::seams::{SeamMeasurement, measure_seam, sample_head_positions};
use cave_room::config::Config;
use glam::DVec3;
use image::{RgbImage, imageops};
use serde_json::{Value, json};

use super::context::{Context, open_scene};
use super::headless_renderer::HeadlessRenderer;
use super::render::{parse_png_path, save_png};

/// The black space between two edges in the output image, in pixels.
const IMAGE_SPACING: u32 = 16;
/// The largest colour step across an edge that passes, in levels of 255.
pub(super) const DEFAULT_MAX_STEP: f64 = 6.0;

#[derive(clap::Args)]
pub struct Arguments {
    /// A model to show instead of the configured scene
    #[arg(long, value_name = "FILE")]
    scene: Option<PathBuf>,
    /// The image to write: each edge upright, from the head position with the largest step
    #[arg(long = "out", value_name = "FILE.png", default_value = "cave-seams.png")]
    #[arg(value_parser = parse_png_path)]
    output_file: PathBuf,
    /// The number of head positions to sample
    #[arg(long = "heads", value_name = "N", default_value_t = 12)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1000))]
    head_count: u16,
    /// The largest colour step that passes, in levels of 255
    #[arg(long, value_name = "LEVELS", default_value_t = DEFAULT_MAX_STEP)]
    max_step: f64,
    /// The largest gap between two walls that passes
    #[arg(long, value_name = "MM", default_value_t = 2.0)]
    max_gap_mm: f64,
}

/// The result for one shared edge.
struct EdgeReport {
    wall_names: [String; 2],
    gap_mm: f64,
    /// The largest colour step in sRGB levels, or `None` if a bezel separates the walls.
    color_step: Option<f64>,
    measurement: SeamMeasurement,
}

impl EdgeReport {
    fn format_name(&self) -> String {
        self.wall_names.join(" and ")
    }

    /// Describes the first limit in `arguments` that the edge exceeds.
    fn describe_violation(&self, config: &Config, arguments: &Arguments) -> Option<String> {
        let name = self.format_name();
        if self.gap_mm > arguments.max_gap_mm {
            return Some(format!(
                "the edges of {name} are {:.1} mm apart; check their corners in the config",
                self.gap_mm
            ));
        }
        let step = self.color_step.filter(|&step| step > arguments.max_step)?;
        let head = config.coordinates.format_point(self.measurement.head_position);
        Some(format!("{name} differ by {step:.1} levels, from the head at {head}"))
    }

    fn to_json(&self, config: &Config) -> Value {
        json!({
            "walls": self.wall_names,
            "gap_mm": self.gap_mm,
            "step": self.color_step,
            "head": config.coordinates.point_from_room(self.measurement.head_position),
            "across": self.measurement.mean_step_across,
            "neighbours": self.measurement.mean_step_within,
        })
    }
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let original_config = context.load_scene_config(arguments.scene.clone(), Default::default())?;
    let scene = open_scene(&original_config)?;
    let config = original_config.with_flat_walls();
    let gpu = Gpu::open_headless()?;
    let mut headless = HeadlessRenderer::new(context.program, &gpu, &config, scene)?;
    let head_positions = sample_head_positions(&config, arguments.head_count.into());
    let edges = find_comparable_edges(&original_config, &config);
    let reports = measure_edges(&mut headless, &config, &edges, &head_positions)?;

    let mut output_name = None;
    let mut text = "No two walls share an edge.".to_owned();
    if let Some(image) = concatenate_images(&reports) {
        save_png(&image, &arguments.output_file)?;
        output_name = Some(arguments.output_file.display().to_string());
        text = format_table(&reports, &arguments)?;
    }
    let violations: Vec<String> = reports
        .iter()
        .filter_map(|report| report.describe_violation(&config, &arguments))
        .collect();
    let result = json!({
        "ok": violations.is_empty(),
        "edges": Value::from_iter(reports.iter().map(|report| report.to_json(&config))),
        "max_gap_mm": arguments.max_gap_mm,
        "max_step": arguments.max_step,
        "out": output_name,
    });
    context.print(result, text)?;
    ensure!(violations.is_empty(), "{}", violations.join("\n"));
    Ok(())
}

/// Returns the shared edges of `flat_config`, except those between a planar wall and a strip of a
/// cylinder. A strip only approximates its cylinder, so it does not match the other wall's edge.
fn find_comparable_edges(original_config: &Config, flat_config: &Config) -> Vec<SharedEdge> {
    let is_strip = |wall_index: usize| {
        original_config.find_wall_index(&flat_config.room.walls[wall_index].name).is_err()
    };
    let mut edges = find_shared_edges(&flat_config.room);
    edges.retain(|edge| {
        let [left, right] = edge.wall_indices;
        is_strip(left) == is_strip(right)
    });
    edges
}

fn measure_edges(
    headless: &mut HeadlessRenderer,
    config: &Config,
    edges: &[SharedEdge],
    head_positions: &[DVec3],
) -> Result<Vec<EdgeReport>> {
    let mut reports = Vec::new();
    let mut current_frame = None;
    for edge in edges {
        let measurement = measure_seam(config, edge, head_positions, |_, output, frame| {
            // Both walls must draw a frame from the same application state.
            if current_frame != Some(*frame) {
                current_frame = Some(*frame);
                headless.advance_to(frame);
            }
            headless.capture(vec![output], frame)
        })?;
        reports.push(EdgeReport {
            wall_names: edge.wall_indices.map(|index| config.room.walls[index].name.clone()),
            gap_mm: edge.gap * 1e3,
            color_step: (!edge.has_bezel).then_some(measurement.max_edge_step),
            measurement,
        });
    }
    Ok(reports)
}

/// Returns the edges' images side by side, or `None` if there are none. They have equal widths.
fn concatenate_images(reports: &[EdgeReport]) -> Option<RgbImage> {
    let images = Vec::from_iter(reports.iter().map(|report| &report.measurement.image));
    let height = images.iter().map(|image| image.height()).max()?;
    let stride = images.first()?.width() + IMAGE_SPACING;
    let mut result = RgbImage::new(stride * images.len() as u32 - IMAGE_SPACING, height);
    for (index, image) in (0..).zip(images) {
        imageops::replace(&mut result, image, index * i64::from(stride), 0);
    }
    Some(result)
}

fn format_table(reports: &[EdgeReport], arguments: &Arguments) -> Result<String> {
    let mut text = format!(
        "{:24} {:>11} {:>12} {:>8} {:>10}\n",
        "edge", "position", "colour", "across", "neighbours"
    );
    for report in reports {
        let color_step = match report.color_step {
            Some(step) => format!("{step:.1} levels"),
            None => "a bezel".into(),
        };
        writeln!(
            text,
            "{:24} {:8.1} mm {color_step:>12} {:8.2} {:10.2}",
            report.format_name(),
            report.gap_mm,
            report.measurement.mean_step_across,
            report.measurement.mean_step_within
        )?;
    }
    let Arguments { max_gap_mm, max_step, head_count, output_file, .. } = arguments;
    write!(
        text,
        "\nThe limits are {max_gap_mm} mm and {max_step} levels, from {head_count} heads. Wrote {}.",
        output_file.display()
    )?;
    Ok(text)
}
