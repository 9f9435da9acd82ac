//! Delivery as ManifestWorks. The tests in this file write each work's status in the agent's place, and those in
//! [`applied`] run a stand-in for the agent.

mod agent;
mod applied;

use rondo_api::keys;
use rondo_objects::json::text;

use crate::support::*;

const WORK: &str = "work.open-cluster-management.io/v1";

/// A world whose namespace is also that of a managed cluster. It has Open Cluster Management's own CRD if the samples
/// are at hand, and otherwise a schema of the fields that Rondo uses.
fn hub() -> World {
    let real = std::env::var_os("RONDO_SAMPLES").map(|_| sample("ocm/manifestworks.crd.yaml"));
    let world = World::new();
    world.define(&parse(real.as_deref().unwrap_or(include_str!("../fixtures/manifestworks.yaml")))[0]);
    world
}

/// A Composition whose target is that managed cluster.
fn delivered(world: &World) -> App<'_> {
    world.app("app").spec(json!({"target": {"manifestWork": {"cluster": world.namespace}}}))
}

fn manifests(work: &Value) -> Vec<Value> {
    work["spec"]["workload"]["manifests"].as_array().cloned().unwrap_or_default()
}

/// The names of the objects in each work.
fn layout(world: &World) -> Vec<Vec<String>> {
    world
        .list(WORK, "ManifestWork")
        .iter()
        .map(|work| manifests(work).iter().map(|one| one.name().into()).collect())
        .collect()
}

/// The names of the objects that stay in the managed cluster when they leave the work.
fn orphaned(work: &Value) -> Vec<String> {
    let rules = work["spec"]["deleteOption"]["selectivelyOrphans"]["orphaningRules"].as_array().into_iter().flatten();
    rules.map(|rule| text(rule, "/name").into()).collect()
}

/// Writes a work's status as the agent would for that generation. `applied` is the status of each `Applied` condition.
fn report(world: &World, work: &Value, applied: &str) {
    let condition = |kind: &str, status: &str| {
        let generation = &work["metadata"]["generation"];
        let time = "2024-05-06T07:08:09Z";
        json!({
            "type": kind, "status": status, "observedGeneration": generation, "reason": kind,
            "message": "so says the agent", "lastTransitionTime": time,
        })
    };
    let conditions = json!([condition("Applied", applied), condition("Available", "True")]);
    let one = |(ordinal, manifest): (usize, &Value)| {
        let kind = text(manifest, "/kind");
        let meta = &manifest["metadata"];
        let resource = format!("{}s", kind.to_lowercase());
        let (group, _) = text(manifest, "/apiVersion").rsplit_once('/').unwrap_or_default();
        let resource_meta = json!({
            "ordinal": ordinal, "group": group, "kind": kind, "resource": resource,
            "name": meta["name"], "namespace": meta["namespace"],
        });
        json!({"resourceMeta": resource_meta, "conditions": conditions})
    };
    let reports: Vec<_> = manifests(work).iter().enumerate().map(one).collect();
    let status = json!({"status": {"conditions": conditions, "resourceStatus": {"manifests": reports}}});
    if let Err(error) = world.write(rondo_cluster::Verb::Merge, world.path(work).status(), "agent", &status) {
        assert_eq!(error.code(), 404, "{error}");
    }
}

/// Reports success on every work until `done`.
#[track_caller]
fn agent_until(world: &World, done: impl Fn() -> bool) {
    wait("the works to settle", || {
        let works = world.list(WORK, "ManifestWork");
        for work in &works {
            report(world, work, "True");
        }
        done()
    });
}

fn is_ready(app: &App) -> bool {
    app.readiness()["status"] == "True"
}

#[test]
fn objects_are_delivered_judged_by_the_agents_word_and_written_only_when_they_differ() {
    let world = hub();
    let app = delivered(&world);
    let web = deployment("web", "one");
    // The API server would drop the null, after which the work would always seem to differ.
    let with_null =
        resource_list(&[&kv("a", "1"), &web]).replace("\"labels\":", "\"creationTimestamp\":null,\"labels\":");

    app.template(&with_null).is("NotReady", "the agent has yet to report");
    let first = world.list(WORK, "ManifestWork").remove(0);
    assert_eq!(manifests(&first), [kv("a", "1").within(&world.namespace), web.clone().within(&world.namespace)]);

    report(&world, &first, "False");
    app.is("NotReady", "so says the agent");
    report(&world, &first, "True");
    app.ready();

    app.resynthesize();
    world.start(&[]);
    app.nudge();
    assert!(world.written("manifestworks").len() == 1);
    assert!(!world.exists(&web));

    app.emit(&[&kv("a", "2")]).is("NotReady", "the agent has yet to report");
    assert_eq!(layout(&world), [["a", "web"]], "nothing is pruned before the rest has been applied");
    agent_until(&world, || is_ready(&app));
    assert_eq!(layout(&world), [["a"]]);

    let by_hand = json!({"workload": {"manifests": [kv("a", "by hand").within(&world.namespace)]}});
    world.edit(&first, json!({"metadata": {"labels": {"theirs": "x"}}, "spec": by_hand}));
    let repaired = world.until(&first, |work| manifests(work)[0]["data"]["k"] == "2");
    assert_eq!(repaired.uid(), first.uid());
    assert_eq!(repaired["metadata"]["labels"]["theirs"], "x");

    app.delete().gone();
    assert!(layout(&world).is_empty());
}

