//! What a chart may see of its target.

use rondo_api::keys;

use super::takeover::restore;
use super::{Server, at, chart_of, echo, with_helm};
use crate::support::*;

/// A chart's Secret that draws a password only if a lookup finds none. `namespace` is an expression for where to look.
pub fn generated(namespace: &str) -> Value {
    let found = format!("(lookup `v1` `Secret` {namespace} `login`).data");
    let password =
        format!("{{{{ with {found} }}}}{{{{ .password }}}}{{{{ else }}}}{{{{ randAlpha 20 | b64enc }}}}{{{{ end }}}}");
    object("v1", "Secret", "login").with(json!({"data": {"password": password}}))
}

#[test]
fn a_generated_password_outlives_upgrades_and_is_never_shown() {
    let login = generated(".Release.Namespace");
    let main = kv("main", "{{ .Values.v }}");
    let world = with_helm(World::idle());
    let server = chart_of(&[&login, &main]);
    let app = world.app("app");
    app.function(at(&server, "one")).ready();
    let before = world.live(&login);

    app.function(at(&server, "two")).ready();

    assert_eq!(world.live(&main)["data"]["k"], "two");
    assert_eq!(world.live(&login).version(), before.version());
    let seen = format!("{:?} {} {} {:?}", app.slices(), app.get(), world.log(), world.heard(""));
    assert!(!seen.contains(before["data"]["password"].as_str().unwrap()));
}

#[test]
fn a_lookup_that_is_not_allowed_fails_unless_it_is_for_the_charts_own_object() {
    let world = with_helm(World::idle());
    let server = Server::start();
    let other = Kube::new(plane(), &world.unique("other"));
    other.apply(&kv("shared", "seen"));
    let seeing = echo(&format!("dig `data` `k` `blind` (lookup `v1` `ConfigMap` `{}` `shared`)", other.namespace));
    let login = generated(&format!("`{}`", other.namespace)).within(&other.namespace);
    server.publish("1.0.0", &[("templates/a.yaml", &seeing), ("templates/b.yaml", &login.to_string())]);
    let app = world.app("app");

    app.function(at(&server, "one"))
        .fails(&format!("spec.lookups lacks {{kind: ConfigMap, namespace: {}}}", other.namespace));
    assert!(!world.exists(&kv("app", "")));

    let lookups = json!({"lookups": [{"kind": "ConfigMap", "namespace": other.namespace}]});
    app.function(at(&server, "one").with(lookups)).ready();
    assert_eq!(world.value("app"), "seen");
}

#[test]
fn a_restore_finds_the_revision_on_an_object_that_is_named_after_it_and_the_rest_have_not_drifted() {
    let numbered = kv("step-{{ .Release.Revision }}", "{{ .Values.v }}");
    let same = kv("same", "1").note(keys::DRIFT, "report").note(keys::RECONCILE_INTERVAL, "1s");
    let world = with_helm(World::idle());
    let server = chart_of(&[&numbered, &same]);
    let app = world.app("app");
    app.function(at(&server, "one")).ready();
    app.function(at(&server, "two")).ready();
    let comparisons =
        || world.requests().iter().filter(|request| request.name == "same" && request.verb == "patch").count();
    let before = comparisons();
    wait("two more comparisons", || comparisons() >= before + 2);
    assert_eq!(world.heard("event.drifted."), [""; 0]);

    restore(&world, &app);

    assert_eq!(app.current()["release"]["revision"], 2);
    assert!(!world.exists(&kv("step-1", "")));
}

#[test]
fn a_lookup_that_only_an_upgrade_makes_is_not_got_round_by_rendering_an_install() {
    let shared = "{{ if .Release.IsUpgrade }}{{ len (lookup `v1` `Secret` `kube-system` `key`) }}{{ end }}";
    let world = with_helm(World::idle());
    let server =
        chart_of(&[&kv("main", &format!("{shared} {{{{ len (lookup `v1` `Secret` .Release.Namespace `a`) }}}}"))]);
    // On a cluster that lacks the release, an imported revision means nothing.
    let app = world.app("app").noted(keys::IMPORTED_REVISION, "5");
    assert_eq!(app.function(at(&server, "one")).ready()["currentSynthesis"]["release"]["revision"], 1);

    app.annotate(keys::FORCE_RESYNTHESIS, &app.uuid())
        .fails("spec.lookups lacks {kind: Secret, namespace: kube-system}");
}

#[test]
fn the_revision_counts_changes_and_outlives_a_restore() {
    let looked_up = "{{ dig `data` `k` `none` (lookup `v1` `ConfigMap` .Release.Namespace `other`) }}";
    let main = kv("main", &format!("{{{{ .Release.Revision }}}} {looked_up}"));
    let namespaces = kv("namespaces", "{{ hasKey (lookup `v1` `Namespace` `` ``) `items` }}");
    let world = with_helm(World::idle());
    let server = chart_of(&[&main, &namespaces]);
    let app = world.app("app");
    app.function(at(&server, "one")).ready();
    app.function(at(&server, "two")).ready();
    assert_eq!([world.value("main"), world.value("namespaces")], ["2 none", "true"]);

    // Neither the number itself nor what a probe finds is a change.
    world.apply(&namespace(&world.unique("another")));
    app.resynthesize();
    assert_eq!(world.value("main"), "2 none");

    world.apply(&kv("other", "found"));
    app.resynthesize();
    assert_eq!(world.value("main"), "3 found");

    restore(&world, &app);
    app.function(at(&server, "three")).ready();
    assert_eq!(world.value("main"), "4 found");
}

#[test]
fn patches_edit_the_output_of_any_function() {
    let web = deployment("web", "web:1");
    let world = with_helm(World::idle());
    let server = chart_of(&[&web, &kv("spare", "")]);
    let container = json!({"name": web["spec"]["template"]["spec"]["containers"][0]["name"], "args": ["--fast"]});
    let patches = json!({"patches": [
        {"target": {"kind": "Deployment", "name": "w.*"}, "patch": json!({"spec": {"template": {"spec": {"containers": [container]}}}}).to_string()},
        {"target": {"group": "apps"}, "patch": "- {op: add, path: /spec/replicas, value: 3}"},
        {"patch": "{apiVersion: v1, kind: ConfigMap, metadata: {name: spare}, $patch: delete}"},
        {"target": {"labelSelector": "absent=yes"}, "patch": "{}"},
    ]});

    for function in [at(&server, "one"), json!({"template": resource_list(&[&web, &kv("spare", "")])})] {
        let app = world.app("app");
        app.function(function.with(patches.clone())).ready();

        let spec = world.live(&web)["spec"].take();
        let container = &spec["template"]["spec"]["containers"][0];
        assert_eq!(json!([spec["replicas"], container["image"], container["args"]]), json!([3, "web:1", ["--fast"]]));
        assert_eq!(app.current()["results"][0]["message"], "spec.patches[3] selects no object");
        assert!(!world.exists(&kv("spare", "")));
        app.delete().gone();
    }
}

#[test]
fn a_chart_that_yields_nothing_prunes_nothing() {
    let world = with_helm(World::idle());
    let server = Server::start();
    server.publish("1.0.0", &[("templates/a.yaml", &format!("{{{{ if .Values.v }}}}\n{}\n{{{{ end }}}}", echo("1")))]);
    let app = world.app("app");
    app.function(at(&server, "true")).ready();

    app.function(at(&server, "false")).fails("the chart yields no objects with these values");
    assert!(world.alive(&kv("app", "")));
}
