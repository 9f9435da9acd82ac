//! `rondo diff`

use std::collections::BTreeSet;

use rondo_api::{API_VERSION, keys};
use rondo_cluster::Verb;
use rondo_objects::identity::{describe, subject};
use rondo_objects::json::text;
use rondo_objects::meta::LAST_APPLIED;

use super::*;

/// Runs `rondo diff` with these objects as its file.
fn diff(world: &World, objects: &[&Value], flags: &[&str]) -> Ran {
    run(world.command(&["diff", "-f", "-", "-n", &world.namespace]).args(flags), &file(objects))
}

/// Each change of a report, as events name it.
fn predicted(report: &Value) -> BTreeSet<String> {
    let changes = report["compositions"].as_array().unwrap().iter().flat_map(|one| one["changes"].as_array().unwrap());
    let line = |change: &Value| {
        let named =
            change.clone().with(json!({"metadata": {"name": change["name"], "namespace": change["namespace"]}}));
        format!("{} {}", text(change, "/action"), describe(&subject(&named, "")))
    };
    changes.map(line).collect()
}

/// Applies the objects, calls `settle` to wait for Rondo, and checks that the events name exactly the report's changes.
#[track_caller]
fn assert_comes_true(world: &World, objects: &[&Value], report: &Value, settle: impl Fn()) {
    let events = || [world.heard("event.applied."), world.heard("event.deleted.")].concat();
    world.barrier();
    let earlier = events();
    for object in objects {
        world.apply(object);
    }
    settle();
    world.barrier();

    let later = events().into_iter().filter(|event| !earlier.contains(event));
    let changes = later.flat_map(|event| event["data"]["changes"].as_array().cloned().unwrap_or_default());
    let happened: BTreeSet<_> =
        changes.map(|one| format!("{} {}", text(&one, "/action"), text(&one, "/object"))).collect();
    assert_eq!(happened, predicted(report));
}

/// The spec of a Synthesizer that outputs these objects, in which `@` stands for the Composition's name.
fn template(objects: &[&Value]) -> Value {
    json!({"spec": {"template": resource_list(objects).replace('@', "{{ .Composition.metadata.name }}")}})
}

#[test]
fn a_changed_synthesizer_is_foreseen_for_its_whole_fleet_without_a_write() {
    let world = World::new();
    let recreated = |image| job("@-job", image).note(keys::ON_IMMUTABLE, "recreate");
    let settings = |level| map("@-map", json!({"a": "{{ .Env.OWN }}", "level": level}));
    let same = kv("@-same", "1");
    let kept = kv("@-kept", "1").note(keys::PRUNE, "false");
    let first = world.app("level");
    let fleet = ["level", "two", "three", "deaf"].map(|name| {
        let own = json!({"synthesisEnv": [{"name": "OWN", "value": format!("own {}", name.len())}]});
        first.sibling(name).spec(own).noted(keys::IGNORE_SIDE_EFFECTS, &(name == "deaf").to_string())
    });
    let old =
        first.synthesizer.clone().with(template(&[&same, &kept, &settings("1"), &recreated("a"), &kv("@-old", "1")]));
    world.apply(&old);
    for app in &fleet {
        app.create().ready();
    }
    let new = first.synthesizer.clone().with(template(&[&same, &settings("2"), &recreated("b"), &kv("@-new", "@")]));
    assert_has(&diff(&world, &[&old, &fleet[0].composition], &[]).exits(0).out, "Nothing would change");

    world.stop();
    let state = || (world.list("v1", "ConfigMap"), world.list(API_VERSION, "Composition"), world.get(&old));
    let before = state();
    let asked = world.requests().len();
    let shown = diff(&world, &[&new], &[]).exits(1).out;
    let report = diff(&world, &[&new], &["-o", "json"]).exits(1).json();
    let requests = world.requests().split_off(asked);
    assert!(requests.iter().any(|request| request.dry_run && request.verb == "delete"));
    assert!(!requests.iter().any(Request::writes), "{requests:?}");
    assert_eq!(state(), before);

    let space = &world.namespace;
    assert_has(
        &shown,
        &format!("Composition {space}/level\n  and 2 others alike: {space}/three, {space}/two\n  - ConfigMap"),
    );
    assert_has(&shown, "-   level: \"1\"\n    +   level: \"2\"");
    assert_has(&shown, "deaf\n  note: it is not synthesized");
    assert_has(
        &shown,
        &format!("4 Compositions affected, 3 with changes\n  3 to delete\n    ConfigMap {space}/level-old"),
    );
    assert!(!shown.contains('\u{1b}'));
    let update = &report["compositions"][0]["changes"][4];
    assert_eq!(update["name"], "level-map");
    assert_eq!(update["fields"], json!(["data.level"]));
    assert_eq!(report["version"], 1);
    assert_eq!(report["summary"]["recreated"], 3);

    world.start(&[]);
    assert_comes_true(&world, &[&new], &report, || {
        for app in &fleet[..3] {
            app.ready();
        }
    });
    assert_eq!(predicted(&report).len(), 15);
}

