//! `dependsOn`.

use rondo_objects::selector::Shard;
use rondo_simulation::story::*;

fn depending_on<'a>(world: &'a World, name: &str, dependency: &str) -> App<'a> {
    world.app(name).spec(json!({"dependsOn": [{"name": dependency}]}))
}

#[test]
fn a_cycle_is_reported_to_all_above_it_and_can_be_broken_or_deleted() {
    let world = World::new();
    let a = depending_on(&world, "a", "b");
    let b = depending_on(&world, "b", "a");
    let above = depending_on(&world, "above", "a");

    for app in [&above, &a, &b] {
        app.emit(&[]);
    }
    for app in [&above, &a, &b] {
        let status = app.is("CircularDependency", "->");
        assert_eq!(status["dependencyStatus"], json!({"blocked": true, "reason": "CircularDependency"}));
    }

    b.edit_spec(json!({"dependsOn": null}));
    above.ready();

    b.edit_spec(json!({"dependsOn": [{"name": "a"}]}));
    for app in [&a, &b, &above] {
        app.delete();
    }
    for app in [&a, &b, &above] {
        app.gone();
    }
}

#[test]
fn deletion_goes_in_reverse_order_also_across_a_restart() {
    let world = World::new();
    let db = world.app("db");
    let app = depending_on(&world, "app", "db");
    let top = depending_on(&world, "top", "app");
    for one in [&db, &app, &top] {
        one.emit(&[&kv("$NAME", "1")]).ready();
    }
    world.forget_requests();

    db.delete().is("WaitingOnDependents", "app depends on this one");
    app.delete();
    world.restart();
    let status = app.is("WaitingOnDependents", "top");
    assert_eq!(status["dependencyStatus"]["blockedBy"][0]["reason"], "DependentNotDeleted");
    assert!(world.written("configmaps").is_empty());

    top.delete();
    db.gone();
    assert_eq!(world.written("configmaps"), ["top", "app", "db"]);
}

#[test]
fn a_dependency_may_be_in_another_namespace_and_shard() {
    let shard_of = |namespace: &str| Options {
        shard: Shard { namespace: Some(namespace.into()), ..Shard::default() },
        prefix: namespace.into(),
        ..Options::default()
    };
    let world = World::of_shards([shard_of(NAMESPACE), shard_of("far")]);
    world.create(&namespace("far"));
    let app = world.app("app").spec(json!({"dependsOn": [{"name": "db", "namespace": "far"}]}));
    let mut db = world.app("db");
    db.composition["metadata"]["namespace"] = "far".into();

    app.emit(&[]).is("WaitingOnDependencies", "far/db");
    db.emit(&[]).ready();
    app.ready();

    db.delete().is("WaitingOnDependents", "home/app");
    app.delete();
    db.gone();
}

#[test]
fn as_in_eno_a_dependency_whose_next_synthesis_fails_is_still_ready() {
    let world = World::new();
    let database = world.running(&[&kv("database", "1")]);
    database.function(&Function::Fail("a typo".into())).stalls("a typo");

    depending_on(&world, "shop", "app").emit(&[&kv("shop", "1")]).ready();
}
