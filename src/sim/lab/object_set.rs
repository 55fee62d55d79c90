//! A set of moving objects, and frustum culling of them on the CPU with each kind of bounding volume.

use std::f64::consts::TAU;
use std::time::Duration;

use cave_geometry::{Aabb, Containment, Frustum, Sphere, clip};
use cave_scene::{Bvh, Mesh, Object, OrbitingObject};
use fastrand::Rng;
use glam::{DAffine3, DQuat, DVec3, dvec3};

use super::meshes::create_sample_meshes;

pub const OBJECT_COUNT: usize = 128;
/// The objects orbit within a cylinder of this radius and half height, around the Y axis.
pub const RADIUS: f64 = 8.0;
pub const HALF_HEIGHT: f64 = 2.0;
/// The renderer's leaves hold 32 objects, which would leave hardly any hierarchy in this set.
const BVH_LEAF_SIZE: usize = 4;
const RANDOM_SEED: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BoundKind {
    /// The sphere around the mesh's bounding box.
    DiagonalSphere,
    /// A nearly minimal sphere around the mesh's vertices.
    TightSphere,
    /// The axis-aligned box around the transformed bounding box of the mesh.
    Box,
}

impl BoundKind {
    /// Returns the name in the panel and in the JSON report.
    pub fn name(self) -> &'static str {
        match self {
            Self::DiagonalSphere => "box-diagonal sphere",
            Self::TightSphere => "tight sphere",
            Self::Box => "box",
        }
    }

    pub fn next(self) -> Self {
        match self {
            Self::DiagonalSphere => Self::TightSphere,
            Self::TightSphere => Self::Box,
            Self::Box => Self::DiagonalSphere,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum CullMethod {
    /// Tests every object.
    Flat,
    /// Traverses a BVH, and tests only the objects in leaves that intersect the frustum's boundary.
    Hierarchical,
}

/// An object's bounding volume in world space.
pub enum BoundingVolume {
    Sphere(Sphere),
    Box(Aabb),
}

impl BoundingVolume {
    pub fn to_aabb(&self) -> Aabb {
        match *self {
            Self::Sphere(Sphere { center, radius }) => {
                Aabb { min: center - radius, max: center + radius }
            }
            Self::Box(bounds) => bounds,
        }
    }

    fn classify(&self, frustum: &Frustum) -> Containment {
        match self {
            Self::Sphere(sphere) => frustum.classify_sphere(sphere),
            Self::Box(bounds) => frustum.classify_box(bounds),
        }
    }
}

/// The result of culling one object.
pub struct CullResult {
    pub object: Object,
    pub volume: BoundingVolume,
    pub class: Containment,
    /// Whether the object is not culled although none of its triangles is in the frustum.
    pub is_false_positive: bool,
}

#[derive(Default)]
pub struct CullResults {
    /// One for each object.
    pub objects: Vec<CullResult>,
    /// The number of volumes that were tested against the frustum, including the BVH's boxes.
    pub test_count: usize,
}

/// An object that orbits the Y axis and spins.
struct MovingObject {
    orbit: OrbitingObject,
    /// The axis of the spin, scaled by its rate in radians per second.
    angular_velocity: DVec3,
}

impl MovingObject {
    fn from_random(random: &mut Rng, mesh: usize) -> Self {
        // The square root distributes the objects uniformly over the disc.
        let orbit_radius = RADIUS * sample_range(random, 0.02, 1.0).sqrt();
        let height = sample_range(random, -HALF_HEIGHT, HALF_HEIGHT);
        let rotation = DQuat::from_scaled_axis(2.0 * sample_vector(random));
        let angular_velocity = 0.5 * sample_vector(random);
        let scale = DVec3::splat(sample_range(random, 0.18, 0.3));
        let orbit_phase = sample_range(random, 0.0, TAU);
        let orbit_seconds = sample_range(random, 50.0, 140.0);
        let orbit_direction = sample_range(random, -1.0, 1.0);

        let position = dvec3(orbit_radius, height, 0.0);
        let transform = DAffine3::from_scale_rotation_translation(scale, rotation, position);
        let orbit = OrbitingObject {
            object: Object { mesh, transform },
            axis: DAffine3::from_rotation_y(orbit_phase),
            period: orbit_seconds.copysign(orbit_direction),
        };
        Self { orbit, angular_velocity }
    }

    fn evaluate_at(&self, time: Duration) -> Object {
        let object = self.orbit.object_at(time);
        let spin = DQuat::from_scaled_axis(self.angular_velocity * time.as_secs_f64());
        Object { transform: object.transform * DAffine3::from_quat(spin), ..object }
    }
}

fn sample_range(random: &mut Rng, min: f64, max: f64) -> f64 {
    min + (max - min) * random.f64()
}

/// Returns a vector whose components are uniformly distributed from -1 to 1.
fn sample_vector(random: &mut Rng) -> DVec3 {
    let x = sample_range(random, -1.0, 1.0);
    let y = sample_range(random, -1.0, 1.0);
    let z = sample_range(random, -1.0, 1.0);
    dvec3(x, y, z)
}

pub struct ObjectSet {
    pub meshes: Vec<Mesh>,
    /// One for each mesh, in the mesh's space.
    tight_spheres: Vec<Sphere>,
    objects: Vec<MovingObject>,
}

impl ObjectSet {
    pub fn new() -> Self {
        let meshes = create_sample_meshes();
        let tight_spheres =
            meshes.iter().filter_map(|mesh| Sphere::tight(mesh.positions())).collect();
        let mut random = Rng::with_seed(RANDOM_SEED);
        let mut objects = Vec::with_capacity(OBJECT_COUNT);
        for index in 0..OBJECT_COUNT {
            objects.push(MovingObject::from_random(&mut random, index % meshes.len()));
        }
        Self { meshes, tight_spheres, objects }
    }

    /// Returns the index in `meshes` of each object's mesh.
    pub fn iter_mesh_indices(&self) -> impl Iterator<Item = usize> {
        self.objects.iter().map(|object| object.orbit.object.mesh)
    }

    /// Classifies all objects, as they are at `time`, against `frustum`.
    pub fn cull_objects(
        &self,
        time: Duration,
        frustum: &Frustum,
        bound_kind: BoundKind,
        method: CullMethod,
    ) -> CullResults {
        let mut results = CullResults::default();
        for moving_object in &self.objects {
            let object = moving_object.evaluate_at(time);
            let volume = self.compute_volume(&object, bound_kind);
            let class = Containment::Outside;
            results.objects.push(CullResult { object, volume, class, is_false_positive: false });
        }
        results.test_count = match method {
            CullMethod::Flat => classify_each(&mut results.objects, frustum),
            CullMethod::Hierarchical => classify_with_bvh(&mut results.objects, frustum),
        };
        for result in &mut results.objects {
            result.is_false_positive = result.class == Containment::Intersecting
                && !self.has_triangle_in_frustum(&result.object, frustum);
        }
        results
    }

    fn compute_volume(&self, object: &Object, bound_kind: BoundKind) -> BoundingVolume {
        let mesh_bounds = &self.meshes[object.mesh].bounds;
        let sphere = match bound_kind {
            BoundKind::Box => {
                return BoundingVolume::Box(mesh_bounds.transformed(&object.transform));
            }
            BoundKind::DiagonalSphere => Sphere::around_box(mesh_bounds),
            BoundKind::TightSphere => self.tight_spheres[object.mesh],
        };
        BoundingVolume::Sphere(Sphere {
            center: object.transform.transform_point3(sphere.center),
            radius: sphere.radius * object.transform.matrix3.x_axis.length(),
        })
    }

    /// Returns whether any triangle of `object` survives clipping to `frustum`.
    fn has_triangle_in_frustum(&self, object: &Object, frustum: &Frustum) -> bool {
        let mesh = &self.meshes[object.mesh];
        let mut positions = Vec::with_capacity(mesh.vertices.len());
        let mut outcodes = Vec::with_capacity(mesh.vertices.len());
        for local_position in mesh.positions() {
            let position = object.transform.transform_point3(local_position);
            let outcode = compute_outcode(position, frustum);
            if outcode == 0 {
                return true;
            }
            positions.push(position);
            outcodes.push(outcode);
        }
        let (triangles, _) = mesh.indices.as_chunks::<3>();
        triangles.iter().any(|triangle| {
            let [first, second, third] = triangle.map(|index| outcodes[index as usize]);
            let is_outside_one_plane = first & second & third != 0;
            if is_outside_one_plane {
                return false;
            }
            let mut polygon = triangle.map(|index| positions[index as usize]).to_vec();
            for plane in &frustum.planes {
                polygon = clip::to_plane(&polygon, plane);
            }
            !polygon.is_empty()
        })
    }
}

/// Tests every object, and returns the number of tests.
fn classify_each(results: &mut [CullResult], frustum: &Frustum) -> usize {
    for result in &mut *results {
        result.class = result.volume.classify(frustum);
    }
    results.len()
}

/// Classifies the objects that a BVH does not cull, and returns the number of tests.
fn classify_with_bvh(results: &mut [CullResult], frustum: &Frustum) -> usize {
    let (bvh, object_order) =
        Bvh::<BVH_LEAF_SIZE>::build(results.len(), |index| results[index].volume.to_aabb());
    let mut object_test_count = 0;
    let box_test_count = bvh.visit_visible_ranges(&[*frustum], |range, is_fully_inside| {
        for order_index in range {
            let result = &mut results[object_order[order_index as usize] as usize];
            if is_fully_inside {
                result.class = Containment::Inside;
            } else {
                result.class = result.volume.classify(frustum);
                object_test_count += 1;
            }
        }
    });
    object_test_count + box_test_count
}

/// Returns the Cohen-Sutherland outcode: one bit for each plane that `position` is outside of.
fn compute_outcode(position: DVec3, frustum: &Frustum) -> u8 {
    let mut outcode = 0;
    for plane in &frustum.planes {
        outcode = outcode << 1 | u8::from(plane.distance(position) < 0.0);
    }
    outcode
}

#[cfg(test)]
mod tests {
    use cave_geometry::{Camera, Pose};

    use super::*;

    const BOUND_KINDS: [BoundKind; 3] =
        [BoundKind::DiagonalSphere, BoundKind::TightSphere, BoundKind::Box];

    fn create_frustum() -> Frustum {
        Camera::perspective(Pose::at(DVec3::Z * 3.0), 0.8, 1.3, 1.0, Some(8.0)).frustum()
    }

    /// Returns the objects whose volume intersects the frustum's boundary, at ten different times.
    fn collect_intersecting(set: &ObjectSet, bound_kind: BoundKind) -> Vec<CullResult> {
        let frustum = create_frustum();
        (0..10)
            .map(|step| Duration::from_secs(7 * step))
            .flat_map(|time| {
                set.cull_objects(time, &frustum, bound_kind, CullMethod::Hierarchical).objects
            })
            .filter(|result| result.class == Containment::Intersecting)
            .collect()
    }

    /// Returns how far the surface of `object` reaches into the frustum, by sampling points that
    /// are at most 4 cm apart. The result is negative if all are outside.
    fn measure_penetration(set: &ObjectSet, object: &Object) -> f64 {
        const STEP_COUNT: u32 = 24;
        let frustum = create_frustum();
        let mut max_depth = f64::MIN;
        for triangle in set.meshes[object.mesh].triangles() {
            let [origin, second, third] =
                triangle.map(|corner| object.transform.transform_point3(corner));
            for u in 0..=STEP_COUNT {
                for v in 0..=STEP_COUNT - u {
                    let offset = (second - origin) * f64::from(u) + (third - origin) * f64::from(v);
                    let point = origin + offset / f64::from(STEP_COUNT);
                    let distances = frustum.planes.iter().map(|plane| plane.distance(point));
                    max_depth = max_depth.max(distances.fold(f64::MAX, f64::min));
                }
            }
        }
        max_depth
    }

    #[test]
    fn false_positives_are_the_objects_without_a_point_in_the_frustum() {
        let set = ObjectSet::new();
        for bound_kind in BOUND_KINDS {
            for result in collect_intersecting(&set, bound_kind) {
                let depth = measure_penetration(&set, &result.object);
                if result.is_false_positive {
                    assert!(depth < 0.0, "{bound_kind:?}: a false positive has depth {depth}");
                } else {
                    assert!(depth > -0.02, "{bound_kind:?}: a visible object has depth {depth}");
                }
            }
        }
    }

    #[test]
    fn tight_spheres_have_fewer_false_positives_than_diagonal_spheres() {
        let set = ObjectSet::new();
        let counts = BOUND_KINDS.map(|bound_kind| {
            let results = collect_intersecting(&set, bound_kind);
            results.iter().filter(|result| result.is_false_positive).count()
        });
        let [diagonal_count, tight_count, _] = counts;
        assert!(tight_count < diagonal_count, "false positives: {counts:?}");
        assert!(!counts.contains(&0), "false positives: {counts:?}");
    }
}
