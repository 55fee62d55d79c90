//! Converts the screen layouts of other cluster rendering systems to a `cave.toml`.
//!
//! Each format's reader fills a common `Layout`, which `config_writer` formats. Every setting that is
//! dropped or estimated is listed in a note, and every error has a line of the layout.

mod config_writer;
mod equalizer;
mod head_position;
mod layout;
mod ndisplay;
mod node_allocation;
mod paraview;
mod sgct;
#[cfg(test)]
mod tests;
mod unique_names;
mod wall_groups;

use std::path::Path;

use crate::config::Config;
use crate::element_tree::{Element, ElementError};
use crate::file_io::{self, InputError};
use layout::Layout;

const MAX_LAYOUT_BYTES: u64 = 16 << 20;
/// Bounds the conversion's quadratic searches. It exceeds the number of walls of any valid config.
const MAX_SCREENS: usize = 4096;

/// The result of [`import_layout`].
#[derive(Debug)]
pub struct ImportedConfig {
    /// A valid config, which starts with the notes as comments.
    pub text: String,
    /// What the user must check or complete.
    pub notes: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
enum ImportError {
    #[error(transparent)]
    InvalidDocument(#[from] ElementError),
    #[error("the file is neither XML, JSON nor an Equalizer file: {0}")]
    UnknownSyntax(ElementError),
    #[error("the file is not a layout of SGCT, Equalizer, ParaView or nDisplay 4.27 or later")]
    UnknownFormat,
    #[error(
        "line {line_number}: `[cluster_node]` belongs to nDisplay 4.26 or earlier; \
         import the file into Unreal Engine 4.27 or later, and export it as .ndisplay"
    )]
    LegacyNdisplay { line_number: usize },
    #[error("no screen can be converted: {0}")]
    NoScreen(ElementError),
    #[error("line {line_number}: {message}")]
    InvalidSetting { line_number: usize, message: String },
}

/// Converts the layout in `file`. The format is detected from the content, not the extension.
pub fn import_layout(file: &Path) -> Result<ImportedConfig, InputError> {
    let text = file_io::read_text(file, MAX_LAYOUT_BYTES)?;
    let file_name = file.file_name().unwrap_or_default().to_string_lossy();
    convert_layout(&text, &file_name).map_err(|error| InputError::in_file(file, error))
}

fn convert_layout(layout_text: &str, file_name: &str) -> Result<ImportedConfig, ImportError> {
    let mut layout = parse_layout(layout_text)?;
    layout.convert_to_metres();
    let head = head_position::select_head_position(&mut layout).map_err(|screen_line_number| {
        ImportError::InvalidSetting {
            line_number: screen_line_number,
            message: "no viewer can be in front of both this screen and the others; \
                      check the order of its corners"
                .into(),
        }
    })?;
    let body = config_writer::format_config(&mut layout, head);
    let config =
        Config::parse(&body.text, Path::new("the converted cave.toml")).map_err(|error| {
            let diagnostic = &error.diagnostics[0];
            ImportError::InvalidSetting {
                line_number: body.find_layout_line(diagnostic.span.start),
                message: diagnostic.message.clone(),
            }
        })?;
    for warning in &config.warnings {
        layout.notes.add(warning);
    }
    let notes = layout.notes.into_vec();
    let file_name = file_name.replace(char::is_control, " ");
    let comments: String = notes.iter().map(|note| format!("# - {note}\n")).collect();
    let text =
        format!("# Converted from {file_name}. Lengths are in metres.\n{comments}{}", body.text);
    Ok(ImportedConfig { text, notes })
}

fn parse_document(text: &str) -> Result<Element, ImportError> {
    match text.trim_start().chars().next() {
        Some('<') => Ok(Element::from_xml(text)?),
        Some('{') => Ok(Element::from_json(text)?),
        _ => equalizer::parse_document(text).map_err(|error| {
            if let Some(line_number) = ndisplay::find_legacy_node_line(text) {
                ImportError::LegacyNdisplay { line_number }
            } else if equalizer::has_signature(text) {
                error.into()
            } else {
                ImportError::UnknownSyntax(error)
            }
        }),
    }
}

fn parse_layout(text: &str) -> Result<Layout, ImportError> {
    let root = parse_document(text)?;
    let mut layout = Layout::default();
    let no_screen_error = if let Some(pvx) = root.find("pvx") {
        paraview::read_layout(pvx, &mut layout)?;
        pvx.create_error("has no `Machine`")
    } else if let Some(asset) = root.find("nDisplay") {
        ndisplay::read_layout(asset, &mut layout)?;
        asset.create_error("has no node with a viewport")
    } else if let Some(cluster) = sgct::find_cluster(&root) {
        sgct::read_layout(cluster, &mut layout)?;
        root.find("Cluster|nodes").unwrap_or(cluster).create_error("has no window with a viewport")
    } else if let Some(config) = equalizer::find_config(&root) {
        equalizer::read_layout(&root, config, &mut layout)?;
        config.create_error("has no segment or compound with a `channel`")
    } else {
        return Err(ImportError::UnknownFormat);
    };
    if layout.screens.is_empty() {
        let first_omission = layout.omissions.into_iter().next();
        return Err(ImportError::NoScreen(first_omission.unwrap_or(no_screen_error)));
    }
    if let Some(excess_screen) = layout.screens.get(MAX_SCREENS) {
        return Err(ImportError::InvalidSetting {
            line_number: excess_screen.line_number,
            message: format!("the layout has more than {MAX_SCREENS} screens"),
        });
    }
    for omission in &layout.omissions {
        layout.notes.add(&format!("Left out: {omission}."));
    }
    let unread_names = Vec::from_iter(root.collect_unread_names());
    if !unread_names.is_empty() {
        layout.notes.add(&format!("Not carried over: {}.", unread_names.join(", ")));
    }
    Ok(layout)
}
