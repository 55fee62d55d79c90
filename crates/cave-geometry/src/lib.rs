//! The geometry of a CAVE: screens, cameras, frusta, bounds and clipping.
//!
//! Everything here is right-handed, in `f64`, with angles in radians. A camera looks along its own
//! -Z with +Y up. The crate has no dependency on configs, GPUs or clocks.
//!
//! ```
//! use cave_geometry::{Containment, Rectangle, Sphere};
//! use glam::dvec3;
//!
//! // The front wall of a 3 m room, seen from half a metre right of the centre.
//! let wall = Rectangle::from_corners(
//!     dvec3(-1.5, 0.0, -1.5),
//!     dvec3(1.5, 0.0, -1.5),
//!     dvec3(-1.5, 3.0, -1.5),
//! )?;
//! let camera = wall.camera(dvec3(0.5, 1.7, 0.0), 0.15, None);
//! assert!((camera.left + 0.2).abs() < 1e-12 && (camera.right - 0.1).abs() < 1e-12);
//!
//! let sphere = Sphere { center: dvec3(0.0, 1.5, -5.0), radius: 0.5 };
//! assert_eq!(camera.frustum().classify_sphere(&sphere), Containment::Inside);
//! # Ok::<(), cave_geometry::RectangleError>(())
//! ```
//!
//! # For a renderer of your own
//!
//! Each eye gets a camera for each wall. Rotating the head moves the eyes, but never rotates a
//! camera.
//!
//! ```
//! use cave_geometry::{Camera, Pose, Rectangle};
//! use glam::{DMat4, DQuat, DVec3, dvec3};
//!
//! // The floor, whose image ends 60 cm short of the back and has its top at the front wall.
//! let floor = Rectangle::from_corners(
//!     dvec3(-1.5, 0.0, 0.9),
//!     dvec3(1.5, 0.0, 0.9),
//!     dvec3(-1.5, 0.0, -1.5),
//! )?;
//! let head = Pose { position: dvec3(0.3, 1.7, 0.2), rotation: DQuat::from_rotation_y(0.5) };
//! for side in [-0.5, 0.5] {
//!     let eye = head.transform_point(DVec3::X * 0.063 * side);
//!     let camera = floor.camera(eye, 0.05, Some(100.0));
//!
//!     // For Vulkan, Direct3D, Metal and wgpu, with depth from 1 at the near plane to 0.
//!     let corner = camera.clip_from_world().project_point3(dvec3(1.5, 0.0, -1.5));
//!     assert!((corner.x - 1.0).abs() < 1e-9 && (corner.y - 1.0).abs() < 1e-9);
//!
//!     // For OpenGL: `glFrustum` takes these as they are.
//!     let view: DMat4 = camera.view_from_world();
//!     let Camera { left, right, near, .. } = camera;
//!     let corner = view.transform_point3(dvec3(1.5, 0.0, -1.5));
//!     assert!(left < 0.0 && (corner.x * near / -corner.z - right).abs() < 1e-9);
//! }
//! # Ok::<(), cave_geometry::RectangleError>(())
//! ```

mod bounds;
mod camera;
pub mod clip;
mod frustum;
mod heading;
mod pose;
mod projective;
mod rectangle;
mod similarity;
mod surface;
#[cfg(test)]
mod tests;
mod triangle;

pub use bounds::{Aabb, Sphere};
pub use camera::{Camera, Projection};
pub use frustum::{Containment, Frustum, Plane, Side};
pub use heading::extract_heading;
pub use pose::Pose;
pub use projective::homography;
pub use rectangle::{Rectangle, RectangleError};
pub use similarity::Similarity;
pub use surface::{Slab, Surface};
pub use triangle::meet_triangle;
