// Rotations by unit quaternions.

fn rotate_vector(rotation: vec4f, vector: vec3f) -> vec3f {
    return vector + 2.0 * cross(rotation.xyz, cross(rotation.xyz, vector) + rotation.w * vector);
}

fn invert_rotation(rotation: vec4f) -> vec4f {
    return vec4f(-rotation.xyz, rotation.w);
}
