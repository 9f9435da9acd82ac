//! A Composition becomes live objects.

use rondo_api::keys;
use rondo_objects::json::text;

use crate::support::*;

#[test]
fn objects_are_created_updated_pruned_and_deleted() {
    let world = World::new();
    let a = kv("a", "1").note("eno.azure.io/anything", "x");
    let b = deployment("b", "web:1");

    let app = world.running(&[&a, &b]);
    let created = world.live(&a);
    assert_eq!(created["metadata"]["annotations"][keys::OWNER], format!("{}/app", world.namespace));
    assert!(created["metadata"]["annotations"].get("eno.azure.io/anything").is_none());
    assert!(managed_by(&created, "eno"));

    let first = app.uuid();
    let status = app.emit(&[&kv("a", "2")]).ready();
    assert_eq!(world.value("a"), "2");
    assert_eq!(world.live(&a).uid(), created.uid());
    assert!(!world.exists(&b));

    assert_eq!(status["previousSynthesis"]["uuid"], first);
    assert!(status.get("inFlightSynthesis").is_none());
    let conditions: Vec<_> =
        status["conditions"].as_array().unwrap().iter().map(|one| (text(one, "/type"), text(one, "/status"))).collect();
    assert_eq!(conditions, [("Ready", "True"), ("Reconciling", "False"), ("Stalled", "False")]);
    let states = app.states();
    assert_eq!(states[0]["reconciled"], true);
    assert!(states[0]["deleted"].is_null());
    assert_eq!(states[1]["deleted"], true);

    app.delete().gone();
    assert!(!world.exists(&a));
    wait("the slices to go", || world.list(rondo_api::API_VERSION, "ResourceSlice").is_empty());
}

#[test]
fn events_tell_the_story_in_one_trace() {
    let world = World::new();
    let app = world.running(&[&kv("a", "1")]);
    let uuid = app.uuid();

    app.delete().gone();

    for (kind, message) in [
        ("dispatched", "is new"),
        ("synthesized", "1 object"),
        ("sliced", "1 slice"),
        ("applied", "1 created"),
        ("ready", ""),
        ("deleted", "1 deleted"),
    ] {
        let event = world.event(kind, message);
        assert_eq!(event["specversion"], "1.0");
        assert_eq!(event["type"], format!("dev.rondo.{kind}"));
        assert_eq!(event["data"]["synthesis"], uuid);
        assert_eq!(event["data"]["version"], 1);
    }
    for message in world.bus.messages(&world.namespace) {
        let trace = message.headers.unwrap().get("traceparent").unwrap().to_string();
        assert!(trace.starts_with(&format!("00-{}-", uuid.replace('-', ""))), "{}: {trace}", message.subject);
    }
}

#[test]
fn a_stage_that_is_not_running_makes_work_wait() {
    let world = World::with(&["--roles=watcher"]);
    let app = world.app("app");
    let a = kv("a", "1");
    let uuid = app.emit(&[&a]).is("Synthesizing", "queued")["inFlightSynthesis"]["uuid"].take();
    let renewals = || world.written("leases").len();
    let began = renewals();
    wait("the watcher to have had time to look at the queue", || renewals() > began + 1);
    assert_eq!(world.heard("work.synthesize").len(), 1, "a queue that merely waits is not filled again");

    let _synthesizer = world.spawn(&["--roles=synthesizer"]);
    world.event("synthesized", "");
    app.is("Synthesizing", "");

    let _slicer = world.spawn(&["--roles=slicer"]);
    app.is("Reconciling", "the applier is queued");
    assert!(!world.exists(&a));

    let _applier = world.spawn(&["--roles=applier"]);
    assert_eq!(app.ready()["currentSynthesis"]["uuid"], uuid);
}

