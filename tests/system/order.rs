//! Orders that nobody has to spell out: webhooks, CRDs and claims.

use rondo_api::keys;
use rondo_cluster::{Path, Verb};

use crate::support::*;

/// Waits until the world's dead webhook refuses Deployments.
fn until_locked(world: &World) {
    let probe = deployment("probe", "one");
    let path = Path::collection("apps/v1", "deployments", &world.namespace);
    wait("the webhook", || world.write(Verb::Create, path.clone().with("dryRun", "All"), "test", &probe).is_err());
}

#[test]
fn a_webhook_is_created_after_the_rest_of_its_group_and_removed_before_it() {
    let world = World::new();
    let webhook = dead_webhook(&world.namespace, &["deployments"]);
    let backend = deployment("backend", "one");
    let app = world.app("app");

    app.emit(&[&webhook, &deployment("backend", "")]).stalls("Required value");
    assert!(!world.exists(&webhook));
    app.emit(&[&webhook, &backend]).ready();

    until_locked(&world);
    app.emit(&[&deployment("backend", "two")]).ready();
    assert!(!world.exists(&webhook), "it was what refused the update");

    app.emit(&[&webhook, &backend]).ready();
    until_locked(&world);
    app.delete().gone();
    assert!(!world.exists(&backend));
}

#[test]
fn a_crd_that_is_not_established_holds_back_only_its_own_resources() {
    let world = World::new();
    let crd = widget_crd(&world.namespace);
    let name = crd.name().replace("widgets", "rivals");
    let rival = crd.clone().with(json!({"metadata": {"name": name}, "spec": {"names": {"plural": "rivals"}}}));
    world.define(&rival);
    let app = world.app("app");
    let operator = deployment("operator", "one");

    app.emit(&[&crd, &operator, &widget(&world.namespace, "w")])
        .stalls(&format!("CustomResourceDefinition {}: its names are not accepted", crd.name()));

    assert!(world.exists(&operator) && !world.exists(&widget(&world.namespace, "w")));
}

#[test]
fn a_claim_holds_back_no_workload_and_is_ready_while_it_waits_for_its_first_pod() {
    let world = World::new();
    let class = |mode: &str| {
        object("storage.k8s.io/v1", "StorageClass", &world.unique(&mode.to_lowercase()))
            .with(json!({"provisioner": "example.com/disk", "volumeBindingMode": mode}))
    };
    let claim_of = |class: &Value| claim(class.name(), "1Gi").with(json!({"spec": {"storageClassName": class.name()}}));
    let late = class("WaitForFirstConsumer");
    let at_once = class("Immediate");
    let user = kv("user", "1").group(1);
    let app = world.app("app").noted(keys::HEALTH, "auto");

    app.emit(&[&claim_of(&late).group(0), &late, &user]).ready();

    let other = kv("other", "1").group(1);
    app.emit(&[&claim_of(&late), &late, &claim_of(&at_once), &at_once, &other])
        .is("NotReady", "immediate: it is not bound");
    assert!(world.exists(&other));
}
