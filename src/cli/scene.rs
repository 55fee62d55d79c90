//! `cave scene`: prints a model's statistics or part names.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use cave_scene::{Model, Topology};
use serde_json::json;

use super::context::Context;
use crate::platform::create_progress_callback;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .gltf, .glb, .obj, .fbx, .stl, .ply, .las, .laz or .xyz file
    file: PathBuf,
    /// List the names of the model's parts instead
    #[arg(long)]
    parts: bool,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let mut model = Model::load(&arguments.file, &create_progress_callback())?;
    model.apply_rest_pose();
    if arguments.parts {
        print_part_names(context, &model)
    } else {
        print_statistics(context, &model)
    }
}

fn print_part_names(context: &Context, model: &Model) -> Result<()> {
    let mut names = Vec::from_iter(model.parts.named_parts().map(|(_, name)| name));
    names.dedup();
    let mut text = String::new();
    for name in &names {
        // The names are untrusted, and must not send escape sequences to the terminal.
        writeln!(text, "{}", name.replace(char::is_control, "?"))?;
    }
    context.print(json!({ "parts": names }), text)
}

fn print_statistics(context: &Context, model: &Model) -> Result<()> {
    let object_count = model.objects.len();
    let triangle_count = model.count_primitives(Topology::Triangles);
    let line_count = model.count_primitives(Topology::Lines);
    let point_count = model.count_primitives(Topology::Points);
    let bounds = model.compute_bounds();
    let mut text = format!(
        "{object_count} objects: {triangle_count} triangles, {line_count} line segments, \
         {point_count} points\nfrom {:.4} to {:.4}, in the file's own units and axes\n",
        bounds.min, bounds.max,
    );
    for warning in &model.warnings {
        writeln!(text, "warning: {warning}")?;
    }
    let statistics = json!({
        "triangles": triangle_count,
        "points": point_count,
        "line_segments": line_count,
        "objects": object_count,
        "bbox_min": bounds.min,
        "bbox_max": bounds.max,
        "warnings": model.warnings,
    });
    context.print(statistics, text)
}
