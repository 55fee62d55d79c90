//! An array texture that stands in for a swapchain image.

use glam::UVec2;
use image::RgbImage;
use wgpu::{BufferUsages, TextureFormat, TextureUsages};

use crate::render_fixture::GPU;

const BYTES_PER_PIXEL: u32 = 4;

pub struct LayeredTarget {
    texture: wgpu::Texture,
    /// One 2D view for each layer.
    pub views: Vec<wgpu::TextureView>,
}

impl LayeredTarget {
    /// `size.x` must be a multiple of 64, so that the rows of a copy have no padding.
    pub fn new(size: UVec2, format: TextureFormat, layer_count: u32) -> Self {
        let texture = GPU.device.create_texture(&wgpu::TextureDescriptor {
            label: Some("layered target"),
            size: wgpu::Extent3d {
                width: size.x,
                height: size.y,
                depth_or_array_layers: layer_count,
            },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage: TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC,
            view_formats: &[],
        });
        let create_view = |layer_index| {
            texture.create_view(&wgpu::TextureViewDescriptor {
                dimension: Some(wgpu::TextureViewDimension::D2),
                base_array_layer: layer_index,
                array_layer_count: Some(1),
                ..Default::default()
            })
        };
        let views = (0..layer_count).map(create_view).collect();
        Self { texture, views }
    }

    /// Returns the packed pixels of all layers, in row-major order.
    pub fn read_pixels(&self) -> Vec<[u8; 4]> {
        let size = self.texture.size();
        let bytes_per_row = BYTES_PER_PIXEL * size.width;
        let buffer = GPU.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("readback"),
            size: u64::from(bytes_per_row * size.height * size.depth_or_array_layers),
            usage: BufferUsages::COPY_DST | BufferUsages::MAP_READ,
            mapped_at_creation: false,
        });
        let layout = wgpu::TexelCopyBufferLayout {
            offset: 0,
            bytes_per_row: Some(bytes_per_row),
            rows_per_image: Some(size.height),
        };
        let destination = wgpu::TexelCopyBufferInfo { buffer: &buffer, layout };
        let mut encoder = GPU.device.create_command_encoder(&Default::default());
        encoder.copy_texture_to_buffer(self.texture.as_image_copy(), destination, size);
        GPU.submit([encoder.finish()]);
        GPU.read_buffer(&buffer).unwrap().as_chunks().0.to_vec()
    }

    /// Returns each layer of an RGBA8 target.
    pub fn read_layers(&self) -> Vec<RgbImage> {
        let width = self.texture.width();
        let height = self.texture.height();
        let create_image = |pixels: &[[u8; 4]]| {
            let bytes = pixels.iter().flat_map(|&[red, green, blue, _]| [red, green, blue]);
            RgbImage::from_raw(width, height, bytes.collect()).unwrap()
        };
        self.read_pixels().chunks((width * height) as usize).map(create_image).collect()
    }
}
