//! Textures: creation within the device's limits, writes and readback.

use std::ops::Range;

use glam::UVec2;
use image::{Rgb, RgbImage};
use wgpu::util::DeviceExt;
use wgpu::{BufferUsages, TextureFormat, TextureUsages};

use super::device::Gpu;
use crate::error::{LimitError, RenderError};

/// The description of a two-dimensional texture.
pub(crate) struct TextureOptions {
    pub label: &'static str,
    pub size: UVec2,
    pub format: TextureFormat,
    /// Usages besides `RENDER_ATTACHMENT`.
    pub usage: TextureUsages,
    pub layer_count: u32,
    pub sample_count: u32,
    pub mip_level_count: u32,
    /// Whether it has the usage `RENDER_ATTACHMENT`, which makes it slower to create.
    pub is_attachment: bool,
}

/// Rows of one mip level of one array layer.
pub(crate) struct TextureRegion {
    pub layer: u32,
    pub mip_level: u32,
    pub rows: Range<u32>,
}

impl TextureOptions {
    /// Describes a texture with one layer, one sample per pixel and one mip level.
    pub fn new(
        label: &'static str,
        size: UVec2,
        format: TextureFormat,
        usage: TextureUsages,
    ) -> Self {
        Self {
            label,
            size,
            format,
            usage,
            layer_count: 1,
            sample_count: 1,
            mip_level_count: 1,
            is_attachment: true,
        }
    }
}

impl Gpu {
    /// Returns whether it samples block-compressed textures. If not, an upload decompresses them.
    pub fn has_block_compression(&self) -> bool {
        self.device.features().contains(wgpu::Features::TEXTURE_COMPRESSION_BC)
    }

    /// Creates a texture of `size` pixels that can be a render attachment, in addition to `usage`.
    pub fn create_texture(
        &self,
        label: &'static str,
        size: UVec2,
        format: TextureFormat,
        usage: TextureUsages,
    ) -> Result<wgpu::Texture, RenderError> {
        self.create_texture_with_options(&TextureOptions::new(label, size, format, usage))
    }

    /// Like [`Self::create_texture`], with `layer_count` array layers.
    pub fn create_texture_array(
        &self,
        label: &'static str,
        size: UVec2,
        layer_count: u32,
        format: TextureFormat,
        usage: TextureUsages,
    ) -> Result<wgpu::Texture, RenderError> {
        let options = TextureOptions::new(label, size, format, usage);
        self.create_texture_with_options(&TextureOptions { layer_count, ..options })
    }

    pub(crate) fn create_texture_with_options(
        &self,
        options: &TextureOptions,
    ) -> Result<wgpu::Texture, RenderError> {
        self.check_texture_size(options.label, options.size)?;
        let allows_encoded_view = options.is_attachment
            && options.usage.contains(TextureUsages::COPY_SRC | TextureUsages::TEXTURE_BINDING);
        let encoded_format = [options.format.remove_srgb_suffix()];
        let mut usage = options.usage;
        usage.set(TextureUsages::RENDER_ATTACHMENT, options.is_attachment);
        Ok(self.device.create_texture(&wgpu::TextureDescriptor {
            label: Some(options.label),
            size: wgpu::Extent3d {
                width: options.size.x,
                height: options.size.y,
                depth_or_array_layers: options.layer_count,
            },
            mip_level_count: options.mip_level_count,
            sample_count: options.sample_count,
            dimension: wgpu::TextureDimension::D2,
            format: options.format,
            usage,
            view_formats: if allows_encoded_view { &encoded_format } else { &[] },
        }))
    }

    /// Creates a texture, and returns its default view.
    pub(crate) fn create_texture_view(
        &self,
        options: &TextureOptions,
    ) -> Result<wgpu::TextureView, RenderError> {
        Ok(self.create_texture_with_options(options)?.create_view(&Default::default()))
    }

    /// Fails if a texture of `size` pixels exceeds the device's limit.
    pub(crate) fn check_texture_size(
        &self,
        label: &'static str,
        size: UVec2,
    ) -> Result<(), LimitError> {
        let max_side = self.device.limits().max_texture_dimension_2d;
        if size.max_element() > max_side {
            return Err(LimitError::TextureSize {
                label,
                size,
                max_side,
                adapter_name: self.name(),
            });
        }
        Ok(())
    }

