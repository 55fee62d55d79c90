// Draws text labels on dark backgrounds, as billboards that face the head. They are positioned in
// world space, so they are continuous across walls.

// The angle that one texel of a glyph subtends at the head.
const RADIANS_PER_TEXEL = 0.0009;
// A label is drawn at this fraction of its anchor's distance, so that in stereo it is in front of
// an oblique surface at the anchor.
const DISTANCE_FRACTION = 0.75;
const BACKGROUND_COLOR = vec4f(0.01, 0.012, 0.018, 0.85);

// One glyph or background. Rectangles are (min x, min y, max x, max y) in texels, with y down.
struct QuadInput {
    @location(0) anchor_from_head: vec3f,
    // Relative to the anchor.
    @location(1) label_rect: vec4f,
    // Zero for a background.
    @location(2) atlas_rect: vec4f,
}

struct VertexOutput {
    @builtin(position) clip_position: vec4f,
    @location(0) atlas_texel: vec2f,
    @location(1) @interpolate(flat) atlas_rect: vec4f,
}

@group(0) @binding(0) var<uniform> view: ViewUniform;

// The glyph atlas.
@group(1) @binding(0) var source_texture: texture_2d<f32>;
@group(1) @binding(1) var source_sampler: sampler;

@vertex
fn vs_label(
    @builtin(vertex_index) vertex_index: u32,
    quad: QuadInput,
    @builtin(view_index) eye_index: u32,
) -> VertexOutput {
    let corner = vec2f(vec2u(vertex_index & 1u, vertex_index >> 1u));
    let anchor = quad.anchor_from_head;
    let distance = max(length(anchor), 1e-20);
    // The small term keeps the axis defined directly above and below the head.
    let right = normalize(vec3f(1e-6 * distance - anchor.z, 0.0, anchor.x));
    let up = cross(right, anchor / distance);
    let offset = mix(quad.label_rect.xy, quad.label_rect.zw, corner) * RADIANS_PER_TEXEL * distance;
    let relative_position =
        view.head_position + DISTANCE_FRACTION * (anchor + right * offset.x - up * offset.y);
    return VertexOutput(
        view.clip_from_relative[eye_index] * vec4f(relative_position, 1.0),
        mix(quad.atlas_rect.xy, quad.atlas_rect.zw, corner),
        quad.atlas_rect,
    );
}

// Returns the glyph's coverage at `offset` texels from the fragment, or 0 outside the glyph.
fn sample_glyph_coverage(fragment: VertexOutput, offset: vec2f) -> f32 {
    let texel = fragment.atlas_texel + offset;
    let is_inside =
        all(texel > fragment.atlas_rect.xy - 0.5) && all(texel < fragment.atlas_rect.zw + 0.5);
    let uv = texel / vec2f(textureDimensions(source_texture));
    return f32(is_inside) * textureSampleLevel(source_texture, source_sampler, uv, 0.0).r;
}

// The atlas has no mipmaps, so each pixel is supersampled with four taps on a rotated grid.
@fragment
fn fs_label(fragment: VertexOutput) -> @location(0) vec4f {
    let derivatives = mat2x2f(dpdx(fragment.atlas_texel), dpdy(fragment.atlas_texel));
    let first_offset = derivatives * vec2f(0.125, 0.375);
    let second_offset = derivatives * vec2f(0.375, -0.125);
    let sum = sample_glyph_coverage(fragment, first_offset)
        + sample_glyph_coverage(fragment, -first_offset)
        + sample_glyph_coverage(fragment, second_offset)
        + sample_glyph_coverage(fragment, -second_offset);
    let is_background = fragment.atlas_rect.z == 0.0;
    return select(vec4f(1.0, 1.0, 1.0, sum / 4.0), BACKGROUND_COLOR, is_background);
}
