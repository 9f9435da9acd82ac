//! Data that leaves an output waits for `rondo approve`.

use rondo_api::API_VERSION;
use rondo_objects::identity::text;

use super::{approve, try_approve, until_deleted};
use crate::author::{file, run};
use crate::support::*;

fn data() -> Value {
    claim("data", "1Gi")
}

#[test]
fn a_held_deletion_blocks_nothing_else_and_goes_ahead_when_it_is_approved() {
    let world = World::new();
    let (old, scratch) = (kv("old", "1"), claim("scratch", "1Gi").disposable());
    let app = world.running(&[&data().group(1), &old, &scratch]);
    let new = kv("new", "1").group(2);
    let status = app.emit(&[&new]).stalls(&format!("run `rondo approve -n {} app`", world.namespace));
    assert_eq!([&status["simplified"]["status"], &status["conditions"][0]["status"]], ["DeletionHeld", "False"]);
    assert_eq!([&new, &old, &scratch, &data()].map(|object| world.alive(object)), [true, false, false, true]);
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
fn an_approval_is_for_nothing_later_and_what_is_kept_can_come_back() {
    let world = World::new();
    let app = world.running(&[&data()]);
    let uid = world.live(&data()).uid();
    app.emit(&[]).is("DeletionHeld", "");

    // The output wants the claim again before Rondo has acted on the approval.
    world.stop();
    approve(&world, &["app"]);
    app.emit(&[&data()]);
    world.start(&["--roles=watcher,synthesizer,slicer"]);
    app.until("sliced", |status| status["inFlightSynthesis"].is_null());
    world.start(&[]);
    app.ready();
    app.emit(&[]).is("DeletionHeld", "");

    approve(&world, &["app", "--keep"]);
    app.ready();
    assert!(world.alive(&data()) && !world.live(&data()).marked());
    app.emit(&[&data()]).ready();
    assert_eq!(world.live(&data()).uid(), uid);
    app.delete().gone();
    assert!(!world.alive(&data()));
}

#[test]
fn it_makes_no_difference_why_data_has_left_the_output() {
    let world = World::new();
    let input = world.apply(&kv("storage", "on"));
    let app = world.app("app").input("storage", json!({"optional": true}));
    app.template(&format!("{}\n{{{{ if .Inputs.storage }}}}\n---\n{}\n{{{{ end }}}}", kv("a", "1"), data())).ready();
    world.delete(&input);
    app.is("DeletionHeld", "it holds data");

    // A restore brings the Composition back without its status or slices.
    world.stop();
    app.slices().iter().for_each(|slice| world.destroy(slice));
    world.destroy(&app.composition);
    app.emit(&[&claim("other", "1Gi")]);
    world.start(&[]);
    app.is("DeletionHeld", &format!("PersistentVolumeClaim {}/data", world.namespace));

    // What somebody deletes by hand needs no approval any more.
    world.destroy(&data());
    app.ready();
}

#[test]
fn a_stateful_set_gets_its_new_version_but_keeps_its_pods_until_their_claims_may_go() {
    let world = World::new();
    let set = |replicas: u8, image: &str| {
        let policy = json!({"whenScaled": "Delete", "whenDeleted": "Delete"});
        let templates = [data().with(json!({"apiVersion": null, "kind": null}))];
        let spec = json!({"replicas": replicas, "persistentVolumeClaimRetentionPolicy": policy, "volumeClaimTemplates": templates});
        deployment("db", image).with(json!({"kind": "StatefulSet", "spec": spec}))
    };
    let (old, later) = (kv("old", "1"), kv("later", "1").group(1));
    let app = world.running(&[&set(3, "one"), &old]);
    for ordinal in 0..3 {
        world.apply(&claim(&format!("data-db-{ordinal}"), "1Gi"));
    }
    let pods = || {
        let spec = world.live(&set(0, ""))["spec"].take();
        format!("{} of {}", spec["replicas"], text(&spec, "/template/spec/containers/0/image"))
    };

    app.emit(&[&set(2, "two"), &later]).is("DeletionHeld", "shrinking would delete PersistentVolumeClaim");
    assert!(pods() == "3 of two" && world.exists(&later) && !world.exists(&old));
    let listed = approve(&world, &["app"]);
    assert!(listed.contains("data-db-2") && !listed.contains("data-db-1"), "{listed}");
    app.ready();
    assert_eq!(pods(), "2 of two");

    // Undoing somebody's scaling would delete a claim as well.
    world.apply(&claim("data-db-3", "1Gi"));
    world.edit(&set(0, ""), json!({"spec": {"replicas": 4}}));
    app.is("DeletionHeld", "data-db-3");
    assert_eq!(pods(), "4 of two");

    app.emit(&[&later]).is("DeletionHeld", "data-db-0");
    assert!(world.alive(&set(0, "")));
}

#[test]
fn an_owner_of_a_claim_and_a_finalized_custom_resource_are_data_and_a_patch_is_no_way_round() {
    let world = World::new();
    let (crd, database) = (widget_crd(&world.namespace), widget(&world.namespace, "db").sticky());
    let (owner, plain) = (kv("owner", "1"), widget(&world.namespace, "plain"));
    let app = world.running(&[&crd, &database, &owner, &plain, &data(), &kv("dropped", "1")]);
    let owned = world.apply(&claim("owned", "1Gi").owned_by(&world.live(&owner)));
    let held = app.emit(&[&crd, &deleting_patch(&data())]).is("DeletionHeld", "")["heldDeletions"].to_string();
    for name in ["/db", "/owner", "/owned", "a Patch deletes it"] {
        assert_has(&held, name);
    }
    assert!([&database, &owner, &owned, &data()].iter().all(|object| world.alive(object)));
    assert!(!world.exists(&plain) && !world.exists(&kv("dropped", "")));
    approve(&world, &["app"]);
    [&database, &data()].into_iter().for_each(|object| until_deleted(&world, object));

    let theirs = world.apply(&claim("theirs", "1Gi"));
    world.app("other").emit(&[&deleting_patch(&theirs)]).stalls("Rondo did not make it");
    assert!(world.alive(&theirs));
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
    let (name, synthesizer) = (apps[0].synthesizer.name(), &apps[0].synthesizer);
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
    let before = world.live(synthesizer);
    assert_has(&approve(&world, &["--synthesizer", name]), "c-one");
    let annotations =
        |object: &Value| world.live(object)["metadata"]["annotations"].as_object().map_or(0, |all| all.len());
    assert!(before["metadata"]["annotations"].is_null());
    assert_eq!([annotations(synthesizer), annotations(&apps[0].composition)], [1, 0]);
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
    apps.iter().for_each(|app| _ = app.ready());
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
