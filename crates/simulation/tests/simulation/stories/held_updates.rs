//! An object whose update is held back stays as it was.

use rondo_simulation::story::*;

/// Holds back the objects of group 2 until it is opened.
fn gate(name: &str) -> Value {
    kv(name, "1").gated().group(1)
}

#[test]
fn nothing_of_the_old_version_is_pruned_until_the_new_one_is_applied_unless_it_has_a_group() {
    let world = World::new();
    let config = kv("config", "1");
    let grouped = kv("grouped", "1").group(0);
    let hook = kv("hook", "1").group(-10_000).note("helm.sh/hook", "pre-upgrade");
    let web = |image| deployment("web", image).group(2);
    let app = world.running(&[&config, &hook, &grouped, &web("one")]);

    for name in ["first", "second"] {
        app.emit(&[&gate(name), &web("two")]).is("Reconciling", name);
        assert!(world.exists(&config) && world.exists(&hook));
        assert!(!world.exists(&grouped));
    }

    world.open_gate("second");
    app.ready();
    assert!(!world.exists(&config));
    assert!(world.exists(&hook), "Helm leaves the object of a hook that a chart has dropped");
}

#[test]
fn an_object_whose_prune_waits_is_handed_over_when_it_is_claimed() {
    let world = World::new();
    let app = world.running(&[&kv("moves", "old")]);
    app.emit(&[&gate("gate"), &kv("later", "1").group(2)]).is("Reconciling", "gate");

    world.app("heir").emit(&[&kv("moves", "new")]).ready();

    assert_eq!(world.value("moves"), "new");
    assert!(world.deleted("configmaps").is_empty());
}

#[test]
fn an_object_that_was_edited_while_its_prune_waited_is_repaired_when_it_is_wanted_again() {
    let world = World::new();
    let returns = |value| kv("returns", value).group(2);
    let later = kv("later", "1").group(2);
    let app = world.running(&[&returns("1")]);
    app.emit(&[&gate("gate"), &later]).is("Reconciling", "gate");
    world.set_value("returns", "by hand");
    world.settle();

    app.emit(&[&gate("gate"), &later, &returns("2")]).is("Reconciling", "gate");

    assert_eq!(world.value("returns"), "1");
}

#[test]
fn held_objects_are_repaired_as_last_applied_however_many_syntheses_follow() {
    let world = World::new();
    let changed = |value| kv("changed", value).group(2);
    let sealed = |value| secret("sealed", json!({"k": format!("value {value}")})).group(2);
    let same = kv("same", "1").group(2);
    let new = kv("new", "1").group(2);
    let app = world.running(&[&changed("1"), &sealed("1"), &same]);
    let sealed_data = world.live(&sealed("1"))["data"].take();

    for value in ["2", "3", "4"] {
        app.emit(&[&gate("gate"), &changed(value), &sealed(value), &same, &new]).is("Reconciling", "gate");
        if value == "3" {
            world.restart();
        }
        world.set_value("changed", "by hand");
        world.delete(&sealed(value));
        world.delete(&same);

        world.settle();
        assert_eq!([world.value("changed"), world.value("same")], ["1", "1"]);
        assert_eq!(world.live(&sealed(value))["data"], sealed_data);
        assert!(!world.exists(&new));
    }
    world.has_event(EventType::Drifted, "changed was changed by kubectl (data.k); repaired");

    world.open_gate("gate");
    assert!(app.ready()["currentSynthesis"]["retainedSlices"].is_null());
    assert_eq!(world.value("changed"), "4");
    assert_eq!(world.records_of_kind("ResourceSlice").len(), 2);
}

#[test]
fn a_held_job_is_not_run_again_from_its_old_manifest() {
    let world = World::new();
    let report = |image| job("report", image).group(2);
    let app = world.running(&[&report("one")]);
    app.emit(&[&gate("gate"), &report("two")]).is("Reconciling", "gate");

    world.delete(&report("one"));

    app.nudge().is("Reconciling", "gate");
    assert!(!world.exists(&report("one")));
}

#[test]
fn a_write_that_left_no_record_is_not_rolled_back() {
    let world = World::new();
    let web = |value| kv("web", value).group(2);
    let app = world.running(&[&web("1")]);
    app.emit(&[&web("2")]).ready();

    world.freeze(Some(Stage::Applier));
    world.set_status(&app.get(), json!({"sliceStates": {app.slices()[0].name(): ""}}));
    app.emit(&[&gate("gate"), &web("3")]).is("Reconciling", "");
    world.set_value("web", "by hand");
    world.restart();
    world.freeze(None);

    app.is("Reconciling", "gate");
    assert_eq!(world.value("web"), "2");
}

#[test]
fn an_object_whose_update_is_refused_is_repaired_too() {
    let world = World::new();
    let a = kv("a", "1");
    let app = world.running(&[&a]);
    app.emit(&[&invalid("a")]).stalls("not a key");

    world.delete(&a);

    app.stalls("not a key");
    assert_eq!(world.live(&a)["data"], a["data"]);
}

#[test]
fn a_field_that_was_dropped_several_syntheses_ago_goes_when_the_update_comes() {
    let world = World::with(|options| options.apply.disable_ssa = true);
    let app = world.running(&[&map("a", json!({"k": "1", "dropped": "1"})).group(2)]);
    for value in ["2", "3", "4"] {
        app.emit(&[&gate("gate"), &kv("a", value).group(2)]).is("Reconciling", "gate");
    }
    world.set_value("a", "by hand");
    world.settle();
    assert_eq!(world.value("a"), "1");

    world.open_gate("gate");

    app.ready();
    assert_eq!(world.live(&kv("a", ""))["data"], json!({"k": "4"}));
}

#[test]
fn a_held_object_keeps_its_drift_mode_and_its_interval() {
    let world = World::new();
    let ignored = |value| kv("ignored", value).group(2).note(keys::DRIFT, "ignore");
    let timed = |value| kv("timed", value).group(2).note(keys::DRIFT, "ignore").note(keys::RECONCILE_INTERVAL, "1m");
    let app = world.running(&[&ignored("1"), &timed("1")]);
    app.emit(&[&gate("gate"), &ignored("2"), &timed("2")]).is("Reconciling", "gate");

    world.set_value("ignored", "by hand");
    world.set_value("timed", "by hand");

    world.settle();
    assert_eq!([world.value("ignored"), world.value("timed")], ["by hand", "1"]);
}

#[test]
fn an_object_that_becomes_ready_while_it_is_held_back_is_judged_when_its_turn_comes_again() {
    let world = World::new();
    let first = kv("first", "1").sticky();
    let app = world.app("app");
    app.emit(&[&first, &gate("second")]).is("NotReady", "second");
    world.delete(&first);
    app.is("NotReady", "it is being deleted");

    world.open_gate("second");
    world.settle();
    world.unblock(&first);

    app.ready();
}
