//! When a synthesis happens.

use rondo_api::keys;
use rondo_objects::identity::text;

use crate::support::*;

#[test]
fn the_force_annotation_works_once() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);
    app.resynthesize();
    let uuid = app.uuid();
    app.nudge();
    assert_eq!((app.uuid(), world.heard("event.dispatched").len()), (uuid, 2));
}

#[test]
fn fifty_quick_changes_end_on_the_last() {
    let world = World::new();
    let app = world.app("app");
    for number in 0..50 {
        app.function(json!({"image": format!("image:{number}"), "command": ["sh", "-c", format!("cat <<END\n{}\nEND", kv("a", "$IMAGE"))]}));
    }
    app.ready();
    assert_eq!(world.live(&kv("a", ""))["data"]["k"], "image:49");
}

#[test]
fn ready_never_describes_an_older_generation() {
    let world = World::new();
    let app = world.app("app");
    app.template(&echo(".Env.A | default \"unset\"")).ready();
    world.start(&["--roles=watcher"]);
    world.edit(&app.composition, json!({"spec": {"synthesisEnv": [{"name": "A", "value": "set"}]}}));
    assert_eq!(app.is("Synthesizing", "")["conditions"][0]["status"], "False");
    world.start(&[]);
    app.ready();
    assert_eq!(world.live(&kv("app-out", ""))["data"]["k"], "set");
}

#[test]
fn a_change_cancels_a_running_function_and_kills_it() {
    let world = World::with(&["--pod-timeout=10m", "--concurrency-limit=1"]);
    let pid = world.folder.path().join("pid");
    let app = world.app("app");
    app.script(&format!("[ -n \"$GO\" ] || {{ echo $$ > {}; {HANG}; }}; echo '{}'", pid.display(), resource_list(&[])));
    let pid = until("the function to begin", || std::fs::read_to_string(&pid).ok()?.trim().parse().ok());
    world.edit(&app.composition, json!({"spec": {"synthesisEnv": [{"name": "GO", "value": "1"}]}}));
    app.ready();
    wait("the function to die", || {
        rustix::process::test_kill_process(rustix::process::Pid::from_raw(pid).unwrap()).is_err()
    });
}

#[test]
fn no_synthesizer_takes_every_slot() {
    let world = World::with(&["--pod-timeout=10m", "--concurrency-limit=3"]);
    let (runs, hung) = (world.folder.path().join("runs"), world.app("hung"));
    hung.script(&format!("echo >> {}; {HANG}", runs.display()));
    (0..8).for_each(|number| drop(hung.sibling(&format!("hung{number}")).create().is("Synthesizing", "")));
    let running = || std::fs::read_to_string(&runs).unwrap_or_default().len();
    wait("its share to be running", || running() == 2);
    world.running(&[&kv("a", "1")]);
    assert_eq!(running(), 2);
}

#[test]
fn a_new_composition_runs_once_those_that_hold_the_slots_time_out() {
    let world = World::with(&["--pod-timeout=1s", "--concurrency-limit=1"]);
    // The stored default of `execTimeout` is 10 s, and is ignored.
    let hung = world.app("hung");
    hung.script(HANG).sibling("hung-too").create().is("Synthesizing", "");
    world.running(&[&kv("a", "1")]);
    hung.fails("1s");
}

#[test]
fn suspending_stops_synthesis_repair_and_deletion_until_it_is_lifted() {
    let world = World::new();
    let a = kv("a", "1");
    let app = world.running(&[&a]);
    let suspend = |on: bool| world.edit(&app.composition, json!({"spec": {"suspend": on}}));
    suspend(true);
    app.is("Suspended", "");
    let uuid = app.uuid();
    world.edit(&a, json!({"data": {"k": "by hand"}}));
    app.emit(&[&a, &kv("b", "1")]);
    world.barrier();
    assert_eq!((app.uuid(), world.live(&a)["data"]["k"].take()), (uuid, "by hand".into()));
    suspend(false);
    app.ready();
    world.until(&a, |live| live["data"]["k"] == "1");

    suspend(true);
    app.delete().is("Suspended", "deletion waits");
    assert!(world.exists(&a));
    suspend(false);
    app.gone();
    assert!(!world.exists(&a));
}

