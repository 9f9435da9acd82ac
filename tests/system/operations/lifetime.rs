//! A process from its start to its end: waiting, probes, logs, draining and handing over.

use rustix::process::Signal;

use super::server::{Port, Server};
use super::{LISTEN, file, get, refusal};
use crate::support::*;

/// Waits for this answer from the readiness probe. The liveness probe must succeed whatever that answer is.
#[track_caller]
fn await_readiness(world: &World, code: u16, message: &str) {
    wait(message, || get(world, 0, "/readyz") == (code, format!("{message}\n")));
    assert_eq!(get(world, 0, "/healthz").0, 200);
}

/// The flag for a kubeconfig with this server, and a token that no server accepts.
fn kubeconfig_flag(world: &World, server: &str) -> String {
    let cluster = json!({"server": server, "insecure-skip-tls-verify": true});
    let config = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "c", "user": {"token": "hunter2"}}],
    });
    format!("--kubeconfig={}", file(world, "kubeconfig", config.to_string()))
}

#[test]
fn nats_is_waited_for_and_its_absence_fails_only_readiness() {
    let world = World::idle();
    let mut server = Server::idle("");
    let _process = world.spawn(&[LISTEN[1], "--roles=slicer", &server.flag()]);

    for line in [format!("waiting for NATS at {}", server.address()), "lost the connection to NATS".into()] {
        await_readiness(&world, 503, "the slicer waits for NATS");
        world.logs(&line);
        server.start();
        await_readiness(&world, 200, "ok");
        server.kill();
    }
}

#[test]
fn an_api_server_is_waited_for_unless_it_or_nats_refuses_the_credentials() {
    let world = World::idle();
    let port = Port::claim();
    let absent = kubeconfig_flag(&world, &format!("https://127.0.0.1:{}", port.number));

    let process = world.spawn(&[LISTEN[1], "--roles=slicer", &absent]);
    await_readiness(&world, 503, "the slicer waits for the API server and Rondo's CRDs");
    world.logs("waiting for the API server at https://127.0.0.1");
    process.stop();

    assert_has(&refusal(&world, &[&absent, "--nats-token=wrong"]), "cannot connect to NATS");
    let stranger = kubeconfig_flag(&world, world.cluster.url());
    assert_has(&refusal(&world, &[&stranger]), "refuses Rondo's credentials");
    assert!(!world.log().contains("hunter"));
}

#[test]
fn a_standby_is_ready_and_does_not_wait_for_the_lease_after_a_sigterm() {
    let world = World::with(&["--roles=watcher", "--leader-election-lease-duration=1h"]);
    let taken = |times| wait("the Lease", || world.log().matches("took the Lease").count() == times);
    taken(1);
    let _standby = world.spawn(&[LISTEN[1]]);
    await_readiness(&world, 200, "ok");

    world.stop();
    taken(2);
    world.barrier();

    // The new leader's Lease is short, because a crash would make the next standby wait that long.
    let lease = object("coordination.k8s.io/v1", "Lease", &world.unique("watcher")).within(&world.unique("system"));
    assert!(world.live(&lease)["spec"]["leaseDurationSeconds"].as_u64().unwrap() < 15);
}

#[test]
fn a_worker_finishes_what_it_has_begun_and_takes_no_more() {
    let world = World::with(&["--roles=watcher,slicer,applier"]);
    let mut worker = world.spawn(&["--roles=synthesizer"]);
    let [began, go] = ["began", "go"].map(|name| world.folder.path().join(name));
    let app = world.app("app");
    let output = resource_list(&[&kv("a", "1")]);
    app.script(&format!(
        "touch {began:?}; while [ ! -e {go:?} ] && kill -0 $PPID; do sleep 0.1; done; echo '{output}'"
    ));
    wait("the function to begin", || began.exists());

    worker.signal(Signal::TERM);
    world.logs("finishing the work in hand");
    let other = world.app("other");
    other.emit(&[]);
    wait("more work", || world.heard("work.synthesize").len() == 2);
    std::fs::write(go, "").unwrap();

    assert!(worker.succeeds());
    app.ready();
    other.is("Synthesizing", "queued");
}

#[test]
fn json_logs_are_an_object_to_a_line() {
    let world = World::with(&["--log-format=json"]);
    world.running(&[]);
    world.stop();

    let lines: Vec<Value> = world.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = lines.iter().find(|line| line["message"] == "synthesized: 0 objects").unwrap();
    assert_eq!(line["composition"], format!("{}/app", world.namespace));
    assert!(line["level"] == "INFO");
    assert!(line["timestamp"].is_string());
    assert!(line["spans"][0]["role"] == "synthesizer");
}
