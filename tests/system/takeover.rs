//! A cluster as Eno leaves it.

use rondo_api::{API_VERSION, keys};
use rondo_devcluster::{ControlPlane, Options};

use crate::support::*;

const THEN: &str = "2024-05-06T07:08:09Z";

/// Stores a Composition and its slice as Eno does, and applies the objects as Eno does. `pending` is an object that Eno
/// has yet to delete, and that has a tombstone in the slice. The ConfigMap `config` must exist.
fn as_eno_leaves_it<'a>(world: &'a World, name: &str, objects: &[&Value], pending: Option<&Value>) -> App<'a> {
    let objects: Vec<Value> = objects.iter().map(|object| (*object).clone().within(&world.namespace)).collect();
    let pending = pending.map(|object| object.clone().within(&world.namespace));
    let mut app = world.app(name).input("config", json!({}));
    app.composition["metadata"]["finalizers"] = json!([keys::FINALIZER]);
    app.function(json!({"image": "none", "command": ["echo", resource_list(&objects.iter().collect::<Vec<_>>())]}));
    for object in objects.iter().chain(&pending).filter(|object| object["kind"] != "Patch") {
        world.apply_as("eno", &object.clone().with(json!({"metadata": {"annotations": null}})));
    }

    let mut entries = Vec::new();
    let mut states = Vec::new();
    for object in &objects {
        let manifest = object.to_string();
        let is_deleting_patch = manifest.contains("deletionTimestamp");
        entries.push(json!({"manifest": manifest}));
        states.push(json!({"reconciled": true, "ready": THEN, "deleted": is_deleting_patch}));
    }
    let owner = json!({
        "apiVersion": API_VERSION, "kind": "Composition", "name": name, "uid": app.get().uid(),
        "controller": true, "blockOwnerDeletion": true,
    });
    let mut metadata = json!({"ownerReferences": [owner]});
    if let Some(object) = &pending {
        entries.push(json!({"manifest": object.to_string(), "deleted": true}));
        states.push(json!({}));
        metadata["finalizers"] = json!([keys::FINALIZER]);
    }
    let slice = object(API_VERSION, "ResourceSlice", &format!("{name}-x7k2p"));
    world.create_as("eno-executor", &slice.clone().with(json!({"metadata": metadata, "spec": {"resources": entries}})));
    world.set_status(&slice, json!({"resources": states}));

    let inputs =
        json!([{"key": "config", "resourceVersion": world.live(&kv("config", ""))["metadata"]["resourceVersion"]}]);
    let done = if pending.is_none() { Some(THEN) } else { None };
    let current = json!({
        "uuid": format!("{name}-uuid"), "observedCompositionGeneration": 1, "observedSynthesizerGeneration": 1, "attempts": 1,
        "initialized": THEN, "synthesized": THEN, "reconciled": done, "ready": done,
        "resourceSlices": [{"name": slice.name()}], "inputRevisions": inputs,
    });
    let word = if pending.is_none() { "Ready" } else { "Reconciling" };
    world.set_status(
        &app.composition,
        json!({"currentSynthesis": current, "inputRevisions": inputs, "simplified": {"status": word}}),
    );
    app
}

