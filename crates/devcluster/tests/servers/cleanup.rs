//! No server or file outlives the process that owns it, however that process ends.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use rondo_devcluster::{ControlPlane, Nats, Options, Program, Programs};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::TempDir;

use crate::support::{PROGRAMS, assert_contains, child, eventually, is_child, processes_with, script};

/// A process that holds servers until its input ends, with its temporary files in `scratch`.
struct Owner {
    process: Child,
    scratch: TempDir,
    /// What the owner passed to [`Owner::hold`]: an address or a folder.
    note: String,
}

impl Owner {
    fn spawn(test: &str) -> Owner {
        let scratch = TempDir::new().unwrap();
        let mut command = child(test);
        command.env("TMPDIR", scratch.path()).process_group(0).stdin(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.stdout(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
        let note = lines.find_map(|line| Some(line.strip_prefix("holding ")?.to_owned())).expect("the owner failed");
        assert_ne!(processes_with(scratch.path().to_str().unwrap()), [""; 0]);
        Owner { process, scratch, note }
    }

    /// The child's part: tells the test that the servers run, and waits for a line of input.
    fn hold(note: &str) {
        eprintln!("holding {note}");
        io::stdin().read_line(&mut String::new()).unwrap();
    }

    fn assert_leaves_nothing(mut self) {
        self.process.wait().unwrap();
        eventually("its processes end", || processes_with(self.scratch.path().to_str().unwrap()).is_empty());
        assert_eq!(self.scratch.path().read_dir().unwrap().count(), 0);
    }
}

fn address(nats: &Nats) -> &str {
    nats.url().split_once('@').unwrap().1
}

#[test]
fn a_killed_owner_leaves_nothing() {
    if is_child() {
        let _nats = Nats::start(&PROGRAMS).unwrap();
        let cluster = ControlPlane::start(&PROGRAMS, Options::default()).unwrap();
        return Owner::hold(cluster.kubeconfig().parent().unwrap().to_str().unwrap());
    }
    let mut owner = Owner::spawn("cleanup::a_killed_owner_leaves_nothing");
    let folder = owner.note.clone();
    assert_contains(&processes_with(&folder).concat(), "kube-controller-manager");

    owner.process.kill().unwrap();

    owner.assert_leaves_nothing();
    eventually("the control plane ends", || processes_with(&folder).is_empty());
    assert!(!Path::new(&folder).exists());
}

#[test]
fn a_static_outlives_its_thread_but_not_its_process() {
    static NATS: OnceLock<Nats> = OnceLock::new();
    if is_child() {
        let nats = thread::spawn(|| NATS.get_or_init(|| Nats::start(&PROGRAMS).unwrap())).join().unwrap();
        return Owner::hold(address(nats));
    }
    let mut owner = Owner::spawn("cleanup::a_static_outlives_its_thread_but_not_its_process");
    assert!(TcpStream::connect(&owner.note).is_ok());

    writeln!(owner.process.stdin.take().unwrap()).unwrap();

    assert!(owner.process.wait().unwrap().success());
    owner.assert_leaves_nothing();
}

#[test]
fn a_signal_to_the_owners_group_reaches_only_the_owner() {
    if is_child() {
        return Owner::hold(address(&Nats::start(&PROGRAMS).unwrap()));
    }
    let owner = Owner::spawn("cleanup::a_signal_to_the_owners_group_reaches_only_the_owner");
    let group = Pid::from_child(&owner.process);

    // Unlike Ctrl-C's signal, this one leaves the owner alive, so that the server can be seen not to have had it.
    kill_process_group(group, Signal::STOP).unwrap();
    let greeting = TcpStream::connect(&owner.note).and_then(|stream| {
        stream.set_read_timeout(Some(Duration::from_secs(10)))?;
        BufReader::new(stream).read_line(&mut String::new())
    });
    kill_process_group(group, Signal::KILL).unwrap();

    assert!(greeting.unwrap() > 0);
    owner.assert_leaves_nothing();
}

/// Starts NATS through a script that runs `prelude` first. Returns what happened, having checked that nothing is left.
fn start_nats_after(prelude: &str, test: &str) -> String {
    let bin = TempDir::new().unwrap();
    let scratch = TempDir::new().unwrap();
    let real = PROGRAMS.path(Program::Nats).unwrap().display();
    let wrapper = bin.path().join("nats-server");
    script(&wrapper, &format!("if [ \"$1\" != --version ]; then {prelude}; fi; exec '{real}' \"$@\""));
    let output = child(test).env("RONDO_NATS_SERVER", wrapper).env("TMPDIR", scratch.path()).output().unwrap();
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
    assert_eq!(processes_with(scratch.path().to_str().unwrap()), [""; 0]);
    String::from_utf8(output.stderr).unwrap()
}

fn report_start() {
    match Nats::start(&Programs::locate(&|_| {}).unwrap()) {
        Ok(_) => eprintln!("started"),
        Err(error) => eprintln!("{error}"),
    }
}

#[test]
fn a_server_that_dies_at_start_is_quoted() {
    if is_child() {
        return report_start();
    }
    let report = start_nats_after("echo out of cheese >&2; exit 3", "cleanup::a_server_that_dies_at_start_is_quoted");
    assert_eq!(report, "starting nats-server: it ended (exit status: 3). Its log ends:\nout of cheese\n");
}

#[test]
fn a_port_clash_is_retried() {
    if is_child() {
        return report_start();
    }
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let clash_once = format!("mkdir \"$0.tried\" 2>/dev/null && set -- \"$@\" --port {port}");
    assert_eq!(start_nats_after(&clash_once, "cleanup::a_port_clash_is_retried"), "started\n");
}