#[test]
fn a_new_composition_needs_no_key_and_gets_none() {
    let world = World::idle();
    let space = namespace(&world.unique("new"));
    let app = world.app("app").input("in", json!({}));
    let output = secret("@", json!({"k": "{{ .Inputs.in.data.k }}!"}));
    let crd = widget_crd(space.name());
    let custom = widget(space.name(), "w");
    let synthesizer =
        app.synthesizer.clone().with(template(&[&output, &custom, &namespace("@-own"), &kv("a", "1").within("@-own")]));
    let [composition, input] = [app.composition.clone(), kv("in", "hunter22")].map(|one| one.within(space.name()));

    let mut command = world.command(&["diff", "-f", "-", "--composition-namespace="]);
    let shown = run(&mut command, &file(&[&space, &crd, &synthesizer, &composition, &input])).exits(1).out;
    for part in ["app (new)", "+   k: \"***\"", "+ ConfigMap app-own/a created", "4 to create"] {
        assert_has(&shown, part);
    }
    assert!(!world.requests().iter().any(Request::writes));
    assert_has(&run(&mut command, &file(&[&synthesizer, &composition])).exits(2).err, "stdin:2: Composition");
}

#[test]
fn a_changed_secret_shows_where_it_goes_but_not_its_values() {
    let world = World::new();
    let app = world.app("app").input("in", json!({"resource": {"kind": "Secret"}}));
    let old = secret("in", json!({"k": "old-hunter"}));
    let new = secret("in", json!({"k": "new-hunter"}));
    let value = "{{ .Inputs.in.data.k | b64dec }}";
    world.apply(&old);
    app.emit(&[&kv("url", &format!("db://u:{value}@h")), &secret("copy", json!({"k": format!("x{value}")}))]).ready();
    app.sibling("other").spec(json!({"bindings": [{"key": "in", "resource": {"name": "none"}}]})).create();

    let shown = diff(&world, &[&new], &[]).exits(1).out;
    let report = diff(&world, &[&new], &["-o", "json"]).exits(1).json();
    let keyless = diff(&world, &[&new], &["--system-namespace", "none"]).exits(1).out;

    assert_has(&shown, "db://u:***@h (after)");
    assert_has(&shown, "1 Composition affected");
    assert_has(&keyless, "the sealing key cannot be read");
    let all = format!("{shown}{keyless}{report}");
    for leak in ["old-hunter", "new-hunter", "xold-hunter", "xnew-hunter"] {
        assert!(!all.contains(leak) && !all.contains(&base64(leak)), "{all}");
    }

    let uuid = app.uuid();
    assert_comes_true(&world, &[&new], &report, || {
        app.ready_after(&uuid);
    });
}

