//! What templates and programs may look up, and how that is followed.

use rondo_api::keys;
use rondo_objects::json::text;

use super::{data_of, documents, refreshed, rondo, shows};
use crate::author::file;
use crate::support::*;
use crate::tenancy::grant;

#[test]
fn lookups_are_followed_through_one_watch_and_a_change_that_alters_nothing_writes_nothing() {
    let world = World::new();
    let first = world.app("a");
    let port = "dig `metadata` `annotations` `port` `none` (lookup `v1` `Service` .Composition.metadata.namespace .Composition.metadata.name)";
    first.template(&echo(port));
    let apps = ["a", "b", "c"].map(|name| first.sibling(name));
    for app in &apps {
        app.create().ready();
        world.apply(&service(app.composition.name()).note("port", "1"));
        shows(&world, &format!("{}-out", app.composition.name()), "1");
        app.ready();
    }

    let writes = || {
        let is_counted = |request: &&Request| {
            ["compositions", "configmaps", "resourceslices"].contains(&&*request.resource)
                && !request.name.starts_with("probe")
        };
        world.requests().iter().filter(|request| request.writes()).filter(is_counted).count()
    };
    let before = writes();
    refreshed(&world, || _ = world.edit(&service("a"), json!({"metadata": {"labels": {"a": "b"}}})));
    assert_eq!(writes(), before);

    world.delete(&service("b"));
    shows(&world, "b-out", "none");
    world.stop();
    let lists = || world.requests().iter().filter(|one| one.resource == "services" && one.verb == "list").count();
    assert_eq!(lists(), 1);

    world.apply(&service("c").note("port", "2"));
    world.start(&[]);
    shows(&world, "c-out", "2");
}

#[test]
fn a_list_is_followed_too() {
    let world = World::new();
    let names = "{{ range (lookup `v1` `Service` .Composition.metadata.namespace ``).items }}{{ .kind }}/{{ .metadata.name }} {{ end }}";
    world.app("app").emit(&[&kv("names", names)]).ready();

    world.apply(&service("b"));
    world.apply(&service("a"));
    shows(&world, "names", "Service/a Service/b ");

    world.delete(&service("b"));
    shows(&world, "names", "Service/a ");
}

#[test]
fn another_namespace_has_to_be_listed_unless_the_object_is_the_compositions_own() {
    let world = World::new();
    let other = Kube::new(plane(), &world.unique("other"));
    other.apply(&kv("theirs", "seen"));
    let seeing = |name: &str| {
        let lookup = format!("lookup `v1` `ConfigMap` `{}` `{name}`", other.namespace);
        kv("out", &format!("{{{{ dig `data` `k` `absent` ({lookup}) }}}}"))
    };
    let app = world.app("app");
    let advice = format!("spec.lookups lacks {{kind: ConfigMap, namespace: {}}}", other.namespace);

    for name in ["theirs", "none", ""] {
        app.emit(&[&seeing(name)]).stalls(&advice);
    }
    assert!(!world.exists(&kv("out", "")));

    app.emit(&[&seeing("ours"), &kv("ours", "made").within(&other.namespace)]);
    shows(&world, "out", "made");

    let lookups = json!([{"kind": "ConfigMap", "namespace": other.namespace}]);
    app.function(json!({"template": seeing("theirs").to_string(), "lookups": lookups}));
    shows(&world, "out", "seen");
}

#[test]
fn a_read_that_is_refused_is_not_taken_for_absent() {
    let world = World::new();
    grant(&world, "tenant", &["configmaps"]);
    let app = world.app("app").spec(json!({"serviceAccountName": "tenant"}));

    app.template(&echo("lookup `v1` `Service` `` `web` | len")).stalls(":tenant\" cannot get resource \"services\"");
    app.template(&echo("lookup `v1` `ConfigMap` `` `../secrets/a` | len")).stalls("which Kubernetes does not allow");
    app.template("{{ range until 1001 }}{{ $_ := lookup `none.example.com/v1` `None` `` (toString .) }}{{ end }}")
        .stalls("the limit of 1000 lookups");
    app.template(&echo("lookup `policy/v1beta1` `PodDisruptionBudget` .Composition.metadata.namespace `` | len"))
        .stalls("the cluster has policy/v1");
    assert!(!world.exists(&kv("app-out", "")));
}

#[test]
fn a_summary_that_is_in_the_list_that_it_sums_up_is_no_loop() {
    let world = World::new();
    let count = "(lookup `v1` `ConfigMap` .Composition.metadata.namespace ``).items | len";
    world.app("app").template(&echo(count)).ready();
    let counts_all = |live: &Value| text(live, "/data/k").parse() == Ok(world.list("v1", "ConfigMap").len());
    let summary = world.until(&kv("app-out", ""), counts_all);
    let first: usize = text(&summary, "/data/k").parse().unwrap();

    for added in 1..14 {
        world.apply(&kv(&format!("member{added}"), ""));
        shows(&world, "app-out", &(first + added).to_string());
    }
}

