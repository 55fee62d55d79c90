//! `cave import`: converts another system's layout to a config.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use cave_room::file_io::InputError;
use cave_room::import::import_layout;
use serde_json::json;
use tracing::warn;

use super::Context;

#[derive(clap::Args)]
pub struct Arguments {
    /// A layout of SGCT (.json, .xml), Equalizer (.eqc), ParaView (.pvx) or nDisplay (.ndisplay)
    file: PathBuf,
    /// Write the config to this new file instead of standard output
    #[arg(long = "out", value_name = "FILE")]
    output_file: Option<PathBuf>,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let imported = import_layout(&arguments.file)?;
    for note in &imported.notes {
        warn!("{note}");
    }
    let summary = json!({ "config": imported.text, "notes": imported.notes });
    let Some(output_file) = arguments.output_file else {
        return context.print(summary, imported.text);
    };
    File::create_new(&output_file)
        .and_then(|mut file| file.write_all(imported.text.as_bytes()))
        .map_err(|error| InputError::in_file(&output_file, error))?;
    context.print(summary, format!("Wrote {}.", output_file.display()))
}
