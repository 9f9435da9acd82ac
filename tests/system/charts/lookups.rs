//! What a chart may see of its target.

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
fn another_namespace_is_seen_only_if_it_is_listed_and_until_then_secrets_are_kept() {
    let world = with_helm(World::idle());
    let server = Server::start();
    let other = Kube::new(plane(), &world.unique("other"));
    other.apply(&kv("shared", "seen"));
    let seeing = echo(&format!("dig `data` `k` `blind` (lookup `v1` `ConfigMap` `{}` `shared`)", other.namespace));
    let login = secret("login", json!({"password": "{{ randAlpha 20 }}"}));
    server.publish("1.0.0", &[("templates/a.yaml", &seeing), ("templates/b.yaml", &login.to_string())]);
    let app = world.app("app");
    let shown = || world.live(&kv("app", ""))["data"]["k"].take();
    app.function(at(&server, "one")).ready();
    let before = world.live(&login)["data"].take();

    app.function(at(&server, "two")).ready();
    assert_eq!(shown(), "blind");
    assert_eq!(world.live(&login)["data"].take(), before);
    let said = app.current()["results"].to_string();
    assert_has(&said, &format!("spec.lookups lacks {{kind: ConfigMap, namespace: {}}}", other.namespace));
    assert_has(&said, "these keep their values: Secret login");

    app.function(at(&server, "two").with(json!({"lookups": [{"kind": "ConfigMap", "namespace": other.namespace}]})))
        .ready();
    assert_eq!(shown(), "seen");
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
