//! The lab's first page: a bounding sphere that is tested against one plane.

use std::f64::consts::TAU;
use std::path::Path;

use anyhow::Result;
use cave_cluster::frame::FrameState;
use cave_geometry::{Camera, Plane, Pose, Side, Sphere};
use cave_render::{DebugOptions, Gpu, ObjectColors};
use cave_room::warp::CameraSource;
use cave_scene::{ColorOverride, Material, Model, Object, PlacedScene};
use eframe::egui::{Color32, Rect, Response, Stroke, Ui};
use glam::{DAffine3, DQuat, DVec3, Vec2, Vec3, dvec3, vec3};
use serde_json::{Value, json};

use super::meshes;
use super::scene::{
    LabScene, add_mesh, create_box_transform, create_movable_object, serialize_sphere,
};
use crate::platform::create_progress_callback;
use crate::sim::key_bindings::KeyBinding;
use crate::sim::orbit_camera::{OrbitCamera, YawPitch};
use crate::sim::overlay::OverlayPainter;
use crate::sim::page::{Page, SimClock};
use crate::sim::palette::{GREEN, YELLOW, create_color_override};
use crate::sim::panel::{SECTION_SPACING, show_legend};
use crate::sim::pointer::DragTracker;
use crate::sim::view_texture::{RenderContext, ViewTexture, compute_pixel_size};

/// The amplitude of the sphere's oscillation. All lengths here are in radii of the sphere.
const OSCILLATION_AMPLITUDE: f64 = 2.0;
const OSCILLATION_SECONDS: f64 = 8.0;
const PLANE_HALF_SIZE: f64 = 1.8;
const NORMAL_LINE_LENGTH: f64 = 0.7;
const NORMAL_LINE_COLOR: Color32 = Color32::from_rgb(110, 170, 255);
/// In linear RGB.
const PLANE_COLOR: Vec3 = vec3(0.15, 0.38, 1.0);
const AXIS_NAMES: [&str; 3] = ["+x", "+y", "+z"];
/// For more vertices, computing a tight sphere would take seconds.
const MAX_TIGHT_SPHERE_VERTEX_COUNT: usize = 20_000_000;
/// The plane and its grid, which are the scene's last objects and keep their own colours.
const PLANE_OBJECT_COUNT: usize = 2;

pub struct PlanePage {
    scene: LabScene,
    texture: Option<ViewTexture>,
    orbit: OrbitCamera,
    drag_tracker: DragTracker,
    /// The index of the coordinate axis that is the plane's normal.
    normal_axis: usize,
    sphere: Sphere,
    /// The side whose colour the renderer's objects currently have.
    colored_side: Option<Side>,
    /// The position of the sphere's centre in the window.
    sphere_pixel: Option<Vec2>,
}

impl PlanePage {
    pub fn new(gpu: &Gpu, model_path: Option<&Path>) -> Result<Self> {
        let mut scene = match model_path {
            Some(path) => PlacedScene::load_unplaced(path, &create_progress_callback())?,
            None => PlacedScene::from_model(create_teapot_model()),
        };
        fit_into_unit_sphere(&mut scene.model);
        add_sphere_and_plane(&mut scene.model);
        Ok(Self {
            scene: LabScene::new(gpu, scene)?,
            texture: None,
            orbit: OrbitCamera::new(YawPitch { yaw: 28.0, pitch: -18.0 }),
            drag_tracker: DragTracker::default(),
            normal_axis: 0,
            sphere: Sphere { center: DVec3::ZERO, radius: 1.0 },
            colored_side: None,
            sphere_pixel: None,
        })
    }

    fn get_plane(&self) -> Plane {
        Plane::through(DVec3::ZERO, DVec3::AXES[self.normal_axis])
    }

    fn classify_sphere(&self) -> Side {
        self.get_plane().classify_sphere(&self.sphere)
    }

