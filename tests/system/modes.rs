//! Eno's ways of writing an object.

use rondo_api::keys;

use crate::support::*;

#[test]
fn disabled_reconciliation_is_ready_without_the_object_and_deletes_cleanly() {
    let world = World::new();
    let absent = kv("absent", "1").note(keys::DISABLE_RECONCILIATION, "true");
    let unknown = widget("nowhere", "w").note(keys::DISABLE_RECONCILIATION, "true");
    let app = world.running(&[&absent, &unknown]);

    let state = app.states()[0].clone();
    assert_eq!(state["reconciled"], json!(true));
    assert_eq!(state["deleted"], json!(true));

    app.delete().gone();
    assert_eq!(world.written("configmaps"), [""; 0]);
}

#[test]
fn disabled_updates_still_create_and_delete() {
    let world = World::new();
    let app = world.app("app").noted(keys::DISABLE_UPDATES, "true");
    app.emit(&[&kv("a", "first"), &kv("b", "first").note(keys::DISABLE_UPDATES, "")]).ready();

    app.emit(&[&kv("a", "second"), &kv("b", "second").note(keys::DISABLE_UPDATES, "")]).ready();
    let a = kv("a", "");
    let b = kv("b", "");
    assert_eq!([&a, &b].map(|one| world.live(one)["data"]["k"].take()), ["first", "second"]);

    world.delete(&a);
    world.until(&a, |live| live["data"]["k"] == "second");

    app.delete().gone();
    assert!(!world.exists(&a));
}

#[test]
fn replace_drops_foreign_keys_at_each_synthesis_and_keeps_the_uid() {
    let world = World::new();
    let a = kv("a", "1").note(keys::REPLACE, "true");
    let app = world.running(&[&a]);

    let uid = world.edit(&a, json!({"data": {"foreign": "x"}})).uid();
    app.resynthesize();
    assert_eq!(world.live(&a)["data"], json!({"k": "1"}));
    assert_eq!(world.live(&a).uid(), uid);

    let writes = world.written("configmaps").len();
    app.resynthesize();
    assert_eq!(world.written("configmaps").len(), writes);
}

#[test]
fn an_interval_repairs_even_where_drift_is_ignored() {
    let world = World::with(&["--drift=ignore", "--default-reconcile-interval=1s"]);
    let a = kv("a", "1");
    let never = kv("never", "1").note(keys::USE_DEFAULT_RECONCILE_INTERVAL, "");
    let own = kv("own", "1").note(keys::USE_DEFAULT_RECONCILE_INTERVAL, "").note(keys::RECONCILE_INTERVAL, "1ms");
    let app = world.app("app").noted(keys::USE_DEFAULT_RECONCILE_INTERVAL, "true");
    app.emit(&[&a, &never, &own]).ready();

    world.delete(&never);
    for _ in 0..2 {
        world.delete(&a);
        world.edit(&own, json!({"data": {"k": "by hand"}}));
        world.until(&a, |_| true);
        world.until(&own, |live| live["data"]["k"] == "1");
    }

    assert!(!world.exists(&never));
}

#[test]
fn without_server_side_apply_fields_are_dropped_and_drift_is_repaired() {
    let world = World::with(&["--disable-ssa"]);
    let a = map("a", json!({"kept": "1", "dropped": "1"}));
    let app = world.running(&[&a]);

    world.edit(&a, json!({"data": {"foreign": "x"}}));
    app.emit(&[&map("a", json!({"kept": "1"}))]).ready();
    assert_eq!(world.live(&a)["data"], json!({"kept": "1", "foreign": "x"}));

    world.edit(&a, json!({"data": {"kept": "by hand"}}));
    let live = world.until(&a, |live| live["data"]["kept"] == "1");
    assert!(live["metadata"]["managedFields"].as_array().unwrap().iter().all(|entry| entry["operation"] == "Update"));

    world.start(&[]);
    app.emit(&[&map("a", json!({"new": "1"}))]).ready();
    assert_eq!(world.live(&a)["data"], json!({"new": "1", "foreign": "x"}));
}

#[test]
fn a_dropped_field_goes_although_somebody_else_took_it_over() {
    let world = World::with(&["--drift=ignore"]);
    let a = map("a", json!({"kept": "1", "dropped": "1"}));
    let app = world.running(&[&a]);
    world.edit(&a, json!({"data": {"dropped": "taken", "foreign": "x"}}));
    app.nudge();

    app.emit(&[&map("a", json!({"kept": "1"}))]).ready();
    assert_eq!(world.live(&a)["data"], json!({"kept": "1", "foreign": "x"}));
}

#[test]
fn a_legacy_managers_fields_migrate() {
    let world = World::with(&["--migrating-field-managers=legacy", "--migrating-fields=data"]);
    world.create_as("legacy", &map("a", json!({"kept": "1", "stale": "1"})));
    let a = map("a", json!({"kept": "1"}));

    world.running(&[&a]);
    let live = world.live(&a);
    assert_eq!(live["data"], a["data"]);
    assert!(!managed_by(&live, "legacy"));
    assert!(rondo_objects::fields::holds(rondo_manifest::marks::managed_fields(&live), "eno", &["data", "kept"]));

    world.write(rondo_cluster::Verb::Merge, world.path(&a), "legacy", &json!({"data": {"late": "1"}})).unwrap();
    world.app("app").resynthesize();
    assert_eq!(world.live(&a)["data"], a["data"]);
}
