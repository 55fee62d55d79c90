// Frustum culling, occlusion culling and LOD selection for the candidates that passed culling on
// the CPU, followed by stream compaction into indirect draws.
//
// Each visible object sets one bit, at an index fixed by its draw and its index in its group. The
// rank of that bit (the number of set bits before it) is the object's instance index. Unlike an
// atomic append, this yields the same order in every frame and on every wall, so coplanar faces
// cannot flicker. The bit set starts with one bit for each draw, which compacts the non-empty draws
// in the same way.
//
// `cull_objects` also appends to work lists, and the later steps are dispatched over those, so their
// cost depends on what is visible. The order within a list affects no output.
//
// Dispatch order: `cull_objects`; `write_dispatch_sizes`; the three `prefix_sum_` steps;
// `write_instances`; `write_commands`; `clear_dirty_blocks`; `write_transparent_draws`. Each may use
// at most eight storage buffers, which is WebGPU's baseline.

const WORKGROUP_SIZE = 256u;
// The LOD index of an object that is not drawn.
const CULLED = 0xffffffffu;
// Tolerance for f32 rounding, relative to the distances involved.
const DISTANCE_TOLERANCE = 2e-6;
const SQRT_3 = 1.7320508;
// A finite substitute for infinity.
const LARGE_DISTANCE = 1e30;
// An entry of `transparent_draws` has an object index below this bit, and a `SIDE_` constant above.
const TRANSPARENT_SIDE_SHIFT = 30u;
const TRANSPARENT_OBJECT_MASK = (1u << TRANSPARENT_SIDE_SHIFT) - 1u;
// The entry of `page_table` for a page that is not on the GPU.
const NO_SLOT = 0xffffffffu;
const POINTS_PER_PAGE = PAGE_BYTES / 16u;
const INDICES_PER_PAGE = PAGE_BYTES / 2u;

struct DrawOutput {
    object_count: atomic<u32>,
    triangle_count: atomic<u32>,
    point_count: atomic<u32>,
    commands: array<DrawIndexedIndirect>,
}

struct WorkLists {
    block_count: atomic<u32>,
    draw_count: atomic<u32>,
    object_count: atomic<u32>,
    // Three arrays: the dirty blocks of the bit set, the indices of the visible draws, and an object
    // index and a LOD index for each visible object.
    entries: array<u32>,
}

// Relative to the head.
struct BoundingSphere {
    center: vec3f,
    radius: f32,
    // The radius plus the rounding tolerance.
    padded_radius: f32,
}

@group(0) @binding(0) var<uniform> params: CullUniform;
@group(0) @binding(1) var<storage> candidate_ranges: array<GpuCandidateRange>;
// Sorted back to front.
@group(0) @binding(2) var<storage> transparent_draws: array<u32>;
// For each object, 1 if it passed its last occlusion test or is a large occluder, and otherwise 0.
@group(0) @binding(3) var<storage, read_write> visible_last_frame: array<u32>;
@group(0) @binding(4) var depth_pyramid: texture_2d<f32>;
@group(0) @binding(5) var left_depth: DepthTexture;
@group(0) @binding(6) var right_depth: DepthTexture;

