//! Whose an object is.

use rondo_api::keys;

use crate::support::*;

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
    world.start(&["--roles=watcher,synthesizer,slicer"]);
    for value in ["2", "3"] {
        app.emit(&names.map(|name| map(name, json!({"kept": value}))).each_ref()).is("Reconciling", "");
    }
    world.start(&[]);
    app.ready();
    for was in &before {
        assert_eq!((world.live(was)["data"].take(), world.live(was).uid()), (json!({"kept": "3"}), was.uid()));
    }
    app.delete().gone();
    assert!(before.iter().all(|was| !world.exists(was)));
}

#[test]
fn copies_of_our_marks_and_objects_that_were_never_applied_survive() {
    let world = World::new();
    let (a, gate, never) = (kv("a", "1"), kv("gate", "1").gated(), kv("never", "1").group(1));
    world.apply(&kv("never", "theirs"));
    let app = world.app("app");
    app.emit(&[&a, &gate, &never]).is("Reconciling", "gate");
    let meta = world.live(&a)["metadata"].take();
    let copy = |name: &str, more: Value| {
        world.create_as(
            "copier",
            &kv(name, "1")
                .with(json!({"metadata": {"labels": meta["labels"], "annotations": meta["annotations"]}}))
                .with(more),
        )
    };
    let copies =
        [copy("copy", json!({})), copy("deep-copy", json!({"metadata": {"managedFields": meta["managedFields"]}}))];
    app.emit(&[]).ready();
    app.delete().gone();
    assert!(copies.iter().all(|copy| world.live(copy) == *copy) && world.exists(&never) && !world.exists(&a));
}

#[test]
fn an_object_that_somebody_recreated_is_not_pruned() {
    let world = World::new();
    let a = kv("a", "1");
    let app = world.running(&[&a]);
    world.start(&["--roles=watcher,synthesizer,slicer"]);
    app.emit(&[]).is("Reconciling", "");
    world.delete(&a);
    let theirs = world.apply(&a);
    world.start(&[]);
    app.ready();
    assert_eq!(world.live(&a), theirs);
}

#[test]
fn an_object_that_is_wanted_again_always_changes() {
    let world = World::new();
    let objects = [kv("a", "1"), kv("frozen", "1").note(keys::DISABLE_UPDATES, "true")];
    let app = world.running(&objects.each_ref());
    let before = objects.each_ref().map(|object| world.live(object));
    world.start(&["--roles=watcher,synthesizer,slicer"]);
    app.emit(&[]).is("Reconciling", "");
    app.emit(&objects.each_ref()).is("Reconciling", "");
    world.start(&[]);
    app.ready();
    // So a delete with the old resourceVersion, from an applier that stalled, fails.
    assert!(before.iter().all(|was| world.live(was).uid() == was.uid() && world.live(was).version() > was.version()));
}

#[test]
fn a_stale_appliers_write_is_undone_even_where_drift_is_ignored() {
    let world = World::with(&["--drift=ignore"]);
    let (a, pruned) = (kv("a", "old"), kv("pruned", "1"));
    let app = world.running(&[&a, &pruned]);
    let as_applied = |object: &Value| {
        let meta = world.live(object)["metadata"].take();
        object.clone().with(json!({"metadata": {"labels": meta["labels"], "annotations": meta["annotations"]}}))
    };
    let late = [as_applied(&a), as_applied(&pruned)];
    app.emit(&[&kv("a", "new")]).ready();
    late.iter().for_each(|write| drop(world.apply_as("eno", write)));
    world.until(&a, |live| live["data"]["k"] == "new");
    world.until_gone(&pruned);
}

#[test]
fn a_shared_object_changes_hands_with_no_gap_and_no_flapping() {
    let world = World::new();
    let shared = kv("shared", "1");
    let (first, second, third) = (world.running(&[&shared]), world.app("second"), world.app("third"));
    let uid = world.live(&shared).uid();
    let owner = |name: &str| {
        world.until(&shared, |live| {
            live["metadata"]["annotations"][keys::OWNER] == format!("{}/{name}", world.namespace)
        })
    };
    second.emit(&[&shared]).ready();
    third.emit(&[&kv("shared", "other")]).fails(&format!("Composition {}/app owns it", world.namespace));
    let settled = owner("app");
    [&first, &second, &third].into_iter().for_each(App::nudge);
    assert_eq!(world.live(&shared), settled);

    third.delete().gone();
    first.emit(&[]).ready();
    assert_eq!(owner("second").uid(), uid);
    second.ready();
    first.emit(&[&kv("shared", "2")]).fails("second owns it");
    second.annotate(keys::DISABLE_RECONCILIATION, "true");
    first.ready();
    assert_eq!((owner("app").uid(), world.live(&shared)["data"]["k"].take()), (uid, "2".into()));
    first.delete().gone();
    assert!(!world.exists(&shared));
}

#[test]
fn owner_references_are_set_only_where_kubernetes_allows_them() {
    let world = World::new();
    let elsewhere = Kube::new(plane(), &world.unique("elsewhere"));
    let (near, far, global) =
        (kv("near", "1"), kv("far", "1").within(&elsewhere.namespace), namespace(&world.unique("global")));
    let app = world.app("app").noted(keys::OWNER_REFERENCE, "true");
    app.emit(&[&near, &far, &global]).ready();
    let owners = [&near, &far, &global]
        .map(|object| world.live(object)["metadata"]["ownerReferences"].pointer("/0/uid").cloned().unwrap_or_default());
    assert_eq!(owners, [app.get().uid().into(), Value::Null, Value::Null]);
    world.edit(&near, json!({"metadata": {"annotations": {keys::PRUNE: "false"}}}));
    app.delete().gone();
    assert!(world.live(&near)["metadata"]["ownerReferences"].is_null());
}

#[test]
fn two_compositions_can_swap_objects() {
    let world = World::new();
    let (first, second) = (world.running(&[&kv("x", "first")]), world.app("second"));
    second.emit(&[&kv("y", "second")]).ready();
    // Both syntheses are in place before either is applied.
    world.start(&["--roles=watcher,synthesizer,slicer"]);
    first.emit(&[&kv("y", "first")]).is("Reconciling", "");
    second.emit(&[&kv("x", "second")]).is("Reconciling", "");
    world.start(&[]);
    first.ready();
    second.ready();
    assert_eq!(["x", "y"].map(|name| world.live(&kv(name, ""))["data"]["k"].take()), ["second", "first"]);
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
