//! Detects complete saves of the config file.

use std::path::PathBuf;
use std::time::Duration;

use cave_room::config::Config;

use crate::platform::{FileWatcher, clock};

/// A text that looks cut off counts as a save only once it has stayed unchanged for this long.
const TRUNCATED_TEXT_DELAY: Duration = Duration::from_secs(3);

pub struct ConfigSaves {
    path: PathBuf,
    watcher: FileWatcher,
    last_text: String,
    /// A text that has been read, and the time from which it counts as complete.
    pending_text: Option<(String, Duration)>,
}

impl ConfigSaves {
    /// Watches the file of `config`, which may have changed since it was read.
    pub fn new(config: &Config) -> Self {
        let watcher = FileWatcher::new([config.file.clone()]);
        let last_text = config.text.clone();
        let mut saves = Self { path: config.file.clone(), watcher, last_text, pending_text: None };
        saves.read_text();
        saves.pending_text.take_if(|(text, _)| *text == config.text);
        saves
    }

    /// Returns the file's text once for each save. It does not block.
    pub fn poll_save(&mut self) -> Option<String> {
        if self.watcher.poll_change() {
            self.read_text();
        }
        let (text, _) = self.pending_text.take_if(|(_, ready_at)| clock::now() >= *ready_at)?;
        self.last_text = text.clone();
        Some(text)
    }

    fn read_text(&mut self) {
        // An editor may be replacing a missing file, and its reappearance is another change.
        self.pending_text = Config::read_text(&self.path).ok().map(|text| {
            let is_truncated = looks_truncated(&text, &self.last_text);
            (text, clock::now() + if is_truncated { TRUNCATED_TEXT_DELAY } else { Duration::ZERO })
        });
    }
}

/// Returns whether `text` lacks the last setting of `previous_text`, as a save does that is still
/// being written.
fn looks_truncated(text: &str, previous_text: &str) -> bool {
    let list_keys = |text: &str| -> Vec<String> {
        let lines = text.lines().map(|line| line.split(['=', '#']).next().unwrap_or("").trim());
        lines.filter(|key| !key.is_empty()).map(String::from).collect()
    };
    let keys = list_keys(text);
    let previous_keys = list_keys(previous_text);
    let count_last_key =
        |keys: &[String]| keys.iter().filter(|&key| Some(key) == previous_keys.last()).count();
    count_last_key(&keys) < count_last_key(&previous_keys)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_text_without_its_last_setting_looks_truncated() {
        let previous_text = "[walls.front]\ngain = 1\n[walls.left]\ngain = 1 # old\n\n";
        for (text, expected) in [
            ("[walls.front]\ngain = 0.5\ngamma = 2\nrotate = 90\n", true),
            ("", true),
            ("[walls.front]\ngain = 1\n[walls.left]\ngain = 0.5", false),
            ("[walls.front]\ngain = 1\n[walls.left]\ngain = 1\n[view]", false),
        ] {
            assert_eq!(looks_truncated(text, previous_text), expected, "{text}");
        }
    }
}