@group(1) @binding(0) var<storage> objects: array<GpuObject>;
@group(1) @binding(1) var<storage> mesh_groups: array<GpuMeshGroup>;
@group(1) @binding(2) var<storage> lods: array<GpuLod>;
@group(1) @binding(3) var<storage> draws: array<GpuDraw>;
// The words of the bit set, followed by a mask of dirty blocks for each superblock.
@group(1) @binding(4) var<storage, read_write> visibility_bits: array<atomic<u32>>;
// Three arrays of exclusive prefix sums of set bits: for each word within its block, for each block
// within its superblock, and for each superblock.
@group(1) @binding(5) var<storage, read_write> prefix_sums: array<u32>;
@group(1) @binding(6) var<storage, read_write> work_lists: WorkLists;
@group(1) @binding(7) var<storage, read_write> instances: array<GpuInstance>;
@group(1) @binding(8) var<storage, read_write> draw_output: DrawOutput;
// The number of commands in each batch.
@group(1) @binding(9) var<storage, read_write> command_counts: array<atomic<u32>>;
@group(1) @binding(10) var<storage, read_write> color_overrides: array<u32>;
@group(1) @binding(11) var<uniform> overrides: OverrideUniform;
// The arguments of an indirect dispatch for each work list.
@group(1) @binding(12) var<storage, read_write> dispatch_sizes: array<array<u32, 3>, 3>;
// For each page, row by row, its slot within its pool, or `NO_SLOT`.
@group(1) @binding(13) var page_table: texture_2d<u32>;

// Returns the object index of a candidate, by binary search in `candidate_ranges`.
fn find_object_index(candidate_index: u32) -> u32 {
    var start = 0u;
    var end = params.range_count;
    while end - start > 1u {
        let middle = (start + end) / 2u;
        if candidate_ranges[middle].first_candidate <= candidate_index {
            start = middle;
        } else {
            end = middle;
        }
    }
    let range = candidate_ranges[start];
    return range.first_object + candidate_index - range.first_candidate;
}

// Returns the transpose of world_from_mesh.
fn get_transform_rows(object: GpuObject) -> mat3x4f {
    return mat3x4f(object.transform_rows[0], object.transform_rows[1], object.transform_rows[2]);
}

// Transforms `mesh_sphere`, given as (centre, radius), to head-relative world space.
fn transform_sphere(object: GpuObject, mesh_sphere: vec4f) -> BoundingSphere {
    let world_center = vec4f(mesh_sphere.xyz, 1.0) * get_transform_rows(object);
    let radius = mesh_sphere.w * object.max_scale;
    let magnitude = length(world_center) + length(params.head_position) + radius;
    return BoundingSphere(
        world_center - params.head_position,
        radius,
        radius + DISTANCE_TOLERANCE * magnitude,
    );
}

// Returns the signed distance from `point` to the nearest plane of the frustum that contains it
// most deeply. It is negative outside all frusta. The two eyes' frusta are off-axis and cross at
// the wall, so each is tested with all six of its own planes.
fn compute_frustum_distance(point: vec3f) -> f32 {
    var max_distance = select(-LARGE_DISTANCE, LARGE_DISTANCE, params.frustum_count == 0u);
    for (var frustum_index = 0u; frustum_index < params.frustum_count; frustum_index++) {
        var min_distance = LARGE_DISTANCE;
        for (var plane_index = 0u; plane_index < 6u; plane_index++) {
            let plane = params.planes[6u * frustum_index + plane_index];
            min_distance = min(min_distance, dot(plane, vec4f(point, 1.0)));
        }
        max_distance = max(max_distance, min_distance);
    }
    return max_distance;
}

// Returns the maximum LOD error in mesh units at the point of `mesh_sphere` nearest to the head.
// It depends on the head position alone, so adjacent walls select the same LOD.
fn compute_max_error(object: GpuObject, mesh_sphere: vec4f) -> f32 {
    let sphere = transform_sphere(object, mesh_sphere);
    let distance = max(length(sphere.center) - sphere.radius, 0.0);
    let world_error = params.lod_error_floor + params.lod_error_per_metre * distance;
    return world_error / max(object.max_scale, 1e-20);
}

// Returns whether the application hides the object, or clips all of it.
fn is_hidden_by_app(object_index: u32, sphere: BoundingSphere) -> bool {
    if overrides.visibility_mode != VISIBILITY_SHOW_ALL {
        let flags = color_overrides[object_index];
        let is_isolating = overrides.visibility_mode == VISIBILITY_ISOLATE;
        if (flags & (HIDDEN | MOVED)) != 0u || (is_isolating && (flags & ISOLATED) == 0u) {
            return true;
        }
    }
    // The clip plane does not apply to the application's own instances.
    return object_index < overrides.first_app_object
        && dot(overrides.clip_plane, vec4f(sphere.center + params.head_position, 1.0))
            > sphere.padded_radius;
}

