//! A type-erased [`App`], so that the rest of the program is compiled once for all applications.
//!
//! An error or a panic in the application never stops the room. It discards that frame's update
//! or the rest of its drawing, and is logged once.

#[cfg(test)]
mod tests;

use std::any::Any;
use std::collections::BTreeSet;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use cave_room::config::SunSettings;
use cave_room::file_io::InputError;
use cave_scene::{DrawContext, DrawList, DrawListError, ShapeLibrary};

use crate::app::{App, Drawing, Input, UpdateEvents};
use crate::frame::{FrameState, Snapshot};
use crate::navigation::{NavigationInput, NavigationState, compute_pointer_pose};

/// The number of distinct errors that are logged, since a message can differ in every frame.
const MAX_LOGGED_ERRORS: usize = 10;
/// The draw list's origin moves in steps of this many metres, so that a static prop is rounded to
/// `f32` in the same way from frame to frame, and does not jitter.
const ORIGIN_GRID_SPACING: f64 = 64.0;
/// The number of hexadecimal digits of the executable's hash in an application's identity.
const BUILD_HASH_DIGITS: usize = 8;

/// The executable cannot be read, so nodes cannot check that they run the same build.
#[derive(Debug, thiserror::Error)]
#[error("cannot read the executable to compute its build hash; make it readable by this user")]
pub struct BuildHashError(#[source] io::Error);

#[derive(Debug, thiserror::Error)]
enum AppError {
    #[error("the state cannot be serialised: {0}")]
    Serialize(String),
    #[error(
        "the state cannot be deserialised; remove serde's `untagged`, `tag`, `flatten` and \
         `skip_serializing_if` attributes"
    )]
    Deserialize,
    #[error("the serialised state exceeds the limit of {} MiB", Snapshot::MAX_BYTES >> 20)]
    StateTooLarge,
    #[error("panicked: {0:.300}")]
    Panic(String),
    #[error(transparent)]
    DrawList(DrawListError),
}

/// The application that this process runs.
pub struct DynApp {
    type_name: &'static str,
    stable_id: Option<&'static str>,
    /// The value of [`App::COMMANDS`].
    pub commands: &'static [&'static str],
    /// The value of [`App::EVENT_DRIVEN`].
    pub is_event_driven: bool,
    pub(crate) has_lazy_picking: bool,
    shape_library: LazyLock<Result<Arc<ShapeLibrary>, InputError>>,
    update_state: fn(&[u8], &mut Input) -> Result<Vec<u8>, AppError>,
    draw_state: fn(&[u8], &mut Drawing) -> Result<(), AppError>,
    /// The errors that have been logged, since most would recur in every frame.
    errors: Mutex<BTreeSet<String>>,
}

