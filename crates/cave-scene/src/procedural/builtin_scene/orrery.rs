//! A mechanical model of a planetary system, which gives the scene its motion.

use std::f32::consts::TAU;

use glam::{DAffine3, Vec2, Vec3, uvec2, vec2, vec3};

use super::scene_builder::{MaterialKind, SceneBuilder, linear_from_hex, translate_and_scale};
use crate::procedural::mesh_builder::{MeshBuilder, revolve_point};

const CENTER: Vec3 = vec3(0.0, 1.25, -1.25);
const GOLD: u32 = 0xffcf70;
const PEDESTAL_PROFILE: [Vec2; 8] = [
    vec2(0.24, 0.0),
    vec2(0.24, 0.04),
    vec2(0.12, 0.10),
    vec2(0.045, 0.22),
    vec2(0.03, 0.62),
    vec2(0.07, 0.70),
    vec2(0.13, 0.76),
    vec2(0.0, 0.76),
];

/// A ring that spins around the sun. Lengths are in metres, angles in radians, periods in seconds.
struct GimbalRing {
    radius: f32,
    tilt: f64,
    period: f64,
}

const GIMBAL_RINGS: [GimbalRing; 3] = [
    GimbalRing { radius: 0.2, tilt: 1.3, period: 9.0 },
    GimbalRing { radius: 0.26, tilt: 0.8, period: -13.0 },
    GimbalRing { radius: 0.32, tilt: 1.57, period: 21.0 },
];

/// A planet and its orbit, in the same units as [`GimbalRing`].
struct Planet {
    orbit_radius: f32,
    radius: f32,
    light_color: u32,
    dark_color: u32,
    period: f64,
    orbit_roll: f64,
    orbit_pitch: f64,
    /// The position along the orbit at time zero, in full turns.
    start_turns: f32,
    has_ring: bool,
}

/// The two outer orbits pass by the viewer's sides and through every corner of the room.
const PLANETS: [Planet; 4] = [
    Planet {
        orbit_radius: 0.50,
        radius: 0.045,
        light_color: 0x2f7fd0,
        dark_color: 0x63c08a,
        period: 7.0,
        orbit_roll: 0.30,
        orbit_pitch: 0.35,
        start_turns: 0.18,
        has_ring: false,
    },
    Planet {
        orbit_radius: 0.85,
        radius: 0.065,
        light_color: 0xd2552a,
        dark_color: 0x8c2f1b,
        period: 13.0,
        orbit_roll: -0.12,
        orbit_pitch: 0.35,
        start_turns: 0.8,
        has_ring: false,
    },
    Planet {
        orbit_radius: 2.55,
        radius: 0.20,
        light_color: 0xf0d9a8,
        dark_color: 0xb9773f,
        period: 37.0,
        orbit_roll: 0.20,
        orbit_pitch: 0.12,
        start_turns: 0.37,
        has_ring: true,
    },
    Planet {
        orbit_radius: 3.40,
        radius: 0.26,
        light_color: 0x59c6d6,
        dark_color: 0x2a62b8,
        period: 59.0,
        orbit_roll: -0.16,
        orbit_pitch: 0.12,
        start_turns: 0.6,
        has_ring: false,
    },
];

pub(super) fn add_orrery(builder: &mut SceneBuilder) {
    let pedestal =
        MeshBuilder::default().add_lathe(24, linear_from_hex(0x173f4a), &PEDESTAL_PROFILE);
    builder.add_object(
        pedestal,
        MaterialKind::Glossy,
        translate_and_scale(CENTER.with_y(0.0), 1.0),
    );
    let sun = MeshBuilder::default().add_sphere(24, |_, _| linear_from_hex(0xffa53a) * 0.5);
    builder.add_object(sun, MaterialKind::Emissive, translate_and_scale(CENTER, 0.11));

    let scene_from_orrery = translate_and_scale(CENTER, 1.0);
    let gold = linear_from_hex(GOLD);
    for GimbalRing { radius, tilt, period } in GIMBAL_RINGS {
        let ring =
            MeshBuilder::default().add_torus(uvec2(40, 6), 1.0, radius, vec2(0.006, 0.012), gold);
        let mesh = builder.add_mesh(ring, MaterialKind::Metallic);
        let transform = DAffine3::from_rotation_x(tilt);
        builder.add_orbiting_instance(mesh, transform, scene_from_orrery, period);
    }
    for planet in &PLANETS {
        add_planet(builder, planet, scene_from_orrery);
    }
}

fn add_planet(builder: &mut SceneBuilder, planet: &Planet, scene_from_orrery: DAffine3) {
    let axis = scene_from_orrery
        * DAffine3::from_rotation_z(planet.orbit_roll)
        * DAffine3::from_rotation_x(planet.orbit_pitch);
    let track = MeshBuilder::default().add_torus(
        uvec2(72, 5),
        1.0,
        planet.orbit_radius,
        Vec2::splat(0.003 + 0.004 * planet.orbit_radius),
        linear_from_hex(GOLD),
    );
    builder.add_object(track, MaterialKind::Metallic, axis);

    let sphere = MeshBuilder::default().add_sphere(32, |longitude, latitude| {
        let stripe = 0.5 + 0.5 * (22.0 * latitude + (2.0 * TAU * longitude).sin()).sin();
        linear_from_hex(planet.light_color).lerp(linear_from_hex(planet.dark_color), stripe)
    });
    let sphere_mesh = builder.add_mesh(sphere, MaterialKind::Glossy);
    let start_position = revolve_point(planet.start_turns, vec2(planet.orbit_radius, 0.0));
    let transform = translate_and_scale(start_position, planet.radius);
    builder.add_orbiting_instance(sphere_mesh, transform, axis, planet.period);

    if planet.has_ring {
        let color = linear_from_hex(0xe8c98f);
        let ring =
            MeshBuilder::default().add_torus(uvec2(40, 4), 1.0, 1.7, vec2(0.35, 0.02), color);
        let ring_mesh = builder.add_mesh(ring, MaterialKind::Glossy);
        let ring_transform = transform * DAffine3::from_rotation_x(0.5);
        builder.add_orbiting_instance(ring_mesh, ring_transform, axis, planet.period);
    }
}
