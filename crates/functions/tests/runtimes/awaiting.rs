//! Which objects an awaited value holds back.

use rondo_functions::template;
use rondo_objects::json::text;
use rondo_slices::awaited::is_held;
use serde_json::json;

use crate::support::{call, render};

/// The names in the output, sorted: `name?` if it is held, `?` for one without a name, and `!` if all has to wait.
async fn outline(source: &str) -> String {
    let source = source
        .replace("<", "---\nkind: A\nmetadata:\n  name: ")
        .replace('>', "\n")
        .replace("GONE", ".Inputs.config.gone");
    let output = match render(&source).await {
        Ok(output) => output,
        Err(error) => return error,
    };
    assert!(!json!(output.items).to_string().contains("awaited"), "{source}");
    let name = |item| format!("{}{}", text(item, "/metadata/name"), if is_held(item) { "?" } else { "" });
    let mut names = Vec::from_iter(output.items.iter().map(name).chain(output.awaits.map(|_| "!".into())));
    names.sort();
    names.join(" ")
}

#[tokio::test]
async fn only_the_objects_that_depend_on_a_missing_value_are_held() {
    for (source, expected) in [
        ("<a>k: {{ await .Inputs.config.replicas }}{{ await false }}{{ await 0 }}", "a"),
        ("<a>k: {{ await GONE }}\n<b>", "a? b"),
        ("<a>k: {{ await .Inputs.config.nothing }}\n<b>k: {{ await `` }}\n<c>k: {{ await dict }}", "a? b? c?"),
        // Whole expressions.
        ("<a>k: {{ await (index GONE.list 0).host }}\n<b>k: {{ await (index list 0).host }}", "a? b?"),
        ("<a>k: {{ await (printf `%s:%d` (first list).host 80) }}\n<b>k: {{ GONE | upper | await }}", "a? b?"),
        ("{{ define `t` }}{{ .gone }}{{ end }}<a>k: {{ await (include `t` .) }}", "a?"),
        // What is made from the value.
        ("<a>k: {{ await GONE | b64enc }}\n<b>k: {{ (await GONE).x.y | len | add 1 }}", "a? b?"),
        (
            "<a>data:{{ dict `k` (await GONE) | toYaml | nindent 2 }}\n<b>k: {{ list (await GONE) | toJson | sha256sum }}",
            "a? b?",
        ),
        ("<a>k: {{ lookup `v1` `A` `` (await GONE) | len }}\n<b>k: {{ or (await GONE) 1 }}", "a? b?"),
        ("<a>{{ $v := await GONE }}\n<b>k: {{ $v }}\n<c>k: {{ upper $v }}", "a b? c?"),
        ("<a>{{ $_ := await GONE }}\n<b>", "a? b"),
        (
            "{kind: List, items: [{kind: A, metadata: {name: a}}, {kind: A, metadata: {name: b}, k: {{ await GONE }} }]}",
            "a b?",
        ),
        ("<a>k: {{ await (ternary 1 2 (eq GONE `x`)) }}\n<b>k: {{ await (list GONE | toJson) }}", "a? b?"),
        ("<a>k: {{ await (GONE | default 1) }}", "a"),
        ("{{ define `t` }}{{ if not .gone }}1{{ end }}{{ end }}<a>k: {{ await (include `t` .) }}", "a"),
        ("<a>k: {{ $v := await GONE }}{{ $v }}\n<b>k: x{{ splitList `.` $v | rest | join `.` }}", "a? b?"),
        ("<a>k: {{ $v := await GONE }}{{ $v }}\n<b>k: {{ has `x` (list $v) }}\n<c>k: {{ len (list $v) }}", "a? b? c"),
        ("<a>{{ $v := await GONE }}{{ $w := await GONE.x }}\n<b>k: {{ print $v $w | b64enc }}", "a b?"),
        // The object may be any.
        ("<{{ await GONE }}><b>", "? b"),
        ("<a>  namespace: x-{{ await GONE }}\n<b>", "? b"),
        ("<a>k:\n  a: b\n{{ await GONE | toYaml | indent 2 }}\n<b>", "? b"),
        ("<a>{{ if await GONE }}k: 1{{ end }}\n<b>", "? a? b"),
        ("<a>{{ $v := 1 }}\n<b>{{ range await GONE }}{{ $v = 2 }}{{ end }}\n<c>k: {{ $v }}", "? a b? c?"),
        // Outside an object.
        ("{{ $v := await GONE }}\n<a><b>k: {{ $v }}", "! a b?"),
        ("{{ $_ := await GONE }}\n<a>", "! ? a"),
        ("<a>{{ with await GONE }}\n<b>{{ end }}", "! ? a"),
        ("<a>---\n{{ if await GONE }}kind: A{{ end }}\n<b>", "! ? a b"),
        ("{{ define `t` }}{{ await .gone }}{{ end }}<a>{{ $_ := include `t` . }}", "! ? a"),
        (
            "{{ $d := dict }}<a>{{ if await GONE }}{{ $_ := set $d `k` 1 }}{{ end }}",
            "it awaits .Inputs.config.gone (template line 5)",
        ),
        ("<a>{{ $_ := merge dict (await GONE) }}", "it awaits .Inputs.config.gone (template line 5)"),
        ("<a>{{ if await (eq GONE `x`) }}\n# A comment.\n<b>{{ end }}", "! ? a"),
        ("{{ define `t` }}\n<b>{{ end }}<a>{{ with await GONE }}{{ include `t` . }}{{ end }}", "! ? a"),
        ("{{ with await GONE }}kind: B\n---\n{{ end }}kind: A\nmetadata: {name: a}", "! ? a"),
        // Mistakes stay mistakes.
        ("<a>k: {{ await (add `x` dict) }}", "template line 5: add: expected a number, found a dict"),
        ("<a>k: {{ await 1 }}{{ index list 0 }}", "template line 5: index: the index is out of range"),
        ("<a>k: {{ await (required `needed` GONE) }}", "template line 5: needed"),
        ("{{ nothing }}", ""),
        ("{{ nothing }}<a>", "a"),
    ] {
        assert_eq!(outline(source).await, expected, "{source}");
    }
    assert!(outline("{{ if false }}{{ nothing }}{{ end }}").await.starts_with("the output is empty"));
}

#[tokio::test]
async fn an_output_without_a_value_is_left_out() {
    let source = "a: {{ .Inputs.config.replicas }}\nb: {{ (index .gone 0).x }}:80\nc: [1, {{ .gone | quote }}]\n{{ if .gone }}d: 1{{ end }}";
    let (outputs, awaited) = template::outputs(source, call()).await.unwrap();
    assert_eq!(json!(outputs), json!({"a": 3, "c": [1]}));
    assert_eq!(awaited, ["it awaits (index .gone 0).x (template line 2)", "it awaits .gone | quote (template line 3)"]);
}
