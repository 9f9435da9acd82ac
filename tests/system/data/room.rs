//! Data never goes to make room or to be recreated, and nothing else goes early unless it is really in the way.

use rondo_api::keys;

use super::{approve, try_approve};
use crate::support::*;

/// Sets a quota, and waits until it has been counted and is enforced.
fn quota(world: &World, hard: Value) {
    let quota = world.apply(&object("v1", "ResourceQuota", "limits").with(json!({"spec": {"hard": hard}})));
    let size = |amounts: &Value| amounts.as_object().map(|amounts| amounts.len());
    world.until(&quota, |live| live["status"]["hard"] == hard && size(&live["status"]["used"]) == size(&hard));
    let probe = if hard["secrets"].is_null() { claim("probe", "1Pi") } else { secret("probe", json!({})) };
    wait("the quota to be enforced", || {
        let tried = world.write(rondo_cluster::Verb::Apply, world.path(&probe).with("dryRun", "All"), "test", &probe);
        tried.is_err_and(|error| error.to_string().contains("exceeded quota"))
    });
}

fn stateful_set(app: &str, version: &str) -> Value {
    let template = claim("data", "1Gi")
        .with(json!({"apiVersion": null, "kind": null, "metadata": {"labels": {"version": version}}}));
    deployment("db", "one").with(json!({"kind": "StatefulSet", "spec": {
        "selector": {"matchLabels": {"app": app}},
        "template": {"metadata": {"labels": {"app": app}}},
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
        "volumeClaimTemplates": [template],
    }}))
}

#[test]
fn a_claim_is_never_deleted_to_make_room_and_the_status_says_what_would_help() {
    let world = World::new();
    let old = claim("data", "10Gi");
    let app = world.running(&[&old]);
    quota(&world, json!({"requests.storage": "15Gi"}));
    app.emit(&[&claim("data-v2", "10Ti")]).stalls("raise the quota or ask for less");
    app.emit(&[&claim("data-v2", "10Gi")]).stalls(&format!("delete PersistentVolumeClaim {}/data", world.namespace));
    app.emit(&[&claim("data-v2", "10Gi").note(keys::FAIL_OPEN, "true")])
        .stalls("because it holds data, and PersistentVolumeClaim");
    assert!(world.alive(&old));

    app.emit(&[&claim("data-v2", "10Gi")]).stalls("exceeded quota");
    quota(&world, json!({"requests.storage": "20Gi"}));
    app.nudge();
    app.is("DeletionHeld", "it holds data");
    approve(&world, &["app"]);
    wait("the old claim to be pruned", || !world.alive(&old));
}

#[test]
fn what_would_take_a_claim_along_is_not_deleted_to_make_room() {
    let world = World::new();
    let (set, owner) = (stateful_set("db", "1"), secret("owner", json!({})));
    let app = world.running(&[&set, &owner]);
    let between = world.apply(&kv("between", "1").owned_by(&world.live(&owner)));
    let data = world.apply(&claim("data", "1Gi").owned_by(&between));
    quota(&world, json!({"count/statefulsets.apps": "1", "secrets": "1"}));
    app.emit(&[&set, &secret("successor", json!({}))]).stalls("delete Secret");
    app.emit(&[&set.clone().with(json!({"metadata": {"name": "db-v2"}})), &owner]).stalls("delete StatefulSet");
    assert!([&set, &owner, &data].iter().all(|object| world.alive(object)));
}

#[test]
fn a_quota_costs_only_as_many_old_objects_as_it_lacks_room_for() {
    let world = World::new();
    let [first, forerunner, last, new] = ["a", "login-1", "z", "login-2"].map(|name| secret(name, json!({})));
    let app = world.running(&[&first, &forerunner, &last]);
    quota(&world, json!({"secrets": "3"}));
    let (gate, later) = (kv("gate", "1").gated().group(1), kv("later", "1").group(2));
    app.emit(&[&new, &gate, &later]).is("Reconciling", "gate");
    assert_eq!([&first, &forerunner, &last, &new].map(|object| world.exists(object)), [true, false, true, true]);

    let crowd = ["b", "c", "d"].map(|name| secret(name, json!({})));
    app.emit(&[&new, &crowd[0], &crowd[1], &crowd[2]]).stalls("raise the quota");
    assert!(world.exists(&first) && world.exists(&last));
}

