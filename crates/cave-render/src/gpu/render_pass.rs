//! The attachment formats, the reversed depth convention, and render passes with one attachment.

use std::num::NonZeroU32;

pub(crate) const STEREO_MULTIVIEW_MASK: Option<NonZeroU32> = NonZeroU32::new(0b11);
/// The format of 8-bit views and images. It is sRGB, so the GPU blends and resolves in linear light.
pub(crate) const COLOR_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8UnormSrgb;
/// The format of views for a 10-bit target. It stores linear light, and does not clamp it.
pub(crate) const HIGH_PRECISION_COLOR_FORMAT: wgpu::TextureFormat =
    wgpu::TextureFormat::Rgba16Float;
pub(crate) const DEPTH_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Depth32Float;
/// Depth is reversed: 0 is the far plane, and greater values are nearer.
pub(crate) const FAR_DEPTH: f32 = 0.0;

/// The attachments of an eye's view, which the pipelines that draw into it must match.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ViewFormat {
    pub color_format: wgpu::TextureFormat,
    /// MSAA samples per pixel.
    pub sample_count: u32,
    /// It is present if one pass draws both eyes, each into a layer of its attachments.
    pub multiview_mask: Option<NonZeroU32>,
}

/// Returns whether a target with `format` has 10 bits for each colour, instead of 8.
pub(crate) fn is_ten_bit_format(format: wgpu::TextureFormat) -> bool {
    format == wgpu::TextureFormat::Rgb10a2Unorm
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DepthAccess {
    Test,
    TestAndWrite,
}

/// Returns the depth state for reversed depth, without bias.
pub(crate) fn create_depth_state(access: DepthAccess) -> wgpu::DepthStencilState {
    wgpu::DepthStencilState {
        format: DEPTH_FORMAT,
        depth_write_enabled: Some(access == DepthAccess::TestAndWrite),
        depth_compare: Some(wgpu::CompareFunction::GreaterEqual),
        stencil: Default::default(),
        bias: Default::default(),
    }
}

/// Begins a pass that clears `target` to black and has no depth buffer.
pub fn begin_black_pass<'a>(
    encoder: &'a mut wgpu::CommandEncoder,
    target: &wgpu::TextureView,
) -> wgpu::RenderPass<'a> {
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        label: Some("color only"),
        color_attachments: &[Some(wgpu::RenderPassColorAttachment {
            view: target,
            depth_slice: None,
            resolve_target: None,
            ops: wgpu::Operations {
                load: wgpu::LoadOp::Clear(wgpu::Color::BLACK),
                store: wgpu::StoreOp::Store,
            },
        })],
        ..Default::default()
    })
}

/// Begins a pass that clears `depth_buffer` to the far plane and has no colour attachment.
pub(crate) fn begin_depth_pass<'a>(
    encoder: &'a mut wgpu::CommandEncoder,
    label: &str,
    depth_buffer: &wgpu::TextureView,
    multiview_mask: Option<NonZeroU32>,
) -> wgpu::RenderPass<'a> {
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        label: Some(label),
        depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
            view: depth_buffer,
            depth_ops: Some(wgpu::Operations {
                load: wgpu::LoadOp::Clear(FAR_DEPTH),
                store: wgpu::StoreOp::Store,
            }),
            stencil_ops: None,
        }),
        multiview_mask,
        ..Default::default()
    })
}
