//! Data that leaves an output waits for `rondo approve`.

use rondo_api::API_VERSION;
use rondo_objects::json::text;

use super::{approve, try_approve};
use crate::author::{file, run};
use crate::support::*;

fn data() -> Value {
    claim("data", "1Gi")
}

#[test]
fn a_held_deletion_blocks_nothing_else_and_goes_ahead_when_it_is_approved() {
    let world = World::new();
    let old = kv("old", "1");
    let scratch = claim("scratch", "1Gi").disposable();
    let app = world.running(&[&data().group(1), &old, &scratch]);
    let new = kv("new", "1").group(2);

    let status = app.emit(&[&new]).stalls(&format!("run `rondo approve -n {} app`", world.namespace));
    assert_eq!([&status["simplified"]["status"], &status["conditions"][0]["status"]], ["DeletionHeld", "False"]);
    assert!(world.alive(&new) && world.alive(&data()));
    assert!(!world.alive(&old) && !world.alive(&scratch));
    let dependent = world.app("dependent").spec(json!({"dependsOn": [{"name": "app"}]}));
    dependent.emit(&[]).ready();

    for answer in ["", "n\n"] {
        let asked = try_approve(&world, &["app"], answer).exits(1);
        assert_has(&asked.out, &format!("PersistentVolumeClaim {}/data", world.namespace));
    }
    assert!(app.get()["metadata"]["annotations"].is_null());
    try_approve(&world, &["app"], "yes\n").exits(0);
    assert!(app.ready()["heldDeletions"].is_null() && !world.alive(&data()));
    assert_has(&try_approve(&world, &["app", "--yes"], "").exits(1).err, "no deletion awaits approval");
}

#[test]
fn a_held_object_that_a_person_keeps_is_released() {
    let world = World::new();
    let app = world.running(&[&data()]);
    app.emit(&[]).is("DeletionHeld", "");

    approve(&world, &["app", "--keep"]);

    app.ready();
    assert!(world.alive(&data()) && !world.live(&data()).marked());
}

/// Compositions of one Synthesizer under `spec.rollout`, which has no function yet.
fn fleet<'a>(world: &'a World, names: &[&str]) -> Vec<App<'a>> {
    let mut pattern = world.app("fleet");
    pattern.synthesizer["spec"]["rollout"] = json!({});
    names.iter().map(|name| pattern.sibling(name)).collect()
}

/// A claim of each Composition. Until a pod uses it, it counts as healthy.
fn claim_of_each(suffix: &str) -> Value {
    let claim = claim(&format!("{{{{ .Composition.metadata.name }}}}-{suffix}"), "1Gi");
    claim.with(json!({"spec": {"storageClassName": "late"}}))
}

#[test]
fn a_rollout_that_would_delete_data_waits_before_its_first_batch_and_one_write_approves_it_all() {
    let world = World::new();
    let class = json!({"provisioner": "example.com/none", "volumeBindingMode": "WaitForFirstConsumer"});
    world.apply(&object("storage.k8s.io/v1", "StorageClass", "late").with(class));
    let apps = fleet(&world, &["a", "b", "c"]);
    let synthesizer = &apps[0].synthesizer;
    let name = synthesizer.name();
    let alive = |suffix: &str| ["a", "b", "c"].map(|name| world.alive(&claim(&format!("{name}-{suffix}"), "")));
    let phase_is = |phase: &str| {
        let is_seen = |live: &Value| live["status"]["observedGeneration"] == live["metadata"]["generation"];
        let live = world.until(synthesizer, |live| is_seen(live) && live["status"]["phase"] == phase);
        text(&live, "/status/rollout/message").to_owned()
    };
    for app in &apps {
        app.emit(&[&claim_of_each("one")]).ready();
    }

    let renamed = synthesizer.clone().with(json!({"spec": {"template": resource_list(&[&claim_of_each("two")])}}));
    let preview = run(&mut world.command(&["diff", "-f", "-"]), &file(&[&renamed])).exits(1).out;
    assert_has(&preview, &format!("PersistentVolumeClaim {}/a-one deleted, once that is approved", world.namespace));
    world.apply(&renamed);
    assert_has(
        &phase_is("AwaitingApproval"),
        &format!("3 objects in all: PersistentVolumeClaim {}/a-one", world.namespace),
    );
    assert_eq!([alive("one"), alive("two")], [[true; 3], [false; 3]]);
    assert_has(&run(&mut world.command(&["rollout", "approve", name]), "").exits(2).err, "rondo approve --synthesizer");

    world.stop();
    let annotations =
        |object: &Value| world.live(object)["metadata"]["annotations"].as_object().map_or(0, |all| all.len());
    let before = annotations(synthesizer);
    assert_has(&approve(&world, &["--synthesizer", name]), "c-one");
    assert_eq!([annotations(synthesizer), annotations(&apps[0].composition)], [before + 1, 0]);
    world.start(&[]);
    phase_is("Complete");
    assert_eq!([alive("one"), alive("two")], [[false; 3], [true; 3]]);

    // A rollback has no preflight, so each Composition holds its claim. That keeps no later revision back.
    for name in ["a", "b", "c"] {
        world.until_gone(&claim(&format!("{name}-one"), ""));
    }
    run(&mut world.command(&["rollout", "undo", name]), "").exits(0);
    for app in &apps {
        world.until(&app.composition, |live| live["status"]["simplified"]["status"] == "DeletionHeld");
    }
    apps[0].emit(&[&claim_of_each("one"), &kv("{{ .Composition.metadata.name }}", "1")]);
    phase_is("Complete");
    approve(&world, &["--synthesizer", name, "--keep"]);
    for app in &apps {
        app.ready();
    }
    assert_eq!(alive("two"), [true; 3]);
}

#[test]
fn a_symphony_that_drops_a_variation_deletes_all_but_its_data() {
    let world = World::new();
    let template = resource_list(&[&data(), &kv("settings", "1")]);
    let synthesizer = world.apply(&world.app("db").synthesizer.with(json!({"spec": {"template": template}})));
    let symphony =
        |variations: Value| object(API_VERSION, "Symphony", "all").with(json!({"spec": {"variations": variations}}));
    let applied = world.apply(&symphony(json!([{"synthesizer": {"name": synthesizer.name()}}])));
    world.until(&applied, |live| live["status"]["ready"].is_string());
    let variation = world.list(API_VERSION, "Composition").remove(0);

    world.apply(&symphony(json!([])));
    world.until(&variation, |live| live["status"]["conditions"][2]["reason"] == "DeletionHeld");
    assert!(world.alive(&data()) && !world.exists(&kv("settings", "")));
    approve(&world, &["--synthesizer", synthesizer.name()]);
    world.until_gone(&variation);
    assert!(!world.alive(&data()));
}
