//! Whose an object is.

use rondo_api::keys;

use crate::support::*;

/// With the labels and annotations of a live object.
fn with_marks_of(object: Value, live: &Value) -> Value {
    let metadata = &live["metadata"];
    object.with(json!({"metadata": {"labels": metadata["labels"], "annotations": metadata["annotations"]}}))
}

#[test]
fn objects_of_kubectl_helm_and_wrangler_are_adopted_and_dropped_fields_go() {
    let world = World::new();
    let full = |name: &str| map(name, json!({"kept": "1", "dropped": "1"}));
    let wrangled = full("wrangler")
        .with(json!({"metadata": {"labels": {"objectset.rio.cattle.io/hash": "abc"}}}))
        .note("objectset.rio.cattle.io/id", "web");
    let before = [
        world.create_as("kubectl-client-side-apply", &full("kubectl")),
        world.apply_as("helm", &full("helm")),
        world.create_as("rancher", &wrangled),
    ];
    let names = ["kubectl", "helm", "wrangler"];
    let app = world.running(&names.map(full).each_ref());
    world.event("applied", "3 adopted");
    assert!(!world.live(&wrangled).to_string().contains("cattle.io"), "wrangler would prune it");

    // The synthesis in between is never applied, so the previous manifest does not tell what was dropped.
    world.start_without_applier();
    for value in ["2", "3"] {
        app.emit(&names.map(|name| map(name, json!({"kept": value}))).each_ref()).is("Reconciling", "");
    }
    world.start(&[]);
    app.ready();
    for original in &before {
        let live = world.live(original);
        assert_eq!(live["data"], json!({"kept": "3"}));
        assert_eq!(live.uid(), original.uid());
    }

    app.delete().gone();
    assert!(before.iter().all(|original| !world.exists(original)));
}

#[test]
fn copies_of_our_marks_and_objects_that_were_never_applied_survive() {
    let world = World::new();
    let a = kv("a", "1");
    let never_applied = kv("never", "1").group(1);
    world.apply(&kv("never", "theirs"));
    let app = world.app("app");
    app.emit(&[&a, &kv("gate", "1").gated(), &never_applied]).is("Reconciling", "gate");

    let live = world.live(&a);
    let managed_fields = json!({"metadata": {"managedFields": live["metadata"]["managedFields"]}});
    let copy = world.create_as("copier", &with_marks_of(kv("copy", "1"), &live));
    let deep_copy = world.create_as("copier", &with_marks_of(kv("deep-copy", "1"), &live).with(managed_fields));
    app.emit(&[]).ready();
    app.delete().gone();

    assert_eq!(world.live(&copy), copy);
    assert_eq!(world.live(&deep_copy), deep_copy);
    assert!(world.exists(&never_applied) && !world.exists(&a));
}

#[test]
fn a_stale_appliers_write_is_undone_even_where_drift_is_ignored() {
    let world = World::with(&["--drift=ignore"]);
    let updated = kv("updated", "old");
    let pruned = kv("pruned", "1");
    let app = world.running(&[&updated, &pruned]);
    let stale_writes = [&updated, &pruned].map(|object| with_marks_of(object.clone(), &world.live(object)));
    app.emit(&[&kv("updated", "new")]).ready();

    for write in &stale_writes {
        world.apply_as("eno", write);
    }

    world.until_value("updated", "new");
    world.until_gone(&pruned);
}

#[test]
fn a_shared_object_changes_hands_and_goes_with_its_last_owner() {
    let world = World::new();
    let shared = kv("shared", "1");
    let first = world.running(&[&shared]);
    let second = world.app("second");
    second.emit(&[&shared]).ready();
    let uid = world.live(&shared).uid();

    first.emit(&[]).ready();
    let heir = format!("{}/second", world.namespace);
    let handed_over = world.until(&shared, |live| live["metadata"]["annotations"][keys::OWNER] == heir);
    assert_eq!(handed_over.uid(), uid);

    second.ready();
    second.delete().gone();
    assert!(!world.exists(&shared));
}

#[test]
fn owner_references_are_set_only_where_kubernetes_allows_them() {
    let world = World::new();
    let elsewhere = Kube::new(plane(), &world.unique("elsewhere"));
    let near = kv("near", "1");
    let far = kv("far", "1").within(&elsewhere.namespace);
    let global = namespace(&world.unique("global"));
    let owners_of = |object| world.live(object)["metadata"]["ownerReferences"].take();
    let app = world.app("app").noted(keys::OWNER_REFERENCE, "true");

    app.emit(&[&near, &far, &global]).ready();
    assert_eq!(owners_of(&near)[0]["uid"], app.get().uid());
    assert!(owners_of(&far).is_null() && owners_of(&global).is_null());

    world.edit(&near, json!({"metadata": {"annotations": {keys::PRUNE: "false"}}}));
    app.delete().gone();
    assert!(owners_of(&near).is_null());
}

#[test]
fn an_object_that_holds_its_own_port_is_adopted_in_every_mode() {
    let world = World::new();
    for (port, mode) in [(30021, "example.com/none"), (30022, keys::REPLACE), (30023, keys::DISABLE_UPDATES)] {
        let spec = json!({"spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}});
        let fixed = service(&format!("on-{port}")).with(spec);
        let uid = world.apply(&fixed).uid();

        world.running(&[&fixed.clone().note(mode, "true")]);

        assert!(world.live(&fixed).marked() && world.live(&fixed).uid() == uid);
    }
}
