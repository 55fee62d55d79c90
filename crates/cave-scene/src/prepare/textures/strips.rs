//! Divides a prepared image into pieces that are small enough to upload between two frames.

use bytes::Bytes;
use glam::{UVec2, uvec2};

use super::bc7::{self, BLOCK_SIDE};
use super::prepared_image::{PreparedImage, TexelEncoding};

/// Consecutive rows of one mip level.
pub struct ImageStrip {
    /// The mip level.
    pub level: u32,
    /// The index of its first row of texels.
    pub first_row: u32,
    /// The size in texels.
    pub size: UVec2,
    /// The encoding of `data`.
    pub encoding: TexelEncoding,
    /// Its rows of texels or of blocks.
    pub data: Bytes,
}

impl ImageStrip {
    /// Returns a copy of `data` in `encoding`, which is its own or else [`TexelEncoding::Rgba8`].
    pub fn read_texels(&self, encoding: TexelEncoding) -> Vec<u8> {
        if encoding == self.encoding {
            self.data.to_vec()
        } else {
            bc7::decode(&self.data, self.size)
        }
    }
}

impl PreparedImage {
    /// Returns the levels from `first_level` on, in strips of at most about `max_texel_count` texels.
    pub fn list_strips(&self, first_level: u32, max_texel_count: u32) -> Vec<ImageStrip> {
        let encoding = self.encoding;
        let mut strips = Vec::new();
        for (level, (level_size, mut data)) in
            (0..).zip(self.list_levels()).skip(first_level as usize)
        {
            let max_row_count = (max_texel_count / level_size.x).max(1);
            let max_row_count = max_row_count.next_multiple_of(BLOCK_SIDE as u32);
            for first_row in (0..level_size.y).step_by(max_row_count as usize) {
                let size = uvec2(level_size.x, max_row_count.min(level_size.y - first_row));
                let rows = data.split_off(..encoding.count_bytes(size)).unwrap_or_default();
                let data = self.data.slice_ref(rows);
                strips.push(ImageStrip { level, first_row, size, encoding, data });
            }
        }
        strips
    }
}
