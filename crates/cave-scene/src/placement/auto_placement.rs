//! Implements `scene.place`: moves or scales a model so that it is visible from the resting head.

use std::f64::consts::FRAC_PI_2;

use cave_geometry::{Aabb, Rectangle};
use cave_room::config::{Config, PlacementMode, PlacementSettings};
use glam::{DAffine3, DVec2, DVec3};

use super::machine_part_check::is_oversized_machine_part;
use super::outliers::find_inlier_bounds;
use super::unit_check::{UnitSource, is_unit_suspect};
use super::visibility_check::{
    MIN_WALKABLE_WIDTH, TRUE_SIZE_RANGE, VisibilityProblem, find_bounds_problem,
    find_visibility_problem, has_floor, is_at_feet,
};
use crate::model::Model;

/// The fraction of the main wall's shorter side that a fitted model spans.
const FITTED_WALL_FRACTION: f64 = 0.5;
/// A model is flat if the ratio of its thickness to its length is below this.
const MAX_FLAT_ASPECT_RATIO: f64 = 0.2;
/// The smallest extent in metres at which a model is lifted from the viewer's feet at its true size.
const MIN_LIFTED_TRUE_SIZE: f64 = 0.2;

/// The set of heuristics that places a model.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PlacementRules {
    /// The rules under which version 1 viewpoint files were saved. They count outliers as part of a
    /// model, and leave a model at the viewer's feet.
    Version1,
    Current,
}

/// The result of `scene.place` for a model in room space.
#[derive(Default)]
pub(super) struct Placement {
    /// `None` if the model stays where it is.
    pub transform: Option<DAffine3>,
    /// Tells the user about a transform that they did not request.
    pub warning: Option<String>,
    /// The model's extent in metres before `transform`, if that suggests a wrong unit.
    pub suspect_extent: Option<f64>,
    /// Whether [`PlacementRules::Version1`] may give another transform.
    pub differs_from_version_1: bool,
}

/// Computes the transform that `settings` require for one model, relative to the room's main wall.
pub(super) struct Placer<'a> {
    model: &'a Model,
    config: &'a Config,
    settings: &'a PlacementSettings,
    unit_source: UnitSource,
    rules: PlacementRules,
    bounds: Aabb,
    main_wall: Rectangle,
}

fn has_explicit_placement(settings: &PlacementSettings) -> bool {
    let mut placements = settings.models.iter().chain([&settings.scene]);
    placements.any(|placement| placement.pose.position != DVec3::ZERO || placement.scale != 1.0)
}

impl<'a> Placer<'a> {
    /// Places `model`, which is in room space, in the room of `config`.
    pub fn choose_placement(
        model: &'a Model,
        config: &'a Config,
        settings: &'a PlacementSettings,
        unit_source: UnitSource,
        rules: PlacementRules,
    ) -> Placement {
        let is_auto = settings.mode == PlacementMode::Auto;
        if settings.mode == PlacementMode::AsIs || (is_auto && has_explicit_placement(settings)) {
            return Placement::default();
        }
        let full_bounds = model.compute_bounds();
        let inlier_bounds = match rules {
            PlacementRules::Version1 => None,
            PlacementRules::Current => find_inlier_bounds(model, &full_bounds),
        };
        let bounds = inlier_bounds.unwrap_or(full_bounds);
        let main_wall = config.room.walls[config.room.main_wall_index()].shape;
        let placer = Self { model, config, settings, unit_source, rules, bounds, main_wall };
        let mut placement = if is_auto { placer.move_into_view() } else { placer.fit_to_wall() };
        placement.differs_from_version_1 |= inlier_bounds.is_some();
        placement
    }

    fn find_suspect_extent(&self) -> Option<f64> {
        is_unit_suspect(&self.bounds, self.unit_source).then(|| self.max_extent())
    }

    /// Implements `scene.place = "fit"`, which is also how buildings are shown as scale models.
    fn fit_to_wall(&self) -> Placement {
        let center = self.wall_center() + self.settings.scene.pose.position;
        let is_implausible =
            |extent: &f64| extent > TRUE_SIZE_RANGE.end() && !has_explicit_placement(self.settings);
        Placement {
            transform: Some(self.fit_at(center, 0.0)),
            suspect_extent: self.find_suspect_extent().filter(is_implausible),
            ..Placement::default()
        }
    }

    fn wall_center(&self) -> DVec3 {
        self.main_wall.point(DVec2::splat(0.5))
    }

    /// Returns the length of the longest side of the model's bounding box.
    fn max_extent(&self) -> f64 {
        self.bounds.size().max_element()
    }

    /// Returns the value of [`Self::max_extent`] after fitting, before `scene.scale` is applied.
    fn fitted_extent(&self) -> f64 {
        FITTED_WALL_FRACTION * self.main_wall.size().min_element()
    }

