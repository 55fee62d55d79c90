//! Builds a projector's warp mesh from its settings and its calibration.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use cave_geometry::{Rectangle, Surface};
use glam::DVec3;

use super::blend_maps::Blending;
use super::edge_blending::WallFootprints;
use super::error::{WarpError, create_setting_error};
use super::grid_sampler::{GridSample, GridSampler};
use super::parameterization::Parameterization;
use super::tessellation::{Tessellation, tessellate_grid};
use super::{Facet, WarpVertex, facets};
use crate::calibration::Calibration;
use crate::config::{Config, Projector, Region};
use crate::file_io::InputError;

const SCREEN_BEHIND_HEAD_WARNING: &str = "the screen does not face the head's rest position; \
    check the calibration's `position`, `axes` and `units`";
const MIXED_SCREENS_WARNING: &str = "some views of this wall are mapped onto the wall and some \
    onto a sphere, so they diverge as the head moves; for a dome set `distance` for each, or else \
    check the wall's corners";

/// How the output pass samples the rendered views.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarpKind {
    /// Each pixel of the view is one pixel of the image.
    Direct,
    /// The view is sampled at [`WarpVertex::uv`], independently of the eye's position.
    Planar,
    /// The view is sampled at the projection of [`WarpVertex::point`] from the eye.
    Curved,
}

/// One projector's warp mesh and blending.
pub struct Warp {
    /// The mesh's vertices.
    pub vertices: Vec<WarpVertex>,
    /// The mesh's triangle list.
    pub indices: Vec<u32>,
    /// The parts of the screen that each get a view. There is at least one.
    pub facets: Vec<Facet>,
    /// How the facets' views are sampled.
    pub kind: WarpKind,
    /// The lit part of the wall, or the full wall if the screen has another shape.
    pub area: Region,
    /// The width of the lit area divided by its height.
    pub aspect_ratio: f64,
    /// The sources of the blend maps.
    pub blending: Blending,
    /// The projector's gamma according to the calibration, unless the config sets one.
    pub default_gamma: Option<f64>,
    /// The interpretation that was chosen wherever the calibration file is ambiguous.
    pub interpretation_notes: Vec<String>,
    /// A description of a likely misconfiguration.
    pub warning: Option<String>,
    /// The bounding rectangle of the lit area, in the coordinates of its parameterization.
    uv_bounds: Region,
}

impl Warp {
    /// Returns the warp that maps a full image onto `surface`, for a viewer near `head`.
    pub fn from_surface(surface: Surface, head: DVec3) -> Self {
        Self::from_sampler(GridSampler::from_surface(surface, head))
            .expect("an uncalibrated surface has a nonzero area and needs few patches")
    }

    /// Returns the warp that maps a full image onto a flat rectangle.
    pub fn from_rectangle(flat: Rectangle) -> Self {
        Self::from_surface(Surface { flat, radius: None }, DVec3::ZERO)
    }

    /// Returns a warp for each of `projectors`. This reads their calibration files and masks, and
    /// the calibration files of the projectors that they are blended with.
    pub fn load_for_projectors<'a>(
        config: &'a Config,
        projectors: impl IntoIterator<Item = &'a Projector>,
    ) -> Result<Vec<Self>, InputError> {
        let mut loader = WarpLoader {
            config,
            footprints_by_wall: BTreeMap::new(),
            first_view_is_on_wall: BTreeMap::new(),
        };
        projectors.into_iter().map(|projector| loader.load_warp(projector)).collect()
    }

    fn from_sampler(sampler: GridSampler) -> Result<Self, WarpError> {
        let Tessellation { samples, mut triangles } = tessellate_grid(&sampler)?;
        triangles.retain(|triangle| {
            is_triangle_visible(&sampler, triangle.map(|index| &samples[index as usize]))
        });
        if triangles.is_empty() {
            return Err(WarpError::NothingVisible);
        }

        let mesh_bounds = Region::from_points(
            triangles.as_flattened().iter().map(|&index| samples[index as usize].uv),
        );
        let uv_limits = sampler.uv_limits();
        let uv_bounds = Region {
            min: mesh_bounds.min.max(uv_limits.min),
            max: mesh_bounds.max.min(uv_limits.max),
        };
        let (area, lit_size) = match sampler.parameterization {
            Parameterization::WallUv { .. } => {
                (uv_bounds, uv_bounds.size() * sampler.surface.flat.size())
            }
            Parameterization::Stereographic(_) => (Region::FULL, uv_bounds.size()),
        };
        let vertices: Vec<WarpVertex> =
            samples.iter().map(|sample| create_vertex(&sampler, sample, uv_bounds)).collect();

        let kind = choose_warp_kind(&sampler);
        let facets = match kind {
            WarpKind::Curved => facets::split_into_facets(&vertices, &mut triangles, sampler.head)?,
            WarpKind::Direct | WarpKind::Planar => {
                let lit_rectangle = sampler.surface.flat.part(area.min, area.max);
                vec![facets::create_planar_facet(lit_rectangle, &vertices, &triangles)]
            }
        };
        Ok(Self {
            vertices,
            indices: triangles.into_flattened(),
            facets,
            kind,
            area,
            aspect_ratio: lit_size.x / lit_size.y,
            blending: Blending::default(),
            default_gamma: None,
            interpretation_notes: sampler.calibration.interpretation_notes,
            warning: None,
            uv_bounds,
        })
    }

    /// Returns a warp that shows the lit area as it appears on the screen: upright, undistorted
    /// and without blending.
    pub fn to_upright(&self) -> Self {
        let vertices = self.vertices.iter().map(|vertex| WarpVertex {
            image: vertex.uv.extend(1.0),
            intensity: 1.0,
            ..*vertex
        });
        Self {
            vertices: vertices.collect(),
            indices: self.indices.clone(),
            facets: self.facets.clone(),
            kind: if self.kind == WarpKind::Direct { WarpKind::Planar } else { self.kind },
            blending: Blending::default(),
            default_gamma: None,
            interpretation_notes: Vec::new(),
            warning: None,
            ..*self
        }
    }
}

