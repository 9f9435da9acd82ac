//! A chart may not take a string from outside the Synthesizer for more than text.

use rondo_api::Helm;
use rondo_functions::Invocation;
use rondo_functions::chart::helm::Chart;
use serde_json::{Value, json};

use crate::charts::{options, run};
use crate::support::{call, chart};

const HEAD: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\n";
const ALL: &str = "{{ toJson .Instance.spec }}";

fn instance(spec: Value) -> Invocation {
    Invocation { instance: Some(json!({"spec": spec})), ..call() }
}

/// The first object of a chart with this template.
async fn rendered(body: &str, values: &str, call: Invocation) -> Result<Value, String> {
    let folder = chart(&[("templates/a.yaml", &format!("{HEAD}{body}\n"))]);
    Ok(run(&folder, values, options(), call).await.map_err(|error| error.to_string())?.items.remove(0))
}

#[tokio::test]
async fn a_string_that_changes_the_shape_of_the_output_is_refused() {
    for (body, x, how) in [
        ("a: {{ .Values.x }}", "b\n---\nkind: Secret", "it adds or removes an object"),
        ("a: \"{{ .Values.x }}\"", "b\"\nc: \"d", "it changes ConfigMap web"),
        ("a: [{{ .Values.x }}]", "b, c", "it changes a of ConfigMap web"),
        ("a: {{ .Values.x }}", "{b: c}", "it changes a of ConfigMap web"),
        ("image: safe\na: {{ .Values.x }}", "b\nimage: other", "it changes image of ConfigMap web"),
        ("image: \"corp/app:{{ .Values.x }}\"", "v1\"\nimage: \"other/app", "it changes image of ConfigMap web"),
        ("a: {{ .Values.x }}", "/a #b", "it changes a of ConfigMap web"),
        ("a: {{ .Values.x }}", "null ", "it changes a of ConfigMap web"),
        (
            "a: {{ tpl (trunc 30 .Values.x) . | quote }}",
            "{{ .Release.Name }} and much, much more",
            "it runs that as a template",
        ),
        ("a: {b: {{ .Values.x }}, user: guest}", "c, user: root} #", "it changes a.user of ConfigMap web"),
        ("a: {{ tpl .Values.x . | quote }}", "{{ fail `it ran` }}", "it runs that as a template"),
        ("a: {{ .Values.x }}", "1.10", "a of ConfigMap web is no longer a string"),
    ] {
        let error = rendered(body, ALL, instance(json!({"x": x, "other": "plain"}))).await.unwrap_err();
        assert!(error.starts_with(&format!("the chart does not keep .Values.x as text: {how}; ")), "{x:?}: {error}");
    }
}

#[tokio::test]
async fn keys_and_variables_are_checked_too() {
    let body = "data:\n{{- range $key, $_ := .Values.x }}\n  {{ $key }}: a{{ end }}";
    let error = rendered(body, ALL, instance(json!({"x": {"b: c\n  d": ""}}))).await.unwrap_err();
    assert!(error.contains("it changes data of ConfigMap web"), "{error}");
    let with_variable = Invocation { env: vec![("X".into(), "b\nc: d".into())], ..call() };
    let error = rendered("a: {{ .Values.x }}", "x: {{ .Env.X }}", with_variable).await.unwrap_err();
    assert!(error.contains("does not keep .Values.x as text"), "{error}");
    let halves = instance(json!(["{", "{ .Release.Name }}"]));
    let error =
        rendered("a: {{ tpl .Values.x . | quote }}", "x: {{ join `` .Instance.spec }}", halves).await.unwrap_err();
    assert!(error.contains("it runs that as a template"), "{error}");
}

/// A mask knows a secret value only as it really is.
#[tokio::test]
async fn the_error_of_a_trial_quotes_the_real_string() {
    let error = rendered("{{ fail .Values.x }}", ALL, instance(json!({"x": "hunter'2"}))).await.unwrap_err();
    assert!(error.contains("hunter'2 (this was a trial") && !error.contains("hunter(2"), "{error}");
}

