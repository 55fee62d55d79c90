// Environment lighting from an equirectangular map or a procedural clear sky. It depends on
// direction alone, so it is continuous across walls.
//
// The including shader declares `view`, `environment_map`, `prefiltered_environment_map` and
// `environment_sampler`. The prefiltered map stacks five layers vertically, for roughness 0.2, 0.4,
// 0.6, 0.8 and 1.

override HAS_ENVIRONMENT_MAP: bool = false;

const PI = 3.14159265;
const ZENITH_COLOR = vec3f(0.09, 0.24, 0.64);
const HORIZON_COLOR = vec3f(0.64, 0.74, 0.87);
const GROUND_COLOR = vec3f(0.28, 0.25, 0.21);

fn compute_equirectangular_uv(direction: vec3f) -> vec2f {
    return vec2f(
        atan2(direction.x, 1e-20 - direction.z) / (2.0 * PI) + 0.5,
        acos(clamp(direction.y, -1.0, 1.0)) / PI,
    );
}

// Returns the radiance from `direction`, without the procedural sun's disc. Fog has this colour
// too.
fn sample_sky(direction: vec3f) -> vec3f {
    if HAS_ENVIRONMENT_MAP {
        let uv = compute_equirectangular_uv(direction);
        return textureSampleLevel(environment_map, environment_sampler, uv, 0.0).rgb;
    }
    let horizon_weight = 1.0 - saturate(direction.y);
    let horizon_weight_4 = (horizon_weight * horizon_weight) * (horizon_weight * horizon_weight);
    let sun_weight = saturate(dot(direction, view.sun_direction) * 0.5 + 0.5);
    let sun_weight_4 = (sun_weight * sun_weight) * (sun_weight * sun_weight);
    let horizon_color = mix(HORIZON_COLOR, vec3f(0.98, 0.82, 0.62), sun_weight_4);
    let sky_color = mix(ZENITH_COLOR, horizon_color, horizon_weight_4) * view.sky_brightness
        + view.sun_color * 0.22 * (sun_weight_4 * sun_weight_4) * (sun_weight_4 * sun_weight_4);
    return mix(sky_color, GROUND_COLOR * view.sky_brightness, smoothstep(0.0, 0.25, -direction.y));
}

// Samples `layer` (0 to 4) of the prefiltered map at equirectangular coordinates `uv`.
fn sample_prefiltered_layer(uv: vec2f, layer: f32) -> vec3f {
    // Half a texel of one layer, so that filtering does not read the adjacent layers.
    let margin = 2.5 / f32(textureDimensions(prefiltered_environment_map).y);
    let atlas_uv = vec2f(uv.x, (layer + clamp(uv.y, margin, 1.0 - margin)) / 5.0);
    return textureSampleLevel(prefiltered_environment_map, environment_sampler, atlas_uv, 0.0).rgb;
}

// Returns the radiance that a white diffuse surface with `normal` reflects from the environment.
fn sample_diffuse_environment(normal: vec3f) -> vec3f {
    if HAS_ENVIRONMENT_MAP {
        return sample_prefiltered_layer(compute_equirectangular_uv(normal), 4.0);
    }
    // The colours are less saturated than the sky, to model white balance. A fill light from the
    // front right keeps shapes distinguishable in shadow.
    let fill = (1.0 + dot(normal, vec3f(0.12, 0.0, 0.3))) * view.sky_brightness;
    return mix(vec3f(0.31, 0.28, 0.25), vec3f(0.37, 0.41, 0.49), normal.y * 0.5 + 0.5) * fill;
}

// Returns the radiance from the reflection `direction`, blurred for `roughness`. `irradiance` is
// the surface's `sample_diffuse_environment`.
fn sample_specular_environment(direction: vec3f, roughness: f32, irradiance: vec3f) -> vec3f {
    if !HAS_ENVIRONMENT_MAP {
        return mix(sample_sky(direction), irradiance, roughness);
    }
    let uv = compute_equirectangular_uv(direction);
    let layer = clamp(5.0 * roughness - 1.0, 0.0, 3.999);
    let rough_radiance = mix(
        sample_prefiltered_layer(uv, floor(layer)),
        sample_prefiltered_layer(uv, floor(layer) + 1.0),
        fract(layer),
    );
    let map_width = f32(textureDimensions(environment_map).x);
    let lobe_texels = max(roughness * roughness, 1e-3) * map_width / PI;
    let sharp_radiance =
        textureSampleLevel(environment_map, environment_sampler, uv, log2(lobe_texels)).rgb;
    return mix(sharp_radiance, rough_radiance, smoothstep(0.1, 0.2, roughness));
}
