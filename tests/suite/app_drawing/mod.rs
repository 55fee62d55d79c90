//! An application's draw calls, compared with computed pixels and ray intersections.

pub mod fixture;
mod parts;
mod props;
mod sections;
