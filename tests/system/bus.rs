//! Requests, and messages that come twice, late, never or from a stranger.

use std::path::Path;
use std::process::Command;

use async_nats::jetstream;
use futures::StreamExt;
use rondo_bus::{Address, Bus, Stage};
use rondo_devcluster::Nats;
use rondo_objects::json::text;
use rustix::process::Signal;

use crate::operations::permissions;
use crate::operations::server::Server;
use crate::support::*;

#[test]
fn a_request_forces_a_synthesis_once_for_each_id() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);
    let first = app.uuid();

    let request = json!({"namespace": world.namespace, "name": "app", "id": "ticket-1"});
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
    let [old_synthesize, old_slice, old_apply] =
        ["synthesize", "slice", "apply"].map(|stage| world.heard(&format!("work.{stage}")).remove(0));
    app.emit(&[&kv("a", "2")]).ready();
    let before = world.live(&a);
    let composition = app.get();

    let subject = |stage: &str| format!("work.{stage}.{}.app", world.namespace);
    for (stage, message) in [("synthesize", &old_synthesize), ("slice", &old_slice), ("apply", &old_apply)] {
        world.publish(&subject(stage), message);
    }

    // A forged hint says that an object that is wanted is an orphan.
    let wanted = json!([{"apiVersion": "v1", "kind": "ConfigMap", "namespace": world.namespace, "name": "a"}]);
    world.publish(&subject("apply"), old_apply.clone().with(json!({"token": "forged", "hints": {"strays": wanted}})));
    wait("the forged hint's reconcile", || world.heard("receipt").iter().any(|receipt| receipt["token"] == "forged"));

    for (subject, body, reason) in [
        (subject("slice"), old_slice.clone().with(json!({"job": {"synthesis": app.uuid()}})).to_string(), "forged"),
        (subject("apply"), old_apply.clone().with(json!({"version": 99})).to_string(), "version 99"),
        (subject("synthesize"), "\u{0}rubbish".into(), "not a JSON object"),
        (subject("synthesize") + "x", old_synthesize.to_string(), "another Composition"),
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
    assert_eq!(world.live(&a), before);
    assert_eq!(app.get(), composition);
    assert!(!world.exists(&kv("dropped", "")));
}

#[test]
fn erasing_nats_at_any_stage_loses_nothing() {
    let nats = Nats::start(programs()).unwrap();
    let world = World::on_own_nats(&nats);
    world.start(&["--roles=watcher"]);
    let app = world.app("app");
    let a = kv("a", "1");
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
    let began = world.folder.path().join("began");
    let app = world.app("app");
    let doomed = world.spawn(&["--roles=synthesizer"]);
    let flag = began.display();
    let output = resource_list(&[&kv("a", "1")]);
    app.script(&format!("if [ -e {flag} ]; then echo '{output}'; else touch {flag}; {HANG}; fi"));
    wait("the function to begin", || began.exists());

    doomed.signal(Signal::KILL);
    drop(doomed);
    let _heir = world.spawn(&["--roles=synthesizer"]);

    assert_eq!(app.ready()["currentSynthesis"]["attempts"], 1);
}

#[test]
fn a_queue_whose_consumer_is_ahead_of_it_after_a_crash_holds_nothing_up() {
    let mut server = Server::new("");
    let world = World::with(&[&server.flag(), "--roles=watcher,slicer,applier"]);
    let app = world.app("app");
    let stream = format!("{}_WORK", world.namespace.to_uppercase());
    let messages = server.messages_of(&stream);
    let earlier = world.folder.path().join("earlier");
    let client = block_on(async_nats::connect(server.address())).unwrap();
    let held = || {
        let stream = block_on(async { jetstream::new(client.clone()).get_stream(&stream).await });
        stream.ok().map(|stream| stream.cached_info().state.messages)
    };

    app.emit(&[&kv("a", "1")]);
    wait("the queued synthesis", || held() > Some(0));
    server.stop();
    copy(&messages, &earlier);
    server.start();
    let _synthesizer = world.spawn(&[&server.flag(), "--roles=synthesizer"]);
    app.ready();
    wait("an empty queue", || held() == Some(0));

    // As after a crash, the stream loses its last writes and the consumer does not.
    server.stop();
    std::fs::remove_dir_all(&messages).unwrap();
    copy(&earlier, &messages);
    server.start();
    app.resynthesize();
    wait("an empty queue", || held() == Some(0));
    world.logs("removed a message that NATS would never have delivered");
}

fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-r").args([from, to]).status().unwrap().success());
}

/// The queue of requests on a server with the real permissions, which a test can damage as a crash would.
struct RequestQueue<'a> {
    world: &'a World,
    server: Server,
    stream: String,
}

