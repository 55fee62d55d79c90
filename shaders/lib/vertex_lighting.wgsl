// Entry points for `mesh.wgsl` that light each vertex, for opaque, untextured triangles of a few
// pixels. A rasterizer shades at least four fragments for such a triangle, and most are discarded.

override DOUBLE_SIDED: bool;

struct LitVertexOutput {
    @builtin(position) @invariant clip_position: vec4f,
    @location(0) front_color: vec3f,
    @location(1) back_color: vec3f,
}

@vertex
fn vs_lit_untextured(
    vertex: VertexInput,
    instance: InstanceInput,
    @builtin(view_index) eye_index: u32,
) -> LitVertexOutput {
    return light_vertex(transform_vertex(vertex, instance, eye_index), eye_index);
}

@vertex
fn vs_lit_proxy(
    vertex: VertexInput,
    @location(4) rotation: vec4f,
    instance: InstanceInput,
    @builtin(view_index) eye_index: u32,
) -> LitVertexOutput {
    let expanded = expand_proxy_vertex(vertex, rotation, instance);
    return light_vertex(transform_vertex(expanded, instance, eye_index), eye_index);
}

fn light_vertex(vertex: VertexOutput, eye_index: u32) -> LitVertexOutput {
    var output = LitVertexOutput(vertex.clip_position, vertex.color.rgb, vertex.color.rgb);
    if !UNLIT {
        let eye_position = get_eye_position(eye_index);
        let base_color = saturate(vertex.color.rgb);
        output.front_color = shade_point(create_point(vertex, base_color, vertex.normal), eye_position);
        if DOUBLE_SIDED {
            output.back_color = shade_point(create_point(vertex, base_color, -vertex.normal), eye_position);
        }
    }
    return output;
}

@fragment
fn fs_lit_front(@location(0) front_color: vec3f) -> @location(0) vec4f {
    return vec4f(saturate(front_color), 1.0);
}

@fragment
fn fs_lit_both_sides(fragment: LitVertexOutput, @builtin(front_facing) is_front: bool) -> @location(0) vec4f {
    return vec4f(saturate(select(fragment.back_color, fragment.front_color, is_front)), 1.0);
}
