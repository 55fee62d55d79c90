//! Reads Unreal Engine's nDisplay files, version 4.27 or later.
//!
//! Their lengths are in centimetres, with X forward, Y right and Z up. Yaw turns to the right, pitch
//! turns up, and roll lowers the right side; roll applies first and yaw last.

use std::collections::BTreeMap;

use cave_geometry::Pose;
use glam::{DVec2, dvec3};

use super::layout::{Area, Layout, Screen, ScreenCorners};
use crate::config::{CalibrationFrustum, StereoMode, SwapBarrier};
use crate::element_tree::{Element, ElementError, MAX_DEPTH};

const MIN_VERSION: f64 = 4.27;
const CENTIMETRES_PER_METRE: f64 = 100.0;
/// A screen that is closer than this many metres to its camera is a placeholder.
const MIN_SCREEN_DISTANCE: f64 = 1e-3;

/// The scene's transforms, cameras and screens.
struct Components<'a> {
    by_lowercase_name: BTreeMap<String, &'a Element>,
    /// The camera of the viewports that name none.
    default_camera: Option<&'a Element>,
}

impl<'a> Components<'a> {
    fn from_scene(scene: &'a Element) -> Self {
        let by_lowercase_name = scene
            .find_all("xforms|cameras|screens")
            .flat_map(Element::children)
            .map(|component| (component.name.to_lowercase(), component))
            .collect();
        let default_camera = scene.find_all("cameras").flat_map(Element::children).next();
        Self { by_lowercase_name, default_camera }
    }

    fn find_camera(&self, viewport: &Element) -> Result<Option<&'a Element>, ElementError> {
        match viewport.find_non_empty("camera") {
            Some(reference) => self.resolve_reference(reference).map(Some),
            None => Ok(self.default_camera.map(Element::mark_read)),
        }
    }

    /// Returns the component that the text of `reference` names.
    fn resolve_reference(&self, reference: &Element) -> Result<&'a Element, ElementError> {
        let name = reference.text_content();
        match self.by_lowercase_name.get(&name.to_lowercase()) {
            Some(component) => Ok(component.mark_read()),
            None => Err(reference.create_error(format!("is \"{name}\", which the scene lacks"))),
        }
    }

    /// Returns the room-space pose of `component`. `depth` counts the recursion, to detect cycles.
    fn compute_pose(&self, component: &Element, depth: usize) -> Result<Pose, ElementError> {
        let [forward, right, up] =
            component.require("location")?.require_numbers(["x", "y", "z"])?;
        let degrees = component.require("rotation")?.require_numbers(["yaw", "pitch", "roll"])?;
        let local_pose = Pose {
            position: dvec3(right, up, -forward) / CENTIMETRES_PER_METRE,
            rotation: CalibrationFrustum::rotation_from_degrees(degrees),
        };
        let Some(parent_id) = component.find_non_empty("parentId") else { return Ok(local_pose) };
        let parent = self.resolve_reference(parent_id)?;
        if depth == MAX_DEPTH {
            return Err(component.create_error("is its own ancestor"));
        }
        Ok(self.compute_pose(parent, depth + 1)? * local_pose)
    }
}

/// Returns the line of the first node of `text` if it is a `.cfg` file of version 4.26 or earlier.
pub(super) fn find_legacy_node_line(text: &str) -> Option<usize> {
    let index = text.lines().position(|line| line.trim_start().starts_with("[cluster_node]"))?;
    Some(index + 1)
}

