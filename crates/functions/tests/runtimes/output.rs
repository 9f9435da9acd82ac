//! The forms of output. A template with no actions outputs itself.

use rondo_api::FunctionResult;
use rondo_functions::Output;
use serde_json::json;

use crate::support::render;

#[tokio::test]
async fn every_form_gives_the_same_items() {
    for form in [
        r#"{"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": [{"kind": "A"}, {"kind": "B"}]}"#,
        r#"{"items": [{"kind": "A"}, {"kind": "B"}]}"#,
        r#"{"kind": "A"} {"kind": "B"}"#,
        "kind: ResourceList\nitems:\n- kind: A\n- kind: List\n  items: [{kind: B}]",
        "kind: A\n---\n---\nkind: B",
    ] {
        assert_eq!(render(form).await.unwrap().items, [json!({"kind": "A"}), json!({"kind": "B"})], "{form}");
    }
}

#[tokio::test]
async fn nothing_must_be_said_on_purpose() {
    for blank in ["", " \n", "# note\n---\n", "{}", "null", "{}\n---\n{}"] {
        assert!(render(blank).await.unwrap_err().starts_with("the output is empty; to output no objects"), "{blank}");
    }
    let advice = render("").await.unwrap_err();
    let (_, advised) = advice.split_once("write ").unwrap();
    for nothing in [advised, "kind: ResourceList", "kind: List", r#"{"kind": "", "items": null}"#] {
        assert_eq!(render(nothing).await, Ok(Output::default()), "{nothing}");
    }
}

#[tokio::test]
async fn results_of_any_severity_are_returned() {
    let output =
        render("results:\n- {message: bad, severity: error, tags: {a: b}, field: {}}\n- {message: fine}").await;
    let bad =
        FunctionResult { message: "bad".into(), severity: "error".into(), tags: [("a".into(), "b".into())].into() };
    assert_eq!(output.unwrap().results, [bad, FunctionResult { message: "fine".into(), ..Default::default() }]);
}

#[tokio::test]
async fn rubbish_is_named_with_its_position() {
    for (rubbish, cause) in [
        ("kind: A\n---\nstarting up", "line 3: the document is a string, not an object"),
        ("[]", "line 1: the document is a list, not an object"),
        ("items:\n- kind: A\n- null", "line 3: items[1] is null, not an object"),
        ("items: {}", "line 1: items is an object, not a list"),
        ("results: [oops]", "line 1: results[0] is a string, not an object"),
    ] {
        let (line, _) = cause.split_once(':').unwrap();
        assert_eq!(render(rubbish).await, Err(format!("template {line}: the output is invalid at {cause}")));
    }
    assert!(render(r#"{"kind": "ResourceList", "items": [{"kind": "A"}"#).await.is_err());
}

#[tokio::test]
async fn objects_and_faults_are_traced_to_the_line_of_the_template() {
    let source = r#"{{- define "d" }}
kind: Defined
{{- end }}
{{- range until 2 }}
---
kind: Repeated
data: {{- toYaml $.Inputs | nindent 2 }}
{{- end }}
{{ if true -}}

---
# a comment
kind: Trimmed
{{ end -}}
---
{{ include "d" . }}
---
{{- template "d" . }}
"#;
    assert_eq!(render(source).await.unwrap().origins, [6, 6, 13, 16, 2].map(|line| format!("template line {line}")));
    let fault = render(&format!("{source}a: {{{{ `b: c` }}}}\n")).await.unwrap_err();
    assert!(fault.starts_with("template line 19: the output is invalid at line "), "{fault}");
}