#[test]
fn a_field_that_a_file_has_lost_is_removed_however_it_was_applied() {
    let world = World::new();
    let app = world.app("app").input("server", json!({})).input("client", json!({}));
    let [server, client] = ["server", "client"].map(|name| map(name, json!({"k": "1", "lost": "1"})));
    world.apply_as("gitops", &server);
    world.create_as("kubectl-client-side-apply", &client.clone().note(LAST_APPLIED, &client.to_string()));
    world.edit(&client, json!({"data": {"theirs": "1"}}));
    // Another manager shares the variable that the output drops.
    let web = |names: Value| {
        let container = json!({"name": "main", "image": "a", "env": names});
        deployment("web", "a").with(json!({"spec": {"template": {"spec": {"containers": [container]}}}}))
    };
    let both = web(json!([{"name": "KEPT", "value": "1"}, {"name": "SHARED", "value": "1"}]));
    let sizes = kv("sizes", "{{ len .Inputs.server.data }} {{ len .Inputs.client.data }}");
    world.apply_as("helm", &both);
    app.emit(&[&sizes, &both]).ready();

    assert_has(&diff(&world, &[&kv("server", "1"), &kv("client", "1")], &[]).exits(1).out, "k: 2 3\n    +   k: 1 2");

    let new = app.synthesizer.clone().with(template(&[&sizes, &web(json!([{"name": "KEPT", "value": "1"}]))]));
    let report = diff(&world, &[&new], &["-o", "json"]).exits(1).json();
    assert_eq!(report["compositions"][0]["changes"][0]["fields"], json!(["spec.template.spec.containers[0].env[1]"]));
    assert_comes_true(&world, &[&new], &report, || {
        app.ready();
    });
}

#[test]
fn a_symphony_brings_changes_and_deletes_its_compositions() {
    let world = World::new();
    let names = ["stays", "goes", "comes"].map(|name| {
        let spec = json!({"spec": {"template": kv(name, "{{ .Env.V }}").to_string()}});
        world.apply(&world.app(name).synthesizer.with(spec)).name().to_string()
    });
    let symphony = |value: &str, second: &str| {
        let variations = [&names[0], second].map(|name| json!({"synthesizer": {"name": name}}));
        let spec = json!({"variations": variations, "synthesisEnv": [{"name": "V", "value": value}]});
        object(API_VERSION, "Symphony", "all").with(json!({"spec": spec}))
    };
    let old = symphony("1", &names[1]);
    let new = symphony("2", &names[2]);
    let ready = |live: &Value| {
        live["status"]["ready"].is_string() && live["status"]["observedGeneration"] == live["metadata"]["generation"]
    };
    world.apply(&old);
    world.until(&old, ready);

    let report = diff(&world, &[&new], &["-o", "json"]).exits(1).json();
    let fates: Vec<_> = report["compositions"].as_array().unwrap().iter().map(|one| text(one, "/action")).collect();
    assert_eq!(fates, vec!["deleted", "created", "kept"]);
    assert_eq!(predicted(&report).len(), 3);
    assert_comes_true(&world, &[&new], &report, || {
        world.until(&new, ready);
        world.event("deleted", "");
    });
}

#[test]
fn what_would_fail_is_an_error() {
    let world = World::new();
    let app = world.app("app").noted(keys::PRUNE_LIMIT, "1");
    app.emit(&[&kv("a", "1"), &kv("b", "1")]).ready();
    let fails = |spec: Value| diff(&world, &[&app.synthesizer.clone().with(spec)], &[]).exits(2).out;

    assert_has(&fails(template(&[])), "pruning 2 of 2 objects passes the limit of 1");
    let rejected = fails(template(&[&kv("a", "1"), &invalid("c")]));
    assert!(rejected.contains("not a key") && !rejected.contains("to delete"), "{rejected}");
    assert_has(&fails(json!({"spec": {"template": "{{ .Env.NONE }}"}})), "error: stdin:1: Synthesizer error");
    let malformed = app.composition.clone().note(keys::DRIFT, "maybe");
    assert_has(&diff(&world, &[&malformed], &[]).exits(2).out, "expected correct, report or ignore");
    assert_has(&run(&mut rondo(world.folder.path(), &["diff", "-f", "none"]), "").exits(2).err, "cannot read none");
}

