// Draws each point of a point cloud as a billboard that faces the head. Its size and position are
// in world space, so it is the same on every wall and continuous across their edges.

struct VertexOutput {
    @builtin(position) clip_position: vec4f,
    @location(0) @interpolate(flat) color: vec4f,
}

// A clip-space position outside the view volume.
const DISCARDED_POSITION = vec4f(0.0, 0.0, -1.0, 1.0);

@group(0) @binding(0) var<uniform> view: ViewUniform;
@group(0) @binding(1) var materials: texture_2d<u32>;

@group(1) @binding(0) var<storage> points: array<CloudPoint>;

// Each point has four consecutive vertex indices.
@vertex
fn vs_point(
    @builtin(vertex_index) vertex_index: u32,
    instance: InstanceInput,
    @builtin(view_index) eye_index: u32,
) -> VertexOutput {
    let point = points[instance.side_or_first_point + vertex_index / 4u];
    let center = transform_to_relative(instance, point.position);
    let from_head = center - view.head_position;
    let distance = max(length(from_head), 1e-20);
    // The small term keeps the axis defined directly above and below the head.
    let right = normalize(vec3f(1e-6 * distance - from_head.z, 0.0, from_head.x));
    let up = cross(right, from_head / distance);
    let size = compute_point_width(instance.point_size, distance);
    let corner = (vec2f(f32(vertex_index & 1u), f32((vertex_index >> 1u) & 1u)) - 0.5) * size;
    let relative_position = center + right * corner.x + up * corner.y;
    let clip_position = view.clip_from_relative[eye_index] * vec4f(relative_position, 1.0);
    return VertexOutput(
        select(clip_position, DISCARDED_POSITION, is_point_clipped(center)),
        compute_point_color(point, load_material(instance.material_index).base_color, instance),
    );
}

@fragment
fn fs_point(fragment: VertexOutput) -> @location(0) vec4f {
    return fragment.color;
}
