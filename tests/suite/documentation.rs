//! Checks the manual against the program. The manual's Rust examples are doc tests.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use cave_room::config::{Config, SCHEMA};
use cave_test_support::configs::BOX_ROOM;
use serde_json::Value;

use crate::support::TestSite;

const CONFIG_REFERENCE: &str = include_str!("../../docs/config.md");

struct Page {
    path: PathBuf,
    text: String,
}

/// Reads the Markdown files in the repository's root and in `docs/`.
fn read_pages() -> Vec<Page> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut pages = Vec::new();
    for directory in [root.to_owned(), root.join("docs")] {
        for entry in fs::read_dir(directory).unwrap() {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|extension| extension == "md") {
                pages.push(Page { text: fs::read_to_string(&path).unwrap(), path });
            }
        }
    }
    pages
}

fn find_code_blocks<'a>(text: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    let blocks = text.split("```").skip(1).step_by(2);
    blocks.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Returns the text between backticks outside code blocks.
fn find_code_spans(text: &str) -> impl Iterator<Item = &str> {
    text.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2))
}

fn split_identifiers(text: &str) -> impl Iterator<Item = &str> {
    let tokens = text.split(|character: char| !character.is_alphanumeric() && character != '_');
    tokens.filter(|token| !token.is_empty())
}

/// Returns the name of every property in the config's JSON schema, at any depth.
fn collect_schema_keys() -> BTreeSet<String> {
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let mut keys = BTreeSet::new();
    let mut pending = vec![&schema];
    while let Some(value) = pending.pop() {
        if let Some(properties) = value["properties"].as_object() {
            keys.extend(properties.keys().cloned());
        }
        match value {
            Value::Object(members) => pending.extend(members.values()),
            Value::Array(elements) => pending.extend(elements),
            _ => {}
        }
    }
    keys
}

#[test]
fn every_example_config_is_valid_alone_or_appended_to_a_room() {
    let pages = read_pages();
    let examples: Vec<&str> =
        pages.iter().flat_map(|page| find_code_blocks(&page.text, "toml")).collect();
    assert_ne!(examples.len(), 0);
    let path = Path::new("cave.toml");
    for example in examples {
        let appended =
            format!("{BOX_ROOM}[walls.floor]\n[cluster]\nkey_file = 'cave.key'\n{example}");
        if let Err(standalone_error) = Config::parse(example, path)
            && let Err(appended_error) = Config::parse(&appended, path)
        {
            panic!("{example}\n{standalone_error}\n{appended_error}");
        }
    }
}

#[test]
fn every_key_in_the_config_reference_is_in_the_schema() {
    let schema_keys = collect_schema_keys();
    let first_cells =
        CONFIG_REFERENCE.lines().filter_map(|line| line.strip_prefix("| ")?.split('|').next());
    for key in first_cells.flat_map(find_code_spans).flat_map(split_identifiers) {
        assert!(schema_keys.contains(key), "the schema has no key `{key}`");
    }
}

#[test]
fn every_key_in_the_schema_is_documented() {
    // The keys of `calibration` are listed on the page about projectors.
    let pages = [CONFIG_REFERENCE, include_str!("../../docs/projectors.md")];
    let documented: BTreeSet<&str> = pages.into_iter().flat_map(split_identifiers).collect();
    for key in collect_schema_keys() {
        assert!(documented.contains(key.as_str()), "the key `{key}` is not documented");
    }
}

/// Returns the arguments of every `cave` command line in the manual, including `cave` itself.
fn find_command_lines(pages: &[Page]) -> Vec<Vec<&str>> {
    let mut command_lines = Vec::new();
    for page in pages {
        let shell_lines = find_code_blocks(&page.text, "sh").flat_map(str::lines);
        for line in find_code_spans(&page.text).chain(shell_lines) {
            let without_comment = line.split('#').next().unwrap();
            for command in without_comment.split("&&").map(str::trim) {
                if command.starts_with("cave ") && !command.starts_with("cave COMMAND") {
                    let tokens = command.split([' ', '\n', '[', ']']);
                    command_lines.push(tokens.filter(|token| !token.is_empty()).collect());
                }
            }
        }
    }
    command_lines
}

fn parse_subcommands(help_text: &str) -> Vec<&str> {
    let Some((_, remainder)) = help_text.split_once("Commands:\n") else {
        return Vec::new();
    };
    let lines = remainder.lines().take_while(|line| !line.is_empty());
    lines.filter_map(|line| line.split_whitespace().next()).collect()
}

#[test]
fn every_documented_command_and_option_exists() {
    let site = TestSite::empty();
    let mut help_cache = BTreeMap::new();
    let mut get_help = |command: &[&str]| -> String {
        let entry = help_cache.entry(command.join(" "));
        entry.or_insert_with_key(|command| site.run(&format!("{command} --help"))).clone()
    };
    for arguments in find_command_lines(&read_pages()) {
        let mut help_text = get_help(&arguments[..2]);
        if arguments.get(2).is_some_and(|name| parse_subcommands(&help_text).contains(name)) {
            help_text = get_help(&arguments[..3]);
        }
        for option in arguments.iter().filter(|argument| argument.starts_with("--")) {
            let exists = help_text.split_whitespace().any(|token| token == *option);
            assert!(exists, "{option} does not exist in {arguments:?}");
        }
    }
}

#[test]
fn every_command_is_documented() {
    let pages = read_pages();
    let documented: BTreeSet<&str> =
        find_command_lines(&pages).iter().map(|arguments| arguments[1]).collect();
    let help_text = TestSite::empty().run("cave --help");
    let commands = parse_subcommands(&help_text);
    assert_ne!(commands.len(), 0, "{help_text}");
    for command in commands.into_iter().filter(|&command| command != "help") {
        assert!(documented.contains(command), "`cave {command}` is not documented");
    }
}

/// Returns the anchor that GitHub generates for a Markdown heading line.
fn format_anchor(heading: &str) -> String {
    let mut anchor = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    anchor.retain(|character| character.is_alphanumeric() || "-_".contains(character));
    anchor
}

#[test]
fn every_link_resolves_to_a_file_and_heading() {
    for Page { path, text } in read_pages() {
        for remainder in text.split("](").skip(1) {
            let link = remainder.split(')').next().unwrap();
            let (file_name, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file_name.is_empty() { path.clone() } else { path.with_file_name(file_name) };
            assert!(target.exists(), "{}: {link} has no target", path.display());
            if !anchor.is_empty() {
                let target_text = fs::read_to_string(&target).unwrap();
                let mut headings = target_text.lines().filter(|line| line.starts_with('#'));
                let exists = headings.any(|heading| format_anchor(heading) == anchor);
                assert!(exists, "{}: {link} has no heading", path.display());
            }
        }
    }
}
