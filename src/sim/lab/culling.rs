//! The lab's second page: frustum culling of moving objects, shown from outside and, in an inset,
//! through the culling camera.

use std::time::Duration;

use anyhow::Result;
use cave_cluster::frame::FrameState;
use cave_geometry::{Camera, Containment, Pose, Projection, Sphere};
use cave_render::{DebugOptions, Gpu, ObjectColors};
use cave_room::warp::CameraSource;
use cave_scene::{ColorOverride, Model, Object, PlacedScene};
use eframe::egui::{Align2, Color32, Rect, Response, Stroke, StrokeKind, Ui, vec2};
use glam::{DAffine3, DVec3, Vec3, dvec3, vec3};
use serde_json::{Value, json};

use super::object_set::{
    self, BoundKind, BoundingVolume, CullMethod, CullResult, CullResults, OBJECT_COUNT, ObjectSet,
};
use super::scene::{
    LabScene, add_mesh, create_box_transform, create_movable_object, serialize_sphere,
};
use super::{FRUSTUM_COLOR, FRUSTUM_SIDE_OPACITY, meshes};
use crate::sim::key_bindings::{KeyBinding, read_key_axis};
use crate::sim::orbit_camera::{OrbitCamera, YawPitch};
use crate::sim::overlay::{OverlayPainter, draw_text_box};
use crate::sim::page::{Page, SimClock};
use crate::sim::palette::{CULL_CLASSES, create_color_override, get_class_color, get_class_name};
use crate::sim::panel::{SECTION_SPACING, show_legend};
use crate::sim::pointer::DragTracker;
use crate::sim::view_texture::{RenderContext, ViewTexture, compute_pixel_size};

const CAMERA_POSITION: DVec3 = dvec3(0.0, 0.0, 3.2);
const CAMERA_ASPECT_RATIO: f32 = 4.0 / 3.0;
/// The far plane is beyond all objects, because a sphere that it cut would still look complete.
const FAR_DISTANCE: f64 = 12.0;
const NEAR_DISTANCE_STEP: f64 = 0.5;
const DEGREES_PER_KEY: f64 = 5.0;
const MIN_FIELD_OF_VIEW_DEGREES: f64 = 5.0;
const MAX_FIELD_OF_VIEW_DEGREES: f64 = 150.0;
/// The inset's height as a fraction of the view's shorter side.
const INSET_HEIGHT_FRACTION: f32 = 0.34;
/// The sphere that the outside camera frames.
const ORBIT_TARGET: Sphere =
    Sphere { center: dvec3(0.0, -1.5, -1.0), radius: 1.25 * object_set::RADIUS };
const FALSE_POSITIVE_COLOR: Color32 = Color32::from_rgb(255, 70, 70);
/// In linear RGB.
const GROUND_COLOR: Vec3 = vec3(0.022, 0.026, 0.036);
/// The scene's movable objects are three blocks of [`OBJECT_COUNT`]: the meshes, their bounding
/// spheres and their bounding boxes.
const BLOCK_COUNT: usize = 3;

/// The settings of the camera whose frustum culls the objects.
struct CullingCamera {
    direction: YawPitch,
    projection: Projection,
    near_distance: f64,
    vertical_field_of_view_degrees: f64,
}

impl CullingCamera {
    fn to_camera(&self) -> Camera {
        let pose = Pose { position: CAMERA_POSITION, rotation: self.direction.to_rotation() };
        let field_of_view = self.vertical_field_of_view_degrees.to_radians();
        let aspect_ratio = f64::from(CAMERA_ASPECT_RATIO);
        let near = self.near_distance;
        match self.projection {
            Projection::Perspective => {
                Camera::perspective(pose, field_of_view, aspect_ratio, near, Some(FAR_DISTANCE))
            }
            Projection::Orthographic => {
                // This is the height of the perspective frustum halfway to the far plane.
                let height = FAR_DISTANCE * (field_of_view / 2.0).tan();
                Camera::orthographic(pose, height, aspect_ratio, near, FAR_DISTANCE)
            }
        }
    }

