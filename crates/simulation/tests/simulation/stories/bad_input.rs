//! What goes wrong is named in the status, and leaves what was applied as it is.

use rondo_simulation::story::*;

#[test]
fn an_output_that_is_not_valid_is_named_and_changes_nothing() {
    let annotated = |key, value| vec![kv("a", "1").note(key, value)];
    let cases: [(Vec<Value>, &[&str]); 8] = [
        (vec![json!({"apiVersion": "v1", "kind": "ConfigMap"})], &["object 1 of the output has no metadata.name"]),
        (vec![kv("a", "1"), kv("b", "1"), kv("a", "2")], &["ConfigMap a is in the output twice, as objects 1 and 3"]),
        (annotated(keys::RECONCILE_INTERVAL, "soon"), &["\"soon\"", "ConfigMap a", keys::RECONCILE_INTERVAL]),
        (annotated(keys::READINESS_GROUP, "first"), &["\"first\"", keys::READINESS_GROUP]),
        (annotated(keys::READINESS, "self.("), &["\"self.(\"", keys::READINESS]),
        (annotated(keys::OVERRIDES, r#"[{"path": "self.x["}]"#), &[keys::OVERRIDES]),
        (annotated("rondo.dev/on-immutible", "recreate"), &["did you mean rondo.dev/on-immutable?"]),
        (
            vec![widget("shop", "w"), widget_crd("shop").group(5)],
            &["Widget w is in readiness group 0, so it cannot wait for"],
        ),
    ];
    let world = World::new();
    let app = world.running(&[&kv("kept", "1")]);
    let synthesis = app.uuid();
    world.forget_requests();

    for (output, parts) in cases {
        app.function(&Function::Emit(output));

        for part in parts {
            app.stalls(part);
        }
        assert_eq!(app.uuid(), synthesis);
        assert!(world.written("configmaps").is_empty());
    }

    app.emit(&[&kv("kept", "2")]).ready();
}

#[test]
fn a_namespace_in_a_later_group_than_its_contents_is_an_impossible_order() {
    let world = World::new();
    let app = world.app("app");

    app.emit(&[&kv("a", "1").within("late"), &namespace("late").group(1)]).fails("cannot wait for Namespace");
}

#[test]
fn a_refused_object_never_runs_the_function_again() {
    let world = World::new();
    let app = world.app("app");
    app.emit(&[&invalid("a")]);
    world.run_until_request(|call| call.name == "a");
    let synthesis = app.uuid();

    app.stalls("not a key");

    assert_eq!(app.uuid(), synthesis);
}

#[test]
fn a_malformed_annotation_stalls_its_composition_until_it_is_fixed() {
    let world = World::new();
    let app = world.app("app").noted(keys::DELETION_STRATEGY, "orphaned");

    let error = app.emit(&[&kv("a", "1")]).fails(keys::DELETION_STRATEGY);
    assert_has(&error, "\"orphaned\"");

    app.annotate(keys::DELETION_STRATEGY, "orphan").ready();
}

#[test]
fn a_misspelt_protection_stops_the_deletion_of_a_composition() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);

    app.annotate("rondo.dev/prun", "false").delete().stalls("did you mean rondo.dev/prune?");

    assert!(world.exists(&kv("a", "")));
}
