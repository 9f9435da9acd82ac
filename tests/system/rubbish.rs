//! What is sent to any subject by mistake or by a stranger is set aside, and changes nothing.

use std::io::Write;

use rondo_api::messages::Job;
use rondo_objects::json::text;
use rondo_slices::codec::{self, Cipher, Content};
use rondo_slices::keys::Keys;
use rondo_slices::synthesized::Synthesized;

use crate::support::*;

/// Publishes bytes on a subject under the world's prefix.
fn send(world: &World, subject: &str, body: &[u8]) {
    block_on(world.bus.client.publish(format!("{}.{subject}", world.namespace), body.to_vec().into())).unwrap();
}

/// Sends a message, and waits for a new dead letter about it.
#[track_caller]
fn assert_dead_lettered(world: &World, subject: &str, body: &[u8], reason: &str) {
    let before = world.heard("dead.").len();
    send(world, subject, body);
    let letter = until(&format!("{reason:?} on {subject}"), || world.heard("dead.").get(before).cloned());
    assert_has(text(&letter, "/reason"), reason);
    assert_eq!(text(&letter, "/subject"), format!("{}.{subject}", world.namespace));
    assert_eq!(text(&letter, "/body"), String::from_utf8_lossy(&body[..body.len().min(64 << 10)]));
}

#[test]
fn rubbish_on_every_subject_leaves_the_queues_and_writes_nothing() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);
    wait("the receipt", || !world.heard("receipt").is_empty());
    let before = world.live(&kv("a", ""));
    let composition = app.get();
    let work = |stage: &str, name: &str| format!("work.{stage}.{}.{name}", world.namespace);
    let stages = ["synthesize", "slice", "apply"];
    let genuine = stages.map(|stage| world.heard(&work(stage, "app")).remove(0));

    let deep = format!("{{\"job\": {}", "[".repeat(60_000));
    for subject in
        stages.map(|stage| work(stage, "app")).into_iter().chain(["request.synthesize", "receipt"].map(String::from))
    {
        let cases: [(&[u8], &str); 7] = [
            (b"", "not a JSON object"),
            (b"\xff\xfe\0", "not a JSON object"),
            (b"[]", "not a JSON object"),
            (b"{\"job\": {\"name\": \"app\"", "not a valid message"),
            (b"{\"job\": 1}", "not a valid message"),
            (deep.as_bytes(), "not a valid message"),
            (b"{\"version\": 2}", "version 2"),
        ];
        for (body, reason) in cases {
            assert_dead_lettered(&world, &subject, body, reason);
        }
    }

    for (stage, message) in stages.into_iter().zip(genuine) {
        assert_dead_lettered(&world, &work(stage, "app"), &[1; 900_000], "not a JSON object");
        assert_dead_lettered(&world, &work(stage, "other"), message.to_string().as_bytes(), "another Composition");
        for name in ["app/status", "app?watch=1", "%", "é", &"a".repeat(300)] {
            let body = message.clone().with(json!({"job": {"name": name}})).to_string();
            assert_dead_lettered(&world, &work(stage, name), body.as_bytes(), "no Composition can have this name");
        }
    }
    assert_dead_lettered(&world, "request.delete", b"{}", "the only request is");

    // No stage takes work from these.
    for subject in ["work.delete.a.b", "work.apply", "event.ready.a.b", "dead.applier", "replay"] {
        send(&world, subject, b"rubbish");
    }

    world.barrier();
    wait("the queues to empty", || world.stored("WORK") + world.stored("REQUESTS") == 0);
    assert_eq!(world.live(&before), before);
    assert_eq!(app.get(), composition);
}

