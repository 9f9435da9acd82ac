//! Symphonies.

use rondo_api::{API_VERSION, keys};
use rondo_objects::json::text;

use crate::support::*;

/// A variation whose Synthesizer outputs these objects.
fn variation(world: &World, name: &str, objects: &[&Value]) -> Value {
    let synthesizer =
        world.apply(&world.app(name).synthesizer.with(json!({"spec": {"template": resource_list(objects)}})));
    json!({"synthesizer": {"name": synthesizer.name()}})
}

/// Applies the Symphony `all` with these variations, and waits until it is ready.
#[track_caller]
fn ready_with(world: &World, variations: Value) -> Value {
    let applied =
        world.apply(&object(API_VERSION, "Symphony", "all").with(json!({"spec": {"variations": variations}})));
    world.until(&applied, |live| {
        live["status"]["observedGeneration"] == applied["metadata"]["generation"] && live["status"]["ready"].is_string()
    })
}

#[test]
fn variations_come_in_order_and_go_with_their_objects() {
    let world = World::new();
    let db = kv("db", "1").gated();
    let web = kv("web", "1");
    let first = variation(&world, "db", &[&db]).with(json!({"labels": {"tier": "data"}}));
    let second = variation(&world, "web", &[&web]).with(json!({"dependsOn": [{"synthesizer": world.unique("db")}]}));
    let optional = json!({"synthesizer": {"name": world.unique("missing")}, "optional": true});
    let variations = json!([second, first, optional]);
    world.apply(&object(API_VERSION, "Symphony", "all").with(json!({"spec": {"variations": variations}})));
    let waits = |member: &Value| member["status"]["dependencyStatus"]["blockedBy"][0]["reason"] == "DependencyNotReady";
    wait("web to wait for db", || world.exists(&db) && world.list(API_VERSION, "Composition").iter().any(waits));
    assert!(!world.exists(&web));

    world.open_gate("db");
    ready_with(&world, variations);
    let members = world.list(API_VERSION, "Composition");
    assert_eq!(members.len(), 3);
    assert_eq!(members[0]["metadata"]["labels"]["tier"], "data");

    ready_with(&world, json!([first]));
    world.until_gone(&web);
    wait("one Composition", || world.list(API_VERSION, "Composition").len() == 1);
}

#[test]
fn deleting_a_symphony_leaves_its_objects_needs_no_applier_and_a_new_one_adopts_them() {
    let world = World::new();
    let a = kv("a", "1");
    let variations = json!([variation(&world, "one", &[&a])]);
    let symphony = ready_with(&world, variations.clone());
    let before = world.live(&a);

    world.start(&["--roles=watcher"]);
    world.delete(&symphony);
    world.until_gone(&symphony);
    wait("the slices to go", || world.list(API_VERSION, "ResourceSlice").is_empty());
    assert_eq!(world.live(&a), before);

    world.start(&[]);
    ready_with(&world, variations);
    let after = world.live(&a);
    assert_eq!(after.uid(), before.uid());
    assert_ne!(after["metadata"]["labels"][keys::SET], before["metadata"]["labels"][keys::SET]);
}

#[test]
fn an_annotation_that_moves_between_variations_moves_the_object() {
    let world = World::new();
    let only_if_active = json!([{
        "path": format!("self.metadata.annotations[\"{}\"]", keys::DISABLE_RECONCILIATION),
        "value": "true",
        "condition": "!('active' in composition.metadata.annotations)",
    }]);
    let [blue, green] = ["blue", "green"]
        .map(|name| variation(&world, name, &[&kv("shared", name).overridden(only_if_active.clone())]));

    let mut uids = Vec::new();
    for (active, values) in [("blue", ["yes", ""]), ("green", ["", "yes"]), ("blue", ["yes", ""])] {
        let noted = |variation: &Value, value| variation.clone().with(json!({"annotations": {"active": value}}));
        ready_with(&world, json!([noted(&blue, values[0]), noted(&green, values[1])]));
        uids.push(world.until(&kv("shared", ""), |live| live["data"]["k"] == active).uid());
    }
    assert!(uids.iter().all(|uid| *uid == uids[0]));
}

#[test]
fn a_composition_whose_symphony_is_gone_can_be_let_go_at_once() {
    let world = World::new();
    let a = kv("a", "1");
    let app = world.running(&[&a]);
    world.start(&["--roles=watcher"]);
    app.delete().is("Deleting", "");
    let owner =
        json!({"apiVersion": API_VERSION, "kind": "Symphony", "name": "gone", "uid": "gone", "controller": true});

    let annotations = json!({keys::FORCE_DELETE_WHEN_SYMPHONY_GONE: "true"});
    world.edit(&app.composition, json!({"metadata": {"ownerReferences": [owner], "annotations": annotations}}));

    app.gone();
    assert!(world.exists(&a));
}

#[test]
fn a_composition_that_the_server_refuses_shows_in_the_symphony() {
    let world = World::new();
    let fine = variation(&world, "one", &[]);
    let symphony = ready_with(&world, json!([fine]));

    let malformed = fine.clone().with(json!({"labels": {"l": "not a label"}}));
    world.edit(&symphony, json!({"spec": {"variations": [malformed]}}));
    let refused = world.until(&symphony, |live| text(live, "/status/error").contains("not a label"));
    assert!(refused["status"]["ready"].is_null());

    world.edit(&symphony, json!({"spec": {"variations": [fine]}}));
    world.until(&symphony, |live| live["status"]["ready"].is_string() && live["status"]["error"].is_null());
}

#[test]
fn a_composition_that_has_lost_its_symphony_leaves_its_objects() {
    let world = World::new();
    let a = kv("a", "1");
    let app = world.running(&[&a]);

    world.stop();
    app.delete();
    let owner =
        json!({"apiVersion": API_VERSION, "kind": "Symphony", "name": "restored", "uid": "old", "controller": true});
    world.edit(&app.composition, json!({"metadata": {"ownerReferences": [owner]}}));
    world.start(&[]);

    app.gone();
    assert!(!world.live(&a).marked());
}

#[test]
fn variations_share_settings_and_a_cycle_among_them_is_reported() {
    let world = World::new();
    let named = |name: &str| json!({"synthesizer": {"name": name}});
    let env = |name, value| json!({"name": name, "value": value});
    let variations = json!([
        named("own").with(json!({"synthesisEnv": [env("A", "own")]})),
        named("loop").with(json!({"dependsOn": [{"synthesizer": "loop"}]}))
    ]);
    let spec = json!({
        "variations": variations,
        "synthesisEnv": [env("A", "shared"), env("B", "shared")],
        "bindings": [{"key": "k", "resource": {"name": "n"}}],
    });

    let symphony = world.apply(&object(API_VERSION, "Symphony", "all").with(json!({"spec": spec})));

    world.until(&symphony, |live| live["status"]["error"] == "variation loop depends on a cycle: loop -> loop");
    let members = world.list(API_VERSION, "Composition");
    assert_eq!(members.len(), 1);
    assert_eq!(members[0]["spec"]["bindings"], spec["bindings"]);
    assert_eq!(members[0]["spec"]["synthesisEnv"], json!([env("A", "own"), env("B", "shared")]));
}
