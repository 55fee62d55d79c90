// Expands the splats of proxies and aggregates. A splat is an oriented box, drawn as a polygon with
// the box's projected area. It depends on the head alone, so all eyes and walls draw the same one.
//
// The including shader declares `view` and `VertexInput`. The format is defined in
// `crates/cave-scene/src/prepare/lod/proxy/packing.rs`.

// Whether a one-sided splat vanishes from behind. Shadow casters are double-sided.
override CULLS_BACK_SPLATS: bool = true;

const EXTENT_CODES_PER_OCTAVE = 24.0;
const EXTENT_CODE_BIAS = 512.0;
// A face code has this bit if both sides of its sheet are visible.
const TWO_SIDED_FACE_BIT = 8u;

// Returns corner 0 to 3 of a square, or corner 4 to 6 of a triangle with the same area and centroid.
fn get_polygon_corner(index: u32) -> vec2f {
    let signs = vec2f(vec2u(index & 1u, (index >> 1u) & 1u)) * 2.0 - 1.0;
    let triangle_corner = select(signs * vec2f(1.52, 0.877), vec2f(0.0, 1.754), index == 6u);
    return select(signs, triangle_corner, index >= 4u);
}

// Returns the axis of a sheet's exposed faces, which is negative if only its negative side is. Returns
// zero if all faces are exposed.
fn decode_sheet_axis(face_code: u32) -> vec3f {
    return vec3f(vec3u(face_code & 3u) == vec3u(1u, 2u, 3u)) * select(1.0, -1.0, (face_code & 4u) != 0u);
}

// `rotation` is zero unless the vertex is a corner of a splat.
fn expand_proxy_vertex(vertex: VertexInput, rotation: vec4f, instance: InstanceInput) -> VertexInput {
    if any(rotation != vec4f(0.0)) {
        return expand_splat(vertex, rotation, instance);
    }
    return vertex;
}

// Returns one corner of a splat's polygon, as an ordinary vertex in mesh space.
fn expand_splat(vertex: VertexInput, quaternion: vec4f, instance: InstanceInput) -> VertexInput {
    let half_extent = exp2((vertex.normal.xyz * 1023.0 - EXTENT_CODE_BIAS) / EXTENT_CODES_PER_OCTAVE);
    let codes = u32(vertex.color.a * 255.0 + 0.5);
    let corner = get_polygon_corner(codes & 7u);
    let rotation = normalize(quaternion);

    let world_to_head = view.head_position - transform_to_relative(instance, vertex.position);
    let mesh_from_world = compute_normal_matrix(instance);
    let inverse_rotation = invert_rotation(rotation);
    let to_head = rotate_vector(inverse_rotation, normalize(mesh_from_world * world_to_head));
    let to_sun = rotate_vector(inverse_rotation, normalize_or_zero(mesh_from_world * view.sun_direction));

    // The polygon is parallel to the face with the largest projection, so that flat splats tile.
    let face_areas = abs(to_head) * half_extent.yzx * half_extent.zxy;
    let max_area = max(max(face_areas.x, face_areas.y), face_areas.z);
    let face_axis = select(
        select(vec3f(0.0, 0.0, 1.0), vec3f(0.0, 1.0, 0.0), face_areas.y == max_area),
        vec3f(1.0, 0.0, 0.0),
        face_areas.x == max_area,
    );
    let total_area = face_areas.x + face_areas.y + face_areas.z;
    let face_code = codes >> 3u;
    let sheet_axis = decode_sheet_axis(face_code);
    let is_culled =
        CULLS_BACK_SPLATS && (face_code & TWO_SIDED_FACE_BIT) == 0u && dot(sheet_axis, to_head) < 0.0;
    let scale = select(sqrt(total_area / max_area), 0.0, is_culled);
    let facing = sign(dot(to_head, face_axis));
    let offset = half_extent * scale * (face_axis.zxy * corner.x * facing + face_axis.yzx * corner.y);
    // It lies where the view ray enters the box. Deeper inside, it would be in its own shadow.
    let distances = half_extent / max(abs(to_head), vec3f(1e-6));
    let distance = min(min(distances.x, distances.y), distances.z);

    let is_sheet = face_code != 0u;
    let face_weights = select(face_areas / total_area, abs(sheet_axis), is_sheet);
    let signs = select(vec3f(-1.0), vec3f(1.0), to_head >= vec3f(0.0));
    let normal = rotate_vector(rotation, compute_box_normal(signs * face_weights, to_sun));
    return VertexInput(
        vertex.position + rotate_vector(rotation, offset + to_head * distance),
        vec4f((normal + 1.0) * (511.0 / 1023.0), 1.0),
        vec4f(vertex.color.rgb, 1.0),
    );
}

// Returns the mean of a box's visible face normals, turned so that it receives their mean sunlight.
// `face_weights` has each face's share of the projected area, with the sign of its normal.
fn compute_box_normal(face_weights: vec3f, to_sun: vec3f) -> vec3f {
    let sun_cosine = dot(max(face_weights * to_sun, vec3f(0.0)), vec3f(1.0));
    let tangent = normalize_or_zero(face_weights - to_sun * dot(face_weights, to_sun));
    let turned = tangent * sqrt(saturate(1.0 - sun_cosine * sun_cosine)) + to_sun * sun_cosine;
    return select(normalize(face_weights), turned, sun_cosine > 0.0);
}
