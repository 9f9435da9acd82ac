//! One Composition that processes with complementary `--resource-filter`s serve together.

use crate::support::*;

const FAR: &str = "--resource-filter=has(self.data.far)";
const NEAR: &str = "--resource-filter=!has(self.data.far)";

fn far(name: &str) -> Value {
    kv(name, "1").with(json!({"data": {"far": "yes"}}))
}

/// The process for the other cluster, with a kubeconfig that the test can change.
fn far_process(world: &World) -> Process {
    let file = world.folder.path().join("remote");
    std::fs::copy(remote_plane().kubeconfig(), &file).unwrap();
    world.spawn(&[FAR, "--remote-kubeconfig", file.to_str().unwrap()])
}

#[test]
fn it_is_synthesized_once_in_order_and_is_ready_and_deleted_when_all_parts_are() {
    let world = World::with(&[NEAR]);
    let remote = Kube::new(remote_plane(), &world.namespace);
    let app = world.app("app");
    let first = far("first").gated().group(1);
    let second = kv("second", "1").gated().group(2);
    let third = far("third").group(3);

    app.emit(&[&first, &second, &third]).is("Reconciling", "waiting for a process whose --resource-filter selects it");
    let _far = far_process(&world);
    app.is("Reconciling", "first: ");
    remote.until_exists(&first);
    assert!(!world.exists(&second));

    remote.open_gate("first");
    world.until_exists(&second);
    app.is("Reconciling", "second: ");
    assert!(!remote.exists(&third));

    world.open_gate("second");
    app.ready();
    assert!(remote.exists(&third) && !remote.exists(&second) && !world.exists(&first) && !world.exists(&third));
    assert_eq!(world.heard("event.synthesized.").len(), 1);

    remote.delete(&third);
    remote.until_exists(&third);
    app.emit(&[&first, &second]).ready();
    assert!(!remote.exists(&third));

    let sticky = far("sticky").sticky().note(rondo_api::keys::DELETION_STRATEGY, "foreground");
    app.emit(&[&second, &sticky]).ready();
    app.delete().is("Deleting", "sticky");
    world.until_gone(&second);
    remote.unblock(&sticky);
    app.gone();
}

#[test]
fn a_part_that_cannot_reach_its_cluster_keeps_the_whole_from_being_ready() {
    let world = World::with(&[NEAR]);
    Kube::new(remote_plane(), &world.namespace);
    let _far = far_process(&world);
    let near = kv("near", "1");
    let app = world.running(&[&far("far"), &near]);

    let file = world.folder.path().join("remote");
    std::fs::copy(plane().kubeconfig(), &file).unwrap();
    app.annotate("example.com/nudge", "1").stalls("but the target is now cluster");

    world.delete(&near);
    world.event("drifted", "near was deleted");
    wait("the reconcile of the other part", || {
        world.heard("event.applied.").iter().filter(|event| event.to_string().contains("near")).count() == 2
    });
    assert_eq!(app.get()["status"]["conditions"][2]["status"], "True");

    std::fs::copy(remote_plane().kubeconfig(), &file).unwrap();
    app.annotate("example.com/nudge", "2").ready();
}

#[test]
fn a_whole_can_be_divided_and_is_joined_again_only_on_purpose() {
    let world = World::new();
    let objects = [far("a"), kv("b", "1")];
    let app = world.running(&objects.each_ref());
    let live = || objects.each_ref().map(|object| world.live(object));
    let before = live();

    world.start(&[NEAR]);
    let other = world.spawn(&[FAR]);
    app.until("divided", |status| status["target"]["parts"].as_object().is_some_and(|parts| parts.len() == 2));
    wait("both parts", || app.states().to_string().matches("\"part\"").count() == 2);
    app.ready();
    assert_eq!(live(), before);

    other.stop();
    world.start(&[]);
    app.stalls("remove status.target.parts");
    world.set_status(&app.composition, json!({"target": {"parts": null}}));
    app.ready();
    assert_eq!(live(), before);
    world.delete(&objects[0]);
    world.until_exists(&objects[0]);
}

#[test]
fn a_deletion_waits_for_every_part_that_has_objects_even_without_slices_and_for_no_object_of_none() {
    let world = World::with(&[NEAR]);
    let remote = Kube::new(remote_plane(), &world.namespace);
    let far_away = far_process(&world);
    let app = world.running(&[&far("far"), &kv("near", "1")]);
    let other = world.app("other");
    // Neither filter can be evaluated on an object without `data`.
    other.emit(&[&service("nobodys"), &kv("mine", "1")]).is("Reconciling", "nobodys: waiting for a process");
    far_away.stop();
    other.delete().gone();

    app.annotate(rondo_api::keys::IGNORE_SIDE_EFFECTS, "true");
    app.slices().iter().for_each(|slice| world.destroy(slice));
    app.delete().is("Deleting", "waiting for the process of status.target.parts.");
    let _far = far_process(&world);
    app.gone();
    assert!(!remote.exists(&far("far")) && !world.exists(&kv("near", "")));
}
