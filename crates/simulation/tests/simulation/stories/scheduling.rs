//! When a synthesis happens.

use std::collections::BTreeMap;

use rondo_objects::selector::Shard;
use rondo_simulation::story::*;

/// So many Compositions of the Synthesizer of `pattern`, which are ready.
fn ready_siblings<'a>(pattern: &App<'a>, count: usize) -> Vec<App<'a>> {
    let apps: Vec<_> = (0..count).map(|index| pattern.sibling(&format!("app{index}"))).collect();
    for app in &apps {
        app.create();
    }
    for app in &apps {
        app.ready();
    }
    apps
}

#[test]
fn the_force_annotation_works_once() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);
    let first = app.uuid();

    let status = app.resynthesize().ready();
    assert_eq!(status["previousSynthesis"]["uuid"], first);

    app.nudge().ready();
    assert_eq!(status["currentSynthesis"]["uuid"], app.uuid());
}

#[test]
fn fifty_quick_changes_end_on_the_last() {
    let world = World::new();
    world.simulation().run_time = Duration::from_millis(100);
    let app = world.app("app");

    for number in 0..50 {
        app.emit(&[&kv("a", &number.to_string())]);
        world.run_for(Duration::from_millis(30));
    }

    app.ready();
    assert_eq!(world.value("a"), "49");
}

#[test]
fn ready_never_describes_an_older_generation() {
    let world = World::new();
    let app = world.running(&[]);
    world.freeze(Some(Stage::Synthesizer));

    let status = app.edit_spec(json!({"synthesisEnv": [{"name": "A", "value": "set"}]})).is("Synthesizing", "");
    assert_eq!(status["observedGeneration"], 2);
    assert_eq!(status["conditions"][0]["status"], "False");

    world.freeze(None);
    assert_eq!(app.ready()["currentSynthesis"]["observedCompositionGeneration"], 2);
}

#[test]
fn suspending_stops_synthesis_and_repair_until_it_is_lifted() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);
    app.edit_spec(json!({"suspend": true})).is("Suspended", "");
    let synthesis = app.uuid();

    world.set_value("a", "by hand");
    app.emit(&[&kv("a", "1"), &kv("b", "1")]).is("Suspended", "");
    assert_eq!(app.uuid(), synthesis);
    assert_eq!(world.value("a"), "by hand");

    app.edit_spec(json!({"suspend": false})).ready();
    assert_eq!([world.value("a"), world.value("b")], ["1", "1"]);
}

#[test]
fn suspending_stops_deletion_until_it_is_lifted() {
    let world = World::new();
    let a = kv("a", "1");
    let app = world.running(&[&a]);

    app.edit_spec(json!({"suspend": true})).delete().is("Suspended", "deletion waits");
    assert!(world.exists(&a));

    app.edit_spec(json!({"suspend": false})).gone();
    assert!(!world.exists(&a));
}

#[test]
fn a_change_of_the_synthesizer_passes_by_a_composition_that_ignores_side_effects() {
    let world = World::new();
    let app = world.app("app").noted(keys::IGNORE_SIDE_EFFECTS, "true");
    app.emit(&[]).ready();
    let synthesis = app.uuid();

    app.emit(&[&kv("a", "1")]).nudge().ready();

    assert_eq!(app.uuid(), synthesis);
}

#[test]
fn a_change_of_the_synthesizer_goes_out_in_growing_batches_and_pauses_on_a_failure() {
    let world = World::with(|options| options.pace.max_batch = 3);
    let first = world.app("app0");
    first.emit(&[&kv("$NAME", "1")]);
    let apps = ready_siblings(&first, 8);
    let rollout = || world.live(&first.synthesizer)["status"]["rollouts"]["rondo"].take();

    first.function(&Function::Fail("broken".into()));
    world.settle();
    world.restart();
    world.settle();
    let paused = rollout();
    assert_eq!(paused["phase"], "Paused");
    assert_eq!([&paused["generation"], &paused["waiting"], &paused["total"]], [2, 7, 8]);
    assert_has(text(&paused, "/message"), "to be ready again");
    assert_eq!(apps.iter().filter(|app| app.get()["status"]["simplified"]["status"] != "Ready").count(), 1);

    first.emit(&[&kv("$NAME", "3")]);
    let mut dispatched_at = BTreeMap::<String, usize>::new();
    for app in &apps {
        *dispatched_at.entry(text(&app.ready(), "/currentSynthesis/initialized").into()).or_default() += 1;
    }
    let complete = rollout();
    assert_eq!(complete["phase"], "Complete");
    assert_eq!([&complete["generation"], &complete["batch"]], [3, 3]);
    assert!(dispatched_at.len() >= 4, "seven Compositions take batches of 1, 2, 3 and 1: {dispatched_at:?}");
}

#[test]
fn a_change_to_a_whole_fleet_is_dispatched_in_a_window_that_new_compositions_pass() {
    let world = World::new();
    world.apply(&kv("config", "1"));
    let first = world.app("app0").input("config", json!({}));
    first.emit(&[]);
    let apps = ready_siblings(&first, 300);
    let in_flight = || apps.iter().filter(|app| app.get()["status"]["inFlightSynthesis"].is_object()).count();

    world.freeze(Some(Stage::Synthesizer));
    let edited = world.set_value("config", "2");
    world.run_for(Duration::from_secs(5));
    let newcomer = first.sibling("new");
    newcomer.create();
    world.run_for(Duration::from_secs(2));
    assert!(newcomer.get()["status"]["inFlightSynthesis"].is_object());
    world.run_for(Duration::from_secs(30));
    assert_eq!(in_flight(), 256);

    world.freeze(None);
    for app in &apps {
        let input = &app.ready()["currentSynthesis"]["inputRevisions"][0];
        assert_eq!(input["resourceVersion"], edited["metadata"]["resourceVersion"]);
    }
}

#[test]
fn a_change_to_the_spec_an_input_or_the_synthesizer_cuts_a_backoff_short() {
    let world = World::with(|options| options.pace.cooldown = Duration::from_secs(3600));
    let input = world.apply(&kv("config", "1"));
    let app = world.app("app").input("config", json!({"defer": true}));
    app.function(&Function::Fail("broken".into()));
    let attempts = || app.get()["status"]["inFlightSynthesis"]["attempts"].as_i64().unwrap();
    let edits = [
        (&app.composition, json!({"spec": {"synthesisEnv": [{"name": "A"}]}})),
        (&input, json!({"data": {"k": "2"}})),
        (&app.synthesizer, json!({"spec": {"template": Function::Fail("still broken".into()).to_template()}})),
    ];

    for (object, edit) in edits {
        world.settle();
        assert!(attempts() > 5);

        world.edit(object, edit);

        world.run_for(Duration::from_secs(1));
        assert_eq!(attempts(), 1, "after an edit of the {}", object["kind"]);
    }
}

#[test]
fn a_composition_outside_of_the_shard_is_left_alone() {
    let shard = Shard { namespace: Some(NAMESPACE.into()), labels: "shard notin (b)".parse().unwrap() };
    let world = World::with(|options| options.shard = shard);
    world.create(&namespace("far"));
    let app = world.running(&[]);

    let labelled = world.create(&composition("labelled", "app").with(json!({"metadata": {"labels": {"shard": "b"}}})));
    let far = world.create(&composition("far", "app").within("far"));
    app.emit(&[&kv("$NAME", "1")]).ready();

    assert_eq!(world.live(&labelled), labelled);
    assert_eq!(world.live(&far), far);
}
