//! Live config reloading: which saved changes a running room applies, and which need a restart.

use serde::{Deserialize, Serialize};

use super::{Config, ConfigEdits, MemoryBudgets, Projector, ViewSettings, changed_keys};

/// The settings that a running room replicates to all nodes, overriding their local config files.
///
/// The serialized form is part of a scene's id, so the order and types of the fields are fixed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfigRevision {
    view: ReplicatedView,
    /// The room's edits. Keys without an edit keep each node's local values.
    pub edits: ConfigEdits,
}

/// The `[view]` settings that must be equal on all nodes from the first frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct ReplicatedView {
    near: f64,
    /// Infinite if there is no far plane.
    far: f64,
    eye_separation: f64,
    lod_error: f64,
    memory_budgets: MemoryBudgets,
}

impl ReplicatedView {
    /// Copies each value of `saved` that differs from its value in `previous`.
    fn apply_changes(&mut self, previous: &Self, saved: &Self) {
        copy_if_changed(&mut self.near, previous.near, saved.near);
        copy_if_changed(&mut self.far, previous.far, saved.far);
        copy_if_changed(&mut self.eye_separation, previous.eye_separation, saved.eye_separation);
        copy_if_changed(&mut self.lod_error, previous.lod_error, saved.lod_error);
        let budgets = &mut self.memory_budgets;
        let previous = previous.memory_budgets;
        let saved = saved.memory_budgets;
        copy_if_changed(&mut budgets.geometry_bytes, previous.geometry_bytes, saved.geometry_bytes);
        copy_if_changed(&mut budgets.texture_bytes, previous.texture_bytes, saved.texture_bytes);
    }
}

fn copy_if_changed<T: PartialEq>(target: &mut T, previous: T, saved: T) {
    if saved != previous {
        *target = saved;
    }
}

impl ConfigRevision {
    pub(super) fn from_view(view: &ViewSettings) -> Self {
        let view = ReplicatedView {
            near: view.near,
            far: view.far.unwrap_or(f64::INFINITY),
            eye_separation: view.eye_separation,
            lod_error: view.lod_error,
            memory_budgets: view.memory_budgets,
        };
        Self { view, edits: ConfigEdits::default() }
    }

    /// Returns whether a scene that was uploaded for this revision serves `other` too. That requires
    /// LODs in both or in neither, and the same memory budgets.
    pub fn has_same_gpu_resources(&self, other: &Self) -> bool {
        (self.view.lod_error > 0.0) == (other.view.lod_error > 0.0)
            && self.view.memory_budgets == other.view.memory_budgets
    }

    /// Returns this revision updated for a config that has changed from `previous` to `saved`. Both
    /// include the room's edits.
    pub fn with_saved_changes(mut self, previous: &Config, saved: &Config) -> Self {
        self.view.apply_changes(&previous.revision.view, &saved.revision.view);
        Self { edits: saved.revision.edits.clone(), ..self }
    }
}

/// `pattern` is a dotted path. A `*` at its start or end matches any text.
fn matches_key_pattern(path: &str, pattern: &str) -> bool {
    path == pattern
        || pattern.strip_prefix('*').is_some_and(|suffix| path.ends_with(suffix))
        || pattern.strip_suffix('*').is_some_and(|prefix| path.starts_with(prefix))
}

impl Config {
    /// Returns this node's config with the projectors, viewpoints and view of `revision`.
    pub fn with_revision(&self, revision: &ConfigRevision) -> Self {
        let ReplicatedView { near, far, eye_separation, lod_error, memory_budgets } = revision.view;
        let far = far.is_finite().then_some(far);
        let view =
            ViewSettings { near, far, eye_separation, lod_error, memory_budgets, ..self.view };
        let mut config = Self { view, revision: revision.clone(), ..self.clone() };
        if revision.edits != ConfigEdits::default() || self.revision.edits != revision.edits {
            let edited = self.with_edits(&revision.edits);
            config.projectors = edited.projectors;
            config.viewpoints = edited.viewpoints;
        }
        config
    }

