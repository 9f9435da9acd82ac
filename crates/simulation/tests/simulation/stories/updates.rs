//! Objects whose updates need special care.

use rondo_simulation::story::*;

#[test]
fn a_value_that_the_author_empties_is_emptied() {
    let world = World::new();
    let emptied = secret("login", json!({"k": ""}));
    let app = world.running(&[&secret("login", json!({"k": "value"}))]);

    app.emit(&[&emptied]).ready();

    assert_eq!(world.live(&emptied)["data"]["k"], "");
}

#[test]
fn a_job_that_was_seen_to_fail_stays_unready_when_it_is_removed() {
    let world = World::new();
    let once = job("once", "one").with(json!({"spec": {"ttlSecondsAfterFinished": 600}})).note(keys::HEALTH, "auto");
    let app = world.app("app");
    app.emit(&[&once]).is("NotReady", "");
    world.set_status(&once, job_failure());
    app.is("NotReady", "it has failed");

    world.delete(&once);

    app.is("NotReady", "its TTL has removed it");
    app.emit(&[&once, &kv("a", "1")]).is("NotReady", "its TTL has removed it");
    assert!(!world.exists(&once));
}

#[test]
fn what_a_controller_has_filled_in_is_no_drift() {
    let world = World::new();
    let tls = secret("tls", json!({"key": ""}));
    let app = world.running(&[&tls]);

    let filled = world.write_as("controller", Verb::Merge, &tls, json!({"data": {"key": "aXNzdWVk"}}));

    app.nudge().ready();
    assert_eq!(world.live(&tls)["data"], filled["data"]);
    assert!(world.events(EventType::Drifted).is_empty());
}

#[test]
fn a_job_that_its_ttl_has_removed_is_not_run_again() {
    let world = World::new();
    let once = job("once", "one").with(json!({"spec": {"ttlSecondsAfterFinished": 0}})).note(keys::HEALTH, "auto");
    let app = world.app("app");
    app.emit(&[&once]).is("NotReady", "");

    world.set_status(&once, job_success());
    world.delete(&once);
    app.ready();
    app.emit(&[&once, &kv("a", "1")]).ready();
    world.restart();
    app.resynthesize().ready();

    assert_eq!(world.written("jobs"), ["once"]);
}

#[test]
fn an_object_whose_immutable_field_changes_is_recreated_only_if_its_manifest_asks() {
    let world = World::new();
    let at = |address: &str| service("web").with(json!({"spec": {"clusterIP": address}}));
    let app = world.running(&[&at("10.0.0.1")]);

    app.emit(&[&at("10.0.0.2")]).stalls("recreate would delete and create it");
    assert!(world.deleted("services").is_empty());

    app.emit(&[&at("10.0.0.2").note(keys::ON_IMMUTABLE, "recreate")]).ready();
    assert_eq!(world.deleted("services"), ["web"]);
    assert_eq!(world.live(&service("web"))["spec"]["clusterIP"], "10.0.0.2");
}
