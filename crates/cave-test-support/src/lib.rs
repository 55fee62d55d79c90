//! Fixtures shared by the tests and benchmarks of every crate in the workspace.

pub mod assertions;
pub mod configs;
pub mod directory;
pub mod frame_code;
pub mod glb;
pub mod packets;
pub mod random;
pub mod samples;
pub mod statistics;
pub mod warps;
