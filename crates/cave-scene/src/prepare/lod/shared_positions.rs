//! Finds the vertices at which groups of meshes touch.

use rayon::prelude::*;

use crate::load_guard::reserve_memory;
use crate::model::Vertex;

/// The bits of a position.
type PositionKey = [u32; 3];

/// The positions that occur in more than one group.
pub(super) struct SharedPositions {
    /// They are sorted.
    keys: Vec<PositionKey>,
}

impl SharedPositions {
    /// `vertices` yields each vertex with the index of its group.
    pub fn find<'a>(vertices: impl Iterator<Item = (&'a Vertex, u32)> + Clone) -> Self {
        let vertex_count = vertices.clone().count();
        reserve_memory("the levels of detail", vertex_count * size_of::<(PositionKey, u32)>());
        let mut entries = Vec::with_capacity(vertex_count);
        entries.extend(vertices.map(|(vertex, group_index)| (to_key(vertex), group_index)));
        entries.par_sort_unstable();
        let runs = entries.chunk_by(|left, right| left.0 == right.0);
        let shared_runs = runs.filter(|run| run[0].1 != run[run.len() - 1].1);
        Self { keys: shared_runs.map(|run| run[0].0).collect() }
    }

    pub fn contains(&self, vertex: &Vertex) -> bool {
        self.keys.binary_search(&to_key(vertex)).is_ok()
    }
}

fn to_key(vertex: &Vertex) -> PositionKey {
    // The addition turns a negative zero into a positive one.
    vertex.position.map(|coordinate| (coordinate + 0.0).to_bits())
}
