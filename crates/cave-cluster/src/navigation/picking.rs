//! Picking: casts a ray against the scene as the application's draw list has modified it, and
//! against the application's props.

use cave_geometry::Aabb;
use cave_scene::{DrawList, Part, PartTable, PartTransform, PickTarget, Shape};
use glam::{DVec3, Quat, Vec3};

use super::scene_bvh::{Intersection, Ray, SceneBvh};

/// The lower limit of a prop's scale, which avoids a division by zero.
const MIN_PROP_SCALE: f32 = 1e-9;
/// The radius of [`Shape::Ball`] before scaling.
const BALL_RADIUS: f64 = 0.5;

/// The intersection of a ray with a surface.
#[derive(Clone, Copy, Debug)]
pub struct Hit {
    /// The distance from the ray's origin, in metres of the scene.
    pub distance: f64,
    /// The intersection point, in world space.
    pub point: DVec3,
    /// The surface's unit normal, on the side that the ray came from.
    pub normal: DVec3,
    /// The part that was hit, if the surface belongs to the room's scene.
    pub part: Option<Part>,
    /// The id of the prop that was hit, if the surface belongs to a prop.
    pub id: Option<usize>,
}

/// One ray in world space, whose direction is a unit vector, and the data that it is cast against.
pub(super) struct PickQuery<'a> {
    pub ray: Ray,
    /// Without a BVH, the ray hits only props.
    pub bvh: Option<&'a SceneBvh>,
    pub parts: &'a PartTable,
    pub draw_list: &'a DrawList,
}

impl PickQuery<'_> {
    pub fn find_nearest_hit(&self) -> Option<Hit> {
        let moved_part_hits =
            self.draw_list.part_transforms.iter().filter_map(|moved| self.pick_moved_part(moved));
        let prop_hits = self.draw_list.pick_targets().filter_map(|target| self.pick_prop(&target));
        find_nearest(self.pick_unmoved_parts().into_iter().chain(moved_part_hits).chain(prop_hits))
    }

    fn pick_unmoved_parts(&self) -> Option<Hit> {
        let is_visible_and_unmoved = |object_index| {
            let part = self.parts.find_part(object_index);
            self.draw_list.visible_part_override(part).is_some_and(|visible| !visible.is_moved)
        };
        let nearest = self.bvh?.intersect_scene(self.ray, is_visible_and_unmoved, |distance| {
            self.is_unclipped(distance)
        })?;
        let part = self.parts.find_part(nearest.object_index);
        Some(Hit { part: Some(part), ..self.create_hit(nearest.intersection) })
    }

    /// Transforms the ray to the part's original position, at which the BVH has the part.
    fn pick_moved_part(&self, &PartTransform { part, transform }: &PartTransform) -> Option<Hit> {
        let bvh = self.bvh?;
        self.draw_list.visible_part_override(part)?;
        let inverse = transform.pose.inverse();
        let part_ray = Ray {
            origin: inverse.transform_point(self.ray.origin) / transform.scale,
            direction: inverse.rotation * self.ray.direction / transform.scale,
        };
        let hits = self.parts.object_range(part).filter_map(|object_index| {
            let Intersection { distance, normal } =
                bvh.intersect_object(object_index, part_ray, |distance| {
                    self.is_unclipped(distance)
                })?;
            let normal = transform.pose.rotation * normal;
            Some(Hit { part: Some(part), ..self.create_hit(Intersection { distance, normal }) })
        });
        find_nearest(hits)
    }

    /// Intersects a ball exactly, and any other shape at its bounding box.
    fn pick_prop(&self, target: &PickTarget) -> Option<Hit> {
        let PickTarget { bounds, instance, .. } = *target;
        let origin = (self.ray.origin - self.draw_list.origin).as_vec3();
        let direction = self.ray.direction.as_vec3();
        // A bounding sphere test rejects most props cheaply.
        let half_extent = bounds.min.abs().max(bounds.max.abs()).as_vec3() * instance.scale;
        let squared_ray_distance = (instance.position - origin).cross(direction).length_squared();
        if squared_ray_distance > half_extent.length_squared() {
            return None;
        }

        let rotation = Quat::from_array(instance.rotation).normalize();
        let scale = instance.scale.max(Vec3::splat(MIN_PROP_SCALE));
        let to_shape_space = |vector: Vec3| (rotation.inverse() * vector / scale).as_dvec3();
        let shape_ray = Ray {
            origin: to_shape_space(origin - instance.position),
            direction: to_shape_space(direction),
        };
        let Intersection { distance, normal } = match target.shape {
            Shape::Ball => intersect_ball(shape_ray)?,
            _ => intersect_box(shape_ray, bounds)?,
        };
        let normal = (rotation * (normal.as_vec3() / scale)).as_dvec3();
        let hit = Hit { id: Some(target.id), ..self.create_hit(Intersection { distance, normal }) };
        (distance > 0.0).then_some(hit)
    }

    /// Returns whether the point at `distance` along the ray survives the application's clip plane.
    fn is_unclipped(&self, distance: f64) -> bool {
        let clip_plane = self.draw_list.clip_plane;
        clip_plane.is_none_or(|plane| plane.distance(self.ray.point_at(distance)) <= 0.0)
    }

    fn create_hit(&self, Intersection { distance, normal }: Intersection) -> Hit {
        Hit {
            distance,
            point: self.ray.point_at(distance),
            normal: normal.normalize_or_zero() * -normal.dot(self.ray.direction).signum(),
            part: None,
            id: None,
        }
    }
}

fn find_nearest(hits: impl Iterator<Item = Hit>) -> Option<Hit> {
    hits.min_by(|left, right| left.distance.total_cmp(&right.distance))
}

/// Returns the point at which the line of `ray` enters the ball. Its distance may be negative.
fn intersect_ball(ray: Ray) -> Option<Intersection> {
    let squared_length = ray.direction.length_squared();
    let closest_distance = -ray.origin.dot(ray.direction) / squared_length;
    let squared_half_chord =
        BALL_RADIUS * BALL_RADIUS - ray.point_at(closest_distance).length_squared();
    let distance = closest_distance - (squared_half_chord / squared_length).sqrt();
    (squared_half_chord >= 0.0).then(|| Intersection { distance, normal: ray.point_at(distance) })
}

/// Returns the point at which the line of `ray` enters `bounds`, by the slab method. Its distance
/// may be negative.
fn intersect_box(ray: Ray, bounds: &Aabb) -> Option<Intersection> {
    let min_distances = (bounds.min - ray.origin) / ray.direction;
    let max_distances = (bounds.max - ray.origin) / ray.direction;
    let entry_distances = min_distances.min(max_distances);
    let exit_distance = min_distances.max(max_distances).min_element();
    let distance = entry_distances.max_element();
    (distance <= exit_distance)
        .then(|| Intersection { distance, normal: DVec3::AXES[entry_distances.max_position()] })
}
