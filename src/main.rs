//! The `cave` command.

fn main() -> std::process::ExitCode {
    cave_node::run::<cave_cluster::app::Viewer>()
}
