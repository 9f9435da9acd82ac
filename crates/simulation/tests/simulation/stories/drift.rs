//! Objects that somebody else changes.

use rondo_simulation::story::*;

/// Runs Rondo until it has repaired the ConfigMap `a`, and returns how long that took.
fn time_until_repaired(world: &World) -> Duration {
    let began = world.simulation().elapsed();
    world.run_until_request(|call| call.name == "a" && call.is_write());
    world.simulation().run_until_idle();

    assert_eq!(world.value("a"), "1");
    world.simulation().elapsed() - began
}

#[test]
fn the_fields_of_others_and_the_status_cost_no_request() {
    let world = World::new();
    let web = deployment("web", "one");
    world.running(&[&web]);
    world.forget_requests();

    world.edit(&web, json!({"metadata": {"annotations": {"theirs": "x"}}, "spec": {"minReadySeconds": 3}}));
    world.set_status(&web, json!({"replicas": 1}));

    world.settle();
    assert!(world.requests().is_empty(), "{:#?}", world.requests());
}

#[test]
fn drift_is_reported_or_ignored_on_request_until_the_mode_changes() {
    let world = World::new();
    let gone = kv("gone", "1");
    let app = world.app("app").noted(keys::DRIFT, "report");
    app.emit(&[&kv("reported", "1"), &kv("ignored", "1").note(keys::DRIFT, "ignore"), &gone]).ready();
    world.forget_requests();

    world.set_value("ignored", "by hand");
    world.set_value("reported", "by hand");
    world.delete(&gone);
    app.ready();
    app.resynthesize().ready();
    app.nudge().ready();

    assert!(world.written("configmaps").is_empty());
    let events = world.events(EventType::Drifted).join("\n");
    assert_eq!(events.matches("left as it is").count(), 2, "{events}");
    assert_has(&events, "reported was changed by kubectl (data.k); left as it is");
    assert_has(&events, "gone was deleted; left as it is");

    app.annotate(keys::DRIFT, "correct").ready();
    assert_eq!(["reported", "gone", "ignored"].map(|name| world.value(name)), ["1", "1", "by hand"]);
}

#[test]
fn drift_from_while_rondo_was_down_is_repaired_at_its_start() {
    let world = World::new();
    let app = world.running(&[&kv("edited", "1"), &service("deleted")]);

    world.set_value("edited", "by hand");
    world.delete(&service("deleted"));
    world.restart();

    app.ready();
    assert_eq!(world.value("edited"), "1");
    assert!(world.exists(&service("deleted")));
}

#[test]
fn a_fight_backs_off_and_never_loses_the_last_change() {
    let world = World::new();
    world.running(&[&kv("a", "1")]);

    let mut pauses = Vec::new();
    for _ in 0..6 {
        world.set_value("a", "theirs");
        pauses.push(time_until_repaired(&world));
    }

    assert_eq!(world.events(EventType::Drifted).len(), 6);
    assert!(pauses[0] < Duration::from_millis(500), "{pauses:?}");
    assert!(pauses[3..].is_sorted(), "{pauses:?}");
    assert!(pauses[2..].iter().sum::<Duration>() >= Duration::from_secs(5), "{pauses:?}");
}

#[test]
fn a_repair_that_waits_shows_in_the_status() {
    let world = World::new();
    let a = kv("a", "1");
    let app = world.running(&[&a]);

    for _ in 0..8 {
        world.delete(&a);
        time_until_repaired(&world);
    }
    world.delete(&a);
    world.run_for(Duration::from_secs(5));

    assert_has(text(&app.get(), "/status/simplified/error"), "a: it is missing, and is deleted again and again");
    world.has_event(EventType::Failed, "its next repair waits");

    app.ready();
    assert!(world.exists(&a));
}

#[test]
fn the_repair_of_an_unready_object_is_recorded_so_that_it_calls_for_no_further_reconcile() {
    let world = World::new();
    let a = kv("a", "1").gated();
    let app = world.app("app");
    app.emit(&[&a]).is("NotReady", "");

    world.set_value("a", "theirs");

    app.is("NotReady", "");
    assert_eq!(world.value("a"), "1");
    let recorded = &app.states()[0]["live"];
    assert_eq!(recorded["resourceVersion"], world.live(&a)["metadata"]["resourceVersion"]);
}
