//! Renders a marker through a set of projectors, and compares its centroid with the expected one.

use std::time::Duration;

use cave_cluster::frame::FrameState;
use cave_geometry::Pose;
use cave_render::OffscreenTarget;
use cave_room::warp::ProjectorOutput;
use cave_scene::{Mesh, Model, Object, Topology, Vertex};
use cave_test_support::configs::BOX_ROOM;
use cave_test_support::random::RngExt;
use fastrand::Rng;
use glam::{DAffine3, DQuat, DVec2, DVec3, UVec2, Vec2, Vec3, Vec4, dvec2, dvec3, uvec2};
use image::{Rgb, RgbImage, imageops};

use crate::render_fixture::{PLAIN_SCENE, RenderFixture, compute_centroid, unlit_material};

pub const VIEWPORT_SIZE: UVec2 = uvec2(480, 360);
/// Both coordinates are odd, so interleaving relative to the viewport instead of the monitor would
/// swap the eyes.
const VIEWPORT_ORIGIN: UVec2 = uvec2(3, 5);
const HALF_EYE_SEPARATION: f64 = 0.0315;
const MAX_ERROR_PIXELS: f64 = 0.5;

/// A projector's config keys and its expected projection.
pub struct ProjectorCase {
    keys: String,
    /// Maps an eye and a marker position to the marker's image coordinates, from 0 to 1 with Y up.
    project: Box<dyn Fn(DVec3, DVec3) -> DVec2>,
}

impl ProjectorCase {
    pub fn new(keys: &str, project: impl Fn(DVec3, DVec3) -> DVec2 + 'static) -> Self {
        Self { keys: keys.into(), project: Box::new(project) }
    }
}

/// A white diamond that fades to black at its border, so every second row of its image has the same
/// centroid as the whole image.
pub struct Marker {
    pub position: DVec3,
    pub rotation: DQuat,
    pub size: f64,
}

impl Marker {
    fn to_model(&self) -> Model {
        let create_vertex = |position: Vec2, intensity: f32| {
            Vertex::new(position.extend(0.0), Vec3::Z, position, Vec3::splat(intensity).extend(1.0))
        };
        let border = [Vec2::X, Vec2::Y, -Vec2::X, -Vec2::Y];
        let mut vertices = border.map(|position| create_vertex(position, 0.0)).to_vec();
        vertices.push(create_vertex(Vec2::ZERO, 1.0));
        let indices = vec![4, 0, 1, 4, 1, 2, 4, 2, 3, 4, 3, 0];
        let scale = DVec3::splat(self.size);
        let transform =
            DAffine3::from_scale_rotation_translation(scale, self.rotation, self.position);
        Model {
            meshes: vec![Mesh::new(Topology::Triangles, vertices, indices, 0)],
            materials: vec![unlit_material(Vec4::ONE)],
            objects: vec![Object { mesh: 0, transform }],
            ..Model::default()
        }
    }
}

/// Returns the front wall's coordinates, from 0 to 1, of the ray from `eye` through `marker`.
pub fn intersect_front_wall(eye: DVec3, marker: DVec3) -> DVec2 {
    let intersection = eye.lerp(marker, (-1.5 - eye.z) / (marker.z - eye.z));
    (intersection.truncate() + dvec2(1.5, 0.0)) / 3.0
}

/// Maps wall coordinates to the coordinates within `region = [0.1, 0.2, 0.9, 0.9]`.
pub fn map_to_sample_region(wall_uv: DVec2) -> DVec2 {
    (wall_uv - dvec2(0.1, 0.2)) / dvec2(0.8, 0.7)
}

/// Maps image coordinates to wall coordinates. The map has no symmetry, so any flip is detected.
pub fn apply_sample_warp(image_uv: DVec2) -> DVec2 {
    0.02 + 0.85 * image_uv + dvec2(0.1 * image_uv.y * image_uv.y, 0.06 * (2.0 * image_uv.x).sin())
}

/// Inverts [`apply_sample_warp`] by fixed-point iteration.
pub fn invert_sample_warp(wall_uv: DVec2) -> DVec2 {
    let mut image_uv = wall_uv;
    for _ in 0..60 {
        image_uv += wall_uv - apply_sample_warp(image_uv);
    }
    image_uv
}

pub fn sample_head_pose(rng: &mut Rng) -> Pose {
    Pose {
        position: dvec3(0.0, 1.5, 0.0) + rng.sample_vector(0.4),
        rotation: DQuat::from_scaled_axis(rng.sample_vector(0.9)),
    }
}