#[test]
fn rondo_finishes_enos_jobs_and_touches_nothing_that_was_ready() {
    let plane = ControlPlane::start(programs(), Options { audit: true, controllers: false }).unwrap();
    let world = World::on_own_plane(&plane);
    // These stand for Eno's, which have none of the fields that Rondo adds.
    for mut crd in rondo_api::crds() {
        let status = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"];
        *status =
            status.take().with(json!({"default": null, "properties": {"hold": null, "observedGeneration": null}}));
        world.define(&crd);
    }

    // Eno leaves one Composition ready, one in the middle of a synthesis, one pruning and one being deleted.
    world.apply(&kv("config", "1"));
    let calm = kv("calm", "1").gated();
    let timed = kv("timed", "1").note(keys::RECONCILE_INTERVAL, "1s");
    let login = secret("login", json!({"a": "value", "b": "value"}));
    let ready = as_eno_leaves_it(&world, "ready", &[&calm, &timed, &login], None);

    let midway = as_eno_leaves_it(&world, "midway", &[&kv("midway", "1")], None);
    world.edit(&midway.synthesizer, json!({"spec": {"command": ["echo", kv("midway", "2").to_string()]}}));
    let in_flight = json!({
        "uuid": "in-flight",
        "observedCompositionGeneration": 1,
        "initialized": THEN,
        "attempts": 1,
        "inputRevisions": midway.current()["inputRevisions"],
    });
    world.set_status(
        &midway.composition,
        json!({"inFlightSynthesis": in_flight, "simplified": {"status": "Synthesizing"}}),
    );

    let pruning = as_eno_leaves_it(&world, "pruning", &[&kv("stays", "1")], Some(&kv("tombstone", "1")));

    // Eno stores values that Rondo refuses, and takes them to mean "off".
    let doomed = kv("doomed", "1").note(keys::REPLACE, "True");
    let unclear = kv("unclear", "1").note(keys::DELETION_STRATEGY, "orphaned");
    let deleting = as_eno_leaves_it(&world, "deleting", &[&doomed, &unclear], None);
    let restarted =
        json!({"uuid": "for-deletion", "observedCompositionGeneration": 2, "reconciled": null, "ready": null});
    world.set_status(&deleting.delete().composition, json!({"currentSynthesis": restarted}));

    let untouched = || {
        [
            ready.get(),
            ready.slices().remove(0),
            // Its status gains the number of its first revision.
            world.live(&ready.synthesizer)["spec"].take(),
            world.live(&calm),
            world.live(&timed),
            world.live(&login),
            world.live(&kv("stays", "")),
        ]
    };
    let before = untouched();

    for crd in &rondo_api::crds() {
        world.define(crd);
    }
    wait("the new schema", || {
        world.set_status(&midway.composition, json!({"observedGeneration": 1}))["status"]["observedGeneration"] == 1
    });
    world.start(&[]);

    assert_eq!(midway.ready()["currentSynthesis"]["uuid"], "in-flight");
    assert_eq!(world.live(&kv("midway", ""))["data"]["k"], "2");
    assert_eq!(pruning.ready()["currentSynthesis"]["uuid"], "pruning-uuid");
    deleting.gone();
    assert!(!world.exists(&kv("tombstone", "")));
    assert!(!world.exists(&doomed));
    assert!(world.exists(&unclear));
    wait("two comparisons at the interval", || {
        world.requests().iter().filter(|request| request.name == "timed" && request.dry_run).count() > 1
    });
    assert_eq!(untouched(), before);
    assert!(world.heard("event.dispatched").is_empty());

    world.edit(&timed, json!({"data": {"k": "by hand"}}));
    world.until(&timed, |live| live["data"]["k"] == "1");

    let smaller = resource_list(&[&timed, &secret("login", json!({"a": "value"}))]);
    world.edit(&ready.synthesizer, json!({"spec": {"command": ["echo", smaller]}}));
    ready.ready();
    assert!(!world.exists(&calm));
    assert!(world.live(&login).marked());
    assert_eq!(world.live(&login)["data"], json!({"a": base64("value")}));
}

#[test]
fn a_tombstone_of_enos_spares_an_object_that_eno_never_wrote() {
    let world = World::idle();
    world.apply(&kv("config", "1"));
    let theirs = kv("theirs", "1");
    let app = as_eno_leaves_it(&world, "app", &[], Some(&theirs));
    world.delete(&theirs);
    world.apply(&theirs);
    world.set_status(&app.composition, json!({"currentSynthesis": {"podCreation": THEN}}));

    world.start(&[]);
    assert_eq!(app.ready()["currentSynthesis"]["podCreation"], THEN);
    assert!(world.exists(&theirs));
}

