//! `dependsOn`.

use crate::support::*;

fn needing<'a>(world: &'a World, name: &str, other: &str) -> App<'a> {
    world.app(name).spec(json!({"dependsOn": [{"name": other}]}))
}

#[test]
fn a_composition_waits_until_its_dependency_exists_and_is_ready() {
    let world = World::new();
    let (app, gate) = (needing(&world, "app", "db"), kv("gate", "1").gated());
    let status = app.emit(&[]).is("WaitingOnDependencies", "db does not exist");
    let blocker = json!({"name": "db", "namespace": world.namespace, "reason": "DependencyNotFound"});
    assert_eq!(
        status["dependencyStatus"],
        json!({"blocked": true, "reason": "WaitingOnDependencies", "blockedBy": [blocker]})
    );
    world.app("db").emit(&[&gate]).is("NotReady", "");
    app.is("WaitingOnDependencies", "db is not ready");
    world.edit(&gate, json!({"data": {"ready": "yes"}}));
    assert!(app.ready().get("dependencyStatus").is_none());
}

#[test]
fn a_cycle_is_reported_to_all_above_it_and_can_be_broken_or_deleted() {
    let world = World::new();
    let (a, b, above) = (needing(&world, "a", "b"), needing(&world, "b", "a"), needing(&world, "above", "a"));
    for app in [&above, &a, &b] {
        app.emit(&[]);
    }
    for app in [&above, &a, &b] {
        assert_eq!(
            app.is("CircularDependency", "->")["dependencyStatus"],
            json!({"blocked": true, "reason": "CircularDependency"})
        );
    }
    world.edit(&b.composition, json!({"spec": {"dependsOn": null}}));
    above.ready();
    world.edit(&b.composition, json!({"spec": {"dependsOn": [{"name": "a"}]}}));
    [&a, &b, &above].map(App::delete).into_iter().for_each(App::gone);
}

#[test]
fn deletion_goes_in_reverse_order_also_across_a_restart() {
    let world = World::new();
    let (db, app, top) = (world.app("db"), needing(&world, "app", "db"), needing(&world, "top", "app"));
    for (one, name) in [(&db, "db"), (&app, "app"), (&top, "top")] {
        one.emit(&[&kv(name, "1")]).ready();
    }
    db.delete().is("WaitingOnDependents", "app depends on this one");
    world.stop();
    app.delete();
    world.start(&[]);
    assert_eq!(
        app.is("WaitingOnDependents", "top")["dependencyStatus"]["blockedBy"][0]["reason"],
        "DependentNotDeleted"
    );
    assert!(world.exists(&kv("db", "")) && world.exists(&kv("app", "")));
    top.delete();
    db.gone();
    assert_eq!(world.written("configmaps")[3..], ["top", "app", "db"]);
}

#[test]
fn a_dependency_may_be_in_another_namespace_and_shard() {
    let (ours, theirs) = (World::new(), World::new());
    let app = ours.app("app").spec(json!({"dependsOn": [{"name": "app", "namespace": theirs.namespace}]}));
    app.emit(&[]).is("WaitingOnDependencies", &theirs.namespace);
    let dependency = theirs.running(&[]);
    app.ready();
    dependency.delete().is("WaitingOnDependents", &ours.namespace);
    app.delete();
    dependency.gone();
}