    /// Returns the name in the panel and in the JSON report.
    fn get_projection_name(&self) -> &'static str {
        match self.projection {
            Projection::Perspective => "perspective",
            Projection::Orthographic => "orthographic",
        }
    }

    fn list_key_bindings(&self) -> [KeyBinding; 5] {
        // Adding zero turns -0 into 0.
        let format_angle = |degrees: f64| format!("{}°", degrees + 0.0);
        let field_of_view = format_angle(self.vertical_field_of_view_degrees);
        [
            KeyBinding::new("ad", "camera yaw").with_value(format_angle(self.direction.yaw)),
            KeyBinding::new("ws", "camera pitch").with_value(format_angle(self.direction.pitch)),
            KeyBinding::new("c", "projection").with_value(self.get_projection_name()),
            KeyBinding::new("nm", "near plane").with_value(self.near_distance.to_string()),
            KeyBinding::new("fg", "field of view").with_value(field_of_view),
        ]
    }

    fn handle_key(&mut self, key: char) {
        self.direction.rotate_by(YawPitch {
            yaw: DEGREES_PER_KEY * read_key_axis(key, 'd', 'a'),
            pitch: DEGREES_PER_KEY * read_key_axis(key, 's', 'w'),
        });
        let near_distance = self.near_distance + NEAR_DISTANCE_STEP * read_key_axis(key, 'n', 'm');
        self.near_distance =
            near_distance.clamp(NEAR_DISTANCE_STEP, FAR_DISTANCE - NEAR_DISTANCE_STEP);
        let field_of_view =
            self.vertical_field_of_view_degrees + DEGREES_PER_KEY * read_key_axis(key, 'f', 'g');
        self.vertical_field_of_view_degrees =
            field_of_view.clamp(MIN_FIELD_OF_VIEW_DEGREES, MAX_FIELD_OF_VIEW_DEGREES);
        if key == 'c' {
            self.projection = match self.projection {
                Projection::Perspective => Projection::Orthographic,
                Projection::Orthographic => Projection::Perspective,
            };
        }
    }
}

/// One of the page's two views.
#[derive(Default)]
struct SceneView {
    texture: Option<ViewTexture>,
    /// The projection of the last frame.
    overlay: Option<OverlayPainter>,
}

/// What both views draw in one frame.
struct SceneFrame<'a> {
    ui: &'a Ui,
    context: &'a RenderContext,
    scene: &'a mut LabScene,
    time: Duration,
}

impl SceneView {
    /// Draws the scene in `rect`, and returns the painter for drawing over it.
    fn show_scene(
        &mut self,
        frame: &mut SceneFrame,
        rect: Rect,
        camera: Camera,
        object_colors: Option<ObjectColors>,
    ) -> Result<&OverlayPainter> {
        let LabScene { renderer, movable_objects } = &mut *frame.scene;
        let size = compute_pixel_size(frame.ui, rect);
        let camera_source = CameraSource::Free(camera);
        let texture =
            frame.context.prepare_texture(&mut self.texture, renderer, camera_source, size)?;
        let options = DebugOptions {
            orbiting_objects: Some(movable_objects),
            object_colors,
            ..DebugOptions::default()
        };
        texture.render_frame(
            renderer,
            &FrameState::standalone(camera.pose, frame.time),
            options,
        )?;
        texture.show_image(frame.ui, rect);
        Ok(self.overlay.insert(OverlayPainter::new(frame.ui, rect, camera)))
    }

    fn project_to_pixel(&self, point: DVec3) -> Option<glam::Vec2> {
        self.overlay.as_ref()?.project_to_pixel(point)
    }
}

pub struct CullingPage {
    object_set: ObjectSet,
    scene: LabScene,
    outside_view: SceneView,
    inset_view: SceneView,
    orbit: OrbitCamera,
    drag_tracker: DragTracker,
    camera: CullingCamera,
    bound_kind: BoundKind,
    method: CullMethod,
    results: CullResults,
}

