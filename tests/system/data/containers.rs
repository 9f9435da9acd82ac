//! A Namespace or CRD is data if what it holds is, or is somebody else's.

use super::{approve, until_deleted};
use crate::support::*;

#[test]
fn a_namespace_with_nothing_but_what_rondo_or_kubernetes_made_is_pruned_unasked() {
    let world = World::new();
    let name = world.unique("tenant");
    let web = deployment("web", "one").within(&name);
    let app = world.running(&[&namespace(&name), &web]);
    world.apply(&object("v1", "ServiceAccount", "default").within(&name));
    world.apply(&kv("kube-root-ca.crt", "1").within(&name));
    world.apply(&kv("derived", "1").within(&name).owned_by(&world.live(&web)));

    app.emit(&[]);

    until_deleted(&world, &namespace(&name));
}

#[test]
fn an_approval_names_what_a_namespace_holds_and_covers_nothing_that_comes_later() {
    let world = World::new();
    let name = world.unique("tenant");
    let app = world.running(&[&namespace(&name), &claim("own", "1Gi").within(&name)]);
    world.apply(&claim("theirs", "1Gi").within(&name));
    world.apply(&secret("login", json!({})).within(&name));
    app.emit(&[]).is("DeletionHeld", &format!("that would delete PersistentVolumeClaim {name}/theirs"));

    world.stop();
    let listed = approve(&world, &["app"]);
    for object in [
        format!("Claim {name}/own"),
        format!("Claim {name}/theirs (it goes with Namespace {name})"),
        format!("Secret {name}/login"),
    ] {
        assert_has(&listed, &object);
    }
    world.apply(&claim("late", "1Gi").within(&name));
    world.start(&[]);
    app.is("DeletionHeld", "/late");
    assert!(world.alive(&namespace(&name)));

    assert!(!approve(&world, &["app"]).contains("theirs"));
    until_deleted(&world, &namespace(&name));
}

#[test]
fn a_crd_waits_for_the_resources_of_others() {
    let world = World::new();
    let crd = widget_crd(&world.namespace);
    let app = world.running(&[&crd]);
    let theirs = world.apply(&widget(&world.namespace, "theirs"));

    app.emit(&[]).is("DeletionHeld", &format!("that would delete Widget {}/theirs", world.namespace));

    assert!(world.alive(&crd) && world.alive(&theirs));
}