#[test]
fn replicas_write_each_object_once_and_a_standby_takes_over_after_a_stop_or_a_crash() {
    let world = World::new();
    world.barrier();
    let second = world.spawn(&[]);
    let first = world.app("app0");
    first.template(&echo(".Composition.metadata.name"));
    let apps: Vec<_> = (1..12).map(|number| first.sibling(&format!("app{number}"))).collect();
    let until_all_are_ready = || {
        for app in &apps {
            app.ready();
        }
    };

    for app in &apps {
        app.create();
    }
    until_all_are_ready();
    assert_eq!(world.log().matches("took the Lease").count(), 1);
    assert_eq!(world.written("configmaps").iter().filter(|name| *name == "app7-out").count(), 1);

    world.stop();
    first.template(&echo("\"changed\""));
    until_all_are_ready();
    assert_eq!(world.value("app7-out"), "changed");

    world.start(&[]);
    drop(second);
    first.template(&echo("\"again\"")).ready();
    assert_eq!(world.log().matches("took the Lease").count(), 3);
}

#[test]
fn a_program_speaks_enos_protocol() {
    let world = World::new();
    world.apply(&kv("config", "value"));
    let seen = world.folder.path().join("stdin");
    let env = json!([{"name": "GREETING", "value": "hello"}, {"name": "COMPOSITION_NAME", "value": "forged"}]);
    let app = world
        .app("app")
        .input("config", json!({}))
        .input("absent", json!({"optional": true}))
        .spec(json!({"synthesisEnv": env}));
    let output = json!({
        "items": [kv("out", "$GREETING $COMPOSITION_NAME $IMAGE")],
        "results": [{"message": "note", "severity": "info", "tags": {"a": "b"}}],
    });

    let status = app.script(&format!("cat > {}; cat <<END\n{output}\nEND", seen.display())).ready();

    assert_eq!(world.value("out"), "hello app none");
    assert_eq!(status["currentSynthesis"]["results"], output["results"]);
    let stdin: Value = serde_json::from_slice(&std::fs::read(&seen).unwrap()).unwrap();
    assert_eq!(stdin["items"].as_array().unwrap().len(), 1);
    assert_eq!(stdin["items"][0]["data"]["k"], "value");
    assert_eq!(stdin["items"][0]["metadata"]["annotations"]["eno.azure.io/input-key"], "config");
    assert_eq!(stdin["functionConfig"]["optionalRefs"], json!(["absent"]));

    world.app("bare").script(&format!("cat > {}; echo '{}'", seen.display(), resource_list(&[]))).ready();
    assert_has(&std::fs::read_to_string(&seen).unwrap(), "\"items\":[]");
}

#[test]
fn namespaces_and_crds_go_first_and_a_crd_is_waited_for() {
    let world = World::new();
    let space = world.unique("made");
    let thing = widget(&world.namespace, "w").within(&space).group(-100);

    world.running(&[&thing, &kv("a", "1").within(&space), &widget_crd(&world.namespace), &namespace(&space)]);

    assert!(world.live(&thing).marked());
    assert_eq!(world.written("configmaps"), ["a"]);
    assert_eq!(world.written("widgets"), ["w"]);
}

#[test]
fn yaml_means_what_kubectl_takes_it_to_mean() {
    let world = World::new();
    let template = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      volumes: [{name: v, configMap: {name: c, defaultMode: 0744}}]
      containers: [{name: main, image: IMAGE, env: [{name: A, value: "yes"}, {name: B, value: "a\x7f\x85\u2028😀"}]}]
"#;

    for image in ["one", "two"] {
        world.app("app").template(&template.replace("IMAGE", image)).ready();

        let pod = world.live(&deployment("web", ""))["spec"]["template"]["spec"].take();
        assert_eq!(pod["volumes"][0]["configMap"]["defaultMode"], 484);
        assert_eq!(
            pod["containers"][0]["env"],
            json!([{"name": "A", "value": "yes"}, {"name": "B", "value": "a\u{7f}\u{85}\u{2028}😀"}])
        );
    }
}
