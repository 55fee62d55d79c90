//! Applies the placement settings: each model's unit, axes and transform, and then `scene.place`.

use std::mem;

use cave_geometry::Similarity;
use cave_room::config::{Config, LengthUnit, ModelPlacement, PlacementSettings, UpAxis};
use glam::DAffine3;

use super::PlacedScene;
use super::auto_placement::{PlacementRules, Placer};
use super::unit_check::{UnitSource, format_unit_warning};
use crate::model::{Model, Topology};
use crate::procedural::builtin_scene;

/// Placement settings, and their result for the models that have been added.
#[derive(PartialEq)]
pub(super) struct SceneLayout {
    settings: PlacementSettings,
    /// The least reliable source of any model's unit.
    unit_source: UnitSource,
    /// The first model's unit, and its transform before that of the whole scene.
    main_model: Option<(LengthUnit, DAffine3)>,
}

impl SceneLayout {
    pub fn new(settings: PlacementSettings) -> Self {
        Self { settings, unit_source: UnitSource::Stated, main_model: None }
    }

    /// Returns the transform of `model` from its file's coordinates to the scene's. `entry_index` is
    /// an index into `scene.models`, or `None` for `scene.file`.
    pub fn add_model(&mut self, model: &Model, entry_index: Option<usize>) -> DAffine3 {
        // The position, rotation and scale of `[scene]` apply later, to the whole scene.
        let placement = match entry_index {
            Some(index) => self.settings.models[index],
            None => ModelPlacement { axes: self.settings.scene.axes, ..ModelPlacement::default() },
        };
        let is_scan = || model.meshes.iter().all(|mesh| mesh.topology == Topology::Points);
        let (unit, unit_source) = match (placement.axes.unit, model.unit) {
            (Some(unit), _) => (unit, UnitSource::Stated),
            (None, Some(unit)) if is_scan() => (unit, UnitSource::Stated),
            (None, Some(unit)) => (unit, UnitSource::MeshFormat),
            (None, None) => (self.settings.default_unit, UnitSource::Assumed),
        };
        let up_axis = placement.axes.up.or(model.up_axis).unwrap_or(UpAxis::Y);
        let scene_from_model = to_transform(&placement)
            * DAffine3::from_mat3(up_axis.room_from_axes() * unit.metres());
        self.unit_source = self.unit_source.min(unit_source);
        self.main_model.get_or_insert((unit, scene_from_model));
        scene_from_model
    }

    /// Returns the main model's transform before `scene.place` is applied.
    fn compute_room_from_model(&self) -> DAffine3 {
        let scene_from_model = self.main_model.map(|(_, transform)| transform);
        to_transform(&self.settings.scene) * scene_from_model.unwrap_or_default()
    }
}

/// Returns the transform of a config table's `position`, `rotation` and `scale`.
fn to_transform(placement: &ModelPlacement) -> DAffine3 {
    Similarity { pose: placement.pose, scale: placement.scale }.to_affine()
}

/// Places `scene`, whose models have been converted and merged as `layout` specifies.
pub(super) fn place_scene(
    mut scene: PlacedScene,
    config: &Config,
    layout: &SceneLayout,
    version_1_layout: &SceneLayout,
) -> PlacedScene {
    let SceneLayout { settings, unit_source, main_model } = layout;
    scene.transform(to_transform(&settings.scene));
    let rules = PlacementRules::Current;
    let placement = Placer::choose_placement(&scene.model, config, settings, *unit_source, rules);
    let version_1_transform = (placement.differs_from_version_1 || layout != version_1_layout)
        .then(|| compute_version_1_transform(&mut scene.model, config, layout, version_1_layout));
    if let Some(transform) = placement.transform {
        scene.transform(transform);
    }
    scene.version_1_world_from_model = version_1_transform.unwrap_or(scene.world_from_model);
    if let (Some(extent), Some((unit, _))) = (placement.suspect_extent, main_model) {
        scene.is_unit_suspect = true;
        scene.model.warnings.push(format_unit_warning(&scene.identity.file_name, extent, *unit));
    }
    scene.model.warnings.extend(placement.warning);
    scene
}

/// Returns the main model's transform under `version_1_layout` and the rules of that version.
/// `model` has been transformed by `layout`, and is unchanged on return.
fn compute_version_1_transform(
    model: &mut Model,
    config: &Config,
    layout: &SceneLayout,
    version_1_layout: &SceneLayout,
) -> Similarity {
    let room_from_model = version_1_layout.compute_room_from_model();
    // The meshes are lent to the copy, because they can take gigabytes.
    let mut copy = Model {
        meshes: mem::take(&mut model.meshes),
        objects: model.objects.clone(),
        rigs: model.rigs.clone(),
        ..Model::default()
    };
    if room_from_model != layout.compute_room_from_model() {
        copy.transform(room_from_model * layout.compute_room_from_model().inverse());
    }
    let SceneLayout { settings, unit_source, .. } = version_1_layout;
    let placement =
        Placer::choose_placement(&copy, config, settings, *unit_source, PlacementRules::Version1);
    model.meshes = copy.meshes;
    Similarity::from_affine(placement.transform.unwrap_or_default() * room_from_model)
}

pub(super) fn place_builtin_scene(config: &Config) -> PlacedScene {
    let mut scene = PlacedScene::from_model(builtin_scene::build_model());
    scene.fog_density = builtin_scene::FOG_DENSITY;
    let room_from_floor = DAffine3::from_translation(config.room.floor_center);
    scene.transform(to_transform(&config.scene.placement) * room_from_floor);
    scene.version_1_world_from_model = scene.world_from_model;
    scene
}