    fn compute_fit_scale(&self) -> f64 {
        if self.max_extent() > 0.0 {
            self.fitted_extent() * self.settings.scene.scale / self.max_extent()
        } else {
            1.0
        }
    }

    /// Returns the transform that scales the model to fit the wall, rotates it by `yaw` radians,
    /// and moves its centre to `center`.
    fn fit_at(&self, center: DVec3, yaw: f64) -> DAffine3 {
        DAffine3::from_translation(center)
            * DAffine3::from_rotation_y(yaw)
            * DAffine3::from_scale(DVec3::splat(self.compute_fit_scale()))
            * DAffine3::from_translation(-self.bounds.center())
    }

    /// Implements `scene.place = "auto"`.
    fn move_into_view(&self) -> Placement {
        let Some(problem) = self.find_problem() else {
            let is_part = |_: &f64| is_oversized_machine_part(self.model, &self.bounds);
            let suspect_extent = self.find_suspect_extent().filter(is_part);
            return Placement { suspect_extent, ..Placement::default() };
        };
        let (transform, action, is_rescaled) = match self.find_true_size_transform(problem) {
            Some(transform) => (transform, "moved into view at its true size".into(), false),
            None => {
                let ratio = format_ratio(self.compute_fit_scale());
                (self.fit_with_best_orientation(), format!("fitted to the room, at {ratio}"), true)
            }
        };
        // A part that is read in too large a unit surrounds the viewer.
        let may_have_wrong_unit = is_rescaled || problem == VisibilityProblem::NoFloor;
        Placement {
            transform: Some(transform),
            warning: Some(format_warning(problem, &action)),
            suspect_extent: self.find_suspect_extent().filter(|_| may_have_wrong_unit),
            differs_from_version_1: problem == VisibilityProblem::AtFeet,
        }
    }

    fn has_known_units(&self) -> bool {
        self.unit_source != UnitSource::Assumed
    }

    fn find_problem(&self) -> Option<VisibilityProblem> {
        // An animated model may have zero size in its first pose.
        if self.max_extent() == 0.0 && !self.model.rigs.is_empty() {
            return None;
        }
        find_visibility_problem(self.model, &self.bounds, self.config, self.has_known_units())
            .or_else(|| {
                (self.rules == PlacementRules::Current && is_at_feet(&self.bounds, self.config))
                    .then_some(VisibilityProblem::AtFeet)
            })
    }

    /// Returns the translation that makes the model visible, if its size is suitable.
    fn find_true_size_transform(&self, problem: VisibilityProblem) -> Option<DAffine3> {
        let extent = self.max_extent();
        let is_suitable = TRUE_SIZE_RANGE.contains(&extent)
            || (problem == VisibilityProblem::AtFeet && extent >= MIN_LIFTED_TRUE_SIZE);
        let transform =
            (self.has_known_units() && is_suitable).then(|| self.translate_to_wall())?;
        let moved_bounds = self.bounds.transformed(&transform);
        find_bounds_problem(&moved_bounds, self.config).is_none().then_some(transform)
    }

    /// Centres a small model on the main wall, and stands a large one on the floor beyond it.
    fn translate_to_wall(&self) -> DAffine3 {
        let size = self.bounds.size();
        let mut center = self.wall_center();
        if self.max_extent() >= self.fitted_extent() {
            let outward = -self.main_wall.plane().normal;
            center += outward * (size.dot(outward.abs()) + size.y) / 2.0;
            center.y = self.config.room.floor_center.y + size.y / 2.0;
        }
        let mut translation = center - self.bounds.center();
        // A building keeps its ground level, even if it has basements.
        if self.max_extent() > MIN_WALKABLE_WIDTH && has_floor(self.model, self.config) {
            translation.y = 0.0;
        }
        DAffine3::from_translation(translation)
    }

    /// Fits the model to the wall such that a flat model is not seen edge-on.
    fn fit_with_best_orientation(&self) -> DAffine3 {
        let proportions = self.bounds.size() / self.max_extent();
        let table_height = self.config.room.floor_center.y.midpoint(self.config.view.head.y);
        let table_center = self.wall_center().with_y(table_height);
        let is_table_on_wall = self.main_wall.local(table_center).y > 0.0;
        if proportions.y < MAX_FLAT_ASPECT_RATIO && is_table_on_wall {
            self.fit_at(table_center, 0.0)
        } else if proportions.x < MAX_FLAT_ASPECT_RATIO * proportions.z {
            self.fit_at(self.wall_center(), FRAC_PI_2)
        } else {
            self.fit_at(self.wall_center(), 0.0)
        }
    }
}

fn format_ratio(scale: f64) -> String {
    if scale < 1.0 { format!("1:{:.3}", 1.0 / scale) } else { format!("{scale:.3}:1") }
}

fn format_warning(problem: VisibilityProblem, action: &str) -> String {
    format!("the model {problem}, so it was {action}; `scene.place = \"as-is\"` prevents this")
}
