//! The servers of one round, and Rondo as it is shipped.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use futures::StreamExt;
use rondo_api::API_VERSION;
use rondo_bus::{Bus, Names};
use rondo_devcluster::{ControlPlane, Nats, Options};
use tempfile::{NamedTempFile, TempDir};

use crate::figures::{Figures, SECONDS};
use crate::floor::Floor;
use crate::support::*;
use crate::usage;

pub const PATIENCE: Duration = Duration::from_secs(600);
pub const RUN: [&str; 3] = ["run", "--metrics-addr=0", "--health-probe-addr=0"];

/// The value of `--rondo`.
pub static OTHER_BUILD: OnceLock<PathBuf> = OnceLock::new();

/// The `rondo` that is timed.
pub fn program() -> &'static Path {
    OTHER_BUILD.get().map_or(Path::new(env!("CARGO_BIN_EXE_rondo")), PathBuf::as_path)
}

/// A control plane and a NATS server of the round's own, with a bare client and a listener for Rondo's events.
pub struct Rig {
    pub floor: Floor,
    pub folder: TempDir,
    /// When each event was heard, its type, and its Composition's name.
    events: Receiver<(Instant, String, String)>,
    nats: Nats,
    pub plane: ControlPlane,
}

/// A `rondo run`, or a peer. Dropping it ends it in good order.
pub struct Program {
    child: Child,
    log: NamedTempFile,
}

impl Rig {
    pub fn new() -> Self {
        let plane = Kube::private_plane(Options { audit: false, controllers: false });
        let nats = Nats::start(programs()).unwrap();
        let (sender, events) = channel();
        let bus = block_on(Bus::connect(&nats.url().into(), Names::default(), "benchmark")).unwrap();
        let mut heard = Box::pin(block_on(bus.events()).unwrap());
        std::thread::spawn(move || {
            while let Some(event) = block_on(heard.next()) {
                let kind = event.r#type.trim_start_matches("dev.rondo.").to_string();
                assert!(kind != "failed", "{}", event.data.message);
                if sender.send((Instant::now(), kind, event.data.name)).is_err() {
                    return;
                }
            }
            drop(bus);
        });
        Self { floor: Floor::new(&plane), folder: tempfile::tempdir().unwrap(), events, nats, plane }
    }

    /// Starts Rondo with its default settings but for these, and waits until it has logged a line.
    pub fn rondo(&self, flags: &[&str], until_logged: &str) -> Program {
        self.start(Command::new(program()).args(RUN).args(flags), until_logged)
    }

    /// Starts any program against these servers, and waits until it has logged a line.
    pub fn start(&self, command: &mut Command, until_logged: &str) -> Program {
        let log = NamedTempFile::new().unwrap();
        let sink = || File::options().append(true).open(&log).unwrap();
        command.env("KUBECONFIG", self.plane.kubeconfig()).env("NATS_URL", self.nats.url());
        let program = Program { child: command.stdout(sink()).stderr(sink()).spawn().unwrap(), log };
        wait(until_logged, || program.log().contains(until_logged));
        program
    }

    /// A command that is to run against these servers, and whose output nobody reads.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env("KUBECONFIG", self.plane.kubeconfig()).env("NATS_URL", self.nats.url());
        command.env("HOME", self.folder.path()).current_dir(&self.folder).stdout(Stdio::null());
        command
    }

    /// Takes events until `enough` says so, given the type and the name. Returns when the last was heard.
    pub fn hear(&self, mut enough: impl FnMut(&str, &str) -> bool) -> Instant {
        loop {
            let (time, kind, name) = self.events.recv_timeout(PATIENCE).expect("Rondo has gone quiet");
            if enough(&kind, &name) {
                return time;
            }
        }
    }

    /// Waits for events of a type from so many different Compositions.
    pub fn hear_from(&self, count: usize, wanted: &str) -> Instant {
        let mut names = std::collections::HashSet::new();
        self.hear(|kind, name| kind == wanted && names.insert(name.to_string()) && names.len() == count)
    }

    pub fn forget_events(&self) {
        self.events.try_iter().for_each(drop);
    }
}

impl Program {
    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn peak_memory(&self) -> f64 {
        usage::peak_memory(self.child.id())
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ =
            rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), rustix::process::Signal::TERM);
        let _ = self.child.wait();
        let log = self.log();
        let is_warning = |line: &str| line.contains(" WARN ") && !line.contains("drifted:");
        for line in log.lines().filter(|line| line.contains(" ERROR ") || is_warning(line)).take(5) {
            eprintln!("  {line}");
        }
    }
}

/// Times a contestant on quiet servers, and notes which programs used the processors. Returns the seconds.
pub fn contest(figures: &mut Figures, name: &str, run: impl FnOnce()) -> f64 {
    usage::settle();
    let before = usage::processor();
    let began = Instant::now();
    run();
    let seconds = began.elapsed().as_secs_f64();
    figures.add(name, SECONDS, seconds);
    for (program, after) in usage::processor() {
        let used = after - before.get(&program).unwrap_or(&after);
        // Programs that used less than 2% of a processor are left out.
        if used > seconds / 50.0 {
            figures.add(&format!("{name}: {program}"), "CPU s", used);
        }
    }
    seconds
}

/// Finds or installs a program, and says which it is.
pub fn locate(program: rondo_devcluster::Program) -> PathBuf {
    let path = program.locate(&|line| eprintln!("{line}")).unwrap();
    eprintln!("  using {}", path.display());
    path
}

pub fn synthesizer(name: &str, spec: Value) -> Value {
    object(API_VERSION, "Synthesizer", name).with(json!({"spec": spec}))
}

pub fn composition(name: &str, synthesizer: &str) -> Value {
    object(API_VERSION, "Composition", name).with(json!({"spec": {"synthesizer": {"name": synthesizer}}}))
}

/// A template for objects in which `@` stands for the Composition's name.
pub fn template(objects: &[Value]) -> Value {
    let documents: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();
    json!({"template": documents.replace('@', "{{ .Composition.metadata.name }}")})
}
