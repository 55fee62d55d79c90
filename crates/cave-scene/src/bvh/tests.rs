use cave_geometry::{Aabb, Camera, Containment, Frustum, Pose, Rectangle};
use cave_test_support::random::{RngExt, for_each_seed};
use fastrand::Rng;
use glam::DVec3;

use super::Bvh;

/// Counts at and around the capacity of a leaf and of each level.
const OBJECT_COUNTS: [usize; 10] = [0, 1, 31, 32, 33, 256, 257, 2048, 2049, 20_000];

fn sample_boxes(rng: &mut Rng) -> Vec<Aabb> {
    let object_count = OBJECT_COUNTS[rng.usize(..OBJECT_COUNTS.len())];
    let mut boxes = Vec::new();
    for _ in 0..object_count {
        let corner = rng.sample_vector(20.0);
        boxes.push(Aabb::around([corner, corner + rng.sample_vector(1.0)]));
    }
    boxes
}

/// Returns a perspective, orthographic or off-axis frustum.
fn sample_frustum(rng: &mut Rng) -> Frustum {
    let pose = Pose { position: rng.sample_vector(3.0), rotation: rng.sample_rotation() };
    let aspect = rng.sample_range(0.5..2.0);
    let near = rng.sample_range(0.05..1.0);
    let far = rng.sample_range(5.0..20.0);
    let camera = match rng.u8(..3) {
        0 => Camera::perspective(pose, rng.sample_range(0.3..2.0), aspect, near, Some(far)),
        1 => Camera::orthographic(pose, rng.sample_range(1.0..10.0), aspect, near, far),
        _ => {
            let lower_left = rng.sample_vector(3.0);
            let lower_right = lower_left + pose.rotation * DVec3::X * rng.sample_range(0.5..5.0);
            let upper_left = lower_left + pose.rotation * DVec3::Y * rng.sample_range(0.5..5.0);
            let wall = Rectangle::from_corners(lower_left, lower_right, upper_left).unwrap();
            wall.camera(pose.position, near, Some(far))
        }
    };
    camera.frustum()
}

fn sample_frusta(rng: &mut Rng) -> Vec<Frustum> {
    (0..rng.usize(1..=2)).map(|_| sample_frustum(rng)).collect()
}

fn is_visible(bounds: &Aabb, frusta: &[Frustum]) -> bool {
    frusta.iter().any(|frustum| frustum.classify_box(bounds) != Containment::Outside)
}

#[test]
fn cull_keeps_every_object_that_brute_force_finds_visible() {
    for_each_seed(120, |rng| {
        let boxes = sample_boxes(rng);
        let frusta = sample_frusta(rng);
        let (bvh, sorted_objects) = <Bvh>::build(boxes.len(), |object| boxes[object]);
        let mut ranges = Vec::new();
        bvh.cull(&frusta, &mut ranges);

        let mut is_kept = vec![false; boxes.len()];
        for index in ranges.into_iter().flatten() {
            is_kept[sorted_objects[index as usize] as usize] = true;
        }
        for (bounds, is_kept) in boxes.iter().zip(is_kept) {
            assert!(is_kept || !is_visible(bounds, &frusta), "{bounds:?} was culled");
        }
    });
}

#[test]
fn cull_returns_a_bounded_number_of_ascending_separate_ranges() {
    for_each_seed(120, |rng| {
        let boxes = sample_boxes(rng);
        let (bvh, _) = <Bvh>::build(boxes.len(), |object| boxes[object]);
        let mut ranges = Vec::new();
        bvh.cull(&sample_frusta(rng), &mut ranges);

        let max_count = bvh.max_range_count();
        assert!(ranges.len() <= max_count, "{} ranges; the limit is {max_count}", ranges.len());
        assert!(ranges.is_sorted_by(|left, right| left.end < right.start), "{ranges:?}");
    });
}

/// Returns 100,000 points in a cube that is 200 m wide.
fn sample_point_boxes() -> Vec<Aabb> {
    let mut rng = Rng::with_seed(1);
    (0..100_000).map(|_| Aabb::around([rng.sample_vector(100.0)])).collect()
}

fn create_frustum_at(position: DVec3) -> Frustum {
    Camera::perspective(Pose::at(position), 1.5, 1.0, 0.05, None).frustum()
}

#[test]
fn cull_rejects_most_invisible_objects() {
    let boxes = sample_point_boxes();
    let frusta = [create_frustum_at(DVec3::ZERO)];
    let (bvh, _) = <Bvh>::build(boxes.len(), |object| boxes[object]);
    let mut ranges = Vec::new();
    bvh.cull(&frusta, &mut ranges);

    let kept_count: usize = ranges.iter().map(ExactSizeIterator::len).sum();
    let visible_count = boxes.iter().filter(|bounds| is_visible(bounds, &frusta)).count();
    assert!(kept_count < visible_count * 3 / 2, "{kept_count} kept, {visible_count} visible");
}

#[test]
fn cull_returns_one_range_when_everything_is_visible() {
    let boxes = sample_point_boxes();
    let (bvh, _) = <Bvh>::build(boxes.len(), |object| boxes[object]);
    let mut ranges = vec![7..9, 11..12];
    bvh.cull(&[create_frustum_at(DVec3::Z * 1000.0)], &mut ranges);
    assert_eq!(ranges, Vec::from_iter(Some(0..100_000)));
}

#[test]
fn cast_ray_visits_every_box_that_it_is_aimed_at() {
    for_each_seed(40, |rng| {
        let boxes = sample_boxes(rng);
        let (bvh, sorted_objects) = Bvh::<4>::build(boxes.len(), |object| boxes[object]);
        for (object, bounds) in boxes.iter().enumerate().take(20) {
            let origin = rng.sample_vector(30.0);
            let mut max_distance = f64::INFINITY;
            let mut visited_objects = Vec::new();
            bvh.cast_ray(origin, bounds.center() - origin, &mut max_distance, |range, _| {
                visited_objects.extend(range.map(|index| sorted_objects[index as usize] as usize));
            });
            assert!(visited_objects.contains(&object), "the ray from {origin} missed {bounds:?}");
        }
    });
}