#[test]
fn a_rollout_goes_in_growing_batches_and_pauses_on_a_failure() {
    let world = World::with(&["--rollout-cooldown=1s", "--rollout-max-batch=3"]);
    let first = world.app("app0");
    first.template(&echo("1"));
    let apps: Vec<_> = (0..8).map(|number| first.sibling(&format!("app{number}"))).collect();
    apps.iter().for_each(|app| drop(app.create().ready()));
    let rollout = |phase: &str, generation: i64| {
        let own = |synthesizer: &Value| synthesizer["status"]["rollouts"][&world.namespace].clone();
        own(&world
            .until(&first.synthesizer, |found| own(found)["phase"] == phase && own(found)["generation"] == generation))
    };

    first.template("{{ fail \"broken\" }}");
    let paused = rollout("Paused", 2);
    assert_eq!((&paused["waiting"], &paused["total"]), (&json!(7), &json!(8)));
    assert_has(text(&paused, "/message"), "to be ready again");
    world.start(&["--rollout-cooldown=1s", "--rollout-max-batch=3"]);
    world.barrier();
    assert_eq!(
        apps.iter().filter(|app| app.get()["status"]["simplified"]["status"] != "Ready").count(),
        1,
        "the pause outlasts a restart"
    );

    first.template(&echo("3"));
    assert_eq!(rollout("Complete", 3)["batch"], 3);
    let mut times: Vec<String> =
        apps.iter().map(|app| text(&app.ready(), "/currentSynthesis/initialized").into()).collect();
    times.sort();
    times.dedup();
    assert!(times.len() >= 4, "seven Compositions take batches of 1, 2, 3 and 1: {times:?}");
}

#[test]
fn a_deferred_input_takes_its_turn_and_any_other_does_not() {
    let world = World::with(&["--rollout-cooldown=1h"]);
    let (slow, fast) = (world.apply(&kv("slow", "1")), world.apply(&kv("fast", "1")));
    let app = world.app("app").input("slow", json!({"defer": true})).input("fast", json!({}));
    app.template(&echo(".Inputs.slow.data.k")).ready();
    let first = app.uuid();
    world.edit(&slow, json!({"data": {"k": "2"}}));
    let second = app.ready_after(&first);
    assert_eq!(app.current()["deferred"], true);

    world.edit(&slow, json!({"data": {"k": "3"}}));
    assert!(app.has_seen(&slow).get("inFlightSynthesis").is_none() && app.uuid() == second);
    world.edit(&fast, json!({"data": {"k": "2"}}));
    app.ready_after(&second);
    assert_eq!(world.live(&kv("app-out", ""))["data"]["k"], "3");
}

#[test]
fn a_selector_must_pick_exactly_one_synthesizer() {
    let world = World::new();
    let labels = json!({"picked-by": world.namespace});
    let app = world.app("app").spec(json!({"synthesizer": {"name": null, "labelSelector": {"matchLabels": labels}}}));
    app.create().is("MissingSynthesizer", "no Synthesizer has the labels");
    let candidate = |name: &str| {
        world
            .app(name)
            .synthesizer
            .with(json!({"metadata": {"labels": labels}, "spec": {"template": echo(&format!("{name:?}"))}}))
    };
    world.apply(&candidate("one"));
    app.ready();
    let uuid = app.uuid();
    world.apply(&candidate("two"));
    app.is("MissingSynthesizer", &format!("{}, {}", world.unique("one"), world.unique("two")));
    world.delete(&candidate("one"));
    app.ready_after(&uuid);
    assert_eq!(world.live(&kv("app-out", ""))["data"]["k"], "two");
}

#[test]
fn shards_keep_to_their_own_compositions_and_hand_them_over() {
    let world = World::with(&["--composition-label-selector=shard notin (b)"]);
    let (ours, mut theirs) = (world.app("ours"), world.app("theirs").spec(json!({"dependsOn": [{"name": "ours"}]})));
    theirs.composition["metadata"]["labels"] = json!({"shard": "b"});
    let outside = Kube::new(plane(), &world.unique("outside"));
    outside.apply(&ours.composition);
    theirs.emit(&[&kv("b", "1")]);
    ours.emit(&[&kv("a", "1")]).ready();
    for unseen in [theirs.get(), outside.live(&ours.composition)] {
        assert_eq!(unseen["status"], json!({"observedGeneration": 0}));
    }

    let other_shard = world.spawn(&["--composition-label-selector=shard=b", "--subject-prefix", &world.unique("b")]);
    theirs.ready();
    other_shard.stop();
    let uuid = theirs.uuid();
    world.delete(&kv("b", ""));
    world.edit(&theirs.composition, json!({"metadata": {"labels": null}}));
    world.until(&kv("b", ""), |_| true);
    assert_eq!(theirs.uuid(), uuid);
}

