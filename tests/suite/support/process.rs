//! A child process whose output goes to files.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::frame_log::FrameLogEntry;
use super::wait::{wait_until, wait_until_true};

/// A child process that is killed when it is dropped. A failing test prints its standard error.
pub struct Process {
    pub child: Child,
    stdout: Mutex<StdoutReader>,
    stderr_path: PathBuf,
}

/// Reads a growing file incrementally, so that each line is read and parsed once.
struct StdoutReader {
    reader: BufReader<File>,
    /// The bytes after the last newline.
    partial_line: Vec<u8>,
    lines: Vec<String>,
    /// The parsed form of the first `frames.len()` lines.
    frames: Vec<FrameLogEntry>,
}

impl StdoutReader {
    fn read_new_lines(&mut self) {
        while self.reader.read_until(b'\n', &mut self.partial_line).unwrap() > 0 {
            if self.partial_line.last() == Some(&b'\n') {
                self.partial_line.pop();
                let line = std::mem::take(&mut self.partial_line);
                self.lines.push(String::from_utf8(line).unwrap());
            }
        }
    }

    fn read_frames(&mut self) -> &[FrameLogEntry] {
        self.read_new_lines();
        for line in &self.lines[self.frames.len()..] {
            match serde_json::from_str(line) {
                Ok(entry) => self.frames.push(entry),
                Err(error) => panic!("invalid frame log line {line:?}: {error}"),
            }
        }
        &self.frames
    }
}

impl Process {
    pub(super) fn spawn(mut command: Command, stdout_path: &Path, stderr_path: &Path) -> Self {
        command.stdout(create_new_file(stdout_path)).stderr(create_new_file(stderr_path));
        let stdout = StdoutReader {
            reader: BufReader::new(File::open(stdout_path).unwrap()),
            partial_line: Vec::new(),
            lines: Vec::new(),
            frames: Vec::new(),
        };
        Self {
            child: spawn_child(&mut command),
            stdout: Mutex::new(stdout),
            stderr_path: stderr_path.to_owned(),
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends the signal that `kill -s` knows as `signal_name`, such as `TERM`.
    pub fn send_signal(&self, signal_name: &str) {
        let script = format!("kill -s {signal_name} {}", self.id());
        let status = Command::new("sh").args(["-c", &script]).status().unwrap();
        assert!(status.success(), "`{script}` failed with {status}");
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        wait_until("the process to exit", || self.child.try_wait().unwrap())
    }

    fn lock_stdout(&self) -> MutexGuard<'_, StdoutReader> {
        self.stdout.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns the complete lines of standard output so far.
    pub fn read_stdout_lines(&self) -> Vec<String> {
        let mut stdout = self.lock_stdout();
        stdout.read_new_lines();
        stdout.lines.clone()
    }

    /// Returns standard output so far, parsed as a frame log.
    pub fn read_frame_log(&self) -> Vec<FrameLogEntry> {
        self.read_frame_log_from(0)
    }

    /// Returns the frame log from the entry at `first_index` on.
    pub fn read_frame_log_from(&self, first_index: usize) -> Vec<FrameLogEntry> {
        self.lock_stdout().read_frames()[first_index..].to_vec()
    }

    /// Returns the number of entries in the frame log so far.
    pub fn count_frames(&self) -> usize {
        self.lock_stdout().read_frames().len()
    }

    /// Returns the newest entry of the frame log.
    pub fn last_frame(&self) -> Option<FrameLogEntry> {
        self.lock_stdout().read_frames().last().cloned()
    }

    pub fn read_stderr(&self) -> String {
        let bytes = fs::read(&self.stderr_path).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    #[track_caller]
    pub fn wait_for_stderr(&self, expected: &str) {
        let description = format!("{expected:?} in {}", self.stderr_path.display());
        wait_until_true(&description, || self.read_stderr().contains(expected));
    }

    /// Waits until the node has presented `count` more frames in lock.
    #[track_caller]
    pub fn wait_for_locked_frames(&self, count: usize) {
        let first_index = self.count_frames();
        wait_until_true(&format!("{count} locked frames"), || {
            let mut stdout = self.lock_stdout();
            let new_frames = &stdout.read_frames()[first_index..];
            new_frames.iter().filter(|entry| entry.locked).count() >= count
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.stderr_path.display(), self.read_stderr());
        }
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Unlinks any file at `path` first, so that an earlier process of the same name keeps its output.
fn create_new_file(path: &Path) -> File {
    _ = fs::remove_file(path);
    File::create(path).unwrap()
}

#[track_caller]
pub(super) fn spawn_child(command: &mut Command) -> Child {
    match command.spawn() {
        Ok(child) => child,
        Err(error) => panic!("cannot start {:?}: {error}; try `make setup`", command.get_program()),
    }
}
