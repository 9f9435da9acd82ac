//! Objects that somebody else changes.

use rondo_api::keys;
use rondo_objects::identity::text;

use crate::support::*;

#[test]
fn every_kind_of_tampering_is_repaired_and_reported() {
    let world = World::new();
    let cases = [
        ("edited", json!({"data": {"k": "by hand"}})),
        ("emptied", json!({"data": null})),
        ("unlabelled", json!({"metadata": {"labels": null}})),
        ("wiped", json!({"metadata": {"managedFields": [{}]}, "data": {"k": "by hand"}})),
    ];
    let (objects, deleted) = (cases.each_ref().map(|(name, _)| kv(name, "1")), kv("deleted", "1"));
    let app = world.running(&objects.iter().chain([&deleted]).collect::<Vec<_>>());
    for (object, (_, change)) in objects.iter().zip(cases) {
        world.edit(object, change);
        world.until(object, |live| live["data"]["k"] == "1" && live["metadata"]["labels"][keys::SET].is_string());
    }
    world.delete(&deleted);
    world.until(&deleted, |_| true);
    world.event("drifted", "deleted was deleted; created again");
    let message = format!("ConfigMap {}/edited was changed by meddler (data.k); repaired", world.namespace);
    world.event("drifted", &message);
    wait("a Kubernetes Event", || {
        world
            .list("v1", "Event")
            .iter()
            .any(|event| event["message"] == message && event["involvedObject"]["name"] == "app")
    });
    app.ready();
}

#[test]
fn the_fields_of_others_and_the_status_are_no_drift() {
    let world = World::new();
    let web = deployment("web", "one");
    world.running(&[&web]);
    world.edit(&web, json!({"metadata": {"annotations": {"theirs": "x"}}, "spec": {"minReadySeconds": 3}}));
    world.set_status(&web, json!({"replicas": 1}));
    world.barrier();
    assert_eq!(world.requests().iter().filter(|request| request.name == "web").count(), 1);
}

#[test]
fn drift_is_reported_or_ignored_on_request_until_the_mode_changes() {
    let world = World::new();
    let (reported, ignored, gone) =
        (kv("reported", "1"), kv("ignored", "1").note(keys::DRIFT, "ignore"), kv("gone", "1"));
    let app = world.app("app").noted(keys::DRIFT, "report");
    app.emit(&[&reported, &ignored, &gone]).ready();
    let edited = [&ignored, &reported].map(|object| world.edit(object, json!({"data": {"k": "by hand"}})));
    world.delete(&gone);
    world.event("drifted", "reported was changed by meddler (data.k); left as it is");
    world.event("drifted", "gone was deleted; left as it is");
    app.resynthesize();
    app.nudge();
    assert!(edited.iter().all(|was| world.live(was) == *was) && !world.exists(&gone));
    assert_eq!(world.heard("event.drifted").len(), 2);

    app.annotate(keys::DRIFT, "correct");
    world.until(&reported, |live| live["data"]["k"] == "1");
    world.until(&gone, |_| true);
}

#[test]
fn drift_from_while_rondo_was_down_is_repaired_at_its_start() {
    let world = World::new();
    let (edited, deleted) = (kv("edited", "1"), service("deleted"));
    world.running(&[&edited, &deleted]);
    world.stop();
    world.edit(&edited, json!({"data": {"k": "by hand"}}));
    world.delete(&deleted);
    world.start(&[]);
    world.until(&edited, |live| live["data"]["k"] == "1");
    world.until(&deleted, |_| true);
}

#[test]
fn a_fight_backs_off_and_never_loses_the_last_change() {
    let world = World::new();
    let a = kv("a", "1");
    world.running(&[&a]);
    for _ in 0..6 {
        world.edit(&a, json!({"data": {"k": "theirs"}}));
        world.until(&a, |live| live["data"]["k"] == "1");
    }
    let events = until("six repairs", || Some(world.heard("event.drifted")).filter(|events| events.len() == 6));
    let time = |event: &Value| text(event, "/time").parse::<jiff::Timestamp>().unwrap();
    // A lower bound, which no slowness of the machine can break: the last three wait about 1, 2 and 4 s.
    assert!(time(&events[5]).duration_since(time(&events[1])).as_secs() >= 5);
}

#[test]
fn the_repair_of_an_awaited_object_is_recorded_so_that_it_calls_for_no_further_pass() {
    let world = World::new();
    let (app, a) = (world.app("app"), kv("a", "1").gated());
    app.emit(&[&a]).is("NotReady", "");
    world.edit(&a, json!({"data": {"k": "theirs"}}));
    let repaired = world.until(&a, |live| live["data"]["k"] == "1");
    let recorded = || app.slices()[0]["status"]["resources"][0]["live"]["resourceVersion"].take();
    wait("its version to be recorded", || recorded() == repaired["metadata"]["resourceVersion"]);
}

#[test]
fn watches_and_repairs_go_on_after_the_api_server_restarts() {
    let plane = Kube::private_plane(rondo_devcluster::Options { audit: false, controllers: false });
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let (input, out) = (world.apply(&kv("config", "1")), kv("app-out", ""));
    let app = world.app("app").input("config", json!({}));
    app.template(&echo(".Inputs.config.data.k")).ready();
    plane.restart_api_server().unwrap();
    wait("a new connection", || block_on(world.cluster.get::<Value>(&world.path(&out))).is_ok());
    world.delete(&out);
    world.until(&out, |_| true);
    world.edit(&input, json!({"data": {"k": "2"}}));
    world.until(&out, |live| live["data"]["k"] == "2");
}

#[test]
fn a_repair_that_waits_shows_in_the_status() {
    let world = World::new();
    let a = kv("a", "1");
    let app = world.running(&[&a]);
    // The pauses grow until one outlasts any slowness of the machine.
    wait("a pause to be reported", || {
        if world.exists(&a) {
            world.delete(&a);
        }
        text(&app.get(), "/status/simplified/error").contains("a: it is missing, and is deleted again and again")
    });
    world.event("failed", "its next repair waits");
    world.until(&a, |_| true);
    app.ready();
}
