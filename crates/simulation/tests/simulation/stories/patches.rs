//! Eno's Patch edits or deletes an object that the Composition need not own.

use rondo_simulation::story::*;

/// A Patch that sets `data.k`.
fn setting_value(target: &Value, value: &str) -> Value {
    patch(target, json!([{"op": "add", "path": "/data/k", "value": value}]))
}

#[test]
fn a_patch_is_applied_once_for_each_synthesis_and_dropping_it_undoes_nothing() {
    let world = World::new();
    let theirs = kv("theirs", "1");
    world.create(&theirs);
    let edit = patch(&theirs, json!([{"op": "add", "path": "/data/mode", "value": "fast"}]));

    let app = world.running(&[&edit]);
    assert_eq!(world.live(&theirs)["data"], json!({"k": "1", "mode": "fast"}));

    world.edit(&theirs, json!({"data": {"mode": "slow"}}));
    app.ready();
    assert_eq!(world.live(&theirs)["data"]["mode"], "slow");

    app.resynthesize().ready();
    app.emit(&[]).ready();
    assert_eq!(world.live(&theirs)["data"]["mode"], "fast");
}

#[test]
fn a_patch_deletes_what_is_nobodys_unless_that_holds_data() {
    let world = World::new();
    let settings = world.create(&kv("settings", "1"));
    let disk = world.create(&claim("disk", "1Gi"));

    let app = world.app("app");
    app.emit(&[&deleting_patch(&settings), &deleting_patch(&disk)]).stalls("the Patch would delete it");
    app.stalls("Rondo did not make it");

    assert!(!world.exists(&settings) && world.exists(&disk));
}

#[test]
fn a_patch_with_an_absent_target_is_ready_and_creates_nothing() {
    let world = World::new();
    let of_unknown_kind = setting_value(&widget("nowhere", "w"), "x");

    world.running(&[&setting_value(&kv("a", ""), "x"), &of_unknown_kind, &deleting_patch(&kv("b", ""))]);

    assert!(world.written("configmaps").is_empty());
}

#[test]
fn another_reconcile_repeats_a_patch_only_if_its_target_was_replaced() {
    let world = World::new();
    let config = world.apply(&kv("config", "theirs"));
    let app = world.running(&[&setting_value(&config, "patched")]);

    world.set_value("config", "by hand");
    app.nudge().ready();
    assert_eq!(world.value("config"), "by hand");

    world.delete(&config);
    world.apply(&kv("config", "another"));
    app.nudge().ready();
    assert_eq!(world.value("config"), "patched");
}

#[test]
fn a_patch_is_applied_again_at_its_interval() {
    let world = World::new();
    let config = world.apply(&kv("config", "theirs"));
    world.running(&[&setting_value(&config, "patched").note(keys::RECONCILE_INTERVAL, "1m")]);

    world.set_value("config", "by hand");

    world.run_for(Duration::from_secs(90));
    assert_eq!(world.value("config"), "patched");
}

#[test]
fn a_patch_is_applied_again_when_an_override_changes_it() {
    let world = World::new();
    let config = world.apply(&kv("config", "theirs"));
    let overrides =
        json!([{"path": "self.patch.ops[0].value", "valueExpression": "composition.metadata.annotations.wanted"}]);
    let app = world.running(&[&setting_value(&config, "1").overridden(overrides)]);

    app.annotate("wanted", "2").ready();

    assert_eq!(world.value("config"), "2");
}

#[test]
fn delete_then_create_and_create_then_delete_do_not_flap() {
    let world = World::new();
    world.apply(&kv("renewed", "old"));
    let renewed = kv("renewed", "new").group(2);
    let brief = kv("brief", "1").group(1);
    let app = world.running(&[&deleting_patch(&renewed).group(1), &renewed, &brief, &deleting_patch(&brief).group(2)]);

    app.nudge().ready();
    assert_eq!(world.deleted("configmaps"), ["renewed", "brief"]);
    assert_eq!(world.written("configmaps").len(), 4);
    assert_eq!(world.value("renewed"), "new");
    let uid = world.live(&renewed).uid();

    app.resynthesize().ready();
    assert_ne!(world.live(&renewed).uid(), uid);
    assert!(!world.exists(&brief));
}

#[test]
fn a_patch_of_an_own_object_is_not_taken_for_drift() {
    let world = World::new();
    let a = kv("a", "manifest");
    let app = world.running(&[&a, &setting_value(&a, "patched")]);

    app.nudge().ready();

    assert_eq!(world.value("a"), "patched");
    assert_eq!(world.written("configmaps"), ["a", "a"]);
}

#[test]
fn an_object_that_becomes_a_patch_stays_for_good() {
    let world = World::new();
    let a = kv("a", "1");
    let app = world.running(&[&a]);

    app.emit(&[&setting_value(&a, "2")]).ready();
    app.emit(&[]).ready();
    app.delete().gone();

    assert_eq!(world.value("a"), "2");
}

#[test]
fn an_object_stays_also_if_its_patch_is_dropped_before_it_has_run() {
    let world = World::new();
    let a = kv("a", "1");
    let app = world.running(&[&a]);

    world.freeze(Some(Stage::Applier));
    app.emit(&[&setting_value(&a, "2")]).is("Reconciling", "");
    app.emit(&[]).is("Reconciling", "");
    world.freeze(None);
    app.ready();
    app.delete().gone();

    assert!(!world.live(&a).marked());
}

#[test]
fn a_deleting_patch_reruns_a_job_that_has_a_ttl() {
    let world = World::new();
    let again = job("again", "one").with(json!({"spec": {"ttlSecondsAfterFinished": 600}}));
    let app = world.running(&[&deleting_patch(&again).group(-1), &again]);
    let uid = world.live(&again).uid();

    app.resynthesize().ready();

    assert_ne!(world.live(&again).uid(), uid);
}

#[test]
fn a_deleting_patch_spares_what_is_anothers_or_holds_something_of_anothers() {
    let world = World::new();
    let shop = world.apply(&namespace("shop"));
    let theirs = kv("theirs", "1").within("shop");
    world.running(&[&theirs]);
    let patcher = world.app("patcher");

    patcher.emit(&[&deleting_patch(&theirs).within("shop")]).fails("the Patch would delete it, but Composition");
    patcher.emit(&[&deleting_patch(&shop)]).fails("theirs, which belongs to Composition");

    assert!(world.alive(&theirs) && world.alive(&shop));
}

#[test]
fn a_finished_deleting_patch_is_not_repeated_at_an_interval() {
    let world = World::new();
    let legacy = world.apply(&kv("legacy", "1"));
    world.app("app").noted(keys::RECONCILE_INTERVAL, "1m").emit(&[&deleting_patch(&legacy)]).ready();
    world.forget_requests();

    let newcomer = world.apply(&kv("legacy", "2"));

    world.settle();
    assert!(world.requests().iter().filter(|request| request.call.name == "legacy").count() >= 2);
    assert_eq!(world.live(&legacy), newcomer);
}

#[test]
fn a_patch_that_another_composition_repairs_away_has_failed_until_they_agree() {
    let world = World::new();
    let owner = world.running(&[&kv("settings", "slow")]);
    let patcher = world.app("patcher");

    patcher.emit(&[&setting_value(&kv("settings", ""), "fast")]).stalls("undone by Composition home/app");
    assert_eq!(world.value("settings"), "slow");

    owner.emit(&[&kv("settings", "fast")]).ready();
    patcher.ready();
}