/// Returns whether a triangle may cover a part of both the image and the projector's region.
fn is_triangle_visible(sampler: &GridSampler, corners: [&GridSample; 3]) -> bool {
    let image_positions = corners.map(|corner| sampler.compute_image_position(corner));
    if !image_positions.iter().all(|position| position.z > 0.0) {
        return false;
    }
    let image_bounds =
        Region::from_points(image_positions.map(|position| position.truncate() / position.z));
    let uv_bounds = Region::from_points(corners.map(|corner| corner.uv));
    regions_overlap(image_bounds, Region::FULL) && regions_overlap(uv_bounds, sampler.uv_limits())
}

fn regions_overlap(first: Region, second: Region) -> bool {
    first.min.cmplt(second.max).all() && first.max.cmpgt(second.min).all()
}

fn create_vertex(sampler: &GridSampler, sample: &GridSample, uv_bounds: Region) -> WarpVertex {
    WarpVertex {
        image: sampler.compute_image_position(sample).as_vec3(),
        point: sample.point.as_vec3(),
        raster: sample.raster.as_vec2(),
        uv: ((sample.uv - uv_bounds.min) / uv_bounds.size()).as_vec2(),
        intensity: sample.intensity as f32,
    }
}

fn choose_warp_kind(sampler: &GridSampler) -> WarpKind {
    if !sampler.is_on_wall || sampler.surface.radius.is_some() {
        WarpKind::Curved
    } else if sampler.is_calibrated || sampler.image_transform.has_corner_pin {
        WarpKind::Planar
    } else {
        WarpKind::Direct
    }
}

/// The levels of a calibration's maps were measured on the projector. They reach it unchanged only
/// if the output is encoded with the gamma that decodes them.
fn resolve_default_gamma(projector: &Projector, calibration: &mut Calibration) -> Option<f64> {
    let gamma = calibration.projector_gamma.filter(|_| !projector.has_configured_gamma)?;
    calibration.interpretation_notes.push(format!(
        "the projector has the maps' gamma of {gamma} (override with `{}.gamma`)",
        projector.config_path
    ));
    Some(gamma)
}

/// The state that the projectors of one [`Warp::load_for_projectors`] call share, by wall index.
struct WarpLoader<'a> {
    config: &'a Config,
    footprints_by_wall: BTreeMap<usize, WallFootprints>,
    first_view_is_on_wall: BTreeMap<usize, bool>,
}

impl WarpLoader<'_> {
    fn load_warp(&mut self, projector: &Projector) -> Result<Warp, InputError> {
        let mut sampler = GridSampler::load(self.config, projector)?;
        let mut has_mixed_screens = false;
        if sampler.has_view_uv() {
            let entry = self.first_view_is_on_wall.entry(projector.wall_index);
            let first_is_on_wall = *entry.or_insert(sampler.is_on_wall);
            has_mixed_screens = first_is_on_wall != sampler.is_on_wall;
        }
        let blending = Blending::load(projector, &mut sampler.calibration)?;
        let default_gamma = resolve_default_gamma(projector, &mut sampler.calibration);
        let mut warp = Warp::from_sampler(sampler)
            .map_err(|error| create_setting_error(projector, "calibration", error))?;
        warp.blending = blending;
        warp.default_gamma = default_gamma;

        let warning = if has_mixed_screens {
            Some(MIXED_SCREENS_WARNING)
        } else if projector.calibration.is_some() && self.has_facet_behind_head(&warp) {
            Some(SCREEN_BEHIND_HEAD_WARNING)
        } else {
            None
        };
        warp.warning =
            warning.map(|text| create_setting_error(projector, "calibration", text).to_string());

        if warp.blending.needs_edge_blend(self.config, projector.wall_index) {
            let footprints = self.load_footprints(projector.wall_index)?;
            warp.blending.edge_blend =
                footprints.create_edge_blend(projector.index_in_wall, warp.uv_bounds);
        }
        Ok(warp)
    }

    fn has_facet_behind_head(&self, warp: &Warp) -> bool {
        let view = &self.config.view;
        let is_behind = |facet: &Facet| facet.slab.front.plane().distance(view.head) < view.near;
        warp.kind == WarpKind::Curved && warp.facets.iter().any(is_behind)
    }

    fn load_footprints(&mut self, wall_index: usize) -> Result<&WallFootprints, InputError> {
        Ok(match self.footprints_by_wall.entry(wall_index) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(WallFootprints::load(self.config, wall_index)?),
        })
    }
}
