//! One array texture, from any of its mip levels on.

use cave_scene::{
    ColorSpace, ImageStrip, PreparedImage, TexelEncoding, check_cancellation, is_load_thread,
};
use glam::UVec2;
use wgpu::{TextureFormat, TextureUsages};

use crate::error::RenderError;
use crate::gpu::{Gpu, TextureOptions, TextureRegion, UPLOAD_CHUNK_SIZE};

/// A strip has at most about this many texels, which take 1 MiB without compression.
const MAX_STRIP_TEXELS: u32 = 1 << 18;
/// The levels whose sides are at most this long always stay on the GPU. They include small palettes.
const MAX_RESIDENT_SIDE: u32 = 64;
/// A frame that waits for an upload uses at most about this much staging memory.
const MAX_STAGED_BYTES: usize = 64 << 20;

/// The images of an array texture, as they are stored.
#[derive(Clone)]
pub(crate) struct ArraySource {
    /// There is at least one, and they differ only in their texels.
    layers: Vec<PreparedImage>,
    has_block_compression: bool,
    level_count: u32,
}

/// A texture with the levels of an [`ArraySource`] from `first_level` on.
#[derive(Clone)]
pub(crate) struct ArrayTexture {
    texture: wgpu::Texture,
    pub first_level: u32,
}

/// A strip of one layer, whose texels have been read and are in the GPU's encoding.
pub(crate) struct LoadedStrip {
    layer: u32,
    strip: ImageStrip,
    pub texels: Vec<u8>,
}

impl ArraySource {
    /// `layers` is not empty.
    pub fn new(layers: Vec<PreparedImage>, has_block_compression: bool) -> Self {
        Self { level_count: layers[0].count_levels(), has_block_compression, layers }
    }

    /// Returns the size of level 0 in texels.
    pub fn size(&self) -> UVec2 {
        self.layers[0].size
    }

    /// Returns the coarsest level that a texture can start with. A compressed one must start with
    /// whole blocks.
    pub fn find_max_first_level(&self) -> u32 {
        let is_valid = |&level: &u32| {
            let block_size = UVec2::from(self.select_format().block_dimensions());
            self.get_level_size(level - 1).max_element() > MAX_RESIDENT_SIDE
                && self.get_level_size(level) % block_size == UVec2::ZERO
        };
        (1..self.level_count).take_while(is_valid).count() as u32
    }

    /// Returns the GPU memory of the levels from `first_level` on.
    pub fn count_bytes(&self, first_level: u32) -> u64 {
        let layer_bytes =
            count_image_bytes(&self.layers[0], self.has_block_compression, first_level);
        layer_bytes * self.layers.len() as u64
    }

    /// Reads the levels from `first_level` on. Each item may wait for the disk.
    pub fn read_strips(&self, first_level: u32) -> impl Iterator<Item = LoadedStrip> {
        (0..).zip(&self.layers).flat_map(move |(layer, image)| {
            image.list_strips(first_level, MAX_STRIP_TEXELS).into_iter().map(move |strip| {
                let texels = strip.read_texels(select_encoding(image, self.has_block_compression));
                cave_mmap::release_pages([&strip.data[..]]);
                LoadedStrip { layer, strip, texels }
            })
        })
    }

    /// Creates a texture without contents.
    pub fn create_texture(&self, gpu: &Gpu, first_level: u32) -> Result<ArrayTexture, RenderError> {
        let usage =
            TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST | TextureUsages::COPY_SRC;
        let size = self.get_level_size(first_level);
        let texture = gpu.create_texture_with_options(&TextureOptions {
            layer_count: self.layers.len() as u32,
            mip_level_count: self.level_count - first_level,
            is_attachment: false,
            ..TextureOptions::new("material texture", size, self.select_format(), usage)
        })?;
        Ok(ArrayTexture { texture, first_level })
    }

    /// `pending_bytes` counts the texels that have been written since the last submission.
    pub fn upload_texture(
        &self,
        gpu: &Gpu,
        first_level: u32,
        pending_bytes: &mut usize,
    ) -> Result<ArrayTexture, RenderError> {
        let byte_count = self.count_bytes(first_level) as usize;
        gpu.reserve_resource_memory("the textures on the GPU", byte_count);
        let texture = self.create_texture(gpu, first_level)?;
        // A load shares the queue with the frames of the current scene.
        let max_bytes = if is_load_thread() { UPLOAD_CHUNK_SIZE } else { MAX_STAGED_BYTES };
        for strip in self.read_strips(first_level) {
            check_cancellation();
            texture.write_strip(gpu, &strip);
            *pending_bytes += strip.texels.len();
            if *pending_bytes >= max_bytes {
                *pending_bytes = 0;
                gpu.submit([]);
                gpu.wait_idle()?;
            }
        }
        Ok(texture)
    }

    fn get_level_size(&self, level: u32) -> UVec2 {
        self.layers[0].get_level_size(level)
    }

    fn select_format(&self) -> TextureFormat {
        let linear_format = match select_encoding(&self.layers[0], self.has_block_compression) {
            TexelEncoding::Rgba8 => TextureFormat::Rgba8Unorm,
            TexelEncoding::Bc7 => TextureFormat::Bc7RgbaUnorm,
        };
        match self.layers[0].color_space {
            ColorSpace::Linear => linear_format,
            ColorSpace::Srgb => linear_format.add_srgb_suffix(),
        }
    }
}

impl ArrayTexture {
    pub fn write_strip(&self, gpu: &Gpu, LoadedStrip { layer, strip, texels }: &LoadedStrip) {
        let region = TextureRegion {
            layer: *layer,
            mip_level: strip.level - self.first_level,
            rows: strip.first_row..strip.first_row + strip.size.y,
        };
        gpu.write_texture_region(&self.texture, region, texels);
    }

    /// Records the copy of all of its levels from `source`, which must have them.
    pub fn copy_from(&self, encoder: &mut wgpu::CommandEncoder, source: &Self) {
        for mip_level in 0..self.texture.mip_level_count() {
            let size = self.texture.size().mip_level_size(mip_level, self.texture.dimension());
            encoder.copy_texture_to_texture(
                wgpu::TexelCopyTextureInfo {
                    mip_level: self.first_level + mip_level - source.first_level,
                    ..source.texture.as_image_copy()
                },
                wgpu::TexelCopyTextureInfo { mip_level, ..self.texture.as_image_copy() },
                size.physical_size(self.texture.format()),
            );
        }
    }

    /// Returns a view of its levels from `first_level` on.
    pub fn create_view(&self, first_level: u32) -> wgpu::TextureView {
        self.texture.create_view(&wgpu::TextureViewDescriptor {
            dimension: Some(wgpu::TextureViewDimension::D2Array),
            base_mip_level: first_level - self.first_level,
            ..Default::default()
        })
    }

    /// Frees its memory once the submitted work has finished, whatever still refers to it.
    pub fn destroy(self) {
        self.texture.destroy();
    }
}

/// Returns the GPU memory of the levels of `image` from `first_level` on.
pub(super) fn count_image_bytes(
    image: &PreparedImage,
    has_block_compression: bool,
    first_level: u32,
) -> u64 {
    let encoding = select_encoding(image, has_block_compression);
    let count_level_bytes = |level| encoding.count_bytes(image.get_level_size(level)) as u64;
    (first_level..image.count_levels()).map(count_level_bytes).sum()
}

/// Returns the encoding of `image` on the GPU.
fn select_encoding(image: &PreparedImage, has_block_compression: bool) -> TexelEncoding {
    if has_block_compression { image.encoding } else { TexelEncoding::Rgba8 }
}
