// Structs and constants shared with Rust. `crates/cave-render/src/shader_types.rs` declares the
// same structs, and a test there compares the field offsets by name.

// Pixels along each axis that one texel of the depth pyramid's finest level covers.
const DEPTH_TILE_SIZE = 4u;
// MSAA samples per pixel of the depth buffer.
override SAMPLE_COUNT: i32 = 1;

// Flags in the high byte of an object's colour override. The low three bytes are sRGB.
const HIDDEN = 1u << 24u;
// The object stays visible under `VISIBILITY_ISOLATE`.
const ISOLATED = 2u << 24u;
// The object is replaced by a transformed copy.
const MOVED = 4u << 24u;

// Values of `OverrideUniform.visibility_mode`.
const VISIBILITY_SHOW_ALL = 0u;
// Objects with `HIDDEN` or `MOVED` are culled.
const VISIBILITY_APPLY_FLAGS = 1u;
// Objects without `ISOLATED` are culled as well.
const VISIBILITY_ISOLATE = 2u;

// Values of `CullUniform.skip_visibility`. The first two equal the entry of `visible_last_frame`
// that they skip.
const SKIP_PREVIOUSLY_INVISIBLE = 0u;
const SKIP_PREVIOUSLY_VISIBLE = 1u;
const SKIP_NONE = 2u;

// Values of `GpuInstance.side_or_first_point` for a mesh.
const SIDE_BOTH = 0u;
const SIDE_FRONT = 1u;
const SIDE_BACK = 2u;

// Geometry is streamed in pages of this size.
const PAGE_BYTES = 524400u;
// The page of geometry that is not streamed.
const NO_PAGE = 0xffffffffu;

struct DrawIndexedIndirect {
    index_count: u32,
    instance_count: u32,
    first_index: u32,
    base_vertex: u32,
    first_instance: u32,
}

// Without multiview, the parameter of this name is removed from every entry point, which then reads
// this constant.
const eye_index = 0u;

// The cameras of one render pass. "Relative" positions have the first eye as their origin, so that
// f32 stays precise near the viewer in a large scene. Only a vertex's clip position then depends on
// the eye, which lets a GPU share the rest of its work.
struct ViewUniform {
    // For each eye.
    clip_from_relative: array<mat4x4f, 2>,
    // For the near, far and dynamic shadow map.
    shadow_from_relative: array<mat4x4f, 3>,
    // Maps clip-space (x, y, 1) to the world-space direction of the ray through that pixel.
    ray_from_clip: array<mat4x4f, 2>,
    // The first eye, in world space.
    eye_position: vec3f,
    // Extinction per metre.
    fog_density: f32,
    // Unit vector towards the sun.
    sun_direction: vec3f,
    exposure: f32,
    sun_color: vec3f,
    // A factor for the radiance of the built-in sky.
    sky_brightness: f32,
    second_eye_offset: vec3f,
    // Texel width of each shadow map in metres, or zero for a map that is unused.
    shadow_texel_sizes: vec3f,
    // The midpoint of the eyes, relative to the first eye.
    head_position: vec3f,
    // Limits of the angle that a point of a point cloud subtends at the head, in radians.
    min_point_angle: f32,
    max_point_angle: f32,
    // Relative to the head.
    wand_ray_start: vec3f,
    // Radius at the start.
    wand_ray_radius: f32,
    // From the start to the end.
    wand_ray_vector: vec3f,
    // Radius of the sphere at the end.
    wand_ray_tip_radius: f32,
    wand_ray_color: vec3f,
    // Maximum geometric error of a level of detail (LOD), per metre of distance from the head.
    lod_error_per_metre: f32,
    // Relative to the first eye. The scene is clipped on its positive side. Zero disables clipping.
    clip_plane: vec4f,
}

// The application's changes to the scene in this frame.
struct OverrideUniform {
    // Like `ViewUniform.clip_plane`, but in world space.
    clip_plane: vec4f,
    // The world-space origin of the application's instance positions.
    app_origin: vec3f,
    app_instance_count: u32,
    // Where the application's objects and meshes start in the scene's tables.
    first_app_object: u32,
    first_app_mesh: u32,
    // One of the `VISIBILITY_` constants.
    visibility_mode: u32,
}

struct GpuMaterial {
    base_color: vec4f,
    emissive: vec3f,
    // From the low byte: a bit for each texture slot that uses the second UV set; the array layer
    // of the base colour texture; metallic; roughness.
    flags: u32,
    normal_scale: f32,
    occlusion_strength: f32,
    alpha_cutoff: f32,
    // One byte for the array layer of each texture slot after the base colour.
    texture_layers: u32,
}

// A punctual light, as in KHR_lights_punctual.
struct GpuLight {
    position: vec3f,
    inverse_range_squared: f32,
    // Unit vector opposite to the direction of emission.
    reverse_direction: vec3f,
    // The spot attenuation is `saturate(cosine * cone_scale + cone_offset)`, squared.
    cone_scale: f32,
    color: vec3f,
    cone_offset: f32,
    is_directional: u32,
}

// An input of culling: a mesh with a transform.
struct GpuObject {
    // The rows of world_from_mesh.
    transform_rows: array<vec4f, 3>,
    group_index: u32,
    index_in_group: u32,
    // Upper bound of the transform's scale factor in any direction.
    max_scale: f32,
}

