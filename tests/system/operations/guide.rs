//! Runs each `nats` command of the manual with the real CLI, as the least of users that should be able to.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use super::permissions::{client, roles, server};
use super::server::Server;
use crate::support::*;

const PAGES: [&str; 3] = [
    include_str!("../../../docs/operations.md"),
    include_str!("../../../docs/bus.md"),
    include_str!("../../../docs/nats.md"),
];

/// The lines and code spans that begin with `nats `.
fn commands() -> BTreeSet<&'static str> {
    let pieces = |line: &'static str| line.split('`').skip(1).step_by(2).chain([line.trim()]);
    PAGES.iter().flat_map(|page| page.lines()).flat_map(pieces).filter(|text| text.starts_with("nats ")).collect()
}

/// The `nats` program, and the command lines that it has been given.
struct Cli<'a> {
    world: &'a World,
    server: &'a Server,
    ran: RefCell<BTreeSet<&'static str>>,
}

/// A command that has been started.
struct Running {
    process: Process,
    output: tempfile::NamedTempFile,
}

impl Cli<'_> {
    fn start(&self, user: &str, line: &'static str) -> Running {
        self.ran.borrow_mut().insert(line);
        let mut command = Command::new("sh");
        let output = tempfile::NamedTempFile::new().unwrap();
        command.args(["-c", &format!("exec {line} >> {:?} 2>&1", output.path())]).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.world.folder.path());
        command.envs([("NATS_URL", self.server.address().as_str()), ("NATS_USER", user), ("NATS_PASSWORD", "secret")]);
        Running { process: self.world.spawn_command(command), output }
    }

    /// Runs a command to its end. Each of `lines` has the parts that one line of its output must have.
    #[track_caller]
    fn run(&self, user: &str, line: &'static str, lines: &[&[&str]]) {
        let mut running = self.start(user, line);
        let succeeded = running.process.succeeds();
        let said = running.said();
        println!("$ {line}\n{said}");
        assert!(succeeded);
        for parts in lines {
            assert!(said.lines().any(|line| parts.iter().all(|part| line.contains(part))), "no line has {parts:?}");
        }
    }
}

impl Running {
    /// Its output so far, with each run of spaces as one.
    fn said(&self) -> String {
        let text = std::fs::read_to_string(self.output.path()).unwrap();
        text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ") + "\n").collect()
    }

    /// Waits until its output has this part.
    #[track_caller]
    fn says(self, part: &str) -> Self {
        wait(part, || self.said().contains(part));
        self
    }
}

#[test]
#[ignore = "needs the NATS CLI: run tests/operations/run"]
fn each_nats_command_of_the_manual_does_what_it_says() {
    let world = World::idle();
    let server = server("rondo");
    let [_watcher, _synthesizer, _slicer, applier] =
        roles(&world, &server, &["--subject-prefix=rondo", "--composition-namespace=default"]);
    let cli = Cli { world: &world, server: &server, ran: RefCell::default() };
    let mut acme = world.app("acme");
    acme.synthesizer["metadata"]["name"] = "tenant".into();
    acme.composition = acme.composition.within("default").with(json!({"spec": {"synthesizer": {"name": "tenant"}}}));
    let ask = r#"nats pub rondo.request.synthesize '{"namespace": "default", "name": "acme", "id": "deploy-42"}'"#;
    let asked = |status: &Value| status["currentSynthesis"]["requestIDs"] == json!(["deploy-42"]);

    // Too early, so it becomes a dead letter.
    let dead = cli.start("monitor", "nats sub 'rondo.dead.>'").says("Subscribing");
    let events = cli.start("publisher", "nats sub 'rondo.event.>'").says("Subscribing");
    let failures = cli.start("monitor", "nats sub 'rondo.event.failed.>'").says("Subscribing");
    cli.run("publisher", ask, &[&["Published"]]);
    dead.says("this shard has no Composition default/acme");
    cli.run("monitor", "nats stream state RONDO_DEAD", &[&["Messages: 1"], &["First Sequence: 1"]]);
    cli.run("monitor", "nats stream get RONDO_DEAD 1", &[&["rondo.dead.watcher"], &["no Composition", "deploy-42"]]);

    acme.template("{{ .Env.NOBODY }}").fails("NOBODY");
    failures.says("rondo.event.failed.default.acme").says("NOBODY");
    acme.emit(&[&kv("a", "1")]).ready();
    cli.run("admin", "nats request rondo.replay 1", &[&[r#""subject":"rondo.request.synthesize""#]]);
    acme.until("replayed", |status| asked(status) && status["simplified"]["status"] == "Ready");
    let events = events.says("rondo.event.ready.default.acme").says(r#""data":{"message":"1 created""#);
    println!("{}", events.says(r#""requestIDs":["deploy-42"]"#).said());

    // The table leaves out a version that repeats the one above it.
    let version = env!("CARGO_PKG_VERSION");
    let listed = ["rondo-watcher", "rondo-synthesizer", "rondo-slicer", "rondo-applier", version];
    cli.run("monitor", "nats micro ls", &listed.each_ref().map(std::slice::from_ref));
    cli.run(
        "monitor",
        "nats micro stats rondo-watcher",
        &[&["queue │ 2 │ watcher │ 1 │"], &["replay │ 1 │ watcher │ 0 │"]],
    );
    cli.run("monitor", "nats micro info rondo-synthesizer", &[&["Last Error", "NOBODY"]]);

    applier.stop();
    let uuid = acme.uuid();
    cli.run("publisher", r#"nats pub rondo.request.synthesize '{"synthesizer": "tenant"}'"#, &[&["Published"]]);
    acme.until("sliced again", |status| status["currentSynthesis"]["uuid"] != uuid);
    wait("the backlog", || super::metrics_of(&world, 0).contains(r#"backlog_messages{stage="applier"} 1"#));
    let backlogs: [&[&str]; 3] =
        [&["applier", "│ 0 │ 0 │ 1 /"], &["slicer", "│ 0 │ 0 │"], &["synthesizer", "│ 0 │ 0 │"]];
    cli.run("monitor", "nats consumer report RONDO_WORK", &backlogs);

    assert_eq!(server.violations(), [""; 0]);
    let admin = client(&server, "admin");
    block_on(admin.request("rondo.dead.slicer", "{}".into())).unwrap();
    cli.run("admin", "nats stream purge RONDO_DEAD --force", &[&["Messages: 0"]]);
    cli.run("admin", "nats stream edit RONDO_EVENTS --max-age=72h --force", &[&["Maximum Age: 3d"]]);
    cli.run("admin", "nats stream edit RONDO_EVENTS --max-bytes=1GB --force", &[&["Maximum Bytes: 1.0 GiB"]]);
    assert_eq!(cli.ran.into_inner(), commands(), "the test's commands, and the manual's");
}
