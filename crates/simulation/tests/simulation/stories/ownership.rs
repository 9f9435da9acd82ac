//! Whose an object is, and what Rondo leaves alone.

use rondo_api::messages::EventType;
use rondo_simulation::story::*;

#[test]
fn an_object_that_somebody_puts_in_place_of_a_pruned_one_is_not_deleted() {
    let world = World::new();
    let app = world.running(&[&kv("a", "ours")]);

    app.emit(&[]);
    world.run_until_request(|call| call.verb == Verb::Delete && call.name == "a");
    world.delete(&kv("a", "ours"));
    let theirs = world.create(&kv("a", "theirs"));

    app.ready();
    assert_eq!(world.live(&theirs), theirs);
}

#[test]
fn a_shared_object_stays_until_neither_composition_wants_it() {
    let world = World::new();
    let shared = kv("shared", "1");
    let first = world.running(&[&shared]);
    let second = world.app("second");
    second.emit(&[&shared]).ready();
    let uid = world.live(&shared).uid();

    first.delete().gone();
    assert_eq!(world.live(&shared).uid(), uid);
    assert_eq!(world.live(&shared).annotation(keys::OWNER), "home/second");

    second.emit(&[]).ready();
    assert!(!world.exists(&shared));
}

#[test]
fn a_composition_that_wants_other_content_stalls_and_names_the_owner() {
    let world = World::new();
    world.running(&[&kv("shared", "1")]);

    world.app("second").emit(&[&kv("shared", "2")]).stalls("home/app owns it");

    assert_eq!(world.live(&kv("shared", ""))["data"]["k"], "1");
}

#[test]
fn an_edit_of_rondos_field_is_repaired_and_the_field_of_another_stays() {
    let world = World::new();
    let object = kv("a", "1");
    let app = world.running(&[&object]);

    world.edit(&object, json!({"data": {"k": "edited", "theirs": "1"}}));

    app.ready();
    assert_eq!(world.live(&object)["data"], json!({"k": "1", "theirs": "1"}));
    assert_eq!(world.events(EventType::Drifted).len(), 1);
}

#[test]
fn a_restart_writes_nothing() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1"), &claim("disk", "1Gi")]);
    world.forget_requests();

    world.restart();

    app.ready();
    assert!(world.writes().is_empty(), "{:?}", world.writes());
}
