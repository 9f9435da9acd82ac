//! What a Composition reads, and which changes to it count.

use rondo_simulation::story::*;

#[test]
fn optional_inputs_never_block_and_their_coming_and_going_are_changes() {
    let world = World::new();
    let mut app = world.app("app").input("late", json!({"optional": true})).input("unbound", json!({"optional": true}));
    app.composition["spec"]["bindings"].as_array_mut().unwrap().pop();
    let placeholder = "$INPUT(late)";

    app.emit(&[&kv("out", placeholder)]).ready();
    assert_eq!(world.value("out"), placeholder);

    let late = world.apply(&kv("late", "here"));
    app.ready();
    assert_eq!(world.value("out"), "here");

    world.delete(&late);
    app.ready();
    assert_eq!(world.value("out"), placeholder);
}

#[test]
fn a_required_input_that_goes_missing_leaves_the_objects_as_they_are() {
    let world = World::new();
    let config = world.apply(&kv("config", "1"));
    let app = world.app("app").input("config", json!({}));
    app.emit(&[&kv("out", "$INPUT(config)")]).ready();

    world.delete(&config);

    app.is("MissingInputs", "does not exist");
    assert_eq!(world.value("out"), "1");
}

#[test]
fn inputs_with_a_revision_count_only_when_all_revisions_have_risen() {
    let world = World::new();
    let set_revision = |name: &str, revision: &str| world.apply(&kv(name, revision).note(keys::REVISION, revision));
    set_revision("a", "123");
    set_revision("b", "123");
    let app = world.app("app").input("a", json!({})).input("b", json!({}));
    app.emit(&[&kv("out", "$INPUT(a) $INPUT(b)")]).ready();
    let synthesis = app.uuid();

    world.edit(&kv("a", ""), json!({"data": {"other": "edit"}}));
    app.ready();
    set_revision("a", "124");
    app.is("MismatchedInputs", "input \"a\" is at revision 124 and input \"b\" at revision 123");
    assert_eq!(app.uuid(), synthesis);

    set_revision("b", "124");
    app.ready();
    assert_eq!(world.value("out"), "124 124");
}

#[test]
fn an_input_made_for_an_older_generation_blocks_until_it_is_raised() {
    for (key, kind) in [(keys::SYNTHESIZER_GENERATION, "Synthesizer"), (keys::COMPOSITION_GENERATION, "Composition")] {
        let world = World::new();
        world.apply(&kv("config", "1").note(key, "-1"));
        let app = world.app("app").input("config", json!({}));

        app.emit(&[]).is("MismatchedInputs", &format!("generation -1 of the {kind}, which is at 1"));

        world.apply(&kv("config", "1").note(key, "1"));
        app.ready();
    }
}

#[test]
fn an_input_that_changes_faster_than_a_run_lasts_does_not_starve_its_composition() {
    let world = World::new();
    world.simulation().run_time = Duration::from_secs(2);
    world.apply(&kv("config", "first"));
    world.app("app").input("config", json!({})).emit(&[&kv("out", "1")]);

    for edit in 0..20 {
        world.run_for(Duration::from_millis(500));
        world.set_value("config", &edit.to_string());
    }

    assert!(world.exists(&kv("out", "")));
}

#[test]
fn a_deferred_input_takes_its_turn_and_any_other_does_not() {
    let world = World::with(|options| options.pace.cooldown = Duration::from_secs(3600));
    world.apply(&kv("slow", "1"));
    world.apply(&kv("fast", "1"));
    let app = world.app("app").input("slow", json!({"defer": true})).input("fast", json!({}));
    app.emit(&[&kv("out", "$INPUT(slow)")]).ready();

    world.set_value("slow", "2");
    assert_eq!(app.ready()["currentSynthesis"]["deferred"], true);
    let synthesis = app.uuid();

    world.set_value("slow", "3");
    assert!(app.settled()["inFlightSynthesis"].is_null());
    assert_eq!(app.uuid(), synthesis);

    world.set_value("fast", "2");
    app.ready();
    assert_eq!(world.value("out"), "3");
}

#[test]
fn an_input_overrules_whether_its_composition_ignores_side_effects() {
    // The annotation on the input, that on the Composition, and whether an edit of the input is followed.
    let cases = [
        (None, "false", true),
        (None, "true", false),
        (Some("false"), "false", true),
        (Some("false"), "true", true),
        (Some("true"), "false", false),
        (Some("true"), "true", false),
    ];
    for (on_input, on_composition, is_followed) in cases {
        let world = World::new();
        let mut input = kv("config", "1");
        if let Some(value) = on_input {
            input = input.note(keys::IGNORE_SIDE_EFFECTS, value);
        }
        world.apply(&input);
        let app = world.app("app").input("config", json!({})).noted(keys::IGNORE_SIDE_EFFECTS, on_composition);
        app.emit(&[]).ready();
        let synthesis = app.uuid();

        world.set_value("config", "2");

        app.ready();
        assert_eq!(app.uuid() != synthesis, is_followed, "{on_input:?} and {on_composition}");
    }
}