    /// Creates a read-only texture that contains `texels`. `size` must be within the device's
    /// limit.
    pub(crate) fn upload_texture(
        &self,
        label: &str,
        size: UVec2,
        format: TextureFormat,
        texels: &[u8],
    ) -> wgpu::TextureView {
        let descriptor = wgpu::TextureDescriptor {
            label: Some(label),
            size: wgpu::Extent3d { width: size.x, height: size.y, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage: TextureUsages::TEXTURE_BINDING,
            view_formats: &[],
        };
        self.device
            .create_texture_with_data(&self.queue, &descriptor, Default::default(), texels)
            .create_view(&Default::default())
    }

    /// Replaces one mip level of the first layer with the tightly packed `texels`.
    pub(crate) fn write_texture(&self, texture: &wgpu::Texture, mip_level: u32, texels: &[u8]) {
        let rows = 0..(texture.height() >> mip_level).max(1);
        let region = TextureRegion { layer: 0, mip_level, rows };
        self.write_texture_region(texture, region, texels);
    }

    /// Replaces `region` with the tightly packed `texels`, or blocks.
    pub(crate) fn write_texture_region(
        &self,
        texture: &wgpu::Texture,
        TextureRegion { layer, mip_level, rows }: TextureRegion,
        texels: &[u8],
    ) {
        let width = texture.size().mip_level_size(mip_level, texture.dimension()).width;
        let size = wgpu::Extent3d { width, height: rows.len() as u32, depth_or_array_layers: 1 }
            .physical_size(texture.format());
        let (_, block_height) = texture.format().block_dimensions();
        let origin = wgpu::Origin3d { x: 0, y: rows.start, z: layer };
        let target = wgpu::TexelCopyTextureInfo { mip_level, origin, ..texture.as_image_copy() };
        let layout = wgpu::TexelCopyBufferLayout {
            bytes_per_row: Some((texels.len() / (size.height / block_height) as usize) as u32),
            ..Default::default()
        };
        self.queue.write_texture(target, texels, layout, size);
    }

    /// Waits for all submitted work, and returns the RGB channels of the RGBA8 `texture`.
    pub fn read_image(&self, texture: &wgpu::Texture) -> Result<RgbImage, RenderError> {
        const BYTES_PER_PIXEL: usize = 4;
        let width = texture.width() as usize;
        let row_stride =
            (BYTES_PER_PIXEL * width).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize);
        let buffer = self.create_buffer(
            "image readback",
            row_stride * texture.height() as usize,
            BufferUsages::MAP_READ | BufferUsages::COPY_DST,
        )?;
        let layout = wgpu::TexelCopyBufferLayout {
            bytes_per_row: Some(row_stride as u32),
            ..Default::default()
        };
        let mut encoder = self.create_encoder("image readback");
        encoder.copy_texture_to_buffer(
            texture.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer: &buffer, layout },
            texture.size(),
        );
        self.submit([encoder.finish()]);

        let bytes = self.read_buffer(&buffer)?;
        let mut image = RgbImage::new(texture.width(), texture.height());
        for (target_row, source_row) in image.rows_mut().zip(bytes.chunks(row_stride)) {
            let (source_pixels, _) = source_row.as_chunks::<BYTES_PER_PIXEL>();
            for (target, &[red, green, blue, _]) in target_row.zip(source_pixels) {
                *target = Rgb([red, green, blue]);
            }
        }
        Ok(image)
    }

    /// Creates a sampler with linear filtering, no mipmapping, and coordinates clamped to the edge.
    pub(crate) fn create_bilinear_sampler(&self) -> wgpu::Sampler {
        self.device.create_sampler(&wgpu::SamplerDescriptor {
            label: Some("bilinear"),
            mag_filter: wgpu::FilterMode::Linear,
            min_filter: wgpu::FilterMode::Linear,
            ..Default::default()
        })
    }
}

/// Returns a view of the sRGB `texture` that neither decodes nor encodes its values. The texture
/// must have the usages `COPY_SRC` and `TEXTURE_BINDING`.
pub(crate) fn create_encoded_view(texture: &wgpu::Texture) -> wgpu::TextureView {
    let format = Some(texture.format().remove_srgb_suffix());
    texture.create_view(&wgpu::TextureViewDescriptor { format, ..Default::default() })
}