#[test]
fn ignoring_side_effects_is_overruled_by_the_input() {
    let world = World::new();
    let inputs = [
        kv("plain", "1"),
        kv("loud", "1").note(keys::IGNORE_SIDE_EFFECTS, "false"),
        kv("mute", "1").note(keys::IGNORE_SIDE_EFFECTS, "true"),
    ];
    inputs.iter().for_each(|input| drop(world.apply(input)));
    let heeding = world.app("heeding").input("plain", json!({})).input("loud", json!({})).input("mute", json!({}));
    let deaf = heeding.sibling("deaf").noted(keys::IGNORE_SIDE_EFFECTS, "true");
    heeding.emit(&[]).ready();
    deaf.create().ready();
    for (input, heard) in inputs.iter().zip([[true, false], [true, true], [false, false]]) {
        let before = [heeding.uuid(), deaf.uuid()];
        world.edit(input, json!({"data": {"k": "2"}}));
        for ((app, before), heard) in [&heeding, &deaf].into_iter().zip(before).zip(heard) {
            app.has_seen(input);
            assert_eq!(
                app.ready()["currentSynthesis"]["uuid"] != before,
                heard,
                "{} and {}",
                app.composition.name(),
                input.name()
            );
        }
    }
    let uuid = deaf.uuid();
    heeding.emit(&[&kv("a", "1")]).ready();
    deaf.nudge();
    assert_eq!(deaf.uuid(), uuid);
}

#[test]
fn a_change_to_a_whole_fleet_is_dispatched_in_a_window_that_new_compositions_pass() {
    let world = World::new();
    world.apply(&kv("config", "1"));
    let first = world.app("app0").input("config", json!({}));
    first.emit(&[]);
    (1..300).for_each(|number| drop(world.apply(&first.sibling(&format!("app{number}")).composition)));
    let statuses = || {
        world
            .list(rondo_api::API_VERSION, "Composition")
            .into_iter()
            .map(|mut one| one["status"].take())
            .collect::<Vec<_>>()
    };
    let all_ready = |input: &Value| {
        let made_from = |status: &Value| {
            status["currentSynthesis"]["inputRevisions"][0]["resourceVersion"] == input["metadata"]["resourceVersion"]
        };
        wait("the fleet", || {
            statuses().iter().all(|status| status["simplified"]["status"] == "Ready" && made_from(status))
        });
    };
    all_ready(&world.live(&kv("config", "")));

    world.start(&["--roles=watcher"]);
    let edited = world.apply(&kv("config", "2"));
    let in_flight = || statuses().iter().filter(|status| status.get("inFlightSynthesis").is_some()).count();
    wait("the window to fill", || in_flight() >= 256);
    first.sibling("new").create().is("Synthesizing", "");
    assert!(in_flight() < 301);
    world.start(&[]);
    all_ready(&edited);
}

#[test]
fn a_change_to_the_spec_an_input_or_the_synthesizer_cuts_a_backoff_short() {
    let world = World::with(&["--rollout-cooldown=1h"]);
    let (input, app) = (world.apply(&kv("config", "1")), world.app("app").input("config", json!({"defer": true})));
    app.template("{{ fail \"broken\" }}");
    let edits = [
        (&app.composition, json!({"spec": {"synthesisEnv": [{"name": "A"}]}})),
        (&input, json!({"data": {"k": "2"}})),
        (&app.synthesizer, json!({"spec": {"template": "{{ fail \"still broken\" }}"}})),
    ];
    for (object, edit) in edits {
        // So many attempts take the longest backoff, which is longer than this test's patience.
        let failed = until("a long backoff", || {
            let (found, patch) = (app.get(), json!({"status": {"inFlightSynthesis": {"attempts": 30}}}));
            found["status"]["inFlightSynthesis"].get("canceled")?;
            let patch = rondo_manifest::desired::pinned(patch, &found);
            world.write(rondo_cluster::Verb::Merge, world.path(&found).status(), "test", &patch).ok()
        });
        world.edit(object, edit);
        let uuid = &failed["status"]["inFlightSynthesis"]["uuid"];
        assert!(app.until("tried anew", |status| status["inFlightSynthesis"]["uuid"] != *uuid)["inFlightSynthesis"]["attempts"].as_i64() < Some(30));
    }
}
