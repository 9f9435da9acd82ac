//! Objects that leave the output.

use rondo_simulation::story::*;

#[test]
fn an_object_that_leaves_the_output_is_deleted_after_the_new_ones_are_applied() {
    let world = World::new();
    let app = world.running(&[&kv("old", "1")]);
    world.forget_requests();

    app.emit(&[&kv("new", "1")]).ready();

    assert_eq!(world.written("configmaps"), ["new", "old"]);
    assert!(!world.exists(&kv("old", "1")));
}

#[test]
fn a_failed_function_or_a_refused_object_prunes_nothing() {
    let world = World::new();
    let old = kv("old", "1");
    let app = world.running(&[&old]);

    app.function(&Function::Fail("broken".into())).fails("broken");
    app.emit(&[&invalid("new")]).stalls("not a key");

    assert!(world.exists(&old));
}

#[test]
fn a_prune_over_the_limit_waits_for_approval() {
    let world = World::new();
    let app = world.app("app").noted(keys::PRUNE_LIMIT, "1");
    app.emit(&[&kv("a", "1"), &kv("b", "1")]).ready();

    app.emit(&[]).stalls("limit");
    assert!(world.deleted("configmaps").is_empty());

    app.approve(Decision::Delete).ready();
    assert_eq!(world.deleted("configmaps"), ["a", "b"]);
}

#[test]
fn a_prune_that_a_crash_has_cut_short_is_finished() {
    let world = World::new();
    let app = world.running(&[&kv("old", "1")]);

    app.emit(&[]);
    world.run_until_request(|call| call.verb == Verb::Delete && call.name == "old");
    world.restart();

    app.ready();
    assert_eq!(world.deleted("configmaps"), ["old"]);
}

#[test]
fn a_namespace_that_rondo_has_made_goes_with_its_contents() {
    let world = World::new();
    let inside = kv("inside", "1").within("shop");
    let app = world.running(&[&namespace("shop"), &inside]);

    app.emit(&[]).ready();

    assert!(!world.exists(&inside) && !world.exists(&namespace("shop")));
}

#[test]
fn a_crd_and_its_resources_come_and_go_in_one_output() {
    let world = World::new();
    let app = world.running(&[&widget("shop", "w"), &widget_crd("shop")]);

    app.emit(&[]).ready();

    assert_eq!(world.deleted("widgets"), ["w"]);
    assert!(!world.exists(&widget_crd("shop")));
}
