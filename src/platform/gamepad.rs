//! Maps the local gamepads to navigation controls. Gamepads may be connected at any time.

use std::io;
use std::thread;

use cave_cluster::navigation::{ButtonSet, Controls};
use cave_room::config::Button;
use gilrs::{Axis, Button as GamepadButton, EventType, Gilrs, GilrsBuilder};
use glam::vec3;
use tracing::{debug, info};

use super::CONTROLS_RESEND_INTERVAL;
use super::shutdown::CancellationToken;

const BUTTON_BINDINGS: [(Button, GamepadButton); 7] = [
    (Button::Grab, GamepadButton::RightTrigger),
    (Button::Teleport, GamepadButton::South),
    (Button::Next, GamepadButton::DPadRight),
    (Button::Previous, GamepadButton::DPadLeft),
    (Button::Mode, GamepadButton::North),
    (Button::Tool, GamepadButton::West),
    (Button::Reset, GamepadButton::Start),
];

/// Spawns a thread that calls `send_controls` on each change, and periodically while any control is
/// held, until `shutdown` is cancelled. `dead_zone` is a fraction of a stick's full deflection.
pub fn spawn_gamepad_thread(
    shutdown: &CancellationToken,
    dead_zone: f64,
    send_controls: impl Fn(Controls) + Send + 'static,
) -> io::Result<()> {
    let shutdown = shutdown.clone();
    let builder = thread::Builder::new().name("gamepad".into());
    builder.spawn(move || run_gamepad_loop(&shutdown, dead_zone, send_controls))?;
    Ok(())
}

fn run_gamepad_loop(
    shutdown: &CancellationToken,
    dead_zone: f64,
    send_controls: impl Fn(Controls),
) {
    let mut gilrs = match GilrsBuilder::new().with_force_feedback(false).build() {
        Ok(gilrs) => gilrs,
        Err(error) => {
            debug!("gamepads are unavailable: {error}");
            return;
        }
    };
    for (_, gamepad) in gilrs.gamepads() {
        info!("gamepad {:?} is connected", gamepad.name());
    }
    let mut previous_controls = Controls::default();
    while !shutdown.is_cancelled() {
        let event = gilrs.next_event_blocking(Some(CONTROLS_RESEND_INTERVAL));
        if let Some(event) = event
            && event.event == EventType::Connected
        {
            info!("gamepad {:?} is connected", gilrs.gamepad(event.id).name());
        }
        let controls = read_active_controls(&gilrs, dead_zone);
        if controls != previous_controls || controls != Controls::default() {
            send_controls(controls);
        }
        previous_controls = controls;
    }
}

/// Returns the controls of the first gamepad that is not at rest.
fn read_active_controls(gilrs: &Gilrs, dead_zone: f64) -> Controls {
    for (_, gamepad) in gilrs.gamepads() {
        let controls = map_controls(
            |axis| gamepad.value(axis),
            |button| gamepad.is_pressed(button),
            dead_zone,
        );
        if controls != Controls::default() {
            return controls;
        }
    }
    Controls::default()
}

fn map_controls(
    read_axis: impl Fn(Axis) -> f32,
    is_pressed: impl Fn(GamepadButton) -> bool,
    dead_zone: f64,
) -> Controls {
    let read_stick = |axis| Controls::apply_response_curve(read_axis(axis).into(), dead_zone);
    let mut held = ButtonSet::default();
    for (button, gamepad_button) in BUTTON_BINDINGS {
        if is_pressed(gamepad_button) {
            held.insert(button);
        }
    }
    Controls {
        translation: vec3(
            read_stick(Axis::LeftStickX),
            read_stick(Axis::RightStickY),
            -read_stick(Axis::LeftStickY),
        ),
        yaw_rate: -read_stick(Axis::RightStickX),
        scale_rate: f32::from(is_pressed(GamepadButton::DPadUp))
            - f32::from(is_pressed(GamepadButton::DPadDown)),
        held,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEAD_ZONE: f64 = 0.15;

    /// Deflects `deflected_axis` fully, and leaves the other axes inside the dead zone.
    fn map_deflection(deflected_axis: Axis) -> Controls {
        map_controls(|axis| if axis == deflected_axis { 1.0 } else { 0.1 }, |_| false, DEAD_ZONE)
    }

    #[test]
    fn left_stick_translates_forward() {
        let expected = Controls { translation: glam::Vec3::NEG_Z, ..Controls::default() };
        assert_eq!(map_deflection(Axis::LeftStickY), expected);
    }

    #[test]
    fn right_stick_yaws_clockwise() {
        assert_eq!(map_deflection(Axis::RightStickX).yaw_rate, -1.0);
    }

    #[test]
    fn south_button_holds_teleport() {
        let controls = map_controls(|_| 0.0, |button| button == GamepadButton::South, DEAD_ZONE);
        assert_eq!(controls.held, ButtonSet::only(Button::Teleport));
    }

    #[test]
    fn deflection_inside_dead_zone_is_ignored() {
        assert_eq!(map_controls(|_| -0.14, |_| false, DEAD_ZONE), Controls::default());
    }
}
