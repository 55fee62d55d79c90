// Metallic-roughness shading, after Appendix B of the glTF 2.0 specification.
//
// The including shader declares `view` and `lights`, and includes `sky.wgsl`.

override LIGHT_COUNT: u32 = 0u;

struct Surface {
    diffuse: vec3f,
    // Specular reflectance at normal incidence.
    f0: vec3f,
    roughness: f32,
    normal: vec3f,
    // Derived from the eye's world position, so it does not depend on the wall's orientation.
    to_eye: vec3f,
}

// Returns the BRDF times N·L for direction `to_light`, scaled so that a white diffuse surface at
// normal incidence returns 1.
fn evaluate_brdf(surface: Surface, to_light: vec3f) -> vec3f {
    let half_vector = normalize(to_light + surface.to_eye + 1e-6);
    let n_dot_l = saturate(dot(surface.normal, to_light));
    let n_dot_v = max(abs(dot(surface.normal, surface.to_eye)), 1e-3);
    let n_dot_h = saturate(dot(surface.normal, half_vector));
    // Below this alpha the highlight is smaller than a pixel, and aliases.
    let alpha = max(surface.roughness * surface.roughness, 0.02);
    // The square of this is the GGX distribution times pi.
    let ggx_term = alpha / (n_dot_h * n_dot_h * (alpha * alpha - 1.0) + 1.0);
    // Hammon's form of Smith's visibility term ("PBR Diffuse Lighting for GGX+Smith", GDC 2017).
    let visibility = 0.5 / mix(2.0 * n_dot_l * n_dot_v, n_dot_l + n_dot_v, alpha);
    let fresnel = evaluate_fresnel(surface.f0, vec3f(1.0), dot(to_light, half_vector));
    return (surface.diffuse + fresnel * ggx_term * ggx_term * visibility) * n_dot_l;
}

// Returns the diffuse and specular radiance that `surface` reflects from the environment.
fn evaluate_environment_lighting(surface: Surface) -> vec3f {
    let irradiance = sample_diffuse_environment(surface.normal);
    let f90 = max(surface.f0, vec3f(1.0 - surface.roughness));
    let fresnel = evaluate_fresnel(surface.f0, f90, abs(dot(surface.normal, surface.to_eye)));
    let reflection = reflect(-surface.to_eye, surface.normal);
    return surface.diffuse * irradiance
        + fresnel * sample_specular_environment(reflection, surface.roughness, irradiance);
}

// Returns the radiance that `surface` reflects from all punctual lights, with the attenuation that
// KHR_lights_punctual recommends.
fn evaluate_punctual_lights(surface: Surface, relative_position: vec3f) -> vec3f {
    var radiance = vec3f(0.0);
    for (var light_index = 0u; light_index < LIGHT_COUNT; light_index++) {
        let light = lights[light_index];
        let offset = select(
            light.position - view.eye_position - relative_position,
            light.reverse_direction,
            light.is_directional != 0u,
        );
        let distance_squared = max(dot(offset, offset), 1e-12);
        let to_light = offset * inverseSqrt(distance_squared);
        let range_fraction_squared = distance_squared * light.inverse_range_squared;
        let range_window = saturate(1.0 - range_fraction_squared * range_fraction_squared);
        let cosine = dot(to_light, light.reverse_direction);
        let spot = saturate(cosine * light.cone_scale + light.cone_offset);
        let attenuation = range_window * spot * spot / distance_squared;
        radiance += evaluate_brdf(surface, to_light) * light.color * attenuation;
    }
    return radiance;
}

// Schlick's approximation between the reflectances at normal (`f0`) and grazing (`f90`) incidence.
fn evaluate_fresnel(f0: vec3f, f90: vec3f, cosine: f32) -> vec3f {
    let complement = 1.0 - saturate(cosine);
    return mix(f0, f90, (complement * complement) * (complement * complement) * complement);
}
