// Draws triangle and line meshes: shaded for an eye, or depth-only for occluders and shadow maps.

override HAS_BASE_COLOR_TEXTURE: bool;
// Whether the material has an emissive, metallic-roughness, normal or occlusion texture.
override HAS_SURFACE_TEXTURES: bool;
override ALPHA_MASK: bool;
override ALPHA_BLEND: bool;
// If true, masked and clipped edges are antialiased by alpha-to-coverage.
override MULTISAMPLED: bool;
override UNLIT: bool;
// False for lines, which have no face normal.
override HAS_FACES: bool;
// Whether fragments on the positive side of `view.clip_plane` are discarded.
override CLIPPED: bool;
// Whether the pipeline draws the back faces that clipping exposes, so that solids appear capped.
override BACKFACE_CAP: bool;

// The colour of the line where the clip plane intersects a surface.
const SECTION_COLOR = vec3f(0.6, 0.13, 0.02);

// Texture slots, in the order of `TextureSlot`.
const BASE_COLOR_SLOT = 0u;
const EMISSIVE_SLOT = 1u;
const METALLIC_ROUGHNESS_SLOT = 2u;
const NORMAL_SLOT = 3u;
const OCCLUSION_SLOT = 4u;

// The vertex shader adds these to the low byte of `GpuMaterial.flags`.
const HAS_COLOR_OVERRIDE = 32u;
const SIDE_SHIFT = 6u;
// The high half of the flags under a colour override: metallic 0 and roughness 0.6.
const OVERRIDE_METALLIC_ROUGHNESS = 153u << 24u;

@group(0) @binding(0) var<uniform> view: ViewUniform;
@group(0) @binding(1) var materials: texture_2d<u32>;

@group(1) @binding(0) var base_color_texture: texture_2d_array<f32>;
@group(1) @binding(1) var base_color_sampler: sampler;
@group(1) @binding(2) var emissive_texture: texture_2d_array<f32>;
@group(1) @binding(3) var emissive_sampler: sampler;
@group(1) @binding(4) var metallic_roughness_texture: texture_2d_array<f32>;
@group(1) @binding(5) var metallic_roughness_sampler: sampler;
@group(1) @binding(6) var normal_texture: texture_2d_array<f32>;
@group(1) @binding(7) var normal_sampler: sampler;
@group(1) @binding(8) var occlusion_texture: texture_2d_array<f32>;
@group(1) @binding(9) var occlusion_sampler: sampler;

@group(2) @binding(0) var environment_map: texture_2d<f32>;
@group(2) @binding(1) var prefiltered_environment_map: texture_2d<f32>;
@group(2) @binding(2) var environment_sampler: sampler;
@group(2) @binding(3) var<storage> lights: array<GpuLight>;
@group(2) @binding(4) var shadow_sampler: sampler_comparison;
@group(2) @binding(5) var near_shadow_map: texture_depth_2d;
@group(2) @binding(6) var far_shadow_map: texture_depth_2d;
@group(2) @binding(7) var dynamic_shadow_map: texture_depth_2d;

struct VertexInput {
    @location(0) position: vec3f,
    // `w` is zero if the vertex has no normal.
    @location(1) normal: vec4f,
    @location(3) color: vec4f,
}

// Varyings dominate the cost of small triangles, so they are few and packed.
struct VertexOutput {
    @builtin(position) @invariant clip_position: vec4f,
    @location(0) relative_position: vec3f,
    @location(1) normal: vec3f,
    @location(2) color: vec4f,
    // `xyz` are the bits of the emissive colour, and `w` is the material's flags.
    @location(3) @interpolate(flat) packed_material: vec4u,
}

// The additional varyings of a material with textures or an alpha mask.
struct TextureVaryings {
    // The first UV set in `xy` and the second in `zw`.
    @location(4) uv_sets: vec4f,
    // The bits of `normal_scale`, `occlusion_strength` and `alpha_cutoff`, then `texture_layers`.
    @location(5) @interpolate(flat) packed_texture_params: vec4u,
    // The stored tangent, with its handedness in `w`, or zero if the vertices have none.
    @location(6) tangent: vec4f,
}

// `VertexOutput` and `TextureVaryings` combined, since a vertex shader returns a single struct.
struct TexturedVertexOutput {
    @builtin(position) @invariant clip_position: vec4f,
    @location(0) relative_position: vec3f,
    @location(1) normal: vec3f,
    @location(2) color: vec4f,
    @location(3) @interpolate(flat) packed_material: vec4u,
    @location(4) uv_sets: vec4f,
    @location(5) @interpolate(flat) packed_texture_params: vec4u,
    @location(6) tangent: vec4f,
}