    /// Returns whether `other` has the same walls, nodes and assignment of projectors. Only then
    /// can a running room apply any of its settings.
    pub fn has_same_topology(&self, other: &Self) -> bool {
        let get_assignment = |projector: &Projector| (projector.wall_index, projector.node_index);
        let assignments = self.projectors.iter().map(get_assignment);
        let other_assignments = other.projectors.iter().map(get_assignment);
        self.fingerprint() == other.fingerprint() && assignments.eq(other_assignments)
    }

    /// Returns whether any projector setting of `other` differs.
    pub fn has_different_projectors(&self, other: &Self) -> bool {
        self.projectors != other.projectors
    }

    /// Returns whether the `[scene]` section of `other` differs.
    pub fn has_different_scene(&self, other: &Self) -> bool {
        self.scene != other.scene
    }

    /// Returns whether `other` names different models.
    pub fn has_different_models(&self, other: &Self) -> bool {
        self.scene.list_configured_files() != other.scene.list_configured_files()
    }

    fn has_different_windows(&self, other: &Self) -> bool {
        let get_window =
            |projector: &Projector| (projector.monitor.clone(), projector.viewport, projector.gpu);
        self.projectors.iter().map(get_window).ne(other.projectors.iter().map(get_window))
    }

    fn has_different_displays(&self, other: &Self) -> bool {
        let displays = self.cluster.nodes.iter().map(|node| node.display);
        displays.ne(other.cluster.nodes.iter().map(|node| node.display))
    }

    /// Compares the nodes and the `[cluster]` section, except for the nodes' displays.
    fn has_different_cluster(&self, other: &Self) -> bool {
        let mut cluster = other.cluster.clone();
        for (node, own_node) in cluster.nodes.iter_mut().zip(&self.cluster.nodes) {
            node.display = own_node.display;
        }
        cluster != self.cluster
    }

    /// Returns the dotted paths of the keys whose text differs in `other`.
    pub fn list_changed_keys(&self, other: &Self) -> Vec<String> {
        changed_keys::list_changed_keys(&self.text, &other.text)
    }

    /// Returns the dotted paths of the keys in `saved` whose change a node that started with this
    /// config applies only after a restart.
    pub fn list_restart_changes(&self, saved: &Self) -> Vec<String> {
        let has_different_lod_limit = saved.view.lod_error > 0.0
            && self.view.max_lod_error_scale() != saved.view.max_lod_error_scale();
        let settings: [(&[&str], bool); _] = [
            (&["*.monitor", "*.viewport", "*.gpu"], self.has_different_windows(saved)),
            (&["*.display"], self.has_different_displays(saved)),
            (&["view.msaa"], self.view.msaa != saved.view.msaa),
            (&["view.max_lod_error", "view.lod_error"], has_different_lod_limit),
            (&["units", "up"], self.coordinates != saved.coordinates),
            (&["*.address", "cluster.*"], self.has_different_cluster(saved)),
            (&["tracker.*"], self.tracker.with_calibration_of(&saved.tracker) != saved.tracker),
            (&["navigation.*"], self.navigation != saved.navigation),
            (&["console.listen"], self.console.listen != saved.console.listen),
        ];
        let changed_settings = settings.into_iter().filter(|&(_, is_changed)| is_changed);
        let patterns = Vec::from_iter(changed_settings.flat_map(|(patterns, _)| patterns));
        if patterns.is_empty() {
            return Vec::new();
        }
        let (matching_keys, other_keys): (Vec<_>, Vec<_>) = self
            .list_changed_keys(saved)
            .into_iter()
            .partition(|path| patterns.iter().any(|pattern| matches_key_pattern(path, pattern)));
        // Without a match, a setting has changed through a default that depends on another key.
        if matching_keys.is_empty() { other_keys } else { matching_keys }
    }

