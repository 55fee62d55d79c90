#![doc = include_str!("../docs/applications.md")]

#[doc(inline)]
pub use cave_cluster::app::{
    App, Button, Drawing, Hit, Input, ModelRevision, Part, Prop, Shape, Viewer, Viewpoint,
};
#[doc(inline)]
pub use cave_cluster::app_harness::AppHarness;
