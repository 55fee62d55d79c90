//! The stable API for applications. `cave_node::app` re-exports it, with the guide.

mod input;
mod viewer;

use serde::Serialize;
use serde::de::DeserializeOwned;

#[doc(inline)]
pub use cave_room::config::{Button, Viewpoint};
#[doc(inline)]
pub use cave_scene::{Drawing, Part, Prop, Shape};
pub use input::Input;
pub(crate) use input::UpdateEvents;
pub use viewer::Viewer;

#[doc(inline)]
pub use crate::navigation::{Hit, ModelRevision};

/// An application's complete state, which serialises to at most 16 MiB.
///
/// Both methods run on a copy that has just been deserialised, on the leader too. Nothing outside
/// the serialised form persists between calls, so any node can take over as leader.
pub trait App: Default + Serialize + DeserializeOwned {
    /// The commands that an operator can send with `cave tell` or the console's buttons.
    const COMMANDS: &[&str] = &[];
    /// The maximum number of props and lines in a frame, up to one million. A model counts once for
    /// each of its materials, and a shifted part once for each of its mesh clusters.
    const MAX_OBJECTS: usize = 50_000;
    /// Whether props cast shadows, for which they are drawn a second time.
    const SHADOWS: bool = true;
    /// Whether the picking data of a large scene is built in the background when a ray first needs
    /// it, instead of while the scene loads. This shortens loading, but [`Input::pick`] misses the
    /// scene until [`Input::can_pick`] returns true.
    const LAZY_PICKING: bool = false;
    /// Whether the application draws nothing until a button is pressed or a command is sent, and
    /// does not animate. The simulator then redraws only on input and starts without a wand, and
    /// `cave render` and `cave bench` give it no parts, viewpoints or picking data.
    const EVENT_DRIVEN: bool = false;
    /// An id that all compatible builds of the application share. Nodes accept each other if their
    /// ids are equal, so change it whenever the state's layout or `draw` changes. With `None`, the
    /// id is the type's name and a hash of the executable, so all nodes must run the same build.
    const STABLE_ID: Option<&str> = None;

    /// Returns the file name and contents of each [`Shape::Model`], in index order. With
    /// `include_bytes!`, every node is guaranteed to have the same files.
    fn models() -> Vec<(&'static str, Vec<u8>)> {
        Vec::new()
    }

    /// Returns the one of [`Self::COMMANDS`] whose tool is selected, for the console and
    /// `cave status`.
    fn selected_tool(&self) -> Option<&'static str> {
        None
    }

    /// Advances the state. It runs once per frame, on the leader only, so it may use random numbers,
    /// clocks and files. The room waits for it; after 2 s, another node takes over as leader.
    fn update(&mut self, input: &mut Input);

    /// Draws the state. It runs once per frame on every node, and must depend only on `self` and
    /// `scene`.
    fn draw(&self, scene: &mut Drawing);
}
