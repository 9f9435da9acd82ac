//! `rondo doctor`, and `rondo status` about a stage that is missing.

use rondo_devcluster::{Nats, Options};
use rondo_objects::json::text;

use crate::author::{Following, run};
use crate::support::*;

const ROLES: [&str; 4] = ["watcher", "synthesizer", "slicer", "applier"];

/// Waits until exactly these checks find a fault, and returns what is printed.
#[track_caller]
fn finds(world: &World, faults: &[&str]) -> String {
    let doctor = |flags: &[&str]| run(world.command(&["doctor"]).args(flags), "");
    until(&format!("the faults {faults:?}"), || {
        let ran = doctor(&[]);
        let all = doctor(&["-o", "json"]).json();
        let found = Vec::from_iter(all["checks"].as_array().unwrap().iter().filter(|one| one["state"] == "fault"));
        assert!(found.iter().all(|one| !text(one, "/remedy").is_empty()), "{all}");
        let same = found.iter().map(|one| text(one, "/check")).eq(faults.iter().copied());
        if !same || ran.out.matches('✗').count() != faults.len() {
            return None;
        }
        let exit_code = if faults.is_empty() { 0 } else { 1 };
        Some(ran.exits(exit_code).out)
    })
}

#[test]
#[ignore = "part of the long run"]
fn each_stage_and_nats_is_named_while_it_is_stopped() {
    let nats = Nats::start(programs()).unwrap();
    let world = World::on_own_nats(&nats);
    let start = |role: &str| world.spawn(&[&format!("--roles={role}")]);
    let mut running = Vec::from(ROLES.map(start));
    let app = world.running(&[&secret("a", json!({"k": "value"}))]);
    assert_has(&finds(&world, &[]), "No fault found.");
    let status = |flags: &[&str]| run(world.command(&["status", "-n", &world.namespace]).args(flags), "").exits(0);

    let table = Following::start(&mut world.command(&["status", "--watch", "-n", &world.namespace]));
    for role in ROLES {
        running.remove(0).stop();
        let faults = if role == "watcher" { vec![role, "Lease"] } else { vec![role] };
        assert_has(&finds(&world, &faults), &format!("rondo run --roles={role}"));
        assert_has(&status(&[]).out, &format!("no {role} is running"));
        if role == "applier" {
            table.until("no applier is running");
            app.emit(&[&kv("b", "1")]).is("Reconciling", "the applier is queued or running");
            assert_has(&finds(&world, &[role, "Queues"]), "that nothing takes");
            assert_has(&status(&["app"]).out, "no applier is running, so nothing is applied");
            assert_eq!(status(&["app", "-o", "json"]).json()["missingStages"], json!([role]));
        }
        running.push(start(role));
    }
    app.ready();

    world.publish("request.synthesize", "rubbish");
    assert_has(&finds(&world, &["Dead letters"]), ".replay 1");

    nats.stop();
    assert_has(&finds(&world, &["NATS"]), "not checked: NATS is not at hand");
    assert!(!status(&[]).out.contains("is running"));

    running.remove(0).stop();
    finds(&world, &["NATS", "watcher", "Lease"]);
    assert_has(&status(&[]).out, "no watcher is running");
}

#[test]
fn old_crds_lost_rights_a_lost_policy_or_key_and_pods_that_are_not_ready_are_named() {
    let plane = Kube::private_plane(Options { audit: false, controllers: false });
    let mut world = World::on_own_plane(&plane);
    let system = world.unique("system");
    let flags = ["manifests", "--no-crds", "--subject-prefix", &world.namespace, "--system-namespace", &system];
    for object in parse(&run(&mut world.command(&flags), "").exits(0).out).iter() {
        world.apply(object);
    }
    world.start(&[]);
    world.running(&[&secret("a", json!({"k": "value"}))]);
    assert_has(&finds(&world, &[]), "each stage's ServiceAccount has what it needs");

    world.delete(&object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", &world.unique("slicer")));
    let crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "symphonies.eno.azure.io");
    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/variations/items/properties/labels";
    world
        .write(rondo_cluster::Verb::JsonPatch, world.path(&crd), "test", &json!([{"op": "remove", "path": field}]))
        .unwrap();
    let policy = world.unique("symphonies");
    world.delete(&object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", &policy));

    let said = finds(&world, &["CRDs", "Rights", "Admission"]);
    assert_has(&said, "no admission policy checks symphonies");
    assert_has(&said, "lacks spec.variations.labels");
    assert_has(&said, "the slicer may not");

    world.stop();
    world.delete(&secret("rondo-sealing-key", json!({})).within(&system));
    world.set_status(&deployment(&world.unique("slicer"), "").within(&system), deployment_status(true));
    world.variables.push(("NATS_CREDS", world.folder.path().join("none")));

    let said = finds(
        &world,
        &["CRDs", "Rights", "Admission", "Sealing key", "NATS", "watcher", "synthesizer", "applier", "Lease"],
    );
    assert_has(&said, "its Deployment has 1 ready pod");
}
