//! A name that the data cannot have is an error, wherever a template has it.

use rondo_api::SynthesizerSpec;
use rondo_functions::{Invocation, template};
use rondo_typed::outline;
use serde_json::{Value, json};

use crate::support::call;

fn spec() -> SynthesizerSpec {
    let schema = json!({"enabled": "boolean", "db": {"size": "string"}, "ports": "[]Port", "named": "map[string]Port", "free": "object"});
    let api =
        json!({"group": "example.com", "kind": "App", "schema": schema, "types": {"Port": {"number": "integer"}}});
    let refs = json!([{"key": "config", "resource": {"kind": "ConfigMap"}}]);
    serde_json::from_value(json!({"api": api, "refs": refs, "generate": [{"key": "password"}]})).unwrap()
}

/// The error for a text in a branch that never runs; empty if there is none.
async fn error(spec: &SynthesizerSpec, text: &str) -> String {
    let helpers = r#"{{ define "size" }}{{ .size }}{{ end }}{{ define "sise" }}{{ .sise }}{{ end }}{{ define "in" }}{{ .spec.enable }}{{ end }}{{ define "first" }}{{ (index . 0).enable }}{{ end }}"#;
    let source = format!("{helpers}a: 1\n{{{{ if false }}}}{text}{{{{ end }}}}");
    let invocation = Invocation { names: outline::of_template_data(spec), ..call() };
    template::run(&source, invocation).await.err().map(|error| error.to_string()).unwrap_or_default()
}

#[tokio::test]
async fn a_typo_is_found_however_the_value_is_reached() {
    for (text, meant) in [
        ("{{ if .Instance.spec.enable }}{{ end }}", "enabled"),
        ("{{ .Instance.spec.enable | default true }}", "enabled"),
        ("{{ with .Instance.spec.db }}{{ .sise }}{{ end }}", "size"),
        ("{{ with .Instance.spec.db }}{{ $.Instance.spec.enable }}{{ end }}", "enabled"),
        ("{{ $db := .Instance.spec.db | default dict }}{{ $db.sise }}", "size"),
        ("{{ range .Instance.spec.ports | default list }}{{ .nummer }}{{ end }}", "number"),
        ("{{ range $name, $port := .Instance.spec.named }}{{ $port.nummer }}{{ end }}", "number"),
        ("{{ .Instance.spec.named.any.nummer }}", "number"),
        ("{{ (index .Instance.spec.ports 0).nummer }}", "number"),
        ("{{ (first .Instance.spec.ports).nummer }}", "number"),
        ("{{ index .Instance `spec` `enable` }}", "enabled"),
        ("{{ get .Instance.spec `enable` }}", "enabled"),
        ("{{ hasKey .Instance.spec `enable` }}", "enabled"),
        ("{{ .Instance.spec | dig `db` `sise` `` }}", "size"),
        ("{{ include `sise` .Instance.spec.db }}", "size"),
        ("{{ template `sise` .Instance.spec.db }}", "size"),
        ("{{ include `in` (dict `spec` .Instance.spec) }}", "enabled"),
        ("{{ include `in` (merge (dict `name` `x`) .Instance) }}", "enabled"),
        ("{{ include `first` (list .Instance.spec 1) }}", "enabled"),
        ("{{ (.Instance.spec.db | default (dict `size` 1)).sise }}", "size"),
        ("{{ (or .Instance.spec.db .Instance.spec.named.any).sise }}", "size"),
        ("{{ $_ := merge (deepCopy .Instance.spec) .Inputs.config.data }}{{ .Instance.spec.enable }}", "enabled"),
        ("{{ $_ := merge (dict `root` $) .Inputs.config.data }}{{ .Instance.spec.enable }}", "enabled"),
        ("{{ (merge (deepCopy .Instance.spec) (dict `extra` 1)).enable }}", "enabled"),
        ("{{ .Instance.spce.enabled }}", "spec"),
        ("{{ .Instance.metadata.lables }}", "labels"),
        ("{{ .Instanse.spec }}", "Instance"),
        ("{{ .Inputs.confg.data.x }}", "config"),
        ("{{ index .Inputs `confg` }}", "config"),
        ("{{ .Generated.pasword }}", "password"),
    ] {
        let error = error(&spec(), text).await;
        assert!(
            error.starts_with("template line ") && error.ends_with(&format!("did you mean {meant}?")),
            "{text}: {error}"
        );
    }
}

#[tokio::test]
async fn what_may_exist_is_no_typo() {
    for text in [
        "{{ .Instance.spec.free.any.thing }}{{ .Instance.spec.named.any.number }}",
        "{{ .Instance.metadata.labels.team }}{{ .Inputs.config.data.x }}{{ .Env.X }}{{ .Composition.metadata.name }}",
        "{{ include `size` .Instance.spec.db }}{{ include `sise` (dict `sise` 1) }}",
        "{{ $_ := set .Instance.spec `extra` (dict `a` 1) }}{{ .Instance.spec.extra.a }}",
        "{{ $all := merge (deepCopy .Instance.spec) (dict `extra` 1) }}{{ $all.extra }}",
        "{{ $_ := mergeOverwrite .Instance.spec.db (dict `extra` 1) }}{{ .Instance.spec.db.extra }}",
        "{{ $x := .Instance.spec.db }}{{ if true }}{{ $x = .Instance.spec }}{{ end }}{{ $x.enabled }}{{ $x.size }}",
        "{{ (.Instance.spec.db | default (dict `extra` 1)).extra }}",
        "{{ range $key, $value := .Instance.spec }}{{ $value.size }}{{ end }}",
        "{{ index .Instance.spec .Env.FIELD }}",
        "{{ include `size` .Instance.spec.db }}{{ include `size` .Instance.spec.named.any }}",
        "{{ range list .Instance.spec.db .Instance.spec.named.any }}{{ .size }}{{ .number }}{{ end }}",
        "{{ (.Instance.spec.db | default .Inputs.config.data).extra }}",
        "{{ (merge (deepCopy .Instance.spec) .Inputs.config.data).extra }}",
    ] {
        assert_eq!(error(&spec(), text).await, "", "{text}");
    }
}

#[tokio::test]
async fn a_revision_that_records_no_names_allows_any() {
    for stored in [json!({}), json!({"properties": {"db": {"properties": {"size": {"default": "1"}}}}})] {
        let api: Value = json!({"group": "example.com", "kind": "App", "openAPIV3Schema": stored});
        let revision = json!({"spec": {"synthesizer": "app", "revision": 1, "source": {"api": api}}});
        let spec = rondo_schedule::rollout::as_synthesizer(&serde_json::from_value(revision).unwrap()).spec;
        assert_eq!(error(&spec, "{{ .Instance.spec.enabled }}{{ .Instance.spec.db.class }}").await, "");
    }
}

#[tokio::test]
async fn templates_that_call_themselves_with_ever_new_data_are_read_in_bounded_time() {
    let source = r#"{{ define "f" }}{{ include "f" (dict "a" .) }}{{ include "f" (dict "b" .) }}{{ end }}a: 1{{ if false }}{{ include "f" . }}{{ end }}"#;
    template::run(source, Invocation { names: outline::of_template_data(&spec()), ..call() }).await.unwrap();
}
