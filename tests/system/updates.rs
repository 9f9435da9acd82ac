//! Changing objects that the server has opinions about.

use rondo_api::keys;
use rondo_cluster::{Path, Verb};

use crate::charts::complete;
use crate::support::*;

#[test]
fn a_key_that_leaves_string_data_leaves_the_secret() {
    let world = World::new();
    let login = secret("login", json!({"a": "first", "b": "second"}));
    let app = world.running(&[&login]);

    app.emit(&[&secret("login", json!({"a": "first"}))]).ready();
    let live = world.live(&login);
    assert_eq!(live["data"], json!({"a": base64("first")}));

    app.resynthesize();
    assert_eq!(world.live(&login), live);

    world.edit(&login, json!({"data": {"a": base64("tampered")}}));
    world.until(&login, |now| now["data"] == live["data"]);
}

#[test]
fn replicas_stay_with_an_autoscaler_but_not_with_kubectl() {
    let world = World::new();
    let web = |image, replicas: Option<u32>| deployment("web", image).with(json!({"spec": {"replicas": replicas}}));
    let scale = |manager| {
        let path = Path::collection("apps/v1", "deployments", &world.namespace).named("web").subresource("scale");
        world.write(Verb::Merge, path, manager, &json!({"spec": {"replicas": 5}})).unwrap();
    };
    let app = world.running(&[&web("one", Some(2))]);

    scale("kubectl");
    world.until(&web("", None), |live| live["spec"]["replicas"] == 2);

    scale("kube-controller-manager");
    for next in
        [web("one", Some(2)), web("two", Some(2)), web("two", None), web("three", Some(2)).note(keys::REPLACE, "true")]
    {
        app.emit(&[&next]).ready();
        app.nudge();
        assert_eq!(world.live(&next)["spec"]["replicas"], 5);
    }
}

#[test]
fn an_immutable_field_is_an_error_unless_recreation_is_asked_for_and_safe() {
    let world = World::new();
    let recreated = |image| job("migrate", image).note(keys::ON_IMMUTABLE, "recreate");
    let app = world.running(&[&job("migrate", "one")]);
    let uid = world.live(&job("migrate", "")).uid();

    assert_has(&app.emit(&[&job("migrate", "two")]).fails("immutable"), keys::ON_IMMUTABLE);
    app.emit(&[&recreated("two").note(keys::PRUNE, "false")]).fails("protected from pruning");
    app.emit(&[&recreated("")]).fails("Required value");
    assert_eq!(world.live(&job("migrate", "")).uid(), uid);

    world.edit(&recreated(""), json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    app.emit(&[&recreated("two")]).is("Reconciling", "so that an immutable field can change");
    world.unblock(&recreated(""));
    app.ready();
    app.emit(&[&recreated("three")]).ready();
    app.resynthesize();
    assert_eq!(world.live(&recreated(""))["spec"]["template"]["spec"]["containers"][0]["image"], "three");
    let deletes_job = |request: &&Request| request.verb == "delete" && request.resource == "jobs";
    assert_eq!(world.requests().iter().filter(deletes_job).count(), 2);
}

#[test]
fn what_the_server_set_survives_every_mode() {
    for (flags, mode) in [(&[][..], "example.com/none"), (&[], keys::REPLACE), (&["--disable-ssa"], "example.com/none")]
    {
        let world = World::with(flags);
        let claim = claim("data", "1Gi");
        let round = |label: &str| {
            [service("web"), claim.clone(), job("once", "one")]
                .map(|object| object.note(mode, "true").with(json!({"metadata": {"labels": {"round": label}}})))
        };
        let app = world.running(&round("1").each_ref());
        world.edit(&claim, json!({"spec": {"storageClassName": "fast", "volumeName": "volume"}}));
        let specs = || round("").map(|object| world.live(&object)["spec"].take());
        let before = specs();

        app.emit(&round("2").each_ref()).ready();

        assert_eq!(specs(), before);
        assert_eq!(world.live(&claim)["metadata"]["labels"]["round"], "2");
    }
}

#[test]
fn a_default_that_contradicts_a_new_value_is_cleared_in_place() {
    for flags in [&[][..], &["--disable-ssa"]] {
        let world = World::with(flags);
        let web = deployment("web", "one");
        let with_affinity = service("web").with(json!({"spec": {"sessionAffinity": "ClientIP", "type": "NodePort"}}));
        let app = world.running(&[&web, &with_affinity]);
        let uid = world.live(&web).uid();

        let recreating = web.clone().with(json!({"spec": {"strategy": {"type": "Recreate"}}}));
        let without_affinity = service("web").with(json!({"spec": {"sessionAffinity": "None", "type": "ClusterIP"}}));
        app.emit(&[&recreating, &without_affinity]).ready();

        assert_eq!(world.live(&web)["spec"]["strategy"], json!({"type": "Recreate"}));
        assert_eq!(world.live(&web).uid(), uid);
    }
}

#[test]
fn a_job_that_its_ttl_removed_is_ready_and_not_run_again() {
    let world = World::new();
    let once = job("once", "one")
        .with(json!({"spec": {"ttlSecondsAfterFinished": 0}}))
        .note(keys::READINESS, "has(self.status.neverSet)");
    let app = world.app("app");
    app.emit(&[&once]).is("NotReady", "");

    complete(&world, &once);
    app.ready();
    app.emit(&[&once, &kv("a", "1")]).ready();
    world.start(&[]);
    app.resynthesize();
    assert!(!world.exists(&once));
    assert_eq!(world.written("jobs"), ["once"]);

    app.emit(&[&once.clone().with(json!({"spec": {"backoffLimit": 1}}))]).is("NotReady", "");
    assert!(world.exists(&once));
}
