//! The author's commands.

mod deleting;
mod dev;
mod diff;
mod look;
mod render;

use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use crate::support::*;

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    /// Checks the exit code, and shows the output if it is another.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        self
    }

    /// Its stdout, parsed.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

/// `rondo` in a folder, with no cluster to find.
pub fn rondo(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rondo"));
    command.current_dir(folder).args(arguments).stdin(Stdio::null()).env("KUBECONFIG", folder.join("none"));
    command
}

/// Runs a command to its end, with this text as its input.
pub fn run(command: &mut Command, stdin: &str) -> Ran {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that refuses its flags reads nothing.
    let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().unwrap(), out, err }
}

/// Objects as one file.
pub fn file(objects: &[&Value]) -> String {
    objects.iter().map(|object| format!("{object}\n")).collect()
}

/// A command that goes on until it is dropped.
pub struct Following {
    child: Child,
    output: NamedTempFile,
}

impl Following {
    pub fn start(command: &mut Command) -> Self {
        let output = NamedTempFile::new().unwrap();
        let sink = || std::fs::File::options().append(true).open(output.path()).unwrap();
        Self { child: command.stdout(sink()).stderr(sink()).spawn().unwrap(), output }
    }

    /// Its stdout and stderr so far.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.output.path()).unwrap()).into()
    }

    /// Waits until its output has this part.
    #[track_caller]
    pub fn until(&self, part: &str) {
        wait(&format!("{part:?} in the output"), || self.text().contains(part));
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        // SIGTERM and not SIGINT, which the children of a script's background job ignore.
        let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("its output:\n{}", self.text());
        }
    }
}