@vertex
fn vs_untextured(
    vertex: VertexInput,
    instance: InstanceInput,
    @builtin(view_index) eye_index: u32,
) -> VertexOutput {
    return transform_vertex(vertex, instance, eye_index);
}

@vertex
fn vs_proxy(
    vertex: VertexInput,
    @location(4) rotation: vec4f,
    instance: InstanceInput,
    @builtin(view_index) eye_index: u32,
) -> VertexOutput {
    return transform_vertex(expand_proxy_vertex(vertex, rotation, instance), instance, eye_index);
}

@vertex
fn vs_textured(
    vertex: VertexInput,
    @location(2) uv_sets: vec4f,
    @location(4) packed_tangent: vec4f,
    instance: InstanceInput,
    @builtin(view_index) eye_index: u32,
) -> TexturedVertexOutput {
    let output = transform_vertex(vertex, instance, eye_index);
    let material = load_material(instance.material_index);
    let factors = vec3f(material.normal_scale, material.occlusion_strength, material.alpha_cutoff);
    return TexturedVertexOutput(
        output.clip_position,
        output.relative_position,
        output.normal,
        output.color,
        output.packed_material,
        uv_sets,
        vec4u(bitcast<vec3u>(factors), material.texture_layers),
        transform_tangent(packed_tangent, instance),
    );
}

// `packed_tangent.w` is 0 without a tangent, 1/3 for a negative handedness and 1 for a positive one.
fn transform_tangent(packed_tangent: vec4f, instance: InstanceInput) -> vec4f {
    if !HAS_SURFACE_TEXTURES || packed_tangent.w == 0.0 {
        return vec4f(0.0);
    }
    let rows = get_linear_rows(instance);
    let tangent = normalize_or_zero(unpack_unit_vector(packed_tangent.xyz) * rows);
    return vec4f(tangent, sign(packed_tangent.w - 0.5) * sign(determinant(rows)));
}

fn unpack_unit_vector(components: vec3f) -> vec3f {
    return components * (1023.0 / 511.0) - 1.0;
}

@vertex
fn vs_depth_only(
    @location(0) position: vec3f,
    instance: InstanceInput,
    @builtin(view_index) eye_index: u32,
) -> @builtin(position) @invariant vec4f {
    return view.clip_from_relative[eye_index] * vec4f(transform_to_relative(instance, position), 1.0);
}

fn transform_vertex(vertex: VertexInput, instance: InstanceInput, eye_index: u32) -> VertexOutput {
    let relative_position = transform_to_relative(instance, vertex.position);
    let mesh_normal = unpack_unit_vector(vertex.normal.xyz) * vertex.normal.w;
    let material = load_material(instance.material_index);
    var output = VertexOutput(
        view.clip_from_relative[eye_index] * vec4f(relative_position, 1.0),
        relative_position,
        normalize_or_zero(mesh_normal * compute_normal_matrix(instance)),
        decode_color(vertex.color) * material.base_color,
        vec4u(
            bitcast<vec3u>(material.emissive),
            material.flags | (instance.side_or_first_point << SIDE_SHIFT),
        ),
    );
    if instance.color_override.a > 0.5 {
        // A fifth of the colour is emissive, so that it is recognizable in shadow.
        let color = decode_color(instance.color_override).rgb;
        let flags = (output.packed_material.w & 0xffffu)
            | OVERRIDE_METALLIC_ROUGHNESS
            | HAS_COLOR_OVERRIDE;
        output.color = vec4f(select(0.8, 1.0, UNLIT) * color, output.color.a);
        output.packed_material = vec4u(bitcast<vec3u>(0.2 * color), flags);
    }
    return output;
}

fn normalize_or_zero(vector: vec3f) -> vec3f {
    return vector * inverseSqrt(max(dot(vector, vector), 1e-36));
}

fn get_material_flags(fragment: VertexOutput) -> u32 {
    return fragment.packed_material.w;
}

fn get_normal_scale(textures: TextureVaryings) -> f32 {
    return bitcast<f32>(textures.packed_texture_params.x);
}

fn get_occlusion_strength(textures: TextureVaryings) -> f32 {
    return bitcast<f32>(textures.packed_texture_params.y);
}

fn get_alpha_cutoff(textures: TextureVaryings) -> f32 {
    return bitcast<f32>(textures.packed_texture_params.z);
}

// Returns the array layer of texture `slot`, which must not be the base colour's.
fn get_texture_layer(textures: TextureVaryings, slot: u32) -> u32 {
    return extractBits(textures.packed_texture_params.w, 8u * (slot - 1u), 8u);
}

