// The colour and size of a point of a point cloud, for both ways of drawing it.
//
// The including shader declares `view`.

struct CloudPoint {
    position: vec3f,
    color: u32,
}

// Returns the width in metres of a point at `distance` from the head.
fn compute_point_width(point_size: f32, distance: f32) -> f32 {
    return clamp(point_size, distance * view.min_point_angle, distance * view.max_point_angle);
}

fn is_point_clipped(relative_position: vec3f) -> bool {
    return dot(view.clip_plane, vec4f(relative_position, 1.0)) > 0.0;
}

// Returns the linear colour of `point`, whose material has `base_color`.
fn compute_point_color(point: CloudPoint, base_color: vec4f, instance: InstanceInput) -> vec4f {
    let color = decode_color(unpack4x8unorm(point.color)) * base_color;
    let override_color = vec4f(decode_color(instance.color_override).rgb, color.a);
    return saturate(select(color, override_color, instance.color_override.a > 0.5));
}
