// Expands the application's packed instances into `GpuObject`s, which are then culled and drawn
// like the scene's own objects.

// If this bit of `PackedInstance.mesh` is set, the other bits are the index of a scene object, and
// the instance is a transformed copy of that object.
const COPY_FLAG = 0x80000000u;

// Matches `PackedInstance` in `crates/cave-scene/src/drawing/draw_list.rs`.
struct PackedInstance {
    // Relative to `overrides.app_origin`.
    position: vec3f,
    color_override: u32,
    // A quaternion.
    rotation: vec4f,
    scale: vec3f,
    // Relative to `overrides.first_app_mesh`.
    mesh: u32,
}

@group(0) @binding(0) var<uniform> overrides: OverrideUniform;
@group(0) @binding(1) var<storage> packed_instances: array<PackedInstance>;
@group(0) @binding(2) var<storage, read_write> objects: array<GpuObject>;
@group(0) @binding(3) var<storage, read_write> color_overrides: array<u32>;

// One invocation for each instance.
@compute @workgroup_size(256)
fn expand_instances(@builtin(global_invocation_id) invocation: vec3u) {
    let index = invocation.x;
    if index >= overrides.app_instance_count {
        return;
    }
    let instance = packed_instances[index];
    // The rows of a rotation's matrix are the axes under its inverse.
    let inverse_rotation = invert_rotation(normalize(instance.rotation));
    let position = instance.position + overrides.app_origin;
    let instance_rows = mat3x4f(
        vec4f(rotate_vector(inverse_rotation, vec3f(1.0, 0.0, 0.0)) * instance.scale, position.x),
        vec4f(rotate_vector(inverse_rotation, vec3f(0.0, 1.0, 0.0)) * instance.scale, position.y),
        vec4f(rotate_vector(inverse_rotation, vec3f(0.0, 0.0, 1.0)) * instance.scale, position.z),
    );
    var rows = instance_rows;
    var object = GpuObject(
        array<vec4f, 3>(),
        // Each mesh has two groups, of which the first is not mirrored.
        2u * (overrides.first_app_mesh + instance.mesh),
        index,
        1.0,
    );
    var color_override = instance.color_override | ISOLATED;
    if instance.mesh >= COPY_FLAG {
        // The original is not drawn, so the copy reuses its `index_in_group`.
        let original_index = instance.mesh - COPY_FLAG;
        object = objects[original_index];
        color_override = color_overrides[original_index] & ~MOVED;
        let original_rows = mat4x4f(
            object.transform_rows[0],
            object.transform_rows[1],
            object.transform_rows[2],
            vec4f(0.0, 0.0, 0.0, 1.0),
        );
        rows = original_rows * instance_rows;
    }
    object.transform_rows = array(rows[0], rows[1], rows[2]);
    object.max_scale *= max(max(instance.scale.x, instance.scale.y), instance.scale.z);
    objects[overrides.first_app_object + index] = object;
    color_overrides[overrides.first_app_object + index] = color_override;
}