// An output of culling: a visible object. Vertex shaders read it as `InstanceInput`.
struct GpuInstance {
    transform_rows: array<vec4f, 3>,
    material_index: u32,
    // Packed like a vertex colour: the square roots of linear RGB, and the override's flags.
    color_override: u32,
    // For a mesh, one of the `SIDE_` constants. For a point cloud, its first point in its buffer.
    side_or_first_point: u32,
    // In metres.
    point_size: f32,
}

// The objects that share a mesh and a handedness. Bounds are in mesh space, and a sphere is stored
// as (centre, radius).
struct GpuMeshGroup {
    bounding_sphere: vec4f,
    // The group's half-open range in the LOD table, from fine to coarse.
    first_lod: u32,
    end_lod: u32,
    point_size: f32,
    // Nonzero if the objects are alpha blended, and therefore drawn in the CPU's sort order.
    is_transparent: u32,
    box_center: vec3f,
    // How far rasterization may extend beyond the projected box.
    margin_pixels: f32,
    box_half_extent: vec3f,
    // The error of the coarser clusters that replace this one, or negative if there are none.
    parent_error: f32,
    // The group's own errors are evaluated at the point of this sphere nearest to the head.
    lod_sphere: vec4f,
    // `parent_error` is evaluated at the point of this sphere nearest to the head.
    parent_lod_sphere: vec4f,
    material_index: u32,
    // The group that its objects draw from `parent_error` on, or zero if they draw nothing there.
    proxy_group: u32,
    // The point size by which a cloud qualifies for compute, or negative if it never does. Its LODs
    // are then followed by as many LODs for compute.
    compute_point_size: f32,
}

// One level of detail of a mesh group.
struct GpuLod {
    // Geometric error in mesh units.
    error: f32,
    draw_index: u32,
    // Equal to `first_bit` of that draw.
    first_bit: u32,
    // A point cloud's first point, or 0 for a mesh. It is not in the draw command, because
    // `vertex_index` omits an indirect draw's base vertex on Direct3D 12.
    first_point: u32,
    // The page that `first_point` is relative to, or `NO_PAGE`.
    point_page: u32,
    // How far it may extend beyond its group's box, in mesh units.
    box_margin: f32,
    group_index: u32,
}

// One mesh group at one level of detail.
struct GpuDraw {
    index_count: u32,
    first_index: u32,
    base_vertex: u32,
    // The half-open range of the group's objects in the visibility bit set.
    first_bit: u32,
    end_bit: u32,
    batch_index: u32,
    // The start of that batch in the draw table.
    batch_first_draw: u32,
    // The page that `first_index` and `base_vertex` are relative to, or `NO_PAGE`.
    page: u32,
    // Zero for a point cloud, whose command does not depend on its page's slot.
    vertices_per_page: u32,
    // Nonzero if `point_raster.wgsl` draws it. `index_count` is then its number of points.
    is_compute: u32,
}

// Consecutive objects that passed culling on the CPU.
struct GpuCandidateRange {
    first_object: u32,
    // The total length of all earlier ranges.
    first_candidate: u32,
}

// The parameters of one culling job. "Relative" positions have the head as their origin.
struct CullUniform {
    // Six for each frustum, relative to the head.
    planes: array<vec4f, 12>,
    head_position: vec3f,
    // Zero disables frustum culling.
    frustum_count: u32,
    // The maximum LOD error in metres is `lod_error_floor + lod_error_per_metre * distance`.
    lod_error_floor: f32,
    lod_error_per_metre: f32,
    range_count: u32,
    candidate_count: u32,
    // Debug colour overrides for objects that are inside, intersecting and outside the frusta.
    containment_colors: vec3u,
    // The length of the sorted list of transparent draws.
    transparent_count: u32,
    // For the left and the right eye.
    clip_from_relative: array<mat4x4f, 2>,
    // The size of each eye's depth buffer in pixels. Zero disables occlusion culling.
    viewport_size: vec2f,
    // Objects with a smaller ratio of radius to distance are culled.
    min_radius_per_distance: f32,
    // The angle in radians to which a point of a point cloud may be enlarged.
    min_point_angle: f32,
    // One of the `SKIP_` constants.
    skip_visibility: u32,
    // The length of the draw table.
    draw_count: u32,
    // Points that subtend less than this angle in radians are rasterized in compute.
    max_compute_point_angle: f32,
}

// The output pass's parameters for one eye's view of one facet.
struct OutputUniform {
    clip_from_room: mat4x4f,
    gain: vec3f,
    inverse_gamma: f32,
    // The projector's area in wall UV coordinates: lower left corner, then size.
    wall_area: vec4f,
    // The eye's viewport in the target, in pixels.
    viewport_origin: vec2f,
    inverse_viewport_size: vec2f,
    // A pixel belongs to this eye if `dot(pixel, interleave_mask) + interleave_parity` is even.
    interleave_mask: vec2u,
    interleave_parity: u32,
    // In eye separations: -0.5 for the left eye, 0 for mono, 0.5 for the right eye.
    eye_offset: f32,
    // One of the `PATTERN_` constants of `test_patterns.wgsl`, or zero for the scene.
    pattern: u32,
    frame_number: u32,
    // Of the overlay message, from 0 to 1.
    overlay_opacity: f32,
    aspect_ratio: f32,
    // Line spacing of the grid pattern, in metres.
    minor_grid_step: f32,
    major_grid_step: f32,
    // Background hue of the identify pattern, from 0 to 1.
    hue: f32,
}
