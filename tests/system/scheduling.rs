//! When a synthesis happens.

use rustix::process::{Pid, test_kill_process};

use crate::support::*;

#[test]
fn a_change_cancels_a_running_function_and_kills_it() {
    let world = World::with(&["--pod-timeout=10m", "--concurrency-limit=1"]);
    let pid_file = world.folder.path().join("pid");
    let hang_unless_go = format!("[ -n \"$GO\" ] || {{ echo $$ > {}; {HANG}; }}", pid_file.display());
    let app = world.app("app");
    app.script(&format!("{hang_unless_go}; echo '{}'", resource_list(&[])));
    let pid = until("the function to begin", || std::fs::read_to_string(&pid_file).ok()?.trim().parse().ok());

    world.edit(&app.composition, json!({"spec": {"synthesisEnv": [{"name": "GO", "value": "1"}]}}));

    app.ready();
    wait("the function to die", || test_kill_process(Pid::from_raw(pid).unwrap()).is_err());
}

#[test]
fn no_synthesizer_takes_every_slot() {
    let world = World::with(&["--pod-timeout=10m", "--concurrency-limit=3"]);
    let runs = world.folder.path().join("runs");
    let hung = world.app("hung");
    hung.script(&format!("echo >> {}; {HANG}", runs.display()));
    for number in 0..8 {
        hung.sibling(&format!("hung{number}")).create().is("Synthesizing", "");
    }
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
fn a_suspended_composition_catches_up_when_it_is_resumed() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);
    world.edit(&app.composition, json!({"spec": {"suspend": true}}));
    app.is("Suspended", "");
    app.emit(&[&kv("a", "2")]);

    world.edit(&app.composition, json!({"spec": {"suspend": false}}));

    app.ready();
    assert_eq!(world.value("a"), "2");
}

#[test]
fn a_change_of_the_synthesizer_reaches_all_in_batches_up_to_the_largest() {
    let world = World::with(&["--rollout-cooldown=200ms", "--rollout-max-batch=2"]);
    let first = world.app("app0");
    first.template(&echo("1"));
    for number in 0..8 {
        first.sibling(&format!("app{number}")).create().ready();
    }

    first.template(&echo("2"));

    let rollout_in = |synthesizer: &Value| synthesizer["status"]["rollouts"][&world.namespace].clone();
    let synthesizer = world.until(&first.synthesizer, |live| {
        let rollout = rollout_in(live);
        rollout["phase"] == "Complete" && rollout["generation"] == 2
    });
    assert_eq!(rollout_in(&synthesizer)["batch"], 2);
    assert_eq!(world.value("app7-out"), "2");
}

#[test]
fn a_selector_must_pick_exactly_one_synthesizer() {
    let world = World::new();
    let labels = json!({"picked-by": world.namespace});
    let app = world.app("app").spec(json!({"synthesizer": {"name": null, "labelSelector": {"matchLabels": labels}}}));
    app.create().is("MissingSynthesizer", "no Synthesizer has the labels");
    let candidate = |name: &str| {
        let template = echo(&format!("{name:?}"));
        world.app(name).synthesizer.with(json!({"metadata": {"labels": labels}, "spec": {"template": template}}))
    };

    world.apply(&candidate("one"));
    app.ready();
    let uuid = app.uuid();

    world.apply(&candidate("two"));
    app.is("MissingSynthesizer", &format!("{}, {}", world.unique("one"), world.unique("two")));

    world.delete(&candidate("one"));
    app.ready_after(&uuid);
    assert_eq!(world.value("app-out"), "two");
}

#[test]
fn shards_keep_to_their_own_compositions_and_hand_them_over() {
    let world = World::with(&["--composition-label-selector=shard notin (b)"]);
    let ours = world.app("ours");
    let mut theirs = world.app("theirs").spec(json!({"dependsOn": [{"name": "ours"}]}));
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
    world.until_exists(&kv("b", ""));
    assert_eq!(theirs.uuid(), uuid);
}
