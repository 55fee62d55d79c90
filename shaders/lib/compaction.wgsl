// A sparse bit set that gives the rank of any bit: the number of set bits before it.
//
// It has three levels: 32-bit words, blocks and superblocks. Only dirty blocks, which have a set bit, are
// summed and cleared. The only work that grows with the set's size is one step for each superblock.
//
// `gpu_culling.wgsl` includes this, and declares `visibility_bits`, `prefix_sums` and `work_lists`.

const WORDS_PER_BLOCK = 32u;
const BLOCKS_PER_SUPERBLOCK = 32u;
const WORDS_PER_SUPERBLOCK = WORDS_PER_BLOCK * BLOCKS_PER_SUPERBLOCK;
// The workgroup size of `prefix_sum_superblocks`.
const SUPERBLOCK_CHUNK_COUNT = 32u;

// The number of set bits in each chunk of consecutive superblocks.
var<workgroup> superblock_chunk_totals: array<u32, SUPERBLOCK_CHUNK_COUNT>;

fn get_superblock_count() -> u32 {
    return arrayLength(&visibility_bits) / (WORDS_PER_SUPERBLOCK + 1u);
}

// Returns the index in `visibility_bits` of the word that has a bit for each dirty block of `superblock`.
fn get_dirty_mask_index(superblock: u32) -> u32 {
    return get_superblock_count() * WORDS_PER_SUPERBLOCK + superblock;
}

fn get_block_sum_index(block: u32) -> u32 {
    return get_superblock_count() * WORDS_PER_SUPERBLOCK + block;
}

fn get_superblock_sum_index(superblock: u32) -> u32 {
    return get_superblock_count() * (WORDS_PER_SUPERBLOCK + BLOCKS_PER_SUPERBLOCK) + superblock;
}

// Sets `bit`, and returns whether it was unset.
fn set_visibility_bit(bit: u32) -> bool {
    let word = bit / 32u;
    let bit_mask = 1u << (bit % 32u);
    // Thousands of objects set the bit of the same draw. Loading first avoids atomic contention.
    if (atomicLoad(&visibility_bits[word]) & bit_mask) != 0u {
        return false;
    }
    let previous_word = atomicOr(&visibility_bits[word], bit_mask);
    if previous_word == 0u {
        mark_block_dirty(word / WORDS_PER_BLOCK);
    }
    return (previous_word & bit_mask) == 0u;
}

fn mark_block_dirty(block: u32) {
    let block_mask = 1u << (block % BLOCKS_PER_SUPERBLOCK);
    let mask_index = get_dirty_mask_index(block / BLOCKS_PER_SUPERBLOCK);
    if (atomicOr(&visibility_bits[mask_index], block_mask) & block_mask) == 0u {
        work_lists.entries[atomicAdd(&work_lists.block_count, 1u)] = block;
    }
}

// One invocation for each dirty block.
@compute @workgroup_size(256)
fn prefix_sum_words(@builtin(global_invocation_id) invocation: vec3u) {
    if invocation.x >= atomicLoad(&work_lists.block_count) {
        return;
    }
    let block = work_lists.entries[invocation.x];
    var sum = 0u;
    for (var word = block * WORDS_PER_BLOCK; word < (block + 1u) * WORDS_PER_BLOCK; word++) {
        prefix_sums[word] = sum;
        sum += countOneBits(atomicLoad(&visibility_bits[word]));
    }
    prefix_sums[get_block_sum_index(block)] = sum;
}

// One invocation for each superblock.
@compute @workgroup_size(64)
fn prefix_sum_blocks(@builtin(global_invocation_id) invocation: vec3u) {
    let superblock = invocation.x;
    if superblock >= get_superblock_count() {
        return;
    }
    let dirty_mask = atomicLoad(&visibility_bits[get_dirty_mask_index(superblock)]);
    let first_index = get_block_sum_index(superblock * BLOCKS_PER_SUPERBLOCK);
    var sum = 0u;
    for (var offset = 0u; dirty_mask != 0u && offset < BLOCKS_PER_SUPERBLOCK; offset++) {
        // The entry of a clean block is left over from an earlier run.
        let is_dirty = (dirty_mask & (1u << offset)) != 0u;
        let count = select(0u, prefix_sums[first_index + offset], is_dirty);
        prefix_sums[first_index + offset] = sum;
        sum += count;
    }
    prefix_sums[get_superblock_sum_index(superblock)] = sum;
}

// A single workgroup, with one invocation for each chunk of superblocks.
@compute @workgroup_size(SUPERBLOCK_CHUNK_COUNT)
fn prefix_sum_superblocks(@builtin(local_invocation_index) chunk_index: u32) {
    let chunk_size = (get_superblock_count() + SUPERBLOCK_CHUNK_COUNT - 1u) / SUPERBLOCK_CHUNK_COUNT;
    let start = get_superblock_sum_index(chunk_index * chunk_size);
    let end = min(start + chunk_size, get_superblock_sum_index(get_superblock_count()));
    var chunk_total = 0u;
    for (var index = start; index < end; index++) {
        chunk_total += prefix_sums[index];
    }
    superblock_chunk_totals[chunk_index] = chunk_total;
    workgroupBarrier();

    var sum = 0u;
    for (var earlier_chunk = 0u; earlier_chunk < chunk_index; earlier_chunk++) {
        sum += superblock_chunk_totals[earlier_chunk];
    }
    for (var index = start; index < end; index++) {
        let count = prefix_sums[index];
        prefix_sums[index] = sum;
        sum += count;
    }
}

// Returns the rank of `bit`. The sums within a clean superblock or block are stale, so they are ignored.
fn count_bits_before(bit: u32) -> u32 {
    let word = bit / 32u;
    let block = word / WORDS_PER_BLOCK;
    let superblock = block / BLOCKS_PER_SUPERBLOCK;
    let dirty_mask = atomicLoad(&visibility_bits[get_dirty_mask_index(superblock)]);
    let is_block_dirty = (dirty_mask & (1u << (block % BLOCKS_PER_SUPERBLOCK))) != 0u;
    return prefix_sums[get_superblock_sum_index(superblock)]
        + select(0u, prefix_sums[get_block_sum_index(block)], dirty_mask != 0u)
        + select(0u, prefix_sums[word], is_block_dirty)
        + countOneBits(atomicLoad(&visibility_bits[word]) & ((1u << (bit % 32u)) - 1u));
}

// One invocation for each dirty block. This leaves the set empty for the next run.
@compute @workgroup_size(256)
fn clear_dirty_blocks(@builtin(global_invocation_id) invocation: vec3u) {
    if invocation.x >= atomicLoad(&work_lists.block_count) {
        return;
    }
    let block = work_lists.entries[invocation.x];
    for (var word = block * WORDS_PER_BLOCK; word < (block + 1u) * WORDS_PER_BLOCK; word++) {
        atomicStore(&visibility_bits[word], 0u);
    }
    atomicStore(&visibility_bits[get_dirty_mask_index(block / BLOCKS_PER_SUPERBLOCK)], 0u);
}
