//! Under `rondo.dev/health: auto`, an object that goes down shows until it recovers.

use rondo_simulation::story::*;

fn web() -> Value {
    deployment("web", "one").with(json!({"spec": {"replicas": 2}}))
}

fn set_available(world: &World, available: i64) {
    let conditions = json!([{"type": "Available", "status": if available == 2 { "True" } else { "False" }}]);
    let status = json!({
        "replicas": 2,
        "updatedReplicas": 2,
        "readyReplicas": available,
        "availableReplicas": available,
        "conditions": conditions,
    });
    world.set_status(&web(), status);
}

/// A ready Composition of the Deployment `web` and these objects.
fn running_web<'a>(world: &'a World, others: &[&Value]) -> App<'a> {
    let app = world.app("app").noted(keys::HEALTH, "auto");
    app.emit(&[&[&web()], others].concat()).settled();
    set_available(world, 2);
    app.ready();
    world.forget_requests();
    app
}

fn unready_pod(world: &World, reason: &str) -> Value {
    let pod = object("v1", "Pod", "web-1").with(json!({"metadata": {"labels": {"app": "web"}}}));
    world.apply(&pod);
    world.set_status(&pod, json!({"containerStatuses": [{"state": {"waiting": {"reason": reason}}}]}));
    pod
}

#[test]
fn an_outage_shows_until_it_ends_and_changes_nothing_else() {
    let world = World::new();
    let later = kv("later", "1").group(1);
    let app = running_web(&world, &[&later]);
    let ready_since = app.current()["ready"].clone();

    set_available(&world, 0);
    app.is("Unhealthy", "Deployment home/web: 0 of 2 pods are available");
    app.stalls("web");
    world.has_event(EventType::Failed, "0 of 2 pods");
    assert_eq!(app.current()["ready"], ready_since);

    world.delete(&later);
    world.settle();
    assert_eq!(world.value("later"), "1", "a later group is still repaired");
    world.app("dependent").spec(json!({"dependsOn": [{"name": "app"}]})).emit(&[]).ready();

    set_available(&world, 2);
    app.ready();
    assert!(world.written("deployments").is_empty());
}

#[test]
fn an_outage_that_began_while_rondo_was_down_shows() {
    let world = World::new();
    let app = running_web(&world, &[]);

    set_available(&world, 0);
    world.restart();

    app.is("Unhealthy", "web");
}

#[test]
fn a_pod_that_starts_is_no_outage_and_costs_no_write_until_it_crashes() {
    let world = World::new();
    let app = running_web(&world, &[]);

    unready_pod(&world, "ContainerCreating");
    set_available(&world, 1);
    world.run_for(Duration::from_secs(120));
    assert!(world.writes().is_empty(), "{:#?}", world.writes());

    // The Deployment's status is the same either way.
    unready_pod(&world, "CrashLoopBackOff");
    world.run_for(Duration::from_secs(6));
    assert_has(text(&app.get(), "/status/simplified/error"), "a pod is in CrashLoopBackOff");
}

#[test]
fn a_flapping_object_costs_one_write_in_five_seconds() {
    let world = World::new();
    running_web(&world, &[]);

    for tick in 0..200 {
        set_available(&world, tick % 2 * 2);
        world.run_for(Duration::from_millis(300));
    }

    let writes = world.written("compositions").len() + world.written("resourceslices").len();
    assert!((2..=12).contains(&writes), "{writes} writes in a minute");
}

#[test]
fn a_healthy_object_costs_no_request() {
    let world = World::new();
    running_web(&world, &[]);

    world.run_for(Duration::from_secs(3600));

    assert!(world.requests().is_empty(), "{:#?}", world.requests());
}

#[test]
fn without_automatic_health_readiness_lasts() {
    let world = World::new();
    let app = running_web(&world, &[]);
    set_available(&world, 0);
    app.is("Unhealthy", "web");

    app.annotate(keys::HEALTH, "none").ready();
}

#[test]
fn a_custom_resource_waits_for_the_ready_condition_that_its_crd_shows() {
    let world = World::new();
    let mut shown = widget_crd("shown");
    let column = json!({"name": "Ready", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"});
    shown["spec"]["versions"][0]["additionalPrinterColumns"] = json!([column]);
    world.apply(&shown);
    world.apply(&widget_crd("plain"));
    let database = widget("shown", "database");
    let says = |status| world.set_status(&database, json!({"conditions": [{"type": "Ready", "status": status}]}));

    let app = world.app("app").noted(keys::HEALTH, "auto");
    let status = app.emit(&[&database, &widget("plain", "rule")]).is("NotReady", "database: its controller has yet to");
    assert!(!text(&status, "/conditions/0/message").contains("rule"));

    says("True");
    app.ready();
    says("False");
    app.is("Unhealthy", "database: it is not ready");
}

#[test]
fn an_object_that_fails_open_is_no_outage_and_keeps_its_backoff() {
    let world = World::new();
    let optional = widget("absent", "monitor").note(keys::FAIL_OPEN, "true");
    let app = running_web(&world, &[&optional]);

    world.edit(&web(), json!({"metadata": {"labels": {"team": "a"}}}));
    app.ready();

    let reconciles = world.requests().iter().filter(|request| request.call.plural == "resourceslices").count();
    assert!(reconciles < 10, "{reconciles} reconciles in ten minutes");
}

#[test]
fn a_new_synthesis_does_not_hide_an_outage() {
    let world = World::new();
    let database = stateful_set(3, "one", "1Gi").with(json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}));
    let app = world.app("app").noted(keys::HEALTH, "auto");
    app.emit(&[&database]).is("Unhealthy", "0 of 3 pods");
    world.forget_requests();

    app.resynthesize().is("Unhealthy", "0 of 3 pods");

    assert!(world.events(EventType::Ready).is_empty());
}
