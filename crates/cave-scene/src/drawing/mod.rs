//! What an application adds to the scene, and changes in it, for one frame.
//!
//! Applications call the methods of [`Drawing`], which records into a [`DrawList`]. Only the
//! renderer and ray picking read that list, so its layout is no part of the application API.

mod color_override;
mod draw_list;
mod prop;
mod recorder;
mod shape_library;

pub use self::color_override::ColorOverride;
pub use self::draw_list::{
    DrawList, DrawListError, Label, MAX_LABEL_CHARACTERS, PackedInstance, PartOverride,
    PartTransform, PickTarget,
};
pub use self::prop::{Prop, Shape};
pub use self::recorder::{DrawContext, Drawing};
pub use self::shape_library::{ShapeLibrary, ShapeRanges};
