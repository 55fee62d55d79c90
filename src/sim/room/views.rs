//! The three views of the room: from outside, unfolded, and through the tracked eye.

use anyhow::Result;
use cave_cluster::frame::FrameState;
use cave_geometry::{Camera, Plane, Pose, Rectangle, Similarity};
use cave_render::{DebugOptions, TexturedQuad};
use cave_room::config::Config;
use cave_room::tracking::HeadState;
use cave_room::warp::{CameraSource, unfold_walls};
use eframe::egui::{self, Align2, Rect, Response, Stroke, StrokeKind, Ui, vec2};
use glam::{DVec2, DVec3, UVec2, Vec2};

use super::bounds::compute_room_sphere;
use super::head::SimulatedHead;
use super::loader::LoadedRoom;
use super::walls::{WallRenderKey, WallViews, compute_image_sizes};
use super::wireframes::{draw_wireframes, get_wall_color, is_wall_labeled};
use crate::sim::key_bindings::KeyBinding;
use crate::sim::orbit_camera::{OrbitCamera, YawPitch, compute_aspect_ratio};
use crate::sim::overlay::{OverlayPainter, draw_text_box};
use crate::sim::pointer::{Drag, DragTracker};
use crate::sim::view_texture::{RenderContext, ViewTexture, compute_pixel_size};

const INITIAL_ORBIT: OrbitCamera = OrbitCamera::new(YawPitch { yaw: 5.0, pitch: -18.0 });
/// The eye looks slightly down, so that the floor is visible.
const INITIAL_EYE_DIRECTION: YawPitch = YawPitch { yaw: 0.0, pitch: -15.0 };
/// This is wide enough to include the corners of a cubic room.
const EYE_VERTICAL_FIELD_OF_VIEW: f64 = 100_f64.to_radians();
/// The near distance in metres when only the walls are shown, which must be visible however close.
const WALLS_ONLY_NEAR_DISTANCE: f64 = 1e-4;
/// In the outside view, all walls together have this many times as many pixels as the view.
const OUTSIDE_PIXEL_RATIO: f64 = 1.5;
/// In the eye view, a pixel at the centre spans this many pixels of a wall at its nearest point.
const EYE_SUPERSAMPLING: f64 = 2.0;
/// In egui's points.
const UNFOLDED_MARGIN: f32 = 12.0;
const UNFOLDED_LABEL_OFFSET: egui::Vec2 = vec2(9.0, 6.0);
/// If the sine of the camera's pitch is smaller, a horizontal plane is too edge-on to drag on.
const MIN_DRAG_PLANE_SINE: f64 = 0.12;

/// The viewpoint from which the room is shown.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ViewMode {
    /// From outside
    #[value(name = "room")]
    Outside,
    /// With its walls laid flat
    Unfolded,
    /// Through the tracked eye
    Eye,
}

impl ViewMode {
    /// Returns the name that `--view` and the JSON report use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Outside => "room",
            Self::Unfolded => "unfolded",
            Self::Eye => "eye",
        }
    }

    pub fn next(self) -> Self {
        match self {
            Self::Outside => Self::Unfolded,
            Self::Unfolded => Self::Eye,
            Self::Eye => Self::Outside,
        }
    }
}

/// What the outside view and the eye view draw.
#[derive(Clone, Copy, PartialEq)]
pub enum ViewContent {
    Walls,
    WallsAndScene,
    Scene,
}

impl ViewContent {
    pub fn name(self) -> &'static str {
        match self {
            Self::Walls => "walls",
            Self::WallsAndScene => "walls and scene",
            Self::Scene => "scene",
        }
    }

    pub fn next(self) -> Self {
        match self {
            Self::Walls => Self::WallsAndScene,
            Self::WallsAndScene => Self::Scene,
            Self::Scene => Self::Walls,
        }
    }
}

/// What a view needs from the page in order to draw one frame.
pub struct ViewInput<'a> {
    pub ui: &'a Ui,
    pub area: &'a Response,
    pub context: &'a mut RenderContext,
    pub room: &'a mut LoadedRoom,
    pub head: &'a mut SimulatedHead,
    pub frame: FrameState,
}

/// What the perspective image depends on, apart from the wall images.
#[derive(Clone, Copy, PartialEq)]
struct PerspectiveRenderKey {
    camera: Camera,
    size: UVec2,
    content: ViewContent,
}

