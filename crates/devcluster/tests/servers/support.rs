//! Helpers for tests that look at processes and files.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rondo_devcluster::Programs;

pub static PROGRAMS: LazyLock<Programs> =
    LazyLock::new(|| Programs::locate(&|line| eprintln!("{line}")).unwrap_or_else(|error| panic!("{error}")));

const CHILD: &str = "DEVCLUSTER_TEST_CHILD";

/// Runs one test of this binary in a process of its own, which can have another environment, or be killed.
pub fn child(test: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", test, "--nocapture"]).env(CHILD, "1");
    command
}

/// Whether this process was started by [`child`], so that the test is to play the child's part.
pub fn is_child() -> bool {
    env::var_os(CHILD).is_some()
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// Writes an executable shell script.
pub fn script(path: &Path, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // Another thread's fork could hold our own descriptor open, and a file open for writing cannot be run.
    let mut write = Command::new("/bin/sh");
    write.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#]).arg(path).arg(body);
    assert!(write.status().unwrap().success());
}

pub fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

/// The command lines that mention `text`.
pub fn processes_with(text: &str) -> Vec<String> {
    let ps = Command::new("ps").args(["-A", "-ww", "-o", "args="]).output().unwrap();
    assert!(ps.status.success());
    String::from_utf8_lossy(&ps.stdout).lines().filter(|line| line.contains(text)).map(String::from).collect()
}