/// Returns the part of `image` that `stereo_mode` assigns to the eye with index 0 or 1. The
/// interleaved pixels of the other eye are black.
fn extract_eye_image(image: &RgbImage, stereo_mode: &str, eye_index: u32) -> RgbImage {
    let grid = match stereo_mode {
        "side-by-side" => uvec2(2, 1),
        "top-bottom" => uvec2(1, 2),
        _ => UVec2::ONE,
    };
    let size = VIEWPORT_SIZE / grid;
    let origin = size * (grid - 1) * eye_index;
    let mut eye_image = imageops::crop_imm(image, origin.x, origin.y, size.x, size.y).to_image();
    for (x, y, pixel) in eye_image.enumerate_pixels_mut() {
        let monitor_pixel = uvec2(x, y) + VIEWPORT_ORIGIN;
        let parity = match stereo_mode {
            "rows" => monitor_pixel.y,
            "columns" => monitor_pixel.x,
            "checkerboard" => monitor_pixel.x + monitor_pixel.y,
            _ => eye_index,
        };
        if parity % 2 != eye_index {
            *pixel = Rgb([0; 3]);
        }
    }
    eye_image
}

/// One projector of the generated config.
struct Projector<'a> {
    case: &'a ProjectorCase,
    stereo_mode: &'a str,
    swaps_eyes: bool,
}

/// Combines each of `cases` with each of `stereo_modes` on one wall, and checks the marker's
/// position for every eye. Every second projector swaps its eyes.
pub struct MarkerTest<'a> {
    pub wall_name: &'a str,
    pub wall_keys: &'a str,
    pub cases: &'a [ProjectorCase],
    pub stereo_modes: &'a [&'a str],
    pub head: Pose,
    pub marker: Marker,
}

impl MarkerTest<'_> {
    pub fn run(&self) {
        let mut projectors = Vec::new();
        for case in self.cases {
            for stereo_mode in self.stereo_modes {
                let swaps_eyes = projectors.len() % 2 == 1;
                projectors.push(Projector { case, stereo_mode, swaps_eyes });
            }
        }
        let RenderFixture { config, mut renderer } =
            RenderFixture::new(&self.format_config(&projectors), self.marker.to_model());
        let outputs =
            ProjectorOutput::load_for_projectors(&config, &Vec::from_iter(&config.projectors));
        let state = FrameState::standalone(self.head, Duration::ZERO);
        for (projector, output) in projectors.iter().zip(outputs.unwrap()) {
            let mut target = OffscreenTarget::new(&renderer, vec![output]).unwrap();
            self.check_image(projector, &target.capture(&mut renderer, &state).unwrap());
        }
    }

    fn format_config(&self, projectors: &[Projector]) -> String {
        let Self { wall_name, wall_keys, .. } = self;
        let viewport = [VIEWPORT_ORIGIN.to_array(), VIEWPORT_SIZE.to_array()].concat();
        let mut text = format!("{PLAIN_SCENE}{BOX_ROOM}[walls.{wall_name}]\n{wall_keys}\n");
        for (index, Projector { case, stereo_mode, swaps_eyes }) in projectors.iter().enumerate() {
            text += &format!(
                "[[walls.{wall_name}.projectors]]\nmonitor = '{index}'\nblend = 'off'\n\
                 viewport = {viewport:?}\nstereo = '{stereo_mode}'\nswap_eyes = {swaps_eyes}\n{}\n",
                case.keys
            );
        }
        text
    }

    fn check_image(&self, projector: &Projector, image: &RgbImage) {
        let Projector { case, stereo_mode, swaps_eyes } = *projector;
        let eye_signs: &[f64] = match stereo_mode {
            "mono" => &[0.0],
            "left" => &[-1.0],
            "right" => &[1.0],
            _ => &[-1.0, 1.0],
        };
        for (eye_index, &eye_sign) in (0..).zip(eye_signs) {
            let sign = if swaps_eyes { -eye_sign } else { eye_sign };
            let eye = self.head.transform_point(DVec3::X * HALF_EYE_SEPARATION * sign);
            let uv = (case.project)(eye, self.marker.position);
            let eye_image = extract_eye_image(image, stereo_mode, eye_index);
            let expected = dvec2(uv.x, 1.0 - uv.y) * UVec2::from(eye_image.dimensions()).as_dvec2();
            let channel = if stereo_mode == "anaglyph" { 2 * eye_index as usize } else { 0 };
            let error = compute_centroid(&eye_image, channel).distance(expected);
            assert!(
                error < MAX_ERROR_PIXELS,
                "the error is {error} pixels for eye {eye_index} of {stereo_mode} with {}",
                case.keys
            );
        }
    }
}
