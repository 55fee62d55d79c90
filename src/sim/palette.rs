//! The colours and names of culling results, which all pages share.

use cave_geometry::Containment;
use cave_scene::ColorOverride;
use eframe::egui::Color32;

pub const GREEN: Color32 = Color32::from_rgb(20, 220, 40);
pub const YELLOW: Color32 = Color32::from_rgb(255, 215, 20);
pub const DARK_GREY: Color32 = Color32::from_rgb(72, 76, 90);

/// The culling results, in the order in which legends list them.
pub const CULL_CLASSES: [Containment; 3] =
    [Containment::Inside, Containment::Intersecting, Containment::Outside];

pub fn get_class_color(class: Containment) -> Color32 {
    match class {
        Containment::Inside => GREEN,
        Containment::Intersecting => YELLOW,
        Containment::Outside => DARK_GREY,
    }
}

/// Returns the name of `class` in legends and in JSON reports.
pub fn get_class_name(class: Containment) -> &'static str {
    match class {
        Containment::Inside => "inside",
        Containment::Intersecting => "intersecting",
        Containment::Outside => "culled",
    }
}

pub fn create_color_override(color: Color32) -> ColorOverride {
    ColorOverride::new([color.r(), color.g(), color.b()])
}