/// The settings, cameras and cached images of the views.
pub struct RoomViews {
    pub mode: ViewMode,
    pub content: ViewContent,
    /// Whether frusta are drawn in the outside view, and wall outlines in the unfolded view.
    pub shows_outlines: bool,
    /// The index of the wall whose culling results colour the objects.
    pub inspected_wall: Option<usize>,
    orbit: OrbitCamera,
    /// The direction of the eye view, relative to the head.
    eye_direction: YawPitch,
    drag_tracker: DragTracker,
    walls: WallViews,
    perspective_texture: Option<ViewTexture>,
    /// `None` if the wall images have changed since `perspective_texture` was rendered.
    perspective_key: Option<PerspectiveRenderKey>,
    hovered_point: Option<DVec3>,
    head_pixel: Option<Vec2>,
}

impl RoomViews {
    pub fn new(mode: ViewMode) -> Self {
        Self {
            mode,
            content: ViewContent::Walls,
            shows_outlines: true,
            inspected_wall: None,
            orbit: INITIAL_ORBIT,
            eye_direction: INITIAL_EYE_DIRECTION,
            drag_tracker: DragTracker::default(),
            walls: WallViews::default(),
            perspective_texture: None,
            perspective_key: None,
            hovered_point: None,
            head_pixel: None,
        }
    }

    pub fn walls(&self) -> &WallViews {
        &self.walls
    }

    /// Returns the point on a wall, in room space, that the mouse was last over.
    pub fn hovered_point(&self) -> Option<DVec3> {
        self.hovered_point
    }

    /// Returns the head's position in the window, if the last frame showed the head.
    pub fn head_pixel(&self) -> Option<Vec2> {
        self.head_pixel
    }

    /// Returns the yaw in radians that the movement keys are relative to.
    pub fn get_movement_yaw(&self) -> f64 {
        if self.mode == ViewMode::Eye { self.eye_direction.yaw.to_radians() } else { 0.0 }
    }

    pub fn reset_cameras(&mut self) {
        self.orbit = INITIAL_ORBIT;
        self.eye_direction = INITIAL_EYE_DIRECTION;
    }

    /// Discards the images of the previous room, and keeps inspecting the wall of the same name.
    pub fn apply_config(&mut self, previous_config: &Config, config: &Config) {
        self.inspected_wall = self
            .inspected_wall
            .and_then(|index| config.find_wall_index(&previous_config.room.walls[index].name).ok());
        self.walls = WallViews::default();
        self.perspective_texture = None;
    }

    pub fn list_camera_key_bindings(&self) -> Vec<KeyBinding> {
        match self.mode {
            ViewMode::Outside => OrbitCamera::list_key_bindings().into(),
            ViewMode::Unfolded => Vec::new(),
            ViewMode::Eye => vec![KeyBinding::new("jlik", "look around, or drag")],
        }
    }

    pub fn handle_camera_key(&mut self, key: char) {
        match self.mode {
            ViewMode::Outside => self.orbit.handle_key(key),
            ViewMode::Unfolded => {}
            ViewMode::Eye => self.eye_direction.rotate_by(YawPitch::from_key(key)),
        }
    }

    /// Handles the mouse, and draws the current view.
    pub fn show_view(&mut self, input: &mut ViewInput) -> Result<()> {
        self.head_pixel = None;
        match self.mode {
            ViewMode::Outside => self.show_outside_view(input),
            ViewMode::Unfolded => self.show_unfolded_view(input),
            ViewMode::Eye => self.show_eye_view(input),
        }
    }

    fn show_outside_view(&mut self, input: &mut ViewInput) -> Result<()> {
        let rect = input.area.rect;
        let config = &input.room.config;
        let room_sphere = compute_room_sphere(config);

        // The mouse refers to the image of the previous frame.
        let previous_camera = self.orbit.compute_camera(room_sphere, rect);
        let previous_overlay = OverlayPainter::new(input.ui, rect, previous_camera);
        let head_position = input.head.pose().position;
        let handles = [previous_overlay.project_point(head_position)];
        let drag = self.drag_tracker.poll_drag(input.area, &handles);
        self.orbit.handle_pointer(input.area, drag.as_ref());
        if let Some(drag) = drag.filter(|drag| drag.handle_index.is_some()) {
            let position = compute_dragged_position(&previous_overlay, &drag, head_position);
            input.head.set_position(config, position.unwrap_or(head_position));
        }

        let wall_area: f64 =
            config.room.walls.iter().map(|wall| wall.shape.size().element_product()).sum();
        let view_pixel_count = compute_pixel_size(input.ui, rect).as_dvec2().element_product();
        let pixels_per_metre = (OUTSIDE_PIXEL_RATIO * view_pixel_count / wall_area).sqrt();
        let sizes = compute_image_sizes(config, |_| pixels_per_metre);
        let camera = self.orbit.compute_camera(room_sphere, rect);
        self.show_perspective(input, camera, sizes)?;

        let overlay = OverlayPainter::new(input.ui, rect, camera);
        let eye = self.compute_eye_pose(input.head);
        draw_wireframes(
            &overlay,
            &input.room.config,
            eye,
            self.shows_outlines,
            self.inspected_wall,
        );
        self.head_pixel = overlay.project_to_pixel(eye.position);
        Ok(())
    }

