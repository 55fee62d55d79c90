//! Reads ParaView's `.pvx` files.

use glam::DVec3;

use super::layout::{Area, Layout, Screen, ScreenCorners};
use crate::config::{StereoMode, XDisplay};
use crate::element_tree::{Element, ElementError};

/// Adds the screens and the eye separation of a `pvx` element to `layout`.
pub(super) fn read_layout(pvx: &Element, layout: &mut Layout) -> Result<(), ElementError> {
    let process = select_process(pvx);
    layout.has_unknown_hosts = true;
    layout.read_eye_separation(process, "EyeSeparation/Value", 1.0)?;
    for viewer in process.find_all("IndependentViewers").flat_map(|list| list.find_all("Viewer")) {
        if viewer.find_number("Id")? == Some(0.0) {
            layout.read_eye_separation(viewer, "EyeSeparation", 1.0)?;
        }
    }
    let is_fullscreen = process
        .find_all("Option")
        .any(|option| option.find_text("Name") == Some("FullScreen") && option.read_flag("Value"));
    for machine in process.find_all("Machine") {
        if machine.find("LowerLeft|LowerRight|UpperRight").is_none() {
            layout.omissions.push(machine.create_error(
                "uses the desktop camera's projection, because it lacks `LowerLeft`, `LowerRight` \
                 and `UpperRight`; add the corners of its screen",
            ));
            continue;
        }
        let name = machine.find_text("Name");
        let mut screen = Screen {
            name: name.map(String::from),
            line_number: machine.line_number(),
            corners: read_corners(machine)?,
            display: read_display(machine, layout),
            stereo: read_stereo_type(machine, layout),
            ..Screen::new(name.unwrap_or("node"), None)
        };
        if let Some(geometry) = machine.find_non_empty("Geometry")
            && !(machine.read_flag("FullScreen") || is_fullscreen)
        {
            screen.desktop_area = Some(parse_window_geometry(geometry)?);
        }
        layout.screens.push(screen);
    }
    layout.notes.add(
        "ParaView takes the hosts from MPI, so every node is on this machine; \
         give each its `address`.",
    );
    Ok(())
}

/// Returns the parent of the machines. Older files have a `Process` for each of ParaView's programs,
/// of which the server's applies, or else the last that has machines.
fn select_process(pvx: &Element) -> &Element {
    let mut selected = pvx;
    for process in pvx.find_all("Process").filter(|process| process.find("Machine").is_some()) {
        selected = process;
        if process.find_text("Type") == Some("server") {
            break;
        }
    }
    selected
}

fn read_stereo_type(machine: &Element, layout: &mut Layout) -> StereoMode {
    let Some(name) = machine.find_text("StereoType") else {
        layout.notes.add(
            "A machine without a `StereoType` takes it from ParaView's command line; \
             set `stereo` where it is needed.",
        );
        return StereoMode::Mono;
    };
    match name.to_lowercase().as_str() {
        "left" => StereoMode::Left,
        "right" => StereoMode::Right,
        "crystal eyes" => StereoMode::QuadBuffer,
        "anaglyph" | "red-blue" => StereoMode::Anaglyph,
        "interlaced" => StereoMode::Rows,
        "dresden" => StereoMode::Columns,
        "checkerboard" => StereoMode::Checkerboard,
        "splitviewporthorizontal" => StereoMode::SideBySide,
        _ => layout.replace_unknown_stereo_mode(name),
    }
}

/// Reads `Environment`, which has the form `DISPLAY=HOST:0.1`, with or without a host.
fn read_display(machine: &Element, layout: &mut Layout) -> Option<XDisplay> {
    let environment = machine.find_text("Environment")?;
    let display = parse_display_assignment(environment);
    if display.is_none() {
        layout.notes.add(&format!("The `Environment` \"{environment}\" is not carried over."));
    }
    display
}

fn parse_display_assignment(assignment: &str) -> Option<XDisplay> {
    let name = assignment.trim().strip_prefix("DISPLAY=")?;
    XDisplay::parse(&name[name.rfind(':')?..])
}

fn read_corners(machine: &Element) -> Result<ScreenCorners, ElementError> {
    let read_corner = |name| machine.require(name)?.parse_numbers().map(DVec3::from_array);
    let lower_left = read_corner("LowerLeft")?;
    let lower_right = read_corner("LowerRight")?;
    let upper_right = read_corner("UpperRight")?;
    Ok(ScreenCorners {
        lower_left,
        lower_right,
        upper_left: lower_left + upper_right - lower_right,
    })
}

/// Parses an X11 geometry string, `WIDTHxHEIGHT+X+Y`, in pixels.
fn parse_window_geometry(geometry: &Element) -> Result<Area, ElementError> {
    let separated = geometry.text_content().replace(['x', 'X', '+'], " ").replace('-', " -");
    match Element::new("", &separated, 0).parse_numbers() {
        Ok([width, height, x, y]) => Ok(Area::from_array([x, y, width, height])),
        Err(_) => Err(geometry.create_error("is not of the form 1920x1080+0+0")),
    }
}