#[test]
fn objects_keep_their_work_and_one_that_outgrows_it_arrives_elsewhere_before_it_leaves() {
    let world = hub();
    let app = delivered(&world);
    let sized = |name: &str, kib: usize| kv(name, &"x".repeat(kib << 10));

    app.emit(&[&sized("a", 20), &sized("b", 20), &sized("c", 40)]).is("NotReady", "");
    app.emit(&[&sized("c", 1), &sized("b", 300), &sized("a", 20)]).is("NotReady", "");
    assert_eq!(layout(&world), [vec!["a", "b"], vec!["c"]]);

    app.emit(&[&sized("c", 1), &sized("b", 300), &sized("a", 300)]).is("NotReady", "");
    let works = world.list(WORK, "ManifestWork");
    for work in &works[..2] {
        report(&world, work, "True");
    }
    app.nudge();
    assert_eq!(layout(&world), [vec!["a", "b"], vec!["c"], vec!["a"]]);
    agent_until(&world, || layout(&world) == [["b"], ["c"], ["a"]] && is_ready(&app));
}

#[test]
fn the_prune_limit_holds_and_a_released_work_is_taken_back() {
    let world = hub();
    let app = delivered(&world).noted(keys::PRUNE_LIMIT, "50%");
    app.emit(&[&kv("old", "1")]);
    agent_until(&world, || is_ready(&app));

    let work = world.list(WORK, "ManifestWork").remove(0);
    world.edit(&work, json!({"metadata": {"labels": null}}));
    world.until(&work, |live| live["metadata"]["labels"][keys::SET].is_string());

    app.emit(&[&kv("new", "1")]).fails("pruning 1 of 1 objects");
    report(&world, &world.live(&work), "True");
    app.nudge();
    assert_eq!(layout(&world), [["old", "new"]]);

    app.annotate(keys::APPROVE_PRUNE, &app.uuid());
    agent_until(&world, || layout(&world) == [["new"]]);
}

#[test]
fn what_is_to_outlive_the_composition_is_orphaned_before_its_work_goes() {
    let world = hub();
    let app = delivered(&world);
    app.emit(&[&namespace("spoke"), &kv("kept", "1").note(keys::DELETION_STRATEGY, "orphan"), &kv("plain", "1")]);
    app.is("NotReady", "");
    let work = world.list(WORK, "ManifestWork").remove(0);
    report(&world, &work, "True");
    world.until(&work, |live| orphaned(live).len() == 2);

    app.delete().is("Deleting", "when the agent has caught up");
    assert_eq!(orphaned(&world.live(&work)), ["kept", "spoke"]);
    assert_eq!(layout(&world)[0], ["spoke", "kept"]);

    agent_until(&world, || !world.exists(&app.composition));
    assert!(!world.exists(&work));
}

#[test]
fn what_cannot_cross_the_hub_is_refused_and_nothing_is_delivered() {
    let world = hub();
    let app = delivered(&world);
    let fine = kv("fine", "1");

    for (object, why) in [
        (kv("a", "1").note(keys::DELETION_GROUP, "3"), "eno.azure.io/deletion-group cannot cross"),
        (widget("unknown", "a").note(keys::LIFECYCLE, "referred"), "takes the CRD of Widget on the hub"),
        (deleting_patch(&kv("a", "")), "a Patch cannot cross"),
        (kv("a", &"x".repeat(600_000)), "a ManifestWork holds 512000"),
    ] {
        app.emit(&[&fine, &object]).fails(why);
    }

    assert!(layout(&world).is_empty());
}

#[test]
fn data_stays_in_its_work_until_a_person_decides() {
    let world = hub();
    let app = delivered(&world);
    let set = |replicas: u8| {
        let policy = json!({"whenScaled": "Delete"});
        let spec = json!({
            "replicas": replicas,
            "persistentVolumeClaimRetentionPolicy": policy,
            "volumeClaimTemplates": [claim("data", "1Gi")],
        });
        deployment("db", "one").with(json!({"kind": "StatefulSet", "spec": spec}))
    };
    let replicas = || manifests(&world.list(WORK, "ManifestWork")[0])[0]["spec"]["replicas"].clone();
    let is_held = || app.get()["status"]["simplified"]["status"] == "DeletionHeld";
    let resource = widget("unknown", "resource").within(&world.namespace);
    app.emit(&[&set(3), &claim("data", "1Gi"), &resource, &kv("plain", "1")]);
    agent_until(&world, || is_ready(&app));

    app.emit(&[&set(1)]);
    agent_until(&world, || is_held() && layout(&world) == [["db", "data", "resource"]]);

    crate::data::approve(&world, &["--synthesizer", app.synthesizer.name(), "--keep"]);
    agent_until(&world, || is_held() && layout(&world) == [["db"]]);
    assert_eq!(replicas(), 3);

    crate::data::approve(&world, &["app"]);
    agent_until(&world, || is_ready(&app));
    assert_eq!(replicas(), 1);
}
