//! The author's commands on instances.

use std::fs;

use rondo_api::keys;

use super::*;
use crate::author::{file, rondo, run};

#[test]
fn render_validates_and_defaults_an_instance_with_no_cluster() {
    let folder = tempfile::tempdir().unwrap();
    let render = |definer: Value, spec: &str| {
        let shop = format!("apiVersion: {GROUP}/v1\nkind: WebApp\nmetadata: {{name: shop}}\nspec:\n  {spec}\n");
        fs::write(folder.path().join("shop.yaml"), shop).unwrap();
        run(&mut rondo(folder.path(), &["render", "-f", "-", "-f", "shop.yaml"]), &file(&[&synthesizer(definer)]))
    };

    let good = render(json!({}), "note: a").exits(0).out;
    assert_has(&good, "# WebApp default/shop");
    assert_eq!(parse(&good)[0]["data"]["k"], r#"{"note":"a","size":"small"}"#);

    for (spec, why) in [
        ("size: huge", "spec.size is not one of small, large"),
        ("sice: small", "spec.sice is an unknown field; did you mean size?"),
    ] {
        assert_has(&render(json!({}), spec).exits(1).err, &format!("shop.yaml:5: WebApp shop: {why}"));
    }

    let misspelt = json!({"api": {"schema": {"note": "string | defualt=a"}}});
    assert_has(&render(misspelt, "note: a").exits(1).err, "spec.api.schema.note has the unknown marker");
}

#[test]
fn diff_previews_instances_and_names_those_that_a_schema_would_break() {
    let plane = plane();
    let world = World::on_own_plane(&plane);
    world.start(&[]);
    let diff =
        |objects: &[&Value]| run(&mut world.command(&["diff", "-n", &world.namespace, "-f", "-"]), &file(objects));
    let shop = instance("shop", json!({"note": "a"}));

    assert_has(&diff(&[&synthesizer(json!({})), &shop]).exits(1).out, &format!("+ ConfigMap {}/shop", world.namespace));

    offer(&world, json!({}));
    ready(&world, "shop", json!({"note": "a"}));
    diff(&[&synthesizer(json!({})), &shop]).exits(0);
    assert_has(&diff(&[&instance("shop", json!({"note": "b"}))]).exits(1).out, r#"note\":\"b"#);
    assert_has(&diff(&[&instance("shop", json!({"size": "huge"}))]).exits(2).err, "Unsupported value");

    let with_field = |field: &str| synthesizer(json!({"api": {"schema": {"replicas": field}}}));
    assert_has(&diff(&[&with_field("integer | default=2")]).exits(1).out, r#"replicas\":2"#);
    assert_has(
        &diff(&[&with_field("integer"), &instance("shop", json!({"replicas": 3}))]).exits(1).out,
        r#"replicas\":3"#,
    );
    assert_has(&diff(&[&with_field("integer | required=true")]).exits(2).err, "/shop: spec.replicas is missing");
    assert_eq!(rendered(&world, "shop"), json!({"note": "a", "size": "small"}));

    let next_version = json!({"api": {"version": "v2"}});
    offer(&world, next_version.clone());
    world.until(&composition("shop"), |live| live["spec"]["instance"]["apiVersion"] == format!("{GROUP}/v2"));
    let of_earlier_version = instance("shop", json!({"note": "c"}));
    assert_has(&diff(&[&synthesizer(next_version), &of_earlier_version]).exits(1).out, r#"note\":\"c"#);
}

#[test]
fn dev_pretends_that_workloads_start_unless_they_are_to_fail() {
    programs();
    let folder = tempfile::tempdir().unwrap();
    let of_kind = |kind: &str| deployment("NAME", "app").with(json!({"kind": kind}));
    let pod = object("v1", "Pod", "NAME").with(json!({"spec": of_kind("Pod")["spec"]["template"]["spec"]}));
    let balancer = service("NAME").with(json!({"spec": {"type": "LoadBalancer"}}));
    let objects = [
        of_kind("Deployment").note(keys::DEV_FAIL, "{{ eq .Instance.metadata.name `broken` }}"),
        of_kind("StatefulSet"),
        of_kind("DaemonSet"),
        of_kind("ReplicaSet"),
        job("NAME", "app"),
        pod,
        claim("NAME", "1Gi"),
        balancer.note(keys::READINESS, "has(self.status.loadBalancer.ingress)"),
    ];
    let template = file(&objects.each_ref()).replace("NAME", "{{ .Instance.metadata.name }}");
    let [right, broken] = ["right", "broken"].map(|name| instance(name, json!({})));
    let files = file(&[&synthesizer(json!({"template": template})), &right, &broken]);

    let ran = run(&mut rondo(folder.path(), &["dev", "--once", "-f", "-"]), &files).exits(1);

    assert_has(&ran.err, "WebApp default/broken: ObjectFailed: Deployment default/broken: its rollout has failed");
    assert!(!ran.err.contains("right"), "{}", ran.err);
}

#[test]
fn init_writes_files_that_run_and_schema_describes_them() {
    programs();
    let folder = tempfile::tempdir().unwrap();
    let rondo = |arguments: &[&str]| run(rondo(folder.path(), arguments).env("RONDO_HELM", crate::charts::helm()), "");

    assert_has(&rondo(&["init", "--kind", "web-app"]).exits(1).err, "--kind is to be a capital");
    rondo(&["init", "app"]).exits(0);
    assert_has(&rondo(&["init", "app"]).exits(1).err, "exists, and is not overwritten");

    let chart = folder.path().join("chart");
    fs::create_dir_all(chart.join("templates")).unwrap();
    let schema =
        json!({"required": ["host", "port"], "properties": {"host": {"type": "string"}, "port": {"type": "integer"}}});
    for (name, text) in [
        ("Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}".into()),
        ("values.yaml", "port: 5432".into()),
        ("values.schema.json", schema.to_string()),
        ("templates/a.yaml", kv("db", "{{ .Values.host }}:{{ .Values.port }}").to_string()),
    ] {
        fs::write(chart.join(name), text).unwrap();
    }

    rondo(&["init", "db", "--kind", "Database", "--chart", "chart"]).exits(0);
    assert_eq!(parse(&rondo(&["render", "-f", "db"]).exits(0).out)[0]["data"]["k"], "example:5432");

    let ran = rondo(&["dev", "--once", "-f", "app", "-f", "db"]).exits(0).out;
    for line in ["+ Deployment default/example", "+ ConfigMap default/db"] {
        assert_has(&ran, line);
    }

    // The schema accepts the files that `init` has written, and refuses them with a mistake.
    let mut compiler = boon::Compiler::new();
    let mut schemas = boon::Schemas::new();
    compiler.add_resource("urn:all", rondo(&["schema", "-f", "app"]).exits(0).json()).unwrap();
    let all = compiler.compile("urn:all", &mut schemas).unwrap();
    for (name, mistake) in [("instance", json!({"replicas": 21})), ("synthesizer", json!({"templat": ""}))] {
        let written = parse(&fs::read_to_string(folder.path().join(format!("app/{name}.yaml"))).unwrap()).remove(0);
        schemas.validate(&written, all).unwrap();
        assert!(schemas.validate(&written.with(json!({"spec": mistake})), all).is_err());
    }
    assert_has(&rondo(&["schema", "WebApp"]).exits(1).err, "-f adds your own APIs");
}
