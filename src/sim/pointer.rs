//! Tracks mouse drags, and the handle that each drag has grabbed.

use eframe::egui::{CursorIcon, Pos2, Response};

/// A press within this many points of a handle grabs it.
const GRAB_RADIUS: f32 = 16.0;

/// The movement of the pointer during one frame of a drag.
pub struct Drag {
    /// The index of the grabbed handle, or `None` if the drag started on the background.
    pub handle_index: Option<usize>,
    pub start: Pos2,
    pub end: Pos2,
    /// Whether Shift, the secondary button or the middle button is down.
    pub has_modifier: bool,
}

struct ActiveDrag {
    handle_index: Option<usize>,
    last_position: Pos2,
}

#[derive(Default)]
pub struct DragTracker {
    active_drag: Option<ActiveDrag>,
}

impl DragTracker {
    /// Returns this frame's drag in `area`, if the pointer has moved. `handles` has the screen
    /// position of each visible handle. Call it once in every frame.
    pub fn poll_drag(&mut self, area: &Response, handles: &[Option<Pos2>]) -> Option<Drag> {
        if area.hover_pos().is_some_and(|position| find_handle(handles, position).is_some()) {
            area.ctx.set_cursor_icon(CursorIcon::Grab);
        }
        if area.drag_started() {
            // After a slow frame, the pointer is no longer where the button was pressed.
            let press_origin = area.ctx.input(|input| input.pointer.press_origin());
            self.active_drag = press_origin.map(|position| ActiveDrag {
                handle_index: find_handle(handles, position),
                last_position: position,
            });
        }
        let ActiveDrag { handle_index, last_position: start } = self.active_drag.take()?;
        let end = area.interact_pointer_pos()?;
        if area.dragged() {
            self.active_drag = Some(ActiveDrag { handle_index, last_position: end });
        }
        let has_modifier = area.ctx.input(|input| {
            input.modifiers.shift || input.pointer.secondary_down() || input.pointer.middle_down()
        });
        (start != end).then_some(Drag { handle_index, start, end, has_modifier })
    }
}

/// Returns the index of the nearest handle within [`GRAB_RADIUS`] of `position`.
fn find_handle(handles: &[Option<Pos2>], position: Pos2) -> Option<usize> {
    let mut nearest_index = None;
    let mut nearest_distance = GRAB_RADIUS;
    for (index, handle) in handles.iter().enumerate() {
        if let Some(handle) = handle
            && handle.distance(position) < nearest_distance
        {
            nearest_index = Some(index);
            nearest_distance = handle.distance(position);
        }
    }
    nearest_index
}
