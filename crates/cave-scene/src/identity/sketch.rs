//! Bottom-k sketches, which estimate how much geometry two models share.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use glam::{DAffine3, DVec3, Vec3};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::model::{Mesh, Model, PARALLEL_CHUNK_SIZE};

const MAX_VERTEX_HASHES: usize = 192;
const MAX_MESH_HASHES: usize = 48;
/// Unrelated models often share one or two vertices, such as the origin.
const MIN_SHARED_VERTICES: usize = 3;
/// Positions are rounded to this many steps per file unit, because their `f32` error depends on the
/// local origin that the loader chose.
const GRID_STEPS_PER_UNIT: f64 = 1024.0;
/// Positions whose coordinates are all below this are not rounded, since the grid is too coarse for
/// a model of that size.
const MIN_ROUNDED_COORDINATE: f64 = 1.0 / 16.0;

/// The `CAPACITY` smallest hashes of a set, which are a uniform sample of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
struct BottomK<const CAPACITY: usize> {
    hashes: BTreeSet<u32>,
}

impl<const CAPACITY: usize> BottomK<CAPACITY> {
    /// Returns the value up to which the sample has every hash of the set.
    fn get_threshold(&self) -> u32 {
        let largest = self.hashes.last().filter(|_| self.hashes.len() >= CAPACITY);
        largest.copied().unwrap_or(u32::MAX)
    }

    fn extend(&mut self, hashes: impl IntoIterator<Item = u32>) {
        let mut threshold = self.get_threshold();
        for hash in hashes {
            if hash < threshold && self.hashes.insert(hash) {
                if self.hashes.len() > CAPACITY {
                    self.hashes.pop_last();
                }
                threshold = self.get_threshold();
            }
        }
    }

    /// Returns whether most of the smaller set is in the larger one, with at least
    /// `min_shared_count` shared samples.
    fn has_majority_overlap(&self, other: &Self, min_shared_count: usize) -> bool {
        let range = ..=self.get_threshold().min(other.get_threshold());
        let sample_count = self.hashes.range(range).count().min(other.hashes.range(range).count());
        let shared_count = self.hashes.intersection(&other.hashes).count();
        shared_count >= min_shared_count && 2 * shared_count > sample_count
    }
}

impl<const CAPACITY: usize> From<BottomK<CAPACITY>> for String {
    fn from(sketch: BottomK<CAPACITY>) -> Self {
        STANDARD_NO_PAD.encode(Vec::from_iter(sketch.hashes.into_iter().flat_map(u32::to_be_bytes)))
    }
}

impl<const CAPACITY: usize> TryFrom<String> for BottomK<CAPACITY> {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = STANDARD_NO_PAD.decode(text)?;
        let mut sketch = Self::default();
        sketch.extend(bytes.as_chunks().0.iter().copied().map(u32::from_be_bytes));
        Ok(sketch)
    }
}

/// Samples of a model's vertices and of its whole meshes, in the file's coordinates. The meshes
/// identify a model within a revision that has too many more vertices for the samples to overlap.
///
/// Sketches are stored, so the hash functions are fixed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct GeometrySketch {
    vertices: BottomK<MAX_VERTEX_HASHES>,
    meshes: BottomK<MAX_MESH_HASHES>,
}

impl GeometrySketch {
    /// Reads each vertex once: a mesh counts only at its first instance.
    pub fn from_model(model: &Model) -> Self {
        let mut is_visited = vec![false; model.meshes.len()];
        let first_instances: Vec<_> = model
            .objects
            .iter()
            .filter(|object| !std::mem::replace(&mut is_visited[object.mesh], true))
            .collect();
        first_instances
            .par_iter()
            .fold(Self::default, |sketch, object| {
                sketch.with_mesh(&model.meshes[object.mesh], &object.transform)
            })
            .reduce(Self::default, Self::merge)
    }

    fn with_mesh(mut self, mesh: &Mesh, transform: &DAffine3) -> Self {
        let vertex_sum = self.add_positions(&mesh.vertices, |vertex| vertex.position, transform);
        let point_sum = self.add_positions(&mesh.points, |point| point.position, transform);
        self.meshes.extend([mix_bits(vertex_sum.wrapping_add(point_sum)) as u32]);
        self
    }

    /// Adds the positions of `items`, and returns the wrapping sum of their hashes.
    fn add_positions<T: Sync>(
        &mut self,
        items: &[T],
        get_position: impl Fn(&T) -> [f32; 3] + Sync,
        transform: &DAffine3,
    ) -> u64 {
        let threshold = self.vertices.get_threshold();
        let add_chunk = |(mut sample, mut sum): (BottomK<MAX_VERTEX_HASHES>, u64), chunk: &[T]| {
            let hashes = chunk.iter().map(|item| {
                let position = transform.transform_point3(Vec3::from(get_position(item)).into());
                let hash = hash_position(position);
                sum = sum.wrapping_add(hash);
                hash as u32
            });
            sample.extend(hashes.filter(|&hash| hash < threshold));
            (sample, sum)
        };
        let partial_results: Vec<_> =
            items.par_chunks(PARALLEL_CHUNK_SIZE).fold(Default::default, add_chunk).collect();
        partial_results.into_iter().fold(0, |total, (sample, sum)| {
            self.vertices.extend(sample.hashes);
            total.wrapping_add(sum)
        })
    }

    fn merge(mut self, other: Self) -> Self {
        self.vertices.extend(other.vertices.hashes);
        self.meshes.extend(other.meshes.hashes);
        self
    }

    /// Returns whether most of the geometry of the smaller model is also in the larger one.
    pub fn has_shared_geometry(&self, other: &Self) -> bool {
        self.vertices.has_majority_overlap(&other.vertices, MIN_SHARED_VERTICES)
            || self.meshes.has_majority_overlap(&other.meshes, 1)
    }
}

fn hash_position(position: DVec3) -> u64 {
    let is_rounded = position.abs().max_element() >= MIN_ROUNDED_COORDINATE;
    position.to_array().into_iter().fold(0, |hash, coordinate| {
        let bits = if is_rounded {
            (coordinate * GRID_STEPS_PER_UNIT + 0.5f64.copysign(coordinate)) as i64 as u64
        } else {
            // Adding zero converts -0 to 0.
            (coordinate + 0.0).to_bits()
        };
        mix_bits(hash ^ bits)
    })
}

/// One step of the SplitMix64 generator.
fn mix_bits(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