#[test]
fn what_enos_patches_did_stays_done_at_an_interval() {
    let world = World::idle();
    world.apply(&kv("config", "1"));
    let renewed = kv("renewed", "1").group(2);
    let transient = kv("transient", "1").group(1);
    let edited = kv("edited", "1").group(1);
    let edit = patch(&edited, json!([{"op": "add", "path": "/data/k", "value": "patched"}])).group(2);
    let before = deleting_patch(&renewed).group(1);
    let after = deleting_patch(&transient).group(2);
    let app = as_eno_leaves_it(&world, "app", &[&before, &renewed, &transient, &after, &edited, &edit], None);
    world.delete(&transient);
    let left = [world.live(&renewed), world.edit(&edited, json!({"data": {"k": "patched"}}))];

    app.annotate(keys::RECONCILE_INTERVAL, "1s");
    world.start(&[]);

    wait("three intervals", || world.requests().iter().filter(|one| one.name == "renewed" && one.dry_run).count() > 2);
    assert!(left.iter().all(|was| world.live(was) == *was));
    assert!(!world.exists(&transient));
    assert_eq!(app.get()["status"]["simplified"]["status"], "Ready");
}

#[test]
fn what_eno_stored_and_rondo_cannot_parse_stalls_and_deletes_nothing() {
    let world = World::idle();
    world.apply(&kv("config", "1"));
    let guard = json!([{"path": "self.metadata.annotations['a']", "value": "b", "condition": "unknown()"}]);
    let guarded = kv("guarded", "1").with(json!({"data": {"other": "1"}})).overridden(guard);
    let timed = kv("timed", "1").note(keys::RECONCILE_INTERVAL, "5");
    let [guarded_app, timed_app] = [("guarded", &guarded), ("timed", &timed)]
        .map(|(name, object)| as_eno_leaves_it(&world, name, &[object], None));
    let before = world.edit(&guarded, json!({"data": {"k": "overridden"}}));

    world.start(&[]);
    guarded_app.stalls("there is no function named `unknown`");
    timed_app.stalls("expected a duration");

    guarded_app.script(&format!("echo '{}'", resource_list(&[]))).ready();
    assert_eq!(world.live(&guarded), before);
}

#[test]
fn objects_that_eno_applied_with_only_a_name_are_pruned_and_deleted() {
    let world = World::idle();
    world.apply(&kv("config", "1"));
    let [(pruning, pruned_account), (deleting, deleted_account)] = ["pruned", "deleted"].map(|name| {
        let account = object("v1", "ServiceAccount", name).group(3);
        let app = as_eno_leaves_it(&world, name, &[&account], None);
        assert!(!managed_by(&world.edit(&account, json!({"metadata": {"labels": {"seen": "yes"}}})), "eno"));
        (app, account)
    });
    let space = namespace(&world.unique("bare"));
    let spacer = as_eno_leaves_it(&world, "space", &[&space], None);
    world.apply_as("another", &space.clone().with(json!({"metadata": {"labels": {"seen": "yes"}}})));
    world.start(&[]);

    spacer.delete().gone();
    assert!(!world.alive(&space));

    pruning.script(&format!("echo '{}'", resource_list(&[]))).ready();
    deleting.delete().gone();
    assert!(!world.exists(&pruned_account));
    assert!(!world.exists(&deleted_account));
}

#[test]
fn what_another_composition_of_enos_outputs_is_not_deleted() {
    let world = World::idle();
    world.apply(&kv("config", "1"));
    let crd = widget_crd(&world.namespace);
    let shared = kv("shared", "1");
    let definer = as_eno_leaves_it(&world, "definer", &[&crd, &shared], None);
    let user = as_eno_leaves_it(&world, "user", &[&widget(&world.namespace, "w"), &shared], None);
    world.start(&[]);

    definer.delete().stalls(&format!("w, which belongs to Composition {}/user", world.namespace));
    assert!(world.alive(&shared));
    assert!(world.alive(&crd));

    user.delete().gone();
    definer.gone();
    assert!(!world.exists(&shared));
    assert!(!world.alive(&crd));
}

