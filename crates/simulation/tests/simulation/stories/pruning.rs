//! Objects that leave the output.

use rondo_manifest::policy::{Drift, PruneLimit};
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

#[test]
fn tombstones_are_carried_through_failures_syntheses_and_restarts() {
    let world = World::new();
    let last_of_its_kind = service("last");
    let app = world.running(&[&kv("kept", "1"), &last_of_its_kind]);

    app.function(&Function::Fail("broken".into())).fails("broken");
    world.freeze(Some(Stage::Applier));
    for value in ["2", "3", "4"] {
        app.emit(&[&kv("kept", value)]).is("Reconciling", "");
    }
    world.restart();
    world.freeze(None);

    app.ready();
    assert_eq!(world.value("kept"), "4");
    assert!(!world.exists(&last_of_its_kind));
}

#[test]
fn a_later_group_waits_until_a_pruned_object_with_a_group_is_gone() {
    let world = World::new();
    let stuck = kv("stuck", "1").sticky().note(keys::READINESS, "self.data.k == '1'").group(1);
    let later = kv("later", "1").group(2);
    let app = world.running(&[&stuck]);

    app.emit(&[&later]).is("Reconciling", "stuck: it is being deleted");
    assert!(!world.exists(&later));

    world.unblock(&stuck);
    app.ready();
}

/// A claim, for one, stays until the workload of a later group has stopped using it.
#[test]
fn no_group_waits_for_a_pruned_object_without_a_group() {
    let world = World::new();
    let in_use = kv("in-use", "1").sticky();
    let app = world.running(&[&kv("later", "1").group(2), &in_use]);

    app.emit(&[&kv("later", "2").group(2)]).is("NotReady", "in-use: it is being deleted");
    assert_eq!(world.value("later"), "2");

    world.unblock(&in_use);
    app.ready();
}

#[test]
fn protected_objects_are_released_instead_of_deleted() {
    let world = World::new();
    let declared = kv("declared", "1").note(keys::PRUNE, "false");
    let by_hand = kv("by-hand", "1");
    let wrangled = kv("wrangled", "1");
    let app = world.running(&[&declared, &by_hand, &wrangled]);
    world.edit(&by_hand, json!({"metadata": {"annotations": {keys::PRUNE: "false"}}}));
    world.edit(&wrangled, json!({"metadata": {"labels": {"objectset.rio.cattle.io/prune": "false"}}}));

    app.emit(&[]).ready();

    for object in [&declared, &by_hand, &wrangled] {
        assert!(!world.live(object).marked());
    }
    world.has_event(EventType::Applied, "3 released");
}

#[test]
fn the_prune_limit_holds_only_prunes_and_an_approval_is_for_one_synthesis() {
    let world = World::with(|options| options.prune_limit = PruneLimit::Count(1));
    let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(|name| kv(name, "1"));
    let app = world.running(&[&a, &b, &c, &d, &e]);
    app.emit(&[&a, &b, &c, &d]).ready();

    let error = app.emit(&[&a, &kv("b", "2")]).fails("pruning 2 of 4 objects passes the limit of 1");
    assert_has(&error, &format!("{}={}", keys::APPROVE_PRUNE, app.uuid()));
    assert_eq!(world.deleted("configmaps"), ["e"]);
    assert_eq!(world.value("b"), "2");

    app.annotate(keys::APPROVE_PRUNE, &app.uuid()).ready();
    assert_eq!(world.deleted("configmaps"), ["e", "c", "d"]);

    app.emit(&[]).fails("pruning 2 of 2 objects passes the limit of 1");
}

#[test]
fn new_objects_do_not_dilute_a_percentage_and_the_limit_stops_no_deletion_of_the_composition() {
    let world = World::new();
    let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(|name| kv(name, "1"));
    let app = world.app("app").noted(keys::PRUNE_LIMIT, "49%");
    app.emit(&[&a, &b]).ready();

    app.emit(&[&a]).fails("passes the limit of 49%");
    app.emit(&[&a, &c, &d]).fails("pruning 1 of 2 objects");
    app.emit(&[&a, &c, &d, &e]).fails("pruning 1 of 2 objects");

    app.delete().gone();
}

#[test]
fn a_namespace_stays_while_it_holds_what_is_wanted_protected_or_anothers() {
    let world = World::new();
    let shop = namespace("shop");
    let inside = |name| kv(name, "1").within("shop");
    let app = world.running(&[&shop, &inside("wanted")]);
    let other = world.app("other");
    other.emit(&[&inside("others")]).ready();
    let protected = world.apply(&inside("protected").note(keys::PRUNE, "false"));

    app.emit(&[&inside("wanted")]).fails("wanted, which is still wanted");
    let error = app.emit(&[]).fails("others, which belongs to Composition");
    assert_has(&error, "protected, which is protected");
    assert!(world.alive(&shop));

    other.delete().gone();
    world.delete(&protected);
    app.ready();
    assert!(!world.exists(&shop));
}

#[test]
fn a_crd_stays_while_another_composition_has_objects_of_it() {
    let world = World::new();
    let crd = widget_crd("shop");
    let app = world.running(&[&crd]);
    let other = world.app("other");
    other.emit(&[&widget("shop", "w")]).ready();

    app.delete().fails("w, which belongs to Composition");
    assert!(world.alive(&crd));

    other.delete().gone();
    app.gone();
    assert!(!world.exists(&crd));
}

#[test]
fn a_namespace_that_was_adopted_or_holds_an_orphan_is_released() {
    let world = World::new();
    let adopted = namespace("old");
    world.apply(&adopted);
    let sheltering = namespace("new");
    let orphan = kv("orphan", "1").within("new").note(keys::DELETION_STRATEGY, "orphan");
    let app = world.running(&[&adopted, &sheltering, &orphan]);

    app.delete().gone();

    for object in [&adopted, &sheltering, &orphan] {
        assert!(world.alive(object) && !world.live(object).marked(), "{object}");
    }
}

#[test]
fn a_namespace_outlives_an_object_that_was_kept_several_syntheses_ago() {
    let world = World::new();
    let shop = namespace("shop");
    let kept = kv("kept", "1").within("shop");
    let app = world.running(&[&shop, &kept]);
    app.emit(&[&shop, &kept.clone().note(keys::DISABLE_RECONCILIATION, "true")]).ready();
    app.emit(&[&shop, &kv("a", "1")]).ready();

    for value in ["2", "3"] {
        app.emit(&[&kv("a", value)]).fails("kept, which is protected");
    }
    assert!(world.alive(&shop));

    world.delete(&kept);
    app.ready();
    assert!(!world.exists(&shop));
}

#[test]
fn an_object_that_is_wanted_again_while_it_terminates_comes_back_in_any_drift_mode() {
    let world = World::with(|options| options.apply.drift = Drift::Ignore);
    let a = kv("a", "1");
    let app = world.running(&[&a]);
    let uid = world.edit(&a, json!({}).sticky()).uid();
    app.emit(&[]).is("NotReady", "it is being deleted");

    app.emit(&[&a]).is("NotReady", "will be created again");
    app.emit(&[&a, &kv("b", "1")]).is("NotReady", "will be created again");
    world.unblock(&a);

    app.ready();
    assert_ne!(world.live(&a).uid(), uid);
}
