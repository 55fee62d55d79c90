// Draws the wand's ray as a surface of revolution: a cylinder that ends in a sphere. It is geometry
// in world space, not a screen-space line, so it is continuous across walls.

// Must match `passes/wand_ray.rs`.
const SEGMENT_COUNT = 8u;
const TAU = 6.2831853;

struct VertexOutput {
    @builtin(position) clip_position: vec4f,
    @location(0) normal: vec3f,
}

// One circular cross-section.
struct Ring {
    distance: f32,
    radius: f32,
}

@group(0) @binding(0) var<uniform> view: ViewUniform;

@vertex
fn vs_wand_ray(
    @builtin(vertex_index) vertex_index: u32,
    @builtin(view_index) eye_index: u32,
) -> VertexOutput {
    var quad_corners =
        array(vec2u(0, 0), vec2u(1, 0), vec2u(0, 1), vec2u(0, 1), vec2u(1, 0), vec2u(1, 1));
    let quad_index = vertex_index / 6u;
    let quad_corner = quad_corners[vertex_index % 6u];
    let segment_index = quad_index % SEGMENT_COUNT + quad_corner.x;
    let ring_index = quad_index / SEGMENT_COUNT + quad_corner.y;

    let ray_length = length(view.wand_ray_vector);
    let tip_radius = view.wand_ray_tip_radius;
    let end_radius = max(view.wand_ray_radius, 0.25 * tip_radius);
    var rings = array(
        Ring(0.0, 0.0),
        Ring(0.0, view.wand_ray_radius),
        Ring(ray_length - tip_radius, end_radius),
        Ring(ray_length - 0.6 * tip_radius, 0.8 * tip_radius),
        Ring(ray_length, tip_radius),
        Ring(ray_length + 0.6 * tip_radius, 0.8 * tip_radius),
        Ring(ray_length + tip_radius, 0.0),
    );
    let ring = rings[ring_index];

    let forward = view.wand_ray_vector / max(ray_length, 1e-20);
    let reference_axis = select(vec3f(0.0, 1.0, 0.0), vec3f(1.0, 0.0, 0.0), abs(forward.y) > 0.9);
    let right = normalize(cross(forward, reference_axis));
    let angle = TAU * f32(segment_index % SEGMENT_COUNT) / f32(SEGMENT_COUNT);
    let normal = right * cos(angle) + cross(right, forward) * sin(angle);
    let relative_position =
        view.head_position + view.wand_ray_start + forward * ring.distance + normal * ring.radius;
    return VertexOutput(view.clip_from_relative[eye_index] * vec4f(relative_position, 1.0), normal);
}

// The top is bright and the bottom dark, so that the ray contrasts with any background.
@fragment
fn fs_wand_ray(fragment: VertexOutput) -> @location(0) vec4f {
    return vec4f(view.wand_ray_color * (0.6 + 0.4 * fragment.normal.y), 1.0);
}