impl CullingPage {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let object_set = ObjectSet::new();
        let scene = LabScene::new(gpu, PlacedScene::from_model(create_model(&object_set)))?;
        Ok(Self {
            object_set,
            scene,
            outside_view: SceneView::default(),
            inset_view: SceneView::default(),
            orbit: OrbitCamera::new(YawPitch { yaw: 35.0, pitch: -42.0 }),
            drag_tracker: DragTracker::default(),
            camera: CullingCamera {
                direction: YawPitch { yaw: 0.0, pitch: 0.0 },
                projection: Projection::Perspective,
                near_distance: 1.5,
                vertical_field_of_view_degrees: 40.0,
            },
            bound_kind: BoundKind::DiagonalSphere,
            method: CullMethod::Flat,
            results: CullResults::default(),
        })
    }

    /// Moves each mesh and its bounding volume to where they were culled.
    fn update_transforms(&mut self) {
        let (meshes, volumes) = self.scene.movable_objects.split_at_mut(OBJECT_COUNT);
        let (spheres, boxes) = volumes.split_at_mut(OBJECT_COUNT);
        for (index, result) in self.results.objects.iter().enumerate() {
            meshes[index].axis = result.object.transform;
            let bounds = result.volume.to_aabb();
            let visible = create_box_transform(bounds.center(), bounds.size() / 2.0);
            // The kind of volume that is not in use is hidden by scaling it to zero.
            let hidden = create_box_transform(bounds.center(), DVec3::ZERO);
            let is_box = matches!(result.volume, BoundingVolume::Box(_));
            spheres[index].axis = if is_box { hidden } else { visible };
            boxes[index].axis = if is_box { visible } else { hidden };
        }
    }

    /// Returns the colour of every movable object.
    fn compute_colors(&self) -> Vec<ColorOverride> {
        let results = self.results.objects.iter();
        let colors: Vec<_> =
            results.map(|result| create_color_override(get_class_color(result.class))).collect();
        colors.repeat(BLOCK_COUNT)
    }

    fn count_class(&self, class: Containment) -> usize {
        self.results.objects.iter().filter(|result| result.class == class).count()
    }

    fn count_false_positives(&self) -> usize {
        self.results.objects.iter().filter(|result| result.is_false_positive).count()
    }

    fn serialize_result(&self, result: &CullResult) -> Value {
        let bound = match &result.volume {
            BoundingVolume::Sphere(sphere) => serialize_sphere(sphere),
            BoundingVolume::Box(bounds) => json!({ "min": bounds.min, "max": bounds.max }),
        };
        let center = result.volume.to_aabb().center();
        json!({
            "bound": bound,
            "class": get_class_name(result.class),
            "false_positive": result.is_false_positive,
            "pixel": self.outside_view.project_to_pixel(center),
            "inset_pixel": self.inset_view.project_to_pixel(center),
        })
    }
}

impl Page for CullingPage {
    fn format_title(&self) -> String {
        "Frustum culling".into()
    }

    fn list_key_bindings(&self) -> Vec<KeyBinding> {
        let method_name = match self.method {
            CullMethod::Flat => "flat",
            CullMethod::Hierarchical => "hierarchical",
        };
        let mut bindings = Vec::from(self.camera.list_key_bindings());
        bindings.push(KeyBinding::new("b", "bounding volume").with_value(self.bound_kind.name()));
        bindings.push(KeyBinding::new("t", "testing").with_value(method_name));
        bindings.extend(OrbitCamera::list_key_bindings());
        bindings
    }