#[test]
fn a_command_runs_only_when_asked() {
    let world = World::idle();
    let app = world.app("app");
    let witness = world.folder.path().join("ran");
    let script = format!("touch {}; echo '{}'", witness.display(), kv("a", "1"));
    let bare = app.synthesizer.clone().with(json!({"spec": {"image": "none"}}));
    let whole = bare.clone().with(json!({"spec": {"command": ["sh", "-c", script]}}));
    world.apply(&bare);
    world.write(Verb::Merge, world.path(&bare), "stranger", &whole).unwrap();

    // The command may be the cluster's, be merged into the file's Synthesizer by a dry run, or be the file's own.
    for files in [vec![&app.composition], vec![&app.composition, &bare], vec![&app.composition, &whole]] {
        assert_has(&diff(&world, &files, &[]).exits(2).out, "--run-commands");
        assert!(!witness.exists());
    }

    assert_has(&diff(&world, &[&app.composition], &["--run-commands"]).exits(1).out, "1 to create");
}

#[test]
fn what_a_change_sets_off_is_named() {
    let world = World::new();
    let space = namespace(&world.unique("own"));
    let nested = world.app("nested");
    world.apply(&nested.synthesizer.clone().with(template(&[])));
    let app = world.running(&[&space, &kv("link", "1"), &nested.composition]);
    world.app("reader").input("link", json!({})).emit(&[]).ready();
    world.apply(&kv("theirs", "1").within(space.name()));
    let next = app.synthesizer.clone().with(template(&[&kv("link", "2")]));
    let here = &world.namespace;
    let there = space.name();

    let shown = diff(&world, &[&next], &[]).exits(1).out;
    assert_has(&shown, &format!("deleting Namespace {there} deletes 1 other object too: ConfigMap {there}/theirs"));
    assert_has(&shown, &format!("Composition {here}/nested is deleted, and the deletion of its objects is not"));
    assert_has(&shown, &format!("ConfigMap {here}/link is an input of {here}/reader"));

    let held = diff(&world, &[&next], &["--prune-limit=1", "-o", "json"]).exits(2).json();
    assert_eq!(held["summary"]["deleted"], 2);
}

#[test]
fn a_dependency_may_bring_the_namespace() {
    let world = World::idle();
    let flags = ["-o", "json"];
    let space = namespace(&world.unique("own"));
    let [first, second] = ["z", "a"].map(|name| world.app(name));
    let files = [
        &first.synthesizer.clone().with(template(&[&space])),
        &second.synthesizer.clone().with(template(&[&kv("a", "1").within(space.name())])),
        &first.composition,
        &second.composition.clone().with(json!({"spec": {"dependsOn": [{"name": "z"}]}})),
    ];

    assert_eq!(diff(&world, &files, &flags).exits(1).json()["summary"]["created"], 2);
    assert_has(&diff(&world, &[&kv("a", "1").with(json!({"dta": {}}))], &[]).exits(2).err, "dta");
}

#[test]
fn a_secret_that_is_no_longer_read_stays_masked_in_clear_slices() {
    let world = World::with(&["--seal-secrets=false"]);
    let app = world.app("app").input("in", json!({"resource": {"kind": "Secret"}}));
    world.apply(&secret("in", json!({"k": "hunter22"})));
    app.emit(&[&kv("url", "db://u:{{ .Inputs.in.data.k | b64dec }}@h")]).ready();

    let next = app.synthesizer.clone().with(template(&[&kv("url", "none")])).with(json!({"spec": {"refs": []}}));
    assert_has(&diff(&world, &[&next], &["--seal-secrets=false"]).exits(1).out, "db://u:***@h");
}
