// Builds the depth pyramid (hierarchical Z buffer) for occlusion culling. Each texel has the
// farthest depth of its tile: the left eye's in red and the right eye's in green. Depth is
// reversed, so the farthest depth is the minimum.

// The inputs of `fs_reduce_depth`.
@group(0) @binding(0) var left_depth: DepthTexture;
@group(0) @binding(1) var right_depth: DepthTexture;

// The input of `fs_reduce_mip`.
@group(0) @binding(0) var previous_mip: texture_2d<f32>;

// Writes mip level 0.
@fragment
fn fs_reduce_depth(fragment: FullscreenVertexOutput) -> @location(0) vec2f {
    let first_pixel = vec2u(fragment.position.xy) * DEPTH_TILE_SIZE;
    let max_pixel = textureDimensions(left_depth) - 1u;
    var farthest = vec2f(1.0);
    if any(first_pixel > max_pixel) {
        return farthest;
    }
    for (var index = 0u; index < DEPTH_TILE_SIZE * DEPTH_TILE_SIZE; index++) {
        let offset = vec2u(index % DEPTH_TILE_SIZE, index / DEPTH_TILE_SIZE);
        let pixel = min(first_pixel + offset, max_pixel);
        for (var sample_index = 0; sample_index < SAMPLE_COUNT; sample_index++) {
            let depths = vec2f(
                textureLoad(left_depth, pixel, sample_index),
                textureLoad(right_depth, pixel, sample_index),
            );
            farthest = min(farthest, depths);
        }
    }
    return farthest;
}

fn load_previous_mip(texel: vec2u) -> vec2f {
    return textureLoad(previous_mip, min(texel, textureDimensions(previous_mip) - 1u), 0).rg;
}

// Writes any later mip level.
@fragment
fn fs_reduce_mip(fragment: FullscreenVertexOutput) -> @location(0) vec2f {
    let texel = vec2u(fragment.position.xy) * 2u;
    let top = min(load_previous_mip(texel), load_previous_mip(texel + vec2u(1u, 0u)));
    let bottom = min(load_previous_mip(texel + vec2u(0u, 1u)), load_previous_mip(texel + 1u));
    return min(top, bottom);
}
