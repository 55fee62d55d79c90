//! Text layout and glyph rasterization with epaint's built-in fonts, for labels and overlay text.
//! All lengths are in texels, with y down.

use std::sync::Arc;

use epaint::emath::Align;
use epaint::text::{FontDefinitions, Fonts, LayoutJob};
use epaint::{Color32, FontId, Galley, Pos2, Rect, Vec2};
use glam::{U16Vec2, UVec2};
use image::{GrayImage, Luma};

pub(crate) struct TextStyle {
    pub font_size: f32,
    /// Longer lines are wrapped.
    pub max_width: f32,
    /// Further rows are replaced by an ellipsis.
    pub max_row_count: usize,
}

/// The fonts, and the glyphs that have been rasterized for any text so far.
pub(crate) struct GlyphAtlas {
    fonts: Fonts,
}

/// Horizontally centred text. The origin is at the middle of its top edge.
pub(crate) struct TextLayout {
    galley: Arc<Galley>,
}

/// One visible glyph of a [`TextLayout`].
pub(crate) struct PositionedGlyph {
    /// The pen position, on the baseline.
    pub origin: Pos2,
    /// From `origin` to the top left corner of the glyph's bitmap.
    pub bearing: Vec2,
    pub size: Vec2,
    /// The top left corner of the bitmap in the atlas.
    pub atlas_min: U16Vec2,
    /// The exclusive bottom right corner of the bitmap in the atlas.
    pub atlas_max: U16Vec2,
}

impl GlyphAtlas {
    pub fn new() -> Self {
        Self { fonts: Fonts::new(Default::default(), FontDefinitions::default()) }
    }

    /// Evicts cached layouts that the last frame did not use, and clears an atlas that is nearly
    /// full. Earlier layouts are invalid afterwards.
    pub fn begin_frame(&mut self) {
        self.fonts.begin_pass(Default::default(), Default::default());
    }

    /// Lays out `text`, and adds its glyphs to the atlas.
    pub fn layout_text(&mut self, text: &str, style: &TextStyle) -> TextLayout {
        let font = FontId::proportional(style.font_size);
        let mut job = LayoutJob::simple(text.to_owned(), font, Color32::WHITE, style.max_width);
        job.halign = Align::Center;
        job.wrap.max_rows = style.max_row_count;
        TextLayout { galley: self.fonts.with_pixels_per_point(1.0).layout_job(job) }
    }

    /// Returns whether the atlas has changed since the previous call.
    pub fn take_changed_flag(&mut self) -> bool {
        self.fonts.font_image_delta().is_some()
    }

    /// Returns the coverage of every texel of the atlas.
    pub fn to_coverage_image(&self) -> GrayImage {
        let atlas = self.fonts.image();
        let size = UVec2::from(atlas.resolution().map(|side| side as u32));
        let mut image = GrayImage::new(size.x, size.y);
        for (coverage, color) in image.pixels_mut().zip(atlas.pixels()) {
            *coverage = Luma([color.a()]);
        }
        image
    }
}

impl TextLayout {
    pub fn bounds(&self) -> Rect {
        self.galley.rect
    }

    pub fn height(&self) -> f32 {
        self.galley.size().y
    }

    /// Returns the glyphs that have a bitmap, which excludes spaces.
    pub fn glyphs(&self) -> impl Iterator<Item = PositionedGlyph> {
        self.galley.rows.iter().flat_map(|row| {
            let visible_glyphs = row.glyphs.iter().filter(|glyph| !glyph.uv_rect.is_nothing());
            visible_glyphs.map(|glyph| PositionedGlyph {
                origin: row.pos + glyph.pos.to_vec2(),
                bearing: glyph.uv_rect.offset,
                size: glyph.uv_rect.size,
                atlas_min: glyph.uv_rect.min.into(),
                atlas_max: glyph.uv_rect.max.into(),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STYLE: TextStyle = TextStyle { font_size: 40.0, max_width: 200.0, max_row_count: 2 };

    #[test]
    fn spaces_have_no_glyph() {
        let layout = GlyphAtlas::new().layout_text("a b c", &STYLE);
        assert_eq!(layout.glyphs().count(), 3);
    }

    #[test]
    fn long_text_is_limited_to_max_row_count() {
        let mut atlas = GlyphAtlas::new();
        let row_height = atlas.layout_text("row", &STYLE).height();
        let layout = atlas.layout_text(&"row ".repeat(50), &STYLE);
        assert_eq!((layout.height() / row_height).round(), 2.0);
    }
}
