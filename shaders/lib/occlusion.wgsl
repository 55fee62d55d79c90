// Occlusion culling: tests an object's bounding box against the depth drawn so far. Depth is
// reversed, so greater values are nearer.
//
// `gpu_culling.wgsl` includes this, and declares `params`, `depth_pyramid`, `left_depth`,
// `right_depth`, `BoundingSphere` and `LARGE_DISTANCE`.

// Relative tolerance for f32 rounding of a depth.
const DEPTH_TOLERANCE = 1e-3;
// A box that covers at most this many pixels is also tested against each depth sample.
const MAX_PIXELS_FOR_SAMPLE_TEST = 64.0;

// The pixel rectangle that a box may cover, and the box's nearest depth.
struct ScreenBounds {
    min_pixel: vec2f,
    max_pixel: vec2f,
    // `LARGE_DISTANCE` if the box crosses the near plane.
    nearest_depth: f32,
}

// Returns whether `object` is occluded for both eyes.
fn is_occluded(object: GpuObject, group: GpuMeshGroup, sphere: BoundingSphere) -> bool {
    return !is_visible(project_box(object, group, sphere, 0u), left_depth, 0u)
        && !is_visible(project_box(object, group, sphere, 1u), right_depth, 1u);
}

// Returns conservative screen bounds of the object's oriented bounding box.
fn project_box(
    object: GpuObject,
    group: GpuMeshGroup,
    sphere: BoundingSphere,
    eye_index: u32,
) -> ScreenBounds {
    let world_from_mesh = transpose(get_transform_rows(object));
    let clip_from_relative = params.clip_from_relative[eye_index];
    let relative_center = world_from_mesh * vec4f(group.box_center, 1.0) - params.head_position;
    let center = clip_from_relative * vec4f(relative_center, 1.0);
    let axis_x = clip_from_relative * vec4f(world_from_mesh[0] * group.box_half_extent.x, 0.0);
    let axis_y = clip_from_relative * vec4f(world_from_mesh[1] * group.box_half_extent.y, 0.0);
    let axis_z = clip_from_relative * vec4f(world_from_mesh[2] * group.box_half_extent.z, 0.0);
    // The box is padded for rounding, and for points that are enlarged to `min_point_angle`.
    let world_padding = sphere.padded_radius - sphere.radius
        + params.min_point_angle * (length(sphere.center) + sphere.radius);
    let clip_per_metre =
        abs(clip_from_relative[0]) + abs(clip_from_relative[1]) + abs(clip_from_relative[2]);
    let padding = clip_per_metre * world_padding;

    var min_ndc = vec3f(LARGE_DISTANCE);
    var max_ndc = vec3f(-LARGE_DISTANCE);
    for (var index = 0u; index < 8u; index++) {
        let signs = vec3f(vec3u(index, index >> 1u, index >> 2u) & vec3u(1u)) * 2.0 - 1.0;
        let corner = center + axis_x * signs.x + axis_y * signs.y + axis_z * signs.z;
        if corner.w - padding.w <= max(corner.z + padding.z, 0.0) {
            return ScreenBounds(vec2f(0.0), params.viewport_size, LARGE_DISTANCE);
        }
        let inverse_w = 1.0 / (corner.w + vec2f(-padding.w, padding.w));
        let min_clip = (corner - padding).xyz;
        let max_clip = (corner + padding).xyz;
        min_ndc = min(min_ndc, min(min_clip * inverse_w.x, min_clip * inverse_w.y));
        max_ndc = max(max_ndc, max(max_clip * inverse_w.x, max_clip * inverse_w.y));
    }

    let min_pixel = (vec2f(min_ndc.x, -max_ndc.y) * 0.5 + 0.5) * params.viewport_size;
    let max_pixel = (vec2f(max_ndc.x, -min_ndc.y) * 0.5 + 0.5) * params.viewport_size;
    return ScreenBounds(
        clamp(min_pixel - group.margin_pixels, vec2f(0.0), params.viewport_size),
        clamp(max_pixel + group.margin_pixels, vec2f(0.0), params.viewport_size),
        max_ndc.z * (1.0 + DEPTH_TOLERANCE),
    );
}

fn is_visible(bounds: ScreenBounds, depth_buffer: DepthTexture, eye_index: u32) -> bool {
    let size = bounds.max_pixel - bounds.min_pixel;
    return is_visible_in_pyramid(bounds, eye_index)
        && (bounds.nearest_depth == LARGE_DISTANCE
            || (size.x + 1.0) * (size.y + 1.0) > MAX_PIXELS_FOR_SAMPLE_TEST
            || is_visible_at_any_sample(bounds, depth_buffer));
}

// Tests `bounds` against the mip level at which it spans at most five texels along each axis.
fn is_visible_in_pyramid(bounds: ScreenBounds, eye_index: u32) -> bool {
    let first_tile = vec2u(min(bounds.min_pixel, params.viewport_size - 1.0)) / DEPTH_TILE_SIZE;
    let last_tile = vec2u(min(bounds.max_pixel, params.viewport_size - 1.0)) / DEPTH_TILE_SIZE;
    let span = last_tile - first_tile;
    let mip_level = min(
        firstLeadingBit(max(max(span.x, span.y), 2u)) - 1u,
        textureNumLevels(depth_pyramid) - 1u,
    );
    for (var row = first_tile.y >> mip_level; row <= last_tile.y >> mip_level; row++) {
        for (var column = first_tile.x >> mip_level; column <= last_tile.x >> mip_level; column++) {
            let farthest_depths = textureLoad(depth_pyramid, vec2u(column, row), mip_level);
            if farthest_depths[eye_index] <= bounds.nearest_depth {
                return true;
            }
        }
    }
    return false;
}

// Small-primitive culling: many distant objects cover no sample, even when nothing occludes them.
fn is_visible_at_any_sample(bounds: ScreenBounds, depth_buffer: DepthTexture) -> bool {
    for (var sample_index = 0; sample_index < SAMPLE_COUNT; sample_index++) {
        // The standard 4x MSAA pattern. With another count, a sample may be anywhere in its pixel.
        let sample_column = vec4f(1.0, 3.0, 0.0, 2.0)[sample_index & 3];
        let sample_offset = (vec2f(sample_column, f32(sample_index)) + 0.5) / 4.0;
        let max_offset = select(vec2f(1.0), sample_offset, SAMPLE_COUNT == 4);
        let min_offset = select(vec2f(0.0), sample_offset, SAMPLE_COUNT == 4);
        let first = vec2i(max(ceil(bounds.min_pixel - max_offset), vec2f(0.0)));
        let last = vec2i(min(floor(bounds.max_pixel - min_offset), params.viewport_size - 1.0));
        for (var row = first.y; row <= last.y; row++) {
            for (var column = first.x; column <= last.x; column++) {
                let depth = textureLoad(depth_buffer, vec2i(column, row), sample_index);
                if depth <= bounds.nearest_depth {
                    return true;
                }
            }
        }
    }
    return false;
}
