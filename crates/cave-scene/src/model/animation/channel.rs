//! The keyframes of one property of one joint, and their interpolation.

use glam::{Quat, Vec3, Vec4};
use serde::{Deserialize, Serialize};

use super::joint::Joint;

/// The property of a joint that a channel animates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AnimatedProperty {
    /// The translation, with three components.
    Translation,
    /// The rotation, as a quaternion with four components.
    Rotation,
    /// The scale, with three components.
    Scale,
    /// The morph weights, with one component for each morph target.
    MorphWeights,
}

/// How values between two keyframes are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Interpolation {
    /// The value of the earlier keyframe applies.
    Step,
    /// Linear interpolation. Rotations use spherical interpolation along the shorter arc.
    Linear,
    /// A cubic Hermite spline. Each keyframe stores an in-tangent, a value and an out-tangent.
    Cubic,
}

/// The keyframes of one property of one joint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Channel {
    pub(super) joint: usize,
    pub(super) property: AnimatedProperty,
    interpolation: Interpolation,
    /// The time of each keyframe in seconds, in ascending order. It is never empty.
    times: Vec<f32>,
    values: Vec<f32>,
    /// The number of elements of `values` that make up one value or tangent.
    component_count: usize,
}

/// One term of a linear combination of a channel's values and tangents.
struct WeightedValue {
    value_index: usize,
    weight: f32,
}

impl Channel {
    /// Returns `None` unless `times` is sorted, `values` has the right number of components for each
    /// keyframe, and all numbers are finite.
    pub fn new(
        joint: usize,
        property: AnimatedProperty,
        interpolation: Interpolation,
        times: Vec<f32>,
        values: Vec<f32>,
    ) -> Option<Self> {
        let values_per_keyframe = if interpolation == Interpolation::Cubic { 3 } else { 1 };
        let component_count = values.len().checked_div(times.len() * values_per_keyframe)?;
        let has_valid_component_count = match property {
            AnimatedProperty::Translation | AnimatedProperty::Scale => component_count == 3,
            AnimatedProperty::Rotation => component_count == 4,
            AnimatedProperty::MorphWeights => component_count > 0,
        };
        let is_finite = times.iter().chain(&values).all(|number| number.is_finite());
        if !has_valid_component_count || !is_finite || !times.is_sorted() {
            return None;
        }
        Some(Self { joint, property, interpolation, times, values, component_count })
    }

    /// Returns the time of the last keyframe, in seconds.
    pub(super) fn end_time(&self) -> f32 {
        self.times[self.times.len() - 1]
    }

    /// Sets the animated property of `joint` to its value at `time`, in seconds.
    pub(super) fn apply(&self, time: f32, joint: &mut Joint) {
        let value = self.sample(time);
        match self.property {
            AnimatedProperty::Translation => {
                joint.trs.translation = Vec3::from_slice(&value).into();
            }
            AnimatedProperty::Rotation => {
                joint.trs.rotation = to_unit_quaternion(&value).as_dquat().normalize();
            }
            AnimatedProperty::Scale => joint.trs.scale = Vec3::from_slice(&value).into(),
            AnimatedProperty::MorphWeights => {
                joint.morph_weights = value;
                return;
            }
        }
        joint.local_transform = joint.trs.to_affine();
    }

    fn sample(&self, time: f32) -> Vec<f32> {
        let elapsed_count = self.times.partition_point(|&keyframe_time| keyframe_time <= time);
        let previous = elapsed_count.saturating_sub(1);
        let next = elapsed_count.min(self.times.len() - 1);
        let interval = self.times[next] - self.times[previous];
        let fraction = if interval > 0.0 { (time - self.times[previous]) / interval } else { 0.0 };
        let remaining = 1.0 - fraction;
        match self.interpolation {
            Interpolation::Step => self.get_value(previous).into(),
            Interpolation::Linear if self.property == AnimatedProperty::Rotation => {
                let start = to_unit_quaternion(self.get_value(previous));
                let end = to_unit_quaternion(self.get_value(next));
                start.slerp(end, fraction).to_array().into()
            }
            Interpolation::Linear => self.combine_values(&[
                WeightedValue { value_index: previous, weight: remaining },
                WeightedValue { value_index: next, weight: fraction },
            ]),
            Interpolation::Cubic => {
                let start_index = 3 * previous + 1;
                let end_index = 3 * next + 1;
                let end_weight = fraction * fraction * (3.0 - 2.0 * fraction);
                let out_tangent_weight = interval * fraction * remaining * remaining;
                let in_tangent_weight = -interval * fraction * fraction * remaining;
                self.combine_values(&[
                    WeightedValue { value_index: start_index, weight: 1.0 - end_weight },
                    WeightedValue { value_index: start_index + 1, weight: out_tangent_weight },
                    WeightedValue { value_index: end_index - 1, weight: in_tangent_weight },
                    WeightedValue { value_index: end_index, weight: end_weight },
                ])
            }
        }
    }

    fn get_value(&self, value_index: usize) -> &[f32] {
        &self.values[value_index * self.component_count..][..self.component_count]
    }

    fn combine_values(&self, terms: &[WeightedValue]) -> Vec<f32> {
        let combine_component = |component: usize| {
            terms.iter().map(|term| self.get_value(term.value_index)[component] * term.weight).sum()
        };
        (0..self.component_count).map(combine_component).collect()
    }
}

/// Returns the identity if `components` cannot be normalized.
fn to_unit_quaternion(components: &[f32]) -> Quat {
    Quat::from_vec4(Vec4::from_slice(components).normalize_or(Vec4::W))
}
