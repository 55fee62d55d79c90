//! The time to build a BVH, and to cull it on one core for both eyes of a wall.

use std::f64::consts::TAU;
use std::hint::black_box;

use cave_geometry::{Aabb, Camera, Pose, Rectangle};
use cave_scene::Bvh;
use fastrand::Rng;
use glam::{DQuat, DVec3, dvec3};

use crate::harness::get_elapsed_ms;
use crate::percentiles::Percentiles;
use crate::support::now;

/// The mean distance between neighbouring objects, in metres.
const OBJECT_SPACING: f64 = 8.0;
/// The number of frames in which the room makes one full turn.
const FRAME_COUNT: usize = 500;

struct CullResult {
    times_ms: Percentiles,
    /// The mean number of objects that are left for the GPU to test.
    mean_kept_count: usize,
}

pub fn run() {
    println!("| Objects | Distribution | Build, ms | Cull, ms | Kept |\n|---|---|---|---|---|");
    for object_count in [10_000, 1_000_000, 10_000_000] {
        let plane_width = OBJECT_SPACING * f64::from(object_count).sqrt();
        let cube_width = OBJECT_SPACING * f64::from(object_count).cbrt();
        measure_distribution("over a plane", object_count, dvec3(plane_width, 20.0, plane_width));
        // A volume is the harder case, because the frustum's sides intersect far more objects.
        measure_distribution("through a volume", object_count, DVec3::splat(cube_width));
    }
}

fn measure_distribution(name: &str, object_count: u32, region_size: DVec3) {
    let mut rng = Rng::with_seed(1);
    let mut boxes = Vec::with_capacity(object_count as usize);
    for _ in 0..object_count {
        let center = (dvec3(rng.f64(), rng.f64(), rng.f64()) - 0.5) * region_size;
        let half_extent = 0.5 + 3.0 * rng.f64();
        boxes.push(Aabb { min: center - half_extent, max: center + half_extent });
    }
    let start_time = now();
    let (bvh, _) = <Bvh>::build(boxes.len(), |object| boxes[object]);
    let build_ms = (now() - start_time).as_millis();
    let CullResult { times_ms, mean_kept_count } = cull_during_full_turn(&bvh);
    println!("| {object_count} | {name} | {build_ms} | {times_ms} | {mean_kept_count} |");
}

fn cull_during_full_turn(bvh: &Bvh) -> CullResult {
    let wall = Rectangle::from_corners(
        dvec3(-1.5, 0.0, -1.5),
        dvec3(1.5, 0.0, -1.5),
        dvec3(-1.5, 3.0, -1.5),
    )
    .unwrap();
    let eye_positions = [dvec3(0.27, 1.7, 0.0), dvec3(0.33, 1.7, 0.0)];
    let mut visible_ranges = Vec::new();
    let mut times_ms = Vec::new();
    let mut kept_count = 0;
    for frame_index in 0..FRAME_COUNT {
        let angle = TAU * frame_index as f64 / FRAME_COUNT as f64;
        let world_from_room =
            Pose { position: DVec3::X * angle, rotation: DQuat::from_rotation_y(angle) };
        let start_time = now();
        let frusta = eye_positions.map(|eye_position| {
            let camera = wall.camera(eye_position, 0.05, None);
            Camera { pose: world_from_room * camera.pose, ..camera }.frustum()
        });
        bvh.cull(black_box(&frusta), &mut visible_ranges);
        times_ms.push(get_elapsed_ms(start_time));
        kept_count += visible_ranges.iter().map(ExactSizeIterator::len).sum::<usize>();
    }
    CullResult {
        times_ms: Percentiles::from_samples(times_ms).unwrap(),
        mean_kept_count: kept_count / FRAME_COUNT,
    }
}
