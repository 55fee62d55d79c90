//! `cave init`: writes a default config, a key and the config's schema.

use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::Result;
use cave_room::config::key::ClusterKey;
use cave_room::config::{Config, ConfigError, DEFAULT_CONFIG, LOCAL_CONFIG, LengthUnit, SCHEMA};
use cave_room::file_io::{FileAccess, InputError, create_new_file};
use serde_json::json;

use super::Context;
use super::init_tracker::prompt_for_tracker;

const KEY_FILE: &str = "cave.key";
const SCHEMA_FILE: &str = "cave.schema.json";

/// The part of [`DEFAULT_CONFIG`] that an answer changes.
#[derive(Clone, Copy)]
enum Setting {
    /// A length in `[room]`, which the template has as `key = default_value`.
    RoomLength {
        key: &'static str,
        default_value: &'static str,
    },
    Stereo,
}

struct Question {
    prompt: &'static str,
    default_answer: &'static str,
    setting: Setting,
}

const QUESTIONS: [Question; 5] = [
    Question {
        prompt: "How wide is the room",
        default_answer: "3 m",
        setting: Setting::RoomLength { key: "width", default_value: "3.0" },
    },
    Question {
        prompt: "How deep",
        default_answer: "3 m",
        setting: Setting::RoomLength { key: "depth", default_value: "3.0" },
    },
    Question {
        prompt: "How high",
        default_answer: "3 m",
        setting: Setting::RoomLength { key: "height", default_value: "3.0" },
    },
    Question {
        prompt: "Distance from the back of the room to the edge of the floor image",
        default_answer: "60 cm",
        setting: Setting::RoomLength { key: "floor_offset", default_value: "0.6" },
    },
    Question {
        prompt: "Which stereo format do the projectors accept",
        default_answer: "mono",
        setting: Setting::Stereo,
    },
];

pub fn run(context: &Context) -> Result<()> {
    let config_file = context.config_file.as_deref().unwrap_or(Path::new(LOCAL_CONFIG));
    let key_file = config_file.with_file_name(KEY_FILE);
    let template = DEFAULT_CONFIG.replace("# key_file =", "key_file =");
    // Editors find the schema by this first line.
    let mut config_text = format!("#:schema ./{SCHEMA_FILE}\n{template}");
    let is_interactive = io::stdin().is_terminal() && io::stderr().is_terminal() && !context.json;
    if is_interactive && !config_file.exists() {
        let mut prompter = Prompter::default();
        for question in &QUESTIONS {
            config_text = prompt_until_valid(&mut prompter, question, &config_text)?;
        }
        let mut ask =
            |prompt: &str, default_answer: &str| prompter.ask_question(prompt, default_answer);
        config_text = prompt_for_tracker(&config_text, &mut ask)?;
    }

    let config_result = create_file(config_file, &config_text);
    let key_result = ClusterKey::create(&key_file);
    let mut written_files = Vec::new();
    let mut existing_files = Vec::new();
    for (file, result) in [(config_file, config_result), (&key_file, key_result)] {
        match result {
            Ok(()) => written_files.push(file.display().to_string()),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                existing_files.push(file.display().to_string());
            }
            Err(error) => return Err(InputError::in_file(file, error).into()),
        }
    }
    if written_files.is_empty() {
        let message = format!("{} already exist, and are unchanged", existing_files.join(" and "));
        return Err(InputError::new(message).into());
    }
    // The schema is optional, so a failure to write it is not an error.
    _ = create_file(&config_file.with_file_name(SCHEMA_FILE), SCHEMA);

    let kept_notes: String =
        existing_files.iter().map(|file| format!(" Kept your {file}.")).collect();
    let text = format!(
        "Wrote {}.{kept_notes}\n\
         Check your room's size and monitors in it, then run `cave doctor` and `cave up`.",
        written_files.join(" and ")
    );
    context.print(json!({ "written": written_files, "kept": existing_files }), text)
}

/// Writes `text` to a new file. Fails if `path` exists.
fn create_file(path: &Path, text: &str) -> io::Result<()> {
    create_new_file(path, FileAccess::Default, text.as_bytes())
}

