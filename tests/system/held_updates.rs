//! An object whose update is held back stays as it was.

use crate::support::*;

#[test]
fn a_held_object_is_repaired_as_last_applied_and_nothing_is_pruned_until_its_update_comes() {
    let world = World::new();
    let login = |password: &str| secret("login", json!({"password": password})).group(2);
    let old = kv("old", "1");
    let app = world.running(&[&login("first"), &old]);
    app.emit(&[&kv("gate", "1").gated().group(1), &login("second")]).is("Reconciling", "gate");

    world.start(&[]);
    world.delete(&login(""));
    assert_eq!(plain(&world.until_exists(&login("")), "password"), "first");
    assert!(world.exists(&old));

    world.open_gate("gate");
    app.ready();
    assert_eq!(plain(&world.live(&login("")), "password"), "second");
    assert!(!world.exists(&old));
}

#[test]
fn an_update_that_is_refused_changes_nothing_on_the_way() {
    let world = World::new();
    let pod = |containers: Value| json!({"spec": {"template": {"spec": {"containers": containers}}}});
    let both = json!([{"name": "main", "image": "one"}, {"name": "side", "image": "one"}]);
    let app = world.running(&[&deployment("web", "one").with(pod(both))]);
    let tuned = object("apps/v1", "Deployment", "web").with(pod(json!([{"name": "side", "workingDir": "/"}])));
    let before = world.apply_as("tuner", &tuned);

    app.emit(&[&deployment("web", "one").with(json!({"spec": {"replicas": -1}}))]).stalls("spec.replicas");
    app.nudge();

    assert_eq!(world.live(&tuned)["spec"], before["spec"]);
}