    /// Returns the rotation from the square mesh, which faces +Z, to the plane.
    fn compute_plane_rotation(&self) -> DAffine3 {
        DAffine3::from_quat(DQuat::from_rotation_arc(DVec3::Z, self.get_plane().normal))
    }

    /// Returns the new colours of the model and its sphere if the sphere's side has changed.
    fn update_colors(&mut self) -> Option<Vec<ColorOverride>> {
        let side = self.classify_sphere();
        if self.colored_side == Some(side) {
            return None;
        }
        self.colored_side = Some(side);
        let object_count = self.scene.renderer.object_count() as usize - PLANE_OBJECT_COUNT;
        Some(vec![create_color_override(get_side_color(side)); object_count])
    }

    fn show_scene(
        &mut self,
        ui: &Ui,
        rect: Rect,
        context: &RenderContext,
        camera: Camera,
        clock: SimClock,
    ) -> Result<()> {
        // A model may have millions of objects, so it stays in place, and the camera and the plane
        // move in the opposite direction.
        let world_from_room = Pose::at(-self.sphere.center);
        let plane_transform =
            create_box_transform(world_from_room.position, DVec3::splat(PLANE_HALF_SIZE))
                * self.compute_plane_rotation();
        for object in self.scene.movable_objects.iter_mut().rev().take(PLANE_OBJECT_COUNT) {
            object.axis = plane_transform;
        }
        let colors = self.update_colors();
        let options = DebugOptions {
            orbiting_objects: Some(&self.scene.movable_objects),
            object_colors: colors
                .as_deref()
                .map(|colors| ObjectColors::Range { first_object: 0, colors }),
            ..DebugOptions::default()
        };
        let frame =
            FrameState::standalone(camera.pose, clock.time).with_world_from_room(world_from_room);
        let renderer = &mut self.scene.renderer;
        let size = compute_pixel_size(ui, rect);
        let texture = context.prepare_texture(
            &mut self.texture,
            renderer,
            CameraSource::Free(camera),
            size,
        )?;
        texture.render_frame(renderer, &frame, options)?;
        texture.show_image(ui, rect);
        Ok(())
    }

    /// Draws the plane's normal at one of its corners.
    fn draw_normal(&self, overlay: &OverlayPainter) {
        let local_corner = dvec3(PLANE_HALF_SIZE, PLANE_HALF_SIZE, 0.0);
        let corner = self.compute_plane_rotation().transform_point3(local_corner);
        let tip = corner + NORMAL_LINE_LENGTH * self.get_plane().normal;
        overlay.draw_line(corner, tip, Stroke::new(2.0, NORMAL_LINE_COLOR));
        overlay.draw_dot(tip, 4.0, NORMAL_LINE_COLOR);
        overlay.draw_label(tip, "front", NORMAL_LINE_COLOR);
    }
}

impl Page for PlanePage {
    fn format_title(&self) -> String {
        "Sphere-plane test".into()
    }

    fn list_key_bindings(&self) -> Vec<KeyBinding> {
        let axis_name = AXIS_NAMES[self.normal_axis];
        let mut bindings = vec![KeyBinding::new("z", "plane normal").with_value(axis_name)];
        bindings.extend(OrbitCamera::list_key_bindings());
        bindings
    }

    fn handle_key(&mut self, key: char) {
        match key {
            'z' => self.normal_axis = (self.normal_axis + 1) % AXIS_NAMES.len(),
            _ => self.orbit.handle_key(key),
        }
    }

    fn show_view(
        &mut self,
        ui: &mut Ui,
        area: &Response,
        context: &mut RenderContext,
        clock: SimClock,
    ) -> Result<()> {
        let drag = self.drag_tracker.poll_drag(area, &[]);
        self.orbit.handle_pointer(area, drag.as_ref());
        clock.request_animation_frame(ui);
        let phase = TAU * (clock.time.as_secs_f64() / OSCILLATION_SECONDS);
        self.sphere.center = -self.get_plane().normal * OSCILLATION_AMPLITUDE * phase.cos();

        let target = Sphere { center: DVec3::ZERO, radius: OSCILLATION_AMPLITUDE + 1.0 };
        let camera = self.orbit.compute_camera(target, area.rect);
        self.show_scene(ui, area.rect, context, camera, clock)?;
        let overlay = OverlayPainter::new(ui, area.rect, camera);
        self.draw_normal(&overlay);
        self.sphere_pixel = overlay.project_to_pixel(self.sphere.center);
        Ok(())
    }

