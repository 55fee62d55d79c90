//! Bounding boxes and spheres.

use glam::{DAffine3, DMat3, DVec3};
use serde::{Deserialize, Serialize};

/// An axis-aligned bounding box.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Aabb {
    /// The corner with the lowest coordinates.
    pub min: DVec3,
    /// The corner with the highest coordinates.
    pub max: DVec3,
}

impl Aabb {
    /// The box that contains no point. It is the identity of [`Self::union`].
    pub const EMPTY: Self = Self { min: DVec3::INFINITY, max: DVec3::NEG_INFINITY };

    /// Returns the smallest box that contains `points`.
    pub fn around(points: impl IntoIterator<Item = DVec3>) -> Self {
        points
            .into_iter()
            .map(|point| Self { min: point, max: point })
            .fold(Self::EMPTY, Self::union)
    }

    /// Returns the smallest box that contains both boxes.
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// Returns the centre of the box.
    pub fn center(&self) -> DVec3 {
        (self.min + self.max) / 2.0
    }

    /// Returns the extent along each axis.
    pub fn size(&self) -> DVec3 {
        self.max - self.min
    }

    /// Returns the smallest axis-aligned box that contains this box transformed by `transform`.
    pub fn transformed(&self, transform: &DAffine3) -> Self {
        let center = transform.transform_point3(self.center());
        let half_extent = transform.matrix3.abs() * self.size() / 2.0;
        Self { min: center - half_extent, max: center + half_extent }
    }
}

/// A bounding sphere.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sphere {
    /// The centre.
    pub center: DVec3,
    /// The radius, which is not negative.
    pub radius: f64,
}

impl Sphere {
    /// Returns the sphere whose diameter is the diagonal of `bounds`. This is fast, but its radius
    /// may be √3 times that of the minimal sphere of the box's content.
    pub fn around_box(bounds: &Aabb) -> Self {
        Self { center: bounds.center(), radius: bounds.size().length() / 2.0 }
    }

    /// Returns the minimal bounding sphere of `points`, within rounding error, or `None` if there
    /// are no points.
    ///
    /// Each pass adds the farthest point to the support set, the at most four points that define
    /// the sphere (the pivoting of Gärtner, "Fast and Robust Smallest Enclosing Balls"). About ten
    /// passes are typical.
    pub fn tight(points: impl Iterator<Item = DVec3> + Clone) -> Option<Self> {
        const MAX_PASSES: usize = 64;
        const RELATIVE_TOLERANCE: f64 = 1e-9;
        let first_point = points.clone().next()?;
        let mut current = SupportedSphere {
            sphere: Self { center: first_point, radius: 0.0 },
            support: vec![first_point],
        };
        for _ in 0..MAX_PASSES {
            let Self { center, radius } = current.sphere;
            let farthest = find_farthest_point(center, points.clone())?;
            let distance = farthest.distance(center);
            if distance <= radius * (1.0 + RELATIVE_TOLERANCE) {
                return Some(Self { center, radius: distance });
            }
            current = SupportedSphere::from_pivot(&current.support, farthest)?;
        }
        Some(Self::from_center(current.sphere.center, points))
    }

    /// Returns a sphere that contains `spheres`, of which there must be at least one. This is not
    /// part of the stable API.
    #[doc(hidden)]
    pub fn around_spheres(spheres: impl Iterator<Item = Self> + Clone) -> Self {
        let corners =
            spheres.clone().flat_map(|Self { center, radius }| [center - radius, center + radius]);
        let center = Aabb::around(corners).center();
        let radii = spheres.map(|sphere| sphere.center.distance(center) + sphere.radius);
        Self { center, radius: radii.fold(0.0, f64::max) }
    }

    /// Returns the centre in XYZ and the radius in W. This is not part of the stable API.
    #[doc(hidden)]
    pub fn as_vec4(self) -> glam::Vec4 {
        self.center.extend(self.radius).as_vec4()
    }

    /// Returns the smallest sphere about `center` that contains `points`.
    fn from_center(center: DVec3, points: impl Iterator<Item = DVec3>) -> Self {
        Self { center, radius: points.map(|point| point.distance(center)).fold(0.0, f64::max) }
    }
}

/// A sphere with the points on its surface that define it.
struct SupportedSphere {
    sphere: Sphere,
    support: Vec<DVec3>,
}

impl SupportedSphere {
    /// Returns the smallest sphere that has `pivot` on its surface and contains `old_support`. Every
    /// non-empty subset of `old_support` is tried as the rest of the new support set.
    fn from_pivot(old_support: &[DVec3], pivot: DVec3) -> Option<Self> {
        let create_candidate = |subset_mask: u32| {
            let support: Vec<_> = (0..old_support.len())
                .filter(|index| subset_mask & (1 << index) != 0)
                .map(|index| old_support[index])
                .chain([pivot])
                .collect();
            let center = compute_circumcenter(&support).filter(|center| center.is_finite())?;
            let sphere = Sphere::from_center(center, old_support.iter().copied().chain([pivot]));
            Some(Self { sphere, support })
        };
        (1..1 << old_support.len())
            .filter_map(create_candidate)
            .min_by(|left, right| left.sphere.radius.total_cmp(&right.sphere.radius))
    }
}

/// Returns the first of `points` that has the maximum distance from `center`.
fn find_farthest_point(center: DVec3, points: impl Iterator<Item = DVec3>) -> Option<DVec3> {
    // Callers pass nested iterators, which `reduce` traverses faster than a `for` loop does.
    let (_, farthest) = points.map(|point| (point.distance_squared(center), point)).reduce(
        |best @ (max_squared, _), candidate @ (distance_squared, _)| {
            if distance_squared > max_squared { candidate } else { best }
        },
    )?;
    Some(farthest)
}

/// Returns the centre of the smallest sphere through two, three or four `points`.
fn compute_circumcenter(points: &[DVec3]) -> Option<DVec3> {
    let (&origin, others) = points.split_first()?;
    // Relative to `origin`, the centre lies on the perpendicular bisector of each other point:
    // `(point - origin).dot(center) == compute_offset(point)`.
    let compute_offset = |point: DVec3| point.distance_squared(origin) / 2.0;
    let (normals, offsets) = match *others {
        [point] => return Some(origin.midpoint(point)),
        [first, second] => {
            // The third equation keeps the centre in the triangle's plane.
            let triangle_normal = (first - origin).cross(second - origin);
            let normals = DMat3::from_cols(first - origin, second - origin, triangle_normal);
            (normals, DVec3::new(compute_offset(first), compute_offset(second), 0.0))
        }
        [first, second, third] => {
            let normals = DMat3::from_cols(first - origin, second - origin, third - origin);
            (normals, DVec3::from_array([first, second, third].map(compute_offset)))
        }
        _ => return None,
    };
    Some(origin + normals.transpose().try_inverse()? * offsets)
}
