//! An object that is recreated for an immutable field loses no data unasked.

use rondo_api::keys;

use super::{approve, stateful_set, try_approve};
use crate::support::*;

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
    let data = claim("data-db-0", "1Gi");
    let old = world.live(&set);
    for dependent in [&pod, &data] {
        world.apply(&dependent.clone().owned_by(&old));
    }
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

    let fast = of_class("fast").note(keys::ON_IMMUTABLE, "recreate");
    let later = kv("later", "1").group(1);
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
