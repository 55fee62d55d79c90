//! Describes key bindings for the panel, and maps keys to directions.

use glam::DVec3;

/// A group of keys with one purpose, which is one row of the panel.
pub struct KeyBinding {
    /// One character for each key.
    pub keys: &'static str,
    pub description: &'static str,
    /// The current value of the setting that the keys change. Empty if there is none.
    pub value: String,
}

impl KeyBinding {
    pub fn new(keys: &'static str, description: &'static str) -> Self {
        Self { keys, description, value: String::new() }
    }

    pub fn with_value(self, value: impl Into<String>) -> Self {
        Self { value: value.into(), ..self }
    }
}

/// Returns -1 if `key` is `negative_key`, 1 if it is `positive_key`, and 0 otherwise.
pub fn read_key_axis(key: char, negative_key: char, positive_key: char) -> f64 {
    f64::from(key == positive_key) - f64::from(key == negative_key)
}

/// Returns the unit vector of `w`, `a`, `s`, `d`, `q` or `e`, and zero for any other key.
pub fn read_movement_direction(key: char) -> DVec3 {
    DVec3 {
        x: read_key_axis(key, 'a', 'd'),
        y: read_key_axis(key, 'q', 'e'),
        z: read_key_axis(key, 'w', 's'),
    }
}