/// Reads answers from the terminal.
#[derive(Default)]
struct Prompter {
    /// A terminal reports the end of its input only once, and would then block again.
    has_input_ended: bool,
}

impl Prompter {
    /// Prints `prompt`, and returns the trimmed answer, which is empty after the end of the input.
    fn ask_question(&mut self, prompt: &str, default_answer: &str) -> io::Result<String> {
        eprint!("{prompt}? [{default_answer}] ");
        let mut answer = String::new();
        self.has_input_ended = self.has_input_ended || io::stdin().read_line(&mut answer)? == 0;
        Ok(answer.trim().into())
    }
}

/// Asks `question` until the answer gives a valid config, and returns that config's text.
fn prompt_until_valid(
    prompter: &mut Prompter,
    question: &Question,
    config_text: &str,
) -> io::Result<String> {
    loop {
        let answer = prompter.ask_question(question.prompt, question.default_answer)?;
        match apply_answer(config_text, question.setting, &answer) {
            Ok(edited_text) => return Ok(edited_text),
            // The formatted error would quote lines of a file that does not exist yet.
            Err(error) => {
                if let Some(diagnostic) = error.diagnostics.first() {
                    eprintln!("{}: {}\n", diagnostic.message, diagnostic.help);
                }
            }
        }
    }
}

/// Returns `config_text` with `setting` changed to `answer`. An empty answer keeps the default.
fn apply_answer(config_text: &str, setting: Setting, answer: &str) -> Result<String, ConfigError> {
    if answer.is_empty() {
        return Ok(config_text.into());
    }
    let edited_text = match setting {
        Setting::RoomLength { key, default_value } => config_text.replace(
            &format!("{key} = {default_value}"),
            &format!("{key} = {}", format_length_value(answer)),
        ),
        Setting::Stereo => set_stereo_on_all_walls(config_text, answer),
    };
    Config::parse(&edited_text, Path::new(LOCAL_CONFIG))?;
    Ok(edited_text)
}

/// Converts `answer` to a TOML value. Text that is not a length is quoted unchanged, so that the
/// config reader rejects it with its own diagnostic.
fn format_length_value(answer: &str) -> String {
    match LengthUnit::METRE.parse_length(answer) {
        Some(length) if length.unit == LengthUnit::METRE => format!("{:?}", length.value),
        Some(length) => format!("\"{} {}\"", length.value, length.unit),
        None => format!("{answer:?}"),
    }
}

fn set_stereo_on_all_walls(config_text: &str, stereo: &str) -> String {
    let mut edited_text = String::new();
    for line in config_text.lines().filter(|line| !line.starts_with("# stereo")) {
        edited_text += &format!("{line}\n");
        if line.starts_with("[walls.") {
            edited_text += &format!("stereo = {stereo:?}\n");
        }
    }
    edited_text
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Answers the floor offset question, and returns the resulting offset in metres.
    fn answer_floor_offset(answer: &str) -> Result<f64, ConfigError> {
        let text = apply_answer(DEFAULT_CONFIG, QUESTIONS[3].setting, answer)?;
        let config = Config::parse(&text, Path::new(LOCAL_CONFIG)).unwrap();
        Ok(config.room.floor_gap.unwrap().size().y)
    }

    #[test]
    fn length_with_an_ambiguous_comma_is_rejected() {
        for answer in ["1,000 mm", "1,000"] {
            let error = answer_floor_offset(answer).unwrap_err();
            let message = &error.diagnostics[0].message;
            assert_eq!(message, "`room.floor_offset` is not a valid length", "{answer}");
        }
    }

    #[test]
    fn length_accepts_units_and_a_decimal_comma() {
        let cases = [("", 0.6), ("0,5", 0.5), ("0.5 m", 0.5), ("12,5 cm", 0.125), ("1000 mm", 1.0)];
        for (answer, expected) in cases {
            let offset = answer_floor_offset(answer).unwrap();
            assert!((offset - expected).abs() < 1e-9, "{answer:?} gives {offset} m");
        }
    }
}