fn is_occlusion_culling_enabled() -> bool {
    return params.viewport_size.x > 0.0;
}

// Returns the index of the coarsest LOD within the error limit, or `CULLED`.
fn select_lod(object_index: u32, object: GpuObject) -> u32 {
    var group_index = object.group_index;
    let parent_error = mesh_groups[group_index].parent_error;
    var max_error = compute_max_error(object, mesh_groups[group_index].parent_lod_sphere);
    if parent_error >= 0.0 && parent_error <= max_error {
        // A proxy's LOD sphere is the parent sphere of the meshes that it replaces.
        group_index = mesh_groups[group_index].proxy_group;
        if group_index == 0u {
            return CULLED;
        }
    } else {
        max_error = compute_max_error(object, mesh_groups[group_index].lod_sphere);
    }
    var group = mesh_groups[group_index];
    if lods[group.first_lod].error > max_error {
        return CULLED;
    }
    var lod_index = group.end_lod - 1u;
    while lods[lod_index].error > max_error {
        lod_index--;
    }

    let box_margin = lods[lod_index].box_margin;
    group.box_half_extent += box_margin;
    let sphere = transform_sphere(object, group.bounding_sphere + vec4f(vec3f(0.0), SQRT_3 * box_margin));
    if is_hidden_by_app(object_index, sphere)
        || sphere.radius < params.min_radius_per_distance * length(sphere.center)
        || compute_frustum_distance(sphere.center) < -sphere.padded_radius
        || (is_occlusion_culling_enabled() && is_occluded(object, group, sphere))
    {
        return CULLED;
    }
    let point_angle = compute_point_angle(group.compute_point_size * object.max_scale, sphere);
    let uses_compute = group.compute_point_size >= 0.0 && point_angle < params.max_compute_point_angle;
    return lod_index + select(0u, group.end_lod - group.first_lod, uses_compute);
}

// Returns false for `CULLED`. The proxy of a transparent object is opaque.
fn is_blended(lod_index: u32) -> bool {
    return lod_index != CULLED && mesh_groups[lods[lod_index].group_index].is_transparent != 0u;
}

// Returns the largest angle that a point of `point_size` metres in `sphere` subtends at the head.
fn compute_point_angle(point_size: f32, sphere: BoundingSphere) -> f32 {
    return max(point_size / max(length(sphere.center) - sphere.radius, 1e-20), params.min_point_angle);
}

// Returns the slot of `page`, or 0 for `NO_PAGE`.
fn get_page_slot(page: u32) -> u32 {
    if page == NO_PAGE {
        return 0u;
    }
    let width = textureDimensions(page_table).x;
    return textureLoad(page_table, vec2u(page % width, page / width), 0).x;
}

// Returns the index in `work_lists.entries` of the visible draw with `list_index`.
fn get_draw_entry_index(list_index: u32) -> u32 {
    return get_superblock_count() * BLOCKS_PER_SUPERBLOCK + list_index;
}

// Returns the index in `work_lists.entries` of the visible object with `list_index`.
fn get_object_entry_index(list_index: u32) -> u32 {
    return get_draw_entry_index(params.draw_count) + 2u * list_index;
}

fn add_visible_object(object_index: u32, index_in_group: u32, lod_index: u32) {
    let entry_index = get_object_entry_index(atomicAdd(&work_lists.object_count, 1u));
    work_lists.entries[entry_index] = object_index;
    work_lists.entries[entry_index + 1u] = lod_index;
    set_visibility_bit(lods[lod_index].first_bit + index_in_group);
    let draw_index = lods[lod_index].draw_index;
    if set_visibility_bit(draw_index) {
        let list_index = atomicAdd(&work_lists.draw_count, 1u);
        work_lists.entries[get_draw_entry_index(list_index)] = draw_index;
    }
}

