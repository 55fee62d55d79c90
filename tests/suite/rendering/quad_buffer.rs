//! Quad-buffered stereo: each layer equals the image of a projector for that eye alone.

use cave_cluster::frame::TestPattern;
use cave_render::{Compositor, DebugOptions, OverlayMessage};
use cave_room::config::Viewport;
use cave_room::warp::ProjectorOutput;
use cave_test_support::configs::BOX_ROOM;
use glam::{UVec2, uvec2};
use image::{RgbImage, imageops};
use wgpu::TextureFormat;

use super::layered_target::LayeredTarget;
use crate::render_fixture::{
    GPU, RenderFixture, assert_images_differ, assert_images_match, create_frame_state, load_output,
};
use crate::support::{TestSite, parse_config};

const IMAGE_SIZE: UVec2 = UVec2::splat(64);
const FORMAT: TextureFormat = TextureFormat::Rgba8Unorm;

/// Returns a flat wall whose projector's views are copied without correction.
fn format_flat_wall(stereo_keys: &str) -> String {
    format!("{BOX_ROOM}[walls.front]\nresolution = [64, 64]\n{stereo_keys}")
}

/// Returns a wall with two overlapping projectors, of which the first is warped and corrected.
fn format_blended_wall(stereo_keys: &str) -> String {
    let header = format!(
        "[[walls.front.projectors]]\nresolution = [64, 64]\nblack_level = 0.01\n{stereo_keys}"
    );
    format!(
        "{BOX_ROOM}{header}\nmonitor = 'A'\nregion = [0, 0, 0.7, 1]\ngamma = 2.4\nmirror = 'x'
        corner_pin = [[0.1, 0], [1, 0.05], [0.9, 1], [0, 0.9]]
        {header}\nmonitor = 'B'\nregion = [0.4, 0, 1, 1]"
    )
}

/// Returns a cylinder, whose output pass has different uniforms for each eye and facet.
fn format_curved_wall(stereo_keys: &str) -> String {
    format!(
        "[walls.arc]\ncylinder = {{ radius = 3.0, height = 2.0, arc = 150, position = [0, 0.5, 0] }}\nresolution = [64, 64]\n{stereo_keys}"
    )
}

#[derive(Clone, Copy)]
struct FrameContent {
    pattern: TestPattern,
    overlay: Option<OverlayMessage<'static>>,
    has_scene: bool,
}

const SCENE: FrameContent =
    FrameContent { pattern: TestPattern::Off, overlay: None, has_scene: true };

/// Draws `outputs` side by side into a target with `layer_count` layers.
fn render_layers(
    fixture: &mut RenderFixture,
    mut outputs: Vec<ProjectorOutput>,
    layer_count: u32,
    content: FrameContent,
) -> Vec<RgbImage> {
    let mut width = 0;
    for output in &mut outputs {
        output.viewport = Viewport { origin: uvec2(width, 0), size: IMAGE_SIZE };
        width += IMAGE_SIZE.x;
    }
    let target = LayeredTarget::new(uvec2(width, IMAGE_SIZE.y), FORMAT, layer_count);
    let renderer = &mut fixture.renderer;
    let mut compositor = Compositor::new(&GPU, renderer.settings(), outputs, FORMAT).unwrap();
    let mut state = create_frame_state(fixture.config.view.head);
    state.scene_state.settings.pattern = content.pattern;
    if content.has_scene {
        let options = DebugOptions::default();
        renderer.draw(&state, &mut compositor, content.overlay, &target.views, &options).unwrap();
    } else {
        compositor.draw_without_scene(&GPU, &state, content.overlay, &target.views);
    }
    target.read_layers()
}

fn load_first_output(config_text: &str) -> Vec<ProjectorOutput> {
    load_output(&parse_config(config_text), 0)
}

#[test]
fn each_layer_equals_the_image_for_that_eye() {
    let overlay = Some(OverlayMessage { text: "Loading the scene", opacity: 0.8 });
    let contents = [
        SCENE,
        FrameContent { overlay, ..SCENE },
        FrameContent { pattern: TestPattern::Eyes, has_scene: false, ..SCENE },
    ];
    for format_config in [format_flat_wall, format_blended_wall, format_curved_wall] {
        let config_text = format_config("stereo = 'quad-buffer'");
        let mut fixture = RenderFixture::with_configured_scene(&config_text);
        for content in contents {
            let mut render = |stereo_keys: &str, layer_count| {
                let outputs = load_first_output(&format_config(stereo_keys));
                render_layers(&mut fixture, outputs, layer_count, content)
            };
            let left = render("stereo = 'left'", 1).remove(0);
            let right = render("stereo = 'right'", 1).remove(0);
            assert_images_differ(&left, &right, 16);

            let layers = render("stereo = 'quad-buffer'", 2);
            assert_images_match(&layers[0], &left, 0);
            assert_images_match(&layers[1], &right, 0);
            let swapped_layers = render("stereo = 'quad-buffer'\nswap_eyes = true", 2);
            assert_images_match(&swapped_layers[0], &right, 0);
            assert_images_match(&swapped_layers[1], &left, 0);
            assert_images_match(&render("stereo = 'quad-buffer'", 1)[0], &left, 0);
        }
    }
}

#[test]
fn other_modes_in_the_same_window_are_drawn_into_both_layers() {
    let config_text = format_flat_wall("stereo = 'quad-buffer'");
    let mut fixture = RenderFixture::with_configured_scene(&config_text);
    for mode in ["mono", "right", "side-by-side", "rows", "anaglyph"] {
        let other_outputs = load_first_output(&format_flat_wall(&format!("stereo = '{mode}'")));
        let expected = render_layers(&mut fixture, other_outputs.clone(), 1, SCENE).remove(0);
        let outputs = [load_first_output(&config_text), other_outputs].concat();
        let layers = render_layers(&mut fixture, outputs, 2, SCENE);
        assert_images_differ(&layers[0], &layers[1], 16);
        for layer in &layers {
            let actual = imageops::crop_imm(layer, IMAGE_SIZE.x, 0, IMAGE_SIZE.x, IMAGE_SIZE.y);
            assert_images_match(&actual.to_image(), &expected, 0);
        }
    }
}

#[test]
fn render_command_saves_the_selected_layer() {
    let site = TestSite::new(&format_flat_wall("stereo = 'quad-buffer'"));
    let left_site = TestSite::new(&format_flat_wall("stereo = 'left'"));
    let right_site = TestSite::new(&format_flat_wall("stereo = 'right'"));
    assert_images_match(&site.render("front"), &left_site.render("front"), 0);
    assert_images_match(&site.render("front --eye right"), &right_site.render("front"), 0);
    left_site.assert_fails(
        "cave render front --eye right --out right.png",
        2,
        &["--eye", "quad-buffer", "`walls.front.stereo` is \"left\""],
    );
}

#[test]
fn example_config_passes_check_and_identifies_the_eyes() {
    let site = TestSite::new(include_str!("../../../config/active-stereo.toml"));
    assert_eq!(site.run_json("cave check")["warnings"], serde_json::json!([]));
    let left = site.render("front --pattern eyes --eye left");
    let right = site.render("front --pattern eyes --eye right");
    assert_images_differ(&left, &right, 250);
}
