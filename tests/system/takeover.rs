//! A cluster as Eno leaves it.

use rondo_api::{API_VERSION, keys};
use rondo_devcluster::{ControlPlane, Options};

use crate::support::*;

const THEN: &str = "2024-05-06T07:08:09Z";

/// Stores a Composition and its slice as Eno does, and applies the objects as Eno does. `pending` is a tombstone.
fn as_eno_leaves_it<'a>(world: &'a World, name: &str, objects: &[&Value], pending: Option<&Value>) -> App<'a> {
    let objects: Vec<Value> = objects.iter().map(|object| (*object).clone().within(&world.namespace)).collect();
    let pending = pending.map(|object| object.clone().within(&world.namespace));
    let mut app = world.app(name).input("config", json!({}));
    app.composition["metadata"]["finalizers"] = json!([keys::FINALIZER]);
    app.function(json!({"image": "none", "command": ["echo", resource_list(&objects.iter().collect::<Vec<_>>())]}));
    for object in objects.iter().chain(&pending) {
        world.apply_as("eno", &object.clone().with(json!({"metadata": {"annotations": null}})));
    }

    let owner = json!({"apiVersion": API_VERSION, "kind": "Composition", "name": name, "uid": app.get().uid(), "controller": true, "blockOwnerDeletion": true});
    let manifests = objects.iter().map(|object| json!({"manifest": object.to_string()}));
    let manifests: Vec<_> = manifests
        .chain(pending.iter().map(|object| json!({"manifest": object.to_string(), "deleted": true})))
        .collect();
    let slice = object(API_VERSION, "ResourceSlice", &format!("{name}-x7k2p"));
    world.create_as(
        "eno-executor",
        &slice.clone().with(json!({"metadata": {"ownerReferences": [owner], "finalizers": pending.as_ref().map(|_| [keys::FINALIZER])}, "spec": {"resources": manifests}})),
    );
    let states: Vec<_> = objects
        .iter()
        .map(|_| json!({"reconciled": true, "ready": THEN}))
        .chain(pending.iter().map(|_| json!({})))
        .collect();
    world.set_status(&slice, json!({"resources": states}));

    let inputs =
        json!([{"key": "config", "resourceVersion": world.live(&kv("config", ""))["metadata"]["resourceVersion"]}]);
    let done = pending.is_none().then_some(THEN);
    let current = json!({
        "uuid": format!("{name}-uuid"), "observedCompositionGeneration": 1, "observedSynthesizerGeneration": 1, "attempts": 1,
        "initialized": THEN, "synthesized": THEN, "reconciled": done, "ready": done,
        "resourceSlices": [{"name": slice.name()}], "inputRevisions": inputs,
    });
    let word = if pending.is_none() { "Ready" } else { "Reconciling" };
    world.set_status(
        &app.composition,
        json!({"currentSynthesis": current, "inputRevisions": inputs, "simplified": {"status": word}}),
    );
    app
}

#[test]
fn rondo_finishes_enos_jobs_and_touches_nothing_that_was_ready() {
    let plane = ControlPlane::start(programs(), Options { audit: true, controllers: false }).unwrap();
    let world = World::on_own_plane(&plane);
    // Eno's own CRDs where they are to be had; Rondo's store the same.
    for crd in rondo_api::crds() {
        let enos = sample(&format!("eno-crds/eno.azure.io_{}.yaml", crd["spec"]["names"]["plural"].as_str().unwrap()));
        world.define(&enos.map_or(crd, |text| parse(&text).remove(0)));
    }
    world.apply(&kv("config", "1"));
    let (calm, timed, login) = (
        kv("calm", "1").gated(),
        kv("timed", "1").note(keys::RECONCILE_INTERVAL, "1s"),
        secret("login", json!({"a": "value", "b": "value"})),
    );
    let ready = as_eno_leaves_it(&world, "ready", &[&calm, &timed, &login], None);
    let midway = as_eno_leaves_it(&world, "midway", &[&kv("midway", "1")], None);
    world.edit(&midway.synthesizer, json!({"spec": {"command": ["echo", kv("midway", "2").to_string()]}}));
    let in_flight = json!({"uuid": "in-flight", "observedCompositionGeneration": 1, "initialized": THEN, "attempts": 1, "inputRevisions": midway.current()["inputRevisions"]});
    world.set_status(
        &midway.composition,
        json!({"inFlightSynthesis": in_flight, "simplified": {"status": "Synthesizing"}}),
    );
    let pruning = as_eno_leaves_it(&world, "pruning", &[&kv("stays", "1")], Some(&kv("tombstone", "1")));
    // Eno stores values that Rondo refuses, and takes them to mean "off".
    let (doomed, unclear) =
        (kv("doomed", "1").note(keys::REPLACE, "True"), kv("unclear", "1").note(keys::DELETION_STRATEGY, "orphaned"));
    let deleting = as_eno_leaves_it(&world, "deleting", &[&doomed, &unclear], None);
    let restarted =
        json!({"uuid": "for-deletion", "observedCompositionGeneration": 2, "reconciled": null, "ready": null});
    world.set_status(&deleting.delete().composition, json!({"currentSynthesis": restarted}));
    let untouched = || {
        [
            ready.get(),
            ready.slices().remove(0),
            world.live(&ready.synthesizer),
            world.live(&calm),
            world.live(&timed),
            world.live(&login),
            world.live(&kv("stays", "")),
        ]
    };
    let before = untouched();

    rondo_api::crds().iter().for_each(|crd| world.define(crd));
    wait("the new schema", || {
        world.set_status(&midway.composition, json!({"observedGeneration": 1}))["status"]["observedGeneration"] == 1
    });
    world.start(&[]);
    assert_eq!(midway.ready()["currentSynthesis"]["uuid"], "in-flight");
    assert_eq!(world.live(&kv("midway", ""))["data"]["k"], "2");
    assert_eq!(pruning.ready()["currentSynthesis"]["uuid"], "pruning-uuid");
    deleting.gone();
    assert!(!world.exists(&kv("tombstone", "")) && !world.exists(&doomed) && world.exists(&unclear));
    wait("two comparisons at the interval", || {
        world.requests().iter().filter(|request| request.name == "timed" && request.dry_run).count() > 1
    });
    assert_eq!(untouched(), before);
    assert!(world.heard("event.dispatched").is_empty());

    world.edit(&timed, json!({"data": {"k": "by hand"}}));
    world.until(&timed, |live| live["data"]["k"] == "1");
    let smaller = resource_list(&[&timed, &secret("login", json!({"a": "value"}))]);
    world.edit(&ready.synthesizer, json!({"spec": {"command": ["echo", smaller]}}));
    ready.ready();
    assert!(!world.exists(&calm) && world.live(&login).marked());
    assert_eq!(world.live(&login)["data"], json!({"a": base64("value")}));
}

#[test]
fn a_tombstone_of_enos_spares_an_object_that_eno_never_wrote() {
    let world = World::idle();
    world.apply(&kv("config", "1"));
    let theirs = kv("theirs", "1");
    let app = as_eno_leaves_it(&world, "app", &[], Some(&theirs));
    world.delete(&theirs);
    world.apply(&theirs);
    world.set_status(&app.composition, json!({"currentSynthesis": {"podCreation": THEN}}));
    world.start(&[]);
    assert_eq!(app.ready()["currentSynthesis"]["podCreation"], THEN);
    assert!(world.exists(&theirs));
}
