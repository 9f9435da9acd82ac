//! The author's commands on instances.

use std::fs;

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