    /// Returns eight hexadecimal digits of a hash of the text, independent of its line endings.
    pub fn digest(&self) -> String {
        blake3::hash(self.text.replace('\r', "").trim().as_bytes()).to_hex()[..8].into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::tests::parse_front_wall_with as parse;
    use crate::replicated_map::Author;

    /// Returns `revision` after a node's file has changed from `previous` to `saved`.
    fn apply_save(revision: &ConfigRevision, previous: &Config, saved: &Config) -> ConfigRevision {
        let mut edits = revision.edits.clone();
        edits.record_save(&previous.text, &saved.text, &mut Author::new(1, "front"));
        let previous = previous.with_edits(&revision.edits);
        revision.clone().with_saved_changes(&previous, &saved.with_edits(&edits))
    }

    #[test]
    fn comments_are_not_a_change() {
        let original = parse("gamma = 2.2");
        let saved = parse("gamma = 2.2 # measured");
        assert_eq!(apply_save(&original.revision, &original, &saved), original.revision);
        assert_eq!(original.list_restart_changes(&saved), [""; 0]);
    }

    #[test]
    fn saves_on_different_nodes_are_merged() {
        let original = parse("");
        let first_save = parse("gamma = 2.4\n[view]\nnear = 0.1");
        let second_save = parse("gain = 0.5\n[view]\nfar = 50\n[[viewpoints]]\nname = 'door'");
        let revision = apply_save(&original.revision, &original, &first_save);
        let merged = original.with_revision(&apply_save(&revision, &original, &second_save));
        assert_eq!(merged.projectors, parse("gamma = 2.4\ngain = 0.5").projectors);
        assert_eq!(merged.viewpoints, second_save.viewpoints);
        assert_eq!(merged.view.near, 0.1);
        assert_eq!(merged.view.far, Some(50.0));
    }

    #[test]
    fn memory_budgets_saved_on_different_nodes_are_merged() {
        let original = parse("");
        let revision = apply_save(&original.revision, &original, &parse("[view]\ngeometry_gb = 7"));
        let revision = apply_save(&revision, &original, &parse("[view]\ntexture_gb = 5"));
        let expected = parse("[view]\ngeometry_gb = 7\ntexture_gb = 5").view.memory_budgets;
        assert_eq!(original.with_revision(&revision).view.memory_budgets, expected);
    }

    #[test]
    fn revision_does_not_override_the_local_monitor() {
        let original = parse("monitor = 'DP-1'");
        let saved = parse("monitor = 'DP-2'\ngamma = 2.4");
        let merged = original.with_revision(&apply_save(&original.revision, &original, &saved));
        assert_eq!(merged.projectors, parse("monitor = 'DP-1'\ngamma = 2.4").projectors);
    }

    #[test]
    fn quad_buffer_stereo_is_applied_without_a_restart() {
        let original = parse("");
        let saved = parse("stereo = 'quad-buffer'");
        assert_eq!(original.list_restart_changes(&saved), [""; 0]);
        let merged = original.with_revision(&apply_save(&original.revision, &original, &saved));
        assert_eq!(merged.projectors[0].stereo.layer_count(), 2);
    }

    #[test]
    fn changes_that_need_a_restart_are_listed() {
        let original = parse("");
        let cases = [
            ("gpu = 1\ngamma = 2.4", "walls.front.gpu"),
            ("[view]\nmsaa = 8\nnear = 0.1", "view.msaa"),
            ("[cluster]\nrate = 120", "cluster.rate"),
            ("[cluster]\nswap_barrier = 'hardware'", "cluster.swap_barrier"),
            ("[tracker]\nhead.id = 3", "tracker.head.id"),
            ("[navigation]\nbuttons.grab = 3", "navigation.buttons.grab"),
            ("[console]\nlisten = 'off'", "console.listen"),
        ];
        for (text, expected) in cases {
            assert_eq!(original.list_restart_changes(&parse(text)), [expected], "{text}");
        }
    }
}