fn get_uv(fragment: VertexOutput, textures: TextureVaryings, slot: u32) -> vec2f {
    let uses_second_set = ((get_material_flags(fragment) >> slot) & 1u) == 1u;
    return select(textures.uv_sets.xy, textures.uv_sets.zw, uses_second_set);
}

// Returns the signed distance from the clip plane, which is positive on the clipped side.
fn compute_clip_distance(fragment: VertexOutput) -> f32 {
    return dot(view.clip_plane, vec4f(fragment.relative_position, 1.0));
}

fn sample_base_color(fragment: VertexOutput, textures: TextureVaryings) -> vec4f {
    // With MSAA a pixel's centre may lie outside its triangle, where colours are extrapolated.
    // Centroid sampling would avoid that, but some drivers make it depend on the order of draws.
    let color = saturate(fragment.color);
    if HAS_BASE_COLOR_TEXTURE {
        let flags = get_material_flags(fragment);
        let layer = extractBits(flags, 8u, 8u);
        let uv = get_uv(fragment, textures, BASE_COLOR_SLOT);
        let texel = textureSample(base_color_texture, base_color_sampler, uv, layer);
        // Under a colour override the texture modulates only the brightness.
        let grey_texel = vec4f(vec3f(0.5 + 0.5 * texel.g), texel.a);
        return color * select(texel, grey_texel, (flags & HAS_COLOR_OVERRIDE) != 0u);
    }
    return color;
}

// Perturbs `normal` by the normal map. Without a stored tangent, the tangent frame comes from
// screen-space derivatives of the position and the UV coordinates. The pixel size cancels, so every
// wall computes the same frame.
fn apply_normal_map(
    fragment: VertexOutput,
    textures: TextureVaryings,
    normal: vec3f,
    is_front: bool,
) -> vec3f {
    let uv = get_uv(fragment, textures, NORMAL_SLOT);
    let layer = get_texture_layer(textures, NORMAL_SLOT);
    let texel = textureSample(normal_texture, normal_sampler, uv, layer);
    let tangent_space_normal = texel.xyz * 2.0 - 1.0;
    let position_derivatives =
        mat2x3f(dpdx(fragment.relative_position), dpdy(fragment.relative_position));
    let uv_dx = dpdx(uv);
    let uv_dy = dpdy(uv);
    let facing = select(-1.0, 1.0, is_front);
    let orientation = sign(uv_dx.x * uv_dy.y - uv_dx.y * uv_dy.x) * facing;
    let u_axis = normalize_or_zero(position_derivatives * vec2f(uv_dy.y, -uv_dx.y)) * orientation;
    let negative_v_axis =
        normalize_or_zero(position_derivatives * vec2f(uv_dy.x, -uv_dx.x)) * orientation;
    let derived_tangent = vec4f(u_axis, dot(cross(normal, u_axis), negative_v_axis));
    let has_stored_tangent = textures.tangent.w != 0.0;
    let source = select(derived_tangent, textures.tangent * facing, has_stored_tangent);
    let tangent = normalize_or_zero(source.xyz - normal * dot(normal, source.xyz));
    let bitangent = cross(normal, tangent) * sign(source.w);
    let perturbation = tangent * tangent_space_normal.x + bitangent * tangent_space_normal.y;
    return normalize_or_zero(
        perturbation * get_normal_scale(textures) + normal * max(tangent_space_normal.z, 1e-3),
    );
}

fn get_eye_position(eye_index: u32) -> vec3f {
    return f32(eye_index) * view.second_eye_offset;
}

// Returns the point of `fragment`, without the effect of surface textures.
fn create_point(fragment: VertexOutput, base_color: vec3f, normal: vec3f) -> SurfacePoint {
    return SurfacePoint(
        fragment.relative_position,
        normal,
        normal,
        base_color,
        unpack4x8unorm(get_material_flags(fragment)).zw,
        bitcast<vec3f>(fragment.packed_material.xyz),
        1.0,
    );
}

