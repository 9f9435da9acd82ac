//! Objects that somebody else changes.

use rondo_api::keys;

use crate::support::*;

#[test]
fn every_kind_of_tampering_is_repaired_and_reported() {
    let world = World::new();
    let edits = [
        ("edited", json!({"data": {"k": "by hand"}})),
        ("emptied", json!({"data": null})),
        ("unlabelled", json!({"metadata": {"labels": null}})),
        ("wiped", json!({"metadata": {"managedFields": [{}]}, "data": {"k": "by hand"}})),
    ];
    let objects = ["edited", "emptied", "unlabelled", "wiped", "deleted"].map(|name| kv(name, "1"));
    let app = world.running(&objects.each_ref());

    for (name, edit) in edits {
        let object = world.edit(&kv(name, ""), edit);
        world.until(&object, |live| live["data"]["k"] == "1" && live["metadata"]["labels"][keys::SET].is_string());
    }
    world.delete(&kv("deleted", ""));
    world.until_value("deleted", "1");

    world.event("drifted", "deleted was deleted; created again");
    let message = format!("ConfigMap {}/edited was changed by meddler (data.k); repaired", world.namespace);
    world.event("drifted", &message);
    let tells_of_it = |event: &Value| event["message"] == message && event["involvedObject"]["name"] == "app";
    wait("a Kubernetes Event", || world.list("v1", "Event").iter().any(tells_of_it));
    app.ready();
}

/// A story claims the same, but only a real server shows that Rondo reads real `managedFields` rightly.
#[test]
fn the_fields_of_others_and_the_status_are_no_drift() {
    let world = World::new();
    let web = deployment("web", "one");
    let witness = deployment("witness", "one");
    world.running(&[&web, &witness]);

    world.edit(&web, json!({"metadata": {"annotations": {"theirs": "x"}}, "spec": {"minReadySeconds": 3}}));
    world.set_status(&web, json!({"replicas": 1}));

    // A watch keeps its order, so Rondo has seen those changes once it has repaired this later one.
    world.delete(&witness);
    world.until_exists(&witness);
    world.until_idle();
    assert_eq!(world.requests().iter().filter(|request| request.name == "web").count(), 1);
}

#[test]
fn watches_and_repairs_go_on_after_the_api_server_restarts() {
    let plane = Kube::private_plane(rondo_devcluster::Options { audit: false, controllers: false });
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    world.apply(&kv("config", "1"));
    world.app("app").input("config", json!({})).template(&echo(".Inputs.config.data.k")).ready();
    let output = kv("app-out", "");

    plane.restart_api_server().unwrap();
    wait("a new connection", || block_on(world.cluster.get::<Value>(&world.path(&output))).is_ok());

    world.delete(&output);
    world.until_exists(&output);
    world.set_value("config", "2");
    world.until_value("app-out", "2");
}
