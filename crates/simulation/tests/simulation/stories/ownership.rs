//! Whose an object is, and what Rondo leaves alone.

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

#[test]
fn an_object_that_somebody_recreated_before_the_applier_came_is_not_pruned() {
    let world = World::new();
    let a = kv("a", "1");
    let app = world.running(&[&a]);

    world.freeze(Some(Stage::Applier));
    app.emit(&[]).is("Reconciling", "");
    world.delete(&a);
    let theirs = world.apply(&a);
    world.freeze(None);

    app.ready();
    assert_eq!(world.live(&a), theirs);
}

/// A delete from an applier that has stalled names the old version, so it then fails.
#[test]
fn an_object_that_is_wanted_again_always_gets_a_new_version() {
    for object in [kv("a", "1"), kv("a", "1").note(keys::DISABLE_UPDATES, "true")] {
        let world = World::new();
        let app = world.running(&[&object]);
        let before = world.live(&object);

        world.freeze(Some(Stage::Applier));
        app.emit(&[]).is("Reconciling", "");
        app.emit(&[&object]).is("Reconciling", "");
        world.freeze(None);

        app.ready();
        let after = world.live(&object);
        assert_eq!(after.uid(), before.uid());
        assert!(after.version() > before.version());
    }
}

#[test]
fn a_late_create_is_pruned_again_although_a_later_group_is_not_ready() {
    let world = World::new();
    let a = kv("a", "1");
    let app = world.running(&[&a]);
    let create = world.writes().into_iter().find(|request| request.call.name == "a").unwrap().call;
    app.emit(&[&kv("gate", "1").gated().group(1)]).is("NotReady", "gate");
    assert!(!world.exists(&a));

    world.write_as(create.manager(), create.verb, &a, create.body.clone());
    world.restart();

    world.settle();
    assert!(!world.exists(&a));
}

#[test]
fn a_shared_object_changes_hands_with_no_gap_and_no_flapping() {
    let world = World::new();
    let shared = kv("shared", "1");
    let owner = || world.live(&shared).annotation(keys::OWNER).to_owned();
    let first = world.running(&[&shared]);
    let second = world.app("second");
    let third = world.app("third");
    second.emit(&[&shared]).ready();
    third.emit(&[&kv("shared", "other")]).fails("Composition home/app owns it");
    let settled = world.live(&shared);

    for app in [&first, &second, &third] {
        app.nudge().settled();
    }
    assert_eq!(world.live(&shared), settled);

    third.delete().gone();
    first.emit(&[]).ready();
    second.ready();
    assert_eq!(owner(), "home/second");

    first.emit(&[&kv("shared", "2")]).fails("second owns it");
    second.annotate(keys::DISABLE_RECONCILIATION, "true");
    first.ready();
    assert_eq!([owner(), world.value("shared")], ["home/app", "2"]);
    assert!(world.deleted("configmaps").is_empty());

    first.delete().gone();
    assert!(!world.exists(&shared));
}

#[test]
fn two_compositions_can_swap_objects() {
    let world = World::new();
    let first = world.running(&[&kv("x", "first")]);
    let second = world.app("second");
    second.emit(&[&kv("y", "second")]).ready();

    // Both syntheses are in place before either is applied.
    world.freeze(Some(Stage::Applier));
    first.emit(&[&kv("y", "first")]).is("Reconciling", "");
    second.emit(&[&kv("x", "second")]).is("Reconciling", "");
    world.freeze(None);

    first.ready();
    second.ready();
    assert_eq!([world.value("x"), world.value("y")], ["second", "first"]);
}

#[test]
fn a_copy_of_the_marks_and_an_object_that_was_never_applied_are_not_deleted() {
    let world = World::new();
    let a = kv("a", "1");
    let theirs = world.apply(&kv("never", "theirs"));
    let app = world.app("app");
    app.emit(&[&a, &kv("gate", "1").gated(), &kv("never", "1").group(1)]).is("Reconciling", "gate");
    let metadata = world.live(&a)["metadata"].take();
    let marks = json!({"metadata": {"labels": metadata["labels"], "annotations": metadata["annotations"]}});

    let copy = world.create(&kv("copy", "1").with(marks));
    app.emit(&[]).ready();
    app.delete().gone();

    assert_eq!(world.live(&copy), copy);
    assert_eq!(world.live(&theirs), theirs);
}
