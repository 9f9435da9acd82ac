//! A NATS server that has little room, takes only small messages, or cannot write.

use async_nats::jetstream::stream::Config;
use async_nats::jetstream::{self, Context};

use super::server::Server;
use super::{LISTEN, get, large};
use crate::support::*;

/// Rondo's streams, with `X` in place of the subject prefix.
const STREAMS: [&str; 6] = ["X_WORK", "X_REQUESTS", "X_EVENTS", "X_DEAD", "KV_X_LOCKS", "OBJ_X_PAYLOADS"];

/// Starts a server with these JetStream `settings` and this further `config`, and connects to it.
fn limited(settings: &str, config: &str) -> (Server, Context) {
    let mut server = Server::with_jetstream(settings, config);
    server.start();
    let jetstream = block_on(async { jetstream::new(async_nats::connect(server.address()).await.unwrap()) });
    (server, jetstream)
}

fn stream_name(world: &World, stream: &str) -> String {
    stream.replace('X', &world.namespace.to_uppercase())
}

fn info(world: &World, jetstream: &Context, stream: &str) -> jetstream::stream::Info {
    block_on(jetstream.get_stream(stream_name(world, stream))).unwrap().cached_info().clone()
}

/// The size limit of each of [`STREAMS`].
fn limits(world: &World, jetstream: &Context) -> [i64; 6] {
    STREAMS.map(|stream| info(world, jetstream, stream).config.max_bytes)
}

#[test]
fn a_history_that_has_filled_the_store_is_bounded_and_work_goes_on() {
    let (server, jetstream) = limited("max_file_store: 256KB", "");
    let world = World::idle();
    let subject = format!("{}.event.old", world.namespace);
    let subjects = vec![format!("{}.event.>", world.namespace)];
    block_on(jetstream.create_stream(Config { name: stream_name(&world, "X_EVENTS"), subjects, ..Default::default() }))
        .unwrap();
    let store = || block_on(async { jetstream.publish(subject.clone(), vec![0; 1000].into()).await?.await });
    assert!((0..300).any(|_| store().is_err()));

    world.start(&[&server.flag()]);
    let app = world.app("app");
    for round in 0..12 {
        app.emit(&[&kv("a", &round.to_string())]).ready();
    }

    let limits = limits(&world, &jetstream);
    assert!(limits.iter().all(|limit| *limit > 0) && limits.iter().sum::<i64>() <= 128 << 10, "{limits:?}");
    large(&world, "large").fails("too much for NATS's object store");
}

#[test]
fn an_account_that_demands_limits_gets_them_and_an_operators_own_stay() {
    let account =
        "accounts { A { jetstream { max_file: 64MB, max_bytes_required: true }, users: [{user: a, password: a}] } }";
    let (server, jetstream) = limited("", &format!("{account}\nno_auth_user: a"));
    let world = World::idle();
    world.start(&[&server.flag(), "--nats-max-bytes=dead=1Mi"]);

    large(&world, "app").ready();

    let events = Config { max_bytes: 70_000, ..info(&world, &jetstream, "X_EVENTS").config };
    block_on(jetstream.update_stream(events)).unwrap();
    assert_eq!(limits(&world, &jetstream)[3], 1 << 20);

    world.stop();
    let seen = world.log().len();
    world.start(&[&server.flag(), "--nats-max-bytes=dead=2Mi"]);
    wait("the streams to be fitted", || world.log()[seen..].contains("JetStream has little room"));
    let before = limits(&world, &jetstream);
    assert_eq!(before[2..4], [70_000, 2 << 20]);

    world.start(&[&server.flag(), "--nats-max-bytes=dead=1Gi"]);
    world.logs("has no room for the size of");
    assert_eq!(limits(&world, &jetstream), before);
}

#[test]
fn outputs_events_and_dead_letters_fit_small_messages() {
    let (server, jetstream) = limited("", "max_payload: 4KB");
    let world = World::idle();
    world.start(&[&server.flag()]);

    large(&world, "large").ready();
    let many = Vec::from_iter((0..60).map(|number| kv(&format!("{}-{number}", "long".repeat(20)), "1")));
    world.running(&Vec::from_iter(&many));
    let last = |stream: &str, subject: &str| {
        let stream = stream_name(&world, stream);
        let subject = format!("{}.{subject}", world.namespace);
        let stream = block_on(jetstream.get_stream(stream)).unwrap();
        until(&subject, || block_on(stream.get_last_raw_message_by_subject(&subject)).ok())
    };

    let applied = last("X_EVENTS", &format!("event.applied.{}.app", world.namespace));
    assert_eq!(applied.headers.get("Content-Type").unwrap().as_str(), "application/cloudevents+json");
    assert_has(&String::from_utf8_lossy(&applied.payload), "60 created");

    // Each of these bytes becomes six in JSON, so the dead letter would not fit.
    let rubbish = vec![1; 3000];
    block_on(jetstream.publish(format!("{}.work.apply.a.b", world.namespace), rubbish.into())).unwrap();
    assert_has(&String::from_utf8_lossy(&last("X_DEAD", "dead.applier").payload), r#""cut":true"#);

    for object in &many {
        world.delete(object);
    }
    for object in &many {
        world.until(object, |_| true);
    }
}

#[test]
fn work_goes_on_when_a_pull_may_ask_for_few_messages() {
    let (server, _) = limited("limits { max_request_batch: 2 }", "");
    let world = World::idle();
    world.start(&[&server.flag()]);

    world.running(&[&kv("a", "1")]);

    assert!(!world.log().contains("MaxRequestBatch"));
}

#[test]
fn readiness_shows_that_work_cannot_be_published() {
    let (server, jetstream) = limited("", "");
    let world = World::idle();
    world.start(&[&[server.flag().as_str()], &LISTEN[..]].concat());
    let app = world.running(&[]);

    let work = info(&world, &jetstream, "X_WORK").config;
    block_on(jetstream.update_stream(Config { max_message_size: 1, ..work.clone() })).unwrap();
    app.emit(&[&kv("a", "1")]);
    let (_, why) = until("unreadiness", || Some(get(&world, 0, "/readyz")).filter(|(code, _)| *code == 503));
    assert_has(&why, "the watcher cannot publish to");

    block_on(jetstream.update_stream(work)).unwrap();
    app.ready();
    wait("readiness", || get(&world, 0, "/readyz").0 == 200);
}
