//! When objects are ready, and what waits for that.

use rondo_api::keys;

use crate::support::*;

#[test]
fn a_group_waits_until_a_watch_shows_that_the_one_before_is_ready() {
    // With polling out of reach, only a watch can wake it.
    let world = World::with(&["--readiness-poll-interval=1h"]);
    let workload = deployment("web", "one");
    let app = world.app("app");

    app.emit(&[&workload, &kv("gate", "1").gated()]).is("Reconciling", "/gate: ");
    assert!(!world.exists(&workload), "ConfigMaps are in group -100");

    world.open_gate("gate");
    app.ready();
    assert!(world.exists(&workload));
}

#[test]
fn automatic_health_follows_the_status_of_a_deployment() {
    let world = World::new();
    let web = deployment("web", "one");
    let app = world.app("app").noted(keys::HEALTH, "auto");
    app.emit(&[&web, &kv("a", "1")]).is("NotReady", "Deployment");

    world.set_status(&web, deployment_status(true));

    app.ready();
}

#[test]
fn fail_open_swallows_a_refusal() {
    let world = World::with(&["--fail-open"]);

    world.running(&[&invalid("a")]);

    assert!(!world.exists(&invalid("a")));
}

#[test]
fn a_referred_object_is_waited_for_and_left_as_it_is() {
    let world = World::new();
    let app = world.app("app");
    app.emit(&[&kv("theirs", "ignored").note(keys::LIFECYCLE, "referred")]).is("Reconciling", "it is referred to");

    let theirs = world.apply(&kv("theirs", "own"));
    app.ready();
    app.delete().gone();

    assert_eq!(world.live(&theirs), theirs);
}

#[test]
fn an_error_after_the_first_success_shows() {
    let world = World::new();
    let elsewhere = Kube::new(plane(), &world.unique("elsewhere"));
    let a = kv("a", "1").within(&elsewhere.namespace);
    let app = world.running(&[&a]);

    world.delete(&namespace(&elsewhere.namespace));
    assert_has(&app.fails(&format!("ConfigMap {}/a", elsewhere.namespace)), "namespace");

    world.until_gone(&namespace(&elsewhere.namespace));
    world.apply(&namespace(&elsewhere.namespace));
    app.ready();
    assert!(world.exists(&a));
}

#[test]
fn what_has_failed_for_good_stalls_until_it_is_tried_again() {
    let world = World::new();
    let migrate = job("migrate", "one").note(keys::READINESS, "has(self.status.succeeded)");
    let app = world.app("app").noted(keys::HEALTH, "auto");
    app.emit(&[&migrate]).is("NotReady", "migrate");

    world.set_status(&migrate, job_failure());
    let status = app.stalls("migrate: it has failed: BackoffLimitExceeded");
    assert_eq!(status["conditions"][2]["reason"], "ObjectFailed");
    world.event("failed", "it has failed");
    wait("a Kubernetes Event", || world.list("v1", "Event").iter().any(|event| event["reason"] == "ObjectFailed"));

    let waited = world.command(&["synthesize", "-n", &world.namespace, "app", "--wait"]).output().unwrap();
    assert_has(&String::from_utf8_lossy(&waited.stderr), "app: Job");
    assert!(!waited.status.success());

    world.delete(&migrate);
    assert!(app.is("NotReady", keys::READINESS)["simplified"]["error"].is_null());
}

#[test]
fn errors_give_no_namespace_to_what_has_none() {
    let world = World::new();
    world.define(&widget_crd(&world.namespace).with(json!({"spec": {"scope": "Cluster"}})));
    let app = world.app("app");
    app.emit(&[&namespace("a.b")]).stalls("Namespace a.b: ");
    app.emit(&[&widget(&world.namespace, "Upper")]).stalls("Widget Upper: ");
}
