//! Records what this release stores: it brings about each stored form and each sort of message, and saves them.

use rondo_api::API_VERSION;

use super::{KEY, folder};
use crate::charts::{at, chart_of, with_helm};
use crate::operations::file;
use crate::secrets::sealing_key;
use crate::slices::many;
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
    let world = with_helm(world);
    let print =
        |objects: &[&Value]| format!("cat {}", file(&world, &uuid::Uuid::new_v4().to_string(), resource_list(objects)));

    // Plain, sealed and compressed entries, a request, a drift, and a tombstone that the prune limit keeps in place.
    world.apply(&kv("config", "1"));
    let app = world.app("app").input("config", json!({}));
    let plain = kv("plain", "é \"<\n");
    let sealed = secret("sealed", json!({"k": "a value"}));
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

    world.app("packed").template(&many(401)).ready();
    let awaited = kv("awaited", "{{ await (lookup `v1` `ConfigMap` .Composition.metadata.namespace `none`).data }}");
    world.app("awaiting").emit(&[&awaited]).is("Reconciling", "awaits");
    let chart = chart_of(&[&kv("charted", "1"), &kv("hook", "1").note("helm.sh/hook", "pre-install")]);
    world.app("chart").function(at(&chart, "1")).ready();
    let template = secret("login", json!({"k": "{{ .Generated.password }}"})).to_string();
    world
        .app("generating")
        .function(json!({"generate": [{"key": "password"}], "rollout": {}, "template": template}))
        .ready();

    world.app("failing").template("{{ fail `on purpose` }}").fails("on purpose");
    world.app("waiting").input("absent", json!({})).emit(&[]).is("MissingInputs", "");
    world.publish("request.synthesize", json!({"synthesizer": "nobody"}));
    wait("the dead letter", || !world.heard("dead.").is_empty());
    world.stop();

    let objects = [world.list("v1", "ConfigMap"), world.list("v1", "Secret")].concat().into_iter();
    let is_sample = |object: &Value| !object.name().starts_with("many") || object.name() == "many400";
    let objects = objects.filter(Value::marked).filter(is_sample).map(|object| object.with(json!({"data": null})));
    let messages = world.bus.messages("").into_iter().filter(|message| message.payload.len() < 100_000).map(|message| {
        json!({"subject": message.subject.as_str(), "body": serde_json::from_slice::<Value>(&message.payload).unwrap()})
    });
    let records = |version, kind| {
        let bare = |record: Value| record.with(json!({"metadata": {"managedFields": null}}));
        world.list(version, kind).into_iter().map(bare).collect::<Vec<_>>()
    };
    let generates = |revision: &Value| revision["spec"]["source"]["generate"].is_array();

    std::fs::create_dir_all(&folder).unwrap();
    for (name, values) in [
        ("compositions", records(API_VERSION, "Composition")),
        ("slices", records(API_VERSION, "ResourceSlice")),
        ("revisions", Vec::from_iter(records("rondo.dev/v1", "SynthesizerRevision").into_iter().filter(generates))),
        ("generated", vec![world.live(&object("v1", "Secret", "generating-rondo-generated"))]),
        ("objects", objects.collect()),
        ("messages", Vec::from_iter(messages)),
    ] {
        let lines: Vec<_> = values.iter().map(Value::to_string).collect();
        std::fs::write(folder.join(name).with_extension("json"), format!("[\n{}\n]\n", lines.join(",\n"))).unwrap();
    }
}
