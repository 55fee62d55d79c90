// Draws the pixels of `point_raster.wgsl` into an eye's colour and depth buffers.

struct VertexOutput {
    @builtin(position) position: vec4f,
    @location(0) @interpolate(flat) eye_index: u32,
}

struct FragmentOutput {
    @location(0) color: vec4f,
    @builtin(frag_depth) depth: f32,
}

@group(1) @binding(0) var<uniform> target_size: vec4u;
// The colour and the bits of the depth, which are zero where there is no point.
@group(1) @binding(1) var<storage> pixels: array<vec2u>;

// The instance is the pass's first eye.
@vertex
fn vs_resolve(
    @builtin(vertex_index) vertex_index: u32,
    @builtin(instance_index) first_eye_index: u32,
    @builtin(view_index) eye_index: u32,
) -> VertexOutput {
    return VertexOutput(get_fullscreen_corner(vertex_index), first_eye_index + eye_index);
}

@fragment
fn fs_resolve(fragment: VertexOutput) -> FragmentOutput {
    let pixel = vec2u(fragment.position.xy);
    let value = pixels[(fragment.eye_index * target_size.y + pixel.y) * target_size.x + pixel.x];
    if value.y == 0u {
        discard;
    }
    let color = unpack4x8unorm(value.x);
    return FragmentOutput(color * color, bitcast<f32>(value.y));
}
