//! Secret values stay secret.

use rondo_api::API_VERSION;

use crate::support::*;

const VALUE: &str = "hunter2 and more!";

/// A Composition whose input `login` is a Secret with [`VALUE`]. It does not exist yet.
fn reading_a_secret(world: &World) -> App<'_> {
    world.apply(&secret("login", json!({"password": VALUE})));
    world.app("app").input("login", json!({"resource": {"kind": "Secret"}}))
}

/// The Secret that holds the world's sealing key.
pub fn sealing_key(world: &World) -> Value {
    object("v1", "Secret", "rondo-sealing-key").within(&world.unique("system"))
}

/// The id of the key that has sealed a Composition's first object.
fn key_id(app: &App) -> Value {
    app.slices()[0]["spec"]["resources"][0]["encoded"]["keyID"].clone()
}

/// Checks that no message, status, slice, Event or line of the log has [`VALUE`], plain or in base64.
#[track_caller]
fn assert_nowhere(world: &World) {
    let on_the_bus = world
        .bus
        .messages(&world.namespace)
        .into_iter()
        .map(|message| String::from_utf8_lossy(&message.payload).into_owned());
    let stored = [(API_VERSION, "Composition"), (API_VERSION, "ResourceSlice"), ("v1", "Event")]
        .map(|(version, kind)| json!(world.list(version, kind)).to_string());
    for text in on_the_bus.chain(stored).chain([world.log()]) {
        assert!(!text.contains("hunter2") && !text.contains(&base64(VALUE)[..12]), "{text}");
    }
}

#[test]
fn all_that_is_made_from_a_secret_is_sealed_and_errors_about_it_are_masked() {
    let world = World::new();
    let app = reading_a_secret(&world);

    app.template(&echo(".Inputs.login.data.password | b64dec")).ready();
    assert_eq!(world.live(&kv("app-out", ""))["data"]["k"], VALUE);
    assert!(key_id(&app).is_string());
    assert_nowhere(&world);

    let as_label = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {l: {{ .Inputs.login.data.password | b64dec | quote }}}}}";
    assert_has(&app.template(as_label).fails("Invalid value"), "***");
    assert_has(&app.template("{{ fail (.Inputs.login.data.password | b64dec) }}").fails("Synthesizer error"), "***");
    assert_has(
        &app.script("grep -o '\"password\":\"[^\"]*\"' >&2; exit 1").fails("exit status 1"),
        "\"password\":\"***\"",
    );
    assert_nowhere(&world);
}

#[test]
fn a_rejected_secret_is_named_without_its_values() {
    let world = World::new();
    let app = world.app("app");

    assert_has(
        &app.emit(&[&secret("db", json!({"password": VALUE, "port": 5432}))]).fails("Secret db"),
        "stringData.port is not a string",
    );

    let mislabelled = secret("db", json!({"password": VALUE})).with(json!({"metadata": {"labels": {"l": VALUE}}}));
    assert_has(&app.emit(&[&mislabelled]).fails("Invalid value"), "***");
    assert_nowhere(&world);
}

#[test]
fn a_secret_of_one_mebibyte_fits() {
    let world = World::new();
    let file = world.folder.path().join("output");
    let big = object("v1", "Secret", "big").with(json!({"data": {"k": base64(noise((1 << 20) - 1))}}));
    std::fs::write(&file, resource_list(&[&big])).unwrap();

    let app = world.app("app");
    app.script(&format!("cat {}", file.display())).ready();
    assert!(world.live(&big)["data"] == big["data"]);
    assert!(app.slices().len() > 1);
    assert!(world.heard("work.slice")[0]["object"].is_string(), "large output goes through the object store");

    app.delete().gone();
    assert!(!world.exists(&big));
}

#[test]
fn losing_the_key_costs_a_synthesis_and_nothing_else() {
    let world = World::new();
    let kept = secret("kept", json!({"k": VALUE}));
    let key = sealing_key(&world);
    let app = world.running(&[&kept]);
    let doomed = world.app("doomed");
    doomed.emit(&[&secret("doomed", json!({"k": VALUE}))]).ready();
    let uuid = app.uuid();
    let uid = world.live(&kept).uid();

    world.stop();
    world.delete(&key);
    world.delete(&doomed.synthesizer);
    world.edit(&kept, json!({"data": {"k": base64("tampered")}}));
    doomed.delete();
    world.start(&[]);

    app.ready_after(&uuid);
    assert_eq!(world.live(&kept).uid(), uid);
    assert_eq!(world.live(&kept)["data"]["k"], base64(VALUE));
    doomed.gone();
    assert!(!world.exists(&secret("doomed", json!({}))));
}

#[test]
fn an_older_key_still_opens_after_a_rotation() {
    let world = World::new();
    let kept = secret("kept", json!({"k": VALUE}));
    let key = sealing_key(&world);
    let app = world.running(&[&kept]);
    let uuid = app.uuid();
    let old_id = key_id(&app);

    world.edit(&key, json!({"data": {"old": world.live(&key)["data"]["key"], "key": base64(noise(32))}}));
    world.start(&[]);
    world.delete(&kept);
    world.until(&kept, |_| true);
    assert_eq!(app.uuid(), uuid);

    app.resynthesize();
    assert_ne!(key_id(&app), old_id);
}

#[test]
fn a_key_that_breaks_while_an_output_is_queued_is_named_in_the_status() {
    let world = World::with(&["--roles=watcher,synthesizer,applier"]);
    let app = world.app("app");
    let key = sealing_key(&world);
    app.emit(&[&kv("a", "1")]);
    world.event("synthesized", "1 object");
    let good = world.live(&key);

    world.edit(&key, json!({"data": {"key": base64("short")}}));
    let _slicer = world.spawn(&["--roles=slicer"]);
    app.fails("must hold at least 32 bytes");

    world.edit(&key, json!({"data": good["data"]}));
    app.ready();
}

