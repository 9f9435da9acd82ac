//! The launcher's promises, as far as they can be shown without a container.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, clippy::panic)]

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rondo_launcher::{Ending, FrameTag, HEADER_BYTES, PROTOCOL, RunReport, RunRequest};
use tempfile::TempDir;

const LAUNCHER: &str = env!("CARGO_BIN_EXE_rondo-launcher");
const AMPLE: Duration = Duration::from_secs(120);

struct Pod {
    first: Child,
    session: Child,
    scratch: TempDir,
}

impl Pod {
    fn start() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let name = scratch.path().to_str().unwrap();
        let first = Command::new(LAUNCHER).args(["wait", name, "120"]).spawn().unwrap();
        let mut session = Command::new(LAUNCHER);
        session.args(["serve", name, "120", name]).env_remove("TMPDIR").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut pod = Self { first, session: session.spawn().unwrap(), scratch };
        assert_eq!(pod.receive(), (FrameTag::Hello, PROTOCOL.into()));
        pod
    }

    fn receive(&mut self) -> (FrameTag, Vec<u8>) {
        let stdout = self.session.stdout.as_mut().unwrap();
        let mut header = [0; HEADER_BYTES];
        stdout.read_exact(&mut header).unwrap();
        let (tag, length) = FrameTag::parse(header).unwrap();
        let mut body = vec![0; length];
        stdout.read_exact(&mut body).unwrap();
        (tag, body)
    }

    fn begin(&mut self, command: &[&str], input: &[u8], timeout: Duration) {
        let command = command.iter().map(ToString::to_string).collect();
        let request = RunRequest { command, env: vec![("GREETING".into(), "hello".into())], timeout };
        let stdin = self.session.stdin.as_mut().unwrap();
        stdin.write_all(&FrameTag::Run.frame(&serde_json::to_vec(&request).unwrap()).unwrap()).unwrap();
        stdin.write_all(&FrameTag::Stdin.frame(input).unwrap()).unwrap();
        assert_eq!(self.receive().0, FrameTag::Begun);
    }

    fn run(&mut self, command: &[&str], input: &[u8], timeout: Duration) -> (String, RunReport) {
        self.begin(command, input, timeout);
        let mut stdout = Vec::new();
        loop {
            match self.receive() {
                (FrameTag::Stdout, bytes) => stdout.extend(bytes),
                (FrameTag::End, report) => {
                    return (String::from_utf8(stdout).unwrap(), serde_json::from_slice(&report).unwrap());
                }
                _ => {}
            }
        }
    }

    fn script(&mut self, script: &str) -> (String, RunReport) {
        self.run(&["sh", "-c", script], b"", AMPLE)
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        self.session.stdin.take();
        self.session.wait().unwrap();
        self.first.wait().unwrap();
    }
}

fn clean(ending: Ending) -> RunReport {
    RunReport { ending, residue: None }
}

fn alive(pid: &str) -> bool {
    Path::new("/proc").join(pid.trim().parse::<u32>().unwrap().to_string()).exists()
}

#[test]
fn input_and_output_larger_than_a_pipe_pass_whole() {
    let mut pod = Pod::start();
    let input = "0123456789".repeat(300_000);
    assert_eq!(pod.run(&["cat"], input.as_bytes(), AMPLE), (input.clone(), clean(Ending::Exited(0))));
    assert_eq!(pod.run(&["true"], input.as_bytes(), AMPLE).1, clean(Ending::Exited(0)));
}

#[test]
fn each_way_of_ending_is_told_apart_and_the_session_goes_on() {
    let mut pod = Pod::start();
    assert_eq!(pod.script("echo $GREETING; exit 3"), ("hello\n".into(), clean(Ending::Exited(3))));
    assert_eq!(pod.script("kill 0").1, clean(Ending::Signalled(15)));
    assert_eq!(pod.run(&["no-such-program"], b"", AMPLE).1, clean(Ending::NotFound));
    assert!(matches!(pod.run(&["/"], b"", AMPLE).1.ending, Ending::Unstartable(_)));
    assert_eq!(pod.run(&["sleep", "600"], b"", Duration::from_millis(10)).1, clean(Ending::TimedOut));
    assert_eq!(pod.script("true").1, clean(Ending::Exited(0)));
}

#[test]
fn no_process_or_file_of_a_run_is_left() {
    let mut pod = Pod::start();
    let (pid, report) =
        pod.script("cd $TMPDIR && mkdir -p a/b && touch a/b/c .d && chmod 0 a/b a; setsid sleep 600 & echo $!");
    assert_eq!(report, clean(Ending::Exited(0)));
    assert!(!alive(&pid));
    assert_eq!(pod.scratch.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_worker_that_hangs_up_ends_the_run_and_the_container() {
    let mut pod = Pod::start();
    pod.begin(&["sh", "-c", "echo $$; exec sleep 600"], b"", AMPLE * 10);
    let pid = String::from_utf8(pod.receive().1).unwrap();
    pod.session.stdin.take();
    assert!(pod.first.wait().unwrap().success());
    assert!(!alive(&pid));
}

#[test]
fn a_container_to_which_no_worker_comes_ends() {
    let output =
        Command::new(LAUNCHER).args(["wait", &format!("lonely-{}", std::process::id()), "0"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "rondo-launcher: no worker came\n");
}
