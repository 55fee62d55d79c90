//! Rasterizes an overlay message or a test pattern's caption into a texture.

use epaint::vec2;
use glam::UVec2;
use image::GrayImage;

use super::output_pipelines::OutputPipelines;
use crate::glyph_layout::{GlyphAtlas, TextStyle};
use crate::gpu::Gpu;

const TEXTURE_SIZE: UVec2 = UVec2::new(1280, 640);
// Text fills at most these fractions of the texture. Its border must stay empty, because the
// sampler repeats the edge texels across the rest of the image.
const MAX_WIDTH_FRACTION: f32 = 0.8;
const MAX_HEIGHT_FRACTION: f32 = 0.7;

/// The discriminants are in texels.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FontSize {
    Small = 44,
    Large = 84,
    Huge = 440,
}

#[derive(Clone, Copy)]
pub(super) struct OverlayText<'a> {
    pub text: &'a str,
    pub font_size: FontSize,
}

/// Caches the texture of the most recent text.
#[derive(Default)]
pub(super) struct TextTextureCache {
    entry: Option<TextTexture>,
}

struct TextTexture {
    text: String,
    font_size: FontSize,
    bind_group: wgpu::BindGroup,
}

impl TextTextureCache {
    /// Returns the bind group of a texture with `overlay`, which is rasterized if it has changed.
    pub fn get_or_rasterize(&mut self, gpu: &Gpu, overlay: OverlayText) -> &wgpu::BindGroup {
        let is_current = self.entry.as_ref().is_some_and(|entry| {
            entry.text == overlay.text && entry.font_size == overlay.font_size
        });
        if !is_current {
            self.entry = None;
        }
        &self.entry.get_or_insert_with(|| TextTexture::new(gpu, overlay)).bind_group
    }
}

impl TextTexture {
    fn new(gpu: &Gpu, overlay: OverlayText) -> Self {
        let coverage = rasterize_text(overlay);
        let format = wgpu::TextureFormat::R8Unorm;
        let texture = gpu.upload_texture("overlay text", TEXTURE_SIZE, format, &coverage);
        Self {
            text: overlay.text.to_owned(),
            font_size: overlay.font_size,
            bind_group: OutputPipelines::for_device(gpu).bind_text_texture(gpu, &texture),
        }
    }
}

/// Returns the coverage of the text, centred in an image of `TEXTURE_SIZE`.
fn rasterize_text(overlay: OverlayText) -> GrayImage {
    let image_size = TEXTURE_SIZE.as_vec2();
    let font_size = f32::from(overlay.font_size as u16);
    let style = TextStyle {
        font_size,
        max_width: MAX_WIDTH_FRACTION * image_size.x,
        max_row_count: (MAX_HEIGHT_FRACTION * image_size.y / font_size) as usize,
    };
    let mut atlas = GlyphAtlas::new();
    let layout = atlas.layout_text(overlay.text, &style);
    let atlas_coverage = atlas.to_coverage_image();
    let text_origin = vec2(image_size.x, image_size.y - layout.height()) / 2.0;

    let mut image = GrayImage::new(TEXTURE_SIZE.x, TEXTURE_SIZE.y);
    for glyph in layout.glyphs() {
        let top_left = (glyph.origin + glyph.bearing + text_origin).round();
        for atlas_y in glyph.atlas_min.y..glyph.atlas_max.y {
            for atlas_x in glyph.atlas_min.x..glyph.atlas_max.x {
                let x = top_left.x + f32::from(atlas_x - glyph.atlas_min.x);
                let y = top_left.y + f32::from(atlas_y - glyph.atlas_min.y);
                if let Some(pixel) = image.get_pixel_mut_checked(x as u32, y as u32) {
                    let coverage = atlas_coverage.get_pixel(atlas_x.into(), atlas_y.into())[0];
                    pixel[0] = pixel[0].max(coverage);
                }
            }
        }
    }
    image
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_leaves_the_border_empty() {
        let text = "A message that is too long for the texture. ".repeat(40);
        let image = rasterize_text(OverlayText { text: &text, font_size: FontSize::Small });
        let covered_texels: Vec<UVec2> = image
            .enumerate_pixels()
            .filter(|(_, _, coverage)| coverage[0] > 0)
            .map(|(x, y, _)| UVec2::new(x, y))
            .collect();
        assert_ne!(covered_texels.len(), 0);
        let border_texel = covered_texels
            .iter()
            .find(|texel| texel.min_element() == 0 || texel.cmpeq(TEXTURE_SIZE - 1).any());
        assert_eq!(border_texel, None);
    }
}