/// Adds the screens and the viewer settings of an `nDisplay` object to `layout`.
pub(super) fn read_layout(asset: &Element, layout: &mut Layout) -> Result<(), ElementError> {
    if let Ok(Some(version)) = asset.find_number("version")
        && version < MIN_VERSION
    {
        return Err(asset.create_error(format!(
            "has version {version}, but {MIN_VERSION} or later is required; \
             open it in a later Unreal Engine, and export it again"
        )));
    }
    let sync_policy = asset.find_text("cluster/sync/renderSyncPolicy/type").unwrap_or_default();
    if sync_policy.to_lowercase().starts_with("nvidia") {
        layout.swap_barrier = SwapBarrier::Hardware;
    }
    let components = Components::from_scene(asset.require("scene")?);
    for node in asset.require("cluster/nodes")?.children() {
        node.mark_read();
        let window = node.require("window")?;
        let window_origin = DVec2::from_array(window.require_numbers(["x", "y"])?);
        // The viewports imply the window's size, so it is validated but not used.
        window.require_numbers(["w", "h"])?;
        for viewport in node.find_all("viewports").flat_map(Element::children) {
            viewport.mark_read();
            let Some(mut screen) = read_screen(viewport, node, &components, layout)? else {
                continue;
            };
            let region = viewport.require("region")?.require_numbers(["x", "y", "w", "h"])?;
            let Area { origin, size } = Area::from_array(region);
            screen.desktop_area = Some(Area { origin: window_origin + origin, size });
            // A negative index selects the default GPU.
            let gpu_index = viewport.find_number("gPUIndex")?.filter(|&index| index >= 0.0);
            screen.gpu = gpu_index.map(|index| index as u32);
            layout.screens.push(screen);
        }
    }
    Ok(())
}

/// Reads the geometry and the stereo mode of a `viewport`. If it cannot be converted, records
/// the omission and returns `None`.
fn read_screen(
    viewport: &Element,
    node: &Element,
    components: &Components,
    layout: &mut Layout,
) -> Result<Option<Screen>, ElementError> {
    let policy = viewport.require("projectionPolicy")?;
    let policy_type = policy.find_text("type").unwrap_or_default();
    if !policy_type.eq_ignore_ascii_case("simple") {
        layout.omit_projection(policy, policy_type);
        return Ok(None);
    }
    let component = components.resolve_reference(policy.require("parameters/screen")?)?;
    let pose = components.compute_pose(component, 0)?;
    let size = DVec2::from_array(component.require("size")?.require_numbers(["width", "height"])?);
    let name = component.name.trim_start_matches("screen_");
    let mut screen = Screen {
        name: Some(name.into()),
        line_number: component.line_number(),
        corners: compute_corners(pose, size),
        ..Screen::new(&node.name, node.find_text("host"))
    };

    if let Some(camera) = components.find_camera(viewport)? {
        let eye = components.compute_pose(camera, 0)?.position;
        if eye.distance(pose.position) < MIN_SCREEN_DISTANCE {
            layout.omissions.push(viewport.create_error("has its screen at the viewer's eye"));
            return Ok(None);
        }
        // A tracked camera is at the origin until the tracker moves it.
        if layout.head.is_none() && eye.length() > 0.0 {
            layout.head = Some(eye);
        }
        layout.read_eye_separation(camera, "interpupillaryDistance", CENTIMETRES_PER_METRE)?;
        screen.swaps_eyes = camera.read_flag("swapEyes");
        screen.stereo = read_stereo_offset(camera);
    }
    if screen.stereo == StereoMode::Mono {
        layout.notes.add(
            "nDisplay takes its stereo mode from the command line; set `stereo` where it is \
             needed. Its quad_buffer_stereo is \"quad-buffer\".",
        );
    }
    Ok(Some(screen))
}

/// Returns the corners of a screen that is centred on `pose`. `size` is in centimetres.
fn compute_corners(pose: Pose, size: DVec2) -> ScreenCorners {
    let transform_corner = |x: f64, y: f64| {
        pose.transform_point(dvec3(x * size.x, y * size.y, 0.0) / CENTIMETRES_PER_METRE)
    };
    ScreenCorners {
        lower_left: transform_corner(-0.5, -0.5),
        lower_right: transform_corner(0.5, -0.5),
        upper_left: transform_corner(-0.5, 0.5),
    }
}

fn read_stereo_offset(camera: &Element) -> StereoMode {
    match camera.find_text("stereoOffset").unwrap_or_default().to_lowercase().as_str() {
        "left" => StereoMode::Left,
        "right" => StereoMode::Right,
        _ => StereoMode::Mono,
    }
}
