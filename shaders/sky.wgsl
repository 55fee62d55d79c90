// Draws the sky at the far plane, where no opaque object has been drawn.

@group(0) @binding(0) var<uniform> view: ViewUniform;

@group(1) @binding(0) var environment_map: texture_2d<f32>;
@group(1) @binding(1) var prefiltered_environment_map: texture_2d<f32>;
@group(1) @binding(2) var environment_sampler: sampler;

@fragment
fn fs_sky(
    fragment: FullscreenVertexOutput,
    @builtin(view_index) eye_index: u32,
) -> @location(0) vec4f {
    let direction = normalize((view.ray_from_clip[eye_index] * vec4f(fragment.ndc, 1.0, 0.0)).xyz);
    let sun_cosine_complement = 1.0 - dot(direction, view.sun_direction);
    // An environment map contains its own sun.
    let sun_disc = select(0.0004 / (sun_cosine_complement + 0.0001), 0.0, HAS_ENVIRONMENT_MAP);
    let radiance = sample_sky(direction) + view.sun_color * sun_disc;
    return vec4f(tone_map(radiance * view.exposure), 1.0);
}