// One invocation for each candidate.
@compute @workgroup_size(256)
fn cull_objects(@builtin(global_invocation_id) invocation: vec3u) {
    let candidate_index = invocation.x;
    if candidate_index >= params.candidate_count {
        return;
    }
    let object_index = find_object_index(candidate_index);
    let updates_visibility = is_occlusion_culling_enabled() || params.min_radius_per_distance > 0.0;
    let belongs_to_pass = params.skip_visibility == SKIP_NONE
        || visible_last_frame[object_index] != params.skip_visibility;
    if belongs_to_pass || updates_visibility {
        let object = objects[object_index];
        let selected_lod = select_lod(object_index, object);
        let lod_index = select(selected_lod, CULLED, is_blended(selected_lod));
        if updates_visibility {
            visible_last_frame[object_index] = u32(lod_index != CULLED);
        }
        if belongs_to_pass && lod_index != CULLED {
            add_visible_object(object_index, object.index_in_group, lod_index);
        }
    }
}

fn compute_dispatch_size(item_count: u32) -> array<u32, 3> {
    return array((item_count + WORKGROUP_SIZE - 1u) / WORKGROUP_SIZE, 1u, 1u);
}

// A single invocation.
@compute @workgroup_size(1)
fn write_dispatch_sizes() {
    dispatch_sizes[0] = compute_dispatch_size(atomicLoad(&work_lists.block_count));
    dispatch_sizes[1] = compute_dispatch_size(atomicLoad(&work_lists.draw_count));
    dispatch_sizes[2] = compute_dispatch_size(atomicLoad(&work_lists.object_count));
}

fn add_draw_stats(object_count: u32, triangle_count: u32) {
    atomicAdd(&draw_output.object_count, object_count);
    atomicAdd(&draw_output.triangle_count, triangle_count);
}

// Converts a packed sRGB colour to the encoding of vertex colours: the square roots of linear RGB.
fn encode_vertex_color(packed_srgb: u32) -> u32 {
    let srgb = unpack4x8unorm(packed_srgb);
    let linear = select(
        pow((srgb.rgb + 0.055) / 1.055, vec3f(2.4)),
        srgb.rgb / 12.92,
        srgb.rgb <= vec3f(0.04045),
    );
    return pack4x8unorm(vec4f(sqrt(linear), srgb.a));
}

fn create_instance(object_index: u32, lod_index: u32, side_or_first_point: u32) -> GpuInstance {
    let object = objects[object_index];
    return GpuInstance(
        object.transform_rows,
        mesh_groups[lods[lod_index].group_index].material_index,
        encode_vertex_color(color_overrides[object_index]),
        side_or_first_point,
        object.max_scale * mesh_groups[object.group_index].point_size,
    );
}

// One invocation for each visible object.
@compute @workgroup_size(256)
fn write_instances(@builtin(global_invocation_id) invocation: vec3u) {
    if invocation.x >= atomicLoad(&work_lists.object_count) {
        return;
    }
    let entry_index = get_object_entry_index(invocation.x);
    let object_index = work_lists.entries[entry_index];
    let lod_index = work_lists.entries[entry_index + 1u];
    let bit = lods[lod_index].first_bit + objects[object_index].index_in_group;
    // A mesh's `first_point` equals `SIDE_BOTH`.
    let first_point = lods[lod_index].first_point + POINTS_PER_PAGE * get_page_slot(lods[lod_index].point_page);
    instances[count_bits_before(bit) - atomicLoad(&work_lists.draw_count)] =
        create_instance(object_index, lod_index, first_point);
}

