// The output pass: draws a warp mesh into a window or image. Each pixel samples an eye's view, then
// gets edge blending, black level compensation, gamma encoding and dithering. The target format
// does no encoding, so it stores the projector's signal unchanged.

// Whether the screen is curved, so that the view is sampled by projection through the eye's camera.
override CURVED: bool = false;
// Whether the mesh extends beyond the projector's area, where pixels must be black.
override CROPPED: bool = false;
// Whether the eyes share the viewport in rows, columns or a checkerboard.
override INTERLEAVED: bool = false;
override HAS_VERTEX_INTENSITY: bool = false;
// Whether the transfer function is sRGB's, instead of a pure power law.
override SRGB: bool = true;
// Whether the target has 10 bits for each colour, instead of 8.
override TEN_BIT: bool = false;
// The coordinate space of each map, as one of the `SPACE_` constants.
override BLEND_MAP_SPACE: u32 = 0u;
override BLACK_LEVEL_MAP_SPACE: u32 = 0u;

// The values of `BlendMapSpace`, and zero for an absent map. A map with the value 1 is sampled at
// `WarpVertexOutput.uv`.
const SPACE_NONE = 0u;
const SPACE_RASTER = 2u;
const SPACE_VIEWPORT = 3u;

// Matches `WarpVertex`.
struct WarpVertexInput {
    // Homogeneous coordinates (x, y, w) in the viewport, with x / w and y / w from 0 to 1.
    @location(0) image_position: vec3f,
    @location(1) room_position: vec3f,
    @location(2) raster_uv: vec2f,
    @location(3) uv: vec2f,
    @location(4) intensity: f32,
}

// UV coordinates have their origin at the top left.
struct WarpVertexOutput {
    @builtin(position) position: vec4f,
    // In the projector's area of the wall.
    @location(0) uv: vec2f,
    // In the calibration's raster.
    @location(1) raster_uv: vec2f,
    // Homogeneous coordinates in the eye's view.
    @location(2) projected_uv: vec3f,
    @location(3) intensity: f32,
    @location(4) room_position: vec3f,
}

@group(0) @binding(0) var<uniform> params: OutputUniform;
@group(0) @binding(1) var blend_map: texture_2d<f32>;
@group(0) @binding(2) var black_level_map: texture_2d<f32>;
@group(0) @binding(3) var bilinear_sampler: sampler;

@group(1) @binding(0) var view_texture: texture_2d<f32>;

fn flip_v(uv: vec2f) -> vec2f {
    return vec2f(uv.x, 1.0 - uv.y);
}

@vertex
fn vs_warp(vertex: WarpVertexInput) -> WarpVertexOutput {
    let view_clip = params.clip_from_room * vec4f(vertex.room_position, 1.0);
    let projected_uv = vec3f(view_clip.xy * vec2f(0.5, -0.5) + 0.5 * view_clip.w, view_clip.w);
    // Passing w makes the rasterizer interpolate a corner pin with perspective correction.
    let image = vertex.image_position;
    return WarpVertexOutput(
        vec4f(2.0 * image.xy - image.z, 0.0, image.z),
        flip_v(vertex.uv),
        flip_v(vertex.raster_uv),
        projected_uv,
        vertex.intensity,
        vertex.room_position,
    );
}

fn belongs_to_other_eye(fragment: WarpVertexOutput) -> bool {
    let index = dot(vec2u(fragment.position.xy), params.interleave_mask) + params.interleave_parity;
    return INTERLEAVED && index % 2u == 1u;
}

fn sample_view(fragment: WarpVertexOutput) -> vec3f {
    var uv = fragment.uv;
    if CURVED {
        uv = fragment.projected_uv.xy / fragment.projected_uv.z;
    }
    return textureSampleLevel(view_texture, bilinear_sampler, uv, 0.0).rgb;
}

// Samples a blend or black level map, whose texels are the square roots of linear values.
fn sample_map(map: texture_2d<f32>, space: u32, fragment: WarpVertexOutput) -> vec3f {
    let pixel = fragment.position.xy - params.viewport_origin;
    let viewport_uv = pixel * params.inverse_viewport_size;
    let mesh_uv = select(fragment.uv, fragment.raster_uv, space == SPACE_RASTER);
    let uv = select(mesh_uv, viewport_uv, space == SPACE_VIEWPORT);
    let sqrt_encoded = textureSampleLevel(map, bilinear_sampler, uv, 0.0).rgb;
    return sqrt_encoded * sqrt_encoded;
}

// Applies edge blending and black level compensation to a linear colour.
fn apply_edge_blending(linear_color: vec3f, fragment: WarpVertexOutput) -> vec3f {
    var color = linear_color;
    if HAS_VERTEX_INTENSITY {
        color *= fragment.intensity;
    }
    if BLEND_MAP_SPACE != SPACE_NONE {
        color *= sample_map(blend_map, BLEND_MAP_SPACE, fragment);
    }
    if BLACK_LEVEL_MAP_SPACE != SPACE_NONE {
        let lift = sample_map(black_level_map, BLACK_LEVEL_MAP_SPACE, fragment);
        color = mix(color, vec3f(1.0), lift);
    }
    return color;
}

// Applies gain and the transfer function to a linear colour, and dithers it to the target's levels.
fn encode_output(linear_color: vec3f, fragment: WarpVertexOutput) -> vec4f {
    let is_cropped = CROPPED && any(abs(fragment.uv - 0.5) > vec2f(0.50001));
    let color = select(linear_color * params.gain, vec3f(0.0), is_cropped);
    let max_level = select(255.0, 1023.0, TEN_BIT);
    var levels = max_level * pow(color, vec3f(params.inverse_gamma));
    if SRGB {
        levels = select(
            1.055 * levels - 0.055 * max_level,
            12.92 * max_level * color,
            color < vec3f(0.0031308),
        );
    }
    // Interleaved gradient noise (Jimenez 2014). Its amplitude is below one level, so an exactly
    // representable colour is unchanged.
    let pixel = fragment.position.xy - params.viewport_origin;
    let noise = fract(52.9829189 * fract(dot(pixel, vec2f(0.06711056, 0.00583715))));
    return vec4f(floor(levels + (0.03 + 0.94 * noise)) / max_level, 1.0);
}

@fragment
fn fs_warp_and_blend(fragment: WarpVertexOutput) -> @location(0) vec4f {
    if belongs_to_other_eye(fragment) {
        discard;
    }
    return encode_output(apply_edge_blending(sample_view(fragment), fragment), fragment);
}

// The fast path for a view that needs no correction. `view_texture` is bound without sRGB decoding.
@fragment
fn fs_copy(fragment: WarpVertexOutput) -> @location(0) vec4f {
    if belongs_to_other_eye(fragment) {
        discard;
    }
    let texel = vec2u(fragment.uv * vec2f(textureDimensions(view_texture)));
    return vec4f(textureLoad(view_texture, texel, 0).rgb, 1.0);
}
