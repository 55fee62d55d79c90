//! Automatic edge blending and black level compensation for projectors that overlap on a wall.
//!
//! Projectors that are seen by the same eye form a blend group. At each point, their weights are
//! normalized to sum to 1, and their black is raised to the brightest black of the group.

use cave_geometry::clip::{self, SQUARE};
use glam::DVec2;

use super::footprint::{Footprint, MIN_AREA};
use super::grid_sampler::GridSampler;
use super::parameterization::Parameterization;
use crate::config::{Config, Region, StereoMode};
use crate::file_io::InputError;

/// The upper limit of the lift, which keeps the division by `1 - lift` well conditioned.
const MAX_LIFT: f64 = 0.99;

/// The footprints of all projectors of one wall.
pub(super) struct WallFootprints {
    /// A footprint for each projector, in the config's order.
    footprints: Vec<Footprint>,
    /// The indices of the blended footprints. Of several that coincide, only the first is listed.
    blended_indices: Vec<usize>,
}

impl WallFootprints {
    /// Reads the calibration of each of the wall's projectors.
    pub fn load(config: &Config, wall_index: usize) -> Result<Self, InputError> {
        let mut wall = Self { footprints: Vec::new(), blended_indices: Vec::new() };
        for projector in config.wall_projectors(wall_index) {
            let footprint = Footprint::new(projector, &GridSampler::load(config, projector)?);
            let is_duplicate = wall
                .blend_group(footprint.exclusive_eye)
                .any(|earlier| earlier.coincides_with(&footprint));
            if footprint.is_blended && !is_duplicate {
                wall.blended_indices.push(wall.footprints.len());
            }
            wall.footprints.push(footprint);
        }
        Ok(wall)
    }

    fn blend_group(&self, exclusive_eye: Option<StereoMode>) -> impl Iterator<Item = &Footprint> {
        self.blended_indices
            .iter()
            .map(|&index| &self.footprints[index])
            .filter(move |footprint| footprint.exclusive_eye == exclusive_eye)
    }

    /// Returns the edge blend of the wall's projector at `projector_index`, or `None` if it needs
    /// neither fading nor lift. `uv_bounds` is the area that its blend maps cover.
    pub fn create_edge_blend(
        &self,
        projector_index: usize,
        uv_bounds: Region,
    ) -> Option<EdgeBlend> {
        let footprint = &self.footprints[projector_index];
        if !footprint.is_blended {
            return None;
        }
        let neighbors: Vec<Footprint> = self
            .blend_group(footprint.exclusive_eye)
            .filter(|other| !other.coincides_with(footprint) && footprint.may_overlap(other))
            .cloned()
            .collect();
        let target_black_level = find_max_black_level(self.blend_group(footprint.exclusive_eye));
        let needs_blend = !neighbors.is_empty() || target_black_level > footprint.black_level;
        needs_blend.then(|| EdgeBlend {
            footprint: footprint.clone(),
            neighbors,
            target_black_level,
            uv_bounds,
        })
    }
}

/// The terms of `light * scale * (1 - lift) + lift` at one point, in linear light.
pub(super) struct BlendFactors {
    pub scale: f64,
    pub lift: f64,
}

/// The blend function of one projector.
pub(super) struct EdgeBlend {
    footprint: Footprint,
    /// The other members of the blend group that may overlap `footprint`.
    neighbors: Vec<Footprint>,
    /// The brightest black of the blend group, which the whole wall is raised to.
    target_black_level: f64,
    uv_bounds: Region,
}

impl EdgeBlend {
    /// Returns whether the lift is nonzero anywhere in the blend group.
    pub fn has_lift(&self) -> bool {
        self.target_black_level > 0.0
    }

    /// Evaluates the blend at `position`, which is normalized to the projector's UV bounds.
    ///
    /// The sum of `black_level + (1 - black_level) * (light * scale * (1 - lift) + lift)` over all
    /// projectors is then `target_black_level + (1 - target_black_level) * light`.
    pub fn evaluate(&self, position: DVec2) -> BlendFactors {
        let uv = self.uv_bounds.point(position);
        let weight = self.compute_normalized_weight(uv);
        let black_level = self.footprint.black_level;
        let black_deficit = if self.has_lift() {
            let neighbor_black =
                sum_black_levels(&self.neighbors, &self.footprint.parameterization, uv);
            self.target_black_level - black_level - neighbor_black
        } else {
            0.0
        };
        let lift = (weight * black_deficit / (1.0 - black_level)).clamp(0.0, MAX_LIFT);
        let target_range = (1.0 - self.target_black_level).max(0.0);
        let scale = weight * target_range / (1.0 - black_level) / (1.0 - lift);
        BlendFactors { scale, lift }
    }

    fn compute_normalized_weight(&self, uv: DVec2) -> f64 {
        let parameterization = &self.footprint.parameterization;
        let neighbor_weights = self.neighbors.iter().map(|neighbor| {
            neighbor
                .compute_blend_weight(parameterization.convert_uv(&neighbor.parameterization, uv))
        });
        let neighbor_weight: f64 = neighbor_weights.sum();
        if neighbor_weight == 0.0 {
            return 1.0;
        }
        1.0 - neighbor_weight / (neighbor_weight + self.footprint.compute_blend_weight(uv))
    }
}

/// Returns the total black level of `footprints` at the point `uv` of `parameterization`.
fn sum_black_levels<'a>(
    footprints: impl IntoIterator<Item = &'a Footprint>,
    parameterization: &Parameterization,
    uv: DVec2,
) -> f64 {
    footprints
        .into_iter()
        .filter(|footprint| footprint.black_level > 0.0)
        .filter(|footprint| {
            footprint.emits_black_at(parameterization.convert_uv(&footprint.parameterization, uv))
        })
        .map(|footprint| footprint.black_level)
        .sum()
}

/// Returns the highest total black level of a blend group.
///
/// The area that most projectors reach contains a corner of one footprint, or of the intersection
/// of two, so only those corners are tested.
fn find_max_black_level<'a>(blend_group: impl Iterator<Item = &'a Footprint>) -> f64 {
    let footprints: Vec<&Footprint> =
        blend_group.filter(|footprint| footprint.black_level > 0.0).collect();
    let mut max_level: f64 = 0.0;
    for (index, footprint) in footprints.iter().enumerate() {
        let parameterization = &footprint.parameterization;
        let intersections = footprints[..index]
            .iter()
            .filter(|earlier| earlier.parameterization == *parameterization)
            .map(|earlier| clip::to_convex(&footprint.black_polygon, &earlier.black_polygon));
        for polygon in intersections.chain([footprint.black_polygon.clone()]) {
            for uv in compute_inset_corners(polygon, parameterization) {
                let level = sum_black_levels(footprints.iter().copied(), parameterization, uv);
                max_level = max_level.max(level);
            }
        }
    }
    max_level
}

/// Returns a point just inside each corner of the part of `polygon` that is on the screen.
fn compute_inset_corners(
    mut polygon: Vec<DVec2>,
    parameterization: &Parameterization,
) -> Vec<DVec2> {
    if !parameterization.is_stereographic() {
        polygon = clip::to_convex(&polygon, &SQUARE);
    }
    let has_area = clip::signed_area(&polygon).abs() > MIN_AREA;
    if !has_area {
        return Vec::new();
    }
    let centroid = polygon.iter().sum::<DVec2>() / polygon.len() as f64;
    polygon.iter().map(|corner| corner.lerp(centroid, 1e-3)).collect()
}
