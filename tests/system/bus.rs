//! Requests, and messages that come twice, late, never or from a stranger.

use std::process::Command;

use rondo_devcluster::Nats;
use rondo_objects::identity::text;
use rustix::process::Signal;

use crate::support::*;

#[test]
fn a_request_forces_a_synthesis_once_for_each_id() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);
    let (first, request) = (app.uuid(), json!({"namespace": world.namespace, "name": "app", "id": "ticket-1"}));
    world.publish("request.synthesize", &request);
    let second = app.ready_after(&first);
    for kind in ["dispatched", "synthesized", "sliced", "applied", "ready"] {
        wait(kind, || {
            world.heard(&format!("event.{kind}")).iter().any(|event| event["data"]["requestIDs"] == json!(["ticket-1"]))
        });
    }

    let other = app.sibling("other");
    other.create().ready();
    let others = other.uuid();
    world.publish("request.synthesize", &request);
    world.publish("request.synthesize", json!({"synthesizer": app.synthesizer.name()}));
    other.ready_after(&others);
    app.ready_after(&second);
    let status = app.ready();
    assert_eq!(text(&status, "/previousSynthesis/uuid"), second);
    assert_eq!(status["requests"]["seen"].as_array().unwrap().len(), 2);
}

#[test]
fn a_request_waits_in_the_status_for_what_is_missing() {
    let world = World::new();
    let app = world.app("app").input("config", json!({}));
    app.emit(&[]).is("MissingInputs", "");
    world.publish("request.synthesize", json!({"namespace": world.namespace, "name": "app", "id": "early"}));
    app.until("asked", |status| status["requests"]["pending"] == json!(["early"]));
    world.apply(&kv("config", "1"));
    assert_eq!(app.ready()["currentSynthesis"]["requestIDs"], json!(["early"]));
}

#[test]
fn rubbish_and_forgeries_go_to_the_dead_letters_and_replays_change_nothing() {
    let world = World::new();
    let a = kv("a", "1");
    let app = world.running(&[&a, &kv("dropped", "1")]);
    let early: Vec<_> =
        ["synthesize", "slice", "apply"].map(|stage| (stage, world.heard(&format!("work.{stage}")).remove(0))).into();
    app.emit(&[&kv("a", "2")]).ready();
    let (before, composition) = (world.live(&a), app.get());

    let subject = |stage: &str| format!("work.{stage}.{}.app", world.namespace);
    early.iter().for_each(|(stage, message)| world.publish(&subject(stage), message));
    let wanted = json!([{"apiVersion": "v1", "kind": "ConfigMap", "namespace": world.namespace, "name": "a"}]);
    world.publish(&subject("apply"), early[2].1.clone().with(json!({"token": "forged", "hints": {"strays": wanted}})));
    wait("the forged hint's pass", || world.heard("receipt").iter().any(|receipt| receipt["token"] == "forged"));
    for (subject, body, reason) in [
        (subject("slice"), early[1].1.clone().with(json!({"job": {"synthesis": app.uuid()}})).to_string(), "forged"),
        (subject("apply"), early[2].1.clone().with(json!({"version": 99})).to_string(), "version 99"),
        (subject("synthesize"), "\u{0}rubbish".into(), "not a JSON object"),
        (subject("synthesize") + "x", early[0].1.to_string(), "another Composition"),
        ("request.synthesize".into(), json!({"nmae": "app"}).to_string(), "unknown field `nmae`"),
        (
            "request.synthesize".into(),
            json!({"namespace": world.namespace, "name": "nobody"}).to_string(),
            "no Composition",
        ),
    ] {
        world.publish(&subject, &body);
        wait(reason, || {
            world.heard("dead.").iter().any(|letter| text(letter, "/reason").contains(reason) && letter["body"] == body)
        });
    }
    world.barrier();
    assert_eq!((world.live(&a), app.get()), (before, composition));
    assert!(!world.exists(&kv("dropped", "")));
}

