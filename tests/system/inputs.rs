//! What a Composition reads, and which changes to it count.

use rondo_api::keys;

use crate::support::*;

#[test]
fn a_required_input_is_waited_for_followed_and_missed() {
    let world = World::new();
    let app = world.app("app").reference(json!({"key": "config", "resource": {"kind": "ConfigMap"}}));
    app.template(&echo(".Inputs.config.data.k")).is("MissingInputs", "input \"config\" has no binding");

    let bindings = json!([{"key": "config", "resource": {"name": "c"}}, {"key": "unknown", "resource": {"name": "x"}}]);
    world.edit(&app.composition, json!({"spec": {"bindings": bindings}}));
    app.fails(&format!("ConfigMap {}/c, which does not exist", world.namespace));

    for value in ["1", "2"] {
        world.apply(&kv("c", value));
        world.until_value("app-out", value);
    }

    world.delete(&kv("c", ""));
    app.is("MissingInputs", "does not exist");
}

#[test]
fn a_template_sees_nothing_for_an_optional_input_that_is_absent_or_unbound() {
    let world = World::new();
    let unbound = json!({"key": "unbound", "optional": true, "resource": {"kind": "ConfigMap"}});
    let app = world.app("app").input("late", json!({"optional": true})).reference(unbound);

    app.template(&echo(".Inputs.late.data.k | default \"absent\"")).ready();

    assert_eq!(world.value("app-out"), "absent");
}

#[test]
fn an_implicit_binding_wins_and_one_object_may_be_bound_twice() {
    let world = World::new();
    let elsewhere = Kube::new(plane(), &world.unique("elsewhere"));
    elsewhere.apply(&kv("shared", "implicit"));
    world.apply(&kv("own", "own"));
    let map = |key: &str| json!({"key": key, "resource": {"version": "v1", "kind": "ConfigMap"}});
    let app = world
        .app("app")
        .reference(map("a").with(json!({"resource": {"name": "shared", "namespace": elsewhere.namespace}})))
        .reference(map("b"))
        .reference(map("c"))
        .reference(json!({"key": "space", "resource": {"kind": "Namespace"}}))
        .bind("a", "own")
        .bind("b", "own")
        .bind("c", "own")
        .bind("space", "default");

    app.template(&echo(
        "printf \"%s %s %s %s\" .Inputs.a.data.k .Inputs.b.data.k .Inputs.c.data.k .Inputs.space.metadata.name",
    ))
    .ready();
    world.until_value("app-out", "implicit own own default");

    elsewhere.apply(&kv("shared", "edited"));
    world.until_value("app-out", "edited own own default");
}

#[test]
fn an_input_may_be_of_a_kind_that_arrives_later() {
    let world = World::new();
    let resource = json!({"group": format!("{}.example.com", world.namespace), "version": "v1", "kind": "Widget"});
    let app = world.app("app").input("w", json!({"resource": resource}));
    app.template(&echo(".Inputs.w.size")).is("MissingInputs", "a kind that the cluster does not have");

    world.define(&widget_crd(&world.namespace));
    world.apply(&widget(&world.namespace, "w").with(json!({"size": 3})));
    world.until_value("app-out", "3");
}

/// The synthesizer reads the inputs later than the watcher has seen them, so it has to check them again.
#[test]
fn a_function_never_sees_inputs_of_different_revisions_however_fast_they_change() {
    let world = World::new();
    let set_revision = |name: &str, revision: u32| {
        world.apply(&kv(name, &revision.to_string()).note(keys::REVISION, &revision.to_string()));
    };
    set_revision("a", 123);
    set_revision("b", 123);
    world.apply(&kv("free", "1"));
    let app = world.app("app").input("a", json!({})).input("b", json!({})).input("free", json!({}));
    let guard = "{{ if ne .Inputs.a.data.k .Inputs.b.data.k }}{{ fail \"mixed\" }}{{ end }}";
    app.template(&format!("{guard}{}", echo(".Inputs.a.data.k"))).ready();

    for revision in 124..=150 {
        set_revision("a", revision);
        set_revision("b", revision);
    }

    world.until_value("app-out", "150");
    assert!(!world.log().contains("mixed"));
}

#[test]
fn an_optional_input_in_a_version_that_is_not_served_is_an_error() {
    let world = World::new();
    world.apply(&kv("config", "1"));
    let app = world.app("app").input("config", json!({"optional": true, "resource": {"version": "v1beta1"}}));
    app.emit(&[]).fails("asks for v1beta1, but the cluster has ConfigMap as v1");
}
