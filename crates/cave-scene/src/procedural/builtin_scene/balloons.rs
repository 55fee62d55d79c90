//! Hot-air balloons that circle the hill slowly.

use fastrand::Rng;
use glam::{DAffine3, Vec2, dvec3, uvec2, vec2};

use super::scene_builder::{MaterialKind, SceneBuilder, linear_from_hex, translate_and_scale};
use crate::procedural::mesh_builder::{MeshBuilder, SurfacePoint, revolve_point};

const BALLOON_COUNT: usize = 11;
/// The number of vertical stripes of an envelope.
const STRIPE_COUNT: usize = 12;
/// The two alternating stripe colours of each kind of balloon.
const STRIPE_COLORS: [[u32; 2]; 3] =
    [[0xe23b2e, 0xfff1d6], [0xffb520, 0xe8622a], [0x1f8fa8, 0xfff1d6]];
const BASKET_PROFILE: [Vec2; 4] =
    [vec2(0.0, -1.62), vec2(0.1, -1.62), vec2(0.12, -1.48), vec2(0.0, -1.48)];

pub(super) fn add_balloons(builder: &mut SceneBuilder, rng: &mut Rng) {
    let mut meshes = Vec::new();
    for colors in STRIPE_COLORS {
        meshes.push(builder.add_mesh(build_balloon(colors), MaterialKind::Diffuse));
    }
    let axis = DAffine3::from_translation(dvec3(0.0, 2.0, 0.0));
    for index in 0..BALLOON_COUNT {
        let distance = 55.0 + 140.0 * rng.f32();
        let height = distance * (0.12 + 0.25 * rng.f32());
        let turns = (index as f32 + 0.25) / BALLOON_COUNT as f32;
        let transform = translate_and_scale(revolve_point(turns, vec2(distance, height)), 6.0);
        // A period that is proportional to the distance gives every balloon the same speed.
        let period = 6.0 * f64::from(distance);
        builder.add_orbiting_instance(meshes[index % meshes.len()], transform, axis, period);
    }
}

fn build_balloon(stripe_colors: [u32; 2]) -> MeshBuilder {
    let mut balloon =
        MeshBuilder::default().add_lathe(4, linear_from_hex(0x6b4a2b), &BASKET_PROFILE);
    for stripe in 0..STRIPE_COUNT {
        let color = linear_from_hex(stripe_colors[stripe % 2]);
        balloon = balloon.add_surface(uvec2(2, 10), |u, v| {
            let turns = (stripe as f32 + u) / STRIPE_COUNT as f32;
            SurfacePoint { position: revolve_point(turns, evaluate_envelope_profile(v)), color }
        });
    }
    balloon
}

/// Returns the radius and height of a circle whose lower half is tapered. `v` runs from 0 at the
/// bottom to 1 at the top.
fn evaluate_envelope_profile(v: f32) -> Vec2 {
    let circle = Vec2::from_angle(2.9 * v - 1.33);
    let taper = (-circle.y).max(0.0);
    vec2(circle.x * (1.0 - 0.3 * taper * taper), circle.y - 0.38 * taper * taper)
}
