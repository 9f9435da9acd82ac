//! Objects that somebody else changes.

use rondo_api::keys;
use rondo_cluster::Verb;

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

#[test]
fn a_list_item_whose_key_was_edited_is_put_back_and_an_added_one_stays() {
    let service = object("v1", "Service", "web").with(json!({"spec": {"ports": [{"name": "http", "port": 80}]}}));
    let reported = service.clone().with(json!({"metadata": {"name": "reported"}})).note(keys::DRIFT, "report");
    let mut web = deployment("web", "one");
    let container = "/spec/template/spec/containers/0";
    web.pointer_mut(container).unwrap()["env"] = json!([{"name": "LEVEL", "value": "info"}]);
    let world = World::new();
    let app = world.running(&[&service, &reported, &web]);
    let edit = |object: &Value, patch| world.write(Verb::Merge, world.path(object), "kubectl-edit", &patch).unwrap();

    for object in [&service, &reported] {
        edit(object, json!({"spec": {"ports": [{"name": "http", "port": 8080}]}}));
    }
    let added = json!({"name": "DEBUG", "value": "1"});
    let mut edited = world.live(&web);
    edited.pointer_mut(container).unwrap()["env"] = json!([{"name": "RENAMED", "value": "info"}, added]);
    edit(&web, json!({"spec": edited["spec"]}));

    world.until(&service, |live| live["spec"]["ports"][0]["port"] == 80 && live["spec"]["ports"][1].is_null());
    let repaired = world.until(&web, |live| live.pointer(container).unwrap()["env"].to_string().contains("LEVEL"));
    let mut variables = repaired.pointer(container).unwrap()["env"].as_array().unwrap().clone();
    variables.sort_by_key(Value::to_string);
    assert_eq!(variables, [added, json!({"name": "LEVEL", "value": "info"})]);
    world.event("drifted", "reported was changed by kubectl-edit");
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