impl DynApp {
    /// Erases the type `A`. The result is never freed.
    pub fn new<A: App>() -> &'static Self {
        Box::leak(Box::new(Self {
            type_name: std::any::type_name::<A>(),
            stable_id: A::STABLE_ID,
            commands: A::COMMANDS,
            is_event_driven: A::EVENT_DRIVEN,
            has_lazy_picking: A::LAZY_PICKING,
            shape_library: LazyLock::new(validate_and_load_shapes::<A>),
            update_state: update_state::<A>,
            draw_state: draw_state::<A>,
            errors: Mutex::default(),
        }))
    }

    /// Returns the text that nodes compare in their handshake. Two builds of an application can
    /// draw differently, so it includes the executable's hash unless [`App::STABLE_ID`] is set.
    pub fn compute_identity(&self) -> Result<String, BuildHashError> {
        self.format_identity(cave_scene::compute_build_hash)
    }

    fn format_identity(
        &self,
        compute_build_hash: impl FnOnce() -> io::Result<blake3::Hash>,
    ) -> Result<String, BuildHashError> {
        if let Some(stable_id) = self.stable_id {
            return Ok(stable_id.into());
        }
        let build_hash = compute_build_hash().map_err(BuildHashError)?;
        Ok(format!("{}, build {}", self.type_name, &build_hash.to_hex()[..BUILD_HASH_DIGITS]))
    }

    /// Returns the meshes of the application's shapes. Fails if one of its models cannot be loaded,
    /// or if its default state cannot be serialised and deserialised.
    pub fn validate(&self) -> Result<&ShapeLibrary, InputError> {
        self.shape_library.as_deref().map_err(|error| InputError::new(error.to_string()))
    }

    /// Runs [`App::update`] on the state in `previous`, and returns the new state. If the update
    /// fails, it returns `previous` and leaves `navigation` unchanged.
    pub(crate) fn update(
        &self,
        previous: &Snapshot,
        navigation_input: &NavigationInput,
        navigation: &mut NavigationState,
        sun_changes: &mut SunSettings,
        events: UpdateEvents,
    ) -> Snapshot {
        let mut updated_navigation = *navigation;
        let mut updated_sun_changes = *sun_changes;
        let mut input =
            Input::new(navigation_input, &mut updated_navigation, &mut updated_sun_changes, events);
        match catch_panic(|| (self.update_state)(&previous.bytes, &mut input)) {
            Ok(bytes) => {
                *navigation = updated_navigation;
                *sun_changes = updated_sun_changes;
                if bytes == previous.bytes { previous.clone() } else { Snapshot::from_bytes(bytes) }
            }
            Err(error) => {
                self.log_error("update", &error);
                previous.clone()
            }
        }
    }

    /// Runs [`App::draw`] on the state in `snapshot`, and replaces the contents of `draw_list`.
    pub fn draw(&self, snapshot: &Snapshot, frame: &FrameState, draw_list: &mut DrawList) {
        let Ok(shape_library) = &*self.shape_library else { return };
        let room = frame.navigation.world_from_room;
        let pointer = compute_pointer_pose(frame.head.pose, frame.navigation.wand);
        let context = DrawContext {
            time: frame.time.as_secs_f64(),
            head: room.transform_pose(frame.head.pose),
            wand: room.transform_pose(pointer),
            scale: room.scale,
            origin: (room.pose.position / ORIGIN_GRID_SPACING).round() * ORIGIN_GRID_SPACING,
        };
        let result = draw_list.record(shape_library, context, |drawing| {
            catch_panic(|| (self.draw_state)(&snapshot.bytes, drawing))
        });
        if let Err(error) = result {
            self.log_error("draw", &error);
        }
        if let Some(error) = draw_list.error {
            self.log_error("draw", &AppError::DrawList(error));
        }
    }

    /// Returns the application's errors that have been logged.
    pub fn errors(&self) -> Vec<String> {
        self.errors.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    fn log_error(&self, method_name: &str, error: &AppError) {
        let message = format!("in the application's `{method_name}`: {error}");
        let mut errors = self.errors.lock().unwrap_or_else(PoisonError::into_inner);
        if errors.len() < MAX_LOGGED_ERRORS && !errors.contains(&message) {
            tracing::warn!("{message}");
            errors.insert(message);
        }
    }
}

fn validate_and_load_shapes<A: App>() -> Result<Arc<ShapeLibrary>, InputError> {
    serialize_state(&A::default())
        .and_then(|bytes| deserialize_state::<A>(&bytes))
        .map_err(|error| InputError::new(format!("in the application: {error}")))?;
    Ok(Arc::new(ShapeLibrary::new(A::models(), A::MAX_OBJECTS, A::SHADOWS)?))
}

fn serialize_state<A: App>(app: &A) -> Result<Vec<u8>, AppError> {
    postcard::to_vec(app).map_err(|error| AppError::Serialize(error.to_string()))
}

/// Returns `None` for the empty snapshot that precedes the first update. Followers must not
/// substitute `A::default()`, which could differ from the leader's.
fn deserialize_state<A: App>(bytes: &[u8]) -> Result<Option<A>, AppError> {
    match postcard::from_bytes_exact(bytes) {
        Ok(app) => Ok(Some(app)),
        Err(_) if bytes.is_empty() => Ok(None),
        Err(_) => Err(AppError::Deserialize),
    }
}

fn update_state<A: App>(previous_bytes: &[u8], input: &mut Input) -> Result<Vec<u8>, AppError> {
    let mut app = deserialize_state::<A>(previous_bytes)?.unwrap_or_default();
    app.update(input);
    let tool = app.selected_tool();
    input.set_tool_index(A::COMMANDS.iter().position(|&command| Some(command) == tool));
    let bytes = serialize_state(&app)?;
    if bytes.len() > Snapshot::MAX_BYTES {
        return Err(AppError::StateTooLarge);
    }
    // No later update could repair a state that cannot be deserialised, so it is rejected now.
    if bytes != previous_bytes {
        deserialize_state::<A>(&bytes)?;
    }
    Ok(bytes)
}

fn draw_state<A: App>(bytes: &[u8], drawing: &mut Drawing) -> Result<(), AppError> {
    if let Some(app) = deserialize_state::<A>(bytes)? {
        app.draw(drawing);
    }
    Ok(())
}

fn catch_panic<T>(call: impl FnOnce() -> Result<T, AppError>) -> Result<T, AppError> {
    catch_unwind(AssertUnwindSafe(call))
        .unwrap_or_else(|payload| Err(AppError::Panic(extract_panic_message(&*payload).into())))
}

fn extract_panic_message(payload: &(dyn Any + Send)) -> &str {
    match payload.downcast_ref::<String>() {
        Some(message) => message,
        None => payload.downcast_ref::<&str>().copied().unwrap_or_default(),
    }
}
