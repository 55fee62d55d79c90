//! Combines the results of chunks that were parsed in parallel.

use rayon::prelude::*;

use crate::load_guard::reserve_memory;

/// Returns all results, or the error of the first failed chunk in file order. Rayon's own `collect`
/// would return the error of whichever thread failed first.
pub(super) fn collect_in_order<T: Send, E: Send>(
    results: impl ParallelIterator<Item = Result<T, E>>,
) -> Result<Vec<T>, E> {
    results.collect::<Vec<_>>().into_iter().collect()
}

/// Concatenates `chunks`, freeing each one as soon as it is copied to limit peak memory.
pub(super) fn concatenate_chunks<T>(chunks: Vec<Vec<T>>) -> Vec<T> {
    let item_count: usize = chunks.iter().map(Vec::len).sum();
    reserve_memory("the geometry", item_count * size_of::<T>());
    let mut items = Vec::with_capacity(item_count);
    for chunk in chunks {
        items.extend(chunk);
    }
    items
}
