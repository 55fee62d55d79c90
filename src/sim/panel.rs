//! The side panel: a page's title, its keys as buttons, and its statistics.

use eframe::egui::{Button, Color32, Rect, RichText, ScrollArea, Sense, Ui, UiBuilder, Vec2, vec2};

use super::key_bindings::KeyBinding;
use super::page::Page;

/// In egui's points, as are all sizes here.
pub const WIDTH: f32 = 350.0;
/// The vertical gap between groups of statistics.
pub const SECTION_SPACING: f32 = 6.0;
const MARGIN: f32 = 10.0;
const ITEM_SPACING: Vec2 = vec2(4.0, 2.0);
const SWATCH_SIZE: Vec2 = vec2(10.0, 10.0);
const SWATCH_CORNER_RADIUS: f32 = 2.0;
const TEXT_COLOR: Color32 = Color32::from_gray(190);

/// Draws the panel in `rect`, and returns the key whose button was clicked.
pub fn show_panel(
    ui: &mut Ui,
    rect: Rect,
    page: &dyn Page,
    bindings: &[KeyBinding],
) -> Option<char> {
    ui.painter().rect_filled(rect, 0.0, ui.visuals().panel_fill);
    let mut ui = ui.new_child(UiBuilder::new().max_rect(rect.shrink(MARGIN)));
    ui.set_clip_rect(rect);
    ui.style_mut().interaction.selectable_labels = false;
    ui.visuals_mut().widgets.noninteractive.fg_stroke.color = TEXT_COLOR;
    ui.spacing_mut().item_spacing = ITEM_SPACING;

    let mut clicked_key = None;
    ScrollArea::vertical().auto_shrink(false).show(&mut ui, |ui| {
        ui.heading(RichText::new(page.format_title()).strong());
        ui.add_space(MARGIN / 2.0);
        for binding in bindings {
            let row = ui.horizontal(|ui| show_key_binding(ui, binding));
            clicked_key = row.inner.or(clicked_key);
        }
        ui.separator();
        page.show_statistics(ui);
    });
    clicked_key
}

/// Draws one row of buttons, and returns the key whose button was clicked.
fn show_key_binding(ui: &mut Ui, binding: &KeyBinding) -> Option<char> {
    let mut clicked_key = None;
    for key in binding.keys.chars() {
        // The buttons cannot take the focus, so that Space and the arrow keys never activate one.
        let button = Button::new(RichText::new(key).monospace()).sense(Sense::CLICK);
        let response = ui.add(button);
        if response.clicked() {
            clicked_key = Some(key);
        }
    }
    ui.label(binding.description);
    ui.strong(&binding.value);
    clicked_key
}

/// Draws a row of colour swatches, each followed by its label.
pub fn show_legend(ui: &mut Ui, entries: impl IntoIterator<Item = (Color32, impl AsRef<str>)>) {
    ui.horizontal_wrapped(|ui| {
        for (color, label) in entries {
            let (swatch, _) = ui.allocate_exact_size(SWATCH_SIZE, Sense::empty());
            ui.painter().rect_filled(swatch, SWATCH_CORNER_RADIUS, color);
            ui.label(format!("{}  ", label.as_ref()));
        }
    });
}
