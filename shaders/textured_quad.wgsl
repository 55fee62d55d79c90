// Draws textured rectangles in world space. The simulator uses them for the walls' images.

// Scales the reversed depth, so that a floor's image does not z-fight with the scene's ground.
const DEPTH_BIAS_FACTOR = 1.002;
const BACK_FACE_OPACITY = 0.2;

struct VertexOutput {
    @builtin(position) clip_position: vec4f,
    @location(0) uv: vec2f,
}

@group(0) @binding(0) var<uniform> view: ViewUniform;

@group(1) @binding(0) var source_texture: texture_2d<f32>;
@group(1) @binding(1) var source_sampler: sampler;

@vertex
fn vs_textured_quad(
    @location(0) position: vec3f,
    @location(1) uv: vec2f,
    @builtin(view_index) eye_index: u32,
) -> VertexOutput {
    let clip_position = view.clip_from_relative[eye_index] * vec4f(position - view.eye_position, 1.0);
    return VertexOutput(clip_position * vec4f(1.0, 1.0, DEPTH_BIAS_FACTOR, 1.0), uv);
}

// Shortens `uv_derivative` by the part of the pixel's footprint that one bilinear tap covers.
fn subtract_bilinear_footprint(uv_derivative: vec2f) -> vec2f {
    let texels = uv_derivative * vec2f(textureDimensions(source_texture));
    return uv_derivative * sqrt(max(1.0 - 2.0 / max(dot(texels, texels), 1e-9), 0.0));
}

// The texture has no mipmaps, so each pixel is supersampled with four taps on a rotated grid.
@fragment
fn fs_textured_quad(
    fragment: VertexOutput,
    @builtin(front_facing) is_front: bool,
) -> @location(0) vec4f {
    let footprint = mat2x2f(
        subtract_bilinear_footprint(dpdx(fragment.uv)),
        subtract_bilinear_footprint(dpdy(fragment.uv)),
    );
    let first_offset = footprint * vec2f(0.125, 0.375);
    let second_offset = footprint * vec2f(0.375, -0.125);
    let sum = textureSampleLevel(source_texture, source_sampler, fragment.uv + first_offset, 0.0)
        + textureSampleLevel(source_texture, source_sampler, fragment.uv - first_offset, 0.0)
        + textureSampleLevel(source_texture, source_sampler, fragment.uv + second_offset, 0.0)
        + textureSampleLevel(source_texture, source_sampler, fragment.uv - second_offset, 0.0);
    return vec4f(sum.rgb / 4.0, select(BACK_FACE_OPACITY, 1.0, is_front));
}
