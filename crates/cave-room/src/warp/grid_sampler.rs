//! Maps the points of a calibration grid onto the screen.

use std::ops::{Add, Mul};

use cave_geometry::{Pose, Surface};
use glam::{DVec2, DVec3, UVec2, uvec2};

use super::error::create_setting_error;
use super::parameterization::Parameterization;
use crate::calibration::{Calibration, GridPoint, GridValueKind};
use crate::config::{CalibrationFrustum, Config, FieldOfView, ImageTransform, Projector, Region};
use crate::file_io::InputError;

/// A grid is subdivided to at least this many cells on each axis, so that it can follow a curve.
const MIN_CELL_COUNT: u32 = 256;
/// The number of cells on each axis in [`GridSampler::coarse_samples`].
const COARSE_CELL_COUNT: u32 = 32;
/// A calibrated view lies on the wall only if all of its rays meet the wall's surface within this
/// many wall sizes of the centre.
const MAX_RAY_OFFSET: f64 = 2.0;
/// Some files mark unknown values with a huge number. These are the limits of a valid raster
/// position, in image sizes, and of a valid point's distance from the wall, in metres.
const MAX_RASTER_DISTANCE: f64 = 1e3;
const MAX_POINT_DISTANCE: f64 = 1e6;

/// A grid point that maps onto the screen.
#[derive(Clone, Copy)]
pub(super) struct GridSample {
    /// The normalized position in the image as it was calibrated.
    pub raster: DVec2,
    /// The point on the screen, in room space.
    pub point: DVec3,
    /// The coordinates in [`GridSampler::parameterization`].
    pub uv: DVec2,
    /// The factor applied to linear light.
    pub intensity: f64,
}

impl Add for GridSample {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            raster: self.raster + other.raster,
            point: self.point + other.point,
            uv: self.uv + other.uv,
            intensity: self.intensity + other.intensity,
        }
    }
}

impl Mul<f64> for GridSample {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self {
            raster: self.raster * factor,
            point: self.point * factor,
            uv: self.uv * factor,
            intensity: self.intensity * factor,
        }
    }
}

/// Samples one projector's calibration on a subdivided grid.
pub(super) struct GridSampler {
    pub surface: Surface,
    /// The part of the wall that the projector is assigned.
    pub region: Region,
    pub image_transform: ImageTransform,
    pub calibration: Calibration,
    /// The rest position of the head, in room space.
    pub head: DVec3,
    /// Whether the calibration was read from a file.
    pub is_calibrated: bool,
    /// Whether the screen is the wall's own surface.
    pub is_on_wall: bool,
    pub parameterization: Parameterization,
    /// The number of points on each axis of the subdivided grid.
    pub size: UVec2,
    /// The number of cells, on each axis, that one cell of the calibration is divided into.
    subdivisions: UVec2,
    /// The screen of a view that is not on the wall is a sphere of this radius around its eye.
    sphere_radius: f64,
}

impl GridSampler {
    /// Reads the projector's calibration file, if it has one.
    pub fn load(config: &Config, projector: &Projector) -> Result<Self, InputError> {
        let surface = config.room.walls[projector.wall_index].surface();
        let Some(settings) = &projector.calibration else {
            let region = projector.region;
            let head = config.view.head;
            return Ok(Self::new(surface, region, projector.image_transform, None, head, None));
        };
        let calibration = Calibration::load(config, settings, projector.configured_view_size())
            .map_err(|error| create_setting_error(projector, "calibration", error))?;
        let mut sampler = Self::new(
            surface,
            projector.region,
            projector.image_transform,
            Some(calibration),
            config.view.head,
            settings.distance,
        );
        if sampler.has_view_uv() && settings.distance.is_none() {
            let description = if sampler.is_on_wall {
                "the screen is the wall".to_owned()
            } else {
                format!(
                    "the view extends beyond the wall, so the screen is a sphere of radius {} \
                     around the eye",
                    config.coordinates.unit.format_length(sampler.sphere_radius)
                )
            };
            let note = format!("{description} (override with `distance`)");
            sampler.calibration.interpretation_notes.push(note);
        }
        Ok(sampler)
    }

    /// Returns the sampler of a whole, uncalibrated `surface`.
    pub fn from_surface(surface: Surface, head: DVec3) -> Self {
        Self::new(surface, Region::FULL, ImageTransform::IDENTITY, None, head, None)
    }

    fn new(
        surface: Surface,
        region: Region,
        image_transform: ImageTransform,
        calibration: Option<Calibration>,
        head: DVec3,
        sphere_radius: Option<f64>,
    ) -> Self {
        let is_calibrated = calibration.is_some();
        let calibration = calibration.unwrap_or_else(Calibration::identity);
        let is_on_wall = match calibration.value_kind {
            GridValueKind::RegionUv(_) => true,
            GridValueKind::ViewUv { frustum, eye } => {
                sphere_radius.is_none()
                    && is_view_on_wall(&calibration.grid.points, frustum, eye, &surface)
            }
            GridValueKind::Points { .. } => false,
        };
        let is_cylinder = surface.radius.is_some();
        let cell_counts = calibration.grid.size - 1;
        let subdivisions = if is_calibrated || is_cylinder {
            cell_counts.map(|cell_count| MIN_CELL_COUNT.div_ceil(cell_count))
        } else {
            UVec2::ONE
        };
        let wall_distance = surface.point(DVec2::splat(0.5)).distance(head).max(0.1);
        let mut sampler = Self {
            surface,
            region,
            image_transform,
            calibration,
            head,
            is_calibrated,
            is_on_wall,
            parameterization: Parameterization::WallUv { surface, head },
            size: cell_counts * subdivisions + 1,
            subdivisions,
            sphere_radius: sphere_radius.unwrap_or(wall_distance),
        };
        // A view of a cylinder may cross the line where the wall's U coordinate wraps around.
        if !is_on_wall || (is_cylinder && sampler.has_view_uv()) {
            let mean_direction: DVec3 = sampler
                .coarse_samples()
                .map(|sample| (sample.point - head).normalize_or_zero())
                .sum();
            let pose = Pose::look_at(head, head + mean_direction, DVec3::Y);
            sampler.parameterization = Parameterization::Stereographic(pose);
        }
        sampler
    }

