//! A temporary directory in which tests run commands.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::thread;
use std::time::Duration;

use cave_test_support::assertions::assert_contains_all;
use cave_test_support::directory::TestDirectory;
use image::RgbImage;
use serde_json::Value;

use super::process::{Process, spawn_child};
use super::wait::{WAIT_TIMEOUT, now};

/// This is short because the benchmarks time whole commands.
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// Variables that would connect a command to the user's desktop or config.
const REMOVED_VARIABLES: [&str; 6] = [
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "CAVE_CONFIG",
    "RUST_LOG",
    "DBUS_SESSION_BUS_ADDRESS",
    "NOTIFY_SOCKET",
];

/// Returns the path of an example's executable. `cargo test` builds the examples beside `cave`.
#[track_caller]
pub fn example_path(name: &str) -> String {
    let path = Path::new(env!("CARGO_BIN_EXE_cave")).with_file_name("examples").join(name);
    assert!(path.exists(), "{} is missing; run `cargo build --examples`", path.display());
    path.display().to_string()
}

/// Simulates one machine: the working, cache, state and runtime directories of its commands.
pub struct TestSite {
    directory: TestDirectory,
    /// The `DISPLAY` of the commands.
    pub display: Option<String>,
    /// How long [`TestSite::run_for_output`] waits for a command to exit.
    pub command_timeout: Duration,
}

impl TestSite {
    pub fn empty() -> Self {
        Self { directory: TestDirectory::empty(), display: None, command_timeout: WAIT_TIMEOUT }
    }

    /// Creates a site whose `cave.toml` contains `config_text`.
    pub fn new(config_text: &str) -> Self {
        let site = Self::empty();
        site.write("cave.toml", config_text);
        site
    }

    pub fn path(&self, relative_path: &str) -> PathBuf {
        self.directory.path(relative_path)
    }

    pub fn write(&self, relative_path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        self.directory.write(relative_path, content)
    }

    /// Returns a file's text, or an empty string if the file cannot be read.
    pub fn read(&self, relative_path: &str) -> String {
        self.directory.read(relative_path)
    }

    /// Replaces every occurrence of `pattern` in `cave.toml`, which must have at least one.
    #[track_caller]
    pub fn replace_in_config(&self, pattern: &str, replacement: &str) {
        let config_text = self.read("cave.toml");
        assert_contains_all(&config_text, &[pattern]);
        self.write("cave.toml", config_text.replace(pattern, replacement));
    }

    pub fn append_to_config(&self, text: &str) {
        self.write("cave.toml", self.read("cave.toml") + text);
    }

    /// Builds a command from `command_line`, which is split at spaces. The argument `cave` stands
    /// for the executable under test.
    pub fn command(&self, command_line: &str) -> Command {
        let mut arguments = command_line
            .split(' ')
            .map(|argument| if argument == "cave" { env!("CARGO_BIN_EXE_cave") } else { argument });
        let mut command = Command::new(arguments.next().unwrap());
        command.args(arguments).current_dir(self.directory.root()).stdin(Stdio::null());
        command.env("XDG_RUNTIME_DIR", self.directory.root());
        command.env("TMPDIR", self.directory.root());
        command.env("XDG_CACHE_HOME", self.path("cache"));
        command.env("XDG_STATE_HOME", self.path("state"));
        // Without a shared cache, compiling the same shaders would take most of each test's time.
        command.env("MESA_SHADER_CACHE_DIR", env!("CARGO_TARGET_TMPDIR"));
        for name in REMOVED_VARIABLES {
            command.env_remove(name);
        }
        if let Some(display) = &self.display {
            command.env("DISPLAY", display);
        }
        command
    }

    /// Runs a command to its end, whatever its exit status. Kills it and panics if it is still
    /// running after `command_timeout`.
    #[track_caller]
    pub fn run_for_output(&self, command_line: &str) -> Output {
        // Unlike pipes, files cannot fill up, and a child that the command leaves running cannot
        // keep them from being read to the end.
        let stdout = tempfile::tempfile().unwrap();
        let stderr = tempfile::tempfile().unwrap();
        let mut command = self.command(command_line);
        command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let mut child = spawn_child(&mut command);
        let deadline = now() + self.command_timeout;
        while now() < deadline {
            if let Some(status) = child.try_wait().unwrap() {
                return Output {
                    status,
                    stdout: read_from_start(stdout),
                    stderr: read_from_start(stderr),
                };
            }
            thread::sleep(EXIT_POLL_INTERVAL);
        }
        _ = child.kill();
        _ = child.wait();
        panic!(
            "`{command_line}` did not exit within {:?}; stderr:\n{}",
            self.command_timeout,
            String::from_utf8_lossy(&read_from_start(stderr))
        );
    }

    /// Runs a command that must succeed, and returns its standard output.
    #[track_caller]
    pub fn run(&self, command_line: &str) -> String {
        let output = self.run_for_output(command_line);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "`{command_line}`: {}\n{stderr}", output.status);
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command with `--json`, and parses its standard output.
    #[track_caller]
    pub fn run_json(&self, command_line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{command_line} --json"))).unwrap()
    }

    /// Asserts that a command exits with `exit_code`, prints nothing to standard output, and prints
    /// every string of `expected_stderr` to standard error.
    #[track_caller]
    pub fn assert_fails(&self, command_line: &str, exit_code: i32, expected_stderr: &[&str]) {
        let output = self.run_for_output(command_line);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_contains_all(&stderr, expected_stderr);
        assert_eq!(output.status.code(), Some(exit_code), "`{command_line}`:\n{stderr}");
        assert_eq!(String::from_utf8_lossy(&output.stdout), "", "stdout of `{command_line}`");
    }

    /// Runs `cave render` with `arguments`, and returns the image.
    #[track_caller]
    pub fn render(&self, arguments: &str) -> RgbImage {
        self.run(format!("cave render --out out.png {arguments}").trim());
        image::open(self.path("out.png")).unwrap().into_rgb8()
    }

    /// Returns the X11 id of the visible window with the title `cave NAME`.
    pub fn find_window(&self, name: &str) -> Option<String> {
        let output =
            self.run_for_output(&format!("xdotool search --onlyvisible --name cave.{name}"));
        String::from_utf8(output.stdout).unwrap().lines().next().map(String::from)
    }

    /// Starts a command whose output goes to the files `NAME.out` and `NAME.err`.
    pub fn spawn(&self, name: &str, command_line: &str) -> Process {
        let stdout_path = self.path(&format!("{name}.out"));
        let stderr_path = self.path(&format!("{name}.err"));
        Process::spawn(self.command(command_line), &stdout_path, &stderr_path)
    }
}

fn read_from_start(mut file: File) -> Vec<u8> {
    let mut bytes = Vec::new();
    file.rewind().unwrap();
    file.read_to_end(&mut bytes).unwrap();
    bytes
}
