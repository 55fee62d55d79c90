// Copies a texture of the target's size, with red and blue exchanged.

@group(0) @binding(0) var source: texture_2d<f32>;

// One triangle that covers the target.
@vertex
fn vertex_main(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    let corner = vec2f(f32(index & 1u), f32(index >> 1u));
    return vec4f(4.0 * corner - 1.0, 0.0, 1.0);
}

@fragment
fn fragment_main(@builtin(position) position: vec4f) -> @location(0) vec4f {
    return textureLoad(source, vec2u(position.xy), 0).bgra;
}
