//! Records what this release stores.

use rondo_api::API_VERSION;

use super::{KEY, folder};
use crate::operations::file;
use crate::secrets::sealing_key;
use crate::support::*;

#[test]
#[ignore = "it adds files to the project, and is run when a format changes"]
fn this_release() {
    let folder = folder().join(env!("CARGO_PKG_VERSION"));
    if folder.exists() {
        return eprintln!("{} is recorded already", folder.display());
    }
    let world = World::idle();
    world.apply(&namespace(&world.unique("system")));
    world.apply(&sealing_key(&world).with(json!({"data": {"key": base64(KEY)}})));
    world.start(&[]);
    let print =
        |objects: &[&Value]| format!("cat {}", file(&world, &uuid::Uuid::new_v4().to_string(), resource_list(objects)));

    world.apply(&kv("config", "1"));
    let app = world.app("app").input("config", json!({}));
    let (plain, sealed) = (kv("plain", "é \"<\n"), secret("sealed", json!({"k": "a value"})));
    let compressed = kv("compressed", &"<".repeat(70_000));
    app.script(&print(&[&plain, &sealed, &compressed, &kv("dropped", "1")])).ready();
    let uuid = app.uuid();
    world.publish("request.synthesize", json!({"namespace": world.namespace, "name": "app", "id": "ticket-1"}));
    app.ready_after(&uuid);
    world.edit(&plain, json!({"data": {"k": "tampered"}}));
    world.event("drifted", "plain");
    app.annotate(rondo_api::keys::PRUNE_LIMIT, "0").script(&print(&[&plain, &sealed, &compressed])).fails("pruning 1");

    // Too large for one entry, and for what the first object leaves of a slice.
    let spanning = secret("spanning", json!({"k": base64(noise(345_000))}));
    world.app("large").script(&print(&[&kv("before", &"<".repeat(11_000)), &spanning])).ready();
    world.app("failing").template("{{ fail `on purpose` }}").fails("on purpose");
    world.app("waiting").input("absent", json!({})).emit(&[]).is("MissingInputs", "");
    world.publish("request.synthesize", json!({"synthesizer": "nobody"}));
    wait("the dead letter", || !world.heard("dead.").is_empty());
    world.stop();

    let objects = [world.list("v1", "ConfigMap"), world.list("v1", "Secret")].concat().into_iter();
    let objects = objects.filter(Value::marked).map(|object| object.with(json!({"data": null})));
    let messages = world.bus.messages("").into_iter().filter(|message| message.payload.len() < 100_000).map(|message| {
        json!({"subject": message.subject.as_str(), "body": serde_json::from_slice::<Value>(&message.payload).unwrap()})
    });
    let records = |kind| {
        let bare = |record: Value| record.with(json!({"metadata": {"managedFields": null}}));
        world.list(API_VERSION, kind).into_iter().map(bare).collect()
    };
    std::fs::create_dir_all(&folder).unwrap();
    for (name, values) in [
        ("compositions", records("Composition")),
        ("slices", records("ResourceSlice")),
        ("objects", objects.collect()),
        ("messages", Vec::from_iter(messages)),
    ] {
        let lines: Vec<_> = values.iter().map(Value::to_string).collect();
        std::fs::write(folder.join(name).with_extension("json"), format!("[\n{}\n]\n", lines.join(",\n"))).unwrap();
    }
}
