//! `cave render`: saves one frame of a projector, or of the unfolded room, as a PNG file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use cave_cluster::frame::{FrameState, TestPattern};
use cave_geometry::Pose;
use cave_render::{Gpu, OffscreenTarget, RenderSettings};
use cave_room::config::{Config, Projector, StereoMode};
use cave_room::file_io::InputError;
use cave_room::warp::ProjectorOutput;
use glam::{DQuat, UVec2};
use image::RgbImage;
use serde_json::json;

use super::context::{Context, open_scene};
use super::headless_renderer::HeadlessRenderer;
use super::model_options::ModelOptions;
use super::value_parsers::{create_test_pattern_parser, parse_eye_position, parse_seconds};

const MAX_UNFOLDED_SIZE: UVec2 = UVec2::splat(4096);

#[derive(clap::Args)]
pub struct Arguments {
    /// The wall [default: all walls, unfolded]
    wall: Option<String>,
    /// The image file to write
    #[arg(long = "out", value_name = "FILE.png", value_parser = parse_png_path)]
    output_file: PathBuf,
    /// The head position, in the config's units and axes [default: view.head]
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true)]
    head: Option<String>,
    /// The head's rotation to the left; this moves the eyes of a stereo image
    #[arg(long, value_name = "DEG", default_value = "0", allow_hyphen_values = true)]
    #[arg(value_parser = parse_degrees)]
    yaw: f64,
    /// A model to show instead of the configured scene
    #[arg(long, value_name = "FILE")]
    scene: Option<PathBuf>,
    #[command(flatten)]
    model_options: ModelOptions,
    /// The cluster time, in seconds
    #[arg(long, value_name = "S", default_value = "0", value_parser = parse_seconds)]
    time: Duration,
    /// The index of the projector within the wall, from 0
    #[arg(long = "projector", value_name = "I", requires = "wall")]
    projector_index: Option<usize>,
    /// The layer of a quad-buffer projector [default: left]
    #[arg(long, value_enum, ignore_case = true, requires = "wall")]
    eye: Option<Eye>,
    /// A test pattern to show instead of the scene
    #[arg(long, value_name = "NAME", default_value = "off", ignore_case = true)]
    #[arg(value_parser = create_test_pattern_parser())]
    pattern: TestPattern,
    /// Disable culling, and draw every object
    #[arg(long)]
    no_cull: bool,
}

/// A layer of a quad-buffered image. `swap_eyes` exchanges the contents of the two.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Eye {
    Left,
    Right,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let config = context.load_scene_config(arguments.scene.clone(), arguments.model_options)?;
    let frame = create_frame_state(&config, &arguments)?;
    let outputs = match &arguments.wall {
        Some(wall_name) => {
            let index = arguments.projector_index.unwrap_or(0);
            let projector = find_projector(&config, wall_name, index)?;
            if arguments.eye.is_some() {
                check_quad_buffer(projector)?;
            }
            load_outputs(&config, &[projector])?
        }
        None => create_unfolded_outputs(&config),
    };
    let layers = if arguments.pattern == TestPattern::Off {
        let scene = open_scene(&config)?;
        let gpu = Gpu::open_headless()?;
        let mut headless = HeadlessRenderer::new(context.program, &gpu, &config, scene)?;
        headless.advance_to(&frame);
        if arguments.no_cull {
            headless.renderer.disable_culling();
        }
        let mut target = OffscreenTarget::new(&headless.renderer, outputs)?;
        target.draw(&mut headless.renderer, &frame)?;
        target.read_layers(&gpu)?
    } else {
        let gpu = Gpu::open_headless()?;
        let settings = RenderSettings::from_config(&config);
        let mut target = OffscreenTarget::without_scene(&gpu, &settings, outputs)?;
        target.draw_pattern(&gpu, &frame);
        target.read_layers(&gpu)?
    };
    let image = match arguments.eye {
        None | Some(Eye::Left) => &layers[0],
        Some(Eye::Right) => &layers[1],
    };
    save_png(image, &arguments.output_file)?;

    let file_name = arguments.output_file.display().to_string();
    let (width, height) = image.dimensions();
    context.print(
        json!({ "out": file_name, "width": width, "height": height }),
        format!("Wrote {file_name}, {width}x{height}."),
    )
}

fn create_frame_state(config: &Config, arguments: &Arguments) -> Result<FrameState, InputError> {
    let position = match &arguments.head {
        Some(text) => parse_eye_position(config, "--head", text)?,
        None => config.view.head,
    };
    let head = Pose { position, rotation: DQuat::from_rotation_y(arguments.yaw) };
    let mut frame = FrameState::standalone(head, arguments.time);
    frame.number = (arguments.time.as_secs_f64() * config.cluster.frame_rate).round() as u64;
    frame.scene_state.settings.pattern = arguments.pattern;
    Ok(frame)
}

fn find_projector<'a>(
    config: &'a Config,
    wall_name: &str,
    index: usize,
) -> Result<&'a Projector, InputError> {
    let projectors = Vec::from_iter(config.wall_projectors(config.find_wall_index(wall_name)?));
    projectors.get(index).copied().ok_or_else(|| {
        let last_index = projectors.len() - 1;
        InputError::new(format!(
            "--projector is {index}, but `{wall_name}` has projectors 0 to {last_index}"
        ))
    })
}

/// Fails unless `projector` has a layer for each eye.
fn check_quad_buffer(projector: &Projector) -> Result<(), InputError> {
    if projector.stereo == StereoMode::QuadBuffer {
        return Ok(());
    }
    Err(InputError::new(format!(
        "--eye needs a \"quad-buffer\" projector, but `{}.stereo` is \"{}\"",
        projector.config_path,
        projector.stereo.name()
    )))
}

/// Loads the warps and blend maps of `projectors`, and logs how their calibrations were read.
pub fn load_outputs(
    config: &Config,
    projectors: &[&Projector],
) -> Result<Vec<ProjectorOutput>, InputError> {
    let outputs = ProjectorOutput::load_for_projectors(config, projectors)?;
    for output in &outputs {
        output.log_calibration_notes();
    }
    Ok(outputs)
}

/// Lays out all walls at the lowest pixel density of any projector.
fn create_unfolded_outputs(config: &Config) -> Vec<ProjectorOutput> {
    let densities = config.projectors.iter().map(Projector::offscreen_density);
    let min_density = densities.fold(f64::MAX, f64::min);
    ProjectorOutput::for_unfolded_walls(config, min_density, MAX_UNFOLDED_SIZE)
}

/// Parses an angle in degrees, and returns it in radians.
fn parse_degrees(text: &str) -> Result<f64> {
    let degrees: f64 = text.parse()?;
    ensure!(degrees.is_finite(), "the angle must be finite");
    Ok(degrees.to_radians())
}

pub fn parse_png_path(text: &str) -> Result<PathBuf> {
    ensure!(text.to_lowercase().ends_with(".png"), "the file name must end in .png");
    Ok(text.into())
}

pub fn save_png(image: &RgbImage, path: &Path) -> Result<(), InputError> {
    image.save(path).map_err(|error| InputError::in_file(path, error))
}