    fn show_eye_view(&mut self, input: &mut ViewInput) -> Result<()> {
        let drag = self.drag_tracker.poll_drag(input.area, &[]);
        if let Some(drag) = drag {
            self.eye_direction.rotate_by(-YawPitch::from_drag(&drag));
        }
        let rect = input.area.rect;
        let config = &input.room.config;
        let eye = self.compute_eye_pose(input.head);
        // If the scene is drawn, it is clipped at the same distances as on the walls.
        let shows_scene = self.content != ViewContent::Walls;
        let near = if shows_scene { config.view.near } else { WALLS_ONLY_NEAR_DISTANCE };
        let far = if shows_scene { config.view.far } else { None };
        let aspect_ratio = compute_aspect_ratio(rect);
        let camera = Camera::perspective(eye, EYE_VERTICAL_FIELD_OF_VIEW, aspect_ratio, near, far);

        let view_height = f64::from(compute_pixel_size(input.ui, rect).y);
        let pixels_per_radian = view_height / (2.0 * (EYE_VERTICAL_FIELD_OF_VIEW / 2.0).tan());
        let sizes = compute_image_sizes(config, |wall| {
            let local_eye = wall.local(camera.pose.position);
            let nearest_point = local_eye.clamp(DVec3::ZERO, wall.size().extend(0.0));
            // Rounding to a power of √2 means that a moving head seldom needs new textures.
            let exponent = (2.0 * local_eye.distance(nearest_point).log2()).round() / 2.0;
            EYE_SUPERSAMPLING * pixels_per_radian / exponent.exp2()
        });
        self.show_perspective(input, camera, sizes)
    }

    fn show_unfolded_view(&mut self, input: &mut ViewInput) -> Result<()> {
        let ui = input.ui;
        let rect = input.area.rect;
        let max_size = compute_pixel_size(ui, rect.shrink(UNFOLDED_MARGIN));
        let viewports = unfold_walls(&input.room.config.room, f64::MAX, max_size);
        self.update_walls(input, viewports.iter().map(|viewport| viewport.size).collect())?;

        let convert_to_points =
            |pixels: UVec2| egui::Vec2::from(pixels.as_vec2().to_array()) / ui.pixels_per_point();
        let layout_size =
            viewports.iter().map(|viewport| viewport.end()).fold(UVec2::ZERO, UVec2::max);
        let margin = compute_pixel_size(ui, rect).saturating_sub(layout_size) / 2;
        let layout_origin = rect.min + convert_to_points(margin);
        let config = &input.room.config;
        let painter = ui.painter_at(rect);
        for (index, (texture, viewport)) in self.walls.iter_textures().zip(viewports).enumerate() {
            let wall_rect = Rect::from_min_size(
                layout_origin + convert_to_points(viewport.origin),
                convert_to_points(viewport.size),
            );
            texture.show_image(ui, wall_rect);
            if !self.shows_outlines {
                continue;
            }
            let color = get_wall_color(index);
            painter.rect_stroke(wall_rect, 0.0, Stroke::new(1.0, color), StrokeKind::Inside);
            if is_wall_labeled(config, index, self.inspected_wall) {
                let wall_painter = painter.with_clip_rect(wall_rect);
                let position = wall_rect.min + UNFOLDED_LABEL_OFFSET;
                let name = &config.room.walls[index].name;
                draw_text_box(&wall_painter, position, Align2::LEFT_TOP, name, color);
            }
        }
        Ok(())
    }

