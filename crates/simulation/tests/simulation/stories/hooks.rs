//! A chart's hooks run once for their event.

use rondo_simulation::story::*;

fn migration() -> Value {
    job("migrate", "migrate:1").note("helm.sh/hook-delete-policy", "hook-succeeded")
}

#[test]
fn a_hook_holds_the_objects_back_and_does_not_run_again_after_its_job_is_deleted() {
    let world = World::new();
    let install = hooks("pre-install", "install", &[&migration()]);
    let app = world.app("app");

    app.emit(&[&install, &kv("a", "1")]).settled();
    assert!(world.exists(&migration()) && !world.exists(&kv("a", "1")));

    world.set_status(&migration(), job_success());
    app.ready();
    assert!(!world.exists(&migration()));

    world.forget_requests();
    app.emit(&[&install, &kv("a", "2")]).ready();
    assert!(world.written("jobs").is_empty());
}

#[test]
fn a_finished_hook_whose_job_goes_while_the_next_one_runs_is_not_repeated() {
    let world = World::new();
    let seed = job("seed", "seed:1");
    let app = world.app("app");
    app.emit(&[&hooks("pre-install", "install", &[&migration(), &seed])]).settled();
    world.set_status(&migration(), job_success());
    app.settled();
    assert!(world.exists(&seed));

    world.delete(&migration());
    world.restart();
    app.settled();
    assert!(!world.exists(&migration()));

    world.set_status(&seed, job_success());
    app.ready();
}

#[test]
fn a_hook_that_finishes_while_the_slicer_stores_the_next_synthesis_is_not_repeated() {
    let world = World::new();
    let install = hooks("pre-install", "install", &[&migration()]);
    let app = world.app("app");
    app.emit(&[&install, &kv("a", "1")]).settled();

    // The slicer has copied the record of the running hook into the slice that it is about to create.
    app.emit(&[&install, &kv("a", "2")]);
    world.run_until_request(|call| call.verb == Verb::Create && call.plural == "resourceslices");
    world.freeze(Some(Stage::Slicer));
    world.set_status(&migration(), job_success());
    world.run_for(Duration::from_secs(2));
    assert!(!world.exists(&migration()));

    world.freeze(None);
    app.ready();
    assert!(!world.exists(&migration()));
}

#[test]
fn a_crash_just_after_a_finished_hook_is_deleted_does_not_repeat_it() {
    let world = World::new();
    let app = world.app("app");
    app.emit(&[&hooks("pre-install", "install", &[&migration()])]).settled();
    world.forget_requests();

    world.set_status(&migration(), job_success());
    world.run_until_request(|call| call.verb == Verb::Delete && call.name == "migrate");
    world.run_until_request(|call| call.subresource == "status" && call.is_write());
    world.restart();

    app.ready();
    assert_eq!(world.written("jobs"), ["migrate"]);
}

#[test]
fn a_failed_hook_stalls_the_composition() {
    let world = World::new();
    let app = world.app("app");
    app.emit(&[&hooks("pre-install", "install", &[&migration()]), &kv("a", "1")]).settled();

    world.set_status(&migration(), job_failure());

    app.stalls("a new synthesis runs it again");
    assert!(!world.exists(&kv("a", "1")));
}

/// A hook that a later Job needs, and that is deleted afterwards.
fn account() -> Value {
    kv("account", "").note("helm.sh/hook-delete-policy", "hook-succeeded")
}

#[test]
fn the_hooks_before_a_failed_one_are_cleaned_up_and_come_back_for_its_next_try() {
    let world = World::new();
    let seed = job("seed", "seed:1");
    let app = world.app("app");
    app.emit(&[&hooks("pre-install", "install", &[&account(), &migration(), &seed])]).settled();
    world.set_status(&migration(), job_success());
    world.settle();

    world.set_status(&seed, job_failure());
    app.stalls("a new synthesis runs it again");
    world.restart();
    app.settled();
    assert!(!world.exists(&account()) && !world.exists(&migration()) && world.exists(&seed));
    assert_eq!(world.deleted("configmaps"), ["account"]);

    world.delete(&seed);
    app.settled();
    assert!(world.exists(&account()) && !world.exists(&migration()));
    world.set_status(&seed, job_success());
    app.ready();
    assert!(!world.exists(&account()));
}