impl<'a> RequestQueue<'a> {
    fn new(world: &'a World) -> Self {
        let stream = format!("{}_REQUESTS", world.namespace.to_uppercase());
        let queue = Self { world, server: permissions::server(&world.namespace), stream };
        block_on(queue.bus().queue(Stage::Watcher)).unwrap();
        queue
    }

    fn bus(&self) -> Bus {
        let address = Address::from(format!("nats://admin:secret@{}", self.server.address()).as_str());
        block_on(Bus::connect(&address, self.world.namespace.parse().unwrap(), "test")).unwrap()
    }

    fn stream(&self) -> jetstream::stream::Stream {
        let client = permissions::client(&self.server, "admin");
        block_on(async { jetstream::new(client).get_stream(&self.stream).await }).unwrap()
    }

    fn ask(&self, id: &str) {
        let request = json!({"namespace": self.world.namespace, "name": "app", "id": id});
        block_on(self.bus().request(&serde_json::from_value(request).unwrap())).unwrap();
    }

    /// Moves the consumer past so many requests, as a watcher would that handled them.
    fn acknowledge(&self, count: usize) {
        let bus = self.bus();
        block_on(async {
            let deliveries = bus.queue(Stage::Watcher).await.unwrap().pull(count).await.unwrap();
            deliveries.for_each(async |delivery| delivery.unwrap().finish().await).await;
        });
        self.wait_until_empty();
    }

    fn wait_until_empty(&self) {
        wait("an empty queue", || self.stream().cached_info().state.messages == 0);
    }

    /// Runs `change`, and then takes the stream's messages back to where they were. The consumer stays ahead.
    fn lose_writes(&mut self, change: impl FnOnce(&Self)) {
        let messages = self.server.messages_of(&self.stream);
        let earlier = self.world.folder.path().join("earlier");
        self.server.stop();
        copy(&messages, &earlier);
        self.server.start();

        change(self);

        self.server.stop();
        std::fs::remove_dir_all(&messages).unwrap();
        copy(&earlier, &messages);
        self.server.start();
    }

    /// Runs two watchers, until the Composition has seen this request and the queue is empty.
    fn assert_delivers(&self, id: &str) {
        let flags = [&self.server.flag(), "--nats-user=watcher", "--nats-password=secret", "--roles=watcher"];
        let app = self.world.app("app");
        app.emit(&[]);
        let _watchers = [self.world.spawn(&flags), self.world.spawn(&flags)];
        app.until(id, |status| status["requests"]["seen"] == json!([id]));
        self.wait_until_empty();
        assert_eq!(self.server.violations(), [""; 0]);
    }
}

#[test]
fn a_consumer_that_a_crash_leaves_past_the_end_of_its_queue_is_made_anew() {
    let world = World::idle();
    let mut queue = RequestQueue::new(&world);
    queue.lose_writes(|queue| {
        // So many that queueing a request again and again would not get past the consumer in time.
        for _ in 0..200 {
            queue.ask("forgotten");
        }
        queue.acknowledge(200);
    });

    queue.ask("after the crash");
    queue.assert_delivers("after the crash");
    world.logs("deleted the stuck consumer watcher");
}

#[test]
fn a_stranded_request_is_queued_again_even_if_no_subject_filter_finds_it() {
    let world = World::idle();
    let mut queue = RequestQueue::new(&world);
    for id in ["first", "hidden", "last"] {
        queue.ask(id);
    }
    queue.lose_writes(|queue| queue.acknowledge(3));
    // After these two, the index of NATS 2.9.10 looks for the remaining message at the place of the last.
    let stream = queue.stream();
    for sequence in [3, 1] {
        block_on(stream.delete_message(sequence)).unwrap();
    }

    queue.assert_delivers("hidden");
    world.logs("queued a request again that NATS would never have delivered");
}

#[test]
fn an_output_that_no_message_names_is_dropped_once_no_work_is_owed() {
    let world = World::new();
    world.barrier();
    let prefix = world.namespace.to_uppercase();
    let jetstream = block_on(async { jetstream::new(world.bus.client.clone()) });

    let sent = block_on(jetstream.publish(format!("$O.{prefix}_PAYLOADS.C.orphan"), "part".into())).unwrap();
    block_on(sent.into_future()).unwrap();
    world.barrier();

    let held =
        || block_on(jetstream.get_stream(format!("OBJ_{prefix}_PAYLOADS"))).unwrap().cached_info().state.messages;
    wait("the object store to be empty", || held() == 0);
}

#[test]
fn repairs_go_on_after_syntheses_that_no_reconcile_ever_saw() {
    let world = World::with(&["--roles=watcher,synthesizer,slicer"]);
    let app = world.app("app");
    let a = kv("a", "last");
    for value in ["first", "second", "last"] {
        app.emit(&[&kv("a", value)]).is("Reconciling", "");
    }

    let _applier = world.spawn(&["--roles=applier"]);
    app.ready();
    world.delete(&a);
    world.until(&a, |live| live["data"] == a["data"]);
}
