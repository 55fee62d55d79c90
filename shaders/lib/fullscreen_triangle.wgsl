// One triangle that covers the viewport at the far plane (depth 0, since depth is reversed).

struct FullscreenVertexOutput {
    @builtin(position) position: vec4f,
    // Normalized device coordinates.
    @location(0) ndc: vec2f,
}

fn get_fullscreen_corner(vertex_index: u32) -> vec4f {
    return vec4f(vec2f(f32(vertex_index & 1u), f32(vertex_index >> 1u)) * 4.0 - 1.0, 0.0, 1.0);
}

@vertex
fn vs_fullscreen(@builtin(vertex_index) vertex_index: u32) -> FullscreenVertexOutput {
    let corner = get_fullscreen_corner(vertex_index);
    return FullscreenVertexOutput(corner, corner.xy);
}
