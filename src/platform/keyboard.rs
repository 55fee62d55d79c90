//! Maps the keyboard events of all windows to navigation controls.

use std::collections::BTreeSet;
use std::time::Duration;

use cave_cluster::navigation::{ButtonSet, Controls};
use cave_room::config::Button;
use glam::vec3;
use winit::event::{KeyEvent, WindowEvent};
use winit::keyboard::{KeyCode, PhysicalKey};

use super::{CONTROLS_RESEND_INTERVAL, clock};

const BUTTON_BINDINGS: [(Button, &[KeyCode]); 7] = [
    (Button::Grab, &[KeyCode::KeyG, KeyCode::Space]),
    (Button::Tool, &[KeyCode::Tab]),
    (Button::Teleport, &[KeyCode::KeyT]),
    (Button::Next, &[KeyCode::KeyN, KeyCode::PageDown]),
    (Button::Previous, &[KeyCode::KeyP, KeyCode::PageUp]),
    (Button::Mode, &[KeyCode::KeyF]),
    (Button::Reset, &[KeyCode::KeyR, KeyCode::Home]),
];

/// The set of pressed keys. Keys are identified by their physical position on a US keyboard, so
/// that W, A, S and D are adjacent in every layout.
pub struct Keyboard {
    pressed_keys: BTreeSet<KeyCode>,
    send_controls: Box<dyn Fn(Controls)>,
    next_resend: Duration,
}

impl Keyboard {
    /// `send_controls` is called on each change, and periodically while any key is pressed.
    pub fn new(send_controls: impl Fn(Controls) + 'static) -> Self {
        Self {
            pressed_keys: BTreeSet::new(),
            send_controls: Box::new(send_controls),
            next_resend: Duration::ZERO,
        }
    }

    pub(super) fn handle_event(&mut self, event: &WindowEvent) {
        match event {
            WindowEvent::KeyboardInput {
                event: KeyEvent { physical_key: PhysicalKey::Code(key), state, repeat: false, .. },
                is_synthetic: false,
                ..
            } => {
                if state.is_pressed() {
                    self.pressed_keys.insert(*key);
                } else {
                    self.pressed_keys.remove(key);
                }
            }
            // The release events of the pressed keys will be delivered to another window.
            WindowEvent::Focused(false) | WindowEvent::Destroyed
                if !self.pressed_keys.is_empty() =>
            {
                self.pressed_keys.clear();
            }
            _ => return,
        }
        (self.send_controls)(self.map_controls());
    }

    /// Returns when [`Self::resend_held_controls`] is due, or `None` if no key is pressed.
    pub(super) fn next_resend_time(&self) -> Option<Duration> {
        (!self.pressed_keys.is_empty()).then_some(self.next_resend)
    }

    pub(super) fn resend_held_controls(&mut self) {
        let now = clock::now();
        if self.next_resend_time().is_some_and(|resend_time| now >= resend_time) {
            self.next_resend = now + CONTROLS_RESEND_INTERVAL;
            (self.send_controls)(self.map_controls());
        }
    }

    fn is_any_pressed(&self, keys: &[KeyCode]) -> bool {
        keys.iter().any(|key| self.pressed_keys.contains(key))
    }

    /// Returns -1, 0 or 1.
    fn read_axis(&self, positive_keys: &[KeyCode], negative_keys: &[KeyCode]) -> f32 {
        f32::from(self.is_any_pressed(positive_keys))
            - f32::from(self.is_any_pressed(negative_keys))
    }

    fn map_controls(&self) -> Controls {
        use KeyCode::*;
        let mut held = ButtonSet::default();
        for (button, keys) in BUTTON_BINDINGS {
            if self.is_any_pressed(keys) {
                held.insert(button);
            }
        }
        Controls {
            translation: vec3(
                self.read_axis(&[KeyD], &[KeyA]),
                self.read_axis(&[KeyE], &[KeyQ]),
                self.read_axis(&[KeyS, ArrowDown], &[KeyW, ArrowUp]),
            ),
            yaw_rate: self.read_axis(&[ArrowLeft], &[ArrowRight]),
            scale_rate: self.read_axis(&[Equal, NumpadAdd], &[Minus, NumpadSubtract]),
            held,
        }
    }
}
