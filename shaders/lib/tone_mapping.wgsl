// Khronos PBR Neutral tone mapping. It preserves base colours by subtracting the 4% specular
// reflectance of dielectrics, and compresses only highlights towards white.
fn tone_map(radiance: vec3f) -> vec3f {
    const DIELECTRIC_F0 = 0.04;
    const KNEE = 0.8 - DIELECTRIC_F0;
    const DESATURATION = 0.15;
    let min_channel = min(min(radiance.r, radiance.g), min(radiance.b, 2.0 * DIELECTRIC_F0));
    let color = radiance - (min_channel - min_channel * min_channel / (4.0 * DIELECTRIC_F0));
    let peak = max(max(color.r, color.g), max(color.b, KNEE));
    let compressed_peak = 1.0 - (1.0 - KNEE) * (1.0 - KNEE) / (peak + 1.0 - 2.0 * KNEE);
    return mix(
        vec3f(compressed_peak),
        color * (compressed_peak / peak),
        1.0 / (DESATURATION * (peak - compressed_peak) + 1.0),
    );
}
