//! The `cave` command line: argument parsing, dispatch and exit status. Each subcommand has a
//! module of its name.

mod arguments;
mod bench;
mod cache;
mod check;
mod console;
mod context;
mod demo;
mod desktops;
mod doctor;
mod edits;
mod frustum;
mod generate;
mod headless_renderer;
mod import;
mod init;
mod init_tracker;
mod load;
mod logging;
mod model_options;
mod monitor_conflicts;
mod render;
mod run;
mod scene;
mod seams;
mod set;
#[cfg(feature = "sim")]
mod sim;
mod started_configs;
mod status;
mod track;
mod up_down;
mod value_parsers;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use cave_cluster::app::App;
use cave_cluster::dyn_app::DynApp;
use clap::Parser;

use arguments::{Arguments, Command};
use context::Context;
use logging::LogOutput;
use value_parsers::{parse_eye_position, parse_seconds};

use crate::control::is_input_error;
use crate::platform::clock;

const EXIT_STATUS_INVALID_INPUT: u8 = 2;

/// Runs the whole `cave` command line with the application `A` in place of the stock viewer.
///
/// The exit status is 2 for invalid arguments or input, and 1 for any other failure.
pub fn run<A: App>() -> ExitCode {
    main(DynApp::new::<A>())
}

/// This function is not generic, so that it is compiled once rather than in each application.
fn main(program: &'static DynApp) -> ExitCode {
    let start_time = clock::now();
    let Arguments { config_file, json, command } = Arguments::parse();
    // These commands draw frames or handle signals, and so must never wait for a reader.
    let mut stderr = match command {
        Command::Run(_) | Command::Demo(_) | Command::Load(_) => LogOutput::spawn_queue(),
        _ => LogOutput::Direct,
    };
    logging::install_panic_hook(stderr.clone());
    logging::install_subscriber(stderr.clone());
    let _flush_on_exit = stderr.flush_on_drop();

    let context = Context { program, config_file, json, start_time };
    match run_command(&context, command) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has closed the pipe on purpose, as `| head` does.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            _ = stderr.write_all(format!("error: {error:#}\n").as_bytes());
            if is_input_error(&error) {
                ExitCode::from(EXIT_STATUS_INVALID_INPUT)
            } else {
                ExitCode::FAILURE
            }
        }
    }
}

fn run_command(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Demo(arguments) => demo::run(context, arguments),
        #[cfg(feature = "sim")]
        Command::Sim(arguments) => sim::run(context, arguments),
        Command::Init => init::run(context),
        Command::Check => check::run(context),
        Command::Import(arguments) => import::run(context, arguments),
        Command::Doctor(arguments) => doctor::run(context, arguments),
        Command::Start(arguments) => up_down::run_up(context, arguments),
        Command::Stop => up_down::run_down(context),
        Command::Run(arguments) => run::run(context, arguments),
        Command::Status => status::run(context),
        Command::Load(arguments) => load::run(context, arguments),
        Command::Cache(arguments) => cache::run(context, arguments),
        Command::Pattern { name } => set::run_pattern(context, name),
        Command::Set(arguments) => set::run(context, arguments),
        Command::Tell { command } => set::run_tell(context, &command),
        Command::Edits(arguments) => edits::run(context, arguments),
        Command::Console(arguments) => console::run(context, arguments),
        Command::Track(arguments) => track::run(context, arguments),
        Command::Frustum(arguments) => frustum::run(context, arguments),
        Command::Render(arguments) => render::run(context, arguments),
        Command::Seams(arguments) => seams::run(context, arguments),
        Command::Scene(arguments) => scene::run(context, arguments),
        Command::Bench(arguments) => bench::run(context, arguments),
        Command::Schema => generate::print_schema(),
        Command::Completions { shell } => generate::print_completions(shell),
        Command::Man { output_directory } => generate::write_man_pages(&output_directory),
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