    fn handle_key(&mut self, key: char) {
        match key {
            'b' => self.bound_kind = self.bound_kind.next(),
            't' => {
                self.method = match self.method {
                    CullMethod::Flat => CullMethod::Hierarchical,
                    CullMethod::Hierarchical => CullMethod::Flat,
                };
            }
            _ => {
                self.camera.handle_key(key);
                self.orbit.handle_key(key);
            }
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
        let camera = self.camera.to_camera();
        self.results = self.object_set.cull_objects(
            clock.time,
            &camera.frustum(),
            self.bound_kind,
            self.method,
        );
        self.update_transforms();

        let colors = self.compute_colors();
        let first_object = self.scene.renderer.object_count() - colors.len() as u32;
        let object_colors = Some(ObjectColors::Range { first_object, colors: &colors });
        let mut frame = SceneFrame { ui, context, scene: &mut self.scene, time: clock.time };
        let outside_camera = self.orbit.compute_camera(ORBIT_TARGET, area.rect);
        let outside =
            self.outside_view.show_scene(&mut frame, area.rect, outside_camera, object_colors)?;
        let frustum_stroke = Stroke::new(1.5, FRUSTUM_COLOR);
        outside.draw_frustum(&camera, FAR_DISTANCE, frustum_stroke, FRUSTUM_SIDE_OPACITY);
        outside.draw_dot(CAMERA_POSITION, 5.0, FRUSTUM_COLOR);
        for result in self.results.objects.iter().filter(|result| result.is_false_positive) {
            let bounds = result.volume.to_aabb();
            outside.draw_dot(bounds.center().with_y(bounds.max.y), 4.0, FALSE_POSITIVE_COLOR);
        }

        let inset_rect = compute_inset_rect(area.rect);
        let inset = self.inset_view.show_scene(&mut frame, inset_rect, camera, None)?;
        let border = Stroke::new(1.0, FRUSTUM_COLOR);
        inset.painter.rect_stroke(inset_rect, 0.0, border, StrokeKind::Inside);
        let caption_position = inset_rect.left_top() + vec2(5.0, -3.0);
        let caption = "through the camera";
        draw_text_box(
            &outside.painter,
            caption_position,
            Align2::LEFT_BOTTOM,
            caption,
            FRUSTUM_COLOR,
        );
        Ok(())
    }

    fn show_statistics(&self, ui: &mut Ui) {
        let class_entries = CULL_CLASSES.map(|class| {
            let label = format!("{} {}", self.count_class(class), get_class_name(class));
            (get_class_color(class), label)
        });
        show_legend(ui, class_entries);
        let false_positive_label = format!("{} false positives", self.count_false_positives());
        show_legend(ui, [(FALSE_POSITIVE_COLOR, false_positive_label)]);
        ui.strong(format!("{} tests for {OBJECT_COUNT} objects", self.results.test_count));
        ui.add_space(SECTION_SPACING);
        ui.label(
            "An object is culled if its bounding volume is entirely outside one of the six planes. \
             A false positive is not culled, although none of its triangles is in the frustum. A \
             hierarchy tests the boxes of groups first, and classifies a whole group at once if \
             its box is inside or outside.",
        );
    }

    fn create_report(&self) -> Value {
        let camera = self.camera.to_camera();
        let objects: Vec<_> =
            self.results.objects.iter().map(|result| self.serialize_result(result)).collect();
        json!({
            "exhibit": "field",
            "camera": {
                "projection": self.camera.get_projection_name(),
                "position": camera.pose.position,
                "rotation": camera.pose.rotation,
                "left": camera.left,
                "right": camera.right,
                "bottom": camera.bottom,
                "top": camera.top,
                "near": camera.near,
                "far": camera.far,
            },
            "bound": self.bound_kind.name(),
            "hierarchical": self.method == CullMethod::Hierarchical,
            "tests": self.results.test_count,
            "false_positives": self.count_false_positives(),
            "objects": objects,
        })
    }
}

/// Returns a static ground grid, and the [`BLOCK_COUNT`] blocks of movable objects.
fn create_model(object_set: &ObjectSet) -> Model {
    let mut model = Model::default();
    for mesh in &object_set.meshes {
        add_mesh(&mut model, mesh.clone(), meshes::create_glossy_material());
    }
    let sphere_material = meshes::create_translucent_material(0.16);
    let sphere_mesh = add_mesh(&mut model, meshes::create_sphere(24), sphere_material);
    let box_material = meshes::create_unlit_material(Vec3::ONE);
    let box_mesh = add_mesh(&mut model, meshes::create_wireframe_cube(), box_material);
    model.orbiting_objects.extend(object_set.iter_mesh_indices().map(create_movable_object));
    model.orbiting_objects.extend([create_movable_object(sphere_mesh); OBJECT_COUNT]);
    model.orbiting_objects.extend([create_movable_object(box_mesh); OBJECT_COUNT]);

    let ground_material = meshes::create_unlit_material(GROUND_COLOR);
    let ground_mesh = add_mesh(&mut model, meshes::create_grid(10), ground_material);
    let ground_center = DVec3::NEG_Y * (object_set::HALF_HEIGHT + 1.0);
    let transform = create_box_transform(ground_center, DVec3::splat(object_set::RADIUS))
        * DAffine3::from_rotation_x(90_f64.to_radians());
    model.objects.push(Object { mesh: ground_mesh, transform });
    model
}

/// Returns the inset's rectangle in the lower left corner of `view_rect`.
fn compute_inset_rect(view_rect: Rect) -> Rect {
    // A height that is a multiple of 3 makes the width an integer at the aspect ratio 4:3.
    let height = (INSET_HEIGHT_FRACTION * view_rect.size().min_elem() / 3.0).floor() * 3.0;
    let size = vec2(CAMERA_ASPECT_RATIO * height, height);
    Align2::LEFT_BOTTOM.align_size_within_rect(size, view_rect)
}