// One invocation for each visible draw.
@compute @workgroup_size(256)
fn write_commands(@builtin(global_invocation_id) invocation: vec3u) {
    let visible_draw_count = atomicLoad(&work_lists.draw_count);
    if invocation.x >= visible_draw_count {
        return;
    }
    let draw_index = work_lists.entries[get_draw_entry_index(invocation.x)];
    let draw = draws[draw_index];
    let first_rank = count_bits_before(draw.first_bit);
    let instance_count = count_bits_before(draw.end_bit) - first_rank;
    let index_in_batch = count_bits_before(draw_index) - count_bits_before(draw.batch_first_draw);
    // A page is absent only if the CPU has found it outside the frusta, by tighter bounds.
    let slot = get_page_slot(draw.page);
    let index_count = select(draw.index_count, 0u, slot == NO_SLOT);
    let offset_slot = select(slot, 0u, slot == NO_SLOT || draw.vertices_per_page == 0u);
    draw_output.commands[draw.batch_first_draw + index_in_batch] = DrawIndexedIndirect(
        index_count,
        instance_count,
        draw.first_index + offset_slot * INDICES_PER_PAGE,
        draw.base_vertex + offset_slot * draw.vertices_per_page,
        first_rank - visible_draw_count,
    );
    atomicAdd(&command_counts[draw.batch_index], 1u);
    add_draw_stats(instance_count, select(instance_count * (index_count / 3u), 0u, draw.is_compute != 0u));
    if draw.is_compute != 0u {
        atomicAdd(&draw_output.point_count, instance_count * index_count);
    }
}

// One invocation for each entry of `transparent_draws`. Each has its own instance and command,
// stored after the opaque ones, so that the sort order is preserved.
@compute @workgroup_size(256)
fn write_transparent_draws(@builtin(global_invocation_id) invocation: vec3u) {
    let index = invocation.x;
    if index >= params.transparent_count {
        return;
    }
    let object_index = transparent_draws[index] & TRANSPARENT_OBJECT_MASK;
    let side = transparent_draws[index] >> TRANSPARENT_SIDE_SHIFT;
    let object = objects[object_index];
    let lod_index = select_lod(object_index, object);
    let instance_index = arrayLength(&objects) + index;
    var command = DrawIndexedIndirect(0u, 0u, 0u, 0u, instance_index);
    if is_blended(lod_index) {
        let draw = draws[lods[lod_index].draw_index];
        command = DrawIndexedIndirect(
            draw.index_count,
            1u,
            draw.first_index,
            draw.base_vertex,
            instance_index,
        );
        instances[instance_index] = create_instance(object_index, lod_index, side);
        // A double-sided object has two entries, but counts as one object.
        add_draw_stats(u32(side != SIDE_BACK), draw.index_count / 3u);
    }
    draw_output.commands[params.draw_count + index] = command;
}

// Replaces an object's override colour, and preserves its visibility flags.
fn set_override_color(object_index: u32, color: u32) {
    let flags = color_overrides[object_index] & (HIDDEN | ISOLATED | MOVED);
    color_overrides[object_index] = color | flags;
}

// Debug view, step 1: gives every object the colour of those outside the frusta.
@compute @workgroup_size(256)
fn color_all_as_outside(@builtin(global_invocation_id) invocation: vec3u) {
    if invocation.x < arrayLength(&color_overrides) {
        set_override_color(invocation.x, params.containment_colors.z);
    }
}

// Debug view, step 2: colours each candidate by the result of its frustum test.
@compute @workgroup_size(256)
fn color_candidates_by_containment(@builtin(global_invocation_id) invocation: vec3u) {
    if invocation.x < params.candidate_count {
        let object_index = find_object_index(invocation.x);
        let object = objects[object_index];
        let sphere = transform_sphere(object, mesh_groups[object.group_index].bounding_sphere);
        let distance = compute_frustum_distance(sphere.center);
        let containment = u32(distance <= sphere.radius) + u32(distance < -sphere.padded_radius);
        set_override_color(object_index, params.containment_colors[containment]);
    }
}