#[test]
fn erasing_nats_at_any_stage_loses_nothing() {
    let nats = Nats::start(programs()).unwrap();
    let world = World::on_own_nats(&nats);
    world.start(&["--roles=watcher"]);
    let (app, a) = (world.app("app"), kv("a", "1"));
    let queued = |stage: &str| wait(stage, || !world.heard(&format!("work.{stage}")).is_empty());
    let uuid = app.emit(&[&a]).is("Synthesizing", "")["inFlightSynthesis"]["uuid"].take();
    queued("synthesize");
    nats.erase().unwrap();
    let _synthesizer = world.spawn(&["--roles=synthesizer"]);
    world.logs("synthesized: 1 object");
    nats.erase().unwrap();
    let _slicer = world.spawn(&["--roles=slicer"]);
    app.is("Reconciling", "");
    nats.erase().unwrap();
    let _applier = world.spawn(&["--roles=applier"]);
    assert_eq!(app.ready()["currentSynthesis"]["uuid"], uuid);

    nats.stop();
    world.delete(&a);
    nats.erase().unwrap();
    world.until(&a, |_| true);
}

#[test]
fn work_that_dies_with_its_worker_is_done_by_another() {
    let world = World::with(&["--roles=watcher,slicer,applier"]);
    let (began, app) = (world.folder.path().join("began"), world.app("app"));
    let doomed = world.spawn(&["--roles=synthesizer"]);
    let (flag, output) = (began.display(), resource_list(&[&kv("a", "1")]));
    app.script(&format!("if [ -e {flag} ]; then echo '{output}'; else touch {flag}; {HANG}; fi"));
    wait("the function to begin", || began.exists());
    doomed.signal(Signal::KILL);
    drop(doomed);
    let _heir = world.spawn(&["--roles=synthesizer"]);
    assert_eq!(app.ready()["currentSynthesis"]["attempts"], 1);
}

#[test]
fn a_queue_whose_consumer_is_ahead_of_it_after_a_crash_holds_nothing_up() {
    let mut server = crate::operations::server::Server::new("");
    let world = World::with(&[&server.flag(), "--roles=watcher,slicer,applier"]);
    let (app, stream) = (world.app("app"), format!("{}_WORK", world.namespace.to_uppercase()));
    let (messages, earlier) = (server.messages_of(&stream), world.folder.path().join("earlier"));
    let client = block_on(async_nats::connect(server.address())).unwrap();
    let held = || {
        let stream = block_on(async { async_nats::jetstream::new(client.clone()).get_stream(&stream).await });
        stream.ok().map(|stream| stream.cached_info().state.messages)
    };
    let copy = |from, to| assert!(Command::new("cp").arg("-r").args([from, to]).status().unwrap().success());
    app.emit(&[&kv("a", "1")]);
    wait("the queued synthesis", || held() > Some(0));
    server.stop();
    copy(&messages, &earlier);
    server.start();
    let _synthesizer = world.spawn(&[&server.flag(), "--roles=synthesizer"]);
    app.ready();
    wait("an empty queue", || held() == Some(0));

    server.stop();
    std::fs::remove_dir_all(&messages).unwrap();
    copy(&earlier, &messages);
    server.start();
    app.resynthesize();
    wait("an empty queue", || held() == Some(0));
    world.logs("removed a message that NATS would never have delivered");
}

#[test]
fn an_output_that_no_message_names_is_dropped_once_no_work_is_owed() {
    let world = World::new();
    world.barrier();
    let prefix = world.namespace.to_uppercase();
    let jetstream = block_on(async { async_nats::jetstream::new(world.bus.client.clone()) });
    let sent = block_on(jetstream.publish(format!("$O.{prefix}_PAYLOADS.C.orphan"), "part".into())).unwrap();
    block_on(sent.into_future()).unwrap();
    world.barrier();
    let held =
        || block_on(jetstream.get_stream(format!("OBJ_{prefix}_PAYLOADS"))).unwrap().cached_info().state.messages;
    wait("the object store to be empty", || held() == 0);
}

#[test]
fn repairs_go_on_after_syntheses_that_no_pass_ever_saw() {
    let world = World::with(&["--roles=watcher,synthesizer,slicer"]);
    let (app, a) = (world.app("app"), kv("a", "last"));
    for value in ["first", "second", "last"] {
        app.emit(&[&kv("a", value)]).is("Reconciling", "");
    }
    let _applier = world.spawn(&["--roles=applier"]);
    app.ready();
    world.delete(&a);
    world.until(&a, |live| live["data"] == a["data"]);
}
