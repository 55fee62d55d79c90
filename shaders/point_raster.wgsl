// Rasterizes small points in compute, for both eyes at once. A point covers the pixels whose centres
// are in a rectangle with the area of its billboard in `points.wgsl`. It therefore has the same size
// in the world on every wall. `point_resolve.wgsl` then draws the pixels.
//
// An atomic maximum keeps the nearest point, and among equally near ones the greatest colour, so
// the result does not depend on the order of the invocations.

const WORKGROUP_SIZE = 64u;
// The CPU selects quads for points that may be wider, so this only bounds the loops. It is half of
// `MAX_RASTERIZED_POINT_PIXELS`.
const MAX_HALF_WIDTH_PIXELS = 32.0;

// The commands of `gpu_culling.wgsl`, after its statistics.
struct DrawCommands {
    statistics: array<u32, 3>,
    commands: array<DrawIndexedIndirect>,
}

@group(0) @binding(0) var<uniform> view: ViewUniform;
// The width and height in pixels, and the number of eyes.
@group(0) @binding(1) var<uniform> target_size: vec4u;
// For each eye, row and column: the bits of the depth in the high half, and the colour in the low.
@group(0) @binding(2) var<storage, read_write> pixels: array<atomic<u64>>;

@group(1) @binding(0) var materials: texture_2d<u32>;
@group(1) @binding(1) var<storage> instances: array<GpuInstance>;
@group(1) @binding(2) var<storage> draw_output: DrawCommands;
// `x` is the index of the batch's first command.
@group(1) @binding(3) var<uniform> batch: vec4u;

@group(2) @binding(0) var<storage> points: array<CloudPoint>;

// `width` is in metres, and `color` is packed like a vertex colour.
fn write_point(clip_from_relative: mat4x4f, position: vec3f, width: f32, color: u32, eye_index: u32) {
    let clip = clip_from_relative * vec4f(position, 1.0);
    if clip.z <= 0.0 || clip.z > clip.w {
        return;
    }
    let inverse_w = 1.0 / clip.w;
    let ndc = clip.xyz * inverse_w;
    let size = vec2f(target_size.xy);
    let center = (ndc.xy * vec2f(0.5, -0.5) + 0.5) * size;

    // These are the gradients of the normalized device coordinates, times `clip.w`.
    let rows = transpose(clip_from_relative);
    let x_gradient = rows[0].xyz - ndc.x * rows[3].xyz;
    let y_gradient = rows[1].xyz - ndc.y * rows[3].xyz;
    let squared_lengths = vec2f(dot(x_gradient, x_gradient), dot(y_gradient, y_gradient));
    let dot_product = dot(x_gradient, y_gradient);
    // Near the corners of a wall the billboard is sheared, and fills this part of its bounding box.
    let fill = sqrt(saturate(1.0 - dot_product * dot_product / (squared_lengths.x * squared_lengths.y)));
    let half_extent = min(
        sqrt(squared_lengths * fill) * size * (0.25 * width * inverse_w),
        vec2f(MAX_HALF_WIDTH_PIXELS),
    );
    let start = vec2u(clamp(center - half_extent + 0.5, vec2f(0.0), size));
    let end = vec2u(clamp(center + half_extent + 0.5, vec2f(0.0), size));

    let value = (u64(bitcast<u32>(ndc.z)) << 32u) | u64(color);
    let extent = end - start;
    var index = (eye_index * target_size.y + start.y) * target_size.x + start.x;
    var column = 0u;
    for (var remaining = extent.x * extent.y; remaining > 0u; remaining--) {
        if atomicLoad(&pixels[index + column]) < value {
            atomicMax(&pixels[index + column], value);
        }
        column++;
        let ends_row = column == extent.x;
        index += select(0u, target_size.x, ends_row);
        column = select(column, 0u, ends_row);
    }
}

// Draws every `step`-th of the instance's `point_count` points, from the `first`-th.
fn rasterize_instance(source: GpuInstance, point_count: u32, first: u32, step: u32) {
    let instance = InstanceInput(
        source.transform_rows[0],
        source.transform_rows[1],
        source.transform_rows[2],
        source.material_index,
        unpack4x8unorm(source.color_override),
        source.side_or_first_point,
        source.point_size,
    );
    let base_color = load_material(source.material_index).base_color;
    for (var index = first; index < point_count; index += step) {
        let point = points[source.side_or_first_point + index];
        let position = transform_to_relative(instance, point.position);
        if is_point_clipped(position) {
            continue;
        }
        let width = compute_point_width(instance.point_size, distance(position, view.head_position));
        let color = pack4x8unorm(sqrt(compute_point_color(point, base_color, instance)));
        write_point(view.clip_from_relative[0], position, width, color, 0u);
        if target_size.z > 1u {
            write_point(view.clip_from_relative[1], position, width, color, 1u);
        }
    }
}

// One row of workgroups for each command, whose `index_count` is its number of points.
@compute @workgroup_size(WORKGROUP_SIZE)
fn rasterize_points(
    @builtin(global_invocation_id) invocation: vec3u,
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(num_workgroups) workgroup_counts: vec3u,
) {
    let command = draw_output.commands[batch.x + workgroup.y];
    for (var offset = 0u; offset < command.instance_count; offset++) {
        let instance = instances[command.first_instance + offset];
        rasterize_instance(instance, command.index_count, invocation.x, WORKGROUP_SIZE * workgroup_counts.x);
    }
}