    /// Draws the walls as textured quads, the scene, or both, through the room-space `camera`.
    fn show_perspective(
        &mut self,
        input: &mut ViewInput,
        camera: Camera,
        wall_sizes: Vec<UVec2>,
    ) -> Result<()> {
        let frame = self.update_walls(input, wall_sizes)?;
        let rect = input.area.rect;
        let size = compute_pixel_size(input.ui, rect);
        let config = &input.room.config;
        let renderer = &mut input.room.renderer;
        let slot = &mut self.perspective_texture;
        let texture =
            input.context.prepare_texture(slot, renderer, CameraSource::Free(camera), size)?;

        let key = PerspectiveRenderKey { camera, size, content: self.content };
        if self.perspective_key != Some(key) {
            let quads = if self.content == ViewContent::Scene {
                Vec::new()
            } else {
                create_wall_quads(config, &self.walls, frame.navigation.world_from_room)
            };
            let options = DebugOptions {
                textured_quads: &quads,
                hide_scene: self.content == ViewContent::Walls,
                ..DebugOptions::default()
            };
            texture.render_frame(renderer, &frame, options)?;
            self.perspective_key = Some(key);
        }
        texture.show_image(input.ui, rect);

        if let Some(mouse_position) = input.ui.input(|input| input.pointer.hover_pos()) {
            let overlay = OverlayPainter::new(input.ui, rect, camera);
            let point = pick_wall_point(&overlay, config, mouse_position);
            self.hovered_point = point.or(self.hovered_point);
        }
        Ok(())
    }

    /// Renders the wall images unless they are up to date, and returns the frame that they show.
    fn update_walls(&mut self, input: &mut ViewInput, sizes: Vec<UVec2>) -> Result<FrameState> {
        // A drag may have moved the head since the frame was stepped.
        let frame = FrameState { head: HeadState::at_rest(input.head.pose()), ..input.frame };
        let key = WallRenderKey { frame, sizes, inspected_wall: self.inspected_wall };
        if !self.walls.is_up_to_date(&key) {
            self.walls.render_walls(input.context, input.room, key)?;
            self.perspective_key = None;
        }
        Ok(frame)
    }

    fn compute_eye_pose(&self, head: &SimulatedHead) -> Pose {
        head.pose() * Pose { position: DVec3::ZERO, rotation: self.eye_direction.to_rotation() }
    }
}

/// Returns where `drag` moves the head: vertically with a modifier, and otherwise horizontally.
fn compute_dragged_position(
    overlay: &OverlayPainter,
    drag: &Drag,
    head_position: DVec3,
) -> Option<DVec3> {
    let view_plane = overlay.create_view_plane(head_position);
    if drag.has_modifier {
        let point = overlay.unproject_to_plane(drag.end, view_plane)?;
        Some(head_position.with_y(point.y))
    } else if view_plane.normal.y.abs() < MIN_DRAG_PLANE_SINE {
        let point = overlay.unproject_to_plane(drag.end, view_plane)?;
        Some(point.with_y(head_position.y))
    } else {
        overlay.unproject_to_plane(drag.end, Plane::through(head_position, DVec3::Y))
    }
}

/// Returns each wall's image on the wall's rectangle in world space.
fn create_wall_quads<'a>(
    config: &Config,
    walls: &'a WallViews,
    world_from_room: Similarity,
) -> Vec<TexturedQuad<'a>> {
    let mut quads = Vec::new();
    for (wall, texture) in config.room.walls.iter().zip(walls.iter_textures()) {
        let [lower_left, lower_right, _, upper_left] =
            wall.shape.corners().map(|corner| world_from_room.transform_point(corner));
        // This fails only if the room is so small and remote that rounding distorts the wall.
        if let Ok(rectangle) = Rectangle::from_corners(lower_left, lower_right, upper_left) {
            quads.push(TexturedQuad { rectangle, texture: texture.target.color_view() });
        }
    }
    quads
}

/// Returns the point under `mouse_position` on the first wall that faces the camera there.
fn pick_wall_point(
    overlay: &OverlayPainter,
    config: &Config,
    mouse_position: egui::Pos2,
) -> Option<DVec3> {
    config.room.walls.iter().find_map(|wall| {
        let plane = wall.shape.plane();
        let point = overlay.unproject_to_plane(mouse_position, plane)?;
        let local_point = wall.shape.local(point).truncate();
        let is_within_wall = local_point == local_point.clamp(DVec2::ZERO, wall.shape.size());
        let faces_camera = plane.distance(overlay.camera.pose.position) > 0.0;
        (is_within_wall && faces_camera).then_some(point)
    })
}
