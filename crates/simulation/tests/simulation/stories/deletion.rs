//! Deleting a Composition.

use rondo_simulation::story::*;

fn in_deletion_group(object: Value, group: i64) -> Value {
    object.note(keys::DELETION_GROUP, &group.to_string())
}

#[test]
fn deletion_needs_no_synthesizer_input_or_installed_kind() {
    let world = World::new();
    let input = world.apply(&kv("config", "1"));
    let app = world.app("app").input("config", json!({}));
    app.emit(&[&kv("a", "1"), &widget("nowhere", "w")])
        .fails("the cluster has no kind Widget in nowhere.example.com/v1");

    world.delete(&app.synthesizer);
    world.delete(&input);
    app.delete().gone();

    assert!(!world.exists(&kv("a", "")));
}

#[test]
fn a_composition_that_never_ran_can_be_deleted() {
    let world = World::new();
    let app = world.app("app");
    app.create().is("MissingSynthesizer", "does not exist");

    app.delete().gone();
}

#[test]
fn a_composition_with_an_empty_output_has_no_slices_and_can_be_deleted() {
    let world = World::new();
    let app = world.running(&[]);
    assert!(app.current()["ready"].is_string());
    assert!(app.slices().is_empty());

    app.delete().gone();
}

#[test]
fn a_deletion_group_waits_for_a_foreground_object_of_an_earlier_group() {
    let world = World::new();
    let stuck = in_deletion_group(kv("stuck", "1"), 1).sticky().note(keys::DELETION_STRATEGY, "foreground");
    let later = in_deletion_group(kv("later", "1"), 2);
    let app = world.running(&[&later, &stuck]);

    app.delete().is("Deleting", "stuck: it is being deleted");
    assert!(world.alive(&later));

    world.unblock(&stuck);
    app.gone();
}

#[test]
fn the_default_deletion_group_waits_until_ungrouped_objects_are_done() {
    let world = World::new();
    let web = deployment("web", "one").sticky().note(keys::DELETION_STRATEGY, "foreground");
    let config = kv("config", "1");
    let app = world.running(&[&web, &config]);

    app.delete().is("Deleting", "Deployment");
    assert!(world.alive(&config));

    world.unblock(&web);
    app.gone();
}

#[test]
fn disabled_orphaned_and_failing_members_of_groups_let_deletion_complete() {
    let world = World::new();
    let disabled = in_deletion_group(kv("disabled", "1"), 1).note(keys::DISABLE_RECONCILIATION, "true");
    let orphan = in_deletion_group(kv("orphan", "1"), 2).note(keys::DELETION_STRATEGY, "orphan");
    let failing = in_deletion_group(invalid("failing"), 3).note(keys::FAIL_OPEN, "true");
    let last = in_deletion_group(kv("last", "1"), 4);
    world.apply(&kv("disabled", "theirs"));
    let app = world.running(&[&disabled, &orphan, &failing, &last]);

    app.delete().gone();

    assert_eq!(world.deleted("configmaps"), ["last"]);
    assert!(!world.live(&orphan).marked());
}

#[test]
fn orphan_on_the_composition_saves_objects_from_deletion_but_not_from_pruning() {
    let world = World::new();
    let kept = kv("kept", "1");
    let app = world.app("app").noted(keys::DELETION_STRATEGY, "orphan");
    app.emit(&[&kept, &kv("dropped", "1")]).ready();

    app.emit(&[&kept]).ready();
    app.delete().gone();

    assert_eq!(world.deleted("configmaps"), ["dropped"]);
    assert!(!world.live(&kept).marked());
}

#[test]
fn the_objects_of_a_composition_that_has_vanished_are_left_alone() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);

    world.destroy(&app.slices()[0]);
    world.destroy(&app.composition);
    world.restart();
    world.app("other").emit(&[&kv("other", "1")]).ready();

    assert!(world.alive(&kv("a", "")));
}
