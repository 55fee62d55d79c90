//! The simulator's additions to a frame. A wall always draws with the default options.

use cave_geometry::Rectangle;
use cave_room::warp::CameraSource;
use cave_scene::{ColorOverride, OrbitingObject};

/// Changes to one call of [`Renderer::draw`](crate::Renderer::draw).
#[derive(Clone, Copy, Default)]
pub struct DebugOptions<'a> {
    /// Replaces the camera source of every output.
    pub camera_source: Option<CameraSource>,
    /// Additional rectangles to draw.
    pub textured_quads: &'a [TexturedQuad<'a>],
    /// Draws only `textured_quads`, against [`BACKDROP_COLOR`](crate::BACKDROP_COLOR).
    pub hide_scene: bool,
    /// Replaces the scene's orbiting objects. The count, the meshes and the handedness of the
    /// transforms must be those of the scene.
    pub orbiting_objects: Option<&'a [OrbitingObject]>,
    /// Overrides object colours. Unlike the other options, these persist in later frames, because
    /// writing them takes time in proportion to the object count.
    pub object_colors: Option<ObjectColors<'a>>,
}

/// An image on a rectangle.
#[derive(Clone, Copy)]
pub struct TexturedQuad<'a> {
    /// In world space.
    pub rectangle: Rectangle,
    /// The image, which is sampled without mipmaps.
    pub texture: &'a wgpu::TextureView,
}

/// A change of the objects' override colours.
#[derive(Clone, Copy)]
pub enum ObjectColors<'a> {
    /// Sets the colours of consecutive objects, in the order that
    /// [`Renderer::object_count`](crate::Renderer::object_count) describes.
    Range {
        /// The index of the object that gets the first colour.
        first_object: u32,
        /// One colour for each object.
        colors: &'a [ColorOverride],
    },
    /// Colours every object by the result of frustum culling.
    ByCullResult {
        /// The source of the frustum, which is that of a mono view.
        camera_source: CameraSource,
        /// The colour of objects that are entirely inside the frustum.
        inside: ColorOverride,
        /// The colour of objects that intersect its boundary.
        intersecting: ColorOverride,
        /// The colour of culled objects.
        outside: ColorOverride,
    },
}
