// Reads the table of materials. It is a texture, which software rasterizers read for each vertex
// several times faster than a storage buffer.
//
// The including shader declares `materials`.

const MATERIALS_PER_ROW = 1024u;
const TEXELS_PER_MATERIAL = 3u;

fn load_material(index: u32) -> GpuMaterial {
    let texel = vec2u(index % MATERIALS_PER_ROW * TEXELS_PER_MATERIAL, index / MATERIALS_PER_ROW);
    let first = textureLoad(materials, texel, 0);
    let second = textureLoad(materials, texel + vec2u(1u, 0u), 0);
    let third = textureLoad(materials, texel + vec2u(2u, 0u), 0);
    let factors = bitcast<vec3f>(third.xyz);
    return GpuMaterial(
        bitcast<vec4f>(first),
        bitcast<vec3f>(second.xyz),
        second.w,
        factors.x,
        factors.y,
        factors.z,
        third.w,
    );
}
