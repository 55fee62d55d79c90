//! Runs a closure as an application's `draw`, and renders the result.

use std::cell::RefCell;
use std::f64::consts::FRAC_PI_2;

use cave_cluster::app::{App, Drawing, Hit, Input, Part};
use cave_cluster::dyn_app::DynApp;
use cave_cluster::frame::FrameState;
use cave_cluster::local_runner::{Interaction, LocalAppRunner};
use cave_cluster::scene_preparation::AppScene;
use cave_geometry::Pose;
use cave_scene::{AlphaMode, Material, Model, PlacedScene};
use cave_test_support::configs::format_four_wall_config;
use glam::{DAffine3, DVec3, dvec3, vec4};
use image::RgbImage;

use crate::render_fixture::{
    FRONT_WALL, GPU, PLAIN_SCENE, RenderFixture, add_quads, create_frame_state, quad_transform,
    unlit_material,
};
use crate::support::parse_config;

pub const HEAD: DVec3 = dvec3(0.0, 1.5, 0.0);
pub const RED: [u8; 3] = [255, 0, 0];
pub const BLUE: [u8; 3] = [0, 0, 255];
pub const BLACK: [u8; 3] = [0; 3];

type DrawCallback = Box<dyn Fn(&mut Drawing)>;

thread_local! {
    static DRAW_CALLBACK: RefCell<DrawCallback> = RefCell::new(Box::new(|_| {}));
}

/// An application whose `draw` calls the current thread's [`DRAW_CALLBACK`].
#[derive(Default, serde::Serialize, serde::Deserialize)]
struct CallbackApp;

impl App for CallbackApp {
    const MAX_OBJECTS: usize = 2000;

    fn models() -> Vec<(&'static str, Vec<u8>)> {
        vec![("triangle.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n".into())]
    }

    fn update(&mut self, _: &mut Input) {}

    fn draw(&self, scene: &mut Drawing) {
        DRAW_CALLBACK.with_borrow(|callback| callback(scene));
    }
}

/// Renders a [`CallbackApp`] on a front wall with 20 pixels per metre.
pub struct AppFixture {
    pub render: RenderFixture,
    pub runner: LocalAppRunner,
    pub app: &'static DynApp,
    room_position: DVec3,
}

impl AppFixture {
    /// Uploads `model`, with `scene_table` as the config's `[scene]` table.
    pub fn new(scene_table: &str, model: Model) -> Self {
        let walls = format_four_wall_config("resolution = [60, 60]");
        let config = parse_config(&format!("{scene_table}{walls}"));
        let app = DynApp::new::<CallbackApp>();
        let scene = PlacedScene::from_model(model);
        let AppScene { navigation_scene, render_scene } =
            AppScene::prepare(app, scene, &config).unwrap();
        let runner = LocalAppRunner::new(app, navigation_scene, &config, Interaction::Wand);
        let render = RenderFixture::with_render_scene(&GPU, config, render_scene);
        Self { render, runner, app, room_position: DVec3::ZERO }
    }

    /// Moves the room to `room_position`, with a red quad on the front wall at x = -1 and a blue
    /// quad at x = 1.
    pub fn with_quads(alpha_mode: AlphaMode, room_position: DVec3) -> Self {
        let mut model = Model::default();
        for (x, color) in [(-1.0, vec4(1.0, 0.0, 0.0, 1.0)), (1.0, vec4(0.0, 0.0, 1.0, 1.0))] {
            let transform = quad_transform(room_position + dvec3(x, 1.5, -1.5), 0.25);
            add_quads(&mut model, Material { alpha_mode, ..unlit_material(color) }, [transform]);
        }
        Self { room_position, ..Self::new(PLAIN_SCENE, model) }
    }

    pub fn with_opaque_quads() -> Self {
        Self::with_quads(AlphaMode::Opaque, DVec3::ZERO)
    }

    /// Runs `draw` as the application's `draw`, uploads the result, and returns the frame to render.
    pub fn upload(&mut self, draw: impl Fn(&mut Drawing) + 'static) -> FrameState {
        DRAW_CALLBACK.set(Box::new(draw));
        let state = create_frame_state(HEAD).with_world_from_room(Pose::at(self.room_position));
        self.render.renderer.upload_draw_list(self.runner.advance_to(&state));
        state
    }

    /// Runs `draw` as the application's `draw`, and renders the front wall.
    pub fn render(&mut self, draw: impl Fn(&mut Drawing) + 'static) -> RgbImage {
        let state = self.upload(draw);
        self.render.render_frame(FRONT_WALL, state)
    }

    /// Casts a ray from the head through the front wall's point at `x` and `y`, in room space.
    pub fn pick(&self, x: f64, y: f64) -> Option<Hit> {
        let direction = (dvec3(x, y, -1.5) - HEAD).normalize();
        let scene = self.runner.navigation_scene().unwrap();
        scene.cast_ray(self.room_position + HEAD, direction, self.runner.draw_list())
    }

    /// Returns the part behind the front wall's point at `x` and the head's height.
    pub fn pick_part(&self, x: f64) -> Part {
        self.pick(x, HEAD.y).unwrap().part.unwrap()
    }
}

/// Adds a lit, upward-facing quad.
pub fn add_horizontal_quad(model: &mut Model, center: DVec3, half_size: f64) {
    let transform = quad_transform(center, half_size) * DAffine3::from_rotation_x(-FRAC_PI_2);
    add_quads(model, Material::default(), [transform]);
}
