//! A Composition in another's output is data if it holds some.

use rondo_api::API_VERSION;

use super::{approve, until_deleted};
use crate::support::*;

/// A Composition for an output, whose own Synthesizer outputs these objects.
fn child(world: &World, name: &str, objects: &[&Value]) -> Value {
    let app = world.app(name);
    world.apply(&app.synthesizer.clone().with(json!({"spec": {"template": resource_list(objects)}})));
    app.composition
}

fn until_ready(world: &World, composition: &Value) {
    world.until(composition, |live| live["status"]["simplified"]["status"] == "Ready");
}

#[test]
fn a_fan_out_shrinks_by_itself_but_for_the_children_that_hold_data_at_any_depth() {
    let world = World::new();
    let (data, settings) = (claim("data", "1Gi"), kv("settings", "1"));
    let plain = child(&world, "plain", &[&settings, &namespace(&world.unique("empty"))]);
    let inner = child(&world, "inner", &[&data]);
    let outer = child(&world, "outer", &[&inner]);
    let app = world.running(&[&plain, &outer]);
    [&plain, &inner].into_iter().for_each(|one| until_ready(&world, one));

    app.emit(&[]).stalls(&format!("/inner; PersistentVolumeClaim {}/data", world.namespace));
    world.until_gone(&settings);
    assert!([&outer, &inner, &data].iter().all(|object| world.alive(object)));
    assert_has(&approve(&world, &["app"]), &format!("(it goes with Composition {}/outer)", world.namespace));
    until_deleted(&world, &data);
    app.ready();
}

#[test]
fn children_that_are_renamed_in_a_rollout_hand_their_data_over_unasked() {
    let world = World::new();
    let data = claim("data", "1Gi").with(json!({"spec": {"storageClassName": "none"}}));
    let old = child(&world, "old", &[&data]);
    let new = old.clone().with(json!({"metadata": {"name": "new"}}));
    let mut app = world.app("app");
    app.synthesizer["spec"]["rollout"] = json!({});
    app.emit(&[&old]).ready();
    until_ready(&world, &old);
    let uid = world.live(&data).uid();

    app.emit(&[&new]).ready();
    assert_eq!(world.list(API_VERSION, "Composition").len(), 2);
    let handed = world.until(&data, |live| {
        live["metadata"]["annotations"][rondo_api::keys::OWNER] == format!("{}/new", world.namespace)
    });
    assert!(handed.uid() == uid && !handed.terminating());
}

#[test]
fn data_that_two_pruned_children_share_is_lost_with_neither_and_so_waits_in_the_last() {
    let world = World::new();
    let data = claim("data", "1Gi").with(json!({"spec": {"storageClassName": "none"}}));
    let children = ["one", "two"].map(|name| child(&world, name, &[&data]));
    let app = world.running(&children.each_ref());
    children.iter().for_each(|one| until_ready(&world, one));

    app.emit(&[]);
    let is_holding = |one: &Value| one["status"]["heldDeletions"].to_string().contains("/data");
    let holder = || world.list(API_VERSION, "Composition").into_iter().find(is_holding);
    wait("the claim to be held", || holder().is_some());
    assert!(world.alive(&data));
    approve(&world, &[holder().unwrap().name()]);
    until_deleted(&world, &data);
    app.ready();
}
