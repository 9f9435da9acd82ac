//! `rondo render`

use std::process::Stdio;

use super::*;

/// The tests name lines of this file by their numbers.
const APP: &str = r#"# A comment.
apiVersion: eno.azure.io/v1
kind: Synthesizer
metadata: {name: web}
spec:
  refs:
    - {key: login, resource: {version: v1, kind: Secret}}
  template: |

    apiVersion: v1
    kind: Namespace
    metadata: {name: shop}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: {{ .Composition.metadata.name }}
      annotations: {note: x}
    data: {password: {{ .Inputs.login.data.password | b64dec | quote }}}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: hunter22}
---
apiVersion: eno.azure.io/v1
kind: Composition
metadata: {name: one}
spec:
  synthesizer: {name: web}
  bindings:
    - {key: login, resource: {name: login}}
"#;

/// Runs `rondo render` with this text as its file.
fn render(text: &str, flags: &[&str]) -> Ran {
    run(rondo(Path::new("."), &["render", "-f", "-"]).args(flags), text)
}

#[test]
fn inputs_and_outputs_are_as_in_a_cluster() {
    let listed = render(APP, &["-n", "team", "-o", "json"]).exits(0).json();
    let expected = map("one", json!({"password": "hunter22"})).within("team").note("note", "x");
    assert_eq!(listed, json!({"apiVersion": "v1", "kind": "List", "items": [namespace("shop"), expected]}));
    assert_eq!(Value::from(parse(&render(APP, &["-n", "team"]).exits(0).out)), listed["items"]);
}

#[test]
fn a_fault_is_named_by_its_file_and_line_and_nothing_is_output() {
    // Each case has a text of `APP` and its replacement, and then the start and another part of the error.
    let cases = [
        ("data.password |", "data.passwort |", "19: Composition default/one: Synthesizer error: ", "passwort"),
        ("{note: x}", "{eno.azure.io/readiness: 'self.('}", "14: ", "annotation eno.azure.io/readiness"),
        ("{note: x}", "{rondo.dev/drift: {{ .Inputs.login.data.password }}}", "14: ", "is \"***\""),
        ("{name: login}\n", "{name: login, namespace: other}\n", "32: ", "default/login, which is not in the files"),
        ("- {key: login, resource: {name", "- {key: logon, resource: {name", "31: ", "\"login\" has no binding"),
        ("synthesizer: {name: web}", "synthesizer: {name: wab}", "30: ", "\"wab\" does not exist"),
        ("{name: one}", "\n  name: one\n  annotations: {rondo.dev/prune-limit: many}", "30: ", "expected none"),
        ("  bindings:", "  dependsOn: [{name: one}]\n  bindings:", "31: ", "cycle"),
        ("  bindings:", "  bindngs:", "31: Composition one: spec.bindngs is an unknown field", "mean bindings?"),
        ("  bindings:", "bindings:", "31: ", "did you mean spec.bindings?"),
        ("  bindings:", "  env: []\n  bindings:", "31: ", "did you mean synthesisEnv?"),
        ("kind: Secret}", "kind: Secret, verison: v1}", "7: ", "spec.refs[0].resource.verison"),
        ("{name: one}", "{name: one, lables: {}}", "28: ", "did you mean labels?"),
        ("  bindings:", "  synthesisEnv: [{name: N, value: 3}]\n  bindings:", "31: ", "not a string; quote it"),
        ("{name: one}", "{name: Bad_Name}", "28: Composition Bad_Name: ", "only lower-case letters"),
        ("{name: shop}", "{name: a.b}", "", "Namespace a.b: its name may have only"),
        ("kind: Composition", "kind: Compositon", "27: ", "did you mean Composition?"),
        ("  refs:", "  image: x\n  refs:", "5: ", "at most one of template"),
        ("  refs:", "  isolation: none\n  refs:", "6: ", "not one of shared"),
    ];

    for (old, new, start, part) in cases {
        let Ran { out, err, .. } = render(&APP.replacen(old, new, 1), &[]).exits(1);
        assert!(err.starts_with(&format!("error: stdin:{start}")) && err.contains(part), "{new}: {err}");
        assert_eq!(out, "");
    }

    let late = APP.replace("{name: shop}", "{name: shop, annotations: {eno.azure.io/readiness-group: '1'}}");
    let late = late.replace("annotations: {note: x}", "namespace: shop");
    assert_has(&render(&late, &[]).exits(1).err, "cannot wait for Namespace shop in group 1");
}

#[test]
fn a_symphony_is_expanded_and_a_program_gets_the_default_command() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"#!/bin/sh
echo '{"items": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "'$WHO'"}}],'
echo '"results": [{"severity": "warning", "message": "look out"}]}'"#;
    std::fs::write(folder.path().join("synthesize"), script).unwrap();
    let executable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    std::fs::set_permissions(folder.path().join("synthesize"), executable).unwrap();
    let own = |kind, name, spec| object(rondo_api::API_VERSION, kind, name).with(json!({"spec": spec}));
    let variations = json!([
        {"synthesizer": {"name": "program"}, "dependsOn": [{"synthesizer": "text"}]},
        {"synthesizer": {"name": "text"}, "synthesisEnv": [{"name": "WHO", "value": "own"}]},
    ]);
    let symphony = json!({"synthesisEnv": [{"name": "WHO", "value": "all"}], "variations": variations});
    for (name, object) in [
        ("a.json", own("Symphony", "both", symphony)),
        ("b.yml", own("Synthesizer", "program", json!({"image": "example"}))),
        ("c.yaml", own("Synthesizer", "text", json!({"template": echo(".Env.WHO")}))),
    ] {
        std::fs::write(folder.path().join(name), object.to_string()).unwrap();
    }
    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap());
    let render = |flags: &[&str]| run(rondo(folder.path(), &["render", "-f", "."]).args(flags).env("PATH", &path), "");

    assert_has(&render(&[]).exits(1).err, "pass --run-commands");

    let ran = render(&["--run-commands"]).exits(0);
    let objects = parse(&ran.out);
    assert_eq!(objects.len(), 2);
    assert_eq!(objects[0]["data"]["k"], "own");
    assert_eq!(objects[1].name(), "all");
    assert_has(&ran.err, "look out");
}

#[test]
fn the_yaml_reads_back_as_it_was_and_a_closed_pipe_is_no_error() {
    let long = "word ".repeat(50);
    let texts =
        ["yes", "n", "0644", "1e3", "089", "1_000", "~", "", " a", "a\n", "a\n\n", " a\nb", "a: b", "\u{1b}[0m", &long];
    let more =
        ["2026-01-01", "0x1F", "0o7", "a\r\nb", "\u{85}", "<<", "=", "a \nb", "\ta\n", "---\n", "12e03456", "\n"];
    let data: Value = texts.iter().chain(&more).map(|text| (*text, *text)).collect();
    let output = map("a", data).within("x");
    let escaped = |value: &Value| value.to_string().replace('\u{85}', "\\u0085");
    let synthesizer =
        object(rondo_api::API_VERSION, "Synthesizer", "web").with(json!({"spec": {"template": escaped(&output)}}));
    let text = format!("{APP}\n---\n{}", escaped(&synthesizer));

    assert_eq!(parse(&render(&text, &[]).exits(0).out), [output]);

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut closed = rondo(Path::new("."), &["render", "-f", "examples/hello.yaml"]);
    let output = closed.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!(output.status.code(), Some(0));
    assert_eq!(output.stderr, b"");
}
