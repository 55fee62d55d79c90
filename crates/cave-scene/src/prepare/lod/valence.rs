//! Detects meshes in which very many triangles share a vertex, such as a large fan.
//!
//! meshoptimizer visits all triangles of a vertex for each of those triangles, so its time is
//! proportional to the sum of the squared valences. Skipping such meshes keeps preparation linear.

/// The largest mean number of triangles that share the vertex of a triangle corner. One fan of
/// about 1,500 triangles reaches it.
const MAX_MEAN_VALENCE: u64 = 512;

/// Returns whether meshoptimizer processes a mesh in linear time. `corners` has the vertex of each
/// triangle corner, as an index below `vertex_count`.
pub(super) fn has_bounded_valence(corners: impl Iterator<Item = u32>, vertex_count: usize) -> bool {
    let mut valences = vec![0_u32; vertex_count];
    let mut corner_count = 0;
    for vertex in corners {
        valences[vertex as usize] += 1;
        corner_count += 1;
    }
    let squared_sum: u64 = valences.into_iter().map(|valence| u64::from(valence).pow(2)).sum();
    squared_sum <= MAX_MEAN_VALENCE * corner_count
}
