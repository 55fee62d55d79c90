//! The HTTP handlers that list, select and upload models.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, Request, State};
use axum::http::StatusCode;
use cave_room::config::Config;
use cave_scene::Model;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::spawn_blocking;
use walkdir::{DirEntry, WalkDir};

use super::body::JsonBody;
use super::error::HttpError;
use super::state::ConsoleState;
use super::upload::{Upload, UploadDirectory, UploadQuery, receive_upload};
use crate::control;

/// The maximum number of components in a listed model's relative path.
const MAX_DEPTH: usize = 4;
/// The maximum number of listable files and directories that one listing visits.
const MAX_ENTRIES: usize = 20_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SceneNameParam {
    name: Option<String>,
}

/// `GET /api/scenes`.
pub async fn list_scenes(
    State(state): State<Arc<ConsoleState>>,
) -> Result<Json<Vec<String>>, HttpError> {
    let directory = state.config.borrow().console.scene_directory.clone();
    Ok(Json(find_models_in_background(directory).await?))
}

/// `POST /api/scenes`: loads a listed model, or the configured scene if `name` is absent.
pub async fn select_scene(
    State(state): State<Arc<ConsoleState>>,
    JsonBody(SceneNameParam { name }): JsonBody<SceneNameParam>,
) -> Result<Json<Value>, HttpError> {
    let mut config = state.config.borrow().clone();
    let directory = &config.console.scene_directory;
    // Only listed names are opened, so that a request cannot reach outside the directory.
    if let Some(name) = &name
        && !find_models_in_background(directory.clone()).await?.contains(name)
    {
        return Err(HttpError::new(StatusCode::NOT_FOUND, format!("there is no scene {name:?}")));
    }
    let model_file = name.map(|name| directory.join(name));
    config.scene.replace_models(model_file);
    load_scene(&state, config, None).await
}

/// `POST /api/upload`: loads the model in the request's body.
pub async fn upload_scene(
    State(state): State<Arc<ConsoleState>>,
    Query(query): Query<UploadQuery>,
    request: Request,
) -> Result<Json<Value>, HttpError> {
    let permit = acquire_upload_permit(&state)?;
    let max_bytes = state.config.borrow().console.max_upload_bytes;
    let Upload { directory, model_file } =
        receive_upload(request, query, max_bytes).await.map_err(|error| error.into_http_error())?;

    let content_path = directory.get_content_path();
    let mut config = state.config.borrow().clone();
    config.scene.replace_models(Some(model_file));
    // The model may reference only the files that were uploaded with it.
    config.scene.search_directories = vec![content_path.clone()];
    drop(permit);
    load_scene(&state, config, Some(directory)).await.map_err(|error| {
        // The temporary directory means nothing to the client.
        let prefix = content_path.join("");
        HttpError::new(error.status, error.message.replace(&*prefix.to_string_lossy(), ""))
    })
}

/// Runs [`find_models`] on another thread, since the directory may be on a slow file server.
async fn find_models_in_background(directory: PathBuf) -> Result<Vec<String>, HttpError> {
    Ok(spawn_blocking(move || find_models(&directory)).await?)
}

/// Returns the sorted paths of the models below `directory`, relative to it and separated by `/`.
fn find_models(directory: &Path) -> Vec<String> {
    let Ok(root) = directory.canonicalize() else { return Vec::new() };
    let walk = WalkDir::new(&root).min_depth(1).max_depth(MAX_DEPTH).follow_links(true);
    // Files come first, so that a large subdirectory cannot use up the limit before them.
    let walk = walk.sort_by_key(|entry| entry.file_type().is_dir());
    let entries = walk.into_iter().filter_entry(|entry| is_listable(entry, &root));
    let mut names = Vec::new();
    for entry in entries.take(MAX_ENTRIES).flatten() {
        if entry.file_type().is_file() && Model::can_load(entry.path()) {
            let components = entry.relative_path().iter().map(|name| name.to_string_lossy());
            names.push(Vec::from_iter(components).join("/"));
        }
    }
    names.sort();
    names
}

/// Excludes hidden names, names that are not UTF-8, and symbolic links that lead outside `root`.
fn is_listable(entry: &DirEntry, root: &Path) -> bool {
    let is_visible = entry.file_name().to_str().is_some_and(|name| !name.starts_with('.'));
    is_visible && entry.path().canonicalize().is_ok_and(|target| target.starts_with(root))
}

fn acquire_upload_permit(state: &ConsoleState) -> Result<OwnedSemaphorePermit, HttpError> {
    let permit = state.upload_semaphore.clone().try_acquire_owned();
    permit.map_err(|_| HttpError::new(StatusCode::CONFLICT, "another model is being uploaded"))
}

/// Loads the scene of `config` in a separate task, which continues if the HTTP client disconnects.
/// `upload_directory` is deleted when the load ends.
async fn load_scene(
    state: &ConsoleState,
    config: Config,
    upload_directory: Option<UploadDirectory>,
) -> Result<Json<Value>, HttpError> {
    let client = state.client.clone();
    let task = tokio::spawn(async move {
        let mut files = control::read_scene_until_superseded(&client, config, |_| {}).await?;
        files.descriptor.is_transient = upload_directory.is_some();
        Ok::<_, HttpError>(control::load_scene(&client, files).await?)
    });
    let report = task.await??;
    state.invalidate_summary();
    Ok(Json(json!(report)))
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use cave_test_support::directory::TestDirectory;

    use super::*;

    fn create_files(names: &[&str]) -> TestDirectory {
        let directory = TestDirectory::empty();
        for name in names {
            directory.write(name, "");
        }
        directory
    }

    #[test]
    fn listing_has_sorted_models_down_to_the_depth_limit() {
        let directory = create_files(&["z.obj", "1/2/3/a.glb", "1/2/3/4/a.glb", "notes.doc"]);
        assert_eq!(find_models(directory.root()), ["1/2/3/a.glb", "z.obj"]);
    }

    #[test]
    fn listing_omits_hidden_entries_but_accepts_a_hidden_root() {
        let directory = create_files(&[".root/a.obj", ".root/.b.obj", ".root/.git/c.obj"]);
        assert_eq!(find_models(&directory.path(".root")), ["a.obj"]);
    }

    #[test]
    fn listing_follows_only_links_that_stay_inside_the_root() {
        let directory = create_files(&["root/inside/a.obj", "outside/b.obj"]);
        symlink(directory.path("root/inside"), directory.path("root/alias")).unwrap();
        symlink(directory.path("outside"), directory.path("root/outside")).unwrap();
        symlink(directory.path("outside/b.obj"), directory.path("root/b.obj")).unwrap();
        symlink(directory.path("missing.obj"), directory.path("root/dangling.obj")).unwrap();
        assert_eq!(find_models(&directory.path("root")), ["alias/a.obj", "inside/a.obj"]);
    }
}