#[test]
fn a_key_is_rotated_retired_broken_and_lost_under_a_running_rondo() {
    let world = World::new();
    let kept = secret("kept", json!({"k": VALUE}));
    let key = sealing_key(&world);
    let app = world.running(&[&kept]);
    let uid = world.live(&kept).uid();
    let old_id = key_id(&app);
    let repairs = || {
        world.edit(&kept, json!({"data": {"k": base64("tampered")}}));
        assert_eq!(world.until(&kept, |live| live["data"]["k"] == base64(VALUE)).uid(), uid);
        app.ready();
    };
    // Each stage hears of a change to the key in its own time.
    let until_a_synthesis = |what: &str, test: &dyn Fn(&Value) -> bool| {
        wait(what, || {
            let uuid = app.uuid();
            let done = |status: &Value| {
                let ready = status["simplified"]["status"] == "Ready" && status["currentSynthesis"]["uuid"] != uuid;
                ready || status["simplified"]["error"].is_string()
            };
            test(&app.annotate(rondo_api::keys::FORCE_RESYNTHESIS, &uuid).until("done", done))
        })
    };

    world.edit(&key, json!({"data": {"old": world.live(&key)["data"]["key"], "key": base64(noise(32))}}));
    until_a_synthesis("the new key", &|_| key_id(&app) != old_id);
    let uuid = app.uuid();

    let good = world.edit(&key, json!({"data": {"old": null}}));
    repairs();
    assert_eq!(app.uuid(), uuid, "nothing needed the old key");

    world.edit(&key, json!({"data": {"key": base64("short")}}));
    until_a_synthesis("a refusal", &|status| status["simplified"]["error"].is_string());
    app.fails("must hold at least 32 bytes");
    world.edit(&key, json!({"data": good["data"]}));
    app.ready();

    let lost_id = key_id(&app);
    world.delete(&key);
    wait("a third key", || {
        repairs();
        key_id(&app) != lost_id
    });
    assert_nowhere(&world);
}

#[test]
fn an_output_that_waits_in_the_queue_when_the_key_is_lost_is_made_again() {
    let world = World::with(&["--roles=watcher,synthesizer"]);
    let app = world.app("app");
    let kept = secret("kept", json!({"k": VALUE}));
    app.emit(&[&kept]);
    world.event("synthesized", "1 object");

    world.delete(&sealing_key(&world));
    world.start(&[]);

    app.ready();
    assert_has(world.heard("dead.slicer")[0]["reason"].as_str().unwrap(), "a key that is lost");
    assert_eq!(world.live(&kept)["data"]["k"], base64(VALUE));
}

#[test]
fn sealing_can_be_turned_off_for_slices_but_not_for_the_bus() {
    let world = World::with(&["--seal-secrets=false"]);
    let plain = secret("plain", json!({"k": VALUE}));
    let app = world.running(&[&plain]);

    assert_eq!(app.slices()[0]["spec"]["resources"][0]["manifest"], plain.to_string());
    assert!(world.heard("work.slice")[0]["keyID"].as_str().is_some_and(|id| !id.is_empty()));
}

#[test]
fn a_rejected_patch_does_not_quote_its_target() {
    let world = World::new();
    let theirs = world.apply(&secret("theirs", json!({"password": VALUE})));
    world
        .app("app")
        .emit(&[&patch(&theirs, json!([{"op": "add", "path": "/data/x", "value": "not base64!"}]))])
        .fails("base64");
    assert_nowhere(&world);
}

#[test]
fn what_a_controller_copies_from_a_secret_reaches_no_output_and_no_health_message() {
    let world = World::new();
    world.define(&widget_crd(&world.namespace));
    let database = widget(&world.namespace, "db");
    let app = reading_a_secret(&world).noted(rondo_api::keys::HEALTH, "auto");
    let outputs = format!(
        "{{{{ (lookup `{}` `Widget` `` `db`).status | default dict | toJson }}}}",
        database["apiVersion"].as_str().unwrap()
    );
    app.function(json!({"template": database.to_string(), "outputs": outputs})).ready();

    world.set_status(&database, json!({"url": format!("db://app:{VALUE}@db"), "users": {VALUE: 1}, "port": 5432}));
    let status = app.until("showing the port", |status| status["outputs"]["port"] == 5432);
    assert_eq!(status["outputs"], json!({"users": {}, "port": 5432}));

    // No mask knows the value that the Secret had before.
    app.function(json!({"template": database.to_string()})).ready();
    world.apply(&secret("login", json!({"password": "another one"})));
    app.has_seen(&secret("login", json!({})));
    app.ready();
    let failure =
        json!({"type": "Ready", "status": "False", "reason": "LoginFailed", "message": format!("{VALUE} is refused")});
    world.set_status(&database, json!({"conditions": [failure]}));

    let groups = json!([rondo_api::GROUP, format!("{}.example.com", world.namespace)]);
    let viewer =
        world.kubeconfig_with("viewer", json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list"]}]));
    for kubeconfig in [&world.kubeconfig, &viewer] {
        let mut command = world.command(&["status", "-n", &world.namespace, "app"]);
        let shown = crate::author::run(command.env("KUBECONFIG", kubeconfig), "").out;
        assert!(shown.contains("it is not ready: LoginFailed") && !shown.contains("hunter2"), "{shown}");
    }
    app.template(&database.note("a", "change").to_string()).is("NotReady", "it is not ready: LoginFailed");
    assert_nowhere(&world);
}
