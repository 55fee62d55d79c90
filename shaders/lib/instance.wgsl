// Per-instance vertex attributes, which `gpu_culling.wgsl` writes as `GpuInstance`.
//
// The including shader declares `view`.

struct InstanceInput {
    @location(5) transform_row_x: vec4f,
    @location(6) transform_row_y: vec4f,
    @location(7) transform_row_z: vec4f,
    @location(8) material_index: u32,
    // Alpha is above 0.5 if the object has a colour override.
    @location(9) color_override: vec4f,
    // For a mesh, one of the `SIDE_` constants. For a point cloud, its first point.
    @location(10) side_or_first_point: u32,
    @location(11) point_size: f32,
}

// Returns the transpose of the linear part of world_from_mesh: its columns are that matrix's rows.
fn get_linear_rows(instance: InstanceInput) -> mat3x3f {
    return mat3x3f(
        instance.transform_row_x.xyz,
        instance.transform_row_y.xyz,
        instance.transform_row_z.xyz,
    );
}

// Returns a positive multiple of mesh_from_world. Its transpose transforms normals to world space.
fn compute_normal_matrix(instance: InstanceInput) -> mat3x3f {
    let rows = get_linear_rows(instance);
    let cofactors =
        mat3x3f(cross(rows[1], rows[2]), cross(rows[2], rows[0]), cross(rows[0], rows[1]));
    return cofactors * select(1.0, -1.0, dot(rows[0], cofactors[0]) < 0.0);
}

// Transforms `position` from mesh space to eye-relative world space.
fn transform_to_relative(instance: InstanceInput, position: vec3f) -> vec3f {
    let translation = vec3f(
        instance.transform_row_x.w,
        instance.transform_row_y.w,
        instance.transform_row_z.w,
    );
    return position * get_linear_rows(instance) + (translation - view.eye_position);
}

// Returns the linear colour of a colour whose RGB channels are stored as square roots.
fn decode_color(sqrt_encoded_color: vec4f) -> vec4f {
    return vec4f(sqrt_encoded_color.rgb * sqrt_encoded_color.rgb, sqrt_encoded_color.a);
}
