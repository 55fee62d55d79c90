//! Animates 100,000 stars on orbits around the room. The stick changes their speed.
//! Run it with `cargo run --release --example galaxy -- demo`.
//!
//! The state is two numbers. Every node computes the stars from it, so no star is transmitted.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use cave_node::app::{App, Drawing, Input, Shape};
use cave_node::glam::{DQuat, DVec2, DVec3, dvec3};
use serde::{Deserialize, Serialize};

const RING_COUNT: usize = 500;
const STARS_PER_RING: usize = 200;
const STAR_COUNT: usize = RING_COUNT * STARS_PER_RING;
const CENTER: DVec3 = dvec3(0.0, -2.0, -7.0);

struct Star {
    /// The position in the galactic plane at time zero.
    initial_position: DVec2,
    height: f64,
    size: f64,
    color: [u8; 3],
}

impl Star {
    fn new(ring_index: usize, rng: &mut fastrand::Rng) -> Self {
        let radius_fraction = ring_index as f64 / RING_COUNT as f64;
        let scatter = (rng.f64() - 0.5) * rng.f64();
        let arm_offset = f64::from(rng.u8(..3)) / 3.0;
        let angle = TAU * (arm_offset + 0.9 * radius_fraction + 0.3 * scatter);
        let core_color = dvec3(255.0, 200.0, 110.0);
        let color = core_color.lerp(dvec3(70.0, 130.0, 255.0), radius_fraction + scatter);
        Self {
            initial_position: DVec2::from_angle(angle) * (0.3 + 14.0 * radius_fraction),
            height: (rng.f64() - rng.f64()) * (0.7 - 0.5 * radius_fraction),
            size: 0.012 + 0.04 * rng.f64().powi(4),
            color: color.as_u8vec3().into(),
        }
    }
}

/// The seed is fixed, so every node generates the same stars.
static STARS: LazyLock<Vec<Star>> = LazyLock::new(|| {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..STAR_COUNT).map(|index| Star::new(index / STARS_PER_RING, &mut rng)).collect()
});

#[derive(Default, Serialize, Deserialize)]
struct Galaxy {
    age: f64,
    log2_speed: f64,
}

impl App for Galaxy {
    const MAX_OBJECTS: usize = STAR_COUNT;
    const SHADOWS: bool = false;

    fn update(&mut self, input: &mut Input) {
        let speed_change = f64::from(input.stick().y) * input.elapsed;
        self.log2_speed = (self.log2_speed + speed_change).clamp(-3.0, 3.0);
        self.age += self.log2_speed.exp2() * input.elapsed;
    }

    fn draw(&self, scene: &mut Drawing) {
        scene.isolate([]);
        scene.background = Some([4, 5, 14]);
        scene.label(CENTER + DVec3::Y, format!("{:.0} million years", self.age));
        for (ring_index, stars) in STARS.chunks(STARS_PER_RING).enumerate() {
            let angle = self.age * (0.1 - 0.02 * ring_index as f64 / RING_COUNT as f64);
            let orbit_rotation = DVec2::from_angle(angle);
            let spin = DQuat::from_rotation_x(9.0 * angle);
            for star in stars {
                let DVec2 { x, y } = orbit_rotation.rotate(star.initial_position);
                let cube = Shape::Cube.at(CENTER + dvec3(x, star.height, y));
                scene.add(cube.size(star.size).turn(spin).color(star.color));
            }
        }
    }
}

fn main() -> std::process::ExitCode {
    cave_node::run::<Galaxy>()
}
