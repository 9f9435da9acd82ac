//! Data never goes to make room in a quota, and nothing else goes early unless it is really in the way.

use rondo_api::keys;

use super::{approve, stateful_set};
use crate::support::*;

/// Sets a quota, and waits until it has been counted and is enforced.
fn set_quota(world: &World, hard: Value) {
    let quota = world.apply(&object("v1", "ResourceQuota", "limits").with(json!({"spec": {"hard": hard}})));
    let size = |amounts: &Value| amounts.as_object().map(|amounts| amounts.len());
    world.until(&quota, |live| live["status"]["hard"] == hard && size(&live["status"]["used"]) == size(&hard));
    let probe = if hard["secrets"].is_null() { claim("probe", "1Pi") } else { secret("probe", json!({})) };
    wait("the quota to be enforced", || {
        let tried = world.write(rondo_cluster::Verb::Apply, world.path(&probe).with("dryRun", "All"), "test", &probe);
        tried.is_err_and(|error| error.to_string().contains("exceeded quota"))
    });
}

#[test]
fn a_claim_is_never_deleted_to_make_room_and_the_status_says_what_would_help() {
    let world = World::new();
    let old = claim("data", "10Gi");
    let app = world.running(&[&old]);
    set_quota(&world, json!({"requests.storage": "15Gi"}));

    app.emit(&[&claim("data-v2", "10Ti")]).stalls("raise the quota or ask for less");
    app.emit(&[&claim("data-v2", "10Gi")]).stalls(&format!("delete PersistentVolumeClaim {}/data", world.namespace));
    app.emit(&[&claim("data-v2", "10Gi").note(keys::FAIL_OPEN, "true")])
        .stalls("because it holds data, and PersistentVolumeClaim");
    assert!(world.alive(&old));

    app.emit(&[&claim("data-v2", "10Gi")]).stalls("exceeded quota");
    set_quota(&world, json!({"requests.storage": "20Gi"}));
    app.nudge();
    app.is("DeletionHeld", "it holds data");
    approve(&world, &["app"]);
    wait("the old claim to be pruned", || !world.alive(&old));
}

#[test]
fn what_would_take_a_claim_along_is_not_deleted_to_make_room() {
    let world = World::new();
    let set = stateful_set("db", "1");
    let owner = secret("owner", json!({}));
    let app = world.running(&[&set, &owner]);
    let between = world.apply(&kv("between", "1").owned_by(&world.live(&owner)));
    let data = world.apply(&claim("data", "1Gi").owned_by(&between));
    set_quota(&world, json!({"count/statefulsets.apps": "1", "secrets": "1"}));

    app.emit(&[&set, &secret("successor", json!({}))]).stalls("delete Secret");
    app.emit(&[&set.clone().with(json!({"metadata": {"name": "db-v2"}})), &owner]).stalls("delete StatefulSet");
    assert!([&set, &owner, &data].iter().all(|object| world.alive(object)));
}

#[test]
fn a_quota_costs_only_as_many_old_objects_as_it_lacks_room_for() {
    let world = World::new();
    let [first, forerunner, last, new] = ["a", "login-1", "z", "login-2"].map(|name| secret(name, json!({})));
    let app = world.running(&[&first, &forerunner, &last]);
    set_quota(&world, json!({"secrets": "3"}));

    let gate = kv("gate", "1").gated().group(1);
    let later = kv("later", "1").group(2);
    app.emit(&[&new, &gate, &later]).is("Reconciling", "gate");
    assert!(world.exists(&new) && !world.exists(&forerunner));
    assert!(world.exists(&first) && world.exists(&last));

    let crowd = ["b", "c", "d"].map(|name| secret(name, json!({})));
    app.emit(&[&new, &crowd[0], &crowd[1], &crowd[2]]).stalls("raise the quota");
    assert!(world.exists(&first) && world.exists(&last));
}
