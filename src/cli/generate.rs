//! `cave completions`, `cave schema` and `cave man`: generate files for shells, editors and `man`.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use cave_room::config::SCHEMA;
use clap::CommandFactory;

use super::arguments::Arguments;

pub fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // The script is buffered, because `generate` panics if its writer fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "cave", &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub fn print_schema() -> Result<()> {
    Ok(io::stdout().write_all(SCHEMA.as_bytes())?)
}

pub fn write_man_pages(output_directory: &Path) -> Result<()> {
    fs::create_dir_all(output_directory)?;
    let command = Arguments::command().disable_help_subcommand(true);
    Ok(clap_mangen::generate_to(command, output_directory)?)
}
