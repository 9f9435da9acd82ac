//! Keeping, cleaning up and healing slices.

use rondo_simulation::story::*;

#[test]
fn an_unchanged_output_keeps_its_slices_and_writes_no_object() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1"), &secret("s", json!({"k": "value"}))]);
    let first = app.uuid();
    let slices = app.slices();
    world.forget_requests();

    app.resynthesize().ready();

    assert_eq!(app.slices(), slices);
    assert_eq!(slices[0]["spec"]["synthesisUUID"], first);
    assert!(world.written("configmaps").is_empty() && world.written("secrets").is_empty());
}

#[test]
fn only_the_slices_of_the_current_and_the_previous_synthesis_stay() {
    let world = World::new();
    let app = world.app("app");

    for value in ["1", "2", "3", "4"] {
        app.emit(&[&kv("a", value)]).ready();
    }

    assert_eq!(world.records_of_kind("ResourceSlice").len(), 2);
}

#[test]
fn a_lost_slice_is_healed_by_a_new_synthesis_every_time() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);

    for lose in [World::destroy, World::destroy, World::delete] {
        let synthesis = app.uuid();
        let slice = app.slices().remove(0);

        lose(&world, &slice);

        app.ready();
        assert_ne!(app.uuid(), synthesis);
        assert!(!world.exists(&slice));
    }
}

#[test]
fn a_lost_slice_is_not_healed_while_side_effects_are_ignored() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);
    app.annotate(keys::IGNORE_SIDE_EFFECTS, "true").ready();
    let synthesis = app.uuid();

    world.destroy(&app.slices()[0]);

    app.fails("side effects are ignored");
    assert_eq!(app.uuid(), synthesis);
    assert!(world.exists(&kv("a", "")));
}
