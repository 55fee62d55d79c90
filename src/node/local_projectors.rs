//! The projectors that this node drives, grouped by window, with their calibration files loaded.

use std::sync::Arc;

use cave_cluster::frame_lock::NodeId;
use cave_room::config::{Config, Projector};
use cave_room::file_io::InputError;
use cave_room::warp::ProjectorOutput;
use glam::UVec2;
use tokio::sync::watch;

/// For each window, the projectors that share its monitor. No group is empty.
pub type ProjectorsByWindow = Arc<[Vec<LocalProjector>]>;

/// For each window, the size in pixels at which each of its projectors is displayed. A window's list
/// is empty until it has been drawn.
pub type ViewportSizes = Vec<Vec<UVec2>>;

#[derive(Clone)]
pub struct LocalProjector {
    pub projector: Projector,
    pub output: ProjectorOutput,
}

/// Reads the warp and blend files of the projectors of `local_node`, and groups them by monitor.
pub fn load_local_projectors(
    config: &Config,
    local_node: NodeId,
) -> Result<Vec<Vec<LocalProjector>>, InputError> {
    let projectors: Vec<_> =
        config.projectors.iter().filter(|projector| projector.node_index == local_node).collect();
    let outputs = ProjectorOutput::load_for_projectors(config, &projectors)?;
    let mut groups = Vec::<Vec<LocalProjector>>::new();
    for (projector, output) in projectors.into_iter().zip(outputs) {
        output.log_calibration_notes();
        let local = LocalProjector { projector: projector.clone(), output };
        match groups.iter_mut().find(|group| group[0].projector.shares_monitor_with(projector)) {
            Some(group) => group.push(local),
            None => groups.push(vec![local]),
        }
    }
    Ok(groups)
}

/// Loads the projectors of `local_node`, if necessary without some of the stored edits. Returns them
/// with the config that describes them.
pub fn load_startup_projectors(
    mut config: Config,
    local_node: NodeId,
) -> Result<(Config, Vec<Vec<LocalProjector>>), InputError> {
    let load = |config: &Config| load_local_projectors(config, local_node);
    if let Ok(projectors) = load(&config) {
        return Ok((config, projectors));
    }
    (config, _) =
        config.without_unloadable_edits(&config.revision.edits, |config| load(config).map(drop))?;
    let projectors = load(&config)?;
    Ok((config, projectors))
}

/// Returns the names of the walls of `projectors`, separated by commas.
pub fn format_wall_names(config: &Config, projectors: &[LocalProjector]) -> String {
    let get_name =
        |local: &LocalProjector| config.room.walls[local.projector.wall_index].name.as_str();
    projectors.iter().map(get_name).collect::<Vec<_>>().join(", ")
}

/// Returns the number of layers that the window of `projectors` needs.
pub fn count_layers(projectors: &[LocalProjector]) -> u32 {
    projectors.iter().map(|local| local.projector.stereo.layer_count()).max().unwrap_or(1)
}

/// Returns the size that the configured viewports of `projectors` span, or `None` if none has one.
pub fn compute_viewport_extent(projectors: &[LocalProjector]) -> Option<UVec2> {
    projectors.iter().filter_map(|local| Some(local.projector.viewport?.end())).reduce(UVec2::max)
}

/// The projectors of the last config revision. Calibration files can be slow to read, so they are
/// read again only if the projector settings change.
pub struct ProjectorCache {
    config: Config,
    projectors: ProjectorsByWindow,
    viewport_sizes: watch::Receiver<ViewportSizes>,
    /// For each window, why its driver cannot show quad-buffer stereo, if it cannot.
    stereo_errors: Vec<Option<String>>,
}

impl ProjectorCache {
    pub fn new(
        config: &Config,
        projectors: ProjectorsByWindow,
        viewport_sizes: watch::Receiver<ViewportSizes>,
        stereo_errors: Vec<Option<String>>,
    ) -> Self {
        Self { config: config.clone(), projectors, viewport_sizes, stereo_errors }
    }

    /// Returns the projectors of `local_node` under `config`. Reloaded projectors get their blend
    /// maps here, since computing them on the frame thread could take the time of many frames.
    pub fn get_or_load(
        &mut self,
        config: &Config,
        local_node: NodeId,
    ) -> Result<ProjectorsByWindow, InputError> {
        if !self.config.has_different_projectors(config) {
            return Ok(self.projectors.clone());
        }
        let mut groups = load_local_projectors(config, local_node)?;
        for (group, stereo_error) in groups.iter().zip(&self.stereo_errors) {
            if let Some(message) = stereo_error
                && count_layers(group) > 1
            {
                return Err(InputError::new(message.clone()));
            }
        }
        let viewport_sizes = self.viewport_sizes.borrow().clone();
        for (window_index, group) in groups.iter_mut().enumerate() {
            for (index, local) in group.iter_mut().enumerate() {
                let displayed_size =
                    viewport_sizes.get(window_index).and_then(|sizes| sizes.get(index).copied());
                // An offscreen target has the size of the output's own viewport.
                let size = displayed_size.unwrap_or(local.output.viewport.size);
                local.output = local.output.clone().with_precomputed_blend_maps(size);
            }
        }
        self.config = config.clone();
        self.projectors = groups.into();
        Ok(self.projectors.clone())
    }
}
