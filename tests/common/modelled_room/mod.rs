//! Real node processes on displays that the test Vulkan layer models, for tests and benchmarks.
//!
//! The layer is `crates/cave-present/test_layer`. Frames are identified by the pixels that it logs,
//! independently of what the nodes report.

pub mod frames;
pub mod layer;
pub mod logs;
pub mod room;
