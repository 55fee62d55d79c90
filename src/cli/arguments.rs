//! The global options and the list of subcommands. The doc comments are the text of `--help`.

use std::path::PathBuf;

use cave_cluster::frame::TestPattern;

use super::value_parsers::create_test_pattern_parser;
use super::{
    bench, cache, console, demo, doctor, frustum, import, load, render, run, scene, seams, set,
    track, up_down,
};

/// Head-tracked, frame-locked rendering for CAVEs. Try `cave demo`, then `cave init`.
#[derive(clap::Parser)]
#[command(name = "cave", version)]
pub struct Arguments {
    /// The room's config file [default: ./cave.toml, then /etc/cave/cave.toml]
    #[arg(long = "config", global = true, env = "CAVE_CONFIG", value_name = "FILE")]
    pub config_file: Option<PathBuf>,
    /// Print JSON, and nothing else, on standard output
    #[arg(long, global = true)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the built-in four-wall room: four nodes in frame lock, with a simulated head sent by UDP
    Demo(demo::Arguments),
    /// Simulate the room in one window, or with --lab visualize culling
    #[cfg(feature = "sim")]
    Sim(super::sim::Arguments),
    /// Write cave.toml and a random cave.key to this directory, overwriting neither
    Init,
    /// Validate the config and summarise the room
    Check,
    /// Convert another system's layout, and print it as a cave.toml
    Import(import::Arguments),
    /// Check this machine, the other nodes and the tracker, and suggest a fix for each problem
    Doctor(doctor::Arguments),
    /// Start every node of the room, and wait until they are in frame lock
    #[command(name = "up")]
    Start(up_down::Arguments),
    /// Stop every node of the room
    #[command(name = "down")]
    Stop,
    /// Run one node, fullscreen by default
    Run(run::Arguments),
    /// Show the running room's leader, each node's state and timings, and the slowest node
    Status,
    /// Change the running room's scene, on all walls in the same frame
    Load(load::Arguments),
    /// List or clear the scenes that the room's machines keep
    Cache(cache::Arguments),
    /// Show a test pattern in the running room, or with `off` its scene again
    Pattern {
        /// The pattern for all projectors
        #[arg(ignore_case = true, value_parser = create_test_pattern_parser())]
        name: TestPattern,
    },
    /// Swap the eyes, freeze the head, fade to black, move the sun or jump to a viewpoint, in the running room
    Set(set::Arguments),
    /// Send a command to the running application; `cave status` lists the commands
    Tell {
        /// The command's name
        command: String,
    },
    /// List the config edits that the room has stored, or reconcile them with this machine's file
    Edits(super::edits::Arguments),
    /// Print the link to the operator's console, and a QR code for a tablet; or manage its tokens
    Console(console::Arguments),
    /// Show the tracker's data; or calibrate, record, replay or simulate the tracker
    Track(track::Arguments),
    /// Print each wall's frustum for an eye position
    Frustum(frustum::Arguments),
    /// Save exactly the pixels that a wall would show, or the unfolded room
    Render(render::Arguments),
    /// Check that the image is continuous across every edge that two walls share
    Seams(seams::Arguments),
    /// Print a model's primitive counts and bounding box
    Scene(scene::Arguments),
    /// Measure the frame times of one wall, offscreen and without frame pacing
    Bench(bench::Arguments),
    /// Print the JSON schema of cave.toml, for editors
    Schema,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a directory
    #[command(hide = true)]
    Man { output_directory: PathBuf },
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;

    #[test]
    fn argument_definitions_are_consistent() {
        Arguments::command().debug_assert();
    }

    #[test]
    fn pattern_names_ignore_case() {
        let arguments = Arguments::try_parse_from(["cave", "pattern", "GRID"]).unwrap();
        let Command::Pattern { name } = arguments.command else { panic!("expected `pattern`") };
        assert_eq!(name, TestPattern::Grid);
    }

    #[test]
    fn sim_command_exists_only_with_its_feature() {
        assert_eq!(Arguments::command().find_subcommand("sim").is_some(), cfg!(feature = "sim"));
    }
}
