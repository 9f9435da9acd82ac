//! `dependsOn`.

use crate::support::*;

#[test]
fn a_composition_waits_until_its_dependency_exists_and_is_ready() {
    let world = World::new();
    let app = world.app("app").spec(json!({"dependsOn": [{"name": "db"}]}));
    let db = world.app("db");

    let status = app.emit(&[]).is("WaitingOnDependencies", "db does not exist");
    let blocker = json!({"name": "db", "namespace": world.namespace, "reason": "DependencyNotFound"});
    let blocked = json!({"blocked": true, "reason": "WaitingOnDependencies", "blockedBy": [blocker]});
    assert_eq!(status["dependencyStatus"], blocked);

    db.emit(&[&kv("gate", "1").gated()]).is("NotReady", "");
    app.is("WaitingOnDependencies", "db is not ready");

    world.open_gate("gate");
    assert!(app.ready().get("dependencyStatus").is_none());
}

#[test]
fn a_dependency_in_the_namespace_of_another_shard_is_watched_and_outlives_its_dependent() {
    let ours = World::new();
    let theirs = World::new();
    let app = ours.app("app").spec(json!({"dependsOn": [{"name": "app", "namespace": theirs.namespace}]}));

    app.emit(&[]).is("WaitingOnDependencies", &theirs.namespace);
    let dependency = theirs.running(&[]);
    app.ready();

    dependency.delete().is("WaitingOnDependents", &ours.namespace);
    app.delete();
    dependency.gone();
}