    /// Returns whether the grid's values are UV coordinates in the image of a virtual camera.
    pub fn has_view_uv(&self) -> bool {
        matches!(self.calibration.value_kind, GridValueKind::ViewUv { .. })
    }

    /// Returns about a thousand samples, spread evenly over the grid.
    pub fn coarse_samples(&self) -> impl Iterator<Item = GridSample> {
        (0..=COARSE_CELL_COUNT)
            .flat_map(|y| (0..=COARSE_CELL_COUNT).map(move |x| uvec2(x, y)))
            .filter_map(|index| self.sample(index * (self.size - 1) / COARSE_CELL_COUNT))
    }

    /// Returns the sample at `index` of the subdivided grid, or `None` if nothing is shown there.
    pub fn sample(&self, index: UVec2) -> Option<GridSample> {
        let grid_point = self.interpolate_grid(index);
        let value = grid_point.value.as_dvec3();
        let (point, wall_uv) = match self.calibration.value_kind {
            GridValueKind::RegionUv(subregion) => {
                let wall_uv = self.region.point(subregion.point(value.truncate()));
                (self.surface.point(wall_uv), wall_uv)
            }
            GridValueKind::ViewUv { frustum, eye } => {
                let direction = compute_ray_direction(frustum, value.truncate());
                if self.is_on_wall {
                    let wall_uv = self.surface.meet(eye, direction)?;
                    (self.surface.point(wall_uv), wall_uv)
                } else {
                    (eye + direction * self.sphere_radius, DVec2::NAN)
                }
            }
            GridValueKind::Points { room_from_file } => {
                (room_from_file.transform_point3(value), DVec2::NAN)
            }
        };
        let uv = match self.parameterization {
            Parameterization::WallUv { .. } => wall_uv,
            Parameterization::Stereographic(_) => self.parameterization.project_point(point),
        };
        let raster = grid_point.raster.as_dvec2();
        let is_valid = raster.length() < MAX_RASTER_DISTANCE
            && point.distance(self.surface.flat.point(DVec2::ZERO)) < MAX_POINT_DISTANCE
            && grid_point.intensity.is_finite();
        is_valid.then_some(GridSample { raster, point, uv, intensity: grid_point.intensity.into() })
    }

    /// Returns the calibration's point at `index` of the subdivided grid.
    fn interpolate_grid(&self, index: UVec2) -> GridPoint {
        let cell = index / self.subdivisions;
        let fraction = (index % self.subdivisions).as_vec2() / self.subdivisions.as_vec2();
        self.calibration.interpolation.evaluate(&self.calibration.grid, cell, fraction)
    }

    /// Returns the homogeneous position of `sample` in the projector's normalized image.
    pub fn compute_image_position(&self, sample: &GridSample) -> DVec3 {
        self.image_transform.image_from_upright * sample.raster.extend(1.0)
    }

    /// Returns the range of UV coordinates that the projector may light.
    pub fn uv_limits(&self) -> Region {
        match self.parameterization {
            Parameterization::WallUv { .. } => self.region,
            Parameterization::Stereographic(_) => {
                Region { min: DVec2::splat(-1e3), max: DVec2::splat(1e3) }
            }
        }
    }
}

/// Returns whether at least half of a calibrated view's rays hit the wall, and all of them come
/// within [`MAX_RAY_OFFSET`] of its centre.
fn is_view_on_wall(
    points: &[GridPoint],
    frustum: CalibrationFrustum,
    eye: DVec3,
    surface: &Surface,
) -> bool {
    let offsets_from_center: Vec<f64> = points
        .iter()
        .map(|point| point.value.truncate().as_dvec2())
        .filter(|view_uv| view_uv.is_finite())
        .map(|view_uv| match surface.meet(eye, compute_ray_direction(frustum, view_uv)) {
            Some(wall_uv) => (wall_uv - 0.5).abs().max_element(),
            None => f64::MAX,
        })
        .collect();
    let hit_count = offsets_from_center.iter().filter(|&&offset| offset <= 0.5).count();
    2 * hit_count >= offsets_from_center.len()
        && offsets_from_center.iter().all(|&offset| offset < MAX_RAY_OFFSET)
}

/// Returns the room-space unit vector through `view_uv` in the image of `frustum`.
fn compute_ray_direction(frustum: CalibrationFrustum, view_uv: DVec2) -> DVec3 {
    let local_direction = match frustum.field_of_view {
        FieldOfView::Perspective { min_tangent, max_tangent } => {
            (min_tangent + view_uv * (max_tangent - min_tangent)).extend(-1.0).normalize()
        }
        FieldOfView::Fisheye { angle } => {
            let (radial_direction, radius) = (view_uv - 0.5).normalize_and_length();
            let (sine, cosine) = (radius * angle).sin_cos();
            (radial_direction * sine).extend(-cosine)
        }
    };
    frustum.rotation * local_direction
}