#[test]
fn deleting_a_composition_cleans_up_the_hooks_before_one_that_never_ends() {
    let world = World::new();
    let app = world.app("app");
    app.emit(&[&hooks("pre-install", "install", &[&account(), &migration()])]).settled();

    app.delete().gone();

    assert!(!world.exists(&account()) && world.exists(&migration()));
}

#[test]
fn deleting_a_composition_waits_for_a_hook_that_is_running() {
    let world = World::new();
    let app = world.app("app");
    app.emit(&[&hooks("pre-install", "install", &[&account(), &migration()])]).settled();
    world.set_status(&migration(), json!({"active": 1, "ready": 1}));

    app.delete().is("Deleting", "it is still running");
    assert!(world.exists(&account()));

    world.set_status(&migration(), job_success().with(json!({"active": 0, "ready": 0})));
    app.gone();
    assert!(!world.exists(&account()) && !world.exists(&migration()));
}

#[test]
fn a_secret_that_a_finished_job_has_used_outlasts_a_later_failure() {
    let world = World::new();
    let login = object("v1", "Secret", "login").note("helm.sh/hook-delete-policy", "hook-succeeded");
    let seed = job("seed", "seed:1");
    let app = world.app("app");
    app.emit(&[&hooks("pre-install", "install", &[&login, &migration(), &seed])]).settled();
    world.set_status(&migration(), job_success());
    world.settle();

    world.set_status(&seed, job_failure());
    app.stalls("a new synthesis runs it again");
    assert!(world.exists(&login));

    app.delete().gone();
    assert!(!world.exists(&login));
}

#[test]
fn a_restart_at_any_step_neither_skips_a_hook_nor_repeats_one_that_its_policy_deleted() {
    let world = World::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| migration().with(json!({"metadata": {"name": name}})));
    let app = world.app("app");
    app.emit(&[
        &hooks("pre-install", "install", &[&a, &b]),
        &kv("main", "1"),
        &hooks("post-install", "install", &[&c]),
    ]);

    for hook in [&a, &b, &c] {
        world.settle();
        world.set_status(hook, job_success());
        world.restart();
    }
    app.ready();
    app.resynthesize().ready();

    // Each is created once, and deleted when all hooks of its event have finished.
    assert_eq!(world.written("jobs"), ["a", "b", "a", "b", "c", "c"]);
    assert_eq!(world.deleted("jobs"), ["a", "b", "c"]);
}

#[test]
fn a_failed_delete_hook_stalls_until_it_is_skipped_and_what_helm_keeps_stays() {
    let world = World::new();
    let drain = job("drain", "drain:1");
    let main = kv("main", "1");
    let kept = kv("kept", "1");
    let app = world.running(&[&hooks("pre-delete", "delete", &[&drain]), &main, &kept]);
    world.edit(&kept, json!({}).note("helm.sh/resource-policy", "keep"));

    app.delete().settled();
    world.set_status(&drain, job_failure());
    app.stalls(keys::SKIP_HOOKS);
    assert!(world.alive(&main));

    app.annotate(keys::SKIP_HOOKS, "true").gone();
    assert!(!world.exists(&main) && !world.live(&kept).marked());
}

#[test]
fn an_upgrade_waits_for_the_migration_of_the_one_before() {
    let world = World::new();
    let migrate = |image| job("migrate", image);
    let upgrade = |image| hooks("pre-upgrade", "$SYNTHESIS", &[&migrate(image)]);
    let image = || world.live(&migrate(""))["spec"]["template"]["spec"]["containers"][0]["image"].take();
    let main = kv("main", "1");
    let app = world.running(&[&main]);
    app.emit(&[&upgrade("two"), &main]).settled();
    world.set_status(&migrate(""), json!({"active": 1, "ready": 1}));

    app.emit(&[&upgrade("three"), &main]).is("Reconciling", "an earlier one is still running");
    assert_eq!(image(), "two");

    world.set_status(&migrate(""), json!({"active": 0, "ready": 0}));
    world.settle();
    assert_eq!(image(), "three");
}