#[test]
fn a_recreated_stateful_set_leaves_its_claims_and_the_pods_that_it_still_selects() {
    let world = World::new();
    let app = world.app("app").noted(keys::ON_IMMUTABLE, "recreate");
    let set = stateful_set("db", "1");
    app.emit(&[&set]).ready();
    // As its controller makes them.
    world.apply(&object("v1", "ServiceAccount", "default"));
    let labels = json!({"app": "db", "statefulset.kubernetes.io/pod-name": "db-0"});
    let pod = object("v1", "Pod", "db-0")
        .with(json!({"metadata": {"labels": labels}, "spec": set["spec"]["template"]["spec"]}));
    let (data, old) = (claim("data-db-0", "1Gi"), world.live(&set));
    [&pod, &data].into_iter().for_each(|dependent| drop(world.apply(&dependent.clone().owned_by(&old))));
    // A watch keeps its order, so the garbage collector knows these once it has taken later objects of their kinds.
    let absent = old.clone().with(json!({"metadata": {"name": "absent", "uid": uuid::Uuid::new_v4().to_string()}}));
    for dependent in [&pod, &data] {
        let later = dependent.clone().with(json!({"metadata": {"name": "later", "labels": null}})).owned_by(&absent);
        world.apply(&later);
        wait("the garbage collector", || !world.alive(&later));
    }

    app.emit(&[&stateful_set("db", "2")]).ready();
    assert_ne!(world.live(&set).uid(), old.uid());
    for dependent in [&pod, &data].map(|dependent| world.live(dependent)) {
        assert!(!dependent.terminating() && dependent["metadata"]["ownerReferences"].is_null(), "{dependent}");
    }
    app.emit(&[&stateful_set("other", "2")]).ready();
    assert!(!world.alive(&pod) && world.alive(&data));
}

#[test]
fn a_claim_is_recreated_only_with_approval_or_if_its_manifest_allows_that() {
    let world = World::new();
    let of_class = |class: &str| claim("data", "1Gi").with(json!({"spec": {"storageClassName": class}}));
    let app = world.app("app").noted(keys::ON_IMMUTABLE, "recreate");
    app.emit(&[&of_class("slow")]).ready();
    world.unblock(&of_class(""));
    let (fast, later) = (of_class("fast").note(keys::ON_IMMUTABLE, "recreate"), kv("later", "1").group(1));
    app.emit(&[&fast, &later]).is("DeletionHeld", "an immutable field has changed");
    assert!(world.exists(&later) && world.live(&fast)["spec"]["storageClassName"] == "slow");
    assert_has(&try_approve(&world, &["app", "--keep", "--yes"], "").exits(1).err, "cannot be released");
    assert_has(&approve(&world, &["app"]), "(it is recreated)");
    app.ready();
    assert_eq!(world.live(&fast)["spec"]["storageClassName"], "fast");

    world.unblock(&fast);
    app.emit(&[&of_class("faster").disposable()]).ready();
    assert_eq!(world.live(&fast)["spec"]["storageClassName"], "faster");
}

#[test]
fn a_stateful_set_does_not_get_rid_of_claims_by_being_recreated_with_fewer_replicas() {
    let world = World::new();
    let set = |replicas: u8, size: &str| {
        let templates = [claim("data", size).with(json!({"apiVersion": null, "kind": null}))];
        let policy = json!({"whenScaled": "Delete"});
        let spec = json!({"replicas": replicas, "persistentVolumeClaimRetentionPolicy": policy, "volumeClaimTemplates": templates});
        deployment("db", "one").with(json!({"kind": "StatefulSet", "spec": spec}))
    };
    let app = world.app("app").noted(keys::ON_IMMUTABLE, "recreate");
    app.emit(&[&set(2, "1Gi")]).ready();
    let old = world.live(&set(0, ""));
    // As its controller makes them.
    world.apply(&object("v1", "ServiceAccount", "default"));
    let labels = json!({"app": "web", "statefulset.kubernetes.io/pod-name": "db-1"});
    world.apply(
        &object("v1", "Pod", "db-1")
            .with(json!({"metadata": {"labels": labels}, "spec": old["spec"]["template"]["spec"]})),
    );
    world.apply(&claim("data-db-1", "1Gi"));

    app.emit(&[&set(1, "2Gi")]);
    let new = world.until(&old, |live| live.uid() != old.uid());
    app.is("DeletionHeld", "data-db-1");
    assert!(new["spec"]["replicas"] == 2 && world.live(&old)["spec"]["replicas"] == 2);
    super::approve(&world, &["app"]);
    app.ready();
    assert_eq!(world.live(&old)["spec"]["replicas"], 1);
}