#[tokio::test]
async fn ordinary_values_that_the_chart_quotes_go_on_working() {
    let spec = json!({
        "address": "https://a.example.com:8443/x?y=1", "cron": "*/5 1,13 * * *",
        "pem": "-----BEGIN-----\nab\n-----END-----\n",
        "alert": "{{ $labels.pod }} is down", "version": "1.10", "mode": "off", "cpu": "2",
        "notes": {"a, b": "it's"},
        "hosts": ["*.a.com", "b.com"],
    });
    let body = "address: {{ .Values.address }}
cron: {{ .Values.cron | quote }}
pem: | {{- .Values.pem | nindent 2 }}
alert: {{ toYaml .Values.alert }}
version: {{ .Values.version | quote }}
notes: {{- toYaml .Values.notes | nindent 2 }}
hosts: {{ sortAlpha .Values.hosts | toJson }}
file: | {{- toYaml .Values | nindent 2 }}
json: {{ toJson .Values | quote }}
cpu: {{ .Values.cpu }}
{{ if and (eq .Values.mode `off`) (semverCompare `>1.9` .Values.version) }}mode: 'off'{{ end }}
more: [{{ .Values.pem | b64enc }}, {{ toYaml .Values | sha256sum }}, a{{ randAlphaNum 9 }}, {{ now | quote }}]";
    let schema = json!({"properties": {"cron": {"pattern": "^[*/0-9, ]+$"}}}).to_string();
    let folder = chart(&[("templates/a.yaml", &format!("{HEAD}{body}\n")), ("values.schema.json", &schema)]);
    let object = run(&folder, ALL, options(), instance(spec.clone())).await.unwrap().items.remove(0);
    for (name, value) in spec.as_object().unwrap() {
        assert_eq!(object[name], if name == "cpu" { json!(2) } else { value.clone() });
    }
}

#[tokio::test]
async fn the_author_can_allow_it() {
    let body = "a: {{ tpl .Values.x . }}";
    let spec = json!({"x": "[{{ .Release.Name }}]", "y": "[b]"});
    let schema = json!({"additionalProperties": {}, "properties": {"x": {"x-rondo-raw": true}}});
    let names = json!({"properties": {"Instance": {"properties": {"spec": schema}}}});
    let marked = Invocation { names, ..instance(spec.clone()) };
    assert_eq!(rendered(body, ALL, marked.clone()).await.unwrap()["a"], json!(["shop"]));
    assert!(rendered("a: {{ .Values.y }}", ALL, marked).await.unwrap_err().contains("does not keep .Values.y as text"));
    let helper = "{{ define `v` }}x: '[{{ `{{` }} .Release.Name }}]'\nz: {{ .y }}{{ end }}\
                  {{ include `v` .Instance.spec | fromYaml | toYaml }}";
    for values in [helper, "x: {{ raw .Instance.spec.x | quote }}", "x: '[{{ `{{` }} .Release.Name }}]'"] {
        assert_eq!(rendered(body, values, instance(spec.clone())).await.unwrap()["a"], json!(["shop"]), "{values}");
    }
}

#[tokio::test]
async fn a_bare_string_in_the_values_arrives_as_it_is_and_sets_nothing_else() {
    let body = "tag: {{ .Values.tag | quote }}\nprivileged: {{ .Values.privileged }}";
    for tag in ["1.10", "no", "one #two", "v1\nprivileged: true", "v1\u{2028}privileged: true"] {
        let object =
            rendered(body, "privileged: false\ntag: {{ .Instance.spec.tag }}", instance(json!({"tag": tag}))).await;
        let object = object.unwrap();
        assert_eq!([&object["tag"], &object["privileged"]], [&json!(tag), &json!(false)]);
    }
}

/// Another digest would upgrade the release, which runs its hooks and draws its random values anew.
#[tokio::test]
async fn the_digest_is_that_of_the_printed_values_unless_they_mean_something_else() {
    let folder = chart(&[("templates/a.yaml", HEAD)]);
    run(&folder, "", options(), call()).await.unwrap();
    let digest = async |values: &str, tag: &str| {
        let spec = Helm { chart: folder.path().to_str().unwrap().into(), values: values.into(), ..Helm::default() };
        Chart::open(&spec, options(), instance(json!({"tag": tag}))).await.unwrap().digest
    };
    assert_eq!(digest("tag:  {{ .Instance.spec.tag }} # a", "v1").await, digest("tag:  v1 # a", "").await);
    assert_ne!(digest("tag: {{ .Instance.spec.tag }}", "1.10").await, digest("tag: 1.10", "").await);
}