    fn show_statistics(&self, ui: &mut Ui) {
        let sides = [Side::Front, Side::Intersecting, Side::Behind];
        show_legend(ui, sides.map(|side| (get_side_color(side), get_side_name(side))));
        ui.add_space(SECTION_SPACING);
        ui.monospace(format!("distance {:>+6.2}", self.get_plane().distance(self.sphere.center)));
        ui.monospace(format!("radius   {:>6.2}", self.sphere.radius));
        ui.strong(get_side_name(self.classify_sphere()));
        ui.add_space(SECTION_SPACING);
        ui.label(
            "One dot product gives the signed distance from the plane to the sphere's centre. If \
             its magnitude exceeds the radius, the whole model is on that side of the plane.",
        );
    }

    fn create_report(&self) -> Value {
        json!({
            "exhibit": "plane",
            "normal": self.get_plane().normal,
            "sphere": serialize_sphere(&self.sphere),
            "class": get_side_name(self.classify_sphere()),
            "pixel": self.sphere_pixel,
        })
    }
}

fn get_side_color(side: Side) -> Color32 {
    match side {
        Side::Front => Color32::WHITE,
        Side::Intersecting => YELLOW,
        Side::Behind => GREEN,
    }
}

/// Returns the name in the panel and in the JSON report.
fn get_side_name(side: Side) -> &'static str {
    match side {
        Side::Front => "in front",
        Side::Intersecting => "intersecting",
        Side::Behind => "behind",
    }
}

fn create_teapot_model() -> Model {
    let mut model = Model::default();
    let mesh = add_mesh(&mut model, meshes::create_teapot(20), meshes::create_glossy_material());
    model.objects.push(Object { mesh, transform: DAffine3::IDENTITY });
    model
}

/// Scales and translates `model` so that its bounding sphere is the unit sphere.
fn fit_into_unit_sphere(model: &mut Model) {
    let sphere = compute_bounding_sphere(model);
    let radius = if sphere.radius > 0.0 { sphere.radius } else { 1.0 };
    model.transform(create_box_transform(sphere.center, DVec3::splat(radius)).inverse());
}

fn compute_bounding_sphere(model: &Model) -> Sphere {
    let vertex_count: usize =
        model.objects.iter().map(|object| model.meshes[object.mesh].vertices.len()).sum();
    let positions = model.objects.iter().flat_map(|object| {
        let local_positions = model.meshes[object.mesh].positions();
        local_positions.map(|position| object.transform.transform_point3(position))
    });
    if vertex_count <= MAX_TIGHT_SPHERE_VERTEX_COUNT
        && let Some(sphere) = Sphere::tight(positions)
    {
        return sphere;
    }
    Sphere::around_box(&model.compute_bounds())
}

/// Adds the unit sphere, the plane and the plane's grid, in this order, as movable objects.
fn add_sphere_and_plane(model: &mut Model) {
    let plane_material = Material {
        color: PLANE_COLOR.extend(0.05),
        unlit: true,
        double_sided: true,
        ..meshes::create_translucent_material(0.0)
    };
    let mesh_indices = [
        add_mesh(model, meshes::create_sphere(64), meshes::create_translucent_material(0.1)),
        add_mesh(model, meshes::create_square(), plane_material),
        add_mesh(model, meshes::create_grid(8), meshes::create_unlit_material(PLANE_COLOR)),
    ];
    model.orbiting_objects.extend(mesh_indices.map(create_movable_object));
}
