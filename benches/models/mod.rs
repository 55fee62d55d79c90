//! Generators of large model files. Each is deterministic, so results can be compared across runs.

mod assembly;
pub mod bim_city;
pub mod building;
pub mod cad_parts;
pub mod city;
pub mod forest;
mod material;
pub mod plant;
mod sampling;
pub mod scan;
mod shape;
