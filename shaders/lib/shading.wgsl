// The displayed colour of a point on a surface, for a fragment or for a vertex.
//
// The including shader declares `view`, and includes the sky, shadows, lighting and tone mapping.

override HAS_SHADOWS: bool;
override HAS_FOG: bool;

// A point with its material, after any textures have been applied.
struct SurfacePoint {
    relative_position: vec3f,
    // The unit normal of the visible side, without a normal map.
    geometric_normal: vec3f,
    normal: vec3f,
    base_color: vec3f,
    metallic_roughness: vec2f,
    emissive: vec3f,
    ambient_occlusion: f32,
}

// Returns the tone-mapped colour of `point`, for the eye at the relative position `eye_position`.
fn shade_point(point: SurfacePoint, eye_position: vec3f) -> vec3f {
    let position = point.relative_position;
    let eye_distance = distance(position, eye_position);
    let to_eye = (eye_position - position) / eye_distance;
    let metallic = point.metallic_roughness.x;
    let roughness = point.metallic_roughness.y;
    let diffuse = point.base_color * (1.0 - metallic);
    let f0 = mix(vec3f(0.04), point.base_color, metallic);
    let surface = Surface(diffuse, f0, roughness, point.normal, to_eye);
    var sun_color = view.sun_color;
    if HAS_SHADOWS {
        let lod_error = eye_distance * view.lod_error_per_metre;
        sun_color *= compute_sun_visibility(position, point.geometric_normal, lod_error);
    }
    var radiance = evaluate_brdf(surface, view.sun_direction) * sun_color
        + evaluate_environment_lighting(surface) * point.ambient_occlusion;
    if LIGHT_COUNT > 0u {
        radiance += evaluate_punctual_lights(surface, position);
    }
    if HAS_FOG {
        let fog_color = sample_sky(vec3f(-to_eye.x, 0.0, -to_eye.z));
        radiance = mix(fog_color, radiance, exp(-eye_distance * view.fog_density));
    }
    return tone_map((radiance + point.emissive) * view.exposure);
}