#[test]
fn an_output_that_keeps_changing_itself_stalls() {
    let world = World::new();
    let app = world.app("app");
    app.template(&echo(&format!("{}.k | default 0 | add1", data_of("app-out"))))
        .stalls("keeps changing itself: it looks up ConfigMap");
    world.event("failed", "keeps changing itself");

    let stalled = app.get()["status"]["inFlightSynthesis"]["uuid"].take();
    refreshed(&world, || _ = world.edit(&kv("app-out", ""), json!({"metadata": {"labels": {"a": "b"}}})));
    assert_eq!(app.get()["status"]["inFlightSynthesis"]["uuid"], stalled);

    app.template(&echo("`fixed`")).ready();
}

#[test]
fn a_refresh_renders_the_revision_that_the_composition_has() {
    for rollout in [json!({"steps": [{"name": "all", "approval": true}]}), Value::Null] {
        let world = World::with(&["--rollout-cooldown=1h"]);
        world.apply(&kv("seen", "1"));
        let version = |name: &str| {
            json!({
                "rollout": rollout,
                "template": echo(&format!("print `{name}` {}.k", data_of("seen"))),
            })
        };
        let first = world.app("a");
        first.function(version("old"));
        let apps = ["a", "b", "c"].map(|name| first.sibling(name));
        for app in &apps {
            app.create().ready();
        }

        first.function(version("new"));
        let phase = if rollout.is_null() { "" } else { "AwaitingApproval" };
        world.until(&first.synthesizer, |live| {
            live["status"]["revision"] == 2 && (phase.is_empty() || live["status"]["phase"] == phase)
        });

        world.apply(&kv("seen", "2"));
        let value =
            |name| text(&world.until(&kv(name, ""), |live| text(live, "/data/k").ends_with('2')), "/data/k").to_owned();
        let old = ["a-out", "b-out", "c-out"].map(value).iter().filter(|value| *value == "old2").count();
        // Without steps the first batch goes at once, and has one member.
        assert!(old >= if rollout.is_null() { 2 } else { 3 }, "{old}");
    }
}

#[test]
fn a_program_asks_with_lookup_objects_and_holds_objects_with_an_annotation() {
    let world = World::new();
    let lookup = object("rondo.dev/v1", "Lookup", "found")
        .with(json!({"resource": {"apiVersion": "v1", "kind": "ConfigMap", "name": "seen"}}));
    let held = object("v1", "ConfigMap", "out").note(keys::AWAIT, "it needs a value");
    let whole = kv("out", "got it");
    let app = world.app("app");
    let answer = r#"*'"eno.azure.io/input-key":"found"'*"#;

    // The program outputs its object once it sees the value, holds it if the answer lacks that, and otherwise asks.
    app.script(&format!(
        "case $(cat) in *wanted*) echo '{whole}';; {answer}) echo '{held}';; *) echo '{}';; esac",
        documents(&[&lookup, &kv("dropped", "")])
    ));
    app.is("Reconciling", "out: it needs a value");

    world.apply(&kv("seen", "wanted"));
    let written = shows(&world, "out", "got it");

    world.delete(&kv("seen", ""));
    app.is("Reconciling", "out: it needs a value");
    assert_eq!(world.live(&whole).version(), written.version());
    assert!(!world.exists(&kv("dropped", "")));

    app.script(&format!("echo '{lookup}'")).stalls("after the limit of 5 rounds: found");
    assert!(world.exists(&whole));
}

#[test]
fn render_looks_in_its_files_and_diff_in_the_cluster() {
    let world = World::new();
    world.apply(&kv("seen", "cluster"));
    let app = world.app("app");
    let synthesizer = app.synthesizer.clone().with(json!({"spec": {
        "generate": [{"key": "p", "length": 8}],
        "template": documents(&[&kv("out", &format!("{{{{ {}.k }}}}", data_of("seen"))), &secret("login", json!({"p": "{{ .Generated.p }}"}))]),
    }}));

    let rendered =
        rondo(&world, &["render", "-f", "-"], &file(&[&synthesizer, &app.composition, &kv("seen", "file")])).exits(0);
    let objects = parse(&rendered.out);
    assert_eq!(objects[0]["data"]["k"], "file");
    assert_eq!(objects[1]["stringData"]["p"], "xxxxxxxx");

    assert_has(&rondo(&world, &["diff", "-f", "-"], &file(&[&synthesizer, &app.composition])).out, "k: cluster");
    assert_eq!(world.list("v1", "Secret"), [Value::Null; 0]);
}