#[test]
fn no_forged_output_is_taken_for_a_synthesis_that_is_in_flight() {
    let world = World::new();
    let donor = world.app("donor");
    donor.emit(&[&kv("stolen", "1")]).ready();
    let app = world.running(&[&kv("a", "1")]);
    let subject = |name: &str| format!("work.slice.{}.{name}", world.namespace);
    let [stolen, earlier] = ["donor", "app"].map(|name| world.heard(&subject(name)).remove(0));

    world.start(&["--roles=watcher,slicer,applier"]);
    let uuid = app.emit(&[&kv("a", "2")]).is("Synthesizing", "")["inFlightSynthesis"]["uuid"].take();
    let before = app.get();
    let job = earlier["job"].clone().with(json!({"synthesis": uuid}));
    let manifests = vec![Content { text: kv("forged", "1").to_string(), ..Default::default() }];
    let plain = codec::pack(&serde_json::to_vec(&Synthesized { manifests, ..Default::default() }).unwrap()).unwrap();
    let context = codec::context("output", &serde_json::from_value::<Job>(job.clone()).unwrap());
    let (other_key, sealed) = Keys::new(&[7; 32], []).unwrap().seal(&context, &plain);

    // The object store gets an output that is sealed with another key, and a link that points to itself.
    block_on(async {
        let jetstream = async_nats::jetstream::new(world.bus.client.clone());
        let bucket = format!("{}_PAYLOADS", world.namespace.to_uppercase());
        jetstream.get_object_store(&bucket).await.unwrap().put("planted", &mut sealed.as_slice()).await.unwrap();
        let link =
            json!({"name": "circle", "bucket": bucket, "options": {"link": {"bucket": bucket, "name": "circle"}}});
        let subject = format!("$O.{bucket}.M.{}", base64("circle"));
        jetstream.publish(subject, link.to_string().into()).await.unwrap().await.unwrap();
    });

    for (forgery, reason) in [
        (json!({}), "forged"),
        (json!({"data": stolen["data"]}), "forged"),
        (json!({"data": base64(&plain)}), "forged"),
        (json!({"data": base64(&plain), "keyID": ""}), "forged"),
        (json!({"data": base64(&sealed)}), "forged"),
        (json!({"data": base64(&sealed), "keyID": other_key}), "forged"),
        (json!({"data": "!"}), "not base64"),
        (json!({"object": "planted"}), "forged"),
        (json!({"object": "circle"}), "a link"),
    ] {
        let body = earlier.clone().with(json!({"job": job})).with(forgery).to_string();
        assert_dead_lettered(&world, &subject("app"), body.as_bytes(), reason);
    }
    assert_eq!(app.get(), before);

    let _synthesizer = world.spawn(&["--roles=synthesizer"]);
    assert_eq!(app.ready()["currentSynthesis"]["uuid"], uuid);
    assert!(world.live(&kv("a", ""))["data"]["k"] == "2");
    assert!(!world.exists(&kv("forged", "")));
}

#[test]
fn a_queued_message_whose_subject_or_header_is_not_text_is_set_aside() {
    let nats = rondo_devcluster::Nats::start(programs()).unwrap();
    let world = World::on_own_nats(&nats);
    world.start(&[]);
    let app = world.running(&[&kv("a", "1")]);

    // No client library sends bytes that are not UTF-8, so the test speaks the protocol itself.
    let address: async_nats::ServerAddr = nats.url().parse().unwrap();
    let login = json!({"user": address.username(), "pass": address.password(), "headers": true, "verbose": false});
    let header = b"NATS/1.0\r\nAuthor: Ren\xe9\r\n\r\n";
    let mut stream = std::net::TcpStream::connect((address.host(), address.port())).unwrap();
    write!(stream, "CONNECT {login}\r\n").unwrap();
    for subject in ["request.synthesize", "work.synthesize.a.b", "work.slice.a.b", "work.apply.a.b"] {
        let subject = format!("{}.{subject}", world.namespace);
        write!(stream, "HPUB {subject} {} {}\r\n", header.len(), header.len() + 2).unwrap();
        stream.write_all(&[&header[..], b"{}\r\nPUB ", subject.as_bytes(), b"\xe9 2\r\n{}\r\n"].concat()).unwrap();
    }

    // The test's own client hears the messages too, and with each may lose its connection and what it had asked.
    let connects = || world.bus.client.statistics().connects.load(std::sync::atomic::Ordering::Relaxed);
    wait("the test's client to reconnect", || connects() > 1);
    wait("them to leave the queue", || ["DEAD", "REQUESTS", "WORK"].map(|stream| world.stored(stream)) == [8, 0, 0]);
    world.logs("its subject is not UTF-8");
    world.logs("its headers cannot be read");
    let uuid = app.uuid();
    world.publish("request.synthesize", json!({"namespace": world.namespace, "name": "app"}));
    app.ready_after(&uuid);
}