#[test]
fn a_synthesis_leaves_no_finished_tombstone_for_eno_to_delete_by() {
    let world = World::new();
    let rest = kv("rest", "1");
    let released = kv("released", "1").note(keys::PRUNE, "false");
    let app = world.running(&[&rest, &released, &kv("pruned", "1")]);

    app.emit(&[&rest]).ready();
    let entries = || app.slices().remove(0)["spec"]["resources"].take();
    assert_has(&entries()[1].to_string(), keys::DISABLE_RECONCILIATION);

    app.resynthesize();
    assert!(entries()[1].is_null());
    assert!(world.exists(&released));
}

#[test]
fn the_arguments_of_enos_deployments_work_and_their_rates_limit() {
    let flags = "-qps 1000 -burst=1 -remote-qps=5 --input-qps=10 --remote-kubeconfig= -timeout 1m --status-log-frequency=0 \
        -leader-election-resource-lock= --leader-election-lease-renew-deadline=30s --leader-election-lease-retry=4s \
        --self-healing-grace-period=5m -debug -debug=false";
    let world = World::with(&Vec::from_iter(flags.split_whitespace()));
    assert_eq!(world.log().matches("has no effect").count(), 6);

    let objects = Vec::from_iter((0..11).map(|n| kv(&n.to_string(), "1")));
    let began = std::time::Instant::now();
    world.running(&Vec::from_iter(&objects));
    // A lower bound, which no slowness of the machine can break.
    assert!(began.elapsed().as_secs() >= 2);
}

#[test]
fn what_eno_applied_is_repaired_while_its_first_update_waits() {
    let world = World::idle();
    world.apply(&kv("config", "1"));
    let web = |value| kv("web", value).group(2);
    let app = as_eno_leaves_it(&world, "app", &[&web("1")], None);
    world.start(&[]);
    let output = resource_list(&[&kv("gate", "1").gated().group(1), &web("2")]);
    app.script(&format!("echo '{output}'")).is("Reconciling", "gate");

    world.delete(&web(""));
    world.until(&web(""), |live| live["data"]["k"] == "1");
}

#[test]
fn a_takeover_stalls_in_a_cluster_that_has_nothing_of_what_eno_applied() {
    let world = World::idle();
    world.apply(&kv("config", "1"));
    let shared_name = kv("coredns", "customer");
    let other = kv("token", "1");
    let app = as_eno_leaves_it(&world, "app", &[&shared_name, &other], None);
    for object in [&shared_name, &other] {
        world.delete(object);
    }
    let own = world.apply(&kv("coredns", "management"));

    world.edit(
        &app.synthesizer,
        json!({"spec": {"command": ["echo", resource_list(&[&kv("coredns", "new"), &other])]}}),
    );
    world.start(&[]);
    app.stalls("none of the objects that Eno applied is in the cluster");
    world.edit(&app.composition, json!({"spec": {"synthesisEnv": [{"name": "AGAIN"}]}}));
    app.stalls("--remote-kubeconfig");
    assert!(world.live(&own).version() == own.version());
    assert!(!world.exists(&other));

    app.annotate(keys::ADOPT, "true").ready();
    assert!(world.exists(&other));
}

#[test]
fn enos_overrides_follow_the_compositions_metadata_and_take_gos_patterns() {
    let world = World::idle();
    world.apply(&kv("config", "1"));
    let condition = r"composition.metadata.annotations['example.com/switch'].matches(r'\Qon(\E{')";
    let switched =
        kv("switched", "off").overridden(json!([{"path": "self.data.k", "value": "on", "condition": condition}]));
    let app = as_eno_leaves_it(
        &world,
        "app",
        &[&switched.clone().with(json!({"data": {"more": "1"}})), &kv("other", "1")],
        None,
    );
    // Eno would not have seen this edit, and Rondo's start is no reason to undo it.
    world.edit(&switched, json!({"data": {"more": "by hand"}}));
    world.start(&[]);
    world.until_idle();
    assert_eq!(world.written("configmaps"), [""; 0]);

    app.annotate("example.com/switch", "on({");

    world.until_value("switched", "on");
    assert_eq!(app.get()["status"]["simplified"]["status"], "Ready");
    assert!(!world.live(&kv("other", "")).marked());
}
