// Sun shadows from three shadow maps: a near and a far cascade of the static objects, and one map
// of the dynamic objects.
//
// The including shader declares `view`, `shadow_sampler` and the three maps.

override HAS_DYNAMIC_SHADOWS: bool = false;

// Indices into `view.shadow_from_relative` and `view.shadow_texel_sizes`.
const NEAR_MAP = 0u;
const FAR_MAP = 1u;
const DYNAMIC_MAP = 2u;

struct ShadowSample {
    // From 0 in full shadow to 1 in full light.
    visibility: f32,
    // From 0 in the map's interior to 1 at and beyond its border.
    border_fade: f32,
}

// Samples one shadow map with four percentage-closer filtering taps.
fn sample_shadow_map(
    shadow_map: texture_depth_2d,
    map_index: u32,
    relative_position: vec3f,
    normal: vec3f,
    lod_error: f32,
) -> ShadowSample {
    // The normal offset prevents shadow acne.
    let normal_offset = normal * (2.0 * view.shadow_texel_sizes[map_index] + lod_error);
    let biased_position = relative_position + normal_offset;
    let ndc = (view.shadow_from_relative[map_index] * vec4f(biased_position, 1.0)).xyz;
    let uv = ndc.xy * vec2f(0.5, -0.5) + 0.5;
    let depth = max(ndc.z, 0.0);
    let step = 0.6 / f32(textureDimensions(shadow_map).x);
    let sum = textureSampleCompareLevel(shadow_map, shadow_sampler, uv + vec2f(step, step), depth)
        + textureSampleCompareLevel(shadow_map, shadow_sampler, uv + vec2f(step, -step), depth)
        + textureSampleCompareLevel(shadow_map, shadow_sampler, uv - vec2f(step, step), depth)
        + textureSampleCompareLevel(shadow_map, shadow_sampler, uv - vec2f(step, -step), depth);
    return ShadowSample(sum / 4.0, smoothstep(0.9, 1.0, max(abs(ndc.x), abs(ndc.y))));
}

// Returns the fraction of sunlight that reaches `relative_position`. `lod_error` is the distance
// in metres by which the simplified surface may deviate from the one in the shadow map.
fn compute_sun_visibility(relative_position: vec3f, normal: vec3f, lod_error: f32) -> f32 {
    let near = sample_shadow_map(near_shadow_map, NEAR_MAP, relative_position, normal, lod_error);
    var far_visibility = 1.0;
    if near.border_fade > 0.0 && view.shadow_texel_sizes[FAR_MAP] > 0.0 {
        let far = sample_shadow_map(far_shadow_map, FAR_MAP, relative_position, normal, lod_error);
        far_visibility = mix(far.visibility, 1.0, far.border_fade);
    }
    var visibility = mix(near.visibility, far_visibility, near.border_fade);
    if HAS_DYNAMIC_SHADOWS && view.shadow_texel_sizes[DYNAMIC_MAP] > 0.0 {
        let dynamic = sample_shadow_map(
            dynamic_shadow_map,
            DYNAMIC_MAP,
            relative_position,
            normal,
            lod_error,
        );
        visibility = min(visibility, mix(dynamic.visibility, 1.0, dynamic.border_fade));
    }
    return visibility;
}
