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
fn a_crash_just_after_a_finished_hook_is_deleted_does_not_repeat_it() {
    let world = World::new();
    let app = world.app("app");
    app.emit(&[&hooks("pre-install", "install", &[&migration()])]).settled();
    world.forget_requests();

    world.set_status(&migration(), job_success());
    world.run_until_request(|call| call.verb == Verb::Delete && call.name == "migrate");
    world.run_until_request(|call| call.plural == "resourceslices" && call.is_write());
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