// Returns the tone-mapped colour of a lit fragment.
fn shade_fragment(
    fragment: VertexOutput,
    textures: TextureVaryings,
    base_color: vec3f,
    is_front: bool,
    eye_position: vec3f,
) -> vec3f {
    let position = fragment.relative_position;
    let face_normal = cross(dpdy(position), dpdx(position));
    let has_normal = dot(fragment.normal, fragment.normal) > 1e-12;
    let vertex_normal = select(-fragment.normal, fragment.normal, is_front);
    let geometric_normal = normalize_or_zero(select(face_normal, vertex_normal, has_normal));

    var point = create_point(fragment, base_color, geometric_normal);
    if HAS_SURFACE_TEXTURES {
        point.emissive *= textureSample(
            emissive_texture,
            emissive_sampler,
            get_uv(fragment, textures, EMISSIVE_SLOT),
            get_texture_layer(textures, EMISSIVE_SLOT),
        ).rgb;
        point.metallic_roughness *= textureSample(
            metallic_roughness_texture,
            metallic_roughness_sampler,
            get_uv(fragment, textures, METALLIC_ROUGHNESS_SLOT),
            get_texture_layer(textures, METALLIC_ROUGHNESS_SLOT),
        ).bg;
        point.normal = apply_normal_map(fragment, textures, geometric_normal, is_front);
        let occlusion_texel = textureSample(
            occlusion_texture,
            occlusion_sampler,
            get_uv(fragment, textures, OCCLUSION_SLOT),
            get_texture_layer(textures, OCCLUSION_SLOT),
        ).r;
        point.ambient_occlusion = mix(1.0, occlusion_texel, get_occlusion_strength(textures));
    }
    if !HAS_FACES && !has_normal {
        return base_color + point.emissive;
    }
    return shade_point(point, eye_position);
}

@fragment
fn fs_untextured(
    fragment: VertexOutput,
    @builtin(front_facing) is_front: bool,
    @builtin(view_index) eye_index: u32,
) -> @location(0) vec4f {
    return compute_fragment_color(fragment, TextureVaryings(), is_front, eye_index);
}

@fragment
fn fs_textured(
    fragment: VertexOutput,
    textures: TextureVaryings,
    @builtin(front_facing) is_front: bool,
    @builtin(view_index) eye_index: u32,
) -> @location(0) vec4f {
    return compute_fragment_color(fragment, textures, is_front, eye_index);
}

// Shades a fragment, and applies the alpha mode and the clip plane. It may discard the fragment.
fn compute_fragment_color(
    fragment: VertexOutput,
    textures: TextureVaryings,
    is_front: bool,
    eye_index: u32,
) -> vec4f {
    let eye_position = get_eye_position(eye_index);
    var color = sample_base_color(fragment, textures);
    // Derivatives are undefined after a discard, so this one is taken first.
    let clip_distance = compute_clip_distance(fragment);
    let clip_distance_pixels = clip_distance / max(fwidth(clip_distance), 1e-20);
    if BACKFACE_CAP {
        color = vec4f(0.5 * SECTION_COLOR, 1.0);
    } else if !UNLIT {
        color = vec4f(shade_fragment(fragment, textures, color.rgb, is_front, eye_position), color.a);
    }
    if ALPHA_MASK && MULTISAMPLED {
        let alpha_margin = color.a - get_alpha_cutoff(textures) + 1e-4;
        color.a = saturate(alpha_margin / max(fwidth(color.a), 1e-4) + 0.5);
    } else if ALPHA_MASK && color.a < get_alpha_cutoff(textures) {
        discard;
    }
    // A double-sided transparent object is drawn twice: its back faces, then its front faces.
    let drawn_side = extractBits(get_material_flags(fragment), SIDE_SHIFT, 2u);
    if ALPHA_BLEND && drawn_side == select(SIDE_FRONT, SIDE_BACK, is_front) {
        color.a = 0.0;
    }
    if CLIPPED {
        let section_weight = saturate(clip_distance_pixels + 3.0);
        let alpha = select(1.0, color.a, ALPHA_MASK || ALPHA_BLEND);
        color = vec4f(mix(color.rgb, SECTION_COLOR, section_weight), alpha);
        color.a *= saturate(0.5 - clip_distance_pixels);
        // A cap is visible only from the clipped side.
        if clip_distance_pixels > select(0.0, 0.5, MULTISAMPLED)
            || (BACKFACE_CAP && dot(view.clip_plane, vec4f(eye_position, 1.0)) <= 0.0)
        {
            discard;
        }
    }
    // A floating-point view does not clamp before blending and resolving.
    return saturate(color);
}

@fragment
fn fs_shadow_alpha_mask(fragment: VertexOutput, textures: TextureVaryings) {
    if sample_base_color(fragment, textures).a < get_alpha_cutoff(textures)
        || (CLIPPED && compute_clip_distance(fragment) > 0.0)
    {
        discard;
    }
}

@fragment
fn fs_shadow_clipped(fragment: VertexOutput) {
    if compute_clip_distance(fragment) > 0.0 {
        discard;
    }
}
