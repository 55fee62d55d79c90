//! Scales a model's lights from lux and candela to the renderer's range, as a camera's exposure does.
//!
//! Files range from 1 lux, which viewers show as a visible light, to daylight of 100,000 lux. One
//! factor scales all lights, so their ratios remain. It depends only on the model, so it is the same
//! on every wall and in every frame.

use fastrand::Rng;
use glam::DVec3;

use crate::{Light, Model, Topology};

/// Illuminance up to this many lux is not scaled. It lights a white surface to about full white.
const KNEE_ILLUMINANCE: f64 = 3.0;
/// Above the knee, the displayed illuminance rises by this much for each factor of ten.
const ILLUMINANCE_PER_DECADE: f64 = 0.2;
const SURFACE_SAMPLE_COUNT: usize = 2048;
/// This fraction of the lit area may be overexposed, such as the surroundings of a lamp.
const OVEREXPOSED_AREA_FRACTION: f64 = 0.05;

struct SurfaceSample {
    /// In lux, on a surface that faces each light.
    illuminance: f64,
    /// Proportional to the surface area that the sample represents.
    weight: f64,
}

pub(super) fn expose_lights(model: &mut Model) {
    if model.lights.is_empty() || model.objects.is_empty() {
        return;
    }
    let illuminance = measure_illuminance(model);
    if illuminance > KNEE_ILLUMINANCE {
        let decades = (illuminance / KNEE_ILLUMINANCE).log10();
        let gain = (KNEE_ILLUMINANCE + ILLUMINANCE_PER_DECADE * decades) / illuminance;
        for light in &mut model.lights {
            light.color *= gain as f32;
        }
    }
}

/// Returns the illuminance that only [`OVEREXPOSED_AREA_FRACTION`] of the lit area exceeds.
fn measure_illuminance(model: &Model) -> f64 {
    let mut random = Rng::with_seed(0);
    let mut samples: Vec<_> = (0..SURFACE_SAMPLE_COUNT)
        .filter_map(|_| sample_surface(model, &mut random))
        .filter(|sample| sample.illuminance.is_normal() && sample.weight.is_normal())
        .collect();
    samples.sort_by(|left, right| right.illuminance.total_cmp(&left.illuminance));
    let total_weight: f64 = samples.iter().map(|sample| sample.weight).sum();
    let mut brighter_weight = 0.0;
    for sample in samples {
        brighter_weight += sample.weight;
        if brighter_weight >= OVEREXPOSED_AREA_FRACTION * total_weight {
            return sample.illuminance;
        }
    }
    0.0
}

/// Samples a random point on a random object. Returns `None` if that object has no triangles.
fn sample_surface(model: &Model, random: &mut Rng) -> Option<SurfaceSample> {
    let object = random.choice(&model.objects)?;
    let mesh = &model.meshes[object.mesh];
    if mesh.topology != Topology::Triangles {
        return None;
    }
    let [first, second, third] = random.choice(mesh.indices.as_chunks::<3>().0)?.map(|index| {
        let position = mesh.vertices[index as usize].position.map(f64::from);
        object.transform.transform_point3(position.into())
    });
    let position = first.lerp(second.lerp(third, random.f64()), random.f64().sqrt());
    Some(SurfaceSample {
        illuminance: model.lights.iter().map(|light| compute_illuminance(light, position)).sum(),
        weight: (second - first).cross(third - first).length() * mesh.primitive_count() as f64,
    })
}

/// Returns the illuminance in the light's brightest channel. A spot light's soft edge counts in full.
fn compute_illuminance(light: &Light, position: DVec3) -> f64 {
    let intensity = f64::from(light.color.max_element().max(0.0));
    if light.is_directional {
        return intensity;
    }
    let offset = position - light.transform.translation;
    let cosine = -light.transform.z_axis.dot(offset.normalize_or_zero());
    if light.cone.is_some_and(|cone| cosine < cone.outer_angle.cos().into()) {
        return 0.0;
    }
    let range_window = 1.0 - (offset.length() / f64::from(light.range)).powi(4);
    intensity * range_window.max(0.0) / offset.length_squared()
}
