//! Objects that await a value.

use super::{data_of, documents, rondo, shows};
use crate::charts::{at, chart_of, with_helm};
use crate::support::*;

/// A template action that awaits a key of the ConfigMap `source`.
fn awaited(key: &str) -> String {
    format!("{{{{ await {}.{key} }}}}", data_of("source"))
}

#[test]
fn an_awaited_object_keeps_its_last_manifest_and_is_repaired_and_nothing_is_pruned_meanwhile() {
    let world = World::new();
    let app = world.app("app");
    let dependent = kv("dependent", &awaited("k"));
    let source = kv("source", "1");

    // The Deployment's group is later than the ConfigMap's only by default, so the Deployment does not wait.
    app.emit(&[&dependent, &deployment("web", "one"), &kv("old", "")])
        .is("Reconciling", "dependent: it awaits (lookup");
    assert!(world.exists(&deployment("web", "")));
    assert!(!world.exists(&dependent));
    assert_has(&rondo(&world, &["status", "app"], "").out, "dependent  it awaits (lookup");

    world.apply(&source);
    let first = shows(&world, "dependent", "1");
    app.ready();

    world.delete(&source);
    app.is("Reconciling", "dependent: it awaits");
    for image in ["two", "three", "four"] {
        app.emit(&[&dependent, &deployment("web", image)]).is("Reconciling", "dependent: it awaits");
        assert_has(&world.live(&deployment("web", "")).to_string(), image);
    }
    assert_eq!(world.live(&dependent).version(), first.version());
    assert!(world.exists(&kv("old", "")));

    world.edit(&dependent, json!({"data": {"k": "tampered"}}));
    shows(&world, "dependent", "1");
    world.delete(&dependent);
    let repaired = shows(&world, "dependent", "1");

    world.apply(&source);
    app.ready();
    assert_eq!(world.live(&dependent).version(), repaired.version());
    assert!(!world.exists(&kv("old", "")));

    world.delete(&source);
    app.is("Reconciling", "dependent: it awaits");
    app.delete().gone();
    assert!(!world.exists(&dependent));
}

#[test]
fn it_blocks_later_groups_if_its_author_chose_its_group() {
    let world = World::new();
    let app = world.app("app");

    app.emit(&[&kv("first", &awaited("k")).group(1), &kv("second", "").group(2)]).is("Reconciling", "first: it awaits");
    assert!(!world.exists(&kv("second", "")));

    world.apply(&kv("source", "1"));
    app.ready();
}

#[test]
fn an_awaited_name_holds_all_pruning_back_and_the_object_that_had_it_is_still_repaired() {
    let world = World::new();
    world.apply(&kv("source", "one"));
    let app = world.app("app");
    let named = kv(&awaited("k"), "kept").group(1);
    let later = kv("later", "").group(2);
    app.emit(&[&named, &kv("ordered", "").group(-5)]).ready();

    world.delete(&kv("source", ""));
    app.is("Reconciling", "an object with no name yet: it awaits");
    app.emit(&[&named, &later]).is("Reconciling", "an object with no name yet: it awaits");
    world.delete(&kv("one", ""));
    shows(&world, "one", "kept");
    assert!(world.exists(&kv("ordered", "")));
    assert!(!world.exists(&later));

    world.apply(&kv("source", "two"));
    app.ready();
    assert_eq!(["one", "two", "ordered", "later"].map(|name| world.exists(&kv(name, ""))), [false, true, false, true]);

    world.delete(&kv("source", ""));
    app.is("Reconciling", "no name yet");
    app.delete().gone();
    assert!(!world.exists(&kv("two", "")));
}

#[test]
fn outside_an_object_the_whole_synthesis_waits_unless_that_would_be_for_ever() {
    let world = World::new();
    let app = world.app("app");
    let head = format!("{{{{ $k := await {}.k }}}}\n", data_of("source"));
    let plain = kv("plain", "");
    let dependent = kv("dependent", "{{ $k }}");

    let status =
        app.template(&(head.clone() + &documents(&[&plain, &dependent]))).is("AwaitingValue", "it awaits (lookup");
    assert_eq!(status["conditions"][2]["status"], "False");
    assert!(!world.exists(&plain));

    // The awaited object is now in the output itself, so it would never come if the whole synthesis waited.
    app.template(&(head + &documents(&[&plain, &dependent, &kv("source", "own")]))).ready();
    shows(&world, "dependent", "own");
    assert_eq!(world.heard("event.failed"), [Value::Null; 0]);
}

#[test]
fn the_values_of_a_chart_can_await_and_are_followed() {
    let world = with_helm(World::idle());
    let server = chart_of(&[&kv("main", "{{ .Values.v }}")]);
    let app = world.app("app");
    app.function(at(&server, "").with(json!({"helm": {"values": format!("v: {}", awaited("k"))}})))
        .is("AwaitingValue", "it awaits");

    for value in ["one", "two"] {
        world.apply(&kv("source", value));
        shows(&world, "main", value);
    }

    let uuid = app.ready()["currentSynthesis"]["uuid"].take();
    super::refreshed(&world, || _ = world.edit(&kv("source", ""), json!({"data": {"other": "1"}})));
    assert_eq!(app.current()["uuid"], uuid);

    world.delete(&kv("source", ""));
    app.is("AwaitingValue", "it awaits");
    shows(&world, "main", "two");
}
