//! Prepares a loaded scene for navigation, for an application's props, and for rendering.

use cave_room::config::Config;
use cave_room::file_io::InputError;
use cave_scene::{
    CacheIndex, PlacedScene, PrepareSettings, PreparedCache, ProgressCallback, RenderScene,
    SceneSource, ShapeLibrary, prepare_scene, run_load,
};
use serde::{Deserialize, Serialize};

use crate::dyn_app::DynApp;
use crate::navigation::{NavigationData, NavigationScene};

/// The two forms of a scene that a node needs.
pub struct AppScene {
    /// The input of the frame stepper.
    pub navigation_scene: NavigationScene,
    /// The input of the renderer, which includes the meshes of the application's shapes.
    pub render_scene: RenderScene,
}

/// The part of an [`AppScene`] that is cached.
#[derive(Serialize, Deserialize)]
struct AppSceneData {
    navigation: NavigationData,
    render_scene: RenderScene,
}

impl AppScene {
    /// Maps the scene of `source` from the user's cache. If it is not there, decodes it, passes it to
    /// `check_scene`, and prepares it for `app`, which can take many seconds. `compresses_images` is
    /// whether a GPU that will draw it samples block-compressed textures.
    ///
    /// Fails if `check_scene` or [`DynApp::validate`] does, or if the memory is exhausted.
    pub fn load<E: From<InputError> + Send>(
        app: &DynApp,
        source: SceneSource,
        config: &Config,
        compresses_images: bool,
        on_progress: ProgressCallback,
        check_scene: impl FnOnce(&PlacedScene) -> Result<(), E> + Send,
    ) -> Result<Self, E> {
        let shape_library = app.validate()?;
        let cache = PreparedCache::new(CacheIndex::for_user(), config.cluster.cache_bytes);
        let settings = PrepareSettings {
            compresses_images,
            cache: Some(cache.clone()),
            ..PrepareSettings::from_config(config)
        };
        let library_hash = *shape_library.input_hash().as_bytes();
        let key_settings =
            (settings.builds_lods, compresses_images, app.has_lazy_picking, library_hash);
        let prepare = |scene| {
            check_scene(&scene)?;
            Ok::<_, E>(AppSceneData::new(app, shape_library, scene, &settings))
        };
        let prepared =
            run_load(|| source.load_or_prepare(&cache, &key_settings, on_progress, prepare))??;
        let warnings = prepared.list_warnings();
        Ok(Self::from_data(prepared.value, warnings, config))
    }

    /// Prepares `scene`, which need not come from files, for `app`. It uses no cache.
    pub fn prepare(app: &DynApp, scene: PlacedScene, config: &Config) -> Result<Self, InputError> {
        let shape_library = app.validate()?;
        let settings = PrepareSettings { cache: None, ..PrepareSettings::from_config(config) };
        let warnings = scene.list_warnings();
        let data = run_load(|| AppSceneData::new(app, shape_library, scene, &settings))?;
        Ok(Self::from_data(data, warnings, config))
    }

    fn from_data(data: AppSceneData, warnings: Vec<String>, config: &Config) -> Self {
        Self {
            navigation_scene: NavigationScene::from_data(data.navigation, warnings, config),
            render_scene: data.render_scene,
        }
    }
}

impl AppSceneData {
    fn new(
        app: &DynApp,
        shape_library: &ShapeLibrary,
        scene: PlacedScene,
        settings: &PrepareSettings,
    ) -> Self {
        // An application may pick only once, at a press, and any node may become the leader. The
        // result of that pick must not depend on the speed of the machine.
        let navigation = NavigationData::new(&scene, !app.has_lazy_picking);
        Self { navigation, render_scene: prepare_scene(scene, Some(shape_library), settings) }
    }
}
