//! Passes a staged scene from the loader thread to the frame loop, and returns the replaced scene
//! so that the loader thread frees it.
//!
//! This is a channel with one slot, from which the sender can also take its item back.

use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cave_render::{RenderSettings, Renderer};
use cave_room::config::Config;
use cave_scene::SceneId;

use super::local_projectors::ProjectorsByWindow;

/// The settings with which one revision of a scene is drawn.
pub struct PreparedConfig {
    pub id: SceneId,
    /// The node's config, with the room's scene settings and revision applied.
    pub config: Config,
    pub render_settings: RenderSettings,
    pub projectors: ProjectorsByWindow,
}

/// A scene that is uploaded and ready to draw.
pub struct PreparedScene {
    pub config: PreparedConfig,
    /// One renderer for each of the node's GPUs, in their order.
    pub renderers: Vec<Renderer>,
}

/// What the loader stages for the frame loop.
pub enum StagedUpdate {
    Scene(PreparedScene),
    /// Another revision of the active scene, which keeps its renderers.
    Config(PreparedConfig),
}

impl StagedUpdate {
    pub fn id(&self) -> SceneId {
        match self {
            Self::Scene(scene) => scene.config.id,
            Self::Config(config) => config.id,
        }
    }
}

/// Which kind of [`StagedUpdate`] was activated.
pub enum Activation {
    Scene,
    Config,
}

#[derive(Default)]
struct HandoffSlots {
    staged: Option<StagedUpdate>,
    /// What the last activation replaced. Freeing it would take longer than a frame.
    replaced: Option<StagedUpdate>,
    preview: Option<Vec<Renderer>>,
}

/// The lock is held only to move values, so neither thread waits for the other's work.
#[derive(Default)]
pub struct SceneHandoff(Mutex<HandoffSlots>);

impl SceneHandoff {
    fn lock_slots(&self) -> MutexGuard<'_, HandoffSlots> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Offers `update` to the frame loop. Nothing else may be staged.
    pub fn stage(&self, update: StagedUpdate) {
        self.lock_slots().staged = Some(update);
    }

    pub fn has_staged_update(&self) -> bool {
        self.lock_slots().staged.is_some()
    }

    /// Takes the staged update back, unless the frame loop has activated it.
    pub fn unstage(&self) -> Option<StagedUpdate> {
        self.lock_slots().staged.take()
    }

    /// Takes what the last activation replaced.
    pub fn take_replaced(&self) -> Option<StagedUpdate> {
        self.lock_slots().replaced.take()
    }

    /// Replaces what a frame loop without a scene draws: a renderer for each GPU, or none.
    pub fn offer_preview(&self, renderers: Vec<Renderer>) {
        let previous = self.lock_slots().preview.replace(renderers);
        drop(previous);
    }

    /// Takes the renderers of the last call of [`Self::offer_preview`].
    pub fn take_preview(&self) -> Option<Vec<Renderer>> {
        self.lock_slots().preview.take()
    }

    /// Takes the staged scene, whichever it is, for a frame loop that has none yet.
    pub fn take_first_scene(&self) -> Option<PreparedScene> {
        match self.unstage()? {
            StagedUpdate::Scene(scene) => Some(scene),
            StagedUpdate::Config(_) => unreachable!("a config update requires an active scene"),
        }
    }

    /// Applies the staged update to `active` if its id is `id`.
    pub fn activate(&self, id: SceneId, active: &mut PreparedScene) -> Option<Activation> {
        let mut slots = self.lock_slots();
        match slots.staged.take_if(|update| update.id() == id)? {
            StagedUpdate::Scene(scene) => {
                slots.replaced = Some(StagedUpdate::Scene(mem::replace(active, scene)));
                Some(Activation::Scene)
            }
            StagedUpdate::Config(config) => {
                let replaced = mem::replace(&mut active.config, config);
                slots.replaced = Some(StagedUpdate::Config(replaced));
                Some(Activation::Config)
            }
        }
    }
}
